"""The standard domain that every surface of a study is mapped onto."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Grid:
    """Some or all of a template's landmarks, joined into cells across every seam."""

    landmarks: Ints  # (n,) indices into the template's points
    cells: Ints  # (F, 3) triangles, or (F, 2) segments on a curve, indexing `landmarks`
    corners: Floats  # (F, 3 or 2, D) template coordinates, unwrapped so that no cell is torn by a seam


class Template(ABC):
    """N landmarks with D coordinates each: D is 1 on a curve, 2 in a plane and 3 on a sphere.

    A subclass is a frozen dataclass of a few numbers, from which all else is derived and cached.
    Mapped surfaces are stored as images (charts); `to_chart` says where a coordinate lies in them.
    """

    name: ClassVar[str]  # "carotid", "disk", "sphere" or "curve"
    axis_labels: ClassVar[tuple[str, str]] = ("", "")  # of `flat`; empty where the axes have no meaning

    @property
    @abstractmethod
    def points(self) -> Floats:
        """(N, D) template coordinates of the landmarks."""

    @property
    @abstractmethod
    def grid(self) -> Grid:
        """All landmarks and their cells, wound so that normals point outward on a mapped surface."""

    @abstractmethod
    def to_chart(self, coordinates: Floats, landmarks: Ints) -> tuple[Floats, Floats]:
        """Chart (row, column) (S, n, 2) of displaced landmarks (S, n, D), and its derivative (S, n, 2, D).

        Wraps round seams and pulls coordinates back onto the domain.
        """

    @abstractmethod
    def basis(self, modes: int) -> Floats:
        """(N, D, K) smooth displacement fields that obey the boundary rules, `modes` for each direction.

        Each has unit root-mean-square slope, so the sum of squared coefficients measures a warp's strain.
        """

    @abstractmethod
    def constrain(self, field: Floats) -> Floats:
        """Remove from displacements (..., N, D) what the boundary rules forbid."""

    @abstractmethod
    def describe(self, landmark: int) -> str:
        """A landmark's place in words."""

    @property
    def coarse(self) -> Grid:
        """A sparser grid, where there are many landmarks."""
        return self.grid

    @property
    def levels(self) -> list[tuple[Ints, Grid]]:
        """Coarse to fine: the landmarks that estimate description length, and the cells held in shape."""
        grids = [self.coarse] * (len(self.coarse.landmarks) < len(self.points)) + [self.grid]
        return [(grid.landmarks, grid) for grid in grids]

    def mobility(self, covered: Mask) -> Floats:
        """(N, D) factors on a warp that keep it from sliding off scans that cover `covered` (V, N)."""
        return np.ones_like(self.points)

    @property
    def flat(self) -> Floats:
        """(N, 2) where the landmarks are drawn on a 2D map."""
        return self.points

    @cached_property
    def faces(self) -> Ints:
        """The cells that can be drawn on `flat`: those that cross no seam."""
        grid = self.grid
        return grid.cells[np.isclose(grid.corners, self.points[grid.cells]).all(axis=(1, 2))]

    @property
    def labels(self) -> list[tuple[str, tuple[float, float]]]:
        """Anatomical names and their places on `flat`."""
        return []

    @property
    def regions(self) -> dict[str, Mask]:
        """Named parts of the template."""
        return {}

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """(N, N) symmetric and boolean: landmarks that share a cell, across seams too."""
        cells, size = self.grid.cells, len(self.points)
        first, second = cells.ravel(), np.roll(cells, 1, axis=1).ravel()
        links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
        return (links + links.T).tocsr()

    @cached_property
    def _shares(self) -> sparse.csr_array:
        cells = self.grid.cells
        owners = np.repeat(np.arange(len(cells)), cells.shape[1])
        share = np.full(cells.size, 1 / cells.shape[1])
        return sparse.csr_array((share, (cells.ravel(), owners)), shape=(len(self.points), len(cells)))

    def to_landmarks(self, amounts: Floats) -> Floats:
        """Share an amount for each cell (..., F) equally among its corners: (..., N)."""
        return (self._shares @ amounts.T).T

    def areas(self, surface: Floats) -> Floats:
        """(N,) true area (on a curve, length) that each landmark of `surface` (N, 3) stands for."""
        first, *others = (np.ascontiguousarray(surface.T).take(corner, 1) for corner in self.grid.cells.T)
        spans = others[0] - first
        if len(others) == 2:
            side = others[1] - first
            spans = (spans[[1, 2, 0]] * side[[2, 0, 1]] - spans[[2, 0, 1]] * side[[1, 2, 0]]) / 2
        return self.to_landmarks(np.fmax(np.sqrt(np.einsum("if,if->f", spans, spans)), 0))
