"""Every person's map on one scale, arm by arm."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QTransform,
)
from PySide6.QtWidgets import QScrollArea, QWidget

from carotidmap.core.arrays import Mask
from carotidmap.core.template import Template
from carotidmap.figures.geometry.flat import FlatMap, flat_map
from carotidmap.figures.panels import Panel
from carotidmap.findings.groups import GroupResult
from carotidmap.gui.group.plots import by_arm
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.painting import CLUSTER, draw_marker, draw_text, path_of, picture

WIDTHS = range(330, 149, -10)
"""Pixels that a tile may take; the widest at which all are in sight is used."""
MARGIN = 9
TILE_PIXELS = 200


class _Tiles(QWidget):
    """Only the tiles in sight are drawn, so that a large trial costs no more than a small one."""

    def __init__(self, sheet: "ContactSheet") -> None:
        super().__init__()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.sheet = sheet

    def paintEvent(self, event: QPaintEvent) -> None:
        sheet = self.sheet
        if sheet.flat is None:
            return
        line, (left, right, _, top) = self.fontMetrics().height(), sheet.flat.extent
        border, cluster = path_of(sheet.flat.border), path_of(sheet.flat.outline(sheet.cluster))
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for person, tile in sheet.tiles.items():
                if tile.adjusted(0, 0, 0, 2 * line).intersects(QRectF(event.rect())):
                    scale = tile.width() / (right - left)
                    to_tile = QTransform(
                        scale, 0, 0, -scale, tile.left() - scale * left, tile.top() + scale * top
                    )
                    painter.drawImage(tile, sheet.image(person))
                    painter.strokePath(to_tile.map(border), QPen(QColor(theme.colours.faint), 1))
                    painter.strokePath(to_tile.map(cluster), QPen(QColor(CLUSTER), 1.6))
                    if sheet.landmark is not None:
                        draw_marker(
                            painter, to_tile.map(QPointF(*sheet.flat.template.flat[sheet.landmark])), True
                        )
                    painter.setPen(QColor(theme.colours.muted))
                    name = self.fontMetrics().elidedText(
                        sheet.name(person), Qt.TextElideMode.ElideMiddle, int(tile.width())
                    )
                    draw_text(painter, QPointF(tile.center().x(), tile.bottom() + 0.7 * line), name)
            painter.setFont(QFont(self.font().family(), self.font().pointSize(), QFont.Weight.DemiBold))
            painter.setPen(QColor(theme.colours.text))
            for text, y in sheet.headings:
                painter.drawText(QPointF(MARGIN, y), text)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        for person, tile in self.sheet.tiles.items():
            if tile.contains(event.position()):
                self.sheet.opened.emit(self.sheet.subjects[person])


class ContactSheet(QScrollArea):
    opened = Signal(str)  # a subject's map was clicked

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.flat: FlatMap | None = None
        self.subjects: tuple[str, ...] = ()
        self.tiles: dict[int, QRectF] = {}  # by place in `subjects`
        self.headings: list[tuple[str, float]] = []
        self.landmark: int | None = None
        self.cluster: Mask | None = None
        self._images: dict[int, QImage] = {}
        self._tiles = _Tiles(self)
        self.setWidget(self._tiles)

    def show_result(self, template: Template, result: GroupResult, panel: Panel) -> None:
        """`panel` holds the scale and the quantity."""
        self.flat, self.subjects, self._images = flat_map(template, TILE_PIXELS), result.subjects, {}
        self._result, self._panel = result, panel
        self._arrange()

    def mark(self, landmark: int | None, cluster: Mask | None) -> None:
        self.landmark, self.cluster = landmark, cluster
        self._tiles.update()

    def _own(self, person: int) -> Panel:
        return replace(self._panel, values=self._result.values[person])

    def image(self, person: int) -> QImage:
        assert self.flat is not None
        if person not in self._images:
            self._images[person] = picture(self.flat.image(self._own(person)))
        return self._images[person]

    def name(self, person: int) -> str:
        value = "" if self.landmark is None else self._own(person).readout(self.landmark)
        return f"{self.subjects[person]}   {value}".strip()

    def _arrange(self) -> None:
        if self.flat is None:
            return
        line, room, (rows, columns) = self.fontMetrics().height(), self.width() - 12, self.flat.size
        for least in WIDTHS:
            across = max(room // least, 1)
            width = room / across - 2 * MARGIN
            step, y = width * rows / columns + line + MARGIN + 4, 0.0
            self.tiles, self.headings = {}, []
            for arm, members in by_arm(self._result).items():
                self.headings.append((f"{arm} ({members.sum()})", y + line))
                y += line + MARGIN
                for place, person in enumerate(np.flatnonzero(members).tolist()):
                    down, along = divmod(place, across)
                    x = MARGIN + along * room / across
                    self.tiles[person] = QRectF(x, y + down * step, width, width * rows / columns)
                y += step * np.ceil(members.sum() / across)
            if y <= self.height():
                break
        self._tiles.setMinimumHeight(int(y))
        self._tiles.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()
