"""A scan's image, read once round its organ, and sampled in any plane."""

from collections import OrderedDict
from dataclasses import replace
from threading import Lock

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel
from carotidmap.core.manifest import SIMULATED
from carotidmap.core.surface import cell_of
from carotidmap.figures.geometry.reslice import mean_boundary
from carotidmap.readers.images import Image, image_round
from carotidmap.study.model import MappedStudy

Extent = tuple[float, float, float, float]
"""Left, right, bottom and top, in mm."""
Window = tuple[float, float]
"""The grey levels that are shown as black and as white."""

KEPT_BYTES = 400_000_000
SAMPLES_A_VOXEL = 2
_KEPT: OrderedDict[tuple[object, ...], Image] = OrderedDict()
_KEEPING = Lock()


def _name(mapped: MappedStudy, scan: int) -> tuple[object, ...]:
    """The stamp changes with the scan's files, so that an edited image is read again."""
    key = mapped.keys[scan]
    return key, mapped.study.records[key].image, mapped.study.stamps.get(key)


def has_image(mapped: MappedStudy, scan: int) -> bool:
    """Whether a scan's row names an image."""
    return bool(mapped.study.records[mapped.keys[scan]].image)


def kept_image(mapped: MappedStudy, scan: int) -> Image | None:
    """`image_of` a scan, if that needs no reading."""
    return _KEPT.get(_name(mapped, scan))


def image_of(mapped: MappedStudy, scan: int) -> Image | None:
    """The part of a scan's image round what was traced; None if its row names no image.

    The first call reads files, so make it off the interface thread. It raises `InputError` if that fails.
    """
    if not has_image(mapped, scan):
        return None
    if (image := kept_image(mapped, scan)) is None:
        traced = mapped.layout.scans[scan]
        boundary = mean_boundary(traced, "outer") or mean_boundary(traced, "inner")
        assert boundary is not None
        record = mapped.study.records[mapped.keys[scan]]
        image = image_round(record, boundary.vertices, mapped.kind.space(traced)).cropped(boundary.vertices)
        kind = np.int16 if np.can_cast(image.voxels.dtype, np.int16) else np.float32  # so two kernels serve
        image = replace(image, voxels=np.ascontiguousarray(image.voxels, kind))
        _ = image.window, sample_plane(image, np.eye(4), (0, 1, 0, 1), 2)  # both are slow the first time
    with _KEEPING:
        _KEPT[name := _name(mapped, scan)] = image
        _KEPT.move_to_end(name)
        while len(_KEPT) > 1 and sum(each.voxels.nbytes for each in _KEPT.values()) > KEPT_BYTES:
            _KEPT.popitem(last=False)
    return image


def image_note(mapped: MappedStudy) -> str:
    """What must be written on any image of a study."""
    return "Simulated image" if SIMULATED in mapped.study.manifest.notices else ""


def sample_plane(image: Image, to_file: Floats, extent: Extent, most: int) -> Floats:
    """(H, W) grey levels over `extent` of a plane, row 0 lowest, NaN outside the image.

    They are interpolated linearly, a few to a voxel, and no more than `most` to a side.
    """
    left, right, bottom, top = extent
    size = np.array([top - bottom, right - left])
    step = max(image.spacing.min() / SAMPLES_A_VOXEL, size.max() / most)
    rows, columns = counts = np.maximum(np.ceil(size / step), 2).astype(int)
    high, wide = size / counts
    to_voxels = np.linalg.inv(image.affine) @ to_file
    start = (to_voxels @ [left + wide / 2, bottom + high / 2, 0, 1])[:3]
    return _interpolate(image.voxels, start, high * to_voxels[:3, 1], wide * to_voxels[:3, 0], rows, columns)


@kernel
def _interpolate(voxels: Floats, start: Floats, up: Floats, right: Floats, rows: int, columns: int) -> Floats:
    """In voxels, the first sample and the steps to the next. SciPy's general one is too slow to scroll."""
    levels = np.full((rows, columns), np.nan, np.float32)
    ni, nj, nk = voxels.shape
    for row in range(rows):
        for column in range(columns):
            x = start[0] + row * up[0] + column * right[0]
            y = start[1] + row * up[1] + column * right[1]
            z = start[2] + row * up[2] + column * right[2]
            if not (-0.5 <= x <= ni - 0.5 and -0.5 <= y <= nj - 0.5 and -0.5 <= z <= nk - 0.5):
                continue
            (i, u), (j, v), (k, w) = cell_of(x, ni), cell_of(y, nj), cell_of(z, nk)
            total = 0.0
            for a in range(2):
                for b in range(2):
                    level = (1 - w) * voxels[i + a, j + b, k] + w * voxels[i + a, j + b, k + 1]
                    total += (u if a else 1 - u) * (v if b else 1 - v) * level
            levels[row, column] = total
    return levels


def windowed(levels: Floats, window: Window) -> Ints:
    """Grey levels as uint8; black where they are unknown."""
    black, white = window
    return (255 * np.fmin(np.fmax((levels - black) / (white - black), 0), 1) + 0.5).astype(np.uint8)
