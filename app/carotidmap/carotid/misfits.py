"""How badly two scans' patterns of thickness, and their outlines, fit once posture is allowed for."""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.arrays import Floats

HEIGHTS = np.arange(-20.0, 17.0)
"""mm from the bifurcation, at which scans are compared."""
SLIDES = range(-3, 4)
"""Two scans' bifurcations may lie this many mm apart."""
HARMONICS = (2, 3)
"""Of a ring's radius: how oval it is, and how triangular."""
CLEAR_OF_FORK = (HEIGHTS < -1.5) | (HEIGHTS > 2.5)
FEWEST_RINGS = 8
TAIL_START, NORMAL_TAIL = 35, 0.51
"""The percentile at which a tail begins, and the root mean square of a standard normal variable beyond it."""


def slid(values: Floats, by: int, axis: int) -> Floats:
    """Values along `HEIGHTS`, read `by` steps further up."""
    at = np.clip(np.arange(len(HEIGHTS)) + by, 0, len(HEIGHTS) - 1)
    return values.take(at, axis)


def pattern_misfits(first: Floats, second: Floats, turns: Sequence[int]) -> Floats:
    """Two SDs, in mm, of the difference between maps of thickness (H, sectors) where they fit best.

    The first goes by the difference's lesser tail, and the second by all of it. Growth alone, or regression
    alone, adds little to the first; plaque that has changed places adds much.
    """
    turned = np.array([np.roll(second, turn, 1) for turn in turns])
    steps = (np.array([slid(turned, by, 1) for by in SLIDES[1:-1]]) - first).reshape(-1, first.size)
    steps = steps[:, np.isfinite(steps).all(0)]
    if not steps.size:
        return np.full(2, np.nan)
    low, high = np.percentile(steps, [TAIL_START, 100 - TAIL_START], axis=1, keepdims=True)
    tails = np.mean(np.array([np.minimum(steps - low, 0), np.maximum(steps - high, 0)]) ** 2, 2)
    return np.array([np.sqrt(tails.min()) / NORMAL_TAIL, steps.std(1).min()])


def outline_misfits(first: Floats, second: Floats) -> Floats:
    """Root-mean-square differences in mm between the rings' centres, and between their shapes.

    An outline is (H, 2 places, 3) complex: each ring's centre, and then its `HARMONICS`.
    """
    options = [_beyond_posture(first, slid(second, by, 0)) for by in (-1, 0, 1)]
    return min(options, key=lambda misfits: np.nan_to_num(misfits.prod(), nan=np.inf))


def _beyond_posture(first: Floats, second: Floats) -> Floats:
    """What is left once a roll, a twist, a shift, a tilt, a bend and each branch's angle are fitted."""
    known = np.isfinite(first + second).all(-1) & CLEAR_OF_FORK[:, None]
    if known.sum() < FEWEST_RINGS:
        return np.full(2, np.nan)
    level, side = np.nonzero(known)
    z, gaps = HEIGHTS[level, None] / 15, (second - first)[known]
    roll = 0.5j * (first + second)[known] * np.array([1, *HARMONICS])
    branches = [np.maximum(z, 0) * (side[:, None] == place) / 2 for place in (0, 1)]
    paths = (3 + 0 * z, 4 * z, 1.5 * z**2, *branches)  # each at its likely size in mm
    moves = [
        0.3 * roll,
        0.25 * z * roll,
        *(path * np.array([way, 0, 0]) for path in paths for way in (1, 1j)),
    ]
    design = np.array(moves).reshape(len(moves), -1)
    sizes = np.linalg.solve(
        (design.conj() @ design.T).real + 0.1 * np.eye(len(moves)), (design.conj() @ gaps.ravel()).real
    )
    squares = np.abs(gaps - (sizes @ design).reshape(gaps.shape)) ** 2 / 2
    return np.sqrt([squares[:, 0].mean(), squares[:, 1:].mean()])
