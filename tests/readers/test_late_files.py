import pytest

from carotidmap.readers.manifests.late_files import place_in_study, with_images_placed
from carotidmap.readers.manifests.proposal import propose


@pytest.mark.parametrize(
    ("subjects", "path", "wanted"),
    [
        (["ACT-105", "ACT-10"], "batch2/ACT-105/M24/ACT-105_M24_L.csv", ("ACT-105", "M24")),
        (["ACT-105"], "batch2/act_105/act105_m12_L.csv", ("ACT-105", "M12")),
        (["ACT-105"], "batch2/ACT-117/M0/ACT-117_M0_L.csv", ("ACT-117", "M0")),
        (["ACT-105"], "batch2/ACT-1050/M0/L.csv", ("ACT-1050", "M0")),
        (["2", "7"], "delivery 2/7/M12/left.csv", ("7", "M12")),
        (["Lake", "Lake Side"], "batch2/Lake Side_M12_L.csv", ("Lake Side", "M12")),
    ],
)
def test_a_late_file_finds_its_person(subjects, path, wanted, tmp_path):
    study = [{"subject": subject, "visit": visit} for subject in subjects for visit in ("M0", "M12")]
    paths = [tmp_path / path, tmp_path / "batch1" / "other_M0_L.csv"]
    for file in paths:
        file.parent.mkdir(parents=True)
        file.write_text("x,y,z\n1,2,3\n")
    rows = {row["file"]: row for row in place_in_study(propose(paths), study)}
    assert (rows[str(paths[0])]["subject"], rows[str(paths[0])]["visit"]) == wanted
    assert rows[str(paths[1])]["subject"] not in subjects


@pytest.mark.parametrize(
    ("name", "scan"),
    [
        ("images/sim-01_left_baseline.nrrd", ("Patient", "baseline", "left")),
        ("Patient_follow-up_left_mri.nii.gz", ("Patient", "follow-up", "left")),
        ("images/sim-02_left_baseline.nrrd", None),
        ("sim-01_left_baseline_mri_mask.nrrd", None),
    ],
)
def test_a_late_image_finds_its_scan_and_no_segmentation_is_taken_for_one(name, scan, tmp_path):
    listed = {
        tmp_path / f"sim-01_left_{visit}_1.seg.nrrd": {"subject": "Patient", "visit": visit, "side": "left"}
        for visit in ("baseline", "follow-up")
    }
    (row,) = with_images_placed(place_in_study(propose([tmp_path / name]), listed.values()), listed)
    assert row.get("file" if scan is None else "image") == str(tmp_path / name)
    assert scan is None or (row["subject"], row["visit"], row["side"], "file" in row) == (*scan, False)
