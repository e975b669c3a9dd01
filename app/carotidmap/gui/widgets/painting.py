"""What the 2D and 3D views both draw with a painter."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen

from carotidmap.core.arrays import Floats, Ints
from carotidmap.gui.theme import theme

INK = "#10141a"
"""Of an outline on a map, whose colours are the same in both themes."""
CLUSTER = "#e6007e"
REGION = "#00a86b"
CENTRED = Qt.AlignmentFlag.AlignCenter


def picture(rgba: Ints) -> QImage:
    """An image (H, W, 4) whose row 0 is the lowest."""
    rows = np.ascontiguousarray(rgba[::-1], np.uint8)
    return QImage(rows.data, rows.shape[1], rows.shape[0], QImage.Format.Format_RGBA8888).copy()


def path_of(segments: Floats) -> QPainterPath:
    """Segments (K, 2, 2) as one path."""
    return pg.arrayToQPath(*segments.reshape(-1, 2).T.astype(float), connect="pairs")


def smaller(font: QFont) -> QFont:
    small = QFont(font)
    small.setPointSizeF(0.88 * font.pointSizeF())
    return small


def draw_text(painter: QPainter, at: QPointF, text: str, align: Qt.AlignmentFlag = CENTRED) -> None:
    """One line, aligned on a point."""
    painter.drawText(QRectF(at, at), align | Qt.TextFlag.TextDontClip, text)


def draw_tag(painter: QPainter, at: QPointF, text: str, within: QRectF | None = None) -> None:
    """A name that can be read on any colour. Near the edge of an area, it is moved to lie `within`."""
    box = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(text) + 7, painter.fontMetrics().height())
    box.moveCenter(at)
    if within is not None and within.intersects(
        box.adjusted(-box.width(), -box.height(), box.width(), box.height())
    ):
        box.moveLeft(min(max(box.left(), within.left()), within.right() - box.width()))
        box.moveTop(min(max(box.top(), within.top()), within.bottom() - box.height()))
    ground = QColor(theme.colours.surface)
    ground.setAlpha(185)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(ground)
    painter.drawRoundedRect(box, 3, 3)
    painter.setPen(QColor(theme.colours.text))
    draw_text(painter, box.center(), text)


def draw_message(painter: QPainter, area: QRectF, text: str) -> None:
    """Why a view is empty."""
    painter.setPen(QColor(theme.colours.muted))
    painter.drawText(area.adjusted(16, 8, -16, -8), CENTRED | Qt.TextFlag.TextWordWrap, text)


def draw_marker(painter: QPainter, at: QPointF, pinned: bool, hidden: bool = False) -> None:
    """A ring at the chosen point, a cross at the pointer's; faint if it is on the far side."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setOpacity(0.35 if hidden else 1)
    for colour, width in ((INK, 3.6), ("white", 1.6)):
        painter.setPen(QPen(QColor(colour), width, c=Qt.PenCapStyle.RoundCap))
        if pinned:
            painter.drawEllipse(at, 4.5, 4.5)
        else:
            for step in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
                painter.drawLine(at + step * 3.5, at + step * 8)
    painter.setOpacity(1)
