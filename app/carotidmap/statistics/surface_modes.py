"""A surface's own Fourier basis: a few hundred cells, and the eigenfunctions of diffusion between them.

Error that is alike everywhere on the surface has nearly independent coefficients in this basis, whatever
its correlation length, and a Gaussian bump is a product. So a model of the error costs no matrix inverse.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from carotidmap.core.arrays import Floats, Ints, kernel, robust_sd

CELL_RADIUS = 1.25
"""mm: no landmark is further from a cell's seed, which puts the cells about 1.5 mm apart."""
FEWEST_CELLS, MOST_CELLS = 150, 600
"""A smaller surface gets smaller cells, and a larger one larger cells."""
REACH = 0.75
"""SD of one step of the diffusion, in pitches."""
CELL_SD = 12**-0.5
"""Of the blur that taking a cell's mean amounts to, in pitches."""
NEIGHBOURS = 16
"""Cells that a landmark's value is interpolated from."""
LEAST_GAIN = 0.15
"""Interpolation undoes that blur and one step of diffusion, but divides no mode by less than this."""
ADJACENT, SPIKE, SPIKE_NOISE = 6, 2.0, 3.0
"""A cell may stand this many times further out than the second of its adjacent cells, and this many robust
SDs more. No plaque is so narrow as to do more, but a measuring line that strays at one place is."""


@kernel
def _farthest_points(x: Floats, y: Floats, z: Floats, radius: float, fewest: int, most: int) -> Ints:
    """The cell of each point. Every seed is the point that lies furthest from the earlier seeds."""
    nearest, cells = np.full(len(x), np.inf, np.float32), np.zeros(len(x), np.int32)
    seed = 0
    for cell in range(most):
        at_x, at_y, at_z = x[seed], y[seed], z[seed]
        for n in range(len(x)):
            squared = (x[n] - at_x) ** 2 + (y[n] - at_y) ** 2 + (z[n] - at_z) ** 2
            cells[n] = cell if squared < nearest[n] else cells[n]
            nearest[n] = min(squared, nearest[n])
        seed = int(nearest.view(np.int32).argmax())  # positive floats sort as their bits do, and far faster
        if nearest[seed] == 0 or (cell + 1 >= fewest and nearest[seed] <= radius**2):
            break
    return cells


@kernel
def _nearest_cells(
    points: Floats, cells: Ints, centres: Floats, ranked: Ints, count: int
) -> tuple[Floats, Ints]:
    """The squared distances (N, count) from each point to its nearest centres, rising, and which they are.

    `ranked` (n, n) lists each cell's neighbours, nearest first. So those of a point's own cell come nearly
    in order, and the search ends at the first that the triangle inequality rules out.
    """
    gaps, near = np.full((len(points), count), np.inf), np.zeros((len(points), count), np.int32)
    for n in range(len(points)):
        home = cells[n]
        offset, reach = np.sqrt(_squared_distance(points, n, centres, home)), np.inf
        for rank in range(len(centres)):
            cell = ranked[home, rank]
            if _squared_distance(centres, home, centres, cell) > reach:
                break
            gap, place = _squared_distance(points, n, centres, cell), min(rank, count - 1)
            if gap < gaps[n, place]:
                while place and gap < gaps[n, place - 1]:
                    gaps[n, place], near[n, place] = gaps[n, place - 1], near[n, place - 1]
                    place -= 1
                gaps[n, place], near[n, place] = gap, cell
                reach = (np.sqrt(gaps[n, count - 1]) + offset) ** 2
    return gaps, near


@kernel
def _squared_distance(first: Floats, i: int, second: Floats, j: int) -> float:
    x, y, z = first[i, 0] - second[j, 0], first[i, 1] - second[j, 1], first[i, 2] - second[j, 2]
    return x * x + y * y + z * z


