"""A stack of rings as a continuous surface.

The surface is the zero set of the slices' signed distance maps, interpolated linearly between
slices. That joins one contour to two at the bifurcation with no special case.
"""

import numpy as np

from carotidmap.carotid.rings import CLOSE, nearest
from carotidmap.carotid.scan import MAIN, SIDE, Stack
from carotidmap.core.arrays import Floats, Ints, Mask, dot, kernel, length, unit

MAX_GAP = 5.1
"""mm. Between slices further apart than this, nothing is known."""


@kernel
def _evaluate(
    heights: Floats,
    index: Ints,
    rings: Floats,
    points: Floats,
    which: Ints,
    own: int,
    margin: float,
    out: Floats,
) -> None:
    """Fill the rows `which` of `out` (n, 4) with the distance and its gradient, on the branch `own`."""
    hint = 0.0
    for n in which[: len(which) if len(heights) > 1 else 0]:
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        if not (heights[0] - margin <= z <= heights[-1] + margin and abs(x) + abs(y) < np.inf):
            continue
        lower, upper = 0, len(heights) - 1
        while upper - lower > 1:
            middle = (lower + upper) // 2
            lower, upper = (middle, upper) if heights[middle] <= z else (lower, middle)
        gap = heights[upper] - heights[lower]
        if gap > MAX_GAP:
            continue
        out[n, 0] = out[n, 1] = out[n, 2] = out[n, 3] = 0.0
        for level in (lower, upper):
            best, gx, gy = np.inf, 0.0, 0.0
            for place in (own, 1 - own):
                if index[level, place] >= 0 and best > CLOSE / 2:
                    distance, nx, ny, at = nearest(rings[index[level, place]], x, y, hint)
                    if distance < best:
                        best, gx, gy, hint = distance, nx, ny, at
            weight = (z - heights[lower] if level == upper else heights[upper] - z) / gap
            out[n, 0] += weight * best
            out[n, 1] += weight * gx
            out[n, 2] += weight * gy
            out[n, 3] += (best if level == upper else -best) / gap


def levels_of(stack: Stack, place: int, repeat: int = 0) -> Mask:
    """The slices in which a repeat has the CCA, or the branch in `place`."""
    present = stack.index[repeat] >= 0
    divided = present.all(1)
    top = max(stack.split, stack.heights[divided.argmax()]) if repeat and divided.any() else stack.split
    return present[:, place] | (present.any(1) & (stack.heights < top))


class SignedDistance:
    """One repeat of a stack; 0 is the mean. Each point is looked up along the branch (place) it is on."""

    def __init__(self, stack: Stack, repeat: int = 0) -> None:
        self._stack, self._slices = stack, []
        index = stack.index[repeat]
        apart = stack.course.turned_at(stack.heights).any(1) if stack.course else np.zeros(len(index), bool)
        for place in (MAIN, SIDE):
            own, at = index.copy(), levels_of(stack, place, repeat)
            own[apart & (stack.heights > stack.split), 1 - place] = -1  # the two lie in different planes
            self._slices.append((stack.heights[at], own[at]))

    def __call__(self, points: Floats, places: Ints, margin: float = 1e-6) -> tuple[Floats, Floats]:
        """In-plane signed distance (n,) at points (n, 3) of the standard frame, and its gradient (n, 3).

        They are NaN more than `margin` mm beyond the last slice.
        """
        out, points = np.full((len(points), 4), np.nan), np.ascontiguousarray(points, float)
        course, rings = self._stack.course, self._stack.rings
        if course:
            points, slopes = course.in_stack(points, places)
        for place, (heights, index) in enumerate(self._slices):
            _evaluate(heights, index, rings, points, np.flatnonzero(places == place), place, margin, out)
        return out[:, 0], np.einsum("na,nad->nd", out[:, 1:], slopes) if course else out[:, 1:]

    def upward(self, points: Floats, places: Ints) -> Floats:
        """(n, 3) normals of the slices through points."""
        if self._stack.course:
            return unit(self._stack.course.in_stack(points, places)[1][:, 2])
        return np.broadcast_to([0.0, 0.0, 1.0], points.shape)

    def distance(self, points: Floats, places: Ints) -> Floats:
        """Signed 3D distance (n,), to first order."""
        value, gradient = self(points, places)
        return value / np.maximum(length(gradient), 0.3)

    def shortest(self, points: Floats, places: Ints, gaps: Floats) -> Floats:
        """(n,) 3D distance from points whose signed distance in plane is `gaps`, by trying other planes."""
        rises = gaps[:, None] * np.linspace(-1, 1, 17)
        tried = (points[:, None] + rises[..., None] * self.upward(points, places)[:, None]).reshape(-1, 3)
        others = self(tried, np.repeat(places, rises.shape[1]))[0].reshape(rises.shape)
        return np.fmin.reduce(np.hypot(np.maximum(np.sign(gaps)[:, None] * others, 0), rises), axis=1)

    def project(self, points: Floats, places: Ints, in_plane: bool = False) -> tuple[Floats, Mask]:
        """The nearest points of the surface, by Newton's method, and which of them the stack reaches."""
        points = points.astype(float)
        active = np.arange(len(points))
        error = np.full(len(points), np.inf)
        for _ in range(10):
            value, gradient = self(points[active], places[active], margin=1.0)
            error[active] = np.abs(value)
            going = np.abs(value) > 2e-3
            active, value, gradient = active[going], value[going], gradient[going]
            if not len(active):
                break
            if in_plane:
                gradient[:, 2] = 0
            points[active] -= gradient * (value / np.maximum(dot(gradient, gradient), 0.5))[:, None]
        return points, (error < 0.1) & self.reaches(points, places)

    def reaches(self, points: Floats, places: Ints) -> Mask:
        """Whether points lie between the first and last slices of their branch, to within 0.02 mm."""
        ends = np.array([(h[0], h[-1]) if len(h) else (np.inf, -np.inf) for h, _ in self._slices])[places]
        heights = self._stack.in_stack(points, places)[:, 2]
        return (heights > ends[:, 0] - 0.02) & (heights < ends[:, 1] + 0.02)
