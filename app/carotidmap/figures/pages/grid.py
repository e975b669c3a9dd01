"""Columns of maps on a page: titles, 3D surfaces, flat maps, colour bars and the key."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
from PIL import Image

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.template import Template
from carotidmap.core.text import true_minus
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.geometry.flat import flat_map
from carotidmap.figures.geometry.shading import Lens, panel_picture
from carotidmap.figures.geometry.surfaces import surface
from carotidmap.figures.geometry.traced import context_mesh
from carotidmap.figures.pages.page import SMALL, Box, Page
from carotidmap.figures.panels import Panel
from carotidmap.figures.saving import INK, MUTED
from carotidmap.figures.scales import lightness, round_up
from carotidmap.study.model import MappedStudy

FINEST = 1400
"""Pixels along a flat map. A larger one is enlarged from this."""
AXIS = 3.4
"""Ems beside or below a map for an axis's numbers and label."""


def number(value: float) -> str:
    """A tick label, with a true minus sign."""
    return true_minus(f"{value + 0.0:.4g}")


def flat_aspect(template: Template) -> float:
    left, right, bottom, top = flat_map(template).extent
    return (top - bottom) / (right - left)


def _flat_picture(template: Template, panel: Panel, width: int, height: int) -> Image.Image:
    return Image.fromarray(flat_map(template, min(max(width, height), FINEST)).image(panel)[::-1])


def _strip(colours: Ints, width: int, height: int) -> Image.Image:
    return Image.fromarray(np.array(colours, np.uint8)[None])


def swatch(page: Page, box: Box, colours: Ints) -> None:
    """Fill a box with RGBA colours (n, 4), from left to right."""
    page.picture(box, partial(_strip, colours))


def draw_flat(page: Page, box: Box, template: Template, panel: Panel) -> None:
    """A flat map that fills its box, with its border and its outline."""
    flat, thin = flat_map(template), min(box.width / page.em / 14, 1)
    page.picture(box, partial(_flat_picture, template, panel))
    page.lines(box.place(flat.border, flat.extent), INK, 0.2 + 0.2 * thin, capstyle="butt")
    outline = box.place(flat.outline(panel.outlined), flat.extent)
    page.lines(outline, "white", 1.5 * thin)
    page.lines(outline, "black", 0.75 * thin)


def draw_bar(page: Page, box: Box, *panels: Panel) -> None:
    """A colour bar with its numbers and label; in a black and white map, the key to those two."""
    em, panel, scale = page.em, panels[0], panels[0].scale
    width = min(box.width - 2 * em, 17 * em)
    bar = Box(box.centre - width / 2, box.top + 0.3 * em, width, 0.65 * em)
    if panel.binary:
        square = Box(box.centre - 3.2 * em, bar.top - 0.1 * em, 0.85 * em, 0.85 * em)
        for word, shade in (("Yes", 255), ("No", 0)):
            swatch(page, square, np.array([[shade] * 3 + [255]]))
            page.frame(square)
            page.text(square.right + 0.35 * em, square.top + square.height / 2, word, SMALL)
            square = square._replace(left=square.left + 3.7 * em)
        for k, line in enumerate(page.wrap(panel.significance, box.width + em, 0.8)[:3]):
            page.text(box.centre, bar.bottom + (1.05 + k) * em, line, 0.8, ha="center", room=box.width + em)
        return
    swatch(page, bar, scale.table)
    page.frame(bar, width=0.3)
    ticks = scale.ticks
    if (
        len(ticks) > 2
        and (len(ticks) - 1) * (page.measure(max(map(number, ticks), key=len), SMALL) + 0.4 * em) > width
    ):
        ticks = ticks[:: len(ticks) - 1]
    places = bar.left + width * scale.position(ticks)
    page.lines([[(x, bar.bottom), (x, bar.bottom + 0.25 * em)] for x in places], width=0.4)
    reach = scale.position(np.concatenate([each.values for each in panels]))
    beyond = {scale.low: "≤ " * bool((reach < -0.02).any()), scale.high: "≥ " * bool((reach > 1.02).any())}
    for x, tick in zip(places, ticks, strict=True):
        label = beyond.get(tick, "") + number(tick)
        half = page.measure(label, SMALL) / 2 - 0.4 * em
        page.text(
            np.clip(x, box.left + half, box.right - half), bar.bottom + 0.9 * em, label, SMALL, ha="center"
        )
    page.text(box.centre, bar.bottom + 2.15 * em, panel.label, SMALL, ha="center", room=box.width + em / 2)


