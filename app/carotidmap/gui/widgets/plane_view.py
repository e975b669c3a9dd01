"""A flat picture in true proportions: an image, lines and names, with axes, zoom and pan."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QPixmap,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.text import true_minus
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.painting import draw_message, draw_tag, draw_text, path_of, picture, smaller

Extent = tuple[float, float, float, float]
Align = Qt.AlignmentFlag
ZOOM_STEP = 1.0015
"""For each eighth of a degree that the wheel turns."""
ZOOM_LIMITS = (1, 12)
ROOM_FOR_NAMES = 120
"""Pixels of width. In a smaller picture they would hide it."""
DRAG = 4
"""Pixels that the pointer moves before a click becomes a drag."""


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 ... (or their tenths) that is at least `least`."""
    power = 10 ** np.floor(np.log10(least))
    return float(power * next(step for step in (1, 2, 5, 10) if step * power >= least))


class PlaneView(QWidget):
    """All that is drawn is kept as one pixmap, so that a marker moves over it at almost no cost."""

    pointed = Signal(object)  # (x, y) under the pointer; None when it leaves
    pressed = Signal(float, float)  # a click
    moved = Signal(float, object)  # the zoom and the centre, when the user changes them

    def __init__(self) -> None:
        super().__init__(mouseTracking=True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(110, 110)
        self.extent: Extent = (0, 1, 0, 1)  # left, right, bottom, top
        self.axes = ("", "")  # names of the axes; with none, no axes are drawn
        self.scale_bar = False  # in mm
        self.message = ""  # if there is one, it is drawn in place of all else
        self.names: Sequence[tuple[str, tuple[float, float]]] = ()
        self._image: QImage | None = None
        self._lines: dict[str, tuple[QPainterPath, QPen]] = {}
        self._zoom, self._centre = 1.0, np.zeros(2)
        self._drawn: QPixmap | None = None
        self._held: QPointF | None = None
        self._dragged = False
        theme.changed.connect(self.redraw)

    def redraw(self) -> None:
        """Call after setting an attribute."""
        self._drawn = None
        self.update()

    def show_image(self, rgba: Ints | None) -> None:
        """(H, W, 4) uint8 over `extent`, row 0 lowest."""
        self._image = None if rgba is None else picture(rgba)
        self.redraw()

    def show_grey(self, levels: Floats | None) -> None:
        """As `show_image`, for levels (H, W) from 0 to 1; NaN is clear."""
        self.show_image(
            None if levels is None else 255 * np.dstack([*[np.nan_to_num(levels)] * 3, np.isfinite(levels)])
        )

    def show_lines(
        self, name: str, segments: Floats | None, colour: str = "", width: float = 1.5, opacity: float = 1.0
    ) -> None:
        """Replace the segments (K, 2, 2) of this name; None removes them. Later ones lie on top."""
        self._lines.pop(name, None)
        if segments is not None and len(segments):
            ink = QColor(colour or theme.colours.text)
            ink.setAlphaF(opacity)
            pen = QPen(ink, width, c=Qt.PenCapStyle.RoundCap if width > 1 else Qt.PenCapStyle.FlatCap)
            self._lines[name] = path_of(segments), pen
        self.redraw()

    def clear_lines(self) -> None:
        self._lines.clear()
        self.redraw()

    def look_at(self, zoom: float = 1.0, centre: Floats | None = None) -> None:
        """`centre` is an offset from the middle of `extent`. With no arguments, show it all."""
        left, right, bottom, top = self.extent
        reach = np.array([right - left, top - bottom]) / 2 * (1 - 1 / zoom)
        self._zoom, self._centre = zoom, np.zeros(2) if centre is None else np.clip(centre, -reach, reach)
        self.redraw()

    @property
    def frame(self) -> QRectF:
        """The pixels that the picture takes."""
        left, right, bottom, top = self.extent
        line = self.fontMetrics().height()
        margins = (3 * line, 8, -10, -2.3 * line) if self.axes[0] else (6, 6, -6, -6)
        room = QRectF(self.rect()).adjusted(*margins)
        scale = max(min(room.width() / (right - left), room.height() / (top - bottom)), 1e-6)
        frame = QRectF(0, 0, scale * (right - left), scale * (top - bottom))
        frame.moveCenter(room.center())
        return frame

    @property
    def to_pixels(self) -> QTransform:
        (left, right, bottom, top), frame = self.extent, self.frame
        scale = self._zoom * frame.width() / (right - left)
        x, y = self._centre + np.array([left + right, bottom + top]) / 2
        return QTransform(scale, 0, 0, -scale, frame.center().x() - scale * x, frame.center().y() + scale * y)

    def place_of(self, pixel: QPointF) -> Floats:
        place = self.to_pixels.inverted()[0].map(pixel)
        return np.array([place.x(), place.y()])

    def paint_over(self, painter: QPainter) -> None:
        """For what changes with the pointer."""

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if self._drawn is None or self._drawn.size() != self.size() * ratio:
            self._drawn = QPixmap(self.size() * ratio)
            self._drawn.setDevicePixelRatio(ratio)
            self._drawn.fill(QColor(theme.colours.surface))
            with QPainter(self._drawn) as painter:
                self._draw(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._drawn)
            if not self.message:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self.paint_over(painter)

    def _draw(self, painter: QPainter) -> None:
        painter.setFont(self.font())
        if self.message:
            draw_message(painter, QRectF(self.rect()), self.message)
            return
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setFont(smaller(self.font()))
        (left, right, bottom, top), to_pixels, frame = self.extent, self.to_pixels, self.frame
        painter.setClipRect(frame.adjusted(-1, -1, 1, 1))
        if self._image is not None:
            painter.drawImage(
                to_pixels.mapRect(QRectF(left, bottom, right - left, top - bottom)), self._image
            )
        for path, pen in self._lines.values():
            painter.strokePath(to_pixels.map(path), pen)
        painter.setClipping(False)
        for name, (x, y) in self.names if self._zoom * frame.width() > ROOM_FOR_NAMES else ():
            if frame.contains(at := to_pixels.map(QPointF(x, y))):
                roomy = 3.6 * painter.fontMetrics().horizontalAdvance(name) < self._zoom * frame.width()
                draw_tag(painter, at, name if roomy else name.split()[0])
        painter.setPen(QColor(theme.colours.muted))
        if self.axes[0]:
            self._draw_axes(painter, frame, to_pixels)
        if self.scale_bar:
            length = round_step(28 / to_pixels.m11())
            start = QPointF(8, self.height() - 4)
            painter.drawLine(start, start + QPointF(length * to_pixels.m11(), 0))
            draw_text(painter, start - QPointF(0, 2), f"{length:g} mm", Align.AlignLeft | Align.AlignBottom)

    def _draw_axes(self, painter: QPainter, frame: QRectF, to_pixels: QTransform) -> None:
        metrics, step = painter.fontMetrics(), round_step(30 / to_pixels.m11())
        low, high = self.place_of(frame.bottomLeft()), self.place_of(frame.topRight())
        for axis, out in enumerate((QPointF(0, 1), QPointF(-1, 0))):
            for tick in step * np.arange(np.ceil(low[axis] / step - 1e-6), high[axis] / step + 1e-6):
                at = to_pixels.map(QPointF(tick, tick))
                at = QPointF(frame.left(), at.y()) if axis else QPointF(at.x(), frame.bottom())
                painter.drawLine(at + out * 2, at + out * 5)
                align = Align.AlignRight | Align.AlignVCenter if axis else Align.AlignHCenter | Align.AlignTop
                draw_text(painter, at + out * (6 + axis), true_minus(f"{tick:zg}"), align)
        across, up = (
            name if metrics.horizontalAdvance(name) < room else name.rpartition(", ")[2]
            for name, room in zip(self.axes, (frame.width() + 20, frame.height() + 16), strict=True)
        )
        draw_text(painter, QPointF(frame.center().x(), frame.bottom() + 7 + 1.5 * metrics.height()), across)
        painter.translate(frame.left() - 2.9 * metrics.height(), frame.center().y())
        painter.rotate(-90)
        draw_text(painter, QPointF(), up)
        painter.resetTransform()

    def _steer(self, zoom: float, centre: Floats | None) -> None:
        self.look_at(zoom, centre)
        self.moved.emit(self._zoom, self._centre)

    def wheelEvent(self, event: QWheelEvent) -> None:
        zoom = float(np.clip(self._zoom * ZOOM_STEP ** event.angleDelta().y(), *ZOOM_LIMITS))
        offset = self.place_of(event.position()) - self.place_of(self.frame.center())
        self._steer(zoom, self._centre + offset * (1 - self._zoom / zoom))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = event.position()
        if self._held is None:
            self.pointed.emit(tuple(self.place_of(at)) if self.frame.contains(at) else None)
        elif self._dragged or (at - self._held).manhattanLength() > DRAG:
            self._steer(self._zoom, self._centre + self.place_of(self._held) - self.place_of(at))
            self._held, self._dragged = at, True

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._held is not None and not self._dragged and self.frame.contains(event.position()):
            self.pressed.emit(*self.place_of(event.position()))
        self._held = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._steer(1.0, None)

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)
