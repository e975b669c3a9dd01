"""Rings in any planes, such as those drawn across each vessel's centre line, as a mesh of tubes.

Rings are linked face to face into chains, and each chain is interpolated as a tube. The tubes overlap in
the bulb; their sections are united when they are cut.
"""

import numpy as np

from carotidmap.carotid.anatomy.axis import common_normal, frame, ring_normals
from carotidmap.carotid.anatomy.branches import LONGEST_BREAK
from carotidmap.carotid.anatomy.sections import SAME_SLICE, Sections
from carotidmap.carotid.rings import nearest_all, to_rings
from carotidmap.carotid.scan import RING_POINTS
from carotidmap.core.arrays import Floats, Ints, dot, length, unit
from carotidmap.core.geometry import merged, tube
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Boundary, Contours, Mesh

PARALLEL, PARALLEL_IF_SPARSE = np.cos(np.radians([10, 2]))
"""Rings whose normals are this near their common one are slices, and are used as they were traced."""
SPARSE = 1.5
"""mm between rings, from which a slight tilt can no longer be interpolated away."""
STUB_RINGS, STUB_EXTENSION = 2, 5.0
"""A branch of so few rings is carried on for this many mm, unobserved, to show where the walls part."""
LONGEST_SPAN = 7.5
"""mm between two rings beyond which the wall between them is unknown."""
STEP = 0.5
"""mm between the rings of a tube."""
ASIDE = 3.0
"""A ring would rather be linked to one this many mm further on than to one 1 mm to the side."""
PIXEL = 0.25
"""mm, of the grid on which parallel slices are joined."""
WITHIN = 0.9
"""A branch whose first ring has this share inside another tube needs no joining to it."""
SAME_PLANE = 0.15
"""mm. Rings no further apart lie side by side."""


def lie_in_any_planes(boundaries: list[Boundary]) -> bool:
    """Whether the contours of a scan, taken together, are not parallel slices."""
    contours = [each for each in boundaries if isinstance(each, Contours)]
    if not contours:
        return False
    normals = np.concatenate([_rough_normals(each) for each in contours])
    common = common_normal(normals)
    points, starts = contours[0].points, contours[0].starts
    sparse = np.ptp(points @ common) > SPARSE * len(starts) * 2 / 3  # about half of its slices have two rings
    return bool(np.sum(np.abs(unit(normals) @ common) < (PARALLEL_IF_SPARSE if sparse else PARALLEL)) > 1)


def _rough_normals(contours: Contours) -> Floats:
    """(C, 3) from four points of each contour, which is far quicker than from all."""
    quarters = contours.starts[:-1, None] + np.diff(contours.starts)[:, None] * np.arange(4) // 4
    a, b, c, d = contours.points[quarters.T]
    return np.cross(c - a, d - b)


class _Rings:
    """Contours, evenly sampled and anticlockwise about their normals."""

    def __init__(self, contours: Contours) -> None:
        self.normals = unit(ring_normals(contours))
        rings = []
        for normal, points in zip(
            self.normals, np.split(contours.points, contours.starts[1:-1]), strict=True
        ):
            pose = frame(normal, points.mean(0))
            ring = to_rings(transform(pose, points), np.array([[0, len(points)]]))[0]
            rings.append(transform(np.linalg.inv(pose), ring))
        self.points = np.array(rings)
        self.centres = self.points.mean(1)
        self.radii = length(self.points - self.centres[:, None]).mean(1)
        self.names = np.array(contours.branches or [""] * len(rings))

    def link_costs(self, aside_weight: float) -> tuple[Floats, Ints]:
        """(C, C) cost of a tube between two rings, and the face (0 or 1) of the first that it leaves by."""
        steps = self.centres - self.centres[:, None]
        facing = self.normals @ self.normals.T
        axes = unit(self.normals[:, None] + np.where(facing < 0, -1, 1)[..., None] * self.normals)
        along = dot(steps, axes)
        aside = length(steps - along[..., None] * axes)
        sizes = self.radii[:, None] + self.radii
        turn = np.arccos(np.minimum(np.abs(facing), 1))
        costs = (
            np.abs(along) + aside_weight * aside + np.abs(self.radii[:, None] - self.radii) + turn * sizes / 2
        )
        branches = np.isin(self.names, ("ica", "eca"))
        possible = (np.abs(along) > SAME_PLANE) & (np.abs(along) < LONGEST_BREAK + 4)
        possible &= aside < 0.6 * sizes + 0.3 * np.abs(along)
        possible &= ~(branches[:, None] & branches & (self.names[:, None] != self.names))
        return np.where(possible, costs, np.inf), (along > 0).astype(int)

    def inside(self, points: Floats, ring: int) -> float:
        """The share of points (n, 3) that lie within a ring, seen along its normal."""
        pose = frame(self.normals[ring], self.centres[ring])
        outline = transform(pose, self.points[ring])[:, :2].astype(np.float32)
        return float(np.mean(nearest_all(outline, transform(pose, points)[:, :2].copy())[:, 0] < 0.3))


