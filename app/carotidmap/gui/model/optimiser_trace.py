"""The course of the optimiser, as it runs, and of its earlier runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats
    from carotidmap.core.correspondence import Correspondence
    from carotidmap.study.runs import Run


class HistoryRow(NamedTuple):
    iteration: float
    seconds: float
    description_length: float


@dataclass(eq=False)
class OptimiserTrace:
    history: list[HistoryRow] = field(default_factory=list)
    eigenvalues: Floats | None = None
    runs: tuple[Run, ...] = ()

    def reset_to(self, correspondence: Correspondence) -> None:
        self.history = [HistoryRow(*row) for row in correspondence.history.tolist()]
        self.eigenvalues = correspondence.eigenvalues

    def add_step(self, row: HistoryRow, eigenvalues: Floats) -> None:
        while self.history and self.history[-1].iteration >= row.iteration:
            self.history.pop()
        self.history.append(row)
        self.eigenvalues = eigenvalues
