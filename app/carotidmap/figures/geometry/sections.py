"""The cross-section through a landmark, with all of an artery's visits in one frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import Artery, Kind, ScanKey, ScanRecord, Source
from carotidmap.core.motions import rigid, rigid_fit, transform
from carotidmap.core.scan import BoundaryName
from carotidmap.figures.geometry.raster import level_segments
from carotidmap.readers.images import Image, scan_image
from carotidmap.study.model import MappedStudy

LINES = 48
"""About so many thickness lines are given."""


@dataclass(frozen=True, eq=False)
class Cut:
    """One visit in the plane. Lines are segments (K, 2, 2) in mm."""

    scan: int  # its place in `MappedStudy.keys`
    visit: str
    outer: Floats  # the wall; no segments in a lumen-only study
    inner: Floats  # the lumen
    outer_repeats: Floats  # every tracing; no segments if there is only one
    inner_repeats: Floats
    lines: Floats  # thickness lines near the plane, projected onto it
    mark: Floats  # (2, 2) the landmark and the far end of its thickness line; NaN if unknown
    to_file: Floats  # (4, 4) from (x, y, 0) in the plane to the coordinates of the scan's file


@dataclass(frozen=True, eq=False)
class Section:
    """In the plane that `Template.section_frame` chooses."""

    place: str
    cuts: tuple[Cut, ...]  # earliest first; none for a visit that does not reach the landmark
    extent: tuple[float, float, float, float]  # left, right, bottom and top of a square that holds it all


def section(mapped: MappedStudy, artery: Artery, landmark: int) -> Section:
    """Each visit is fitted rigidly to the first on the landmarks nearby, and cut through its own landmark."""
    shapes, place = mapped.maps.shapes, mapped.template.describe(landmark)
    scans = [i for i in mapped.study.arteries[artery] if np.isfinite(shapes[i, landmark, 0])]
    if not scans:
        return Section(place, (), (-10, 10, -10, 10))
    first = shapes[scans[0]].astype(float)
    plane = mapped.template.section_frame(first, mapped.maps.inner[scans[0]], landmark)
    target, cuts = transform(plane, first), []
    for scan in scans:
        own = shapes[scan].astype(float)
        near = np.isfinite(own + first)[:, 0] & (np.abs(target[:, 2]) < mapped.template.section_depth)
        source, goal = own[near], target[near]
        to_plane = (
            rigid_fit(source, goal) if near.sum() > 5 else rigid(plane[:3, :3], source.mean(0), goal.mean(0))
        )
        to_plane[2, 3] -= transform(to_plane, own[landmark])[2]
        cuts.append(_cut(mapped, scan, landmark, to_plane))
    points = np.concatenate(
        [part.reshape(-1, 2) for cut in cuts for part in (cut.outer, cut.inner, cut.mark)]
    )
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    (x, y), half = ((low + high) / 2).tolist(), max(0.58 * float((high - low).max()), 1e-3)
    return Section(place, tuple(cuts), (x - half, x + half, y - half, y + half))


def _cut(mapped: MappedStudy, scan: int, landmark: int, to_plane: Floats) -> Cut:
    height, depth = float(mapped.maps.shapes[scan, landmark, 2]), mapped.template.section_depth
    traced, pose = mapped.layout.scans[scan], mapped.maps.poses[scan]

    def boundary(name: BoundaryName) -> Iterator[Floats]:
        """The mean, then each tracing."""
        for repeat in count():
            if (mesh := traced.boundary(name, pose, repeat, (height - depth, height + depth))) is None:
                return
            points = transform(to_plane, mesh.vertices)
            yield level_segments(points[:, :2], mesh.faces, points[:, 2])

    nothing, repeated = np.zeros((0, 2, 2)), len(traced.tracings) > 1
    outer, inner = [*boundary("outer")] or [nothing], [*boundary("inner")] or [nothing]
    ends = transform(to_plane, np.stack([mapped.maps.shapes[scan], mapped.maps.inner[scan]], 1))
    links = mapped.template.adjacency[[landmark]].indices
    step = np.fmin.reduce(np.linalg.norm(ends[links, 0] - ends[landmark, 0], axis=1), initial=np.inf)
    lines = ends[(np.abs(ends[:, 0, 2]) < step / 2) & np.isfinite(ends).all((1, 2)), :, :2]
    lines = lines[np.argsort(np.arctan2(*(lines[:, 0] - lines[:, 0].sum(0) / max(len(lines), 1)).T))]
    return Cut(
        scan,
        mapped.keys[scan].visit,
        outer[0],
        inner[0],
        np.concatenate([nothing, *outer[1:]]) if repeated else nothing,
        np.concatenate([nothing, *inner[1:]]) if repeated else nothing,
        lines[:: len(lines) // LINES + 1],
        ends[landmark, :, :2],
        np.linalg.inv(to_plane @ mapped.maps.poses[scan]),
    )


def section_image(mapped: MappedStudy, whole: Section, cut: Cut, pixels: int = 256) -> Floats | None:
    """(pixels, pixels) of a visit's `image` over `whole.extent`, row 0 lowest; None if it has no image.

    Grey levels run from 0 to 1, and are NaN outside the image. The first call for a scan reads its
    files, so make it off the interface thread; it raises `InputError` if they cannot be read.
    """
    key = mapped.keys[cut.scan]
    record = mapped.study.records[key]
    if not record.image:
        return None
    stamp = mapped.study.stamps.get(key, "")
    image = _image(key, record.sources, record.image, mapped.study.manifest.kind, stamp)
    left, right, bottom, top = whole.extent
    along = (np.arange(pixels) + 0.5) / pixels
    x, y = np.meshgrid(left + along * (right - left), bottom + along * (top - bottom))
    black, white = image.window
    return np.clip(
        (image.sample(transform(cut.to_file, np.stack([x, y, 0 * x], -1))) - black) / (white - black), 0, 1
    )


@lru_cache(maxsize=3)
def _image(key: ScanKey, sources: tuple[Source, ...], path: str, kind: Kind, stamp: str) -> Image:
    """`stamp` changes with the scan's files, so that an edited scan is read again."""
    return scan_image(ScanRecord(key, sources, image=path), kind)
