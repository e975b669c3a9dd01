"""How long work reports its progress, and how it is paused, stopped or cancelled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats


@dataclass(frozen=True)
class Step:
    """The optimiser's state after one iteration."""

    iteration: int
    seconds: float
    description_length: float
    eigenvalues: "Floats"
    displacement: "Callable[[], Floats]"
    """Gives the (S, N, D) displacement of the landmarks on the template; computed only when called."""


class Monitor:
    """Ignores all reports. Override either method; block in one to pause, raise `Cancelled` to cancel."""

    def progress(self, task: str, done: int, total: int) -> None:
        """`done` of `total` parts of `task` are finished."""

    def iteration(self, step: Step) -> bool:
        """Return False to stop the optimiser and keep what it has reached."""
        return True
