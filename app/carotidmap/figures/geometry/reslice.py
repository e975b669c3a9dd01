"""An organ's visits cut at one landmark, registered and turned alike, as a radiologist would see them.

Every plane is drawn with x to the right and y up, in mm. A right artery is not mirrored here, as it is
on the maps. A vessel's cross-section is seen from the feet with, if the file says which that is, the
front uppermost; the view along it has the head uppermost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Literal

import numpy as np

from carotidmap.core.arrays import Floats, dot, nanmean, unit
from carotidmap.core.motions import best_rotation, rigid, transform
from carotidmap.core.scan import BoundaryName, Scan
from carotidmap.core.tracing import Mesh, Space
from carotidmap.figures.geometry.components import component_outlines
from carotidmap.figures.geometry.raster import level_segments
from carotidmap.study.model import MappedStudy

View = Literal["across", "along"]
VIEWS: tuple[View, View] = ("across", "along")
LETTERS: dict[Space, str] = {"LPS": "LPSRAI", "RAS": "RASLPI"}
"""Where +x, +y, +z, −x, −y and −z point."""
OBLIQUE = 0.5
"""A direction gets a second letter if it has this much of a second axis: 30° or more."""
FIT_REACH = 4
"""Across a section, landmarks count toward the fit this many times as far away as along its normal."""
RADII_SHOWN, SHARE_SHOWN = 2.3, 0.3
"""Half a view's width: in a vessel's mean radius, or as a share of another organ's size."""
NO_LINES = np.zeros((0, 2, 2))


@dataclass(frozen=True, eq=False)
class Slice:
    """One scan in one plane. Lines are segments (K, 2, 2)."""

    to_file: Floats  # (4, 4) from (x, y, 0) to the coordinates of the scan's file
    outer: Floats  # the wall; no segments in a lumen-only study
    inner: Floats  # the lumen
    tracings: Floats  # each repeat of both, if they were asked for and there are several
    mark: Floats  # (2, 2) the landmark and the end of its thickness line, short of the lumen; NaN if unknown
    components: dict[str, Floats] = field(default_factory=dict)
    letters: tuple[str, ...] = ()  # toward the right, top, left and bottom; none if the file does not say


@dataclass(frozen=True, eq=False)
class VisitSlices:
    """One scan at one landmark."""

    scan: int  # its place in `MappedStudy.keys`
    slices: dict[View, Slice]
    point: Floats  # (3,) the landmark, in the coordinates of its file
    space: Space  # of those coordinates
    thickness: float  # mm; NaN if unknown


def reslice(
    mapped: MappedStudy,
    scans: Sequence[int],
    landmark: int,
    spaces: dict[int, Space] | None = None,
    tracings: bool = False,
    views: Sequence[View] = VIEWS,
) -> dict[int, VisitSlices]:
    """Those of an organ's `scans` that reach a landmark, by their place in `mapped.keys`.

    Each is fitted rigidly to the first on the landmarks nearby, and then cut through its own landmark.
    `spaces` gives the patient's axes of scans whose image tells what their segmentation does not.
    """
    maps = mapped.maps
    scans = [scan for scan in scans if np.isfinite(maps.shapes[scan, landmark, 0])]
    if not scans:
        return {}
    stated = {scan: mapped.kind.space(mapped.layout.scans[scan]) for scan in scans}
    stated |= {scan: space for scan, space in (spaces or {}).items() if space}
    first = maps.shapes[scans[0]].astype(float)
    frame = mapped.template.section_frame(first, maps.inner[scans[0]], landmark)
    planes = _planes(mapped, scans[0], frame, landmark, stated[scans[0]])
    weights, found = _nearness(transform(frame, first), mapped.template.section_depth), {}
    for scan in scans:
        own = maps.shapes[scan].astype(float)
        to_first = np.eye(4) if scan == scans[0] else _fit(own, first, weights)
        ends, slices = np.stack([own[landmark], maps.inner[scan, landmark]]), {}
        for view in views:
            to_plane = planes[view] @ to_first
            to_plane[2, 3] -= transform(to_plane, ends[0])[2]
            to_file, mark = np.linalg.inv(to_plane @ maps.poses[scan]), transform(to_plane, ends)[:, :2]
            slices[view] = cut(mapped, scan, to_file, stated[scan], tracings, mark)
        point = transform(np.linalg.inv(maps.poses[scan]), ends[0])
        found[scan] = VisitSlices(scan, slices, point, stated[scan], float(maps.thickness[scan, landmark]))
    return found


