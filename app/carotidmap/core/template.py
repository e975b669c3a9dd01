"""The standard domain that every surface of a study is mapped onto."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, Mask, kernel, nanmean, unit
from carotidmap.core.geometry import vertex_normals, weights_of
from carotidmap.core.motions import rigid
from carotidmap.core.tracing import Mesh

WHOLE = "Whole"
"""The name of the region that holds every landmark."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Some or all of a template's landmarks, joined into cells across every seam."""

    landmarks: Ints  # (n,) indices into the template's points
    cells: Ints  # (F, 3) triangles, or (F, 2) segments on a curve, indexing `landmarks`
    corners: Floats  # (F, 3 or 2, D) template coordinates, unwrapped so that no cell is torn by a seam


@dataclass(frozen=True, eq=False)
class FlatSheet:
    """A template spread out in the plane of `Template.flat`, whole: its seams are drawn on both sides."""

    points: Floats  # (M, 2)
    faces: Ints  # (F, 3)
    weights: sparse.csr_array  # (M, N) reads anything given for the landmarks at the points


@kernel
def _span(points: Floats, a: int, b: int, c: int) -> tuple[float, float, float]:
    """A triangle's normal, as long as its area."""
    ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
    vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
    return (uy * vz - uz * vy) / 2, (uz * vx - ux * vz) / 2, (ux * vy - uy * vx) / 2


@kernel
def _cell_sizes(points: Floats, cells: Ints) -> Floats:
    """(F,) the areas of triangles, or the lengths of segments; 0 where a corner is unknown."""
    out = np.zeros(len(cells))
    for f in range(len(cells)):
        a, b = cells[f, 0], cells[f, 1]
        if cells.shape[1] == 3:
            x, y, z = _span(points, a, b, cells[f, 2])
        else:
            x, y, z = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        if np.isfinite(x + y + z):
            out[f] = np.sqrt(x * x + y * y + z * z)
    return out


@kernel
def _prisms(top: Floats, bottom: Floats, cells: Ints) -> Floats:
    """(F,) the signed volume between each triangle's places on two surfaces; 0 where a corner is unknown."""
    out, middle = np.zeros(len(cells)), (top + bottom) / 2
    for f in range(len(cells)):
        a, b, c = cells[f, 0], cells[f, 1], cells[f, 2]
        upper, half, lower = _span(top, a, b, c), _span(middle, a, b, c), _span(bottom, a, b, c)
        volume = 0.0
        for d in range(3):
            height = (top[a, d] + top[b, d] + top[c, d] - bottom[a, d] - bottom[b, d] - bottom[c, d]) / 3
            volume += height * (upper[d] + 4 * half[d] + lower[d]) / 6
        if np.isfinite(volume):
            out[f] = volume
    return out


