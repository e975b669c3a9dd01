"""A subject's and a group's surfaces and maps."""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.camera import Camera, default_camera
from carotidmap.figures.geometry.surfaces import landmark_normals
from carotidmap.figures.group_panels import group_panels
from carotidmap.figures.pages.grid import (
    draw_key,
    draw_view,
)
from carotidmap.figures.pages.page import Page
from carotidmap.figures.panels import Panel
from carotidmap.figures.request import Request
from carotidmap.figures.subject_panels import subject_panels
from carotidmap.study.model import MappedStudy

BEFORE, AFTER = "#2f6db5", "#d4541e"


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
    if context := request.mapped.kind.words.context:
        notes.append(f"Plain grey: {context}")
    draw_key(page, shown, *notes)


def subject(page: Page, request: Request) -> None:
    artery = request.subject_view.artery
    page.heading(str(artery), about_artery(request.mapped, artery))
    subject_maps(page, request)


def about_people(request: Request) -> str:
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
        page.heading(result.description, about_people(request))
    lead = next((panel for panel in shown if panel.significant is not None), shown[0])
    draw_view(page, mapped, shown, camera_for(request, lead))
    draw_key(page, shown, "Surfaces are the mean shape", *(result.notes if mapped.settings.measure else ()))
