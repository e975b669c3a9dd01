"""Review: blind, doubtful first, and with corrections that last."""

import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from carotidmap.gui.model.results import Phase
from carotidmap.gui.review.notices import Notices
from carotidmap.gui.review.worklist import BlindNames
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections import save_corrections
from carotidmap.study.decisions import Correction
from tests.gui.driving import answer, click, click_row, messages, settle, wait_until


def review(window):
    window.reveal("Review")
    settle(window)
    return window.workspace


def apply(window, reason):
    form = window.workspace.correcting
    assert "reason" in form.apply.toolTip() and not form.apply.isEnabled()
    QTest.keyClicks(form.reason, reason)
    click(form.apply)
    settle(window)


def middle(mapped):
    """The landmarks that every simulated scan reaches."""
    return np.abs(mapped.template.points[:, 1] + 2) < 13


def test_an_unreadable_sector_and_an_exclusion_persist_and_reach_run(opened, copied, tmp_path):
    manifest = copied(subjects=1, shared_error=0.3)
    window = opened(manifest)
    space, session = review(window), window.session
    key, view = space.key, space.views.view
    scan = session.mapped.keys.index(key)
    assert np.isfinite(session.mapped.maps.thickness[scan, middle(session.mapped)]).all()

    click(space.correcting.buttons["unreadable"])
    for corner in ([-1.5, -3, -11], [3, -3, -6]):
        click(view, view.pixel_of(0, np.array(corner)).toPoint())
    apply(window, "<b>Calcium</b> shadow")
    lost = middle(session.mapped) & np.isnan(session.mapped.maps.thickness[scan])
    _, y, z = session.mapped.maps.shapes[scan, lost].T
    assert lost.sum() > 100 and (y < 0).all() and (z > -12.5).all() and (z < -4.5).all()
    assert "<b>Calcium</b> shadow" in space.log.table.as_text()

    assert [item.state for item in space.items][1:] == ["Corrected"]
    click_row(space.scans, 0)
    settle(window)
    other = space.key
    click(space.correcting.buttons["exclude"])
    apply(window, "Motion")
    assert session.mapped.keys == (key,) and space.items[-1].state == "Excluded"
    click_row(space.scans, 0)
    assert "at least one scan" in space.correcting.buttons["exclude"].toolTip()

    out = tmp_path / "out"
    command = [sys.executable, "-m", "carotidmap", "run", str(manifest), "-o", str(out), "--no-figures"]
    subprocess.run(command, check=True, capture_output=True)
    np.testing.assert_array_equal(
        np.isnan(np.load(out / "maps.npz")["thickness"]), np.isnan(session.mapped.maps.thickness)
    )
    log = pd.read_csv(next(out.rglob("corrections.csv")))
    assert log[["visit", "reason"]].to_numpy().tolist() == [
        [key.visit, "<b>Calcium</b> shadow"],
        [other.visit, "Motion"],
    ]


def test_swap_move_undo_and_withdraw(opened, copied):
    manifest = copied(subjects=1, shared_error=0.3)
    window = opened(manifest)
    space, session = review(window), window.session
    ratios = [scan.branch_ratio for scan in session.mapped.layout.scans]

    click(space.correcting.buttons["swap"])
    apply(window, "The bulb")
    np.testing.assert_allclose([1 / scan.branch_ratio for scan in session.mapped.layout.scans], ratios)
    assert "confirmed" in space.correcting.buttons["confirm"].toolTip()

    click(space.correcting.buttons["move"])
    QTest.keyClick(space.views.level, Qt.Key.Key_Right)
    height = space.views.height_shown
    apply(window, "Divider")
    assert space.views.anatomy.fork == pytest.approx(height, abs=0.05)
    assert space.views.where.text() == "At the bifurcation"

    click_row(space.log.table, 1)
    click(space.log.withdraw)
    settle(window)
    np.testing.assert_allclose([scan.branch_ratio for scan in session.mapped.layout.scans], ratios)
    assert [c.action for c in load_study(manifest).in_force] == ["move"]
    click(space.log.undo)
    settle(window)
    assert space.views.anatomy.fork == 0
    assert not load_study(manifest).in_force
    assert not messages(window)


def test_a_scan_that_cannot_be_read_comes_first_with_its_problem(opened, copied):
    manifest = copied(subjects=1, shared_error=0.3)
    broken = max((manifest.parent / "contours").iterdir())
    broken.write_text("x,y\n1,2\n")
    space = review(opened(manifest))
    assert space.items[0].state == "Not read"
    assert broken.name in space.doubts.text()
    assert "could not be read" in space.correcting.buttons["swap"].toolTip()
    assert space.correcting.buttons["exclude"].isEnabled()


def test_nothing_on_show_tells_arm_or_visit(trial):
    space = review(trial)
    shown = " ".join([space.scans.as_text(), *(words.text() for words in space.findChildren(QLabel))]).lower()
    assert not [word for word in ("baseline", "follow-up", "treated", "control") if word in shown]
    study = trial.session.study
    names = {key: BlindNames(study)[key] for key in study.records}
    assert len(set(names.values())) == 20
    assert {name[-1] for key, name in names.items() if key.visit == "baseline"} == {"A", "B"}


def test_review_follows_the_window_to_another_study(opened, cohort_file, trial_file):
    window = opened(trial_file)
    window.reveal("Review")
    settle(window)
    page = window.workspace
    click_row(page.scans, 15)
    settle(window)
    window.session.open(cohort_file(subjects=1))
    settle(window)
    window.reveal("Review")
    settle(window)
    assert page.views.anatomy.key in window.session.mapped.keys


