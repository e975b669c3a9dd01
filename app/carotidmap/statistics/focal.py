"""A search of one change map for focal change, which learns the map's error as it goes.

The map is an offset, a few bumps and error. Bumps of several widths are scored at every cell by generalised
least squares. The best go into the model, so that a real change does not inflate the error that it is
judged by; then the weakest is dropped until all that remain are likely to be real.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats, Mask, robust_sd
from carotidmap.statistics.map_error import (
    UNINFORMED,
    Belief,
    Foreknown,
    fit_variances,
    knot_weights,
    local_size,
)
from carotidmap.statistics.pointwise import ALPHA
from carotidmap.statistics.search_threshold import Search
from carotidmap.statistics.surface_modes import SurfaceModes

FOCAL_ALPHA = 0.03
"""The focal test's share of the chance of any false finding."""
WIDTHS = (1.1, 1.65, 2.4, 3.6)
"""SDs of the bumps, in pitches."""
WIDTH_SHARES = (0.01, 0.6, 0.25, 0.14)
"""Their shares of that chance. Slips of the hand are narrow, and drifts of gain wide."""
DIFFUSE_Z = float(-special.ndtri((ALPHA - FOCAL_ALPHA) / 2))
"""The test of the offset has the rest."""
USUAL_CRITICAL = 4.0
"""Roughly the normal deviate at which a bump is significant."""
TAIL_DOUBT = 0.15
"""Error has heavier tails than a Gaussian. That is allowed for as this much more doubt in every log SE."""
FINE = 0.6
"""Radians a pitch. A wide change leaves higher wavenumbers alone, so the error's first guess uses them."""
FIRST_BUMPS, MOST_BUMPS = 3, 10
"""Several changes can hide each other, so the first few candidates enter the model whatever their score."""
ENTRY_P = 0.7
"""The corrected p-value under which a further candidate enters the model."""
TOGETHER = 2.0
"""How many times larger the weakest candidate's p-value may be, to stay in the model, for each other one."""
SPREAD_MARGIN = 1.4
"""Irregular changes that no bump has taken up would pass for error. So the smooth part of the error is held
to this many times the map's robust spread, which the unchanged majority of the wall sets."""
IRREGULARITY, DETAIL = 0.2, 0.6
"""A real change is no Gaussian. Narrower bumps round it, of this share of its height and of its width,
take up the difference."""
WITNESS_WEIGHT, WITNESS_MOST = 0.45, 1.0
"""The most weight that a witness's score has against the map's own, and the most of it that counts, as a
multiple of the map's own. So a witness can confirm a change, and never make one."""
NEGLIGIBLE = 0.01
"""Modes that hold less of a bump than this are left out of the search."""


@dataclass(frozen=True, eq=False)
class Bump:
    """One candidate. Its height and SE are in units of the local size of the error."""

    cell: int
    width: int  # its place in `WIDTHS`
    height: float
    se: float
    margin: float  # by how much its score exceeds the critical one
    p: float  # corrected for the search
    columns: Floats  # (n, m) coefficients of the bump itself, then of its details at their prior SD

    @property
    def significant(self) -> bool:
        return self.p <= FOCAL_ALPHA


@dataclass(frozen=True, eq=False)
class Scores:
    """Bumps of one width at each of the n cells."""

    heights: Floats
    se: Floats
    search: Search


