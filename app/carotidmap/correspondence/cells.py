"""How much a warp stretches the template's cells, and the penalty that keeps them from folding."""

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel
from carotidmap.core.template import Grid

FOLD_MARGIN = 0.02
"""No cell of any method shrinks below this share of its starting size."""
HALVED = 1.5
"""|ρ − 1/ρ| of a cell that is halved or doubled."""
TANGENT_BELOW = 0.25


@kernel
def _sizes(cells: Ints, corners: Floats, displacement: Floats, weights: Floats, gradient: Floats) -> Floats:
    """Signed sizes (W, F) of displaced cells; if there are `weights`, adds Σ weight · ∂size to `gradient`.

    A triangle's size is the triple product of its corners, which in a plane have a third coordinate of 1.
    """
    depth = corners.shape[2]
    sizes = np.empty((len(displacement), len(cells)))
    p = np.ones((3, 3))
    for w in range(len(displacement)):
        for f in range(len(cells)):
            for k in range(cells.shape[1]):
                for d in range(depth):
                    p[k, d] = corners[f, k, d] + displacement[w, cells[f, k], d]
            if depth == 1:
                sizes[w, f] = p[1, 0] - p[0, 0]
                if weights.size:
                    gradient[w, cells[f, 1], 0] += weights[w, f]
                    gradient[w, cells[f, 0], 0] -= weights[w, f]
                continue
            ax, ay, az, bx, by, bz = p[0, 0], p[0, 1], p[0, 2], p[1, 0], p[1, 1], p[1, 2]
            cx, cy, cz = p[2, 0], p[2, 1], p[2, 2]
            minors = (
                (by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx),
                (cy * az - cz * ay, cz * ax - cx * az, cx * ay - cy * ax),
                (ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx),
            )
            sizes[w, f] = ax * minors[0][0] + ay * minors[0][1] + az * minors[0][2]
            if weights.size:
                for k in range(3):
                    gradient[w, cells[f, k], 0] += weights[w, f] * minors[k][0]
                    gradient[w, cells[f, k], 1] += weights[w, f] * minors[k][1]
                    if depth == 3:
                        gradient[w, cells[f, k], 2] += weights[w, f] * minors[k][2]
    return sizes


class Cells:
    """The cells of a grid, for warps given as displacements (W, n, D)."""

    def __init__(self, grid: Grid) -> None:
        self._cells = np.ascontiguousarray(grid.cells, np.int64)
        self._corners = np.ascontiguousarray(grid.corners, float)
        self._rest = self._measure(np.zeros((1, len(grid.landmarks), grid.corners.shape[2])))[0]

    def _measure(self, displacement: Floats) -> Floats:
        moved = np.ascontiguousarray(displacement, float)
        return _sizes(self._cells, self._corners, moved, np.empty((0, 0)), np.empty((0, 0, 0)))

    def ratios(self, displacement: Floats) -> Floats:
        """(W, F) each cell's size over its starting size; at or below zero it has folded."""
        return self._measure(displacement) / self._rest

    def penalty(self, displacement: Floats) -> tuple[float, Floats]:
        """Σ over warps of the mean of ((ρ − 1/ρ) / 1.5)⁴, and its gradient.

        The term is flat about a size ratio ρ of 1, is 1 at ρ = ½ and 2, and is steep beyond. Below ¼,
        1/ρ goes on along its tangent, so that a line search may step across a fold and come back.
        """
        ratio = self.ratios(displacement)
        inverse = 1 / np.maximum(ratio, TANGENT_BELOW)
        strain = (ratio - inverse * (2 - ratio * inverse)) / HALVED
        cubed = strain * strain * strain
        weights = cubed * (1 + inverse * inverse) * (4 / HALVED / len(self._rest) / self._rest)
        gradient = np.zeros(displacement.shape)
        _sizes(self._cells, self._corners, np.ascontiguousarray(displacement), weights, gradient)
        return float(np.vdot(cubed, strain)) / len(self._rest), gradient

    def hold_folds(self, before: Floats, after: Floats) -> Floats:
        """`after`, with the corners of any cell that would fold left where they were `before`."""
        after = after.copy()
        while True:
            warps, cells = np.nonzero(self.ratios(after) < FOLD_MARGIN)
            corners = (warps[:, None], self._cells[cells])
            if np.array_equal(after[corners], before[corners]):
                return after
            after[corners] = before[corners]
