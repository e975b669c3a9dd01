"""False alarms where one arm is smaller, and varies more. The full table is in the statistics benchmark."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

from carotidmap.statistics.endpoint import single_effect
from carotidmap.statistics.permutation import permutation_test
from carotidmap.statistics.region import separate
from carotidmap.statistics.regression import DesignMatrix, LinearModel

SIZE = 60
CHAIN = sparse.csr_array(sparse.eye(SIZE, k=1) + sparse.eye(SIZE, k=-1))
CASES = [(4, 20, 2), (10, 10, 3)]


def trials(count, small, large, sd_ratio):
    random, treated = np.random.default_rng(0), np.arange(small + large) < small
    for _ in range(count):
        values = random.normal(size=(len(treated), SIZE)) * np.where(treated, sd_ratio, 1)[:, None]
        yield values, DesignMatrix.between(treated, values[:, :0])


def assert_level(p):
    assert (np.array(p) <= 0.05).sum() <= stats.binom.ppf(0.99, len(p), 0.05)


@pytest.mark.parametrize("case", CASES)
def test_the_map_keeps_its_level(case):
    assert_level([permutation_test(*trial, CHAIN, np.ones(SIZE), 40).p.min() for trial in trials(120, *case)])


def test_the_learned_region_keeps_its_level():
    offsets = ((values + values[:, :1], design) for values, design in trials(120, 4, 20, 3))
    assert_level([separate(*trial, np.ones(SIZE), 40).p for trial in offsets])


def test_alike_arms_of_skewed_values_keep_their_level():
    skewed = ((np.maximum(values + values[:, :1], 2), design) for values, design in trials(100, 4, 20, 1))
    assert_level([permutation_test(*trial, CHAIN, np.ones(SIZE), 40).p.min() for trial in skewed])


def test_an_endpoint_adjusted_for_baseline_keeps_its_level():
    p = []
    for values, design in trials(400, 4, 20, 2):
        baseline = values[:, 1:2] / np.where(design.arms[1], 2, 1)[:, None]
        p.append(single_effect(values[:, 0], DesignMatrix.between(design.arms[1], baseline)).estimate.p)
    assert_level(p)


def test_a_slope_keeps_its_level_where_the_spread_grows_with_the_covariate():
    random, p = np.random.default_rng(0), []
    for _ in range(400):
        dose = random.exponential(size=40)
        design = DesignMatrix.association(dose, np.empty((40, 0)))
        p.append(single_effect(random.normal(0, 1 + dose / 2), design).estimate.p)
    assert_level(p)


def test_the_map_of_a_slope_keeps_its_level_where_the_spread_grows_with_the_covariate():
    random, p = np.random.default_rng(0), []
    for _ in range(60):
        dose = random.exponential(size=(24, 1))
        design = DesignMatrix.association(dose[:, 0], dose[:, :0])
        values = random.normal(size=(24, SIZE)) * (1 + dose / 2)
        p.append(permutation_test(values, design, CHAIN, np.ones(SIZE), 40).p.min())
    assert_level(p)


def test_an_arm_of_four_gets_fewer_degrees_of_freedom_than_welchs_and_keeps_five_percent():
    random, treated, found = np.random.default_rng(0), np.arange(24) < 4, []
    for _ in range(20):
        values = random.normal(size=(24, 1000)) * np.where(treated, 1.5, 1)[:, None]
        model = LinearModel(values, DesignMatrix.between(treated, random.normal(size=(24, 1))))
        found.append(replace(model.fit().effect, df=model.cautious_freedom()).p)
    assert np.mean(np.array(found) < 0.05) == pytest.approx(0.05, abs=0.005)
