"""Description length of a cohort (Chen and Chiu 2016, Eq. 1 to 9; Shi et al. 2007) and its gradient."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel
from carotidmap.core.parallel import in_threads
from carotidmap.core.surface import MappedSurface, cell_of, coverage
from carotidmap.core.template import Template
from carotidmap.correspondence.procrustes import (
    ProcrustesFit,
    batches,
    enough_of,
    mean_shape,
    normalised,
    seen_mean,
)

PUBLISHED_CUT = 0.003**2
"""λcut of both papers. The "0.0032" printed by Chen and Chiu has lost its superscript."""
MOST_KEPT = 2**22
"""Landmarks, over all scans, above which an alignment is cheaper to work out again than to hold."""


def description_length(eigenvalues: Floats, cut: float) -> float:
    """Σ 1 + log(λ/λcut) over λ > λcut, plus Σ λ/λcut over the rest (Eq. 4 and 5)."""
    ratio = eigenvalues / cut
    return float(np.sum(np.minimum(ratio, 1) + np.log(np.maximum(ratio, 1))))


@kernel
def _corners(charts: Floats, span: Ints, row: float, column: float) -> tuple[int, int, float, float]:
    """Where in `charts.flat` a pixel's cell begins in its two rows, and the pixel's place in the cell."""
    i, down = cell_of(row - span[2], span[1] - span[0])
    j, across = cell_of(column, charts.shape[1])
    low = ((span[0] + i) * charts.shape[1] + j) * charts.shape[2]
    return low, low + charts.shape[1] * charts.shape[2], down, across


@kernel
def _read(charts: Floats, spans: Ints, pixels: Floats) -> Floats:
    """Bilinear values (S, C, n) at pixels (S, n, 2), of `Objective.charts` and their `spans`."""
    channels = charts.shape[2]
    out = np.empty((len(spans), channels, pixels.shape[1]))
    for s, span in enumerate(spans):
        for n in range(pixels.shape[1]):
            low, high, down, across = _corners(charts, span, pixels[s, n, 0], pixels[s, n, 1])
            for c in range(channels):
                lower = (1 - across) * charts.flat[low + c] + across * charts.flat[low + channels + c]
                upper = (1 - across) * charts.flat[high + c] + across * charts.flat[high + channels + c]
                out[s, c, n] = lower + down * (upper - lower)
    return out


@kernel
def _along_surface(charts: Floats, spans: Ints, pixels: Floats, jacobian: Floats, gradient: Floats) -> Floats:
    """Chain a gradient with respect to `_read`'s values through the surface's tangents (Eq. 6)."""
    channels = charts.shape[2]
    out = np.empty((len(spans), pixels.shape[1], jacobian.shape[3]))
    for s, span in enumerate(spans):
        for n in range(pixels.shape[1]):
            low, high, down, across = _corners(charts, span, pixels[s, n, 0], pixels[s, n, 1])
            by_row = by_column = 0.0
            for c in range(channels):
                corner = np.float64(charts.flat[low + c])
                right, up = charts.flat[low + channels + c] - corner, charts.flat[high + c] - corner
                bend = charts.flat[high + channels + c] - corner - right - up
                by_row += gradient[s, c, n] * (up + across * bend)
                by_column += gradient[s, c, n] * (right + down * bend)
            if not -1e-6 < pixels[s, n, 0] - span[2] < span[1] - span[0] - 1 + 1e-6:
                by_row = 0.0  # past its rows, an image stays level
            for d in range(out.shape[2]):
                out[s, n, d] = by_row * jacobian[s, n, 0, d] + by_column * jacobian[s, n, 1, d]
    return out


class _Batch:
    """Some of the scans, read at their landmarks and aligned. `values` is (s, C, n), zero where unseen."""

    def __init__(self, objective: "Objective", displacement: Floats, scans: slice) -> None:
        template, landmarks, seen = objective.template, objective.landmarks, objective.seen[scans]
        self._charts = objective.charts, objective.spans[scans]
        self._in_chart = template.to_chart(template.points[landmarks] + displacement[scans], landmarks)
        self.values = _read(*self._charts, self._in_chart[0])
        self._fit = ProcrustesFit(self.values[:, :3], seen, objective.reference)
        self.values[:, :3] = self._fit.aligned
        self.values[:, 3:] *= seen[:, None] / np.sqrt(len(landmarks))

    def release(self) -> None:
        """Keep only what `pull_back` needs."""
        del self.values, self._fit.aligned

    def pull_back(self, gradient: Floats) -> Floats:
        """From a gradient with respect to `values` to one (s, n, D) with respect to the displacements."""
        read = gradient / np.sqrt(gradient.shape[2])
        read[:, :3] = self._fit.pull_back(gradient[:, :3])
        return _along_surface(*self._charts, *self._in_chart, read)


class Evaluation:
    """The objective at one set of warps. Gradients are computed when first asked for."""

    def __init__(self, objective: "Objective", displacement: Floats) -> None:
        self._objective, seen, count = objective, objective.seen, len(displacement)
        self._displacement = displacement
        values = np.empty((count, objective.charts.shape[2], seen.shape[1]))

        def read(scans: slice) -> tuple[slice, _Batch | None]:
            batch = _Batch(objective, displacement, scans)
            values[scans] = batch.values
            batch.release()
            return scans, batch if seen.size <= MOST_KEPT else None

        self._batches = in_threads(read, batches(seen))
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
    def shape_gradient(self) -> Floats:
        """(S, C, n) with respect to the aligned shapes: Eq. 8 and 9 over √(S − 1)."""
        count, seen = len(self.residuals), self._objective.seen
        slopes = 2 / (count - 1) / np.maximum(self._values, self._objective.cut)
        mixing = (self._vectors * slopes) @ self._vectors.T
        gradient = (mixing @ self.residuals.reshape(count, -1)).reshape(self.residuals.shape)
        if not seen.all():
            gradient *= seen[:, None]
            gradient -= seen_mean(gradient, seen)
            gradient *= seen[:, None]
        return gradient

    @cached_property
    def gradient(self) -> Floats:
        """(S, n, D) with respect to the landmarks' displacements, exactly: through the alignment too."""
        gradient, of_shapes = np.empty(self._displacement.shape), self.shape_gradient

        def pull_back(part: tuple[slice, _Batch | None]) -> None:
            scans, kept = part
            batch = kept or _Batch(self._objective, self._displacement, scans)
            gradient[scans] = batch.pull_back(of_shapes[scans])

        in_threads(pull_back, self._batches)
        return gradient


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
        self.charts = np.concatenate([_channels(surface, thickness_weight) for surface in surfaces])
        """(rows, W, C) every surface's image, one under the other."""
        ends = np.cumsum([0, *(len(surface.covered) for surface in surfaces)])
        self.spans = np.column_stack([ends[:-1], ends[1:], [surface.first_row for surface in surfaces]])
        """(S, 3) where each begins and ends in those, and its `first_row`."""
        pixels = template.to_chart(template.points[None], self.landmarks)[0]
        self.seen = np.stack([coverage(surface, pixels[0]) for surface in surfaces])
        some = enough_of(self.seen)
        spans = np.ascontiguousarray(self.spans[some])
        shapes = _read(self.charts, spans, np.repeat(pixels, len(spans), 0))[:, :3]
        self.reference = mean_shape(shapes, self.seen[some])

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
