"""A forest plot in one column of a table: each row's interval, and the axis's numbers in its heading."""

import numpy as np
from PySide6.QtCore import QMargins, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTableView, QVBoxLayout, QWidget

from carotidmap.core.text import true_minus
from carotidmap.figures.forest import Forest
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.table import Index

PADDING, TICK_SPACING, BARB = 14, 44, 4
"""Pixels."""


def _place(forest: Forest, box: QRectF, value: float) -> float:
    return box.left() + PADDING + (box.width() - 2 * PADDING) * float(forest.position(value))


def _ticks(forest: Forest, box: QRectF) -> list[float]:
    return forest.ticks(int(box.width() / TICK_SPACING)).tolist()


class ForestColumn(QStyledItemDelegate):
    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self.forest: Forest | None = None
        self.column = 0
        self._view, self._axis = view, _Axis(self, view)

    def show_forest(self, forest: Forest | None, column: int = 0) -> None:
        """Take a column over; None gives it back."""
        self._view.setItemDelegateForColumn(self.column, self._view.itemDelegate())
        self.forest, self.column = forest, column
        if forest:
            self._view.setItemDelegateForColumn(column, self)
        self._axis.update()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        forest, row, box, colours = self.forest, index.row(), QRectF(option.rect), theme.colours
        if forest is None or row >= len(forest.intervals):
            return
        painter.save()
        for tick in _ticks(forest, box):
            x = round(_place(forest, box, tick))
            painter.setPen(QColor(colours.border if tick else colours.muted))
            painter.drawLine(x, int(box.top()), x, int(box.bottom()))
        lower, effect, upper = (_place(forest, box, value) for value in forest.intervals[row])
        y, colour = (
            box.center().y(),
            QColor(colours.series[0] if forest.excludes_zero(row) else colours.muted),
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if np.isfinite(lower + upper):
            painter.setPen(QPen(colour, 2, c=Qt.PenCapStyle.RoundCap))
            painter.drawLine(QPointF(lower, y), QPointF(upper, y))
            for end in forest.arrows(row):
                tip, back = (upper, upper - BARB) if end else (lower, lower + BARB)
                painter.drawPolyline([QPointF(back, y - BARB), QPointF(tip, y), QPointF(back, y + BARB)])
        if np.isfinite(effect):
            painter.setPen(QPen(colour, 8, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoint(QPointF(effect, y))
        painter.restore()


class _Axis(QWidget):
    """Lies over the table's heading, and is painted whenever that is."""

    def __init__(self, plot: ForestColumn, view: QTableView) -> None:
        self._plot, self._header = plot, view.horizontalHeader()
        super().__init__(self._header)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        cover = QVBoxLayout(self._header)
        cover.setContentsMargins(QMargins())
        cover.addWidget(self)
        view.horizontalScrollBar().valueChanged.connect(lambda: self.update())

    def paintEvent(self, event: QPaintEvent) -> None:
        forest, column = self._plot.forest, self._plot.column
        if forest is None:
            return
        box = QRectF(
            self._header.sectionViewportPosition(column),
            0,
            self._header.sectionSize(column),
            self.height() - 3,
        )
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.colours.muted))
            for tick in _ticks(forest, box):
                around = QRectF(_place(forest, box, tick) - TICK_SPACING, 0, 2 * TICK_SPACING, box.height())
                foot = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
                painter.drawText(around, foot, true_minus(f"{round(tick, 12) + 0.0:g}"))
