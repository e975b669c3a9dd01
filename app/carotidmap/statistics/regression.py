"""One linear model fitted at every landmark, to the people who reach it, for many orderings at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.statistics.pointwise import Estimate, ratio

FEWEST = 6
"""People that a landmark needs to be tested, shared equally between the arms. Fewer give wild t-values."""
MOST_SD_RATIO = 10.0
"""Between arms. It bounds the estimate where one arm's people agree exactly."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The effect of the first column is estimated, adjusted for the others."""

    columns: Floats  # (n, k)
    arms: Mask  # (G, n) the people who share a variance: everyone, or each of two arms
    signs: bool = False  # the null hypothesis lets signs flip; otherwise it lets people change places

    @classmethod
    def against_zero(cls, covariates: Floats) -> "DesignMatrix":
        """The mean, at the mean of the covariates (n, c)."""
        ones = np.ones(len(covariates))
        return cls(np.column_stack([ones, _standardised(covariates)]), ones[None] > 0, signs=True)

    @classmethod
    def association(cls, predictor: Floats, covariates: Floats) -> "DesignMatrix":
        """The least-squares slope on a predictor (n,)."""
        ones = np.ones(len(predictor))
        centred = predictor - predictor.sum() / max(len(predictor), 1)
        return cls(np.column_stack([centred, ones, _standardised(covariates)]), ones[None] > 0)

    @classmethod
    def between(cls, treated: Mask, covariates: Floats) -> "DesignMatrix":
        """The treated minus the rest, each with its own variance: Welch's t if there is no covariate."""
        return cls(cls.association(treated.astype(float), covariates).columns, np.stack([~treated, treated]))

    def of(self, people: Ints | Mask) -> "DesignMatrix":
        """The rows of some people."""
        return DesignMatrix(self.columns[people], self.arms[:, people], self.signs)

    @property
    def is_slope(self) -> bool:
        """Whether this is an `association`."""
        return len(self.arms) == 1 and not self.signs

    @property
    def own_part(self) -> Floats:
        """(n,) the part of the first column that the others do not explain."""
        first, others = self.columns[:, 0], self.columns[:, 1:]
        return first - others @ np.linalg.lstsq(others, first)[0]


def _standardised(columns: Floats) -> Floats:
    if not len(columns):
        return columns
    varied = columns[:, np.ptp(columns, axis=0) > 0]
    return (varied - varied.mean(0)) / varied.std(0)


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """Arrays over landmarks, or over orderings and landmarks."""

    effect: Estimate
    sd: Floats  # of the residuals, pooled over the arms
    testable: Mask  # enough people reach the landmark


def _inverse(gram: Floats) -> Floats:
    """Invert symmetric matrices (k, k, ...) by sweeping; a column that later ones explain gets zeros."""
    swept = gram.copy()
    for j in reversed(range(len(gram))):
        pivot = swept[j, j]
        scale = np.divide(1, pivot, out=np.zeros_like(pivot), where=pivot > 1e-9 * gram[j, j])
        row = swept[j] * scale
        swept -= swept[:, j, None] * row
        swept[j], swept[:, j], swept[j, j] = row, row, -scale
    return -swept


def _times(left: Floats, right: Floats) -> Floats:
    """(..., n) by (n, N) as one matrix product."""
    rows = int(np.prod(left.shape[:-1]))
    return (left.reshape(rows, len(right)) @ right).reshape(*left.shape[:-1], right.shape[1])


class _Solution(NamedTuple):
    """Of k columns and G arms; the last axis is that of N landmarks or of U patterns."""

    slopes: Floats  # (k, ..., N)
    squares: Floats  # (G, ..., N) each arm's residual sum of squares
    shares: Floats  # (G, ..., U) the effect's variance for a unit variance in each arm; NaN if confounded
    freedom: Floats  # (G, ..., U)
    enough: Mask  # (..., U) people


def _satterthwaite(parts: Floats, freedom: Floats) -> Floats:
    """The degrees of freedom of a sum of variances (G, ...)."""
    return ratio(parts.sum(0) ** 2, (parts**2 / freedom).sum(0))


