"""Agreement between visits and between readers, and the rescan SD."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QFileDialog, QWidget

from carotidmap.core.errors import InputError
from carotidmap.core.files import PROJECT_SUFFIX
from carotidmap.gui.jobs import Job
from carotidmap.gui.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.trial.result_table import ResultTable
from carotidmap.gui.trial.results import Results, in_region
from carotidmap.gui.widgets.basics import (
    Choice,
    ElidedLabel,
    button,
    column,
    growing,
    holding,
    label,
    row,
    set_available,
    splitter,
)
from carotidmap.gui.widgets.plot import Plot, pen
from carotidmap.study.agreement import agreement_table, reader_pairs, rescan_pairs
from carotidmap.study.change import estimate_rescan_sd, rescan_sd
from carotidmap.study.loading import load_study
from carotidmap.study.model import MappedStudy
from carotidmap.study.pipeline import map_study, optimise
from carotidmap.study.quantities import for_display, measure, quantity

KEY = ["comparison", "region", "biomarker"]
NOTE = "Second minus first. Agreement between visits is that of rescanning only if nothing truly changed."
WHY_NOT = "Agreement needs at least two scans that were repeated, or that were traced by two readers."


def _mapped_like(model: MappedStudy, source: str, job: Job) -> MappedStudy:
    """Another study, analysed with the settings of `model`."""
    study, kind = load_study(source, monitor=job), model.study.manifest.kind
    if study.manifest.kind != kind:
        raise InputError(f"this is not a {kind} study", file=source)
    return optimise(map_study(study, replace(model.settings, master=None), monitor=job), job)


class RescanSD(QWidget):
    """The rescan SD in use, and estimates to put in its place."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.estimate: float | None = None
        self.in_use, self.found = label(wrap=True), label(wrap=True)
        self.here = button(
            "This study", self._from_here, about="Right only if nothing truly changed between visits"
        )
        self.other = button("A rescan study…", self._from_other, about="Choose its manifest or project")
        self.use = button("Use it", lambda: self._set(self.estimate), role="primary")
        self.default = button("Return to the default", lambda: self._set(None), role="quiet")
        self._offer = holding(growing(0, row(self.found, self.use)))
        self._mapped: MappedStudy | None = None
        about = "The error that a scan's tracings share. A subject's change must exceed it to be significant."
        self.setLayout(
            column(
                row(label("Rescan SD", "heading"), None, self.default),
                label(about, "muted", wrap=True),
                self.in_use,
                row(label("Estimate from"), self.here, self.other, None),
                self._offer,
            )
        )

    def show_study(self, mapped: MappedStudy) -> None:
        if self._mapped is not mapped:
            self._offer.hide()
            self.session.background.cancel("rescan")
        self._mapped, (sd, source) = mapped, rescan_sd(mapped)
        self.in_use.setText(
            "None is set." if np.isnan(sd) else f"In use: {sd:g} {measure(mapped).unit} ({source})"
        )
        self.default.setVisible(mapped.settings.rescan_sd is not None)
        no_measure = "" if mapped.settings.measure else "This study measures shape alone."
        revisited = any(len(scans) > 1 for scans in mapped.study.arteries.values())
        set_available(self.here, no_measure or "Nothing in this study was scanned twice." * (not revisited))
        set_available(self.other, no_measure)

    def _from_here(self) -> None:
        mapped = self._mapped
        assert mapped is not None
        self._estimate(lambda job: mapped, "this study, which is too large if anything truly changed")

    def _from_other(self) -> None:
        kinds = f"Studies (*{PROJECT_SUFFIX} *.csv *.tsv *.xlsx)"
        if self._mapped and (name := QFileDialog.getOpenFileName(self, "Open a rescan study", "", kinds)[0]):
            self._estimate(partial(_mapped_like, self._mapped, name), Path(name).name)

    def _estimate(self, study: Callable[[Job], MappedStudy], source: str) -> None:
        def done(sd: float) -> None:
            assert self._mapped is not None
            self.estimate = round(sd, 3)
            self.found.setText(f"{sd:.3f} {measure(self._mapped).unit} from {source}.")
            self._offer.show()

        self.session.background.start(
            "rescan", lambda job: estimate_rescan_sd(study(job)), done, title="Estimating the rescan SD"
        )

    def _set(self, sd: float | None) -> None:
        self.session.set_settings(replace(self.session.settings, rescan_sd=sd))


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
        self._results: Results | None = None
        self._pairs: pd.DataFrame | None = None
        self._table = pd.DataFrame(columns=KEY)
        self._chart = holding(column(label("Bland-Altman plot", "heading"), self.caption, self.plot, 8))
        side = growing(0, column(self._chart, self.rescan, None))
        panes = splitter("agreement", {self.summary: 900, holding(side): 430})
        panes.setHandleWidth(20)
        self.setLayout(row(panes))

    def show_results(self, results: Results, region: str | None) -> None:
        def work(job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
            pairs = pd.concat(
                [rescan_pairs(results.analysis, results.biomarkers), reader_pairs(results.analysis)]
            )
            return pairs, agreement_table(pairs)

        def done(found: tuple[pd.DataFrame, pd.DataFrame]) -> None:
            if results is self._results:
                self._pairs, self._table = found
                self._fill()

        self.rescan.show_study(results.analysis)
        if results is not self._results:
            self._results, self._pairs, self._table = results, None, self._table[:0]
            self.session.background.start("agreement", work, done)
        self._region = region
        self._fill()

    def _fill(self) -> None:
        assert self._results is not None
        mapped = self._results.analysis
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
        assert self._results is not None and self._pairs is not None
        found, colours = self.summary.frame.iloc[place], theme.colours
        about = quantity(self._results.analysis, found["biomarker"])
        pairs = self._pairs[(self._pairs[KEY] == found[KEY]).all(axis=1)]
        first, second = pairs[["first", "second"]].to_numpy(float).T
        self.caption.setText(f"{about.label}  ·  {found['region']}")
        self.plot.clear()
        self.plot.set_axes(*(str(replace(about, label=name)) for name in ("Mean of the two", "Difference")))
        self.plot.plot(
            (first + second) / 2,
            second - first,
            pen=None,
            symbolBrush=colours.series[0],
            symbolPen=None,
            symbolSize=8,
        )
        self.plot.addLine(y=found["bias"], pen=pen(colours.text))
        span = np.r_[second - first, found["lower_limit"], found["upper_limit"]]
        self.plot.setYRange(span.min(), span.max(), padding=0.1)
        for limit in ("lower_limit", "upper_limit"):
            self.plot.addLine(y=found[limit], pen=pen(colours.muted, 1, dashed=True))
