import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import pyvista

from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Mesh
from tests.readers.shapes import CENTRE, open_edges, read, read_all, tube
from tests.readers.writers import HALF_TURN, MESHES, write_mesh, write_voxels

TUBE = tube()


def joined(*meshes):
    firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + first for mesh, first in zip(meshes, firsts, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def write_slicer_stl(mesh, path, space):
    write_mesh(replace(mesh, vertices=mesh.vertices * (HALF_TURN if space == "RAS" else 1)), path)
    path.write_bytes(f"3D Slicer output. SPACE={space}".ljust(80).encode() + path.read_bytes()[80:])
    return path


@pytest.mark.parametrize("name", MESHES)
def test_every_format_gives_the_same_triangles(tmp_path, name):
    tracing = read(lumen=write_mesh(TUBE, tmp_path / name))
    mesh = tracing.inner
    assert (mesh.vertices.dtype, mesh.faces.dtype, len(mesh.vertices)) == (
        float,
        np.int64,
        len(TUBE.vertices),
    )
    np.testing.assert_allclose(mesh.vertices[mesh.faces], TUBE.vertices[TUBE.faces], atol=1e-4)
    assert (tracing.outer, tracing.repairs, mesh.values) == (None, (), {})


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", MESHES)
def test_a_truncated_file_is_refused_in_silence(tmp_path, capfd, name, share):
    path = write_mesh(TUBE, tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=rf"subject P1, .*{name}: .*truncated"):
        read(lumen=path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", MESHES)
def test_another_kind_of_file_under_a_meshs_name_is_refused_in_silence(tmp_path, capfd, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(InputError, match=name):
        read(lumen=tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_all_of_a_scans_bad_files_are_listed(tmp_path):
    (tmp_path / "empty.stl").touch()
    (tmp_path / "notes.doc").write_text("text")
    nan = write_mesh(replace(TUBE, vertices=TUBE.vertices * [1, np.nan, 1]), tmp_path / "nan.vtk")
    with pytest.raises(InputError) as caught:
        read_all(
            {"repeat": 1, "wall": tmp_path / "absent.stl", "lumen": tmp_path / "empty.stl"},
            {"repeat": 2, "wall": nan, "lumen": tmp_path / "notes.doc"},
            {"repeat": 3, "file": nan},
        )
    causes = ["missing", "empty", "not finite", "cannot be read", "not under `file`"]
    for cause, problem in zip(causes, caught.value.problems, strict=True):
        assert cause in problem.cause


@pytest.mark.parametrize("name", ["binary.vtp", "ascii.vtk", "binary.vtk", "a.gii"])
def test_vertex_values_are_kept(tmp_path, name):
    values = {
        "WSS": TUBE.vertices[:, 2],
        "pressure drop": TUBE.vertices[:, 0],
        "GlobalNodeID": TUBE.faces[:192, 0],
    }
    mesh = read(lumen=write_mesh(replace(TUBE, values=values), tmp_path / name)).inner
    assert set(mesh.values) == {"WSS", "pressure drop"}
    np.testing.assert_allclose(mesh.values["WSS"], mesh.vertices[:, 2])


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_a_ply_keeps_its_own_properties_and_its_quads_become_triangles(tmp_path, form):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "red", "wss"))
    header = f"ply\nformat {form} 1.0\nelement vertex 4\n{properties}element face 1\n"
    header += "property list uchar int vertex_indices\nend_header\n"
    rows = np.array([[x, y, 0, 1, 9, x + 2 * y] for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
    order = ">" if "big" in form else "<"
    body = rows.astype(order + "f4").tobytes() + b"\4" + np.arange(4, dtype=order + "i4").tobytes()
    if form == "ascii":
        body = "".join(" ".join(map(str, row)) + "\n" for row in [*rows, [4, 0, 1, 2, 3]]).encode()
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    mesh = read(lumen=tmp_path / "a.ply").inner
    assert len(mesh.faces) == 2 and {k: v.tolist() for k, v in mesh.values.items()} == {"wss": [0, 1, 3, 2]}


def test_strips_and_unstructured_grids_are_read(tmp_path):
    data = pyvista.PolyData.from_regular_faces(TUBE.vertices, TUBE.faces)
    data.strip().save(tmp_path / "strips.vtp")
    data.cast_to_unstructured_grid().save(tmp_path / "grid.vtk")
    for name in ("strips.vtp", "grid.vtk"):
        assert len(read(lumen=tmp_path / name).inner.faces) == len(TUBE.faces)


def test_each_repair_is_made_and_listed(tmp_path):
    halves = [replace(TUBE, faces=faces) for faces in np.array_split(TUBE.faces, 2)]
    faulty = replace(TUBE, faces=np.array([[0, 0, 1], TUBE.faces[0, ::-1]]))
    island = replace(tube(rings=2), vertices=tube(rings=2).vertices + 40)
    tracing = read(lumen=write_mesh(joined(*halves, faulty, island), tmp_path / "a.vtp"))
    assert tracing.repairs == (
        "lumen: welded 384 duplicate points",
        "lumen: dropped 2 degenerate or repeated faces",
        "lumen: dropped 1 stray island",
    )
    assert (len(tracing.inner.faces), len(open_edges(tracing.inner))) == (len(TUBE.faces), 32)


def test_a_piece_just_past_a_gap_is_no_stray(tmp_path):
    beyond = replace(tube(2, rings=3), vertices=tube(2, rings=3).vertices + np.array([0, 0, 31]))
    assert read(lumen=write_mesh(joined(tube(rings=30), beyond), tmp_path / "a.stl")).repairs == ()


def test_files_of_one_scan_are_brought_into_the_first_ones_space(tmp_path):
    wall = write_slicer_stl(tube(4), tmp_path / "wall.stl", "RAS")
    for lumen in (write_slicer_stl(TUBE, tmp_path / "lps.stl", "LPS"), write_mesh(TUBE, tmp_path / "a.stl")):
        tracing = read(wall=wall, lumen=lumen)
        for mesh in (tracing.outer, tracing.inner):
            np.testing.assert_allclose(mesh.vertices.mean(0), CENTRE * HALF_TURN + [0, 0, 5.5], atol=1e-4)
        assert "to RAS" in tracing.repairs[0]


def test_threads_keep_their_own_meshes_and_errors(tmp_path):
    paths = [write_mesh(tube(rings=n), tmp_path / f"{n}.vtk") for n in range(2, 26)]
    for path in paths[::2]:
        path.write_bytes(path.read_bytes()[:300])

    def count(path):
        try:
            return len(read(lumen=path).inner.vertices)
        except InputError:
            return 0

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, paths)) == [16 * n * (n % 2) for n in range(2, 26)]


def test_threads_that_are_first_to_need_a_library_all_get_it(tmp_path):
    paths = [write_mesh(TUBE, tmp_path / name) for name in ("a.gii", "a.surf", "a.ply", "a.stl", "a.vtp")]
    paths += [
        write_voxels(np.ones((4, 4, 4), "u1"), np.eye(4), tmp_path / name) for name in ("a.nii", "a.nrrd")
    ]
    script = (
        "import sys; from concurrent.futures import ThreadPoolExecutor;"
        "from carotidmap.core.manifest import *; from carotidmap.readers.tracings import read_tracings;"
        "scans = [ScanRecord(ScanKey('a', '', ''), (Source(outer=path),)) for path in sys.argv[1:]];"
        "list(ThreadPoolExecutor(8).map(read_tracings, scans, ['layer'] * 8))"
    )
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


def test_a_header_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.ply").write_text("ply\nformat ascii 1.0\nelement vertex 6000000\nend_header\n")
    with pytest.raises(InputError, match="6,000,000 points; the limit is 5,000,000"):
        read(lumen=tmp_path / "a.ply")
