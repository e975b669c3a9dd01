"""A search of one change map for focal change, which learns the map's error as it goes.

The map is an offset, a few bumps and error. Bumps of several widths are scored at every cell by generalised
least squares. The best go into the model, so that a real change does not inflate the error that it is
judged by; then the weakest is dropped until all that remain are significant over the whole search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats
from carotidmap.statistics.map_error import (
    UNINFORMED,
    Belief,
    Covariate,
    fit_variances,
    knot_weights,
    local_size,
)
from carotidmap.statistics.surface_modes import SurfaceModes

FOCAL_ALPHA = 0.03
"""The focal test's share of the chance of any false finding."""
WIDTHS = (1.1, 1.65, 2.4, 3.6)
"""SDs of the bumps, in pitches."""
WIDTH_SHARES = (0.1, 0.6, 0.2, 0.1)
"""Their shares of that chance. Slips of the hand are narrow, and drifts of gain wide."""
TAIL_FREEDOM = 40.0
"""Error has heavier tails than a Gaussian, so no score has more degrees of freedom than this."""
FIRST_BUMPS, MOST_BUMPS = 3, 10
"""Several changes can hide each other, so the first few candidates enter the model whatever their score."""
ENTRY_P = 0.5
IRREGULARITY, DETAIL = 0.15, 0.6
"""A real change is no Gaussian. Narrower bumps round it, of this share of its height and of its width,
take up the difference."""
NEGLIGIBLE = 0.01
"""Modes that hold less of a bump than this are left out of the search."""


@dataclass(frozen=True, eq=False)
class Bump:
    """One candidate. Its height and SE are in units of the local size of the error."""

    cell: int
    width: int  # its place in `WIDTHS`
    height: float
    se: float
    critical: float  # the height over SE at which it is significant
    p: float  # corrected for the search
    columns: Floats  # (n, m) coefficients of the bump itself, then of its details at their prior SD


@dataclass(frozen=True, eq=False)
class Scores:
    """Bumps of one width at each of the n cells."""

    heights: Floats
    se: Floats
    freedom: float
    looks: float  # how many independent places the search amounts to


def _corrected(t: float, freedom: float, looks: float, share: float) -> float:
    """The chance that a smooth t field exceeds ±t anywhere, by its expected Euler characteristic."""
    tail = max(special.stdtr(freedom, -abs(t)), 1e-300)
    return float(2 * tail * (1 + looks * special.ndtri(tail) ** 2 / 2) / share)


def critical_score(scores: Scores, share: float) -> float:
    """The t at which `_corrected` falls to `FOCAL_ALPHA`."""
    z = 4.0
    for _ in range(4):
        tail = FOCAL_ALPHA * share / (2 + scores.looks * z**2)
        z = -special.ndtri(tail)
    return float(-special.stdtrit(scores.freedom, tail))


