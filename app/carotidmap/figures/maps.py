"""Figures that are made of maps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, known_mean, transform
from carotidmap.core.manifest import Artery
from carotidmap.core.tracing import Mesh
from carotidmap.figures.camera import Camera, default_camera
from carotidmap.figures.grid import (
    MapGrid,
    draw_bar,
    draw_flat,
    draw_key,
    draw_scale_bar,
    draw_view,
    flat_aspect,
)
from carotidmap.figures.meshes import landmark_normals, surface
from carotidmap.figures.page import SMALL, Page
from carotidmap.figures.panels import (
    GroupView,
    Look,
    Overlay,
    Panel,
    SubjectView,
    group_panels,
    sentence,
    subject_panels,
    visit_panel,
    warp_panels,
)
from carotidmap.figures.request import Request, initial_shape
from carotidmap.figures.saving import MUTED
from carotidmap.figures.shading import Lens, plain_picture
from carotidmap.layers.geometry import best_rotation, rigid
from carotidmap.study.contrasts import arm_of, arms
from carotidmap.study.model import MappedStudy

BEFORE, AFTER = "#2f6db5", "#d4541e"
TESTS: dict[Overlay, str] = {"default": "Default test", "published": "Published test"}


def camera_for(request: Request, panel: Panel) -> Camera:
    """The requested camera, or one that faces what is significant, or else the largest values."""
    template, size = request.mapped.template, np.nan_to_num(np.abs(panel.values))
    wanted = panel.significant if _has_finding(panel) else size >= np.percentile(size, 95)
    normals = landmark_normals(template, panel.shape)
    middle = int((normals @ (size * wanted @ normals)).argmax())
    return request.camera or default_camera(template, panel.shape, middle)


def _has_finding(panel: Panel) -> bool:
    return panel.significant is not None and bool(panel.significant.any())


def _shown(panels: Sequence[Panel]) -> list[Panel]:
    return [panel for panel in panels if not panel.empty] or [panels[0]]


def about_artery(mapped: MappedStudy, artery: Artery) -> str:
    """Its arm and visits, and whether it is drawn mirrored."""
    scans = mapped.study.arteries[artery]
    records = [mapped.study.records[mapped.keys[i]] for i in scans]
    visits = ", ".join(f"{r.key.visit} {r.date[:10]}".strip() for r in records)
    mirrored = np.linalg.det(mapped.maps.poses[scans[0]]) < 0
    parts = [
        records[0].group and f"Arm: {records[0].group}",
        visits and f"{'Visits' if scans[1:] else 'Visit'}: {visits}",
    ]
    return " · ".join(filter(None, [*parts, "Drawn mirrored" * bool(mirrored)]))


def subject_maps(page: Page, request: Request) -> None:
    """The subject's view and its key, with no heading."""
    panels = subject_panels(request.mapped, request.subject_view)
    shown, single = _shown(panels), len(request.mapped.study.arteries[request.subject_view.artery]) == 1
    draw_view(page, request.mapped, shown, camera_for(request, next(filter(_has_finding, shown), shown[0])))
    notes = [panel.caption for panel in panels[: 1 if single else 3]]
    draw_key(
        page, shown, *notes, "Plain grey: wall beyond the map" * (request.mapped.template.name == "carotid")
    )


def subject(page: Page, request: Request) -> None:
    artery = request.subject_view.artery
    page.heading(str(artery), about_artery(request.mapped, artery))
    subject_maps(page, request)


def _people(request: Request) -> str:
    result = request.result
    count = len(result.subjects)
    sizes = [f"{arm} n = {result.arms.count(arm)}" for arm in result.contrast.arms] or [f"n = {count}"]
    tested = f"{'All ' * result.exact}{result.permutations:,} permutations" * bool(result.permutations)
    return "  ·  ".join(
        filter(None, [sentence(", ".join(sizes)) if result.contrast.arms else sizes[0], tested])
    )


