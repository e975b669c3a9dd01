"""One patient's files, chosen in four boxes without the table."""

from collections.abc import Callable
from functools import partial
from itertools import product

from PySide6.QtWidgets import QWidget

from carotidmap.core.manifest import ScanKey
from carotidmap.core.text import sentence
from carotidmap.gui.importing.entries import Entry, has_format
from carotidmap.gui.importing.file_table import FileTable
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import grid_of
from carotidmap.readers.manifests.visits import order_visits

VISITS, BOUNDARIES = ("baseline", "follow-up"), ("lumen", "wall")
BOTH = "file"
"""The boundary of a file that holds lumen and wall. A name that says nothing gives it too."""
OTHER = {"lumen": "wall", "wall": "lumen"}
BROWSE = -1


def is_one_patient(entries: list[Entry]) -> bool:
    """Whether four boxes can say all that there is to say of the segmentations."""
    traced = [entry for entry in entries if entry.get("boundary") != "image"]
    dated = [entry for entry in traced if entry.get("visit")]
    subjects, sides = ({entry.get(name) for entry in dated} - {"", None} for name in ("subject", "side"))
    places = [(entry["visit"], entry["boundary"]) for entry in dated if entry.get("boundary") in BOUNDARIES]
    return (
        len(traced) <= len(VISITS) * len(BOUNDARIES)
        and all(entry.get("boundary", "") in ("", BOTH, *BOUNDARIES) for entry in traced)
        and len(subjects) <= 1
        and len(sides) <= 1
        and len({entry["visit"] for entry in dated}) <= len(VISITS)
        and len(set(places)) == len(places)
        and len({entry.get("repeat", "") for entry in dated}) <= 1
    )


class PatientFiles(QWidget):
    """A box for each boundary at each visit. A file with both boundaries is in both of its visit's boxes."""

    def __init__(self, table: FileTable, ask_file: Callable[[str], str]) -> None:
        super().__init__()
        self.table, self._ask_file = table, ask_file
        self.slots = {
            slot: Choice(about=f"The {VISITS[slot[0]]} {slot[1]}", width=10)
            for slot in product((0, 1), BOUNDARIES)
        }
        for (visit, boundary), slot in self.slots.items():
            slot.chosen.connect(partial(self._fill, visit, boundary))
        self._names = [label(), label()]
        heads = [label(name.capitalize(), "muted") for name in ("", *BOUNDARIES)]
        lines = [[self._names[v], *(self.slots[v, b] for b in BOUNDARIES)] for v in (0, 1)]
        self.setLayout(grid := grid_of([heads, *lines]))
        for place in (1, 2):
            grid.setColumnStretch(place, 1)

    @property
    def _traced(self) -> dict[int, Entry]:
        return {at: entry for at, entry in enumerate(self.table.entries) if entry.get("boundary") != "image"}

    def _visits(self) -> list[str]:
        """The names that the files give their visits, earlier first; else the usual ones."""
        dates = {e["visit"]: e.get("date", "") for e in self._traced.values() if e.get("visit")}
        dates |= dict.fromkeys([name for name in VISITS if name not in dates][: max(2 - len(dates), 0)], "")
        timeline = order_visits({ScanKey("", "", name): date for name, date in dates.items()})
        return list(VISITS if timeline.problems else timeline.visits)

    def _visit_of(self, entry: Entry) -> str:
        """The files of one subject that name no visit are of its baseline, if they can be one scan."""
        traced = list(self._traced.values())
        alone = len({(other.get("subject", ""), other.get("visit", "")) for other in traced}) == 1
        one_scan = len(traced) == 1 or sorted(e.get("boundary", "") for e in traced) == sorted(BOUNDARIES)
        return entry.get("visit") or (VISITS[0] if alone and one_scan else "")

    def _holder(self, visit: int, boundary: str) -> int | None:
        name = self._visits()[visit]
        for place, entry in self._traced.items():
            if self._visit_of(entry) == name and entry.get("boundary") in (boundary, BOTH):
                return place
        return None

    def refresh(self) -> None:
        files = {place: self.table.name_of(place) for place in self._traced}
        for name, visit in zip(self._names, self._visits(), strict=True):
            name.setText(sentence(visit))
        for slot, choice in self.slots.items():
            choice.offer({None: "None" if files else "Not chosen yet", **files, BROWSE: "Choose a file…"})
            choice.value = self._holder(*slot)

    def _fill(self, visit: int, boundary: str, place: int | None) -> None:
        entries, name = self.table.entries, self._visits()[visit]
        former, beside = self._holder(visit, boundary), self._holder(visit, OTHER[boundary])
        for entry, implied in [(entry, self._visit_of(entry)) for entry in self._traced.values()]:
            entry["visit"] = implied
        if browsed := place == BROWSE:
            if not (path := self._ask_file(f"Choose the {name} {boundary}")):
                self.refresh()
                return
            place = next((p for p, entry in enumerate(entries) if entry["path"] == path), len(entries))
            if place == len(entries):
                entries.append({"path": path})
        known = next((entry for entry in self._traced.values() if entry.get("visit")), {})
        artery = {"subject": known.get("subject") or "Patient", "side": known.get("side", "")}
        displaced = None
        if former is not None and former != place:
            if former == beside:
                entries[former]["boundary"] = OTHER[boundary]
            else:
                displaced = entries[former]
                displaced["boundary"] = ""
        if place is not None:
            both = place == beside and not has_format(entries[place], "mesh")
            entries[place] |= artery | {"visit": name, "boundary": BOTH if both else boundary}
        self.table.set_entries([entry for entry in entries if not (browsed and entry is displaced)])
