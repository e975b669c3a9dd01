"""A pyqtgraph plot in the window's colours."""

import html
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPen

from carotidmap.figures.graphs import BAND_OPACITY, Graph, Ink, Series
from carotidmap.findings.runs import RunInk
from carotidmap.gui.theme import theme

pg.setConfigOptions(antialias=True, imageAxisOrder="row-major")
SYMBOLS = {"●": "o", "■": "s", "▲": "t1", "◆": "d"}


def pen(colour: Any, width: float = 1.5, dashed: bool = False) -> QPen:
    width *= QGuiApplication.primaryScreen().devicePixelRatio()  # pyqtgraph's pens count device pixels
    return pg.mkPen(colour, width=width, style=Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)


def ink_colour(ink: Ink) -> str:
    colours = theme.colours
    if isinstance(ink, RunInk):
        return colours.runs[ink.place % len(colours.runs)]
    return getattr(colours, ink) if isinstance(ink, str) else colours.series[ink % len(colours.series)]


class Plot(pg.PlotWidget):
    """The axes follow the theme by themselves; redraw curves on the topic "theme".

    pyqtgraph reads labels and legends as HTML, so give it users' text only through these methods.
    """

    def __init__(self, x: str = "", y: str = "") -> None:
        super().__init__(enableMenu=False)
        self.setMinimumSize(120, 90)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plotItem.hideButtons()
        self.plotItem.setMouseEnabled(False, False)
        self.plotItem.setContentsMargins(0, 4, 6, 0)
        for side in ("bottom", "left"):  # once only: on a labelled axis, this call itself scales the ticks
            self.plotItem.getAxis(side).enableAutoSIPrefix(False)
        self.set_axes(x, y)
        self._recolour()
        theme.changed.connect(self._recolour)

    def set_axes(self, x: str, y: str) -> None:
        for side, text in (("bottom", x), ("left", y)):
            axis = self.plotItem.getAxis(side)
            axis.setLabel(html.escape(text), color=theme.colours.muted)
            axis.showLabel(bool(text))

    def name(self, item: Any, text: str) -> None:
        """List an item in the legend. `clear` empties the legend too."""
        legend = self.plotItem.addLegend(offset=(-4, 1), verSpacing=-6, labelTextColor=theme.colours.text)
        legend.setLabelTextColor(theme.colours.text)
        legend.addItem(item, html.escape(text))

    def show_graph(self, graph: Graph) -> None:
        """In place of all that was shown. Call it again when the theme changes."""
        self.clear()
        self.set_axes(graph.x_label, graph.y_label)
        if graph.crosshair:
            for axis in "xy":
                self.addLine(**{axis: 0}, pen=pen(theme.colours.border, 1.2))
        for level in graph.levels:
            if np.isfinite(level.y):
                self.addLine(y=level.y, pen=pen(ink_colour(level.ink), 1.2, level.dashed))
        for series in graph.series:
            self._show_series(series)
        self.getAxis("bottom").setTicks([list(graph.x_names)] if graph.x_names else None)
        self.setRange(xRange=graph.x_limits, yRange=graph.y_limits, padding=0)

    def _show_series(self, series: Series) -> None:
        colour = ink_colour(series.ink)
        if series.band:
            shade = QColor(colour)
            shade.setAlphaF(BAND_OPACITY)
            self.addItem(
                pg.FillBetweenItem(*(pg.PlotCurveItem(series.x, y) for y in series.band), brush=shade)
            )
        if series.bars:
            self.plot(np.repeat(series.x, 2), np.ravel(series.bars, "F"), pen=pen(colour, 1), connect="pairs")
        size, symbol = 5 if series.line else 10, SYMBOLS[series.marker]
        dots = {"symbol": symbol, "symbolBrush": colour, "symbolPen": None, "symbolSize": size}
        curve = self.plot(
            series.x, series.y, pen=pen(colour) if series.line else None, **dots if series.dots else {}
        )
        if series.name:
            self.name(curve, series.name)

    def _recolour(self) -> None:
        self.setBackground(theme.colours.surface)
        for side in ("bottom", "left"):
            axis = self.plotItem.getAxis(side)
            axis.setPen(theme.colours.faint)
            axis.setTextPen(theme.colours.muted)
            axis.setStyle(tickLength=4, maxTickLevel=1, maxTextLevel=1, tickTextOffset=4)
