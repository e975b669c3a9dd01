"""One artery's visits on one map, once they are registered: a shared bifurcation and shared cuts."""

from collections.abc import Callable, Sequence

import numpy as np

from carotidmap.carotid.chart import ROW_STEP, Chart
from carotidmap.carotid.field import Field
from carotidmap.carotid.measuring import unreadable
from carotidmap.carotid.scan import RING_POINTS, CarotidScan, Stack
from carotidmap.carotid.unfolding import Unfolded
from carotidmap.core.arrays import Floats, Ints

SAMPLE_SPACING = 1.0
"""mm between the points at which surfaces are compared."""
REACH = (-20.0, 15.0)
"""Heights used for registration. Further out the neck bends in more ways than are modelled."""
FADE = 4.0
"""mm before its end over which a visit's say in the shared map dies away."""

Carry = Callable[[Floats], Floats]


def surface_samples(scan: CarotidScan, stack: Stack) -> tuple[Floats, Floats, Ints]:
    """Points (n, 3) spread over every readable branch of one boundary, their areas and their places."""
    heights = stack.heights
    stride = max(1, round(SAMPLE_SPACING / np.median(np.diff(heights))))
    used = (
        (np.arange(len(heights)) % stride == np.searchsorted(heights, 0) % stride)
        & (heights > REACH[0])
        & (heights < REACH[1])
    )
    level, place = np.nonzero((stack.index[0] >= 0) & used[:, None])
    rings = stack.rings[stack.index[0, level, place], :: RING_POINTS // 24].astype(float)
    sides = np.linalg.norm(rings - np.roll(rings, 1, 1), axis=2)
    areas = (sides * stride * np.minimum(np.gradient(heights), 3)[level, None]).ravel()
    points = np.dstack([rings, np.broadcast_to(heights[level, None], sides.shape)]).reshape(-1, 3)
    readable = ~unreadable(scan, points)
    return points[readable], areas[readable], np.repeat(place, sides.shape[1])[readable]


def share_map(
    scans: Sequence[CarotidScan],
    chart: Chart,
    own: Sequence[Unfolded],
    to_common: Sequence[Carry],
    to_visit: Sequence[Carry],
) -> list[Unfolded]:
    """Average the visits' own maps in the common space, then let that map down onto each visit's wall."""
    used, places = chart.used, chart.places[chart.used]
    weights = np.stack([_say(surface)[used] for surface in own])[..., None]
    moved = np.stack([carry(surface.position[used]) for carry, surface in zip(to_common, own, strict=True)])
    common = np.sum(weights * moved, 0) / weights.sum(0)
    shared = []
    for scan, surface, carry in zip(scans, own, to_visit, strict=True):
        expected = carry(common)
        on_wall, reached = Field(scan.outer).project(expected, places)
        position, covered = surface.position.copy(), np.zeros_like(used)
        position[used], covered[used] = np.where(reached[:, None], on_wall, expected), reached
        shared.append(Unfolded(position, covered))
    return shared


def _say(surface: Unfolded) -> Floats:
    """(H, W) weights that fall to almost nothing where a visit's coverage ends inside the chart."""
    rows = np.arange(len(surface.covered))
    gaps = rows[~surface.covered[:, -1]]
    distance = np.abs(rows[:, None] - gaps).min(1, initial=len(rows)) * ROW_STEP
    return np.minimum(distance / FADE, 1)[:, None] * surface.covered + 1e-6
