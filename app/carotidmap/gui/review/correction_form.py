"""The corrections that can be made to the scan on show. Each asks for its reason before it is applied."""

from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QDoubleSpinBox,
    QLineEdit,
    QSizePolicy,
    QWidget,
)

from carotidmap.carotid.scan import Sector
from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import ScanKey
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.views import ScanViews
from carotidmap.gui.review.worklist import Item, State
from carotidmap.gui.widgets.controls import button, label, set_available, styled
from carotidmap.gui.widgets.layouts import column, grid_of, holding, row
from carotidmap.study.carotid_corrections import FARTHEST_MOVE
from carotidmap.study.decisions import OF_BRANCHES, Correction

CONFIRM_LEVEL = "confirm level"
"""It is logged as "confirm", which for an artery with no ECA is about the level."""
THAWING = ("swap", "move", "unreadable", "exclude")
ABOUT_FINE = "Log this scan as reviewed, and go to the next (N)"
ACTIONS = {  # the button, what to do, and some usual reasons
    "accept": (
        "Accept as one artery",
        "Its scans are of the same artery, at the same scale. It gets a verdict and enters group results.",
        ("Checked against the images", "It was operated on between the scans"),
    ),
    CONFIRM_LEVEL: (
        "Confirm level",
        "No ECA was traced, and the bifurcation is at the level shown. This holds for every visit.",
        ("Checked against the images", "The bulb begins here"),
    ),
    "confirm": (
        "Confirm ICA",
        "The branches are named correctly. This holds for every visit of the artery.",
        ("The bulb is on the ICA", "Checked against the images", "The ECA has side branches"),
    ),
    "swap": (
        "Swap ICA and ECA",
        "The other branch is the ICA. This holds for every visit of the artery.",
        ("The bulb is on the other branch", "Checked against the images", "The ICA is narrowed"),
    ),
    "move": (
        "Move bifurcation",
        "Go to the slice in which the artery divides, or type the distance.",
        ("The flow divider is in this slice", "The walls were traced as one"),
    ),
    "unreadable": (
        "Mark unreadable",
        "Click two opposite corners on the CCA or ICA, in 3D or in the slice. That part becomes missing.",
        ("Calcium shadow", "Motion artefact", "The boundary cannot be seen"),
    ),
    "exclude": (
        "Exclude scan",
        "The scan is left out of every result, and counted with this reason.",
        ("Poor image quality", "Faulty segmentation", "Wrong artery or subject"),
    ),
}


def _box(name: str, low: float, high: float, unit: str) -> QDoubleSpinBox:
    angle = unit == "°"
    box = QDoubleSpinBox(decimals=0 if angle else 1, minimum=low, maximum=high, suffix=unit)
    box.setWrapping(angle)
    box.setSingleStep(5 if angle else 0.5)
    box.setAccessibleName(name)
    return box


