from pathlib import Path

import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.files import LEDGER
from carotidmap.readers.manifests.files import read_manifest
from carotidmap.readers.manifests.proposal import propose, side_in_names


def create(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("boundary,x,y,z\n")
    return folder


def proposed(folder, *names):
    rows = propose([create(folder, *names)])
    return [{k: Path(v).name for k, v in row.items() if v} for row in rows]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("P01_baseline_left_lumen.stl", "P01 baseline left - lumen"),
        ("007-FU-R-wall.ply", "007 FU right - wall"),
        ("Patient 12/Follow-up 2/Right/outer wall.STL", "Patient_12 Follow-up_2 right - wall"),
        ("sub-01/ses-02/sub-01_ses-02_L_seg.nii.gz", "sub-01 ses-02 left - file"),
        ("CAR003_month12_LICA_rep3.csv", "CAR003 month12 left 3 file"),
        ("CAR-003_V2_lt_r2.csv", "CAR-003 V2 left 2 file"),
        ("case5LeftLumenPost.vtk", "case5 Post left - lumen"),
        ("S14_FollowUp_RightCarotid.seg.nrrd", "S14 FollowUp right - file"),
        ("P3_T1_12m_L_MAB.stl", "P3 - left - wall"),
        ("M12_L_lumen.stl", "M12 - left - lumen"),
        ("P4_2021-03-05_left_right_lumen.stl", "P4 2021-03-05 - - lumen"),
        ("P4_pre_post_lumen_wall.nrrd", "P4 - - - file"),
        ("Smith/baseline/lumen.stl", "Smith baseline - - lumen"),
        ("bert/lh.pial", "bert - left - outer"),
    ],
)
def test_what_a_name_says(tmp_path, name, expected):
    (row,) = proposed(tmp_path, name)
    *cells, column = expected.split()
    assert [row.get(k, "-").replace(" ", "_") for k in ("subject", "visit", "side", "repeat")] == cells
    assert row[column] == Path(name).name


def test_boundaries_and_images_are_paired_and_other_files_passed_over(tmp_path):
    names = [f"trial_{s}_{v}_L_{b}.stl" for s in (2, 10) for v in ("bl", "fu") for b in ("lumen", "outer")]
    (tmp_path / "ages.csv").write_text("subject,age\n2,60\n")
    rows = proposed(tmp_path, *names, "trial_2_bl_CT.nii", "notes.pdf", "._trial_2_bl_L_lumen.stl")
    assert [(row["subject"], row["visit"]) for row in rows] == [
        (s, v) for s in ("2", "10") for v in ("bl", "fu")
    ]
    assert [name for row in rows for name in (row["lumen"], row["wall"])] == names
    assert [row.get("image") for row in rows] == ["trial_2_bl_CT.nii", None, None, None]


def test_a_number_of_unknown_meaning_pairs_files_but_fills_no_cell(tmp_path):
    names = [f"P01_{b}_{n}.stl" for b in ("lumen", "wall") for n in (1, 2)]
    expected = [
        {"subject": "P01", "lumen": f"P01_lumen_{n}.stl", "wall": f"P01_wall_{n}.stl"} for n in (1, 2)
    ]
    assert proposed(tmp_path, *names) == expected


def test_a_folder_of_markups_is_one_segmentation(tmp_path):
    names = [f"P1/{v}/{b}_{n}.mrk.json" for v in ("pre", "post") for b in ("lumen", "wall") for n in range(6)]
    assert proposed(tmp_path, *names) == [{"subject": "P1", "visit": v, "file": v} for v in ("post", "pre")]


def test_a_folder_with_telling_names_opens_with_no_manifest(tmp_path):
    create(tmp_path, *(f"{s}/{v}_left.csv" for s in ("Ann", "Bo") for v in ("followup", "baseline")))
    manifest = read_manifest(tmp_path)
    assert manifest.visits == ("baseline", "followup") and "file names" in manifest.notices[0]
    assert [str(record.key) for record in manifest.records][::2] == ["Ann/left/baseline", "Bo/left/baseline"]
    create(tmp_path, "Cy/baseline.csv")
    with pytest.raises(InputError, match=r"subject Cy: baseline\.csv: no `side`"):
        read_manifest(tmp_path)


def test_results_written_into_the_folder_are_not_proposed(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("p1_lumen.stl", "p1_wall.stl", "out/p1_baseline.vtp"):
        (tmp_path / name).touch()
    (tmp_path / "out" / LEDGER).write_text('["p1_baseline.vtp"]')
    assert [row["subject"] for row in propose([tmp_path])] == ["p1"]


def test_a_damaged_table_among_contour_tables_is_listed_and_a_clinical_sheet_is_not(tmp_path):
    create(tmp_path, "P01/P01_M0_L.csv", "P01/P01_M12_L.csv", "P02/P02_M0_L.csv")
    for name in ("P02/P02_M12_L.csv", "P02/P02_lipids.csv", "randomisation.csv"):
        (tmp_path / name).write_text("boundary,x,y\nwall,1,2\n")
    assert [(row["subject"], row["visit"]) for row in propose([tmp_path])] == [
        (subject, visit) for subject in ("P01", "P02") for visit in ("M0", "M12")
    ]


def test_a_side_is_offered_only_if_the_names_agree():
    assert side_in_names(["a/P1_left_baseline.nrrd", "a/P1_followup.nrrd"]) == "left"
    assert side_in_names(["Right carotid/lumen.stl", "Right carotid/wall.stl"]) == "right"
    assert side_in_names(["a/P1_left.nrrd", "a/P1_right.nrrd"]) == side_in_names(["a/P1.nrrd"]) == ""