class FocalModel:
    """One map (n,) on the cells: its likely `bumps`, and its error once they are allowed for.

    Args:
        modes: The cells and their basis.
        values: The map.
        known: What goes with the error, and its floor.
        prior: Of the error's log spectrum.
        stated_sd: A floor on the error's SD at a typical cell, from elsewhere.
        offset_sd: Of the error that the whole surface shares. NaN leaves the offset free and untested.
        witness: A map with independent error, in which a change may show too, with either sign.
    """

    def __init__(
        self,
        modes: SurfaceModes,
        values: Floats,
        known: Foreknown,
        *,
        prior: Belief = UNINFORMED,
        stated_sd: float = 0.0,
        offset_sd: float = np.nan,
        witness: "FocalModel | None" = None,
    ) -> None:
        self.modes, self.values, self.prior = modes, values, prior
        self.stated_sd, self.offset_sd = stated_sd, offset_sd
        self.bumps: list[Bump] = []
        self.runner_up: Bump | None = None  # the last candidate to be dropped
        self.diffuse = False  # the offset is significant
        self.witnessed = witness is not None
        self._witness = (
            [np.abs(each.heights) / each.se for each in witness.scores(WIDTHS, [])] if witness else []
        )
        self._knots = knot_weights(modes)
        usual = np.exp(self._knots @ UNINFORMED.mean)
        self._floor = known.least_sd**2 * usual / usual.mean()
        self._rescale(local_size(modes, known.covariates, None))
        level = np.log(np.mean(self.data[1:] ** 2 / usual[1:]) + self._floor[0])
        self.spectrum = replace(UNINFORMED, mean=UNINFORMED.mean + level)
        self._learn(modes.wavenumbers > FINE)
        self._add_bumps()

        self.whitened: Floats = self._whitened()
        size = local_size(modes, known.covariates, self.whitened + (witness.whitened if witness else 0))
        power = modes.blur(WIDTHS[1]) ** 2 / self.variances
        floor_share = np.sqrt(power @ (self._floor / self.variances) / power.sum())
        self._rescale(np.maximum(size, known.least_size * floor_share))
        self._learn()
        self._drop_bumps()

    def _rescale(self, size: Floats) -> None:
        self.size = size
        self.data, self.offset = self.modes.analyse(self.values / size), self.modes.analyse(1 / size)

    def fitting(self, bumps: Sequence[Bump], free: bool = False) -> tuple[Floats, Floats]:
        """The design (n, p) of the offset and those bumps, and the covariance (p, p) of its coefficients."""
        design = np.column_stack([self.offset, *(bump.columns for bump in bumps)])
        held = 0 if free or self.diffuse or not self.offset_sd > 0 else self.offset_sd**-2
        ridge = np.concatenate([[held], *(np.arange(bump.columns.shape[1]) > 0 for bump in bumps)])
        information = (design.T / self.variances) @ design
        return design, np.linalg.inv(information + np.diag(ridge + 1e-6 * information.diagonal()))

    def offset_estimate(self) -> tuple[float, float]:
        """What the whole surface shares beside the bumps, and its SE, which is NaN without `offset_sd`."""
        design, covariance = self.fitting(self.bumps, free=True)
        offset = covariance[0] @ (design.T @ (self.data / self.variances))
        return float(offset), float(np.sqrt(covariance[0, 0] + self.offset_sd**2))

    def residual(self) -> tuple[Floats, Floats]:
        """(n,) the coefficients that the model leaves, and the degrees of freedom left in each."""
        design, covariance = self.fitting(self.bumps)
        spread = design @ covariance
        fitted = spread @ (design.T @ (self.data / self.variances))
        return self.data - fitted, 1 - np.sum(spread * design, 1) / self.variances

    def _whitened(self) -> Floats:
        """(2, n) each cell's squared residual once the spectrum is flat, and its degrees of freedom."""
        design, covariance = self.fitting(self.bumps)
        columns = np.column_stack([self.residual()[0], design @ np.linalg.cholesky(covariance)])
        squares = (
            self.modes.synthesise(columns / np.sqrt(self.variances)[:, None]) ** 2
            * self.modes.weights[:, None]
        )
        freedom = np.maximum(1 - squares[:, 1:].sum(1), 0.05)
        unseen = freedom * np.mean(self._floor / self.variances)  # error under the floor leaves no residual
        return np.array([(squares[:, 0] + unseen) * self.size**2, freedom])

    def _learn(self, used: Mask | None = None) -> None:
        """Restricted maximum likelihood of the spectrum, with the present bumps in the model."""
        self.variances = np.exp(self._knots @ self.spectrum.mean) + self._floor
        if used is None:
            offset, se = self.offset_estimate()
            self.diffuse = bool(abs(offset) >= DIFFUSE_Z * se)
        at = np.s_[:] if used is None else used
        for _ in range(2):
            residual, freedom = self.residual()
            squares = residual**2 + 1e-3 * self._floor
            self.spectrum = fit_variances(
                squares[at], freedom[at], self._knots[at], self.prior, self.spectrum.mean
            )
            self.variances = np.maximum(np.exp(self._knots @ self.spectrum.mean), self._floor)
        blur = self.modes.blur(1.0)
        typical = SPREAD_MARGIN * robust_sd(self.modes.synthesise(blur * self.data))
        excess = np.mean(blur[1:] ** 2 * self.variances[1:]) / max(typical**2, 1e-30)
        if excess > 1:
            self.variances = np.maximum(self.variances / excess**blur, self._floor)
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
            doubt = np.sqrt(slope @ self.spectrum.covariance @ slope / 4 + TAIL_DOUBT**2)
            looks = power.sum() ** 2 / np.sum(power**2)
            if self._witness:  # the search is over the witness's weight too
                looks *= 1 + 2 * np.arctan(WITNESS_WEIGHT) * USUAL_CRITICAL / np.sqrt(2 * np.pi)
            found.append(
                Scores(peaks * sums[:, 0] / information, peaks / np.sqrt(information), Search(looks, doubt))
            )
        return found

    def _best(self, others: Sequence[Bump], near: Bump | None = None) -> Bump:
        """The least likely bump beside the `others`: anywhere, or where `near` is and of its sign."""
        centres, options = self.modes.centres, []
        scores = self.scores(WIDTHS, others)
        for width, each in enumerate(scores):
            t = np.abs(each.heights) / each.se
            if self._witness:
                second = np.minimum(self._witness[width], WITNESS_MOST * t)
                weight = np.minimum(second / np.maximum(t, 1e-9), WITNESS_WEIGHT)
                t = (t + weight * second) / np.hypot(1, weight)
            if near:
                close = np.linalg.norm(centres - centres[near.cell], axis=1) <= self._mm(near.width)
                t = np.where(close & (each.heights * near.height > 0), t, 0)
            options.append((width, int(t.argmax()), float(t.max())))
        p = min(float(scores[w].search.p(t)) / WIDTH_SHARES[w] for w, _, t in options)
        width, cell, score = max(
            options, key=lambda option: option[2] ** 2 / 2 + np.log(WIDTH_SHARES[option[0]])
        )
        height, se = float(scores[width].heights[cell]), float(scores[width].se[cell])
        margin = score - scores[width].search.critical(FOCAL_ALPHA * WIDTH_SHARES[width])
        return Bump(cell, width, height, se, margin, p, self._columns(cell, width, height))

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
        """Several fair candidates at once are unlikely by chance, so each lowers the bar for the weakest."""
        while self.bumps:
            for place, bump in enumerate(self.bumps):
                self.bumps[place] = self._best(self.bumps[:place] + self.bumps[place + 1 :], bump)
            weakest = max(self.bumps, key=lambda bump: bump.p)
            if weakest.p <= min(FOCAL_ALPHA * TOGETHER ** (len(self.bumps) - 1), ENTRY_P):
                return
            self.bumps.remove(weakest)
            self.runner_up = weakest
            self._learn()
