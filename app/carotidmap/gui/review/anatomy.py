"""What a reviewer is shown of one scan: its traced boundaries and what was made of them. No thickness."""

from dataclasses import dataclass, field, replace

import numpy as np

from carotidmap.carotid.mapping.hidden import sector_angles, unreadable
from carotidmap.carotid.mapping.unfolding import cut_lines
from carotidmap.carotid.meshes import stack_mesh
from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan, Sector, Stack
from carotidmap.carotid.signed_distance import MAX_GAP
from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import ScanKey
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.geometry.raster import level_segments
from carotidmap.layers.scan import LayerScan
from carotidmap.study.model import MappedStudy, Scan

LAYER_SLICES = 41
NAMED_AT = 7.0
"""mm above the bifurcation at which the branches' names are written."""
FORK_LENGTH = 5.0
"""mm below the bifurcation at which the axis is drawn to divide."""


def _segments(*lines: Floats) -> Floats:
    """Polylines (..., n, D) as segments (K, 2, D)."""
    return np.concatenate(
        [np.stack([p[..., :-1, :], p[..., 1:, :]], -2).reshape(-1, 2, p.shape[-1]) for p in lines]
    )


@dataclass(frozen=True, eq=False)
class Slice:
    """Lines are segments (K, 2, 2) in mm."""

    height: float
    outer: Floats
    inner: Floats
    tracings: Floats = field(default_factory=lambda: np.zeros((0, 2, 2)))  # each repeat of both boundaries
    names: tuple[tuple[str, tuple[float, float]], ...] = ()


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A carotid is in its standard frame, a layer in the coordinates of its file."""

    key: ScanKey
    outer: Mesh | None
    inner: Mesh | None
    heights: Floats  # (L,) of the slices
    camera: Camera
    carotid: CarotidScan | None = None
    axis: Floats | None = None  # segments (K, 2, 3)
    cuts: Floats | None = None  # segments (K, 2, 3)
    names: tuple[tuple[str, Floats], ...] = ()
    is_artery: bool = True  # even one that was refused, and so has no `carotid`

    @property
    def points(self) -> Floats:
        """(V, 3) of both boundaries."""
        return np.concatenate([mesh.vertices for mesh in (self.outer, self.inner) if mesh])

    @property
    def fork(self) -> float:
        """The height of a carotid's bifurcation, or the middle of a layer."""
        return self.carotid.shift if self.carotid else float(self.heights.mean())

    def extent(self, height: float) -> tuple[float, float, float, float]:
        """A square round a slice. It grows only where the branches spread too far for it."""
        points = self.points
        if self.carotid:
            stack = self.carotid.outer
            shown = stack.index[0] >= 0
            if stack.course:
                shown[:, SIDE] &= ~stack.course.turned_at(stack.heights).any(1)
            level, place = np.nonzero(shown)
            rings = stack.rings[stack.index[0, level, place], ::4]
            points = np.c_[rings.reshape(-1, 2), np.repeat(stack.heights[level], rings.shape[1])]
        half = 0.55 * np.ptp(points[:, :2], axis=0).max()
        if self.carotid:
            half = 0.6 * np.ptp(points[np.abs(points[:, 2]) < MAX_GAP, :2], axis=0).max()
            gaps = np.abs(points[:, 2] - height)
            points = points[gaps < gaps.min() + 1e-3]
        low, high = points[:, :2].min(0), points[:, :2].max(0)
        (x, y), half = (low + high) / 2, max(half, 0.55 * (high - low).max())
        return x - half, x + half, y - half, y + half

    def slice_at(self, level: int) -> Slice:
        height, scan = float(self.heights[level]), self.carotid
        if scan is None:
            outer, inner = (
                level_segments(m.vertices[:, :2], m.faces, m.vertices[:, 2] - height)
                if m
                else np.zeros((0, 2, 2))
                for m in (self.outer, self.inner)
            )
            return Slice(height, outer, inner)
        stacks, centres = [scan.wall, scan.lumen], scan.outer.centres()[level]
        if scan.outer.course and scan.outer.course.turned_at(np.array([height])).any():
            main = np.array([True, False])  # the ECA's slice lies in another plane
            stacks = [each and replace(each, index=np.where(main, each.index, -1)) for each in stacks]
            centres[SIDE] = np.nan
        outer, inner = (_rings(stack, level, slice(1)) for stack in stacks)
        called = ("ICA" if height > scan.outer.split else "CCA", "ECA")
        return Slice(
            height,
            outer,
            inner,
            np.concatenate([_rings(stack, level, slice(1, None)) for stack in stacks]),
            tuple((name, (x, y)) for name, (x, y) in zip(called, centres, strict=True) if np.isfinite(x)),
        )

    def hidden(self, proposed: Sector | None) -> tuple[Mesh | None, Floats | None]:
        """The wall that is or would be unreadable: as a surface, and as segments (K, 2, 3) of slices."""
        if (scan := self.carotid) is None or not (scan.unreadable or proposed):
            return None, None
        scan = replace(scan, unreadable=(*scan.unreadable, *filter(None, [proposed])))
        stack = scan.outer
        main = stack_mesh(stack.straightened(), -np.inf, np.inf, with_eca=False)
        inside = unreadable(scan, main.vertices)
        edges = main.faces[:, :2]
        edges = edges[inside[edges].all(1) & (np.ptp(main.vertices[edges, 2], axis=1) == 0)]
        return Mesh(self.in_space(main.vertices), main.faces[inside[main.faces].all(1)]), main.vertices[edges]

    def in_space(self, points: Floats) -> Floats:
        """Points (..., 3) given as x and y in a slice and its height, where the 3D view draws them."""
        if self.carotid is None:
            return points
        flat = points.reshape(-1, 3)
        return self.carotid.outer.in_space(flat, np.full(len(flat), MAIN)).reshape(points.shape)

    def in_slices(self, point: Floats) -> Floats:
        """The inverse of `in_space`, for one point."""
        return self.carotid.outer.in_stack(point[None], np.array([MAIN]))[0] if self.carotid else point

    def sector_between(self, corners: Floats) -> Sector:
        """The sector that has two points (2, 3) as opposite corners, the shorter way round."""
        assert self.carotid is not None
        start, end = np.round(sector_angles(self.carotid, corners)) % 360
        start, end = (start, end) if (end - start) % 360 <= 180 else (end, start)
        bottom, top = np.round(np.sort(corners[:, 2]), 1)
        spare = 0.5 if top - bottom < 1 else 0.0
        return Sector(float(bottom - spare), float(top + spare), float(start), float(end + (start == end)))


