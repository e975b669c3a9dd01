from dataclasses import replace

import numpy as np
import pytest

from carotidmap.core.files import replacing
from carotidmap.core.surface import sample, seamless_mean, standard_error
from tests.study.synthetic import TEMPLATE, mapped_study, record


def test_sampling_is_bilinear_and_a_missing_pixel_spoils_only_what_touches_it():
    image = np.array([[0, 1, np.nan], [2, 3, 4]])
    found = sample(image, np.array([[0.5, 0.5], [0, 1], [1, 1.5], [0.5, 1.5]]))
    assert found == pytest.approx([1.5, 1, 3.5, np.nan], nan_ok=True)


def test_standard_error_and_welch_satterthwaite_by_hand():
    se, df = standard_error(np.array([[[1, 2, 3], [0, 4, np.nan]], [[1, 2, 3], [0, np.nan, np.nan]]]))
    assert se[0] == pytest.approx((1 / 3 + 8 / 2) ** 0.5)
    assert df[0] == pytest.approx((13 / 3) ** 2 / ((1 / 3) ** 2 / 2 + 4**2 / 1))
    assert np.isnan([se[1], df[1]]).all()


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_the_mean_shape_has_no_step_where_a_scan_ends():
    """Two straight tubes lie 6 mm apart, and one is short. Their mean is a straight tube between them."""
    s = TEMPLATE.points[:, 1]
    maps = mapped_study([(record("a", 0), 1.0), (record("b", 0), np.where(s > 4, np.nan, 1.0))]).maps
    apart = replace(maps, shapes=maps.shapes + np.array([[[0, 0, 0]], [[6, 0, 0]]]))
    np.testing.assert_allclose(seamless_mean(TEMPLATE, apart), maps.shapes[0] + [3, 0, 0], atol=1e-4)
    assert np.ptp((apart.mean_shape - maps.shapes[0])[:, 0]) > 2.9


def test_the_mean_shape_ends_where_only_one_scan_of_many_goes_on():
    beyond = TEMPLATE.points[:, 1] > 4
    scans = [(record(n, 0), np.where(beyond & (n > 0), np.nan, 1.0)) for n in range(8)]
    assert np.array_equal(np.isnan(mapped_study(scans).mean_shape[:, 0]), beyond)
