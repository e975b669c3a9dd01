"""The cells that a surface's modes are defined on."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from carotidmap.statistics.surface_modes import NEIGHBOURS, SurfaceModes


@pytest.mark.parametrize("count", [10, 300, 4000])
def test_each_landmark_is_interpolated_from_its_nearest_cells(count):
    turn, height = np.random.default_rng(count).uniform(0, [2 * np.pi, 25], (count, 2)).T
    points = np.column_stack([4 * np.cos(turn), 4 * np.sin(turn), height])
    modes = SurfaceModes.of(points, np.ones(count))
    nearest = KDTree(modes.centres).query(points, min(NEIGHBOURS, count))[1]
    np.testing.assert_array_equal(modes.spreading.indices.reshape(nearest.shape), nearest)
