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
    polygons = np.split(contours.points, contours.starts[1:-1])
    for size in np.unique(sizes[sizes < DENSE]):
        which = np.flatnonzero(sizes == size)
        for i, curve in zip(which, _filled(np.array([polygons[i] for i in which])), strict=True):
            polygons[i] = curve
    starts: Ints = np.cumsum([0, *map(len, polygons)])
    return Contours(np.concatenate(polygons), starts, contours.branches)


def _filled(polygons: Floats) -> Floats:
    """(C, n, 3) to (C, kn, 3): cubic arcs, tangent to the circle through each point and its neighbours."""
    edges = np.roll(polygons, -1, 1) - polygons
    lengths, along = length(edges), unit(edges)
    before, length_before = np.roll(along, 1, 1), np.roll(lengths, 1, 1)
    tangents = unit(along * length_before[..., None] + before * lengths[..., None])
    corner = _corners(polygons, before, along, lengths)[..., None]
    next_corner = np.roll(corner, -1, 1)

    def mirrored(tangent: Floats) -> Floats:
        """The other end's tangent on a circular arc."""
        return 2 * dot(tangent, along)[..., None] * along - tangent

    leaving, arriving = tangents, np.roll(tangents, -1, 1)
    leaving, arriving = (
        np.where(corner, np.where(next_corner, along, mirrored(arriving)), leaving),
        np.where(next_corner, np.where(corner, along, mirrored(leaving)), arriving),
    )
    first, second = (  # the handles with which a cubic Bézier curve follows a circle
        tangent * (lengths * 2 / 3 / (1 + np.maximum(dot(tangent, along), 0)))[..., None]
        for tangent in (leaving, arriving)
    )
    t = np.linspace(0, 1, -(-FILLED // polygons.shape[1]), endpoint=False)[:, None]
    offsets = (
        3 * t * (1 - t) ** 2 * first[:, :, None]
        + 3 * t**2 * (1 - t) * (edges - second)[:, :, None]
        + t**3 * edges[:, :, None]
    )
    return (polygons[:, :, None] + offsets).reshape(len(polygons), -1, 3)


def _corners(polygons: Floats, before: Floats, along: Floats, lengths: Floats) -> Mask:
    """(C, n) the points at which the outline is not smooth."""
    spokes = polygons - polygons.mean(1, keepdims=True)
    normals = unit(np.cross(spokes, np.roll(spokes, -1, 1)).sum(1, keepdims=True))
    turns = np.arctan2(dot(np.cross(before, along), normals), dot(before, along))  # outward is positive
    neighbours = np.stack([np.roll(turns, 1, 1), np.roll(turns, -1, 1)])
    straight = lengths > STRAIGHT * np.median(lengths, axis=1, keepdims=True)
    return (
        (np.abs(turns) > CORNER)
        | ((turns < -NOTCH) & (neighbours.min(0) > 0))
        | (np.abs(turns) > np.maximum(KINK, KINK_RATIO * np.abs(neighbours).max(0)))
        | straight
        | np.roll(straight, 1, 1)
        | (np.mean(turns < -KINK, axis=1, keepdims=True) >= STAIRS)
    )
