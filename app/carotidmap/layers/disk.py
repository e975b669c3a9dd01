"""The template of open surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, dot, unit
from carotidmap.layers.search import BarycentricPoints, TriangleTree
from carotidmap.layers.subdivision import PARTS, subdivide
from carotidmap.layers.template import SubdividedTemplate, bearing, circle
from carotidmap.layers.topology import rims

EDGE = 0.65
"""The radius beyond which a landmark counts as at the edge."""


@dataclass(frozen=True)
class DiskTemplate(SubdividedTemplate):
    """A fan of triangles, subdivided and rounded. Rim landmarks slide along the rim.

    The chart is polar: `rows` steps of radius and four times as many of angle.
    """

    sectors: int
    rings: int
    rows: int

    name = "disk"
    view_tilt = 0.6

    @classmethod
    def near(cls, landmarks: int, pixels: int) -> "DiskTemplate":
        options = [(sectors, rings) for sectors in (6, 5, 7) for rings in PARTS[1:]]
        best = min(options, key=lambda o: abs(o[0] * o[1] * (o[1] + 1) // 2 + 1 - landmarks))
        return cls(*best, rows=int(np.sqrt(pixels / 4)))

    @cached_property
    def rounds(self) -> list[tuple[Floats, Ints]]:
        """Points are kept as their weights on the fan's spokes."""
        spoke = np.arange(self.sectors)
        fan = np.c_[0 * spoke, 1 + spoke, 1 + np.roll(spoke, -1)]
        return subdivide(np.eye(self.sectors + 1)[:, 1:], fan, self.rings, lambda points: points)

    @cached_property
    def points(self) -> Floats:
        weights = self.rounds[-1][0]
        first = ((weights > 0) & (np.roll(weights, 1, axis=1) == 0)).argmax(1)
        radius = weights.sum(1)
        past = weights[np.arange(len(weights)), (first + 1) % self.sectors] / np.maximum(radius, 1e-30)
        angle = (first + past) * 2 * np.pi / self.sectors
        return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]

    @cached_property
    def rim(self) -> Mask:
        return np.hypot(*self.points.T) > 1 - 1e-9

    @cached_property
    def places(self) -> Floats:
        return np.c_[self.points, np.ones(len(self.points))]

    @cached_property
    def outward(self) -> Floats:
        """As on a hemisphere."""
        down = np.hypot(*self.points.T) * np.pi / 2
        return np.c_[unit(self.points) * np.sin(down)[:, None], np.cos(down)]

    @cached_property
    def named_landmarks(self) -> dict[str, int]:
        """Those round the edge alone: a name in the middle would hide the map."""
        return {name: at for name, at in super().named_landmarks.items() if self.on_edge(at)}

    def on_edge(self, landmark: int) -> bool:
        return bool(np.hypot(*self.points[landmark]) > EDGE)

    @cached_property
    def chart(self) -> Floats:
        plane = np.linspace(0, 1, self.rows + 1)[:, None, None] * circle(4 * self.rows)
        return np.dstack([plane, np.ones(plane.shape[:2])])

    @cached_property
    def sketch(self) -> "DiskTemplate":
        return DiskTemplate(6, 8, 24)

    def pixels(self, places: Floats) -> Floats:
        column, radius, _ = bearing(places, 4 * self.rows)
        return np.stack([np.minimum(radius, 1) * self.rows, column], -1)

    def to_chart(self, coordinates: Floats, landmarks: Ints) -> tuple[Floats, Floats]:
        column, radius, outward = bearing(coordinates, 4 * self.rows)
        inside = (radius < 1) & ~self.rim[landmarks]
        jacobian = np.empty((*radius.shape, 2, 2))
        jacobian[..., 0, :] = outward * (np.where(inside, self.rows, 0))[..., None]
        jacobian[..., 1, :] = outward[..., ::-1] * [-1, 1] * (2 * self.rows / np.pi / radius)[..., None]
        return np.stack([np.where(inside, radius, 1) * self.rows, column], -1), jacobian

    def locate(self, spread: TriangleTree, places: Floats) -> BarycentricPoints:
        """The disk is first shrunk onto the polygon that the mesh's rim makes in it."""
        corners = spread.mesh.vertices[rims(spread.mesh.faces)[0]]
        starts = np.sort(np.arctan2(corners[:, 1], corners[:, 0]))
        starts = np.r_[starts[-1] - 2 * np.pi, starts, starts[0] + 2 * np.pi]
        angle = np.arctan2(places[:, 1], places[:, 0])
        side = np.clip(np.searchsorted(starts, angle) - 1, 0, len(starts) - 2)
        half = np.diff(starts)[side] / 2
        reach = np.cos(half) / np.cos(angle - starts[side] - half)
        return spread.closest(np.c_[places[:, :2] * reach[:, None], places[:, 2]])

    def basis(self, modes: int) -> Floats:
        """From a drum's modes, free at the rim for sources and fixed for swirls: neither crosses it."""
        from scipy.special import jn_zeros, jnp_zeros, jv

        modes = self._most_modes(modes)
        orders = range(int(2.2 * np.sqrt(modes)) + 1)

        def drum(zeros: Floats, at: Floats) -> Floats:
            waves = [(k, m, turn) for m in orders for k in zeros[m] for turn in ((0, 1) if m else (0,))]
            number, order, turn = np.array(sorted(waves)[:modes]).T
            radii, ring = np.unique(np.hypot(*at.T), return_inverse=True)
            angle = np.arctan2(at[:, 1:], at[:, :1])
            return jv(order, number * radii[:, None])[ring] * np.cos(order * angle - turn * np.pi / 2)

        free, fixed = (np.array([find(m, len(orders)) for m in orders]) for find in (jnp_zeros, jn_zeros))
        return self._fields(lambda at: drum(free, at), lambda at: drum(fixed, at))

    def constrain(self, field: Floats) -> Floats:
        outward = unit(self.points) * self.rim[:, None]
        return field - outward * dot(field, outward)[..., None]

    def position(self, landmark: int) -> str:
        x, y = self.points[landmark]
        radius, angle = np.hypot(x, y), round(np.degrees(np.arctan2(y, x))) % 360
        if radius == 0:
            return "at the centre"
        return (
            f"on the rim at {angle}°"
            if self.rim[landmark]
            else f"{radius:.0%} of the way to the rim at {angle}°"
        )
