"""Review: blind, doubtful first, and with corrections that last."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from carotidmap.gui.review.worklist import blind_names
from carotidmap.storage.studies import load_study
from tests.gui.driving import click, click_row, messages, settle


@pytest.fixture
def copied(cohort_file, tmp_path):
    def copy(**design):
        source = cohort_file(**design)
        return shutil.copytree(source.parent, tmp_path / "study") / source.name

    return copy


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
    assert "<b>Calcium</b> shadow" in space.log.as_text()

    click_row(space.scans, 1)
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

    click_row(space.log, 1)
    click(space.withdraw)
    settle(window)
    np.testing.assert_allclose([scan.branch_ratio for scan in session.mapped.layout.scans], ratios)
    assert [c.action for c in load_study(manifest).in_force] == ["move"]
    click(space.undo)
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
    names = blind_names(trial.session.study)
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
