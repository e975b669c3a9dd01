import numpy as np
import pytest
from scipy import sparse, stats

from carotidmap.statistics.permutation import permutation_test, shuffles
from carotidmap.statistics.regression import DesignMatrix

CHAIN = sparse.csr_array(sparse.eye(30, k=1) + sparse.eye(30, k=-1))


def designs(n, random):
    treated, covariates = np.arange(n) % 2 == 0, random.normal(size=(n, 1))
    return {
        "zero": DesignMatrix.against_zero(covariates[:, :0]),
        "arms": DesignMatrix.between(treated, covariates[:, :0]),
        "adjusted": DesignMatrix.between(treated, covariates + treated[:, None]),
        "association": DesignMatrix.association(random.normal(size=n), covariates),
    }


def run(values, design, permutations=2000):
    size = values.shape[1]
    return permutation_test(values, design, CHAIN[:size, :size], np.ones(size), permutations)


def test_one_landmark_gives_scipys_exact_p():
    random = np.random.default_rng(0)
    values, made = random.normal(0.6, 1, 10), designs(10, random)
    flipped = stats.permutation_test((values,), np.mean, permutation_type="samples")
    assert run(values[:, None], made["zero"]).p == pytest.approx(flipped.pvalue)

    def size_of_welch(first, second, axis):
        return -stats.ttest_ind(first, second, axis=axis, equal_var=False).pvalue

    relabelled = stats.permutation_test((values[::2], values[1::2]), size_of_welch, alternative="greater")
    assert run(values[:, None], made["arms"]).p == pytest.approx(relabelled.pvalue)


@pytest.mark.parametrize(("name", "n", "count"), [("zero", 7, 64), ("arms", 7, 35), ("association", 6, 720)])
def test_few_permutations_are_all_used_once(name, n, count):
    design = designs(n, np.random.default_rng(0))[name]
    plan = shuffles(design, 2000)
    columns = design.columns[plan.orders, 0] * plan.signs
    assert plan.exact
    assert len(np.unique(columns, axis=0)) == len(columns) == count
    np.testing.assert_array_equal(columns[0], design.columns[:, 0])


@pytest.mark.parametrize("name", ["zero", "arms", "adjusted", "association"])
def test_null_data_with_gaps_keeps_its_level(name):
    random, alarms = np.random.default_rng(1), 0
    for _ in range(100):
        design = designs(14, random)[name]
        values = random.normal(size=(14, 30)) * random.uniform(0.5, 2, (14, 1))
        values += 3 * design.columns[:, 2:].sum(1, keepdims=True)
        values[np.arange(30) > random.uniform(15, 45, (14, 1))] = np.nan
        alarms += np.nanmin(run(values, design, 40).p) <= 0.05
    assert alarms <= stats.binom.ppf(0.995, 100, 0.05)


def test_neither_the_order_of_people_nor_the_sign_matters():
    random = np.random.default_rng(2)
    values, order = random.normal(0.4, 1, (20, 30)), random.permutation(20)
    for design in designs(20, random).values():
        reordered = DesignMatrix(design.columns[order], design.arms[:, order], design.signs)
        np.testing.assert_array_equal(run(values, design, 200).p, run(-values[order], reordered, 200).p)


def test_people_who_agree_exactly_are_still_tested():
    values = np.tile([0.5, 0.0], (8, 1))
    np.testing.assert_array_equal(run(values, DesignMatrix.against_zero(values[:, :0])).p, [1 / 128, 1])
