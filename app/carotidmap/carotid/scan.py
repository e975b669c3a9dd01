"""An artery as a stack of slices in its standard frame.

The origin is the wall's bifurcation, z runs along the CCA toward the head, and x points from the
ECA to the ICA. A right artery is mirrored in y. The slices lie across z, except where a `Course`
turns them to follow a bend.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from carotidmap.carotid.course import Course
from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.composition import Composition
from carotidmap.core.geometry import moved
from carotidmap.core.motions import transform
from carotidmap.core.scan import ALL_HEIGHTS, BoundaryName
from carotidmap.core.tracing import Mesh, Space

RING_POINTS = 96
MAIN, SIDE = 0, 1
"""A slice's two places for a ring: MAIN holds the CCA or the ICA, SIDE the ECA."""
HALF_TURN = np.diag([-1.0, -1.0, 1.0, 1.0])
UPENDING = np.diag([1.0, -1.0, -1.0, 1.0])

Level = Literal["fork", "stated", "proposed"]
"""What fixed the bifurcation's level: the artery dividing; labels, the manifest or the file; or the bulb."""


@dataclass(frozen=True, eq=False)
class Stack:
    """One boundary's closed contours (rings), for the mean and for each repeat."""

    heights: Floats  # (L,) z of each slice, rising, not always evenly
    rings: Floats  # (C, RING_POINTS, 2) float32, evenly spaced, anticlockwise
    index: Ints  # (1 + R, L, 2) the ring in each place of each slice, or -1; the mean first, then each repeat
    split: float  # z at which the mean boundary divides: CCA below, ICA and ECA above
    course: Course | None = None  # where the vessel bends; the same for wall and lumen

    def in_space(self, points: Floats, places: Ints) -> Floats:
        """Points (n, 3) given as x and y in a slice and its height, in the standard frame."""
        return points if self.course is None else self.course.in_space(points, places)

    def in_stack(self, points: Floats, places: Ints) -> Floats:
        """The inverse of `in_space`."""
        return points if self.course is None else self.course.in_stack(points, places)[0]

    def plane_at(self, height: float, place: int = MAIN) -> Floats:
        """(4, 4) from (x, y, 0) in the slice at a height to the standard frame."""
        origin, *ends = self.in_space(
            np.array([[0.0, 0, height], [1, 0, height], [0, 1, height]]), np.full(3, place)
        )
        x, y = np.array(ends) - origin
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([x, y, np.cross(x, y), origin])
        return matrix

    def straightened(self) -> "Stack":
        """The same rings on parallel planes, for work in the stack's own coordinates."""
        return replace(self, course=None)

    def areas(self, repeat: int = 0) -> Floats:
        """(L, 2) mm² inside each ring; NaN where there is none."""
        x, y = np.moveaxis(self.rings[self.index[repeat]].astype(float), -1, 0)
        area = (x * np.roll(y, -1, -1) - y * np.roll(x, -1, -1)).sum(-1) / 2
        return np.where(self.index[repeat] >= 0, area, np.nan)

    def centres(self) -> Floats:
        """(L, 2, 2) centre of each mean ring; NaN where there is none."""
        return np.where(
            self.index[0, :, :, None] >= 0, self.rings[self.index[0]].mean(2, dtype=float), np.nan
        )

    def centre_line(self, place: int, heights: Floats) -> Floats:
        """(n, 3) the centre of a place's mean rings at some heights, in the standard frame; NaN past them."""
        known = self.index[0, :, place] >= 0
        if not known.any():
            return np.full((len(heights), 3), np.nan)
        x, y = (
            np.interp(heights, self.heights[known], c, np.nan, np.nan) for c in self.centres()[known, place].T
        )
        return self.in_space(np.column_stack([x, y, heights + 0 * x]), np.full(len(heights), place))

    def swapped(self) -> "Stack":
        """Turned half a turn about z, with the branches' names exchanged."""
        index = np.where((self.heights > self.split)[:, None], self.index[..., ::-1], self.index)
        rings = np.roll(-self.rings, RING_POINTS // 2, axis=1)
        course = self.course and self.course.moved(HALF_TURN).exchanged()
        return replace(self, rings=rings, index=index, course=course)

    def upended(self) -> "Stack":
        """A straight tube, turned half a turn about x."""
        rings = np.roll(self.rings[:, ::-1], 1, axis=1) * np.array([1, -1], np.float32)
        return Stack(-self.heights[::-1], rings, self.index[:, ::-1].copy(), -self.split)

    def moved(self, motion: Floats) -> "Stack":
        """After a turn about z and a shift (4, 4). Each ring still starts about due +x of its centre."""
        steps = round(np.arctan2(motion[1, 0], motion[0, 0]) / (2 * np.pi) * RING_POINTS)
        rings = np.roll(self.rings @ motion[:2, :2].T + motion[:2, 3], steps, axis=1).astype(np.float32)
        rise, course = float(motion[2, 3]), self.course and self.course.moved(motion)
        return Stack(self.heights + rise, rings, self.index, self.split + rise, course)


@dataclass(frozen=True)
class Sector:
    """A part of the wall that cannot be read, such as a calcium shadow.

    It runs from height `bottom` to `top` (mm from the bifurcation) and anticlockwise from angle
    `start` to `end` (degrees from +x, about the centre of the CCA or ICA in each slice).
    """

    bottom: float
    top: float
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class CarotidScan:
    """All that was traced of one artery at one visit, near its bifurcation."""

    wall: Stack | None  # None in a lumen-only study
    lumen: Stack | None  # on the same heights as the wall
    pose: Floats  # (4, 4) from file coordinates to the standard frame
    tracings: tuple[tuple[str, str], ...]  # (repeat, reader) of each repeat
    branch_ratio: float  # how much more the ICA looks like one than the ECA does: chiefly by cross-section
    branches_named: bool  # the file, the manifest or a reviewer said which is the ICA
    notices: tuple[str, ...] = ()  # every repair
    samples: Floats | None = None  # (M, 3) mesh vertices that carry `values`
    values: dict[str, Floats] = field(default_factory=dict)  # each (M,)
    shift: float = 0.0  # mm along z by which a reviewer moved the bifurcation
    unreadable: tuple[Sector, ...] = ()
    unobserved: Floats | None = None  # (K, 3) points of either boundary that were filled in, not traced
    level: Level = "fork"  # other than "fork", the wall has no ECA
    space: Space = ""  # of the file's coordinates
    composition: Composition | None = None  # in the file's coordinates

    @property
    def has_eca(self) -> bool:
        return self.level == "fork"

    @property
    def mouth_top(self) -> float:
        """The height at which the CCA ends. With no ECA to show it, that is wherever a reviewer put it."""
        return 0.0 if self.has_eca else self.shift

    def own_places(self, places: Ints) -> Ints:
        """The places in which to look up points: with no ECA, every point is on the one tube."""
        return places if self.has_eca else np.full_like(places, MAIN)

    @property
    def outer(self) -> Stack:
        """The boundary that carries the landmarks: the wall, or the lumen if there is no wall."""
        stack = self.wall or self.lumen
        assert stack is not None
        return stack

    def boundary(
        self, name: BoundaryName, pose: Floats, repeat: int = 0, heights: tuple[float, float] = ALL_HEIGHTS
    ) -> Mesh | None:
        """See `Scan.boundary`."""
        from carotidmap.carotid.meshes import stack_mesh

        stack = self.wall if name == "outer" else self.lumen
        if stack is None or repeat >= len(stack.index):
            return None
        pose = pose @ np.linalg.inv(self.pose)
        heights = ALL_HEIGHTS if stack.course else heights  # a bend may pass any z more than once
        return moved(stack_mesh(stack, heights[0] - pose[2, 3], heights[1] - pose[2, 3], repeat), pose)

    def moved(self, motion: Floats) -> "CarotidScan":
        """In another standard frame: turned about z and shifted (4, 4). Sectors are not carried."""
        return self._reframed(motion, lambda stack: stack.moved(motion))

    def upended(self) -> "CarotidScan":
        """A straight tube, with its other end as the CCA."""
        return self._reframed(UPENDING, Stack.upended)

    def _reframed(self, motion: Floats, carry: Callable[[Stack], Stack]) -> "CarotidScan":
        return replace(
            self,
            wall=self.wall and carry(self.wall),
            lumen=self.lumen and carry(self.lumen),
            pose=motion @ self.pose,
            samples=None if self.samples is None else transform(motion, self.samples),
            unobserved=None if self.unobserved is None else transform(motion, self.unobserved),
        )

    def swapped(self) -> "CarotidScan":
        """The same scan with the other branch as its ICA, if it has another."""
        if not self.has_eca:
            return self
        return replace(
            self.moved(HALF_TURN),
            wall=self.wall and self.wall.swapped(),
            lumen=self.lumen and self.lumen.swapped(),
            branch_ratio=1 / self.branch_ratio,
            unreadable=tuple(  # above the bifurcation a sector lay on what is now the ECA
                Sector(s.bottom, min(s.top, 0), (s.start + 180) % 360, (s.end + 180) % 360)
                for s in self.unreadable
                if s.bottom < 0
            ),
        )