def cut(mapped: MappedStudy, scan: int, to_file: Floats, space: Space, tracings: bool, mark: Floats) -> Slice:
    """A scan in any plane."""
    to_plane, traced = np.linalg.inv(to_file), mapped.layout.scans[scan]

    def outline(mesh: Mesh) -> Floats:
        segments = level_segments(mesh.vertices, mesh.faces, mesh.vertices @ to_plane[2, :3] + to_plane[2, 3])
        return transform(to_plane, segments)[..., :2]

    outer, inner = (
        outline(mesh) if (mesh := mean_boundary(traced, name)) else NO_LINES for name in ("outer", "inner")
    )
    repeats = [outline(mesh) for mesh in _repeats(traced)] if tracings else []
    components = component_outlines(mapped, scan, to_file)
    mark = _as_far_as(inner, mark)
    return Slice(
        to_file, outer, inner, np.concatenate([NO_LINES, *repeats]), mark, components, letters(to_file, space)
    )


def _as_far_as(outline: Floats, line: Floats) -> Floats:
    """A line (2, 2), ended where it first crosses some segments (K, 2, 2).

    A thickness line that slants out of the plane would otherwise seem to run on into the lumen.
    """

    def cross(a: Floats, b: Floats) -> Floats:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]

    step, sides, gaps = line[1] - line[0], outline[:, 1] - outline[:, 0], outline[:, 0] - line[0]
    turns = np.where(np.abs(turns := cross(step, sides)) > 1e-12, turns, np.nan)
    along, across = cross(gaps, sides) / turns, cross(gaps, step) / turns
    share = along[(along > 0) & (across >= 0) & (across <= 1)].min(initial=1)
    return np.stack([line[0], line[0] + share * step])


@lru_cache(maxsize=32)
def mean_boundary(scan: Scan, name: BoundaryName) -> Mesh | None:
    """In the coordinates of the scan's file."""
    return scan.boundary(name, np.eye(4))


@lru_cache(maxsize=4)
def _repeats(scan: Scan) -> list[Mesh]:
    meshes: list[Mesh] = []
    names: tuple[BoundaryName, ...] = ("outer", "inner") if len(scan.tracings) > 1 else ()
    for name in names:
        for repeat in count(1):
            if (mesh := scan.boundary(name, np.eye(4), repeat)) is None:
                break
            meshes.append(mesh)
    return meshes


def letters(to_file: Floats, space: Space) -> tuple[str, ...]:
    """Such as ("L", "A", "R", "P"), for a plane's right, top, left and bottom."""
    if not space:
        return ()

    def named(direction: Floats) -> str:
        first, second = np.argsort(-np.abs(direction))[:2]
        axes = [first, second] if abs(direction[second]) >= OBLIQUE else [first]
        return "".join(LETTERS[space][axis if direction[axis] > 0 else axis + 3] for axis in axes)

    right, up = unit(to_file[:3, :2].T)
    return tuple(map(named, (right, up, -right, -up)))


