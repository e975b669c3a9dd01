"""Columns of maps on a page: titles, 3D surfaces, flat maps, colour bars and the key."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
from PIL import Image

from carotidmap.core.template import Template
from carotidmap.figures.drawing.marks import INK, PAPER, Box
from carotidmap.figures.geometry.flat import flat_map
from carotidmap.figures.geometry.shading import SurfaceRow
from carotidmap.figures.pages.graph import TICK, number
from carotidmap.figures.pages.legends import BAR_ROW, TEST_SIZE, draw_bar, draw_scale_bar, name_open_ends
from carotidmap.figures.pages.page import SMALL, SQUEEZE, Page
from carotidmap.figures.panels import Panel
from carotidmap.figures.scales import lightness, round_up
from carotidmap.study.model import MappedStudy

FINEST = 1400
"""Pixels along a flat map. A larger one is enlarged from this."""
AXIS = 3.4
"""Ems beside or below a map for an axis's numbers and label."""
DARK = 56
"""The lightness below which a name on a map is written in white."""
UNEVEN = 30
"""Where lightness varies by more under a name, or the map is hatched, the name gets a pale ground."""
TAG_OFFSETS = (-1.5, 1.5, -2.5, 2.5, -3.5, 3.5, -5, 5)
"""Ems below its landmark at which a label is tried, the best first."""
BLACK = "#000000"


def flat_aspect(template: Template) -> float:
    left, right, bottom, top = flat_map(template).extent
    return (top - bottom) / (right - left)


def _flat_picture(template: Template, panel: Panel, width: int, height: int) -> Image.Image:
    return Image.fromarray(flat_map(template, min(max(width, height), FINEST)).image(panel)[::-1])


def draw_flat(page: Page, box: Box, template: Template, panel: Panel) -> None:
    """A flat map that fills its box, with its border and its outline."""
    flat, thin = flat_map(template), min(box.width / page.em / 14, 1)
    page.picture(box, partial(_flat_picture, template, panel))
    page.lines(box.place(flat.border, flat.extent), INK, 0.2 + 0.2 * thin, round_ends=False)
    outline = box.place(flat.outline(panel.outlined), flat.extent)
    page.lines(outline, PAPER, 1.5 * thin)
    page.lines(outline, BLACK, 0.75 * thin)


