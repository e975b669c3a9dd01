"""A template as a flat picture: its image, its outlines, and the landmark at each place."""

from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.raster import border_edges, level_segments, rasterise, rounded
from carotidmap.figures.geometry.surfaces import quads, tube
from carotidmap.figures.panels import Panel

HATCH = (205, 205, 205, 255)
"""Stripes of this cross the grey of missing data."""
Sheet = tuple[Floats, Ints, sparse.csr_array]
"""Points (M, 2) in the plane, their triangles, and the weights (M, N) that read landmarks there."""


class FlatMap:
    """Get one from `flat_map`. Coordinates are those of `Template.flat`; row 0 of an image is the lowest."""

    def __init__(self, template: Template, pixels: int) -> None:
        self.template = template
        self._points, self._faces, self._reading = _sheet(template)
        low, high = self._points.min(0), self._points.max(0)
        self.extent = (
            float(low[0]),
            float(high[0]),
            float(low[1]),
            float(high[1]),
        )  # left, right, bottom, top
        columns, rows = np.ceil(pixels * (high - low) / (high - low).max()).astype(int).tolist()
        self.size = (rows, columns)
        self._low, self._per_unit = low, np.array([columns, rows]) / (high - low)
        placed = np.c_[(self._points - low) * self._per_unit, np.zeros(len(self._points))]
        raster = rasterise(placed, self._faces, self.size)
        self._pixels, self._blend = raster.pixels, raster.blend
        self._stripes = np.add(*np.divmod(self._pixels, columns)) // max(pixels // 200, 1) % 5 == 0

    def image(self, panel: Panel) -> Ints:
        """(H, W, 4) uint8 RGBA over `extent`: clear outside the template, hatched where there is no data."""
        colours, missing = paint(self.template, panel, self._blend, self._reading)
        packed = colours.view(np.uint32)[:, 0]
        packed[missing & self._stripes] = np.array(HATCH, np.uint8).view(np.uint32)[0]
        image = np.zeros(self.size, np.uint32)
        image.ravel()[self._pixels] = packed
        return image.view(np.uint8).reshape(*self.size, 4)

    @cached_property
    def landmarks(self) -> Ints:
        """(H, W) the landmark that counts most at each pixel; -1 outside the template."""
        weights = (self._blend @ self._reading).tocoo()
        order = np.argsort(weights.data)
        found = np.full(self.size, -1)
        found.ravel()[self._pixels[weights.row[order]]] = weights.col[order]  # the heaviest is written last
        return found

    def landmark_at(self, x: float, y: float) -> int | None:
        """The landmark at a place on the map; None outside the template."""
        column, row = np.floor((np.array([x, y]) - self._low) * self._per_unit)
        inside = 0 <= row < self.size[0] and 0 <= column < self.size[1]
        return found if inside and (found := int(self.landmarks[int(row), int(column)])) >= 0 else None

    @cached_property
    def border(self) -> Floats:
        """(K, 2, 2) the template's outline, as segments."""
        return self._points[border_edges(self._faces)]

    def outline(self, mask: Mask | None) -> Floats:
        """(K, 2, 2) segments round the landmarks of a mask (N,), such as `Panel.outlined`."""
        if mask is None:
            return np.zeros((0, 2, 2))
        return level_segments(
            self._points, self._faces, self._reading @ rounded(mask, self.template.grid.cells)
        )

    def grid_lines(self, displacement: Floats) -> Floats:
        """(K, 2, 2) the coarse grid's edges after one scan's landmarks have moved by (N, D)."""
        template, grid = self.template, self.template.coarse
        corners = grid.corners + displacement[grid.landmarks][grid.cells]
        if template.name == "curve":
            return np.stack([np.cos(corners[:, 0]), np.sin(corners[:, 0])], -1) * [[0.85], [1.15]]
        edges = np.stack([corners, np.roll(corners, 1, 1)], 2).reshape(-1, 2, corners.shape[2])
        if template.name == "carotid":
            sides = (grid.corners - np.roll(grid.corners, 1, 1)).reshape(-1, 2)
            return edges[(np.abs(sides) < 1e-9).any(1)]  # no diagonals
        if template.name == "disk":
            return edges
        x, y, z = np.moveaxis(edges, -1, 0)
        longitude = np.arctan2(y, x)
        return _hammer(longitude, np.arctan2(z, np.hypot(x, y)))[np.ptp(longitude, axis=1) < np.pi]