def group(page: Page, request: Request) -> None:
    mapped, result = request.mapped, request.result
    shown = _shown(group_panels(mapped, result, request.view))
    if mapped.settings.measure is None:
        page.heading("Shape variability", f"{len(mapped.keys)} scans")
    else:
        page.heading(result.description, _people(request))
    lead = next((panel for panel in shown if panel.significant is not None), shown[0])
    draw_view(page, mapped, shown, camera_for(request, lead))
    draw_key(page, shown, "Surfaces are the mean shape", *(result.notes if mapped.settings.measure else ()))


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
    grid.flats(last, names[1] * stacked)
    grid.bars(last)
    draw_key(page, [*before, *after], *notes)


def subject_before_after(page: Page, request: Request) -> None:
    """After Chen and Chiu 2016, Fig. 8."""
    view = request.subject_view
    page.heading(
        f"{view.artery}: maps before and after optimisation", about_artery(request.mapped, view.artery)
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
    view = replace(request.subject_view, shown=("value", "value", "value"))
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
    page.heading(request.result.description, _people(request))
    for stage, result in zip(request.stages.values(), request.results, strict=True):
        panels = list(group_panels(stage, result, GroupView(("effect", "se"), replace(look, overlay="none"))))
        for title, tested in _test_looks(look).items():
            panels.append(
                replace(group_panels(stage, result, GroupView(("effect",), tested))[0], title=title)
            )
        rows.append(panels)
    _compare(page, request, _with_tests(rows, 2), *request.result.notes)


def warp(page: Page, request: Request) -> None:
    mapped, view = request.mapped, request.subject_view
    scan = mapped.study.arteries[view.artery][-1]
    page.heading(f"{mapped.keys[scan]}: what optimisation moved", "Compared with the initial map")
    panels = warp_panels(mapped, initial_shape(mapped, scan, request.monitor), scan, view.look)
    draw_view(page, mapped, panels, camera_for(request, panels[0]))
    draw_key(page, panels)


def correspondence(page: Page, request: Request) -> None:
    """After Fig. 7: an artery's first and last visits or, if it has only one, it and another artery."""
    mapped, template = request.mapped, request.mapped.template
    own = mapped.study.arteries[request.subject_view.artery]
    pair = (own[0], own[-1] if own[1:] else int(own[0] == 0))
    page.heading(
        "Matched landmarks", f"Solid: {mapped.keys[pair[0]]}  ·  Translucent: {mapped.keys[pair[1]]}"
    )
    first, second = mapped.maps.shapes[list(pair)].astype(float)
    both = np.isfinite(first + second)[:, 0]
    goal, source = first[both], second[both]
    fit = np.eye(4)
    if both.any():
        fit = rigid(
            best_rotation((goal - goal.mean(0)).T @ (source - source.mean(0))), source.mean(0), goal.mean(0)
        )
    meshes: list[Mesh] = [surface(template, first), surface(template, transform(fit, second))]
    lens = Lens.holding(
        request.camera or default_camera(template, first), np.concatenate([m.vertices for m in meshes])
    )
    facing = (landmark_normals(template, first) @ lens.camera.axes[2] > 0.25) | (template.name == "curve")
    chosen = _spaced(lens.project(first), facing & both, (lens.extent[1] - lens.extent[0]) / 13)
    initial = [initial_shape(mapped, scan, request.monitor) for scan in pair]
    stages = dict(zip(request.stages, (initial, [first, second]), strict=True))
    row = page.row(4.6, min(lens.aspect, 1) * page.inner * 0.42)
    for cell, colour, (name, (start, end)) in zip(
        row.split(2, 2 * page.em), (BEFORE, AFTER), stages.items(), strict=True
    ):
        box, ends = (
            cell.inset(top=1.9 * page.em, bottom=2.7 * page.em).fitted(lens.aspect),
            np.stack([start, transform(fit, end)], 1),
        )
        for mesh, tint in zip(meshes, ((240, 232, 218, 255), (190, 208, 226, 90)), strict=True):
            page.picture(box, partial(plain_picture, mesh, tint, lens))
        lines = box.place(lens.project(ends[chosen][np.isfinite(ends[chosen]).all((1, 2))]), lens.extent)
        page.lines(lines, colour, 0.8)
        page.dots(lines[:, 0], colour, 1.9)
        page.text(cell.centre, cell.top + 0.6 * page.em, name, bold=True, ha="center")
        length = float(known_mean(np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)))
        page.text(
            cell.centre, cell.bottom - 0.9 * page.em, f"Mean distance {length:.2f} mm", SMALL, ha="center"
        )
        if colour == BEFORE:
            draw_scale_bar(page, box._replace(top=box.top + 1.2 * page.em), lens.extent, page.margin)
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


