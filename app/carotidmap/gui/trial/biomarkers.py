"""Each scan's biomarkers, and their course in each artery."""

import numpy as np
import pandas as pd
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import WHOLE, biomarker_names
from carotidmap.findings.quantities import quantity
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.trial.result_table import ResultTable, in_region
from carotidmap.gui.widgets.choices import Title
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import column, holding, row, splitter
from carotidmap.gui.widgets.plot import Plot, pen

NOTE = "Over the extent that an artery's visits share. Means are weighted by true surface area."


class Biomarkers(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.scans = ResultTable(session, "Biomarkers", sortable=True)
        self.scans.table.chosen.connect(self._choose)
        self.plotted = Title("The biomarker that is plotted")
        self.plotted.chosen.connect(self._plot)
        self.plot, self._where = Plot(), label(role="muted")
        self._course = holding(column(row(self.plotted, None, self._where), self.plot))
        self.setLayout(row(splitter("biomarkers", {self.scans: 1080, self._course: 260})))

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        self._analysis, self._region, mapped = analysis, region or WHOLE, analysis
        table = in_region(analysis.findings.biomarkers, region)
        self.scans.show_table(mapped, table, NOTE if mapped.kind.words.lumen else "")
        measured = [name for name in biomarker_names(mapped) if name in table and table[name].notna().any()]
        self.plotted.offer({name: quantity(mapped, name).label for name in measured})
        self._where.setText(self._region)
        self._course.setVisible(bool(measured) and table["visit"].nunique() > 1)
        self._plot()

    def _choose(self, place: int) -> None:
        self.session.choose(artery=Artery(*self.scans.frame.iloc[place][["subject", "side"]]))
        self._plot()

    def _plot(self) -> None:
        self.plot.clear()
        mapped, name = self._analysis, self.plotted.value
        if name is None:
            return
        visits, series = mapped.study.manifest.visits, theme.colours.series
        table = in_region(self._analysis.findings.biomarkers, self._region).dropna(subset=name)
        table = table.assign(x=table["visit"].map(visits.index))

        def draw(rows: pd.DataFrame, colour: str, width: float) -> pg.PlotDataItem:
            joined = (rows[["subject", "side"]] == rows[["subject", "side"]].shift(-1)).all(axis=1)
            return self.plot.plot(
                rows["x"].to_numpy(float),
                rows[name].to_numpy(float),
                connect=joined.to_numpy(np.int32),
                pen=pen(colour, width),
                symbolBrush=colour,
                symbolPen=None,
                symbolSize=4 + 2 * width,
            )

        for number, (arm, rows) in enumerate(table.groupby("group")):
            curve = draw(rows, series[number % len(series)], 1)
            if arm:
                self.plot.name(curve, sentence(str(arm)))
        artery = self.session.view.artery
        if artery and self.scans.table.current is not None:
            own = (table["subject"] == artery.subject) & (table["side"] == artery.side)
            draw(table[own], theme.colours.text, 2.2)
        self.plot.set_axes("", str(quantity(mapped, name)))
        self.plot.getAxis("bottom").setTicks([list(enumerate(map(sentence, visits)))])
        self.plot.setXRange(-0.4, len(visits) - 0.6)
        if len(table):
            low, high = table[name].min(), table[name].max()
            self.plot.setYRange(low, high + 0.15 * (high - low))
