"""One result table with its heading, its note and its Export button."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from carotidmap.findings.analysis import Analysis
from carotidmap.findings.columns import with_covariates
from carotidmap.findings.quantities import Quantity, for_display, quantity
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, set_available
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.gui.widgets.table import Table

WORDS = ("Role", "Region", "Biomarker", "Arm", "Visit", "Stage", "Detail", "Status", "Reason", "Subject")


def _aligned(name: str) -> Quantity:
    return Quantity(name, "", None if name in WORDS else 0)


def in_region(table: pd.DataFrame, region: str | None) -> pd.DataFrame:
    """The rows of one region; None keeps them all."""
    return table if region is None or table.empty else table[table["region"] == region].reset_index(drop=True)


def ask_destination(widget: QWidget, title: str, name: str, kind: str, suffix: str) -> Path | None:
    """A file to write, from the file dialog of the widget's window."""
    return widget.window().files.ask_destination(title, name, kind, suffix)  # type: ignore[attr-defined]


class ResultTable(QWidget):
    """What is exported is the tidy table behind the rows on show, at full precision and with the covariates.

    A table that is `of_contrast` names its comparison there.
    """

    def __init__(
        self, session: Session, title: str, sortable: bool = False, of_contrast: bool = False
    ) -> None:
        super().__init__()
        self.session, self.title = session, title
        self.frame, self._of_contrast = pd.DataFrame(), of_contrast
        self._analysis: Analysis | None = None
        self.table = Table(sortable)
        self.table.roomiest = 70
        self.heading, self.note = ElidedLabel(title, "heading"), label(role="muted", wrap=True)
        self.empty = label(role="muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.empty.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.export = button("CSV", self._export, glyph="export", role="quiet", about="Export this table")
        self.tools = row(self.heading, None, self.export)
        self.setLayout(column(self.tools, self.note, self.table, self.empty, spacing=3))

    def show_table(
        self,
        mapped: Analysis,
        frame: pd.DataFrame,
        note: str = "",
        why_empty: str = "",
        shown: pd.DataFrame | None = None,
    ) -> None:
        """`shown` is `frame` as text, if `for_display` will not do. A sortable table keeps its numbers."""
        self._analysis, self.frame, filled = mapped, frame, not frame.empty
        about: Callable[[str], Quantity] = _aligned
        if self.table.horizontalHeader().sectionsClickable():
            shown = frame.loc[:, (frame.notna() & (frame != "")).any()]
            about = lambda name: quantity(mapped, name)  # noqa: E731
        self.table.show_frame(for_display(mapped, frame) if shown is None else shown, about)
        self.note.setText(note)
        self.note.setVisible(filled and bool(note))
        self.table.setVisible(filled)
        self.empty.setText(why_empty)
        self.empty.setVisible(not filled)
        set_available(self.export, "" if filled else why_empty)

    def _export(self) -> None:
        from carotidmap.storage.exports import write_table

        session, mapped, frame = self.session, self._analysis, self.frame
        assert mapped is not None
        if self._of_contrast:
            frame = frame.assign(contrast=mapped.findings.group.description)
        if session.stale:
            session.said.emit("The results are out of date; export them once they have been updated.")
            return
        name = f"{session.document.name} {self.title.lower()}"
        if session.view.before:
            name += " before optimisation"

        def write(path: Path, job: Job) -> str:
            write_table(mapped, with_covariates(mapped, frame), path)
            return f"Saved {path}"

        if path := ask_destination(self, "Export the table", name, "CSV tables", ".csv"):
            session.export("Exporting the table", partial(write, path))
