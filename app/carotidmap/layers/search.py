"""Closest points and line crossings on a mesh, through a tree of bounding boxes."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel
from carotidmap.core.tracing import Mesh

LEAF = 4  # most triangles in a box that is not divided
SLACK = 1e-7  # of a triangle's size: a line through an edge must not slip between its two triangles

Vector = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class BarycentricPoints:
    """n places on a mesh."""

    corners: Ints  # (n, 3) vertices of the triangle that each lies in
    weights: Floats  # (n, 3) barycentric

    def read(self, values: Floats) -> Floats:
        """Interpolate vertex values (V, ...) to the places: (n, ...)."""
        return np.einsum("nk,nk...->n...", self.weights, values[self.corners])


class TriangleTree:
    """A balanced binary tree over a mesh's triangles. Node k has the children 2k and 2k + 1."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        count = len(mesh.faces)
        depth = max(int(np.ceil(np.log2(count / LEAF))), 0)
        slots = -(-count // 2**depth) * 2**depth
        order = np.arange(slots) * count // slots  # some triangles twice, so that all leaves are full
        centres = mesh.vertices[mesh.faces].sum(1).T
        for level in range(depth):
            groups = order.reshape(2**level, -1)
            spread = centres[:, groups]
            along = spread[np.ptp(spread, axis=2).argmax(0), np.arange(len(groups))]
            order = np.take_along_axis(groups, along.argpartition(groups.shape[1] // 2, axis=1), 1).ravel()
        self._faces = mesh.faces[order]
        self._triangles = np.ascontiguousarray(mesh.vertices[self._faces], float)
        leaves = self._triangles.reshape(2**depth, -1, 3)
        margin = SLACK * np.ptp(mesh.vertices, axis=0).max()
        self._boxes = np.zeros((2 ** (depth + 1), 2, 3))
        self._boxes[2**depth :] = np.stack([leaves.min(1) - margin, leaves.max(1) + margin], 1)
        for level in reversed(range(depth)):
            left, right = (self._boxes[2 ** (level + 1) + k : 2 ** (level + 2) : 2] for k in (0, 1))
            self._boxes[2**level : 2 ** (level + 1), 0] = np.minimum(left[:, 0], right[:, 0])
            self._boxes[2**level : 2 ** (level + 1), 1] = np.maximum(left[:, 1], right[:, 1])

    def closest(self, points: Floats) -> BarycentricPoints:
        """The place on the mesh nearest to each of the points (n, 3)."""
        slots, weights = _closest(self._boxes, self._triangles, np.ascontiguousarray(points, float))
        return BarycentricPoints(self._faces[slots], weights)

    def project(self, points: Floats) -> Floats:
        """(n, 3) coordinates of those places."""
        return self.closest(points).read(self.mesh.vertices)

    def crossings(self, points: Floats, directions: Floats, start: Floats | float) -> tuple[Floats, Floats]:
        """Where the lines point + t·direction cross the mesh at t ≥ start.

        Gives the t nearest to zero, and the range of t over all crossings; NaN where there are none.
        """
        lines = np.empty((len(points), 7))
        lines[:, :3], lines[:, 3:6], lines[:, 6] = points, directions, start
        nearest, first, last = _crossings(self._boxes, self._triangles, lines).T
        return nearest, last - first


@kernel
def _minus(a: Floats, b: Floats) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _on_triangle(triangle: Floats, point: Floats) -> Vector:
    """Squared distance to the triangle's nearest point, and that point's last two weights."""
    p, q, r = _minus(triangle[1], triangle[0]), _minus(triangle[2], triangle[0]), _minus(point, triangle[0])
    pp, pq, qq, rp, rq, rr = _dot(p, p), _dot(p, q), _dot(q, q), _dot(r, p), _dot(r, q), _dot(r, r)
    area = pp * qq - pq * pq
    u, v = (qq * rp - pq * rq) / area, (pp * rq - pq * rp) / area
    if area > 1e-14 * pp * qq and u >= 0 and v >= 0 and u + v <= 1:
        return rr - u * rp - v * rq, u, v
    first, second = min(max(rp / (pp + 1e-300), 0.0), 1.0), min(max(rq / (qq + 1e-300), 0.0), 1.0)
    third = min(max((rq - rp - pq + pp) / (abs(pp + qq - 2 * pq) + 1e-300), 0.0), 1.0)
    best = (np.inf, 0.0, 0.0)
    for u, v in ((first, 0.0), (0.0, second), (1 - third, third)):
        square = rr + u * (u * pp - 2 * rp) + v * (v * qq - 2 * rq) + 2 * u * v * pq
        if square < best[0]:
            best = (square, u, v)
    return best


@kernel
def _closest(boxes: Floats, triangles: Floats, points: Floats) -> tuple[Ints, Floats]:
    slots, weights, stack = (
        np.zeros(len(points), np.int64),
        np.zeros((len(points), 3)),
        np.zeros(64, np.int64),
    )
    leaves = len(boxes) // 2
    size, slot = len(triangles) // leaves, 0
    for n in range(len(points)):
        best, u, v = _on_triangle(triangles[slot], points[n])  # the last answer is usually near
        stack[0], top = 1, 1
        while top:
            top -= 1
            node, gap = stack[top], 0.0
            for k in range(3):
                gap += max(boxes[node, 0, k] - points[n, k], points[n, k] - boxes[node, 1, k], 0.0) ** 2
            if gap >= best:
                continue
            if node < leaves:
                lean = 0.0
                for k in range(3):
                    left = boxes[2 * node, 0, k] + boxes[2 * node, 1, k] - 2 * points[n, k]
                    right = boxes[2 * node + 1, 0, k] + boxes[2 * node + 1, 1, k] - 2 * points[n, k]
                    lean += left * left - right * right
                stack[top], stack[top + 1] = 2 * node + (lean <= 0), 2 * node + (lean > 0)
                top += 2
                continue
            for i in range((node - leaves) * size, (node - leaves + 1) * size):
                found = _on_triangle(triangles[i], points[n])
                if found[0] < best:
                    (best, u, v), slot = found, i
        slots[n], weights[n, 0], weights[n, 1], weights[n, 2] = slot, 1 - u - v, u, v
    return slots, weights


@kernel
def _crossings(boxes: Floats, triangles: Floats, lines: Floats) -> Floats:
    """The nearest, first and last crossing of each line, by the test of Möller and Trumbore."""
    out, stack = np.empty((len(lines), 3)), np.zeros(64, np.int64)
    leaves = len(boxes) // 2
    size = len(triangles) // leaves
    for n in range(len(lines)):
        direction = (lines[n, 3] + 1e-30, lines[n, 4] + 1e-30, lines[n, 5] + 1e-30)
        nearest = first = last = np.nan
        stack[0], top = 1, int(_dot(direction, direction) > 1e-30)
        while top:
            top -= 1
            node, enter, leave = stack[top], lines[n, 6], np.inf
            for k in range(3):
                low = (boxes[node, 0, k] - lines[n, k]) / direction[k]
                high = (boxes[node, 1, k] - lines[n, k]) / direction[k]
                enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
            if enter > leave:
                continue
            if node < leaves:
                stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                top += 2
                continue
            for i in range((node - leaves) * size, (node - leaves + 1) * size):
                p, q = _minus(triangles[i, 1], triangles[i, 0]), _minus(triangles[i, 2], triangles[i, 0])
                r = _minus(lines[n], triangles[i, 0])
                dq, rp = _cross(direction, q), _cross(r, p)
                scale = 1 / _dot(p, dq)
                u, v, t = _dot(r, dq) * scale, _dot(direction, rp) * scale, _dot(q, rp) * scale
                if u >= -SLACK and v >= -SLACK and u + v <= 1 + SLACK and t >= lines[n, 6]:
                    nearest = nearest if abs(nearest) <= abs(t) else t
                    first, last = first if first <= t else t, last if last >= t else t
        out[n, 0], out[n, 1], out[n, 2] = nearest, first, last
    return out
