"""The Optimisation workspace, as a researcher uses it."""

import io
from dataclasses import fields

import numpy as np
import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scipy.spatial.transform import Rotation

from carotidmap.core.monitor import Monitor
from carotidmap.correspondence.quality import model_quality
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.shape_panels import aligned_shape
from carotidmap.gui.optimisation.warps import matches
from carotidmap.gui.widgets.choices import Choice
from carotidmap.simulation.files import write_vaults
from carotidmap.study.settings import Settings
from tests.gui.driving import (
    answer,
    click,
    click_row,
    export_dialog,
    messages,
    open_tab,
    pause_at_first_step,
    pick,
    settle,
    wait_until,
)


def workspace(window):
    window.reveal("Optimisation")
    settle(window)
    return window.workspace


def retype(box, text):
    box.selectAll()
    QTest.keyClicks(box, text)


def test_a_researcher_compares_two_optimisers(opened):
    window = opened(subjects=3)
    space, session = workspace(window), window.session
    form, page, first = space.form, space.page, session.mapped
    assert set(form.controls) == {setting.name for setting in fields(Settings)}
    assert page.reason.text() == first.correspondence.reason
    assert "No setting" in form.apply.toolTip()

    pick(form.controls["method"], "published")
    retype(form.controls["max_iterations"], "12")
    pause_at_first_step(window)
    click(form.apply)
    wait_until(lambda: page.reason.text() == "Paused.")
    assert page.runs.table.as_text().endswith("Paused.")
    session.analyser.optimise()
    settle(window)
    second = session.mapped
    assert (second.settings.method, second.settings.max_iterations) == ("published", 12)
    earlier, _, later, _ = page.curves.listDataItems()
    np.testing.assert_allclose(earlier.yData, first.correspondence.history[:, 2])
    np.testing.assert_allclose(later.yData, second.correspondence.history[:, 2])
    lines = page.runs.table.as_text().splitlines()
    assert lines[1].startswith("Run 1: paired") and lines[2].startswith(
        "Run 2: published, most iterations 12"
    )
    assert lines[2].endswith(second.correspondence.reason)
    click(page.against.buttons[1])
    np.testing.assert_allclose(page.curves.listDataItems()[0].xData, first.correspondence.history[:, 1])

    open_tab(window, space.tabs.tabBar(), "Model quality")
    _, one, two = space.page.qualities
    np.testing.assert_allclose(one.compactness, model_quality(first.maps.shapes).compactness)
    np.testing.assert_allclose(two.compactness, model_quality(second.maps.shapes).compactness)

    open_tab(window, space.tabs.tabBar(), "Displacement")
    held = second.keys[second.correspondence.master]
    for key in (held, next(key for key in second.keys if key != held)):
        pick(space.page.scan, f"{key.artery}, {key.visit}")
        settle(window)
        assert (np.nanmax(space.page.maps.panels[0].values) < 1e-3) == (key == held)

    open_tab(window, space.tabs.tabBar(), "Matched landmarks")
    assert space.page.first.value.artery == space.page.second.value.artery == key.artery
    assert all("mm apart" in words.text() for words in space.page.distances)

    open_tab(window, space.tabs.tabBar(), "Shape modes")
    modes = space.page
    QTest.keyClick(modes.sliders[1], Qt.Key.Key_End)
    np.testing.assert_allclose(modes.view.scenes[0].shape, modes.model.shape(1, 3))
    click(modes.reset)
    np.testing.assert_allclose(modes.view.scenes[0].shape, modes.model.mean)

    session.document.dirty = False
    assert workspace(opened(subjects=1, visits=1)).page is page  # one scan has no modes to show
    assert not messages(window)


