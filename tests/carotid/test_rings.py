import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.carotid.rings import as_ring, bridged_ring, match, mean_ring, nearest_all, point_at
from carotidmap.carotid.scan import RING_POINTS

ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)


def ring(radius, centre=(0, 0)):
    return as_ring(np.column_stack([radius * np.cos(ANGLES), radius * np.sin(ANGLES)]) + centre)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10_000))
def test_nearest_agrees_with_a_dense_search(seed):
    rng = np.random.default_rng(seed)
    radius = 4 + sum(rng.uniform(-0.6, 0.6) * np.cos(k * ANGLES + rng.uniform(0, 6)) for k in (2, 3, 4))
    outline, points = ring(radius), rng.uniform(-7, 7, (60, 2))
    dense = point_at(outline, np.arange(0, RING_POINTS, 0.02))
    found = nearest_all(outline, points)[:, 0]
    assert np.abs(found) == pytest.approx(np.linalg.norm(points[:, None] - dense, axis=2).min(1), abs=0.02)
    beyond = np.hypot(*points.T) - np.interp(np.arctan2(*points.T[::-1]), ANGLES, radius, period=2 * np.pi)
    assert (np.sign(found) == np.sign(beyond))[np.abs(beyond) > 0.05].all()


def test_a_kink_does_not_put_far_points_inside():
    kinked = ring(2).copy()
    kinked[[3, 4, 5]] = kinked[[5, 4, 3]] * 1.1
    assert (nearest_all(kinked, 6 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]))[:, 0] > 3.5).all()


def test_a_ring_forgets_direction_and_starting_point():
    polygon = np.column_stack([4 * np.cos(ANGLES) + np.sin(2 * ANGLES), 3 * np.sin(ANGLES)])
    assert as_ring(np.roll(polygon[::-1], 77, 0)) == pytest.approx(as_ring(polygon), abs=1e-5)


def test_concentric_circles_match_along_their_radii():
    assert match(ring(4), ring(3)) == pytest.approx(ring(3), abs=0.02)


def test_matches_never_cross_round_an_eccentric_lumen():
    inner = ring(1.2, (2, 0.5))
    index = nearest_all(inner, match(ring(4), inner))[:, 1]
    assert np.sum((np.roll(index, -1) - index + 1e-3) % RING_POINTS - 1e-3) == pytest.approx(RING_POINTS)


def test_the_mean_of_circles_has_their_mean_radius():
    assert np.hypot(*mean_ring(np.stack([ring(3), ring(3.5), ring(4.3)])).T) == pytest.approx(3.6, abs=0.01)


def test_joined_rings_hold_both_insides():
    both = bridged_ring(ring(2, (-3, 0)), ring(2, (3, 0)))
    assert nearest_all(both, np.array([[-3.0, 0], [3, 0], [0, 3]]))[:, 0] == pytest.approx(
        [-2, -2, 2.24], abs=0.05
    )


@pytest.mark.parametrize("rise", [-0.05, 0.0, 0.05])
def test_a_wall_pinched_onto_the_bridge_still_matches_both_lumens(rise):
    wall = bridged_ring(ring(3.2, (-3.3, rise)), ring(4, (4.1, rise)))
    lines = match(wall, bridged_ring(ring(2.2, (-3.3, 0)), ring(3, (4.1, 0)))) - wall
    assert np.linalg.norm(lines, axis=1).max() < 1.5
