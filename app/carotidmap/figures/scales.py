"""Colour scales that are perceptually uniform and safe for colour-blind readers."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask

Style = Literal["outline", "fade", "black and white"]
STYLES: tuple[Style, ...] = ("outline", "fade", "black and white")
SEQUENTIAL = ("viridis", "magma", "plasma")
DIVERGING = ("blue-red", "purple-orange", "teal-brown")
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f")
"""For curves on a light ground; told apart with any colour vision (after Okabe and Ito)."""
RUNS = ("#c2308a", "#999933", "#7a4fd6", "#2a9d9d", "#8c510a", "#117733", "#332288")
"""For runs of the optimiser, which must not be taken for arms, nor for the grey of the initial map."""
MISSING = (150, 150, 150, 255)
"""No palette passes through this grey, faded or not."""
LEVELS = 255
DARKEST = 15
"""The least lightness. Any darker, and shading and outlines would be lost."""
FADE = 0.72
"""How far toward white the colour of a place that is not significant moves."""
OVERSHOOT = 0.02
"""Of a scale's span. An end that values pass by more is marked ≤ or ≥."""

_BREWER = dict(zip(DIVERGING, ("RdBu_r", "PuOr_r", "BrBG_r"), strict=True))


def lightness(colours: Floats) -> Floats:
    """CIE L* of sRGB colours (..., 3) in 0 to 1."""
    linear = np.where(colours > 0.04045, ((colours + 0.055) / 1.055) ** 2.4, colours / 12.92)
    return 116 * np.cbrt(linear @ [0.2126, 0.7152, 0.0722]) - 16


@cache
def palette(name: str) -> Ints:
    """(LEVELS, 4) uint8 RGBA, in even steps of lightness; a diverging one's arms darken equally."""
    from matplotlib import colormaps

    source = colormaps[_BREWER.get(name, name)].resampled(4 * LEVELS + 1)
    arms = np.linspace([0, 1], 0.5, LEVELS).T if name in _BREWER else np.linspace([0], 1, LEVELS).T
    shades = lightness(source(arms)[..., :3])
    wanted = np.linspace(max(*shades[:, 0], DARKEST), shades[0, -1], -(-LEVELS // len(arms)))
    first, *second = (np.interp(wanted, shade, arm) for shade, arm in zip(shades, arms, strict=True))
    return source(np.concatenate([first, *(arm[-2::-1] for arm in second)]), bytes=True)


@dataclass(frozen=True)
class Scale:
    """A palette spread over a range. Values beyond the range take the colour of its end."""

    palette: str
    low: float
    high: float
    key: str = "value"  # panels with one key share a range; `Look.ranges` overrides it by this name
    log: bool = False
    reverse: bool = False

    @property
    def diverging(self) -> bool:
        return self.palette in DIVERGING

    @property
    def table(self) -> Ints:
        """(LEVELS, 4) uint8 RGBA from `low` to `high`, for a colour bar."""
        return palette(self.palette)[:: -1 if self.reverse else 1]

    @property
    def ticks(self) -> Floats:
        """Both ends and a few round values between, for a colour bar; `position` places them."""
        if self.log:
            powers = 10.0 ** np.arange(np.ceil(np.log10(self.low)), np.log10(self.high))
            return np.r_[self.low, powers[np.abs(self.position(powers) - 0.5) < 0.35], self.high]
        for parts in () if self.diverging else (4, 3, 5):
            step = (self.high - self.low) / parts
            if np.isclose(step, round_up(step, (1, 2, 5, 10))) and (step >= 1 or self.key != "n"):
                return np.linspace(self.low, self.high, parts + 1)
        return np.linspace(self.low, self.high, 2 if self.key == "n" else 3)

    def position(self, values: Floats) -> Floats:
        """Where values lie along the colour bar: 0 at `low`, 1 at `high`."""
        if self.log:
            return np.log(np.maximum(values, 1e-30) / self.low) / np.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def passed_ends(self, values: Floats) -> tuple[str, str]:
        """What goes before the lowest and the highest tick: "≤ " and "≥ " where values lie beyond them."""
        reach = self.position(values)
        return "≤ " if (reach < -OVERSHOOT).any() else "", "≥ " if (reach > 1 + OVERSHOOT).any() else ""

    def colours(self, values: Floats, significant: Mask | None = None, style: Style = "outline") -> Ints:
        """(..., 4) uint8 RGBA. An outline is drawn separately, so that style leaves the colours alone."""
        index = (np.fmin(np.fmax(self.position(values), 0), 1) * (LEVELS - 1) + 0.5).astype(np.intp)
        shown = dulled = self.table
        if significant is not None and style != "outline":
            index[~significant] += LEVELS
            if style == "fade":
                dulled = shown + FADE * (255 - shown)
            else:
                shown, dulled = np.full_like(shown, 255), np.tile([0, 0, 0, 255], (LEVELS, 1))
        index[np.isnan(values)] = -1
        table = np.concatenate([shown, dulled, [MISSING]]).astype(np.uint8)
        return table.view(np.uint32)[:, 0].take(index).view(np.uint8).reshape(*index.shape, 4)


def round_up(value: float, steps: tuple[float, ...] = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)) -> float:
    """The least of `steps`, times a power of ten, that a positive value does not exceed."""
    power = 10 ** np.floor(np.log10(value))
    return float(f"{power * steps[np.searchsorted(steps, value / power - 1e-6)]:.3g}")


def _spread(values: Floats) -> tuple[float, float]:
    """All but the most extreme thousandth at each end, which one stray landmark would set."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [0.1, 99.9]) if len(known) else (0, 0)
    return float(low), float(high)


def sequential_range(values: Floats) -> tuple[float, float]:
    """Round limits for values of any shape: from zero, unless they all lie far from it.

    They span at least half of the values' size, or the slightest ripple in an even wall would glare.
    """
    low, high = _spread(values)
    if 0 <= low <= 0.5 * high:
        return 0.0, round_up(high) if high else 1.0
    middle = (low + high) / 2
    low, high = min(low, middle - abs(middle) / 4), max(high, middle + abs(middle) / 4)
    step = 10 ** np.floor(np.log10(round_up(high - low) / 2))
    first = np.floor(low / step)
    return float(f"{first * step:.6g}"), float(f"{max(np.ceil(high / step), first + 1) * step:.6g}")


def symmetric_range(values: Floats, least: float = 0.0) -> tuple[float, float]:
    """Round limits either side of zero, at least `least` from it, so that mere noise stays pale."""
    limit = round_up(float(np.fmax(np.abs(_spread(values)).max(), least)) or 1.0)
    return -limit, limit
