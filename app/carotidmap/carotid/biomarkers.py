"""Volumes and diameters of the CCA and ICA, from a scan's slices."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.mapping.template import BULB
from carotidmap.carotid.scan import MAIN, CarotidScan, Stack
from carotidmap.core.arrays import Floats, robust_sd

PAST_BULB = 15.0
"""mm above the bifurcation from which the ICA serves as the reference of a NASCET stenosis."""

THROAT_SMOOTHING, REFERENCE_SMOOTHING = 1.0, 2.5
"""mm along the artery over which the narrowest width, and the reference, are taken."""
ABRUPT = 4.0
"""Standard deviations of tracing noise. A slice so much narrower than its neighbours keeps its own width."""
THROAT_CLEARANCE = 4.0
"""mm of ICA that must lie beyond a narrowing for it to be told from taper."""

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

    def volume(self, areas: Floats, low: float, high: float) -> float:
        """mm³ between two heights, by the trapezium rule on each side of the split."""
        total, below = 0.0, self.heights <= self.split
        for side, start, end in ((below, low, min(high, self.split)), (~below, max(low, self.split), high)):
            if end > start and side.any():
                at = np.unique(np.clip([start, *self.heights[side], end], start, end))
                total += float(np.trapezoid(np.interp(at, self.heights[side], areas[side]), at))
        return total if high > low and len(areas) else np.nan

    def narrowest(self, low: float, high: float) -> float:
        """The least width of the slices between two heights, mm."""
        widths = self.width[(self.heights >= low) & (self.heights <= high)]
        return float(widths.min()) if len(widths) else np.nan

    def stenosis(self, top: float) -> float:
        """NASCET stenosis in %, from the slices up to `top`; NaN unless two of them lie past the bulb.

        Each place is compared with the widest parallel stretch of ICA beyond it, so a vessel that only
        tapers has no stenosis. Widths are smoothed first: the least of many noisy slices is too narrow.
        """
        known = (
            np.isfinite(self.width) & (self.heights >= BULB[0] - 3 * THROAT_SMOOTHING) & (self.heights <= top)
        )
        heights, widths = self.heights[known], self.width[known]
        distal = heights >= PAST_BULB
        if distal.sum() < 2:
            return np.nan
        own = _local_fit(heights, widths, THROAT_SMOOTHING, 2)
        own = np.where(widths < own - ABRUPT * robust_sd(widths - own), widths, own)
        stretch = np.zeros(len(heights))
        stretch[distal] = _local_fit(heights[distal], widths[distal], REFERENCE_SMOOTHING, 0)
        reference = np.maximum.accumulate(stretch[::-1])[::-1]
        judged = (heights >= BULB[0]) & (heights <= heights[-1] - THROAT_CLEARANCE)
        return float(100 * np.clip(1 - own / reference, 0, 1)[judged].max(initial=0))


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
    return Profile(outer.heights[traced] - shift, outer.split - shift, *columns)
