"""3D panes side by side, seen by one camera."""

import re

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget
from pyvistaqt import QtInteractor

from carotidmap.core.arrays import Floats, unit
from carotidmap.figures.geometry.camera import Camera
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.ui_queue import ui_queue
from carotidmap.gui.widgets.painting import draw_marker, draw_message, draw_tag, smaller
from carotidmap.gui.widgets.plane_view import DRAG
from carotidmap.gui.widgets.scene import MAP, Scene

TURN = 0.01
"""Radians for each pixel of a drag."""
ZOOM_STEP = 1.0012
"""For each eighth of a degree that the wheel turns."""
ZOOM_LIMITS = (0.3, 20)
FILL = 0.9
"""The share of a pane that a framed surface takes."""
REST = 180
"""Milliseconds without a redraw after which the picture is polished."""
SOFTWARE = re.compile("llvmpipe|softpipe|swrast|Basic Render|Software Render")


class _Glass(QWidget):
    """Lies over the 3D panes. Markers and names are painted here, so that moving one renders nothing."""

    def __init__(self, view: "SceneView") -> None:
        super().__init__(view)
        self.view = view
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def paintEvent(self, event: QPaintEvent) -> None:
        view = self.view
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for pane, scene in enumerate(view.scenes):
                painter.setClipRect(view.area(pane))
                painter.setFont(self.font())
                draw_message(painter, view.area(pane), scene.message)
                painter.setFont(smaller(self.font()))
                for name, point in scene.names:
                    draw_tag(painter, view.pixel_of(pane, point), name, view.area(pane))
                for landmark, pinned in zip(view.marks, (True, False), strict=True):
                    if scene.shape is not None and landmark is not None and landmark < len(scene.shape):
                        point = scene.shape[landmark]
                        if np.isfinite(point[0]):
                            draw_marker(painter, view.pixel_of(pane, point), pinned, view.hides(pane, point))


