"""Geometry of rings: closed, evenly spaced, anticlockwise contours of RING_POINTS points."""

import numpy as np

from carotidmap.carotid.scan import RING_POINTS
from carotidmap.core.arrays import Floats, Ints, kernel

BLOCK = 8
INDEX_BITS = 127
"""A mask that holds the index of any vertex."""
CLOSE = 0.4
"""mm. Within this the nearest normal says which side a point is on. Further off, a kink would mislead it."""


@kernel
def _squared(ring: Floats, k: int, x: np.float32, y: np.float32) -> np.float32:
    """The squared distance to a ring's vertex. Through `flat`, a loop over vertices takes many at once."""
    dx, dy = ring.flat[2 * k] - x, ring.flat[2 * k + 1] - y
    return dx * dx + dy * dy


@kernel
def _nearest_vertex(ring: Floats, x: np.float32, y: np.float32, hint: int) -> int:
    """Walk downhill from `hint`; unless that ends close by, search the whole ring."""
    vertex, closest = hint, _squared(ring, hint, x, y)
    for way in (1, -1):
        while closest < (3 * CLOSE) ** 2:
            k = vertex + way if 0 <= vertex + way < RING_POINTS else RING_POINTS - 1 - vertex
            squared = _squared(ring, k, x, y)
            if not squared < closest:
                break
            vertex, closest = k, squared
    if closest < CLOSE**2:
        return vertex
    least = np.int32(2**31 - 1)
    for k in range(RING_POINTS):  # positive floats sort as their bits do, and the lowest bits carry the index
        least = min(least, np.int32(np.float32(_squared(ring, k, x, y)).view(np.int32) & ~INDEX_BITS | k))
    return int(least & INDEX_BITS)


@kernel
def _encloses(ring: Floats, x: np.float32, y: np.float32) -> bool:
    """By the edges that cross a ray along +x."""
    crossings = _crosses(ring, RING_POINTS - 1, 0, x, y)
    for k in range(RING_POINTS - 1):
        crossings ^= _crosses(ring, k, k + 1, x, y)
    return crossings


@kernel
def _crosses(ring: Floats, start: int, end: int, x: np.float32, y: np.float32) -> bool:
    ax, ay = ring.flat[2 * start] - x, ring.flat[2 * start + 1] - y
    bx, by = ring.flat[2 * end] - x, ring.flat[2 * end + 1] - y
    return ((ay <= 0) != (by <= 0)) & ((ax * by > ay * bx) == (ay <= 0))


@kernel
def nearest(ring: Floats, x: float, y: float, hint: float) -> tuple[float, float, float, float]:
    """Signed distance to a float32 ring (negative inside), its gradient, and the nearest point's index.

    `hint` is a guess at that index, such as the last point's.
    """
    x32, y32 = np.float32(x), np.float32(y)
    vertex = _nearest_vertex(ring, x32, y32, min(int(hint), RING_POINTS - 1))
    best, segment, along = np.inf, 0, 0.0
    for k in (vertex - 1 if vertex else RING_POINTS - 1, vertex):
        after = k + 1 if k + 1 < RING_POINTS else 0
        ex, ey = ring[after, 0] - ring[k, 0], ring[after, 1] - ring[k, 1]
        dx, dy = x - ring[k, 0], y - ring[k, 1]
        t = min(max((dx * ex + dy * ey) / (ex * ex + ey * ey + 1e-20), 0.0), 1.0)
        if (dx - t * ex) ** 2 + (dy - t * ey) ** 2 < best:
            best, segment, along = (dx - t * ex) ** 2 + (dy - t * ey) ** 2, k, t
    before, after, beyond = segment - 1, (segment + 1) % RING_POINTS, (segment + 2) % RING_POINTS
    dx = x - ((1 - along) * ring[segment, 0] + along * ring[after, 0])
    dy = y - ((1 - along) * ring[segment, 1] + along * ring[after, 1])
    distance = np.sqrt(best)
    if distance > CLOSE:
        distance = -distance if _encloses(ring, x32, y32) else distance
        return distance, dx / distance, dy / distance, segment + along
    # The normal is blended between the segment's ends, so it is continuous and is right at a corner.
    nx = (1 - along) * (ring[after, 1] - ring[before, 1]) + along * (ring[beyond, 1] - ring[segment, 1])
    ny = (1 - along) * (ring[before, 0] - ring[after, 0]) + along * (ring[segment, 0] - ring[beyond, 0])
    length = np.sqrt(nx * nx + ny * ny) + 1e-20
    return distance if dx * nx + dy * ny >= 0 else -distance, nx / length, ny / length, segment + along


