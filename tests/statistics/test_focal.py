"""The focal search on a tube, with error of a form that the simulator does not make."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from carotidmap.statistics.focal import rough_fit, search_focal
from carotidmap.statistics.focal_estimate import estimate_focal, sum_sd
from carotidmap.statistics.map_error import Foreknown
from carotidmap.statistics.map_model import MapModel
from carotidmap.statistics.search_threshold import Search
from carotidmap.statistics.surface_modes import SurfaceModes

AROUND, ALONG = (each.ravel() for each in np.meshgrid(np.arange(0, 25, 0.5), np.arange(0, 32, 0.5)))
RADIUS = 25 / (2 * np.pi)
POINTS = np.column_stack([RADIUS * np.cos(AROUND / RADIUS), RADIUS * np.sin(AROUND / RADIUS), ALONG])
MODES = SurfaceModes.of(POINTS, np.full(len(POINTS), 0.25))
KNOWN = Foreknown([], 0.001, np.ones(len(MODES.weights)))
BUMP = np.exp(-((AROUND - 12) ** 2 + (ALONG - 15) ** 2) / (2 * 2.5**2))


@cache
def root(length):
    scaled = np.sqrt(3) * np.linalg.norm(MODES.centres[:, None] - MODES.centres, axis=2) / length
    return np.linalg.cholesky((1 + scaled) * np.exp(-scaled))


def errors(count, length=3.0, seed=0):
    """Matérn fields of SD 0.15 on the cells."""
    return 0.15 * np.random.default_rng(seed).standard_normal((count, len(MODES.weights))) @ root(length).T


def searched(values, modes=MODES, known=KNOWN, **others):
    return search_focal(MapModel(modes, values, known), **others)


def finds(search):
    return any(bump.significant for bump in search.model.bumps)


def test_a_bump_in_the_basis_is_a_gaussian_on_the_surface():
    np.testing.assert_allclose(MODES.to_landmarks(MODES.to_cells(BUMP)), BUMP, atol=0.06)
    cell = MODES.cells[BUMP.argmax()]
    shape = MODES.synthesise(MODES.bumps(np.array([cell]), 2.5 / MODES.pitch)[:, 0])
    assert shape[cell] == pytest.approx(1, abs=1e-3)
    assert shape @ MODES.weights * 800 / len(shape) == pytest.approx(2 * np.pi * 2.5**2, rel=0.2)


def test_one_look_with_a_known_error_is_a_z_test():
    assert Search(0, 0).p(2.5) == pytest.approx(2 * stats.norm.sf(2.5))
    assert Search(0, 0).critical(0.05) == pytest.approx(1.96, abs=0.01)
    assert Search(30, 0).critical(0.05) < Search(30, 0.2).critical(0.05)


@pytest.mark.parametrize("length", [1.5, 4.0, 10.0])
def test_error_alone_is_seldom_a_finding(length):
    models = [searched(each).model for each in errors(50, length)]
    assert sum(any(bump.significant for bump in model.bumps) for model in models) <= 4
    weights = MODES.weights * (MODES.to_cells(BUMP) - BUMP.mean())
    true_sd = 0.15 * np.linalg.norm(weights @ root(length))
    found = np.median([sum_sd(model, weights) for model in models])
    assert found == pytest.approx(true_sd, rel=0.35)


def test_what_is_found_is_not_overstated_and_detectable_is_true():
    detectable = np.median([estimate_focal(searched(each)).detectable for each in errors(10)])
    truth, peaks = detectable * MODES.to_cells(BUMP), []
    for each in errors(60, seed=1):
        search = searched(truth + each)
        if cells := [bump.cell for bump in search.model.bumps if bump.significant]:
            found = estimate_focal(search)
            peaks.append(
                [each[cells[0]] - truth[cells[0]] for each in (found.value, found.lower, found.upper)]
            )
    bias, lower, upper = np.transpose(peaks)
    assert 0.6 < len(peaks) / 60 < 0.95
    assert abs(bias.mean()) < 0.08 * detectable
    assert np.mean((lower <= 0) & (upper >= 0)) > 0.85


def test_a_witness_confirms_a_change_and_never_makes_one():
    shape = MODES.to_cells(BUMP)

    def found(own, seen):
        return sum(
            finds(searched(own * shape + a, witness=rough_fit(MapModel(MODES, seen * shape + b, KNOWN))))
            for a, b in zip(errors(20), errors(20, seed=1), strict=True)
        )

    assert found(0.7, -0.7) > found(0.7, 0) + 3
    assert found(0, 3) <= 2


def test_a_witness_that_shares_the_maps_error_confirms_nothing():
    """As when one boundary is traced far worse than the other."""
    shape, alone, witnessed = MODES.to_cells(BUMP), 0, 0
    for a, b in zip(0.5 * shape + errors(30), errors(30, seed=1), strict=True):
        alone += finds(searched(a))
        witnessed += finds(searched(a, witness=rough_fit(MapModel(MODES, 0.8 * a + 0.6 * b, KNOWN))))
    assert 0 < alone < 30
    assert witnessed <= alone + 2


def test_one_stray_cell_is_no_finding_but_a_narrow_plaque_is():
    error, cell = errors(1)[0], MODES.cells[BUMP.argmax()]
    assert not finds(searched(error + 3 * (np.arange(len(error)) == cell)))
    assert finds(searched(error + 2 * MODES.to_cells(BUMP ** (2.5 / 1.5) ** 2)))


def test_neither_pose_nor_unit_matters():
    turned = Rotation.random(rng=1).apply(POINTS + np.random.default_rng(0).normal(0, 1e-3, POINTS.shape))
    modes, values = (
        SurfaceModes.of(turned, np.full(len(POINTS), 0.25)),
        1.2 * BUMP + errors(1)[0][MODES.cells],
    )
    first = estimate_focal(searched(MODES.to_cells(values))).value
    known = Foreknown([], 1.0, np.ones(len(modes.weights)))
    second = estimate_focal(searched(modes.to_cells(1000 * values), modes, known)).value
    np.testing.assert_allclose(modes.to_landmarks(second) / 1000, MODES.to_landmarks(first), atol=0.2)
