"""One artery's visits on one map, once they are registered: a shared bifurcation and shared cuts."""

from collections.abc import Callable, Sequence

import numpy as np

from carotidmap.carotid.field import Field
from carotidmap.carotid.mapping.chart import ROW_STEP, Chart
from carotidmap.carotid.mapping.measuring import unreadable
from carotidmap.carotid.mapping.unfolding import Unfolded
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.core.arrays import Floats, Ints, unit

SAMPLE_SPACING = 1.0
"""mm between the points at which surfaces are compared."""
SAMPLES_A_RING = 12
SLOPE_SMOOTHING = 2.0
"""mm. Slice-to-slice tracing error tilts the raw normals, and a fit that trusts them aligns that error."""
REACH = (-20.0, 15.0)
"""Heights used for registration. Further out the neck bends in more ways than are modelled."""
FADE = 4.0
"""mm before its end over which a visit's say in the shared map dies away."""

Carry = Callable[[Floats], Floats]


def _local_slopes(heights: Floats) -> Floats:
    """(L, L) matrix that gives the slope of a Gaussian-weighted straight line at each height."""
    offsets = heights - heights[:, None]
    weights = np.exp(-0.5 * (offsets / SLOPE_SMOOTHING) ** 2) + 1e-6
    offsets -= np.sum(weights * offsets, 1, keepdims=True) / weights.sum(1, keepdims=True)
    return weights * offsets / (np.sum(weights * offsets**2, 1, keepdims=True) + 1e-9)


def surface_samples(scan: CarotidScan, stack: Stack) -> tuple[Floats, Floats, Floats, Ints]:
    """Points (n, 3) over every readable branch of one boundary, and their normals, areas and places."""
    heights, index = stack.heights, stack.index[0]
    rings = stack.rings[index, :: RING_POINTS // SAMPLES_A_RING].astype(float)
    slopes, below = np.zeros_like(rings), heights < stack.split
    for place, part in ((MAIN, below), (MAIN, ~below), (SIDE, ~below)):
        tube = part & (index[:, place] >= 0)
        slopes[tube, place] = np.tensordot(_local_slopes(heights[tube]), rings[tube, place], 1)
    stride = max(1, round(SAMPLE_SPACING / np.median(np.diff(heights))))
    used = (np.arange(len(heights)) - np.searchsorted(heights, 0)) % stride == 0
    level, places = np.nonzero((index >= 0) & (used & (heights > REACH[0]) & (heights < REACH[1]))[:, None])
    rings, slopes = rings[level, places], slopes[level, places]
    x, y = np.moveaxis(np.roll(rings, -1, 1) - np.roll(rings, 1, 1), 2, 0) / 2
    spans = np.dstack([y, -x, x * slopes[..., 1] - y * slopes[..., 0]])
    areas = np.linalg.norm(spans, axis=2) * stride * np.minimum(np.gradient(heights), 3)[level, None]
    points = np.dstack([rings, np.broadcast_to(heights[level, None], areas.shape)])
    keep = ~unreadable(scan, points.reshape(-1, 3)).reshape(areas.shape)
    return points[keep], unit(spans[keep]), areas[keep], np.broadcast_to(places[:, None], keep.shape)[keep]


def mean_map(chart: Chart, own: Sequence[Unfolded], carries: Sequence[Carry]) -> Floats:
    """(n, 3) the mean of the visits' own maps, each carried to one space, at the chart's used pixels."""
    used = chart.used
    weights = np.stack([_say(surface)[used] for surface in own])[..., None]
    moved = np.stack([carry(surface.position[used]) for carry, surface in zip(carries, own, strict=True)])
    return np.sum(weights * moved, 0) / weights.sum(0)


def let_down(scan: CarotidScan, chart: Chart, expected: Floats) -> Unfolded:
    """A `mean_map` that has been carried into a scan, moved onto that scan's own wall."""
    used = chart.used
    on_wall, reached = Field(scan.outer).project(expected, chart.places[used])
    position, covered = np.zeros((*used.shape, 3)), np.zeros_like(used)
    position[used], covered[used] = np.where(reached[:, None], on_wall, expected), reached
    return Unfolded(np.where(used[..., None], position, position[chart.below]), covered)


def _say(surface: Unfolded) -> Floats:
    """(H, W) weights that fall to almost nothing where a visit's coverage ends inside the chart."""
    rows = np.arange(len(surface.covered))
    gaps = rows[~surface.covered[:, -1]]
    distance = np.abs(rows[:, None] - gaps).min(1, initial=len(rows)) * ROW_STEP
    return np.minimum(distance / FADE, 1)[:, None] * surface.covered + 1e-6
