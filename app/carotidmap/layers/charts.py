"""Reads a layer's surfaces, thickness and values at places of its template."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.geometry import vertex_normals
from carotidmap.core.motions import transform
from carotidmap.core.surface import THICKNESS, MappedSurface
from carotidmap.core.tracing import Mesh
from carotidmap.layers.scan import MIRROR, MISPLACED, LayerScan, Shell
from carotidmap.layers.search import BarycentricPoints, TriangleTree
from carotidmap.layers.template import LayerTemplate
from carotidmap.layers.thickness import ThicknessGauge, distance_along, thickness_gradient

Placing = Callable[[Floats], BarycentricPoints]
"""From places (n, 3) of the domain to the master surface."""


@dataclass(frozen=True, eq=False)
class Layer:
    """A scan as one study uses it: with a master surface, and perhaps mirrored."""

    master: Shell
    other: Shell | None
    side: int  # where the other surface lies: -1 inward, 1 outward
    reflection: Floats  # (4, 4) from file coordinates to these
    misplaced: bool

    @classmethod
    def of(cls, scan: LayerScan, master_surface: str, mirror: bool) -> "Layer":
        outer, inner = scan.outer, scan.inner
        if mirror:
            outer, inner = outer.mirrored(), inner and inner.mirrored()
        reflection = MIRROR if mirror else np.eye(4)
        if inner and master_surface == "inner":
            return cls(inner.parameterised(), outer, 1, reflection, scan.crossed > MISPLACED)
        return cls(outer, inner, -1, reflection, scan.crossed > MISPLACED)

    @cached_property
    def tree(self) -> TriangleTree:
        return TriangleTree(self.master.mesh)

    @cached_property
    def _other(self) -> TriangleTree | None:
        return TriangleTree(self.other.mesh) if self.other else None

    @cached_property
    def _spread(self) -> TriangleTree:
        assert self.master.places is not None
        return TriangleTree(Mesh(self.master.places, self.master.mesh.faces))

    def locate(self, template: LayerTemplate, places: Floats) -> BarycentricPoints:
        """Places (n, 3) on the master surface, by the scan's own map."""
        return template.locate(self._spread, places)

    def outline(self, sketch: LayerTemplate, placing: Placing, pose: Floats) -> Floats:
        """A chart (H, W, 3 or 6) of the master surface and the points across the layer, for alignment.

        Those lie along the normal where it meets the other surface: the nearest points skip its hollows.
        """
        located = placing(sketch.chart.reshape(-1, 3))
        both = [points := located.read(self.master.mesh.vertices)]
        if self._other:
            normals = unit(located.read(vertex_normals(self.master.mesh)))
            across = points + distance_along(self._other, points, normals)[:, None] * normals
            both.append(np.where(np.isnan(across), self._other.project(points), across))
        return _image(sketch, np.hstack([transform(pose, some) for some in both]))

    def surface(
        self, template: LayerTemplate, placing: Placing, pose: Floats, definition: str
    ) -> MappedSurface:
        """Everything at every pixel of the chart. `pose` leads from this layer to the standard frame."""
        mesh, located = self.master.mesh, placing(template.chart.reshape(-1, 3))
        points = located.read(mesh.vertices)
        values = {name: located.read(stored) for name, stored in mesh.values.items()}
        more = {}
        if self.other and self._other:
            gauge, normals = (
                ThicknessGauge(self.tree, self._other, definition, self.side),
                vertex_normals(mesh),
            )
            thickness, outward = gauge(points, unit(located.read(normals)))
            at_vertices = gauge(mesh.vertices, normals)
            if self.misplaced:
                thickness[:] = at_vertices[0][:] = np.nan
            far = points + self.side * thickness[:, None] * outward
            more = {
                "inner": transform(pose, far),
                "slope": located.read(thickness_gradient(mesh, at_vertices[0])),
            }
            if self.master.repeats:
                more["repeats"] = located.read(self._offsets(self.other, *at_vertices))
            if stored := self.other.mesh.values:
                beyond = self._other.closest(np.where(np.isnan(far), points, far))
                values = {name: beyond.read(column) for name, column in stored.items()} | values
            if THICKNESS in values:
                values[f"{THICKNESS} (file)"] = values.pop(THICKNESS)
            values = {THICKNESS: thickness} | values
        images: dict[str, Any] = {name: _image(template, column) for name, column in more.items()}
        return MappedSurface(
            position=_image(template, transform(pose, points)),
            covered=np.ones(template.chart.shape[:2], bool),
            pose=pose @ self.reflection,
            values={name: _image(template, column) for name, column in values.items()},
            **images,
        )

    def _offsets(self, other: Shell, thickness: Floats, outward: Floats) -> Floats:
        """(V, 2, R) how far inward of the mean outer and inner surfaces each repeat cuts a vertex's line."""
        near = self.master.mesh.vertices
        far = near + self.side * np.nan_to_num(thickness)[:, None] * outward
        cuts = [
            np.stack([distance_along(TriangleTree(repeat), start, outward) for repeat in shell.repeats], -1)
            for shell, start in ((self.master, near), (other, far))
        ]
        return np.where(np.isnan(thickness)[:, None, None], np.nan, -np.stack(cuts[:: -self.side], 1))


def _image(template: LayerTemplate, values: Floats) -> Floats:
    return values.reshape(*template.chart.shape[:2], *values.shape[1:]).astype(np.float32)
