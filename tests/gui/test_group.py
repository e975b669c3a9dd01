import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.groups import group_test
from tests.gui.driving import (
    click,
    click_row,
    draw_loop,
    pause_at_first_step,
    pick,
    point_at,
    settle,
    wait_until,
)


@pytest.fixture
def page(trial):
    trial.reveal("Group")
    settle(trial)
    return trial.workspace


def test_another_contrast_is_tested_and_any_map_of_it_shown(trial, page):
    pick(page.question.comparison, "Only treated")
    settle(trial)
    pick(page.question.adjust, page.question.adjust.itemText(1))
    settle(trial)
    contrast = Contrast("change", ("baseline", "follow-up"), ("treated",), adjust=page.question.adjust.value)
    expected = group_test(trial.session.analysis, contrast)
    assert page.result.contrast == contrast and len(contrast.adjust) == 1
    np.testing.assert_array_equal(page.result.p, expected.p)
    pick(page.maps.titles[1], "95 % CI, upper")
    np.testing.assert_array_equal(page.maps.panels[1].values, expected.upper)


def test_a_cluster_follows_into_a_subject_opened_from_the_sheet(trial, page):
    click_row(page.clusters, 0)
    click(page.page.buttons[1])
    settle(trial)
    assert page.sheet.cluster.sum() == len(page.result.members(1)) > 0
    click(page.sheet.widget(), page.sheet.tiles[2].center().toPoint())
    settle(trial)
    assert trial.workspace.verdict.name.text().startswith(page.result.subjects[2])
    assert "cluster" in trial.workspace.maps.caption.text()
    assert trial.workspace.maps.pinned in page.result.members(1)


def test_a_drawn_loop_becomes_the_region(trial, page):
    click(page.draw)
    draw_loop(page.maps.maps[2], [(2, -10), (10, -10), (10, 2), (2, 2)])
    settle(trial)
    inside = trial.session.mapped.template.points[trial.session.view.region]
    assert [*inside.min(0), *inside.max(0)] == pytest.approx([2, -10, 10, 2], abs=0.8)
    click(page.draw)
    draw_loop(page.maps.maps[2], [(-8, -10), (-2, -10), (-2, -4)])
    settle(trial)
    assert [region.name for region in trial.session.plan.regions] == ["Drawn", "Drawn 2"]
    click(page.erase)
    click(page.erase)
    assert trial.session.view.region is None


def test_unfinished_maps_claim_no_significance(trial, page):
    assert len(page.result.clusters)
    pause_at_first_step(trial)
    trial.session.analyser.restart()
    wait_until(lambda: trial.session.paused and "Provisional" in page.notes.text())
    assert all(panel.significant is None for panel in page.maps.panels)
    assert page.clusters.model().rowCount() == 0
    click(trial.header.buttons["optimise"])
    settle(trial)
    assert page.result is trial.session.analysis.findings.group


def test_a_project_keeps_the_chosen_cluster_and_the_angle_of_the_3d_view(trial, page, opened, tmp_path):
    click_row(page.clusters, 0)
    settle(trial)
    before, view = page.camera, page.maps.view
    QTest.mousePress(view, Qt.MouseButton.LeftButton, pos=QPoint(20, 20))
    point_at(view, QPoint(220, 50), Qt.MouseButton.LeftButton)
    QTest.mouseRelease(view, Qt.MouseButton.LeftButton, pos=QPoint(220, 50))
    turned = page.camera
    assert not np.allclose(turned.axes, before.axes, atol=0.3)
    trial.session.save(tmp_path / "turned.carotid")
    settle(trial)
    page.maps.frame()
    opened(tmp_path / "turned.carotid")
    assert trial.session.view.cluster == 1 and trial.workspace.clusters.current == 0
    np.testing.assert_allclose(trial.workspace.camera.axes, turned.axes, atol=1e-6)