def draw_key(page: Page, panels: Sequence[Panel], *notes: str) -> None:
    """Take rows to say what the marks on the maps mean, and then the notes."""
    marked = [(p, p.significant.any()) for p in panels if p.significant is not None and not p.binary]
    nowhere = "" if any(found for _, found in marked) else "; nowhere here"
    words = {"outline": "Outlined", "fade": "In full colour"}
    marks = [
        f"{words[p.style]}: {p.significance[:1].lower()}{p.significance[1:]}{nowhere}" for p, _ in marked
    ]
    if any(np.isnan(panel.values).any() for panel in panels):
        marks.append("Hatched grey: no data")
    sentences = [f"{text.rstrip('.')}." for text in dict.fromkeys([*marks, *notes]) if text]
    page.row(0.3 * bool(sentences))
    page.paragraph(" ".join(sentences), most=8)


def draw_scale_bar(page: Page, box: Box, extent: Sequence[float], left: float) -> None:
    """A round length, at the foot of a box that shows `extent` in mm, starting at `left`."""
    length = round_up((extent[1] - extent[0]) / 7, (1, 2, 5, 10))
    right = left + length * box.width / (extent[1] - extent[0])
    page.lines([[(left, box.bottom), (right, box.bottom)]], width=1, capstyle="butt")
    page.text(left, box.bottom - 0.8 * page.em, f"{length:g} mm", SMALL)


