import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.power import TTestIndPower

from carotidmap.statistics.reliability import agreement, sample_size


def test_icc_follows_from_the_analysis_of_variance():
    random = np.random.default_rng(0)
    both = random.normal(10, 2, 12) + random.normal([[0], [0.7]], 0.8, (2, 12))
    table = pd.DataFrame({"y": both.ravel(), "item": [*range(12)] * 2, "rater": np.repeat([0, 1], 12)})
    items, raters, error = anova_lm(ols("y ~ C(item) + C(rater)", table).fit())["mean_sq"]
    assert agreement(*both).icc == pytest.approx((items - error) / (items + error + (raters - error) / 6))


def test_bland_altman_and_cv_by_hand():
    found = agreement(np.array([9.0, 10, 8]), np.array([9.0, 12, 12]))
    assert (found.pairs, found.bias) == (3, 2)
    assert (found.lower_limit, found.upper_limit) == pytest.approx((2 - 3.92, 2 + 3.92), abs=1e-3)
    assert found.cv == pytest.approx(10 * np.sqrt(20 / 6))


@pytest.mark.parametrize("effect", [0.1, 0.5, 0.8, 1.5])
def test_sample_size_matches_statsmodels(effect):
    exact = TTestIndPower().solve_power(effect, power=0.8, alpha=0.05)
    assert sample_size(np.array(-3 * effect), np.array(3.0)) == np.ceil(exact)
