"""How well two measurements of the same things agree, and how many people a trial needs."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats
from carotidmap.statistics.pointwise import ALPHA, ratio

POWER = 0.8
_Z = special.ndtri(1 - ALPHA / 2)


@dataclass(frozen=True)
class Agreement:
    """Of a second measurement with a first, in their unit unless stated."""

    pairs: int
    bias: float  # mean of second minus first
    lower_limit: float  # Bland and Altman's 95 % limits of agreement
    upper_limit: float
    cv: float  # %: root-mean-square SD within a pair, over the mean
    icc: float  # ICC(2,1): two-way, absolute agreement, single measurement


def agreement(first: Floats, second: Floats) -> Agreement:
    """Compare at least two pairs (n,) of finite measurements."""
    n, differences, means = len(first), second - first, (first + second) / 2
    bias, sd = differences.mean(), differences.std(ddof=1)
    between, occasions, error = 2 * means.var(ddof=1), n * bias**2 / 2, sd**2 / 2  # the three mean squares
    icc = ratio(between - error, between + error + 2 * (occasions - error) / n)
    cv = 100 * ratio(np.sqrt((differences**2).mean() / 2), means.mean())
    return Agreement(n, *map(float, (bias, bias - _Z * sd, bias + _Z * sd, cv, icc)))


def sample_size(difference: Floats, sd: Floats) -> Floats:
    """People in each of two arms for a t-test to find `difference` with 80 % power; NaN for no difference.

    The normal formula with Guenther's (1981) correction is at most one short; the noncentral t settles it.
    """
    size = ratio(np.abs(difference), sd)
    n = np.maximum(np.ceil(2 * ratio(_Z + special.ndtri(POWER), size) ** 2 + _Z**2 / 4), 2)
    missed = special.nctdtr(
        2 * n - 2, np.minimum(size * np.sqrt(n / 2), 30), special.stdtrit(2 * n - 2, 1 - ALPHA / 2)
    )
    return n + (missed > 1 - POWER)