@kernel
def nearest_all(ring: Floats, points: Floats) -> Floats:
    """(n, 2) signed distance and nearest index for each of points (n, 2), float64."""
    out = np.empty((len(points), 2))
    for n in range(len(points)):
        out[n, 0], _, _, out[n, 1] = nearest(ring, points[n, 0], points[n, 1], 0.0)
    return out


@kernel
def arc(polygon: Floats, start: float, span: float, count: int) -> Floats:
    """`count` points evenly along a closed float64 polygon (P, C), from index `start` over `span` indices.

    Both ends are included. Indices may be fractional, and a negative span runs backwards. Length is
    measured in the first two coordinates.
    """
    size = len(polygon)
    lengths = np.zeros(3 * size + 1)  # three laps, of which `start` lies in the second
    for a in range(size):
        b = a + 1 if a + 1 < size else 0
        step = np.sqrt((polygon[b, 0] - polygon[a, 0]) ** 2 + (polygon[b, 1] - polygon[a, 1]) ** 2)
        lengths[a + 1] = lengths[a] + step
    for k in range(size, 3 * size + 1):
        lengths[k] = lengths[k - size] + lengths[size]
    first = start % size + size
    k, j = min(int(first), 3 * size - 1), min(int(first + span), 3 * size - 1)
    begin = lengths[k] + (first - k) * (lengths[k + 1] - lengths[k])
    end = lengths[j] + (first + span - j) * (lengths[j + 1] - lengths[j])
    out = np.empty((count, polygon.shape[1]))
    for n in range(count):
        target = begin + (end - begin) * n / (count - 1)
        while k < 3 * size - 1 and lengths[k + 1] < target:
            k += 1
        while k > 0 and lengths[k] > target:
            k -= 1
        t = (target - lengths[k]) / max(lengths[k + 1] - lengths[k], 1e-20)
        a, b = k % size, (k + 1) % size
        for c in range(polygon.shape[1]):
            out[n, c] = (1 - t) * polygon[a, c] + t * polygon[b, c]
    return out


@kernel
def crossing(polygon: Floats, axis: int, at: float, toward: float) -> float:
    """Index where a polygon crosses the line `axis` = `at`, furthest along the other axis `toward` ±1."""
    best, found = -np.inf, 0.0
    for k in range(len(polygon)):
        after = k + 1 if k + 1 < len(polygon) else 0
        if (polygon[k, axis] <= at) != (polygon[after, axis] <= at):
            t = (at - polygon[k, axis]) / (polygon[after, axis] - polygon[k, axis])
            reach = toward * ((1 - t) * polygon[k, 1 - axis] + t * polygon[after, 1 - axis])
            if reach > best:
                best, found = reach, k + t
    return found


@kernel
def to_rings(points: Floats, bounds: Ints) -> Floats:
    """Rings (C, RING_POINTS, ...) of the polygons points[a:b], each starting due +x of its centroid."""
    out = np.empty((len(bounds), RING_POINTS, points.shape[1]))
    for c in range(len(bounds)):
        polygon = points[bounds[c, 0] : bounds[c, 1]]
        area = moment = 0.0
        for k in range(len(polygon)):
            cross = polygon[k - 1, 0] * polygon[k, 1] - polygon[k, 0] * polygon[k - 1, 1]
            area += cross
            moment += cross * (polygon[k - 1, 1] + polygon[k, 1])
        start = crossing(polygon, 1, moment / (3 * area), 1.0)
        ring = arc(polygon, start, len(polygon) * (1.0 if area > 0 else -1.0), RING_POINTS + 1)
        for k in range(RING_POINTS):
            for d in range(points.shape[1]):
                out[c, k, d] = ring[k, d]
    return out


def as_ring(polygon: Floats) -> Floats:
    """One polygon (P, 2) as a float32 ring."""
    return to_rings(np.ascontiguousarray(polygon, float), np.array([[0, len(polygon)]]))[0].astype(np.float32)


def point_at(ring: Floats, index: Floats) -> Floats:
    """Values (n, C) of anything given round a ring (RING_POINTS, C), at fractional indices (n,)."""
    lower = np.floor(index).astype(int)
    fraction = (index - lower)[:, None]
    return (1 - fraction) * ring[lower % RING_POINTS] + fraction * ring[(lower + 1) % RING_POINTS]


