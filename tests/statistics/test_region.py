import numpy as np
import pytest
from scipy import stats

from carotidmap.statistics.region import separate
from carotidmap.statistics.regression import DesignMatrix

TREATED = np.arange(20) % 2 == 0
ARMS = DesignMatrix.between(TREATED, np.empty((20, 0)))


def test_noise_is_not_learned_as_an_effect():
    random = np.random.default_rng(0)
    found = [separate(random.normal(0.5, 1, (20, 300)), ARMS, np.ones(300), 100) for _ in range(200)]
    assert sum(each.p <= 0.05 for each in found) <= stats.binom.ppf(0.995, 200, 0.05)
    gaps = [each.values[TREATED].mean() - each.values[~TREATED].mean() for each in found]
    assert np.mean(np.abs(gaps)) < 0.25  # testing on those who taught it gives about 1


def test_a_true_region_is_found_with_its_size_and_sign():
    values = np.random.default_rng(1).normal(0.2, 0.2, (20, 300))
    values[TREATED, 100:120] -= 0.6
    values[:4, 250:] = np.nan
    found = separate(values, ARMS, np.ones(300))
    assert found.p < 0.005
    assert found.region[100:120].sum() >= 18
    assert found.region.sum() <= 24
    means = found.values[TREATED].mean(), found.values[~TREATED].mean()
    np.testing.assert_allclose(means, [-0.4, 0.2], atol=0.08)


def test_the_region_is_learned_and_tested_with_a_confounder_taken_out():
    random = np.random.default_rng(2)
    age = random.normal(2 * TREATED, 1)[:, None]
    values = random.normal(0, 0.1, (20, 300))
    values[:, :20] += 0.4 * age
    design = DesignMatrix.between(TREATED, age)
    assert separate(values, ARMS, np.ones(300), 200).p <= 0.01
    assert separate(values, design, np.ones(300), 200).p > 0.05
    values[TREATED, 100:120] += 0.4
    found = separate(values, design, np.ones(300), 200)
    assert found.p <= 0.01
    assert found.region[100:120].sum() >= 0.9 * found.region.sum()
    assert found.values[TREATED].mean() - found.values[~TREATED].mean() == pytest.approx(0.4, abs=0.08)
