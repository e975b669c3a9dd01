"""Change with the noise taken out: the significant bumps of a `FocalSearch`, with intervals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats
from carotidmap.statistics.focal import WIDTH_SHARES, WIDTHS, FocalSearch
from carotidmap.statistics.map_model import FOCAL_ALPHA, Bump, MapModel
from carotidmap.statistics.pointwise import ALPHA

PLAQUE_WIDTH = 2.5
"""mm: the SD of the focal change that `detectable` is stated for, if the cells are fine enough for it."""
POWER = 0.8
WITNESS_GAIN = 1.12
"""What a witness adds to a score: between nothing and a quarter, by how the change is shared."""
HINT_P = 0.4
"""The estimate keeps part of a bump that is not significant, down to nothing at this corrected p-value."""
CURSE = 1.5
"""Scales the correction for selection, which was of the place and the width as well as the height."""


@dataclass(frozen=True, eq=False)
class FocalEstimate:
    """Maps (n,) on the cells, in the measure's unit, leaving out what the whole surface shares."""

    value: Floats  # zero away from the bumps
    lower: Floats  # the 95 % interval
    upper: Floats
    threshold: Floats  # the height at which a bump of `PLAQUE_WIDTH` there becomes significant
    detectable: Floats  # and at which it is found four times in five


def selection_bias(bump: Bump) -> float:
    """By how many SEs a bump's height is too large because only significant ones are reported.

    It is the mean of a normal variable beyond the threshold, less its true mean: the inverse Mills ratio.
    """
    margin = max(bump.margin, 0)
    return CURSE * float(np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi) / special.ndtr(margin))


def credence(bump: Bump) -> float:
    """How much of a bump the estimate keeps: all if it is significant."""
    return float(np.clip(np.log(HINT_P / max(bump.p, 1e-30)) / np.log(HINT_P / FOCAL_ALPHA), 0, 1))


def estimate_focal(search: FocalSearch) -> FocalEstimate:
    """Near a bump the interval is that of its fit; elsewhere, of a bump that might have been missed there."""
    model, modes, runner_up = search.model, search.model.modes, search.runner_up
    bumps = [*model.bumps, runner_up] if runner_up and runner_up.p < HINT_P else model.bumps
    design, covariance = model.fitting(bumps)
    fitted = covariance @ (design.T @ (model.data / model.variances))
    shapes = modes.synthesise(design[:, 1:])
    se = np.sqrt(np.maximum(np.sum((shapes @ covariance[1:, 1:]) * shapes, 1), 0))
    (value, corrected, nearness), start = np.zeros((3, len(se))), 0
    for bump in bumps:
        own = np.s_[start : start + bump.columns.shape[1]]
        shape = shapes[:, own] @ fitted[1:][own]
        value += shape
        corrected += shape * credence(bump) * (1 - selection_bias(bump) * bump.se / abs(bump.height))
        nearness = np.maximum(nearness, np.clip(4 * shapes[:, start], 0, 1))
        start = own.stop

    width = np.clip(PLAQUE_WIDTH / modes.pitch, WIDTHS[0], WIDTHS[2])
    (missed,), (first,) = model.scores([width], bumps), model.scores([width], [])
    quantile = replace(search.allowing(missed, 1), looks=0).critical(ALPHA)
    centre = corrected + (1 - nearness) * missed.heights
    margin = quantile * np.hypot(se, np.sqrt(1 - nearness) * first.se)
    cut = value - corrected  # what was taken off may have been too little, or not needed
    lower = np.minimum(centre - margin - np.abs(cut), corrected)
    upper = np.maximum(centre + margin + np.abs(cut), corrected)
    bar = search.allowing(first, 1)
    critical = bar.critical(FOCAL_ALPHA * WIDTH_SHARES[1])
    if search.witnessed:
        critical /= WITNESS_GAIN
    threshold = critical * search.judged_se(first)
    found_mostly = threshold + special.ndtri(POWER) * np.hypot(first.se, threshold * bar.doubt)
    maps = (corrected, lower, upper, threshold, found_mostly)
    return FocalEstimate(*(model.size * each for each in maps))


def point_sd(model: MapModel) -> Floats:
    """(n,) the SD of the error in each cell's measured value."""
    return model.size * np.sqrt(np.mean(model.variances))


def sum_sd(model: MapModel, weights: Floats) -> float:
    """The SD of the error in Σ weights × values, for weights (n,) on the cells."""
    coefficients = model.modes.analyse(weights * model.size / model.modes.weights)
    return float(np.sqrt(coefficients**2 @ model.variances))
