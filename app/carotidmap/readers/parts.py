"""What one file gives, and the two ways of naming a patient's axes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.composition import Component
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
    components: tuple[Component, ...] = ()
    plaque_only: bool = False

    @property
    def points(self) -> Floats:
        return points_of(self.boundary)

    def scaled(self, factors: Floats | float) -> "Part":
        name = "vertices" if isinstance(self.boundary, Mesh) else "points"
        moved: dict[str, Any] = {name: self.points * factors}
        rows = np.append(np.ones(3) * factors, 1)[:, None]
        return replace(
            self,
            boundary=replace(self.boundary, **moved),
            bifurcation=None if self.bifurcation is None else self.bifurcation * factors,
            components=tuple(
                replace(c, affine=rows * c.affine, vertices=c.vertices * factors) for c in self.components
            ),
        )


def points_of(boundary: Boundary) -> Floats:
    return boundary.vertices if isinstance(boundary, Mesh) else boundary.points
