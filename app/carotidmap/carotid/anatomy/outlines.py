"""Several outlines of one vessel on one slice: rings or tubes that overlap, and a lumen split by a flap."""

from typing import Any

import numpy as np
from scipy import sparse

from carotidmap.carotid.anatomy.sections import BRIDGE_STEP, Outline, Sections
from carotidmap.core.arrays import Floats, Ints, length

OVERLAP = 0.02
"""mm by which two outlines must cross to be united."""
FLAP_WIDTH = 2.0
"""mm between the two channels of a divided lumen, at most."""
FLAP_CHANNEL = 0.12
"""The smaller channel is at least this share of the larger."""
FLAP_OVAL = 1.45
"""Longest over shortest width of both channels together. Two vessels side by side come to about 2."""
FLAP_NOTCH = 0.6
"""mm. A flap is a slit. Between two vessels, however flattened, the gap opens out by more than this."""
SLIT_ROUNDNESS, SLIT_AREA, SLIT_DEPTH = 0.75, 7.0, 1.0
"""A lumen less round than this, and over so many mm², is searched for a slit at least so many mm deep."""
GROOVES, FLAP_STEP = (-8.0, 1.0), 1.25
"""Heights between which a slit is the bifurcation's own groove, unless a flap lies within so many mm."""
OFF_OUTLINE = 0.25
"""mm from both channels at which the lumen's outline is the flap's root, and was not observed."""


def united(sections: Sections) -> Sections:
    """With the outlines that cross each other on a slice replaced by their union."""
    small, large = _close_pairs(sections, 0.0)
    if not len(small):
        return sections
    depths, starts = _depths_in(sections, small, large)
    crossing = (np.minimum.reduceat(depths, starts) < -OVERLAP) & (
        np.maximum.reduceat(depths, starts) > OVERLAP
    )
    if not crossing.any():
        return sections
    import shapely
    from scipy.sparse.csgraph import connected_components

    links = sparse.coo_array(
        (np.ones(crossing.sum()), (small[crossing], large[crossing])), (len(sections),) * 2
    )
    group = connected_components(links, directed=False)[1]
    removed, added = np.union1d(small[crossing], large[crossing]), []
    for number in np.unique(group[removed]):
        members = np.flatnonzero(group == number)
        union = shapely.union_all([shapely.make_valid(_polygon(sections, c)) for c in members.tolist()])
        largest = max(shapely.get_parts(shapely.get_parts(union)), key=lambda part: part.area)
        added.append(_outline(sections, members, largest))
    return sections.edited(removed, added)


def without_flaps(sections: Sections) -> Sections:
    """With each round lumen that a flap cuts into, or in two, replaced by the outline round all of it."""
    small, large = _close_pairs(sections, FLAP_WIDTH)
    alike = sections.areas[small] > FLAP_CHANNEL * sections.areas[large]
    slit = (4 * np.pi * sections.areas < SLIT_ROUNDNESS * sections.perimeters**2) & (
        sections.areas > SLIT_AREA
    )
    heights = sections.centres[:, 2]
    in_grooves = (heights >= GROOVES[0]) & (heights <= GROOVES[1])
    slits = np.flatnonzero(slit)
    removed: list[int] = []
    added = []
    for members in (*np.column_stack([small, large])[alike], *slits[heights[slits].argsort(), None]):
        runs_on = (np.abs(heights[removed] - heights[members[0]]) < FLAP_STEP).any()
        if set(members) & set(removed) or (len(members) == 1 and in_grooves[members[0]] and not runs_on):
            continue
        if outline := _round_flap(sections, members):
            added.append(outline)
            removed += members.tolist()
    return sections.edited(removed, added)


def _round_flap(sections: Sections, members: Ints) -> Outline | None:
    """The outline round one or two sections, if only a slit keeps them from being one round lumen."""
    points = np.concatenate([sections.points[sections.span(c), :2] for c in members])
    widths = np.ptp(points @ _DIRECTIONS, axis=0)
    if widths.max() > FLAP_OVAL * widths.min():
        return None
    import shapely

    parts = [shapely.make_valid(_polygon(sections, c)) for c in members]
    gap = parts[0].distance(parts[1]) if len(parts) > 1 else FLAP_WIDTH / 2
    hull = shapely.segmentize(shapely.MultiPoint(points).convex_hull, BRIDGE_STEP)
    outline = _outline(sections, members, hull)
    away = shapely.distance(shapely.union_all(parts), shapely.points(outline.points[:, :2]))
    depth = shapely.distance(hull.exterior, shapely.points(points)).max()
    if not 0 < gap < FLAP_WIDTH or away.max() > gap / 2 + FLAP_NOTCH or depth < SLIT_DEPTH:
        return None
    return Outline(outline.points, outline.normals, outline.filled | (away > OFF_OUTLINE))


_DIRECTIONS = np.array([f(np.linspace(0, np.pi, 12, endpoint=False)) for f in (np.cos, np.sin)])


def _close_pairs(sections: Sections, gap: float) -> tuple[Ints, Ints]:
    """Outlines on one slice whose bounding circles come within `gap` mm."""
    small, large = sections.neighbours()
    if not len(small):
        return small, large
    centres = sections.centres[:, :2]
    spokes = length(sections.points[:, :2] - np.repeat(centres, np.diff(sections.starts), 0))
    radii = np.maximum.reduceat(spokes, sections.starts[:-1])
    close = length(centres[small] - centres[large]) < radii[small] + radii[large] + gap
    return small[close], large[close]


def _depths_in(sections: Sections, polygons: Ints, others: Ints) -> tuple[Floats, Ints]:
    """Signed distance of every point of each polygon from its other, and where each polygon's begin."""
    counts = np.diff(sections.starts)[polygons]
    starts = np.cumsum(counts) - counts
    points = np.arange(counts.sum()) + np.repeat(sections.starts[polygons] - starts, counts)
    return sections.depths(sections.points[points], np.repeat(others, counts)), starts


def _polygon(sections: Sections, number: int) -> Any:
    import shapely

    return shapely.Polygon(sections.points[sections.span(number), :2])


def _outline(sections: Sections, members: Ints, polygon: Any) -> Outline:
    """A shapely polygon made of some sections. Each point takes the rest from the nearest point of those."""
    parts = [sections.outline(c) for c in members]
    points, normals, filled = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("points", "normals", "filled")
    )
    flat = np.asarray(polygon.exterior.coords)[:-1]
    nearest = length(flat[:, None] - points[:, :2]).argmin(1)
    return Outline(np.column_stack([flat, points[nearest, 2]]), normals[nearest], filled[nearest])
