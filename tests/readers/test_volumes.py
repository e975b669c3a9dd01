import nibabel
import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.readers.images import read_image, scan_image
from carotidmap.readers.manifests.files import manifest_from_rows
from tests.readers.shapes import (
    CENTRE,
    HIGH,
    LOW,
    OBLIQUE,
    fork,
    list_labels,
    open_edges,
    read,
    tube,
    volume_of,
)
from tests.readers.writers import HALF_TURN, VOLUMES, grid, write_mesh, write_volume, write_voxels

AFFINE, CENTRES = grid(LOW, HIGH, [0.4, 0.4, 0.6], OBLIQUE)
LUMEN, OUTER = fork(CENTRES) < 0, fork(CENTRES, 1) < 0
RING = OUTER & ~LUMEN
HEIGHT = CENTRES[..., 2] - CENTRE[2]
NUMBERS = {"lumen_label": 1, "wall_label": 2}


@pytest.fixture
def written(tmp_path):
    return lambda name, **masks: write_volume(masks, AFFINE, tmp_path / name)


def assert_on_the_fork(tracing, turn=1, voxel=0.4):
    for mesh, wall in ((tracing.inner, 0), (tracing.outer, 1)):
        error = fork(mesh.vertices * turn, wall) / voxel
        assert abs(error.mean()) < 0.04 and np.abs(error).mean() < 0.12


@pytest.mark.parametrize("name", VOLUMES)
def test_surfaces_are_true_to_an_eighth_of_a_voxel_in_the_files_own_coordinates(written, name):
    named = {} if name in ("a.seg.nrrd", "a.dcm") else NUMBERS
    tracing = read(file=written(name, Lumen=LUMEN, Wall=OUTER), **named)
    assert_on_the_fork(tracing, HALF_TURN if ".nii" in name else 1)
    assert tracing.repairs == ()
    assert len(open_edges(tracing.inner)) and len(open_edges(tracing.outer))


