"""A scan laid out on its template, and its values at any template coordinate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from carotidmap.core import measures
from carotidmap.core.arrays import Floats, Mask, dot, kernel, nanmean
from carotidmap.core.composition import COMPONENTS
from carotidmap.core.motions import transform
from carotidmap.core.parallel import in_threads
from carotidmap.core.template import Template

THICKNESS = measures.THICKNESS.name
FEWEST_FOR_MEAN = 6
"""Scans that must reach a landmark of the mean shape; in a small study, a quarter of them."""


@dataclass(frozen=True, eq=False)
class MappedSurface:
    """Float32 images (H, W, ...) over the template's chart, fine enough to interpolate bilinearly."""

    position: Floats  # (H, W, 3) mm in the standard frame; a smooth extension where not covered
    covered: Mask  # (H, W) where the scan reaches
    pose: Floats  # (4, 4) from file coordinates to the standard frame; reflects for a right side
    values: dict[str, Floats] = field(default_factory=dict)  # each (H, W), NaN where unknown
    inner: Floats | None = None  # (H, W, 3) far end of each thickness line, in the standard frame
    repeats: Floats | None = (
        None  # (H, W, 2, R) mm inward from the mean outer and inner boundary to each repeat
    )
    slope: Floats | None = None  # (H, W) Shi's t′, finite, in mm per mm
    first_row: int = 0  # of the chart that the images begin on. Rows that they lack are like their nearest

    def own_pixels(self, pixels: Floats) -> Floats:
        """Chart (row, column) positions (n, 2) as positions in these images."""
        return pixels - [self.first_row, 0] if self.first_row else pixels


@dataclass(frozen=True, eq=False)
class Maps:
    """S scans at N shared landmarks. NaN is unknown; no filled-in value gets here."""

    shapes: Floats  # (S, N, 3) in each scan's standard frame, where scans can be viewed side by side
    poses: Floats  # (S, 4, 4) from file coordinates to the standard frame
    inner: Floats  # (S, N, 3) far ends of the thickness lines, in the standard frame
    areas: Floats  # (S, N) mm² of true surface for each landmark; 0 where not covered
    values: dict[str, Floats]  # each (S, N): "thickness", "radius", or a mesh's own vertex values
    thickness_se: Floats  # (S, N) from repeated segmentations
    thickness_df: Floats  # (S, N) Welch-Satterthwaite degrees of freedom

    @property
    def thickness(self) -> Floats:
        """(S, N) mm; all NaN in a study of one boundary."""
        if THICKNESS in self.values:
            return self.values[THICKNESS]
        return np.broadcast_to(np.float32(np.nan), self.areas.shape)

    @cached_property
    def mean_shape(self) -> Floats:
        """(N, 3) mm: the mean surface in the standard frame."""
        return nanmean(self.shapes)

    @cached_property
    def mean_areas(self) -> Floats:
        """(N,) mm²: the mean true area of each landmark, over the scans that reach it."""
        return np.nan_to_num(nanmean(np.where(self.areas > 0, self.areas, np.nan)))

    @cached_property
    def variability(self) -> Floats:
        """(N,) mm: the root-mean-square distance of the scans from the mean surface."""
        offsets = self.shapes - self.mean_shape
        return np.sqrt(nanmean(dot(offsets, offsets)))

    @property
    def landmarks(self) -> Floats:
        """(S, N, 3) mm in the coordinates of each scan's own file."""
        return np.stack([self.landmarks_of(scan) for scan in range(len(self.shapes))])

    def landmarks_of(self, scan: int) -> Floats:
        """(N, 3) one scan's `landmarks`."""
        return transform(np.linalg.inv(self.poses[scan]), self.shapes[scan])


@kernel
def cell_of(coordinate: float, size: int) -> tuple[int, float]:
    """The lower pixel and the fraction beyond it; a coordinate that is all but whole snaps to its pixel."""
    coordinate = min(max(coordinate, 0.0), size - 1.0)
    index = min(int(coordinate + 1e-9), size - 2)
    return index, coordinate - index


@kernel
def _interpolate(image: Floats, pixels: Floats) -> Floats:
    width, channels = image.shape[1:]
    out = np.zeros((len(pixels), channels), np.float32)
    for n in range(len(pixels)):
        row, down = cell_of(pixels[n, 0], image.shape[0])
        column, across = cell_of(pixels[n, 1], width)
        for i in range(2):
            for j in range(2):
                weight = (down if i else 1 - down) * (across if j else 1 - across)
                first = ((row + i) * width + column + j) * channels
                if weight > 1e-6:  # a NaN that has no weight must not spread
                    for c in range(channels):
                        out[n, c] += weight * image.flat[first + c]
    return out


