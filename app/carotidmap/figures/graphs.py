"""What a chart shows. The window and the exported figures both draw from these descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from matplotlib.ticker import MaxNLocator

from carotidmap.core.arrays import Floats
from carotidmap.core.text import true_minus
from carotidmap.correspondence.quality import Quality
from carotidmap.findings.quantities import Quantity
from carotidmap.findings.runs import RunInk
from carotidmap.statistics.reliability import agreement

Ink = int | RunInk | Literal["text", "muted", "faint"]
"""An arm's place among the colours, a run's, or a grey. The page and each theme have their own colours."""
Marker = Literal["●", "■", "▲", "◆"]
MARKERS: tuple[Marker, ...] = ("●", "■", "▲", "◆")
"""The arms differ in shape too, so that they can be told apart in black and white."""
MARGIN = 0.06
"""Of an axis's span: the room left beyond the outermost data."""
BAND_OPACITY = 0.15
QUALITY_CURVES = {
    "generalisation": "Error for a new person (mm²)",
    "compactness": "Cumulative variance (mm²)",
    "specificity": "Error of random shapes (mm²)",
}


@dataclass(frozen=True, eq=False)
class Series:
    """Points (n,), joined or not."""

    x: Floats
    y: Floats
    ink: Ink = 0
    name: str = ""  # for the legend
    line: bool = True
    dots: bool = False
    band: tuple[Floats, Floats] | None = None  # shaded between these
    bars: tuple[Floats, Floats] | None = None  # an error bar between these at each point

    @property
    def marker(self) -> Marker:
        return MARKERS[self.ink % len(MARKERS) if isinstance(self.ink, int) else 0]


@dataclass(frozen=True)
class Level:
    """A line right across a graph."""

    y: float
    ink: Ink = "muted"
    dashed: bool = True
    name: str = ""  # written at its end


@dataclass(frozen=True, eq=False)
class Graph:
    """Series on two linear axes."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    levels: tuple[Level, ...] = ()
    x_names: tuple[tuple[float, str], ...] = ()  # named places, instead of numbers
    counts: bool = False  # x is a whole number
    from_zero: bool = False  # y starts at zero
    crosshair: bool = False  # a faint line runs through zero on each axis

    @property
    def x_limits(self) -> tuple[float, float]:
        low, high = _limits([each.x for each in self.series])
        names = [x for x, _ in self.x_names]
        room = 0.4 * np.ptp(names) / (len(names) - 1) if names[1:] else 0.0
        return min([low, *(x - room for x in names)]), max([high, *(x + room for x in names)])

    @property
    def y_limits(self) -> tuple[float, float]:
        values = [part for each in self.series for part in (each.y, *(each.band or ()), *(each.bars or ()))]
        values.append(np.array([level.y for level in self.levels]))
        low, high = _limits([*values, np.zeros(1)] if self.from_zero else values)
        return 0.0 if self.from_zero else low, high


def _limits(parts: Sequence[Floats]) -> tuple[float, float]:
    values = np.concatenate([np.zeros(0), *parts])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    room = max(MARGIN * (high - low), 1e-6 * abs(high)) if high > low else 0.1 * abs(high) or 1.0
    return low - room, high + room


def round_ticks(low: float, high: float, most: int, whole: bool = False) -> Floats:
    """Round numbers between two limits, with at most so many steps between them."""
    ticks = np.array(MaxNLocator(max(most, 2), steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]


def bland_altman(about: Quantity, first: Floats, second: Floats) -> Graph:
    """Second minus first against their mean, with the bias and the 95 % limits of agreement."""
    title, levels = about.label, []
    if len(first) > 1:
        found = agreement(first, second)
        bias, lower, upper = (
            true_minus(about.format(value)) for value in (found.bias, found.lower_limit, found.upper_limit)
        )
        levels = [
            Level(found.bias, "text", dashed=False, name=bias),
            Level(found.lower_limit, name=lower),
            Level(found.upper_limit, name=upper),
        ]
        if np.isfinite(found.icc):
            title += f", ICC {found.icc:.2f}"
    across, up = (str(replace(about, label=label)) for label in ("Mean of the two", "Difference"))
    points = Series((first + second) / 2, second - first, line=False, dots=True)
    return Graph(title, across, up, (points,), tuple(levels))


def quality_graph(curve: str, models: Sequence[tuple[str, Ink, Quality]]) -> Graph:
    """One of the `QUALITY_CURVES` of some named shape models, with a band of one standard error."""
    series = []
    for name, ink, model in models:
        values, se = getattr(model, curve), getattr(model, f"{curve}_se")
        band = (np.maximum(values - se, 0), values + se)
        series.append(Series(np.arange(len(values)) + 1.0, values, ink, name, dots=True, band=band))
    label = QUALITY_CURVES[curve]
    return Graph(curve.capitalize(), "Number of modes", label, tuple(series), counts=True, from_zero=True)