def seen_from_feet(pose: Floats, space: Space) -> Floats:
    """(4, 4) turns a plane across a vessel, from its standard frame's x and y to right and up on the screen.

    The front is uppermost if the file has the patient's axes; else x stays toward the right.
    """
    toward_feet, right = np.array([0.0, 0.0, -1.0]), np.array([1.0, 0.0, 0.0])
    handed = np.sign(np.linalg.det(pose))  # a right artery's standard frame is a mirror image
    front = pose[:3, 1] * [1, 1, 0] * (-1 if space == "LPS" else 1)
    if space and np.linalg.norm(front) > OBLIQUE:
        right = handed * np.cross(unit(front), toward_feet)
    return rigid(np.array([right, handed * np.cross(toward_feet, right), toward_feet]), np.zeros(3))


def _planes(mapped: MappedStudy, scan: int, frame: Floats, landmark: int, space: Space) -> dict[View, Floats]:
    """(4, 4) from a scan's standard frame to each view, given the template's `frame` at a landmark."""
    pose = mapped.maps.poses[scan]
    handed = np.sign(np.linalg.det(pose))
    if not mapped.template.is_vessel:  # both views hold the thickness line, upright
        across = np.diag([handed, 1, 1, 1]) @ frame
        quarter_turn = rigid(np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]), np.zeros(3))
        return {"across": across, "along": quarter_turn @ across}
    across = seen_from_feet(pose, space) @ frame
    shape, track = mapped.maps.shapes[scan], mapped.template.track(landmark)
    x, y, _ = transform(across, shape[landmark])
    # The point keeps to its side of the cross-section. Its track decides, so scrolling flips nothing.
    outward = across[0, :3] @ nanmean(shape[track] - mapped.maps.inner[scan, track])
    turn = np.arctan2(y, x) + (np.pi if np.nan_to_num(outward, nan=x) < 0 else 0)
    x, y = np.cos(turn), np.sin(turn)
    return {
        "across": across,
        "along": rigid(np.array([[x, y, 0], [0, 0, -1], [-y, x, 0]]), np.zeros(3)) @ across,
    }


def _nearness(points: Floats, depth: float) -> Floats:
    """(N,) weights of landmarks (N, 3) in a section's frame. They fade, so that scrolling makes no jumps."""
    scaled = points / (depth * np.array([FIT_REACH, FIT_REACH, 1]))
    return np.nan_to_num(np.exp(-0.5 * dot(scaled, scaled)))


def _fit(source: Floats, goal: Floats, weights: Floats) -> Floats:
    used = (weights > 1e-3 * weights.max()) & np.isfinite(source[:, 0])
    if not used.any():
        return np.eye(4)
    source, goal, weights = source[used], goal[used], weights[used] / weights[used].sum()
    start, end = weights @ source, weights @ goal
    covariance = (weights[:, None] * (goal - end)).T @ (source - start)
    # Where a few landmarks leave a turn open, the standard frames decide it.
    return rigid(best_rotation(covariance + 1e-6 * np.eye(3)), start, end)


def half_width(mapped: MappedStudy, scan: int) -> float:
    """mm that a view should show on every side of its origin, wherever on a scan's organ it is."""
    shape = mapped.maps.shapes[scan]
    size = float(np.max(np.nanmax(shape, 0) - np.nanmin(shape, 0)))
    if not mapped.template.is_vessel:
        return SHARE_SHOWN * size
    along = np.ptp(mapped.template.flat[np.isfinite(shape[:, 0]), 1])
    return RADII_SHOWN * float(mapped.maps.areas[scan].sum() / (2 * np.pi * max(along, 1)))


def landmark_near(mapped: MappedStudy, scan: int, to_file: Floats, at: Sequence[float]) -> int:
    """The landmark whose thickness line is nearest to a point (x, y) of a plane."""
    point = transform(mapped.maps.poses[scan] @ to_file, np.array([*at, 0.0]))
    start = mapped.maps.shapes[scan]
    line = np.nan_to_num(mapped.maps.inner[scan] - start)
    share = np.clip(dot(point - start, line) / np.maximum(dot(line, line), 1e-9), 0, 1)
    gaps = start + share[:, None] * line - point
    return int(np.nanargmin(dot(gaps, gaps)))
