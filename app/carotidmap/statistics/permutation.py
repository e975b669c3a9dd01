"""Family-wise corrected p-values, from permutations of whole people."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import in_threads
from carotidmap.statistics.clusters import tfce
from carotidmap.statistics.regression import DesignMatrix, LinearModel, RegressionFit

TIE = 1e-5
"""Relative difference below which two statistics count as equal."""
BATCH_NUMBERS = 2**22
"""About the most numbers in one array of a batch of permutations."""
NOTHING_FOUND = 0.2
"""A second way of permuting can only raise p-values, so it is spared if none is below this."""
ALIKE = 1.1
"""The ratio of two arms' SDs below which it makes no difference to a test."""


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Rearrangements of a design's n rows. The first leaves them as they are."""

    orders: Ints  # (P, n)
    signs: Floats  # (P, n)
    exact: bool  # these are all that there are


def shuffles(design: DesignMatrix, most: int, seed: int = 0) -> Shuffles:
    """Every distinct rearrangement if there are at most `most`; otherwise that many, at random."""
    n, k = design.columns.shape
    random, places = np.random.default_rng(seed), np.arange(n)
    if design.signs:
        exact = 2 ** (n - 1) <= most  # flipping every sign changes no two-sided statistic
        flips = (
            np.arange(2 ** (n - 1))[:, None] >> places & 1 if exact else random.integers(2, size=(most, n))
        )
        flips[0] = 0
        return Shuffles(np.broadcast_to(places, flips.shape), 1 - 2 * flips.astype(np.int8), exact)
    first = design.arms[0]
    if len(design.arms) == k == 2 and math.comb(n, int(first.sum())) <= most:
        by_arm = np.concatenate([places[first], places[~first]])
        chosen = itertools.combinations(by_arm.tolist(), int(first.sum()))
        seats = np.array([[*some, *(i for i in by_arm if i not in some)] for some in chosen])
        orders, exact = by_arm[np.argsort(seats)], True
    elif exact := math.factorial(n) <= most:
        orders = np.array(list(itertools.permutations(range(n))))
    else:
        orders = np.vstack([places, random.permuted(np.tile(places, (most - 1, 1)), axis=1)])
    return Shuffles(orders, np.ones(orders.shape, np.int8), exact)


def canonical_order(values: Floats) -> Ints:
    """An order of people (n, N) that depends on their data alone, so that names never change a result."""
    return np.argsort(np.nansum(np.square(values, dtype=float), axis=1), kind="stable")


def tail(null: Floats, observed: Floats) -> Floats:
    """The share of `null` (P,), which includes the observed arrangement, that reaches each observed value."""
    return (len(null) - np.searchsorted(np.sort(null), observed - TIE * np.abs(observed))) / len(null)


def null_models(model: LinearModel) -> Iterator[tuple[LinearModel, Floats | None]]:
    """The data to permute, with the `sds` for their `scores`. A finding has to hold in each.

    Permuting the data as they are is exact if the arms differ in nothing, however skewed the values. It
    gives false findings if one arm only varies more, so two arms are also permuted with that taken out.
    """
    yield model, None
    if len(model.design.arms) == 2 and (sds := model.arm_sds()).max() > ALIKE * sds.min():
        yield LinearModel(model.equalised(sds), model.design), sds


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """Arrays are (N,)."""

    fit: RegressionFit
    p: Floats  # family-wise corrected and two-sided; NaN where the landmark cannot be tested
    permutations: int = 0
    exact: bool = False
    smallest_p: float = math.nan  # that any data could give with these people


def permutation_test(
    values: Floats,
    design: DesignMatrix,
    adjacency: sparse.csr_array,
    areas: Floats,
    permutations: int = 2000,
    monitor: Monitor | None = None,
) -> PermutationTest:
    """Compare each landmark's enhanced z with the largest on the whole map under every permutation.

    `values` (n, N) has one row for each person, NaN where missing; a person's gaps move with them.
    """
    people = canonical_order(values)
    design = design.of(people)
    model = LinearModel(values[people], design)
    fit = model.fit()
    if not fit.testable.any():
        return PermutationTest(fit, np.full(len(areas), np.nan))
    plan, p = shuffles(design, permutations), np.where(fit.testable, 0.0, np.nan)
    for each, sds in null_models(model):
        p = np.maximum(p, _corrected_p(each, sds, plan, adjacency, areas, monitor or Monitor()))
        if np.nanmin(p) > NOTHING_FOUND:
            break
    if design.is_slope and np.nanmin(p) <= NOTHING_FOUND:
        # Flipping the residuals' signs leaves each person their own spread, which may follow the covariate.
        flips = shuffles(replace(design, signs=True), permutations)
        p = np.maximum(p, _corrected_p(model, None, flips, adjacency, areas, monitor or Monitor()))
    mirrored = plan.exact and len(design.arms) == 2 and 2 * design.arms[0].sum() == len(values)
    return PermutationTest(fit, p, len(plan.orders), plan.exact, (1 + mirrored) / len(plan.orders))


def _corrected_p(
    model: LinearModel,
    sds: Floats | None,
    plan: Shuffles,
    adjacency: sparse.csr_array,
    areas: Floats,
    monitor: Monitor,
) -> Floats:
    def enhanced(part: slice) -> Floats:
        return tfce(model.scores(plan.orders[part], plan.signs[part], sds), adjacency, areas)

    # Batches are large enough for BLAS, and shrink as covariates and landmarks make each fit larger.
    people, columns = model.design.columns.shape
    step = int(np.clip(BATCH_NUMBERS // (columns**2 * len(areas)), 1, np.clip(people // 8, 8, 32)))
    parts = [slice(start, start + step) for start in range(0, len(plan.orders), step)]
    with threadpool_limits(1, "blas"):
        null = in_threads(lambda part: enhanced(part).max(1), parts, "Permuting", monitor, len(parts))
    return tail(np.concatenate(null), enhanced(slice(1))[0])