@kernel
def _onward(steps: float) -> float:
    """`steps % RING_POINTS`, which for floats is a slow call."""
    return steps - RING_POINTS * np.floor(steps / RING_POINTS)


@kernel
def _point(ring: Floats, index: float) -> tuple[float, float]:
    """x and y at an index that is fractional and not negative."""
    k, after, t = int(index) % RING_POINTS, (int(index) + 1) % RING_POINTS, index - int(index)
    return (1 - t) * ring[k, 0] + t * ring[after, 0], (1 - t) * ring[k, 1] + t * ring[after, 1]


@kernel
def match(first: Floats, second: Floats) -> Floats:
    """The point of ring `second` (RING_POINTS, 2) that matches each point of ring `first`.

    Mutual nearest neighbours are kept, as many as can be without two crossing; the points between them
    are matched by arc length.
    """
    size = RING_POINTS
    target, gaps, mutual = np.empty(size), np.empty(size), np.zeros(size, np.bool_)
    for i in range(size):
        gap, nx, ny, target[i] = nearest(
            second, np.float64(first[i, 0]), np.float64(first[i, 1]), target[i - 1] if i else 0.0
        )
        x, y = _point(second, target[i])
        _, mx, my, back = nearest(first, x, y, float(i))
        alike = nx * mx + ny * my > 0.5  # the far side of a thin neck is near too, but faces the other way
        mutual[i] = alike and abs(_onward(back - i + size / 2) - size / 2) < 0.5
        gaps[i] = abs(gap)
    origin, least = 0, np.inf
    for i in range(size):
        gaps[i] += abs(_onward(target[i] - target[i - 1] + size / 2) - size / 2 - 1)
    for i in range(size):  # where the rings run close and in step for a stretch, so not at a neck
        apart = 0.0
        for k in range(i - BLOCK, i + BLOCK + 1):
            apart += gaps[k if k < size else k - size]
        if mutual[i] and apart < least:
            origin, least = i, apart
    # The longest rising chain of mutual pairs, once round from that pair.
    ahead, chain, parent = np.empty(size + 1), np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    ahead[0], chain[0] = 0.0, 1
    for i in range(1, size + 1):
        ahead[i] = _onward(target[(origin + i) % size] - target[origin]) if i < size else size
        if i == size or mutual[(origin + i) % size]:
            for j in range(i - 1, -1, -1):
                if chain[i] > j + 1:
                    break
                if chain[j] and ahead[j] <= ahead[i] and chain[j] >= chain[i]:
                    chain[i], parent[i] = chain[j] + 1, j
    out = np.empty((size, 2))
    end = size
    while end:
        begin = parent[end]
        for i in range(begin, end):
            at = target[origin] + ahead[begin] + (ahead[end] - ahead[begin]) * (i - begin) / (end - begin)
            out[(origin + i) % size, 0], out[(origin + i) % size, 1] = _point(second, at)
        end = begin
    return out


@kernel
def mean_ring(rings: Floats) -> Floats:
    """The mean of repeated rings (R, RING_POINTS, 2), each matched symmetrically to their rough average."""
    whole, total = np.empty((1, 2), np.int64), np.zeros((RING_POINTS, 2))
    whole[0, 0], whole[0, 1] = 0, RING_POINTS
    for r in range(len(rings)):
        _add_share(total, rings[r].astype(np.float64), len(rings))
    rough, total = to_rings(total, whole)[0].astype(np.float32), np.zeros((RING_POINTS, 2))
    for r in range(len(rings)):
        _add_share(total, match(rough, rings[r]), len(rings))
    return to_rings(total, whole)[0]


@kernel
def _add_share(total: Floats, ring: Floats, count: int) -> None:
    for k in range(RING_POINTS):
        total[k, 0] += ring[k, 0] / count
        total[k, 1] += ring[k, 1] / count


def bridged_ring(first: Floats, second: Floats) -> Floats:
    """Two rings as one, bridged where they are nearest."""
    gaps = nearest_all(second, first.astype(float))
    start = int(gaps[:, 0].argmin())
    lap = np.arange(RING_POINTS + 1.0)
    return as_ring(np.concatenate([point_at(first, start + lap), point_at(second, gaps[start, 1] + lap)]))
