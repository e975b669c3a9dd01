"""One carotid through its visits: corrections, agreement on its branches, registration and mapping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from carotidmap.carotid.composition import with_composition
from carotidmap.carotid.field import Field
from carotidmap.carotid.mapping import posture
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.extent import Lengths, chart_for
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.pairing import let_down, mean_map, surface_samples
from carotidmap.carotid.mapping.unfolding import Unfolded, unfold
from carotidmap.carotid.scan import CarotidScan
from carotidmap.core.correspondence import Registration
from carotidmap.core.manifest import ScanKey
from carotidmap.core.surface import MappedSurface
from carotidmap.correspondence.registration import Deformations, Sheet, register
from carotidmap.study.carotid_corrections import corrected
from carotidmap.study.decisions import OF_BRANCHES, Correction

PLAIN_RATIO = 1.4
"""Branches whose cross-sections differ this much are told apart by size alone, visit by visit."""
DOUBTFUL_RATIO = 1.15
"""Below this, size does not say which branch is the ICA, and a reviewer must."""
POOR_FIT = 0.9
"""mm. Visits are flagged if their residual and the free ripple that was fitted come to more than this."""
POSTURE = Deformations(posture.functions, posture.mixing(), posture.RIPPLE_MODES)


@dataclass(frozen=True, eq=False)
class Visits:
    """One artery's scans, mapped."""

    scans: tuple[CarotidScan, ...]
    surfaces: tuple[MappedSurface, ...]
    registration: Registration | None
    unconfirmed: bool
    chart: Chart  # that the surfaces are on


def _register(scans: Sequence[CarotidScan], iterations: int = 12) -> Registration:
    sheets = [
        [
            Sheet(*surface_samples(scan, stack), Field(stack).distance)
            for stack in (scan.wall, scan.lumen)
            if stack
        ]
        for scan in scans
    ]
    found = register(sheets, POSTURE, iterations)
    ripples = found.deformations * (np.arange(found.deformations.shape[1])[::-1] < POSTURE.adaptive)
    bent = np.stack([POSTURE.displacement(sheets[0][0].points, coefficients) for coefficients in ripples])
    misfit = float(np.sqrt(found.residuals[-1] ** 2 + 2 * bent.var(0, ddof=1).sum(1).mean()))
    return replace(
        found, doubt=f"the visits differ by {misfit:.1f} mm more than posture explains" * (misfit > POOR_FIT)
    )


def agree_on_branches(scans: Sequence[CarotidScan]) -> list[CarotidScan]:
    """Make one vessel the ICA at every visit: matched by shape if need be, named by all visits' sizes."""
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
            agreed[v] = min(options, key=lambda option: _register([scans[anchor], option], 4).residuals[-1])
    if not scans[anchor].branches_named and np.prod([scan.branch_ratio for scan in agreed]) < 1:
        return [scan.swapped() for scan in agreed]
    return agreed


def in_doubt(scans: Sequence[CarotidScan]) -> bool:
    """Whether nothing says, and size does not show, which branch is the ICA."""
    ratio = np.exp(np.mean([np.log(scan.branch_ratio) for scan in scans]))
    return bool(ratio < DOUBTFUL_RATIO and not any(scan.branches_named for scan in scans))


def _measured(scan: CarotidScan, chart: Chart, surface: Unfolded, thickness: str) -> MappedSurface:
    return with_composition(measure(scan, chart, surface, thickness), scan.composition)


def map_visits(
    job: tuple[Sequence[ScanKey], Sequence[CarotidScan], Sequence[Correction]],
    lengths: Lengths,
    thickness: str,
    paired: bool,
) -> Visits:
    """Unfold and measure an artery's scans; if `paired`, on one map that their registration gives."""
    keys, found, corrections = job
    scans = corrected(dict(zip(keys, agree_on_branches(found), strict=True)), corrections)
    chart = chart_for(scans, lengths)
    unfolded = [unfold(scan, chart) for scan in scans]
    registration = None
    if paired and len(scans) > 1:
        registration = _register(scans)
        fits = registration.deformations
        common = mean_map(chart, unfolded, [partial(POSTURE.to_common, coefficients=c) for c in fits])
        unfolded = [
            let_down(scan, chart, POSTURE.to_visit(common, c)) for scan, c in zip(scans, fits, strict=True)
        ]
    surfaces = [
        _measured(scan, chart, surface, thickness) for scan, surface in zip(scans, unfolded, strict=True)
    ]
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
    anchor, chart = replace(known.scans[0], branches_named=True), known.chart
    scan = agree_on_branches([anchor, replace(scan, branches_named=False)])[1]
    (scan,) = corrected({key: scan}, [c for c in corrections if c.action not in OF_BRANCHES])
    unfolded, registration = unfold(scan, chart), known.registration
    if paired:
        fits = [_register([earlier, scan]) for earlier in known.scans]
        maps = [Unfolded(surface.position.astype(float), surface.covered) for surface in known.surfaces]
        carries = [partial(POSTURE.between, coefficients=fit.deformations) for fit in fits]
        unfolded = let_down(scan, chart, mean_map(chart, maps, carries))
        registration = max([*fits, *filter(None, [registration])], key=lambda fit: fit.residuals[-1])
    surface = _measured(scan, chart, unfolded, thickness)
    return Visits((*known.scans, scan), (*known.surfaces, surface), registration, known.unconfirmed, chart)
