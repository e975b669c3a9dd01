"""Telling closed polygons apart in a list of points.

Throughout, `starts` (C + 1,) delimits runs of points: run c is points[starts[c]:starts[c + 1]].
"""

from functools import partial
from itertools import pairwise

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, length, unit
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Contours

CLOSED = 0.55  # of its length: a run whose ends are nearer than this has come back on itself
FLATNESS = 5e-4  # of the whole extent: a step out of plane that is put down to rounding


def split_polygons(points: Floats, starts: Ints, identified: bool) -> Ints:
    """Divide runs wherever the plane changes or a second polygon begins in the same plane.

    If ids have `identified` the runs, one is divided only where it is plainly several polygons,
    as when the id is a slice number.
    """
    if len(points) < 6:
        return starts
    tolerance = FLATNESS * float(length(np.ptp(points[:: len(points) // 2000 + 1], axis=0)))
    divided = _parallel_planes(points, starts, tolerance)
    if divided is None:
        divided = starts if identified else _free_planes(points, starts, 2 * tolerance)
        if not identified and _open_runs(points, divided):  # the points may stray from their planes
            divided = min(divided, _closures(points, starts), key=partial(_open_runs, points))
    while len(cuts := _loops(points, divided, 3.0 if identified else 1.0)):
        divided = np.union1d(divided, cuts)
    return divided


def distinct_points(points: Floats, starts: Ints) -> Mask:
    """(P,) False for a point that repeats the next one round its polygon."""
    following = np.arange(1, len(points) + 1)
    following[starts[1:] - 1] = starts[:-1]
    return length(points.take(following, axis=0) - points) > 1e-9


def tidy_polygon(points: Floats) -> Floats:
    """Without points that repeat; with none at all if fewer than three are left."""
    if not np.isfinite(points).all():
        raise InputError("some coordinates are not finite (NaN or infinite)")
    if len(points):
        points = points[distinct_points(points, np.array([0, len(points)]))]
    return points if len(points) >= 3 else points[:0]


def gathered(polygons: list[tuple[Floats, str]]) -> Contours:
    """From the points (n, 3) and the branch of each polygon."""
    points, branches = zip(*polygons, strict=True)
    return Contours(
        np.concatenate(points), np.cumsum([0, *map(len, points)]), branches if any(branches) else ()
    )


def _parallel_planes(points: Floats, starts: Ints, tolerance: float) -> Ints | None:
    """Cut at each step along the normal that most steps share; None if the planes are not parallel."""
    at = np.linspace(0, len(points) - 2, min(len(points) - 1, 1500)).astype(int)
    steps = points[at + 1] - points[at]
    level = unit(steps)
    for _ in range(5):
        normal = np.linalg.eigh(level.T @ level)[1][:, 0]
        rise = np.abs(steps @ normal)
        level = unit(steps[rise <= np.sort(rise)[len(rise) * 7 // 10]])
    noise = 8 * np.median(rise)
    if noise > 4 * tolerance:
        return None
    heights = points @ normal
    limit = max(noise, tolerance)
    divided = np.union1d(starts, np.flatnonzero(np.abs(np.diff(heights)) > limit) + 1)
    depth = np.maximum.reduceat(heights, divided[:-1]) - np.minimum.reduceat(heights, divided[:-1])
    return divided if depth.max() <= 3 * limit and np.mean(np.diff(divided) < 3) < 0.2 else None


def _free_planes(points: Floats, starts: Ints, tolerance: float) -> Ints:
    """Follow each polygon until a point leaves the plane of those before it."""
    cuts = []
    for start, end in pairwise(starts):
        while end - start > 3:
            spokes = points[start : min(end, start + 2000)] - points[start]
            area = np.cumsum(np.cross(spokes[:-2], spokes[1:-1]), axis=0)
            steps = spokes[2:] - spokes[1:-1]
            lever = length(steps) * np.maximum.accumulate(length(spokes[1:-1]))  # of the plane's own error
            leaves = np.abs(np.einsum("ij,ij->i", area, steps)) > tolerance * (length(area) + lever)
            leaves[0] = False
            if not leaves.any():
                break
            start += leaves.argmax() + 2
            cuts.append(start)
    return np.union1d(starts, np.array(cuts, int))


def _open_runs(points: Floats, starts: Ints) -> int:
    """How many runs do not come back on themselves."""
    travelled = np.concatenate([[0], np.cumsum(length(np.diff(points, axis=0)))])
    first, last = starts[:-1], starts[1:] - 1
    return int(np.sum(length(points[last] - points[first]) >= CLOSED * (travelled[last] - travelled[first])))


def _closures(points: Floats, starts: Ints) -> Ints:
    """Follow each polygon to where it first comes back, and end it nearest its beginning."""
    cuts = []
    for start, end in pairwise(starts):
        while end - start > 5:
            away = length(points[start : min(end, start + 2000)] - points[start])
            back = np.append(away < np.maximum.accumulate(away) / 2, False)
            back[:4] = False
            if not back.any():
                break
            first = back.argmax()
            start += first + away[first : first + back[first:].argmin()].argmin() + 1
            cuts.append(start)
    return np.union1d(starts, np.array(cuts, int))


def _loops(points: Floats, starts: Ints, margin: float) -> Ints:
    """For each run, the cut, if any, at which two closed polygons are shorter than one.

    Cutting the run a…b c…d between b and c swaps the edges bc and da for ba and dc.
    """
    sizes = np.diff(starts)
    first, last = np.repeat(starts[:-1], sizes)[1:], np.repeat(starts[1:] - 1, sizes)[1:]
    b, c = points[:-1], points[1:]
    step = length(c - b)
    close_one, close_two = length(b - points.take(first, axis=0)), length(c - points.take(last, axis=0))
    closing = np.repeat(length(points[starts[1:] - 1] - points[starts[:-1]]), sizes)[1:]
    gain = step + closing - margin * (close_one + close_two)
    cut = np.flatnonzero(gain > 0) + 1
    i, travelled = cut - 1, np.concatenate([[0], np.cumsum(step)])
    cut = cut[
        (cut - first[i] >= 3)
        & (last[i] - cut >= 2)
        & (close_one[i] < CLOSED * (travelled[i] - travelled[first[i]]))  # each part comes back on itself
        & (close_two[i] < CLOSED * (travelled[last[i]] - travelled[cut]))
    ]
    cut = cut[np.argsort(-gain[cut - 1], kind="stable")]
    return cut[np.unique(first[cut - 1], return_index=True)[1]]