class SceneView(QWidget):
    """Fill `scenes`, then call `frame` or `redraw`. The projection is parallel, as in exported figures."""

    hovered = Signal(object)  # a landmark of a panel, or None
    clicked = Signal(int)
    picked = Signal(int, str, object)  # a click on any surface: the pane, the surface's name, the point (3,)
    turned = Signal()  # by the user

    def __init__(self, session: Session, panes: int = 1) -> None:
        super().__init__(mouseTracking=True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(110 * panes, 120)
        self.session = session
        self.plotter = QtInteractor(self, shape=(1, panes), border=False, multi_samples=0, lighting="none")
        self.plotter.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.plotter.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plotter.setAcceptDrops(False)
        self.scenes = [Scene(renderer) for renderer in self.plotter.renderers]
        self._lens = self.scenes[0].renderer.GetActiveCamera()
        self._lens.ParallelProjectionOn()
        for scene in self.scenes:
            scene.renderer.SetActiveCamera(self._lens)
        self._glass = _Glass(self)
        self.marks: tuple[int | None, int | None] = (None, None)
        self.home = Camera((0, -1, 0), (0, 0, 1)), np.array([[-1.0] * 3, [1.0] * 3])
        self._shown = panes
        self._held: QPointF | None = None
        self._dragged = self._accelerated = self._rendered = False
        self.plotter.frameSwapped.connect(self._note_frame)
        self.polishing = QTimer(self, singleShot=True, interval=REST)
        self.polishing.timeout.connect(self._polish)
        self.frame(*self.home)
        theme.changed.connect(self.redraw)
        session.closing.connect(self.release)

    def release(self) -> None:
        self.polishing.stop()
        theme.changed.disconnect(self.redraw)
        self.plotter.close()

    @property
    def camera(self) -> Camera:
        return Camera(tuple(self._axes[2]), tuple(self._axes[1]))

    def show_panes(self, count: int) -> None:
        """Share the width among the first `count` panes."""
        self._shown = count
        self._draw_panes(count)

    def _draw_panes(self, count: int) -> None:
        for pane, scene in enumerate(self.scenes):
            scene.renderer.SetDraw(pane < count)
            if pane < count:
                scene.renderer.SetViewport(pane / count, 0, (pane + 1) / count, 1)

    def frame(self, camera: Camera, points: Floats, turn: bool = True) -> None:
        """Fit points (n, 3), NaN allowed. A double-click returns to `camera`; `turn` goes there now."""
        points = points[np.isfinite(points[:, 0])].astype(float)
        if len(points):
            self.home = camera, points
            if turn:
                self._axes, self._zoom = camera.axes, 1.0
            seen = self._axes @ points.T
            low, high = seen.min(1), seen.max(1)
            self._focus, self._span = (low + high) / 2 @ self._axes, np.maximum(high - low, 1e-3)
        self.redraw()

    def turn_to(self, camera: Camera) -> None:
        """Fit the same points from another side. A double-click still returns home."""
        self._axes = camera.axes
        self.frame(*self.home, turn=False)

    def area(self, pane: int) -> QRectF:
        return QRectF(pane * self.width() / self._shown, 0, self.width() / self._shown, self.height())

    @property
    def _per_mm(self) -> float:
        area = self.area(0)
        return FILL * self._zoom * max(min(area.width() / self._span[0], area.height() / self._span[1]), 1e-6)

    @property
    def _depth(self) -> Floats:
        """From the focus to the eye."""
        return self._axes[2] * 3 * self._span.max()

    def pixel_of(self, pane: int, point: Floats) -> QPointF:
        x, y = self._axes[:2] @ (point - self._focus) * self._per_mm
        return self.area(pane).center() + QPointF(x, -y)

    def hides(self, pane: int, point: Floats) -> bool:
        """Whether a surface lies between a point and the eye."""
        return self.scenes[pane].hit(point + self._depth, point + self._depth / 200) is not None

    def redraw(self) -> None:
        """Render in a turn of its own, ahead of the frame. While a picture waits for that, no other may."""
        self._aim()
        if self._rendered:
            self.plotter.update()
        else:
            ui_queue.add(self, self._render, first=True)

    def _render(self) -> None:
        if not self.isVisible():
            return
        if self.plotter.size() != self.size():
            self._draw_panes(0)  # Qt renders at once, and again for the frame
            self.plotter.resize(self.size())
            self._draw_panes(self._shown)
            ui_queue.add(self, self._render, first=True)
        elif self.plotter.isValid() and (window := self.plotter.render_window):
            self._rendered = True
            window.Render()

    def _note_frame(self) -> None:
        self._rendered = False

    def showEvent(self, event: QShowEvent) -> None:
        self._rendered = False
        self.redraw()

    def _aim(self) -> None:
        lens, far = self._lens, float(np.linalg.norm(self._depth))
        lens.SetFocalPoint(self._focus)
        lens.SetPosition(self._focus + self._depth)
        lens.SetViewUp(self._axes[1])
        lens.SetParallelScale(self.height() / 2 / self._per_mm)
        lens.SetClippingRange(0.05 * far, 2 * far)
        ground = [int(theme.colours.surface[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        for scene in self.scenes:
            scene.renderer.SetBackground(ground)
            scene.renderer.SetUseFXAA(self._accelerated)
        self._glass.update()
        if not self._accelerated:
            self.polishing.start()

    def _polish(self) -> None:
        """Smooth the edges. Without a graphics card that doubles a frame's cost, so it waits for a rest."""
        if not (self.session.idle or self.session.paused):
            self.polishing.start()
            return
        if self.isVisible() and self.plotter.isValid() and (window := self.plotter.render_window):
            self._accelerated = not SOFTWARE.search(window.ReportCapabilities())
        for scene in self.scenes:
            scene.renderer.SetUseFXAA(True)
        ui_queue.add(self, self._render)

    def mark(self, pinned: int | None, hovered: int | None = None) -> None:
        if (pinned, hovered) != self.marks:
            self.marks = pinned, hovered
            self._glass.update()

    def _under(self, at: QPointF) -> tuple[int, str, Floats, int | None] | None:
        pane = int(np.clip(at.x() * self._shown // self.width(), 0, self._shown - 1))
        offset, scene = (at - self.area(pane).center()) / self._per_mm, self.scenes[pane]
        middle = self._focus + offset.x() * self._axes[0] - offset.y() * self._axes[1]
        if (found := scene.hit(middle + self._depth, middle - self._depth)) is None:
            return None
        name, point, vertex = found
        return (
            pane,
            name,
            point,
            vertex % len(scene.shape) if name == MAP and scene.shape is not None else None,
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._glass.resize(self.size())
        self._rendered = False
        self.redraw()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = event.position()
        if self._held is None:
            found = self._under(at)
            self.hovered.emit(found and found[3])
        elif self._dragged or (at - self._held).manhattanLength() > DRAG:
            step, (right, up, toward) = at - self._held, self._axes
            across = step.x() * right - step.y() * up
            if event.buttons() == Qt.MouseButton.LeftButton and not event.modifiers():
                self._axes = Camera(tuple(unit(toward - TURN * across)), tuple(up)).axes
            else:
                self._focus = self._focus - across / self._per_mm
            self._held, self._dragged = at, True
            self.redraw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragged:
            self._dragged = False
            self.turned.emit()
        elif self._held is not None and (found := self._under(event.position())):
            self.picked.emit(*found[:3])
            if found[3] is not None:
                self.clicked.emit(found[3])
        self._held = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.frame(*self.home)
        self.turned.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom = float(np.clip(self._zoom * ZOOM_STEP ** event.angleDelta().y(), *ZOOM_LIMITS))
        self.redraw()

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)
