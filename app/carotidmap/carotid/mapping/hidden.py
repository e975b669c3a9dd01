"""Where a scan has no value: what was not observed, and what a reviewer marked unreadable."""

import numpy as np

from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan, Stack
from carotidmap.carotid.signed_distance import levels_of
from carotidmap.core.arrays import Floats, Ints, Mask, length

MARGIN = 0.55
"""mm round each point that was not observed: a little more than they lie apart."""
NEAR_DIVIDER, SADDLE = 1.5, 3.5
"""mm from the bifurcation within which a gap hides the divider, and to each side that its saddle runs."""
CENTRE_SWING = 8.0
"""mm below the bifurcation over which the centre of a sector's angles passes from the CCA to the ICA."""
MOUTH = 4.0
"""mm below the bifurcation that a branch's mouth takes up at least."""
LONGEST_MOUTH = 12.0
OBLONG = 0.8
"""mm by which the CCA is wider than it is deep, once its branches have begun to part."""
LEDGE = 1.3
"""mm sideways for each mm along. A lumen that draws back faster has been cut off, not narrowed."""
LEDGE_MARGIN = 1.8
"""mm below such a ledge from which thickness lines may slant up to it."""
LEDGE_WIDTH = 1.5
"""mm by which it must draw back in all."""


def sector_angles(scan: CarotidScan, points: Floats) -> Floats:
    """Degrees anticlockwise from +x of points (n, 3) in the stack, about the centre of the CCA or ICA.

    That centre passes smoothly from one to the other, so that a sector's sides do not jump.
    """
    stack = scan.outer
    levels = levels_of(stack, MAIN)
    if scan.has_eca:
        swinging = (stack.heights > -CENTRE_SWING) & (stack.heights < stack.split)
        swinging[levels.argmax()] = False
        levels &= ~swinging
    x, y = (
        points[:, d] - np.interp(points[:, 2], stack.heights[levels], stack.centres()[levels, MAIN, d])
        for d in (0, 1)
    )
    return np.degrees(np.arctan2(y, x)) % 360


def unreadable(scan: CarotidScan, points: Floats) -> Mask:
    """Which points (n, 3), in the stack's coordinates, lie in a sector that the reviewer marked."""
    hidden = np.zeros(len(points), bool)
    angles = sector_angles(scan, points) if scan.unreadable else hidden
    for sector in scan.unreadable:
        within = (angles - sector.start) % 360 <= ((sector.end - sector.start) % 360 or 360)
        hidden |= within & (points[:, 2] >= sector.bottom) & (points[:, 2] <= sector.top)
    return hidden


def unobserved(scan: CarotidScan, points: Floats) -> Mask:
    """Which points (n, 3) of the standard frame lie on or beside something that was not observed."""
    if scan.unobserved is None:
        return np.zeros(len(points), bool)
    from scipy.spatial import KDTree

    tree = KDTree(scan.unobserved)
    return np.isfinite(tree.query(np.nan_to_num(points, nan=1e6), distance_upper_bound=MARGIN)[0])


def on_unseen_saddle(scan: CarotidScan, points: Floats) -> Mask:
    """Which points (n, 3) in the stack lie between the CCA's last slice and a divider that was filled in."""
    heights = scan.outer.heights
    if not scan.has_eca or scan.unobserved is None or length(scan.unobserved).min() > NEAR_DIVIDER:
        return np.zeros(len(points), bool)
    below, above = heights[heights < 0].max(), heights[heights > 0].min()
    return (np.abs(points[:, 0]) < SADDLE) & (points[:, 2] > below) & (points[:, 2] < above)


def beside_lost_lumen(scan: CarotidScan, points: Floats, places: Ints) -> Mask:
    """Which wall points (n, 3) in the stack face the mouth of a branch whose lumen is occluded or untraced.

    The nearest lumen there is the other branch's, and the distance to it is no thickness.
    """
    assert scan.lumen is not None
    lumen, heights, lost = scan.lumen, points[:, 2], np.zeros(len(points), bool)
    for place, side in ((MAIN, 1), (SIDE, -1)):
        if not (lumen.index[0, lumen.heights > scan.outer.split, place] >= 0).any():
            ledge = _ledge(lumen, side, scan.mouth_top + 1)
            bottom = min(ledge[0] - LEDGE_MARGIN if ledge else 0, scan.mouth_top - MOUTH)
            lost |= (places == place) & (heights > bottom)
    if scan.has_eca:
        return lost
    if (lumen.index[0, :, SIDE] >= 0).any():  # the ECA's lumen runs out through the wall
        lost |= (places == SIDE) & (heights > scan.mouth_top - LONGEST_MOUTH)
    # A stated level need not be where the tracing leaves the ECA behind.
    if ledges := [found for stack in (scan.outer, lumen) if (found := eca_ledge(stack))]:
        bottom, top, reach = np.array(ledges).T
        within = (heights > bottom.min() - LEDGE_MARGIN) & (heights < top.max() + LEDGE_MARGIN / 2)
        lost |= within & (points[:, 0] < LEDGE_WIDTH - reach.max())
    return lost


def mouth_bottom(stack: Stack) -> float:
    """The height from which a boundary that takes in the ECA's mouth grows oblong toward it."""
    below = (stack.index[0, :, MAIN] >= 0) & (stack.heights < -MOUTH)
    heights, (wide, deep) = stack.heights[below], np.ptp(stack.rings[stack.index[0, below, MAIN]], axis=1).T
    return float(heights[wide - deep < OBLONG].max(initial=-2 * LONGEST_MOUTH))


def eca_ledge(stack: Stack) -> tuple[float, float, float] | None:
    """Where a tracing that followed the ECA's mouth suddenly leaves it; None in a smooth tube."""
    return _ledge(stack, -1, LONGEST_MOUTH)


def _ledge(stack: Stack, side: int, highest: float) -> tuple[float, float, float] | None:
    """The heights between which a boundary suddenly draws back from the `side` (±x), and its reach after."""
    traced = (stack.index[0] >= 0).any(1) & (stack.heights > -LONGEST_MOUTH) & (stack.heights < highest)
    heights, index = stack.heights[traced], stack.index[0, traced]
    reach = np.where(index >= 0, (side * stack.rings[index, :, 0]).max(2), -np.inf).max(1)
    falls = -np.diff(reach)
    steep = np.flatnonzero(falls > LEDGE * np.minimum(np.diff(heights), LEDGE_MARGIN))
    if falls[steep].sum() < LEDGE_WIDTH:
        return None
    return heights[steep[0]], heights[steep[-1] + 1], reach[steep[-1] + 1]