def _chains(rings: _Rings) -> list[tuple[list[int], bool]]:
    """The rings of each tube in order, and whether it is a branch, which begins within another tube.

    The cheapest links are made first, one to each face of a ring. Then each chain that is still apart is
    joined to the rest as a branch.
    """
    costs, faces = rings.link_costs(ASIDE)
    count = len(costs)
    links, group = np.full((count, 2), -1), np.arange(count)
    pairs = np.argwhere(np.isfinite(np.triu(costs, 1)) & (np.arange(count)[:, None] < np.arange(count)))
    branches: dict[int, int] = {}
    for a, b in pairs[np.argsort(costs[*pairs.T], kind="stable")].tolist():
        free = group[a] != group[b] and links[a, faces[a, b]] < 0 and links[b, faces[b, a]] < 0
        if free and not _joins_two_branches(rings, links, faces, a, b):
            links[a, faces[a, b]], links[b, faces[b, a]] = b, a
            group[group == group[b]] = group[a]
    tubes = [_walk(links, np.flatnonzero(group == number)) for number in np.unique(group)]
    costs = rings.link_costs(1.0)[0]  # a branch does leave to the side
    ends = [(a, b) for a in np.flatnonzero((links < 0).any(1)) for b in np.flatnonzero(np.isfinite(costs[a]))]
    for a, b in sorted(ends, key=lambda pair: costs[pair]):
        if group[a] != group[b] and links[a, faces[a, b]] < 0 and a not in branches:
            branches[int(a)] = int(b)
            group[group == group[b]] = group[a]
    found = []
    for chain in tubes:
        chain = chain[::-1] if chain[-1] in branches else chain
        root = branches.get(chain[0])
        if root is not None and (len(chain) == 1 or rings.inside(rings.points[chain[0]], root) < WITHIN):
            chain = [root, *chain]
        found.append((chain, root is not None))
    return found


def _joins_two_branches(rings: _Rings, links: Ints, faces: Ints, a: int, b: int) -> bool:
    """Whether a link would double back, as from the first ring of the ICA to the first of the ECA."""
    step = unit(rings.centres[b] - rings.centres[a])
    onward = [
        sign * unit(rings.centres[beyond] - rings.centres[ring]) @ step
        for ring, other, sign in ((a, b, -1), (b, a, 1))
        if (beyond := links[ring, 1 - faces[ring, other]]) >= 0
    ]
    return min(onward, default=1) < 0.3


def _walk(links: Ints, members: Ints) -> list[int]:
    chain = [int(members[(links[members] < 0).any(1).argmax()])]
    while onward := [ring for ring in links[chain[-1]].tolist() if ring >= 0 and ring not in chain[-2:]]:
        chain.append(onward[0])
    return chain


def _in_step(rings: _Rings, chain: list[int]) -> Floats:
    """A chain's rings (L, RING_POINTS, 3), wound alike, each started where the one before it starts."""
    ways = np.gradient(rings.centres[chain], axis=0)
    points = [
        rings.points[c, :: 1 if rings.normals[c] @ way > 0 else -1]
        for c, way in zip(chain, ways, strict=True)
    ]
    for at in range(1, len(points)):
        before, own = (np.fft.rfft(each - each.mean(0), axis=0) for each in points[at - 1 : at + 1])
        points[at] = np.roll(points[at], -np.fft.irfft((own * before.conj()).sum(1)).argmax(), 0)
    return np.array(points)


