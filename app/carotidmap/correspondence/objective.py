"""Description length of a cohort (Chen and Chiu 2016, Eq. 1 to 9; Shi et al. 2007) and its gradient."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel
from carotidmap.core.surface import MappedSurface, cell_of, coverage
from carotidmap.core.template import Template
from carotidmap.correspondence.procrustes import (
    MANY,
    ProcrustesFit,
    enough_of,
    mean_shape,
    normalised,
    seen_mean,
)

PUBLISHED_CUT = 0.003**2
"""λcut of both papers. The "0.0032" printed by Chen and Chiu has lost its superscript."""


def description_length(eigenvalues: Floats, cut: float) -> float:
    """Σ 1 + log(λ/λcut) over λ > λcut, plus Σ λ/λcut over the rest (Eq. 4 and 5)."""
    ratio = eigenvalues / cut
    return float(np.sum(np.minimum(ratio, 1) + np.log(np.maximum(ratio, 1))))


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


class Evaluation:
    """The objective at one set of warps. Gradients are computed when first asked for."""

    def __init__(self, objective: "Objective", displacement: Floats) -> None:
        self._objective, seen, count = objective, objective.seen, len(displacement)
        self._displacement, landmarks = displacement, objective.landmarks
        values = _read(objective.charts, self._in_chart[0])
        if count > MANY:  # cheaper to work out again than to hold
            del self._in_chart
        self._fit = ProcrustesFit(values[:, :3], seen, objective.reference)
        values[:, :3] = self._fit.aligned
        del self._fit.aligned  # the largest array of a large cohort
        values[:, 3:] *= seen[:, None] / np.sqrt(len(landmarks))
        self.mean: Floats = seen_mean(values, seen)
        """(C, n) of the aligned shapes."""
        values -= self.mean
        values *= seen[:, None]
        self.residuals: Floats = values
        """(S, C, n) from the mean."""
        rows = values.reshape(count, -1)
        gram = rows @ rows.T
        self._values, self._vectors = np.linalg.eigh(gram / (count - 1))
        self.distances: Floats = np.sqrt(np.diag(gram))
        """(S,) of each aligned shape from the mean."""
        self.eigenvalues: Floats = np.maximum(self._values[:0:-1], 0)
        """(S - 1,) largest first."""
        self.description_length = description_length(self.eigenvalues, objective.cut)

    @cached_property
    def _in_chart(self) -> tuple[Floats, Floats]:
        template, landmarks = self._objective.template, self._objective.landmarks
        return template.to_chart(template.points[landmarks] + self._displacement, landmarks)

    @cached_property
    def shape_gradient(self) -> Floats:
        """(S, C, n) with respect to the aligned shapes: Eq. 8 and 9 over √(S − 1)."""
        count, seen = len(self.residuals), self._objective.seen
        slopes = 2 / (count - 1) / np.maximum(self._values, self._objective.cut)
        mixing = (self._vectors * slopes) @ self._vectors.T
        gradient = (mixing @ self.residuals.reshape(count, -1)).reshape(self.residuals.shape)
        if not seen.all():
            gradient = (gradient - seen_mean(gradient * seen[:, None], seen)) * seen[:, None]
        return gradient

    @cached_property
    def gradient(self) -> Floats:
        """(S, n, D) with respect to the landmarks' displacements, exactly: through the alignment too."""
        gradient = self.shape_gradient / np.sqrt(len(self._objective.landmarks))
        gradient[:, :3] = self._fit.pull_back(self.shape_gradient[:, :3])
        return _along_surface(self._objective.charts, *self._in_chart, gradient)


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
        self.template, self.landmarks, self.cut = template, template.grid.landmarks, eigenvalue_cut
        self.charts = np.stack([_channels(surface, thickness_weight) for surface in surfaces])
        pixels = template.to_chart(template.points[None], self.landmarks)[0]
        self.seen = np.stack([coverage(surface, pixels[0]) for surface in surfaces])
        some = enough_of(self.seen)
        charts = np.ascontiguousarray(self.charts[some])
        self.reference = mean_shape(_read(charts, np.repeat(pixels, len(charts), 0))[:, :3], self.seen[some])

    def on(self, landmarks: Ints) -> "Objective":
        """The same objective, estimated from some of the landmarks."""
        part = copy.copy(self)
        part.landmarks, part.seen = landmarks, self.seen[:, landmarks]
        part.reference = normalised(self.reference[:, landmarks], part.seen)
        return part

    def realign(self, evaluation: Evaluation) -> None:
        """From now on align to that evaluation's mean shape: one step of generalised Procrustes."""
        self.reference = normalised(evaluation.mean[:3], self.seen)

    def __call__(self, displacement: Floats) -> Evaluation:
        return Evaluation(self, displacement)


def _channels(surface: MappedSurface, thickness_weight: float) -> Floats:
    if not thickness_weight or surface.slope is None:
        return surface.position.astype(np.float32, copy=False)
    return np.dstack([surface.position, thickness_weight * surface.slope]).astype(np.float32)
