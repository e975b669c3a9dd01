"""Opening, adding to and saving a study, without losing work."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from carotidmap.core.files import PROJECT_SUFFIX, first_free, is_project, numbered
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.preferences import Preferences
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.dialogs import Message

RECENT = 8


def _is_study(paths: list[Path], job: Job) -> bool:
    """Whether `paths` are a project, a manifest or a folder with one, rather than loose segmentations."""
    from carotidmap.readers.manifests.files import find_manifest, is_manifest

    path = paths[0]
    if len(paths) > 1:
        return False
    if path.is_dir():
        return find_manifest(path) is not None
    return is_project(path) or not path.is_file() or is_manifest(path)


class Files(QObject):
    recent_changed = Signal()

    def __init__(self, window: QWidget, session: Session, preferences: Preferences) -> None:
        super().__init__(window)
        self.window, self.session, self.preferences = window, session, preferences
        session.changed.connect(self._remember)

    @property
    def recent(self) -> list[Path]:
        return [Path(str(name)) for name in self.preferences.get("recent", [])]

    def _remember(self, changes: Change) -> None:
        study = self.session.study
        if (
            changes & (Change.OPENED | Change.SAVED)
            and study
            and (source := self.session.document.path or study.manifest.path)
        ):
            paths = dict.fromkeys([Path(source).absolute(), *self.recent])
            self.preferences.set("recent", [str(path) for path in paths][:RECENT])
            self.recent_changed.emit()

    def clear_recent(self) -> None:
        self.preferences.set("recent", [])
        self.recent_changed.emit()

    @property
    def _folder(self) -> Path:
        return Path(self.preferences.get("folder", str(Path.home())))

    def _chosen(self, name: str, folder: bool = False) -> Path | None:
        if not name:
            return None
        self.preferences.set("folder", name if folder else str(Path(name).parent))
        return Path(name)

    def ask_folder(self, title: str) -> Path | None:
        return self._chosen(QFileDialog.getExistingDirectory(self.window, title, str(self._folder)), True)

    def ask_new_folder(self, title: str, holding: str) -> Path | None:
        """A folder that does not exist yet, inside one that the user picks, so that nothing is replaced."""
        from carotidmap.storage.filenames import safe_name

        if (parent := self.ask_folder(title)) is None:
            return None
        stem = safe_name(f"{self.session.document.name} {holding}")
        return first_free(parent / name for name in numbered(stem, "_"))

    def ask_destination(self, title: str, name: str, kind: str, suffix: str) -> Path | None:
        """A file to write, ending in `suffix`. Replacing one is confirmed, even if the suffix was added."""
        from carotidmap.storage.filenames import safe_name

        start = str(self._folder / f"{safe_name(name)}{suffix}")
        while path := self._chosen(
            QFileDialog.getSaveFileName(self.window, title, start, f"{kind} (*{suffix})")[0]
        ):
            if path.name.lower().endswith(suffix):
                return path
            start = f"{path}{suffix}"
            if not Path(start).exists():
                return Path(start)
        return None

    def choose_study(self, blind: bool = False) -> None:
        kinds = f"Studies (*{PROJECT_SUFFIX} *.csv *.tsv *.xlsx);;All files (*)"
        if path := self._chosen(
            QFileDialog.getOpenFileName(self.window, "Open a study", str(self._folder), kinds)[0]
        ):
            self.open([path], blind=blind)

    def choose_folder(self) -> None:
        if folder := self.ask_folder("Open a folder"):
            self.open([folder])

    def choose_scans(self) -> None:
        names = QFileDialog.getOpenFileNames(self.window, "Add segmentations", str(self._folder))[0]
        if names and self._chosen(names[0]):
            self.open([Path(name) for name in names], adding=True)

    def open(self, paths: list[Path], adding: bool = False, blind: bool = False) -> None:
        """Open a study, or else import the files; with `adding`, into the study that is open."""
        session = self.session

        def known(is_study: bool) -> None:
            if is_study:
                self.guarded(partial(session.open, paths[0], [session.reviewer.blinding()] if blind else []))
            elif session.study is None or session.document.demo:
                self.start_import(paths)
            elif adding:
                self.edit_table(paths)
            else:
                answers = {
                    "Cancel": None,
                    "Start a new study": partial(self.start_import, paths),
                    "Add to this study": partial(self.edit_table, paths),
                }
                Message(
                    self.window, "Where do these files belong?", f"{session.document.name} is open.", answers
                )

        runner = session.background if session.study else session.pipeline
        runner.start("open", partial(_is_study, paths), known, title=f"Opening {paths[0].name}")

    def start_import(self, paths: Sequence[Path] = ()) -> None:
        """Make a new study of loose files. With none, the table asks for one patient's."""
        self.guarded(partial(self._show_table, list(paths), editing=False))

    def edit_table(self, paths: Sequence[Path] = ()) -> None:
        """Show the open study's table, with some files added to it."""
        self._show_table(list(paths), editing=True)

    def _show_table(self, paths: list[Path], editing: bool) -> None:
        from carotidmap.gui.importing.dialog import StudyTable

        StudyTable(self.window, self.session, paths, editing, self._folder)

    def guarded(self, act: Callable[[], object]) -> None:
        """Do something that ends the open study, after asking about unsaved work."""
        if not self.session.document.dirty:
            act()
            return
        answers = {"Don't save": act, "Cancel": None, "Save": partial(self.save, act)}
        text = "A project file keeps the scans, corrections, settings and results, and reopens at once."
        Message(self.window, f"Save the project “{self.session.document.name}”?", text, answers)

    def save(self, then: Callable[[], object] = lambda: None, ask: bool = False) -> None:
        path = self.session.document.path
        if ask or path is None:
            path = self.ask_destination(
                "Save the project", self.session.document.name, "Projects", PROJECT_SUFFIX
            )
        if path:
            self.session.save(path, then)
