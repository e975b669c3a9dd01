"""The Trial workspace shows and exports the study's own numbers."""

import numpy as np
import pandas as pd
import pytest

from carotidmap.findings.analysis import analyze
from carotidmap.findings.endpoints import endpoints
from carotidmap.findings.plan import Plan
from carotidmap.findings.regions import Region
from carotidmap.findings.rescans import estimate_rescan_sd
from carotidmap.storage.studies import load_study
from tests.gui.driving import click, click_row, messages, open_tab, pick, settle


@pytest.fixture
def page(trial):
    trial.reveal("Trial")
    settle(trial)
    return trial.workspace


def test_endpoints_follow_the_contrast_and_export_at_full_precision(trial, page, destination, tmp_path):
    analysis, effects = trial.session.analysis, page.endpoints.effects
    assert page.endpoints.isVisible()
    pd.testing.assert_frame_equal(effects.frame, analysis.findings.endpoints)
    assert "Mean, treated\tMean, control" in effects.table.as_text()
    assert page.endpoints.counts.frame["scans"].sum() == 20

    pick(page.contrast, "Change in VWT, baseline to follow-up: control")
    settle(trial)
    assert trial.session.contrast.arms == ("control",)
    pick(page.region, "Bulb")
    path = destination(tmp_path / "endpoints.csv")
    click(effects.export)
    settle(trial)
    wanted = endpoints(analysis, Plan().with_contrast(trial.session.contrast)).query("region == 'Bulb'")
    np.testing.assert_allclose(pd.read_csv(path)["effect"], wanted["effect"], rtol=1e-5)

    open_tab(trial, page.tabs, "Learned region")
    assert "two arms" in page.learned.people.empty.text()
    assert "two arms" in page.learned.people.export.toolTip()
    open_tab(trial, page.tabs, "Sample size")
    assert (page.sizes.frame["per_arm_half"] >= page.sizes.frame["per_arm"]).all()


def test_a_drawn_region_gets_biomarkers_and_a_warning(trial, page):
    mapped = trial.session.mapped
    drawn = Region.from_mask("Drawn", mapped.template.regions["Bulb"], mapped.template)
    trial.session.set_plan(Plan(regions=[drawn]))
    settle(trial)
    assert page.region.value == "Drawn"
    assert "too small" in page.endpoints.effects.note.text()
    open_tab(trial, page.tabs, "Biomarkers")
    bulb = mapped.findings.biomarkers.query("region == 'Bulb'")
    np.testing.assert_allclose(page.biomarkers.scans.frame["mean_value"], bulb["mean_value"])
    click_row(page.biomarkers.scans.table, 4)
    assert trial.session.view.artery.subject == bulb["subject"].iloc[4]

    trial.session.set_plan(Plan())
    settle(trial)
    assert "Drawn" not in set(page.biomarkers.scans.frame["region"])


def test_plots_hold_the_tables_numbers_on_unscaled_axes(trial, page):
    findings = trial.session.analysis.findings
    for _ in range(2):  # pyqtgraph can rescale an axis that is labelled a second time
        open_tab(trial, page.tabs, "Learned region")
        assert page.learned.plot.getAxis("left").autoSIPrefixScale == 1
        open_tab(trial, page.tabs, "Agreement")
    np.testing.assert_allclose(page.learned.people.frame["learned_region"], findings.learned.values)
    pd.testing.assert_frame_equal(page.agreement.summary.frame, findings.agreement)
    click_row(page.agreement.summary.table, 2)
    differences = page.agreement.plot.listDataItems()[0].yData
    assert differences.mean() == pytest.approx(findings.agreement["bias"][2])


def test_the_rescan_sd_is_estimated_and_used(trial, page, destination, cohort_file):
    open_tab(trial, page.tabs, "Agreement")
    rescan, session = page.agreement.rescan, trial.session
    click(rescan.here)
    settle(trial)
    assert rescan.estimate == pytest.approx(estimate_rescan_sd(session.mapped), abs=1e-3)

    other = destination(cohort_file(subjects=1, shared_error=0.3))
    click(rescan.other)
    settle(trial)
    wanted = estimate_rescan_sd(analyze(load_study(other), session.settings))
    assert wanted > 0.1
    click(rescan.use)
    settle(trial)
    assert session.analysis.settings.rescan_sd == pytest.approx(wanted, abs=1e-3)
    click(rescan.default)
    settle(trial)
    assert "learned" in rescan.in_use.text()


def test_one_visit_opens_on_its_biomarkers_and_explains_the_rest(opened):
    window = opened(subjects=2, visits=1)
    window.reveal("Trial")
    settle(window)
    page = window.workspace
    assert page.biomarkers.scans.table.isVisible()
    for name, table in (("Endpoints", page.endpoints.effects), ("Agreement", page.agreement.summary)):
        open_tab(window, page.tabs, name)
        assert table.empty.isVisible() and "needs" in table.empty.text()
    assert "twice" in page.agreement.rescan.here.toolTip()
    assert not messages(window)
