"""Figures of the shape model: its modes, and each artery's place along them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from carotidmap.core.text import counted, true_minus
from carotidmap.figures.drawing.marks import Box
from carotidmap.figures.geometry.camera import default_camera
from carotidmap.figures.geometry.shading import Lens, SurfaceRow
from carotidmap.figures.geometry.traced import map_ends
from carotidmap.figures.graphs import Graph, Series
from carotidmap.figures.pages.graph import draw_graphs
from carotidmap.figures.pages.legends import BAR_ROW, draw_bar, draw_scale_bar, name_open_ends
from carotidmap.figures.pages.page import Page
from carotidmap.figures.panels import Panel
from carotidmap.figures.request import Request
from carotidmap.figures.shape_panels import DOTS, SHOWN_SDS, mode_name, score_graph, shape_panel
from carotidmap.findings.shape_scores import MODES, study_model

NARROWEST, MOST_COLUMNS = 11, 4
"""Ems of width for each mode, and how many are drawn at most."""
REMOVED = "Position, turn and size are removed first"


def _about(request: Request) -> str:
    keys = request.mapped.keys
    return (
        f"{counted(len(keys), 'scan')} of {counted(len({key.subject for key in keys}), 'person', 'people')}"
    )


def mode_lens(request: Request, modes: Sequence[int]) -> Lens:
    """Holds the shapes at both ends of some modes."""
    model = study_model(request.mapped)
    ends = [model.shape(mode, sds) for mode in modes for sds in (-SHOWN_SDS, SHOWN_SDS)]
    camera = request.camera or default_camera(request.mapped.template, model.mean)
    return Lens.holding(camera, np.concatenate(ends))


def draw_shape(page: Page, cell: Box, request: Request, panel: Panel, lens: Lens, named: bool) -> None:
    """A `shape_panel`. If it is `named`, with the names of its ends and a scale bar."""
    em = page.em
    box = cell.inset(em, 1.4 * em, em, 1.4 * em).fitted(lens.aspect)
    row = SurfaceRow(request.mapped, [panel], lens.camera)
    row.lens, row.contexts = lens, {None: None}  # the unmapped wall is not in the model
    page.picture(box, partial(row.picture, 0, 0.085 * em / box.width))
    if named:
        name_open_ends(page, box, lens, map_ends(request.mapped, panel.shape))
        draw_scale_bar(page, box._replace(top=cell.bottom - box.height), lens.extent, page.margin)


def modes(page: Page, request: Request) -> None:
    """A column for each of the first modes, with the mean shape moved either way along it."""
    mapped, em = request.mapped, page.em
    model = study_model(mapped)
    count = int(np.clip(page.inner // (NARROWEST * em), 1, min(MOST_COLUMNS, len(model.shares))))
    lens = mode_lens(request, range(count))
    page.heading("Modes of shape", _about(request))

    def cells(row: Box) -> list[Box]:
        return row.inset(2 * em).split(count, em)

    for mode, cell in enumerate(cells(page.row(1.5))):
        title = page.lettered(mode_name(model, mode))
        page.text(cell.centre, cell.middle, title, bold=True, align="center", room=cell.width)
    for sds in (-SHOWN_SDS, SHOWN_SDS):
        row = page.row(2.8, min(lens.aspect, 1.2) * cell.width)
        name = true_minus(f"{sds:+} SD")
        page.text(row.left + 0.5 * em, row.middle, name, bold=True, align="center", vertical=True)
        panels = [shape_panel(mapped, model.shape(mode, sds), request.view.look) for mode in range(count)]
        for panel, cell in zip(panels, cells(row), strict=True):
            draw_shape(page, cell, request, panel, lens, named=sds > 0 and panel is panels[0])
    draw_bar(page, page.row(BAR_ROW), *panels)
    page.footnote("Percentages are shares of the variance", REMOVED)


def scores(page: Page, request: Request) -> None:
    """The scatter of arteries by arm, and how the variance is shared among the modes."""
    mapped = request.mapped
    shares = 100 * study_model(mapped).shares[:MODES]
    series = Series(np.arange(len(shares)) + 1.0, shares, "muted", dots=True)
    scree = Graph("Variance", "Mode", "Share of the variance (%)", (series,), counts=True, from_zero=True)
    page.heading("Shape scores", _about(request))
    draw_graphs(page, [score_graph(mapped, request.shape_modes), scree])
    page.footnote(DOTS, REMOVED)
