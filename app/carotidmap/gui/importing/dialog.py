"""The import dialog."""

import os
from collections import defaultdict
from pathlib import Path

from PySide6.QtCore import QItemSelection, QItemSelectionModel
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QListWidget, QWidget

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Manifest
from carotidmap.core.text import counted, first_few, sentence
from carotidmap.gui.importing.destination import new_manifest_path, save
from carotidmap.gui.importing.entries import (
    HOLDS,
    Entry,
    Fault,
    entries_of,
    gather,
    has_format,
    manifest_rows,
)
from carotidmap.gui.importing.file_table import NAMES, FileTable
from carotidmap.gui.importing.labels import AMBIGUOUS, LabelQuestion, label_trouble
from carotidmap.gui.importing.patient import PatientFiles, is_one_patient
from carotidmap.gui.model.jobs import Job, Runner
from carotidmap.gui.widgets.controls import (
    ElidedLabel,
    button,
    check_box,
    dropped_files,
    label,
    set_available,
)
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.gui.widgets.layouts import card, column, growing, row
from carotidmap.readers.files import reading
from carotidmap.readers.manifests.proposal import propose
from carotidmap.readers.manifests.rows import Row
from carotidmap.readers.volumes.formats import Segment
from carotidmap.readers.volumes.labels import read_labels

ADVICE = "Check what was read from the names. To set many cells, select them and type. Drop more files here."
EXAMPLE_NAMES = 50
"""Files already in the table beside which new names are read."""


def ask_manifest(parent: QWidget, paths: list[Path], existing: Manifest | None) -> Manifest | None:
    """The manifest of some files and folders, with the rows of `existing` too; None if the user gives up."""
    dialog = ImportDialog(parent, paths, existing)
    dialog.exec()
    dialog.deleteLater()
    return dialog.manifest


def _segments(path: str) -> list[Segment] | str:
    """A volume's labels, or why it cannot be read."""
    try:
        with reading(Path(path)):
            return read_labels(Path(path))[1]
    except InputError as error:
        return "; ".join(problem.cause for problem in error.problems)


