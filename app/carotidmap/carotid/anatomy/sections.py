"""Closed cross-sections of a boundary: traced contours as they are, or a mesh cut by parallel planes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, kernel, length
from carotidmap.core.tracing import Mesh

LARGEST_HOLE = 0.2
"""An open section is closed if its gap is no more than this share of its length, and else dropped."""


@dataclass(frozen=True, eq=False)
class Sections:
    """C polygons, roughly across z."""

    points: Floats  # (P, 3), polygon after polygon
    starts: Ints  # (C + 1,)
    normals: Floats | None = None  # (P, 3) of the mesh along the side that each point begins
    mended: Mask | None = None  # (C,) closed across a hole in the mesh
    names: tuple[str, ...] = ()  # the branch that the file gives each

    def total(self, values: Floats) -> Floats:
        """Sum values for each point (P, ...) over each polygon."""
        return np.add.reduceat(values, self.starts[:-1]) if len(values) else values

    @cached_property
    def following(self) -> Floats:
        """(P, 3) the next point round each polygon."""
        index = np.arange(1, len(self.points) + 1)
        index[self.starts[1:] - 1] = self.starts[:-1]
        return self.points[index]

    @cached_property
    def sides(self) -> Floats:
        """(P,) length of the side that each point begins."""
        return length(self.following - self.points)

    @cached_property
    def _cross(self) -> Floats:
        return self.points[:, 0] * self.following[:, 1] - self.points[:, 1] * self.following[:, 0]

    @cached_property
    def areas(self) -> Floats:
        return np.abs(self.total(self._cross)) / 2

    @cached_property
    def perimeters(self) -> Floats:
        return self.total(self.sides) + 1e-12

    @cached_property
    def centres(self) -> Floats:
        """(C, 3) centroid of each polygon's area, at the mean height of its outline."""
        middles = (self.points + self.following) / 2
        area = self.total(self._cross)
        centre = self.total(middles[:, :2] * self._cross[:, None]) / 1.5 / np.where(area, area, 1)[:, None]
        return np.column_stack([centre, self.total(middles[:, 2] * self.sides) / self.perimeters])

    def depths(self, points: Floats, polygons: Ints) -> Floats:
        """In-plane signed distance (negative inside) of each point (n, 2 or 3) from its own polygon (n,)."""
        return _depths(
            self.points, self.starts, np.ascontiguousarray(points[:, :2]), np.ascontiguousarray(polygons)
        )


@kernel
def _depths(outline: Floats, starts: Ints, points: Floats, polygons: Ints) -> Floats:
    out = np.empty(len(points))
    for n in range(len(points)):
        best, inside = np.inf, False
        before = starts[polygons[n] + 1] - 1
        for k in range(starts[polygons[n]], starts[polygons[n] + 1]):
            ex, ey = outline[k, 0] - outline[before, 0], outline[k, 1] - outline[before, 1]
            dx, dy = points[n, 0] - outline[before, 0], points[n, 1] - outline[before, 1]
            t = min(max((dx * ex + dy * ey) / (ex * ex + ey * ey + 1e-20), 0.0), 1.0)
            best = min(best, (dx - t * ex) ** 2 + (dy - t * ey) ** 2)
            if (outline[before, 1] <= points[n, 1]) != (outline[k, 1] <= points[n, 1]) and dx < ex * dy / ey:
                inside = not inside
            before = k
        out[n] = -np.sqrt(best) if inside else np.sqrt(best)
    return out


@kernel
def _segments(faces: Ints, bands: Ints) -> Ints:
    """Two rows for each triangle that a plane cuts: plane, the cut edge's lower and upper vertex, face.

    `bands` counts the planes at or below each vertex.
    """
    count = 0
    for f in range(len(faces)):
        a, b, c = bands[faces[f, 0]], bands[faces[f, 1]], bands[faces[f, 2]]
        count += 2 * (max(a, b, c) - min(a, b, c))
    out = np.empty((count, 4), np.int64)
    count = 0
    for f in range(len(faces)):
        a, b, c = bands[faces[f, 0]], bands[faces[f, 1]], bands[faces[f, 2]]
        for plane in range(min(a, b, c), max(a, b, c)):
            for k in range(3):
                one, other = faces[f, k - 1], faces[f, k]
                if (bands[one] <= plane) != (bands[other] <= plane):
                    lower = one if bands[one] <= plane else other
                    out[count, 0], out[count, 1], out[count, 2], out[count, 3] = (
                        plane,
                        lower,
                        one + other - lower,
                        f,
                    )
                    count += 1
    return out


