"""The menus: every command, its shortcut, and why it cannot be used just now."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, qVersion
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from carotidmap import __version__
from carotidmap.gui.model.results import Phase
from carotidmap.gui.model.session import BLIND, Session
from carotidmap.gui.shell.blinding import ask_to_blind, ask_to_unblind
from carotidmap.gui.shell.files import Files
from carotidmap.gui.shell.workspaces import REVIEW, WORKSPACES
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import literal, set_available
from carotidmap.gui.widgets.dialogs import Message

if TYPE_CHECKING:
    from carotidmap.gui.export.commands import Exports

NO_STUDY = "Open a study first."
ABOUT = f"""Maps of vessel wall thickness, its change and the significance of that change.

The methods are those of Chen and Chiu (2016) and Shi et al. (2007).

For research only. Not a medical device.

Version {__version__}, with Qt {qVersion()}."""
POINTER = """Point at any view to mark the same place in all of them; click to keep it.

3D views: drag to turn, Shift-drag to move, scroll to zoom.
2D maps: scroll to zoom, drag to move.
Images: scroll to move along the artery, drag for brightness and contrast,
Ctrl-scroll or right-drag to zoom, Shift-drag to move.
Double-click any view to reset it.
Click a colour bar to change its colours and range.

Up and Down step through the subjects. J jumps to the finding.
I opens the images. There C hides the contours, R takes the ruler,
F flicks between the visits, and A shows them all again.
Ctrl+C in a table copies it for a spreadsheet."""


class Commands(QObject):
    def __init__(
        self, window: QMainWindow, session: Session, files: Files, exports: Callable[[], "Exports"]
    ) -> None:
        """`exports` gives the export commands of the workspace in front."""
        super().__init__(window)
        self.window, self.session, self.files, self.exports = window, session, files, exports
        self.actions: dict[str, QAction] = {}
        self._file_menu(window.menuBar().addMenu("&File"))
        edit = window.menuBar().addMenu("&Edit")
        self._add(edit, "undo", "&Undo correction", self.session.reviewer.undo, QKeySequence.StandardKey.Undo)
        self._add(edit, "redo", "&Redo correction", self.session.reviewer.redo, QKeySequence.StandardKey.Redo)
        edit.addSeparator()
        self._add(
            edit,
            "unmark",
            "Clear the chosen &point and cluster",
            partial(self.session.choose, landmark=None, cluster=None),
            "Esc",
        )
        self._add(edit, "copy", "&Copy figure", lambda: self.exports().copy(), "Ctrl+Shift+C")
        self._view_menu(window.menuBar().addMenu("&View"))
        analysis = window.menuBar().addMenu("&Analysis")
        self._add(analysis, "optimise", "&Optimise", self.session.analyser.optimise, "F5")
        self._add(analysis, "pause", "&Pause", self.session.analyser.pause, "F6")
        self._add(analysis, "stop", "&Stop", self.session.analyser.stop, "F7")
        analysis.addSeparator()
        self._add(
            analysis, "settings", "S&ettings", partial(self.session.revealed.emit, "Optimisation"), "Ctrl+,"
        )
        self._add(analysis, "notices", "&Notices", self._show_notices)
        analysis.addSeparator()
        self._add(analysis, "blind", "&Blind the study…", partial(ask_to_blind, window, session))
        self._add(analysis, "unblind", "&Unblind the study…", partial(ask_to_unblind, window, session))
        help_ = window.menuBar().addMenu("&Help")
        self._add(help_, "manual", "&Manual", self._show_manual, "F1")
        keys = partial(Message, window, "Pointer and keys", POINTER)
        self._add(help_, "keys", "&Pointer and keys", keys, "Shift+F1")
        self._add(help_, "about", "&About CarotidMap", partial(Message, window, "CarotidMap", ABOUT))

    def _add(
        self,
        menu: QMenu,
        name: str,
        text: str,
        act: Callable[[], object],
        keys: str | QKeySequence.StandardKey = "",
    ) -> QAction:
        menu.setToolTipsVisible(True)
        action = self.actions[name] = menu.addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: act())
        return action

    def _show_manual(self) -> None:
        from carotidmap.gui.shell.manual import show_manual

        session = self.session
        workspace = REVIEW if session.blind else session.view.workspace
        show_manual(self.window, workspace if session.mapped else None)

    def _show_notices(self) -> None:
        from carotidmap.gui.review.notices import Notices

        Notices(self.window, self.session)

    def _file_menu(self, menu: QMenu) -> None:
        window, files, session = self.window, self.files, self.session
        self._add(menu, "open", "&Open study…", files.choose_study, "Ctrl+O")
        self._add(menu, "folder", "Open &folder…", files.choose_folder, "Ctrl+Shift+O")
        self._add(menu, "open blind", "Open &blind…", partial(files.choose_study, blind=True))
        self._recent = menu.addMenu("Open &recent")
        self._recent.aboutToShow.connect(self._list_recent)
        demos = menu.addMenu("Open &demo")
        self._add(demos, "demo", "Simulated &carotid trial", partial(files.guarded, session.open_demo))
        vaults = partial(session.open_demo, "layer")
        self._add(demos, "layer demo", "Simulated &skull vaults", partial(files.guarded, vaults))
        self._add(menu, "add", "&Add files…", files.choose_scans, "Ctrl+I")
        self._add(menu, "patient", "&New study of one patient…", files.start_import, "Ctrl+N")
        self._add(menu, "table", "Study tab&le…", files.edit_table, "Ctrl+T")
        menu.addSeparator()
        self._add(menu, "save", "&Save project", files.save, "Ctrl+S")
        self._add(menu, "save as", "Sa&ve project as…", partial(files.save, ask=True), "Ctrl+Shift+S")
        menu.addSeparator()
        self._add(menu, "figure", "&Export figure…", lambda: self.exports().figure(), "Ctrl+E")
        self._add(menu, "film", "Export fil&m…", lambda: self.exports().film())
        self._add(menu, "report", "Export study re&port…", lambda: self.exports().report())
        self._add(menu, "pages", "Export s&ubject pages…", lambda: self.exports().pages())
        self._add(menu, "data", "Export da&ta…", lambda: self.exports().data())
        menu.addSeparator()
        self._add(menu, "close", "&Close study", partial(files.guarded, session.close_study), "Ctrl+W")
        self._add(menu, "quit", "&Quit", window.close, "Ctrl+Q")

    def _list_recent(self) -> None:
        files = self.files
        self._recent.clear()
        for path in files.recent:
            self._recent.addAction(literal(str(path)), partial(files.open, [path]))
        self._recent.addSeparator()
        self._recent.addAction("Clear the list", files.clear_recent)

    def _view_menu(self, menu: QMenu) -> None:
        session = self.session
        for number, name in enumerate(WORKSPACES, 1):
            self._add(menu, name, f"&{name}", partial(self.session.revealed.emit, name), f"Ctrl+{number}")
        menu.addSeparator()
        before = self._add(
            menu,
            "before",
            "&Unoptimised maps",
            lambda: session.choose(before=not session.view.before),
            "Ctrl+B",
        )
        before.setCheckable(True)
        menu.addSeparator()
        looks, group = menu.addMenu("&Appearance"), QActionGroup(self)
        for mode, text in (("system", "Follow the &system"), ("light", "&Light"), ("dark", "&Dark")):
            action = group.addAction(self._add(looks, mode, text, partial(theme.apply, mode)))
            action.setCheckable(True)
            action.setChecked(mode == theme.mode)

    def _reasons(self) -> dict[str, str]:
        """Why each command that needs a study is unavailable; empty if it can be used."""
        session = self.session
        mapped, job = session.mapped, session.job
        reasons = dict.fromkeys(
            ("save", "save as", "unmark", "close", "settings", "notices", "table", *WORKSPACES), ""
        )
        waiting = "Wait for the analysis to finish." if job else "Press Optimise to finish the analysis."
        unfinished = waiting if session.stale or session.analysis is None else ""
        testing = "Wait for the statistics to finish." if session.planning or not session.view.group else ""
        before = (
            "These are written from the optimised maps: switch to Optimised." if session.view.before else ""
        )
        reasons |= dict.fromkeys(("report", "pages", "data"), unfinished or before or testing)
        reasons |= dict.fromkeys(("figure", "copy", "film"), unfinished or testing)
        reasons["undo"] = "" if session.study and session.study.in_force else "No correction has been made."
        reasons["redo"] = "" if session.reviewer.undone else "No correction has been undone."
        reasons["stop"] = "" if session.optimising else "The optimiser is not running."
        reasons["pause"] = "The optimiser is paused." if session.paused else reasons["stop"]
        reasons["optimise"] = "The analysis is running." if job and not session.paused else ""
        reasons["before"] = ""
        reasons["blind"] = "The study is blind." if session.blind else ""
        reasons["unblind"] = "" if session.blind else "The study is not blind."
        if mapped is None:
            return dict.fromkeys(reasons, NO_STUDY)
        if len({key.subject for key in mapped.keys}) < 2:
            reasons["Group"] = "A group takes at least two people."
        if session.one_person:
            reasons["Trial"] = "A trial takes at least two people."
        if len(mapped.keys) < 2:
            reasons["film"] = "A film takes at least two scans."
        if session.blind:  # whatever is not known to be safe
            safe = (
                "save",
                "save as",
                "close",
                "notices",
                "table",
                "undo",
                "redo",
                "unblind",
                "pause",
                "stop",
            )
            kept = (*safe, "optimise", REVIEW)
            return {name: why if name in kept else BLIND for name, why in reasons.items()}
        if session.phase is Phase.FIRST_LOOK:
            return reasons | dict.fromkeys(
                (*WORKSPACES[1:], "settings", "before", "undo", "table", "blind", "notices"),
                "Not every subject is mapped yet.",
            )
        if mapped.settings.method == "arc-length" or len(mapped.keys) < 2:
            reasons["before"] = "" if session.view.before else "These are the initial maps."
        if (
            not (job or unfinished)
            and mapped.correspondence.finished
            and len(mapped.correspondence.history) < 2
        ):
            reasons["optimise"] = mapped.correspondence.reason
        if mapped.layout.frozen and not (job or unfinished):
            reasons["optimise"] = "The template is frozen: optimising again would change every map."
        return reasons

    def refresh(self) -> dict[str, str]:
        """Enable what can be used, and return the reasons for the rest."""
        reasons = self._reasons()
        for name, reason in reasons.items():
            set_available(self.actions[name], reason)
        self.actions["before"].setChecked(self.session.view.before)
        return reasons
