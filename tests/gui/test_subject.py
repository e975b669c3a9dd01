from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from carotidmap.findings.change import subject_change
from carotidmap.gui.widgets.colour_bar import ScaleEditor
from tests.gui.driving import click, pick, point_at, settle


def test_arrow_keys_follow_the_sorted_table(trial):
    table, subjects = trial.workspace.subjects.table, trial.session.analysis.findings.subjects
    table.horizontalHeader().setSortIndicator(2, Qt.SortOrder.DescendingOrder)
    QTest.keyClick(table, Qt.Key.Key_Home, Qt.KeyboardModifier.ControlModifier)
    found = subjects[subjects["verdict"] != "no change found"]
    for subject in found.sort_values("largest_change", ascending=False)["subject"][:3]:
        settle(trial)
        assert trial.workspace.verdict.name.text().startswith(subject)
        QTest.keyClick(table, Qt.Key.Key_Down)


def test_pointing_at_a_3d_view_marks_that_landmark_in_all_six(trial):
    maps = trial.workspace.maps
    shape = maps.panels[1].shape
    facing = trial.session.mapped.template.normals(shape) @ maps.view.camera.axes[2] > 0.8
    visible = [n for n in np.flatnonzero(facing) if not maps.view.hides(1, shape[n])]
    for landmark in np.quantile(visible, [0.2, 0.5, 0.8], method="lower"):
        point_at(maps.view, maps.view.pixel_of(1, shape[landmark]))
        (found,) = {view.marks[1] for view in (maps.view, *maps.maps)}
        assert np.linalg.norm(shape[found] - shape[landmark]) < 1.0
        assert maps.readouts[0].text() == maps.panels[0].readout(found)


def test_any_view_shows_its_standard_error_and_ranges_can_be_edited(trial):
    page, session = trial.workspace, trial.session
    first = session.mapped.study.arteries[session.view.artery][0]
    pick(page.maps.titles[0], "Baseline, SE")
    pick(page.maps.titles[2], "Smallest")
    settle(trial)
    np.testing.assert_allclose(page.maps.panels[0].values, session.mapped.maps.thickness_se[first])
    expected = subject_change(session.mapped, session.view.artery).detectable
    np.testing.assert_allclose(page.maps.panels[2].values, expected)

    pick(page.maps.titles[0], "Baseline")
    click(page.maps.bars[1])
    editor = trial.findChild(ScaleEditor)
    editor.high.setValue(7)
    settle(trial)
    assert [panel.scale.high for panel in page.maps.panels[:2]] == [7, 7]
    click(editor.automatic)
    settle(trial)
    assert page.maps.panels[0].scale.high < 7


def test_any_two_visits_or_the_rate_can_be_shown(opened):
    window = opened(subjects=1, visits=3, change=1.0)
    page, mapped, artery = window.workspace, window.session.mapped, window.session.view.artery
    pick(page.maps.titles[1], "Follow-up 1")
    expected = subject_change(mapped, artery, ("baseline", "follow-up 1"))
    np.testing.assert_allclose(page.maps.panels[2].values, expected.estimate)
    pick(page.maps.titles[0], "Follow-up 1")
    assert [panel.title for panel in page.maps.panels[:2]] == ["Follow-up 1", "Follow-up 2"]
    pick(page.maps.titles[2], "Measured change a year")
    np.testing.assert_allclose(
        page.maps.panels[2].values, subject_change(mapped, artery, per_year=True).change
    )


def test_one_scan_gives_one_map_and_says_why_there_is_no_change(opened):
    window = opened(subjects=1, visits=1)
    page = window.workspace
    assert len(page.maps.panels) == 1 and not page.maps.maps[1].isVisible()
    assert "one visit" in page.maps.caption.text() and "one visit" in page.tools.overlay.overlay.toolTip()
    assert not window.header.buttons["optimise"].isEnabled() and window.header.buttons["optimise"].toolTip()


def test_one_person_has_their_biomarkers_beside_the_maps(opened):
    window = opened(subjects=1)
    click(window.workspace.verdict.biomarkers)
    settle(window)
    table, known = window.workspace.biomarkers.table, window.session.analysis.findings.biomarkers
    first, last = known.loc[known["region"] == "Whole", "wall_volume"].round()
    assert table.isVisible() and f"Wall volume (mm³)\t{first:.0f}\t{last:.0f}\t" in table.as_text()


def test_the_before_switch_shows_the_arc_length_maps(opened):
    window = opened(subjects=1, seed=2, change=2.5, noise=0.1, growth="outward")
    after = window.workspace.maps.panels[2].values
    click(window.header.before.buttons[True])
    settle(window)
    assert (
        window.session.shown.settings.method == "arc-length" and "before" in window.result_status.line.text()
    )
    assert np.nanmean(window.workspace.maps.panels[2].values) != pytest.approx(np.nanmean(after), abs=1e-7)
    click(window.header.before.buttons[False])
    settle(window)
    np.testing.assert_array_equal(window.workspace.maps.panels[2].values, after)


def test_a_chosen_point_does_not_outlive_its_template(trial):
    session = trial.session
    session.choose(landmark=len(session.mapped.template.points) - 1)
    session.analyser.set_settings(replace(session.settings, spacing=1.5, method="arc-length"))
    settle(trial)
    assert session.view.landmark is None
    assert len(trial.workspace.maps.panels[0].values) == len(session.mapped.template.points)


def test_the_layer_demo_maps_thickness_on_a_disk(window):
    click(window.welcome.tiles["layer demo"])
    settle(window)
    page, analysis = window.workspace, window.session.analysis
    assert page.maps.maps[0].flat.template.name == "disk" and not window.session.document.dirty
    np.testing.assert_allclose(page.maps.panels[0].values, analysis.maps.thickness[0])
    assert len(page.point.images.panes[0].content.cut.inner)
    window.reveal("Group")
    settle(window)
    drawn = [panel.values for panel in window.workspace.maps.panels]
    assert any(np.allclose(values, analysis.findings.group.effect, equal_nan=True) for values in drawn)


def test_the_key_is_whole_and_the_colour_bar_marks_values_beyond_it(trial):
    maps, session = trial.workspace.maps, trial.session
    assert "wall beyond the map" in maps.caption.text()
    assert maps.caption.heightForWidth(maps.caption.width()) <= maps.caption.height()
    session.choose(look=replace(session.look, ranges={"value": (0, 1)}))
    settle(trial)
    assert (maps.bars[0].tick_labels[0], maps.bars[0].tick_labels[-1]) == ("0", "≥ 1")
