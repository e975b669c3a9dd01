"""One plane of one scan: its image, with the contours over it."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from carotidmap.core.arrays import Floats, Ints, length
from carotidmap.figures.geometry.grey_levels import Extent, sample_plane, windowed
from carotidmap.figures.geometry.reslice import NO_LINES, Slice, View
from carotidmap.figures.image_view import ON_DARK, ON_LIGHT, Inks, tissue_mask
from carotidmap.gui.images.display import Display
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.painting import draw_message, path_of, smaller
from carotidmap.gui.widgets.plane_view import DRAG, ZOOM_STEP, round_step
from carotidmap.readers.images import Image

Align, Button, Modifier = Qt.AlignmentFlag, Qt.MouseButton, Qt.KeyboardModifier
(TOP_LEFT, TOP, TOP_RIGHT), (LEFT, MIDDLE, RIGHT), (BOTTOM_LEFT, BOTTOM, BOTTOM_RIGHT) = (
    [
        int(up | across | Qt.TextFlag.TextDontClip)
        for across in (Align.AlignLeft, Align.AlignHCenter, Align.AlignRight)
    ]
    for up in (Align.AlignTop, Align.AlignVCenter, Align.AlignBottom)
)
SAMPLES = 200
"""The most to a side. Qt enlarges them smoothly."""
NOTCH = 120
"""Of a mouse wheel, in Qt's units."""
PIXELS_A_WINDOW, PIXELS_AN_E = 350, 150
"""How far a drag goes to move the level by the window's width, and to zoom by a factor of e."""
MARGIN = 6
ROOMY = 230
"""Pixels of width below which a pane leaves out its lesser lettering."""


@dataclass(frozen=True, eq=False)
class Content:
    """All that a pane shows."""

    name: Hashable  # its rulers are kept under this
    view: View
    cut: Slice
    half_width: float  # mm on each side of the origin, before zooming
    image: Image | None = None
    dark: bool = False  # it, or a pane beside it, has an image
    title: str = ""
    subtitle: str = ""
    reading: str = ""  # such as the thickness
    note: str = ""  # about the image
    lines: tuple[tuple[Floats, str, float], ...] = ()  # more segments, with their colour and width
    names: tuple[tuple[str, tuple[float, float]], ...] = field(default=())


def inks_for(dark: bool) -> Inks:
    return ON_DARK if dark or theme.colours.dark else ON_LIGHT


def _picture(levels: Ints, kind: QImage.Format) -> QImage:
    rows = np.ascontiguousarray(levels[::-1])
    return QImage(rows.data, rows.shape[1], rows.shape[0], rows.shape[1], kind).copy()


