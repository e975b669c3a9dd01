"""Reads the labels of the table's volumes, and asks about those that are ambiguous."""

from collections import defaultdict
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from carotidmap.core.errors import InputError
from carotidmap.gui.importing.entries import HOLDS, Entry, Fault, has_format
from carotidmap.gui.importing.file_table import FileTable
from carotidmap.gui.importing.labels import AMBIGUOUS, LabelQuestion, Labels, label_trouble, survey_labels
from carotidmap.gui.model.jobs import Job, Runner
from carotidmap.readers.files import reading
from carotidmap.readers.volumes.labels import list_segments
from carotidmap.readers.volumes.volume import Segment


def is_labelled(entry: Entry) -> bool:
    """Whether the file has labels or structures to choose among."""
    return entry.get("boundary") in HOLDS and has_format(entry, "volume", "structures")


def _segments(path: str) -> list[Segment] | str:
    """A volume's labels, or why it cannot be read."""
    try:
        with reading(Path(path)):
            return list_segments(Path(path))
    except InputError as error:
        return "; ".join(problem.cause for problem in error.problems)


class LabelChecks(QObject):
    read = Signal()  # more volumes are known

    def __init__(self, dialog: QWidget, table: FileTable, runner: Runner) -> None:
        super().__init__(dialog)
        self._dialog, self._table, self._runner = dialog, table, runner
        self._known: dict[str, list[Segment] | str] = {}
        self.ambiguous: list[int] = []  # places in the table

    def faults(self, trusted: set[str]) -> list[Fault]:
        """Of the volumes read so far; the rest are read meanwhile, unless their paths are `trusted`."""
        entries, causes = self._table.entries, defaultdict(list)
        volumes = {at: e for at, e in enumerate(entries) if e["path"] not in trusted and is_labelled(e)}
        for place, entry in volumes.items():
            known = self._known.get(entry["path"])
            if isinstance(known, str):
                causes[known, False].append(place)
            elif known and (cause := label_trouble(entry, known)):
                causes[cause, True].append(place)
        self.ambiguous = causes.get((AMBIGUOUS, True), [])
        self._read([entry["path"] for entry in volumes.values() if entry["path"] not in self._known])
        return [Fault(cause, tuple(places), blocks) for (cause, blocks), places in causes.items()]

    def _read(self, paths: list[str]) -> None:
        paths = list(dict.fromkeys(paths))

        def work(job: Job) -> None:
            for done, path in enumerate(paths):
                job.progress("Reading the labels", done, len(paths))
                job.post(self._known.__setitem__, path, _segments(path))

        if paths and "labels" not in self._runner.jobs:
            self._runner.start("labels", work, lambda _: self.read.emit(), title="Reading the labels")

    def in_question(self) -> int | None:
        """The selected volume, or else the first whose labels are ambiguous."""
        entries = self._table.entries
        places = [at for at in (*self._table.selected_rows, *self.ambiguous) if at < len(entries)]
        return next((place for place in places if is_labelled(entries[place])), None)

    def ask(self) -> None:
        place, entries = self.in_question(), self._table.entries
        assert place is not None
        entry, name = entries[place], self._table.name_of(place)
        others = [
            entries[at]
            for at in self.ambiguous
            if entries[at]["path"] != entry["path"]
            and all(entries[at].get(column, "") == entry.get(column, "") for column in ("boundary", "side"))
        ]

        def answered(cells: Entry, for_all: bool) -> None:
            for each in (entry, *others) if for_all else (entry,):
                each.update(cells)
            self._table.set_cells(())

        def show(labels: Labels) -> None:
            LabelQuestion(self._dialog, name, entry, labels, len(others), answered)

        path = Path(entry["path"])
        self._runner.start("picture", lambda job: survey_labels(path), show, title="Reading the labels")