def sheet_panels(request: Request) -> dict[Artery, Panel]:
    """Each artery's map of the group's outcome, all on one scale, arm by arm."""
    mapped, contrast, look = request.mapped, request.result.contrast, request.view.look
    arm, order, panels = arm_of(mapped), (*arms(mapped), ""), {}
    for artery in sorted(mapped.study.arteries, key=lambda artery: order.index(arm.get(artery.subject, ""))):
        visits = (contrast.visits[0], contrast.visits[-1]) if contrast.visits else None
        if contrast.outcome == "value":
            panels[artery] = visit_panel(mapped, artery, contrast.visits[0], look)
        else:
            panels[artery] = subject_panels(
                mapped, SubjectView(artery, visits, contrast.outcome == "rate", look=look)
            )[2]
    first, values = next(iter(panels.values())), np.stack([panel.values for panel in panels.values()])
    scale = (look.signed if first.scale.diverging else look.rising)(first.scale.key, values)
    return {artery: replace(panel, scale=scale) for artery, panel in panels.items()}


def sheet(page: Page, request: Request) -> None:
    mapped, panels, em = request.mapped, sheet_panels(request), page.em
    arm, aspect = arm_of(mapped), flat_aspect(mapped.template)
    groups = [(name, list(run)) for name, run in groupby(panels, lambda artery: arm.get(artery.subject, ""))]
    most = max(len(run) for _, run in groups)
    columns = min(
        max(round(page.inner / em / 11), int(np.ceil(np.sqrt(len(panels) * (aspect + 0.35))))), max(most, 3)
    )
    columns = max(-(-most // -(-most // columns)), min(columns, 3))  # no more than fill the rows evenly
    size = min(SMALL, page.inner / columns / em / 5.5)
    gap, first = 0.9 * size * em, next(iter(panels.values()))
    width = page.row().split(columns, gap)[0].width
    described = replace(request.result.contrast, arms=(), covariate="", adjust=()).describe(mapped)
    page.heading(
        sentence(described.removeprefix("Mean ")) if mapped.settings.measure else first.quantity.label
    )
    for name, run in groups:
        if len(groups) > 1:
            page.paragraph(f"{sentence(name) or 'No arm'} ({len(run)})", 1, MUTED, bold=True, most=1)
        for start in range(0, len(run), columns):
            row = page.row(2.3 * size, width * aspect, grows=False)
            for cell, artery in zip(row.split(columns, gap), run[start : start + columns], strict=False):
                box = cell.inset(top=1.5 * size * em, bottom=0.8 * size * em).fitted(aspect)
                draw_flat(page, box, mapped.template, panels[artery])
                page.text(
                    box.centre,
                    box.top - 0.75 * size * em,
                    str(artery),
                    size,
                    ha="center",
                    room=cell.width + gap / 2,
                )
    page.row(0.4)
    marked = next((panel for panel in panels.values() if panel.significant is not None), first)
    draw_bar(page, page.row(3.8), marked, *panels.values())
    draw_key(page, list(panels.values()), marked.caption * (marked.significant is not None))
