"""Lays the scans of a layer study out on a disk, a sphere or a closed curve."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.correspondence import Registration
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import Artery, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor, for_each
from carotidmap.core.surface import THICKNESS, MappedSurface
from carotidmap.core.tracing import Tracing
from carotidmap.layers.alignment import Alignment, align, fit
from carotidmap.layers.charts import Layer
from carotidmap.layers.curve import CurveTemplate
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.organ import Organ, alone, joined, registered
from carotidmap.layers.scan import DOMAIN_WORDS, LayerScan, layer_scan
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.layers.template import LayerTemplate
from carotidmap.layers.thickness import star_shaped
from carotidmap.study.model import Layout, Study
from carotidmap.study.settings import Settings

NOISE, RESOLUTION = 0.3, 100.0
"""σ and r̄ of λcut = (σ/r̄)², as in Shi et al. 2007."""
TEMPLATES: dict[str, type[LayerTemplate]] = {
    "disk": DiskTemplate,
    "sphere": SphereTemplate,
    "curve": CurveTemplate,
}
PIXELS_PER_VERTEX, FEWEST_PIXELS, MOST_PIXELS, STUDY_PIXELS = 12, 2**14, 2**19, 2**24
UNLIKE = 3.0  # times the median misfit
UNMEASURED = 0.1  # share of a scan without thickness that is worth a flag


def build_scan(record: ScanRecord, tracings: tuple[Tracing, ...]) -> LayerScan:
    """Check, mend, average and parameterise one scan's surfaces."""
    try:
        return layer_scan(record.key, tracings)
    except InputError as error:
        raise InputError(error.problems, record.key.subject, tracings[0].file) from None


def lay_out(
    study: Study, settings: Settings, previous: Layout | None, monitor: Monitor, frozen: bool = False
) -> Layout:
    """Align the scans' maps and chart them. If `frozen`, `previous` stays as it is and new scans join it."""
    if settings.thickness == "in-plane":
        raise InputError("in-plane thickness is for carotids; a layer's is radial, normal or closest")
    scans: tuple[LayerScan, ...] = tuple(study.scans[key] for key in study.keys)
    if previous is not None and not isinstance(previous.template, LayerTemplate):
        previous = None
    kept: tuple[LayerScan, ...] = previous.scans if previous and frozen else ()
    domain = _domain(scans, kept, settings.master_surface)
    # A frozen template keeps its handedness: right sides join a left one mirrored, and the reverse.
    sides = {scan.key.side for scan in kept or scans}
    mirrored = "right" if "left" in sides else "left" if kept and "right" in sides else None

    def layer(scan: LayerScan) -> Layer:
        try:
            return Layer.of(scan, settings.master_surface, scan.key.side == mirrored)
        except InputError as error:
            raise InputError(error.problems, scan.key.subject, scan.file) from None

    stamps = _stamps(study, settings)
    if previous and previous.stamps == stamps:
        return previous
    layers = dict(zip(study.keys, for_each(layer, scans, "Parameterising", monitor), strict=True))
    groups = [[study.keys[i] for i in visits] for visits in study.arteries.values()]
    if settings.method != "paired":
        groups = [[key] for key in study.keys]

    if previous and frozen:
        template, definition, notices = previous.template, previous.thickness, list(previous.notices)
        assert isinstance(template, LayerTemplate)
        surfaces, registrations, groups = _keep(previous, layers, groups)
    else:
        template = _template(domain, list(layers.values()), settings.landmarks)
        definition, notices = _definition(layers, settings.thickness)
        surfaces, registrations = {}, {}

    def gather(keys: list[ScanKey]) -> tuple[Organ, Registration | None, Floats]:
        visits = [layers[key] for key in keys]
        organ, registration = registered(template, visits) if visits[1:] else (alone(template, *visits), None)
        return organ, registration, organ.outline()

    gathered = for_each(
        gather, groups, "Registering visits" if settings.method == "paired" else "Outlining", monitor
    )
    outlines = [outline for _, _, outline in gathered]
    fits = _fit_to(previous, outlines) if previous and frozen else align(template.sketch, outlines)
    work = [(organ, found) for (organ, _, _), found in zip(gathered, fits, strict=True)]
    charted = for_each(lambda item: item[0].surfaces(item[1], definition), work, "Mapping", monitor)

    unlike = set()
    for keys, (_, registration, _), found, some in zip(groups, gathered, fits, charted, strict=True):
        surfaces.update(zip(keys, some, strict=True))
        if registration:
            registrations[keys[0].artery] = registration
        if found.misfit > max(UNLIKE * np.median([f.misfit for f in fits]), 0.1):
            unlike.update(keys)
    flags = {
        s.key: _flags(s, surfaces[s.key], registrations.get(s.key.artery), s.key in unlike) for s in scans
    }
    return Layout(
        template=template,
        scans=scans,
        surfaces=tuple(surfaces[key] for key in study.keys),
        thickness=definition,
        eigenvalue_cut=(NOISE / RESOLUTION) ** 2,
        registrations=registrations,
        flags={key: found for key, found in flags.items() if found},
        notices=tuple(notices),
        stamps=stamps,
    )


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