def sample(image: Floats, pixels: Floats) -> Floats:
    """Bilinear values (n, ...) of a chart image (H, W, ...) at (row, column) positions (n, 2)."""
    channels = np.ascontiguousarray(image.reshape(*image.shape[:2], -1), np.float32)
    return _interpolate(channels, np.ascontiguousarray(pixels)).reshape(len(pixels), *image.shape[2:])


def coverage(surface: MappedSurface, pixels: Floats) -> Mask:
    """Which of the chart positions (n, 2) the scan reaches."""
    return sample(surface.covered, surface.own_pixels(pixels)) > 0.999


@kernel
def standard_error(repeats: Floats) -> tuple[Floats, Floats]:
    """SE² = sW²/nW + sL²/nL and its degrees of freedom, from repeats (n, 2, R); NaN with under two."""
    se, df = np.empty(len(repeats)), np.empty(len(repeats))
    for n in range(len(repeats)):
        variance = divisor = freedom = 0.0
        for boundary in range(2):
            count = total = squares = 0.0
            for r in range(repeats.shape[2]):
                offset = np.float64(repeats[n, boundary, r])
                if np.isfinite(offset):
                    count, total, squares = count + 1, total + offset, squares + offset * offset
            part = max(squares - total * total / count, 0.0) / count / (count - 1) if count > 1 else np.nan
            variance, divisor, freedom = (
                variance + part,
                divisor + part * part / (count - 1),
                freedom + count - 1,
            )
        se[n], df[n] = np.sqrt(variance), freedom if variance == 0 else variance * variance / divisor
    return se, df


def sample_maps(template: Template, surfaces: Sequence[MappedSurface], displacement: Floats) -> Maps:
    """Read every surface at its displaced (S, N, D) landmarks.

    Each repeat is carried to the landmark before the spread is taken: interpolating a
    ready-made standard error would overstate it.
    """
    size = (len(surfaces), len(template.points))
    shapes, inner = np.full((2, *size, 3), np.nan, np.float32)
    areas, se, df = np.full((3, *size), np.nan, np.float32)
    names = dict.fromkeys(name for surface in surfaces for name in surface.values)
    values = {name: np.full(size, np.nan, np.float32) for name in names}

    def read(i: int) -> None:
        surface = surfaces[i]
        pixels = template.to_chart((template.points + displacement[i])[None], template.grid.landmarks)[0][0]
        seen = coverage(surface, pixels)
        pixels = surface.own_pixels(pixels[seen])
        shapes[i, seen] = sample(surface.position, pixels)
        areas[i] = template.areas(shapes[i])
        for name, image in surface.values.items():
            values[name][i, seen] = sample(image, pixels)
        if (
            surface.values.keys() & COMPONENTS and THICKNESS in values
        ):  # a scan that names some components has none of the others
            for name in (values.keys() & COMPONENTS) - surface.values.keys():
                values[name][i] = 0 * values[THICKNESS][i]
        if surface.inner is not None:
            inner[i, seen] = sample(surface.inner, pixels)
        if surface.repeats is not None:
            se[i, seen], df[i, seen] = standard_error(sample(surface.repeats, pixels))

    in_threads(read, range(len(surfaces)))
    return Maps(shapes, np.stack([surface.pose for surface in surfaces]), inner, areas, values, se, df)


def seamless_mean(template: Template, maps: Maps) -> Floats:
    """(N, 3) the mean shape, with no step where a scan ends.

    A plain mean jumps there, since it goes on over fewer arteries, each lying a little to one side. So
    beyond the landmarks that the most scans reach, it is rebuilt by least squares from the mean of each edge.
    It is unknown where so few scans reach that it would be one person's artery.
    """
    from scipy.sparse.linalg import spsolve

    counts = np.isfinite(maps.shapes[..., 0]).sum(0)
    enough = counts >= min(FEWEST_FOR_MEAN, counts.max() / 4)
    mean, free = np.where(enough[:, None], maps.mean_shape, np.nan), enough & (counts < counts.max())
    start, end = sparse.triu(template.adjacency).nonzero()
    used = (free[start] | free[end]) & enough[start] & enough[end]
    start, end = start[used], end[used]
    if not len(start):
        return mean
    sums, seen = np.zeros((len(start), 3)), np.zeros(len(start))
    for shape in maps.shapes:
        edges = shape[end] - shape[start]
        known = np.isfinite(edges[:, 0])
        sums[known] += edges[known]
        seen += known
    start, end, wanted = start[seen > 0], end[seen > 0], sums[seen > 0] / seen[seen > 0, None]
    unit = sparse.eye_array(len(mean), format="csr")
    difference = (unit[end] - unit[start])[:, np.flatnonzero(free)]
    normal = difference.T @ difference + 1e-9 * sparse.eye_array(free.sum())  # an island stays where it is
    mended = mean.copy()
    mended[free] += spsolve(normal.tocsc(), difference.T @ (wanted - (mean[end] - mean[start])))
    return mended
