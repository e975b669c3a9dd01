"""What one file gives, and the two ways of naming a patient's axes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.tracing import Boundary, Mesh

Space = Literal["LPS", "RAS", ""]
"""Where +x, +y and +z point, as a file states it; "" if it does not."""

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

    @property
    def points(self) -> Floats:
        return points_of(self.boundary)

    def scaled(self, factors: Floats | float) -> "Part":
        if isinstance(self.boundary, Mesh):
            return replace(self, boundary=replace(self.boundary, vertices=self.points * factors))
        return replace(self, boundary=replace(self.boundary, points=self.points * factors))


def points_of(boundary: Boundary) -> Floats:
    return boundary.vertices if isinstance(boundary, Mesh) else boundary.points
