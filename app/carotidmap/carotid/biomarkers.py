"""Volumes and diameters of the CCA and ICA, from a scan's slices."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.mapping.hidden import unobserved
from carotidmap.carotid.mapping.template import BULB
from carotidmap.carotid.scan import MAIN, CarotidScan, Stack
from carotidmap.core.arrays import Floats, Mask, robust_sd

PAST_BULB = 15.0
"""mm above the bifurcation from which the ICA serves as the reference of a NASCET stenosis."""

THROAT_SMOOTHING, TREND_SMOOTHING = 1.0, 4.0
"""mm along the artery over which the narrowest width is taken, and the trend about which widths waver."""
REFERENCE_LENGTH = 15.0
"""mm of ICA whose median width is the reference."""
DIP = 3.0
"""Standard deviations of that wavering by which a narrowing must fall short of the reference."""
ABRUPT = 4.0
"""Standard deviations of tracing noise. A slice so much narrower than its neighbours keeps its own width."""
THROAT_CLEARANCE = 4.0
"""mm of ICA that must lie beyond a narrowing for it to be told from taper."""
LIKE_THROAT = 1.25
"""A lumen that goes unseen where it is under so many times its least width may be narrowest there."""
NARROWED = 0.75
"""Of its usual width. One that is nowhere narrower than this has no throat to hide."""

_ANGLES = np.linspace(0, np.pi, 36, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Profile:
    """Cross-sections along the CCA and on into the ICA, where every boundary was traced."""

    heights: Floats  # (L,) mm, rising
    split: float  # the height at which the ECA leaves, and the areas drop
    wall: Floats  # (L,) mm² between wall and lumen; NaN without both
    lumen: Floats  # (L,) mm²
    width: Floats  # (L,) mm: the lumen's narrowest calliper width, which an oblique cut does not stretch
    bridged: Mask  # (L,) the lumen was not observed there, or between there and the next slice

    def volume(self, areas: Floats, low: float, high: float) -> float:
        """mm³ between two heights, by the trapezium rule on each side of the split."""
        total, below = 0.0, self.heights <= self.split
        for side, start, end in ((below, low, min(high, self.split)), (~below, max(low, self.split), high)):
            if end > start and side.any():
                at = np.unique(np.clip([start, *self.heights[side], end], start, end))
                total += float(np.trapezoid(np.interp(at, self.heights[side], areas[side]), at))
        return total if high > low and len(areas) else np.nan

    def throat_untraced(self, low: float, high: float) -> bool:
        """Whether, between two heights, the lumen narrows into a stretch where it was not observed."""
        within = (self.heights >= low) & (self.heights <= high) & np.isfinite(self.width)
        if not (within & self.bridged).any():
            return False
        limit = min(LIKE_THROAT * self.width[within].min(), NARROWED * np.nanmedian(self.width))
        return bool(self.width[within & self.bridged].min() < limit)

    def narrowest(self, low: float, high: float) -> float:
        """The least width of the slices between two heights, mm; NaN if that was not traced."""
        widths = self.width[(self.heights >= low) & (self.heights <= high)]
        return float(widths.min()) if len(widths) and not self.throat_untraced(low, high) else np.nan

    def stenosis(self, top: float) -> float:
        """NASCET stenosis in %, from the slices up to `top`; NaN if its throat was not traced."""
        return np.nan if self.throat_untraced(BULB[0], top) else self.least_stenosis(top)

    def least_stenosis(self, top: float) -> float:
        """The stenosis that the traced slices up to `top` show; NaN unless two of them lie past the bulb.

        Each place is compared with the ICA beyond it, so a vessel that only tapers has no stenosis. Nor has
        one whose dips are no deeper than it wavers elsewhere: the least of many slices is always narrow.
        """
        known = np.isfinite(self.width) & (self.heights <= top)
        heights, widths = self.heights[known], self.width[known]
        if np.sum(heights >= PAST_BULB) < 2:
            return np.nan
        own = _local_fit(heights, widths, THROAT_SMOOTHING, 2)
        own = np.where(widths < own - ABRUPT * robust_sd(widths - own), widths, own)
        parallel = (heights >= PAST_BULB) | (heights < 2 * BULB[0])
        wavering = robust_sd((widths - _local_fit(heights, widths, TREND_SMOOTHING, 1))[parallel])
        found = 0.0
        for height, width in zip(heights, own, strict=True):
            start = max(PAST_BULB, height + THROAT_CLEARANCE)
            beyond = widths[(heights >= start) & (heights <= start + REFERENCE_LENGTH)]
            if (
                height >= BULB[0]
                and len(beyond) > 1
                and width < (reference := np.median(beyond)) - DIP * wavering
            ):
                found = max(found, 100 * (1 - width / reference))
        return float(min(found, 100))


def _local_fit(heights: Floats, values: Floats, width: float, degree: int) -> Floats:
    """A Gaussian-weighted polynomial through each value. One of degree 2 keeps the depth of a dip."""
    offsets = (heights - heights[:, None]) / width
    powers = offsets[..., None] ** np.arange(degree + 1)
    weighted = np.exp(-0.5 * offsets**2)[..., None] * powers
    ridge = 1e-3 * np.diag(np.arange(degree + 1) > 0)
    return np.linalg.solve(weighted.mT @ powers + ridge, (values @ weighted)[..., None])[:, 0, 0]


def profile(scan: CarotidScan, repeat: int = 0, shift: float = 0.0) -> Profile:
    """The profile of the mean boundaries (repeat 0) or of one tracing, with heights lowered by `shift`."""
    outer = scan.outer
    unknown = np.full(len(outer.heights), np.nan)

    def enclosed(stack: Stack | None) -> Floats:
        if stack is None:
            return unknown
        main, side = stack.areas(repeat).T
        advance = stack.course.advance(stack.heights, MAIN) if stack.course else 1
        return advance * (main + np.where(outer.heights <= outer.split, np.nan_to_num(side), 0))

    whole, lumen, width = enclosed(scan.wall), enclosed(scan.lumen), unknown
    if scan.lumen:
        width = np.ptp(_DIRECTIONS @ scan.lumen.rings[scan.lumen.index[repeat, :, MAIN]].mT, axis=2).min(1)
    traced = (np.isfinite(whole) | (scan.wall is None)) & (np.isfinite(lumen) | (scan.lumen is None))
    columns = (np.maximum(whole - lumen, 0)[traced], lumen[traced], width[traced])
    bridged = _bridged(scan, repeat, traced)
    return Profile(outer.heights[traced] - shift, outer.split - shift, *columns, bridged)


def _bridged(scan: CarotidScan, repeat: int, traced: Mask) -> Mask:
    """Which of the `traced` slices have most of their lumen on or beside what was not observed."""
    lumen = scan.lumen
    if lumen is None or scan.unobserved is None:
        return np.zeros(traced.sum(), bool)
    rings = lumen.rings[lumen.index[repeat, traced, MAIN], ::8]
    points = np.dstack([rings, np.broadcast_to(lumen.heights[traced, None], rings.shape[:2])]).reshape(-1, 3)
    hidden = unobserved(scan, lumen.in_space(points, np.full(len(points), MAIN)))
    return hidden.reshape(rings.shape[:2]).mean(1) > 0.5
