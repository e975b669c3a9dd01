"""One artery's visits on one map, once they are registered: a shared bifurcation and shared cuts."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from carotidmap.carotid.mapping.chart import ROW_STEP, Chart
from carotidmap.carotid.mapping.hidden import eca_ledge, mouth_bottom, unobserved, unreadable
from carotidmap.carotid.mapping.posture import CORE
from carotidmap.carotid.mapping.unfolding import Unfolded, mappable
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.carotid.signed_distance import SignedDistance
from carotidmap.core.arrays import Floats, Ints, Mask, length, unit

SAMPLE_SPACING = 1.0
"""mm between the points at which surfaces are compared."""
SAMPLES_A_RING = 12
SLOPE_SMOOTHING = 2.0
"""mm. Slice-to-slice tracing error tilts the raw normals, and a fit that trusts them aligns that error."""
MOUTH = (-12.0, 4.0)
"""Heights between which the ECA's side of a scan that has one is unlike that of a smooth tube."""
BELOW_LEDGE = 1.0
"""mm. A tracing that followed the ECA's mouth is like a whole one up to this far below where it left it."""
CORE_ITERATIONS, ADVANCE = 3, 6.0
"""The fit starts on the bifurcation alone, and then takes in this many mm more with each iteration."""
MINOR_SAY = 1e-3
"""Of a visit with no ECA in the shared map, beside one that has."""
FURTHEST_PROJECTION = 3.0
"""mm. A landmark that lands further than this from a visit's wall has no fellow there."""
FADE, HANDOVER = 4.0, 1.0
"""mm before its end over which a visit's say in the shared map dies away, and the SD that smooths that."""

Carry = Callable[[Floats], Floats]


def _local_slopes(heights: Floats) -> Floats:
    """(L, L) matrix that gives the slope of a Gaussian-weighted straight line at each height."""
    offsets = heights - heights[:, None]
    weights = np.exp(-0.5 * (offsets / SLOPE_SMOOTHING) ** 2) + 1e-6
    offsets -= np.sum(weights * offsets, 1, keepdims=True) / weights.sum(1, keepdims=True)
    return weights * offsets / (np.sum(weights * offsets**2, 1, keepdims=True) + 1e-9)


def _break_in(scan: CarotidScan, stack: Stack) -> float:
    """The height across which a boundary's rings do not follow on from each other; infinite if all do."""
    if scan.has_eca or (stack.index[0, :, SIDE] >= 0).any():
        return stack.split
    ledge = eca_ledge(stack)
    return (ledge[0] + ledge[1]) / 2 if ledge else np.inf


def parting_height(scans: Sequence[CarotidScan], stacks: Sequence[Stack]) -> float | None:
    """The height from which the visits trace one boundary differently on the ECA's side, if they do."""
    ledges = [eca_ledge(stack) for scan, stack in zip(scans, stacks, strict=True) if not scan.has_eca]
    if not ledges or (len(ledges) == len(scans) and all(ledges) == any(ledges)):
        return None
    smooth = min(MOUTH[0], *(mouth_bottom(scan.outer) - BELOW_LEDGE for scan in scans if scan.has_eca), 0)
    return min(ledge[0] - BELOW_LEDGE if ledge else smooth for ledge in ledges)


def _in_mouth(points: Floats, bottom: float | None, top: float) -> Mask:
    """Which points (n, 3) lie on the ECA's side between two heights; none if there is no `bottom`."""
    if bottom is None:
        return np.zeros(len(points), bool)
    return (points[:, 0] <= 1) & (points[:, 2] >= bottom) & (points[:, 2] <= top)


