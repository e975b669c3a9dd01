"""The record that every optimiser keeps, and its link to the monitor."""

import time
from collections.abc import Callable

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.monitor import Monitor, Step
from carotidmap.correspondence.objective import Evaluation

STOPPED = "Stopped before convergence."


class History:
    """Counts iterations and seconds, going on from where `start` left off. Time spent paused is left out."""

    def __init__(
        self, start: Correspondence, monitor: Monitor, max_iterations: int, tolerance: float
    ) -> None:
        self.rows: list[tuple[float, ...]] = [tuple(row) for row in start.history]
        self.iteration = int(self.rows[-1][0]) if self.rows else 0
        self.evaluations = start.evaluations
        self.monitor, self.tolerance = monitor, tolerance
        self.reason = ""
        self._limit = max_iterations
        self._origin = time.perf_counter() - (self.rows[-1][1] if self.rows else 0)

    def record(self, evaluation: Evaluation, displacement: Callable[[], Floats]) -> None:
        """Note the state after the current iteration and show it to the monitor, which may set a `reason`."""
        now = time.perf_counter()
        if self.rows and self.rows[-1][0] == self.iteration:
            self.rows.pop()
        seconds = now - self._origin if self.iteration else 0.0
        length = evaluation.description_length
        self.rows.append((self.iteration, seconds, length))
        if not self.monitor.iteration(
            Step(self.iteration, seconds, length, evaluation.eigenvalues, displacement)
        ):
            self.reason = self.reason or STOPPED
        self._origin += time.perf_counter() - now

    def running(self) -> bool:
        """Whether another iteration may begin."""
        if not self.reason and self.iteration >= self._limit:
            self.reason = f"Reached the limit of {self._limit} iterations."
        return not self.reason

    def converged(self) -> None:
        self.reason = f"Converged: an iteration gained less than {self.tolerance:g}."

    def result(
        self,
        displacement: Floats,
        evaluation: Evaluation,
        *,
        coefficients: Floats | None = None,
        master: int | None = None,
    ) -> Correspondence:
        return Correspondence(
            displacement=displacement,
            history=np.array(self.rows),
            eigenvalues=evaluation.eigenvalues,
            reason=self.reason,
            finished=self.reason != STOPPED,
            coefficients=coefficients,
            evaluations=self.evaluations,
            master=master,
        )
