"""The table in which runs of the optimiser are compared."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from carotidmap.findings.runs import EXPLANATION, run_quantity, runs_table, score_meanings
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import ElidedLabel, tip
from carotidmap.gui.widgets.layouts import column
from carotidmap.gui.widgets.table import Table
from carotidmap.study.model import MappedStudy
from carotidmap.study.runs import Run, Scores, correspondence_scores, next_number

UNSCORED = Scores(np.nan, np.nan, np.nan)
ROWS_IN_SIGHT = 4


class RunTable(QWidget):
    """The current run is scored in a worker, once the optimiser has stopped."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.table, self.note = Table(sortable=False), ElidedLabel(EXPLANATION, "muted")
        self.setLayout(column(self.table, self.note, spacing=2))
        self._scored: tuple[object, object] = (None, None)  # the maps and the measure
        self._scores, self._reason = UNSCORED, ""

    def refresh(self, reason: str) -> None:
        """`reason` says how the current run stands."""
        session, mapped, self._reason = self.session, self.session.mapped, reason
        assert mapped is not None
        wanted = (None, None) if session.optimising else (mapped.maps, mapped.settings.measure)
        if wanted != self._scored:
            self._scored, self._scores = wanted, UNSCORED
            if session.optimising:
                session.previews.cancel(self)
            else:
                session.previews.start(self, partial(correspondence_scores, mapped), self._take)
        self._show(mapped)

    def _take(self, scores: Scores) -> None:
        if self.session.mapped and self.session.mapped.maps is self._scored[0]:
            self._scores = scores
            self._show(self.session.mapped)

    def _show(self, mapped: MappedStudy) -> None:
        trace, evaluations = self.session.trace, mapped.correspondence.evaluations
        course = np.array(trace.history[-1:]), evaluations, self._reason
        own = Run(next_number(trace.runs), mapped.settings, *course, self._scores, None)
        table = runs_table([*trace.runs, own])
        if self.session.optimising:
            table.loc[len(table) - 1, "evaluations"] = np.nan
        meanings = score_meanings(mapped)
        table = table.drop(columns=[name for name in meanings if table[name].isna().all()])
        self.table.stretched = table.shape[1] - 1
        self.table.show_frame(table, partial(run_quantity, mapped))
        self.table.fit_height(ROWS_IN_SIGHT)
        self.table.setToolTip(tip(" ".join(meanings[name] for name in meanings if name in table)))
