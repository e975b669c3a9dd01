"""Slicing and tracing of a simulated artery, and the truth about it."""

from dataclasses import dataclass

import numpy as np
from contourpy import contour_generator

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.tracing import Contours, Mesh
from carotidmap.simulation.artery import ArteryShape
from carotidmap.simulation.positioning import Position

PIXEL = 0.4
WALL, LUMEN = 0, 1


@dataclass(frozen=True, eq=False)
class Scene:
    """The truth of one simulated scan. Points are in the scan's own coordinates."""

    artery: ArteryShape
    position: Position
    heights: Floats  # z of the slices

    def fields(self, points: Floats) -> tuple[Floats, Floats]:
        """Negative inside the wall, and inside the lumen."""
        return self.artery.fields(self.position.to_rest(points))

    def thickness(self, points: Floats) -> Floats:
        """True thickness (n,) along the wall's normal, at the wall points nearest to points (n, 3).

        NaN where that normal never meets the lumen.
        """
        points = points.astype(float)
        for _ in range(4):
            value = self.fields(points)[WALL]
            gradient = (self.fields(points[:, None] + 1e-4 * np.eye(3))[WALL] - value[:, None]) / 1e-4
            points = points - gradient * (value / np.maximum(np.sum(gradient**2, 1), 0.1))[:, None]
        depths = np.arange(0, 6, 0.1)
        gaps = self.fields(points[:, None] - depths[:, None] * unit(gradient)[:, None])[LUMEN]
        past, each = np.maximum((gaps < 0).argmax(1), 1), np.arange(len(points))
        before, after = gaps[each, past - 1], gaps[each, past]
        return np.where(after < 0, depths[past - 1] + 0.1 * before / np.maximum(before - after, 1e-9), np.nan)

    def volume(self, heights: Floats, pixel: float = PIXEL) -> tuple[list[Floats], tuple[Floats, Floats]]:
        """The axes (z, y, x) of a box round the artery, and its two fields on that grid."""
        reach = 30 if np.ptp(heights) < 50 else 60  # a long ICA leans further out
        wide = np.arange(-reach, reach, 1.5)
        probe = _grid(
            [
                np.linspace(heights[0], heights[-1], 7),
                wide + self.position.shift[1],
                wide + self.position.shift[0],
            ]
        )
        inside = probe[self.fields(probe)[WALL] < 0]
        axes = [heights, *(np.arange(inside[:, d].min() - 3, inside[:, d].max() + 3, pixel) for d in (1, 0))]
        return axes, self.fields(_grid(axes))

    def mesh(self, boundary: int, pixel: float = 0.3) -> Mesh:
        """The exact wall or lumen as a mesh with open ends."""
        import pyvista

        axes, fields = self.volume(np.arange(self.heights[0], self.heights[-1], pixel), pixel)
        surface = pyvista.RectilinearGrid(*axes[::-1]).contour([0.0], fields[boundary].ravel())
        return Mesh(np.asarray(surface.points, float), surface.regular_faces.astype(np.int64))


def _grid(axes: list[Floats]) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij")[::-1], -1).astype(np.float32)


def trace(axes: list[Floats], field: Floats) -> Contours:
    """The closed zero contours of every slice of a field (z, y, x), leaving out specks."""
    z, y, x = axes
    padded = np.pad(field, ((0, 0), (1, 1), (1, 1)), constant_values=9)
    lines = contour_generator(z=padded.reshape(-1, padded.shape[2]), line_type="Separate").lines(0)
    polygons = [np.asarray(line)[:-1] for line in lines if len(line) > 7]
    column, row = np.concatenate(polygons).T
    level, row = np.divmod(row, padded.shape[1])
    points = np.column_stack(
        [x[0] + (column - 1) * (x[1] - x[0]), y[0] + (row - 1) * (y[1] - y[0]), z[level.astype(int)]]
    )
    return Contours(points, np.cumsum([0, *map(len, polygons)]))
