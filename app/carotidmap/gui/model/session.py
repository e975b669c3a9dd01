"""One window's study: its state, with opening, closing, saving and exporting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from carotidmap.core.files import is_project
from carotidmap.core.manifest import Kind, Manifest
from carotidmap.core.text import counted
from carotidmap.gui.model import opening
from carotidmap.gui.model.analyser import Analyser
from carotidmap.gui.model.changes import EVERYTHING, Change
from carotidmap.gui.model.document import Document
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.reviewer import DOES_NOT_FIT, Reviewer
from carotidmap.gui.model.state import StudyState
from carotidmap.gui.model.view_state import ViewState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.study.decisions import Correction
    from carotidmap.study.model import MappedStudy

BLIND = "The study is blind. Unblind it to see or export results."


def _document_of(source: Path | Manifest) -> Document:
    place = source.absolute() if isinstance(source, Path) else Path(source.path or "Untitled study")
    name = place.parent.name if place.stem.lower() == "study" else place.stem
    return Document(name, dirty=isinstance(source, Manifest) and not source.path)


class Session(StudyState):
    """The other commands are those of `analyser` and `reviewer`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.analyser = Analyser(self)
        self.reviewer = Reviewer(self, self.analyser)
        self.analyser.refused.connect(self._explain_refusal)

    def open(self, source: Path | Manifest, entries: Sequence[Correction] = ()) -> None:
        """Open a manifest, folder or project. The study on show stays until the new one has a map.

        `entries` are added to its log before anything is shown.
        """
        if isinstance(source, Path) and is_project(source):
            document = Document(source.stem, source, dirty=bool(entries))
            read = partial(opening.project, source, entries)
        else:
            document, read = _document_of(source), partial(opening.files, source, entries)
        self._open(document, read, lambda more: self.open(source, (*entries, *more)), write_log=bool(entries))

    def open_mapped(self, mapped: MappedStudy) -> None:
        """Go on with a study that has just been imported."""
        self._abandon_study()
        self.document = _document_of(mapped.study.manifest)
        self.analyser.begin(opening.Opened(mapped.study, mapped, ViewState(), Settings()))

    def open_demo(self, kind: Kind = "carotid") -> None:
        name = "Simulated trial" if kind == "carotid" else "Simulated skull vaults"
        self._open(Document(name, demo=True), partial(opening.demo, kind))

    def recover(self, copy: Path) -> None:
        document = Document("Recovered study", dirty=True, recovered_from=copy)
        self._open(document, partial(opening.project, copy, ()))

    def _open(
        self,
        document: Document,
        read: Callable[[Job], opening.Opened],
        retry: Callable[[list[Correction]], object] | None = None,
        write_log: bool = False,
    ) -> None:
        def work(job: Job) -> opening.Opened:
            self.log_writer.wait()  # this may be the study whose log is being written
            return read(job)

        def done(opened: opening.Opened) -> None:
            self._abandon_study()
            self.document = document
            self.analyser.begin(opened)
            if write_log:
                self.reviewer.write_log()
            if opened.later:
                self._offer_later(opened.later)

        def failed(text: str) -> None:
            self._explain(job.title, text, job.error, retry)

        self.analyser.cancel()
        job = self.pipeline.start("open", work, done, title=f"Opening {document.name}", failed=failed)

    def _offer_later(self, entries: Sequence[Correction]) -> None:
        """A project may be an interim analysis that is to stay as it is, so they are not applied unasked."""
        text = (
            f"The log beside the manifest has {counted(len(entries), 'entry', 'entries')} that this project "
            "lacks, made after it was saved. Its results do not yet take account of that review."
        )
        if self.blind and any(entry.action == "unblind" for entry in entries):
            text += " Applying them unblinds the study."
        answers = {"Keep the project as saved": None, "Apply them": partial(self.reviewer.take_in, entries)}
        self.asked.emit("Apply the later decisions?", text, answers)

    def _explain_refusal(self, title: str, text: str, error: BaseException | None) -> None:
        self._explain(title, text, error, self.reviewer.log_withdrawals)

    def _explain(
        self,
        title: str,
        text: str,
        error: BaseException | None,
        retry: Callable[[list[Correction]], object] | None,
    ) -> None:
        """If corrections that do not fit are the cause, offer to withdraw them and try again."""
        from carotidmap.study.loading import NothingRead

        if isinstance(error, NothingRead):
            self.nothing_read.emit(title, text, error)
        elif retry and (withdrawals := self.reviewer.withdrawals(error)):
            self.asked.emit(
                DOES_NOT_FIT, text, {"Withdraw them": partial(retry, withdrawals), "Cancel": None}
            )
        else:
            self.failed.emit(title, text)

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
        self.log_writer.wait()
        for runner in self.runners:
            runner.cancel_all()
        for runner in self.runners:
            runner.close()

    def export(self, title: str, write: Callable[[Job], str]) -> None:
        """Write something in its turn; `write` gives the message to show when it is done."""
        if self.blind:
            self.failed.emit(title, BLIND)
        else:
            self.background.start(object(), write, self.said.emit, title=title, lasting=True)

    def save(self, path: Path, then: Callable[[], object] = lambda: None) -> None:
        """Write the project: the last finished stage, from which a reopened study goes on."""
        self.analyser.when_mapped(partial(self._save, path, then))

    def project_writer(self, path: Path) -> Callable[[Job], None]:
        """Writes the study as it is now, with what is on screen."""
        from carotidmap.findings.analysis import Analysis
        from carotidmap.gui.model.saved_view import view_to_data
        from carotidmap.storage.project import save_project
        from carotidmap.study.model import MappedStudy

        mapped, plan, view = self.mapped, self.plan, view_to_data(self.view)
        assert mapped is not None
        if isinstance(mapped, Analysis) and mapped.plan != plan:  # reopening will run the statistics
            stages = mapped.study, mapped.settings, mapped.layout, mapped.correspondence, mapped.maps
            mapped = MappedStudy(*stages, mapped.seconds)
        return partial(save_project, mapped, path, plan=plan, view=view, runs=self.trace.runs)

    def _contents(self) -> tuple[object, ...]:
        """What a project holds, other than statistics, which follow from it."""
        return (self.study, self.settings, self.plan, self.mapped and self.mapped.correspondence)

    def _save(self, path: Path, then: Callable[[], object]) -> None:
        document, saved = self.document, self._contents()

        def done(_: object) -> None:
            document.path, document.name = path, path.stem
            document.dirty = self.stale or saved != self._contents()
            self.announce(Change.SAVED | Change.STATUS)
            self.said.emit(f"Saved {path}")
            then()

        write = self.project_writer(path)
        self.background.start(("save", path), write, done, title="Saving the project", lasting=True)
