"""Vessel-wall-plus-plaque thickness at points of the mean wall, and where each repeat cuts its line."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.mapping.hidden import LONGEST_MOUTH
from carotidmap.carotid.rings import bridged_ring, match, nearest_all, point_at
from carotidmap.carotid.scan import MAIN, SIDE, Stack
from carotidmap.carotid.signed_distance import SignedDistance, levels_of
from carotidmap.core.arrays import Floats, Ints, dot, length, unit

OVERRUN = 0.75
"""mm by which a slanting thickness line may pass the last slice of the lumen."""
DETOUR = 1.5
"""A normal that grazes or misses the lumen ends at this multiple of the shortest way to it."""
GROOVE = 3.5
"""mm from the flow divider within which that multiple falls to 1. There the normal runs in between the
two lumens, and its length would turn on a hair's breadth."""
STEP, BESIDE = 0.7, 0.3
"""mm by which a slice juts out beyond the trend of its neighbours, and mm above and below that this mars."""
STRAY = 2.5
"""mm. A repeat further than this from the mean has traced something else there."""


@dataclass(frozen=True, eq=False)
class Lines:
    """Thickness lines from n points of the wall."""

    directions: Floats  # (n, 3) unit, inward
    lengths: Floats  # (n,) mm; 0 where the lumen crosses the wall, NaN where it was not traced


def along_normals(lumen: Stack, points: Floats, places: Ints, normals: Floats) -> Lines:
    """From each point straight in along the wall's outward `normals`, to the lumen."""
    field = SignedDistance(lumen)
    gap, gradient = field(points, places)
    steepness = length(gradient)
    lengths = np.where(np.isnan(gap), np.nan, 0.0)
    active = np.flatnonzero(gap > 0)
    value, gradient = gap[active], gradient[active]
    for _ in range(10):
        closing = _closing(gradient, normals[active])
        lengths[active] = np.clip(lengths[active] + value / closing, 0, DETOUR * gap[active])
        active = active[(np.abs(value) > 5e-3) & (lengths[active] < DETOUR * gap[active])]
        value, gradient = field(
            points[active] - lengths[active, None] * normals[active], places[active], OVERRUN
        )
    x, _, z = lumen.in_stack(points, places).T
    from_divider = np.hypot(x, z - np.clip(z, min(lumen.split, 0) - GROOVE, 0))
    detour = 1 + (DETOUR - 1) * np.minimum(from_divider / GROOVE, 1) ** 2
    slanting = np.flatnonzero(lengths * np.maximum(steepness, 1) > detour * np.abs(gap))
    lengths[slanting] = np.minimum(
        lengths[slanting],
        detour[slanting] * field.shortest(points[slanting], places[slanting], gap[slanting]),
    )
    return Lines(-normals, lengths)


def across_steps(wall: Stack, lumen: Stack, points: Floats, places: Ints, lines: Lines) -> Lines:
    """The same lines, but kept within the slices where a branch's first ring juts out of the CCA.

    The surface between that slice and the one below is a step that nobody traced. Its slope is not the
    wall's, and a line at right angles to it would find a thin band.
    """
    flat, on_step = wall.in_stack(points, places), np.zeros(len(points), bool)
    for side in (-1, 1):
        for bottom, top in set(_steps(wall, side)) & set(_steps(lumen, side)):
            on_step |= (side * flat[:, 0] > 0) & (flat[:, 2] > bottom - BESIDE) & (flat[:, 2] < top + BESIDE)
    if not on_step.any():
        return lines
    level = in_plane(wall, lumen, points[on_step], places[on_step], -lines.directions[on_step])
    directions, lengths = lines.directions.copy(), lines.lengths.copy()
    directions[on_step], lengths[on_step] = level.directions, level.lengths
    return Lines(directions, lengths)


