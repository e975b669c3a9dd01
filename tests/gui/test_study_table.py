"""The study table: editing an open study, merging sheets, and imports that fail."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from carotidmap.core.manifest import SIMULATED
from carotidmap.demo import demo_study
from carotidmap.gui.importing.entries import COVARIATE, entries_of, gather
from carotidmap.gui.importing.merge_dialog import MergeDialog
from carotidmap.gui.importing.merging import match_subjects, plan_merge, propose_uses, read_sheet
from carotidmap.gui.importing.patient import is_one_patient
from carotidmap.gui.importing.study_rows import manifest_of, rows_of
from carotidmap.readers.manifests.files import read_manifest
from tests.gui.driving import (
    answer,
    applied,
    click,
    click_cell,
    idle,
    messages,
    pick,
    settle,
    shown_table,
    study_table,
    type_in,
)


def people_page(dialog):
    bar = dialog.tabs.tabBar()
    click(bar, bar.tabRect(1).center())
    return dialog.people


def test_arms_and_covariates_are_merged_and_typed_and_nothing_is_mapped_again(
    opened, copied, destination, tmp_path
):
    manifest = copied(subjects=3, change=1.5)
    window = opened(manifest)
    maps, subjects = window.session.mapped.maps, sorted({key.subject for key in window.session.mapped.keys})
    shutil.rmtree(manifest.parent / "contours")
    sheet = destination(tmp_path / "randomisation.csv")
    sheet.write_text(
        f"Randomisation list;;\nPatient ID;Treatment;Surname\n{subjects[0].upper()};statin;Roe\n"
        f"{subjects[1].replace('-0', ' ')};placebo;Doe\nsim-99;statin;Poe\n"
    )
    dialog = study_table(window)
    page = people_page(dialog)
    click(page.merge)
    idle(dialog)
    (merging,) = dialog.findChildren(MergeDialog)
    assert merging.summary.text() == "Found 2 of the study's 3 subjects"
    assert [words.text() for words in merging.findings.values()][:2] == [subjects[2], "sim-99"]
    click(merging.ok)
    click_cell(page.table, 2, "group")
    type_in(page.table, "placebo")
    click(page.add)
    QTest.keyClicks(messages(window)[0].findChild(QLineEdit), "BMI")
    answer(window, "Add")
    click_cell(page.table, 1, f"{COVARIATE}BMI")
    type_in(page.table, "27,5")
    applied(dialog)

    assert window.session.analysis.maps is maps
    assert window.session.contrast.arms == ("statin", "placebo")
    records = read_manifest(manifest).records
    assert records == window.session.study.manifest.records and "Roe" not in manifest.read_text()
    assert [(r.group, r.covariates.get("BMI")) for r in records[::2]] == [
        ("statin", None),
        ("placebo", 27.5),
        ("placebo", None),
    ]


def test_a_project_older_than_its_manifest_keeps_the_newer_rows(opened, copied, destination, tmp_path):
    manifest = copied(subjects=3, change=1.5)
    whole = pd.read_csv(manifest, dtype=str)
    first, second, third = (rows for _, rows in whole.groupby("subject"))
    first.to_csv(manifest, index=False)
    window = opened(manifest)
    destination(tmp_path / "old.carotid")
    window.commands.actions["save"].trigger()
    settle(window)
    newer = pd.concat([first, second]).assign(age="70", note=lambda rows: [*map(str, range(len(rows)))])
    newer.to_csv(manifest, index=False)

    opened(tmp_path / "old.carotid")
    dialog = study_table(window, {manifest.parent / name for name in third["file"]}, adding=True)
    assert "2 more scans" in dialog.note.text()
    applied(dialog, "Analyse everything again")
    saved = pd.read_csv(manifest, dtype=str)
    pd.testing.assert_frame_equal(saved[newer.columns][: len(newer)], newer.reset_index(drop=True))
    assert len(window.session.analysis.keys) == 6


def test_a_failed_import_keeps_the_table_and_writes_nothing(window, cohort_file, tmp_path):
    folder = tmp_path / "loose files of the right side"
    folder.mkdir()
    for record in read_manifest(cohort_file(subjects=1, shared_error=0.3)).records:
        shutil.copy(record.sources[0].file, folder / f"P1_{record.key.visit}.csv")
    dialog, files = study_table(window, [folder]), sorted(folder.iterdir())
    assert [slot.currentText() for slot in dialog.patient.slots.values()] == [
        path.name for path in files for _ in ("lumen", "wall")
    ]
    dialog.table.set_cells((place, "units", "m") for place in (0, 1))
    click(dialog.ok)
    assert "names say right" in messages(window)[0].text and messages(window)[0].buttons["Right"].isDefault()
    answer(window, "Right")
    idle(dialog)
    assert files[0].name in messages(window)[0].text
    answer(window, "Close")
    assert dialog.isVisible() and sorted(folder.iterdir()) == files and window.session.study is None

    dialog.reject()
    answer(window, "Go on editing")
    dialog.table.set_cells((place, "units", "mm") for place in (0, 1))
    applied(dialog)
    assert {key.side for key in window.session.analysis.keys} == {"right"}
    assert read_manifest(folder) == window.session.study.manifest


def test_one_patient_from_the_first_screen(window, cohort_file, destination, tmp_path):
    records = read_manifest(cohort_file(subjects=1, shared_error=0.3)).records
    click(window.welcome.tiles["patient"])
    dialog = shown_table(window)
    for visit, (record, name) in enumerate(zip(records, ("b.csv", "a.csv"), strict=True)):
        destination(Path(shutil.copy(record.sources[0].file, tmp_path / name)))
        pick(dialog.patient.slots[visit, "lumen"], "Choose a file")
        pick(dialog.patient.slots[visit, "wall"], name)
    applied(dialog, records[0].key.side.capitalize())
    study = window.session.analysis.study
    assert [(r.key.visit, Path(r.sources[0].file).name) for r in study.manifest.records] == [
        ("baseline", "b.csv"),
        ("follow-up", "a.csv"),
    ]


def test_the_four_boxes_suit_files_with_both_boundaries_and_files_with_images():
    def entries(*boundaries, subject="P1"):
        cells = [(visit, boundary) for visit in ("2021-01-01", "2022-01-01") for boundary in boundaries]
        return [{"subject": subject, "visit": visit, "boundary": boundary} for visit, boundary in cells]

    assert is_one_patient(entries("file")) and is_one_patient(entries("lumen", "wall", "image"))
    assert not is_one_patient(entries("file") + entries("file", subject="P2"))
    assert not is_one_patient(entries("outer", "inner"))


def test_the_table_of_a_study_without_files_can_be_edited(window):
    window.session.open_demo("layer")
    settle(window)
    maps, dialog = window.session.mapped.maps, study_table(window)
    page = people_page(dialog)
    QApplication.clipboard().setText("a\nb\n" * 6)
    click_cell(page.table, 0, "group")
    QTest.keySequence(page.table, "Ctrl+V")
    applied(dialog)
    analysis = window.session.analysis
    assert analysis.maps is maps and SIMULATED in analysis.notices and not analysis.study.manifest.path
    assert window.session.contrast.arms == ("b", "a")


@pytest.mark.parametrize(
    ("codes", "subjects", "wanted"),
    [
        (["7", "12"], ["007", "012"], {"7": "007", "12": "012"}),
        (["7"], ["07", "007"], {}),
        (["7", "007"], ["007"], {"007": "007"}),
        (["ACT 1", "act-11"], ["ACT-1-1", "ACT-11"], {"act-11": "ACT-11"}),
    ],
)
def test_another_spelling_matches_only_beyond_doubt(codes, subjects, wanted):
    assert match_subjects(codes, subjects) == wanted


def test_a_clinical_sheet_is_merged_by_visit_and_its_contradictions_are_not_taken(tmp_path):
    entries = [
        {"subject": subject, "visit": visit, "boundary": "file", f"{COVARIATE}LDL": "9"}
        for subject in ("P1", "P2")
        for visit in ("M0", "M12")
    ]
    path = tmp_path / "clinic.csv"
    path.write_text(
        "subject,Visit,Arm,ldl,units\nP1,m0,A,3.1,mmol\nP1,M12,,NA,\nP1,M24,A,2,\nP2,M0,A,4,\nP2,M12,B,,\n"
    )
    sheet = read_sheet(path, entries)
    merge = plan_merge(sheet, propose_uses(sheet, entries), entries)
    merge.apply()
    assert [entry[f"{COVARIATE}LDL"] for entry in entries] == ["3.1", "9", "4", "9"]
    assert [entry.get("group") for entry in entries] == ["A", "A", None, None]
    assert merge.contradictions == ["P2, arm (A or B)"] and merge.no_such_scan == ["P1 M24"]
    assert len(merge.replaced) == 2 and "units" not in entries[0]


def test_the_carotid_demo_goes_through_the_table_unchanged():
    manifest = demo_study("carotid", subjects=2).manifest
    rows, faults = gather(entries_of(rows_of(manifest).rows))
    assert not faults and manifest_of(rows, manifest).records == manifest.records
