"""What a map shows. The window and the exported figures both draw from these descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.core.text import printed_difference, true_minus
from carotidmap.figures.scales import (
    DIVERGING,
    SEQUENTIAL,
    STYLES,
    Scale,
    Style,
    sequential_range,
    symmetric_range,
)
from carotidmap.findings.quantities import Quantity

Overlay = Literal["none", "default", "beyond tracing error", "published"]
Shown = Literal["value", "measured", "se", "detectable"]
"""The value of a change is its estimate, with the noise taken out. A visit has only a value and an SE."""

SUBJECT_OVERLAYS: dict[Overlay, str] = {
    "none": "",
    "default": "Significant (5 % chance of any false finding)",
    "beyond tracing error": "Beyond tracing error (ignores rescan error)",
    "published": "Published test (p < 0.05, uncorrected)",
}
GROUP_OVERLAYS: dict[Overlay, str] = {
    "none": "",
    "default": "Significant (family-wise corrected, 5 %)",
    "published": SUBJECT_OVERLAYS["published"],
}


@dataclass(frozen=True, eq=False)
class Panel:
    """One map, to be drawn on its 3D shape or on the flat template."""

    title: str
    values: Floats  # (N,) NaN where unknown
    shape: Floats  # (N, 3) mm in the standard frame; NaN where the scan does not reach
    scale: Scale
    quantity: Quantity
    scan: int | None = None  # the place in `MappedStudy.keys` of the scan whose shape it is; None for a mean
    significant: Mask | None = None  # (N,); None without an overlay, or where no test was possible
    significance: str = ""  # what `significant` marks
    style: Style = "outline"
    caption: str = ""  # the error model, or why the map or its overlay is empty
    labels: tuple[tuple[int, str], ...] = ()  # a few words to write at some landmarks
    ends: tuple[Floats, Floats] | None = None  # the earlier and later maps that it is the difference of

    @property
    def label(self) -> str:
        """For the colour bar, with the unit."""
        return str(self.quantity)

    @property
    def empty(self) -> bool:
        return not np.isfinite(self.values).any()

    @property
    def colours(self) -> Ints:
        """(N, 4) uint8 RGBA of the landmarks."""
        return self.scale.colours(self.values, self.significant, self.style)

    @property
    def outlined(self) -> Mask | None:
        """The landmarks to draw a line round, if any."""
        return self.significant if self.style == "outline" else None

    @property
    def binary(self) -> bool:
        """True if the map is black and white, so that a colour bar would mean nothing."""
        return self.significant is not None and self.style == "black and white"

    def readout(self, landmark: int) -> str:
        """The value at a landmark, with its unit."""
        value = float(self.values[landmark])
        if self.ends and np.isfinite(value):
            first, last = (float(each[landmark]) for each in self.ends)
            value = printed_difference(first, last, self.quantity.digits or 0)
        number = true_minus(self.quantity.format(value))
        return "no data" if np.isnan(value) else f"{number} {self.quantity.unit}".strip()


def grey_key(panels: Sequence[Panel], context: str = "") -> str:
    """What grey means on some maps, and in the `context` that is drawn round their surfaces."""
    if any(np.isnan(panel.values).any() for panel in panels):
        return f"Grey or hatched: no data, or {context}" if context else "Hatched: no data"
    return f"Grey: {context}" if context else ""


@dataclass(frozen=True)
class Look:
    """How maps are coloured and marked."""

    overlay: Overlay = "default"
    style: Style = "outline"
    sequential: str = SEQUENTIAL[0]
    diverging: str = DIVERGING[0]
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # by `Scale.key`

    def __post_init__(self) -> None:
        allowed = {
            "overlay": SUBJECT_OVERLAYS,
            "style": STYLES,
            "sequential": SEQUENTIAL,
            "diverging": DIVERGING,
        }
        for name, known in allowed.items():
            if getattr(self, name) not in known:
                raise InputError(f"{name} must be one of {', '.join(known)}, not {getattr(self, name)!r}")
        for low, high in self.ranges.values():
            if not -np.inf < low < high < np.inf:
                raise InputError(f"a colour range must rise, not run from {low:g} to {high:g}")

    def rising(self, key: str, values: Floats) -> Scale:
        """A sequential scale that spans `values`, unless its range is overridden."""
        return Scale(self.sequential, *(self.ranges.get(key) or sequential_range(values)), key)

    def signed(self, key: str, values: Floats, least: float = 0.0) -> Scale:
        """A diverging scale. It is symmetric about zero even when overridden."""
        limit = max(map(abs, self.ranges.get(key) or symmetric_range(values, least)))
        return Scale(self.diverging, -limit, limit, key)


@dataclass(frozen=True)
class SubjectView:
    """One artery: an earlier visit, a later visit and the change."""

    artery: Artery
    visits: tuple[str, str] | None = None  # by default the first and the last
    per_year: bool = False
    measure: str | None = None  # a name in `maps.values`; by default the study's
    shown: tuple[Shown, Shown, Shown] = ("value", "value", "value")
    look: Look = field(default_factory=Look)


@dataclass(frozen=True)
class GroupView:
    """Some maps of a `GroupResult`."""

    maps: tuple[str, ...] = ()  # keys of `group_maps`; by default `default_group_maps`
    look: Look = field(default_factory=Look)
