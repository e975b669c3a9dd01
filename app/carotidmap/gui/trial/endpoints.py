"""Endpoints as a forest plot, with what became of every scan; and sample sizes."""

import numpy as np
import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from carotidmap.core.text import sentence
from carotidmap.figures.forest import Forest
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.quantities import for_display, quantity
from carotidmap.findings.wording import model_note, multiplicity_note, primary_sentence
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.result_table import ResultTable, in_region
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.forest import ForestColumn
from carotidmap.gui.widgets.layouts import column, growing

AFTERWARDS = "A region that was drawn after seeing the results gives p-values that are too small."


def _why_empty(analysis: Analysis) -> str:
    if not analysis.findings.group.contrast.tests_anything:
        return "An endpoint needs a change between visits, or two arms to compare."
    return "Too few people have this measured."


class Endpoints(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.effects = ResultTable(session, "Endpoints", of_contrast=True)
        self.counts = ResultTable(session, "Scans analysed", of_contrast=True)
        self.primary = label(role="heading", wrap=True)
        self.primary.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._forest = ForestColumn(self.effects.table)
        self.setLayout(growing(1, column(self.primary, self.effects, self.counts)))

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        found, contrast = analysis.findings, analysis.findings.group.contrast
        table, primary = (
            in_region(found.endpoints, region),
            primary_sentence(analysis, contrast, found.endpoints),
        )
        self.primary.setText(f"Primary endpoint. {primary}")
        self.primary.setVisible(bool(primary))
        forest = Forest.of(analysis, contrast, table)
        drawn = bool(np.isfinite(forest.intervals).any())
        shown = for_display(analysis, table.drop(columns=["sd", "model", "role"], errors="ignore"))
        if analysis.plan.primary or analysis.plan.secondary:
            shown.insert(0, "Role", table["role"].map(sentence).tolist())
        if len(table):
            ends = [str(quantity(analysis, name)) for name in ("lower", "upper")]
            if {*ends, "Effect"} <= set(shown):
                interval = (shown.pop(ends[0]) + " to " + shown.pop(ends[1])).replace("– to –", "–")
                shown.insert(shown.columns.get_loc("Effect") + 1, "95 % CI", interval)
            means = (str(quantity(analysis, name)) for name in ("treated_mean", "control_mean"))
            shown = shown.rename(
                columns={n: f"Mean,\n{arm}" for n, arm in zip(means, contrast.arms, strict=False)}
            )
            self._draw_forest(shown, forest if drawn else None)
            effect = "Slope" if contrast.covariate else "Difference" if contrast.arms[1:] else "Mean change"
            shown = shown.rename(columns={"Effect": effect})
        note = f"{model_note(contrast, table)} {multiplicity_note(found.endpoints)}".strip()
        if table["p"].isna().all():
            note = " ".join(found.group.notes) or "There are too few people for an interval or a test."
        elif table["region"].isin([each.name for each in analysis.plan.regions]).any():
            note += f" {AFTERWARDS}"
        self.effects.show_table(analysis, table, note, _why_empty(analysis), shown)
        self.counts.show_table(analysis, analysis.findings.counts)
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
        super().__init__(session, "Sample sizes", of_contrast=True)

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        note = "For 80 % power at a two-sided 5 %, if this study's effect and SD are the true ones."
        if len(analysis.findings.group.contrast.arms) < 2:
            note += " The effect is that of a treatment which stops the change seen here."
        self.show_table(
            analysis, in_region(analysis.findings.sample_sizes, region), note, _why_empty(analysis)
        )
