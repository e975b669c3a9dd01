"""Closed cross-sections of a boundary: traced contours as they are, or a mesh cut by parallel planes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, kernel, length
from carotidmap.core.tracing import Mesh

LARGEST_HOLE = 0.45
"""An open section is closed if its gaps come to no more than this share of its length, and else dropped."""
SMALL_HOLE = 1.0
"""mm. Across a narrower gap, such as a lost triangle, the surface is as good as observed."""
BRIDGE_STEP = 0.3
"""mm between the points that are filled in across a gap."""
SAME_SLICE = 0.12
"""mm. Sections nearer than this in height are side by side, not one above the other."""


@dataclass(frozen=True, eq=False)
class Outline:
    """One polygon."""

    points: Floats  # (n, 3)
    normals: Floats  # (n, 3) of the mesh along the side that each point begins; zero where there is none
    filled: Mask  # (n,) points that bridge a gap

    def part(self, at: Ints) -> "Outline":
        return Outline(self.points[at], self.normals[at], self.filled[at])


@dataclass(frozen=True, eq=False)
class Sections:
    """C polygons, roughly across z."""

    points: Floats  # (P, 3), polygon after polygon
    starts: Ints  # (C + 1,)
    normals: Floats | None = None  # (P, 3) of the mesh along the side that each point begins
    mended: Mask | None = None  # (C,) closed across a gap, however small
    filled: Mask | None = None  # (P,) points that bridge a gap, and so were not observed

    def __len__(self) -> int:
        return len(self.starts) - 1

    def span(self, polygon: int) -> slice:
        return slice(self.starts[polygon], self.starts[polygon + 1])

    def outline(self, polygon: int) -> Outline:
        at = self.span(polygon)
        points = self.points[at]
        normals = np.zeros_like(points) if self.normals is None else self.normals[at]
        return Outline(
            points, normals, np.zeros(len(points), bool) if self.filled is None else self.filled[at]
        )

    def of_points(self, chosen: Mask | Ints) -> Mask:
        """(P,) the points of some polygons."""
        polygons = np.zeros(len(self), bool)
        polygons[chosen] = True
        return np.repeat(polygons, np.diff(self.starts))

    def edited(self, removed: Sequence[int] | Ints, added: Sequence[Outline]) -> "Sections":
        """Without some polygons, and with others after the rest."""
        if not len(removed) and not added:
            return self
        kept = np.ones(len(self), bool)
        kept[np.asarray(removed, int)] = False
        at = self.of_points(kept)
        filled = np.zeros(len(at), bool) if self.filled is None else self.filled
        mended = np.zeros(len(self), bool) if self.mended is None else self.mended
        return Sections(
            np.concatenate([self.points[at], *(each.points for each in added)]),
            np.cumsum([0, *np.diff(self.starts)[kept], *(len(each.points) for each in added)]),
            None if self.normals is None else np.concatenate([self.normals[at], *(o.normals for o in added)]),
            np.append(mended[kept], [each.filled.any() for each in added]).astype(bool),
            np.concatenate([filled[at], *(each.filled for each in added)]),
        )

    def neighbours(self) -> tuple[Ints, Ints]:
        """Every pair of polygons on one slice, the smaller first."""
        height, rank = self.centres[:, 2], self.areas.argsort().argsort()
        smaller, larger = np.nonzero((np.abs(height[:, None] - height) < SAME_SLICE) & (rank[:, None] < rank))
        return smaller, larger

    def total(self, values: Floats) -> Floats:
        """Sum values for each point (P, ...) over each polygon."""
        return np.add.reduceat(values, self.starts[:-1]) if len(values) else values

    @cached_property
    def following(self) -> Floats:
        """(P, 3) the next point round each polygon."""
        index = np.arange(1, len(self.points) + 1)
        index[self.starts[1:] - 1] = self.starts[:-1]
        return self.points.take(index, 0)

    @cached_property
    def sides(self) -> Floats:
        """(P,) length of the side that each point begins."""
        return length(self.following - self.points)

    @cached_property
    def _measures(self) -> tuple[Floats, Floats, Floats]:
        return _measure(np.ascontiguousarray(self.points, float), np.ascontiguousarray(self.starts, np.int64))

    @property
    def spans(self) -> Floats:
        """(C, 3) normal to each polygon, and twice as long as its area."""
        return self._measures[0]

    @cached_property
    def areas(self) -> Floats:
        return np.abs(self.spans[:, 2]) / 2

    @property
    def perimeters(self) -> Floats:
        return self._measures[1]

    @property
    def centres(self) -> Floats:
        """(C, 3) centroid of each polygon's area, at the mean height of its outline."""
        return self._measures[2]

    def depths(self, points: Floats, polygons: Ints) -> Floats:
        """In-plane signed distance (negative inside) of each point (n, 2 or 3) from its own polygon (n,)."""
        return _depths(
            self.points, self.starts, np.ascontiguousarray(points[:, :2]), np.ascontiguousarray(polygons)
        )


