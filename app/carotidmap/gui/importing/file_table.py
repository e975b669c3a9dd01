"""The editable table of files. It is used as a spreadsheet is: type, paste, fill down, delete."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QAbstractTableModel, QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QLineEdit,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from carotidmap.gui.importing.entries import BOUNDARIES, Entry, kind_of
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import tip
from carotidmap.gui.widgets.icons import icon
from carotidmap.gui.widgets.table import Index
from carotidmap.readers.files import fold
from carotidmap.readers.vocabulary import SIDES, UNITS

Role = Qt.ItemDataRole
COLUMNS = {  # the heading, and its tool tip
    "path": ("File", ""),
    "subject": ("Subject", "A code for the person"),
    "visit": ("Visit", "Such as baseline, follow-up or month 6"),
    "side": ("Side", "Needed once there is more than one artery"),
    "boundary": ("Boundary", "What the file holds"),
    "repeat": ("Repeat", "Tells apart several tracings of one scan"),
    "reader": ("Reader", "Who traced it"),
    "inner_label": ("Lumen label", "Its name or value in the volume; 1+2 is a union"),
    "outer_label": ("Wall label", "Its name or value in the volume; 1+2 is a union"),
    "units": ("Units", "Of the file's coordinates; mm if empty"),
    "group": ("Arm", "The person's group in a trial"),
    "date": ("Date", "Of the scan, as 2024-03-31; gives change a year"),
}
NAMES = list(COLUMNS)
CHOICES = {
    "side": {"left": "Left", "right": "Right", "": "Not given"},
    "boundary": BOUNDARIES,
    "units": {unit: unit for unit in UNITS},
}


def _meant(name: str, text: str) -> str:
    """A typed or pasted cell as it is stored."""
    known = {fold(shown): value for value, shown in CHOICES.get(name, {}).items()} | (
        SIDES if name == "side" else {}
    )
    if name == "boundary":
        return known.get(fold(text), fold(text) if fold(text) in BOUNDARIES else "")
    return known.get(fold(text), text.strip())


class _Model(QAbstractTableModel):
    def __init__(self, table: "FileTable") -> None:
        super().__init__(table)
        self.table = table

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.table.entries)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(COLUMNS)

    def flags(self, index: Index) -> Qt.ItemFlag:
        typed = NAMES[index.column()] not in ("path", *CHOICES)
        return super().flags(index) | (Qt.ItemFlag.ItemIsEditable if typed else Qt.ItemFlag.NoItemFlags)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        table, name = self.table, NAMES[index.column()]
        cell, causes = table.entries[index.row()].get(name, ""), table.troubles.get(index.row(), ())
        if role in (Role.DisplayRole, Role.EditRole):
            if name == "path":
                return ("⚠ " if causes else "") + table.name_of(index.row())
            return CHOICES[name].get(cell, cell) if cell and name in CHOICES else cell
        if role == Role.ToolTipRole and name == "path":
            return tip("\n".join([cell, *causes]))
        if role == Role.ForegroundRole and name == "path":
            return QColor(theme.colours.warning if causes else theme.colours.muted)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        heading, about = COLUMNS[NAMES[section]]
        if role == Role.DisplayRole and kind_of(self.table.entries) == "layer":
            heading = heading.replace("Lumen", "Inner").replace("Wall", "Outer")
        return {Role.DisplayRole: heading, Role.ToolTipRole: tip(about)}.get(Role(role))


class _Typing(QStyledItemDelegate):
    """What is typed goes into every selected cell of the column. A column with a menu has an arrow."""

    def __init__(self, table: "FileTable") -> None:
        super().__init__(table)
        self.table, self.arrow = table, icon("down")

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if NAMES[index.column()] in CHOICES:
            box = option.rect
            self.arrow.paint(painter, QRect(box.right() - 14, box.center().y() - 4, 10, 10))

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        assert isinstance(editor, QLineEdit)
        if editor.isModified():
            self.table.set_selected(index, editor.text())


class FileTable(QTableView):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__(wordWrap=False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.entries: list[Entry] = []
        self.troubles: dict[int, list[str]] = {}  # by the entry's place
        self.root = Path()  # the folder that holds all the files
        self._model = _Model(self)
        self.setModel(self._model)
        self.setItemDelegate(_Typing(self))
        self.setStyleSheet(f"gridline-color: {theme.colours.window}")
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for place, letters in enumerate((12, 12, 8, 17, 8, 8, 13, 13, 8, 11, 12), 1):
            header.resizeSection(place, letters * self.fontMetrics().horizontalAdvance("n"))
        self.clicked.connect(self._clicked)
        header.sectionClicked.connect(lambda: self._clicked(self.currentIndex()))

    def name_of(self, place: int) -> str:
        return self.entries[place]["path"].removeprefix(str(self.root)).lstrip(os.sep)

    def set_entries(self, entries: list[Entry]) -> None:
        self._model.beginResetModel()
        self.entries, self.troubles = entries, {}
        folders = {Path(entry["path"]).parent for entry in entries}
        shared = [parent for folder in list(folders)[:1] for parent in (folder, *folder.parents)]
        self.root = next((one for one in shared if all(f.is_relative_to(one) for f in folders)), Path())
        self._model.endResetModel()
        self.edited.emit()

    def set_cells(self, cells: Iterable[tuple[int, str, str]]) -> None:
        """Each is an entry's place, a column's name and the text."""
        for place, name, text in list(cells):
            if name != "path":
                self.entries[place][name] = _meant(name, text)
        self.viewport().update()
        self.horizontalHeader().viewport().update()
        self.edited.emit()

    def _selected(self) -> list[tuple[int, str]]:
        return sorted((index.row(), NAMES[index.column()]) for index in self.selectedIndexes())

    @property
    def selected_rows(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def set_selected(self, index: Index, text: str) -> None:
        """Set a cell and, if it is selected, those of its column that are selected with it."""
        own, selected = (index.row(), NAMES[index.column()]), self._selected()
        self.set_cells(
            (*cell, text) for cell in (selected if own in selected else [own]) if cell[1] == own[1]
        )

    def fill_down(self) -> None:
        """Copy the top selected cell of each column into the selected cells under it."""
        tops: dict[str, str] = {}
        self.set_cells((p, n, tops.setdefault(n, self.entries[p].get(n, ""))) for p, n in self._selected())

    def remove_selected(self) -> None:
        gone = set(self.selected_rows)
        self.set_entries([entry for place, entry in enumerate(self.entries) if place not in gone])

    def duplicate_selected(self) -> None:
        twice = set(self.selected_rows)
        self.set_entries(
            [dict(e) for place, e in enumerate(self.entries) for _ in range(2 if place in twice else 1)]
        )

    def _paste(self) -> None:
        lines, at = (
            [line.split("\t") for line in QApplication.clipboard().text().splitlines()],
            self._selected(),
        )
        if at and len(lines) == 1 == len(lines[0]):
            self.set_cells((*cell, lines[0][0]) for cell in at)
        elif at:
            top, left = at[0][0], min(NAMES.index(name) for place, name in at if place == at[0][0])
            self.set_cells(
                (place, name, text)
                for place, line in zip(range(top, len(self.entries)), lines, strict=False)
                for name, text in zip(NAMES[left:], line, strict=False)
            )

    def _clicked(self, index: Index) -> None:
        if not QApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier:
            self._offer(index)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._offer(self.currentIndex())

    def _offer(self, index: Index) -> None:
        """A column with few possible values has a menu of them."""
        if index.isValid() and (choices := CHOICES.get(NAMES[index.column()])):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for value, text in choices.items():
                menu.addAction(f"&{text}", partial(self.set_selected, index, value))
            menu.popup(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index = self.currentIndex()
        if event.matches(QKeySequence.StandardKey.Paste):
            self._paste()
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            if index.column() == 0:
                self.remove_selected()
            else:
                self.set_cells((*at, "") for at in self._selected())
        elif (
            index.isValid()
            and NAMES[index.column()] in CHOICES
            and event.text().isprintable()
            and event.text()
        ):
            self._offer(index)
        else:
            super().keyPressEvent(event)
