"""What one file gives, and the two ways of naming a patient's axes."""

from dataclasses import dataclass, replace

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.tracing import Boundary, Mesh, Space

HALF_TURN = np.array([-1.0, -1.0, 1.0])
"""From LPS to RAS and back: a rotation about z, not a reflection."""


@dataclass(frozen=True, eq=False)
class Part:
    """One boundary of one repeat, in the space of its file."""

    role: str  # "outer" or "inner"
    boundary: Boundary
    space: Space = ""
    repairs: tuple[str, ...] = ()
    repeat: str = ""
    reader: str = ""
    bifurcation: Floats | None = None  # (3,) a point at its level

    @property
    def points(self) -> Floats:
        return points_of(self.boundary)

    def scaled(self, factors: Floats | float) -> "Part":
        level = None if self.bifurcation is None else self.bifurcation * factors
        if isinstance(self.boundary, Mesh):
            return replace(
                self, boundary=replace(self.boundary, vertices=self.points * factors), bifurcation=level
            )
        return replace(self, boundary=replace(self.boundary, points=self.points * factors), bifurcation=level)


def points_of(boundary: Boundary) -> Floats:
    return boundary.vertices if isinstance(boundary, Mesh) else boundary.points
