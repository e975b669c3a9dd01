"""Rigid motions, as 4 × 4 matrices."""

import numpy as np

from carotidmap.core.arrays import Floats


def best_rotation(covariance: Floats) -> Floats:
    """The rotations R (..., 3, 3), never reflections, that maximise Σ y·Rx, given Σ y xᵀ."""
    left, _, right = np.linalg.svd(covariance)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def rigid(rotation: Floats, source: Floats, target: Floats | float = 0.0) -> Floats:
    """The 4 × 4 motion that turns about `source` and takes it to `target`."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, target - rotation @ source
    return matrix


def transform(matrix: Floats, points: Floats) -> Floats:
    """Apply a 4 × 4 matrix to points (..., 3)."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def rigid_fit(source: Floats, goal: Floats) -> Floats:
    """The motion that best takes points (n, 3) to their fellows, NaN allowed. With under three, none."""
    known = np.isfinite(source + goal).all(1)
    if known.sum() < 3:
        return np.eye(4)
    source, goal = source[known], goal[known]
    start, end = source.mean(0), goal.mean(0)
    return rigid(best_rotation((goal - end).T @ (source - start)), start, end)
