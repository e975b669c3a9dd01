"""Description length of a cohort (Chen and Chiu 2016, Eq. 1 to 9; Shi et al. 2007) and its gradient."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, kernel
from carotidmap.core.surface import MappedSurface, cell_of, coverage
from carotidmap.core.template import Grid, Template
from carotidmap.correspondence.procrustes import Fit, mean_shape, normalised, seen_mean

PUBLISHED_CUT = 0.003**2
"""λcut of both papers. The "0.0032" printed by Chen and Chiu has lost its superscript."""


def description_length(eigenvalues: Floats, cut: float) -> float:
    """Σ 1 + log(λ/λcut) over λ > λcut, plus Σ λ/λcut over the rest (Eq. 4 and 5)."""
    ratio = eigenvalues / cut
    return float(np.sum(np.minimum(ratio, 1) + np.log(np.maximum(ratio, 1))))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The objective at one set of warps."""

    description_length: float
    eigenvalues: Floats  # (S - 1,) largest first
    distances: Floats  # (S,) of each aligned shape from the mean
    mean: Floats  # (3, n) of the aligned shapes
    differentiate: Callable[[], Floats]

    @cached_property
    def gradient(self) -> Floats:
        """(S, n, D) with respect to the landmarks' displacements; computed when first asked for."""
        return self.differentiate()


@kernel
def _read(charts: Floats, pixels: Floats) -> Floats:
    """Bilinear values (S, C, n) of charts (S, H, W, C) at pixels (S, n, 2)."""
    out = np.empty((len(charts), charts.shape[3], pixels.shape[1]))
    for s in range(len(charts)):
        for n in range(pixels.shape[1]):
            i, down = cell_of(pixels[s, n, 0], charts.shape[1])
            j, across = cell_of(pixels[s, n, 1], charts.shape[2])
            for c in range(charts.shape[3]):
                low = (1 - across) * charts[s, i, j, c] + across * charts[s, i, j + 1, c]
                high = (1 - across) * charts[s, i + 1, j, c] + across * charts[s, i + 1, j + 1, c]
                out[s, c, n] = low + down * (high - low)
    return out


@kernel
def _along_surface(charts: Floats, pixels: Floats, jacobian: Floats, gradient: Floats) -> Floats:
    """Chain a gradient with respect to `_read`'s values through the surface's tangents (Eq. 6)."""
    out = np.empty((len(charts), pixels.shape[1], jacobian.shape[3]))
    for s in range(len(charts)):
        for n in range(pixels.shape[1]):
            i, down = cell_of(pixels[s, n, 0], charts.shape[1])
            j, across = cell_of(pixels[s, n, 1], charts.shape[2])
            by_row = by_column = 0.0
            for c in range(charts.shape[3]):
                corner = np.float64(charts[s, i, j, c])
                right, up = charts[s, i, j + 1, c] - corner, charts[s, i + 1, j, c] - corner
                bend = charts[s, i + 1, j + 1, c] - corner - right - up
                by_row += gradient[s, c, n] * (up + across * bend)
                by_column += gradient[s, c, n] * (right + down * bend)
            for d in range(out.shape[2]):
                out[s, n, d] = by_row * jacobian[s, n, 0, d] + by_column * jacobian[s, n, 1, d]
    return out


class Objective:
    """Description length as a function of the landmarks' displacements (S, n, D) on the template.

    Landmarks are always read from the original surfaces. Which of them a scan sees is fixed
    beforehand; an unseen one stands at the mean and has no gradient. With a `thickness_weight` ξ,
    ξ t′/√n joins each unit-norm shape as a fourth coordinate.
    """

    def __init__(
        self,
        template: Template,
        surfaces: Sequence[MappedSurface],
        *,
        eigenvalue_cut: float = PUBLISHED_CUT,
        thickness_weight: float = 0.0,
    ) -> None:
        self.template, self.grid, self.cut = template, template.grid, eigenvalue_cut
        self._charts = np.stack([_channels(surface, thickness_weight) for surface in surfaces])
        pixels = template.to_chart(template.points[None], self.grid.landmarks)[0]
        self.seen = np.stack([coverage(surface, pixels[0]) for surface in surfaces])
        shapes = _read(self._charts, np.repeat(pixels, len(surfaces), 0))[:, :3]
        self._reference = mean_shape(shapes, self.seen)

    def on(self, grid: Grid) -> "Objective":
        """The same objective, estimated from some of the landmarks."""
        part = copy.copy(self)
        part.grid, part.seen = grid, self.seen[:, grid.landmarks]
        part._reference = normalised(self._reference[:, grid.landmarks], part.seen)
        return part

    def realign(self, evaluation: Evaluation) -> None:
        """From now on align to that evaluation's mean shape: one step of generalised Procrustes."""
        self._reference = normalised(evaluation.mean, self.seen)

    def __call__(self, displacement: Floats) -> Evaluation:
        landmarks, count = self.grid.landmarks, len(displacement)
        pixels, jacobian = self.template.to_chart(self.template.points[landmarks] + displacement, landmarks)
        values = _read(self._charts, pixels)
        fit = Fit(values[:, :3], self.seen, self._reference)
        seen, slope_scale = self.seen[:, None], len(landmarks) ** -0.5
        values[:, :3] = fit.aligned
        values[:, 3:] *= seen * slope_scale
        mean = seen_mean(values, self.seen)
        values -= mean
        values *= seen
        residuals = values.reshape(count, -1)
        gram = residuals @ residuals.T
        eigenvalues, vectors = np.linalg.eigh(gram / (count - 1))

        def differentiate() -> Floats:
            mixing = (vectors * (2 / (count - 1) / np.maximum(eigenvalues, self.cut))) @ vectors.T
            gradient = (mixing @ residuals).reshape(values.shape)
            gradient *= seen
            gradient -= seen_mean(gradient, self.seen)
            gradient *= seen
            gradient[:, :3] = fit.pull_back(gradient[:, :3])
            gradient[:, 3:] *= slope_scale
            return _along_surface(self._charts, pixels, jacobian, gradient)

        spectrum = np.maximum(eigenvalues[:0:-1], 0)
        length = description_length(spectrum, self.cut)
        return Evaluation(length, spectrum, np.sqrt(np.diag(gram)), mean[:3], differentiate)


def _channels(surface: MappedSurface, thickness_weight: float) -> Floats:
    if not thickness_weight or surface.slope is None:
        return surface.position.astype(np.float32, copy=False)
    return np.dstack([surface.position, thickness_weight * surface.slope]).astype(np.float32)
