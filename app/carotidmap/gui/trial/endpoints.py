"""Endpoints as a forest plot, with what became of every scan; and sample sizes."""

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QWidget

from carotidmap.figures.forest import Forest
from carotidmap.findings.quantities import for_display, quantity
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.result_table import ResultTable
from carotidmap.gui.trial.results import DRAWN, Results, in_region
from carotidmap.gui.widgets.forest import ForestColumn
from carotidmap.gui.widgets.layouts import column, growing

TESTED = "The person is the unit; p-values are not corrected for multiple endpoints."


def _why_empty(results: Results) -> str:
    if not results.contrast.tests_anything:
        return "An endpoint needs a change between visits, or two arms to compare."
    return "Too few people have this measured."


class Endpoints(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.effects, self.counts = ResultTable(session, "Endpoints"), ResultTable(session, "Scans analysed")
        self._forest = ForestColumn(self.effects.table)
        self.setLayout(growing(0, column(self.effects, self.counts)))

    def show_results(self, results: Results, region: str | None) -> None:
        mapped, contrast, table = results.analysis, results.contrast, in_region(results.endpoints, region)
        forest = Forest.of(mapped, contrast, table)
        drawn = bool(np.isfinite(forest.intervals).any())
        shown = for_display(mapped, table.drop(columns="sd"))
        if len(table):
            ends = [str(quantity(mapped, name)) for name in ("lower", "upper")]
            if {*ends, "Effect"} <= set(shown):
                interval = (shown.pop(ends[0]) + " to " + shown.pop(ends[1])).replace("– to –", "–")
                shown.insert(shown.columns.get_loc("Effect") + 1, "95 % CI", interval)
            means = (str(quantity(mapped, name)) for name in ("treated_mean", "control_mean"))
            shown = shown.rename(
                columns={n: f"Mean,\n{arm}" for n, arm in zip(means, contrast.arms, strict=False)}
            )
            self._draw_forest(shown, forest if drawn else None)
            effect = "Slope" if contrast.covariate else "Difference" if contrast.arms[1:] else "Mean change"
            shown = shown.rename(columns={"Effect": effect})
        adjusted = (len(contrast.arms) == 2 or bool(contrast.covariate)) and contrast.outcome != "value"
        note = TESTED if table["p"].notna().any() else "There are too few people for an interval or a test."
        if adjusted:
            note = f"Effects are adjusted for baseline. {note}"
        if (table["region"] == DRAWN).any():
            note += " A region drawn after seeing the results is exploratory, and its p-values are too small."
        self.effects.show_table(mapped, table, note, _why_empty(results), shown)
        self.counts.show_table(mapped, results.counts)
        self.counts.table.fit_height(4)

    def _draw_forest(self, shown: pd.DataFrame, forest: Forest | None) -> None:
        """Add a column for the intervals, if there are any."""
        view = self.effects.table
        view.stretched = shown.columns.get_loc("Effect") if forest else None
        if forest:
            shown.insert(view.stretched, f"{forest.label}\n", "")  # its second line is the axis
        self._forest.show_forest(forest, view.stretched or 0)


class SampleSizes(ResultTable):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Sample sizes")

    def show_results(self, results: Results, region: str | None) -> None:
        note = "For 80 % power at a two-sided 5 %, if this study's effect and SD are the true ones."
        if len(results.contrast.arms) < 2:
            note += " The effect is that of a treatment which stops the change seen here."
        self.show_table(results.analysis, in_region(results.sample_sizes, region), note, _why_empty(results))
