import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.core.motions import transform
from carotidmap.readers.dicom import series
from carotidmap.readers.images import ANGIOGRAPHY, SURROUNDINGS, image_round, read_image
from carotidmap.readers.parts import HALF_TURN
from tests.readers.writers import write_slice, write_voxels

SHAPE, STEP = (12, 10, 200), 2.0
AFFINE = np.array([[1.5, 0, 0, 20], [0, 2, 0, 30], [0, 0, STEP, -100], [0, 0, 0, 1]])
VOXELS = np.random.default_rng(0).integers(0, 250, SHAPE).astype("f4")
POINTS = transform(AFFINE, np.random.default_rng(1).uniform([1, 1, 60], [10, 8, 80], (50, 3)))
NEEDED = 20 + 2 * SURROUNDINGS / STEP + 3


def record(path):
    return ScanRecord(ScanKey("a", "", ""), (), image=str(path))


@pytest.mark.parametrize("name", ["i.nii", "i.nii.gz", "i.nrrd", "i.mha", "i.mhd"])
@pytest.mark.parametrize("space", ["LPS", "RAS", ""])
def test_only_the_slices_round_the_artery_are_read(tmp_path, name, space):
    path = write_voxels(VOXELS, AFFINE, tmp_path / name)
    whole, points = read_image(path), POINTS * (HALF_TURN if space == "RAS" else 1)
    image = image_round(record(path), points, space)
    assert image.voxels.shape[2] <= NEEDED and image.space == (space or "LPS")
    expected = whole.sample(POINTS * (HALF_TURN if whole.space == "RAS" else 1))
    for each in (image, image.cropped(points)):
        np.testing.assert_allclose(each.sample(points), expected, atol=1e-2)


def test_only_those_files_of_a_series_are_decoded_even_if_some_are_missing(tmp_path, monkeypatch):
    for k in sorted(set(range(20, 120)) - {46, 47, 48, 70}):
        write_slice(tmp_path / f"{k}.dcm", VOXELS[..., k].T.astype("u2"), AFFINE[:3] @ [0, 0, k, 1], (2, 1.5))
    expected, decoded, decode = read_image(tmp_path).sample(POINTS), [], series._grey_levels
    monkeypatch.setattr(series, "_grey_levels", lambda file: decoded.append(file) or decode(file))
    np.testing.assert_allclose(
        image_round(record(tmp_path), POINTS, "LPS").sample(POINTS), expected, atol=1e-2
    )
    assert len(decoded) <= NEEDED


@pytest.mark.parametrize("name", ["i.nii", "i.nrrd", "i.mha"])
def test_a_file_that_ends_within_the_slab_is_refused(tmp_path, name):
    path = write_voxels(VOXELS, AFFINE, tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match="truncated"):
        image_round(record(path), POINTS, "LPS")


def test_ct_keeps_its_usual_window_when_its_air_is_cropped_away(tmp_path):
    voxels = np.where(np.arange(SHAPE[2]) < 40, -1000, VOXELS / 3).astype("f4")
    assert (
        read_image(write_voxels(voxels, AFFINE, tmp_path / "ct.nii")).cropped(POINTS * HALF_TURN).window
        == ANGIOGRAPHY
    )