class CorrectionForm(QWidget):
    passed = Signal()  # the scan was found to need no change

    def __init__(self, session: Session, views: ScanViews) -> None:
        super().__init__()
        self.session, self.views = session, views
        self.key: ScanKey | None = None
        self.action: Any = None  # one of `ACTIONS`, while its form is open
        self._corner: Floats | None = None
        self.buttons = {
            name: button(text, partial(self.begin, name), about=about)
            for name, (text, about, _) in ACTIONS.items()
        }
        self.fine = button("No change needed", self._pass, role="primary", about=ABOUT_FINE)
        for name in ("accept", CONFIRM_LEVEL):
            styled(self.buttons[name], "primary")
        for one in (self.fine, *self.buttons.values()):
            one.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        accept, level, confirm, swap, move, unreadable, exclude = self.buttons.values()
        pairs = grid_of([(confirm, swap), (move, unreadable)])
        self._menu = holding(column(self.fine, accept, level, pairs, exclude))

        self.heading, self.advice = label(role="heading"), label(role="muted", wrap=True)
        self.shift = _box("Toward the head", -2 * FARTHEST_MOVE, 2 * FARTHEST_MOVE, " mm")
        self.bounds = [  # in the order of `Sector`'s fields
            *(_box(name, -500, 500, " mm") for name in ("From height", "To height")),
            *(_box(name, 0, 360, "°") for name in ("From angle", "To angle")),
        ]
        self._moving = holding(row(label("Toward the head"), self.shift, None))
        ranges = {"Height": self.bounds[:2], "Angle": self.bounds[2:]}
        grid = grid_of([(label(name), low, label("to"), high) for name, (low, high) in ranges.items()], 4)
        for place in (1, 3):
            grid.setColumnStretch(place, 1)
        self._marking = holding(grid)
        self.reason = QComboBox(insertPolicy=QComboBox.InsertPolicy.NoInsert)
        typed = QLineEdit(placeholderText="Reason, for the log")
        typed.setStyleSheet("border: none; padding: 0; background: transparent")
        self.reason.setLineEdit(typed)
        self.reason.setCompleter(QCompleter(self))  # an empty one: what is typed is logged as typed
        self.reason.setAccessibleName("Reason")
        self.reason.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.apply, self.cancel = button("Apply", self._apply, role="primary"), button("Cancel", self.begin)
        parts = (self.advice, self._moving, self._marking, self.reason, row(None, self.cancel, self.apply))
        self._form = holding(column(*parts))
        self.setLayout(column(self.heading, self._menu, self._form))

        for box in (self.shift, *self.bounds):
            box.valueChanged.connect(self._preview)
        self.reason.editTextChanged.connect(self._check)
        views.level.valueChanged.connect(self._follow_slice)
        views.pointed.connect(self._point)
        self.begin()

    def show_scan(self, item: Item) -> None:
        """Offer what can be done to a scan; an open form stays only while that still includes it."""
        study = self.session.study
        assert study is not None
        scan, reasons = study.scans.get(item.key), self._reasons(item)
        offered = {*study.kind.corrections}
        if not getattr(scan, "has_eca", True):
            offered -= {"confirm", "swap"}
        if item.state is State.CONFIRM_LEVEL:
            offered.add(CONFIRM_LEVEL)
        if item.state is State.WITHHELD:
            offered.add("accept")
        for name, one in self.buttons.items():
            set_available(one, reasons[name])
            one.setVisible(name in offered)
        set_available(self.fine, reasons["reviewed"])
        self.fine.setVisible(item.state not in (State.WITHHELD, State.CONFIRM_LEVEL))
        if item.key != self.key or reasons.get(self.action):
            self.key = item.key
            self.begin()

    def _reasons(self, item: Item) -> dict[str, str]:
        """Why each action cannot be taken; empty if it can."""
        study, mapped, anatomy, key = self.session.study, self.session.mapped, self.views.anatomy, item.key
        assert study is not None and mapped is not None
        actions = (*ACTIONS, "reviewed")
        if not self.session.reviewer.name:
            return dict.fromkeys(actions, "Give your name under the list of scans, for the log.")
        if key in study.waived:
            return dict.fromkeys(actions, "This scan is excluded. Withdraw that in the log to bring it back.")
        made, applied = (each.anatomical_corrections.get(key.artery, []) for each in (study, mapped.study))
        why = ""
        if key in study.unread:
            why = "This scan could not be read."
        elif made != applied or key not in mapped.keys or anatomy is None or anatomy.key != key:
            why = "Wait until the scan is shown with its corrections."
        reasons = dict.fromkeys(actions, why)
        reasons["exclude"] = "A study needs at least one scan." if study.keys == (key,) else ""
        asked = item.state in (State.CONFIRM_ICA, State.CONFIRM_LEVEL)
        if not (why or asked) and any(correction.action in OF_BRANCHES for correction in made):
            reasons["confirm"] = "The ICA has been confirmed."
        if not why and (asked or item.state is State.WITHHELD):
            reasons["reviewed"] = "This artery needs a decision first."
        elif not why and item.state is State.REVIEWED:
            reasons["reviewed"] = "This scan has been reviewed."
        return reasons

    def _pass(self) -> None:
        assert self.key is not None
        self.session.reviewer.correct(Correction(self.key, "reviewed", ""))
        self.passed.emit()

    def begin(self, action: str | None = None) -> None:
        """Open an action's form; with none, go back to the buttons."""
        self.action, self._corner = None, None
        for box in (self.shift, *self.bounds):
            box.setValue(0)
        self.action = action
        title, advice, reasons = ACTIONS[action] if action else ("Decide", "", ())
        self.heading.setText(title)
        mapped = self.session.mapped
        if mapped and mapped.layout.frozen and action in THAWING:
            advice += " The template is frozen; this analyses all the scans together again."
        self.advice.setText(advice)
        self.reason.clear()
        self.reason.addItems(reasons)
        self.reason.setCurrentIndex(-1)
        self._menu.setVisible(not action)
        self._form.setVisible(bool(action))
        self._moving.setVisible(action == "move")
        self._marking.setVisible(action == "unreadable")
        if action:
            self.reason.setFocus()
        self._follow_slice()
        self._preview()

    @property
    def _sector(self) -> Sector | None:
        sector = Sector(*(box.value() for box in self.bounds))
        return sector if self.action == "unreadable" and sector.bottom < sector.top else None

    def _follow_slice(self) -> None:
        if self.action == "move" and self.views.anatomy:
            self.shift.setValue(self.views.height_shown - self.views.anatomy.fork)

    def _point(self, point: Floats) -> None:
        if self.action != "unreadable" or self.views.anatomy is None:
            return
        first, self._corner = self._corner, point if self._corner is None else None
        if first is not None:
            sector = self.views.anatomy.sector_between(np.stack([first, point]))
            for box, value in zip(self.bounds, astuple(sector), strict=True):
                box.setValue(value)
        self._preview()

    def _preview(self) -> None:
        mark = self._corner
        if self.action == "move" and self.views.anatomy:
            mark = np.array([0, 0, self.views.anatomy.fork + self.shift.value()])
        self.views.propose(self._sector, mark)
        self._check()

    def _check(self) -> None:
        why, anatomy = "", self.views.anatomy
        if self.action == "move" and anatomy and abs(anatomy.fork + self.shift.value()) > FARTHEST_MOVE:
            why = f"The bifurcation can be moved at most {FARTHEST_MOVE:g} mm from where it was found."
        elif self.action == "move" and not self.shift.value():
            why = "Choose another slice, or type a distance."
        elif self.action == "unreadable" and not self._sector:
            why = "Click two corners of the sector, or type its heights and angles."
        set_available(self.apply, why or ("Give a reason." if not self.reason.currentText().strip() else ""))

    def _apply(self) -> None:
        assert self.key is not None
        shift = self.shift.value() if self.action == "move" else 0.0
        action: Any = "confirm" if self.action == CONFIRM_LEVEL else self.action
        reason = self.reason.currentText().strip()
        correction = Correction(self.key, action, reason, shift=shift, sector=self._sector)
        self.begin()
        self.session.reviewer.correct(correction)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.begin()
        elif self.action and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.apply.click()
        else:
            super().keyPressEvent(event)
