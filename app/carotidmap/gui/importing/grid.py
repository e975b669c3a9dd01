"""An editable table that is used as a spreadsheet is: type, paste, fill down, delete."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QAbstractTableModel, QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QLineEdit,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import tip
from carotidmap.gui.widgets.icons import icon
from carotidmap.gui.widgets.table import Index

Role = Qt.ItemDataRole
Cell = tuple[int, str, str]
"""A row's place, a column's name and the text."""


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    letters: int  # its width
    about: str = ""
    fixed: bool = False  # it cannot be edited
    choices: Mapping[str, str] = field(default_factory=dict)  # a menu of values, each with its words


class _Model(QAbstractTableModel):
    def __init__(self, grid: "Grid") -> None:
        super().__init__(grid)
        self.grid = grid

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return self.grid.row_count()

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.grid.columns)

    def flags(self, index: Index) -> Qt.ItemFlag:
        column, flags = self.grid.columns[index.column()], super().flags(index)
        return flags if column.fixed or column.choices else flags | Qt.ItemFlag.ItemIsEditable

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        grid, place, column = self.grid, index.row(), self.grid.columns[index.column()]
        if role in (Role.DisplayRole, Role.EditRole):
            cell = grid.text(place, column.name)
            return column.choices.get(cell, cell) if cell else cell
        if role == Role.ToolTipRole:
            return tip(grid.about(place, column.name))
        if role == Role.ForegroundRole and (colour := grid.colour(place, column)):
            return QColor(colour)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.grid.columns):
            return None
        column = self.grid.columns[section]
        return {Role.DisplayRole: self.grid.heading(column), Role.ToolTipRole: tip(column.about)}.get(
            Role(role)
        )


class _Typing(QStyledItemDelegate):
    """What is typed goes into every selected cell of the column. A column with a menu has an arrow."""

    def __init__(self, grid: "Grid") -> None:
        super().__init__(grid)
        self.grid, self.arrow = grid, icon("down")

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if self.grid.columns[index.column()].choices:
            box = option.rect
            self.arrow.paint(painter, QRect(box.right() - 14, box.center().y() - 4, 10, 10))

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        assert isinstance(editor, QLineEdit)
        if editor.isModified():
            self.grid.set_selected(index, editor.text())


class Grid(QTableView):
    """A subclass holds the cells: it gives `row_count`, `text` and `store`."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__(wordWrap=False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.columns: list[Column] = []
        self._model = _Model(self)
        self.setModel(self._model)
        self.setItemDelegate(_Typing(self))
        self.setStyleSheet(f"gridline-color: {theme.colours.window}")
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setHighlightSections(False)
        self.clicked.connect(self._clicked)
        header.sectionClicked.connect(lambda: self._clicked(self.currentIndex()))

    def row_count(self) -> int:
        raise NotImplementedError

    def text(self, place: int, name: str) -> str:
        raise NotImplementedError

    def store(self, place: int, name: str, text: str) -> None:
        raise NotImplementedError

    def heading(self, column: Column) -> str:
        return column.heading

    def about(self, place: int, name: str) -> str:
        """A cell's tool tip."""
        return ""

    def colour(self, place: int, column: Column) -> str:
        return theme.colours.muted if column.fixed else ""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def refill(self, columns: list[Column] | None = None) -> None:
        """Show other rows, and perhaps other columns."""
        self._model.beginResetModel()
        self.columns = columns or self.columns
        self._model.endResetModel()
        for at, column in enumerate(columns or ()):
            self.setColumnWidth(at, column.letters * self.fontMetrics().horizontalAdvance("n"))

    def set_cells(self, cells: Iterable[Cell]) -> None:
        fixed = {column.name for column in self.columns if column.fixed}
        for place, name, text in list(cells):
            if name not in fixed:
                self.store(place, name, text)
        self.viewport().update()
        self.horizontalHeader().viewport().update()
        self.edited.emit()

    def _selected(self) -> list[tuple[int, str]]:
        return sorted((index.row(), self.columns[index.column()].name) for index in self.selectedIndexes())

    @property
    def selected_rows(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def set_selected(self, index: Index, text: str) -> None:
        """Set a cell and, if it is selected, those of its column that are selected with it."""
        own, selected = (index.row(), self.columns[index.column()].name), self._selected()
        cells = selected if own in selected else [own]
        self.set_cells((*cell, text) for cell in cells if cell[1] == own[1])

    def fill_down(self) -> None:
        """Copy the top selected cell of each column into the selected cells under it."""
        tops: dict[str, str] = {}
        self.set_cells((p, n, tops.setdefault(n, self.text(p, n))) for p, n in self._selected())

    def delete_selected(self) -> None:
        self.set_cells((*cell, "") for cell in self._selected())

    def _paste(self) -> None:
        lines = [line.split("\t") for line in QApplication.clipboard().text().splitlines()]
        selected = self._selected()
        if selected and len(lines) == 1 == len(lines[0]):
            self.set_cells((*cell, lines[0][0]) for cell in selected)
        elif selected:
            top = selected[0][0]
            left = min(self.names.index(name) for place, name in selected if place == top)
            shown = [n for at, n in enumerate(self.names) if at >= left and not self.isColumnHidden(at)]
            self.set_cells(
                (place, name, text)
                for place, line in zip(range(top, self.row_count()), lines, strict=False)
                for name, text in zip(shown, line, strict=False)
            )

    def _clicked(self, index: Index) -> None:
        if not QApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier:
            self._offer(index)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._offer(self.currentIndex())

    def _choices(self, index: Index) -> Mapping[str, str]:
        return self.columns[index.column()].choices if index.isValid() else {}

    def _offer(self, index: Index) -> None:
        """A column with few possible values has a menu of them."""
        if choices := self._choices(index):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for value, text in choices.items():
                menu.addAction(f"&{text}", partial(self.set_selected, index, value))
            menu.popup(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Paste):
            self._paste()
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_selected()
        elif self._choices(self.currentIndex()) and event.text() and event.text().isprintable():
            self._offer(self.currentIndex())
        else:
            super().keyPressEvent(event)
