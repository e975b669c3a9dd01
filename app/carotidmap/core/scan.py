"""What any scan answers, whatever its anatomy."""

from typing import Literal, Protocol

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.tracing import Mesh

BoundaryName = Literal["outer", "inner"]
ALL_HEIGHTS = (-np.inf, np.inf)


class Scan(Protocol):
    """All that was traced of one organ at one visit. Only its `StudyKind` looks further inside."""

    @property
    def tracings(self) -> tuple[tuple[str, str], ...]:
        """(repeat, reader) of each repeat."""

    @property
    def notices(self) -> tuple[str, ...]:
        """Every repair."""

    def __hash__(self) -> int:
        """Scans are immutable, so what is worked out from one can be cached."""

    def boundary(
        self, name: BoundaryName, pose: Floats, repeat: int = 0, heights: tuple[float, float] = ALL_HEIGHTS
    ) -> Mesh | None:
        """A boundary wound outward, in the frame that `pose` (4, 4) takes file coordinates to.

        Repeat 0 is the mean of the tracings. None if there is no such boundary or repeat. What lies
        outside `heights`, along that frame's z, may be left out.
        """
