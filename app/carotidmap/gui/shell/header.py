"""The bar above every workspace: the study, the workspaces, the optimiser, notices and export."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QTabBar, QToolButton

from carotidmap.core.text import counted
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.activity import Convergence
from carotidmap.gui.shell.workspaces import WORKSPACES
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.controls import ElidedLabel, button, set_available, styled, tip
from carotidmap.gui.widgets.layouts import column, holding, row

ROOM_FOR_NAME, ROOM_FOR_WORDS, ROOM_FOR_CURVE = 1350, 1190, 1040
"""Least widths in pixels."""


class Header(QFrame):
    def __init__(self, session: Session, actions: dict[str, QAction]) -> None:
        super().__init__()
        self.session = session
        self._name, self._summary = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self._study = study = holding(column(None, self._name, self._summary, None, spacing=0))
        study.setFixedWidth(170)
        self.tabs = styled(QTabBar(expanding=False, usesScrollButtons=False), "workspaces")
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for name in WORKSPACES:
            self.tabs.addTab(name)
        self.before = Segments(
            {True: "Unoptimised", False: "Optimised"},
            "Match landmarks by the initial map alone, or by registration and optimisation (Ctrl+B)",
        )
        self.before.chosen.connect(lambda before: session.choose(before=before))
        self.buttons: dict[str, QToolButton] = {
            name: button(text, actions[name].trigger, glyph=glyph, role=role, about=about)
            for name, text, glyph, role, about in (
                ("optimise", "Optimise", "play", "", "Optimise the correspondence between scans (F5)"),
                ("pause", "", "pause", "", "Pause (F6)"),
                ("stop", "", "stop", "", "Stop, and keep what has been reached (F7)"),
                ("table", "Table", "table", "quiet", "The study table: files, arms and covariates (Ctrl+T)"),
                ("notices", "0", "notice", "quiet", "Notices: repairs, exclusions and doubts"),
                ("figure", "Export", "export", "primary", "Export a figure (Ctrl+E)"),
                ("unblind", "Unblind…", "", "primary", "Show arms and change; this is logged"),
            )
        }
        optimise, pause, stop, *rest = self.buttons.values()
        self._curve = holding(row(Convergence(session)))
        tools = row(self._curve, optimise, pause, stop, 8, self.before, 4, *rest, spacing=4)
        styled(self, "header").setLayout(row(14, study, self.tabs, None, tools, 8))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a small screen the study's name goes first, then the words on the buttons, then the curve."""
        self._curve.setVisible(self.width() > ROOM_FOR_CURVE)
        self._study.setVisible(self.width() > ROOM_FOR_NAME)
        style = Qt.ToolButtonStyle
        for name in ("optimise", "table", "figure"):
            words = self.width() > ROOM_FOR_WORDS
            self.buttons[name].setToolButtonStyle(
                style.ToolButtonTextBesideIcon if words else style.ToolButtonIconOnly
            )

    def refresh(self, changes: Change, reasons: dict[str, str]) -> None:
        session, mapped = self.session, self.session.mapped
        for name, control in (*self.buttons.items(), ("before", self.before)):
            set_available(control, reasons[name])
        for place, name in enumerate(WORKSPACES):
            if self.tabs.isTabEnabled(place) == bool(reasons[name]) and mapped:
                self.tabs.setTabEnabled(place, not reasons[name])
                self.tabs.setTabToolTip(place, tip(reasons[name]))
        self.buttons["unblind"].setVisible(session.blind)
        for control in (self.buttons["figure"], self.before):
            control.setVisible(not session.blind)
        self.before.value = session.view.before
        document = session.document
        self._name.setText(f"{document.name} •" if document.dirty else document.name)
        if mapped is None:
            return
        halted = not (session.job or mapped.correspondence.finished)
        self.buttons["optimise"].setText("Resume" if session.paused else "Continue" if halted else "Optimise")
        if Change.RESULTS in changes and session.study:
            people = counted(len({key.subject for key in session.study.keys}), "subject")
            self._summary.setText(f"{people}, {counted(len(session.study.keys), 'scan')}")
            self.buttons["notices"].setText("" if session.blind else str(len(mapped.notices)))
