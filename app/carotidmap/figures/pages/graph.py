"""Graphs on a page, with their axes and one legend."""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.text import true_minus
from carotidmap.figures.drawing.marks import INK, MUTED, RULE, Box
from carotidmap.figures.graphs import BAND_OPACITY, Graph, Ink, Marker, Series, round_ticks
from carotidmap.figures.pages.page import LEADING, SMALL, Page
from carotidmap.figures.scales import RUNS, SERIES
from carotidmap.findings.runs import RunInk

TICK = 0.3
"""Ems."""
NARROWEST = 21
"""Ems of width that a graph needs to stand beside another."""
CORNERS: dict[Marker, list[tuple[float, float]]] = {
    "■": [(-0.45, -0.45), (0.45, -0.45), (0.45, 0.45), (-0.45, 0.45)],
    "▲": [(0, -0.68), (0.6, 0.4), (-0.6, 0.4)],
    "◆": [(0, -0.62), (0.62, 0), (0, 0.62), (-0.62, 0)],
}
"""Of markers that cover about as much as a dot of diameter one."""
CROWD = 60
"""Points of a scatter beyond which they are drawn smaller."""


def colour_of(ink: Ink) -> str:
    if isinstance(ink, str):
        return {"text": INK, "muted": MUTED, "faint": RULE}[ink]
    if isinstance(ink, RunInk):
        return RUNS[ink.place % len(RUNS)]
    return SERIES[ink % len(SERIES)]


def number(value: float) -> str:
    """A tick label, with a true minus sign."""
    return true_minus(f"{round(value, 12) + 0.0:.7g}")


def draw_graphs(page: Page, graphs: Sequence[Graph]) -> None:
    """Side by side on a wide page, one above the other on a narrow one; then the names of their series."""
    count = len(graphs)
    if page.inner / count > NARROWEST * page.em:
        cells = page.row(2, 0.8 * min(page.inner / count, 75)).split(count, 1.5 * page.em)
    else:
        cells = [page.row(5.6, 0.36 * page.inner).inset(bottom=0.4 * page.em) for _ in graphs]
    for cell, graph in zip(cells, graphs, strict=True):
        title = page.lettered(graph.title) if count > 1 else graph.title
        page.text(cell.left, cell.top + 0.6 * page.em, title, bold=True, room=cell.width)
        draw_graph(page, cell.inset(top=2 * page.em), graph)
    draw_legend(page, [each for graph in graphs for each in graph.series])


def draw_legend(page: Page, series: Sequence[Series]) -> None:
    """Each name once, behind a sample of its line and its marker."""
    em, row, x = page.em, None, np.inf
    for name, each in {each.name: each for each in series if each.name}.items():
        length = 2 * em + page.measure(name, SMALL)
        if row is None or x + length > row.right:
            row, x = page.row(LEADING + 0.1), page.margin
        if each.line:
            page.lines([[(x, row.middle), (x + 1.6 * em, row.middle)]], colour_of(each.ink), 1.2)
        if each.dots:
            _draw_markers(page, np.array([[x + (0.8 if each.line else 1.3) * em, row.middle]]), each)
        page.text(x + 2 * em, row.middle, name, SMALL, room=row.right - x - 2 * em)
        x += length + 1.5 * em


def draw_x_axis(
    page: Page, box: Box, limits: tuple[float, float], names: Sequence[tuple[float, str]]
) -> None:
    """Along the foot of a box, with a tick and a name at each of some places."""
    em, places = page.em, [float(np.interp(x, limits, (box.left, box.right))) for x, _ in names]
    ticks = [[(x, box.bottom), (x, box.bottom + TICK * em)] for x in places]
    page.lines([[(box.left, box.bottom), (box.right, box.bottom)], *ticks], width=0.5)
    end = -np.inf
    for x, (_, name) in zip(places, names, strict=True):
        room = max(box.width / len(names), 4 * em)
        half = min(page.measure(name, SMALL), room) / 2
        if x - half > end:  # of two names that would touch, the second is left out
            page.text(min(x, page.width - half), box.bottom + em, name, SMALL, align="center", room=room)
            end = x + half + 0.2 * em


def draw_graph(page: Page, cell: Box, graph: Graph) -> None:
    """With its axes, but no title or legend."""
    em, extent = page.em, (*graph.x_limits, *graph.y_limits)
    heights = round_ticks(*graph.y_limits, min(int(cell.height / em / 2.6), 6))
    widest = max(page.measure(number(y), SMALL) for y in heights)
    named = max((page.measure(level.name, SMALL) for level in graph.levels), default=0)
    box = cell.inset(widest + 2.3 * em, 0, max(0.9 * em, named + 0.3 * em), 3.3 * em)
    if graph.crosshair:
        x, y = box.place(np.zeros(2), extent)
        page.lines([[(x, box.top), (x, box.bottom)], [(box.left, y), (box.right, y)]], RULE, 0.6)
    for level in (level for level in graph.levels if np.isfinite(level.y)):
        ends = box.place(np.c_[extent[:2], [level.y] * 2], extent)
        page.lines([ends], colour_of(level.ink), 0.6, round_ends=False, dashed=level.dashed)
        page.text(box.right + 0.3 * em, ends[0, 1], level.name, SMALL, colour=MUTED)
    for series in graph.series:
        _draw_series(page, box, extent, series)
    across = round_ticks(*graph.x_limits, min(int(box.width / em / 3.6), 6), graph.counts)
    draw_x_axis(page, box, graph.x_limits, graph.x_names or [(x, number(x)) for x in across])
    places = box.place(np.c_[heights, heights], extent)[:, 1]
    ticks = [[(box.left, y), (box.left - TICK * em, y)] for y in places]
    page.lines([[(box.left, box.top), (box.left, box.bottom)], *ticks], width=0.5)
    for y, value in zip(places, heights, strict=True):
        page.text(box.left - 0.55 * em, y, number(value), SMALL, align="right")
    page.text(box.centre, cell.bottom - 0.8 * em, graph.x_label, SMALL, room=box.width + em, align="center")
    room = box.height + 1.4 * em
    page.text(
        cell.left + 0.5 * em, box.middle, graph.y_label, SMALL, room=room, align="center", vertical=True
    )


def _draw_series(page: Page, box: Box, extent: Sequence[float], series: Series) -> None:
    colour, points = colour_of(series.ink), box.place(np.c_[series.x, series.y], extent)
    if series.band:
        low, high = (box.place(np.c_[series.x, y], extent) for y in series.band)
        outline = np.r_[low, high[::-1]]
        if np.isfinite(outline).all():
            page.fill(outline, colour, BAND_OPACITY)
    if series.bars:
        page.lines(np.stack([box.place(np.c_[series.x, y], extent) for y in series.bars], 1), colour, 0.7)
    if series.line:
        page.lines(np.stack([points[:-1], points[1:]], 1), colour, 0.6 if series.ink == "faint" else 1.0)
    if series.dots:
        _draw_markers(page, points, series)


def _draw_markers(page: Page, points: Floats, series: Series) -> None:
    size = 2.1 if series.band else 3.2 if series.line or len(series.x) > CROWD else 4.2  # as for `Page.dots`
    if series.marker not in CORNERS:
        page.dots(points, colour_of(series.ink), size)
        return
    for point in points[np.isfinite(points).all(1)]:
        page.fill(point + np.array(CORNERS[series.marker]) * size * page.em / 7, colour_of(series.ink))