def _steps(stack: Stack, side: int) -> list[tuple[float, float]]:
    """The pairs of heights between which the CCA suddenly reaches further to a `side` (±x)."""
    trunk = (stack.index[0, :, MAIN] >= 0) & (stack.heights < 0) & (stack.heights > -LONGEST_MOUTH - 2)
    heights = stack.heights[trunk]
    gaps, gains = np.diff(heights), np.diff((side * stack.rings[stack.index[0, trunk, MAIN], :, 0]).max(1))
    slopes = gains / gaps
    sudden = gains[1:-1] - gaps[1:-1] * np.maximum(np.maximum(slopes[:-2], slopes[2:]), 0) > STEP
    return [(heights[at], heights[at + 1]) for at in np.flatnonzero(sudden & (slopes[1:-1] > 1)) + 1]


def _closing(gradient: Floats, outward: Floats) -> Floats:
    """(n,) how fast a distance falls along lines; never so slowly that a grazing line would overshoot."""
    return np.maximum(dot(gradient, outward), 0.5 * length(gradient) + 0.05)


def in_plane(wall: Stack, lumen: Stack, points: Floats, places: Ints, normals: Floats) -> Lines:
    """As published: between matched points of the mean contours, interpolated between slices."""
    if wall.course is None:
        return _in_slices(wall, lumen, points, places, normals)
    flat = wall.in_stack(points, places)
    outward = wall.in_stack(points + 0.01 * normals, places) - flat
    lines = _in_slices(wall.straightened(), lumen.straightened(), flat, places, unit(outward))
    return Lines(unit(wall.in_space(flat + lines.directions, places) - points), lines.lengths)


def _in_slices(wall: Stack, lumen: Stack, points: Floats, places: Ints, normals: Floats) -> Lines:
    vectors = np.full((len(points), 3), np.nan)
    for place in (MAIN, SIDE):
        levels = np.flatnonzero(levels_of(wall, place) & levels_of(lumen, place))
        mine = np.flatnonzero(places == place)
        if len(levels) < 2:
            continue
        at = np.interp(points[mine, 2], wall.heights[levels], np.arange(len(levels)))
        vectors[mine] = 0
        for number, level in enumerate(levels.tolist()):
            weight = 1 - np.abs(at - number)
            near = mine[weight > 0]
            if len(near):
                ring, lines = _slice_lines(wall, lumen, level, place)
                index = nearest_all(ring, np.ascontiguousarray(points[near, :2]))[:, 1]
                vectors[near] += weight[weight > 0, None] * point_at(lines, index)
    gap = SignedDistance(lumen)(points, places)[0]
    lengths = np.where(np.isnan(gap), np.nan, np.where(gap > 0, vectors[:, 2], 0))
    inward = np.where(vectors[:, 2:] > 0.05, vectors, -normals) * [1, 1, 0]
    return Lines(unit(inward), lengths)


def _slice_lines(wall: Stack, lumen: Stack, level: int, place: int) -> tuple[Floats, Floats]:
    """One slice's wall ring, and (RING_POINTS, 3) the x, y and length of the line from each of its points."""
    divided = wall.heights[level] > wall.split
    ring = wall.rings[wall.index[0, level, place if divided else MAIN]]
    numbers = lumen.index[0, level]
    if divided and numbers[place] >= 0:
        inner = lumen.rings[numbers[place]]
    else:
        inner = bridged_ring(*lumen.rings[numbers]) if numbers.min() >= 0 else lumen.rings[numbers.max()]
    lines = match(ring, inner) - ring
    return ring, np.column_stack([lines, np.linalg.norm(lines, axis=1)])


def repeat_offsets(stack: Stack, points: Floats, places: Ints, directions: Floats) -> Floats:
    """(n, R) how far along each line, inward from points of the mean boundary, each repeat cuts it."""
    mean, gradient = SignedDistance(stack)(points, places, OVERRUN)
    closing = _closing(gradient, -directions)
    values = [
        SignedDistance(stack, repeat)(points, places, OVERRUN)[0] for repeat in range(1, len(stack.index))
    ]
    offsets = (np.column_stack(values) - mean[:, None]) / closing[:, None]
    return np.where(np.abs(offsets) < STRAY, offsets, np.nan)