@pytest.mark.parametrize(("space", "turn"), [("RAS", HALF_TURN), ("LAS", 1)])
def test_no_space_or_voxel_order_mirrors_the_artery(tmp_path, space, turn):
    flipped = AFFINE @ [[-1, 0, 0, len(LUMEN) - 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    path = write_volume({"lumen": LUMEN[::-1], "wall": RING[::-1]}, flipped, tmp_path / "a.nrrd", space)
    assert_on_the_fork(read(file=path, **NUMBERS), turn)


def test_thick_slices_give_no_terraces(tmp_path):
    affine, centres = grid(LOW, HIGH, [0.3, 0.3, 2], OBLIQUE)
    path = write_volume(
        {"lumen": fork(centres) < 0, "wall": fork(centres, 1) < 0}, affine, tmp_path / "a.nrrd"
    )
    assert np.abs(fork(read(file=path, **NUMBERS).outer.vertices, 1)).mean() < 0.3 / 3


def test_ring_filled_and_component_labels_give_one_wall(written):
    plaque = RING & (abs(HEIGHT + 4) < 2) & (CENTRES[..., 0] > CENTRE[0])
    expected = read(file=written("a.seg.nrrd", lumen=LUMEN, wall=OUTER)).outer.vertices
    parts = {"lumen": LUMEN, "wall": RING & ~plaque, "Calcification": plaque}
    for row in (
        {"file": written("b.nrrd", **parts), "lumen_label": 1, "wall_label": "2 + 3+4"},
        {"file": written("b.seg.nrrd", **parts), "lumen_label": "LUMEN", "wall_label": "wall+calcification"},
        {"file": written("c.seg.nrrd", **parts)},
        {"file": written("ring.nrrd", wall=RING)},
        {"wall": written("wall.nrrd", wall=RING), "lumen": written("lumen.nii", lumen=LUMEN)},
    ):
        found = read(**row)
        assert_on_the_fork(found)
        assert len(found.outer.vertices) == pytest.approx(len(expected), rel=0.02)


def test_a_lumen_on_another_grid_or_as_a_mesh_joins_its_wall(tmp_path, written):
    affine, centres = grid(LOW, HIGH, 0.3)
    lumen = write_volume({"lumen": fork(centres) < 0}, affine, tmp_path / "fine.nii")
    tracing = read(wall=written("wall.nrrd", wall=RING), lumen=lumen)
    assert np.median(np.abs(fork(tracing.inner.vertices))) < 0.06
    mixed = read(wall=written("wall.nii", wall=RING), lumen=write_mesh(tube(), tmp_path / "a.stl"))
    assert np.abs(fork(mixed.outer.vertices * HALF_TURN, 1)).mean() < 0.06
    np.testing.assert_allclose(mixed.inner.vertices.mean(0)[:2], -CENTRE[:2], atol=1e-4)


def test_a_binary_mask_is_the_lumen(written):
    tracing = read(file=written("a.nrrd", mask=LUMEN))
    assert tracing.outer is None and np.abs(fork(tracing.inner.vertices)).mean() < 0.05


@pytest.mark.parametrize(
    ("name", "masks", "row", "message"),
    [
        ("a.nii", ["a", "b"], {}, "ambiguous: it has 1, 2"),
        ("a.seg.nrrd", ["Segment_1", "Segment_2"], {}, r"ambiguous.*Segment_1.*Segment_2"),
        ("a.seg.nrrd", ["lumen", "lumen old"], {}, "ambiguous"),
        ("a.seg.nrrd", ["left lumen", "right lumen"], {}, "ambiguous"),
        ("a.seg.nrrd", ["a", "b"], {"lumen_label": 1}, "label 1 is ambiguous"),
        ("a.nii", ["a", "b"], {"lumen_label": 7}, "no label 7 in it; its labels are 1, 2"),
        ("a.seg.nrrd", ["wall", "lumen"], {}, "exchanged"),
        ("a.nii", ["a", "b"], {"lumen_label": 2, "wall_label": 1}, "exchanged"),
    ],
)
def test_doubtful_labels_are_asked_about(written, name, masks, row, message):
    with pytest.raises(InputError, match=rf"subject P1, .*{name}: .*{message}"):
        read(file=written(name, **dict(zip(masks, (LUMEN, OUTER), strict=True))), **row)


def test_labels_are_listed(tmp_path, written):
    assert list_labels(written("a.nii", a=LUMEN, b=RING)) == ["1", "2"]
    assert list_labels(written("a.seg.nrrd", a=LUMEN, empty=LUMEN & RING, b=RING)) == ["a", "b"]


@pytest.mark.parametrize(("name", "turn"), [("a.nii", HALF_TURN), ("a.nrrd", 1)])
def test_the_side_picks_one_of_two_arteries_with_the_same_labels(tmp_path, name, turn):
    affine, centres = grid(LOW - [60, 0, 0], HIGH, 0.6)
    both = {n: (fork(centres, w) < 0) | (fork(centres * [-1, 1, 1], w) < 0) for n, w in (("a", 0), ("b", 1))}
    path = write_volume(both, affine, tmp_path / name)
    assert_on_the_fork(read(file=path, side="left", **NUMBERS), turn, 0.6)
    assert_on_the_fork(read(file=path, side="right", **NUMBERS), turn * np.array([-1, 1, 1]), 0.6)
    with pytest.raises(InputError, match="each side"):
        read(file=path, **NUMBERS)


def test_the_side_picks_among_named_segments(written):
    path = written("a.seg.nrrd", R_lumen=OUTER, L_lumen=LUMEN, leftWall=RING, rightWall=LUMEN, vein=~OUTER)
    assert_on_the_fork(read(file=path, side="L"))


def test_a_vanished_wall_is_missing_and_not_thin(written):
    tracing = read(file=written("a.seg.nrrd", lumen=LUMEN, wall=RING & (HEIGHT < 5)))
    observed = tracing.outer.vertices[np.unique(tracing.outer.faces)]
    assert 2.5 < observed[:, 2].max() - CENTRE[2] < 5
    assert fork(observed).min() > 0.7
    assert "left missing" in tracing.repairs[0]


def test_ends_inside_the_volume_stay_open_and_keep_their_width(written):
    slab = np.isin(np.arange(LUMEN.shape[2]), range(8, 28))
    tracing = read(file=written("a.seg.nrrd", lumen=LUMEN & slab, wall=RING & slab))
    assert_on_the_fork(tracing)
    assert tracing.repairs == ()


def test_skipped_slices_and_strays_are_mended_and_listed(written):
    traced = np.arange(LUMEN.shape[2]) % 3 == 0
    stray = np.zeros_like(LUMEN)
    stray[1:3, 1:3, 3] = True
    tracing = read(file=written("a.seg.nrrd", lumen=LUMEN & traced | stray, wall=RING & traced))
    assert_on_the_fork(tracing, voxel=0.8)
    assert tracing.repairs == ("wall: interpolated 24 unlabelled slices", "wall: dropped 1 stray island")


def test_a_lumen_of_one_voxel_and_a_gap_of_one_voxel_survive(tmp_path):
    thread, pair = np.zeros((2, 30, 20, 20), np.uint8)
    thread[9, 9], pair[5:14, 5:14], pair[15:24, 5:14], pair[5:24, 5:14, :3] = 1, 1, 1, 1
    mesh = read(lumen=write_voxels(thread, np.eye(4), tmp_path / "a.nrrd")).inner
    np.testing.assert_allclose(np.hypot(*(mesh.vertices[:, :2] - 9).T), 0.5, atol=0.05)
    x, y, z = read(lumen=write_voxels(pair, np.eye(4), tmp_path / "b.nrrd")).inner.vertices.T
    assert np.abs(x - 14)[(y == 9) & (z > 6)].min() == pytest.approx(0.5, abs=0.15)


def test_a_layer_is_closed_filled_and_free_of_fine_handles(tmp_path):
    affine, centres = grid([-10, -10, -10], [10, 10, 8], 0.5)
    radius = np.linalg.norm(centres, axis=-1)
    shell = (radius < 9) & (radius >= 6)
    shell[:, 20, 4] = False  # a tunnel
    path = write_volume({"core": radius < 6, "shell": shell}, affine, tmp_path / "a.nii")
    both = read(file=path, outer_label=2, inner_label=1)
    assert volume_of(both.inner) == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.02)
    for mesh in (both.outer, read(outer=path).outer):
        assert not len(open_edges(mesh)) and len(mesh.vertices) - len(mesh.faces) / 2 == 2
        assert volume_of(mesh) == pytest.approx(np.pi * (4 / 3 * 9**3 - 26 / 3), rel=0.02)
    assert "handles" in both.repairs[0]


@pytest.mark.parametrize("name", [name for name in VOLUMES if name != "a.mhd"])
def test_a_truncated_volume_is_refused_in_silence(written, capfd, name):
    path = written(name, lumen=LUMEN)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        read(lumen=path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("scale", "cause"), [(0, "empty"), (0.5, "whole-number"), (np.nan, "not finite")])
def test_voxels_that_are_no_labels_are_refused(tmp_path, scale, cause):
    with pytest.raises(InputError, match=cause):
        read(lumen=write_voxels(LUMEN * np.float32(scale), AFFINE, tmp_path / "a.nii"))


def test_too_many_voxels_are_refused_from_the_header_alone(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000,) * 3)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2000 2000 2000\nencoding: raw\n\n"
    )
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 2000 2000 2000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="8,000,000,000 voxels; the limit"):
            read(lumen=path)


@pytest.mark.parametrize("image", ["i.nii", "i.nrrd", "i.mha"])
@pytest.mark.parametrize("geometry", ["a.nii", "a.nrrd", "a.stl"])
def test_an_image_is_sampled_in_the_coordinates_of_its_scan(tmp_path, written, image, geometry):
    lumen = written(geometry, lumen=LUMEN) if geometry != "a.stl" else write_mesh(tube(), tmp_path / geometry)
    write_voxels(CENTRES[..., 0].astype("f4"), AFFINE, tmp_path / image)
    (record,) = manifest_from_rows([{"subject": "a", "lumen": str(lumen), "image": image}], tmp_path).records
    points = np.add(CENTRE, [[[0, 0, 0], [2, 1, 3], [90, 0, 0]]]) * (HALF_TURN if geometry == "a.nii" else 1)
    np.testing.assert_allclose(scan_image(record, "carotid").sample(points), [[30, 32, np.nan]], atol=1e-3)
    low, high = read_image(tmp_path / image).window
    assert LOW[0] - 5 < low < CENTRE[0] < high < HIGH[0] + 5
