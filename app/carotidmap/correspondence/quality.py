"""The shape model of a correspondence, and how good a model it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Mask, nanmean
from carotidmap.correspondence.procrustes import align_shapes

MOST_MODES = 30
"""Quality curves go no further: they have flattened long before."""
MOST_LEFT_OUT = 50


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Principal components of aligned shapes, scaled back to the cohort's mean size."""

    mean: Floats  # (N, 3) mm; NaN where no scan reaches
    modes: Floats  # (M, N, 3) orthonormal
    eigenvalues: Floats  # (M,) mm², largest first
    shares: Floats  # (M,) of all the variance, from 0 to 1
    scores: Floats  # (S, M) each shape's place along each mode, in standard deviations

    def shape(self, mode: int, sds: float) -> Floats:
        """(N, 3) the mean moved by `sds` standard deviations along one mode."""
        return self.mean + sds * np.sqrt(self.eigenvalues[mode]) * self.modes[mode]

    def combined(self, scores: Floats) -> Floats:
        """(N, 3) the shape that has some scores (m,) on the first m modes."""
        return self.mean + np.tensordot(
            scores * np.sqrt(self.eigenvalues[: len(scores)]), self.modes[: len(scores)], 1
        )


@dataclass(frozen=True, eq=False)
class Quality:
    """Each is (M,), for models of 1 to M modes, in mm² a landmark. Lower is better."""

    compactness: Floats  # cumulative variance (Eq. 12)
    compactness_se: Floats  # Σ √(2/S) λ (Eq. 13)
    generalisation: Floats  # squared error in fitting a person left out of the model; NaN for one person
    generalisation_se: Floats
    specificity: Floats  # squared distance from a random shape of the model to the nearest real one
    specificity_se: Floats


def _residuals(shapes: Floats) -> tuple[Floats, Floats]:
    """The mean (N, 3) and the deviations from it (S, 3N) in mm; a missing landmark deviates by nothing."""
    aligned = align_shapes(shapes)
    seen = np.isfinite(aligned[..., 0])

    def size(shape: Floats, known: Mask) -> float:
        rows = np.ascontiguousarray(shape.compress(known, 0).T, float)
        return float(np.linalg.norm(rows - rows.mean(1, keepdims=True)))

    aligned *= np.mean([size(a, k) / size(b, k) for a, b, k in zip(shapes, aligned, seen, strict=True)])
    aligned[~seen] = 0
    mean = aligned.sum(0) / np.where(seen.any(0), seen.sum(0), np.nan)[:, None]
    aligned -= mean
    aligned[~seen] = 0
    return mean + nanmean(nanmean(shapes)), aligned.reshape(len(shapes), -1)


def _components(gram: Floats, count: int) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of a Gram matrix, kept above zero, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    return np.maximum(values[::-1][:count], 1e-12 * max(values[-1], 1e-12)), vectors[:, ::-1][:, :count]


def shape_model(shapes: Floats) -> ShapeModel:
    """The mean and the modes of variation of some shapes.

    Args:
        shapes: At least two (S, N, 3), such as an analysis's `maps.shapes`. A landmark may be NaN.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.shape_model(result.maps.shapes).mean.shape == result.maps.shapes.shape[1:]
        True
    """
    mean, residuals = _residuals(shapes)
    values, vectors = _components(residuals @ residuals.T, min(len(shapes) - 1, MOST_MODES))
    modes = (vectors / np.sqrt(values)).T @ residuals
    signs = np.sign(np.take_along_axis(modes, np.abs(modes).argmax(1)[:, None], 1))
    return ShapeModel(
        mean=mean,
        modes=(modes * signs).reshape(len(values), -1, 3),
        eigenvalues=values / (len(shapes) - 1),
        shares=values / max(np.vdot(residuals, residuals), values.sum()),
        scores=vectors * signs.T * np.sqrt(len(shapes) - 1),
    )


def model_quality(shapes: Floats, samples: int = 10_000, *, people: Sequence[str] | None = None) -> Quality:
    """Compactness, generalisation and specificity of a shape model, all from the Gram matrix.

    Args:
        shapes: S ≥ 2 shapes (S, N, 3), such as an analysis's `maps.shapes`.
        samples: How many random shapes measure specificity.
        people: Whose each shape is, such as `[key.subject for key in analysis.keys]`; None if each is
            another's. Generalisation leaves out each person in turn with all their visits and sides, because
            one visit predicts the next. Past 50 people it leaves out 50, evenly spread.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> quality = cm.model_quality(result.maps.shapes, people=[key.subject for key in result.keys])
        >>> bool(quality.compactness[0] > 0)
        True
    """
    mean, residuals = _residuals(shapes)
    size, count = len(shapes), min(len(shapes) - 1, MOST_MODES)
    gram = residuals @ residuals.T / np.isfinite(mean[:, 0]).sum()
    values, vectors = _components(gram, count)
    variances = values / (size - 1)
    owners = np.arange(size) if people is None else np.unique(people, return_inverse=True)[1]
    left_out = np.unique(np.linspace(0, owners.max(), MOST_LEFT_OUT).round().astype(int))
    errors = np.full((2, count), np.nan)
    if len(left_out) > 1:
        errors = np.stack([_left_out_error(gram, owners == person, count) for person in left_out])

    draws = np.random.default_rng(0).standard_normal((samples, count)) * np.sqrt(variances)
    scores = vectors * np.sqrt(values)
    squared = np.repeat(np.diag(gram)[:, None], samples, 1)
    nearest = np.empty((samples, count))
    for m, along in enumerate(np.ascontiguousarray(draws.T)):
        squared += along * (along - 2 * scores[:, m, None])
        nearest[:, m] = squared.min(0)
    compactness = np.cumsum(variances)
    return Quality(
        compactness, np.sqrt(2 / size) * compactness, *_mean_and_se(errors), *_mean_and_se(nearest)
    )


def _left_out_error(gram: Floats, left_out: Mask, count: int) -> Floats:
    """Mean squared error (count,) of some shapes as fitted by 1, 2, ... modes of the others."""
    others = ~left_out
    row = gram[others].mean(0)
    centred = gram - row - row[:, None] + row[others].mean()
    values, vectors = _components(centred[np.ix_(others, others)], min(count, others.sum() - 1))
    explained = np.zeros(count)  # the others may span fewer modes
    explained[: len(values)] = ((centred[np.ix_(left_out, others)] @ vectors) ** 2).mean(0) / values
    return np.maximum(np.diag(centred)[left_out].mean() - np.cumsum(explained), 0)


def _mean_and_se(values: Floats) -> tuple[Floats, Floats]:
    return values.mean(0), values.std(0, ddof=1) / np.sqrt(len(values))
