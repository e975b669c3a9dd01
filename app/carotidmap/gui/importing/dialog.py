"""The study table: importing files, and editing a study that is open."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QListWidget, QTabWidget, QWidget

from carotidmap.core.text import counted, first_few, sentence
from carotidmap.gui.importing.destination import check_destination, save
from carotidmap.gui.importing.destination_bar import DestinationBar
from carotidmap.gui.importing.entries import Entry, Fault, entries_of, gather, kind_of
from carotidmap.gui.importing.file_table import ARM, NAMES, FileTable
from carotidmap.gui.importing.files_page import FilesPage
from carotidmap.gui.importing.label_checks import LabelChecks
from carotidmap.gui.importing.patient import PatientFiles, is_one_patient
from carotidmap.gui.importing.people_page import PeoplePage
from carotidmap.gui.importing.study_rows import StudyRows, manifest_of, rows_of
from carotidmap.gui.model import revision
from carotidmap.gui.model.jobs import Job, Runner
from carotidmap.gui.model.reviewer import DOES_NOT_FIT
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.refused import tell_refusal
from carotidmap.gui.widgets.controls import (
    ElidedLabel,
    button,
    check_box,
    dropped_files,
    label,
    set_available,
    tip,
)
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.gui.widgets.layouts import GAP, card, column, growing, holding, row
from carotidmap.readers.manifests.late_files import place_in_study, with_images_placed
from carotidmap.readers.manifests.proposal import propose, side_in_names
from carotidmap.readers.manifests.rows import Row
from carotidmap.study.decisions import Correction
from carotidmap.study.loading import NothingRead
from carotidmap.study.model import MappedStudy

ADVICE = "Check what was read from the names. To set many cells, select them and type. Drop more files here."
ADVICE_EDITING = "Drop late files here. Changing an arm or a covariate maps nothing again."
ADVICE_EMPTY = "Choose each visit's lumen and wall in the four boxes, or drop the files here."
ABOUT_BLIND = "Show neither arms nor change until you unblind the study, which is logged"
FREEZING = (
    "With the template frozen, the new scans are fitted to it and every existing map stays exactly "
    "as it is. Analysing everything again gives the new scans a say in the template."
)
THAWING = "Scans were changed or removed, so the frozen template cannot be kept, and every map may change."
LARGEST_SIZE = (1280, 760)
PROBLEMS_SHOWN = 4
CHECKED_AT_ONCE = 300
"""Files above which the table is checked in a worker, so that typing does not wait for it."""


class StudyTable(QDialog):
    """The scans are read and mapped while it is still open. So a failure loses no edit and writes nothing."""

    def __init__(
        self, parent: QWidget, session: Session, paths: list[Path], editing: bool, folder: Path
    ) -> None:
        """With `editing` it holds the open study's rows; else it starts one, looking first in `folder`."""
        super().__init__(parent)
        title = "The study table" if editing else "Import scans"
        self.setWindowTitle(title)
        self.setAcceptDrops(True)
        self.session, self.study = session, session.study if editing else None
        self.faults: list[Fault] = []
        self._folder = folder
        self._rows: list[Row] = []
        self._untouched: list[Entry] = []  # the table as it was proposed or read
        self._trusted: set[str] = set()  # the files of the scans that the study already holds
        self.runner = Runner(self)
        self.runner.failed.connect(self._fail)
        session.closing.connect(self.runner.close)

        self.table, self.problems = FileTable(), QListWidget()
        self._labels = LabelChecks(self, self.table, self.runner)
        self.files, self.people = (
            FilesPage(self.table, self._labels, self.add),
            PeoplePage(self.table, self.runner),
        )
        self.tabs = QTabWidget()
        for name, page in (("Files", self.files), ("Arms and covariates", self.people)):
            self.tabs.addTab(holding(column(GAP, page, spacing=0)), name)
        if self.study and session.blind:
            self.tabs.setTabEnabled(1, False)
            self.tabs.setTabToolTip(1, tip("Arms and covariates are hidden while the study is blind."))
            self.table.setColumnHidden(NAMES.index(ARM.name), True)
        self.patient = PatientFiles(self.table, self._ask_file)
        self._patient = card(self.patient, title="One patient")
        self.problems.setWordWrap(True)
        self.problems.currentRowChanged.connect(self._show_fault)
        self._problems = card(self.problems, margin=4)
        self.destination, self.blind = DestinationBar(), check_box("Start blind", about=ABOUT_BLIND)
        self.state = ElidedLabel(role="muted")
        self.note = label(role="warning", wrap=True)
        self.cancel = button("Cancel", self.reject)
        self.ok = button("Apply" if editing else "Open the study", self._finish, role="primary")
        advice = label(ADVICE_EDITING if editing else ADVICE if paths else ADVICE_EMPTY, "muted", wrap=True)
        heading = column(row(label(title, "title"), None, self.state), advice, self.note, spacing=2)
        answers = row(self.destination, None, 12, self.blind, 8, self.cancel, self.ok)
        parts = (heading, self._patient, card(self.tabs), self._problems, answers)
        self.setLayout(growing(2, column(*parts, margin=16, spacing=10)))
        self.resize(min(parent.width() - 60, LARGEST_SIZE[0]), min(parent.height() - 60, LARGEST_SIZE[1]))
        self.note.hide()

        self.table.edited.connect(self._check)
        self._labels.read.connect(self._labels_read)
        self.runner.changed.connect(self._show_state)
        self.table.set_entries([])
        self.table.setFocus()
        if study := self.study:
            show = partial(self._show_study, paths)
            self.runner.start("rows", lambda job: rows_of(study.manifest), show, title="Reading the manifest")
        else:
            self.add(paths)
        self.open()

    # Filling the table

    def _show_study(self, paths: list[Path], found: StudyRows) -> None:
        assert self.study is not None
        if found.file:
            self.destination.choose(found.file)
        self.destination.setVisible(not found.simulated)
        self.note.setText(found.note)
        self.note.setVisible(bool(found.note))
        sources = (source for key in self.study.scans for source in self.study.records[key].sources)
        self._trusted = {path for source in sources for path in (source.file, source.outer, source.inner)}
        self.table.set_entries(entries_of(found.rows, self.study.manifest.kind))
        self._untouched = [dict(entry) for entry in self.table.entries]
        self.add(paths)

    def add(self, paths: list[Path]) -> None:
        """Propose entries for the files that are not yet in the table."""
        kind, known = kind_of(self.table.entries), [dict(entry) for entry in self.table.entries]
        touched = self._touched

        def done(found: list[Entry]) -> None:
            listed = {entry["path"] for entry in self.table.entries}
            new = [entry for entry in found if entry["path"] not in listed]
            self.table.set_entries([*self.table.entries, *new])
            if not touched:
                self._untouched = [dict(entry) for entry in self.table.entries]
            self.tabs.setCurrentIndex(0)
            if listed:
                self.table.scrollToBottom()
            if not new:
                Message(self, "Nothing was added", "There is no new segmentation among these files.")

        def work(job: Job) -> list[Entry]:
            files = {Path(entry["path"]): entry for entry in known}
            return entries_of(with_images_placed(place_in_study(propose(paths), known), files), kind)

        if paths:
            self.runner.start(tuple(paths), work, done, title="Looking through the files")

    @property
    def _touched(self) -> bool:
        return self.table.entries != self._untouched

    def _labels_read(self) -> None:
        self._check()
        in_front = QApplication.activeModalWidget() is self and not QApplication.activePopupWidget()
        if self._labels.ambiguous and in_front:
            self.table.clearSelection()
            self._labels.ask()

    def _ask_file(self, title: str) -> str:
        name = QFileDialog.getOpenFileName(
            self, title, str(self.table.root if self.table.entries else self._folder)
        )[0]
        return name and str(Path(name))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_files(event) and self.tabs.isEnabled():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """A file dropped on the arms and covariates is a sheet to merge."""
        paths = dropped_files(event)
        if self.people.isVisible() and len(paths) == 1 and paths[0].is_file():
            self.people.merge_sheet(paths[0])
        else:
            self.add(paths)

    # Checking it

    def _check(self) -> None:
        entries = self.table.entries
        show = partial(self._show_check, self._labels.faults(self._trusted))
        self.runner.cancel("check")
        if len(entries) <= CHECKED_AT_ONCE:
            show(gather(entries))
            return
        self.faults = []  # their places may have changed
        self.problems.clear()
        copies = [dict(entry) for entry in entries]
        self.runner.start("check", lambda job: gather(copies), show, title="Checking the table")

    def _show_check(self, of_labels: list[Fault], gathered: tuple[list[Row], list[Fault]]) -> None:
        entries = self.table.entries
        self._rows, self.faults = gathered[0], gathered[1] + of_labels
        self._show_faults()
        if entries:
            self.destination.follow(self.table.root)
        self.files.refresh()
        self._patient.setVisible(not self.study and is_one_patient(entries))
        if not self._patient.isHidden():
            self.patient.refresh()
        self.blind.setVisible(not self.study and len({cells.get("subject") for cells in self._rows}) > 1)
        self._show_state()

    def _show_faults(self) -> None:
        self.problems.clear()
        self.table.troubles = defaultdict(list)
        for fault in self.faults:
            where = first_few([self.table.name_of(place) for place in fault.entries], 2)
            cause = fault.cause
            if self.study and self.session.blind and "more than one group" in cause:
                cause = "these files were given to different arms, so they are not of one person"
            text = f"{where}: {cause}." if where else f"{sentence(cause)}."
            self.problems.addItem(f"⚠ {text}" if fault.blocks else f"⚠ {text} The scan will be left out.")
            for place in fault.entries:
                self.table.troubles[place].append(sentence(cause))
        self._problems.setVisible(bool(self.faults))
        lines = min(len(self.faults), PROBLEMS_SHOWN)
        self.problems.setFixedHeight((self.fontMetrics().height() + 10) * lines + 4)

    def _show_fault(self, place: int) -> None:
        if place >= 0 and self.faults[place].entries:
            self.tabs.setCurrentIndex(0)
            self.files.point_out(self.faults[place])

    def _show_state(self) -> None:
        scans = {tuple(cells.get(name, "") for name in ("subject", "side", "visit")) for cells in self._rows}
        counts = {
            "subject": len({scan[0] for scan in scans}),
            "scan": len(scans),
            "file": self.table.row_count(),
        }
        state = ", ".join(counted(number, noun) for noun, number in counts.items())
        why_not = "" if self._rows else "Add some segmentations."
        if job := next(iter(self.runner.jobs.values()), None):
            state = why_not = f"{job.task}: {job.done} of {job.total}…" if job.total > 1 else f"{job.task}…"
        elif any(fault.blocks for fault in self.faults):
            why_not = "Mend the problems listed, or remove those files."
        self.state.setText(state)
        set_available(self.ok, why_not)
        working = "apply" in self.runner.jobs
        for part in (self.tabs, self._patient, self.destination, self.blind):
            part.setEnabled(not working)
        self.cancel.setText("Stop" if working else "Cancel")

    # Applying it

    def _finish(self) -> None:
        entries = self.table.entries
        if self.study or kind_of(entries) != "carotid" or any(entry.get("side") for entry in entries):
            self._choose_freezing()
            return

        def give(side: str) -> None:
            self.table.set_cells((place, "side", side) for place in range(len(entries)))
            self._choose_freezing()

        text = "The side is written on every result, and a right artery is mirrored for mapping."
        answers: dict[str, Callable[[], object] | None] = {
            "Left": partial(give, "left"),
            "Right": partial(give, "right"),
            "Not known": partial(give, ""),
            "Cancel": None,
        }
        if named := side_in_names(entry["path"] for entry in entries):
            answers = {name: answers[name] for name in ("Cancel", "Not known", "Left", "Right")}
            text = f"The files' names say {named}. {text}"
            answers[named.capitalize()] = answers.pop(named.capitalize())  # the last answer is the default
        Message(self, "Which carotid is this?", text, answers)

    def _choose_freezing(self) -> None:
        mapped = self.session.mapped if self.study else None
        if mapped is None or self.session.stale or not mapped.correspondence.finished:
            self._apply(frozen=False)
            return
        assert self.study is not None
        difference = revision.compare(mapped, manifest_of(self._rows, self.study.manifest))
        again = {"Cancel": None, "Analyse everything again": partial(self._apply, False)}
        if difference is revision.Difference.SCANS_ADDED and not mapped.outdated:
            answers = again | {"Freeze the template": partial(self._apply, True)}
            Message(self, "Keep the existing maps?", FREEZING, answers)
        elif difference is not revision.Difference.NO_GEOMETRY and mapped.layout.frozen:
            Message(self, "Map every scan again?", THAWING, again)
        else:
            self._apply(frozen=False)

    def _apply(self, frozen: bool, withdrawals: Sequence[Correction] = ()) -> None:
        session, study, rows = self.session, self.study, self._rows
        path = self.destination.path
        basis, entries = None, list(withdrawals)
        if study and session.study and session.mapped:
            basis = revision.Basis(session.study, session.mapped, session.settings, session.stale)
        if self.blind.isVisible() and self.blind.isChecked():
            entries.append(session.reviewer.blinding())

        def work(job: Job) -> MappedStudy:
            check_destination(rows, path)
            manifest = replace(manifest_of(rows, study.manifest if study else None), path=str(path or ""))
            if basis:
                mapped = revision.revise(basis, manifest, entries, frozen, job)
            else:
                mapped = revision.first(manifest, entries, job)
            job.check()
            if path:
                save(rows, path, mapped.study)
            return mapped

        def done(mapped: MappedStudy) -> None:
            self.accept()
            if study:
                session.analyser.adopt(mapped)
            else:
                session.open_mapped(mapped)

        def failed(text: str) -> None:
            unharmed = f"{text}\n\nThe table is as you left it, and no file was written."
            if isinstance(job.error, NothingRead):
                tell_refusal(self, session, job.title, unharmed, job.error)
            elif more := session.reviewer.withdrawals(job.error):
                retry = partial(self._apply, frozen, [*withdrawals, *more])
                Message(self, DOES_NOT_FIT, text, {"Withdraw them": retry, "Cancel": None})
            else:
                self._fail(job.title, unharmed)

        title = "Applying the table" if study else "Importing"
        job = self.runner.start("apply", work, done, title=title, failed=failed)

    def _fail(self, title: str, text: str) -> None:
        Message(self, f"{title} did not work", text)

    def reject(self) -> None:
        if "apply" in self.runner.jobs:
            self.runner.cancel("apply")
        elif self._touched:
            answers = {"Discard them": partial(self.done, QDialog.DialogCode.Rejected), "Go on editing": None}
            Message(self, "Discard your changes?", "They have not been applied or saved.", answers)
        else:
            super().reject()

    def done(self, result: int) -> None:
        self.runner.close()
        super().done(result)
        self.deleteLater()
