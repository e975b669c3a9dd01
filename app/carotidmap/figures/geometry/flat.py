"""A template as a flat picture: its image, its outlines, and the landmark at each place."""

from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.geometry import border_edges
from carotidmap.core.template import FlatSheet, Template
from carotidmap.figures.geometry.raster import level_segments, rasterise, rounded
from carotidmap.figures.panels import Panel

HATCH = (205, 205, 205, 255)
"""Stripes of this cross the grey of missing data."""


class FlatMap:
    """Get one from `flat_map`. Coordinates are those of `Template.flat`; row 0 of an image is the lowest."""

    def __init__(self, template: Template, pixels: int) -> None:
        self.template = template
        sheet = _sheet(template)
        self._points, self._faces, self._reading = sheet.points, sheet.faces, sheet.weights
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
        stripe = max(round(pixels**0.5 / 9), 1)  # pixels; a small map has fewer stripes, so that they show
        self._stripes = np.add(*np.divmod(self._pixels, columns)) // stripe % 5 == 0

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
        return self.template.grid_lines(displacement)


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


@lru_cache(maxsize=2)
def _sheet(template: Template) -> FlatSheet:
    return template.sheet()