def surface_samples(
    scan: CarotidScan, stack: Stack, reach: tuple[float, float], unlike_from: float | None
) -> tuple[Floats, Floats, Floats, Ints, Ints]:
    """Points (n, 3) over what was observed of one boundary, and their normals, areas, places and delays.

    They lie between the heights `reach`. The ECA and its mouth are left out above the height `unlike_from`.
    """
    heights, index = stack.heights, stack.index[0]
    count = (
        SAMPLES_A_RING if scan.has_eca else 2 * SAMPLES_A_RING
    )  # a bare tube has only fine detail to go by
    rings = stack.rings[index, :: RING_POINTS // count].astype(float)
    slopes, below = np.zeros_like(rings), heights < _break_in(scan, stack)
    for place, part in ((MAIN, below), (MAIN, ~below), (SIDE, ~below)):
        tube = part & (index[:, place] >= 0)
        slopes[tube, place] = np.tensordot(_local_slopes(heights[tube]), rings[tube, place], 1)
    stride = max(1, round(SAMPLE_SPACING / np.median(np.diff(heights))))
    used = (np.arange(len(heights)) - np.searchsorted(heights, 0)) % stride == 0
    tops = np.array([reach[1], CORE[1] if unlike_from is None else -np.inf])
    level, places = np.nonzero(
        (index >= 0) & (used & (heights > reach[0]))[:, None] & (heights[:, None] < tops)
    )
    rings, slopes = rings[level, places], slopes[level, places]
    x, y = np.moveaxis(np.roll(rings, -1, 1) - np.roll(rings, 1, 1), 2, 0) / 2
    spans = np.dstack([y, -x, x * slopes[..., 1] - y * slopes[..., 0]])
    areas = np.linalg.norm(spans, axis=2) * stride * np.minimum(np.gradient(heights), 3)[level, None]
    points = np.dstack([rings, np.broadcast_to(heights[level, None], areas.shape)])
    points, spans, places = points.reshape(-1, 3), spans.reshape(-1, 3), np.repeat(places, areas.shape[1])
    keep = ~unreadable(scan, points)
    keep &= ~_in_mouth(points, unlike_from, MOUTH[1])
    beyond = np.maximum(CORE[0] - points[:, 2], points[:, 2] - CORE[1])
    delays = np.where(beyond > 0, CORE_ITERATIONS + beyond // ADVANCE, 0).astype(int)
    if stack.course:
        points = stack.in_space(points, places)
        spans = np.einsum("na,nad->nd", spans, stack.course.in_stack(points, places)[1])
    keep &= ~unobserved(scan, points)
    return points[keep], unit(spans[keep]), areas.ravel()[keep], places[keep], delays[keep]


def observed_distance(scan: CarotidScan, stack: Stack) -> Callable[[Floats, Ints], Floats]:
    """Signed distance to one boundary of a scan; NaN where that was filled in, not observed."""
    field = SignedDistance(stack)
    if scan.unobserved is None:
        return field.distance
    return lambda points, places: np.where(unobserved(scan, points), np.nan, field.distance(points, places))


def mean_map(
    chart: Chart, scans: Sequence[CarotidScan], own: Sequence[Unfolded], carries: Sequence[Carry]
) -> Floats:
    """(n, 3) the mean of the visits' own maps, each carried to one space, at the chart's used pixels.

    Beyond them all, the one that reached furthest goes on. Their shares change slowly, or the map would fold
    back where it passes from one to another.
    """
    used = chart.used
    weights = np.stack(
        [
            _coverage_weight(each) * (1 if scan.has_eca else MINOR_SAY)
            for scan, each in zip(scans, own, strict=True)
        ]
    )
    beyond = np.stack([_distance_to(each.covered[:, -1]) for each in own])
    weights += 1e-9 * (beyond == beyond.min(0))[..., None]
    shares = gaussian_filter1d(weights / weights.sum(0), HANDOVER / ROW_STEP, axis=1, mode="nearest")
    moved = np.stack([carry(surface.position[used]) for carry, surface in zip(carries, own, strict=True)])
    return np.sum(shares[:, used, None] * moved, 0)


def project_to_wall(
    scan: CarotidScan, chart: Chart, expected: Floats, visits: Sequence[CarotidScan] = ()
) -> Unfolded:
    """A `mean_map` that has been carried into a scan, moved onto that scan's own wall.

    Where other `visits` follow the ECA's mouth and this one was drawn smoothly across it, they have
    different walls, and this one is left uncovered.
    """
    used = chart.used
    on_wall, reached = SignedDistance(scan.outer).project(expected, scan.own_places(chart.places[used]))
    reached &= length(on_wall - expected) < FURTHEST_PROJECTION
    if not scan.has_eca and not eca_ledge(scan.outer):
        parting = parting_height(visits, [visit.outer for visit in visits])
        reached &= ~_in_mouth(expected, parting, 0.0)
    position, covered = np.zeros((*used.shape, 3)), np.zeros_like(used)
    position[used], covered[used] = np.where(reached[:, None], on_wall, expected), reached
    return Unfolded(
        np.where(used[..., None], position, position[chart.below]), covered & mappable(scan, chart)
    )


def _coverage_weight(surface: Unfolded) -> Floats:
    """(H, W) weights that fall to nothing where a visit's coverage ends inside the chart.

    The ECA's mouth keeps its weight even where it is not covered, since nothing else may have any there.
    """
    inside = _distance_to(~surface.covered[:, -1])
    return np.minimum(inside / FADE, 1)[:, None] * np.maximum(surface.covered, 1e-3)


def _distance_to(marked: Mask) -> Floats:
    """(H,) mm from each row of a chart to the nearest that is marked."""
    rows = np.arange(len(marked))
    return np.abs(rows[:, None] - rows[marked]).min(1, initial=len(rows)) * ROW_STEP
