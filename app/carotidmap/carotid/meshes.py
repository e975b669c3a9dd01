"""A scan's slices as triangles, for drawing: its boundaries, and the wall round its map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from carotidmap.carotid.rings import as_ring, nearest_all
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, CarotidScan, Stack
from carotidmap.core.arrays import Floats, dot
from carotidmap.core.geometry import border_edges, merged, tube, vertex_normals
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh

BEYOND = 3.0
"""mm of traced wall that are shown past each end of the map."""
INSET = 0.06
"""mm by which the unmapped wall is shrunk, so that the map lies over it where they overlap."""
STUB_LENGTH = 7
"""mm of ECA on the mean shape."""
STUB_SCANS = 40
"""About so many scans give the mean ECA."""


def _in_step(rings: Floats) -> Floats:
    """Rings (L, P, 2), each started at the point that best matches the start of the one before."""
    plane = rings[..., 0] + 1j * rings[..., 1]
    spectra = np.fft.fft(plane - plane.mean(1, keepdims=True))
    turns = np.fft.ifft(spectra[1:] * spectra[:-1].conj()).real.argmax(1)
    index = (np.arange(rings.shape[1]) + np.r_[0, turns.cumsum()][:, None]) % rings.shape[1]
    return np.take_along_axis(rings, index[..., None], 1)


def _loft(rings: Floats, heights: Floats) -> Mesh:
    vertices = np.c_[_in_step(rings.astype(float)).reshape(-1, 2), np.repeat(heights, RING_POINTS)]
    return Mesh(vertices, tube(len(heights), RING_POINTS))


def _share(trunk: Floats, branch: Floats, other: Floats) -> Floats:
    """The part of the last trunk ring that is nearer to one branch than to the other, closed by a chord."""
    near, far = (np.abs(nearest_all(ring, trunk.astype(float))[:, 0]) for ring in (branch, other))
    own = near <= far
    own |= np.roll(own, 1)
    return as_ring(trunk[own].astype(float)) if own.sum() > 2 else branch


def stack_mesh(stack: Stack, low: float, high: float, repeat: int = 0, with_eca: bool = True) -> Mesh:
    """A boundary between two heights, lofted through its rings: the trunk, then each branch."""
    index = np.where(((stack.heights >= low) & (stack.heights <= high))[:, None], stack.index[repeat], -1)
    divided = np.maximum.accumulate(stack.index[repeat, :, SIDE] >= 0)
    trunk, *branches = (
        np.flatnonzero((index[:, place] >= 0) & (divided == above))
        for place, above in ((MAIN, False), (MAIN, True), (SIDE, True))
    )
    parts = [(stack.rings[index[trunk, MAIN]], stack.heights[trunk], MAIN)]
    for place, levels in enumerate(branches if with_eca else branches[:1]):
        rings, heights = stack.rings[index[levels, place]], stack.heights[levels]
        if len(trunk) and len(levels):
            root, others = parts[0][0][-1], branches[1 - place]
            root = _share(root, rings[0], stack.rings[index[others[0], 1 - place]]) if len(others) else root
            rings, heights = np.concatenate([root[None], rings]), np.r_[stack.heights[trunk[-1]], heights]
        parts.append((rings, heights, place))
    tubes = [(_loft(rings, heights), place) for rings, heights, place in parts if len(heights) > 1]
    return merged(
        [replace(m, vertices=stack.in_space(m.vertices, np.full(len(m.vertices), at))) for m, at in tubes]
    )


def shown_heights(template: Template) -> tuple[float, float]:
    s = template.points[:, -1]
    return s.min() - BEYOND, s.max() + BEYOND


def unmapped_wall(template: Template, shape: Floats, scan: CarotidScan, pose: Floats, spacing: float) -> Mesh:
    """The wall where a scan's landmarks (N, 3), `spacing` mm apart, are not: the ECA, and past each end."""
    from scipy.spatial import KDTree

    wall = scan.boundary("outer" if scan.wall else "inner", pose, heights=shown_heights(template))
    assert wall is not None
    covered = template.mesh(shape)
    if not len(covered.faces):
        return wall
    used = np.flatnonzero(np.bincount(covered.faces.ravel()))
    tree = KDTree(covered.vertices[used], balanced_tree=False)
    distance, nearest = tree.query(wall.vertices, distance_upper_bound=1 + spacing)
    nearest = used.take(nearest, mode="clip")  # any will do where none is near
    under = np.isfinite(distance) & ~np.isin(nearest, border_edges(covered.faces))
    normals = vertex_normals(wall)
    under &= dot(normals, vertex_normals(covered)[nearest]) > 0  # not the ECA, where it faces the ICA
    inset = np.where(under, 4 * INSET, INSET)[:, None] * normals
    return replace(wall, vertices=wall.vertices - inset, faces=wall.faces[~under[wall.faces].all(1)])


def mean_eca(template: Template, mean_shape: Floats, scans: Sequence[CarotidScan]) -> Mesh | None:
    """A stub that starts on the mean shape's ECA origin and follows the mean of some scans' ECA."""
    origin = mean_shape[template.branch_origin][::-1].astype(float)
    heights, stubs = np.arange(1.0, STUB_LENGTH + 1), []
    for scan in scans[:: len(scans) // STUB_SCANS + 1]:
        levels = np.flatnonzero(scan.outer.index[0, :, SIDE] >= 0)
        if len(levels) and scan.outer.heights[levels[-1]] > STUB_LENGTH - 0.5:
            nearest = levels[np.abs(scan.outer.heights[levels] - heights[:, None]).argmin(1)]
            stubs.append(scan.outer.rings[scan.outer.index[0, nearest, SIDE]])
    if not stubs or np.isnan(origin).any():
        return None
    root = as_ring(origin[:, :2].copy())
    rings = np.mean([_in_step(np.concatenate([root[None], stub])) for stub in stubs], 0)
    rings = np.concatenate([root[None], rings])
    return _loft(rings, np.r_[origin[:, 2].min() - 0.3, origin[:, 2].mean(), heights])


def branch_ends(shape: Floats, context: Mesh | None, template: Template) -> dict[str, Floats]:
    """Points (n, 3) round the open end of each vessel that the map and the wall round it show."""
    known = np.isfinite(shape[:, 0])
    if not known.any():
        return {}
    s = template.points[:, 1]
    ends = {"CCA": shape[known & (s == s[known].min())], "ICA": shape[known & (s == s[known].max())]}
    rings = np.zeros((0, RING_POINTS, 3)) if context is None else context.vertices.reshape(-1, RING_POINTS, 3)
    heights = rings[..., 2].mean(1)
    pieces = np.split(rings, np.flatnonzero(np.diff(heights) < -1) + 1) if len(rings) else []
    if len(pieces) > 1:  # the trunk runs on into the ICA, and the ECA starts again from the fork
        ends = {"CCA": pieces[0][0], "ICA": pieces[0][-1]}
    if pieces and pieces[-1][0, 0, 2] > -BEYOND:
        ends["ECA"] = pieces[-1][-1]
    return ends