class LinearModel:
    """Values (n, N), NaN where missing, with the adjusting columns regressed out (Freedman and Lane 1983).

    Landmarks that the same people reach share a pattern, and each pattern's matrix is inverted once.
    """

    def __init__(self, values: Floats, design: DesignMatrix) -> None:
        self.design = design
        known = np.isfinite(values)
        packed = np.ascontiguousarray(np.packbits(np.vstack([known, np.ones(known.shape[1], bool)]), 0).T)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, self._pattern = np.unique(keys, return_index=True, return_inverse=True)
        self._patterns = known[:, first].astype(float)
        filled, others = np.where(known, values, 0).astype(float), design.columns.T[1:]
        inverse = self._spread(_inverse(_times(others[:, None] * others, self._patterns)))
        self._known = known
        self._residuals = known * (filled - others.T @ (inverse * (others @ filled)).sum(1))
        self._squares = self._residuals**2
        self._rounding = 1e-13 * (filled**2).sum(0) + 1e-40  # keeps t finite where people agree exactly

    def _spread(self, by_pattern: Floats) -> Floats:
        """From patterns (..., U) to landmarks."""
        return by_pattern if by_pattern.shape[-1] == 1 else by_pattern.take(self._pattern, -1)

    @property
    def adjusted(self) -> Floats:
        """(n, N) the values less what the adjusting columns explain."""
        return np.where(self._known, self._residuals, np.nan)

    def _solve(self, order: Ints | None = None, signs: Floats | float = 1.0) -> _Solution:
        """Least squares with the design's rows taken in each `order` (B, n) and multiplied by `signs` (B, n).

        With arm g's Gram matrix A_g, A = Σ A_g and c the first row of A⁻¹, the effect's variance is
        Σ s_g² c′A_g c, where s_g² is the arm's residual sum of squares over n_g − trace(A⁻¹A_g).
        """
        rows = slice(None) if order is None else order
        columns, arms = self.design.columns.T[:, rows] * signs, self.design.arms[:, rows].astype(float)
        split = arms[:, None] * columns
        grams = _times(split[:, :, None] * columns, self._patterns)
        counts = _times(arms, self._patterns)
        inverse = _inverse(grams.sum(0))
        shares = np.einsum("i...,gij...,j...->g...", inverse[0], grams, inverse[0])
        freedom = counts - np.einsum("ij...,gij...->g...", inverse, grams)
        freedom = np.where(freedom > 1 - 1e-6, freedom, np.nan)

        products = _times(split, self._residuals)
        slopes = np.einsum("ij...,j...->i...", self._spread(inverse), products.sum(0))
        if len(arms) > 1:  # an arm's own residuals are not orthogonal to the design
            products = 2 * products - np.einsum("gij...,j...->gi...", self._spread(grams), slopes)
        squares = _times(arms, self._squares) - np.einsum("gi...,i...->g...", products, slopes)
        shares = np.where(inverse[0, 0] > 0, np.abs(shares), np.nan)
        enough = counts.min(0) >= FEWEST / len(arms)
        return _Solution(slopes, np.maximum(squares, self._rounding), shares, freedom, enough)

    def fit(self, order: Ints | None = None, signs: Floats | float = 1.0) -> RegressionFit:
        """The effect, with each arm's own variance and Welch and Satterthwaite's degrees of freedom."""
        found = self._solve(order, signs)
        parts, freedom = (
            found.squares * self._spread(found.shares / found.freedom),
            self._spread(found.freedom),
        )
        variance = parts.sum(0)
        value = np.where(self._spread(np.isnan(found.shares[0])), np.nan, found.slopes[0])
        effect = Estimate(value, np.sqrt(variance), _satterthwaite(parts, freedom))
        sd = np.sqrt(found.squares.sum(0) / freedom.sum(0))
        return RegressionFit(effect, sd, self._spread(found.enough) & (variance > 0))

    def cautious_freedom(self) -> Floats:
        """(N,) Welch's degrees of freedom, or fewer where the arms differ in size.

        Welch's are too many just when a small arm's variance comes out low by chance: 4 people against 20
        give 6 % of false findings. Weighing each arm's part by 1/√n brings that to 5 %.
        """
        found = self._solve()
        parts, freedom = (
            found.squares * self._spread(found.shares / found.freedom),
            self._spread(found.freedom),
        )
        weighed = parts / np.sqrt(self.design.arms.sum(1, keepdims=True))
        return np.minimum(_satterthwaite(parts, freedom), _satterthwaite(weighed, freedom))

    def scores(
        self, order: Ints | None = None, signs: Floats | float = 1.0, sds: Floats | None = None
    ) -> Floats:
        """The effect's t as a normal deviate, for a permutation test; 0 where a landmark cannot be tested.

        The degrees of freedom follow from who is present and not, as Welch's do, from each landmark's own
        variances, whose noise costs a small arm much of its power. If the values are `equalised`, its `sds`
        (G,) restore each arm's weight in the standard error.
        """
        found = self._solve(order, signs)
        weights = found.shares if sds is None else (found.shares.T * sds**2).T
        factors = np.where(
            found.enough, weights / found.freedom * found.shares.sum(0) / weights.sum(0), np.nan
        )
        se = np.sqrt((found.squares * self._spread(factors)).sum(0))
        df = self._spread(_satterthwaite(weights, found.freedom))
        return np.nan_to_num(Estimate(found.slopes[0], se, df).z, copy=False)

    @property
    def residuals(self) -> Floats:
        """(n, N) the values less all that the design explains."""
        return self.adjusted - self.design.columns @ self._solve().slopes

    def arm_sds(self) -> Floats:
        """(2,) the SDs of two arms over the whole map, as a cautious ratio.

        The smaller arm's is raised by the standard error of an SD: a ratio that is too low for a small arm
        gives false findings, and one that is too high costs little.
        """
        found, sizes = self._solve(), self.design.arms.sum(1)
        freedom = self._spread(found.freedom)
        variances = np.nansum(found.squares / freedom * freedom.min(0), axis=1)
        sds = np.sqrt(np.maximum(variances / variances.max(), MOST_SD_RATIO**-2))
        smaller = np.lexsort((-sds, sizes))[0]
        sds[smaller] *= 1 + 1 / np.sqrt(2 * (sizes[smaller] - 1))
        return sds

    def equalised(self, sds: Floats) -> Floats:
        """(n, N) the values as they would be if arms with these `sds` (G,) varied alike.

        Residuals are divided by their arm's SD, and the effect by the SD that it has from both. With no true
        effect the people are then exchangeable, which they were not.
        """
        found = self._solve()
        scaled = self.residuals / (sds @ self.design.arms)[:, None]
        effect_sd = self._spread(np.sqrt(sds**2 @ found.shares / found.shares.sum(0)))
        lacking = found.slopes[0] / effect_sd - LinearModel(scaled, self.design)._solve().slopes[0]
        return scaled + np.outer(self.design.columns[:, 0], lacking)
