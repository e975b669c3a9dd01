"""The region that best separates two arms, learned and tested on different people."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Mask, known_mean
from carotidmap.statistics.permutation import canonical_order, shuffles, tail
from carotidmap.statistics.pointwise import ratio, weighted_mean
from carotidmap.statistics.regression import DesignMatrix

FOLDS = 5
FEWEST_IN_ARM = 4
SHARE_OF_PEAK = 2 / 3
"""A landmark belongs to the region if it separates the arms at least this well, compared with the best."""


@dataclass(frozen=True, eq=False)
class Separation:
    """How well a learned region tells apart people whom it has not seen."""

    region: Mask  # (N,) learned from everyone: for use in another study, never tested on this one
    values: Floats  # (n,) each person's mean over a region learned without them; NaN if they miss it
    p: float  # from repeating all the learning with the arms permuted


def _standard_scores(values: Floats) -> Floats:
    centred = values - known_mean(values)
    return np.nan_to_num(ratio(centred, np.sqrt(known_mean(centred**2)))).astype(np.float32)


def _learn(scores: Floats, treated: Floats) -> tuple[Mask, Floats]:
    """Regions (P, N) and their directions (P, 1) for labellings (P, n).

    The product rises with Student's t, and is small where few people reach.
    """
    separation = treated @ scores
    high, low = separation.max(1, keepdims=True), separation.min(1, keepdims=True)
    direction = np.where(high >= -low, np.float32(1), np.float32(-1))
    separation *= direction
    return separation > SHARE_OF_PEAK * np.maximum(high, -low), direction


def separate(values: Floats, treated: Mask, areas: Floats, permutations: int = 2000) -> Separation:
    """Cross-validate the mean of `values` (n, N) over the best region. The folds are blind to the arms."""
    people = canonical_order(values)
    values, treated = values[people], treated[people]
    labels = treated[shuffles(DesignMatrix.between(treated, np.empty((len(values), 0))), permutations).orders]
    labels = labels.astype(np.float32)
    typical = known_mean(values)
    amounts = np.nan_to_num((values - typical) * areas).astype(np.float32)
    reached = (np.isfinite(values) * areas).astype(np.float32)
    held_out = np.empty(labels.shape)
    for fold in range(FOLDS):
        unseen = np.arange(len(values)) % FOLDS == fold
        scores, totals = _standard_scores(values[~unseen]), np.vstack([amounts[unseen], reached[unseen]]).T
        for start in range(0, len(labels), 64):
            rows = slice(start, start + 64)
            regions, direction = _learn(scores, labels[rows, ~unseen])
            held_out[rows, unseen] = direction * ratio(*np.hsplit(regions.astype(np.float32) @ totals, 2))
    gaps = weighted_mean(held_out, labels) - weighted_mean(held_out, 1 - labels)
    null = np.nan_to_num(ratio(gaps, np.nan_to_num(held_out).std(1)))
    (region,), (direction,) = _learn(_standard_scores(values), labels[:1])
    means = direction * held_out[0] + weighted_mean(typical, areas * region)
    return Separation(region, means[np.argsort(people)], float(tail(null, null[0])))
