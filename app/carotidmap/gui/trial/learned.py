"""The region that best separates two arms, and each person's value in it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QWidget

from carotidmap.core.text import sentence, true_minus
from carotidmap.figures.group_panels import group_panels
from carotidmap.figures.panels import GroupView
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.contrasts import arm_of
from carotidmap.findings.plan import Endpoint
from carotidmap.findings.quantities import Quantity, for_display, measure, quantity
from carotidmap.findings.regions import Region
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.trial.plan_page import save_plan
from carotidmap.gui.trial.result_table import ResultTable
from carotidmap.gui.widgets.colour_bar import ColourBar
from carotidmap.gui.widgets.controls import button, label
from carotidmap.gui.widgets.layouts import column, holding, row, splitter
from carotidmap.gui.widgets.map_view import MapView
from carotidmap.gui.widgets.painting import REGION
from carotidmap.gui.widgets.plot import Plot, pen
from carotidmap.statistics.region import FEWEST_IN_ARM

NOTE = "Each value is the person's mean over a region learned without them, so the test is not circular."
WHY_NOT = f"A region is learned from a comparison of two arms, each of at least {FEWEST_IN_ARM} people."


class Learned(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.map, self.bar, self.plot = MapView(), ColourBar(session), Plot()
        self.people = ResultTable(session, "Learned region", of_contrast=True)
        self.extent, self.verdict = label(role="muted", wrap=True), label(role="muted", wrap=True)
        about = (
            "Save a plan whose primary endpoint is the mean over this region. It must not test this study."
        )
        self.keep = button("Plan the next study…", self._keep, glyph="export", role="quiet", about=about)
        heading = row(label("Where the arms differ most", "heading"), None, self.keep)
        self._views = (
            holding(column(heading, self.extent, self.map, self.bar)),
            holding(column(label("Tested on other people", "heading"), self.verdict, self.plot)),
        )
        panes = splitter("learned", {self._views[0]: 560, self._views[1]: 380, self.people: 380})
        panes.setHandleWidth(20)
        self.setLayout(row(panes))

    def _keep(self) -> None:
        analysis = self.session.concluded
        if analysis and analysis.findings.learned:
            name = analysis.plan.free_name("Learned earlier")
            region = Region.from_mask(name, analysis.findings.learned.mask, analysis.template)
            plan = replace(analysis.plan.with_region(region), primary=Endpoint("mean_value", name))
            save_plan(self, self.session, plan)

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        mapped, learned, group = analysis, analysis.findings.learned, self.session.view.group
        contrast = analysis.findings.group.contrast
        for view in self._views:
            view.setVisible(learned is not None)
        if learned is None:
            self.people.show_table(
                mapped, pd.DataFrame(), why_empty=" ".join([WHY_NOT, *analysis.findings.group.notes])
            )
            return
        about, kind = measure(mapped), contrast.outcome
        name = sentence(about.label) if kind == "value" else f"Change in {about.label}"
        outcome = str(Quantity(name, f"{about.unit}{' a year' if kind == 'rate' else ''}".strip()))
        arms = np.array([arm_of(mapped)[subject] for subject in learned.subjects])
        table = pd.DataFrame({"subject": learned.subjects, "group": arms, "learned_region": learned.values})
        shown = for_display(mapped, table).set_axis(["Subject", "Arm", outcome], axis=1)
        note = f"{NOTE} It is adjusted for {', '.join(contrast.adjust)}." if contrast.adjust else NOTE
        self.people.show_table(mapped, table, note, shown=shown)

        panel = None
        if group and group.contrast == contrast:
            (panel,) = group_panels(mapped, group, GroupView(("effect",), self.session.look))
        self.map.show_panel(mapped.template, panel)
        self.map.show_outline("significant", None, REGION)
        self.map.show_outline("learned", learned.mask, REGION)
        self.bar.show_panel(panel)
        area = mapped.maps.mean_areas[learned.mask].sum()
        self.extent.setText(f"In green: {area:.0f} mm², learned from everyone, for use in a new study.")

        p = quantity(mapped, "p").format(learned.p)
        difference = true_minus(about.format(learned.treated_mean - learned.control_mean))
        self.verdict.setText(
            f"Difference {difference} {about.unit}; p {'= ' if p[0] != '<' else ''}{p} by permutation."
        )
        self.plot.clear()
        order, means = contrast.arms[::-1], (learned.control_mean, learned.treated_mean)
        for x, (arm, mean, colour) in enumerate(zip(order, means, theme.colours.series, strict=False)):
            values = learned.values[(arms == arm) & np.isfinite(learned.values)]
            spread = np.linspace(-0.12, 0.12, len(values))
            self.plot.plot(x + spread, values, pen=None, symbolBrush=colour, symbolPen=None, symbolSize=8)
            self.plot.plot([x - 0.25, x + 0.25], [mean, mean], pen=pen(theme.colours.text, 2))
        self.plot.getAxis("bottom").setTicks([list(enumerate(map(sentence, order)))])
        self.plot.setXRange(-0.5, 1.5)
        self.plot.set_axes("", outcome)