def test_a_run_of_corrections_maps_only_their_arteries_and_is_analysed_once(opened, copied):
    window = opened(copied(subjects=3, change=1.5))
    space, session, phases = review(window), window.session, []
    before = session.mapped.layout.registrations
    session.changed.connect(lambda _: phases[-1:] == [session.phase] or phases.append(session.phase))
    artery = space.key.artery
    for distance in (1, -0.5):
        click(space.correcting.buttons["move"])
        space.correcting.shift.setValue(distance)
        apply(window, "Divider")
    assert set(phases) == {Phase.OUT_OF_DATE, Phase.PROVISIONAL}
    assert "when you leave Review" in window.result_status.line.text()
    assert [a for a, fit in session.mapped.layout.registrations.items() if fit is not before[a]] == [artery]
    window.reveal("Subject")
    settle(window)
    assert phases.count(Phase.OPTIMISING) == phases.count(Phase.CONCLUDED) == 1


def test_passing_scans_empties_the_list_analyses_nothing_and_only_adds_to_the_log(opened, copied):
    manifest = copied(subjects=2)
    for path in sorted((manifest.parent / "contours").iterdir())[:2]:  # too short to cover the template
        table = pd.read_csv(path)
        table[table["z"] > table["z"].quantile(0.3)].to_csv(path, index=False)
    window = opened(manifest)
    space, session = review(window), window.session
    findings, flagged = session.analysis.findings, list(session.mapped.layout.flags)
    assert flagged and space.tally.text() == f"{len(flagged)} of 4 to look at"

    click(window.header.buttons["notices"])
    (notices,) = window.findChildren(Notices)
    (group,) = notices.tree.findItems("Covers", Qt.MatchFlag.MatchStartsWith)
    assert group.childCount() == len(flagged)
    click(notices.tree.viewport(), notices.tree.visualItemRect(group.child(len(flagged) - 1)).center())
    settle(window)
    assert space.key == flagged[-1]

    space.reviewer.selectAll()
    QTest.keyClicks(space.reviewer, "Reader 2")
    for _ in flagged:
        click(space.correcting.fine)
        settle(window)
    assert space.tally.text() == "None left to look at" and session.analysis.findings is findings
    click(space.log.undo)
    settle(window)
    assert space.tally.text() == "1 of 4 to look at" and "Withdrew: Reviewed" in space.log.table.as_text()
    log = load_study(manifest).corrections
    assert [entry.action for entry in log] == [*["reviewed"] * len(flagged), "withdraw"]
    assert {entry.reviewer for entry in log} == {"Reader 2"} and session.analysis.study.corrections == log


def test_the_log_is_written_in_a_worker_and_closing_waits_for_it(opened, copied, monkeypatch):
    manifest, threads = copied(subjects=1, shared_error=0.3), []
    window = opened(manifest)

    def write(study):
        threads.append(threading.current_thread())
        threading.Event().wait(0.2)
        save_corrections(study)

    monkeypatch.setattr("carotidmap.study.corrections.save_corrections", write)
    keys = window.session.mapped.keys
    for key in keys:
        window.session.reviewer.correct(Correction(key, "reviewed", ""))
    window.leave()
    assert threading.main_thread() not in threads and load_study(manifest).reviewed == set(keys)


def test_a_correction_that_cannot_be_applied_is_named_and_can_be_withdrawn(window, copied):
    manifest = copied(subjects=1, shared_error=0.3)
    study = load_study(manifest)
    save_corrections(study.logged(Correction(study.keys[0]._replace(visit="month 9"), "exclude", "Motion")))
    window.files.open([manifest])
    wait_until(lambda: messages(window))
    assert "month 9" in messages(window)[0].text and window.session.mapped is None
    answer(window, "Withdraw them")
    settle(window)
    assert len(window.session.analysis.keys) == 2
    assert [entry.action for entry in load_study(manifest).corrections] == ["exclude", "withdraw"]
    assert "Excluded (since withdrawn)" in review(window).log.table.as_text()


def test_a_proposed_level_is_confirmed_where_there_is_no_eca(opened, tmp_path):
    z, angle = np.meshgrid(np.arange(-16.0, 15), np.linspace(0, 2 * np.pi, 48, endpoint=False), indexing="ij")
    bulb = np.exp(-(((z - 3) / 5) ** 2))
    for visit, thickness in (("baseline", 0.9), ("follow-up", 0.95)):
        rings = []
        for boundary, extra in (("lumen", 0), ("wall", thickness)):
            radius = 3.1 + 0.9 * bulb - 0.7 / (1 + np.exp((6 - z) / 2)) + extra
            points = {"x": radius * np.cos(angle) + bulb, "y": radius * np.sin(angle), "z": z}
            rings.append(pd.DataFrame({"boundary": boundary} | {k: v.ravel() for k, v in points.items()}))
        pd.concat(rings).to_csv(tmp_path / f"{visit}.csv", index=False)
    manifest = tmp_path / "study.csv"
    manifest.write_text("subject,visit,file\nP1,baseline,baseline.csv\nP1,follow-up,follow-up.csv\n")
    window = opened(manifest)
    space, session = review(window), window.session
    buttons = space.correcting.buttons
    assert [item.state for item in space.items] == ["Confirm level"] * 2
    assert not buttons["swap"].isVisible() and not space.correcting.fine.isEnabled()
    click(buttons["confirm level"])
    apply(window, "The bulb begins here")
    assert not session.mapped.layout.unconfirmed and space.tally.text() == "None left to look at"
    assert "Confirmed the level" in space.log.table.as_text() and not messages(window)
