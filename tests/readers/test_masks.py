"""Label volumes with the flaws of real segmentations. What was not observed must be missing, not thin."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from carotidmap.core.errors import InputError
from tests.benchmarks.damage import write_patient
from tests.readers.shapes import CENTRE, HIGH, LOW, fork, open_edges, read
from tests.readers.writers import grid, write_volume, write_voxels

AFFINE, CENTRES = grid(LOW, HIGH, 0.4)
X, Y, Z = np.moveaxis(CENTRES - CENTRE, -1, 0)
LUMEN, OUTER = fork(CENTRES) < 0, fork(CENTRES, 1.2) < 0
NUMBERS = {"lumen_label": 1, "wall_label": 2}


def observed(mesh):
    return mesh.vertices[np.unique(mesh.faces)]


@pytest.fixture
def traced(tmp_path):
    def traced(wall, lumen=LUMEN, box=np.s_[:], **row):
        path = write_voxels(np.select([lumen, wall], [1, 2]).astype("u1")[box], AFFINE, tmp_path / "a.nrrd")
        return read(file=path, **NUMBERS | row)

    return traced


@pytest.mark.parametrize(
    "removed",
    [Y > 3.3, Y < -2.6, 0.8 * Y - 0.6 * X > 3.4, (np.abs(X) < 0.7) & (Y > 0) & (np.abs(Z + 5) < 2)],
    ids=["cut flat", "cut to the lumen", "shaved obliquely", "narrow gap"],
)
def test_a_flawed_wall_is_missing_there_and_true_elsewhere(traced, removed):
    sound, flawed = traced(OUTER), traced(OUTER & ~(removed & (Z < -1)))
    assert fork(observed(flawed.outer), 1.2).min() > -0.45
    assert 0.7 < len(flawed.outer.faces) / len(sound.outer.faces) < 0.99
    assert "left missing" in flawed.repairs[0] and sound.repairs == ()


def test_a_plaque_that_is_cut_flat_is_missing_though_it_stays_thick(traced):
    mound = np.hypot(X, Y - 1.5) < 5
    plaque = OUTER | (mound & (Z < -2))
    kept = observed(traced(plaque & (Y < 5.3)).outer) - CENTRE
    assert not ((kept[:, 1] > 5) & (np.abs(kept[:, 0]) < 2)).any()
    assert traced(plaque).repairs == ()


@pytest.mark.parametrize("height", [3, 5])
def test_a_hole_through_a_plaque_is_missing_though_the_wall_elsewhere_is_one_voxel(traced, height):
    mound = np.linalg.norm([X, Y - (height - 1), Z + 4], axis=0) < 4
    plaque, hole = (fork(CENTRES, 0.45) < 0) | mound, (np.hypot(X, Z + 4) < 1) & (Y > 0)
    sound, holed = traced(plaque), traced(plaque & ~hole)
    assert sound.repairs == () and "left missing" in holed.repairs[0]
    assert KDTree(sound.outer.vertices).query(observed(holed.outer))[0].max() < 0.4
    assert len(holed.outer.faces) > 0.7 * len(sound.outer.faces)


def test_a_thin_uneven_wall_keeps_its_pinholes_and_loses_only_a_true_break(traced):
    error = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=X.shape), 4)
    thin = fork(CENTRES) < np.maximum(0.7 + 0.2 * error / error.std(), 0.25)
    assert (LUMEN & ndimage.binary_dilation(~thin)).sum() > 10
    assert traced(thin).repairs == ()
    hole = (np.hypot(X, Z + 5) < 1.5) & (Y > 0)
    kept = observed(traced(thin & ~hole).outer) - CENTRE
    assert not ((np.hypot(kept[:, 0], kept[:, 2] + 5) < 1.5) & (kept[:, 1] > 0)).any()


def test_a_cut_that_takes_off_a_plaque_and_leaves_a_round_vessel_is_missing(tmp_path):
    write_patient(60285, tmp_path)
    wall = read(file=tmp_path / "1.nii", **NUMBERS).outer
    assert observed(wall)[:, 1].min() > wall.vertices[:, 1].min() + 0.5
    assert read(file=tmp_path / "0.nii", **NUMBERS).repairs == ()


def test_a_wall_that_is_truly_thin_in_one_place_is_kept(traced):
    widened = fork(CENTRES, 0.6 * np.exp(-((Z + 6) ** 2 + X**2) / 12) * (Y > 0)) < 0
    assert traced(OUTER, widened).repairs == ()


@pytest.mark.parametrize("names", [("lumen", "wall"), ("lumen",)])
def test_a_volume_cropped_to_its_labels_gives_the_same_surfaces(tmp_path, names):
    masks = dict(zip(names, (LUMEN & (Z < 6), OUTER & (Z < 6)), strict=False))
    box = ndimage.find_objects(masks[names[-1]].view("u1"))[0]
    affine = AFFINE.copy()
    affine[:3, 3] = CENTRES[tuple(edge.start for edge in box)]
    cropped = read(file=write_volume({n: m[box] for n, m in masks.items()}, affine, tmp_path / "a.seg.nrrd"))
    mesh = cropped.outer or cropped.inner
    rim = mesh.vertices[open_edges(mesh), 2] - CENTRE[2]
    assert ((rim < -9.5) | (rim > 4)).all() and cropped.repairs == ()


def test_a_wall_that_the_volumes_edge_cuts_is_missing_there(traced):
    for last in (3.4, 2.6):
        kept = observed(traced(OUTER, box=np.s_[:, : int((Y[0, :, 0] < last).sum())]).outer)
        assert fork(kept, 1.2).min() > -0.3


def test_labels_that_were_resampled_linearly_are_told_so(traced):
    labels = np.rint(ndimage.shift(np.select([LUMEN, OUTER], [1.0, 2.0]), [0.4, 0.5, 0], order=1))
    with pytest.raises(InputError, match="resampled with linear interpolation"):
        traced(labels == 2, labels == 1)


@pytest.mark.parametrize("gap", [np.zeros_like(LUMEN), (np.abs(X) < 0.5) & (Y > 0)], ids=["whole", "broken"])
def test_exchanged_labels_are_told_so_even_if_the_ring_is_broken(traced, gap):
    with pytest.raises(InputError, match="exchanged"):
        traced(OUTER & ~gap, lumen_label=2, wall_label=1)


def test_slices_too_far_apart_are_not_taken_for_other_units(traced):
    sparse = np.arange(LUMEN.shape[2]) % 16 == 1
    with pytest.raises(InputError, match=r"only some slices are labelled, about 6\.4 mm apart"):
        traced(OUTER & sparse, LUMEN & sparse)


def test_a_few_slices_in_any_direction_are_not_taken_for_other_units(traced):
    for kept, cause in (
        ((Z > -6) & (Z < -4.9), "too little is labelled"),
        (np.abs(np.abs(Y) - 3.2) < 0.1, "apart"),
    ):
        with pytest.raises(InputError, match=cause):
            traced(OUTER & kept, fork(CENTRES, 0.5) * kept < 0)


def test_a_label_named_for_the_other_side_is_refused(tmp_path):
    path = write_volume({"right lumen": LUMEN}, AFFINE, tmp_path / "a.seg.nrrd")
    with pytest.raises(InputError, match="named as the right artery"):
        read(file=path, side="left", lumen_label="right lumen")


def test_specks_in_far_corners_take_no_memory(tmp_path):
    labels = np.pad(np.select([LUMEN, OUTER], [1, 2]).astype("u1"), 70)
    peaks = []
    for speck in (0, 2):
        labels[0, 0, 0] = labels[-1, -1, -1] = speck
        path = write_voxels(labels, AFFINE, tmp_path / "a.nrrd")
        read(file=path, **NUMBERS)
        tracemalloc.start()
        tracing = read(file=path, **NUMBERS)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.05 * peaks[0] and tracing.repairs == ("wall: dropped 2 stray islands",)