def _rings(stack: Stack | None, level: int, repeats: slice) -> Floats:
    if stack is None:
        return np.zeros((0, 2, 2))
    numbers = stack.index[repeats, level]
    rings = stack.rings[numbers[numbers >= 0]]
    return _segments(np.concatenate([rings, rings[:, :1]], 1))


def scan_of(mapped: MappedStudy, key: ScanKey) -> Scan | None:
    """With its corrections, unless it is excluded; None if it could not be read."""
    return mapped.layout.scans[mapped.keys.index(key)] if key in mapped.keys else mapped.study.scans.get(key)


def anatomy_of(key: ScanKey, scan: Scan) -> Anatomy:
    if isinstance(scan, LayerScan):
        z = scan.outer.mesh.vertices[:, 2]
        heights = np.linspace(z.min(), z.max(), LAYER_SLICES + 2)[1:-1]
        camera = (
            Camera((0, 0, 1), (0, 1, 0))
            if scan.outer.domain == "curve"
            else Camera((0.5, -1, 0.5), (0, 0, 1))
        )
        return Anatomy(
            key, scan.outer.mesh, scan.inner.mesh if scan.inner else None, heights, camera, is_artery=False
        )
    assert isinstance(scan, CarotidScan)
    stack = scan.outer
    centres = np.dstack([stack.centres(), np.tile(stack.heights[:, None], 2)])
    known, divided = stack.index[0] >= 0, stack.heights > stack.split
    trunk = centres[known[:, MAIN] & ~divided, MAIN]
    ica, eca = (centres[known[:, place] & divided, place] for place in (MAIN, SIDE))
    trunk = trunk[: max((trunk[:, 2] < -FORK_LENGTH).sum(), 1)]
    names = [("CCA", trunk[0] - (0, 0, 2), MAIN)]
    for name, place, outward, line in (("ICA", MAIN, 1, ica), ("ECA", SIDE, -1, eca)):
        if len(line):  # beside the branch: further up, the two may cross
            x, y, z = line[np.abs(line[:, 2] - NAMED_AT).argmin()]
            ring = stack.rings[stack.index[0, np.searchsorted(stack.heights, z), place]]
            names.append((name, np.array([x + outward * (np.ptp(ring[:, 0]) / 2 + 3), y, z]), place))

    def placed(points: Floats, place: int) -> Floats:
        return stack.in_space(points, np.full(len(points), place))

    outer, inner = (stack_mesh(each, -np.inf, np.inf) if each else None for each in (scan.wall, scan.lumen))
    return Anatomy(
        key,
        outer,
        inner,
        stack.heights,
        Camera((0.3, -1, 0.2), (0, 0, 1)),
        scan,
        _segments(placed(np.r_[trunk, ica], MAIN), placed(np.r_[trunk[-1:], eca], SIDE)),
        _segments(*cut_lines(scan)),
        tuple((name, placed(point[None], place)[0]) for name, point, place in names),
    )