class ImportDialog(QDialog):
    def __init__(self, parent: QWidget, paths: list[Path], existing: Manifest | None) -> None:
        title = "Add scans to the study" if existing else "Import scans"
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAcceptDrops(True)
        self.existing = existing
        self.manifest: Manifest | None = None
        self.faults: list[Fault] = []
        self.destination = Path(existing.path) if existing and Path(existing.path).is_file() else None
        self._fixed = self.destination is not None  # it is not ours to propose
        self._rows: list[Row] = []
        self._labels: dict[str, list[Segment] | str] = {}
        self._kept = entries_of(manifest_rows(existing), existing.kind) if existing else []
        self.runner = Runner(self)
        self.runner.failed.connect(self._fail)

        self.table, self.problems = FileTable(), QListWidget()
        self.problems.setWordWrap(True)
        self.patient = PatientFiles(self.table, self._ask_file)
        self._patient = card(self.patient, title="One patient")
        self._problems = card(self.problems, margin=4)
        self.problems.currentRowChanged.connect(self._show_fault)
        self.fill = button(
            "Fill down", self.table.fill_down, about="Copy the top selected cell into the others (Ctrl+D)"
        )
        self.fill.setShortcut("Ctrl+D")
        self.twice = button(
            "Duplicate", self.table.duplicate_selected, about="For a volume that holds both sides"
        )
        self.remove = button(
            "Remove", self.table.remove_selected, about="Leave these files out; nothing is deleted"
        )
        self.labels = button(
            "Choose labels…", self._ask_labels, about="Say which labels of a volume are which"
        )
        self.keep = check_box("", True)
        self.keep.clicked.connect(self._show_state)
        self.where, self.state = ElidedLabel(role="muted"), ElidedLabel(role="muted")
        self.change = button("Change…", self._ask_destination, role="quiet")
        self.ok = button("Add" if existing else "Open the study", self._finish, role="primary")
        tools = row(
            button("Add files…", self._ask_files, glyph="add"),
            button("Add a folder…", self._ask_folder, glyph="open"),
            *(None, self.labels, self.fill, self.twice, self.remove),
        )
        heading = column(
            row(label(title, "title"), None, self.state), label(ADVICE, "muted", wrap=True), spacing=2
        )
        answers = row(self.keep, self.where, self.change, None, 20, button("Cancel", self.reject), self.ok)
        parts = (heading, self._patient, card(tools, self.table), self._problems, answers)
        self.setLayout(growing(2, column(*parts, margin=16, spacing=10)))
        self.resize(min(parent.width() - 60, 1280), min(parent.height() - 60, 760))

        self.table.edited.connect(self._check)
        self.table.selectionModel().selectionChanged.connect(self._show_state)
        self.runner.changed.connect(self._show_state)
        self.table.set_entries([dict(entry) for entry in self._kept])
        self.table.setFocus()
        self.add(paths)

    def add(self, paths: list[Path]) -> None:
        """Propose entries for the files that are not yet in the table."""
        kind = self.existing.kind if self.existing else "carotid"
        earlier = [Path(entry["path"]) for entry in self.table.entries]

        def work(job: Job) -> list[Entry]:
            return entries_of(
                propose([*paths, *earlier[:EXAMPLE_NAMES]]), kind
            )  # names are best understood among their like

        def done(found: list[Entry]) -> None:
            known = {entry["path"] for entry in self.table.entries}
            new = [entry for entry in found if entry["path"] not in known]
            self.table.set_entries([*self.table.entries, *new])
            if known:
                self.table.scrollToBottom()
            if paths and not new:
                self._fail("", "There is no new segmentation among these files.")

        self.runner.start(tuple(paths), work, done, title="Looking through the files")

    def _check(self) -> None:
        entries = self.table.entries
        self._rows, self.faults = gather(entries)
        volumes = [p for p, entry in enumerate(entries) if self._is_volume(entry) and entry not in self._kept]
        causes = defaultdict(list)
        for place in volumes:
            known = self._labels.get(entries[place]["path"])
            if known and (cause := known if isinstance(known, str) else label_trouble(entries[place], known)):
                causes[cause, not isinstance(known, str)].append(place)
        self.faults += [Fault(cause, tuple(places), blocks) for (cause, blocks), places in causes.items()]
        self._read_labels([entries[place]["path"] for place in volumes])
        self._show_faults()
        if (
            entries
            and not self._fixed
            and (self.destination is None or self.destination.parent != self.table.root)
        ):
            self.destination = new_manifest_path(self.table.root)
            self.keep.setChecked(
                os.access(self.table.root, os.W_OK) and self.table.root != self.table.root.parent
            )
        for name in HOLDS["file"]:
            self.table.setColumnHidden(NAMES.index(name), not any(map(self._is_volume, entries)))
        self._patient.setVisible(not self.existing and is_one_patient(entries))
        if not self._patient.isHidden():
            self.patient.refresh()
        self._show_state()

    @staticmethod
    def _is_volume(entry: Entry) -> bool:
        return entry.get("boundary") in HOLDS and has_format(entry, "volume")

    def _read_labels(self, paths: list[str]) -> None:
        unread = [path for path in dict.fromkeys(paths) if path not in self._labels]

        def work(job: Job) -> None:
            for done, path in enumerate(unread):
                job.progress("Reading the labels", done, len(unread))
                job.post(self._labels.__setitem__, path, _segments(path))

        if unread and "labels" not in self.runner.jobs:
            self.runner.start("labels", work, self._labels_read, title="Reading the labels")

    def _labels_read(self, _: None) -> None:
        self._check()
        if (
            self._waiting()
            and QApplication.activeModalWidget() is self
            and not QApplication.activePopupWidget()
        ):
            self.table.clearSelection()
            self._ask_labels()

    def _show_faults(self) -> None:
        self.problems.clear()
        self.table.troubles = defaultdict(list)
        for fault in self.faults:
            where = first_few([self.table.name_of(place) for place in fault.entries], 2)
            text = f"{where}: {fault.cause}." if where else f"{sentence(fault.cause)}."
            self.problems.addItem(f"⚠ {text}" if fault.blocks else f"⚠ {text} The scan will be left out.")
            for place in fault.entries:
                self.table.troubles[place].append(sentence(fault.cause))
        self._problems.setVisible(bool(self.faults))
        self.problems.setFixedHeight((self.fontMetrics().height() + 10) * min(len(self.faults), 4) + 4)
        self.table.viewport().update()

    def _show_fault(self, place: int) -> None:
        """Select the entries that a problem is about, in the column that it names."""
        if place < 0 or not (fault := self.faults[place]).entries:
            return
        model, selection = self.table.model(), QItemSelection()
        at = next((at for at, name in enumerate(NAMES) if fault.cause.startswith(f"no {name} is")), 0)
        for index in (model.index(entry, at) for entry in fault.entries):
            selection.select(index, index)
        self.table.setCurrentIndex(model.index(fault.entries[0], at))
        self.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self.table.setFocus()

    def _show_state(self) -> None:
        job, selected = next(iter(self.runner.jobs.values()), None), self.table.selected_rows
        rows = [tuple(row.get(name, "") for name in ("subject", "side", "visit")) for row in self._rows]
        sizes = counted(len({row[0] for row in rows}), "subject"), counted(len(set(rows)), "scan")
        busy = job and (f"{job.task}: {job.done} of {job.total}" if job.total > 1 else job.task)
        self.state.setText(
            f"{busy}…" if busy else ", ".join([*sizes, counted(len(self.table.entries), "file")])
        )
        blocked = "" if self._rows else "Add some segmentations."
        if any(fault.blocks for fault in self.faults):
            blocked = "Mend the problems listed, or remove those files."
        set_available(self.ok, f"{busy}…" if busy else blocked)
        set_available(self.fill, "" if len(selected) > 1 else "Select cells in two or more rows.")
        for one in (self.twice, self.remove):
            set_available(one, "" if selected else "Select some files.")
        self.labels.setVisible(not self.table.isColumnHidden(NAMES.index("inner_label")))
        set_available(self.labels, "" if self._asked_about() is not None else "Select a label volume.")
        path, kept = self.destination, self.keep.isChecked()
        replaces = kept and path is not None and path.exists()
        self.keep.setText("Keep a .bak copy, and replace" if replaces else "Save the manifest")
        self.where.setText(
            str(path or "") if kept else "Without one, corrections last only in a saved project."
        )

    def _waiting(self) -> list[int]:
        return [place for fault in self.faults if fault.cause == AMBIGUOUS for place in fault.entries]

    def _asked_about(self) -> int | None:
        """The selected volume, or else the first whose labels are ambiguous."""
        entries = self.table.entries
        places = [place for place in (*self.table.selected_rows, *self._waiting()) if place < len(entries)]
        read = (
            p
            for p in places
            if isinstance(self._labels.get(entries[p]["path"]), list) and self._is_volume(entries[p])
        )
        return next(read, None)

    def _ask_labels(self) -> None:
        place, entries = self._asked_about(), self.table.entries
        assert place is not None
        entry, segments = entries[place], self._labels[entries[place]["path"]]
        assert isinstance(segments, list)
        others = [
            p
            for p in self._waiting()
            if entries[p]["path"] != entry["path"]
            and all(entries[p].get(name, "") == entry.get(name, "") for name in ("boundary", "side"))
        ]

        def answered(cells: Entry, for_all: bool) -> None:
            places = [place, *others] if for_all else [place]
            self.table.set_cells((p, *cell) for p in places for cell in cells.items())

        LabelQuestion(self, self.table.name_of(place), entry, segments, len(others), answered)

    def _ask_file(self, title: str) -> str:
        name = QFileDialog.getOpenFileName(self, title, str(self.table.root))[0]
        return name and str(Path(name))

    def _ask_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Add segmentations", str(self.table.root))[0]:
            self.add([Path(name) for name in names])

    def _ask_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Add a folder", str(self.table.root)):
            self.add([Path(name)])

    def _ask_destination(self) -> None:
        chooser = QFileDialog(
            self, "Save the manifest", str(self.destination or ""), "Tables (*.csv *.tsv *.xlsx)"
        )
        chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        chooser.setDefaultSuffix("csv")
        if chooser.exec():
            self.destination, self._fixed = Path(chooser.selectedFiles()[0]), True
            self.keep.setChecked(True)
            self._show_state()

    def _finish(self) -> None:
        rows, path = self._rows, self.destination if self.keep.isChecked() else None
        if path and not self._fixed:  # a file may have come since the name was proposed
            path = new_manifest_path(path.parent)

        def done(manifest: Manifest) -> None:
            self.manifest = manifest
            self.accept()

        self.runner.start(
            "save", lambda job: save(rows, path, self.existing), done, title="Saving the manifest"
        )

    def _fail(self, title: str, text: str) -> None:
        Message(self, f"{title} did not work" if title else "Nothing was added", text)

    def done(self, result: int) -> None:
        self.runner.close()
        super().done(result)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_files(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.add(dropped_files(event))
