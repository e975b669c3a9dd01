"""The study's people, with their arms and covariates. It edits the entries of the table of files."""

from collections import defaultdict

from carotidmap.core.text import natural
from carotidmap.gui.importing.entries import COVARIATE, Entry
from carotidmap.gui.importing.file_table import ARM, DATE
from carotidmap.gui.importing.grid import Column, Grid
from carotidmap.readers.files import fold
from carotidmap.readers.manifests.visits import parse_visit

SUBJECT = Column("subject", "Subject", 16, fixed=True)
VISIT = Column("visit", "Visit", 14, fixed=True)
SCANNED = Column("scanned", "Visits", 30, fixed=True)
BETWEEN = " | "
"""Sets apart the values of a cell that differs between a person's scans."""


class PeopleTable(Grid):
    def __init__(self) -> None:
        self.covariates: list[str] = []  # in the order of their columns, empty ones included
        self._rows: list[list[Entry]] = []
        self._people: dict[str, list[Entry]] = {}
        super().__init__()

    def show_entries(self, entries: list[Entry], by_visit: bool) -> None:
        """A row for each person or, with `by_visit`, for each of their visits."""
        people: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.get("subject") and entry.get("boundary") != "image":
                people[fold(entry["subject"])].append(entry)
        rows: dict[tuple[str, object], list[Entry]] = defaultdict(list)
        for subject in sorted(people, key=natural):
            for entry in people[subject]:
                rows[subject, parse_visit(entry.get("visit", "")) if by_visit else None].append(entry)
        self._people, self._rows = people, list(rows.values())
        found = (name for entry in entries for name in entry if name.startswith(COVARIATE))
        self.covariates = list(dict.fromkeys([*self.covariates, *found]))
        extra = [
            Column(name, heading := name.removeprefix(COVARIATE), max(len(heading) + 3, 13))
            for name in self.covariates
        ]
        self.refill([SUBJECT, VISIT, ARM, DATE, *extra] if by_visit else [SUBJECT, SCANNED, ARM, *extra])

    def row_count(self) -> int:
        return len(self._rows)

    def _entries(self, place: int, name: str) -> list[Entry]:
        """An arm is the person's, whichever visit it is written at."""
        own = self._rows[place]
        return self._people[fold(own[0]["subject"])] if name == ARM.name else own

    def _values(self, place: int, name: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (entry.get(name) for entry in self._entries(place, name)))))

    def text(self, place: int, name: str) -> str:
        if name == SCANNED.name:
            return ", ".join(self._values(place, VISIT.name))
        values = self._values(place, name)
        return BETWEEN.join(values[:1] if name in (SUBJECT.name, VISIT.name) else values)

    def about(self, place: int, name: str) -> str:
        if name in (SUBJECT.name, VISIT.name) or len(self._values(place, name)) < 2:
            return ""
        return "It differs between these scans. What you type here is given to all of them."

    def store(self, place: int, name: str, text: str) -> None:
        if text != self.text(place, name):
            for entry in self._entries(place, name):
                entry[name] = text.strip()
