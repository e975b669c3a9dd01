"""The course of the optimiser, as it runs, and of its earlier runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats
    from carotidmap.core.correspondence import Correspondence
    from carotidmap.study.model import MappedStudy

KEPT_RUNS = 6


@dataclass(frozen=True, eq=False)
class Run:
    """An earlier optimisation of the same scans, kept for comparison."""

    number: int
    settings: Settings
    correspondence: Correspondence
    shapes: Floats  # (S, N, 3)


class HistoryRow(NamedTuple):
    iteration: float
    seconds: float
    description_length: float


@dataclass(eq=False)
class OptimiserTrace:
    history: list[HistoryRow] = field(default_factory=list)
    eigenvalues: Floats | None = None
    runs: list[Run] = field(default_factory=list)

    def reset_to(self, correspondence: Correspondence) -> None:
        self.history = [HistoryRow(*row) for row in correspondence.history.tolist()]
        self.eigenvalues = correspondence.eigenvalues

    def add_step(self, row: HistoryRow, eigenvalues: Floats) -> None:
        while self.history and self.history[-1].iteration >= row.iteration:
            self.history.pop()
        self.history.append(row)
        self.eigenvalues = eigenvalues

    def keep_run(self, old: MappedStudy, new: MappedStudy) -> None:
        """Keep the optimisation that `new` replaces, unless it was of other scans and cannot be compared."""
        ran = old.correspondence.finished or len(old.correspondence.history) > 1
        if new.keys != old.keys:
            self.runs = []
        elif ran and new.correspondence is not old.correspondence:
            number = self.runs[-1].number + 1 if self.runs else 1
            run = Run(number, old.settings, old.correspondence, old.maps.shapes)
            self.runs = [*self.runs, run][-KEPT_RUNS:]
