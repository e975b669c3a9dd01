"""A result table that sorts by its numbers, shows them with their units, and copies to a spreadsheet."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QApplication, QTableView

from carotidmap.core.text import inert, natural, true_minus
from carotidmap.findings.quantities import Quantity
from carotidmap.gui.widgets.controls import tip

Index = QModelIndex | QPersistentModelIndex
Align, Role = Qt.AlignmentFlag, Qt.ItemDataRole
ROLES = DISPLAY, TIP, ALIGNMENT = Role.DisplayRole, Role.ToolTipRole, Role.TextAlignmentRole
LEFT, RIGHT = Align.AlignLeft | Align.AlignVCenter, Align.AlignRight | Align.AlignVCenter
WIDEST_COLUMN = 340


def _natural(cell: object) -> object:
    return natural(cell.casefold()) if isinstance(cell, str) else cell


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.frame = pd.DataFrame()
        self.about: list[Quantity] = []
        self.cells: list[list[object]] = []  # by column; written out only when they come into sight
        self.order: list[int] = []  # the frame's row in each row shown

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.order)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.about)

    def text(self, column: int, cell: object) -> str:
        about = self.about[column]
        return about.format(cell) if about.digits is None else true_minus(about.format(cell))

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in ROLES:
            return None
        column = index.column()
        if role == ALIGNMENT:
            return LEFT if self.about[column].digits is None else RIGHT
        text = self.text(column, self.cells[column][self.order[index.row()]])
        return text if role == DISPLAY else tip(text) if len(text) > 12 else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        if orientation == Qt.Orientation.Horizontal and section < len(self.about):
            if role == DISPLAY:
                return _two_lines(str(self.about[section]))
            if role == ALIGNMENT:
                side = Align.AlignLeft if self.about[section].digits is None else Align.AlignRight
                return side | Align.AlignBottom
        return None


def _longest(cells: pd.Series) -> list[object]:
    """Those that may need the most room."""
    if cells.dtype.kind == "f":
        return [float(cells.min()), float(cells.max())]
    return sorted(cells.drop_duplicates().tolist(), key=lambda cell: len(str(cell)))[-5:]


def _two_lines(text: str) -> str:
    spaces = [at for at, letter in enumerate(text) if letter == " "]
    if "\n" in text or len(text) < 10 or not spaces:
        return text
    middle = min(spaces, key=lambda at: abs(2 * at - len(text)))
    return f"{text[:middle]}\n{text[middle + 1 :]}"


class Table(QTableView):
    """Rows are known by their place in the frame, however they are sorted."""

    chosen = Signal(int)  # the user clicked a row or stepped to it

    def __init__(self, sortable: bool = True, lines: int = 1) -> None:
        super().__init__(showGrid=False, wordWrap=lines > 1)
        self.setTabKeyNavigation(False)
        self._model, self._quiet = _Model(self), False
        self._widths: list[int] = []
        self.narrowest = 130  # pixels to which a text column gives way before the table scrolls
        self.stretched: int | None = None  # a column that takes all the spare width
        self.roomiest = 10_000  # pixels of spare width that any other column takes at most
        self.setModel(self._model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(lines * self.fontMetrics().height() + 11)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionsClickable(sortable)
        header.setSortIndicatorShown(sortable)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._sort)
        self.selectionModel().selectionChanged.connect(self._selected)

    def show_frame(self, frame: pd.DataFrame, about: Callable[[str], Quantity] = Quantity) -> None:
        """`about` gives each column's label, unit and digits, as `partial(quantity, mapped)` does."""
        model, metrics = self._model, self.fontMetrics()
        self._widths = []  # a reset can resize the view, and fitting the old columns in its midst crashes Qt
        model.beginResetModel()
        model.frame, model.about = frame.reset_index(drop=True), [about(name) for name in frame.columns]
        model.cells = [cells.tolist() for _, cells in frame.items()]
        model.order = self._order()
        model.endResetModel()
        for column, (known, (_, cells)) in enumerate(zip(model.about, frame.items(), strict=True)):
            lines = [*_two_lines(str(known)).split("\n"), *(model.text(column, c) for c in _longest(cells))]
            self._widths.append(min(max(map(metrics.horizontalAdvance, lines)) + 16, WIDEST_COLUMN))
        self._fit()

    def _fit(self) -> None:
        """Share the spare width among the columns; if there is too little, cut the widest text short."""
        widths = list(self._widths)
        spare = self.viewport().width() - sum(widths)
        texts = [column for column, known in enumerate(self._model.about) if known.digits is None]
        if spare < 0 and texts:
            widest = max(texts, key=widths.__getitem__)
            if widths[widest] + spare >= self.narrowest:
                widths[widest] += spare
        for column, width in enumerate(widths):
            share = min(spare // len(widths), self.roomiest) if self.stretched is None else 0
            self.setColumnWidth(column, width + max(spare if column == self.stretched else share, 0))

    def fit_height(self, most: int) -> None:
        """Be as tall as the rows, up to `most` of them."""
        rows = self.verticalHeader().defaultSectionSize() * min(len(self.order), most)
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + rows + 12)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()
        if self.current is not None and event.size().height() < event.oldSize().height():
            self.scrollTo(self.currentIndex())

    def _order(self) -> list[int]:
        header, frame = self.horizontalHeader(), self._model.frame
        if not 0 <= header.sortIndicatorSection() < frame.shape[1]:
            return list(range(len(frame)))
        rising = header.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder
        cells = frame.iloc[:, header.sortIndicatorSection()].map(_natural)
        return cells.sort_values(ascending=rising, kind="stable").index.tolist()

    def _sort(self) -> None:
        current = self.current
        self._model.beginResetModel()
        self._model.order = self._order()
        self._model.endResetModel()
        self.select(current)

    @property
    def order(self) -> list[int]:
        """The frame's rows from top to bottom."""
        return self._model.order

    @property
    def current(self) -> int | None:
        rows = self.selectionModel().selectedRows()
        return self.order[rows[0].row()] if rows else None

    def select(self, row: int | None) -> None:
        """Highlight a row of the frame, or none, without emitting `chosen`."""
        self._quiet = True
        if row is None:
            self.selectionModel().clear()
        elif row != self.current:
            self.setCurrentIndex(self._model.index(self.order.index(row), 0))
        self._quiet = False

    def _selected(self) -> None:
        if not self._quiet and self.current is not None:
            self.chosen.emit(self.current)

    def as_text(self) -> str:
        """Tab-separated, as shown. A text that a spreadsheet would take for a formula gets an apostrophe."""
        model = self._model
        columns = [
            [inert(known.format(cell)) if known.digits is None else known.format(cell) for cell in cells]
            for known, cells in zip(model.about, model.cells, strict=True)
        ]
        lines = [map(str, model.about), *([texts[at] for texts in columns] for at in self.order)]
        return "\n".join("\t".join(" ".join(cell.split()) for cell in line) for line in lines)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText(self.as_text())
        else:
            super().keyPressEvent(event)
