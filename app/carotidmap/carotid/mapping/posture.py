"""How an artery's shape may differ between visits when only the neck and the probe have moved."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from carotidmap.core.arrays import Floats

LENGTH = 15.0
"""mm. Standard deviations below are displacements, in mm, at this distance from the bifurcation."""
SHIFT, TURN, TWIST, BEND, BRANCH_ANGLE = 3.0, 4.0, 3.0, 1.5, 0.3
STRAIN, CURVED_STRAIN = 0.05, 0.08
RIPPLE = 0.1
"""mm, of a smooth field with no particular form. A first guess: registration learns it."""
RIPPLE_WIDTH = 6.5

_PAIRS = list(combinations_with_replacement(range(3), 2))
_KNOTS = np.array([-7.0, 0, 7]), np.array([-3.5, 3.5]), np.array([-17.5, -10.5, -3.5, 3.5, 10.5])
_LINEAR, _QUADRATIC, _BRANCHES, _BUMPS = 1, 4, 11, 13
RIPPLE_MODES = 3 * int(np.prod([len(knots) for knots in _KNOTS]))
"""The bumps come last among the modes."""


def functions(points: Floats) -> Floats:
    """(n, B): 1; x, y, z; their products; z³; a hinge for each branch; Gaussian bumps."""
    rows = np.ascontiguousarray(points.T, np.float32)
    scaled, hinge, side = rows / LENGTH, np.logaddexp(0, rows[2]) / LENGTH, np.tanh(rows[0] / 2)
    bx, by, bz = (
        np.exp(-(((rows[d] - _KNOTS[d][:, None].astype(np.float32)) / RIPPLE_WIDTH) ** 2)) for d in range(3)
    )
    bumps = (bx[:, None, None] * by[:, None] * bz).reshape(RIPPLE_MODES // 3, -1)
    products = [scaled[i] * scaled[j] for i, j in _PAIRS]
    hinges = [hinge * (1 + side) / 2, hinge * (1 - side) / 2]
    return np.vstack(
        [np.ones_like(side), scaled, *products, scaled[2] * products[-1], *hinges, bumps], dtype=float
    ).T


@cache
def mixing() -> Floats:
    """(B, 3, K) each mode of deformation as weights on `functions`, scaled to its standard deviation."""

    def product(i: int, j: int) -> int:
        return _QUADRATIC + _PAIRS.index((i, j))

    def freely(first: int, last: int, sd: float) -> list[dict[tuple[int, int], float]]:
        return [{(b, d): sd} for b in range(first, last) for d in range(3)]

    size = _BUMPS + RIPPLE_MODES // 3
    modes = (
        freely(0, _LINEAR, SHIFT)
        + freely(_LINEAR, _QUADRATIC, STRAIN)
        + freely(_QUADRATIC, _BRANCHES, CURVED_STRAIN)
    )
    modes += [{(_LINEAR + i, j): TURN, (_LINEAR + j, i): -TURN} for i, j in ((0, 1), (0, 2), (1, 2))]
    modes.append({(product(0, 2), 1): TWIST, (product(1, 2), 0): -TWIST})
    for d in (0, 1):  # a bend moves the sections aside, and may or may not tilt them with it
        modes.append({(product(2, 2), d): BEND / 2})
        modes.append({(product(2, 2), d): BEND / 2, (product(d, 2), 2): -BEND})
        modes += [{(b, d): BRANCH_ANGLE} for b in range(_BRANCHES, _BUMPS)]
    modes += freely(_BUMPS, size, RIPPLE)
    weights = np.zeros((size, 3, len(modes)))
    for k, mode in enumerate(modes):
        for (b, d), weight in mode.items():
            weights[b, d, k] = weight
    return weights
