"""One linear model fitted at every landmark, to the people who reach it, for many orderings at once."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.statistics.pointwise import Estimate, ratio

FEWEST = 6
"""People that a landmark needs to be tested, shared equally between the arms. Fewer give wild t-values."""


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
        self._residuals = known * (filled - others.T @ (inverse * (others @ filled)).sum(1))
        self._squares = self._residuals**2
        self._rounding = 1e-13 * (filled**2).sum(0) + 1e-40  # keeps t finite where people agree exactly

    def _spread(self, by_pattern: Floats) -> Floats:
        """From patterns (..., U) to landmarks."""
        return by_pattern if by_pattern.shape[-1] == 1 else by_pattern.take(self._pattern, -1)

    def fit(self, order: Ints | None = None, signs: Floats | float = 1.0) -> RegressionFit:
        """Fit with the design's rows taken in each `order` (B, n) and multiplied by `signs` (B, n).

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
        squares = np.maximum(squares, self._rounding)
        estimable = np.where(inverse[0, 0] > 0, 1, np.nan)
        parts = squares * self._spread(estimable * np.abs(shares) / freedom)
        variance = parts.sum(0)
        df = self._spread(freedom)
        effect = Estimate(
            slopes[0] * self._spread(estimable),
            np.sqrt(variance),
            ratio(variance**2, (parts**2 / df).sum(0)) if len(arms) > 1 else df[0] + 0 * variance,
        )
        enough = self._spread(counts.min(0) >= FEWEST / len(arms))
        return RegressionFit(effect, np.sqrt(squares.sum(0) / df.sum(0)), enough & (variance > 0))
