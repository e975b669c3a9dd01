"""Asking which labels of a volume are which boundary."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QListWidgetItem, QWidget

from carotidmap.core.errors import InputError
from carotidmap.core.text import counted
from carotidmap.gui.importing.entries import HOLDS, Entry
from carotidmap.gui.widgets.controls import button, check_box, label, set_available
from carotidmap.gui.widgets.layouts import card, column, row
from carotidmap.readers.volumes.formats import Segment
from carotidmap.readers.volumes.labels import recognise, select

AMBIGUOUS = "there are several labels; press Choose labels to say which to use"
SEARCHABLE = 12
"""Labels above which the lists can be filtered."""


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


def _term(segment: Segment) -> str:
    return segment.name if segment.name and "+" not in segment.name else str(segment.value)


class LabelQuestion(QDialog):
    """A list to tick for each boundary that the file holds."""

    def __init__(
        self,
        parent: QWidget,
        name: str,
        entry: Entry,
        segments: Sequence[Segment],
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
        for cell, listed in self.lists.items():
            ticked = [term.strip() for term in entry.get(cell, "").split("+")]
            for segment in segments:
                item = QListWidgetItem(segment.name or f"Label {segment.value}", listed)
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
        lists = row(*(card(listed, title=titles[cell]) for cell, listed in self.lists.items()))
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
        self.resize(560, 420)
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

    def _filter(self, text: str) -> None:
        for cell in self.lists:
            for item in self._items(cell):
                item.setHidden(text.strip().casefold() not in item.text().casefold())
