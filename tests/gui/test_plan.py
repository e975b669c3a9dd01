"""The analysis plan is edited, saved and applied in the Trial workspace."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from carotidmap.findings.plan import Endpoint, Plan
from carotidmap.storage.plan_file import read_plan
from tests.gui.driving import answer, click, click_row, draw_loop, messages, open_tab, pick, settle


@pytest.fixture
def page(trial):
    trial.reveal("Trial")
    settle(trial)
    open_tab(trial, trial.workspace.tabs, "Plan")
    return trial.workspace


def draw(window, regions, corners, name=""):
    click(regions.draw)
    draw_loop(regions.map, corners)
    settle(window)
    if name:
        regions.name.selectAll()
        QTest.keyClicks(regions.name, name)
        QTest.keyClick(regions.name, Qt.Key.Key_Return)
        settle(window)


def test_a_plan_is_made_saved_and_applied_and_its_primary_result_comes_first(
    trial, page, destination, tmp_path
):
    editor, session = page.plan, trial.session
    draw(trial, editor.regions, [(2, -4), (10, -4), (10, 6), (2, 6)], "Outer bulb")
    draw(trial, editor.regions, [(-6, -12), (6, -12), (6, -7), (-6, -7)], "Bulb")
    assert [region.name for region in session.plan.regions] == ["Outer bulb", "Region"]  # Bulb is taken
    pick(editor.primary, "Mean VWT")
    pick(editor.primary_region, "Outer bulb")
    for biomarker, region in (("Wall volume", "Whole"), ("Lumen volume", "ICA"), ("Maximum", "Region")):
        pick(editor.candidate, biomarker)
        pick(editor.candidate_region, region)
        click(editor.add)
    pick(editor.comparison.adjust, "age")
    settle(trial)
    click_row(editor.secondary, 1)
    click(editor.remove)
    settle(trial)
    plan = session.analysis.plan
    assert plan == Plan(
        "mean_value:Outer bulb", ["wall_volume", "max_value:Region"], adjust="age", regions=plan.regions
    )
    assert editor.result.text().startswith("Mean VWT (Outer bulb), change from baseline to follow-up")

    open_tab(trial, page.tabs, "Endpoints")
    assert page.endpoints.primary.text() == f"Primary endpoint. {editor.result.text()}"
    heading, *rows = page.endpoints.effects.table.as_text().splitlines()
    assert [row.split("\t")[0] for row in rows[:4]] == ["Primary", "Secondary", "Secondary", "Exploratory"]
    assert "Corrected p-value" in heading
    path = destination(tmp_path / "endpoints.csv")
    click(page.endpoints.effects.export)
    settle(trial)
    assert pd.read_csv(path)["contrast"][0].endswith("adjusted for age")

    open_tab(trial, page.tabs, "Plan")
    path = destination(tmp_path / "plan.toml")
    click(editor.save)
    settle(trial)
    assert read_plan(path) == plan
    click_row(editor.regions.list, 0)
    click(editor.regions.remove)
    settle(trial)
    assert session.analysis.findings.primary is None
    click(editor.apply)
    settle(trial)
    assert session.analysis.plan == plan and editor.primary_region.value == "Outer bulb"

    path.write_text('primary = "wall_volume"\narms = ["statin", "placebo"]')
    click(editor.apply)
    settle(trial)
    assert "plan.toml" in messages(trial)[0].text and "no arm 'statin'" in messages(trial)[0].text
    answer(trial, "Close")
    assert session.plan == plan


def test_the_visits_are_plotted_and_the_learned_region_goes_into_a_plan(trial, page, destination, tmp_path):
    findings = trial.session.analysis.findings
    open_tab(trial, page.tabs, "Visits")
    pick(page.visits.plotted, "Mean VWT")
    means = findings.visit_means.query("region == 'Whole' and biomarker == 'mean_value'")
    plotted = [item.yData for item in page.visits.plots[0].listDataItems() if len(item.yData) == 2]
    np.testing.assert_allclose(np.concatenate(plotted), means["visit_mean"])
    assert page.visits.flow.frame.query("stage == 'analysed'")["people"].sum() == 10
    pick(page.visits.plotted, "Wall volume")
    assert "Change (mm³)" in page.visits.means.table.as_text()

    open_tab(trial, page.tabs, "Learned region")
    path = destination(tmp_path / "next.toml")
    click(page.learned.keep)
    settle(trial)
    plan = read_plan(path)
    assert plan.primary == Endpoint("mean_value", "Learned earlier") and trial.session.plan == Plan()
    np.testing.assert_array_equal(plan.regions[0].mask(trial.session.mapped.template), findings.learned.mask)
