"""What tells one carotid from another, in terms that growing or shrinking plaque leaves alone.

Plaque moves the outer wall and the lumen apart, or together. Another artery, or another scale, moves both
the same way. So only the part of a difference in calibre that the two boundaries share is counted.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter

from carotidmap.carotid.mapping.hidden import LONGEST_MOUTH, unobserved
from carotidmap.carotid.mapping.template import BULB
from carotidmap.carotid.misfits import HARMONICS, HEIGHTS, SLIDES, outline_misfits, pattern_misfits, slid
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.core.arrays import Floats, nanmean, robust_sd
from carotidmap.core.likeness import Likeness

CCA, ICA, ECA = range(3)
STRETCHES = ((CCA, -20, -6), (ICA, 2, 6), (ICA, 9, 16), (ECA, 3, 16))
"""Lengths of vessel whose calibres are compared, clear of the bifurcation's own uncertain level."""
RADIUS_SD, ANGLE_SD, PULSE_SD = 0.1, 0.09, 0.012
"""Between two scans of one artery: of each one's radius in mm, of the angle between the branches in radians,
and of the share by which the pulse widens them all."""
GROWTH_SHARE = 0.4
"""Of a change in thickness: the SD of how far it moves the middle of the wall."""
BARE_LUMEN = 0.75
"""mm of thickening that is allowed for where a lumen has no wall round it to show it."""
PATTERN_SD, USUAL_PATTERN = 0.02, 1.5
"""Plaque that has changed places counts in units of these mm, beyond as many units as error alone gives."""
ERROR_SHARES = np.array([[0.8, 0.4], [0.4, 0.25]])
"""Of the scans' rough error or their smooth error, whichever gives more: what is added to the SD of that
pattern, and to that of a radius."""
THIN_PERCENTILE = 30
"""Wall that is no thicker has no plaque in either scan, so it differs only by their error."""
MOST_FROM_ONE = 3.6
"""SDs. One feature alone, such as an ECA with a side branch, cannot make two scans differ."""
UNLIKE = 13.0
"""The sum of squared SDs that about one pair in a hundred scans of the same artery exceeds."""
MIRROR_WEIGHTS = np.array([1.0, 0.25, 0.5])
"""Of the pattern of thickness, the rings' centres and their shapes, by how many separate looks each gives."""
MIRRORED, LEAST_MISFIT = 0.2, 0.03
"""A mirror image fits better when it is mirrored back: the weighted logarithms of its misfits, each at
least these mm, fall by this much."""
BLUR = 1.3
"""SD in rows and sectors, which are both about 1 mm."""
SLIDE_SD, TURNS, SECTORS = 1.5, range(-1, 2), 24
"""Two scans' bifurcations may lie about these mm, and a sector, apart."""
USUAL_CCA = {"outer wall": (4.5, 12.5), "lumen": (3.0, 11.0)}
"""mm. No adult's common carotid is narrower or wider."""
NARROW_PERCENTILE = 20
"""Of the slices below the bulb: the one whose width is taken as the CCA's."""


