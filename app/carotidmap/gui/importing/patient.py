"""One patient's four files, chosen without the table."""

from collections.abc import Callable
from functools import partial
from itertools import product

from PySide6.QtWidgets import QWidget

from carotidmap.core.manifest import ScanKey
from carotidmap.gui.importing.entries import Entry
from carotidmap.gui.importing.file_table import FileTable
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import grid_of
from carotidmap.readers.manifests.visits import order_visits

VISITS, BOUNDARIES = ("baseline", "follow-up"), ("lumen", "wall")
BROWSE = -1


def is_one_patient(entries: list[Entry]) -> bool:
    """Whether four slots can say all that there is to say of the files."""
    unsure = ("", "file") if len(entries) > 1 else ("",)  # "file" is also what a name that says nothing gives
    named = [e for e in entries if e.get("boundary") and (e.get("visit") or e["boundary"] not in unsure)]
    arteries = {(entry.get("subject", ""), entry.get("side", "")) for entry in named if entry.get("visit")}
    simple = all(entry["boundary"] in BOUNDARIES and not entry.get("repeat") for entry in named)
    visits = {entry.get("visit") for entry in named} - {"", None}
    return len(entries) <= 4 and len(arteries) <= 1 and len(visits) <= 2 and simple


class PatientFiles(QWidget):
    """A slot for each boundary at each visit. Filling one edits that file's entry."""

    def __init__(self, table: FileTable, ask_file: Callable[[str], str]) -> None:
        super().__init__()
        self.table, self._ask_file = table, ask_file
        self.slots = {
            slot: Choice(about=f"The {VISITS[slot[0]]} {slot[1]}", width=10)
            for slot in product((0, 1), BOUNDARIES)
        }
        for (visit, boundary), slot in self.slots.items():
            slot.chosen.connect(partial(self._fill, visit, boundary))
        heads = [label(name.capitalize(), "muted") for name in ("", *BOUNDARIES)]
        lines = [[label(VISITS[v].capitalize()), *(self.slots[v, b] for b in BOUNDARIES)] for v in (0, 1)]
        self.setLayout(grid := grid_of([heads, *lines]))
        for place in (1, 2):
            grid.setColumnStretch(place, 1)

    def _visits(self) -> list[str]:
        """The names that the files give their visits, earlier first; else the usual ones."""
        dates = {entry["visit"]: entry.get("date", "") for entry in self.table.entries if entry.get("visit")}
        dates |= dict.fromkeys([name for name in VISITS if name not in dates][: max(2 - len(dates), 0)], "")
        timeline = order_visits({ScanKey("", "", name): date for name, date in dates.items()})
        return list(VISITS if timeline.problems else timeline.visits)

    @property
    def _implied(self) -> str:
        """The files of one subject that name no visit are of its baseline."""
        cells = {(entry.get("subject", ""), entry.get("visit", "")) for entry in self.table.entries}
        return VISITS[0] if len(cells) == 1 else ""

    def _holder(self, visit: int, boundary: str) -> int | None:
        wanted = self._visits()[visit], boundary
        held = [(entry.get("visit") or self._implied, entry.get("boundary")) for entry in self.table.entries]
        return held.index(wanted) if wanted in held else None

    def refresh(self) -> None:
        files = {place: self.table.name_of(place) for place in range(len(self.table.entries))}
        for slot, choice in self.slots.items():
            choice.offer({None: "None", **files, BROWSE: "Another file…"})
            choice.value = self._holder(*slot)

    def _fill(self, visit: int, boundary: str, place: int | None) -> None:
        entries, name, former = self.table.entries, self._visits()[visit], self._holder(visit, boundary)
        if implied := self._implied:
            for entry in entries:
                entry["visit"] = entry.get("visit") or implied
        if browsed := place == BROWSE:
            if not (path := self._ask_file(f"Choose the {VISITS[visit]} {boundary}")):
                self.refresh()
                return
            place = next((p for p, entry in enumerate(entries) if entry["path"] == path), len(entries))
            if place == len(entries):
                entries.append({"path": path})
        known = next((entry for entry in entries if entry.get("visit") and entry.get("boundary")), {})
        artery = {"subject": known.get("subject") or "Patient", "side": known.get("side", "")}
        displaced = {} if former is None or former == place else entries[former]
        displaced["boundary"] = ""
        if place is not None:
            entries[place] |= artery | {"visit": name, "boundary": boundary}
        self.table.set_entries([entry for entry in entries if not (browsed and entry is displaced)])
