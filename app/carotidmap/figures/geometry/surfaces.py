"""A mapped surface as triangles to draw in 3D."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, known_mean, unit
from carotidmap.core.geometry import vertex_normals
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.raster import level_segments, rounded

RIBBON = 0.025
"""Half the width at which a closed curve is drawn, as a share of its size."""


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


def quads(table: Ints) -> Ints:
    """(F, 3) two triangles for each cell of a table (rows, columns) of vertex numbers."""
    a, b, c, d = (part.ravel() for part in (table[:-1, :-1], table[:-1, 1:], table[1:, 1:], table[1:, :-1]))
    return np.r_[np.c_[a, b, c], np.c_[a, c, d]]


def tube(rings: int, points: int) -> Ints:
    """(F, 3) triangles that join closed rings of equally many points."""
    table = np.arange(rings * points).reshape(rings, points)
    return quads(np.c_[table, table[:, 0]])


def landmark_normals(template: Template, shape: Floats) -> Floats:
    """(N, 3) outward unit normals of a shape; a curve's lie in its plane."""
    if template.name != "curve":
        return surface(template, shape).normals
    along = np.roll(shape, -1, 0) - np.roll(shape, 1, 0)
    return unit(np.cross(along, np.cross(shape - shape.mean(0), along).sum(0)))


def surface(template: Template, shape: Floats) -> Surface:
    """The cells of a shape (N, 3) that are whole. Missing landmarks keep their numbers, in no triangle."""
    shape, cells = shape.astype(float), template.grid.cells
    if template.name == "curve":
        across = RIBBON * np.ptp(shape, axis=0).max() * landmark_normals(template, shape)
        return Surface(np.r_[shape + across, shape - across], tube(2, len(shape)))
    known = np.isfinite(shape[:, 0])
    return Surface(
        np.where(known[:, None], shape, np.nan_to_num(known_mean(shape))), cells[known[cells].all(1)]
    )


def joined(meshes: list[Mesh]) -> Mesh:
    """Several meshes as one."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(
        np.concatenate([np.zeros((0, 3)), *(m.vertices for m in meshes)]),
        np.concatenate([np.zeros((0, 3), int), *faces]),
    )
