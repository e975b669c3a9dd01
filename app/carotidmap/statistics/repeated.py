"""A model for repeated measures (MMRM), in which someone who missed a visit counts with their other visits.

Each later visit has its own mean and its own slope on every covariate. A person's visits have an unstructured
covariance, estimated by regressing each visit on the ones before it (Anderson 1957; Pourahmadi 1999). That
needs no iteration, so it cannot fail to converge. The effect is then found by generalised least squares.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from carotidmap.core.arrays import Floats, Mask, nanmean
from carotidmap.statistics.endpoint import NEGLIGIBLE, Effect
from carotidmap.statistics.pointwise import Estimate, ratio, slope_weights
from carotidmap.statistics.regression import DesignMatrix

SPARE_PEOPLE = 3
"""How many more people than coefficients a visit needs, for its variance to be estimated."""
MOST_STRETCH = 4
"""A change over a much shorter time than its visit's usual one is mostly error, and counts as missed."""
PEOPLE_PER_LAG = 5
"""Spare people needed for each earlier visit that a visit is regressed on, beyond the first."""


def usable_visits(changes: Floats, design: DesignMatrix) -> Mask:
    """Which of the T visits of `changes` (n, T) have enough people to be modelled, and some variation."""
    seen = np.isfinite(changes)
    enough = seen.sum(0) >= design.columns.shape[1] + SPARE_PEOPLE
    varied = np.fmax.reduce(changes, initial=-np.inf) > np.fmin.reduce(changes, initial=np.inf)
    return enough & varied & (design.arms.astype(int) @ seen >= 2).all(0)


def effect_at(visit: int, changes: Floats, design: DesignMatrix, simple: Effect) -> Effect:
    """The design's effect at one of the T visits of `changes` (n, T) from baseline, NaN where missed.

    `simple` is the analysis of those who came to that visit. It lends its SD and degrees of freedom.
    """
    return _fit(changes, np.eye(changes.shape[1])[visit], design, simple)


def effect_a_year(years: Floats, changes: Floats, design: DesignMatrix, simple: Effect) -> Effect:
    """The design's effect on the slope of `changes` (n, T) from baseline against `years` (n, T) since then.

    It is the least-squares slope through the effects at the visits, each change being scaled to its visit's
    mean time. Letting the estimated covariance weigh the visits instead gives too narrow an interval.
    `simple` is the analysis of each person's own slope. It lends its SD and degrees of freedom.
    """
    times = nanmean(np.where(np.isfinite(changes), years, np.nan))
    scaled = changes * ratio(times, np.where(years * MOST_STRETCH >= times, years, np.nan))
    if not usable_visits(scaled, design).all():
        return simple
    weights = slope_weights(np.append(0, times), np.ones((len(times) + 1, 1), bool))[1:, 0]
    return _fit(scaled, weights, design, simple)


def _by_visit(columns: Floats, visits: int) -> Floats:
    """(n, T, T·k) from (n, k): a coefficient of its own for each column at each visit."""
    return np.einsum("tu,nk->ntuk", np.eye(visits), columns).reshape(
        len(columns), visits, visits * columns.shape[1]
    )


def _independent(columns: Floats) -> Mask:
    """Which columns (m, k) are not combinations of those before them."""
    basis, kept = columns[:, :0], []
    for column in columns.T:
        rest = column - basis @ (column @ basis)
        kept.append(np.linalg.norm(rest) > NEGLIGIBLE * np.linalg.norm(column))
        if kept[-1]:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return np.array(kept, bool)


class _Fit(NamedTuple):
    coefficients: Floats  # (k,)
    residuals: Floats  # (m,)
    inverse: Floats  # (k, k) of the columns' Gram matrix


def _least_squares(outcome: Floats, columns: Floats) -> _Fit:
    """On independent columns (m, k)."""
    pseudoinverse = np.linalg.pinv(columns)
    coefficients = pseudoinverse @ outcome
    return _Fit(coefficients, outcome - columns @ coefficients, pseudoinverse @ pseudoinverse.T)


def _covariance(changes: Floats, columns: Floats) -> Floats:
    """(T, T) between the visits of one person, given the design's columns (n, k)."""
    seen, size = np.isfinite(changes), changes.shape[1]
    slopes, variances = np.zeros((size, size)), np.empty(size)
    for visit in range(size):
        earlier, who = list[int](), seen[:, visit]
        for other in reversed(range(visit)):
            spare = (who & seen[:, other]).sum() - columns.shape[1] - SPARE_PEOPLE
            if spare >= PEOPLE_PER_LAG * len(earlier):
                earlier, who = [*earlier, other], who & seen[:, other]
        terms = np.column_stack([columns[who], changes[who][:, earlier]])
        kept, coefficients = _independent(terms), np.zeros(terms.shape[1])
        fit = _least_squares(changes[who, visit], terms[:, kept])
        coefficients[kept] = fit.coefficients
        slopes[visit, earlier] = coefficients[columns.shape[1] :]
        variance = fit.residuals @ fit.residuals / (who.sum() - kept.sum())
        variances[visit] = max(variance, NEGLIGIBLE * np.nanvar(changes[:, visit]))
    carried = np.linalg.inv(np.eye(size) - slopes)
    return carried * variances @ carried.T


def _fit(changes: Floats, weights: Floats, design: DesignMatrix, simple: Effect) -> Effect:
    """Generalised least squares for the sum of the design's effects at the visits, with `weights` (T,)."""
    # These columns span the effects at all the visits, and only the last one's coefficient moves that sum.
    effects = np.column_stack([null_space(weights[None]), weights / (weights @ weights)])
    others = _by_visit(design.columns[:, 1:], len(weights))
    columns = np.dstack([others, design.columns[:, :1, None] * effects])
    seen = np.isfinite(changes)
    both = seen[:, :, None] & seen[:, None]
    own = np.where(both, _covariance(changes, design.columns), np.eye(changes.shape[1]))
    whitening = np.linalg.inv(np.linalg.cholesky(own)) * both
    rows = whitening @ columns
    kept = _independent(rows[seen])
    if not kept[-1]:
        return simple
    rows, residuals = rows[..., kept], np.zeros(changes.shape)
    fit = _least_squares((whitening @ np.nan_to_num(changes)[..., None])[seen, 0], rows[seen])
    residuals[seen] = fit.residuals
    se = np.sqrt(_variance(rows, residuals, both, fit.inverse, design))
    return Effect(Estimate(fit.coefficients[-1], se, simple.estimate.df), simple.sd, np.asarray(seen.any(1)))


def _variance(rows: Floats, residuals: Floats, both: Mask, inverse: Floats, design: DesignMatrix) -> Floats:
    """The sandwich variance of the last coefficient, which holds even if the covariance is wrong.

    Residuals (n, T) are corrected for leverage (Bell and McCaffrey 2002). Their covariance is pooled within
    each arm (Pan 2001); for a slope, each person keeps their own.
    """
    left, vectors = np.linalg.eigh(np.eye(rows.shape[1]) - rows @ inverse @ rows.mT)
    inflated = vectors / np.sqrt(np.maximum(left, NEGLIGIBLE))[:, None] @ vectors.mT @ residuals[..., None]
    products = inflated * inflated.mT * both
    if not design.is_slope:
        for arm in design.arms:
            products[arm] = products[arm].sum(0) / np.maximum(both[arm].sum(0), 1)
    weights = rows @ inverse[-1]
    return np.abs(np.einsum("nt,ntu,nu->", weights, products, weights))