@dataclass(frozen=True, eq=False)
class SurfaceModes:
    """n cells over N landmarks. Cells come coarse to fine: the first m of them are evenly spread."""

    cells: Ints  # (N,) each landmark's cell
    shares: Floats  # (N,) its share of that cell's area
    weights: Floats  # (n,) each cell's area over the mean
    centres: Floats  # (n, 3) mm
    adjacent: Ints  # (n, ADJACENT) the cells nearest to each
    pitch: float  # mm between cells
    functions: Floats  # (n cells, n modes), the mean first, then by smoothness; orthonormal under `weights`
    wavenumbers: Floats  # (n,) radians a pitch
    spreading: sparse.csr_array  # (N, n) one step of diffusion, from the cells to the landmarks

    @classmethod
    def of(cls, points: Floats, areas: Floats) -> "SurfaceModes":
        """From landmarks (N, 3) and their positive areas (N,). A curve serves as well as a surface."""
        from scipy.spatial import distance

        x, y, z = np.ascontiguousarray(points.T, np.float32)
        cells = _farthest_points(x, y, z, CELL_RADIUS, FEWEST_CELLS, MOST_CELLS)
        sizes = np.bincount(cells, areas)
        shares, weights = areas / sizes[cells], sizes / sizes.mean()
        centres = np.column_stack([np.bincount(cells, shares * each) for each in (x, y, z)])
        squared = distance.squareform(distance.pdist(centres, "sqeuclidean")).astype(np.float32)
        pitch = float(np.sqrt(np.partition(squared, 3, axis=1)[:, 1:4]).mean())
        step = np.exp(-np.minimum(squared / np.float32(2 * (REACH * pitch) ** 2), 25))
        balance = np.ones(len(sizes))
        for _ in range(8):  # Sinkhorn's scaling: diffusion keeps a constant, at the surface's edges too
            balance = np.sqrt(balance / (step @ (balance * weights).astype(np.float32)))
        root = (balance * np.sqrt(weights)).astype(np.float32)
        even = np.sqrt(weights / len(weights)).astype(np.float32)
        # A map in several pieces has as many modes that diffusion keeps. This puts the mean first among them.
        diffusion = step * root * root[:, None] + np.outer(even, even)
        gains, vectors = linalg.eigh(diffusion, driver="evd", check_finite=False)
        wavenumbers = np.sqrt(-2 * np.log(np.clip(gains[::-1].astype(float), 1e-3, 1))) / REACH
        functions = np.ascontiguousarray(vectors[:, ::-1] / np.sqrt(weights)[:, None], np.float32)

        ranked = squared.argsort(1)
        gaps, near = _nearest_cells(
            np.ascontiguousarray(points, float),
            cells,
            centres,
            ranked,
            min(NEIGHBOURS, len(sizes)),
        )
        pull = np.exp((gaps[:, :1] - gaps) / (2 * (REACH * pitch) ** 2)) * (balance * weights).take(near)
        pull /= pull.sum(1, keepdims=True)
        starts = near.shape[1] * np.arange(len(points) + 1)
        spreading = sparse.csr_array((pull.ravel(), near.ravel(), starts), (len(points), len(sizes)))
        adjacent = ranked[:, 1 : ADJACENT + 1].copy()
        return cls(cells, shares, weights, centres, adjacent, pitch, functions, wavenumbers, spreading)

    @cached_property
    def squares(self) -> Floats:
        """(n, n) `functions` squared."""
        return self.functions**2

    def to_cells(self, values: Floats) -> Floats:
        """(n,) the mean of the landmarks' values (N,) in each cell."""
        return np.bincount(self.cells, self.shares * values)

    def without_spikes(self, values: Floats) -> Floats:
        """The cells' values (n,), with any that stands far out alone pulled in."""
        middle, noise = np.median(values), SPIKE_NOISE * robust_sd(values)
        around = np.sort(values[self.adjacent] - middle, 1)
        lowest, highest = SPIKE * np.minimum(around[:, 1], 0), SPIKE * np.maximum(around[:, -2], 0)
        return np.clip(values, middle + lowest - noise, middle + highest + noise)

    def analyse(self, values: Floats) -> Floats:
        """The coefficients (n,) of the cells' values (n,)."""
        return ((self.weights * values).astype(np.float32) @ self.functions).astype(float)

    def synthesise(self, coefficients: Floats) -> Floats:
        """The cells' values (n, ...) of coefficients (n, ...)."""
        return (self.functions @ coefficients.astype(np.float32)).astype(float)

    def blur(self, width: float) -> Floats:
        """(n,) what a Gaussian of that SD, in pitches, multiplies each coefficient by."""
        return np.exp(-np.minimum(0.5 * (width * self.wavenumbers) ** 2, 25))

    def smoothed(self, values: Floats, width: float) -> Floats:
        """The cells' values (n,) under a Gaussian of SD `width` pitches."""
        return self.synthesise(self.blur(width) * self.analyse(values))

    def bumps(self, cells: Ints, width: float) -> Floats:
        """Coefficients (n, m) of Gaussian bumps of height one and SD `width` pitches at those cells (m,)."""
        shapes = self.functions[cells] * self.blur(width)
        return (shapes / np.sum(shapes * self.functions[cells], 1)[:, None]).T

    def to_landmarks(self, values: Floats) -> Floats:
        """(N,) a smooth function through the cells' values (n,), by Nyström's extension."""
        gains = np.maximum(self.blur(np.hypot(REACH, CELL_SD)), LEAST_GAIN)
        return self.spreading @ self.synthesise(self.analyse(values) / gains)
