"""From the verdict to the images, as a clinician goes."""

import json
import os
from pathlib import Path

import h5py
import nrrd
import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from carotidmap.figures.image_view import ON_DARK
from carotidmap.figures.layouts import make_drawing
from carotidmap.findings.change import subject_change
from carotidmap.gui.images.pane import ImagePane
from carotidmap.readers.images import read_image
from tests.gui.driving import answer, catch_up, click, click_row, export_dialog, pick, settle, wait_until
from tests.gui.pointer import drag, scroll
from tests.readers.writers import write_slice
from tests.storage.test_format_1 import unpacked

IMAGED = {"subjects": 1, "seed": 3, "change": 1.8, "noise": 0.1, "repeats": 1, "images": True}


def press(window, key):
    QTest.keyClick(QApplication.focusWidget() or window, key)
    settle(window)


def open_images(window):
    click(window.workspace.page.buttons[True])
    settle(window)
    return window.workspace.images


def menu_of(viewer, title):
    menu = viewer.round_trip.menu()
    menu.aboutToShow.emit()
    return next(action.menu() for action in menu.actions() if action.text().startswith(title))


def trigger(menu, text):
    next(action for action in menu.actions() if text in action.text()).trigger()


def written(window):
    """Every word on show."""
    contents = [pane.content for pane in window.findChildren(ImagePane) if pane.isVisible() and pane.content]
    labels = [label.text() for label in window.findChildren(QLabel) if label.isVisible()]
    return " ".join([*labels, *(f"{c.title} {c.subtitle} {c.reading} {c.note}" for c in contents)])


