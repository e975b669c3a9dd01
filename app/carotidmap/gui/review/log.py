"""The review's log, newest first, with the buttons that take a decision back."""

import pandas as pd
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from carotidmap.core.text import counted, true_minus
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.worklist import BlindNames, has_proposed_level
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, set_available
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.gui.widgets.table import Table
from carotidmap.study.decisions import WHOLE_STUDY, Correction
from carotidmap.study.model import Study

COLUMNS = ["When", "Reviewer", "Scan", "What", "Reason"]
DEEDS = {
    "swap": "Swapped ICA and ECA",
    "confirm": "Confirmed the ICA",
    "exclude": "Excluded",
    "accept": "Accepted as one artery",
    "reviewed": "Reviewed, no change needed",
    "withdraw": "Withdrew a decision",
    "blind": "Made the study blind",
    "unblind": "Unblinded the study",
}


def describe(entry: Correction, study: Study) -> str:
    if sector := entry.sector:
        heights = true_minus(f"{sector.bottom:z.1f} to {sector.top:z.1f} mm")
        return f"Unreadable from {sector.start:.0f}° to {sector.end:.0f}°, {heights}"
    if entry.action == "move":
        return true_minus(f"Moved the bifurcation {entry.shift:+.1f} mm")
    if entry.action == "confirm" and has_proposed_level(study.scans.get(entry.key)):
        return "Confirmed the level"
    return DEEDS[entry.action]


def log_table(study: Study) -> pd.DataFrame:
    names, rows = BlindNames(study), []
    deeds = {entry.id: describe(entry, study) for entry in study.corrections}
    withdrawn = {entry.withdraws for entry in study.corrections}
    for entry in reversed(study.corrections):
        what = f"Withdrew: {deeds[entry.withdraws]}" if entry.withdraws in deeds else deeds[entry.id]
        if entry.id in withdrawn:
            what += " (since withdrawn)"
        scan = "" if entry.key == WHOLE_STUDY else names[entry.key]
        rows.append((entry.time[:16].replace("T", " "), entry.reviewer, scan, what, entry.reason))
    return pd.DataFrame(rows, columns=COLUMNS)


class Log(QWidget):
    pointed = Signal(object)  # the key of the scan that an entry is about

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, reviewer = session, session.reviewer
        self.table, self.kept = Table(sortable=False), ElidedLabel(role="muted")
        self.table.stretched = COLUMNS.index("Reason")
        self.table.chosen.connect(self._choose)
        self.withdraw = button(
            "Withdraw", self._withdraw, role="quiet", about="Take back the selected decision"
        )
        self.undo = button("Undo", reviewer.undo, role="quiet", about="Take back the last decision (Ctrl+Z)")
        self.redo = button("Redo", reviewer.redo, role="quiet")
        heading = row(label("Log", "heading"), self.kept, None, self.withdraw, self.undo, self.redo)
        self.setLayout(column(heading, self.table))

    @property
    def _study(self) -> Study:
        assert self.session.study is not None
        return self.session.study

    def refresh(self) -> None:
        study = self._study
        self.table.show_frame(log_table(study))
        where = "beside the manifest" if study.manifest.path else "when you save the project"
        self.kept.setText(f"{counted(len(study.corrections), 'entry', 'entries')}, kept {where}")
        set_available(self.undo, "" if study.in_force else "No decision is in force.")
        set_available(self.redo, "" if self.session.reviewer.undone else "No decision has been undone.")
        set_available(self.withdraw, "Select a decision in the log.")

    def _choose(self, place: int) -> None:
        entry = self._study.corrections[-1 - place]
        set_available(self.withdraw, "" if entry in self._study.in_force else "This cannot be taken back.")
        if entry.key in self._study.records:
            self.pointed.emit(entry.key)

    def _withdraw(self) -> None:
        assert self.table.current is not None
        self.session.reviewer.withdraw(self._study.corrections[-1 - self.table.current])
