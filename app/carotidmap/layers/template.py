"""What the disk, the sphere and the closed curve have in common.

Each is also a set of places in 3D, on which scans are parameterised and turned: the unit sphere, the
unit disk in the plane z = 1, and the unit circle in the plane z = 0.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, nanmean
from carotidmap.core.surface import sample
from carotidmap.core.template import Grid, Template
from carotidmap.core.tracing import Mesh
from carotidmap.layers.compass import Compass, directions, facing
from carotidmap.layers.operators import cotangents, laplacian
from carotidmap.layers.search import BarycentricPoints, TriangleTree

COARSE_LANDMARKS = 600
"""The optimiser's sparse grid has at least this many, which resolve the finest warp."""
POLE = 1e-7
"""Polar charts are singular at their poles, so a landmark there is read this far away."""
SQUARELY = 0.8
"""A direction is named on the map if some landmark faces it by at least this cosine."""
NAME_INSIDE, NAME_OUTSIDE = 0.8, 1.2
"""How far from the middle a direction's name stands, on the flat map and in 3D. Its landmark is at 1."""


@dataclass(frozen=True, kw_only=True)
class LayerTemplate(Template):
    """A template whose chart has an angle about z, from −π to π, along its columns."""

    compass: Compass = ()

    @classmethod
    @abstractmethod
    def near(cls, landmarks: int, pixels: int) -> "LayerTemplate":
        """The template with about so many landmarks, and so many pixels in its chart."""

    @property
    @abstractmethod
    def places(self) -> Floats:
        """(N, 3) the landmarks."""

    @property
    @abstractmethod
    def chart(self) -> Floats:
        """(H, W, 3) the place of each pixel; the last column repeats the first."""

    @abstractmethod
    def pixels(self, places: Floats) -> Floats:
        """(..., 2) chart row and column of places (..., 3)."""

    @property
    @abstractmethod
    def sketch(self) -> "LayerTemplate":
        """The same domain with few landmarks and pixels: enough to align scans."""

    @property
    def outward(self) -> Floats:
        """(N, 3) the direction of the standard frame in which each landmark lies."""
        return self.places

    @abstractmethod
    def position(self, landmark: int) -> str:
        """A landmark's place on the domain, in words."""

    def describe(self, landmark: int) -> str:
        return ", ".join(
            filter(None, [facing(self.compass, self.outward[landmark]), self.position(landmark)])
        )

    @cached_property
    def named_landmarks(self) -> dict[str, int]:
        """For each of the patient's directions that is on the map, the landmark that faces it."""
        cosines = {name: self.outward @ axis for name, axis in directions(self.compass).items()}
        return {name: int(each.argmax()) for name, each in cosines.items() if each.max() > SQUARELY}

    @property
    def labels(self) -> list[tuple[str, tuple[float, float]]]:
        return [
            (name, tuple(self.flat[at] * (NAME_INSIDE if self.on_edge(at) else 1)))
            for name, at in self.named_landmarks.items()
        ]

    def open_ends(self, shape: Floats, context: Mesh | None) -> dict[str, Floats]:
        """The patient's directions that lie round the edge."""
        middle = nanmean(shape)
        return {
            name: middle + NAME_OUTSIDE * (shape[[at]] - middle)
            for name, at in self.named_landmarks.items()
            if self.on_edge(at) and np.isfinite(shape[at, 0])
        }

    def on_edge(self, landmark: int) -> bool:
        """Whether a name beside it stays clear of the surface."""
        return not self.has_area

    def locate(self, spread: TriangleTree, places: Floats) -> BarycentricPoints:
        """Where places (n, 3) lie on a mesh that has been spread over the domain."""
        reach = spread.crossings(np.zeros_like(places), places, 0.0)[0]
        return spread.closest(places * np.nan_to_num(reach, nan=1.0)[:, None])

    def read(self, image: Floats, places: Floats) -> Floats:
        """A chart image (H, W, C) at places (..., 3)."""
        return sample(image, self.pixels(places).reshape(-1, 2)).reshape(*places.shape[:-1], -1).astype(float)


class SubdividedTemplate(LayerTemplate):
    """A template of triangles."""

    @property
    @abstractmethod
    def rounds(self) -> list[tuple[Floats, Ints]]:
        """The points and triangles of each round of subdivision. A round's points begin the next's."""

    def _grid(self, cells: Ints) -> Grid:
        return Grid(np.arange(cells.max() + 1), cells, self.points[cells])

    @cached_property
    def grid(self) -> Grid:
        return self._grid(self.rounds[-1][1])

    @cached_property
    def coarse(self) -> Grid:
        enough = [cells for _, cells in self.rounds if cells.max() >= COARSE_LANDMARKS]
        return self._grid(enough[0]) if enough else self.grid

    def _most_modes(self, modes: int) -> int:
        """No more than the landmarks resolve."""
        return min(modes, max(len(self.points) // 4, 3))

    def _fields(self, sources: Callable[[Floats], Floats], swirls: Callable[[Floats], Floats]) -> Floats:
        """(N, D, K) a basis from two families of functions (N, K/2) of the coordinates.

        It holds the gradients of `sources`, and those of `swirls` turned by a right angle.
        """
        size = self.points.shape[1]

        def gradients(function: Callable[[Floats], Floats]) -> Floats:
            nudges = 1e-4 * np.eye(3, size)
            return np.stack([function(self.points + h) - function(self.points - h) for h in nudges], 1)

        normals = self.points if size == 3 else np.array([[0.0, 0.0, 1.0]])
        fields = np.concatenate(
            [gradients(sources), np.cross(normals[..., None], gradients(swirls), axis=1)], 2
        )
        fields = self.constrain(fields[:, :size].transpose(2, 0, 1)).transpose(1, 2, 0)
        cotangent, areas = cotangents(Mesh(self.places, self.grid.cells))
        columns = fields.reshape(len(fields), -1)
        energy = (columns * (laplacian(self.grid.cells, cotangent / 2) @ columns)).reshape(fields.shape)
        return np.ascontiguousarray(fields / np.sqrt(energy.sum((0, 1)) / areas.sum()))


def bearing(points: Floats, columns: int) -> tuple[Floats, Floats, Floats]:
    """Chart column of points (..., 2 or 3), their distance from the z axis, and their direction (..., 2)."""
    distance = np.hypot(points[..., 0], points[..., 1])
    plane = np.where((distance < POLE)[..., None], [POLE, 0.0], points[..., :2])
    distance = np.maximum(distance, POLE)
    column = (np.arctan2(plane[..., 1], plane[..., 0]) + np.pi) * (columns / 2 / np.pi)
    return column, distance, plane / distance[..., None]


def circle(columns: int) -> Floats:
    """(columns + 1, 2) the direction of each column of a chart."""
    angles = np.linspace(-np.pi, np.pi, columns + 1)
    return np.c_[np.cos(angles), np.sin(angles)]
