"""Landmarks on coupled contours, scored against the truth and not against themselves.

The usual generalisation and specificity compare landmarks with landmarks. They are lowest for landmarks that
vary least, and those may be the ones that miss every feature. Here a model's landmarks are joined into
contours, and those are compared with the whole true contours.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.distance import cdist

from carotidmap.core.arrays import Floats
from carotidmap.correspondence.procrustes import ProcrustesFit, mean_shape
from carotidmap.simulation.contours import RADIUS, TURN, CoupledContours

RAYS = 180
"""Two contours are compared along so many rays from the centre."""
STEPS = 12
"""Points from one landmark to the next, on the contour through them."""
SAMPLES = 500


def correspondence_error(landmarks: Floats, truth: Sequence[CoupledContours]) -> float:
    """Root-mean-square scatter, in mm round the mean shape, of the true places of each landmark.

    `landmarks` (S, 2, N, 3) are on the outer and the inner contours, in the coordinates of `truth`.
    """
    pairs = zip(truth, landmarks, strict=True)
    turns = np.exp(1j * np.array([shape.true_places(points) for shape, points in pairs]))
    return RADIUS * float(np.sqrt(np.mean(np.angle(turns / turns.mean(0)) ** 2)))


def whole_contour_quality(
    landmarks: Floats, truth: Sequence[CoupledContours], modes: int
) -> tuple[Floats, Floats]:
    """Generalisation and specificity (M,), in mm², for models of 1 to `modes` modes.

    The model is of the landmarks (S, 2, N, 3) alone. Its error is the mean squared difference in radius
    between the cubic splines through its landmarks and the true contours.
    """
    rows, true_radii = _aligned(landmarks, np.array([shape.whole() for shape in truth]))
    modes = min(modes, len(rows) - 2)

    def radii(some: Floats) -> Floats:
        return _radii(_splines(some.reshape(len(some), 2, -1, 2)))

    left_out = []
    for scan, row in enumerate(rows):
        mean, directions, _ = _model(np.delete(rows, scan, 0), modes)
        fits = mean + np.cumsum((directions @ (row - mean))[:, None] * directions, 0)
        left_out.append(np.mean((radii(fits) - true_radii[scan]) ** 2, 1))

    mean, directions, sds = _model(rows, modes)
    draws = np.random.default_rng(0).standard_normal((SAMPLES, modes)) * sds
    nearest = [
        cdist(radii(mean + draws[:, :m] @ directions[:m]), true_radii, "sqeuclidean").min(1) / (2 * RAYS)
        for m in range(1, modes + 1)
    ]
    return np.mean(left_out, 0), np.mean(nearest, 1)


def _aligned(landmarks: Floats, contours: Floats) -> tuple[Floats, Floats]:
    """Procrustes-aligned landmarks (S, 4N) at the mean size, and the `_radii` of the contours that follow."""
    count, marks = len(landmarks), landmarks[0, ..., 0].size
    shapes = np.concatenate([landmarks.reshape(count, -1, 3), contours.reshape(count, -1, 3)], 1).mT
    fitted = np.tile(np.arange(shapes.shape[2]) < marks, (count, 1))
    size = np.linalg.norm(shapes[..., :marks] - shapes[..., :marks].mean(2, keepdims=True), axis=(1, 2))
    moved = size.mean() * ProcrustesFit(shapes, fitted, mean_shape(shapes, fitted)).carry(shapes).mT[..., :2]
    moved -= moved[:, marks:].mean((0, 1))
    return moved[:, :marks].reshape(count, -1), _radii(moved[:, marks:].reshape(count, 2, -1, 2))


def _model(rows: Floats, modes: int) -> tuple[Floats, Floats, Floats]:
    """The mean of some rows, their first principal directions, and the SD along each."""
    mean = rows.mean(0)
    _, singular, directions = np.linalg.svd(rows - mean, full_matrices=False)
    return mean, directions[:modes], singular[:modes] / np.sqrt(len(rows) - 1)


def _splines(loops: Floats) -> Floats:
    """Closed cubic splines (..., STEPS N, 2) through loops of landmarks (..., N, 2)."""
    count = loops.shape[-2]
    closed = np.eye(count)[np.arange(count + 1) % count]
    weights = CubicSpline(np.arange(count + 1), closed, bc_type="periodic")
    return weights(np.arange(count * STEPS) / STEPS) @ loops


def _radii(contours: Floats) -> Floats:
    """(K, 2 RAYS) where the rays meet K pairs of contours (K, 2, n, 2) that go round the origin."""
    rays = np.linspace(0, TURN, RAYS, endpoint=False)
    loops = contours.reshape(-1, *contours.shape[2:])
    angles, lengths = np.arctan2(loops[..., 1], loops[..., 0]), np.linalg.norm(loops, axis=2)
    found = [np.interp(rays, *loop, period=TURN) for loop in zip(angles, lengths, strict=True)]
    return np.reshape(found, (len(contours), -1))
