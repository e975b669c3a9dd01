"""Faults of traced contours: jitter from point to point, a doubled lap, a slice gone astray."""

from dataclasses import replace

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.core.arrays import Floats, Ints, dot, unit
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Boundary, Contours, Tracing

JAGGED = 8 * np.pi
"""Radians of turning, either way, beyond any artery's outline: one pinched in two turns through about 6π."""
HARMONICS = 12
"""What is kept of a jagged contour."""
JUMP = 1.5
"""mm by which a centre may leave the line between its neighbours', for each mm between slices."""


def tidied(tracing: Tracing) -> Tracing:
    """The tracing with jagged contours smoothed and repeated laps dropped, and that among its repairs."""
    try:
        outer, inner = _tidied(tracing.outer), _tidied(tracing.inner)
    except InputError as error:
        raise InputError(error.problems, file=tracing.file) from None
    if outer is tracing.outer and inner is tracing.inner:
        return tracing
    return replace(
        tracing,
        outer=outer,
        inner=inner,
        repairs=(*tracing.repairs, "Jagged or doubled contours were smoothed."),
    )


def _tidied(boundary: Boundary | None) -> Boundary | None:
    if not isinstance(boundary, Contours):
        return boundary
    sections = Sections(boundary.points, boundary.starts)
    steps = unit(sections.following - sections.points)
    cosines = dot(steps, Sections(steps, boundary.starts).following)
    turning = sections.total(np.arccos(np.clip(cosines, -1, 1)))
    first, counts = boundary.starts[:-1], np.diff(boundary.starts)
    doubled = (boundary.points[first] == boundary.points[first + counts // 2]).all(1)
    faulty = np.flatnonzero(doubled | (turning > JAGGED))
    if not len(faulty):
        return boundary
    polygons = np.split(boundary.points, boundary.starts[1:-1])
    for c in faulty:
        polygons[c] = polygons[c][: max(counts[c] // 2, 3)] if doubled[c] else _smoothed(polygons[c])
    smooth = Sections(np.concatenate(polygons), np.cumsum([0, *map(len, polygons)]))
    spans = np.linalg.norm(smooth.spans, axis=1)
    if np.median(2 * np.pi * spans / smooth.perimeters**2) < 0.2:
        raise InputError("the points are not in order round each contour")
    return replace(boundary, points=smooth.points, starts=smooth.starts)


def _smoothed(polygon: Floats) -> Floats:
    spectrum = np.fft.rfft(polygon, axis=0)
    spectrum[min(HARMONICS, max(len(polygon) // 4, 4)) + 1 :] = 0
    return np.fft.irfft(spectrum, len(polygon), axis=0)


def without_strays(fork: Fork) -> Fork:
    """Leave out each traced contour that is unlike both of its neighbours, in place or in shape.

    Size is no criterion: a stenosis can be narrow on one slice alone.
    """
    sections = fork.sections
    if sections.normals is not None:
        return fork
    roundness = sections.areas / sections.perimeters**2

    def sound(chain: Ints) -> Ints:
        if len(chain) < 3:
            return chain
        centres, shape = sections.centres[chain], roundness[chain]
        span = centres[2:, 2] - centres[:-2, 2]
        share = ((centres[1:-1, 2] - centres[:-2, 2]) / span)[:, None]
        off = np.linalg.norm(centres[1:-1] - (1 - share) * centres[:-2] - share * centres[2:], axis=1)
        off = np.concatenate([[0, 0], off / np.maximum(np.abs(span) / 2, 1), [0, 0]])
        jumped = (off[1:-1] > JUMP) & (off[1:-1] >= np.maximum(off[:-2], off[2:]))
        beside = np.concatenate([shape[1:2], shape, shape[-2:-1]])
        least = np.concatenate([[0.4], np.where(np.abs(span) < 2.5, 0.8, 0.5), [0.4]])
        return chain[~jumped & (shape > least * np.minimum(beside[:-2], beside[2:]))]

    return replace(fork, trunk=sound(fork.trunk), arms=(sound(fork.arms[0]), sound(fork.arms[1])))
