import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from carotidmap.statistics.endpoint import holm, single_effect
from carotidmap.statistics.regression import DesignMatrix
from carotidmap.statistics.repeated import effect_a_year, effect_at

TREATED = np.arange(60) % 2 == 0


def trial(seed=0):
    """Changes (n, 3) after one, two and three years, at 0.5 a year more in the treated."""
    random = np.random.default_rng(seed)
    baseline = random.normal(size=(60, 1))
    rates = random.normal(0.2 + 0.5 * TREATED, 0.4)[:, None]
    changes = rates * [1, 2, 3] + random.normal(0, 0.4, (60, 3)) - 0.3 * baseline
    return changes, DesignMatrix.between(TREATED, baseline)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
def test_the_effect_is_that_of_statsmodels_mixed_model_with_an_unstructured_covariance():
    changes, design = trial()
    changes[:6, 1:] = changes[6:14, 2] = np.nan
    found = effect_at(2, changes, design, single_effect(changes[:, 2], design))
    person, visit = np.nonzero(np.isfinite(changes))
    terms = np.einsum("ot,ok->otk", np.eye(3)[visit], design.columns[person]).reshape(len(person), -1)
    fit = sm.MixedLM(changes[person, visit], terms, person, exog_re=np.eye(3)[visit]).fit()
    assert found.people.all()
    assert found.estimate.value == pytest.approx(fit.params[6], rel=1e-4)
    assert found.estimate.se == pytest.approx(fit.bse[6], rel=0.03)


def test_if_nobody_missed_the_visit_it_is_the_analysis_of_covariance():
    changes, design = trial()
    changes[:9, 1] = np.nan
    simple = single_effect(changes[:, 2], design)
    found = effect_at(2, changes, design, simple).estimate
    assert found.value == pytest.approx(simple.estimate.value)
    assert found.se == pytest.approx(simple.estimate.se, rel=0.05)


def test_dropout_of_those_who_progress_biases_the_completers_but_not_the_model():
    errors = []
    for seed in range(30):
        changes, design = trial(seed)
        changes[changes[:, 1] > 1.8, 2] = np.nan
        simple = single_effect(changes[:, 2], design)
        errors.append(
            [simple.estimate.value - 1.5, effect_at(2, changes, design, simple).estimate.value - 1.5]
        )
    completers, model = np.mean(errors, 0)
    assert completers < -0.35
    assert abs(model) < 0.15


def test_a_rate_follows_each_persons_own_dates():
    random = np.random.default_rng(1)
    years = random.uniform(0.8, 1.2, (60, 1)) * [1, 2] * np.where(TREATED, 1.3, 1)[:, None]
    changes = (1 + 0.5 * TREATED[:, None]) * years + random.normal(0, 0.05, (60, 2))
    changes[:10, 1] = np.nan
    none = np.empty((60, 0))
    for design, rate in ((DesignMatrix.between(TREATED, none), 0.5), (DesignMatrix.against_zero(none), 1.25)):
        simple = single_effect(changes[:, 0] / years[:, 0], design)
        assert effect_a_year(years, changes, design, simple).estimate.value == pytest.approx(rate, abs=0.06)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_agrees_with_statsmodels_and_counts_a_missing_endpoint(p):
    expected = multipletests([*p, 1], method="holm")[1][:-1]
    np.testing.assert_allclose(holm(np.array([np.nan, *p])), [np.nan, *expected])


def test_a_rate_over_many_visits_of_few_people_keeps_its_level():
    random, years, p = np.random.default_rng(3), np.tile([1.0, 2, 3, 4], (14, 1)), []
    design = DesignMatrix.between(TREATED[:14], np.empty((14, 0)))
    for _ in range(250):
        changes = years * random.normal(size=(14, 1)) + random.normal(size=(14, 4))
        simple = single_effect(changes[:, 3] / 4, design)
        changes[:2, 3] = np.nan
        p.append(effect_a_year(years, changes, design, simple).estimate.p)
    assert np.mean(np.array(p) < 0.05) < 0.085
