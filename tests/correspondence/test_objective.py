import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from carotidmap.correspondence.cells import Cells
from carotidmap.correspondence.objective import PUBLISHED_CUT, Objective, description_length
from carotidmap.correspondence.procrustes import align_shapes
from tests.correspondence.cohorts import laid_out


def test_description_length_by_hand():
    assert pytest.approx(9e-6) == PUBLISHED_CUT
    assert description_length(np.array([np.e * 2, 2, 0.5, 0]), 2) == pytest.approx(2 + 1 + 0.25)


def test_eigenvalues_are_those_of_the_aligned_shapes():
    mapped = laid_out()
    rows = align_shapes(mapped.maps.shapes).reshape(8, -1)
    assert np.linalg.norm(rows, axis=1) == pytest.approx(1)
    singular = np.linalg.svd((rows - rows.mean(0)) / np.sqrt(7), compute_uv=False)
    assert mapped.correspondence.eigenvalues == pytest.approx(singular[:7] ** 2, rel=1e-3)


def directional(function, at, seed):
    direction = np.random.default_rng(seed).standard_normal(at.shape)
    return (function(at + 1e-7 * direction) - function(at - 1e-7 * direction)) / 2e-7, direction


@pytest.mark.parametrize(("ragged", "weight"), [(False, 0), (True, 0), (True, 1)])
def test_the_gradient_equals_finite_differences(ragged, weight):
    mapped = laid_out(ragged=ragged)
    objective = Objective(mapped.template, mapped.layout.surfaces, thickness_weight=weight)
    assert objective.seen.all() != ragged
    at = np.random.default_rng(0).normal(0, 0.05, mapped.correspondence.displacement.shape)
    at[:, np.abs(mapped.template.points[:, 1]).argsort()[::-1][:100], 1] *= 0.1
    gradient = objective(at).gradient
    assert not gradient[~objective.seen].any()
    for seed in range(3):
        expected, direction = directional(lambda u: objective(u).description_length, at, seed)
        assert np.vdot(gradient, direction) == pytest.approx(expected, rel=2e-3)


def test_the_area_penalty_s_gradient_equals_finite_differences_even_past_a_fold():
    template = laid_out().template
    cells = Cells(template.grid)
    at = np.random.default_rng(1).normal(0, 0.2, (2, *template.points.shape))
    assert cells.ratios(at).min() < 0
    expected, direction = directional(lambda u: cells.penalty(u)[0], at, 0)
    assert np.vdot(cells.penalty(at)[1], direction) == pytest.approx(expected, rel=1e-4)


def test_procrustes_undoes_a_similarity_with_gaps_but_never_a_reflection():
    rng = np.random.default_rng(0)
    shape = rng.standard_normal((40, 3)) * [3, 2, 1]
    copies = np.stack([k * Rotation.random(rng=rng).apply(shape) + k for k in (1, 2, 3)])
    copies[0, :8] = copies[1, 30:] = np.nan
    aligned = align_shapes(copies)
    assert np.array_equal(np.isnan(aligned), np.isnan(copies))
    assert np.nanmax(np.abs(aligned - aligned[2])) < 1e-6
    mirrored = align_shapes(np.stack([shape, shape * [1, 1, -1]]))
    assert np.linalg.norm(mirrored[0] - mirrored[1]) > 0.3
