"""Figures of what optimisation did: maps and landmarks before and after."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, nanmean
from carotidmap.core.manifest import ScanKey
from carotidmap.core.motions import rigid_fit, transform
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.camera import default_camera
from carotidmap.figures.geometry.shading import Lens, SurfaceRow, plain_picture
from carotidmap.figures.geometry.surfaces import surface, without_ragged_ends
from carotidmap.figures.geometry.traced import map_ends
from carotidmap.figures.group_panels import group_panels
from carotidmap.figures.pages.graph import colour_of
from carotidmap.figures.pages.grid import (
    MapGrid,
    draw_view,
)
from carotidmap.figures.pages.legends import draw_key, draw_scale_bar, name_open_ends
from carotidmap.figures.pages.maps import about_artery, about_people, camera_for
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.panels import GroupView, Look, Overlay, Panel, Shown
from carotidmap.figures.privacy import group_notes
from carotidmap.figures.request import Request
from carotidmap.figures.subject_panels import subject_panels, warp_panels
from carotidmap.study.initial import initial_shape

TESTS: dict[Overlay, str] = {"default": "Default test", "published": "Published test"}
MEASURED: tuple[Shown, Shown, Shown] = ("value", "value", "measured")
SOLID, TRANSLUCENT = (240, 232, 218, 255), (190, 208, 226, 90)
FACING = 0.25
"""A landmark is shown if its normal points at least this far toward the eye."""
LINES_ACROSS = 13


def scan_name(key: ScanKey) -> str:
    """Such as "P01 left, baseline"."""
    return ", ".join(filter(None, [str(key.artery), key.visit]))


def _compare(page: Page, request: Request, rows: Sequence[Sequence[Panel]], *notes: str) -> None:
    """A row of flat maps for each stage, every column on one scale; a single map's go side by side."""
    pairs = [pair for pair in zip(*rows, strict=True) if not pair[1].empty] or [(rows[0][0], rows[1][0])]
    scales = [
        replace(b.scale, low=min(a.scale.low, b.scale.low), high=max(a.scale.high, b.scale.high))
        for a, b in pairs
    ]
    before, after = (
        [replace(p, scale=scale) for p, scale in zip(row, scales, strict=True)]
        for row in zip(*pairs, strict=True)
    )
    names, stacked = list(request.stages), len(pairs) > 1
    grid = MapGrid(page, request.mapped, max(len(pairs), 2), named_rows=stacked)
    grid.titles([panel.title for panel in after] if stacked else names)
    if stacked:
        grid.flats(before, names[0], last=False)
    last = after if stacked else [*before, *after]
    grid.flats(last, names[1] if stacked else "")
    grid.bars(last)
    draw_key(page, [*before, *after], *notes)


def subject_before_after(page: Page, request: Request) -> None:
    """After Chen and Chiu 2016, Fig. 8."""
    view = replace(request.subject_view, shown=MEASURED)
    page.heading(
        f"{view.artery}: maps with and without optimisation", about_artery(request.mapped, view.artery)
    )
    rows = [subject_panels(stage, view) for stage in request.stages.values()]
    _compare(page, request, rows, "" if rows[1][2].empty else rows[1][2].caption)


def _test_looks(look: Look) -> dict[str, Look]:
    return {
        title: replace(look, overlay=overlay, style="black and white") for overlay, title in TESTS.items()
    }


def _with_tests(rows: list[list[Panel]], maps: int) -> list[list[Panel]]:
    """Drop the columns past the first `maps` whose test could not be run."""
    kept = [k < maps or all(p.binary for p in pair) for k, pair in enumerate(zip(*rows, strict=True))]
    return [[panel for panel, keep in zip(row, kept, strict=True) if keep] for row in rows]


def subject_tests(page: Page, request: Request) -> None:
    """After Fig. 9."""
    view = replace(request.subject_view, shown=MEASURED)
    looks = {"": replace(view.look, overlay="none"), **_test_looks(view.look)}
    page.heading(f"{view.artery}: change and its significance", about_artery(request.mapped, view.artery))
    rows = []
    for stage in request.stages.values():
        changes = {title: subject_panels(stage, replace(view, look=look))[2] for title, look in looks.items()}
        rows.append([replace(panel, title=title or panel.title) for title, panel in changes.items()])
    _compare(page, request, _with_tests(rows, 1), rows[1][0].caption)


