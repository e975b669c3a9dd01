from pathlib import Path

import numpy as np
import pytest

from carotidmap.core.motions import transform
from carotidmap.readers.manifests.files import manifest_from_rows
from carotidmap.storage.studies import load_study
from carotidmap.study.mapping import map_study

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the checkout")


def test_the_smooth_bifurcation_has_its_known_ica_and_thickness():
    result = map_study(load_study(DATA / "carotid-smooth" / "study.csv"))
    origin, toward_ica = transform(np.linalg.inv(result.maps.poses[0]), np.array([[0.0, 0, 0], [1, 0, 0]]))
    assert 4 < origin[2] < 6 and toward_ica[0] < origin[0]
    assert np.nanmedian(result.maps.thickness) == pytest.approx(0.33, abs=0.03)


def test_the_near_occluded_branch_is_the_ica():
    rows = [{"subject": "a", "lumen": "lumen.stl"}]
    result = map_study(load_study(manifest_from_rows(rows, DATA / "carotid-stenosed")))
    assert np.nanmin(result.maps.values["radius"][0, result.template.points[:, 1] > 5]) < 0.6


def test_the_underside_of_the_iliacs_oblique_branch_is_no_narrowing():
    result = map_study(load_study(DATA / "rings-iliac" / "study.csv"))
    assert np.nanmin(result.maps.values["radius"][0, np.abs(result.template.points[:, 1]) < 8]) > 1.4


def test_both_sides_of_the_atlas_follow_their_ica_labels():
    import nrrd

    labels = {"left": "102+108+112", "right": "101+107+111"}
    rows = [
        {"subject": "a", "side": s, "file": "HN-Atlas-labels.nrrd", "lumen_label": v}
        for s, v in labels.items()
    ]
    result = map_study(load_study(manifest_from_rows(rows, DATA / "carotid-atlas")))
    volume, header = nrrd.read(str(DATA / "carotid-atlas" / "HN-Atlas-labels.nrrd"))
    centres = result.maps.landmarks[:, np.isclose(result.template.points[:, 1], 6)].mean(1)
    voxels = np.rint((centres - header["space origin"]) @ np.linalg.inv(header["space directions"])).astype(
        int
    )
    assert volume[tuple(voxels.T)].tolist() == [108, 107]