class MapGrid:
    """Each method draws one row of the page, a panel in each column."""

    def __init__(
        self, page: Page, mapped: MappedStudy, columns: int, named_rows: bool = False, gap: float = 1.3
    ) -> None:
        self.page, self.mapped, self.template = page, mapped, mapped.template
        self.has_axes = bool(self.template.axis_labels[0])
        self.axis = AXIS if self.has_axes else 0.0
        self._gutter = (self.axis + (1.8 if named_rows else 0)) * page.em
        self._tags: list[Box] = []  # on the map last drawn
        self._top: float | None = None  # of the first row of maps, where the vertical axis's label begins
        self._columns, self._gap = columns, gap * page.em
        self.width = self.cells(page.row())[0].width

    def cells(self, row: Box) -> list[Box]:
        return row.inset(self._gutter).split(self._columns, self._gap)

    def titles(self, titles: Sequence[str]) -> None:
        """On two lines, where one is too short."""
        page, room = self.page, self.width + self.page.em / 2
        lines = [page.lettered(title) for title in titles]
        wrapped = [
            page.wrap(line, room, bold=True) if SQUEEZE * page.measure(line, bold=True) > room else [line]
            for line in lines
        ]
        row = page.row(1.7 if max(map(len, wrapped)) == 1 else 2.9)
        for box, (first, *rest) in zip(self.cells(row), wrapped, strict=True):
            for k, line in enumerate((first, " ".join(rest))):
                page.text(
                    box.centre,
                    box.top + (0.6 + 1.2 * k) * page.em,
                    line,
                    bold=True,
                    align="center",
                    room=room,
                )

    def surfaces(self, row: SurfaceRow, boxes: Sequence[Box] = ()) -> None:
        """All at one scale, in a row of their own unless `boxes` are given."""
        page, em = self.page, self.page.em
        lens, labelled = row.lens, 1.2 if self.template.labels else 0
        boxes = boxes or self.cells(
            page.row(2 * labelled or 1.5, min(lens.aspect * self.width, 0.34 * page.inner))
        )
        for place, (cell, panel) in enumerate(zip(boxes, row.panels, strict=True)):
            beside = 0 if self.has_axes else labelled * em
            box = cell.inset(beside, labelled * em, beside, (labelled or 1.5) * em).fitted(lens.aspect)
            pen = 0.085 * em / box.width
            page.picture(box, partial(row.picture, place, pen))
            if cell is boxes[0]:
                foot = box._replace(top=cell.bottom - 0.3 * em - box.height)
                draw_scale_bar(page, foot, lens.extent, page.margin if self.has_axes else cell.left)
                name_open_ends(
                    page, box, lens, self.template.open_ends(panel.shape, row.contexts[panel.scan])
                )

    def flats(self, panels: Sequence[Panel], name: str = "", last: bool = True) -> None:
        """`name` labels the row. Only the `last` of several rows has numbers and a label below it."""
        page, aspect = self.page, flat_aspect(self.template)
        page.row(0.7)
        row = page.row(graphic=min(self.width * aspect, 0.36 * page.inner), grows=False)
        for k, (cell, panel) in enumerate(zip(self.cells(row), panels, strict=True)):
            self.flat(cell.fitted(aspect), panel, k == 0, last)
        page.text(
            row.left + 0.5 * page.em,
            row.top + row.height / 2,
            name,
            bold=True,
            align="center",
            vertical=True,
            room=row.height + page.em / 2,
        )
        if self.has_axes and last:
            below, boxes = page.row(AXIS - 0.2), self.cells(row)
            middle, top = (boxes[0].left + boxes[-1].right) / 2, boxes[0].fitted(aspect).bottom
            page.text(
                middle,
                top + 2.3 * page.em,
                self.template.axis_labels[0],
                SMALL,
                align="center",
                room=below.width,
            )
        elif last:
            page.row(0.7)

    def flat(self, box: Box, panel: Panel, first: bool, numbered: bool) -> None:
        """One map with its axes; the `first` of a row has the vertical one's numbers, and the anatomy."""
        page, em, extent = self.page, self.page.em, flat_map(self.template).extent
        draw_flat(page, box, self.template, panel)
        self._label_landmarks(box, panel)
        if not self.has_axes:
            if first:
                self._name_anatomy(box, panel)
            return
        step = round_up(2.4 * em * (extent[1] - extent[0]) / box.width, (1, 2, 5, 10))
        across, up = (
            step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
            for low, high in (extent[:2], extent[2:])
        )
        xs, ys = box.place(np.c_[across, across], extent)[:, 0], box.place(np.c_[up, up], extent)[:, 1]
        ticks = [[(x, box.bottom), (x, box.bottom + TICK * em)] for x in xs]
        ticks += [[(box.left, y), (box.left - TICK * em, y)] for y in ys[first | (up <= 0)]]
        if first:
            ticks.append([(box.left, box.top), (box.left, box.bottom)])
        page.lines(ticks, width=0.4)
        for x, value in zip(xs, across, strict=True) if numbered else ():
            page.text(min(x, page.width - 0.7 * em), box.bottom + em, number(value), SMALL, align="center")
        if first:
            for y, value in zip(ys, up, strict=True):
                page.text(box.left - 0.5 * em, y, number(value), SMALL, align="right")
            self._top = box.top if self._top is None else self._top
            if numbered:
                self._label_upward(box._replace(top=self._top, height=box.bottom - self._top))
            self._name_anatomy(box, panel)

    def _label_upward(self, box: Box) -> None:
        """One label serves rows that stand above each other. Only a very low figure has just its symbol."""
        page, label, room = self.page, self.template.axis_labels[1], box.height + 3 * self.page.em
        if SQUEEZE * page.measure(label, SMALL) > room:
            label = label.rpartition(", ")[2]
        page.text(
            box.left - 2.9 * page.em, box.middle, label, SMALL, room=room, align="center", vertical=True
        )

    def _label_landmarks(self, box: Box, panel: Panel) -> None:
        """Each on a white tag near its landmark, where it hides least of what is marked."""
        page, em, tags = self.page, self.page.em, list[Box]()
        places = box.place(self.template.flat, flat_map(self.template).extent)
        marked = places[panel.significant] if panel.significant is not None else places[:0]

        def hidden(tag: Box) -> tuple[int, int]:
            under = (np.abs(marked - [tag.centre, tag.middle]) < [tag.width / 2, tag.height / 2]).all(1)
            return sum(map(tag.overlaps, tags)), int(under.sum())

        for landmark, text in panel.labels:
            (x, y), width, height = places[landmark], page.measure(text, SMALL) + 0.6 * em, 1.2 * em
            left = min(max(x - width / 2, box.left), box.right - width)
            tops = np.clip(y - height / 2 + em * np.array(TAG_OFFSETS), box.top, box.bottom - height)
            tag = min((Box(left, top, width, height) for top in tops), key=hidden)
            tags.append(tag)
            page.lines([[(x, y), (tag.centre, tag.middle)]], BLACK, 0.5)
            page.dots((x, y), PAPER, 2.6)
            page.dots((x, y), BLACK, 1.6)
        for tag, (_, text) in zip(tags, panel.labels, strict=True):  # over every leader
            page.fill(tag.corners, PAPER)
            page.frame(tag, width=0.3)
            page.text(tag.centre, tag.middle, text, SMALL, align="center")
        self._tags = tags

    def _name_anatomy(self, box: Box, panel: Panel) -> None:
        page, em, flat = self.page, self.page.em, flat_map(self.template)
        fork, colours = box.place(np.zeros(2), flat.extent), panel.colours
        landmarks = box.place(self.template.flat, flat.extent)
        for name, place in self.template.labels:
            x, y = box.place(np.array(place), flat.extent)
            beside = name not in self.template.pinned_labels and flat.landmark_at(*place) is None
            if beside and not self.has_axes:  # inside a ring
                page.text(x, y, name, SMALL, align="center")
                continue
            if beside:  # in the notch of the L
                short = page.measure(name, SMALL) > fork[0] - box.left - 0.6 * em
                page.text(x, fork[1] - 0.7 * em, name.split()[0] if short else name, SMALL, align="center")
                continue
            if name in self.template.pinned_labels:
                page.dots((x, y), PAPER, 3.4)
                page.dots((x, y), INK, 2.2)
                x, y = x + em, y + 0.55 * em
            half = page.measure(name, SMALL) / 2 + 0.2 * em
            x, y = (
                np.clip(x, box.left + half, box.right - half),
                np.clip(y, box.top + 0.7 * em, box.bottom - 0.7 * em),
            )
            if any(map(Box(x - em, y - em / 2, 2 * em, em).overlaps, self._tags)):
                continue
            distance = np.hypot(*((landmarks - [x, y]) / [half, 0.55 * em]).T)
            under = distance <= max(distance.min(), 1)
            shades = lightness(colours[under, :3] / 255)
            dark = shades.mean() < DARK
            if np.isnan(panel.values[under]).any() or np.ptp(shades) > UNEVEN:
                page.fill(Box(x - half, y - 0.55 * em, 2 * half, 1.1 * em).corners, PAPER, 0.8)
                dark = False
            page.text(x, y, name, SMALL, align="center", colour=PAPER if dark else INK)

    def bars(self, panels: Sequence[Panel]) -> None:
        """Neighbours with one scale share a bar."""
        lines = [
            len(self.page.wrap(p.significance, self.width + self.page.em, TEST_SIZE))
            for p in panels
            if p.binary
        ]
        cells = zip(
            self.cells(self.page.row(BAR_ROW + 1 if max(lines, default=0) > 2 else BAR_ROW)),
            panels,
            strict=True,
        )
        for _, run in groupby(
            cells, lambda cell: cell[1].significance if cell[1].binary else (cell[1].scale, cell[1].label)
        ):
            boxes, alike = zip(*run, strict=True)
            draw_bar(self.page, boxes[0]._replace(width=boxes[-1].right - boxes[0].left), *alike)


def draw_view(page: Page, mapped: MappedStudy, panels: Sequence[Panel], surfaces: SurfaceRow) -> None:
    """Surfaces above their flat maps; a single panel has the two side by side."""
    if len(panels) > 1:
        grid = MapGrid(page, mapped, len(panels))
        grid.titles([panel.title for panel in panels])
        grid.surfaces(surfaces)
        grid.flats(panels)
        grid.bars(panels)
        return
    grid, aspect, em = MapGrid(page, mapped, 1), flat_aspect(mapped.template), page.em
    axis = grid.axis * em
    row = page.row(grid.axis + 1, min(max(aspect, 0.7), 1) * (0.4 if grid.has_axes else 0.36) * page.inner)
    left, right = row.inset(bottom=0.6 * em).split(2, 2 * em)
    grid.surfaces(surfaces, [left])
    box = right.inset(axis, 0.4 * em, 0.5 * em, axis).fitted(aspect)
    grid.flat(box, panels[0], True, True)
    page.text(
        box.centre,
        box.bottom + 2.3 * em,
        mapped.template.axis_labels[0],
        SMALL,
        align="center",
        room=box.width + 2 * em,
    )
    draw_bar(page, page.row(BAR_ROW), panels[0])
