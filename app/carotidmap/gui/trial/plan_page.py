"""The analysis plan: the comparison, the primary and secondary endpoints, and the named regions."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from PySide6.QtWidgets import QFileDialog, QWidget

from carotidmap.core.errors import InputError
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import biomarker_names
from carotidmap.findings.plan import Endpoint, Plan
from carotidmap.findings.quantities import quantity
from carotidmap.findings.wording import endpoint_name, primary_sentence
from carotidmap.gui.group.contrast_form import ContrastForm
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.region_editor import RegionEditor
from carotidmap.gui.trial.result_table import ask_destination
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import button, label, set_available
from carotidmap.gui.widgets.layouts import column, growing, holding, row, splitter
from carotidmap.gui.widgets.table import Table
from carotidmap.storage.filenames import check_not_input
from carotidmap.storage.plan_file import read_plan, write_plan

ABOUT = (
    "Fix the plan before you look at the results. It is saved in the project, and every export follows it."
)
SECONDARY = "Corrected for their number. Every other endpoint is exploratory."


def save_plan(parent: QWidget, session: Session, plan: Plan) -> None:
    """Ask where, and write a plan's text file."""
    mapped = session.shown
    path = ask_destination(
        parent, "Save the plan", f"{session.document.name} plan", "Analysis plans", ".toml"
    )
    if mapped is None or path is None:
        return

    def write(job: Job) -> str:
        check_not_input(mapped.study, path)
        write_plan(plan, path)
        return f"Saved {path}"

    session.export("Saving the plan", write)


class PlanPage(QWidget):
    """Shows the plan as it was last asked for, so it can be edited while its statistics are on their way."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.comparison, self.regions = ContrastForm(session), RegionEditor(session)
        self.primary, self.primary_region = (
            Choice(about="The primary biomarker", width=18),
            Choice(about="Its region", width=8),
        )
        self.candidate, self.candidate_region = (
            Choice(about="A secondary biomarker", width=18),
            Choice(about="Its region", width=8),
        )
        for choice in (self.primary, self.primary_region):
            choice.chosen.connect(self._set_primary)
        self.result = label(wrap=True)
        self.secondary = Table(sortable=False)
        self.secondary.horizontalHeader().hide()
        self.secondary.chosen.connect(self._enable)
        self.add = button("Add", self._add, glyph="add", about="Make this a secondary endpoint")
        self.remove = button("Remove", self._remove, about="Make the chosen endpoint exploratory again")
        self.save = button(
            "Save the plan…",
            lambda: save_plan(self, session, session.plan),
            glyph="export",
            about="As a small text file, with its regions",
        )
        self.apply = button("Apply a plan…", self._apply, glyph="open", about="From this study or another")
        editor = column(
            row(label("Analysis plan", "heading"), None, self.apply, self.save),
            label(ABOUT, "muted", wrap=True),
            4,
            self.comparison,
            8,
            label("Primary endpoint", "heading"),
            growing(0, row(self.primary, self.primary_region)),
            self.result,
            8,
            label("Secondary endpoints", "heading"),
            label(SECONDARY, "muted", wrap=True),
            growing(0, row(self.candidate, self.candidate_region, self.add, self.remove)),
            self.secondary,
        )
        panes = splitter("plan", {holding(editor): 600, self.regions: 720})
        panes.setHandleWidth(24)
        self.setLayout(row(panes))

    def show_results(self, analysis: Analysis, region: str | None) -> None:
        plan, table = self.session.plan, analysis.findings.biomarkers
        self.comparison.offer(analysis)
        self.regions.show_plan(analysis)
        named = {endpoint.biomarker for endpoint in (plan.primary, *plan.secondary) if endpoint}
        measured = {
            name: quantity(analysis, name).label
            for name in biomarker_names(analysis)
            if name in named or (name in table and table[name].notna().any())
        }
        self.primary.offer({None: "None chosen", **measured})
        self.candidate.offer(measured)
        for choice in (self.primary_region, self.candidate_region):
            choice.offer({name: name for name in plan.region_names(analysis)})
        self.primary.value = plan.primary and plan.primary.biomarker
        if plan.primary:
            self.primary_region.value = plan.primary.region
        set_available(self.primary_region, "" if plan.primary else "Choose the biomarker first.")
        found = primary_sentence(analysis, analysis.findings.group.contrast, analysis.findings.endpoints)
        self.result.setText("Running the statistics…" if self.session.planning else found)
        self.secondary.show_frame(
            pd.DataFrame({"Endpoint": [endpoint_name(analysis, *each) for each in plan.secondary]})
        )
        self._enable()

    def _enable(self) -> None:
        set_available(
            self.remove, "Choose an endpoint in the list." if self.secondary.current is None else ""
        )

    def _set_primary(self) -> None:
        primary = self.primary.value and Endpoint(self.primary.value, self.primary_region.value)
        self.session.set_plan(replace(self.session.plan, primary=primary))

    def _add(self) -> None:
        plan, endpoint = self.session.plan, Endpoint(self.candidate.value, self.candidate_region.value)
        if endpoint == plan.primary:
            self.session.said.emit("That is the primary endpoint.")
        elif endpoint.biomarker:
            self.session.set_plan(replace(plan, secondary=(*plan.secondary, endpoint)))

    def _remove(self) -> None:
        plan = self.session.plan
        kept = tuple(each for k, each in enumerate(plan.secondary) if k != self.secondary.current)
        self.session.set_plan(replace(plan, secondary=kept))

    def _apply(self) -> None:
        session, mapped = self.session, self.session.shown
        name = QFileDialog.getOpenFileName(
            self, "Apply a plan", "", "Analysis plans (*.toml);;All files (*)"
        )[0]
        if mapped is None or not name:
            return

        def read(job: Job) -> Plan:
            plan = read_plan(name)
            try:
                return plan.checked(mapped)
            except InputError as error:
                raise InputError(error.problems, file=name) from None

        def done(plan: Plan) -> None:
            session.set_plan(plan)
            session.said.emit(f"Applied the plan in {Path(name).name}")

        session.background.start("plan file", read, done, title="Applying the plan")
