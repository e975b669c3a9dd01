"""The template of closed plane curves, and the ribbons that let them be measured like surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, unit
from carotidmap.core.errors import InputError
from carotidmap.core.geometry import tube, weights_of
from carotidmap.core.template import FlatSheet, Grid
from carotidmap.core.tracing import Contours, Mesh
from carotidmap.layers.parameterise import round_circle
from carotidmap.layers.template import LayerTemplate, bearing, circle
from carotidmap.layers.topology import steps

FLATNESS = 0.01  # of a contour's size: how far it may stray from its layer's plane
DRAWN_WIDTH = 0.025  # of a contour's size: half the width at which it is drawn in 3D
RING = (0.85, 1.15)  # the radii between which the flat map is drawn
RING_STEPS = 180  # the fewest steps round it


@dataclass(frozen=True)
class CurveTemplate(LayerTemplate):
    """`count` landmarks round a circle, whose coordinate is their angle. The chart's two rows are equal."""

    count: int
    columns: int

    name = "curve"

    @classmethod
    def near(cls, landmarks: int, pixels: int) -> "CurveTemplate":
        return cls(landmarks, max(pixels // 8, 2 * landmarks))

    @cached_property
    def points(self) -> Floats:
        return np.linspace(0, 2 * np.pi, self.count, endpoint=False)[:, None]

    @cached_property
    def grid(self) -> Grid:
        at = np.arange(self.count)
        ends = np.stack([self.points, self.points + 2 * np.pi / self.count], 1)
        return Grid(at, np.c_[at, np.roll(at, -1)], ends)

    @cached_property
    def flat(self) -> Floats:
        return np.c_[np.cos(self.points), np.sin(self.points)]

    @cached_property
    def faces(self) -> Ints:
        return self.grid.cells

    @cached_property
    def places(self) -> Floats:
        return np.c_[self.flat, np.zeros(self.count)]

    @cached_property
    def chart(self) -> Floats:
        return np.tile(np.c_[circle(self.columns), np.zeros(self.columns + 1)], (2, 1, 1))

    @cached_property
    def sketch(self) -> "CurveTemplate":
        return CurveTemplate(96, 256)

    def pixels(self, places: Floats) -> Floats:
        return bearing(places, self.columns)[0][..., None] * [0, 1]

    def to_chart(self, coordinates: Floats, landmarks: Ints) -> tuple[Floats, Floats]:
        rate = np.array([0, self.columns / 2 / np.pi])
        return (coordinates + np.pi) % (2 * np.pi) * rate, np.tile(rate[:, None], (*coordinates.shape, 1))

    def basis(self, modes: int) -> Floats:
        """A plain turn, which counts like the longest wave, then sines and cosines."""
        number = np.arange(1, min(modes, self.count - 1))
        order = (number + 1) // 2
        waves = np.sqrt(2) / order * np.cos(order * self.points - number % 2 * np.pi / 2)
        return np.c_[np.ones(self.count), waves][:, None]

    def constrain(self, field: Floats) -> Floats:
        return field

    def position(self, landmark: int) -> str:
        return f"{landmark / self.count:.0%} of the way round"

    def sheet(self) -> FlatSheet:
        """A ring with some width."""
        count = self.count
        steps = count * -(-RING_STEPS // count)
        at = np.arange(steps) * count / steps
        around = np.c_[np.cos(2 * np.pi * at / count), np.sin(2 * np.pi * at / count)]
        corners, weights = (at.astype(int)[:, None] + [0, 1]) % count, np.c_[1 - at % 1, at % 1]
        return FlatSheet(
            np.r_[RING[0] * around, RING[1] * around],
            tube(2, steps),
            weights_of(np.tile(corners, (2, 1)), np.tile(weights, (2, 1)), count),
        )

    def grid_lines(self, displacement: Floats) -> Floats:
        """A spoke across the ring at each landmark."""
        angles = self.points + displacement
        return np.stack([np.cos(angles), np.sin(angles)], -1) * np.array(RING)[:, None]

    def mesh(self, shape: Floats) -> Mesh:
        """A flat band along the curve."""
        shape = shape.astype(float)
        across = DRAWN_WIDTH * np.ptp(shape, axis=0).max() * self.normals(shape)
        return Mesh(np.r_[shape + across, shape - across], tube(2, len(shape)))

    def normals(self, shape: Floats) -> Floats:
        """In the curve's plane."""
        along = np.roll(shape, -1, 0) - np.roll(shape, 1, 0)
        return unit(np.cross(along, np.cross(shape - shape.mean(0), along).sum(0)))


def plane_of(contours: Contours) -> tuple[Floats, Floats]:
    """A point of the plane that the contours lie in, and its normal, whose largest component is positive."""
    middle = contours.points.mean(0)
    normal = np.linalg.svd(contours.points - middle, full_matrices=False)[2][-1]
    return middle, normal * np.sign(normal[np.abs(normal).argmax()])


def ribbon(contours: Contours, plane: tuple[Floats, Floats], name: str) -> Mesh:
    """A band wound outward that stands across the plane, with the contour along its middle."""
    if len(contours.starts) != 2:
        raise InputError(
            f"the {name} is a stack of {len(contours.starts) - 1} contours; a layer's boundary must be "
            "a mesh, a label volume, or one closed contour"
        )
    middle, normal = plane
    loop = contours.points[steps(contours.points) > 0] - middle
    area = np.cross(loop, np.roll(loop, -1, axis=0)).sum(0) @ normal / 2
    if len(loop) < 3 or not abs(area) > 1e-6 * steps(loop).sum() ** 2:
        raise InputError(f"the {name} encloses no area")
    if np.abs(loop @ normal).max() > FLATNESS * np.sqrt(abs(area)):
        raise InputError(f"the {name} does not lie in one plane with the scan's other contours")
    loop = (middle + loop - np.outer(loop @ normal, normal))[:: 1 if area > 0 else -1]
    lift, low = normal * np.sqrt(abs(area)) / 100, np.arange(len(loop))
    ahead, high = np.roll(low, -1), low + len(loop)
    faces = np.r_[np.c_[low, ahead, high], np.c_[ahead, ahead + len(loop), high]]
    return Mesh(np.r_[loop - lift, loop + lift], faces)


def ribbon_places(band: Mesh) -> Floats:
    """A ribbon's vertices on the unit cylinder, spaced by arc length."""
    around = round_circle(band.vertices[: len(band.vertices) // 2])
    return np.c_[np.tile(around, (2, 1)), np.repeat([-0.01, 0.01], len(around))]
