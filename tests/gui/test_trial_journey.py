"""A whole trial, as a core lab runs it, without leaving the window."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QTableView

from carotidmap.findings.plan import Plan
from carotidmap.gui.importing.merge_dialog import MergeDialog
from carotidmap.gui.review.notices import grouped_notices
from carotidmap.gui.shell.workspaces import WORKSPACES
from carotidmap.readers.manifests.files import read_manifest
from carotidmap.storage.studies import load_study
from tests.gui.driving import (
    answer,
    applied,
    click,
    click_row,
    idle,
    messages,
    open_tab,
    pick,
    settle,
    study_table,
)

VISITS = {"baseline": "M0", "follow-up": "M12"}
ARMS = {"treated": "statin", "control": "placebo"}


def deliver(manifest, folder):
    """Nine people in a first batch and the tenth in a second; the randomisation list comes apart."""
    people = {}
    for record in read_manifest(manifest).records:
        subject, side, visit = record.key
        code, visit = f"ACT-1{subject[-2:]}", VISITS[visit]
        batch = folder / ("batch2" if code == "ACT-110" else "batch1")
        path = batch / code / visit / f"{code}_{visit}_{side[0].upper()}.csv"
        path.parent.mkdir(parents=True)
        shutil.copy(record.sources[0].file, path)
        people[code] = code, ARMS[record.group], record.covariates["age"]
    (scaled,) = folder.glob("batch1/ACT-103/M12/*")
    contours = pd.read_csv(scaled)
    contours.assign(**{axis: 1.13 * contours[axis] for axis in "xyz"}).to_csv(scaled, index=False)
    pd.DataFrame(people.values(), columns=["ID", "Allocation", "Age"]).to_csv(
        folder / "list.csv", index=False
    )


def merge_list(dialog, path, destination):
    dialog.tabs.setCurrentIndex(1)
    destination(path)
    click(dialog.people.merge)
    idle(dialog)
    merging = dialog.findChild(MergeDialog)
    unmatched = merging.merge.only_in_sheet
    click(merging.ok)
    return unmatched


def words_on_show():
    widgets = [widget for widget in QApplication.allWidgets() if widget.isVisible()]
    words = [widget.text() for widget in widgets if isinstance(widget, QLabel)]
    for table in (widget for widget in widgets if isinstance(widget, QTableView)):
        model = table.model()
        shown = [column for column in range(model.columnCount()) if not table.isColumnHidden(column)]
        words += [str(model.index(row, at).data()) for row in range(model.rowCount()) for at in shown]
    return " ".join(words)


def assert_blind(window):
    session, actions = window.session, window.commands.actions
    assert session.shown is session.analysis is session.concluded is session.view.group is None
    for name in WORKSPACES:
        window.reveal(name)
        settle(window)
        assert window.workspace is window.workspaces["Review"]
    assert all("blind" in actions[name].toolTip() for name in ("figure", "copy", "report", "pages", "data"))
    notices = " ".join(
        notice.text for some in grouped_notices(session.mapped, True).values() for notice in some
    )
    assert not [word for word in (*ARMS.values(), "M0", "M12") if word in words_on_show() + notices]
    dialog = study_table(window)
    assert not [arm for arm in ARMS.values() if arm in words_on_show()] and not dialog.tabs.isTabEnabled(1)
    dialog.reject()
    written = []
    session.export("Writing", written.append)
    answer(window, "Close")
    settle(window)
    assert not written


def test_import_blind_review_unblinding_plan_export_reopening_and_a_late_patient(
    new_window, cohort_file, destination, tmp_path
):
    deliver(cohort_file(subjects=10, arms=2, change=1.5, seed=2, noise=0.1), tmp_path)
    window, manifest = new_window(), tmp_path / "batch1" / "study.csv"

    # Import, with the arms, and start blind.
    dialog = study_table(window, [tmp_path / "batch1"])
    assert merge_list(dialog, tmp_path / "list.csv", destination) == ["ACT-110"]
    click(dialog.blind)
    applied(dialog)
    session, review = window.session, window.workspace
    assert_blind(window)
    assert load_study(manifest).blind

    # Review until nothing is left to look at.
    form = review.correcting
    assert [(item.key.subject, item.state) for item in review.items[:2]] == [("ACT-103", "Withheld")] * 2
    click_row(review.scans, 0)
    settle(window)
    click(form.buttons["accept"])
    QTest.keyClicks(form.reason, "Checked against the images")
    click(form.apply)
    settle(window)
    for _ in review.items:
        if review.next.isVisible():
            click(review.next)
            settle(window)
            click(form.fine)
            settle(window)
    assert review.tally.text() == "None left to look at"

    # Unblind: the analysis follows.
    click(window.header.buttons["unblind"])
    assert not messages(window)[0].buttons["Unblind"].isEnabled()
    QTest.keyClicks(messages(window)[0].focusWidget(), "Review complete")
    answer(window, "Unblind")
    settle(window)
    assert window.workspace is window.workspaces["Subject"] and "statin" in words_on_show()
    assert "withheld" not in set(session.analysis.findings.subjects["verdict"])

    # The plan, the export and the project.
    plan = Plan(primary="max_value:Bulb", secondary=["wall_volume"], adjust=["Age"])
    window.reveal("Trial")
    settle(window)
    open_tab(window, window.workspace.tabs, "Plan")
    editor = window.workspace.plan
    pick(editor.primary, "Maximum")
    pick(editor.primary_region, "Bulb")
    pick(editor.candidate, "Wall volume")
    click(editor.add)
    pick(editor.comparison.adjust, "Age")
    settle(window)
    destination(tmp_path)
    window.commands.actions["data"].trigger()
    answer(window, "Export…")
    settle(window)
    first = pd.read_csv(tmp_path / "batch1_data" / "endpoints.csv").iloc[0]
    assert (first["role"], first["biomarker"], first["people"]) == ("primary", "max_value", 9)
    assert first["effect"] == pytest.approx(session.analysis.findings.endpoints["effect"][0], rel=1e-4)
    assert first["contrast"].endswith("statin minus placebo, adjusted for Age")
    log = pd.read_csv(tmp_path / "batch1_data" / "corrections.csv")
    assert list(log["action"].iloc[[0, 1, -1]]) == ["blind", "accept", "unblind"]
    assert log["reason"].iloc[-1] == "Review complete" and log["reviewer"].notna().all()
    thickness, project = session.mapped.maps.thickness, destination(tmp_path / "trial.carotid")
    window.commands.actions["save"].trigger()
    settle(window)
    assert window.close()

    # Reopen, and take in the late patient with the template frozen.
    window = new_window()
    window.files.open([project])
    settle(window)
    session = window.session
    assert session.plan == plan and not session.blind
    dialog = study_table(window, [tmp_path / "batch2"], adding=True)
    assert [(e["subject"], e["visit"]) for e in dialog.table.entries[-2:]] == [
        ("ACT-110", "M0"),
        ("ACT-110", "M12"),
    ]
    assert not merge_list(dialog, tmp_path / "list.csv", destination)
    applied(dialog, "Freeze the template")
    np.testing.assert_allclose(session.analysis.maps.thickness[:18], thickness, atol=1e-3)
    first = session.analysis.findings.endpoints.iloc[0]
    assert (first["role"], first["people"]) == ("primary", 10) and session.plan == plan
    assert read_manifest(manifest).records == session.study.manifest.records and not messages(window)
