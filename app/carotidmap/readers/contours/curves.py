"""The curve that sparse points lie on. Its chords would cut 0.1 mm off a carotid traced with twelve."""

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, dot, length, unit
from carotidmap.core.tracing import Contours

DENSE = 48  # points from which a contour's chords lie within 0.2 % of its radius, and it is left alone
FILLED = 96  # points, at least, that a sparse contour gets
CORNER = np.radians(85)  # a turn that is a corner anywhere
NOTCH = np.radians(50)  # an inward turn that is a corner between outward ones, as where two vessels meet
KINK, KINK_RATIO = np.radians(25), 5  # a turn that is a corner if so many times those of its neighbours
STRAIGHT = 3.5  # times the median: the length from which an edge was meant as a straight line
STAIRS = 0.25  # share of sharp inward turns from which a contour follows the edges of pixels


def on_curves(contours: Contours) -> Contours:
    """With points added between those of each sparse contour. Every given point and true corner stays."""
    sizes = np.diff(contours.starts)
    if sizes.min() >= DENSE:
        return contours
    pieces = np.where(sizes < DENSE, -(-FILLED // sizes), 1)  # into which each edge is cut
    starts = np.concatenate([[0], np.cumsum(sizes * pieces)])
    sparse, points = sizes < DENSE, np.empty((starts[-1], 3))
    given, filled = np.repeat(sparse, sizes), np.repeat(sparse, sizes * pieces)
    points[~filled] = contours.points[~given]
    points[filled] = _filled(_Polygons(contours.points[given], sizes[sparse]), pieces[sparse])
    return Contours(points, starts, contours.branches)


class _Polygons:
    """C polygons of P points in all, end to end, so that those of every size are handled at once."""

    def __init__(self, points: Floats, sizes: Ints) -> None:
        self.points, self.sizes, self.starts = points, sizes, np.cumsum(sizes) - sizes
        self._next, self._last = np.arange(len(points)) + 1, np.arange(len(points)) - 1
        self._next[self.starts + sizes - 1], self._last[self.starts] = self.starts, self.starts + sizes - 1

    def after(self, values: Floats) -> Floats:
        """The values (P, ...) of each point's successor round its polygon."""
        return values.take(self._next, 0)

    def before(self, values: Floats) -> Floats:
        return values.take(self._last, 0)

    def mean(self, values: Floats) -> Floats:
        """For each point, its polygon's mean of the values (P, ...)."""
        return np.repeat((np.add.reduceat(values, self.starts).T / self.sizes).T, self.sizes, 0)

    def median(self, values: Floats) -> Floats:
        """For each point, its polygon's median of the values (P,)."""
        rows = np.full((len(self.sizes), self.sizes.max()), np.inf)
        rows[np.arange(rows.shape[1]) < self.sizes[:, None]] = values
        rows.sort()
        middles = np.take_along_axis(rows, (self.sizes[:, None] - [1, 0]) // 2, 1)
        return np.repeat(middles.mean(1), self.sizes)


def _filled(polygons: _Polygons, pieces: Ints) -> Floats:
    """Each edge as `pieces` (C,) of a cubic arc, tangent to the circle through a point and its neighbours."""
    edges = polygons.after(polygons.points) - polygons.points
    lengths, along = length(edges), unit(edges)
    tangents = unit(along * polygons.before(lengths)[:, None] + polygons.before(along) * lengths[:, None])
    corner = _corners(polygons, along, lengths)[:, None]
    next_corner = polygons.after(corner)

    def mirrored(tangent: Floats) -> Floats:
        """The other end's tangent on a circular arc."""
        return 2 * dot(tangent, along)[:, None] * along - tangent

    leaving, arriving = tangents, polygons.after(tangents)
    leaving, arriving = (
        np.where(corner, np.where(next_corner, along, mirrored(arriving)), leaving),
        np.where(next_corner, np.where(corner, along, mirrored(leaving)), arriving),
    )
    first, second = (  # the handles with which a cubic Bézier curve follows a circle
        tangent * (lengths * 2 / 3 / (1 + np.maximum(dot(tangent, along), 0)))[:, None]
        for tangent in (leaving, arriving)
    )
    counts = np.repeat(pieces, polygons.sizes)
    edge = np.repeat(np.arange(len(edges)), counts)
    t = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]) / counts[edge]
    weights = np.column_stack([np.ones_like(t), 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t * t * t])
    controls = np.stack([polygons.points, first, edges - second, edges], 1)
    return np.einsum("nk,nkd->nd", weights, controls.take(edge, 0))


def _corners(polygons: _Polygons, along: Floats, lengths: Floats) -> Mask:
    """(P,) the points at which the outline is not smooth."""
    spokes, before = polygons.points - polygons.mean(polygons.points), polygons.before(along)
    normals = unit(polygons.mean(np.cross(spokes, polygons.after(spokes))))
    turns = np.arctan2(dot(np.cross(before, along), normals), dot(before, along))  # outward is positive
    neighbours = np.stack([polygons.before(turns), polygons.after(turns)])
    straight = lengths > STRAIGHT * polygons.median(lengths)
    return (
        (np.abs(turns) > CORNER)
        | ((turns < -NOTCH) & (neighbours.min(0) > 0))
        | (np.abs(turns) > np.maximum(KINK, KINK_RATIO * np.abs(neighbours).max(0)))
        | straight
        | polygons.before(straight)
        | (polygons.mean((turns < -KINK).astype(float)) >= STAIRS)
    )