@kernel
def _chains(keys: Ints, order: Ints) -> tuple[Ints, Ints, Mask]:
    """Join segments whose ends (2k and 2k + 1) share a key, whichever way their triangles are wound.

    Returns the ends in walking order, where each chain starts among them, and which chains are closed.
    """
    partner = np.full(len(keys), -1, np.int64)
    for k in range(len(keys) - 1):
        if keys[order[k]] == keys[order[k + 1]] and partner[order[k]] < 0:
            partner[order[k]], partner[order[k + 1]] = order[k + 1], order[k]
    walk, starts = np.empty(len(keys), np.int64), np.zeros(len(keys) + 1, np.int64)
    closed, done = np.zeros(len(keys), np.bool_), np.zeros(len(keys) // 2, np.bool_)
    size = count = 0
    for loops in (False, True):
        for end in range(len(keys)):
            if done[end // 2] or not (loops or partner[end] < 0):
                continue
            while end >= 0 and not done[end // 2]:
                done[end // 2], walk[size] = True, end
                size, end = size + 1, partner[end ^ 1]
            if not loops:
                walk[size] = walk[size - 1] ^ 1
                size += 1
            closed[count], starts[count + 1] = loops, size
            count += 1
    return walk[:size], starts[: count + 1], closed[:count]


def cut(mesh: Mesh, vertices: Floats, heights: Floats) -> Sections:
    """Sections of a mesh, whose `vertices` are given in the cutting frame, by the planes z = `heights`."""
    ends = _segments(
        np.ascontiguousarray(mesh.faces, np.int64), np.searchsorted(heights, vertices[:, 2], "right")
    )
    keys = (ends[:, 0] * len(vertices) + ends[:, 1]) * len(vertices) + ends[:, 2]
    walk, starts, closed = _chains(keys, np.argsort(keys))
    plane, lower, upper, face = ends[walk].T
    below, step = vertices[lower], vertices[upper] - vertices[lower]
    points = below + step * ((heights[plane] - below[:, 2]) / step[:, 2])[:, None]
    corners = vertices[mesh.faces[face]]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    chains = [np.arange(starts[c], starts[c + 1]) for c in range(len(closed))]
    whole = [chain for chain, loop in zip(chains, closed, strict=True) if loop and len(chain) > 2]
    pieces: dict[int, list[Ints]] = {}
    for c in np.flatnonzero(~closed):
        pieces.setdefault(plane[starts[c]], []).append(chains[c])
    mended = [polygon for some in pieces.values() for polygon in _mend(some, points)]
    order = np.concatenate([np.zeros(0, int), *whole, *mended])
    starts = np.cumsum([0, *map(len, whole + mended)])
    return Sections(points[order], starts, normals[order], np.arange(len(starts) - 1) >= len(whole))


def _mend(pieces: list[Ints], points: Floats) -> list[Ints]:
    """Close one plane's open chains into polygons, longest first, bridging to the nearest loose end."""

    def extent(chain: Ints) -> float:
        return float(np.linalg.norm(np.diff(points[chain], axis=0), axis=1).sum())

    polygons = []
    pieces = sorted(pieces, key=extent)
    while pieces:
        chain, bridged = pieces.pop(), 0.0
        while True:
            loose = [chain[0]] + [end for piece in pieces for end in (piece[0], piece[-1])]
            gaps = np.linalg.norm(points[loose] - points[chain[-1]], axis=1)
            best = int(gaps.argmin())
            bridged += gaps[best]
            if best == 0 or gaps[best] > 2:
                break
            piece = pieces.pop((best - 1) // 2)
            chain = np.concatenate([chain, piece if best % 2 else piece[::-1]])
        if best == 0 and len(chain) > 2 and bridged < LARGEST_HOLE * extent(chain):
            polygons.append(chain)
    return polygons
