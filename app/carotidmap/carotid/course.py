"""Slices that turn to follow a bent vessel.

A stack's own coordinates are x and y within a slice, and the slice's height. Without a course these
are the standard frame's. With one, each branch's slices turn to lie across it once it bends too far from
the axis, and height runs on along its centre line.
"""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel

SEARCH = 12
"""Planes either side of the nearest centre in which a point's own is looked for."""


@dataclass(frozen=True, eq=False)
class Course:
    """K planes, evenly spaced in height, for each of the two places: CCA and ICA, then CCA and ECA."""

    heights: Floats  # (K,)
    origins: Floats  # (2, K, 3) the point x = y = 0 of each plane, in the standard frame
    axes: Floats  # (2, K, 3, 3) rows: each plane's x, its y, and its normal
    centres: Floats  # (2, K, 3) the vessel's centre in each

    def in_space(self, points: Floats, places: Ints) -> Floats:
        """Points (n, 3) of a stack's coordinates, in the standard frame."""
        step = self.heights[1] - self.heights[0]
        at = np.nan_to_num((points[:, 2] - self.heights[0]) / step)
        lower = np.clip(np.floor(at), 0, len(self.heights) - 2).astype(int)
        first, second = (
            self.origins[places, k] + np.einsum("ni,nij->nj", points[:, :2], self.axes[places, k, :2])
            for k in (lower, lower + 1)
        )
        return first + (at - lower)[:, None] * (second - first)

    def in_stack(self, points: Floats, places: Ints) -> tuple[Floats, Floats]:
        """The inverse of `in_space` (n, 3), and its derivative (n, 3, 3)."""
        points, places = np.ascontiguousarray(points, float), np.ascontiguousarray(places, np.int64)
        return _in_stack(self.heights, self.origins, self.axes, self.centres, points, places)

    def turned_at(self, heights: Floats) -> Floats:
        """(L, 2) whether each place's slice at each height has left the transverse plane."""
        turned = self.axes[:, :, 2, 2] < 1 - 1e-9
        return np.column_stack([np.interp(heights, self.heights, each) > 0 for each in turned])

    def advance(self, heights: Floats, place: int) -> Floats:
        """(L,) mm by which the slices move forward through the vessel for each mm of height."""
        steps = np.gradient(self.centres[place], self.heights, axis=0)
        return np.interp(heights, self.heights, np.sum(steps * self.axes[place, :, 2], 1))

    def moved(self, motion: Floats) -> "Course":
        """After a motion (4, 4) that keeps z upward, of the standard frame and the slices' x and y alike."""
        turn, shift = motion[:3, :3], motion[:3, 3]
        axes = turn @ self.axes @ turn.T
        origins = self.origins @ turn.T + shift - np.einsum("i,pkij->pkj", shift[:2], axes[:, :, :2])
        return Course(self.heights + shift[2], origins, axes, self.centres @ turn.T + shift)

    def exchanged(self) -> "Course":
        """With the two branches in each other's place."""
        parts = (np.ascontiguousarray(part[::-1]) for part in (self.origins, self.axes, self.centres))
        return Course(self.heights, *parts)


@kernel
def _along(origins: Floats, axes: Floats, point: Floats, plane: int, axis: int) -> float:
    total = 0.0
    for d in range(3):
        total += (point[d] - origins[plane, d]) * axes[plane, axis, d]
    return total


@kernel
def _in_stack(
    heights: Floats, origins: Floats, axes: Floats, centres: Floats, points: Floats, places: Ints
) -> tuple[Floats, Floats]:
    """From the nearest centre, walk to the two planes that have the point between them."""
    out, slopes = np.empty((len(points), 3)), np.zeros((len(points), 3, 3))
    step, last = heights[1] - heights[0], len(heights) - 2
    for n in range(len(points)):
        point, origin, axis, centre = points[n], origins[places[n]], axes[places[n]], centres[places[n]]
        k, least = 0, np.inf
        for j in range(0, last + 1, 2):
            squared = (point[0] - centre[j, 0]) ** 2 + (point[1] - centre[j, 1]) ** 2
            squared += (point[2] - centre[j, 2]) ** 2
            if squared < least:
                k, least = j, squared
        for _ in range(SEARCH):
            if k > 0 and _along(origin, axis, point, k, 2) < 0:
                k -= 1
            elif k < last and _along(origin, axis, point, k + 1, 2) > 0:
                k += 1
            else:
                break
        past = _along(origin, axis, point, k, 2)
        apart = max(past - _along(origin, axis, point, k + 1, 2), 0.1 * step)  # planes meet inside a bend
        share = past / apart
        if 0 < k < last:
            share = min(max(share, 0.0), 1.0)
        for a in range(3):
            first = heights[k] if a == 2 else _along(origin, axis, point, k, a)
            second = heights[k + 1] if a == 2 else _along(origin, axis, point, k + 1, a)
            out[n, a] = first + share * (second - first)
            for d in range(3):
                slopes[n, a, d] = (second - first) / apart * axis[k, 2, d] + (axis[k, a, d] if a < 2 else 0.0)
    return out, slopes
