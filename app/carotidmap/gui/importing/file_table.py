"""The study's files, a row for each."""

import os
from collections.abc import Iterable
from pathlib import Path

from PySide6.QtGui import QResizeEvent

from carotidmap.core.text import sentence
from carotidmap.gui.importing.entries import BOUNDARIES, Entry, kind_of
from carotidmap.gui.importing.grid import Cell, Column, Grid
from carotidmap.gui.theme import theme
from carotidmap.readers.files import fold
from carotidmap.readers.manifests.rows import TISSUE_LABELS
from carotidmap.readers.vocabulary import SIDES, UNITS

SIDE_CHOICES = {"left": "Left", "right": "Right", "": "Not given"}
ABOUT_LABEL = "Its name or value in the volume; 1+2 is a union"
ARM = Column("group", "Arm", 12, "The person's group in a trial")
DATE = Column("date", "Date", 12, "Of the scan, as 2024-03-31; gives change a year")
RARE = [
    *(Column(name, sentence(name.replace("_", " ")), len(name) + 2, ABOUT_LABEL) for name in TISSUE_LABELS),
    Column(
        "ica",
        "ICA",
        11,
        "Which branch it is",
        choices={"larger": "Larger", "smaller": "Smaller", "": "Not given"},
    ),
    Column("bifurcation", "Bifurcation", 16, "For a scan with no ECA: x y z of any point at its level"),
    Column("image_scale", "Image scale", 13, "One name for images whose grey levels can be compared"),
]
"""Shown only if they are in use or asked for."""
COLUMNS = [
    Column("path", "File", 30, fixed=True),
    Column("subject", "Subject", 12, "A code for the person"),
    Column("visit", "Visit", 12, "Such as baseline, follow-up or month 6"),
    Column("side", "Side", 8, "Needed once there is more than one artery", choices=SIDE_CHOICES),
    Column("boundary", "Boundary", 17, "What the file holds", choices=BOUNDARIES),
    Column("repeat", "Repeat", 8, "Tells apart several tracings of one scan"),
    Column("reader", "Reader", 8, "Who traced it"),
    Column("inner_label", "Lumen label", 13, ABOUT_LABEL),
    Column("outer_label", "Wall label", 13, ABOUT_LABEL),
    Column("units", "Units", 8, "Of the file's coordinates; mm if empty", choices={u: u for u in UNITS}),
    ARM,
    DATE,
    *RARE,
]
NAMES = [column.name for column in COLUMNS]
_MEANINGS = {
    column.name: {fold(shown): value for value, shown in column.choices.items()} for column in COLUMNS
}


def _meant(name: str, text: str) -> str:
    """A typed or pasted cell as it is stored."""
    known = _MEANINGS.get(name, {}) | (SIDES if name == "side" else {})
    if name == "boundary":
        return known.get(fold(text), fold(text) if fold(text) in BOUNDARIES else "")
    return known.get(fold(text), text.strip())


class FileTable(Grid):
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.troubles: dict[int, list[str]] = {}  # by the entry's place
        self.root = Path()  # the folder that holds all the files
        super().__init__()
        self.refill(COLUMNS)
        self.setHorizontalScrollMode(Grid.ScrollMode.ScrollPerPixel)

    def fit_names(self) -> None:
        """The files' names take the spare width. If there is none, the table scrolls."""
        others = sum(self.columnWidth(at) for at in range(1, len(COLUMNS)))
        least = COLUMNS[0].letters * self.fontMetrics().horizontalAdvance("n")
        self.setColumnWidth(0, max(self.viewport().width() - others, least))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit_names()

    def row_count(self) -> int:
        return len(self.entries)

    def text(self, place: int, name: str) -> str:
        if name != "path":
            return self.entries[place].get(name, "")
        return f"⚠ {self.name_of(place)}" if self.troubles.get(place) else self.name_of(place)

    def store(self, place: int, name: str, text: str) -> None:
        self.entries[place][name] = _meant(name, text)

    def set_cells(self, cells: Iterable[Cell]) -> None:
        """An arm is the person's, so it changes in all their files."""
        cells = list(cells)
        arms = {self.entries[place].get("subject"): text for place, name, text in cells if name == ARM.name}
        for place, entry in enumerate(self.entries):
            if (subject := entry.get("subject")) and subject in arms:
                cells.append((place, ARM.name, arms[subject]))
        super().set_cells(cells)

    def heading(self, column: Column) -> str:
        if column.name.endswith("_label") and kind_of(self.entries) == "layer":
            return column.heading.replace("Lumen", "Inner").replace("Wall", "Outer")
        return column.heading

    def about(self, place: int, name: str) -> str:
        lines = [self.entries[place]["path"], *self.troubles.get(place, ())]
        return "\n".join(lines) if name == "path" else ""

    def colour(self, place: int, column: Column) -> str:
        troubled = column.name == "path" and self.troubles.get(place)
        return theme.colours.warning if troubled else super().colour(place, column)

    def name_of(self, place: int) -> str:
        return self.entries[place]["path"].removeprefix(str(self.root)).lstrip(os.sep)

    def set_entries(self, entries: list[Entry]) -> None:
        self.entries, self.troubles = entries, {}
        folders = {Path(entry["path"]).parent for entry in entries}
        shared = [parent for folder in list(folders)[:1] for parent in (folder, *folder.parents)]
        self.root = next((one for one in shared if all(f.is_relative_to(one) for f in folders)), Path())
        self.refill()
        self.edited.emit()

    def delete_selected(self) -> None:
        if self.currentIndex().column() == 0:
            self.remove_selected()
        else:
            super().delete_selected()

    def remove_selected(self) -> None:
        gone = set(self.selected_rows)
        self.set_entries([entry for place, entry in enumerate(self.entries) if place not in gone])

    def duplicate_selected(self) -> None:
        twice = set(self.selected_rows)
        self.set_entries(
            [dict(e) for place, e in enumerate(self.entries) for _ in range(2 if place in twice else 1)]
        )
