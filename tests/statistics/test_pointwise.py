import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from carotidmap.statistics.pointwise import Estimate, combine, fdr_mask, mean_weights, slope_weights

DIFFERENCE = np.array([[-1.0], [1.0]])


def test_equations_14_to_17_are_welchs_test():
    random = np.random.default_rng(0)
    samples = [random.normal(1, 0.1, (5, 40)), random.normal(1.2, 0.3, (9, 40))]
    parts = [[s.mean(0), stats.sem(s), np.full(40, len(s) - 1.0)] for s in samples]
    change = combine(Estimate(*np.swapaxes(parts, 0, 1)), DIFFERENCE)
    welch = stats.ttest_ind(samples[1], samples[0], equal_var=False)
    np.testing.assert_allclose([change.t, change.df, change.p], [welch.statistic, welch.df, welch.pvalue])
    np.testing.assert_allclose(change.value + change.margin, welch.confidence_interval().high, atol=1e-6)


def test_equations_18_to_21_by_hand_with_a_missing_subject():
    parts = Estimate(*np.array([[1, 3, np.nan], [0.3, 0.4, np.nan], [4, 8, np.nan]])[..., None])
    mean = combine(parts, mean_weights(np.isfinite(parts.value)))
    assert mean.value == pytest.approx(2)
    assert mean.se == pytest.approx(0.25)
    assert mean.df == pytest.approx(0.25**2 / (0.3**4 / 4 + 0.4**4 / 8))


def test_an_error_of_known_size_adds_variance_and_freedom():
    wider = Estimate(*np.array([[1.0, 1], [0.3, 0], [4, 4]])).widened(0.4)
    np.testing.assert_allclose(wider.se, [0.5, 0.4])
    np.testing.assert_allclose(wider.df, [4 * (0.5 / 0.3) ** 4, np.inf])
    assert wider.p[1] == pytest.approx(2 * stats.norm.sf(2.5))


def test_z_has_the_tail_area_of_t():
    t, df = np.meshgrid(np.linspace(-12, 12, 49), [2, 3.5, 5, 9, 30, 499, np.inf])
    exact = np.sign(t) * stats.norm.isf(stats.t.sf(np.abs(t), df))
    np.testing.assert_allclose(Estimate(t, np.ones_like(t), df).z, exact, rtol=4e-3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=60))
def test_fdr_follows_the_step_up_rule_and_ignores_untested_landmarks(roots):
    p = np.array(roots) ** 5
    found = fdr_mask(np.append(p, [np.nan] * 20))
    ranked = np.sort(p)
    cut = ranked[ranked <= 0.05 * np.arange(1, len(p) + 1) / len(p)].max(initial=-1)
    np.testing.assert_array_equal(found, np.append(p <= cut, [False] * 20))


def test_a_slope_uses_the_visits_that_reach_each_landmark():
    times, values = np.array([0, 0.5, 2]), np.array([[1, 1, 1], [1.4, np.nan, np.nan], [1.5, 2, np.nan]])
    slope = combine(
        Estimate(values, values * 0 + 1, values * 0 + 4), slope_weights(times, np.isfinite(values))
    )
    np.testing.assert_allclose(slope.value, [np.polyfit(times, values[:, 0], 1)[0], 0.5, np.nan])