def test_a_clinician_goes_from_the_verdict_to_the_images_to_the_page(opened, destination, tmp_path):
    window = opened(**IMAGED)
    page, session, tabs = window.workspace, window.session, window.header.tabs
    result = subject_change(session.analysis, session.view.artery)
    assert page.verdict.sentence.text() == result.sentence and result.verdict == "thickened"
    assert [tabs.tabText(n) for n in range(tabs.count()) if tabs.isTabVisible(n)] == [
        "Subject",
        "Optimisation",
        "Review",
    ]
    assert not page.subjects.isVisible() and "person" not in written(window) + " ".join(
        session.mapped.notices
    )
    np.testing.assert_array_equal(page.maps.panels[2].values, result.estimate)
    assert page.maps.pinned == result.largest
    assert (
        session.mapped.template.normals(page.maps.panels[2].shape)[result.largest] @ page.camera.axes[2] > 0.5
    )
    click(page.tools.measured, QPoint(8, page.tools.measured.height() // 2))
    settle(window)
    np.testing.assert_array_equal(page.maps.panels[2].values, result.change)

    plaque, row = result.plaques[0], page.plaques.rows[0]
    assert all(text in row.text() for text in (plaque.place, plaque.change.format("mm", 1, "+"), "Lipid"))
    assert all(f"{value:.0f}<" in row.text() for value in (*plaque.area, *plaque.length, *plaque.volume))
    session.choose(landmark=int(np.flatnonzero(result.plaque_labels == 0)[500]))
    click(row)
    settle(window)
    assert result.plaque_labels[page.maps.pinned] == 1

    click(page.point.images.panes[0])
    settle(window)
    viewer, panes = page.images, page.images.grid.panes
    assert viewer.isVisible() and viewer.grid.place.landmark == result.largest
    assert [pane.content.note for pane in panes] == ["Simulated image"] * 4
    thickness = session.mapped.maps.thickness[:, result.largest]
    assert [pane.content.reading for pane in panes[:2]] == [f"{value:.2f} mm" for value in thickness]

    scroll(panes[0], 3)
    settle(window)
    (r, s), (r_now, s_now) = session.mapped.template.points[[result.largest, page.point.map.marks[0]]]
    assert r_now == r and s_now > s + 1 and viewer.grid.place.landmark == session.view.landmark
    press(window, "j")
    assert viewer.grid.place.landmark == result.largest

    click(page.verdict.page)
    dialog = QApplication.activeModalWidget()
    wait_until(lambda: dialog.preview.message != "Drawing…")
    drawing = make_drawing(dialog.order.layout, dialog.order.request)
    words = [text.text for text in drawing.texts]
    assert "Cross-section at the change" in words and all(f"{value:.1f} mm" in words for value in thickness)
    path = destination(tmp_path / "page.pdf")
    click(dialog.export)
    settle(window)
    assert path.read_bytes()[:4] == b"%PDF"


def test_the_viewers_tools_act_on_every_visit_and_reach_the_figure(opened):
    window = opened(**IMAGED)
    viewer = open_images(window)
    panes, display = viewer.grid.panes, viewer.display
    middle = panes[0].rect().center()

    def pixels(pane):
        catch_up()
        image = pane.grab().toImage()
        return np.array(image.constBits()).reshape(-1, 4)[:, :3].astype(int)

    def contoured(colours):
        return np.sum(np.abs(colours - QColor(ON_DARK.outer).getRgb()[2::-1]).max(1) < 25)

    before = pixels(panes[1])
    drag(panes[0], middle, middle + QPoint(0, 80))
    assert pixels(panes[1]).mean() < 0.8 * before.mean()
    assert contoured(before) > 200
    press(window, "c")
    assert contoured(pixels(panes[1])) < 10 and not viewer.display_tools.contours.isChecked()
    press(window, "c")

    scroll(panes[0], 2, Qt.KeyboardModifier.ControlModifier)
    assert display.zoom > 1.3 and panes[1].extent == pytest.approx(panes[0].extent, abs=0.1)
    press(window, "r")
    ends = [panes[0].to_pixels.map(QPointF(*point)).toPoint() for point in ((-2, 1), (1, -3))]
    drag(panes[0], *ends)
    ((ruler,),) = display.rulers.values()
    assert np.linalg.norm(ruler[1] - ruler[0]) == pytest.approx(5, abs=0.1)

    dialog = export_dialog(window)
    view = dialog.order.request.images
    assert dialog.order.layout == "images" and not dialog.preview.message
    assert view.zoom == display.zoom and view.windows[1] == display.window(viewer.grid.images.read[1])
    assert f"{np.linalg.norm(ruler[1] - ruler[0]):.1f} mm" in [
        text.text for text in make_drawing("images", dialog.order.request).texts
    ]
    dialog.reject()
    window.activateWindow()
    wait_until(window.isActiveWindow)

    for title in ("Baseline", "Follow-up", "Baseline"):
        press(window, "f")
        assert [p.content.title.partition(",")[0] for p in panes if p.isVisible()] == [title] * 2
    press(window, "a")
    press(window, "r")
    press(window, "0")
    np.testing.assert_array_equal(pixels(panes[1]), before)

    cut = panes[0].content.cut
    click(panes[0], panes[0].to_pixels.map(QPointF(*cut.mark[0] @ [[0, 1], [-1, 0]])).toPoint())
    settle(window)
    assert abs(panes[0].content.cut.mark[0] @ cut.mark[0]) < 0.4 * cut.mark[0] @ cut.mark[0]


def test_the_round_trip_to_an_editor_analyses_only_that_artery_again(
    opened, copied, destination, tmp_path, monkeypatch
):
    manifest = copied(**IMAGED | {"both_sides": True})
    window = opened(manifest)
    page, session = window.workspace, window.session
    click(page.verdict.side.buttons["right"])
    viewer = open_images(window)
    before, scan = session.mapped, session.mapped.study.arteries[session.view.artery][1]
    file, point = (
        Path(before.study.records[before.keys[scan]].sources[0].file),
        before.maps.landmarks[scan, page.landmark],
    )
    shown = []
    monkeypatch.setattr(QDesktopServices, "openUrl", shown.append)
    trigger(menu_of(viewer, "Follow-up"), file.name)
    assert [Path(url.toLocalFile()) for url in shown] == [file.parent] and "right" in file.name
    trigger(menu_of(viewer, "Follow-up"), "RAS")
    copied_point = [float(part) for part in QApplication.clipboard().text().split(",")]
    np.testing.assert_allclose(copied_point, point * [-1, -1, 1], atol=1e-3)
    path = destination(tmp_path / "place.mrk.json")
    trigger(menu_of(viewer, "Follow-up"), "Slicer point")
    settle(window)
    (markup,) = json.loads(path.read_text())["markups"]
    assert markup["coordinateSystem"] == "LPS"
    np.testing.assert_allclose(markup["controlPoints"][0]["position"], point, atol=1e-3)

    banner, (labels, header) = window.edited_files, nrrd.read(str(file))
    os.utime(file)
    banner.watch.look()
    settle(window)
    assert not banner.isVisible()  # saved with no edit
    file.write_bytes(file.read_bytes()[:900])
    wait_until(banner.isVisible)
    click(banner.buttons[0])
    settle(window)
    answer(window, "Close")
    assert session.mapped is before  # a file that is half written costs nothing

    for axis in (0, 1):  # paint the wall a voxel further out
        for step in (1, -1):
            labels[(labels == 0) & (np.roll(labels, step, axis) > 0)] = 1
    nrrd.write(str(file), labels, header)
    click(banner.buttons[0])
    settle(window)
    after = session.analysis
    assert np.nanmean(after.maps.thickness[scan]) > np.nanmean(before.maps.thickness[scan]) + 0.25
    assert [after.study.scans[key] is before.study.scans[key] for key in after.keys] == [True] * 3 + [False]
    left = before.keys[0].artery
    assert after.layout.registrations[left] is before.layout.registrations[left]
    assert not banner.isVisible() and viewer.grid.place.mapped is after


def test_review_has_the_same_viewer_and_tells_no_visit_or_thickness(opened):
    window = opened(**IMAGED)
    window.reveal("Review")
    settle(window)
    views = window.workspace.views
    assert views.plane.content.image is not None
    level = views.level.value()
    scroll(views.plane, -2)
    assert views.level.value() == level - 2
    points = []
    views.pointed.connect(points.append)
    wanted = views.anatomy.slice_at(views.level.value()).outer[0, 0]
    click(views.plane, views.plane.to_pixels.map(QPointF(*views.plane.on_screen(wanted))).toPoint())
    np.testing.assert_allclose(points[0], [*wanted, views.height_shown], atol=0.1)

    click(views.page.buttons[True])
    settle(window)
    contents = [pane.content for pane in views.images.grid.panes]
    assert [content.title for content in contents] == ["Scan A", "Scan B"] * 2
    assert all(c.image and not c.reading and np.isnan(c.cut.mark[1]).all() for c in contents)
    assert not any(word in written(window).lower() for word in ("baseline", "follow-up", "2020"))


def test_no_identifier_in_an_images_header_is_shown_or_stored(opened, copied, tmp_path):
    manifest = copied(**IMAGED)
    rows = pd.read_csv(manifest)
    secret = {
        "PatientName": "Quillfeather^Ada",
        "PatientID": "Quillfeather-77",
        "InstitutionName": "Quillfeather",
    }
    for number, name in enumerate(rows["image"]):
        image, folder = read_image(manifest.parent / name), manifest.parent / f"series {number}"
        folder.mkdir()
        for k, pixels in enumerate(image.voxels.T):
            place = image.affine[:3] @ [0, 0, k, 1]
            write_slice(folder / f"{k}.dcm", pixels.astype("u2"), place, image.spacing[:2], **secret)
    rows.assign(image=["series 0", "series 1"]).to_csv(manifest, index=False)
    window = opened(manifest)
    assert len(open_images(window).grid.images.read) == 2
    assert "Quillfeather" not in written(window) + " ".join(window.session.mapped.notices)
    window.session.save(tmp_path / "saved.carotid")
    settle(window)
    with h5py.File(tmp_path / "saved.carotid") as project:
        names = []
        project.visit(names.append)
        stored = b"".join(project[n][()].tobytes() for n in names if isinstance(project[n], h5py.Dataset))
    assert b"series 1" in stored and b"Quillfeather" not in stored


def test_an_unchanged_artery_looks_unchanged_and_its_contours_stand_alone(trial):
    page, subjects = trial.workspace, trial.session.analysis.findings.subjects
    assert [line.split("\t")[1] for line in page.subjects.table.as_text().splitlines()[1:]] == [
        verdict.capitalize() for verdict in subjects["verdict"]
    ]
    click(page.plaques.rows[0])
    click_row(page.subjects.table, subjects.index[subjects["verdict"] == "no change found"][1])
    settle(trial)
    change = page.maps.panels[2]
    assert page.verdict.sentence.text().startswith("No change found") and trial.session.view.landmark is None
    assert np.nanpercentile(np.abs(change.values), 95) < 0.2 * change.scale.high
    viewer = open_images(trial)
    assert all(len(p.content.cut.outer) and p.content.image is None for p in viewer.grid.panes)
    click(viewer.tracings, QPoint(8, viewer.tracings.height() // 2))
    pick(viewer.planes, "Cross")
    settle(trial)
    assert [bool(len(p.content.cut.tracings)) for p in viewer.grid.panes if p.isVisible()] == [True] * 2


def test_a_withheld_artery_shows_why_and_no_change_and_leads_to_review(opened, copied):
    manifest = copied(subjects=1)
    file = manifest.parent / pd.read_csv(manifest)["file"][1]
    contours = pd.read_csv(file)
    contours[["x", "y", "z"]] *= 1.3  # as if the voxels' size were wrong
    contours.to_csv(file, index=False)
    window = opened(manifest)
    page = window.workspace
    assert page.verdict.sentence.text().startswith("Withheld") and len(page.maps.panels) == 2
    assert not page.point.estimate.text() and not page.point.course.isVisible() and not page.plaques.rows
    click(page.verdict.review)
    settle(window)
    assert window.workspace.correcting.buttons["accept"].isVisible()


@pytest.mark.parametrize("kind", ["carotid", "layer"])
def test_a_project_of_the_first_release_shows_its_verdict_and_its_contours(opened, tmp_path, kind):
    window = opened(unpacked(kind, tmp_path))
    page = window.workspace
    click_row(page.subjects.table, 1)
    settle(window)
    assert (
        page.verdict.sentence.text()
        == subject_change(window.session.analysis, window.session.view.artery).sentence
    )
    assert kind == "layer" or "again" in page.plaques.note.text()
    assert len(open_images(window).grid.panes[0].content.cut.outer)