class MapGrid:
    """Each method draws one row of the page, a panel in each column."""

    def __init__(
        self, page: Page, mapped: MappedStudy, columns: int, named_rows: bool = False, gap: float = 1.3
    ) -> None:
        self.page, self.mapped, self.template = page, mapped, mapped.template
        self.has_axes = bool(self.template.axis_labels[0])
        self._gutter = (AXIS * self.has_axes + 1.8 * named_rows) * page.em
        self._columns, self._gap = columns, gap * page.em
        self.width = self.cells(page.row())[0].width

    def cells(self, row: Box) -> list[Box]:
        return row.inset(self._gutter).split(self._columns, self._gap)

    def titles(self, titles: Sequence[str]) -> None:
        for box, title in zip(self.cells(self.page.row(1.7)), titles, strict=True):
            self.page.text(
                box.centre,
                box.top + 0.6 * self.page.em,
                title,
                bold=True,
                ha="center",
                room=box.width + self.page.em / 2,
            )

    def surfaces(self, panels: Sequence[Panel], camera: Camera, boxes: Sequence[Box] = ()) -> None:
        """All at one scale, in a row of their own unless `boxes` are given."""
        page, em = self.page, self.page.em
        contexts = {scan: context_mesh(self.mapped, scan) for scan in {panel.scan for panel in panels}}
        meshes = [surface(self.template, panel.shape) for panel in panels]
        points = [mesh.vertices for mesh in (*meshes, *contexts.values()) if mesh]
        lens, labelled = Lens.holding(camera, np.concatenate(points)), 1.2 * self.has_axes
        boxes = boxes or self.cells(
            page.row(2 * labelled + 1.5 * (not labelled), min(lens.aspect * self.width, 0.34 * page.inner))
        )
        for cell, panel in zip(boxes, panels, strict=True):
            box = cell.inset(top=labelled * em, bottom=(labelled or 1.5) * em).fitted(lens.aspect)
            pen = 0.085 * em / box.width
            page.picture(box, partial(panel_picture, self.template, panel, contexts[panel.scan], lens, pen))
            if cell is boxes[0]:
                foot = box._replace(top=cell.bottom - 0.3 * em - box.height)
                draw_scale_bar(page, foot, lens.extent, page.margin if self.has_axes else cell.left)
                self._name_branches(box, lens, self.template.open_ends(panel.shape, contexts[panel.scan]))

    def _name_branches(self, box: Box, lens: Lens, ends: dict[str, Floats]) -> None:
        """Just past each vessel's end, while the artery is seen upright and the names stay apart."""
        places = {name: box.place(lens.project(ring), lens.extent) for name, ring in ends.items()}
        em, middles = self.page.em, {name: at[:, 0].mean() for name, at in places.items()}
        for name, at in places.items() if lens.camera.axes[1, 2] > 0.8 else ():
            if name != "ECA" or abs(middles[name] - middles.get("ICA", -np.inf)) > 2.1 * em:
                y = at[:, 1].max() + 0.75 * em if name == "CCA" else at[:, 1].min() - 0.7 * em
                self.page.text(middles[name], y, name, SMALL, ha="center", color=MUTED)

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
            ha="center",
            rotation=90,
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
                ha="center",
                room=below.width,
            )
        elif last:
            page.row(0.7)

    def flat(self, box: Box, panel: Panel, first: bool, numbered: bool) -> None:
        """One map with its axes; the `first` of a row has the vertical one's numbers, and the anatomy."""
        page, em, extent = self.page, self.page.em, flat_map(self.template).extent
        draw_flat(page, box, self.template, panel)
        if not self.has_axes:
            return
        step = round_up(2.4 * em * (extent[1] - extent[0]) / box.width, (1, 2, 5, 10))
        across, up = (
            step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
            for low, high in (extent[:2], extent[2:])
        )
        xs, ys = box.place(np.c_[across, across], extent)[:, 0], box.place(np.c_[up, up], extent)[:, 1]
        ticks = [[(x, box.bottom), (x, box.bottom + 0.3 * em)] for x in xs]
        ticks += [[(box.left, y), (box.left - 0.3 * em, y)] for y in ys[first | (up <= 0)]]
        page.lines(ticks + [[(box.left, box.top), (box.left, box.bottom)]] * first, width=0.4)
        for x, value in zip(xs, across, strict=True) if numbered else ():
            page.text(min(x, page.width - 0.7 * em), box.bottom + em, number(value), SMALL, ha="center")
        if first:
            for y, value in zip(ys, up, strict=True):
                page.text(box.left - 0.5 * em, y, number(value), SMALL, ha="right")
            label = self.template.axis_labels[1]
            label = label if page.measure(label, SMALL) < box.height + em else label.rpartition(", ")[2]
            page.text(box.left - 2.9 * em, box.top + box.height / 2, label, SMALL, ha="center", rotation=90)
            self._name_anatomy(box, panel)

    def _name_anatomy(self, box: Box, panel: Panel) -> None:
        page, em, flat = self.page, self.page.em, flat_map(self.template)
        fork, colours = box.place(np.zeros(2), flat.extent), panel.colours
        landmarks = box.place(self.template.flat, flat.extent)
        for name, place in self.template.labels:
            x, y = box.place(np.array(place), flat.extent)
            if (
                name not in self.template.pinned_labels and flat.landmark_at(*place) is None
            ):  # in the notch of the L
                short = page.measure(name, SMALL) > fork[0] - box.left - 0.6 * em
                page.text(x, fork[1] - 0.7 * em, name.split()[0] if short else name, SMALL, ha="center")
                continue
            if name in self.template.pinned_labels:
                page.dots((x, y), "white", 3.4)
                page.dots((x, y), INK, 2.2)
                x, y = x + em, y + 0.55 * em
            y = np.clip(y, box.top + 0.7 * em, box.bottom - 0.7 * em)
            distance = np.hypot(*((landmarks - [x, y]) / [em, 0.4 * em]).T)
            dark = lightness(colours[distance <= max(distance.min(), 1), :3] / 255).mean() < 56
            page.text(x, y, name, SMALL, ha="center", color="white" if dark else INK)

    def bars(self, panels: Sequence[Panel]) -> None:
        """Neighbours with one scale share a bar."""
        lines = [
            len(self.page.wrap(p.significance, self.width + self.page.em, 0.8)) for p in panels if p.binary
        ]
        cells = zip(self.cells(self.page.row(3.8 + (max(lines, default=0) > 2))), panels, strict=True)
        for _, run in groupby(
            cells, lambda cell: cell[1].significance if cell[1].binary else (cell[1].scale, cell[1].label)
        ):
            boxes, alike = zip(*run, strict=True)
            draw_bar(self.page, boxes[0]._replace(width=boxes[-1].right - boxes[0].left), *alike)


def draw_view(page: Page, mapped: MappedStudy, panels: Sequence[Panel], camera: Camera) -> None:
    """Surfaces above their flat maps; a single panel has the two side by side."""
    if len(panels) > 1:
        grid = MapGrid(page, mapped, len(panels))
        grid.titles([panel.title for panel in panels])
        grid.surfaces(panels, camera)
        grid.flats(panels)
        grid.bars(panels)
        return
    grid, aspect, em = MapGrid(page, mapped, 1), flat_aspect(mapped.template), page.em
    axis = AXIS * em * grid.has_axes
    row = page.row(
        AXIS * grid.has_axes + 1, min(max(aspect, 0.7), 1) * (0.4 if grid.has_axes else 0.36) * page.inner
    )
    left, right = row.inset(bottom=0.6 * em).split(2, 2 * em)
    grid.surfaces(panels, camera, [left])
    box = right.inset(axis, 0.4 * em, 0.5 * em, axis).fitted(aspect)
    grid.flat(box, panels[0], True, True)
    page.text(
        box.centre,
        box.bottom + 2.3 * em,
        mapped.template.axis_labels[0],
        SMALL,
        ha="center",
        room=box.width + 2 * em,
    )
    draw_bar(page, page.row(3.8), panels[0])
