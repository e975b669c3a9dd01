"""The people behind a group's map: each one's value at a point, and the histogram over the wall."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal

from carotidmap.core.arrays import Floats, Mask
from carotidmap.findings.groups import GroupResult
from carotidmap.findings.quantities import Quantity
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import tip
from carotidmap.gui.widgets.plot import Plot, pen

BINS = 40


def by_arm(result: GroupResult) -> dict[str, Mask]:
    """Who is in each arm, the reference first."""
    arms = np.array(result.arms, str)
    return {
        arm or "Everyone": arms == arm for arm in dict.fromkeys((*result.contrast.arms[::-1], *result.arms))
    }


def _colour(place: int) -> str:
    return theme.colours.series[place % len(theme.colours.series)]


class PeoplePlot(Plot):
    """A dot for each person, by arm or against the covariate."""

    opened = Signal(str)  # a subject's dot was clicked

    def show_point(
        self, result: GroupResult, landmark: int, quantity: Quantity, covariate: Floats | None = None
    ) -> None:
        self.clear()
        values, subjects, arms = result.values[:, landmark], np.array(result.subjects, object), by_arm(result)
        self.set_axes(result.contrast.covariate, str(quantity))
        self.getAxis("bottom").setTicks([list(enumerate(arms))] if covariate is None else None)
        if result.contrast.outcome != "value":
            self.addLine(y=0, pen=pen(theme.colours.faint, 1, dashed=True))
        for place, members in enumerate(arms.values()):
            known = members & np.isfinite(values)
            if not known.any():
                continue
            y = values[known].astype(float)
            if covariate is None:
                x = place + 0.4 * (
                    (0.5 + 0.618 * np.arange(len(y))) % 1 - 0.5
                )  # spread evenly, never at random
                self.plot([place - 0.3, place + 0.3], [y.mean()] * 2, pen=pen(theme.colours.text, 2))
            else:
                x = covariate[known]
            dots = pg.ScatterPlotItem(
                x,
                y,
                data=subjects[known],
                size=9 if len(values) < 50 else 6,
                brush=_colour(place),
                pen=pen(theme.colours.surface, 0.8),
                hoverable=True,
                tip=lambda x, y, data: tip(f"{data}: {quantity.format(float(y))} {quantity.unit}"),
            )
            dots.sigClicked.connect(self._clicked)
            self.addItem(dots)
        self.enableAutoRange()
        if covariate is None:
            self.setXRange(-0.5, len(arms) - 0.5, padding=0)

    def _clicked(self, item: object, dots: list[pg.SpotItem]) -> None:
        self.opened.emit(dots[0].data())


class Histogram(Plot):
    """The share of each arm's wall area at each value."""

    def show_result(self, result: GroupResult, areas: Floats, quantity: Quantity) -> None:
        self.clear()
        self.set_axes(str(quantity), "Wall area (%)")
        known = np.isfinite(result.values)
        if not known.any():
            return
        span = tuple(np.percentile(result.values[known], [0.05, 99.95]))
        arms, weights = by_arm(result), np.broadcast_to(areas, known.shape)
        for place, (arm, members) in enumerate(arms.items()):
            own = known & members[:, None]
            if total := weights[own].sum():
                shares, edges = np.histogram(
                    result.values[own], BINS, span, weights=100 / total * weights[own]
                )
                fill = pg.mkColor(_colour(place))
                fill.setAlpha(55)
                self.plot(edges, shares, stepMode="center", fillLevel=0, brush=fill, pen=pen(_colour(place)))
                if len(arms) > 1:
                    self.name(pg.PlotDataItem(pen=pen(_colour(place), 3)), arm)