def _interpolated(rings: Floats) -> Floats:
    """Rings `STEP` apart through some rings (L, RING_POINTS, 3), on curves that do not overshoot."""
    from scipy.interpolate import Akima1DInterpolator

    centres = rings.mean(1, keepdims=True)
    knots = np.cumsum([0, *length(np.diff(centres[:, 0], axis=0))])
    at = np.linspace(0, knots[-1], int(knots[-1] / STEP) + 2)
    if len(rings) == 2:
        return rings[0] + (at / knots[-1])[:, None, None] * (rings[1] - rings[0])
    path, shapes = (
        Akima1DInterpolator(knots, part, method="makima")(at) for part in (centres, rings - centres)
    )
    return path + shapes


def lofted(contours: Contours) -> tuple[Mesh, Floats]:
    """The tubes through a boundary's rings, and points (K, 3) of them that go beyond what was traced.

    The tubes may intersect. Their outer ends are open, and they break off where rings are too far apart.
    """
    rings, tubes, invented = _Rings(contours), [], [np.zeros((0, 3))]
    for chain, is_branch in _chains(rings):
        if len(chain) < 2:
            continue
        points = _in_step(rings, chain)
        steps = np.diff(rings.centres[chain], axis=0)
        longest = np.full(len(steps), LONGEST_SPAN)
        longest[0] = LONGEST_BREAK if is_branch else LONGEST_SPAN  # that stretch is mostly within the trunk
        pieces = np.split(points, np.flatnonzero(length(steps) > longest) + 1)
        dense = [_interpolated(piece) for piece in pieces if len(piece) > 1]
        if is_branch and len(pieces[0]) > 1:
            dense[0] = np.concatenate([np.broadcast_to(points[0].mean(0), points[:1].shape), dense[0]])
            if len(chain) <= STUB_RINGS + 1:
                normal = rings.normals[chain[-1]] * np.sign(rings.normals[chain[-1]] @ steps[-1])
                beyond = points[-1] + np.arange(STEP, STUB_EXTENSION, STEP)[:, None, None] * normal
                dense[-1] = np.concatenate([dense[-1], beyond]) if len(pieces[-1]) > 1 else dense[-1]
                invented.append(beyond[2:, ::2].reshape(-1, 3))
        tubes += [Mesh(each.reshape(-1, 3), tube(len(each), RING_POINTS)) for each in dense]
    return merged(tubes), np.concatenate(invented)


def stacked(sections: Sections) -> Mesh:
    """Contours on parallel slices as a mesh, for a vessel that turns to run along those slices."""
    import shapely

    from carotidmap.readers.volumes.isosurface import isosurface

    heights = sections.centres[:, 2]
    steps = np.diff(np.sort(heights))
    spacing = np.array([PIXEL, PIXEL, np.median(steps[steps > SAME_SLICE])])
    corner = np.append(sections.points[:, :2].min(0) - 6 * PIXEL, heights.min())
    far = np.append(sections.points[:, :2].max(0) + 6 * PIXEL, heights.max())
    mask = np.zeros(np.rint((far - corner) / spacing).astype(int) + 1, bool)
    levels = np.rint((heights - corner[2]) / spacing[2]).astype(int)
    for number, level in enumerate(levels):
        pixels = (sections.points[sections.span(number), :2] - corner[:2]) / PIXEL
        (left, bottom), (right, top) = pixels.min(0).astype(int), pixels.max(0).astype(int) + 2
        mask[left:right, bottom:top, level] |= shapely.contains_xy(
            shapely.Polygon(pixels), *np.mgrid[left:right, bottom:top]
        )
    traced = np.unique(levels)
    nearest = traced[np.abs(np.arange(mask.shape[2])[:, None] - traced).argmin(1)]
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = corner
    return isosurface(mask[..., nearest], affine)
