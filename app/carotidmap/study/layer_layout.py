"""Lays the scans of a layer study out on a disk, a sphere or a closed curve."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.correspondence import Registration
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.geometry import face_areas
from carotidmap.core.manifest import Artery, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.surface import THICKNESS, MappedSurface
from carotidmap.core.text import first_few
from carotidmap.core.tracing import Tracing
from carotidmap.layers.alignment import Alignment, align, fit
from carotidmap.layers.charts import Layer
from carotidmap.layers.compass import compass_of
from carotidmap.layers.curve import CurveTemplate
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.scan import DOMAIN_WORDS, LayerScan, layer_scan
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.layers.template import LayerTemplate
from carotidmap.layers.thickness import star_shaped
from carotidmap.layers.visit_registration import RegisteredVisits, add_visit, register_visits, single_visit
from carotidmap.study.model import Layout, Study
from carotidmap.study.settings import Settings

NOISE, RESOLUTION = 0.3, 100.0
"""σ and r̄ of λcut = (σ/r̄)², as in Shi et al. 2007."""
TEMPLATES: dict[str, type[LayerTemplate]] = {
    "disk": DiskTemplate,
    "sphere": SphereTemplate,
    "curve": CurveTemplate,
}
PIXELS_PER_VERTEX = 12
SCAN_PIXELS, STUDY_PIXELS = (2**14, 2**19), (2**19, 2**24)
"""Bounds on one chart's pixels, and on a study's: a few scans can afford fine charts, hundreds cannot."""
UNLIKE = 3.0  # times the median misfit
UNMEASURED = 0.1  # share of a scan without thickness that is worth a flag
LANDMARKS = (600, 2500, 10_000)  # tried in turn when no number is given
SPANNED = 0.9  # of a surface's area: landmarks whose triangles span less are too few


def build_scan(record: ScanRecord, tracings: tuple[Tracing, ...]) -> LayerScan:
    """Check, mend, average and parameterise one scan's surfaces."""
    return replace(layer_scan(record.key, tracings), space=tracings[0].space)


def lay_out(
    study: Study, settings: Settings, previous: Layout | None, monitor: Monitor, frozen: bool = False
) -> Layout:
    """Align the scans' maps and chart them. If `frozen`, `previous` stays as it is and new scans join it."""
    if settings.thickness == "in-plane":
        raise InputError("in-plane thickness is for carotids; a layer's is radial, normal or closest")
    if previous and _still_valid(previous, study, settings):
        return previous
    fixed = previous if frozen else None
    scans = tuple(cast(LayerScan, study.scans[key]) for key in study.keys)
    domain = _domain(scans, cast(Sequence[LayerScan], fixed.scans) if fixed else (), settings.master_surface)
    prepare = partial(_layer, settings.master_surface, _mirrored_side(study, fixed))
    layers = dict(zip(study.keys, for_each(prepare, scans, "Parameterising", monitor), strict=True))
    groups = [[key] for key in study.keys]
    if settings.method == "paired":
        groups = [[study.keys[i] for i in visits] for visits in study.arteries.values()]

    if fixed:
        template, definition, notices = cast(LayerTemplate, fixed.template), fixed.thickness, [*fixed.notices]
        surfaces, registrations, groups = _keep(template, fixed, layers, groups)
    else:
        template, coarseness = _template(domain, list(layers.values()), settings.landmarks)
        definition, notices = _definition(layers, settings.thickness)
        notices += coarseness
        surfaces, registrations = {}, {}

    visits = [[layers[key] for key in keys] for keys in groups]
    gathered = for_each(partial(_gather, template), visits, "Outlining and registering", monitor)
    outlines = [outline for _, _, outline in gathered]
    fits = _fit_to(template, fixed, outlines) if fixed else align(template.sketch, outlines, monitor)
    jobs = [(organ, found) for (organ, _, _), found in zip(gathered, fits, strict=True)]
    charted = for_each(partial(_chart, definition), jobs, "Mapping", monitor)

    flags = dict(fixed.flags) if fixed else {}
    for keys, (_, registration, _), found, some in zip(groups, gathered, fits, charted, strict=True):
        surfaces.update(zip(keys, some, strict=True))
        if registration:
            registrations[keys[0].artery] = registration
        if found.misfit > max(UNLIKE * np.median([other.misfit for other in fits]), 0.1):
            flags.update(dict.fromkeys(keys, ("unlike the other shapes",)))
    for scan in scans:
        doubts = _doubts(scan, surfaces[scan.key], registrations.get(scan.key.artery))
        flags[scan.key] = tuple(dict.fromkeys([*flags.get(scan.key, ()), *doubts]))
    if not fixed:
        poses = [surfaces[scan.key].pose for scan in scans]
        template = replace(template, compass=compass_of(poses, [scan.space for scan in scans]))
    return Layout(
        template=template,
        scans=scans,
        surfaces=tuple(surfaces[key] for key in study.keys),
        thickness=definition,
        eigenvalue_cut=(NOISE / RESOLUTION) ** 2,
        registrations=registrations,
        flags={key: doubts for key, doubts in flags.items() if doubts},
        notices=tuple(notices),
        stamps={} if fixed else _stamps(study, settings),  # a frozen layout never passes for a fresh one
        keys=study.keys,
    )


