"""A carotid study's scans onto one L-shaped template."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.extent import chart_for, extent_notices, fit_template
from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.carotid.scan import CarotidScan
from carotidmap.core.arrays import nanmean, robust_sd
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import Artery, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.surface import MappedSurface, sample_maps
from carotidmap.core.tracing import Tracing
from carotidmap.correspondence.objective import PUBLISHED_CUT
from carotidmap.correspondence.procrustes import align_shapes
from carotidmap.study.carotid_composition import composed
from carotidmap.study.carotid_visits import Visits, add_visit, map_visits
from carotidmap.study.decisions import OF_BRANCHES, Correction
from carotidmap.study.model import Layout, Study
from carotidmap.study.settings import Settings

POOR_COVERAGE = 0.7
PROPOSED = "no ECA was traced, so where the ICA begins is only proposed: confirm or move the bifurcation"
OUTLYING = 4.0
"""Robust standard deviations from the mean shape at which a scan is flagged."""

Job = tuple[list[ScanKey], list[CarotidScan], list[Correction]]


def build_scan(record: ScanRecord, tracings: tuple[Tracing, ...]) -> CarotidScan:
    scan = find_anatomy(
        tracings, mirror=record.key.side == "right", ica=record.ica, bifurcation=record.bifurcation
    )
    return composed(scan, record, tracings)


def lay_out(
    study: Study, settings: Settings, previous: Layout | None, monitor: Monitor, frozen: bool = False
) -> Layout:
    """Map every artery that `previous` does not already hold. `frozen` keeps its template and its maps."""
    thickness, paired = settings.thickness or "normal", settings.method == "paired"
    if thickness not in ("normal", "in-plane"):
        raise InputError(f"{thickness} thickness is for layer studies; a carotid's is normal or in-plane")
    _check_boundaries_alike(study)
    lengths = (settings.cca_length, settings.ica_length)
    jobs = {artery: _job(study, artery) for artery in study.arteries}
    stamps = {
        artery: repr(
            (
                lengths,
                thickness,
                paired and len(keys) > 1,
                [(key, study.stamps[key]) for key in keys],
                corrections,
            )
        )
        for artery, (keys, _, corrections) in jobs.items()
    }
    earlier = _visits_in(previous) if previous else {}
    mapped: dict[Artery, tuple[Sequence[ScanKey], Visits]] = {}
    keys: Sequence[ScanKey]
    for artery, (keys, scans, corrections) in jobs.items():
        if previous and artery in earlier and (frozen or previous.stamps.get(artery) == stamps[artery]):
            had, visits = earlier[artery]
            new = [key for key in keys if key not in had]
            for key in new:
                monitor.progress("Adding visits", len(mapped), len(jobs))
                visits = add_visit(visits, key, scans[keys.index(key)], corrections, thickness, paired)
            if frozen and any(c.action in OF_BRANCHES for c in corrections):
                visits = replace(visits, unconfirmed=False)
            mapped[artery] = ([*had, *new], visits)
    left = [artery for artery in jobs if artery not in mapped]
    work = partial(_map_artery, lengths=lengths, thickness=thickness, paired=paired)
    if len(left) == 1:  # all of the wait is then within one artery
        work = partial(work, progress=partial(monitor.progress, "Registering visits"))
    done = for_each(work, [jobs[artery] for artery in left], "Mapping arteries", monitor, holds_gil=False)
    for artery, visits in zip(left, done, strict=True):
        keys, scans, _ = jobs[artery]
        mapped[artery] = (keys, replace(visits, scans=visits.scans or tuple(scans)))

    charts = [chart_for(visits.scans, lengths) for _, visits in mapped.values()]
    chart = Chart(max(each.below for each in charts), max(each.above for each in charts))
    if frozen and previous:
        chart = _chart_of(previous)
    unconfirmed = tuple(artery for artery in jobs if mapped[artery][1].unconfirmed)
    registrations = {a: fit for a in jobs if (fit := mapped[a][1].registration)}
    found = {}
    while mapped:  # each artery's images are let go as they are copied
        keys, visits = mapped.popitem()[1]
        for key, scan, surface in zip(keys, visits.scans, visits.surfaces, strict=True):
            found[key] = scan, chart.holding(surface, visits.chart)
    all_scans, surfaces = zip(*(found[key] for key in study.keys), strict=True)
    template = (
        previous.template if frozen and previous else fit_template(surfaces, chart, settings.spacing, lengths)
    )
    assert isinstance(template, CarotidTemplate)
    return Layout(
        template=template,
        keys=study.keys,
        scans=all_scans,
        surfaces=surfaces,
        thickness=thickness,
        eigenvalue_cut=PUBLISHED_CUT,
        registrations=registrations,
        flags=_flags(study.keys, template, all_scans, surfaces, unconfirmed),
        unconfirmed=unconfirmed,
        notices=extent_notices(template, all_scans, lengths),
        stamps=stamps,
    )


def _scan(study: Study, key: ScanKey) -> CarotidScan:
    return cast(CarotidScan, study.scans[key])


def _job(study: Study, artery: Artery) -> Job:
    """An artery's scans in the order of their names, so that nothing in mapping sees which came first."""
    keys = [study.keys[i] for i in sorted(study.arteries[artery])]
    return keys, [_scan(study, key) for key in keys], study.anatomical_corrections.get(artery, [])


