import csv
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import pyvista
from scipy.io import loadmat

import carotidmap
from carotidmap.core.errors import Cancelled, InputError
from carotidmap.core.monitor import Monitor
from carotidmap.findings.analysis import conclude
from carotidmap.storage import exports
from carotidmap.storage.results_folder import LEDGER, own_files, publishing
from tests.study.synthetic import SIZE, TEMPLATE, mapped_study, record

SUBJECTS = ["z", "=1+1", "007", "../x", "Zoë", "Z"]
POSE = np.array([[1.0, 0, 0, -50], [0, -1, 0, 0], [0, 0, 1, 7], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def analysis():
    """Manifest order is not sorted order. Scan i is i + 1 tenths of a mm thick, and the first has a gap."""
    records = [record(subject, visit) for subject in SUBJECTS for visit in (1, 0)]
    scans = [(entry, np.full(SIZE, (i + 1) / 10)) for i, entry in enumerate(records)]
    scans[0][1][:40] = np.nan
    mapped = mapped_study(scans, 0.05)
    study = replace(mapped.study, manifest=replace(mapped.study.manifest, visits=("baseline", "follow-up")))
    maps = replace(mapped.maps, poses=np.tile(POSE, (len(scans), 1, 1)))
    return conclude(replace(mapped, study=study, maps=maps))


@pytest.fixture(scope="module")
def folder(analysis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    exports.write_results(analysis, folder, formats=exports.FORMATS)
    return folder


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_maps_follow_the_manifest_and_each_file_s_coordinates(folder):
    with np.load(folder / "maps.npz", allow_pickle=False) as maps:
        assert list(maps["subject"][::2]) == list(maps["artery_subject"]) == SUBJECTS
        assert list(maps["visit"][:2]) == ["follow-up", "baseline"]
        np.testing.assert_allclose(maps["thickness"][:, -1], np.arange(1, 13) / 10, 1e-6)
        assert np.isnan(maps["landmarks"][0, :40]).all() and np.isfinite(maps["landmarks"][1:]).all()
        x, y, z = maps["landmarks"][1].T
        np.testing.assert_allclose(
            [np.hypot(x - 50, y), z + 7], [4 + 0 * z, maps["template"][:, 1]], atol=1e-4
        )
        np.testing.assert_allclose(maps["group_change"], -0.1, 1e-4)
        np.testing.assert_allclose(maps["change"][1:], -0.1, 1e-4)
        assert maps["group_p"].shape == maps["group_p_published"].shape == (SIZE,)
        assert len(maps["cells"]) > len(maps["faces"]) == len(TEMPLATE.faces)


def test_the_summary_is_strict_json_even_with_unknown_numbers(analysis, tmp_path):
    unknown = replace(analysis.correspondence, history=np.array([[0, 0, np.nan]]))
    exports.write_results(replace(analysis, correspondence=unknown), tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["description_length"] == {"initial": None, "final": None}
    assert summary["contrast"] == "Change in VWT, baseline to follow-up"
    assert summary["versions"]["carotidmap"] == carotidmap.__version__


def test_text_stays_text_in_spreadsheets(folder):
    with (folder / "subjects.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["subject"] for row in rows} == {*SUBJECTS, "'=1+1"} - {"=1+1"}
    assert all(float(row["mean_change"]) < 0 for row in rows)
    book = openpyxl.load_workbook(folder / "tables.xlsx")
    assert {(cell.value, cell.data_type) for cell in book["subjects"]["A"][1:]} == {
        (s, "s") for s in SUBJECTS
    }
    assert book.sheetnames == [*exports.TABLES, "shape_scores", "convergence", "corrections", "columns"]


def test_matlab_gets_cells_of_text_and_counts_from_one(folder):
    found = loadmat(folder / "maps.mat", squeeze_me=True)
    assert list(found["subject"][::2]) == SUBJECTS
    np.testing.assert_array_equal(found["faces"], TEMPLATE.faces + 1)
    assert found["landmarks"].shape == (12, SIZE, 3)


def test_surfaces_carry_their_fields_and_keep_their_winding_when_mirrored(folder, analysis):
    assert len(list((folder / "surfaces").iterdir())) == 13
    surface = pyvista.read(folder / "surfaces" / "z_left_follow-up_2.vtp")  # Z came first
    assert surface.n_points == SIZE - 40 and np.isfinite(surface.points).all()
    np.testing.assert_allclose(surface["thickness"], 0.1, 1e-6)
    np.testing.assert_allclose(surface["change"], -0.1, 1e-5)
    np.testing.assert_allclose(np.linalg.norm(surface["thickness_line"], axis=1), 0.1, 1e-4)
    group = pyvista.read(folder / "surfaces" / "group.vtp")
    np.testing.assert_array_equal(group["group_p_corrected"], analysis.findings.group.p)
    outward = []
    for mesh in (surface, group):
        a, b, c = np.moveaxis(mesh.points[mesh.regular_faces] - mesh.center, 1, 0)
        outward.append((np.cross(b - a, c - a) * a)[:, :2].sum() > 0)
    assert outward[0] == outward[1]


def test_a_new_run_removes_stale_results_and_nothing_else(analysis, tmp_path):
    exports.write_results(analysis, tmp_path, formats=["xlsx"])
    with publishing(analysis.study.manifest, tmp_path) as draft:
        for name in ("figures/old.pdf", "figures/subjects/old.pdf", "report.html"):
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).touch()
    mine = {"notes.txt", "figures/mine.pdf"}
    for name in mine:
        (tmp_path / name).touch()
    exports.write_results(analysis, tmp_path)
    assert set(contents(tmp_path)) == {*own_files(tmp_path), LEDGER, *mine}
    assert not any((tmp_path / name).exists() for name in ("tables.xlsx", "report.html", "figures/subjects"))


def test_the_list_of_results_cannot_reach_outside_its_folder(analysis, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "kept").touch()
    (tmp_path / "out" / LEDGER).write_text(json.dumps(["../kept", str(tmp_path / "kept")]))
    exports.write_results(analysis, tmp_path / "out")
    assert (tmp_path / "kept").exists()


def test_a_file_of_the_user_s_is_not_replaced(analysis, tmp_path):
    (tmp_path / "subjects.csv").write_text("mine")
    with pytest.raises(InputError, match="not from an earlier run"):
        exports.write_results(analysis, tmp_path)
    assert contents(tmp_path) == {"subjects.csv": b"mine"}


def test_an_interrupted_run_leaves_the_last_results_whole(analysis, tmp_path):
    class Cancel(Monitor):
        def progress(self, task, done, total):
            if done:
                raise Cancelled

    exports.write_results(analysis, tmp_path, formats=["xlsx"])
    before = contents(tmp_path)
    with pytest.raises(Cancelled):
        exports.write_results(replace(analysis, seconds={"load": 1}), tmp_path, Cancel())
    assert contents(tmp_path) == before


def test_no_export_overwrites_the_manifest(analysis, tmp_path):
    path = tmp_path / "subjects.csv"
    path.write_text("mine")
    study = replace(analysis.study, manifest=replace(analysis.study.manifest, path=str(path)))
    guarded, findings = replace(analysis, study=study), analysis.findings
    for write, *arguments in [
        (exports.write_results, tmp_path),
        (exports.write_table, findings.subjects, path),
        *(
            (w, path)
            for w in (exports.write_npz, exports.write_mat, exports.write_workbook, exports.save_project)
        ),
    ]:
        with pytest.raises(InputError, match="inputs"):
            write(guarded, *arguments)
    assert contents(tmp_path) == {"subjects.csv": b"mine"}


def test_every_public_name_loads():
    assert all(callable(getattr(carotidmap, name)) for name in carotidmap.__all__)
