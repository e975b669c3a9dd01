"""The arc-length map of the outer boundary (Chen and Chiu 2016, section 2.A)."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.field import MAX_GAP, Field, levels_of
from carotidmap.carotid.mapping.chart import COLUMNS, ECA_COLUMNS, ICA_COLUMNS, Chart
from carotidmap.carotid.rings import arc, crossing
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.core.arrays import Floats, Mask

CUT_REACH = (-15.0, 10.0)
"""The cutting planes aim at the vessel's centre no further out than this, so that a longer scan of
the same artery is cut in the same place."""
HALVES = {SIDE: np.s_[:ECA_COLUMNS], MAIN: np.s_[ECA_COLUMNS:]}


@dataclass(frozen=True, eq=False)
class Unfolded:
    """Where each pixel of a chart lies on a scan's outer boundary."""

    position: Floats  # (H, W, 3) in the standard frame; the last slice extruded where not covered
    covered: Mask  # (H, W)


def _cuts(stack: Stack) -> Floats:
    """(L,) where the cutting plane meets each slice: its x in the CCA, and its y in the ICA.

    In a vessel so bent that the plane would miss it, the cut stays within the middle of each ring.
    """
    heights, centres = stack.heights, stack.centres()[:, MAIN]
    known = np.isfinite(centres[:, 0])
    cuts = np.full(len(heights), np.nan)
    for axis, part in enumerate([known & (heights < 0), known & (heights > 0)]):
        z, centre = heights[part], centres[part, axis]
        far = np.clip(CUT_REACH[axis], z[0], z[-1])
        near = (z[0], centre[0]) if axis else (0.0, 0.0)  # the first ICA centre; the bifurcation
        slope = (np.interp(far, z, centre) - near[1]) / (far - near[0]) if far != near[0] else 0.0
        play = 0.3 * np.ptp(stack.rings[stack.index[0, part, MAIN], :, axis], axis=1)
        cuts[part] = np.clip(near[1] + slope * (z - near[0]), centre - play, centre + play)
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


def _at_saddle(field: Field, loop: Floats, place: int) -> Floats:
    """A branch's first loop let down to the bifurcation's height, beginning and ending at the bifurcation."""
    flat = np.column_stack([loop[:-1], np.zeros(len(loop) - 1)])
    lowered, reached = field.project(flat, np.full(len(flat), place), in_plane=True)
    polygon = np.where(reached[:, None], lowered, flat)[:, :2].copy()
    polygon[0] = 0
    return arc(polygon, 0.0, float(len(polygon)), len(loop))


def unfold(scan: CarotidScan, chart: Chart) -> Unfolded:
    """Cut every slice, spread it evenly by arc length, and interpolate between slices on the surface."""
    stack, z = scan.outer, chart.s + scan.shift
    field, cuts = Field(stack), _cuts(stack)
    position = np.empty((len(z), COLUMNS, 3))
    position[..., 2] = z[:, None]
    covered = chart.used
    for place, columns in HALVES.items():
        levels = np.flatnonzero(levels_of(stack, place))
        heights = stack.heights[levels]
        rings = stack.rings[stack.index[0, levels, np.where(heights < 0, MAIN, place)]]
        rows = [
            _half(ring, place, h < 0, cut) for ring, h, cut in zip(rings, heights, cuts[levels], strict=True)
        ]
        first = int(np.searchsorted(heights, 0))
        if first < len(rows):
            rows.insert(first, _at_saddle(field, rows[first], place))
            heights = np.insert(heights, first, 0)
        at = np.interp(z, heights, np.arange(len(heights)))
        lower = np.minimum(at.astype(int), len(heights) - 2)
        share, table = (at - lower)[:, None, None], np.array(rows)
        position[:, columns, :2] = (1 - share) * table[lower] + share * table[lower + 1]
        inside = (z > heights[0] - 0.02) & (z < heights[-1] + 0.02) & (np.diff(heights)[lower] <= MAX_GAP)
        covered[:, columns] &= inside[:, None]
    between = covered & (np.abs(z) > 1e-9)[:, None]
    on_surface, reached = field.project(position[between], chart.places[between])
    position[between] = np.where(reached[:, None], on_surface, position[between])
    return Unfolded(position, covered)


def cut_lines(scan: CarotidScan) -> list[Floats]:
    """Polylines (n, 3) in the standard frame: the CCA's two cuts, then the ICA's."""
    chart = Chart.spanning(-CUT_REACH[0], CUT_REACH[1])
    surface = unfold(scan, chart)
    parts = [(chart.s <= 0, 0), (chart.s <= 0, ECA_COLUMNS), (chart.s >= 0, ECA_COLUMNS)]
    return [surface.position[rows & surface.covered[:, column], column] for rows, column in parts]
