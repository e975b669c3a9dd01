"""Tests at each landmark from known standard errors (Chen and Chiu 2016, Eq. 14 to 21)."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats, Mask, nanmean

ALPHA = 0.05
"""The level of every test; intervals cover 1 − ALPHA."""


def ratio(above: Floats, below: Floats) -> Floats:
    """above / below; NaN, with no warning, unless `below` is positive."""
    return above / np.where(below > 0, below, np.nan)


@cache
def _critical_table() -> tuple[Floats, Floats]:
    inverse = np.linspace(0, 1, 1025)
    return inverse, np.log(special.stdtrit(1 / np.maximum(inverse, 1e-12), 1 - ALPHA / 2))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Values with their standard errors and degrees of freedom, all of one shape. NaN is unknown."""

    value: Floats
    se: Floats
    df: Floats  # infinite where the variance is taken as known

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate(self.value[index], self.se[index], self.df[index])

    @property
    def t(self) -> Floats:
        """Eq. 16 and 19."""
        return ratio(self.value, self.se)

    @cached_property
    def p(self) -> Floats:
        """Two-sided and uncorrected."""
        return 2 * special.stdtr(self.df, -np.abs(self.t))

    @property
    def z(self) -> Floats:
        """The normal deviate with the tail area of t, by Hill's (1970) series: 100 times as fast as exact."""
        t, df = self.t.astype(np.float32), np.minimum(self.df, 1e6).astype(np.float32)
        a = df - 0.5
        b, y = 48 * a * a, a * np.log1p(t * t / df)
        series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
        return np.copysign((series / b + 1) * np.sqrt(y), t)

    @property
    def margin(self) -> Floats:
        """Half the width of the confidence interval."""
        return self.se * np.exp(np.interp(1 / self.df, *_critical_table()))

    def widened(self, sd: float) -> "Estimate":
        """With an independent error of known SD added to each value."""
        variance = self.se**2 + sd**2
        return Estimate(self.value, np.sqrt(variance), _freedom(variance, self.se**4 / self.df))


def stack(estimates: list[Estimate]) -> Estimate:
    """Join estimates along a new first axis."""
    return Estimate(*(np.stack([getattr(e, name) for e in estimates]) for name in ("value", "se", "df")))


def _freedom(variance: Floats, squares: Floats) -> Floats:
    """Welch-Satterthwaite degrees of freedom: (Σ SE²)² / Σ (SE⁴ / ν)."""
    return np.where(squares == 0, np.inf, ratio(variance**2, squares))


def combine(parts: Estimate, weights: Floats) -> Estimate:
    """Weighted sum of independent estimates (K, N), with weights (K, 1) or (K, N).

    Weights (−1, 1) give Eq. 14, 15 and 17; weights 1/K give Eq. 18, 20 and 21.
    A part with no weight may be unknown; where no part has any, the sum is unknown.
    """
    used = np.broadcast_to(weights != 0, parts.value.shape)
    variances = np.where(used, weights * parts.se, 0) ** 2
    value = np.where(used.any(0), np.where(used, weights * parts.value, 0).sum(0), np.nan)
    variance = np.where(np.isfinite(value), variances.sum(0), np.nan)
    squares = np.where(used, variances**2 / parts.df, 0).sum(0)
    return Estimate(value, np.sqrt(variance), _freedom(variance, squares))


def mean_weights(known: Mask) -> Floats:
    """(K, N) weights that average the known parts."""
    return known / np.maximum(known.sum(0), 1)


def slope_weights(times: Floats, known: Mask) -> Floats:
    """(K, N) weights that give the least-squares slope of the known parts against `times` (K,)."""
    times = np.where(known, times[:, None], np.nan)
    centred = np.nan_to_num(times - nanmean(times))
    return np.nan_to_num(ratio(centred, (centred**2).sum(0)))


def fdr_mask(p: Floats) -> Mask:
    """Which p-values (N,) pass the Benjamini-Hochberg rule at rate ALPHA. NaN is not a test."""
    from scipy.stats import false_discovery_control  # a quarter of a second to import

    tested = np.isfinite(p)
    passed = np.zeros(p.shape, bool)
    if tested.any():
        passed[tested] = false_discovery_control(p[tested]) <= ALPHA
    return passed


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """Mean of the finite values along the last axis; NaN where they have no weight."""
    known = np.isfinite(values)
    return ratio((np.where(known, values, 0) * weights).sum(-1), (known * weights).sum(-1))
