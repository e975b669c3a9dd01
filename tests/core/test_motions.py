import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from carotidmap.core.motions import rigid, rigid_fit, transform


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32 - 1))
def test_a_rigid_fit_finds_the_motion_despite_missing_points_and_never_reflects(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(12, 3))
    motion = rigid(Rotation.from_rotvec(random.normal(size=3)).as_matrix(), random.normal(size=3))
    moved = transform(motion, points)
    moved[:3] = np.nan
    np.testing.assert_allclose(rigid_fit(points, moved), motion, atol=1e-9)
    assert np.linalg.det(rigid_fit(points, -points)) > 0
