"""One result table with its heading, its note and its Export button."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from carotidmap.findings.quantities import Quantity, for_display, quantity
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, set_available
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.gui.widgets.table import Table
from carotidmap.study.model import MappedStudy

WORDS = ("Region", "Biomarker", "Arm", "Status", "Reason", "Subject")


def _aligned(name: str) -> Quantity:
    return Quantity(name, "", None if name in WORDS else 0)


class ResultTable(QWidget):
    """What is exported is the tidy table behind the rows on show, at full precision."""

    def __init__(self, session: Session, title: str, sortable: bool = False) -> None:
        super().__init__()
        self.session, self.title = session, title
        self.frame = pd.DataFrame()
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
        mapped: MappedStudy,
        frame: pd.DataFrame,
        note: str = "",
        why_empty: str = "",
        shown: pd.DataFrame | None = None,
    ) -> None:
        """`shown` is `frame` as text, if `for_display` will not do. A sortable table keeps its numbers."""
        self.frame, filled = frame, not frame.empty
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

        session, mapped, frame = self.session, self.session.mapped, self.frame
        assert mapped is not None
        if session.stale:
            session.said.emit("The results are out of date; export them once they have been updated.")
            return
        name = f"{session.document.name} {self.title.lower()}"
        if session.view.before:
            name += " before optimisation"
        ask: Callable[..., Path | None] = self.window().files.ask_destination  # type: ignore[attr-defined]

        def write(path: Path, job: Job) -> str:
            write_table(mapped, frame, path)
            return f"Saved {path}"

        if path := ask("Export the table", name, "CSV tables", ".csv"):
            session.export("Exporting the table", partial(write, path))
