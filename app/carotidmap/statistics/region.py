"""The region that best separates two arms, learned and tested on different people."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, nanmean
from carotidmap.statistics.permutation import NOTHING_FOUND, canonical_order, null_models, shuffles, tail
from carotidmap.statistics.pointwise import ratio, weighted_mean
from carotidmap.statistics.regression import DesignMatrix, LinearModel

FOLDS = 5
BATCH = 64
FEWEST_IN_ARM = 4
SHARE_OF_PEAK = 2 / 3
"""A landmark belongs to the region if it separates the arms at least this well, compared with the best."""


@dataclass(frozen=True, eq=False)
class Separation:
    """How well a learned region tells apart people whom it has not seen."""

    region: Mask  # (N,) learned from everyone: for use in another study, never tested on this one
    values: Floats  # (n,) each person's adjusted mean over a region learned without them; NaN if they miss it
    sd: float  # of `values` within an arm
    p: float  # from repeating all the learning with the arms permuted


def _standard_scores(values: Floats) -> Floats:
    centred = values - nanmean(values)
    return np.nan_to_num(ratio(centred, np.sqrt(nanmean(centred**2)))).astype(np.float32)


def _learn(scores: Floats, treated: Floats) -> tuple[Mask, Floats]:
    """Regions (P, N) and their directions (P, 1) for labellings (P, n), adjusted for any covariates.

    The product rises with Student's t, and is small where few people reach.
    """
    separation = treated @ scores
    high, low = separation.max(1, keepdims=True), separation.min(1, keepdims=True)
    direction = np.where(high >= -low, np.float32(1), np.float32(-1))
    separation *= direction
    return separation > SHARE_OF_PEAK * np.maximum(high, -low), direction


def _held_out(adjusted: Floats, labels: Floats, areas: Floats) -> Floats:
    """(P, n) each person's mean over the region that the other folds give, in that region's direction."""
    amounts = np.nan_to_num(adjusted * areas).astype(np.float32)
    reached = (np.isfinite(adjusted) * areas).astype(np.float32)
    means = np.empty(labels.shape)
    for fold in range(FOLDS):
        unseen = np.arange(len(adjusted)) % FOLDS == fold
        scores, totals = _standard_scores(adjusted[~unseen]), np.vstack([amounts[unseen], reached[unseen]]).T
        for start in range(0, len(labels), BATCH):
            rows = slice(start, start + BATCH)
            regions, direction = _learn(scores, labels[rows, ~unseen])
            means[rows, unseen] = direction * ratio(*np.hsplit(regions.astype(np.float32) @ totals, 2))
    return means


def _p_value(held_out: Floats, orders: Ints, design: DesignMatrix, sds: Floats | None) -> float:
    """Each permutation's means (P, n) go back to the design's own rows, so that one fit scores them all."""
    seated = np.take_along_axis(held_out, np.argsort(orders), 1)
    null = LinearModel(seated.T, design).scores(sds=sds)
    return float(tail(null, null[0]))


def separate(values: Floats, design: DesignMatrix, areas: Floats, permutations: int = 2000) -> Separation:
    """Cross-validate the mean of `values` (n, N) over the region that best tells a design's two arms apart.

    The folds are blind to the arms. The learning and the test are both adjusted for the design's covariates.
    """
    people = canonical_order(values)
    values, design = values[people], design.of(people)
    model, orders = LinearModel(values, design), shuffles(design, permutations).orders
    labels = design.own_part[orders].astype(np.float32)
    p = 0.0
    for each, sds in null_models(model):
        p = max(p, _p_value(_held_out(each.adjusted, labels, areas), orders, design, sds))
        if p > NOTHING_FOUND:
            break
    (region,), (direction,) = _learn(_standard_scores(model.adjusted), labels[:1])
    own = LinearModel(direction * _held_out(model.adjusted, labels[:1], areas).T, design)
    fit, typical = own.fit(), weighted_mean(nanmean(values), areas * region)
    means = typical + fit.effect.value * design.columns[:, 0] + own.residuals[:, 0]
    return Separation(region, means[np.argsort(people)], float(fit.sd[0]), p)
