"""One carotid through its visits: corrections, agreement on its branches, registration and mapping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from carotidmap.carotid.composition import with_composition
from carotidmap.carotid.mapping.alignment import aligned_with
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.extent import Lengths, chart_for
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.pairing import (
    mean_map,
    observed_distance,
    parting_height,
    project_to_wall,
    surface_samples,
)
from carotidmap.carotid.mapping.posture import RIPPLE_MODES, posture_of
from carotidmap.carotid.mapping.unfolding import Unfolded, unfold
from carotidmap.carotid.scan import CarotidScan, Level
from carotidmap.core.correspondence import Registration
from carotidmap.core.manifest import ScanKey
from carotidmap.core.parallel import in_threads
from carotidmap.core.surface import MappedSurface
from carotidmap.correspondence.registration import INNER_TRUST, Deformations, SampledBoundary, register
from carotidmap.study.carotid_corrections import corrected
from carotidmap.study.decisions import OF_BRANCHES, Correction

PLAIN_RATIO = 1.4
"""Branches whose cross-sections differ this much are told apart by size alone, visit by visit."""
DOUBTFUL_RATIO = 1.15
"""Below this, size does not say which branch is the ICA, and a reviewer must."""
POOR_FIT = 0.9
"""mm. Visits are flagged if their residual and the free ripple that was fitted come to more than this."""

Progress = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class Visits:
    """One artery's scans, mapped."""

    scans: tuple[CarotidScan, ...]
    surfaces: tuple[MappedSurface, ...]
    registration: Registration | None
    unconfirmed: bool
    chart: Chart  # that the surfaces are on


def _register(
    scans: Sequence[CarotidScan],
    chart: Chart | None = None,
    iterations: int = 12,
    progress: Progress | None = None,
) -> tuple[Registration, Deformations]:
    """Over the bifurcation, and as far along the artery as a `chart` maps."""
    posture = posture_of(scans, (chart.s[0], chart.s[-1]) if chart else (0, 0))
    family = Deformations(posture.functions, posture.mixing(), RIPPLE_MODES)
    stacks = [[stack for stack in (scan.wall, scan.lumen) if stack] for scan in scans]
    partings = [parting_height(scans, boundary) for boundary in zip(*stacks, strict=False)]
    sampled = [
        [
            SampledBoundary(
                *surface_samples(scan, stack, posture.heights, height), observed_distance(scan, stack)
            )
            for stack, height in zip(own, partings, strict=False)
        ]
        for scan, own in zip(scans, stacks, strict=True)
    ]
    # With no fork to hold it, the fit needs all that the lumen shows.
    inner_trust = INNER_TRUST if all(scan.has_eca for scan in scans) else 1.0
    found = register(sampled, family, iterations, progress, inner_trust)
    ripples = found.deformations.copy()
    ripples[:, : -family.adaptive] = 0
    bent = np.stack([family.displacement(sampled[0][0].points, coefficients) for coefficients in ripples])
    misfit = float(np.sqrt(found.residuals[-1] ** 2 + 2 * bent.var(0, ddof=1).sum(1).mean()))
    if misfit > POOR_FIT:
        found = replace(found, doubt=f"the visits differ by {misfit:.1f} mm more than posture explains")
    return found, family


def agree(scans: Sequence[CarotidScan]) -> list[CarotidScan]:
    """Give the visits one ICA, and bring those with no ECA to the level and angle of the surest."""
    complete = iter(_agree_on_branches([scan for scan in scans if scan.has_eca]))
    scans = [next(complete) if scan.has_eca else scan for scan in scans]
    anchor = min(scans, key=lambda scan: get_args(Level).index(scan.level))
    return [scan if scan.has_eca or scan is anchor else aligned_with(anchor, scan) for scan in scans]


