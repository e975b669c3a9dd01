"""The optimiser as it runs: description length, the spectrum and the grid, beside earlier runs."""

from textwrap import shorten

import numpy as np
import pyqtgraph as pg

from carotidmap.core.arrays import Floats
from carotidmap.findings.runs import run_labels
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.optimisation.runs import RunTable
from carotidmap.gui.optimisation.scans import ScanChoice
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.controls import label, tip
from carotidmap.gui.widgets.layouts import column, growing, holding, row, splitter
from carotidmap.gui.widgets.map_view import MapView
from carotidmap.gui.widgets.plot import Plot, ink_colour, pen
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.model import MappedStudy

ITERATION, SECONDS = 0, 1
SPECTRUM = (
    "The variance of each mode of the shape model. Below λcut a mode is taken for noise, and costs little."
)
GRID = "Where this scan is read for each landmark of the template. Registering its visits does not show here."


class ConvergencePage(Workspace):
    figure_layout = "convergence"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading, self.reason = label(role="heading"), label(role="muted", wrap=True)
        self.against = Segments(
            {ITERATION: "Iteration", SECONDS: "Time"}, "What the curves are drawn against"
        )
        self.against.chosen.connect(self._draw_curves)
        self.curves, self.spectrum = Plot(), Plot("Mode", "Eigenvalue")
        self.spectrum.setLogMode(y=True)
        self.spectrum.setToolTip(tip(SPECTRUM))
        self.grid, self.scan = MapView(), ScanChoice(session)
        self.grid.setToolTip(tip(GRID))
        self.scan.chosen.connect(self._draw_grid)
        self.runs = RunTable(session)
        self._current: tuple[pg.PlotDataItem, pg.PlotDataItem] | None = None  # the live curve and its head
        self._values, self._cut = self.spectrum.plot(symbolPen=None, symbolSize=5), self.spectrum.plot()
        self._cut_name = pg.TextItem("λcut", anchor=(0, 0.9))
        self.spectrum.addItem(self._cut_name, ignoreBounds=True)
        spectrum = holding(column(label("Eigenvalue spectrum", "heading"), self.spectrum))
        left = holding(
            growing(2, column(row(self.heading, None, self.against), self.reason, self.curves, None))
        )
        grid = holding(column(row(label("Template grid", "heading"), None, self.scan), self.grid))
        self._model = splitter("spectrum", {spectrum: 240, grid: 320}, vertical=True)
        self._model.setStretchFactor(0, 1)
        panes = splitter("convergence", {left: 600, self._model: 400})
        panes.setStretchFactor(1, 1)
        panes.setHandleWidth(16)
        self.setLayout(growing(0, column(panes, self.runs)))

    def refresh(self, changes: Change) -> None:
        if changes & (Change.RESULTS | Change.RUNS | Change.THEME):
            self._draw_curves()
        if changes & (Change.STEPS | Change.THEME):
            self._follow()
            self._draw_spectrum()
        if changes & (Change.STEPS | Change.RUNS | Change.STATUS | Change.THEME):
            self._tell()
        if changes & (Change.MAPS | Change.ARTERY | Change.THEME):
            self.scan.refresh()
            self._draw_grid()

    @property
    def _mapped(self) -> MappedStudy:
        assert self.session.mapped is not None
        return self.session.mapped

    @property
    def _colour(self) -> str:
        """Of the current run."""
        return ink_colour(run_labels(self.session.trace.runs, self._mapped.settings)[-1].ink)

    @property
    def _only_registered(self) -> bool:
        return len(self._mapped.study.arteries) == 1 and bool(self._mapped.layout.registrations)

    def _histories(self) -> list[Floats]:
        earlier = [run.history for run in self.session.trace.runs]
        return [*earlier, np.array(self.session.trace.history).reshape(-1, 3)]

    def _draw_curves(self) -> None:
        session, plot, against = self.session, self.curves, self.against.value
        across = "Time (s)" if against == SECONDS else "Iteration"
        self._current = None
        plot.clear()
        plot.enableAutoRange()
        for part in (plot, self.against):
            part.setVisible(len(self._mapped.keys) > 1)
        if self._only_registered:
            (fit,) = self._mapped.layout.registrations.values()
            self.heading.setText("Registration of the visits")
            plot.set_axes(across, "RMS distance between the visits (mm)")
            x = fit.seconds if against == SECONDS else np.arange(len(fit.residuals))
            colour = self._colour
            plot.plot(x, fit.residuals, pen=pen(colour, 2), symbolBrush=colour, symbolPen=None, symbolSize=6)
            plot.setYRange(0, max(fit.residuals.max(), 0.01))
            return
        self.heading.setText("Description length")
        plot.set_axes(across, "DL")
        histories = self._histories()
        for history, (name, ink) in zip(
            histories, run_labels(session.trace.runs, self._mapped.settings), strict=True
        ):
            colour = ink_colour(ink)
            x, y, width = history[:, against], history[:, 2], 2.2 if history is histories[-1] else 1.4
            curve = plot.plot(x, y, pen=pen(colour, width))
            plot.name(curve, shorten(name, 60, placeholder=" …"))
            self._current = curve, plot.plot(x[-1:], y[-1:], symbolBrush=colour, symbolPen=None, symbolSize=7)

    def _follow(self) -> None:
        """Building the curves anew at each step would slow the optimiser, whose times are being compared."""
        if self._current:
            (curve, head), history = self._current, self._histories()[-1]
            curve.setData(history[:, self.against.value], history[:, 2])
            head.setData(history[-1:, self.against.value], history[-1:, 2])

    def _draw_spectrum(self) -> None:
        plot, colours, cut = self.spectrum, theme.colours, self._mapped.layout.eigenvalue_cut
        values = np.asarray(self.session.trace.eigenvalues)
        values = values[values > 1e-4 * cut]
        self._model.setVisible(len(values) > 0 and not self._only_registered)
        if len(values):
            modes, colour = np.arange(len(values)) + 1, self._colour
            self._values.setData(modes, values, pen=pen(colour, 1), symbolBrush=colour)
            self._cut.setData([0.5, len(values) + 0.5], [cut, cut], pen=pen(colours.muted, 1.2, dashed=True))
            self._cut_name.setColor(colours.muted)
            self._cut_name.setPos(0.5, np.log10(cut))
            powers = range(
                int(np.log10(min(values.min(), cut))) - 1, int(np.log10(max(values.max(), cut))) + 2
            )
            raised = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
            plot.getAxis("left").setTicks([[(p, "10" + str(p).translate(raised)) for p in powers]])
            plot.getAxis("bottom").setTicks([[(m, str(m)) for m in modes[:: len(modes) // 8 + 1]]])

    def _draw_grid(self) -> None:
        mapped = self.session.shown
        assert mapped is not None
        self.grid.show_panel(mapped.template, None)
        assert self.grid.flat is not None
        self.grid.names = ()
        lines = self.grid.flat.grid_lines(mapped.correspondence.displacement[self.scan.place(mapped)])
        self.grid.show_lines("grid", lines, self._colour, 1)

    def _tell(self) -> None:
        """Why the optimiser stopped, and the table of runs."""
        session, found = self.session, self._mapped.correspondence
        reason = ("Paused." if session.paused else "Running…") if session.optimising else found.reason
        self.reason.setText(reason)
        self.runs.setVisible(len(self._mapped.keys) > 1)
        self.runs.refresh(reason)
