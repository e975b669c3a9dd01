"""Where a scan has no value: what was not observed, and what a reviewer marked unreadable."""

import numpy as np

from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan
from carotidmap.carotid.signed_distance import levels_of
from carotidmap.core.arrays import Floats, Ints, Mask

MARGIN = 0.55
"""mm round each point that was not observed: a little more than they lie apart."""
CENTRE_SWING = 8.0
"""mm below the bifurcation over which the centre of a sector's angles passes from the CCA to the ICA."""
MOUTH = 4.0
"""mm below the bifurcation that a branch's mouth takes up at least."""
LONGEST_MOUTH = 12.0
LEDGE = 1.0
"""mm sideways for each mm along. A lumen that draws back faster has been cut off, not narrowed."""
LEDGE_MARGIN = 1.8
"""mm below such a ledge from which thickness lines may slant up to it."""
LEDGE_WIDTH = 1.0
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


def beside_lost_lumen(scan: CarotidScan, heights: Floats, places: Ints) -> Mask:
    """Which points of the wall face the mouth of a branch whose lumen is occluded or was not traced.

    The nearest lumen there is the other branch's, and the distance to it is no thickness.
    """
    assert scan.lumen is not None
    lumen, lost = scan.lumen, np.zeros(len(heights), bool)
    if not scan.has_eca and (lumen.index[0, :, SIDE] >= 0).any():  # the ECA's lumen runs out through the wall
        lost |= (places == SIDE) & (heights > scan.mouth_top - LONGEST_MOUTH)
    for place, side in ((MAIN, 1), (SIDE, -1)):
        levels = levels_of(lumen, place)
        if (levels & (lumen.heights > scan.outer.split) & (lumen.index[0, :, place] >= 0)).any():
            continue
        near = np.flatnonzero(
            (lumen.heights > -LONGEST_MOUTH) & (lumen.heights < 1) & (lumen.index[0] >= 0).any(1)
        )
        index = lumen.index[0, near]
        reach = np.where(index >= 0, (side * lumen.rings[index, :, 0]).max(2), -np.inf).max(1)
        falls = -np.diff(reach)
        steep = falls > LEDGE * np.minimum(np.diff(lumen.heights[near]), 1.5)
        ledge = lumen.heights[near[steep.argmax()]] - LEDGE_MARGIN if falls[steep].sum() > LEDGE_WIDTH else 0
        lost |= (places == place) & (heights > min(ledge, scan.mouth_top - MOUTH))
    return lost
