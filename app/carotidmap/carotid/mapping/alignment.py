"""Bringing a scan with no ECA roughly into line with another visit, before the two are registered.

Nothing in such a scan fixes its level or its angle well, so every level and angle is tried.
"""

from dataclasses import replace

import numpy as np

from carotidmap.carotid.anatomy.placing import inner_side
from carotidmap.carotid.mapping.hidden import eca_ledge, mouth_bottom
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.motions import rigid

ANGLES = 48
STEP = 0.5
"""mm between the levels that are tried."""
SPAN = (-25.0, 20.0)
"""Heights that are compared."""
LEVEL_SD = {"stated": 1.5, "proposed": 5.0}
"""mm by which a level may be out."""
ANGLE_SD = np.radians(60)
BEND_SD = 2.0 / 15**2
"""The neck bends 2 mm aside at 15 mm. An ICA that leans much more than that shows which way it faces."""
PRIOR_WEIGHT = 0.05
"""Share by which the misfit counts as larger at one standard deviation. It settles a featureless tube."""
LARGEST_MISFIT = 1.0
"""mm. A slice that fits worse counts no more: it has changed, or shows the ECA in one scan only."""
LEAST_OVERLAP = 8.0
"""mm"""
OPPOSED = -0.7
"""Cosine between two visits' axes. Scans of one neck seldom point so far apart."""


