"""The error of a change map, learned from the map: how large it is at each scale and in each place.

The error is a local size times a field that is alike everywhere. The logarithms of that field's spectrum
and of the local size are each linear in a few coefficients, so no form of correlation is assumed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.statistics.surface_modes import SurfaceModes

KNOTS = np.array([0.0, 0.35, 0.65, 1.0, 1.45, 2.1, 3.2])
"""Wavenumbers, in radians a pitch, between which the spectrum's logarithm is straight."""
USUAL_FALL = np.array([0.7, 1.1, 1.2, 1.2, 1.2, 1.2])
"""By how much that logarithm falls from each knot to the next, before any data are seen."""
FALL_SD, FALL_CORRELATION = 0.5, 0.6
"""How far the falls may differ from those, and how alike neighbouring ones do."""
LEVEL_SD = 30.0
"""Nothing is assumed about the error's size."""
OVERDISPERSION = 1.5
"""Coefficients are neither quite independent nor Gaussian, so each counts as less than one observation."""
BETWEEN_LEVEL_SD, BETWEEN_FALL_SD = 0.4, 0.2
"""The least by which the log spectra of two maps of one study are taken to differ."""
PATCH_WIDTH, PATCH_SD, PATCH_MODES = 2.5, 0.15, 40
"""Variation in the log variance that no covariate explains: its width in pitches, its SD, and its basis."""
LEAST_SIZE, MOST_SIZE = 0.85, 3.0
"""Limits on the local size. Beyond the second, it is likelier that a change has sharp edges."""


@dataclass(frozen=True, eq=False)
class Belief:
    """A Gaussian distribution of K coefficients."""

    mean: Floats  # (K,)
    covariance: Floats  # (K, K)


@dataclass(frozen=True, eq=False)
class Covariate:
    """Something about each place that may go with the error there."""

    values: Floats  # (n,)
    effect: float  # on the log variance for each unit, as expected beforehand
    doubt: float  # the SD of that expectation


@dataclass(frozen=True, eq=False)
class Foreknown:
    """What is known of a map's error without looking at the map."""

    covariates: Sequence[Covariate]
    least_sd: float  # a floor on its SD at a typical cell, below which a difference is the mapping's own
    least_size: Floats  # (n,) that floor in each cell, over `least_sd`


def _spectrum_covariance(level_sd: float, fall_sd: float) -> Floats:
    steps = np.arange(len(USUAL_FALL))
    falls = fall_sd**2 * FALL_CORRELATION ** np.abs(steps[:, None] - steps)
    summing = np.tri(len(KNOTS), len(steps), -1)
    summing -= summing[2]  # the level is that of the wavenumbers where a plaque shows best
    return level_sd**2 + summing @ falls @ summing.T


UNINFORMED = Belief(-np.cumsum([0, *USUAL_FALL]), _spectrum_covariance(LEVEL_SD, FALL_SD))
"""The log spectrum at the knots, for a map with nothing to borrow from."""


def borrowed(others: Sequence[Belief]) -> Belief:
    """What the log spectra of other maps, made in the same way, say of the next one."""
    if not others:
        return UNINFORMED
    means, unsure = np.array([each.mean for each in others]), np.mean([e.covariance for e in others], 0)
    centre, count = np.median(means, 0), len(others)
    between = _spectrum_covariance(BETWEEN_LEVEL_SD, BETWEEN_FALL_SD)
    between = between + (means - centre).T @ (means - centre) / count
    return Belief(centre, between * (1 + 1 / count) + unsure / count)


def knot_weights(modes: SurfaceModes) -> Floats:
    """(n, K) from the log spectrum at the knots to that of each mode."""
    return np.column_stack([np.interp(modes.wavenumbers, KNOTS, row) for row in np.eye(len(KNOTS))])


def fit_variances(squares: Floats, freedom: Floats, design: Floats, prior: Belief, start: Floats) -> Belief:
    """Coefficients b such that the squares (n,), with `freedom` (n,) each, have variance exp(design @ b)."""
    precision, found = np.linalg.inv(prior.covariance), start
    for _ in range(12):
        observed = squares * np.exp(-design @ found)
        curvature = (design.T * np.maximum(observed, freedom / 2)) @ design / (2 * OVERDISPERSION) + precision
        slope = design.T @ (observed - freedom) / (2 * OVERDISPERSION) - precision @ (found - prior.mean)
        step = np.linalg.solve(curvature, slope)
        found = found + step / max(np.abs(step).max() / 2, 1)
        if np.abs(step).max() < 0.03:
            break
    return Belief(found, np.linalg.inv((design.T * freedom) @ design / (2 * OVERDISPERSION) + precision))


def local_size(modes: SurfaceModes, covariates: Sequence[Covariate], whitened: Floats | None) -> Floats:
    """(n,) the error's SD in each cell against the typical cell's.

    `whitened` (n,) is the squared residual, its spectrum made flat and its size left uneven; without it the
    covariates have their expected effects. A smooth change leaves it alone, so cannot raise its own bar.
    """
    count = min(PATCH_MODES, len(modes.weights))
    patches = modes.functions[:, 1:count] * modes.blur(PATCH_WIDTH)[1:count]
    patches /= max(np.sqrt(np.mean(np.sum(patches**2, 1))), 1e-3)
    design = np.column_stack([np.ones(len(patches)), *(each.values for each in covariates), patches])
    found = np.array([0, *(each.effect for each in covariates), *np.zeros(count - 1)])
    if whitened is not None:
        doubts = np.array([LEVEL_SD, *(each.doubt for each in covariates), *np.full(count - 1, PATCH_SD)])
        prior = Belief(found, np.diag(doubts**2))
        found = fit_variances(whitened[0], whitened[1], design, prior, found).mean
    logs = design @ found
    return np.clip(np.exp((logs - np.median(logs)) / 2), LEAST_SIZE, MOST_SIZE)