def _stamps(study: Study, settings: Settings) -> dict[Artery, str]:
    from joblib import hash as digest

    choices = (settings.method == "paired", settings.thickness, settings.landmarks, settings.master_surface)
    return {
        artery: digest(
            (choices, [(k, study.stamps.get(k) or study.scans[k]) for k in (study.keys[i] for i in at)])
        )
        for artery, at in study.arteries.items()
    }


def _template(domain: str, layers: Sequence[Layer], landmarks: int) -> LayerTemplate:
    """Its chart is fine enough for the finest mesh, unless a large study would then fill the memory."""
    pixels = PIXELS_PER_VERTEX * max(len(layer.master.mesh.vertices) for layer in layers)
    pixels = max(min(pixels, MOST_PIXELS, STUDY_PIXELS // len(layers)), FEWEST_PIXELS, 4 * landmarks)
    return TEMPLATES[domain].near(landmarks, pixels)


def _definition(layers: dict[ScanKey, Layer], asked: str | None) -> tuple[str, list[str]]:
    """The one thickness definition of the study, and what to say about it."""
    if asked not in (None, "radial"):
        return str(asked), []
    odd = [key for key, s in layers.items() if s.other and not star_shaped(s.master.mesh, s.other.mesh)]
    if not odd:
        return "radial", []
    who = ", ".join(map(str, odd[:3])) + (f" and {len(odd) - 3} more" if odd[3:] else "")
    if asked:
        return asked, [
            f"Not star-shaped: {who}. Radial thickness is missing where a ray crosses a surface twice."
        ]
    return "closest", [f"Not star-shaped: {who}. The study uses closest thickness in place of radial."]


def _keep(
    previous: Layout, layers: dict[ScanKey, Layer], groups: list[list[ScanKey]]
) -> tuple[dict[ScanKey, MappedSurface], dict[Artery, Registration], list[list[ScanKey]]]:
    """A frozen layout's surfaces and registrations, with its organs' new visits; and the groups left to do."""
    template, registrations, left = previous.template, dict(previous.registrations), []
    assert isinstance(template, LayerTemplate)
    surfaces = {scan.key: surface for scan, surface in zip(previous.scans, previous.surfaces, strict=True)}
    for keys in groups:
        earlier = next((key for key in keys if key in surfaces), None)
        if earlier is None:
            left.append(keys)
            continue
        for key in (key for key in keys if key not in surfaces):
            surfaces[key], registrations[key.artery] = joined(
                template, layers[key], layers[earlier], surfaces[earlier], previous.thickness
            )
    return surfaces, registrations, left


def _fit_to(previous: Layout, outlines: Sequence[Floats]) -> list[Alignment]:
    """Align outlines to the mean of a frozen layout's surfaces."""
    template = previous.template
    assert isinstance(template, LayerTemplate)
    places, shapes = template.sketch.places, []
    for surface in previous.surfaces:
        parts = [template.read(surface.position, places)]
        if surface.inner is not None:
            far = template.read(surface.inner, places)
            parts.append(np.where(np.isnan(far), parts[0], far))
        shapes.append(np.concatenate(parts))
    return [fit(template.sketch, outline, np.mean(shapes, axis=0)) for outline in outlines]


def _flags(
    scan: LayerScan, surface: MappedSurface, registration: Registration | None, unlike: bool
) -> tuple[str, ...]:
    missing = np.isnan(surface.values[THICKNESS]).mean() if scan.inner else 0
    doubts = {
        "surfaces cross": scan.crossed > UNMEASURED / 2,
        "thickness partly undefined": missing > UNMEASURED,
        "unlike the other shapes": unlike,
        "visits fit poorly": registration and registration.doubt,
    }
    return tuple(doubt for doubt, holds in doubts.items() if holds)