def _stamps(study: Study, settings: Settings) -> dict[Artery, str]:
    choices = (settings.method == "paired", settings.thickness, settings.landmarks, settings.master_surface)
    return {
        artery: repr((choices, [(study.keys[i].visit, study.stamps.get(study.keys[i])) for i in visits]))
        for artery, visits in study.arteries.items()
    }


def _still_valid(previous: Layout, study: Study, settings: Settings) -> bool:
    """Every map depends on the cohort's mean, so a layout is kept whole or not at all."""
    asked = [settings.thickness, None] if settings.thickness == previous.thickness else [settings.thickness]
    return bool(study.stamps) and previous.stamps in [
        _stamps(study, replace(settings, thickness=t)) for t in asked
    ]


def _mirrored_side(study: Study, fixed: Layout | None) -> str | None:
    """Right, in a study of both sides; but a frozen template keeps the handedness that it has."""
    if fixed is None:
        return "right" if any(key.side == "left" for key in study.keys) else None
    plain = {k.side for k, s in zip(fixed.keys, fixed.surfaces, strict=True) if np.linalg.det(s.pose) > 0}
    return "right" if "left" in plain else "left" if "right" in plain else None


def _layer(master_surface: str, mirrored: str | None, scan: LayerScan) -> Layer:
    try:
        return Layer.of(scan, master_surface, scan.key.side == mirrored)
    except InputError as error:
        raise InputError(error.problems, scan.key.subject, scan.file) from None


def _gather(
    template: LayerTemplate, visits: list[Layer]
) -> tuple[RegisteredVisits, Registration | None, Floats]:
    visits = [replace(layer) for layer in visits]  # their search trees go when this is done
    organ, registration = (
        register_visits(template, visits) if visits[1:] else (single_visit(template, *visits), None)
    )
    return organ.without_trees(), registration, organ.outline()


def _chart(definition: str, job: tuple[RegisteredVisits, Alignment]) -> list[MappedSurface]:
    return job[0].without_trees().surfaces(job[1], definition)


def _domain(scans: Sequence[LayerScan], kept: Sequence[LayerScan], master_surface: str) -> str:
    """The domain that the scans share; those that differ from most, or from the `kept`, are refused."""

    def form(scan: LayerScan) -> tuple[str, bool]:
        master = scan.inner if scan.inner and master_surface == "inner" else scan.outer
        return master.domain, scan.inner is not None

    def words(domain: str, coupled: bool) -> str:
        return f"{DOMAIN_WORDS[domain]} {'with' if coupled else 'without'} a second boundary"

    usual = Counter(map(form, kept or scans)).most_common(1)[0][0]
    problems = [
        Problem(
            f"it is {words(*form(scan))}, where the study has {words(*usual)}", scan.key.subject, scan.file
        )
        for scan in scans
        if form(scan) != usual
    ]
    if problems:
        raise InputError(problems)
    return usual[0]


