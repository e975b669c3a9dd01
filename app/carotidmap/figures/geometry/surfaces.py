"""A mapped surface as triangles to draw in 3D."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.geometry import vertex_normals
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.raster import level_segments, rounded


@dataclass(frozen=True, eq=False)
class Surface(Mesh):
    """A mapped surface. Its vertices are the landmarks, but twice over for a curve's ribbon."""

    @property
    def normals(self) -> Floats:
        return vertex_normals(self)

    def spread(self, values: Floats) -> Floats:
        """Anything given for each landmark (N, ...), for each vertex."""
        return np.concatenate([values] * (len(self.vertices) // len(values)))

    def outline(self, mask: Mask | None, lift: float = 0.0) -> Floats:
        """(K, 2, 3) segments round the landmarks of a mask, `lift` mm above the surface."""
        if mask is None:
            return np.zeros((0, 2, 3))
        heights = rounded(self.spread(mask), self.faces)
        return level_segments(self.vertices + lift * self.normals, self.faces, heights)


def surface(template: Template, shape: Floats) -> Surface:
    mesh = template.mesh(shape)
    return Surface(mesh.vertices, mesh.faces)


def without_ragged_ends(template: Template, shape: Floats) -> Floats:
    """A vessel's shape (N, 3) from its first whole ring of landmarks to its last. Others stay as they are."""
    along = template.flat[:, 1]
    whole = np.setdiff1d(along, along[np.isnan(shape[:, 0])])
    if not template.is_vessel or len(whole) < 2:
        return shape
    return np.where(((along >= whole[0]) & (along <= whole[-1]))[:, None], shape, np.nan)