class ImagePane(QWidget):
    """With no `display` of its workspace, it is a still picture that only reports clicks."""

    scrolled = Signal(int)  # notches toward the head
    pressed = Signal(float, float)  # a click, in the plane
    double_clicked = Signal()

    def __init__(self, display: Display | None = None) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(60, 50)
        self.still, self.display = display is None, display or Display(self)
        self.content: Content | None = None
        self.message = ""  # drawn if there is no content
        self._held: QPointF | None = None
        self._dragged, self._turned = False, 0
        self.display.changed.connect(self._follow_display)
        theme.changed.connect(self.update)
        self._follow_display()

    def show_content(self, content: Content | None, message: str = "") -> None:
        self.content, self.message = content, message
        self.update()

    def _follow_display(self) -> None:
        shapes = Qt.CursorShape
        working = shapes.CrossCursor if self.display.measuring else shapes.ArrowCursor
        self.setCursor(shapes.PointingHandCursor if self.still else working)
        self.update()

    @property
    def to_pixels(self) -> QTransform:
        assert self.content is not None
        scale = self.display.zoom * min(self.width(), self.height()) / (2 * self.content.half_width)
        x, y = self.display.centres.get(self.content.view, (0.0, 0.0))
        return QTransform(scale, 0, 0, -scale, self.width() / 2 - scale * x, self.height() / 2 + scale * y)

    def place_of(self, pixel: QPointF) -> Floats:
        place = self.to_pixels.inverted()[0].map(pixel)
        return np.array([place.x(), place.y()])

    @property
    def extent(self) -> Extent:
        shown = self.to_pixels.inverted()[0].mapRect(QRectF(self.rect()))
        return shown.left(), shown.right(), shown.top(), shown.bottom()  # a rectangle's top is its least y

    # Painting

    def paintEvent(self, event: QPaintEvent) -> None:
        content, area = self.content, QRectF(self.rect())
        with QPainter(self) as painter:
            painter.fillRect(area, QColor("black" if content and content.dark else theme.colours.raised))
            if content is None:
                draw_message(painter, area, self.message)
                return
            inks = inks_for(content.dark)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, self._backdrop(content, inks))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            shown = self.display.contours or content.image is None
            if shown:
                self._draw_contours(painter, content, inks)
            painter.setFont(smaller(self.font()))
            for ruler in self.display.rulers.get(content.name, ()):
                self._draw_ruler(painter, ruler, inks)
            self._draw_lettering(painter, content, inks, shown)

    def _backdrop(self, content: Content, inks: Inks) -> QImage:
        if content.image:
            levels = sample_plane(content.image, content.cut.to_file, self.extent, SAMPLES)
            grey = windowed(levels, self.display.window(content.image))
            return _picture(grey, QImage.Format.Format_Grayscale8).convertToFormat(QImage.Format.Format_RGB32)
        tissue = _picture(
            tissue_mask(content.cut, self.extent, SAMPLES) // 255, QImage.Format.Format_Indexed8
        )
        ground = "black" if content.dark else theme.colours.raised
        tissue.setColorTable([QColor(colour).rgb() for colour in (ground, inks.tissue)])
        return tissue.convertToFormat(QImage.Format.Format_RGB32)

    def _stroke(self, painter: QPainter, segments: Floats, colour: str | QColor, width: float) -> None:
        if len(segments):
            pen = QPen(
                QColor(colour), width, c=Qt.PenCapStyle.SquareCap if width > 1 else Qt.PenCapStyle.FlatCap
            )
            painter.strokePath(self.to_pixels.map(path_of(segments)), pen)

    def _draw_contours(self, painter: QPainter, content: Content, inks: Inks) -> None:
        cut, weight = content.cut, 1.0 if self.width() < ROOMY else 1.5
        faint = QColor(inks.mark)
        faint.setAlphaF(0.35)
        self._stroke(painter, cut.tracings, faint, 1)
        for name, outline in cut.components.items():
            self._stroke(painter, outline, inks.components[name], weight)
        self._stroke(painter, cut.outer, inks.outer, weight)
        self._stroke(painter, cut.inner, inks.inner, weight)
        for segments, colour, width in content.lines:
            self._stroke(painter, segments, colour, width)
        for colour, width in ((inks.halo, 2.8 * weight), (inks.mark, 1.3 * weight)):
            if np.isfinite(cut.mark).all():
                self._stroke(painter, cut.mark[None], colour, width)
            elif np.isfinite(cut.mark[0]).all():
                painter.setPen(QPen(QColor(colour), width))
                painter.drawEllipse(self.to_pixels.map(QPointF(*cut.mark[0])), 4.0, 4.0)

    def _draw_ruler(self, painter: QPainter, ruler: Floats, inks: Inks) -> None:
        start, end = (self.to_pixels.map(QPointF(*point)) for point in ruler)
        for colour, width in ((inks.halo, 3.5), (inks.ruler, 1.5)):
            painter.setPen(QPen(QColor(colour), width))
            painter.drawLine(start, end)
            for point in (start, end):
                painter.drawEllipse(point, 1.5, 1.5)
        text, at = (
            f"{length(ruler[1] - ruler[0]):.1f} mm",
            end + QPointF(0, 13 if end.y() > start.y() else -13),
        )
        _write(painter, at, text, MIDDLE, inks._replace(mark=inks.ruler))

    def _draw_lettering(self, painter: QPainter, content: Content, inks: Inks, contours: bool) -> None:
        area = QRectF(self.rect()).adjusted(MARGIN, MARGIN - 2, -MARGIN, 2 - MARGIN)
        middle, line, roomy = area.center(), painter.fontMetrics().height(), self.width() >= ROOMY
        edges = (
            (QPointF(area.right(), middle.y()), RIGHT),
            (QPointF(middle.x(), area.top()), TOP),
            (QPointF(area.left(), middle.y()), LEFT),
            (QPointF(middle.x(), area.bottom()), BOTTOM),
        )
        for (at, align), letter in zip(edges, () if self.still else content.cut.letters, strict=False):
            _write(painter, at, letter, align, inks)
        for text, place in content.names if contours else ():
            _write(painter, self.to_pixels.map(QPointF(*place)), text, MIDDLE, inks)
        if self.still:
            _write(painter, area.bottomLeft(), content.note, BOTTOM_LEFT, inks)
        else:
            _write(painter, area.topRight(), content.note, TOP_RIGHT, inks)
            self._draw_scale(painter, area.bottomLeft(), inks)
        if roomy:
            _write(painter, area.topLeft() + QPointF(0, 1.2 * line), content.subtitle, TOP_LEFT, inks)
        if roomy and content.image and (self.display.rewindowed or content.image.modality == "CT"):
            black, white = self.display.window(content.image)
            digits = max(2 - int(np.log10(white - black)), 0)
            text = f"W {white - black:.{digits}f}  L {(white + black) / 2:z.{digits}f}"
            _write(painter, area.topRight() + QPointF(0, line if content.note else 0), text, TOP_RIGHT, inks)
        bold = self.font() if roomy else smaller(self.font())
        bold.setBold(True)
        painter.setFont(bold)
        room = area.width() if self.still else area.width() / 2 - line
        title = content.title
        if painter.fontMetrics().horizontalAdvance(title) > room:
            title = painter.fontMetrics().elidedText(
                title.partition(", ")[0], Qt.TextElideMode.ElideRight, int(room)
            )
        _write(painter, area.topLeft(), title, TOP_LEFT, inks)
        if contours:
            _write(painter, area.bottomRight(), content.reading, BOTTOM_RIGHT, inks)

    def _draw_scale(self, painter: QPainter, start: QPointF, inks: Inks) -> None:
        scale = self.to_pixels.m11()
        size = round_step(28 / scale)
        painter.setPen(QPen(QColor(inks.mark), 1.5, c=Qt.PenCapStyle.FlatCap))
        painter.drawLine(start, start + QPointF(size * scale, 0))
        _write(painter, start - QPointF(0, 2), f"{size:g} mm", BOTTOM_LEFT, inks)

    # The pointer

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.content and not self.still and event.modifiers() & Modifier.ControlModifier:
            about = self.place_of(event.position())
            self.display.magnify(ZOOM_STEP ** event.angleDelta().y(), self.content.view, about)
            return
        self._turned += event.angleDelta().y()  # a touch pad gives parts of a notch
        if notches := int(self._turned / NOTCH):
            self._turned -= notches * NOTCH
            self.scrolled.emit(notches)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        held, at, content, display = self._held, event.position(), self.content, self.display
        if held is None or content is None or self.still:
            return
        if not self._dragged and (at - held).manhattanLength() <= DRAG:
            return
        plain = event.buttons() == Button.LeftButton and not event.modifiers()
        if plain and display.measuring:
            rulers = display.rulers.get(content.name, NO_LINES)
            if not self._dragged or not len(rulers):
                rulers = np.concatenate([rulers, [[self.place_of(held)] * 2]])
            rulers[-1, 1] = self.place_of(at)
            display.rulers[content.name] = rulers
            self.update()
        elif plain and content.image:
            display.change_window((at - held).x() / PIXELS_A_WINDOW, (at - held).y() / PIXELS_A_WINDOW)
        elif event.buttons() == Button.RightButton:
            display.magnify(np.exp((held - at).y() / PIXELS_AN_E))
        else:
            display.move(content.view, self.place_of(held) - self.place_of(at))
        self._held, self._dragged = at, True

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        clicked = self._held is not None and not self._dragged and event.button() == Button.LeftButton
        if clicked and self.content and not self.display.measuring:
            self.pressed.emit(*self.place_of(event.position()))
        self._held = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.display.reset()
        self.double_clicked.emit()


def _write(painter: QPainter, at: QPointF, text: str, align: int, inks: Inks) -> None:
    """With a shadow, so that it can be read on any grey."""
    if text:
        for colour, offset in ((inks.halo, 1), (inks.mark, 0)):
            painter.setPen(QColor(colour))
            painter.drawText(QRectF(at.x() + offset, at.y() + offset, 0, 0), align, text)