@dataclass(frozen=True, eq=False)
class CarotidSignature:
    """One scan at the H `HEIGHTS`. NaN is not traced."""

    radii: Floats  # (1 or 2 boundaries, outermost first, 3 vessels, H) of circles of equal area, mm
    spread: Floats  # (H,) mm between the centres of the ICA and the ECA
    cca_width: float  # mm, of the outermost boundary, away from the widening of the bulb
    thickness: Floats  # (H, SECTORS) of the CCA and ICA, anticlockwise from +x
    outline: Floats  # of the outermost boundary, as `outline_misfits` takes it
    has_eca: bool  # without one, the frame may have turned by any angle

    @classmethod
    def of(cls, scan: CarotidScan) -> "CarotidSignature":
        stacks = [_transverse(stack) for stack in (scan.wall, scan.lumen) if stack]
        outer = stacks[0]
        centres = outer.centres()
        spread = np.linalg.norm(centres[:, MAIN] - centres[:, SIDE], axis=1)
        thickness = np.full((len(HEIGHTS), SECTORS), np.nan)
        if scan.wall and scan.lumen:
            thickness = _at_heights(outer.heights, _thickness(scan, *stacks))
        radii = np.stack([_at_heights(stack.heights, _radii(stack)).T for stack in stacks])
        spread = _at_heights(outer.heights, spread[:, None])[:, 0]
        return cls(radii, spread, _cca_width(outer), thickness, _outline(outer), scan.has_eca)

    @property
    def implausible(self) -> str:
        """Why no carotid looks like this; empty if one may."""
        boundary = "outer wall" if len(self.radii) == 2 else "lumen"
        width, (least, most) = self.cca_width, USUAL_CCA[boundary]
        if width < least or width > most:
            return f"the CCA's {boundary} is {width:.1f} mm wide, where {least:g} to {most:g} mm is possible"
        return ""

    @property
    def vector(self) -> Floats:
        """A few numbers that are close for scans of one artery. NaN is unknown."""
        return np.append(_by_stretch(self.radii.mean(0)) / RADIUS_SD, _angle(self.spread) / ANGLE_SD)

    def against(self, other: "CarotidSignature") -> Likeness:
        """How the `other` scan differs from this one, at the level of the bifurcation that suits best."""
        first, second = _blurred(self.thickness), _blurred(other.thickness)
        errors = _errors(first, second, other.thickness - self.thickness)
        pattern_sd, radius_sd = np.hypot([PATTERN_SD, RADIUS_SD], np.max(ERROR_SHARES * errors, 1))
        turns = TURNS if self.has_eca and other.has_eca else range(SECTORS)
        direct = pattern_misfits(first, second, turns)
        mirrored = pattern_misfits(first, np.roll(second[:, ::-1], 1, 1), turns)
        displaced = np.maximum(direct[0] / pattern_sd - USUAL_PATTERN, 0)
        others = _squares(np.array([displaced, _angle(other.spread - self.spread) / ANGLE_SD]))

        steps = np.stack([slid(other.radii, by, -1) for by in SLIDES]) - self.radii
        if self.has_eca != other.has_eca:  # only one of them takes in the ECA's mouth
            steps[:, :, CCA, HEIGHTS > -LONGEST_MOUTH] = np.nan
        steps = _by_stretch(np.where(np.isfinite(steps).all(1, keepdims=True), steps, np.nan))
        radii = _by_stretch(self.radii)
        thickening = steps[:, 0] - steps[:, 1] if len(radii) == 2 else BARE_LUMEN
        tapering = np.gradient(steps.mean(1), axis=0) / 2  # what half a step of the slide would change
        sds = np.sqrt(radius_sd**2 + (GROWTH_SHARE * thickening) ** 2 + np.nan_to_num(tapering) ** 2)
        scores = np.nan_to_num(steps.mean(1) / sds)
        scaling = np.where(np.isfinite(steps[:, 0]), radii.mean(0) / sds, 0)  # the scores that scaling gives

        def misfits(scale_sd: float) -> Floats:
            scales = np.sum(scores * scaling, 1) / (np.sum(scaling**2, 1) + scale_sd**-2)
            calibres = _squares(scores - scales[:, None] * scaling) + (scales / scale_sd) ** 2
            return (calibres + others + np.square(SLIDES) / SLIDE_SD**2) / UNLIKE

        shapes = misfits(1.0)
        best = shapes.argmin()
        growths = (steps[best] / radii)[:, scaling[best] > 0]  # (boundaries, stretches)
        if len(radii) == 2 and growths.size:
            growths = np.average(growths, 1, scaling[best, scaling[best] > 0] ** 2)
        return Likeness(
            scale=1 + _shared_part(growths.ravel()),
            misfit=float(misfits(PULSE_SD).min()),
            shape_misfit=float(shapes[best]),
            mirrored=self._mirrors(other, _gains(direct, mirrored).min()),
        )

    def _mirrors(self, other: "CarotidSignature", pattern_gain: float) -> bool:
        outline_gains = np.zeros(2)
        if self.has_eca and other.has_eca:
            outline_gains = _gains(
                outline_misfits(self.outline, other.outline),
                outline_misfits(self.outline, other.outline.conj()),
            )
        return bool(MIRROR_WEIGHTS @ [pattern_gain, *outline_gains] > MIRRORED)


def _errors(first: Floats, second: Floats, change: Floats) -> Floats:
    """SDs of the rough and the smooth error in a `change` of thickness, given both maps `_blurred`."""
    known = np.isfinite(change)
    if not known.any():
        return np.zeros(2)
    smooth, sums = (second - first)[known], (first + second)[known]
    thin = sums <= np.percentile(sums, THIN_PERCENTILE)
    return np.array([robust_sd(change[known] - smooth), smooth[thin].std()])


def _gains(direct: Floats, mirrored: Floats) -> Floats:
    """By how much mirroring lowers the logarithms of some misfits; zero for any that is unknown."""
    return np.nan_to_num(np.log(np.maximum(direct, LEAST_MISFIT) / np.maximum(mirrored, LEAST_MISFIT)))


