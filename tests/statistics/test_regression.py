import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from carotidmap.statistics.endpoint import single_effect
from carotidmap.statistics.regression import DesignMatrix, LinearModel

NONE = np.empty((16, 0))
TREATED = np.arange(16) < 7
COVARIATES = np.random.default_rng(1).normal(60, 9, (16, 2))


@pytest.fixture
def values():
    random = np.random.default_rng(0)
    values = random.normal(0.3, 1 + 2 * TREATED[:, None], (16, 25))
    values[random.random(values.shape) < 0.1] = np.nan
    return values


def test_one_arm_and_two_match_scipy_where_people_are_missing(values):
    welch = stats.ttest_ind(values[TREATED], values[~TREATED], equal_var=False, nan_policy="omit")
    student = stats.ttest_1samp(values, 0, nan_policy="omit")
    for design, test in (
        (DesignMatrix.between(TREATED, NONE), welch),
        (DesignMatrix.against_zero(NONE), student),
    ):
        effect = LinearModel(values, design).fit().effect
        np.testing.assert_allclose([effect.t, effect.df, effect.p], [test.statistic, test.df, test.pvalue])


def test_adjusted_effects_match_statsmodels(values):
    association = LinearModel(values, DesignMatrix.association(TREATED * 1.0, COVARIATES)).fit()
    between = LinearModel(values, DesignMatrix.between(TREATED, COVARIATES)).fit()
    for k, column in enumerate(values.T):
        ols = sm.OLS(column, np.column_stack([TREATED, np.ones(16), COVARIATES]), missing="drop").fit()
        found = association.effect[k]
        np.testing.assert_allclose(
            [found.value, found.se, found.p], [ols.params[0], ols.bse[0], ols.pvalues[0]]
        )
        assert association.sd[k] == pytest.approx(np.sqrt(ols.scale))
        assert between.effect.value[k] == pytest.approx(ols.params[0])


def test_a_reordered_fit_is_freedman_and_lanes():
    random = np.random.default_rng(2)
    values, predictor, order = random.normal(size=16), random.normal(size=16), random.permutation(16)
    reduced = sm.OLS(values, sm.add_constant(COVARIATES)).fit()
    shuffled = reduced.fittedvalues + reduced.resid[np.argsort(order)]
    full = sm.OLS(shuffled, np.column_stack([predictor, sm.add_constant(COVARIATES)])).fit()
    fit = LinearModel(values[:, None], DesignMatrix.association(predictor, COVARIATES)).fit(order[None])
    assert fit.effect.t[0, 0] == pytest.approx(full.tvalues[0])


def test_redundant_covariates_are_dropped_and_a_confounded_effect_is_unknown(values):
    plain = LinearModel(values, DesignMatrix.between(TREATED, COVARIATES)).fit().effect
    padded = np.column_stack([COVARIATES, 2 * COVARIATES, np.ones(16)])
    np.testing.assert_allclose(
        LinearModel(values, DesignMatrix.between(TREATED, padded)).fit().effect.p, plain.p
    )
    confounded = LinearModel(values, DesignMatrix.between(TREATED, TREATED[:, None] * 1.0)).fit()
    assert np.isnan(confounded.effect.value).all()
    assert not confounded.testable.any()


def test_a_landmark_needs_six_people_or_three_an_arm():
    values = np.random.default_rng(0).normal(size=(16, 3))
    values[2:7, 0] = values[3:13, 1] = values[3:14, 2] = np.nan
    assert LinearModel(values, DesignMatrix.against_zero(NONE)).fit().testable.tolist() == [True, True, False]
    assert LinearModel(values, DesignMatrix.between(TREATED, NONE)).fit().testable.tolist() == [
        False,
        True,
        False,
    ]


def test_an_endpoint_that_baseline_explains_exactly_has_no_interval():
    treated, baseline = np.arange(8) < 4, np.array([0, 0.3, 0, 2.5, 0, 0.8, 0, 0])
    for change in (-baseline, 0 * baseline):
        found = single_effect(change, DesignMatrix.between(treated, baseline[:, None])).estimate
        assert np.isnan([found.p, found.margin]).all()
