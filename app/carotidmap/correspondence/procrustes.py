"""Procrustes alignment of shapes with missing landmarks. It never reflects."""

from collections.abc import Iterable

import numpy as np

from carotidmap.core.arrays import Floats, Mask

MOST_ROUNDS = 50
SETTLED = 1e-4
"""The mean, which has unit norm, is final once a round moves it less than this."""
MANY = 200
"""Scans enough to fix the mean shape that all are aligned to."""
AT_ONCE = 2**16
"""Landmarks, over all scans, that are aligned in one go. Many more would not fit the processor's cache."""


class ProcrustesFit:
    """Shapes (S, 3, N), each moved, turned and scaled onto `reference` (3, N) where it is `seen` (S, N).

    The seen part of a shape is given the centroid and the norm that the reference has there, so a
    whole shape fitted to a unit-norm reference has unit norm. `aligned` is zero where not seen.
    """

    def __init__(self, shapes: Floats, seen: Mask, reference: Floats) -> None:
        self._weights = seen[:, None, :].astype(float)
        self._count = self._weights.sum(2, keepdims=True)
        self._reference = reference
        self._centred = self._centre(shapes)
        self._centroid = centroid = (self._weights[:, 0] @ reference.T)[..., None] / self._count
        target = self._weights @ (reference**2).sum(0)[:, None] - self._count * _dot(centroid, centroid)
        self._norm2 = _dot(self._centred, self._centred)
        self._scale = np.sqrt(target / self._norm2)
        left, self._singular, right = np.linalg.svd(reference @ self._centred.mT)
        handed = np.sign(np.linalg.det(left @ right))
        left[:, :, 2] *= handed[:, None]
        self._singular[:, 2] *= handed
        self._left, self._rotation = left, left @ right
        self.aligned = (self._scale * self._rotation) @ self._centred
        self.aligned += centroid
        self.aligned *= self._weights

    def _centre(self, values: Floats) -> Floats:
        centred = values - values @ self._weights.mT / self._count
        centred *= self._weights
        return centred

    def carry(self, shapes: Floats) -> Floats:
        """The fitted shapes (S, 3, N) whole, with the landmarks that took no part in the fit."""
        centred = shapes - shapes @ self._weights.mT / self._count
        return (self._scale * self._rotation) @ centred + self._centroid

    def pull_back(self, gradient: Floats) -> Floats:
        """Turn a gradient with respect to `aligned` into one with respect to the shapes.

        The fit minimises squared distance, not description length, so the change of its rotation
        and scale counts. The rotation's part solves a 3 × 3 Sylvester equation in the singular basis.
        """
        moment = (
            self._left.mT @ (gradient @ self._centred.mT @ (self._scale * self._rotation).mT) @ self._left
        )
        sums = np.maximum(self._singular[:, :, None] + self._singular[:, None, :], 1e-12)
        spin = self._left @ ((moment - moment.mT) / sums) @ self._left.mT
        stretch = np.trace(moment, axis1=1, axis2=2)[:, None, None] / self._norm2
        total = (self._scale * self._rotation.mT) @ gradient - stretch * self._centred
        return self._centre(total - (self._rotation.mT @ spin) @ self._reference)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("sij,sij->s", first, second)[:, None, None]


def seen_mean(values: Floats, seen: Mask) -> Floats:
    """Mean (C, N) over the shapes that see each landmark, of values (S, C, N) that are zero elsewhere."""
    return values.sum(0) / np.maximum(seen.sum(0), 1)


def normalised(shape: Floats, seen: Mask) -> Floats:
    """A shape (3, N) centred and of unit norm over the landmarks that any scan sees (S, N)."""
    anywhere = seen.any(0)
    centred = (shape - shape[:, anywhere].mean(1, keepdims=True)) * anywhere
    return centred / np.linalg.norm(centred)


def enough_of(seen: Mask) -> slice:
    """Up to `MANY` shapes, evenly spread, if between them they see all that any sees (S, N); else all."""
    some = np.s_[:: 1 + len(seen) // MANY]
    return some if np.array_equal(seen[some].any(0), seen.any(0)) else np.s_[:]


def batches(seen: Mask) -> list[slice]:
    """The shapes (S, N) in runs of about `AT_ONCE` landmarks."""
    step = max(AT_ONCE // seen.shape[1], 1)
    return [np.s_[first : first + step] for first in range(0, len(seen), step)]


def mean_shape(shapes: Floats, seen: Mask) -> Floats:
    """The generalised Procrustes mean (3, N) of shapes (S, 3, N), posed like the most complete of them."""
    fullest = int(seen.sum(1).argmax())
    shared = seen & seen[fullest]
    start = normalised(shapes[fullest], seen[fullest][None])
    counts = np.maximum(seen.sum(0), 1)

    def mean_of(parts: Iterable[Floats]) -> Floats:
        return normalised(sum(part.sum(0) for part in parts) / counts, seen)

    mean = mean_of(
        ProcrustesFit(shapes[some], shared[some], start).carry(shapes[some]) * seen[some, None]
        for some in batches(seen)
    )
    for _ in range(MOST_ROUNDS):
        previous = mean
        mean = mean_of(ProcrustesFit(shapes[some], seen[some], previous).aligned for some in batches(seen))
        if np.linalg.norm(mean - previous) < SETTLED:
            break
    return mean


def align_shapes(shapes: Floats) -> Floats:
    """Generalised Procrustes alignment of (S, N, 3) shapes to unit norm. NaN landmarks stay NaN."""
    seen = np.isfinite(shapes[..., 0] + shapes[..., 1] + shapes[..., 2])

    def filled(some: slice) -> Floats:
        copy = shapes[some].mT.astype(float, order="C")
        np.copyto(copy, 0, where=~seen[some, None])
        return copy

    enough = enough_of(seen)
    reference, aligned = mean_shape(filled(enough), seen[enough]), np.empty(shapes.shape)
    for some in batches(seen):
        aligned[some] = ProcrustesFit(filled(some), seen[some], reference).aligned.mT
    aligned[~seen] = np.nan
    return aligned
