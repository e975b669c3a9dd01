"""Another vessel whose wall is joined to the artery's: a vein, a side branch, the other limb of a hairpin.

Lumens stay apart where walls touch, so they say whose wall is whose.
"""

from dataclasses import replace

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.anatomy.sections import Outline, Sections, bridged
from carotidmap.core.arrays import Floats, Ints, Mask, length, unit

SMALLEST_VESSEL = 2.0
"""mm² of lumen. Anything smaller is a flaw of the segmentation."""
IN_A_ROW = (3, 10.0)
"""A vessel has so many sections within so many mm along it, or half that to the side."""
REACH = 2.5
"""mm along the axis. A wall closes over the end of its lumen within this."""
CLEARANCE = 1.0
"""mm. Wall is the artery's own only where its lumen is nearer than the other by this much."""
LEAST_SHARE = 0.35
"""Of an outline, what must be left for the rest to be filled in."""
FACING_AWAY = np.cos(np.radians(75))
"""Of one outline drawn round two lumens, a lumen's own wall is at least this far round from the other."""
GROOVE_LENGTH = 3.0
"""mm below the lumen's division from which a groove runs between the branches."""


def other_lumens(lumen: Fork) -> Ints:
    """The sections of a lumen that are large enough to be a vessel, but are not the artery."""
    others, heights = np.array(lumen.strangers, int), lumen.sections.centres[:, 2]
    beside = np.abs(heights[others, None] - heights[lumen.used]).min(1, initial=np.inf) < 0.25
    others = others[beside & (lumen.sections.areas[others] > SMALLEST_VESSEL)]
    steps = lumen.sections.centres[others, None] - lumen.sections.centres[others]
    return others[np.sum(length(steps * [2, 2, 1]) < IN_A_ROW[1], 1) >= IN_A_ROW[0]]


def holding(walls: Sections, centres: Floats, reach: float = REACH) -> Mask:
    """(C,) which sections surround one of the points (n, 3) that is within `reach` mm of their height."""
    wall, point = np.nonzero(np.abs(walls.centres[:, 2, None] - centres[:, 2]) < reach)
    held = np.zeros(len(walls), bool)
    held[wall[walls.depths(centres[point], wall) < 0]] = True
    return held


def without_neighbours(walls: Sections, lumens: Sections, own: Ints, others: Ints) -> Sections:
    """Wall sections less the parts that surround the lumens `others`, given the artery's `own` lumens."""
    if not len(others) or not len(own):
        return walls
    from scipy.spatial import KDTree

    joined = np.flatnonzero(holding(walls, lumens.centres[others]))
    mine, theirs = (KDTree(lumens.points[lumens.of_points(some)]) for some in (own, others))
    removed, added = [], []
    for number in joined.tolist():
        outline = walls.outline(number)
        kept = mine.query(outline.points)[0] + CLEARANCE < theirs.query(outline.points)[0]
        if not kept.all():
            removed.append(number)
            added += part_of(outline, kept)
    return walls.edited(removed, added)


def part_of(outline: Outline, kept: Mask) -> list[Outline]:
    """The outline with all but its `kept` points filled in as an arc; none if too little of it is left."""
    order = np.roll(np.arange(len(kept)), -int(kept.argmin()))
    runs = [run[kept[run]] for run in np.split(order, np.flatnonzero(~kept[order]))]
    runs = [run for run in runs if len(run) > 2]
    if not runs:
        return []
    whole = bridged([outline.part(run) for run in runs])
    own = sum(length(np.diff(outline.points[run], axis=0)).sum() for run in runs)
    return [whole] if own > LEAST_SHARE * length(np.diff(whole.points, axis=0)).sum() else []


def divided_by_lumens(walls: Sections, lumen: Fork, above: float) -> Sections:
    """Wall sections `above` a height that were drawn round both branches, each as one section a branch.

    Just below, such a wall spans the grooves between the branches, and there it is not observed either.
    """
    heights, centres = walls.centres[:, 2], lumen.sections.centres
    beside = [centres[arm[np.abs(heights[:, None] - centres[arm, 2]).argmin(1)]] for arm in lumen.arms]
    inside = np.all([walls.depths(each, np.arange(len(walls))) < 0 for each in beside], 0)
    if not (inside & (heights > above)).any():
        return walls
    shared, added = np.flatnonzero(inside & (heights > lumen.split - GROOVE_LENGTH)), []
    for number in shared.tolist():
        outline = walls.outline(number)
        first, second = (
            unit((outline.points - own[number])[:, :2]) @ unit((other - own)[number, :2]) < FACING_AWAY
            for own, other in (beside, beside[::-1])
        )
        if heights[number] > above:
            added += part_of(outline, first) + part_of(outline, second)
        else:
            added.append(replace(outline, filled=outline.filled | ~(first | second)))
    return walls.edited(shared, added)
