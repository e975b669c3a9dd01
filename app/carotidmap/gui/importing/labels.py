"""Asking which labels of a volume are which boundary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QListWidgetItem, QWidget

from carotidmap.core.errors import InputError
from carotidmap.core.text import counted
from carotidmap.gui.importing.entries import HOLDS, Entry
from carotidmap.gui.importing.label_picture import LabelPicture, LabelSlices, label_slices
from carotidmap.gui.widgets.controls import button, check_box, label, set_available
from carotidmap.gui.widgets.layouts import card, column, row
from carotidmap.readers.files import format_of, reading
from carotidmap.readers.volumes.enclosure import enclosed, segment_places
from carotidmap.readers.volumes.labels import list_segments, read_labels, recognise, select
from carotidmap.readers.volumes.volume import Segment, voxel_size

AMBIGUOUS = "there are several labels; press Choose labels to say which to use"
SEARCHABLE = 12
"""Labels above which the lists can be filtered."""
TICKED = {"inner_label": "#d9534f", "outer_label": "#2583d2"}
UNTICKED = ("#a9b4c2", "#c9b98f", "#8fbfa5", "#b7a3c9", "#7f8a98", "#d3a98f")
"""Pale colours that the labels which are not ticked take in turn."""


def label_trouble(entry: Entry, segments: list[Segment]) -> str:
    """Why the labels of a volume cannot be told from its entry; empty if they can."""
    columns, typed = HOLDS[entry["boundary"]], [entry.get(name, "") for name in HOLDS[entry["boundary"]]]
    try:
        for text in filter(None, typed):
            select(segments, text)
    except InputError as error:
        return str(error)
    needed = "outer_label" if entry["boundary"] == "layer" else columns[0]
    if (
        entry.get(needed)
        or (len(segments) == 1 and not any(typed))
        or entry["boundary"] in ("outer", "inner")
    ):
        return ""
    try:
        return "" if recognise(segments, needed.removesuffix("_label"), entry.get("side", "")) else AMBIGUOUS
    except InputError:
        return AMBIGUOUS


def _name(segment: Segment) -> str:
    return segment.name or f"Label {segment.value}"


def _term(segment: Segment) -> str:
    return segment.name if segment.name and "+" not in segment.name else str(segment.value)


@dataclass(frozen=True, eq=False)
class Labels:
    """What is needed to ask about one file."""

    segments: list[Segment]
    slices: LabelSlices | None = None  # a structure set has no voxels
    lumen: Sequence[Segment] = ()  # proposed, as it lies inside the wall
    wall: Sequence[Segment] = ()


def survey_labels(path: Path) -> Labels:
    with reading(path):
        if format_of(path) != "volume":
            return Labels(list_segments(path))
        volume, segments = read_labels(path)
        places = segment_places(volume, segments)
        labels = Labels(segments, label_slices(places, len(segments), voxel_size(volume.affine)))
        if found := enclosed(places, len(segments)):
            lumen, wall = found
            return replace(labels, lumen=[segments[lumen]], wall=[segments[at] for at in wall])
        return labels


def _swatch(colour: str) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(colour))
    return QIcon(square)


class LabelQuestion(QDialog):
    """A list to tick for each boundary that the file holds."""

    def __init__(
        self,
        parent: QWidget,
        name: str,
        entry: Entry,
        labels: Labels,
        others: int,
        answered: Callable[[Entry, bool], None],
    ) -> None:
        """`answered` gets the label cells, and whether they are for the `others` that are waiting too."""
        super().__init__(parent)
        self.setWindowTitle("Choose the labels")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        carotid = entry["boundary"] in ("lumen", "wall", "file")
        titles = dict(zip(HOLDS["file"], ("Lumen", "Wall") if carotid else ("Inner", "Outer"), strict=True))
        self.lists = {column: QListWidget() for column in HOLDS[entry["boundary"]]}
        self._needed = "outer_label" if entry["boundary"] == "layer" else next(iter(self.lists))
        self._why_not = f"Tick at least one label under {titles[self._needed]}."
        segments, typed = labels.segments, any(entry.get(cell) for cell in self.lists)
        proposed = {"inner_label": labels.lumen, "outer_label": labels.wall}
        for cell, listed in self.lists.items():
            ticked = [term.strip() for term in entry.get(cell, "").split("+")]
            if not typed:
                ticked = list(map(_term, proposed[cell]))
            for segment in segments:
                item = QListWidgetItem(_name(segment), listed)
                item.setData(Qt.ItemDataRole.UserRole, _term(segment))
                item.setCheckState(
                    Qt.CheckState.Checked if _term(segment) in ticked else Qt.CheckState.Unchecked
                )
            listed.setSpacing(2)
            listed.itemChanged.connect(self._check)
        search = QLineEdit(placeholderText="Find a label", clearButtonEnabled=True)
        search.textChanged.connect(self._filter)
        self.for_all = check_box(f"Use for the {counted(others, 'other file')} in question too", bool(others))
        self.ok = button("Use these", self.accept, role="primary")
        advice = "Several ticks make a union."
        if carotid and len(self.lists) > 1:
            advice += (
                " The wall may be a ring or filled; tick plaque with it. Tick no wall to map the lumen alone."
            )
        if labels.lumen and not typed:
            inside = " + ".join(map(_name, labels.lumen))
            advice = f"{inside} lies inside the rest, so it is ticked under {titles['inner_label']}. {advice}"
        lists = row(*(card(listed, title=titles[cell]) for cell, listed in self.lists.items()))
        self.picture = labels.slices and LabelPicture(labels.slices, list(map(_name, segments)))
        if self.picture:
            lists.insertWidget(0, card(self.picture), 1)
        words = (
            label(f"Which labels of {name} are which?", "title", wrap=True),
            label(advice, "muted", wrap=True),
        )
        answers = row(self.for_all, None, button("Cancel", self.reject), self.ok)
        self.setLayout(column(*words, search, lists, answers, margin=18, spacing=10))
        search.setVisible(len(segments) > SEARCHABLE)
        self.for_all.setVisible(bool(others))
        self.accepted.connect(lambda: answered(self._cells(), self.for_all.isChecked()))
        self._check()
        self.resize(900 if self.picture else 560, 480)
        self.open()

    def _items(self, cell: str) -> list[QListWidgetItem]:
        return [self.lists[cell].item(place) for place in range(self.lists[cell].count())]

    def _cells(self) -> Entry:
        return {
            cell: "+".join(
                item.data(Qt.ItemDataRole.UserRole)
                for item in self._items(cell)
                if item.checkState() == Qt.CheckState.Checked
            )
            for cell in self.lists
        }

    def _check(self) -> None:
        set_available(self.ok, "" if self._cells()[self._needed] else self._why_not)
        count = len(self._items(self._needed))
        ticked = {
            place: TICKED[cell]
            for cell in reversed(self.lists)  # the lumen wins over a filled wall
            for place, item in enumerate(self._items(cell))
            if item.checkState() == Qt.CheckState.Checked
        }
        colours = {place: UNTICKED[place % len(UNTICKED)] for place in range(count)} | ticked
        for cell, listed in self.lists.items():
            with QSignalBlocker(listed):
                for place, item in enumerate(self._items(cell)):
                    item.setIcon(_swatch(colours[place]))
        if self.picture:
            self.picture.colour(colours)
            self.picture.bring_into_sight(list(ticked or colours))

    def _filter(self, text: str) -> None:
        for cell in self.lists:
            for item in self._items(cell):
                item.setHidden(text.strip().casefold() not in item.text().casefold())
