"""Whole tasks, done through the real window."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from carotidmap.findings.analysis import analyze
from carotidmap.storage.studies import load_study
from tests.gui.driving import (
    answer,
    catch_up,
    click,
    click_row,
    export_dialog,
    messages,
    pause_at_first_step,
    pick,
    settle,
    wait_until,
)


def pixels(widget):
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., :3].astype(int)


def test_load_optimise_stop_overlay_and_export(window, cohort_file, destination, tmp_path):
    session, buttons = window.session, window.header.buttons
    destination(cohort_file(subjects=3, change=1.5))
    pause_at_first_step(window)
    click(window.welcome.tiles["open"])
    wait_until(lambda: session.paused)
    catch_up()
    page = window.workspace
    assert len(page.maps.panels) == 3 and "Provisional" in window.result_status.line.text()
    assert not buttons["figure"].isEnabled() and "Wait" in buttons["figure"].toolTip()

    click(buttons["stop"])
    settle(window)
    stopped = session.analysis.correspondence
    assert not stopped.finished and buttons["optimise"].text() == "Continue"
    shown = []
    session.changed.connect(lambda changes: shown.append(session.shown) if session.optimising else None)
    click(buttons["optimise"])
    settle(window)
    assert session.analysis.correspondence.finished
    assert session.trace.history[-1][2] < stopped.history[-1, 2]
    assert len(set(shown)) > 1  # maps came while it ran

    pick(page.tools.overlay.overlay, "No overlay")
    plain = [pixels(page.maps.maps[2]), pixels(page.maps.view)]
    assert np.ptp(plain[1], axis=2).max() > 60  # the 3D view really has colours
    pick(page.tools.overlay.overlay, "Published")
    pick(page.tools.overlay.drawn_as, "Black and white")
    settle(window)
    for before, view in zip(plain, (page.maps.maps[2], page.maps.view), strict=True):
        assert (pixels(view).max(2) < 40).sum() > (before.max(2) < 40).sum() + 500

    for kind, signature in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        dialog = export_dialog(window)
        destination(tmp_path / "figure")
        click(dialog.kind.buttons[kind])
        click(dialog.export)
        settle(window)
        assert (tmp_path / f"figure.{kind}").read_bytes().startswith(signature)
    assert not messages(window)


def test_a_clinician_with_two_scans_of_one_patient(opened, cohort_file, destination, tmp_path):
    manifest = cohort_file(subjects=1, seed=2, change=2.5, noise=0.1, growth="outward")
    window = opened(manifest)
    page, expected = window.workspace, analyze(load_study(manifest))
    assert not window.commands.actions["Group"].isEnabled()
    assert not window.header.tabs.isTabVisible(1)
    change = page.maps.panels[2]
    assert change.significant[page.maps.pinned] and change.values[page.maps.pinned] > 1.2
    assert "Significant" in page.maps.place.text() and "Error SD" in page.maps.caption.text()

    landmark = int(np.linalg.norm(expected.template.points - [6, -8], axis=1).argmin())
    flat = page.maps.maps[0]
    click(flat, flat.pixel_of(landmark).toPoint())
    settle(window)
    chosen = window.session.view.landmark
    assert np.linalg.norm(np.subtract(*expected.template.points[[chosen, landmark]])) < 0.5
    assert {view.marks[0] for view in (page.maps.view, *page.maps.maps)} == {chosen}
    truth = expected.maps.thickness[list(*expected.study.arteries.values()), chosen]
    assert [label.text() for label in page.maps.readouts[:2]] == [f"{value:.2f} mm" for value in truth]
    assert page.point.time_course.values == pytest.approx(truth, abs=1e-4)
    assert [pane.content.title for pane in page.point.images.panes] == ["Baseline", "Follow-up"]

    click(page.point.jump)
    settle(window)
    assert page.maps.pinned == np.nanargmax(np.abs(change.values))
    destination(tmp_path)
    window.commands.actions["pages"].trigger()
    settle(window)
    assert [path.read_bytes()[:4] for path in tmp_path.glob("*subject_pages/*")] == [b"%PDF"]

    window.close()
    project = destination(tmp_path / "patient.carotid")
    answer(window, "Save")
    wait_until(lambda: not any(widget.isVisible() for widget in QApplication.topLevelWidgets()))
    assert load_study(project).keys == expected.keys


def test_exporting_a_figure_for_a_two_arm_trial(trial, destination, tmp_path):
    click(trial.header.tabs, trial.header.tabs.tabRect(1).center())
    settle(trial)
    page = trial.workspace
    assert page.question.comparison.currentText() == "treated minus control"
    click_row(page.clusters, 0)
    settle(trial)
    assert page.maps.pinned == page.result.clusters["landmark"][0]
    before = page.camera
    QTest.mousePress(page.maps.view, Qt.MouseButton.LeftButton, pos=QPoint(60, 60))
    QTest.mouseMove(page.maps.view, QPoint(100, 60))
    QTest.mouseRelease(page.maps.view, Qt.MouseButton.LeftButton, pos=QPoint(100, 60))

    dialog = export_dialog(trial)
    assert dialog.order.layout == "group" and dialog.order.request.camera == page.camera != before
    dialog.mm_wide.setValue(127)
    dialog.fit.setChecked(False)
    dialog.mm_high.setValue(100)
    dialog.dpi.setValue(254)
    click(dialog.kind.buttons["png"])
    path = destination(tmp_path / "trial.png")
    click(dialog.export)
    settle(trial)
    assert QImage(str(path)).size().toTuple() == (1270, 1000)

    dialog = export_dialog(trial)
    click(dialog.kind.buttons["svg"])
    path = destination(tmp_path / "trial.svg")
    click(dialog.export)
    settle(trial)
    assert "treated minus control</text>" in path.read_text("utf-8")

    trial.commands.actions["copy"].trigger()
    settle(trial)
    assert QApplication.clipboard().image().width() == pytest.approx(
        127 / 25.4 * 300, abs=2
    )  # as last chosen


@pytest.mark.parametrize("moment", ["reading", "optimising", "paused"])
def test_closing_mid_run_leaves_nothing_behind(window, cohort_file, moment):
    session = window.session
    if moment == "paused":
        pause_at_first_step(window)
    session.open(cohort_file(subjects=3, change=1.5))
    if moment != "reading":
        wait_until(lambda: session.optimising)
    assert not session.idle
    assert window.close()
    assert session.idle