def _template(domain: str, layers: Sequence[Layer], landmarks: int | None) -> tuple[LayerTemplate, list[str]]:
    """The template, and a notice if its landmarks cut across the folds of the largest surface.

    Its chart is fine enough for the finest mesh, and for the creases of a coarse one.
    """
    fewest, most = (pixels // len(layers) for pixels in STUDY_PIXELS)
    pixels = PIXELS_PER_VERTEX * max(len(layer.master.mesh.vertices) for layer in layers)
    pixels = np.clip(np.clip(pixels, min(fewest, 4 * SCAN_PIXELS[0]), most), *SCAN_PIXELS)
    largest = replace(max(layers, key=lambda layer: face_areas(layer.master.mesh).sum()))
    mesh = largest.master.mesh
    for count in [landmarks] if landmarks else LANDMARKS:
        template = TEMPLATES[domain].near(count, max(int(pixels), 4 * count))
        share = (
            template.areas(largest.locate(template, template.places).read(mesh.vertices)).sum()
            / face_areas(mesh).sum()
        )
        if share > SPANNED or domain == "curve":
            return template, []
    return template, [
        f"The {len(template.points)} landmarks span {share:.0%} of a surface's area, so areas and volumes "
        "come out low. Ask for more landmarks to follow the folds."
    ]


def _definition(layers: dict[ScanKey, Layer], asked: str | None) -> tuple[str, list[str]]:
    """The one thickness definition of the study, and what to say about it."""
    if not any(layer.other for layer in layers.values()):
        return "", []
    if asked not in (None, "radial"):
        return str(asked), []
    sound = {key: layer for key, layer in layers.items() if not layer.misplaced}
    odd = [key for key, s in sound.items() if s.other and not star_shaped(s.master.mesh, s.other.mesh)]
    if not odd:
        return "radial", []
    who = first_few(odd, 3)
    if asked:
        return asked, [f"Not star-shaped: {who}. Radial thickness is missing where a ray crosses twice."]
    return "closest", [f"Not star-shaped: {who}. The study uses closest thickness in place of radial."]


def _keep(
    template: LayerTemplate, fixed: Layout, layers: dict[ScanKey, Layer], groups: list[list[ScanKey]]
) -> tuple[dict[ScanKey, MappedSurface], dict[Artery, Registration], list[list[ScanKey]]]:
    """A frozen layout's surfaces and registrations, with its organs' new visits; and the groups left."""
    surfaces = dict(zip(fixed.keys, fixed.surfaces, strict=True))
    registrations, left = dict(fixed.registrations), []
    for keys in groups:
        earlier = next((key for key in keys if key in surfaces), None)
        if earlier is None:
            left.append(keys)
            continue
        for key in (key for key in keys if key not in surfaces):
            surfaces[key], registrations[key.artery] = add_visit(
                template, layers[key], layers[earlier], surfaces[earlier], fixed.thickness
            )
    return surfaces, registrations, left


def _fit_to(template: LayerTemplate, fixed: Layout, outlines: Sequence[Floats]) -> list[Alignment]:
    """Align outlines to the mean of a frozen layout's surfaces."""
    places, shapes = template.sketch.places, []
    for surface in fixed.surfaces:
        parts = [template.read(surface.position, places)]
        if surface.inner is not None:
            far = template.read(surface.inner, places)
            parts.append(np.where(np.isnan(far), parts[0], far))
        shapes.append(np.concatenate(parts))
    return [fit(template.sketch, outline, np.mean(shapes, axis=0)) for outline in outlines]


def _doubts(scan: LayerScan, surface: MappedSurface, registration: Registration | None) -> list[str]:
    doubts = {
        "surfaces cross": scan.crossed > UNMEASURED / 2,
        "thickness missing": scan.inner and np.isnan(surface.values[THICKNESS]).mean() > UNMEASURED,
        "visits fit poorly": registration and registration.doubt,
    }
    return [doubt for doubt, holds in doubts.items() if holds]
