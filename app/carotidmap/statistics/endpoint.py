"""The effect on one number for each person, with an interval that holds when variances differ."""

from dataclasses import dataclass, replace

import numpy as np

from carotidmap.core.arrays import Floats, Mask
from carotidmap.statistics.pointwise import Estimate, ratio
from carotidmap.statistics.regression import DesignMatrix, LinearModel

NEGLIGIBLE = 1e-8
"""The share of a column or a residual that rounding alone can leave."""
EXACT = 1e-5
"""Of the largest outcome: a residual SD that is no larger is rounding error."""


@dataclass(frozen=True, eq=False)
class Effect:
    """What a model of one endpoint gives."""

    estimate: Estimate  # of one number
    sd: float  # of the outcome between people, once the model's terms are taken out
    people: Mask  # (n,) those who count


def single_effect(outcome: Floats, design: DesignMatrix) -> Effect:
    """Least squares on one outcome (n,) for each person, which is NaN where it is missing.

    Two arms each have their own variance, as in Welch's test. For a slope, each person has. A model
    that fits exactly, as when nobody has any of a component at follow-up, has no error to give an interval.
    """
    known = np.isfinite(outcome)
    design = design.of(known)
    model = LinearModel(outcome[known, None], design)
    fit = model.fit()
    estimate = fit.effect[0]
    if fit.sd[0] <= max(EXACT * np.abs(outcome[known]).max(initial=0), NEGLIGIBLE):
        return Effect(replace(estimate, se=estimate.se * np.nan), 0.0, known)
    if design.is_slope and np.isfinite(estimate.se):
        estimate = _robust(estimate.value, design, model.residuals[:, 0])
    elif np.isfinite(estimate.se):
        estimate = replace(estimate, df=model.cautious_freedom()[0])
    return Effect(estimate, float(fit.sd[0]), known)


def _robust(slope: Floats, design: DesignMatrix, residuals: Floats) -> Estimate:
    """With the HC2 standard error, and Bell and McCaffrey's (2002) degrees of freedom."""
    solver = np.linalg.pinv(design.columns, rtol=NEGLIGIBLE)
    remainder = np.eye(len(residuals)) - design.columns @ solver
    weights = solver[0] / np.sqrt(np.maximum(np.diag(remainder), NEGLIGIBLE))
    expected = weights[:, None] * remainder * weights
    df = ratio(np.trace(expected) ** 2, (expected**2).sum())
    return Estimate(slope, np.linalg.norm(weights * residuals, axis=0), df)


def holm(p: Floats) -> Floats:
    """Holm's (1979) correction of p-values (K,) for their number. A missing one counts, and stays so."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)
