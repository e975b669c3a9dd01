"""A map on the flat template."""

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QPolygonF

from carotidmap.core.arrays import Mask
from carotidmap.core.template import Template
from carotidmap.figures.geometry.flat import FlatMap
from carotidmap.figures.panels import Panel
from carotidmap.gui.model.render_cache import screen_map
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.painting import INK, REGION, draw_marker
from carotidmap.gui.widgets.plane_view import PlaneView


class MapView(PlaneView):
    """Add lines of your own, such as the warped grid, with `show_lines`."""

    hovered = Signal(object)  # a landmark, or None
    clicked = Signal(int)
    drawn = Signal(object)  # (N,) the landmarks inside a loop drawn while `drawing`

    def __init__(self) -> None:
        super().__init__()
        self.flat: FlatMap | None = None
        self.marks: tuple[int | None, int | None] = (None, None)
        self.drawing = False
        self._loop: list[QPointF] = []
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.pointed.connect(self._point)
        self.pressed.connect(self._press)

    def show_panel(self, template: Template, panel: Panel | None) -> None:
        """With no panel, the template's outline alone."""
        flat = screen_map(template)
        if flat is not self.flat:
            self.flat, self.marks = flat, (None, None)
            self.extent, self.axes, self.names = flat.extent, template.axis_labels, template.labels
            self.clear_lines()
            self.look_at()
        self.show_image(flat.image(panel) if panel else None)
        self.show_lines("border", flat.border, theme.colours.faint, 1)
        self.show_outline("significant", panel.outlined if panel else None, INK, 1.5)

    def show_outline(self, name: str, mask: Mask | None, colour: str, width: float = 2.2) -> None:
        """A line round some landmarks; None removes it."""
        assert self.flat is not None
        self.show_lines(name, self.flat.outline(mask), colour, width)

    def mark(self, pinned: int | None, hovered: int | None = None) -> None:
        if (pinned, hovered) != self.marks:
            self.marks = pinned, hovered
            self.update()

    def pixel_of(self, landmark: int) -> QPointF:
        assert self.flat is not None
        return self.to_pixels.map(QPointF(*self.flat.template.flat[landmark]))

    def paint_over(self, painter: QPainter) -> None:
        for landmark, pinned in zip(self.marks, (True, False), strict=True):
            if landmark is not None and self.flat:
                at = self.pixel_of(landmark)
                if self.frame.adjusted(-1, -1, 1, 1).contains(at):
                    draw_marker(painter, at, pinned)
        if self._loop:
            painter.setPen(QPen(QColor(REGION), 2.2))
            painter.setBrush(QColor(255, 255, 255, 70))
            painter.drawPolygon(QPolygonF(self._loop))

    def _point(self, place: tuple[float, float] | None) -> None:
        self.hovered.emit(self.flat.landmark_at(*place) if self.flat and place else None)

    def _press(self, x: float, y: float) -> None:
        if self.flat and (landmark := self.flat.landmark_at(x, y)) is not None:
            self.clicked.emit(landmark)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.drawing:
            self._loop = [event.position()]
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._loop:
            self._loop.append(event.position())
            self.update()
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        loop, self._loop = self._loop, []
        if len(loop) > 2 and self.flat:
            from matplotlib.path import Path

            inside = Path(np.array([self.place_of(at) for at in loop])).contains_points(
                self.flat.template.flat
            )
            if inside.any():
                self.drawn.emit(inside)
        self.update()
        super().mouseReleaseEvent(event)
