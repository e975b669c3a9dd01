"""Loose files, through the import dialog, to a map."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.findings.analysis import analyze
from carotidmap.gui.importing.destination import check_destination, new_manifest_path, save
from carotidmap.gui.importing.entries import entries_of, gather
from carotidmap.gui.importing.labels import LabelQuestion
from carotidmap.gui.importing.study_rows import manifest_rows
from carotidmap.readers.manifests.files import manifest_from_rows, read_manifest
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections_file import read_log
from carotidmap.study.decisions import Correction
from carotidmap.study.model import Study
from tests.gui.driving import applied, click, click_cell, idle, pick, settle, study_table, type_in
from tests.readers.shapes import HIGH, LOW, fork
from tests.readers.writers import grid, write_volume, write_voxels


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

    dialog = study_table(window, list(files.values()))
    assert not dialog.ok.isEnabled() and dialog.problems.isVisible()
    for slot, path in files.items():
        pick(dialog.patient.slots[slot], path.name)
    dialog.table.set_cells((place, "side", record.key.side[0]) for place in range(4))
    assert dialog.state.text() == "1 subject, 2 scans, 4 files"
    applied(dialog)
    wanted = analyze(load_study(patient)).maps.thickness
    np.testing.assert_allclose(window.session.analysis.maps.thickness, wanted, atol=1e-4)
    assert (folder / "study.csv").read_text() == "notes\nmine\n"
    assert read_manifest(folder / "study 2.csv") == window.session.study.manifest


def test_adding_keeps_the_rows_and_a_copy_of_the_manifest(opened, patient, cohort_file, tmp_path):
    manifest = shutil.copytree(patient.parent, tmp_path / "study") / "study.csv"
    window, text = opened(manifest), manifest.read_text()
    before = window.session.study.manifest.records
    others = read_manifest(cohort_file(subjects=2)).records[2:]
    added = [shutil.copy(r.sources[0].file, tmp_path / f"P7_{r.key.visit}.csv") for r in others]

    dialog = study_table(window, added, adding=True)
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
    click(dialog.files.fill)
    assert [entry.get("group") for entry in table.entries[2:]] == ["statin"] * 2
    assert "replace" in dialog.destination.keep.text()
    applied(dialog, "Freeze the template")
    records = read_manifest(manifest).records
    assert records[:2] == before
    assert [(*r.key, r.group) for r in records[2:]] == [
        ("=P<7>", "right", r.key.visit, "statin") for r in before
    ]
    assert len(window.session.analysis.keys) == 4
    assert manifest.with_name("study.csv.bak").read_text() == text


def test_images_can_be_dropped_on_an_open_study(opened, patient, tmp_path):
    manifest = shutil.copytree(patient.parent, tmp_path / "study") / "study.csv"
    window, images = opened(manifest), []
    for record in read_manifest(manifest).records:
        images.append(tmp_path / f"{Path(record.sources[0].file).stem}_mri.nrrd")
        write_voxels(np.arange(512, dtype=np.int16).reshape(8, 8, 8), np.eye(4), images[-1])
    dialog = study_table(window, images, adding=True)
    assert not dialog.faults
    applied(dialog)
    assert [Path(record.image).name for record in read_manifest(manifest).records] == [f.name for f in images]


def test_ambiguous_labels_are_asked_about_and_a_damaged_file_does_not_block(window, tmp_path):
    affine, centres = grid(LOW, HIGH, 0.7)
    for visit, shift in (("visit2", 0.2), ("visit1", 0)):
        masks = {"lumen": fork(centres + shift) < 0, "wall": fork(centres + shift, 1.2) < 0}
        write_volume(masks, affine, tmp_path / f"P1_{visit}_seg.nrrd")
    paths = [*sorted(tmp_path.glob("*.nrrd")), tmp_path / "P1_visit3_seg.nrrd"]
    paths[-1].write_text("damaged")
    write_voxels((200 * masks["lumen"]).astype(np.uint8), affine, tmp_path / "P1_visit1_image.nrrd")
    paths.append(tmp_path / "P1_visit1_image.nrrd")

    dialog = study_table(window, paths)
    assert not dialog.ok.isEnabled()
    (question,) = dialog.findChildren(LabelQuestion)
    assert question.for_all.isChecked() and question.picture.isVisible()
    lumen = question.lists["inner_label"].item(0)
    lumen.setCheckState(Qt.CheckState.Unchecked)
    assert "Lumen" in question.ok.toolTip()
    lumen.setCheckState(Qt.CheckState.Checked)  # the wall stays as it was proposed
    click(question.ok)
    assert [(fault.entries, fault.blocks) for fault in dialog.faults] == [((3,), False)]
    click(dialog.destination.keep)
    applied(dialog, "Not known")
    analysis = window.session.analysis
    assert np.nanmedian(analysis.maps.thickness) == pytest.approx(1.2, abs=0.2)
    assert [key.visit for key in analysis.study.skipped] == ["visit3"]
    assert not list(tmp_path.glob("*.csv"))

    window.reveal("Review")  # a scan's image, bright in the lumen, lies under its slices
    window.session.choose(scan=analysis.keys[0])
    settle(window)
    views = window.workspace.views
    views.level.setValue(views.level.maximum() - 2)
    shown = views.plane.content
    for lines, share in ((shown.cut.inner, 0.5), (shown.cut.outer, 0)):
        points = transform(shown.cut.to_file, np.insert(lines[:, 0], 2, 0, axis=1))
        grey = np.nanmean(shown.image.sample(points)) / shown.image.voxels.max()
        assert grey == pytest.approx(share, abs=0.15)


@pytest.mark.parametrize(
    "cells",
    [
        {"lumen": "l.nrrd", "wall": "w.nrrd", "lumen_label": "1", "wall_label": "2+3", "ica": "smaller"},
        {"file": "both.csv", "units": "cm", "image": "us.nii", "LDL": "3.25", "path": "north"},
        {"file": "both.nii", "outer_label": "1+2", "group": "a"},
        {"file": "both.csv", "units": "cm", "bifurcation": "1 -2.5 3"},
        {"file": "cta.nii", "lumen_label": "1", "calcification_label": "3"},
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
        check_destination(rows, contours)
    assert new_manifest_path(tmp_path).name == "study.csv"
    path = tmp_path / "cohort.csv"
    manifest = replace(manifest_from_rows(rows, tmp_path), path=str(path))
    study = Study(manifest, {}).logged(Correction(manifest.records[0].key, "exclude", "Motion"))
    for _ in range(2):
        save(rows, path, study)
    assert new_manifest_path(tmp_path).name == "study 2.csv"  # study.csv would be opened in its place
    assert read_log(manifest) == study.corrections and not list(tmp_path.glob("*.bak"))


@pytest.mark.parametrize("checked_at_once", [0, 300])
def test_dropping_pasting_duplicating_and_removing_in_the_table(
    window, cohort_file, monkeypatch, checked_at_once
):
    monkeypatch.setattr("carotidmap.gui.importing.dialog.CHECKED_AT_ONCE", checked_at_once)
    first, *others = sorted((cohort_file(subjects=2).parent / "contours").iterdir())

    dialog = study_table(window, [first])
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
    idle(dialog)
    assert dialog.ok.isEnabled()

    click_cell(table, 1, "path")
    click(dialog.files.twice)
    idle(dialog)
    assert len(table.entries) == 5 and "duplicate" in dialog.faults[0].cause and not dialog.ok.isEnabled()
    click_cell(table, 2, "path")
    click(dialog.files.remove)
    idle(dialog)
    assert len(table.entries) == 4 and dialog.ok.isEnabled() and others[0].exists()
