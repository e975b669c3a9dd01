"""What a forest plot shows. The window and the exported figure both draw from this description."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats
from carotidmap.figures.graphs import MARGIN, round_ticks
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.wording import effect_unit
from carotidmap.study.model import MappedStudy

REACH = 6.0
"""Standard deviations from zero beyond which an interval is cut short, unless an effect lies further out."""


@dataclass(frozen=True, eq=False)
class Forest:
    """The intervals of some endpoints on one axis."""

    intervals: Floats  # (R, 3) lower, effect and upper along the axis; NaN where there is none
    limits: tuple[float, float]
    label: str

    @classmethod
    def of(cls, mapped: MappedStudy, contrast: Contrast, endpoints: pd.DataFrame) -> "Forest":
        """In the biomarker's unit if all rows have the same one, and else each in its own SD."""
        intervals, names = (
            endpoints[["lower", "effect", "upper"]].to_numpy(float),
            set(endpoints["biomarker"]),
        )
        if len(names) == 1:
            unit, reach = effect_unit(mapped, contrast, *names), np.inf
            label = f"Effect ({unit})" if unit else "Effect"
        else:
            sd = endpoints[["sd"]].to_numpy(float)
            intervals, label = intervals / np.where(sd > 0, sd, np.nan), "Standardised effect (SDs)"
            reach = np.fmax.reduce(np.abs(intervals[:, 1]), initial=REACH)
        low = max(np.fmin.reduce(intervals, None, initial=0.0), -reach)
        high = min(np.fmax.reduce(intervals, None, initial=0.0), reach)
        room = MARGIN * (high - low) or 1.0
        return cls(intervals, (float(low - room), float(high + room)), label)

    def ticks(self, most: int) -> Floats:
        return round_ticks(*self.limits, most)

    def position(self, values: Floats | float) -> Floats:
        """From 0 to 1 along the axis."""
        return np.asarray(np.interp(values, self.limits, (0, 1)))

    def excludes_zero(self, row: int) -> bool:
        lower, _, upper = self.intervals[row]
        return bool(lower > 0 or upper < 0)

    def arrows(self, row: int) -> list[int]:
        """The ends, 0 and 1, at which a row's interval is cut short."""
        lower, _, upper = self.intervals[row]
        return [end for end, beyond in enumerate((lower < self.limits[0], upper > self.limits[1])) if beyond]
