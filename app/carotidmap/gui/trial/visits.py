"""Each arm's mean over the visits, and the flow of people from enrolment to the analysis."""

from dataclasses import replace

import pandas as pd
from PySide6.QtWidgets import QWidget

from carotidmap.figures.pages.course import mean_graphs
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import WHOLE
from carotidmap.findings.quantities import for_display, quantity
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.result_table import ResultTable, in_region
from carotidmap.gui.widgets.choices import Title
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import column, holding, row, splitter
from carotidmap.gui.widgets.plot import Plot

NOTE = "Unadjusted means of those who came, over the common extent, with 95 % intervals."
MEANS = {"Mean": ["visit_mean", "lower", "upper"], "Change": ["change", "change_lower", "change_upper"]}
AXIS_WIDTH = 64
OUTDATED = "This project has no such table. Analyse it again to get one."


def _as_text(analysis: Analysis, table: pd.DataFrame) -> pd.DataFrame:
    """One biomarker's `visit_means`, in its own unit."""
    about = quantity(analysis, table["biomarker"].iloc[0])
    number = replace(about, digits=(about.digits or 0) + 1).format
    shown = for_display(analysis, table[["group", "visit", "years", "people"]])
    for name, columns in MEANS.items():
        rows = [list(map(number, values)) for values in table[columns].to_numpy(float).tolist()]
        heading = f"{replace(about, label=name)}\nand its 95 % CI"
        shown[heading] = [
            mean if lower == upper else f"{mean} ({lower} to {upper})" for mean, lower, upper in rows
        ]
    return shown


class Visits(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.plotted, self._where = Title("The biomarker that is plotted"), label(role="muted")
        self.plotted.chosen.connect(self._plot)
        self.plots, self.means = (Plot(), Plot()), ResultTable(session, "Means at each visit")
        self.flow = ResultTable(session, "Flow of people", of_contrast=True)
        self._graphs = holding(column(row(self.plotted, None, self._where), row(*self.plots)))
        self._primary: object = None
        for plot in self.plots:
            plot.getAxis("left").setWidth(AXIS_WIDTH)
        course = splitter("visit means", {self._graphs: 320, self.means: 260}, vertical=True)
        panes = splitter("visits", {course: 900, self.flow: 420})
        panes.setHandleWidth(20)
        self.setLayout(row(panes))

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        found, primary = analysis.findings, analysis.plan.primary
        self.flow.show_table(analysis, found.flow, why_empty=OUTDATED)
        self._where.setText(region or (primary.region if primary else WHOLE))
        self._analysis, self._table = analysis, in_region(found.visit_means, self._where.text())
        self.plotted.offer(
            {name: quantity(analysis, name).label for name in self._table.get("biomarker", ())}
        )
        if primary and primary != self._primary:
            self.plotted.value = primary.biomarker
        self._primary = primary
        self._plot()

    def _plot(self) -> None:
        table = self._table
        self._graphs.setVisible(not table.empty)
        if table.empty:
            why = OUTDATED if self._analysis.findings.flow.empty else "Nothing is measured here."
            self.means.show_table(self._analysis, table, why_empty=why)
            return
        table = table[table["biomarker"] == self.plotted.value].reset_index(drop=True)
        self.means.show_table(self._analysis, table, NOTE, shown=_as_text(self._analysis, table))
        for plot, graph in zip(self.plots, mean_graphs(self._analysis, table), strict=True):
            plot.show_graph(graph)
            if legend := plot.plotItem.legend:
                legend.setOffset((4, 4))  # the intervals are widest at the last visit
