"""Triangles to pixels, with no graphics card."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, Mask, kernel

SMOOTHINGS = 3
"""Of an outline."""


@dataclass(frozen=True, eq=False)
class Raster:
    """The P pixels that a mesh covers."""

    pixels: Ints  # (P,) places in the flattened image
    blend: sparse.csr_array  # (P, V) interpolates anything given at the vertices
    depth: Floats  # (H, W) of the nearest surface; infinite where there is none


@kernel
def _fill(points: Floats, faces: Ints, depth: Floats, owner: Ints, weights: Floats) -> None:
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        x, y = points[a, 0], points[a, 1]
        bx, by, cx, cy = points[b, 0] - x, points[b, 1] - y, points[c, 0] - x, points[c, 1] - y
        area = bx * cy - by * cx
        if not abs(area) > 1e-12:  # NaN too
            continue
        # the pixels whose centres lie in its bounding box
        left, right = (
            max(x + min(0.0, bx, cx) - 0.5, 0.0),
            min(x + max(0.0, bx, cx) - 0.5, depth.shape[1] - 1.0),
        )
        top, bottom = (
            max(y + min(0.0, by, cy) - 0.5, 0.0),
            min(y + max(0.0, by, cy) - 0.5, depth.shape[0] - 1.0),
        )
        per_area = 1 / area
        for i in range(int(top + 1 - 1e-6), int(bottom + 1 + 1e-6)):
            for j in range(int(left + 1 - 1e-6), int(right + 1 + 1e-6)):
                dx, dy = j + 0.5 - x, i + 0.5 - y
                u, v = (dx * cy - dy * cx) * per_area, (dy * bx - dx * by) * per_area
                if u >= -1e-9 and v >= -1e-9 and u + v <= 1 + 1e-9:
                    z = (1 - u - v) * points[a, 2] + u * points[b, 2] + v * points[c, 2]
                    if z < depth[i, j]:
                        depth[i, j], owner[i, j] = z, f
                        weights[i, j, 0], weights[i, j, 1], weights[i, j, 2] = 1 - u - v, u, v


def rasterise(points: Floats, faces: Ints, size: tuple[int, int]) -> Raster:
    """Z-buffer triangles (F, 3) of points (V, 3), given as column, row and depth, into `size` (H, W)."""
    depth, owner = np.full(size, np.inf, np.float32), np.full(size, -1, np.int32)
    weights, faces = np.empty((*size, 3), np.float32), np.array(faces, np.int32, order="C")
    _fill(np.array(points, float, order="C"), faces, depth, owner, weights)
    pixels = np.flatnonzero(owner >= 0)
    parts = weights.reshape(-1, 3).take(pixels, 0).ravel(), faces.take(owner.take(pixels), 0).ravel()
    starts = np.arange(0, 3 * len(pixels) + 1, 3, dtype=np.int32)
    return Raster(pixels, sparse.csr_array((*parts, starts), shape=(len(pixels), len(points))), depth)


def level_segments(points: Floats, faces: Ints, heights: Floats) -> Floats:
    """(K, 2, D) where heights (V,), linear over triangles of points (V, D), pass through zero."""
    above = (heights > 0)[faces]
    face, corner = np.nonzero(above != np.roll(above, -1, 1))  # two edges of each triangle that is cut
    start, end = faces[face, corner], faces[face, (corner + 1) % 3]
    share = (heights[start] / (heights[start] - heights[end]))[:, None]
    segments = ((1 - share) * points[start] + share * points[end]).reshape(-1, 2, points.shape[1])
    return segments[np.isfinite(segments).all((1, 2))]


def rounded(mask: Mask, cells: Ints) -> Floats:
    """(V,) heights that are positive just where the mask is, and whose zero line has no staircase."""
    heights, corners = mask - 0.5, cells.ravel()
    count = np.maximum(np.bincount(corners, minlength=len(mask)), 1)
    for _ in range(SMOOTHINGS if mask.any() else 0):
        heights = np.bincount(corners, np.repeat(heights[cells].mean(1), cells.shape[1]), len(mask)) / count
    return np.where(mask, np.maximum(heights, 0.1), np.minimum(heights, -0.1))
