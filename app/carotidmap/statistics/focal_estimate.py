"""Change with the noise taken out: the significant bumps of a `FocalModel`, with intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats
from carotidmap.statistics.focal import WIDTH_SHARES, WIDTHS, Bump, FocalModel, critical_score
from carotidmap.statistics.pointwise import ALPHA

PLAQUE_WIDTH = 2.5
"""mm: the SD of the focal change that `detectable` is stated for, if the cells are fine enough for it."""
POWER = 0.8
CURSE = 1.2
"""Scales the correction for selection, which was of the place and the width as well as the height."""


@dataclass(frozen=True, eq=False)
class FocalEstimate:
    """Maps (n,) on the cells, in the measure's unit, leaving out what the whole surface shares."""

    value: Floats  # zero away from the significant bumps
    lower: Floats  # the 95 % interval
    upper: Floats
    threshold: Floats  # the height at which a bump of `PLAQUE_WIDTH` there becomes significant
    detectable: Floats  # and at which it is found four times in five
    offset: float  # what the whole surface shares
    offset_se: float


def selection_bias(bump: Bump) -> float:
    """By how many SEs a bump's height is too large because only significant ones are reported.

    It is the mean of a normal variable beyond the threshold, less its true mean (Zhong and Prentice 2008).
    """
    margin = abs(bump.height) / bump.se - bump.critical
    return CURSE * float(
        np.exp(-(max(margin, 0) ** 2) / 2) / np.sqrt(2 * np.pi) / special.ndtr(max(margin, 0))
    )


def estimate_focal(model: FocalModel) -> FocalEstimate:
    """Near a bump the interval is that of its fit; elsewhere, of a bump that might have been missed there."""
    modes = model.modes
    design, covariance = model.fitting(model.bumps)
    fitted = covariance @ (design.T @ (model.data / model.variances))
    shapes = modes.synthesise(design[:, 1:])
    se = np.sqrt(np.maximum(np.sum((shapes @ covariance[1:, 1:]) * shapes, 1), 0))
    (value, corrected, nearness), start = np.zeros((3, len(se))), 0
    for bump in model.bumps:
        own = np.s_[start : start + bump.columns.shape[1]]
        shape = shapes[:, own] @ fitted[1:][own]
        value += shape
        corrected += shape * (1 - selection_bias(bump) * bump.se / abs(bump.height))
        nearness = np.maximum(nearness, np.clip(2 * shapes[:, start], 0, 1))
        start = own.stop

    width = np.clip(PLAQUE_WIDTH / modes.pitch, WIDTHS[0], WIDTHS[2])
    (missed,), (first,) = model.scores([width], model.bumps), model.scores([width], [])
    quantile = -special.stdtrit(missed.freedom, ALPHA / 2)
    centre = nearness * corrected + (1 - nearness) * (corrected + missed.heights)
    margin = quantile * (nearness * se + (1 - nearness) * np.hypot(se, first.se))
    doubt = value - corrected  # the correction may itself be too small, or not needed
    lower = np.minimum(centre - margin - np.abs(doubt), corrected)
    upper = np.maximum(centre + margin + np.abs(doubt), corrected)
    critical = critical_score(first, max(WIDTH_SHARES))
    found_mostly = critical + special.ndtri(POWER) * np.sqrt(1 + critical**2 / (2 * first.freedom))
    return FocalEstimate(
        *(
            model.size * each
            for each in (corrected, lower, upper, critical * first.se, found_mostly * first.se)
        ),
        offset=float(fitted[0]),
        offset_se=float(np.sqrt(covariance[0, 0])),
    )


def point_sd(model: FocalModel) -> Floats:
    """(n,) the SD of the error in each cell's measured value."""
    return model.size * np.sqrt(np.mean(model.variances))


def sum_sd(model: FocalModel, weights: Floats) -> float:
    """The SD of the error in Σ weights × values, for weights (n,) on the cells."""
    coefficients = model.modes.analyse(weights * model.size / model.modes.weights)
    return float(np.sqrt(coefficients**2 @ model.variances))
