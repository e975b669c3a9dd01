"""The window: the first screen, or a study's workspaces, each built when it is first wanted."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QWidget

from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.preferences import Preferences
from carotidmap.gui.model.recovery import Recovery
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.activity import Activity
from carotidmap.gui.shell.commands import WORKSPACES, Commands
from carotidmap.gui.shell.files import Files
from carotidmap.gui.shell.header import Header
from carotidmap.gui.shell.standing import Standing
from carotidmap.gui.shell.welcome import Welcome
from carotidmap.gui.theme import theme
from carotidmap.gui.turns import Frames, turns
from carotidmap.gui.widgets.arranging import column, holding
from carotidmap.gui.widgets.controls import dropped_files
from carotidmap.gui.widgets.dialogs import Message

EXPORTS = "carotidmap.gui.export.commands"


def _module_of(workspace: str) -> str:
    return f"carotidmap.gui.{workspace.lower()}.workspace"


def _import(modules: Iterable[str], job: Job) -> None:
    for name in modules:
        job.check()
        import_module(name)


class MainWindow(QMainWindow):
    def __init__(self, home: Path) -> None:
        """`home` is the folder for preferences and recovery copies."""
        super().__init__()
        self.setWindowTitle("CarotidMap")
        self.setAcceptDrops(True)
        self.setMinimumSize(940, 500)  # a 1080p screen at 200 %
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.preferences = Preferences(self, home / "window.json")
        theme.apply(self.preferences.get("theme", "system"))
        self.setStyleSheet(theme.sheet)
        self.session = Session(self)
        self.files = Files(self, self.session, self.preferences)
        self.recovery = Recovery(self.session, home / "recovery")
        self.commands = Commands(self)
        self.header = Header(self.session, self.commands.actions)
        self.welcome = Welcome(self.session, self.commands.actions, lambda path: self.files.open([path]))
        self.workspaces: dict[str, QWidget] = {}
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.standing, self.activity = Standing(self), Activity(self.session)
        parts = column(self.header, self.standing.banner, spacing=0)
        parts.addWidget(self._pages, 1)
        self.setCentralWidget(holding(parts))
        self.statusBar().addWidget(self.standing.line, 1)
        self.statusBar().addPermanentWidget(self.standing.note)
        self.statusBar().addPermanentWidget(self.activity)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setFixedHeight(self.fontMetrics().height() + 12)
        QOpenGLWidget(self).hide()  # or Qt would close and reopen the window for its first 3D view
        Frames(self)
        self._leaving = self._closed = self._preloading = False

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

        self._preloading = True
        modules = ("carotidmap.findings.analysis", _module_of(WORKSPACES[0]))
        self.session.pipeline.start("preload", partial(_import, modules), lambda _: self._page(WORKSPACES[0]))

    def _preload_rest(self) -> None:
        """Once there is a map to look at, build the other workspaces, so that each opens at once."""

        def done(_: object) -> None:
            for name in WORKSPACES:
                turns.take(self, partial(self._page, name))

        self._preloading = False
        self.session.background.start(
            "preload", partial(_import, (*map(_module_of, WORKSPACES), EXPORTS)), done, after=0.5
        )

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
        return QByteArray.fromHex(self.preferences.get(key, "").encode())

    def _remember(self, key: str, state: QByteArray) -> None:
        self.preferences.set(key, bytes(state.data()).hex())

    def _page(self, name: str) -> QWidget:
        if name not in self.workspaces:
            module = import_module(_module_of(name))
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
        self.standing.refresh()
        if session.mapped and self._preloading:
            self._preload_rest()
        if "opened" in topics:
            self.header.setVisible(session.mapped is not None)
            self.statusBar().setVisible(session.mapped is not None)
            self.reveal(WORKSPACES[0])
            self._show_page()

    def _show_recent(self) -> None:
        self.welcome.show_recent(self.files.recent)

    def _recolour(self) -> None:
        self.setStyleSheet(theme.sheet)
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
        self._remember("geometry", self.saveGeometry())
        self.preferences.set("theme", theme.mode)
        for splitter in self.findChildren(QSplitter):
            if splitter.objectName():
                self._remember(f"layout/{splitter.objectName()}", splitter.saveState())
        self.hide()
        self.preferences.close()
        self.session.changed.disconnect()
        self.session.close()
        self.recovery.close(keep=not self._leaving)
        self.session.closing.emit()
