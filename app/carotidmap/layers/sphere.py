"""The template of closed surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, dot, nanmean, unit
from carotidmap.core.geometry import quads, weights_of
from carotidmap.core.template import FlatSheet
from carotidmap.core.tracing import Mesh
from carotidmap.layers.search import TriangleTree
from carotidmap.layers.subdivision import PARTS, subdivide
from carotidmap.layers.template import SubdividedTemplate, bearing, circle

SHEET_ROWS = 80
"""The fewest parallels that the flat map is drawn from."""


@dataclass(frozen=True)
class SphereTemplate(SubdividedTemplate):
    """An icosahedron with each edge cut into `parts`: 10 parts² + 2 landmarks.

    The chart has `rows` steps from the north pole to the south, and twice as many of longitude.
    """

    parts: int
    rows: int

    name = "sphere"
    view_tilt = 0.25

    @classmethod
    def near(cls, landmarks: int, pixels: int) -> "SphereTemplate":
        return cls(min(PARTS, key=lambda n: abs(10 * n * n + 2 - landmarks)), int(np.sqrt(pixels / 2)))

    @cached_property
    def rounds(self) -> list[tuple[Floats, Ints]]:
        step = np.arange(10)
        belt = np.c_[2 * circle(10)[:-1], (-1.0) ** step]
        corners = unit(np.r_[belt, [[0, 0, 1], [0, 0, -1]]])
        faces = np.r_[
            np.c_[step, (step + 1) % 10, (step + 2) % 10], np.c_[step, (step + 2) % 10, 10 + step % 2]
        ]
        faces = np.where((np.linalg.det(corners[faces]) > 0)[:, None], faces, faces[:, ::-1])
        return subdivide(corners, faces, self.parts, unit)

    @property
    def points(self) -> Floats:
        return self.rounds[-1][0]

    @property
    def places(self) -> Floats:
        return self.points

    @cached_property
    def chart(self) -> Floats:
        down = np.linspace(0, np.pi, self.rows + 1)[:, None]
        plane = np.sin(down)[..., None] * circle(2 * self.rows)
        return np.dstack([plane, np.broadcast_to(np.cos(down), plane.shape[:2])])

    @cached_property
    def sketch(self) -> "SphereTemplate":
        return SphereTemplate(5, 40)

    def pixels(self, places: Floats) -> Floats:
        column, distance, _ = bearing(places, 2 * self.rows)
        return np.stack([np.arctan2(distance, places[..., 2]) * (self.rows / np.pi), column], -1)

    def to_chart(self, coordinates: Floats, landmarks: Ints) -> tuple[Floats, Floats]:
        column, distance, outward = bearing(coordinates, 2 * self.rows)
        height, scale = coordinates[..., 2], self.rows / np.pi
        rate = scale / (distance * distance + height * height)
        jacobian = np.zeros((*distance.shape, 2, 3))
        jacobian[..., 0, :2], jacobian[..., 0, 2] = outward * (height * rate)[..., None], -distance * rate
        jacobian[..., 1, :2] = outward[..., ::-1] * [-1, 1] * (scale / distance)[..., None]
        return np.stack([np.arctan2(distance, height) * scale, column], -1), jacobian

    def basis(self, modes: int) -> Floats:
        """Vector spherical harmonics, lowest degree first."""
        from scipy.special import lpmv

        modes = self._most_modes(modes)
        degree, order = np.array([(n, m) for n in range(1, modes + 1) for m in range(-n, n + 1)][:modes]).T

        def harmonics(at: Floats) -> Floats:
            x, y, z = unit(at).T[..., None]
            return lpmv(abs(order), degree, z) * np.cos(
                order * np.arctan2(y, x) - np.where(order < 0, np.pi / 2, 0)
            )

        return self._fields(harmonics, harmonics)

    def constrain(self, field: Floats) -> Floats:
        return field - self.points * dot(field, self.points)[..., None]

    @cached_property
    def _longitude(self) -> Floats:
        x, y, _ = self.points.round(12).T + 0.0  # all landmarks on the cut go to its one side
        return np.arctan2(y, x)

    @cached_property
    def flat(self) -> Floats:
        """Hammer's equal-area projection."""
        height, half = self.points[:, 2], self._longitude / 2
        across = np.hypot(*self.points[:, :2].T)
        return np.c_[2 * across * np.sin(half), height] * np.sqrt(2 / (1 + across * np.cos(half)))[:, None]

    @cached_property
    def faces(self) -> Ints:
        cells = self.grid.cells
        longitude = np.where(abs(self.points[:, 2]) < 1 - 1e-12, self._longitude, np.nan)[cells]
        return cells[np.nanmax(longitude, 1) - np.nanmin(longitude, 1) < np.pi]

    def position(self, landmark: int) -> str:
        north = round(np.degrees(np.arcsin(np.clip(self.points[landmark, 2], -1, 1))))
        east = round(np.degrees(self._longitude[landmark]))
        return f"at {abs(north)}° {'S' if north < 0 else 'N'}, {abs(east)}° {'W' if east < 0 else 'E'}"

    def sheet(self) -> FlatSheet:
        """A net of meridians and parallels, finer than the landmarks."""
        rows = max(int(1.5 * np.sqrt(len(self.points))), SHEET_ROWS)
        latitude, longitude = np.meshgrid(
            np.linspace(-1, 1, rows) * np.pi / 2, np.linspace(-1, 1, 2 * rows) * np.pi, indexing="ij"
        )
        across = np.cos(latitude)
        places = np.stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], -1)
        located = TriangleTree(Mesh(self.points, self.grid.cells)).closest(places.reshape(-1, 3))
        return FlatSheet(
            _hammer(longitude, latitude).reshape(-1, 2),
            quads(np.arange(latitude.size).reshape(latitude.shape)),
            weights_of(located.corners, located.weights, len(self.points)),
        )

    def grid_lines(self, displacement: Floats) -> Floats:
        x, y, z = np.moveaxis(super().grid_lines(displacement), -1, 0)
        longitude = np.arctan2(y, x)
        return _hammer(longitude, np.arctan2(z, np.hypot(x, y)))[np.ptp(longitude, axis=1) < np.pi]

    def home_view(self, shape: Floats, facing: Floats) -> tuple[Floats, Floats]:
        """Along the shape's shortest axis, with its longest lying across."""
        axes = np.linalg.svd(np.nan_to_num(shape - nanmean(shape)).astype(float), full_matrices=False)[2]
        _, up, toward = axes * np.sign(axes[[0, 1, 2], np.abs(axes).argmax(1)])[:, None]
        return self._tilted(-toward if toward @ facing < 0 else toward, up)


def _hammer(longitude: Floats, latitude: Floats) -> Floats:
    stretch = np.sqrt(2 / (1 + np.cos(latitude) * np.cos(longitude / 2)))
    return np.stack([2 * np.cos(latitude) * np.sin(longitude / 2) * stretch, np.sin(latitude) * stretch], -1)