@lru_cache(maxsize=8)
def flat_map(template: Template, pixels: int = 320) -> FlatMap:
    """The picture of a template, `pixels` along its longer side."""
    return FlatMap(template, pixels)


def paint(
    template: Template, panel: Panel, blend: sparse.csr_array, reading: sparse.csr_array
) -> tuple[Ints, Mask]:
    """RGBA (P, 4) of pixels that interpolate landmarks by `blend @ reading`, and which have no data.

    Values are interpolated, not colours; a known value reaches halfway to a missing one.
    """

    def spread(amounts: Floats) -> Floats:
        return blend @ (reading @ amounts.astype(np.float32))

    known = np.isfinite(panel.values)
    values = spread(np.where(known, panel.values, 0))
    if not known.all():
        weight = spread(known)
        values /= np.where(weight > 0.5, weight, np.nan)
    marked = None
    if panel.significant is not None and panel.style != "outline":
        marked = spread(rounded(panel.significant, template.grid.cells)) > 0
    return panel.scale.colours(values, marked, panel.style), np.isnan(values)


def weights_of(corners: Ints, weights: Floats, landmarks: int) -> sparse.csr_array:
    """(M, N) from each point's landmarks (M, k) and their weights."""
    rows = np.repeat(np.arange(len(corners)), corners.shape[1])
    shares = np.broadcast_to(weights, corners.shape).astype(np.float32).ravel()
    return sparse.csr_array((shares, (rows, corners.ravel())), shape=(len(corners), landmarks))


@lru_cache(maxsize=2)
def _sheet(template: Template) -> Sheet:
    if template.name in ("sphere", "curve"):
        return _globe(template) if template.name == "sphere" else _band(template)
    grid = template.grid  # a landmark on a seam is drawn on both sides of it
    corners = np.column_stack([grid.corners.reshape(-1, 2), grid.cells.ravel()])
    points, faces = np.unique(corners, axis=0, return_inverse=True)
    return (
        points[:, :2],
        faces.reshape(-1, 3),
        weights_of(points[:, 2:].astype(int), np.ones(1), len(template.points)),
    )


def _hammer(longitude: Floats, latitude: Floats) -> Floats:
    stretch = np.sqrt(2 / (1 + np.cos(latitude) * np.cos(longitude / 2)))
    return np.stack([2 * np.cos(latitude) * np.sin(longitude / 2) * stretch, np.sin(latitude) * stretch], -1)


def _globe(template: Template) -> Sheet:
    """A net of meridians and parallels, finer than the landmarks, in Hammer's projection."""
    from carotidmap.layers.search import Finder

    rows = max(int(1.5 * np.sqrt(len(template.points))), 80)
    latitude, longitude = np.meshgrid(
        np.linspace(-1, 1, rows) * np.pi / 2, np.linspace(-1, 1, 2 * rows) * np.pi, indexing="ij"
    )
    places = np.stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], -1
    )
    spots = Finder(Mesh(template.points, template.grid.cells)).closest(places.reshape(-1, 3))
    faces = quads(np.arange(latitude.size).reshape(latitude.shape))
    return (
        _hammer(longitude, latitude).reshape(-1, 2),
        faces,
        weights_of(spots.corners, spots.weights, len(template.points)),
    )


def _band(template: Template) -> Sheet:
    """A closed curve as a ring with some width."""
    count = len(template.points)
    steps = count * -(-180 // count)
    at = np.arange(steps) * count / steps
    circle = np.c_[np.cos(2 * np.pi * at / count), np.sin(2 * np.pi * at / count)]
    corners, weights = (at.astype(int)[:, None] + [0, 1]) % count, np.c_[1 - at % 1, at % 1]
    reading = weights_of(np.tile(corners, (2, 1)), np.tile(weights, (2, 1)), count)
    return np.r_[0.85 * circle, 1.15 * circle], tube(2, steps), reading
