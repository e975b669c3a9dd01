"""The arc-length map of the outer boundary (Chen and Chiu 2016, section 2.A)."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.anatomy.placing import inner_side
from carotidmap.carotid.mapping.chart import COLUMNS, ECA_COLUMNS, ICA_COLUMNS, Chart
from carotidmap.carotid.mapping.hidden import MOUTH
from carotidmap.carotid.rings import arc, crossing
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.carotid.signed_distance import MAX_GAP, SignedDistance, levels_of
from carotidmap.core.arrays import Floats, Mask

CUT_REACH = (-15.0, 10.0)
"""The cutting planes aim at the vessel's centre no further out than this, so that a longer scan of
the same artery is cut in the same place. Beyond, the cuts follow that centre."""
PLAY, PLAY_WITHOUT_ECA = 0.6, 0.98
"""How far a cut may lie from a ring's centre, as a share of the way to its edge."""
HALVES = {SIDE: np.s_[:ECA_COLUMNS], MAIN: np.s_[ECA_COLUMNS:]}


@dataclass(frozen=True, eq=False)
class Unfolded:
    """Where each pixel of a chart lies on a scan's outer boundary."""

    position: Floats  # (H, W, 3) in the standard frame; the last slice extruded where not covered
    covered: Mask  # (H, W)


def _cuts(stack: Stack, fork: Floats, has_eca: bool) -> Floats:
    """(L,) where the cutting plane meets each slice: its x in the CCA, and its y in the ICA.

    In a vessel so bent that the plane would miss it, the cut stays within the middle of each ring. With no
    ECA, the CCA's cuts may close in on each other, and its half of the map narrows to nothing.
    """
    heights, centres = stack.heights - fork[2], stack.centres()[:, MAIN]
    known = np.isfinite(centres[:, 0])
    cuts = np.full(len(heights), np.nan)
    for axis, part in enumerate([known & (heights < 0), known & (heights >= 0)]):
        if not part.any():
            continue
        z, centre = heights[part], centres[part, axis]
        far = np.clip(CUT_REACH[axis], z[0], z[-1])
        near = (z[0], centre[0]) if axis else (0.0, fork[0])  # the first ICA centre; the bifurcation
        slope = (np.interp(far, z, centre) - near[1]) / (far - near[0]) if far != near[0] else 0.0
        plane = np.where(np.abs(z) > abs(far), centre, near[1] + slope * (z - near[0]))
        play = PLAY if axis or has_eca else PLAY_WITHOUT_ECA
        across = stack.rings[stack.index[0, part, MAIN], :, axis]
        least, most = (centre + play * (edge - centre) for edge in (across.min(1), across.max(1)))
        cuts[part] = np.clip(plane, least, most)
    return cuts


def _half(ring: Floats, place: int, in_trunk: bool, cut: float) -> Floats:
    """One half of a chart row, clockwise: an arc of a CCA ring, or a whole branch from its inner side."""
    ring, count = ring.astype(float), ICA_COLUMNS if place == MAIN else ECA_COLUMNS
    if in_trunk:
        back, front = crossing(ring, 0, cut, -1.0), crossing(ring, 0, cut, 1.0)
        start, end = (front, back) if place == MAIN else (back, front)
        return arc(ring, start, -((start - end) % RING_POINTS), count)
    start = crossing(ring, 1, cut, -1.0) if place == MAIN else crossing(ring, 1, ring[:, 1].mean(), 1.0)
    return arc(ring, start, -float(RING_POINTS), count)


def _at_saddle(field: SignedDistance, loop: Floats, place: int, fork: Floats) -> Floats:
    """A branch's first loop let down to the bifurcation's height, beginning and ending at the bifurcation."""
    flat = np.column_stack([loop[:-1], np.full(len(loop) - 1, fork[2])])
    lowered, reached = field.project(flat, np.full(len(flat), place), in_plane=True)
    polygon = np.where(reached[:, None], lowered, flat)[:, :2].copy()
    polygon[0] = fork[:2]
    return arc(polygon, 0.0, float(len(polygon)), len(loop))


def mappable(scan: CarotidScan, chart: Chart) -> Mask:
    """(H, W) the L, less the ECA's mouth if none was traced: a wall drawn across it is no wall."""
    if scan.has_eca:
        return chart.used
    return chart.used & ((chart.places == MAIN) | (chart.s <= -MOUTH)[:, None])


def unfold(scan: CarotidScan, chart: Chart) -> Unfolded:
    """Cut every slice, spread it evenly by arc length, and interpolate between slices on the surface."""
    stack, z = scan.outer.straightened(), chart.s + scan.shift
    fork = np.zeros(3) if scan.has_eca else inner_side(stack, scan.shift)
    field, cuts = SignedDistance(stack), _cuts(stack, fork, scan.has_eca)
    position = np.empty((len(z), COLUMNS, 3))
    position[..., 2] = z[:, None]
    covered, places = mappable(scan, chart), scan.own_places(chart.places)
    for place, columns in HALVES.items():
        in_trunk = stack.heights < fork[2]
        closed = place == SIDE and not scan.has_eca
        levels = np.flatnonzero(levels_of(stack, MAIN) & in_trunk if closed else levels_of(stack, place))
        heights = stack.heights[levels]
        rings = stack.rings[stack.index[0, levels, np.where(in_trunk[levels], MAIN, place)]]
        rows = [_half(ring, place, in_trunk[at], cuts[at]) for ring, at in zip(rings, levels, strict=True)]
        first = int(in_trunk[levels].sum())
        if closed:
            rows.append(np.tile(fork[:2], (ECA_COLUMNS, 1)))
            heights = np.append(heights, fork[2])
        elif first < len(rows):
            rows.insert(first, _at_saddle(field, rows[first], place, fork))
            heights = np.insert(heights, first, fork[2] - 1e-9)
        at = np.interp(z, heights, np.arange(len(heights)))
        lower = np.minimum(at.astype(int), len(heights) - 2)
        share, table = (at - lower)[:, None, None], np.array(rows)
        position[:, columns, :2] = (1 - share) * table[lower] + share * table[lower + 1]
        spans = np.append(np.diff(heights), np.inf)[lower]
        covered[:, columns] &= ((z > heights[0] - 0.02) & (z < heights[-1] + 0.02) & (spans <= MAX_GAP))[
            :, None
        ]
    between = covered & (np.abs(z - fork[2]) > 1e-9)[:, None]
    on_surface, reached = field.project(position[between], places[between])
    position[between] = np.where(reached[:, None], on_surface, position[between])
    return Unfolded(
        scan.outer.in_space(position.reshape(-1, 3), places.ravel()).reshape(position.shape), covered
    )


def cut_lines(scan: CarotidScan) -> list[Floats]:
    """Polylines (n, 3) in the standard frame: the CCA's two cuts, then the ICA's."""
    heights = scan.outer.heights - scan.shift
    chart = Chart.spanning(max(-heights[0], 1), max(heights[-1], 1))
    surface = unfold(scan, chart)
    parts = [(chart.s <= 0, -1), (chart.s <= 0, ECA_COLUMNS), (chart.s >= 0, ECA_COLUMNS)]
    return [surface.position[rows & surface.covered[:, column], column] for rows, column in parts]
