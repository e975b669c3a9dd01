"""The Review workspace. It shows no arm, no visit's name and no change."""

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QScrollArea

from carotidmap.core.manifest import ScanKey
from carotidmap.figures.image_view import ImageView
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.anatomy import Anatomy, anatomy_of, scan_of
from carotidmap.gui.review.as_read import as_read
from carotidmap.gui.review.correction_form import CorrectionForm
from carotidmap.gui.review.log import Log
from carotidmap.gui.review.views import ScanViews
from carotidmap.gui.review.worklist import TO_LOOK_AT, Item, State, as_lines, worklist
from carotidmap.gui.widgets.controls import ElidedLabel, button, label
from carotidmap.gui.widgets.layouts import GAP, card, column, growing, holding, row, splitter
from carotidmap.gui.widgets.table import Table
from carotidmap.gui.widgets.workspace import Workspace

BLIND = "Arm and change are hidden here, and visits are lettered in no order of time."
ADVICE = {
    State.WITHHELD: "Compare its scans. If they are of one artery, accept it; if not, exclude the wrong one.",
    State.CONFIRM_ICA: "Confirm or swap the ICA to bring this artery into group results.",
}
LIST_LETTERS = 34
NOTE_LINES, UNREAD_NOTE_LINES = 4, 12
"""Lines of notes shown before they scroll. A scan that could not be read has room for more."""


class ReviewWorkspace(Workspace):
    safe_when_blind = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.items: list[Item] = []
        self.key: ScanKey | None = None
        self._drawn: object = None  # the scan that the views hold, or will
        self.scans, self.log = Table(sortable=False), Log(session)
        self.scans.chosen.connect(self._choose)
        self.log.pointed.connect(lambda key: self._choose(self._place(key)))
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
        self.next = button("Next in doubt", self._next, about="Go to the next scan with a warning")
        self.reviewer = QLineEdit(placeholderText="Your name, for the log")
        self.reviewer.textEdited.connect(self._name_reviewer)
        self.correcting.passed.connect(self._move_on)
        QShortcut(QKeySequence("N"), self, self.correcting.fine.click)

        listed = card(
            row(label("Scans", "heading"), None, self.tally),
            self.scans,
            row(self.next, None),
            row(label("Reviewer", "muted"), self.reviewer),
            label(BLIND, "muted", wrap=True),
        )
        listed.setMinimumWidth(LIST_LETTERS * self.fontMetrics().horizontalAdvance("n"))
        scan = card(row(self.name, None, self.branches), self._notes, self.views)
        side = card(growing(0, column(self.views.slices, 6, self.correcting)))
        self._logged = card(self.log)
        right = splitter(
            "review log", {splitter("review scan", {scan: 650, side: 380}): 540, self._logged: 130}, True
        )
        self.setLayout(row(splitter("review", {listed: 290, right: 1050}), margin=GAP))
        self.setFocusProxy(self.scans)

    @property
    def figure_layout(self) -> str:
        return "images" if self.views.page.value else "subject"

    @property
    def image_view(self) -> ImageView:
        return self.views.images.image_view if self.views.page.value else ImageView()

    def refresh(self, changes: Change) -> None:
        study, mapped = self.session.study, self.session.mapped
        assert study is not None and mapped is not None
        if not changes & (Change.STUDY | Change.RESULTS | Change.THEME | Change.SCAN):
            return
        self.items = worklist(study, mapped)
        states = [f"⚠ {item.state}" if item.state in TO_LOOK_AT else str(item.state) for item in self.items]
        self.scans.show_frame(pd.DataFrame({"Scan": [item.name for item in self.items], "State": states}))
        urgent = sum(item.state in TO_LOOK_AT for item in self.items)
        decided = any(item.state in (State.CORRECTED, State.REVIEWED, State.EXCLUDED) for item in self.items)
        none = "None left to look at" if decided else "None in doubt"
        self.tally.setText(f"{urgent} of {len(self.items)} to look at" if urgent else none)
        self.next.setVisible(bool(urgent))
        if self.reviewer.text().strip() != self.session.reviewer.name:
            self.reviewer.setText(self.session.reviewer.name)
        self.log.refresh()
        self._logged.setVisible(bool(study.corrections))
        if Change.OPENED in changes:
            self.key = None
            self.views.show_message("")  # first, as the scan on show is of the last study
            self.correcting.begin()
        if Change.THEME in changes:
            self._drawn = None
        if Change.SCAN in changes and self.session.view.scan:
            self.key = self.session.view.scan
        self._choose(self._place(self.key))

    def _name_reviewer(self, name: str) -> None:
        self.session.reviewer.name = name.strip()
        self._choose(self._place(self.key))

    def _move_on(self) -> None:
        """From a scan that has been passed: to the next in doubt or, once there is none, down the list."""
        place = self._place(self.key)
        others = self.items[place + 1 :] + self.items[:place]
        waiting = [item for item in others if item.state in TO_LOOK_AT]
        unseen = [item for item in others if item.state in (State.REPAIRED, State.PLAIN)]
        if following := next(iter(waiting or unseen), None):
            self._choose(self._place(following.key))

    def _place(self, key: ScanKey | None) -> int:
        return next((place for place, item in enumerate(self.items) if item.key == key), 0)

    def _next(self) -> None:
        after = self._place(self.key) + 1
        self._choose(after if after < len(self.items) and self.items[after].state in TO_LOOK_AT else 0)

    def _choose(self, place: int) -> None:
        item, mapped = self.items[place], self.session.mapped
        assert mapped is not None
        self.key, scan = item.key, scan_of(mapped, item.key)
        self.scans.select(place)
        if self.session.view.scan not in (None, item.key):  # so that a notice can lead to it once more
            self.session.choose(scan=None)
        self.name.setText(item.name)
        self.session.looked_at.emit(item.key.artery)
        self._show_notes(item)
        ratio = getattr(scan, "branch_ratio", None) if getattr(scan, "has_eca", True) else None
        mirrored = "  ·  mirrored in 3D" if item.key.side == "right" else ""
        self.branches.setText(f"ICA area is {ratio:.2f} × the ECA's{mirrored}" if ratio else "")
        if self.views.anatomy is None or self.views.anatomy.key != item.key:
            self._drawn = None
            self.views.show_message("")
        if scan is None:
            self._drawn = None
            self.session.previews.start(
                "anatomy",
                lambda job: as_read(mapped.study, item.key),
                self._show,
                failed=self.views.show_message,
            )
        elif scan is not self._drawn:
            self._drawn = scan
            self.session.previews.start(
                "anatomy", lambda job: anatomy_of(item.key, scan), self._show, failed=self.views.show_message
            )
        self.correcting.show_scan(item)

    def _show(self, anatomy: Anatomy) -> None:
        self.views.show_anatomy(anatomy)
        self.correcting.show_scan(self.items[self._place(anatomy.key)])

    def _show_notes(self, item: Item) -> None:
        advice = [ADVICE[item.state]] if item.state in ADVICE else []
        for words, notes in ((self.doubts, [*item.doubts, *advice]), (self.repairs, item.repairs)):
            words.setText(as_lines(notes))
            words.setVisible(bool(notes))
        self._notes.setVisible(bool(item.doubts or item.repairs or advice))
        needed = self._written.heightForWidth(max(self.views.width() - 12, 400))
        self._notes.setFixedHeight(
            min(
                needed + 2,
                self.fontMetrics().height()
                * (UNREAD_NOTE_LINES if item.state is State.NOT_READ else NOTE_LINES),
            )
        )