def _resampled(stack: Stack, heights: Floats) -> Floats:
    """(H, ANGLES) the CCA and ICA's rings as complex numbers; NaN beyond its ends."""
    levels = np.flatnonzero(stack.index[0, :, MAIN] >= 0)
    rings = stack.rings[stack.index[0, levels, MAIN], :: RING_POINTS // ANGLES] @ np.array([1, 1j])
    return np.column_stack(
        [np.interp(heights, stack.heights[levels], each, np.nan, np.nan) for each in rings.T]
    )


def _shows_mouth(scan: CarotidScan) -> bool:
    return scan.has_eca or eca_ledge(scan.outer) is not None


def _as_tube(rings: Floats, in_mouth: Mask) -> tuple[Floats, Mask]:
    """Rings (H, boundaries, ANGLES) that take in the ECA's mouth, as a smooth tube's; and their true points.

    The tube touches the ICA's outer side, and is as wide as the artery is from front to back.
    """
    rings, counted = rings.copy(), np.ones((len(rings), 1, ANGLES), bool)
    angles = 2 * np.pi * np.arange(ANGLES) / ANGLES
    for level in np.flatnonzero(np.isfinite(rings).all((1, 2)) & in_mouth):
        outer = rings[level, 0]
        radius = np.ptp(outer.imag) / 2
        centre = outer.real.max() - radius + 1j * (outer.imag.max() - radius)
        counted[level] = np.cos(angles) > 0
        for ring in rings[level]:
            reach = np.interp(angles, np.angle(ring - centre), np.abs(ring - centre), period=2 * np.pi)
            mirrored = reach[(np.arange(ANGLES) + ANGLES // 2) % ANGLES]
            ring[:] = centre + np.where(counted[level, 0], reach, mirrored) * np.exp(1j * angles)
    return rings, counted


def aligned_with(anchor: CarotidScan, scan: CarotidScan) -> CarotidScan:
    """A scan with no ECA, turned and shifted to where its rings are most like those of `anchor`.

    A short tube may hardly show which end is the CCA. If it runs against the `anchor` in their files'
    coordinates, it is tried the other way up too.
    """
    misfit, rise, turn = _best_fit(anchor, scan)
    if anchor.pose[2, :3] @ scan.pose[2, :3] < OPPOSED and _is_plain_tube(scan):
        other, *motion = _best_fit(anchor, upended := scan.upended())
        if other < misfit:
            return _reposed(upended, *motion)
    return _reposed(scan, rise, turn)


def _is_plain_tube(scan: CarotidScan) -> bool:
    """Straight, and with no trace of an ECA."""
    stacks = [stack for stack in (scan.wall, scan.lumen) if stack]
    forked = any((stack.index[..., SIDE] >= 0).any() for stack in stacks)
    return not (forked or scan.outer.course or _shows_mouth(scan))


def _best_fit(anchor: CarotidScan, scan: CarotidScan) -> tuple[float, float, float]:
    """The least misfit, and the rise and turn that give it."""
    sd = float(np.hypot(LEVEL_SD[scan.level], LEVEL_SD.get(anchor.level, 0)))
    reach = round(min(3 * sd, 15) / STEP)
    heights = np.arange(SPAN[0], SPAN[1], 1.0)
    wider = np.arange(SPAN[0] / STEP - reach, SPAN[1] / STEP + reach) * STEP
    pairs = [(a, b) for a, b in ((anchor.wall, scan.wall), (anchor.lumen, scan.lumen)) if a and b]
    fixed = np.stack([_resampled(a, heights) for a, _ in pairs], 1)
    counted = np.ones((len(heights), 1, ANGLES), bool)
    if _shows_mouth(anchor) and not _shows_mouth(scan):
        top = ledge[1] if (ledge := eca_ledge(anchor.outer)) and not anchor.has_eca else 1.0
        fixed, counted = _as_tube(fixed, (heights > mouth_bottom(anchor.outer)) & (heights < top))
    moving = np.stack([_resampled(b, wider) for _, b in pairs], 1)
    turns = np.angle(np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES))
    best = (np.inf, 0.0, 0.0)
    for start in range(2 * reach + 1):
        rise, tried = (reach - start) * STEP, moving[start :: round(1 / STEP)][: len(heights)]
        both = np.isfinite(fixed + tried).all((1, 2))
        if both.sum() < LEAST_OVERLAP:
            continue
        costs = _misfits(fixed[both], tried[both], counted[both], heights[both], turns)
        own, other = (np.polyfit(heights[both], rings[both, 0].mean(1), 2)[0] for rings in (fixed, tried))
        bent = np.abs(own - other * np.exp(1j * turns)) / BEND_SD
        costs *= 1 + PRIOR_WEIGHT * ((rise / sd) ** 2 + (turns / ANGLE_SD) ** 2 + bent**2)
        best = min(best, (float(costs.min()), rise, float(turns[costs.argmin()])))
    return best


def _misfits(fixed: Floats, moving: Floats, counted: Mask, heights: Floats, turns: Floats) -> Floats:
    """(ANGLES,) mean squared distance between rings (H, boundaries, ANGLES) at each turn.

    The neck's tilt and bend only move the rings aside, so a parabola through their offsets is not counted.
    """
    centres = [rings[:, 0].mean(1) for rings in (fixed, moving)]
    trend = np.linalg.qr(np.vander(heights, 3))[0]
    fixed, moving = (
        rings - (trend @ (trend.T @ centre))[:, None, None]
        for rings, centre in zip((fixed, moving), centres, strict=True)
    )
    weights = counted / counted.sum(2, keepdims=True)
    overlap = _correlation(weights * fixed, moving) * np.exp(-1j * turns)
    squares = np.sum(weights * np.abs(fixed) ** 2, 2, keepdims=True) + _correlation(
        weights, np.abs(moving) ** 2
    )
    return np.minimum((squares - 2 * overlap).real, LARGEST_MISFIT**2).mean((0, 1)) + 1e-3


def _correlation(first: Floats, second: Floats) -> Floats:
    """The sums of products of two sets of rings, at each step by which the second can be rolled."""
    return np.fft.ifft(np.fft.fft(first) * np.fft.fft(second).conj())


def _reposed(scan: CarotidScan, rise: float, turn: float) -> CarotidScan:
    """Turned about z and raised, with its origin and its division at the new bifurcation."""
    motion = np.eye(4)
    motion[:2, :2], motion[2, 3] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]], rise
    scan = scan.moved(motion)
    scan = scan.moved(rigid(np.eye(3), inner_side(scan.outer, 0.0)))
    wall, lumen = (
        replace(each, split=0.0) if each and (each.index[0, :, SIDE] < 0).all() else each
        for each in (scan.wall, scan.lumen)
    )
    return replace(scan, wall=wall, lumen=lumen)
