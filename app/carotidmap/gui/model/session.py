"""One window's study: its state, with opening, closing, saving and exporting."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from carotidmap.core.files import is_project
from carotidmap.core.manifest import Kind, Manifest
from carotidmap.gui.model import opening
from carotidmap.gui.model.analyser import Analyser
from carotidmap.gui.model.changes import EVERYTHING, Change
from carotidmap.gui.model.document import Document
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.reviewer import Reviewer
from carotidmap.gui.model.state import StudyState


class Session(StudyState):
    """The other commands are those of `analyser` and `reviewer`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.analyser = Analyser(self)
        self.reviewer = Reviewer(self, self.analyser)

    def open(self, source: Path | Manifest) -> None:
        """Open a manifest, folder or project. The study on show stays until the new one has a map."""
        if isinstance(source, Path) and is_project(source):
            self._open(Document(source.stem, source), partial(opening.project, source))
            return
        place = source.absolute() if isinstance(source, Path) else Path(source.path or "Untitled study")
        name = place.parent.name if place.stem.lower() == "study" else place.stem
        unsaved = isinstance(source, Manifest) and not source.path
        self._open(Document(name, dirty=unsaved), partial(opening.files, source))

    def open_demo(self, kind: Kind = "carotid") -> None:
        name = "Simulated trial" if kind == "carotid" else "Simulated skull vaults"
        self._open(Document(name, demo=True), partial(opening.demo, kind))

    def recover(self, copy: Path) -> None:
        document = Document("Recovered study", dirty=True, recovered_from=copy)
        self._open(document, partial(opening.project, copy))

    def _open(self, document: Document, read: Callable[[Job], opening.Opened]) -> None:
        def done(opened: opening.Opened) -> None:
            self._abandon_study()
            self.document = document
            self.analyser.begin(opened)

        self.analyser.cancel()
        self.pipeline.start("open", read, done, title=f"Opening {document.name}")

    def close_study(self) -> None:
        self._abandon_study()
        self.announce(EVERYTHING)

    def _abandon_study(self) -> None:
        for runner in self.runners:
            runner.cancel_all(but_lasting=True)
        self.reviewer.undone.clear()
        self._clear()

    def close(self) -> None:
        """End all work and its threads."""
        for runner in self.runners:
            runner.cancel_all()
        for runner in self.runners:
            runner.close()

    def export(self, title: str, write: Callable[[Job], str]) -> None:
        """Write something in its turn; `write` gives the message to show when it is done."""
        self.background.start(object(), write, self.said.emit, title=title, lasting=True)

    def save(self, path: Path, then: Callable[[], object] = lambda: None) -> None:
        """Write the project: the last finished stage, from which a reopened study goes on."""
        self.analyser.when_mapped(partial(self._save, path, then))

    def _save(self, path: Path, then: Callable[[], object]) -> None:
        from carotidmap.storage.project import save_project

        mapped, document = self.mapped, self.document
        assert mapped is not None

        def done(_: object) -> None:
            document.path, document.name = path, path.stem
            document.dirty = self.stale or mapped is not self.mapped
            self.announce(Change.SAVED | Change.STATUS)
            self.said.emit(f"Saved {path}")
            then()

        write = partial(save_project, mapped, path)
        self.background.start(("save", path), write, done, title="Saving the project", lasting=True)