@kernel
def _measure(points: Floats, starts: Ints) -> tuple[Floats, Floats, Floats]:
    """The `spans`, `perimeters` and `centres` of polygons."""
    count = len(starts) - 1
    spans, perimeters, centres = np.zeros((count, 3)), np.zeros(count), np.zeros((count, 3))
    for c in range(count):
        for k in range(starts[c], starts[c + 1]):
            after = k + 1 if k + 1 < starts[c + 1] else starts[c]
            ax, ay, az = points[k, 0], points[k, 1], points[k, 2]
            bx, by, bz = points[after, 0], points[after, 1], points[after, 2]
            cross, side = ax * by - ay * bx, np.sqrt((bx - ax) ** 2 + (by - ay) ** 2 + (bz - az) ** 2)
            spans[c, 0] += ay * bz - az * by
            spans[c, 1] += az * bx - ax * bz
            spans[c, 2] += cross
            perimeters[c] += side
            centres[c, 0] += (ax + bx) * cross
            centres[c, 1] += (ay + by) * cross
            centres[c, 2] += (az + bz) * side
        perimeters[c] += 1e-12
        for d in range(2):
            centres[c, d] /= 3 * (spans[c, 2] if spans[c, 2] else 1.0)
        centres[c, 2] /= 2 * perimeters[c]
    return spans, perimeters, centres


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
    faces = mesh.faces if mesh.filling is None else np.concatenate([mesh.faces, mesh.filling])
    ends = _segments(np.ascontiguousarray(faces, np.int64), np.searchsorted(heights, vertices[:, 2], "right"))
    keys = (ends[:, 0] * len(vertices) + ends[:, 1]) * len(vertices) + ends[:, 2]
    walk, starts, closed = _chains(keys, np.argsort(keys))
    plane, lower, upper, face = ends[walk].T
    below, step = vertices[lower], vertices[upper] - vertices[lower]
    points = below + step * ((heights[plane] - below[:, 2]) / step[:, 2])[:, None]
    corners = vertices[faces[face]]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    every = Outline(points, normals, face >= len(mesh.faces))
    sizes = np.diff(starts)
    whole = closed & (sizes > 2)
    pieces: dict[int, list[Ints]] = {}
    for c in np.flatnonzero(~closed):
        pieces.setdefault(plane[starts[c]], []).append(np.arange(starts[c], starts[c + 1]))
    kept = every.part(np.flatnonzero(np.repeat(whole, sizes)))
    sound = Sections(kept.points, np.cumsum([0, *sizes[whole]]), kept.normals, None, kept.filled)
    mended = [outline for some in pieces.values() for outline in _mend(some, every)]
    return replace(sound.edited([], mended), mended=np.arange(len(sound) + len(mended)) >= len(sound))


def _mend(pieces: list[Ints], every: Outline) -> list[Outline]:
    """Close one plane's open chains into polygons, longest first, bridging to the nearest loose end."""

    def extent(chain: Ints) -> float:
        return float(length(np.diff(points[chain], axis=0)).sum())

    outlines, points = [], every.points
    pieces = sorted(pieces, key=extent)
    while pieces:
        runs, gaps = [pieces.pop()], 0.0
        while True:
            loose = [runs[0][0]] + [end for piece in pieces for end in (piece[0], piece[-1])]
            apart = length(points[loose] - points[runs[-1][-1]])
            best = int(apart.argmin())
            gaps += apart[best]
            if best == 0:
                break
            piece = pieces.pop((best - 1) // 2)
            runs.append(piece if best % 2 else piece[::-1])
        if sum(map(len, runs)) > 2 and gaps < LARGEST_HOLE * sum(map(extent, runs)):
            outlines.append(bridged([every.part(run) for run in runs]))
    return outlines


def bridged(runs: Sequence[Outline]) -> Outline:
    """Open runs of one polygon, in order, joined by arcs that carry on the vessel's curve."""
    centre = _circle_centre(np.concatenate([run.points for run in runs]))
    swept = sum(np.cross(r.points[:-1] - centre, r.points[1:] - centre)[:, 2].sum() for r in runs)
    parts = []
    for run, following in zip(runs, [*runs[1:], runs[0]], strict=True):
        parts.append(run)
        start, end = run.points[-1], following.points[0]
        if (gap := float(length(end - start))) > SMALL_HOLE:
            first, last = (complex(*(point - centre)[:2]) for point in (start, end))
            turn = np.angle(last / first)
            if turn * swept < 0 and abs(turn) > np.pi / 2:  # over half of the ring is missing
                turn += 2 * np.pi * np.sign(swept)
            share = np.linspace(0, 1, int(max(gap, abs(turn * first)) / BRIDGE_STEP) + 2)[1:-1]
            way = np.exp(1j * (np.angle(first) + turn * share))
            curve = way * (abs(first) + share * (abs(last) - abs(first)))
            points = np.column_stack([centre[0] + curve.real, centre[1] + curve.imag, start[2] + 0 * share])
            parts.append(Outline(points, np.zeros_like(points), np.ones(len(points), bool)))
    return Outline(
        *(np.concatenate([getattr(p, name) for p in parts]) for name in ("points", "normals", "filled"))
    )


def _circle_centre(points: Floats) -> Floats:
    """(3,) of the circle that best fits points (n, 3) on one slice."""
    middle = points.mean(0)
    offsets = points[:, :2] - middle[:2]
    design = np.column_stack([2 * offsets, np.ones(len(points))])
    return middle + np.append(np.linalg.lstsq(design, np.sum(offsets**2, 1), rcond=None)[0][:2], 0)
