"""The window: the first screen, or a study's workspaces, each built when it is first wanted."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QWidget

from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.preferences import Preferences
from carotidmap.gui.model.recovery import Recovery
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.activity import Activity
from carotidmap.gui.shell.commands import Commands
from carotidmap.gui.shell.edited_files import EditedFiles
from carotidmap.gui.shell.files import Files
from carotidmap.gui.shell.header import Header
from carotidmap.gui.shell.result_status import ResultStatus
from carotidmap.gui.shell.welcome import Welcome
from carotidmap.gui.shell.workspaces import FOR_GROUPS, REVIEW, WORKSPACES, module_of
from carotidmap.gui.theme import theme
from carotidmap.gui.ui_queue import QueuedPainting, ui_queue
from carotidmap.gui.widgets.controls import dropped_files
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.gui.widgets.layouts import column, holding

if TYPE_CHECKING:
    from carotidmap.gui.export.commands import Exports
    from carotidmap.study.loading import NothingRead

EXPORTS = "carotidmap.gui.export.commands"
SMALLEST_SIZE = (940, 500)
"""Pixels: a 1080p screen at 200 %."""
FIRST_SIZE = (1680, 1000)
PRELOAD_DELAY = 0.5
"""Seconds that the first map has to itself before the other workspaces are imported."""
MESSAGE_MILLISECONDS = 8000


def _import(modules: Iterable[str], job: Job) -> None:
    for name in modules:
        job.check()
        import_module(name)


class MainWindow(QMainWindow):
    preloaded = Signal()  # every workspace is imported and built

    def __init__(self, home: Path) -> None:
        """`home` is the folder for preferences and recovery copies."""
        super().__init__()
        self.setWindowTitle("CarotidMap")
        self.setAcceptDrops(True)
        self.setMinimumSize(*SMALLEST_SIZE)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.preferences = Preferences(self, home / "window.json")
        theme.apply(self.preferences.get("theme", "system"))
        self.setStyleSheet(theme.sheet)
        self.session = Session(self)
        self.session.reviewer.name = self.preferences.get("reviewer", self.session.reviewer.name)
        self.files = Files(self, self.session, self.preferences)
        self.recovery = Recovery(self.session, home / "recovery")
        self.commands = Commands(self, self.session, self.files, self._exports)
        self.header = Header(self.session, self.commands.actions)
        self.welcome = Welcome(self.session, self.commands.actions, lambda path: self.files.open([path]))
        self.workspaces: dict[str, QWidget] = {}
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.result_status = ResultStatus(self.commands, self.recovery)
        self.activity = Activity(self.session)
        self.edited_files = EditedFiles(self.session)
        parts = column(self.header, self.result_status.banner, self.edited_files, spacing=0)
        parts.addWidget(self._pages, 1)
        self.setCentralWidget(holding(parts))
        self.statusBar().addWidget(self.result_status.line, 1)
        self.statusBar().addPermanentWidget(self.result_status.note)
        self.statusBar().addPermanentWidget(self.activity)
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setFixedHeight(self.fontMetrics().height() + 12)
        QOpenGLWidget(self).hide()  # or Qt would close and reopen the window for its first 3D view
        QueuedPainting(self)
        self._leaving = self._closed = self._preloading = False

        self.session.changed.connect(self._refresh)
        self.session.failed.connect(self.show_error)
        self.session.nothing_read.connect(self._tell_refusal)
        self.session.asked.connect(self._ask)
        self.session.said.connect(self._say)
        self.session.revealed.connect(self.reveal)
        self.session.figure_wanted.connect(lambda layout: self._exports().figure(layout))
        self.session.file_wanted.connect(self._ask_for_file)
        self.header.tabs.currentChanged.connect(self._show_page)
        self.files.recent_changed.connect(self._show_recent)
        theme.changed.connect(self._recolour)
        self._show_recent()
        self.session.announce(Change.OPENED | Change.STEPS)
        if not self.restoreGeometry(self._remembered("geometry")):
            screen = self.screen().availableGeometry()
            self.resize(screen.size().boundedTo(QSize(*FIRST_SIZE)))

    def preload(self) -> None:
        """Import the analysis and the views in the worker, while the user is still choosing."""

        self._preloading = True
        modules = ("carotidmap.findings.analysis", module_of(WORKSPACES[0]))
        self.session.pipeline.start(
            "preload", partial(_import, modules), lambda _: self._page(WORKSPACES[0]), lasting=True
        )

    def _preload_rest(self) -> None:
        """Once there is a map to look at, build the other workspaces, so that each opens at once."""

        def done(_: object) -> None:
            for name in WORKSPACES:
                ui_queue.add(self, partial(self._page, name))
            ui_queue.add(self, self.preloaded.emit)

        self._preloading = False
        self.session.background.start(
            "preload",
            partial(_import, (*map(module_of, WORKSPACES), EXPORTS)),
            done,
            after=PRELOAD_DELAY,
            lasting=True,
        )

    def _exports(self) -> "Exports":
        from carotidmap.gui.export.commands import Exports

        return Exports(self.workspace, self.session, self.files)

    @property
    def workspace(self) -> QWidget:
        """The page in front."""
        return self._pages.currentWidget() or self.welcome

    def reveal(self, name: str) -> None:
        if name in FOR_GROUPS and self.session.one_person:
            name = WORKSPACES[0]
        self.header.tabs.setCurrentIndex(WORKSPACES.index(REVIEW if self.session.blind else name))

    def _remembered(self, key: str) -> QByteArray:
        return QByteArray.fromHex(self.preferences.get(key, "").encode())

    def _remember(self, key: str, state: QByteArray) -> None:
        self.preferences.set(key, bytes(state.data()).hex())

    def _page(self, name: str) -> QWidget:
        if name not in self.workspaces:
            module = import_module(module_of(name))
            self.workspaces[name] = page = getattr(module, f"{name}Workspace")(self.session)
            self._pages.addWidget(page)
            for splitter in page.findChildren(QSplitter):
                splitter.restoreState(self._remembered(f"layout/{splitter.objectName()}"))
        return self.workspaces[name]

    def _show_page(self) -> None:
        name = REVIEW if self.session.blind else WORKSPACES[self.header.tabs.currentIndex()]
        page = self._page(name) if self.session.mapped else self.welcome
        self._pages.setCurrentWidget(page)
        page.setFocus()
        if self.session.mapped and not self.session.blind:
            self.session.choose(workspace=name)
        self.session.analyser.set_reviewing(name == REVIEW)

    def _refresh(self, changes: Change) -> None:
        if not changes & (
            Change.OPENED | Change.STATUS | Change.RESULTS | Change.STUDY | Change.BEFORE | Change.GROUP
        ):
            return
        session = self.session
        wanted = session.view.workspace  # before a tab that is being disabled turns the page
        self.header.refresh(changes, self.commands.refresh())
        self.result_status.refresh()
        for name in FOR_GROUPS:
            if self.header.tabs.isTabVisible(WORKSPACES.index(name)) == session.one_person:
                self.header.tabs.setTabVisible(WORKSPACES.index(name), not session.one_person)
                self.header.tabs.updateGeometry()
        if session.mapped and self._preloading:
            self._preload_rest()
        if changes & (Change.OPENED | Change.BLINDING):
            self.header.setVisible(session.mapped is not None)
            self.statusBar().setVisible(session.mapped is not None)
            saved = wanted if Change.OPENED in changes else ""
            usable = saved in WORKSPACES and self.commands.actions[saved].isEnabled()
            self.reveal(saved if usable else WORKSPACES[0])
            self._show_page()

    def _show_recent(self) -> None:
        self.welcome.show_recent(self.files.recent)

    def _recolour(self) -> None:
        self.setStyleSheet(theme.sheet)
        self.session.announce(Change.THEME)

    def _say(self, text: str) -> None:
        self.statusBar().showMessage(f"  {text}", MESSAGE_MILLISECONDS)

    def _ask_for_file(self, question: tuple[str, str, str, str], then: Callable[[Path], object]) -> None:
        if path := self.files.ask_destination(*question):
            then(path)

    def _ask(self, heading: str, text: str, answers: Mapping[str, Callable[[], object] | None]) -> None:
        Message(self, heading, text, answers)

    def _tell_refusal(self, title: str, text: str, error: "NothingRead") -> None:
        from carotidmap.gui.review.refused import tell_refusal

        tell_refusal(self, self.session, title, text, error)

    def show_error(self, title: str, text: str) -> None:
        if all(shown.text != text or not shown.isVisible() for shown in self.findChildren(Message)):
            Message(self, f"{title or 'That'} did not work", text)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_files(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open(dropped_files(event))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.session.exporting and not self._leaving:
            event.ignore()
            answers = {"Quit anyway": partial(self.files.guarded, self.leave), "Keep waiting": None}
            Message(self, "A file is still being written", "Quitting now abandons it.", answers)
        elif self.session.document.dirty and not self._leaving:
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
        self.preferences.set("reviewer", self.session.reviewer.name)
        for splitter in self.findChildren(QSplitter):
            if splitter.objectName():
                self._remember(f"layout/{splitter.objectName()}", splitter.saveState())
        self.hide()
        self.preferences.close()
        self.session.changed.disconnect()
        self.session.close()
        self.recovery.close(keep=not self._leaving)
        self.session.closing.emit()