class FocalModel:
    """One map (n,) on the cells: its significant `bumps`, and its error once they are allowed for.

    `least_sd` is a floor on the error, below which a difference is the mapping's own. `stated_sd`, if
    known from elsewhere, is a floor on the error's SD at a typical cell. `prior` is of the log spectrum.
    """

    def __init__(
        self,
        modes: SurfaceModes,
        values: Floats,
        covariates: Sequence[Covariate],
        least_sd: float,
        stated_sd: float = 0.0,
        prior: Belief = UNINFORMED,
    ) -> None:
        self.modes, self.values, self.prior, self.stated_sd = modes, values, prior, stated_sd
        self._knots = knot_weights(modes)
        usual = np.exp(self._knots @ UNINFORMED.mean)
        self._floor = least_sd**2 * usual / usual.mean()
        self._rescale(local_size(modes, covariates, None))
        level = np.log(np.mean(self.data[1:] ** 2 / usual[1:]) + self._floor[0])
        self.spectrum = replace(UNINFORMED, mean=UNINFORMED.mean + level)
        self.bumps: list[Bump] = []
        self._learn()
        self._add_bumps()
        residual = self.residual()[0] / np.sqrt(self.variances)
        whitened = modes.synthesise(residual) ** 2 * modes.weights + np.mean(self._floor / self.variances)
        self._rescale(local_size(modes, covariates, whitened * self.size**2))
        self._learn()
        self._drop_bumps()

    def _rescale(self, size: Floats) -> None:
        self.size = size
        self.data, self.offset = self.modes.analyse(self.values / size), self.modes.analyse(1 / size)

    def fitting(self, bumps: Sequence[Bump]) -> tuple[Floats, Floats]:
        """The design (n, p) of the offset and those bumps, and the covariance (p, p) of its coefficients."""
        design = np.column_stack([self.offset, *(bump.columns for bump in bumps)])
        ridge = np.concatenate([[0], *(np.arange(bump.columns.shape[1]) > 0 for bump in bumps)])
        information = (design.T / self.variances) @ design
        return design, np.linalg.inv(information + np.diag(ridge + 1e-6 * information.diagonal()))

    def residual(self) -> tuple[Floats, Floats]:
        """(n,) the coefficients that the model leaves, and the degrees of freedom left in each."""
        design, covariance = self.fitting(self.bumps)
        spread = design @ covariance
        fitted = spread @ (design.T @ (self.data / self.variances))
        return self.data - fitted, 1 - np.sum(spread * design, 1) / self.variances

    def _learn(self) -> None:
        """Restricted maximum likelihood of the spectrum, with the present bumps in the model."""
        self.variances = np.exp(self._knots @ self.spectrum.mean) + self._floor
        for _ in range(2):
            residual, freedom = self.residual()
            squares = residual**2 + 1e-3 * self._floor
            self.spectrum = fit_variances(squares, freedom, self._knots, self.prior, self.spectrum.mean)
            self.variances = np.maximum(np.exp(self._knots @ self.spectrum.mean), self._floor)
        self.variances *= max(self.stated_sd**2 / np.mean(self.variances), 1)

    def scores(self, widths: Sequence[float], others: Sequence[Bump]) -> list[Scores]:
        """Bumps of each of those widths, in pitches, fitted beside the offset and the `others`."""
        modes, precision = self.modes, 1 / self.variances
        design, covariance = self.fitting(others)
        taken = (design @ np.linalg.cholesky(covariance)) * precision[:, None]
        columns = np.column_stack([precision * self.data - taken @ (taken.T @ self.data), taken])
        found = []
        for width in widths:
            blur = modes.blur(width)
            kept = np.s_[: np.count_nonzero(blur > NEGLIGIBLE)]
            blur, power = blur[kept], blur[kept] ** 2 * precision[kept]
            sums = modes.functions[:, kept] @ (blur[:, None] * columns[kept]).astype(np.float32)
            peaks, whole = (modes.squares[:, kept] @ np.column_stack([blur, power]).astype(np.float32)).T
            information = np.maximum(whole - np.einsum("np,np->n", sums[:, 1:], sums[:, 1:]), 1e-3 * whole)
            slope = power @ self._knots[kept] / power.sum()
            freedom = 1 / (slope @ self.spectrum.covariance @ slope / 2 + 1 / TAIL_FREEDOM)
            looks = power.sum() ** 2 / np.sum(power**2)
            found.append(
                Scores(peaks * sums[:, 0] / information, peaks / np.sqrt(information), freedom, looks)
            )
        return found

    def _best(self, others: Sequence[Bump], near: Bump | None = None) -> Bump:
        """The least likely bump beside the `others`: anywhere, or where `near` is and of its sign."""
        centres, options = self.modes.centres, []
        scores = self.scores(WIDTHS, others)
        for width, each in enumerate(scores):
            t = np.abs(each.heights) / each.se
            if near:
                close = np.linalg.norm(centres - centres[near.cell], axis=1) <= self._mm(near.width)
                t = np.where(close & (each.heights * near.height > 0), t, 0)
            options.append((width, int(t.argmax()), float(t.max())))
        p = min(_corrected(t, scores[w].freedom, scores[w].looks, WIDTH_SHARES[w]) for w, _, t in options)
        width, cell, _ = max(options, key=lambda option: option[2] ** 2 / 2 + np.log(WIDTH_SHARES[option[0]]))
        height, se = float(scores[width].heights[cell]), float(scores[width].se[cell])
        critical = critical_score(scores[width], WIDTH_SHARES[width])
        return Bump(cell, width, height, se, critical, p, self._columns(cell, width, height))

    def _mm(self, width: int) -> float:
        return WIDTHS[width] * self.modes.pitch

    def _columns(self, cell: int, width: int, height: float) -> Floats:
        modes, detail = self.modes, DETAIL * WIDTHS[width]
        seeds = modes.centres[: int(len(modes.centres) / max(1.3 * detail, 1) ** 2)]
        distances = np.linalg.norm(seeds - modes.centres[cell], axis=1) / self._mm(width)
        near = np.flatnonzero(distances < 2.2)
        sds = IRREGULARITY * abs(height) * np.exp(-(distances[near] ** 2) / 6)
        return np.column_stack(
            [modes.bumps(np.array([cell]), WIDTHS[width]), modes.bumps(near, detail) * sds]
        )

    def _add_bumps(self) -> None:
        while len(self.bumps) < MOST_BUMPS:
            best = self._best(self.bumps)
            if abs(best.height) < best.se or (len(self.bumps) >= FIRST_BUMPS and best.p > ENTRY_P):
                return
            self.bumps.append(best)
            self._learn()

    def _drop_bumps(self) -> None:
        while self.bumps:
            for place, bump in enumerate(self.bumps):
                self.bumps[place] = self._best(self.bumps[:place] + self.bumps[place + 1 :], bump)
            weakest = max(self.bumps, key=lambda bump: bump.p)
            if weakest.p <= FOCAL_ALPHA:
                return
            self.bumps.remove(weakest)
            self._learn()
