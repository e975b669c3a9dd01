"""One person's biomarkers, as on their page. A study of several people has them in the Trial workspace."""

import pandas as pd
from PySide6.QtWidgets import QWidget

from carotidmap.figures.biomarker_table import biomarker_table
from carotidmap.figures.request import Request
from carotidmap.findings.quantities import Quantity
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import column
from carotidmap.gui.widgets.table import Table

NARROWEST_NAME = 80
"""Pixels. A biomarker's name takes two lines, so that its numbers stay in sight."""


class BiomarkerPane(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.table, self.intervals = Table(sortable=False, lines=2), label(role="muted", wrap=True)
        self.table.stretched, self.table.narrowest = 0, NARROWEST_NAME
        self.setLayout(column(label("Biomarkers", "heading"), self.table, self.intervals))

    def measure(self) -> None:
        """Of the artery and the visits on show. Volumes take a moment, so a worker measures them."""
        request = Request(self.session.tested, self.session.subject_view)
        self._show(([[""]], "Measuring…"))
        self.session.previews.start(self, lambda job: biomarker_table(request), self._show)

    def _show(self, found: tuple[list[list[str]], str]) -> None:
        (headings, *rows), intervals = found
        frame = pd.DataFrame(rows, columns=headings)
        self.table.show_frame(frame, lambda name: Quantity(name, "", None if name == headings[0] else 0))
        rounded = "Changes are differences of the rounded numbers." if headings[-1] == "Change" else ""
        self.intervals.setText(f"{intervals} {rounded}".strip())
