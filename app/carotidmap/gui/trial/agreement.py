"""Agreement between visits and between readers."""

import pandas as pd
from PySide6.QtWidgets import QWidget

from carotidmap.figures.graphs import bland_altman
from carotidmap.findings.agreement import agreement_table, reader_pairs, rescan_pairs
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.quantities import for_display, quantity
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.rescan import RescanSD
from carotidmap.gui.trial.result_table import ResultTable, in_region
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import ElidedLabel, label
from carotidmap.gui.widgets.layouts import column, growing, holding, row, splitter
from carotidmap.gui.widgets.plot import Plot

KEY = ["comparison", "region", "biomarker"]
NOTE = "Second minus first. Agreement between visits is that of rescanning only if nothing truly changed."
WHY_NOT = "Agreement needs at least two scans that were repeated, or that were traced by two readers."


class Agreement(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.summary, self.rescan = ResultTable(session, "Agreement"), RescanSD(session)
        self.summary.table.chosen.connect(self._plot)
        self.comparison = Choice(about="What is compared with what", width=26)
        self.comparison.chosen.connect(self._fill)
        self.summary.tools.insertWidget(1, self.comparison)
        self.plot, self.caption = Plot(), ElidedLabel(role="muted")
        self.plot.setToolTip("Solid: the bias. Dashed: the 95 % limits of agreement.")
        self._analysis: Analysis | None = None
        self._pairs: pd.DataFrame | None = None
        self._table = pd.DataFrame(columns=KEY)
        self._chart = holding(column(label("Bland-Altman plot", "heading"), self.caption, self.plot, 8))
        side = growing(0, column(self._chart, self.rescan, None))
        panes = splitter("agreement", {self.summary: 900, holding(side): 430})
        panes.setHandleWidth(20)
        self.setLayout(row(panes))

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        def work(job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
            pairs = pd.concat([rescan_pairs(analysis, analysis.findings.biomarkers), reader_pairs(analysis)])
            return pairs, agreement_table(pairs)

        def done(found: tuple[pd.DataFrame, pd.DataFrame]) -> None:
            if analysis is self._analysis:
                self._pairs, self._table = found
                self._fill()

        self.rescan.show_study(analysis)
        if analysis is not self._analysis:
            self._analysis, self._pairs, self._table = analysis, None, self._table[:0]
            self.session.background.start("agreement", work, done)
        self._region = region
        self._fill()

    def _fill(self) -> None:
        assert self._analysis is not None
        mapped = self._analysis
        if self._pairs is not None:
            self.comparison.offer({name: name for name in self._table["comparison"]})
        self.comparison.setVisible(not self._table.empty)
        table = in_region(self._table[self._table["comparison"] == self.comparison.value], self._region)
        place = min(self.summary.table.current or 0, len(table) - 1)
        why_empty = "Measuring agreement…" if self._pairs is None else WHY_NOT
        self.summary.show_table(mapped, table, NOTE, why_empty, for_display(mapped, table[table.columns[1:]]))
        self._chart.setVisible(not table.empty)
        if len(table):
            self.summary.table.select(place)
            self._plot(place)

    def _plot(self, place: int) -> None:
        assert self._analysis is not None and self._pairs is not None
        found = self.summary.frame.iloc[place]
        about = quantity(self._analysis, found["biomarker"])
        pairs = self._pairs[(self._pairs[KEY] == found[KEY]).all(axis=1)]
        first, second = pairs[["first", "second"]].to_numpy(float).T
        self.caption.setText(f"{about.label}  ·  {found['region']}")
        self.plot.show_graph(bland_altman(about, first, second))