class Template(ABC):
    """N landmarks with D coordinates each: D is 1 on a curve, 2 in a plane and 3 on a sphere.

    A subclass is a frozen dataclass of a few numbers, from which all else is derived and cached.
    Mapped surfaces are stored as images (charts); `to_chart` says where a coordinate lies in them.
    """

    name: ClassVar[str]  # for people and files; no code branches on it
    axis_labels: ClassVar[tuple[str, str]] = ("", "")  # of `flat`; empty where the axes have no meaning
    pinned_labels: ClassVar[tuple[str, ...]] = ()  # the `labels` that name a point, not an area
    view_tilt: ClassVar[float] = 0.0  # how far below face on the home camera is: the tangent of the angle
    is_vessel: ClassVar[bool] = False  # sections lie across a tube that runs along the standard frame's z
    section_depth: ClassVar[float] = np.inf  # mm either side of a section within which visits are fitted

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
        grids = [self.coarse, self.grid] if len(self.coarse.landmarks) < len(self.points) else [self.grid]
        return [(grid.landmarks, grid) for grid in grids]

    def mobility(self, covered: Mask) -> Floats:
        """(N, D) factors on a warp that keep it from sliding off scans that cover `covered` (V, N)."""
        return np.ones_like(self.points)

    @property
    def widths(self) -> tuple[float, ...]:
        """How far `flat` reaches left and right of zero, if that differs from study to study."""
        return ()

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
        return self.to_landmarks(_cell_sizes(np.ascontiguousarray(surface, float), self.grid.cells))

    def volumes(self, outer: Floats, inner: Floats, wanted: Mask | None = None) -> Floats:
        """(N,) mm³ between two surfaces (N, 3) under each landmark, or rightly only under those `wanted`.

        Each cell is a prism, for which Simpson's rule is exact.
        """
        cells = self.grid.cells
        used = np.s_[:] if wanted is None else wanted[cells].any(1)
        prisms = np.zeros(len(cells))
        top, bottom = np.ascontiguousarray(outer, float), np.ascontiguousarray(inner, float)
        prisms[used] = _prisms(top, bottom, cells[used])
        return np.abs(self.to_landmarks(prisms))

    def length(self, shape: Floats, landmarks: Ints) -> float:
        """mm that some landmarks span on a shape (N, 3): by default, their longest way."""
        if not len(landmarks):
            return 0.0
        centred = shape[landmarks] - shape[landmarks].mean(0)
        return float(np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]))

    # How it is drawn. The defaults suit a template of triangles whose coordinates lie in a plane.

    @property
    def has_area(self) -> bool:
        """False for a curve."""
        return self.grid.cells.shape[1] == 3

    def sheet(self) -> FlatSheet:
        grid = self.grid
        if grid.corners.shape[1:] != (3, 2):
            raise NotImplementedError(f"{type(self).__name__} is not flat, so it must give its own sheet")
        count, faces = len(self.points), grid.cells.copy()
        across = ~np.isclose(grid.corners, self.points[faces]).all(2)  # corners on the far side of a seam
        copies, copy = np.unique(np.c_[grid.corners[across], faces[across]], axis=0, return_inverse=True)
        faces[across] = count + copy
        weights = weights_of(np.r_[np.arange(count), copies[:, 2].astype(int)][:, None], np.ones(1), count)
        return FlatSheet(np.r_[self.points, copies[:, :2]], faces, weights)

    def grid_lines(self, displacement: Floats) -> Floats:
        """(K, 2, 2) the coarse grid's edges on the sheet, after the landmarks have moved by (N, D)."""
        grid = self.coarse
        corners = grid.corners + displacement[grid.landmarks][grid.cells]
        return np.stack([corners, np.roll(corners, 1, 1)], 2).reshape(-1, 2, corners.shape[2])

    def mesh(self, shape: Floats) -> Mesh:
        """The cells of a shape (N, 3) that are whole. Missing landmarks keep their numbers, in no triangle.

        A subclass may give several vertices for each landmark: vertex v then belongs to landmark v % N.
        """
        shape, cells = shape.astype(float), self.grid.cells
        known = np.isfinite(shape[:, 0])
        vertices = np.where(known[:, None], shape, np.nan_to_num(nanmean(shape)))
        return Mesh(vertices, cells[known[cells].all(1)])

    def normals(self, shape: Floats) -> Floats:
        """(N, 3) outward unit normals of a shape."""
        return vertex_normals(self.mesh(shape))

    def home_view(self, shape: Floats, facing: Floats) -> tuple[Floats, Floats]:
        """The directions toward the eye and upward that show a shape's form: by default as its map lies.

        `facing` (3,) is the normal of a place that should be in sight, or zero.
        """
        right, up = unit(self.flat.T @ np.nan_to_num(shape - nanmean(shape)).astype(float))
        return self._tilted(unit(np.cross(right, up)), up)

    def _tilted(self, toward: Floats, up: Floats) -> tuple[Floats, Floats]:
        return toward - self.view_tilt * up, up + self.view_tilt * toward

    @property
    def branch_origin(self) -> Ints:
        """The landmarks on the edge of the map from which a branch of `StudyKind.context` goes on."""
        return np.zeros(0, int)

    def open_ends(self, shape: Floats, context: Mesh | None) -> dict[str, Floats]:
        """By name, points (n, 3) round each place to label on a shape and its `StudyKind.context`."""
        return {}

    def track(self, landmark: int) -> Ints:
        """The landmarks that scrolling from one passes, in order: by default those straight up `flat`."""
        flat = self.flat
        if not self.has_area:
            return np.arange(len(flat))
        step = np.sqrt(np.prod(np.ptp(flat, axis=0)) / len(flat))
        x, y = (flat - flat[landmark]).T / step
        near = np.flatnonzero(np.abs(x) < 1)
        near = near[np.argsort(np.hypot(x[near], y[near] - np.rint(y[near])) - (near == landmark))]
        return near[np.unique(np.rint(y[near]), return_index=True)[1]]

    def section_frame(self, shape: Floats, inner: Floats, landmark: int) -> Floats:
        """(4, 4) to a frame in which the cross-section at a landmark is z = 0.

        By default it holds the thickness line to `inner` (N, 3), outward up, and the shape's longest way.
        """
        up, line = self.normals(shape)[landmark], shape[landmark] - inner[landmark]
        if np.linalg.norm(line) > 1e-6:
            up = unit(line) if line @ up >= 0 else -unit(line)
        centred = np.nan_to_num(shape - nanmean(shape))
        right = np.linalg.svd(centred - np.outer(centred @ up, up), full_matrices=False)[2][0]
        return rigid(np.array([right, up, np.cross(right, up)]), shape[landmark])
