"""A subject's and a group's surfaces and maps."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.camera import Camera, default_camera
from carotidmap.figures.geometry.shading import SurfaceRow
from carotidmap.figures.group_panels import group_panels
from carotidmap.figures.pages.grid import (
    draw_view,
)
from carotidmap.figures.pages.legends import draw_key
from carotidmap.figures.pages.page import Page
from carotidmap.figures.panels import GROUP_OVERLAYS, Panel
from carotidmap.figures.privacy import group_notes
from carotidmap.figures.request import Request
from carotidmap.findings.quantities import quantity
from carotidmap.study.model import MappedStudy

MOST_CLUSTERS = 4
"""Significant regions of a group map that are labelled."""
_SUBJECT_SURFACES: WeakKeyDictionary[Request, SurfaceRow] = WeakKeyDictionary()
"""A subject's figure and page show the same."""


def camera_for(request: Request, panel: Panel) -> Camera:
    """The requested camera, or one that faces what is significant, or else the largest values."""
    template, size = request.mapped.template, np.nan_to_num(np.abs(panel.values))
    wanted = panel.significant if _has_finding(panel) else size >= np.percentile(size, 95)
    normals = template.normals(panel.shape)
    middle = int((normals @ (size * wanted @ normals)).argmax())
    return request.camera or default_camera(template, panel.shape, middle)


def _has_finding(panel: Panel) -> bool:
    return panel.significant is not None and bool(panel.significant.any())


def _shown(panels: Sequence[Panel]) -> list[Panel]:
    return [panel for panel in panels if not panel.empty] or [panels[0]]


def visit_list(mapped: MappedStudy, scans: Sequence[int]) -> str:
    """Such as "Visits: baseline (2020-02-08), follow-up (2021-02-09)"."""
    records = [mapped.study.records[mapped.keys[i]] for i in scans]
    visits = ", ".join(f"{r.key.visit} ({r.date[:10]})".strip() if r.date else r.key.visit for r in records)
    return visits and f"{'Visits' if scans[1:] else 'Visit'}: {visits}"


def about_artery(mapped: MappedStudy, artery: Artery) -> str:
    """Its arm and visits, and whether it is drawn mirrored."""
    scans = mapped.study.arteries[artery]
    arm = mapped.study.records[mapped.keys[scans[0]]].group
    mirrored = np.linalg.det(mapped.maps.poses[scans[0]]) < 0
    parts = [arm and f"Arm: {arm}", visit_list(mapped, scans)]
    return " · ".join(filter(None, [*parts, "Maps drawn mirrored" if mirrored else ""]))


def subject_camera(request: Request) -> Camera:
    """The requested camera, or one that faces the largest change."""
    shown, landmark = _shown(request.subject_panels), request.change.largest
    if request.camera or landmark is None:
        return camera_for(request, next(filter(_has_finding, shown), shown[0]))
    return default_camera(request.mapped.template, shown[-1].shape, landmark)


def subject_maps(page: Page, request: Request, panels: Sequence[Panel]) -> None:
    """`request.subject_panels`, perhaps labelled, and their key."""
    mapped, shown = request.mapped, _shown(panels)
    single = len(mapped.study.arteries[request.subject_view.artery]) == 1
    if request not in _SUBJECT_SURFACES:
        _SUBJECT_SURFACES[request] = SurfaceRow(mapped, shown, subject_camera(request))
    draw_view(page, mapped, shown, _SUBJECT_SURFACES[request])
    notes = [panel.caption for panel in panels[: 1 if single else 3]]
    if shown[-1].title.startswith("Estimated"):
        notes.insert(0, "The estimate has the noise taken out")
    draw_key(page, shown, *notes, context=mapped.kind.words.context)


def subject(page: Page, request: Request) -> None:
    artery = request.subject_view.artery
    page.heading(str(artery), about_artery(request.mapped, artery))
    subject_maps(page, request, request.subject_panels)


def about_people(request: Request) -> str:
    result = request.result
    count = len(result.subjects)
    sizes = [f"{arm} n = {result.arms.count(arm)}" for arm in result.contrast.arms] or [f"n = {count}"]
    parts = [sentence(", ".join(sizes)) if result.contrast.arms else sizes[0]]
    if result.permutations:
        parts.append(f"{'All ' if result.exact else ''}{result.permutations:,} permutations")
    return " · ".join(parts)


def _with_clusters(request: Request, panel: Panel) -> Panel:
    """With the corrected p-value of each of the clearest significant regions, if the panel marks them."""
    if not request.choices.cluster_p or panel.significance != GROUP_OVERLAYS["default"]:
        return panel
    clusters, about = request.result.clusters[:MOST_CLUSTERS], quantity(request.mapped, "corrected_p")
    texts = [
        text if text.startswith("<") else f"= {text}"
        for text in map(about.format, clusters["corrected_p"].tolist())
    ]
    return replace(
        panel, labels=tuple((int(at), f"p {p}") for at, p in zip(clusters["landmark"], texts, strict=True))
    )


def group(page: Page, request: Request) -> None:
    mapped, result = request.mapped, request.result
    shown = [_with_clusters(request, panel) for panel in _shown(group_panels(mapped, result, request.view))]
    if mapped.settings.measure is None:
        page.heading("Shape variability", f"{len(mapped.keys)} scans")
    else:
        page.heading(result.description, about_people(request))
    lead = next((panel for panel in shown if panel.significant is not None), shown[0])
    draw_view(page, mapped, shown, SurfaceRow(mapped, shown, camera_for(request, lead)))
    published = any("published" in f"{panel.title} {panel.significance}".lower() for panel in shown)
    published |= request.view.look.overlay == "published"
    labelled = "A label gives the smallest corrected p-value of its region" if lead.labels else ""
    notes = labelled, "Surfaces are the mean shape", *group_notes(mapped, result, published)
    draw_key(page, shown, *notes, context=mapped.kind.words.context)