def _map_artery(job: Job, **how: Any) -> Visits:
    """Without its scans if they are unchanged: a worker process would send back copies, to be held twice."""
    visits = map_visits(job, **how)
    unchanged = all(after is before for after, before in zip(visits.scans, job[1], strict=True))
    return replace(visits, scans=()) if unchanged else visits


def _chart_of(layout: Layout) -> Chart:
    assert isinstance(layout.template, CarotidTemplate)
    return Chart.reached_by(layout.surfaces, layout.template.chart_origin)


def _visits_in(layout: Layout) -> dict[Artery, tuple[list[ScanKey], Visits]]:
    places: dict[Artery, list[int]] = {}
    for i, key in enumerate(layout.keys):
        places.setdefault(key.artery, []).append(i)
    chart = _chart_of(layout)
    return {
        artery: (
            [layout.keys[i] for i in at],
            Visits(
                tuple(cast(CarotidScan, layout.scans[i]) for i in at),
                tuple(layout.surfaces[i] for i in at),
                layout.registrations.get(artery),
                artery in layout.unconfirmed,
                chart,
            ),
        )
        for artery, at in places.items()
    }


def _check_boundaries_alike(study: Study) -> None:
    bare = [key for key in study.keys if _scan(study, key).wall is None]
    plaques = [key for key in study.keys if (found := _scan(study, key).composition) and found.plaque_only]
    if 0 < len(bare) < len(study.keys):
        advice = ", but other scans do"
        if plaques:
            advice = " or plaque, but other scans have plaque; fill in `plaque_label` if it truly has none"
        raise InputError(Problem(f"visit {key.visit} has no wall{advice}", key.subject) for key in bare)
    if 0 < len(plaques) < len(study.keys):
        cause = (
            "has plaque but no outer wall, and other scans have a wall: their thickness cannot be compared"
        )
        raise InputError(Problem(f"visit {key.visit} {cause}", key.subject) for key in plaques)


def _flags(
    keys: Sequence[ScanKey],
    template: CarotidTemplate,
    scans: Sequence[CarotidScan],
    surfaces: Sequence[MappedSurface],
    unconfirmed: Sequence[Artery],
) -> dict[ScanKey, tuple[str, ...]]:
    """Why a reviewer should look at a scan. Shape is judged on a sparse copy of the template."""
    sparse = template.with_spacing(1.5)
    maps = sample_maps(sparse, surfaces, np.zeros((len(surfaces), 1, 2)))
    known = np.isfinite(next(iter(maps.values.values())))
    reached = (maps.areas > 0).mean(0)
    coverage = known[:, reached >= min(0.5, reached.max())].mean(1)
    outlying = np.zeros(len(keys), bool)
    if len(keys) >= 8:
        aligned = align_shapes(maps.shapes)
        distance = np.sqrt(nanmean(np.sum((aligned - nanmean(aligned)) ** 2, 2), 1))
        middle = np.median(distance)
        outlying = distance > max(middle + OUTLYING * robust_sd(distance), 2 * middle)
    flags = {}
    mixed = len({scan.has_eca for scan in scans}) > 1
    for key, scan, share, odd in zip(keys, scans, coverage, outlying, strict=True):
        doubts = (
            (key.artery in unconfirmed and scan.has_eca, "ICA and ECA are alike in size"),
            (key.artery in unconfirmed and scan.level == "proposed", PROPOSED),
            (share < POOR_COVERAGE, f"covers {share:.0%} of what most scans reach"),
            (odd and (scan.has_eca or not mixed), "outlying shape"),
        )
        if found := tuple(text for applies, text in doubts if applies):
            flags[key] = found
    return flags
