"""Loose files, through the import dialog, to a map."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from carotidmap.core.errors import InputError
from carotidmap.findings.analysis import analyze
from carotidmap.gui.importing.destination import new_manifest_path, save
from carotidmap.gui.importing.dialog import ImportDialog
from carotidmap.gui.importing.entries import entries_of, gather, manifest_rows
from carotidmap.gui.importing.file_table import NAMES
from carotidmap.gui.importing.labels import LabelQuestion
from carotidmap.gui.review.anatomy import anatomy_of, scan_of, slice_image
from carotidmap.readers.manifests.files import manifest_from_rows, read_manifest
from carotidmap.storage.studies import load_study
from tests.gui.driving import answer, click, pick, settle, wait_until
from tests.readers.shapes import HIGH, LOW, fork
from tests.readers.writers import grid, write_volume, write_voxels


def idle(dialog):
    wait_until(lambda: not dialog.runner.jobs)


def importing(window, paths, act, adding=False):
    """Open files, and do `act` in the dialog, which blocks until then."""
    outcome = []

    def attend():
        dialogs = [one for one in window.findChildren(ImportDialog) if one.isVisible()]
        if dialogs and not dialogs[0].runner.jobs:
            timer.stop()
            try:
                outcome.append(act(dialogs[0]))
                idle(dialogs[0])
            except BaseException as error:
                outcome.append(error)
            dialogs[0].reject()

    timer = QTimer(interval=10, timeout=attend)
    timer.start()
    window.files.open(paths, adding)
    wait_until(lambda: outcome)
    if isinstance(outcome[-1], BaseException):
        raise outcome[-1]
    settle(window)


def click_cell(table, row, name, modifier=Qt.KeyboardModifier.NoModifier):
    at = table.visualRect(table.model().index(row, NAMES.index(name))).center()
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, modifier, at)


def type_in(table, text):
    QTest.keyClick(table, text[0])
    editor = table.viewport().focusWidget()
    QTest.keyClicks(editor, text[1:])
    QTest.keyClick(editor, Qt.Key.Key_Return)
    QApplication.processEvents()


@pytest.fixture
def patient(cohort_file):
    return cohort_file(subjects=1, shared_error=0.3)


def test_four_files_with_unhelpful_names_give_the_manifests_map(window, patient, tmp_path):
    folder, files = tmp_path / "loose", {}
    folder.mkdir()
    for record in read_manifest(patient).records:
        for boundary, table in pd.read_csv(record.sources[0].file).groupby("boundary"):
            files[record.order, boundary] = path = folder / f"export {'dbca'[len(files)]}.csv"
            table.drop(columns="boundary").to_csv(path, index=False)
    (folder / "study.csv").write_text("notes\nmine\n")

    def act(dialog):
        assert not dialog.ok.isEnabled() and dialog.problems.isVisible()
        for slot, path in files.items():
            pick(dialog.patient.slots[slot], path.name)
        dialog.table.set_cells((place, "side", record.key.side[0]) for place in range(4))
        assert dialog.state.text() == "1 subject, 2 scans, 4 files"
        click(dialog.ok)

    importing(window, list(files.values()), act)
    wanted = analyze(load_study(patient)).maps.thickness
    np.testing.assert_allclose(window.session.analysis.maps.thickness, wanted, atol=1e-4)
    assert (folder / "study.csv").read_text() == "notes\nmine\n"
    assert read_manifest(folder / "study 2.csv") == window.session.study.manifest


def test_adding_keeps_the_rows_and_a_copy_of_the_manifest(opened, patient, tmp_path):
    manifest = shutil.copytree(patient.parent, tmp_path / "study") / "study.csv"
    window, text = opened(manifest), manifest.read_text()
    before = window.session.study.manifest.records
    added = [shutil.copy(r.sources[0].file, tmp_path / f"P7_{r.key.visit}.csv") for r in before]

    def act(dialog):
        table = dialog.table
        assert "no side" in dialog.problems.item(0).text()
        click(dialog.problems.viewport(), dialog.problems.visualItemRect(dialog.problems.item(0)).center())
        QTest.keyClick(table, Qt.Key.Key_Space)
        QTest.keyClick(QApplication.activePopupWidget(), Qt.Key.Key_R)
        click_cell(table, 2, "subject")
        click_cell(table, 3, "subject", Qt.KeyboardModifier.ShiftModifier)
        type_in(table, "=P<7>")
        click_cell(table, 2, "group")
        type_in(table, "statin")
        click_cell(table, 3, "group", Qt.KeyboardModifier.ShiftModifier)
        click(dialog.fill)
        assert [entry.get("group") for entry in table.entries[2:]] == ["statin"] * 2
        assert "replace" in dialog.keep.text()
        click(dialog.ok)

    importing(window, added, act, adding=True)
    answer(window, "Freeze the template")
    settle(window)
    records = read_manifest(manifest).records
    assert records[:2] == before
    assert [(*r.key, r.group) for r in records[2:]] == [
        ("=P<7>", "right", r.key.visit, "statin") for r in before
    ]
    assert len(window.session.analysis.keys) == 4
    assert manifest.with_name("study.csv.bak").read_text() == text


def test_ambiguous_labels_are_asked_about_and_a_damaged_file_does_not_block(window, tmp_path):
    affine, centres = grid(LOW, HIGH, 0.7)
    masks = {"lumen": fork(centres) < 0, "wall": fork(centres, 1.2) < 0}
    for visit in ("visit1", "visit2"):
        write_volume(masks, affine, tmp_path / f"P1_{visit}_seg.nrrd")
    paths = [*sorted(tmp_path.glob("*.nrrd")), tmp_path / "P1_visit3_seg.nrrd"]
    paths[-1].write_text("damaged")
    write_voxels((200 * masks["lumen"]).astype(np.uint8), affine, tmp_path / "P1_visit1_image.nrrd")
    paths.append(tmp_path / "P1_visit1_image.nrrd")

    def act(dialog):
        assert not dialog.ok.isEnabled()
        (question,) = dialog.findChildren(LabelQuestion)
        assert "Lumen" in question.ok.toolTip() and question.for_all.isChecked()
        for place, listed in enumerate(question.lists.values()):
            listed.item(place).setCheckState(Qt.CheckState.Checked)
        click(question.ok)
        assert [(fault.entries, fault.blocks) for fault in dialog.faults] == [((3,), False)]
        click(dialog.keep)
        click(dialog.ok)

    importing(window, paths, act)
    analysis = window.session.analysis
    assert np.nanmedian(analysis.maps.thickness) == pytest.approx(1.2, abs=0.2)
    assert [key.visit for key in analysis.study.skipped] == ["visit3"]
    assert not list(tmp_path.glob("*.csv"))

    key = analysis.keys[0]  # its image, bright in the lumen, lies under the slices of the review
    anatomy = anatomy_of(key, scan_of(analysis, key))
    cut = anatomy.slice_at(len(anatomy.heights) - 3)
    left, right, bottom, _ = anatomy.extent(cut.height)
    grey = slice_image(analysis, anatomy, cut.height)
    for lines, level in ((cut.inner, 0.5), (cut.outer, 0)):
        columns, rows = ((lines[:, 0] - (left, bottom)) / (right - left) * len(grey)).astype(int).T
        assert np.nanmean(grey[rows, columns]) == pytest.approx(level, abs=0.15)


@pytest.mark.parametrize(
    "cells",
    [
        {"lumen": "l.nrrd", "wall": "w.nrrd", "lumen_label": "1", "wall_label": "2+3", "ica": "smaller"},
        {"file": "both.csv", "units": "cm", "image": "us.nii", "LDL": "3.25", "site": "north"},
        {"file": "both.nii", "outer_label": "1+2", "group": "a"},
        {"outer": "o.ply", "inner": "i.ply"},
    ],
)
def test_a_manifest_survives_the_table(cells, tmp_path):
    rows = [
        cells | {"subject": "P1", "side": "left", "visit": visit, "date": date, "reader": reader}
        for visit, date in (("b", "2020-01-02"), ("a", "2021-01-02"))
        for reader in "XY"
    ]
    manifest = manifest_from_rows(rows, tmp_path)
    again, faults = gather(entries_of(manifest_rows(manifest), manifest.kind))
    assert not faults
    assert manifest_from_rows(again, tmp_path) == manifest


def test_faults_point_at_their_files():
    scan = {"subject": "P1", "visit": "baseline"}
    entries = [
        scan | {"path": "/a.stl", "boundary": "lumen", "units": "mm"},
        scan | {"path": "/b.stl", "boundary": "wall", "units": "cm"},
        scan | {"path": "/c.stl", "boundary": "wall", "visit": "follow-up"},
        scan | {"path": "/d.stl"},
        scan | {"path": "/e.nii", "boundary": "image", "subject": "P2"},
    ]
    found = {fault.entries: fault.cause for fault in gather(entries)[1]}
    wanted = {(0, 1): "units", (2,): "no lumen", (3,): "no boundary", (4,): "image"}
    assert found.keys() == wanted.keys()
    assert all(words in found[places] for places, words in wanted.items())


def test_saving_displaces_nothing(tmp_path):
    contours = tmp_path / "contours.csv"
    contours.write_text("x,y,z\n")
    rows = [{"subject": "P1", "file": str(contours)}]
    with pytest.raises(InputError, match="being imported"):
        save(rows, contours, None)
    assert new_manifest_path(tmp_path).name == "study.csv"
    first = save(rows, tmp_path / "cohort.csv", None)
    assert new_manifest_path(tmp_path).name == "study 2.csv"  # study.csv would be opened in its place
    (tmp_path / "cohort.corrections.json").write_text("{}")
    save(rows, tmp_path / "moved.csv", first)
    assert (tmp_path / "moved.corrections.json").exists()


def test_dropping_pasting_duplicating_and_removing_in_the_table(window, cohort_file):
    first, *others = sorted((cohort_file(subjects=2).parent / "contours").iterdir())

    def act(dialog):
        table, dropped = dialog.table, QMimeData()
        dropped.setUrls([QUrl.fromLocalFile(path) for path in (first, *others)])
        keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        dialog.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, dropped, *keys))
        idle(dialog)
        assert [entry["path"] for entry in table.entries] == list(map(str, (first, *others)))

        QApplication.clipboard().setText("A\tbaseline\tL\nA\tmonth 6\tL\nB\tbaseline\tR\nB\tmonth 6\tR\nC\n")
        click_cell(table, 0, "subject")
        QTest.keySequence(table, QKeySequence.StandardKey.Paste)
        assert [(e["subject"], e["side"]) for e in table.entries] == [
            *[("A", "left")] * 2,
            *[("B", "right")] * 2,
        ]
        assert dialog.ok.isEnabled()

        click_cell(table, 1, "path")
        click(dialog.twice)
        assert len(table.entries) == 5 and "duplicate" in dialog.faults[0].cause and not dialog.ok.isEnabled()
        click_cell(table, 2, "path")
        click(dialog.remove)
        assert len(table.entries) == 4 and dialog.ok.isEnabled() and others[0].exists()

    importing(window, [first], act)
