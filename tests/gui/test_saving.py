"""What is saved and exported is what the user sees."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from carotidmap.findings.analysis import analyze
from carotidmap.findings.regions import Region
from carotidmap.storage.project import open_project, read_choices, save_project
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections import save_corrections
from carotidmap.study.decisions import WHOLE_STUDY, Correction
from tests.gui.driving import (
    answer,
    applied,
    click,
    messages,
    pause_at_first_step,
    pick,
    settle,
    study_table,
    wait_until,
)


@pytest.fixture
def planned(trial):
    """Adjusted for age, with a region drawn."""
    session = trial.session
    trial.reveal("Group")
    settle(trial)
    pick(trial.workspace.question.adjust, "age")
    template = session.mapped.template
    drawn = np.linalg.norm(template.points - [6, 0], axis=1) < 4
    session.set_plan(session.plan.with_region(Region.from_mask("Drawn", drawn, template)))
    assert not trial.commands.actions["data"].isEnabled()
    np.testing.assert_array_equal(session.view.region, drawn)
    return trial


@pytest.mark.parametrize("finished", [True, False])
def test_the_region_and_the_adjustment_survive_saving_and_quitting(
    planned, new_window, destination, tmp_path, finished
):
    session, path = planned.session, destination(tmp_path / "copy.carotid")
    if finished:
        settle(planned)
    plan, region = session.plan, session.view.region
    planned.commands.actions["save as"].trigger()
    settle(planned)
    effects = session.analysis.findings.endpoints
    assert planned.close()

    later = new_window()
    later.files.open([path])
    settle(later)
    assert later.session.plan == plan and later.workspace.question.adjust.currentText() == "age"
    np.testing.assert_array_equal(later.session.view.region, region)
    np.testing.assert_allclose(later.session.analysis.findings.endpoints["effect"], effects["effect"], 1e-4)
    assert "Drawn" in set(effects["region"]) and not later.session.document.dirty


def test_the_data_and_the_report_hold_the_comparison_on_screen(planned, destination, tmp_path):
    settle(planned)
    shown, words = planned.workspace.result, planned.session.contrast.describe(planned.session.mapped)
    assert words.endswith("minus control, adjusted for age")
    destination(tmp_path)
    planned.commands.actions["data"].trigger()
    answer(planned, "Export…")
    report = destination(tmp_path / "report.html")
    planned.commands.actions["report"].trigger()
    settle(planned)
    folder = tmp_path / "trial_data"
    np.testing.assert_allclose(np.load(folder / "maps.npz")["group_change"], shown.effect, atol=1e-6)
    assert set(pd.read_csv(folder / "endpoints.csv")["contrast"]) == {words}
    assert "Drawn" in set(pd.read_csv(folder / "biomarkers.csv")["region"])
    assert words in json.dumps(json.loads((folder / "summary.json").read_bytes()))
    assert words in report.read_text("utf-8")
    assert open_project(folder / "study.carotid").plan == planned.session.plan

    click(planned.header.before.buttons[True])
    settle(planned)
    assert planned.workspace.result.contrast == shown.contrast and planned.workspace.result is not shown
    assert "Optimised" in planned.commands.actions["data"].toolTip()


def test_the_plan_outlasts_a_new_template_and_a_save_in_mid_run(planned, destination, tmp_path):
    session, plan = planned.session, planned.session.plan
    area = session.view.region.sum() * session.mapped.template.spacing**2
    pause_at_first_step(planned)
    session.analyser.set_settings(replace(session.settings, spacing=1.0))
    wait_until(lambda: session.paused)
    path = destination(tmp_path / "copy.carotid")
    planned.commands.actions["save as"].trigger()
    wait_until(lambda: session.document.path == path)
    assert read_choices(path)[0] == plan
    click(planned.header.buttons["stop"])
    settle(planned)
    assert session.analysis.plan == plan and session.view.region.sum() == pytest.approx(area, rel=0.2)


def test_a_plan_that_does_not_fit_is_refused_or_cut_back_with_a_message(planned):
    session = planned.session
    session.set_plan(replace(session.plan, arms=("treated", "control")))
    settle(planned)
    plan = session.plan
    session.set_plan(replace(plan, adjust=("height",)))
    settle(planned)
    assert "height" in messages(planned)[0].text and session.plan == plan
    answer(planned, "Close")

    dialog = study_table(planned)
    entries = dialog.table.entries
    dialog.table.set_cells((at, "group", "statin") for at, e in enumerate(entries) if e["group"] == "treated")
    click(dialog.destination.keep)
    applied(dialog)
    assert "arms have been reset" in messages(planned)[0].text
    assert session.analysis.plan == session.plan == replace(plan, arms=None)


@pytest.fixture
def saved_earlier(copied, tmp_path):
    """A project, and a way to add to the log beside its manifest afterwards."""
    study, path = load_study(copied(subjects=2)), tmp_path / "earlier.carotid"
    save_project(analyze(study, spacing=1), path)
    return path, study, lambda *entries: save_corrections(study.logged(*entries))


def test_a_project_offers_the_decisions_that_were_logged_after_it(opened, saved_earlier):
    path, study, log = saved_earlier
    late_patient = study.keys[0]._replace(subject="late")
    log(Correction(study.keys[1], "exclude", "motion"), Correction(late_patient, "exclude", "noise"))
    window = opened(path)
    assert "1 entry" in messages(window)[0].text and window.session.analysis.keys == study.keys
    answer(window, "Apply them")
    settle(window)
    assert set(study.keys) - set(window.session.analysis.keys) == {study.keys[1]}


def test_a_project_opens_blind_if_its_study_was_made_blind_since(window, saved_earlier):
    path, _, log = saved_earlier
    log(Correction(WHOLE_STUDY, "blind", ""))
    window.files.open([path])
    settle(window)
    assert window.session.blind and window.session.shown is None and not messages(window)
