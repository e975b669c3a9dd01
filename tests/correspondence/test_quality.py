import numpy as np
import pytest

from carotidmap.correspondence.procrustes import align_shapes
from carotidmap.correspondence.quality import model_quality, shape_model

RNG = np.random.default_rng(0)
BASE = RNG.standard_normal((200, 3)) * 10
SHAPES = BASE + np.einsum(
    "sm,mnd->snd", RNG.standard_normal((9, 4)) * [0.4, 0.2, 0.1, 0.05], RNG.standard_normal((4, 200, 3))
)
SHAPES = align_shapes(SHAPES) * 250


def scores(model):
    return model.modes.reshape(len(model.modes), -1)


def test_modes_are_orthonormal_and_carry_the_variance():
    model = shape_model(SHAPES)
    assert scores(model)[:4] @ scores(model)[:4].T == pytest.approx(np.eye(4), abs=1e-6)
    assert model.eigenvalues.sum() == pytest.approx(SHAPES.var(0, ddof=1).sum(), rel=0.05)
    assert np.linalg.norm(model.shape(0, 2) - model.mean) == pytest.approx(2 * model.eigenvalues[0] ** 0.5)


def test_compactness_and_its_standard_error_follow_equations_12_and_13():
    quality, variances = model_quality(SHAPES, 10), shape_model(SHAPES).eigenvalues / 200
    assert quality.compactness == pytest.approx(np.cumsum(variances))
    assert quality.compactness_se == pytest.approx(np.cumsum(np.sqrt(2 / 9) * variances))


def test_generalisation_equals_a_plain_leave_one_out():
    rows, errors = SHAPES.reshape(9, -1), []
    for i in range(9):
        others = np.delete(rows, i, 0)
        left, modes = rows[i] - others.mean(0), np.linalg.svd(others - others.mean(0), full_matrices=False)[2]
        errors.append((left @ left - np.cumsum((modes[:3] @ left) ** 2)) / 200)
    quality = model_quality(SHAPES, 10)
    assert quality.generalisation[:3] == pytest.approx(np.mean(errors, 0), rel=0.05)
    assert quality.generalisation_se[:3] == pytest.approx(np.std(errors, 0, ddof=1) / 3, rel=0.05)
    assert quality.generalisation[3] < 0.02 * quality.generalisation[0]


def test_specificity_equals_plain_sampling():
    model, rows = shape_model(SHAPES), (SHAPES - SHAPES.mean(0)).reshape(9, -1)
    drawn = RNG.standard_normal((3000, 2)) * model.eigenvalues[:2] ** 0.5 @ scores(model)[:2]
    nearest = np.min(np.sum(drawn**2, 1)[:, None] - 2 * drawn @ rows.T + np.sum(rows**2, 1), 1) / 200
    assert model_quality(SHAPES).specificity[1] == pytest.approx(nearest.mean(), rel=0.08)


def test_a_second_visit_does_not_make_a_person_easier_to_predict():
    twice = np.concatenate([SHAPES, SHAPES + RNG.normal(0, 1e-3, SHAPES.shape)])
    once, found = model_quality(SHAPES, 10), model_quality(twice, 10, people=list("abcdefghi" * 2))
    assert found.generalisation[:3] == pytest.approx(once.generalisation[:3], rel=0.01)
    assert found.generalisation_se[:3] == pytest.approx(once.generalisation_se[:3], rel=0.01)
    assert np.isnan(model_quality(SHAPES, 10, people=["a"] * 9).generalisation).all()
