"""Review of a study that cannot be opened, because every one of its scans was refused."""

from functools import partial

import pandas as pd
from PySide6.QtWidgets import QDialog, QScrollArea, QWidget

from carotidmap.gui.model.session import Session
from carotidmap.gui.review.as_read import as_read
from carotidmap.gui.review.views import ScanViews
from carotidmap.gui.review.worklist import as_lines
from carotidmap.gui.widgets.controls import button, label
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.gui.widgets.layouts import GAP, card, column, holding, row, splitter
from carotidmap.gui.widgets.table import Table
from carotidmap.study.loading import NothingRead
from carotidmap.study.model import Study

SHOW = "Show what was read"
ADVICE = "Each scan is drawn as its files gave it. Mend the files or the study table, and try again."
CAUSE_LINES = 5


def tell_refusal(parent: QWidget, session: Session, title: str, text: str, error: NothingRead) -> None:
    """The causes, with an offer to draw the scans. `session` is the window's own."""
    answers = {"Close": None, SHOW: partial(RefusedScans, parent, session, error.study)}
    Message(parent, f"{title} did not work", text, answers)


class RefusedScans(QDialog):
    def __init__(self, parent: QWidget, window_session: Session, study: Study) -> None:
        super().__init__(parent)
        self.setWindowTitle("Review")
        self.study, self.keys = study, list(study.unread)
        self.session = Session(self)  # empty, so that nothing of a study that is open shows here
        window_session.closing.connect(self.reject)
        self.scans, self.views = Table(sortable=False), ScanViews(self.session)
        self.views.page.hide()
        self.cause = label(role="warning", wrap=True)
        notes = QScrollArea(widgetResizable=True)
        notes.setWidget(holding(column(self.cause, None)))
        notes.setFixedHeight(CAUSE_LINES * self.fontMetrics().height())
        self.scans.show_frame(pd.DataFrame({"Scan": [str(key) for key in self.keys]}))
        self.scans.chosen.connect(self._choose)
        panes: dict[QWidget, int] = {
            card(self.scans): 240,
            card(notes, self.views): 520,
            card(self.views.slices): 340,
        }
        heading = column(
            label("No scan could be used", "title"), label(ADVICE, "muted", wrap=True), spacing=2
        )
        close = row(None, button("Close", self.accept, role="primary"))
        layout = column(heading, splitter("refused scans", panes), close, margin=GAP, spacing=GAP)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.resize(1120, 640)
        self.open()
        self._choose(0)

    def _choose(self, place: int) -> None:
        key = self.keys[place]
        self.scans.select(place)
        self.cause.setText(as_lines(problem.cause for problem in self.study.unread[key]))
        self.views.show_message("")
        self.session.previews.start(
            "anatomy",
            lambda job: as_read(self.study, key),
            self.views.show_anatomy,
            failed=lambda _: self.views.show_message("Nothing could be read from this scan's files."),
        )

    def done(self, result: int) -> None:
        if self.isVisible():
            self.session.close()
            self.session.closing.emit()
        super().done(result)
        self.deleteLater()