def _shared_part(growths: Floats) -> float:
    """The least of them if all go one way, else zero: of two boundaries, or of a bare lumen's stretches."""
    return float(np.median([0, growths.min(), growths.max()])) if len(growths) else 0.0


def _squares(scores: Floats) -> Floats:
    return np.nansum(np.minimum(scores**2, MOST_FROM_ONE**2), -1)


def _cca_width(stack: Stack) -> float:
    radii = _radii(stack)[stack.heights < BULB[0], CCA]
    return 2 * float(np.nanpercentile(radii, NARROW_PERCENTILE)) if np.isfinite(radii).any() else np.nan


def _transverse(stack: Stack) -> Stack:
    """Without the slices that turn to follow a bend, which another scan may not have turned."""
    if stack.course is None:
        return stack
    return replace(stack, index=np.where(stack.course.turned_at(stack.heights), -1, stack.index), course=None)


def _radii(stack: Stack) -> Floats:
    """(L, 3) of the CCA, the ICA and the ECA."""
    main, side = np.sqrt(np.maximum(stack.areas(), 0.01) / np.pi).T
    above = stack.heights > stack.split
    return np.where([~above, above, above], [main, main, side], np.nan).T


def _outline(stack: Stack) -> Floats:
    points = stack.rings[stack.index[0], ::4] @ np.array([1, 1j])
    centres = points.mean(-1)
    offsets = points - centres[..., None]
    radii, angles = np.abs(offsets), np.angle(offsets)
    uneven = radii - radii.mean(-1, keepdims=True)
    parts = np.stack([centres, *(2 * np.mean(uneven * np.exp(1j * k * angles), -1) for k in HARMONICS)], -1)
    parts[stack.index[0] < 0] = np.nan
    return _at_heights(stack.heights, parts.reshape(len(parts), -1)).reshape(len(HEIGHTS), 2, -1)


def _thickness(scan: CarotidScan, wall: Stack, lumen: Stack) -> Floats:
    """(L, SECTORS) mm from the main wall to the nearest lumen, in each slice."""
    found = np.full((len(wall.heights), SECTORS), np.nan)
    near = (wall.heights > HEIGHTS[0] - 2) & (wall.heights < HEIGHTS[-1] + 2)
    levels = np.flatnonzero(near & (wall.index[0, :, MAIN] >= 0) & (lumen.index[0, :, MAIN] >= 0))
    rings, inside = wall.rings[wall.index[0, levels, MAIN]], lumen.index[0, levels]
    angles = 2 * np.pi * np.arange(SECTORS) / SECTORS
    offsets = (rings - rings.mean(1, keepdims=True)) @ np.array([1, 1j], np.complex64)
    nearest = np.real((offsets / np.abs(offsets))[:, None] * np.exp(-1j * angles)[:, None]).argmax(2)
    points = np.take_along_axis(rings, nearest[..., None], 1)
    lumens = lumen.rings[np.where(inside < 0, inside[:, :1], inside)].reshape(len(levels), 2 * RING_POINTS, 2)
    squared = np.sum(points**2, 2)[..., None] - 2 * points @ lumens.mT + np.sum(lumens**2, 2)[:, None]
    in_space = np.column_stack([points.reshape(-1, 2), np.repeat(wall.heights[levels], SECTORS)])
    unseen = unobserved(scan, in_space).reshape(-1, SECTORS)
    found[levels] = np.where(unseen, np.nan, np.sqrt(np.maximum(squared.min(2), 0)))
    return found


def _at_heights(heights: Floats, values: Floats) -> Floats:
    """(H, K) from values (L, K); NaN beyond the slices and beside a gap."""
    return np.column_stack([np.interp(HEIGHTS, heights, each, np.nan, np.nan) for each in values.T])


def _blurred(image: Floats) -> Floats:
    known = np.isfinite(image)
    total, weight = (
        gaussian_filter(each, BLUR, mode=("constant", "wrap")) for each in (np.nan_to_num(image), 1.0 * known)
    )
    return np.where(known, total / np.maximum(weight, 1e-9), np.nan)


def _by_stretch(values: Floats) -> Floats:
    """(..., stretches) the means of values (..., 3 vessels, H)."""
    parts = [values[..., vessel, (low <= HEIGHTS) & (high >= HEIGHTS)] for vessel, low, high in STRETCHES]
    return np.stack([nanmean(part, -1) for part in parts], -1)


def _angle(spread: Floats) -> float:
    """Radians, roughly: the slope of the distance between the branches."""
    known = np.isfinite(spread) & (HEIGHTS >= 1)
    return float(np.polyfit(HEIGHTS[known], spread[known], 1)[0]) if known.sum() > 7 else np.nan
