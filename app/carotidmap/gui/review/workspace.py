"""The Review workspace. It shows no arm, no visit's name and no change."""

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea

from carotidmap.core.manifest import ScanKey
from carotidmap.core.text import counted, sentence
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.anatomy import Anatomy, anatomy_of, scan_of
from carotidmap.gui.review.correction_form import CorrectionForm
from carotidmap.gui.review.views import ScanViews
from carotidmap.gui.review.worklist import STATES, Item, describe, worklist
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, set_available
from carotidmap.gui.widgets.layouts import GAP, card, column, growing, holding, row, splitter
from carotidmap.gui.widgets.table import Table
from carotidmap.gui.widgets.workspace import Workspace

BLIND = "Arm and change are hidden here, and visits are lettered in no order of time."
URGENT = STATES[:3]


class ReviewWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.items: list[Item] = []
        self.key: ScanKey | None = None
        self._drawn: object = None  # the scan that the views hold, or will
        self.scans, self.log = Table(sortable=False), Table(sortable=False)
        self.scans.chosen.connect(self._choose)
        self.log.stretched = 3
        self.log.chosen.connect(self._choose_entry)
        self.views = ScanViews(session)
        self.correcting = CorrectionForm(session, self.views)
        self.tally, self.name, self.branches = (
            ElidedLabel(role="muted"),
            ElidedLabel(role="title"),
            ElidedLabel(role="muted"),
        )
        self.doubts, self.repairs = label(role="warning", wrap=True), label(role="muted", wrap=True)
        self.doubts.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._notes = QScrollArea(widgetResizable=True)
        self._written = holding(column(self.doubts, self.repairs, None, spacing=2))
        self._notes.setWidget(self._written)
        self.withdraw = button(
            "Withdraw", self._withdraw, role="quiet", about="Take back the selected correction"
        )
        self.undo = button(
            "Undo", session.reviewer.undo, role="quiet", about="Take back the last correction (Ctrl+Z)"
        )
        self.redo = button("Redo", session.reviewer.redo, role="quiet")
        self.next = button("Next in doubt", self._next, about="Go to the next scan with a warning")
        self.kept = ElidedLabel(role="muted")

        listed = card(
            row(label("Scans", "heading"), None, self.tally),
            self.scans,
            row(self.next, None),
            label(BLIND, "muted", wrap=True),
        )
        scan = card(row(self.name, None, self.branches), self._notes, self.views)
        side = card(growing(0, column(self.views.slices, 6, self.correcting)))
        self._logged = card(
            row(label("Log", "heading"), self.kept, None, self.withdraw, self.undo, self.redo), self.log
        )
        right = splitter(
            "review log", {splitter("review scan", {scan: 650, side: 380}): 540, self._logged: 130}, True
        )
        self.setLayout(row(splitter("review", {listed: 290, right: 1050}), margin=GAP))
        self.setFocusProxy(self.scans)

    def refresh(self, changes: Change) -> None:
        study, mapped = self.session.study, self.session.mapped
        assert study is not None and mapped is not None
        if not changes & (Change.STUDY | Change.RESULTS | Change.THEME):
            return
        self.items = worklist(study, mapped)
        states = [f"⚠ {item.state}" if item.state in URGENT else item.state for item in self.items]
        self.scans.show_frame(pd.DataFrame({"Scan": [item.name for item in self.items], "State": states}))
        urgent = sum(item.state in URGENT for item in self.items)
        self.tally.setText(f"{urgent} of {len(self.items)} to look at" if urgent else "None is in doubt")
        self.next.setVisible(bool(urgent))
        self._fill_log()
        if Change.OPENED in changes:
            self.views.show_message("")  # first, as the scan on show is of the last study
            self.correcting.begin()
        if Change.THEME in changes:
            self._drawn = None
        self._choose(0 if Change.OPENED in changes else self._place(self.key))

    def _place(self, key: ScanKey | None) -> int:
        return next((place for place, item in enumerate(self.items) if item.key == key), 0)

    def _next(self) -> None:
        after = self._place(self.key) + 1
        self._choose(after if after < len(self.items) and self.items[after].state in URGENT else 0)

    def _choose(self, place: int) -> None:
        item, mapped = self.items[place], self.session.mapped
        assert mapped is not None
        self.key, scan = item.key, scan_of(mapped, item.key)
        self.scans.select(place)
        self.name.setText(item.name)
        self._show_notes(item)
        ratio = getattr(scan, "branch_ratio", None)
        mirrored = "  ·  mirrored to a left artery" if item.key.side == "right" else ""
        self.branches.setText(f"ICA area is {ratio:.2f} × the ECA's{mirrored}" if ratio else "")
        if self.views.anatomy is None or self.views.anatomy.key != item.key:
            self._drawn = None
            self.views.show_message(
                "" if scan else "Mend the file and open the study again, or exclude the scan."
            )
        if scan is None:
            self.session.previews.cancel("anatomy")
        elif scan is not self._drawn:
            self._drawn = scan
            self.session.previews.start(
                "anatomy", lambda job: anatomy_of(item.key, scan), self._show, failed=self.views.show_message
            )
        self.correcting.show_scan(item.key)

    def _show(self, anatomy: Anatomy) -> None:
        self.views.show_anatomy(anatomy)
        self.correcting.show_scan(anatomy.key)

    def _show_notes(self, item: Item) -> None:
        advice = []
        if item.state == "Confirm ICA":
            advice.append("Confirm or swap the ICA to bring this artery into group results.")
        for words, notes in ((self.doubts, [*item.doubts, *advice]), (self.repairs, item.repairs)):
            words.setText("\n".join(f"{sentence(note).rstrip('.')}." for note in notes))
            words.setVisible(bool(notes))
        self._notes.setVisible(bool(item.doubts or item.repairs))
        needed = self._written.heightForWidth(max(self.views.width() - 12, 400))
        self._notes.setFixedHeight(
            min(needed + 2, self.fontMetrics().height() * (12 if item.state == "Not read" else 4))
        )

    def _fill_log(self) -> None:
        session, study = self.session, self.session.study
        assert study is not None
        names = {item.key: item.name for item in self.items}
        entries = [
            (c.time[:16].replace("T", " "), names.get(c.key, str(c.key.artery)), describe(c), c.reason)
            for c in reversed(study.corrections)
        ]
        self.log.show_frame(pd.DataFrame(entries, columns=["When", "Scan", "What", "Reason"]))
        self._logged.setVisible(bool(entries or session.reviewer.undone))
        where = "beside the manifest" if study.manifest.path else "when you save the project"
        self.kept.setText(f"{counted(len(entries), 'correction')}, kept {where}")
        set_available(self.undo, "" if entries else "No correction has been made.")
        set_available(self.redo, "" if session.reviewer.undone else "No correction has been undone.")
        set_available(self.withdraw, "Select a correction in the log.")

    def _choose_entry(self, place: int) -> None:
        assert self.session.study is not None
        set_available(self.withdraw)
        self._choose(self._place(self.session.study.corrections[-1 - place].key))

    def _withdraw(self) -> None:
        assert self.session.study is not None and self.log.current is not None
        self.session.reviewer.withdraw(len(self.session.study.corrections) - 1 - self.log.current)
