"""One change map as an offset, a few bumps and error, fitted by generalised least squares.

The error's spectrum is learned by restricted maximum likelihood with the bumps in the model, so that a real
change does not inflate the error that it is judged by.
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
DIFFUSE_Z = float(-special.ndtri((ALPHA - FOCAL_ALPHA) / 2))
"""The test of the offset has the rest."""
FINE = 0.6
"""Radians a pitch. A wide change leaves higher wavenumbers alone, so the error's first guess uses them."""
SPREAD_MARGIN = 1.4
"""Irregular changes that no bump has taken up would pass for error. So the smooth part of the error is held
to this many times the map's robust spread, which the unchanged majority of the wall sets."""
NEGLIGIBLE = 0.01
"""Modes that hold less of a bump than this are left out of its fit."""


@dataclass(frozen=True, eq=False)
class Bump:
    """One candidate. Its height and SE are in units of the local size of the error."""

    cell: int
    width: int  # which of those that were searched
    height: float
    se: float
    margin: float  # by how many SEs its score exceeds the critical one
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
    search: Search  # if the error is Gaussian

    @property
    def z(self) -> Floats:
        return self.heights / self.se


class MapModel:
    """One map (n,) on the cells, its `bumps`, and its error once they are allowed for.

    It starts with no bumps, and with the error that the map's fine detail suggests.

    Args:
        modes: The cells and their basis.
        values: The map.
        known: What goes with the error, and its floor.
        prior: Of the error's log spectrum.
        stated_sd: A floor on the error's SD at a typical cell, from elsewhere.
        offset_sd: Of the error that the whole surface shares. NaN leaves the offset free and untested.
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
    ) -> None:
        self.modes, self.values, self.known, self.prior = modes, modes.without_spikes(values), known, prior
        self.stated_sd, self.offset_sd = stated_sd, offset_sd
        self.bumps: list[Bump] = []
        self.diffuse = False  # the offset is significant
        self._knots = knot_weights(modes)
        usual = np.exp(self._knots @ UNINFORMED.mean)
        self._floor = known.least_sd**2 * usual / usual.mean()
        self._rescale(local_size(modes, known.covariates, None))
        level = np.log(np.mean(self.data[1:] ** 2 / usual[1:]) + self._floor[0])
        self.spectrum = replace(UNINFORMED, mean=UNINFORMED.mean + level)
        self.learn(modes.wavenumbers > FINE)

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
        heights = covariance[1:] @ (design.T @ (self.data / self.variances))
        offset = (self.data[0] - design[0, 1:] @ heights) / self.offset[0]  # the first mode is the mean
        return float(offset), float(np.sqrt(covariance[0, 0] + self.offset_sd**2))

    def residual(self) -> tuple[Floats, Floats]:
        """(n,) the coefficients that the model leaves, and the degrees of freedom left in each."""
        design, covariance = self.fitting(self.bumps)
        spread = design @ covariance
        fitted = spread @ (design.T @ (self.data / self.variances))
        return self.data - fitted, 1 - np.sum(spread * design, 1) / self.variances

    def whitened(self) -> Floats:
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

    def learn_size(self, whitened: Floats, width: float) -> None:
        """Fit the error's local size to `whitened` residuals, with its floor for bumps of that width."""
        size = local_size(self.modes, self.known.covariates, whitened)
        power = self.modes.blur(width) ** 2 / self.variances
        floor_share = np.sqrt(power @ (self._floor / self.variances) / power.sum())
        self._rescale(np.maximum(size, self.known.least_size * floor_share))
        self.learn()

    def learn(self, used: Mask | None = None) -> None:
        """Fit the spectrum to all the modes, or to those `used`, with the present bumps in the model."""
        self.variances = np.exp(self._knots @ self.spectrum.mean) + self._floor
        if used is None and np.isfinite(self.offset_sd):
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
            search = Search(
                looks=power.sum() ** 2 / np.sum(power**2),
                doubt=np.sqrt(slope @ self.spectrum.covariance @ slope) / 2,
            )
            found.append(Scores(peaks * sums[:, 0] / information, peaks / np.sqrt(information), search))
        return found