def group_before_after(page: Page, request: Request) -> None:
    """After Fig. 11."""
    look, rows = request.view.look, []
    page.heading(request.result.description, about_people(request))
    for stage, result in zip(request.stages.values(), request.results, strict=True):
        panels = list(group_panels(stage, result, GroupView(("effect", "se"), replace(look, overlay="none"))))
        for title, tested in _test_looks(look).items():
            panels.append(
                replace(group_panels(stage, result, GroupView(("effect",), tested))[0], title=title)
            )
        rows.append(panels)
    _compare(
        page, request, _with_tests(rows, 2), *group_notes(request.mapped, request.result, published=True)
    )


def warp(page: Page, request: Request) -> None:
    mapped, view = request.mapped, request.subject_view
    scan = mapped.study.arteries[view.artery][-1]
    page.heading(f"{scan_name(mapped.keys[scan])}: what optimisation moved", "Compared with the initial map")
    panels = warp_panels(mapped, initial_shape(mapped, scan, request.monitor), scan, view.look)
    draw_view(page, mapped, panels, SurfaceRow(mapped, panels, camera_for(request, panels[0])))
    draw_key(page, panels, context=mapped.kind.words.context)


def correspondence(page: Page, request: Request) -> None:
    """After Fig. 7: an artery's first and last visits or, if it has only one, it and another artery."""
    mapped, template = request.mapped, request.mapped.template
    own = mapped.study.arteries[request.subject_view.artery]
    pair = (own[0], own[-1] if own[1:] else int(own[0] == 0))
    solid, translucent = (scan_name(mapped.keys[scan]) for scan in pair)
    page.heading("Matched landmarks", f"Solid: {solid} · Translucent: {translucent}")
    first, second = mapped.maps.shapes[list(pair)].astype(float)
    shared = 0 * without_ragged_ends(template, first + second)
    both, fit = np.isfinite(shared[:, 0]), rigid_fit(second, first)
    meshes: list[Mesh] = [surface(template, shape + shared) for shape in (first, transform(fit, second))]
    lens = Lens.holding(
        request.camera or default_camera(template, first), np.concatenate([m.vertices for m in meshes])
    )
    facing = (template.normals(first) @ lens.camera.axes[2] > FACING) | (not template.has_area)
    chosen = _spaced(lens.project(first), facing & both, (lens.extent[1] - lens.extent[0]) / LINES_ACROSS)
    initial = [initial_shape(mapped, scan, request.monitor) for scan in pair]
    stages = dict(zip(request.stages, (initial, [first, second]), strict=True))
    cells = page.row(6.4, min(lens.aspect, 1) * page.inner * 0.42).split(2, 2 * page.em)
    for cell, ink, (name, (start, end)) in zip(cells, request.stage_inks, stages.items(), strict=True):
        box = cell.inset(page.em, 2.9 * page.em, page.em, 3.5 * page.em).fitted(lens.aspect)
        ends, colour = np.stack([start, transform(fit, end)], 1), colour_of(ink)
        for mesh, tint in zip(meshes, (SOLID, TRANSLUCENT), strict=True):
            page.picture(box, partial(plain_picture, mesh, tint, lens))
        lines = box.place(lens.project(ends[chosen][np.isfinite(ends[chosen]).all((1, 2))]), lens.extent)
        page.lines(lines, colour, 0.8)
        page.dots(lines[:, 0], colour, 1.9)
        page.text(cell.centre, cell.top + 0.6 * page.em, page.lettered(name), bold=True, align="center")
        length = float(nanmean(np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)))
        page.text(
            cell.centre, cell.bottom - 0.9 * page.em, f"Mean distance {length:.2f} mm", SMALL, align="center"
        )
        if cell is cells[0]:
            draw_scale_bar(page, box._replace(top=box.top + 1.2 * page.em), lens.extent, page.margin)
        else:  # where no line runs past the ends
            name_open_ends(page, box, lens, map_ends(mapped, first + shared))
    draw_key(
        page,
        (),
        "Lines join a sample of the landmarks to their matches, after a rigid fit of the two surfaces",
    )


def _spaced(points: Floats, allowed: Mask, step: float) -> Ints:
    """Of the allowed points (N, 2), the nearest to each node of a square lattice."""
    candidates = np.flatnonzero(allowed)
    nodes = np.rint(points[candidates] / step)
    order = np.argsort(np.linalg.norm(points[candidates] / step - nodes, axis=1))
    return candidates[order[np.unique(nodes[order], axis=0, return_index=True)[1]]]
