"""The window: the first screen, or a study's workspaces, each built when it is first wanted."""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QWidget

from carotidmap.core.text import counted
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.recovery import Recovery
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.activity import Activity
from carotidmap.gui.shell.banner import Banner
from carotidmap.gui.shell.commands import WORKSPACES, Commands
from carotidmap.gui.shell.files import Files
from carotidmap.gui.shell.header import Header
from carotidmap.gui.shell.welcome import Welcome
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.arranging import column, holding
from carotidmap.gui.widgets.controls import ElidedLabel, dropped_files
from carotidmap.gui.widgets.dialogs import Message

HEAVY_MODULES = (
    "carotidmap.findings.analysis",
    "carotidmap.gui.subject.workspace",
    "carotidmap.gui.group.workspace",
)
EXPORTS = "carotidmap.gui.export.commands"


class MainWindow(QMainWindow):
    def __init__(self, home: Path) -> None:
        """`home` is the folder for preferences and recovery copies."""
        super().__init__()
        self.setWindowTitle("CarotidMap")
        self.setAcceptDrops(True)
        self.setMinimumSize(940, 500)  # a 1080p screen at 200 %
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.preferences = QSettings(str(home / "window.ini"), QSettings.Format.IniFormat)
        theme.apply(str(self.preferences.value("theme", "system")))
        self.session = Session(self)
        self.files = Files(self, self.session, self.preferences)
        self.recovery = Recovery(self.session, home / "recovery")
        self.commands = Commands(self)
        self.header, self.banner = Header(self.session, self.commands.actions), Banner()
        self.welcome = Welcome(self.session, self.commands.actions, lambda path: self.files.open([path]))
        self.workspaces: dict[str, QWidget] = {}
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        parts = column(self.header, self.banner, spacing=0)
        parts.addWidget(self._pages, 1)
        self.setCentralWidget(holding(parts))
        self.state, self.activity = ElidedLabel(role="muted"), Activity(self.session)
        self.state.setContentsMargins(12, 0, 0, 0)
        self.statusBar().addWidget(self.state, 1)
        self.statusBar().addPermanentWidget(self.activity)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setFixedHeight(self.fontMetrics().height() + 12)
        QOpenGLWidget(self).hide()  # or Qt would close and reopen the window for its first 3D view
        self._abandoned = self.recovery.abandoned()
        self._dismissed: object = None
        self._leaving = self._closed = False

        self.session.changed.connect(self._refresh)
        self.session.failed.connect(self.show_error)
        self.session.said.connect(self._say)
        self.session.revealed.connect(self.reveal)
        self.header.tabs.currentChanged.connect(self._show_page)
        self.files.recent_changed.connect(self._show_recent)
        theme.changed.connect(self._recolour)
        self._show_recent()
        self.session.announce("opened", "steps")
        if not self.restoreGeometry(self._remembered("geometry")):
            screen = self.screen().availableGeometry()
            self.resize(min(screen.width(), 1680), min(screen.height(), 1000))

    def preload(self) -> None:
        """Import the analysis and the views in the worker, while the user is still choosing."""

        def work(job: Job) -> None:
            for name in HEAVY_MODULES:
                job.check()
                import_module(name)

        def done(_: object) -> None:
            self._page(WORKSPACES[0])
            QTimer.singleShot(50, self, partial(self._page, WORKSPACES[1]))

        self.session.pipeline.start("preload", work, done)

    def export(self, what: str) -> None:
        """Run one of the methods of `Exports`."""
        getattr(import_module(EXPORTS).Exports(self.workspace, self.session, self.files), what)()

    @property
    def workspace(self) -> QWidget:
        """The page in front."""
        return self._pages.currentWidget() or self.welcome

    def reveal(self, name: str) -> None:
        self.header.tabs.setCurrentIndex(WORKSPACES.index(name))

    def _remembered(self, key: str) -> QByteArray:
        stored = self.preferences.value(key)
        return stored if isinstance(stored, QByteArray) else QByteArray()

    def _page(self, name: str) -> QWidget:
        if name not in self.workspaces:
            module = import_module(f"carotidmap.gui.{name.lower()}.workspace")
            self.workspaces[name] = page = getattr(module, f"{name}Workspace")(self.session)
            self._pages.addWidget(page)
            for splitter in page.findChildren(QSplitter):
                splitter.restoreState(self._remembered(f"layout/{splitter.objectName()}"))
        return self.workspaces[name]

    def _show_page(self) -> None:
        page = (
            self._page(WORKSPACES[self.header.tabs.currentIndex()]) if self.session.mapped else self.welcome
        )
        self._pages.setCurrentWidget(page)
        page.setFocus()

    def _refresh(self, topics: frozenset[str]) -> None:
        if not topics & {"opened", "status", "results", "study", "before", "group"}:
            return
        session = self.session
        self.header.refresh(topics, self.commands.refresh())
        self.state.setText(self._state())
        self.banner.say(*self._urgent())
        if "results" in topics and session.analysis and EXPORTS not in sys.modules:
            session.background.start("preload", lambda job: import_module(EXPORTS), after=0.3)
        if "opened" in topics:
            self.header.setVisible(session.mapped is not None)
            self.statusBar().setVisible(session.mapped is not None)
            self.reveal(WORKSPACES[0])
            self._show_page()

    def _state(self) -> str:
        """How far the results on show can be relied on."""
        session, mapped = self.session, self.session.mapped
        if mapped is None:
            return ""
        if session.glimpsing:
            return "A first look at one subject; the others " + (
                "are being mapped." if session.job else "are not mapped yet."
            )
        if session.stale:
            return "Out of date."
        if session.view.before:
            return (
                "Showing the initial maps, before optimisation."
                if session.before
                else "Preparing the initial maps."
            )
        if session.analysis is None:
            return "Provisional maps: the analysis " + ("is running." if session.job else "has not finished.")
        if len(mapped.keys) == 1:
            return ""
        return f"Method: {mapped.settings.method}. {mapped.correspondence.reason}"

    def _urgent(self) -> tuple[str, dict[str, Callable[[], object]]]:
        session, mapped = self.session, self.session.mapped
        if session.glimpsing:
            return (
                ("", {})
                if session.job
                else ("Only one subject has been mapped.", {"Map the rest": session.update})
            )
        if session.stale:
            if session.job:
                return "The results shown are out of date, and are being updated.", {}
            return "The results shown are out of date.", {"Update": session.update}
        self._abandoned = [copy for copy in self._abandoned if copy.exists()]  # another window may take one
        if self._abandoned:
            when = time.strftime("%d %B at %H:%M", time.localtime(self._abandoned[0].stat().st_mtime))
            recover = partial(self.files.guarded, self._recover)
            return f"CarotidMap ended with unsaved work on {when}.", {
                "Recover it": recover,
                "Discard it": self._discard,
            }
        if mapped and (doubts := (set(mapped.study.skipped), mapped.layout.unconfirmed)) != self._dismissed:
            hide = {"Hide": partial(self._dismiss, doubts)}
            if doubts[0]:
                text = f"The results leave out {counted(len(doubts[0]), 'scan')} that could not be read."
                return text, {"Show why": self.show_notices, **hide}
            if doubts[1]:
                arteries = counted(len(doubts[1]), "artery", "arteries")
                text = f"The group results leave out {arteries} until the ICA is confirmed."
                return text, {"Review": partial(self.reveal, "Review"), **hide}
        return "", {}

    def _dismiss(self, doubts: object) -> None:
        self._dismissed = doubts
        self.session.announce("status")

    def _recover(self) -> None:
        self.recovery.recover(self._abandoned.pop(0))

    def _discard(self) -> None:
        self._abandoned.pop(0).unlink(missing_ok=True)
        self.session.announce("status")

    def _show_recent(self) -> None:
        self.welcome.show_recent(self.files.recent)

    def _recolour(self) -> None:
        self.session.announce("theme")

    def _say(self, text: str) -> None:
        self.statusBar().showMessage(f"  {text}", 8000)

    def show_error(self, title: str, text: str) -> None:
        if all(shown.text != text or not shown.isVisible() for shown in self.findChildren(Message)):
            Message(self, f"{title} did not work", text)

    def show_notices(self) -> None:
        if mapped := self.session.mapped:
            unread = [problem for problems in mapped.study.unread.values() for problem in problems]
            lines = [*(f"Not read: {problem}" for problem in unread), *mapped.notices_of_read]
            Message(self, "Notices", "\n\n".join(lines) or "Nothing was repaired, left out or in doubt.")

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_files(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open(dropped_files(event))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.session.exporting and not self._leaving:
            event.ignore()
            answers = {"Quit anyway": partial(self.files.guarded, self.leave), "Keep waiting": None}
            Message(self, "An export is still being written", "Quitting now abandons it.", answers)
        elif self.session.dirty and not self._leaving:
            event.ignore()
            self.files.guarded(self.leave)
        else:
            self._leaving = True
            self.shut_down()

    def leave(self) -> None:
        """Close without asking."""
        self._leaving = True
        self.close()

    def shut_down(self) -> None:
        """End every thread and 3D view, or Qt aborts. The recovery copy goes only if the user left."""
        if self._closed:
            return
        self._closed = True
        self.preferences.setValue("geometry", self.saveGeometry())
        self.preferences.setValue("theme", theme.mode)
        for splitter in self.findChildren(QSplitter):
            if splitter.objectName():
                self.preferences.setValue(f"layout/{splitter.objectName()}", splitter.saveState())
        self.preferences.sync()
        self.hide()
        self.session.changed.disconnect()
        self.session.close()
        self.recovery.close(keep=not self._leaving)
        self.session.closing.emit()