def test_runs_are_scored_saved_and_exported_under_their_own_names_and_colours(opened, tmp_path):
    window = opened(subjects=3)
    space, session = workspace(window), window.session
    pick(space.form.controls["method"], "mdl")
    click(space.form.apply)
    settle(window)
    shown = space.page.runs.table.as_text()
    table = pd.read_csv(io.StringIO(shown), sep="\t", index_col=0)
    assert list(table.index) == ["Run 1: paired", "Run 2: mdl"]
    assert table["Final DL"].idxmin() == table["True error (mm)"].idxmax() == "Run 2: mdl"
    on_screen = [curve.opts["pen"].color().name() for curve in space.page.curves.listDataItems()[::2]]
    dialog = export_dialog(window)
    drawing = make_drawing("runs", dialog.request)
    assert [lines.colour for lines in drawing.lines[:2]] == on_screen
    assert {*table.index, f"{table['True error (mm)'].max():.2f}"} <= {each.text for each in drawing.texts}
    dialog.reject()

    session.save(tmp_path / "runs.carotid")
    settle(window)
    session.close_study()
    assert workspace(opened(tmp_path / "runs.carotid")).page.runs.table.as_text() == shown


def test_a_dot_of_the_shape_scores_leads_to_its_artery_and_a_mode_is_filmed(trial, destination, tmp_path):
    space, session = workspace(trial), trial.session
    open_tab(trial, space.tabs.tabBar(), "Shape scores")
    page, artery = space.page, list(session.mapped.study.arteries)[7]
    pick(page.across, "Mode 3")
    click(page.plot.viewport(), page.plot.mapFromScene(page.pixels()[7]))
    settle(trial)
    assert session.view.artery == session.mapped.keys[page.table.current].artery == artery
    click_row(page.table, 3)
    settle(trial)
    np.testing.assert_allclose(page.view.scenes[0].shape, aligned_shape(session.mapped, 3))

    film = destination(tmp_path / "mode.gif")
    trial.commands.actions["film"].trigger()
    assert messages(trial)[0].findChild(Choice).currentText() == "Shape mode 3"
    answer(trial, "Export…")
    settle(trial)
    assert film.read_bytes().startswith(b"GIF")
    click(page.open)
    assert session.view.workspace == "Subject"


def test_one_artery_shows_its_registration_and_a_bad_setting_is_named(opened):
    window = opened(subjects=1, shared_error=0.3)
    space = workspace(window)
    (fit,) = window.session.mapped.layout.registrations.values()
    np.testing.assert_allclose(space.page.curves.listDataItems()[0].yData, fit.residuals)
    assert "only one" in space.page.reason.text()
    assert not space.tabs.isTabEnabled(3) and "3 scans" in space.tabs.tabToolTip(3)

    form, spacing = space.form, space.form.controls["spacing"]
    assert not form.controls["landmarks"].isVisible()
    retype(spacing, "7")
    assert "from 0.1 to 2" in form.trouble.text() and not form.apply.isEnabled()
    retype(spacing, "0,5")
    QTest.keyClick(spacing, Qt.Key.Key_Return)
    settle(window)
    assert window.session.mapped.template.spacing == 0.5


def test_a_layer_study_compares_coupled_with_separate(opened, tmp_path):
    window = opened(write_vaults({"subjects": 3, "visits": 1, "change": 0.0}, tmp_path, Monitor()))
    space = workspace(window)
    assert "in-plane" not in space.form.controls["thickness"].options
    open_tab(window, space.tabs.tabBar(), "Model quality")
    click(space.page.coupling)
    settle(window)
    before, separate, coupled = (quality.compactness[-1] for quality in space.page.qualities)
    assert len({before, separate, coupled}) == 3

    window.reveal("Review")
    settle(window)
    review = window.workspace
    assert len(review.views.anatomy.slice_at(20).inner)
    assert [name for name, one in review.correcting.buttons.items() if one.isVisible()] == ["exclude"]


def test_matches_ignore_pose_and_measure_sliding():
    shape = np.random.default_rng(0).normal(size=(50, 3))
    turn = Rotation.from_rotvec([0.3, -1, 0.5])
    slid = shape + np.array([0.4, 0, 0])
    found = matches(np.stack([shape, turn.apply(slid) + 5]), np.stack([shape, turn.apply(shape) + 5]))
    np.testing.assert_allclose(found.distances, [0.4, 0], atol=1e-9)


def test_the_table_of_runs_gains_its_scores_in_the_smallest_window(trial):
    """Columns that are added while the window shrinks once crashed Qt."""
    trial.reveal("Optimisation")
    trial.resize(940, 500)
    settle(trial)
    assert "Visit mismatch" in trial.workspace.page.runs.table.as_text()
