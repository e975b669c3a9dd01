"""Named parts of the map, kept as outlines so that they carry to another study or landmark spacing."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Mask, length
from carotidmap.core.errors import InputError
from carotidmap.core.template import Template

Outline = tuple[tuple[float, float], ...]

DECIMALS = 4
MOST_CORNERS = 20_000
EDGE_MARGIN = 0.9
"""Landmark spacings by which an outline passes the edge of the map, to hold a finer map's last column."""


@dataclass(frozen=True)
class Region:
    """A named part of the flat map. A point belongs to it if an odd number of its outlines surround it.

    Args:
        name: What the tables call it.
        outlines: Closed polygons, each a sequence of (r, s) corners as they are read off the flat map.
        template: The kind of map that it was drawn on.
        widths: How far that map reached either side of r = 0 (L_ECA and L_ICA). On a wider or narrower map
            the region keeps its share of the way round. Left empty, r is taken as it stands.
    """

    name: str
    outlines: tuple[Outline, ...]
    template: str = "carotid"
    widths: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError("a region needs a name")
        try:
            outlines = tuple(tuple((float(r), float(s)) for r, s in outline) for outline in self.outlines)
            widths = tuple(map(float, self.widths))
        except (TypeError, ValueError):
            outlines = widths = ()
        if not outlines or any(len(each) < 3 or not np.isfinite(each).all() for each in outlines):
            raise InputError(f"the region {self.name} needs outlines, each of three or more [r, s] corners")
        if sum(map(len, outlines)) > MOST_CORNERS:
            raise InputError(f"the region {self.name} has more than {MOST_CORNERS:,} corners")
        if len(widths) not in (0, 2) or not all(0 < width < np.inf for width in widths):
            raise InputError(f"the widths of the region {self.name} must be two positive numbers")
        for field, value in {"name": self.name.strip(), "outlines": outlines, "widths": widths}.items():
            object.__setattr__(self, field, value)

    @classmethod
    def from_mask(cls, name: str, mask: Mask, template: Template) -> "Region":
        """The region of some landmarks (N,) of a template, such as a cluster or a learned region."""
        mask = np.asarray(mask, bool)
        if mask.shape != (len(template.points),) or not mask.any():
            raise InputError(f"the region {name} must mark some of the {len(template.points):,} landmarks")
        widths = tuple(round(width, DECIMALS) for width in template.widths)
        return cls(name, _outlines(template.flat, mask), template.name, widths)

    def mask(self, template: Template) -> Mask:
        """(N,) the landmarks of a template that lie in the region."""
        if template.name != self.template:
            raise InputError(f"the region {self.name} is of a {self.template} map, not a {template.name} map")
        r, s = template.flat.T
        if self.widths and template.widths:
            r = r * np.where(r < 0, *np.divide(self.widths, template.widths))
        inside = np.zeros(len(r), bool)
        for outline in self.outlines:
            for (r0, s0), (r1, s1) in zip(outline, outline[1:] + outline[:1], strict=True):
                if s0 != s1:
                    inside ^= ((s0 > s) != (s1 > s)) & (r < r0 + (s - s0) * (r1 - r0) / (s1 - s0))
        return inside


def _outlines(flat: Floats, mask: Mask) -> tuple[Outline, ...]:
    """Polygons between the marked points (N, 2) and their unmarked neighbours, by marching triangles."""
    from scipy.spatial import Delaunay, KDTree

    frame = flat.mean(0) + 10 * np.ptp(flat, axis=0).max() * np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
    points, marked = np.vstack([flat, frame]), np.append(mask, [False] * len(frame))
    triangles = Delaunay(points).simplices  # anticlockwise
    following = {}  # from each side that an outline crosses to the next; a side is (marked, unmarked)
    for corners in triangles[np.ptp(marked[triangles].astype(int), axis=1) > 0].tolist():
        sides = list(zip(corners, corners[1:] + corners[:1], strict=True))
        (leaving,) = ((a, b) for a, b in sides if marked[a] and not marked[b])
        (following[leaving],) = ((b, a) for a, b in sides if marked[b] and not marked[a])
    spacing, outlines = KDTree(flat).query(flat, [2])[0], []
    while following:
        crossed = [next(iter(following))]
        while (side := following.pop(crossed[-1])) != crossed[0]:
            crossed.append(side)
        inner, outer = np.transpose(crossed)
        span = points[outer] - points[inner]
        corners = points[inner] + span * np.minimum(0.5, EDGE_MARGIN * spacing[inner] / length(span)[:, None])
        outlines.append(tuple(map(tuple, _turning(corners).round(DECIMALS).tolist())))
    return tuple(outlines)


def _turning(corners: Floats) -> Floats:
    """A polygon (n, 2) without the corners at which it runs straight on."""
    before, after = corners - np.roll(corners, 1, 0), np.roll(corners, -1, 0) - corners
    turn = before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]
    return corners[np.abs(turn) > 1e-6 * length(before) * length(after)]
