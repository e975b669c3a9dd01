"""Volumes and diameters of the CCA and ICA, from a scan's slices."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.mapping.template import BULB
from carotidmap.carotid.scan import MAIN, CarotidScan, Stack
from carotidmap.core.arrays import Floats

PAST_BULB = 15.0
"""mm above the bifurcation from which the ICA serves as the reference of a NASCET stenosis."""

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
        """NASCET stenosis in %, from the slices up to `top`; NaN unless two of them lie past the bulb."""
        distal = self.width[(self.heights >= PAST_BULB) & (self.heights <= top)]
        if len(distal) < 2:
            return np.nan
        return float(100 * np.maximum(1 - self.narrowest(BULB[0], top) / np.median(distal), 0))


def profile(scan: CarotidScan, repeat: int = 0, shift: float = 0.0) -> Profile:
    """The profile of the mean boundaries (repeat 0) or of one tracing, with heights lowered by `shift`."""
    outer = scan.outer
    unknown = np.full(len(outer.heights), np.nan)

    def enclosed(stack: Stack | None) -> Floats:
        if stack is None:
            return unknown
        main, side = stack.areas(repeat).T
        return main + np.where(outer.heights <= outer.split, np.nan_to_num(side), 0)

    whole, lumen, width = enclosed(scan.wall), enclosed(scan.lumen), unknown
    if scan.lumen:
        width = np.ptp(_DIRECTIONS @ scan.lumen.rings[scan.lumen.index[repeat, :, MAIN]].mT, axis=2).min(1)
    traced = (np.isfinite(whole) | (scan.wall is None)) & (np.isfinite(lumen) | (scan.lumen is None))
    columns = (np.maximum(whole - lumen, 0)[traced], lumen[traced], width[traced])
    return Profile(outer.heights[traced] - shift, outer.split - shift, *columns)