def _agree_on_branches(scans: Sequence[CarotidScan]) -> list[CarotidScan]:
    """Make one vessel the ICA at every visit: matched by shape if need be, named by all visits' sizes."""
    if not scans:
        return []
    evidence = [np.log(scan.branch_ratio) for scan in scans]
    anchor = max(range(len(scans)), key=lambda v: (scans[v].branches_named, abs(evidence[v])))
    plain = [
        scan.branches_named or each > np.log(PLAIN_RATIO) for scan, each in zip(scans, evidence, strict=True)
    ]
    agreed = list(scans)
    for v, scan in enumerate(scans):
        alike = plain[v] and plain[anchor] and (scan.branches_named or evidence[anchor] > 0)
        if v != anchor and not alike:
            options = (scan, scan.swapped())
            agreed[v] = min(
                options, key=lambda option: _register([scans[anchor], option], iterations=4)[0].residuals[-1]
            )
    if not scans[anchor].branches_named and np.prod([scan.branch_ratio for scan in agreed]) < 1:
        return [scan.swapped() for scan in agreed]
    return agreed


def in_doubt(scans: Sequence[CarotidScan]) -> bool:
    """Whether nothing says, and size does not show, which branch is the ICA, or where the bifurcation is."""
    if any(scan.branches_named for scan in scans):
        return False
    if ratios := [scan.branch_ratio for scan in scans if scan.has_eca]:
        return bool(np.exp(np.mean(np.log(ratios))) < DOUBTFUL_RATIO)
    return all(scan.level == "proposed" and not scan.shift for scan in scans)


def _measured(scan: CarotidScan, chart: Chart, surface: Unfolded, thickness: str) -> MappedSurface:
    return with_composition(measure(scan, chart, surface, thickness), scan.composition)


def map_visits(
    job: tuple[Sequence[ScanKey], Sequence[CarotidScan], Sequence[Correction]],
    lengths: Lengths,
    thickness: str,
    paired: bool,
    progress: Progress | None = None,
) -> Visits:
    """Unfold and measure an artery's scans; if `paired`, on one map that their registration gives."""
    keys, found, corrections = job
    scans = corrected(dict(zip(keys, agree(found), strict=True)), corrections)
    chart = chart_for(scans, lengths)
    unfolded = [unfold(scan, chart) for scan in scans]
    registration = None
    if paired and len(scans) > 1:
        registration, family = _register(scans, chart, progress=progress)
        fits = registration.deformations
        common = mean_map(chart, scans, unfolded, [partial(family.to_common, coefficients=c) for c in fits])
        unfolded = [
            project_to_wall(scan, chart, family.to_visit(common, c), scans)
            for scan, c in zip(scans, fits, strict=True)
        ]
    surfaces = in_threads(
        lambda visit: _measured(scans[visit], chart, unfolded[visit], thickness),
        range(len(scans)),
        most=len(scans) if progress else 1,  # otherwise other arteries keep the cores busy
    )
    return Visits(tuple(scans), tuple(surfaces), registration, in_doubt(scans), chart)


def add_visit(
    known: Visits,
    key: ScanKey,
    scan: CarotidScan,
    corrections: Sequence[Correction],
    thickness: str,
    paired: bool,
) -> Visits:
    """Map one more scan of an artery, leaving the others as they are.

    If `paired`, it is registered to each of them and takes the mean of the places where their maps land.
    """
    anchor, chart = min(known.scans, key=lambda each: not each.has_eca), known.chart
    if not scan.has_eca:
        scan = aligned_with(anchor, scan)
    elif anchor.has_eca:
        scan = _agree_on_branches(
            [replace(anchor, branches_named=True), replace(scan, branches_named=False)]
        )[1]
    (scan,) = corrected({key: scan}, [c for c in corrections if c.action not in OF_BRANCHES])
    unfolded, registration = unfold(scan, chart), known.registration
    if paired:
        fits = [_register([earlier, scan], chart) for earlier in known.scans]
        whole = (chart.holding(surface, chart, whole=True) for surface in known.surfaces)
        maps = [Unfolded(surface.position.astype(float), surface.covered) for surface in whole]
        carries = [partial(family.between, coefficients=fit.deformations) for fit, family in fits]
        common = mean_map(chart, known.scans, maps, carries)
        unfolded = project_to_wall(scan, chart, common, [*known.scans, scan])
        tried = [fit for fit, _ in fits] + ([registration] if registration else [])
        registration = max(tried, key=lambda fit: fit.residuals[-1])
    surface = _measured(scan, chart, unfolded, thickness)
    return Visits((*known.scans, scan), (*known.surfaces, surface), registration, known.unconfirmed, chart)
