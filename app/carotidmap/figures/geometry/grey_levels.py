"""A scan's image, read once round its organ, and sampled in any plane."""

from collections import OrderedDict
from threading import Lock

import numpy as np
from scipy import ndimage

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.manifest import SIMULATED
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
        _ = image.window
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
    matrix = np.column_stack([high * to_voxels[:3, 1], wide * to_voxels[:3, 0], np.zeros(3)])
    start = (to_voxels @ [left + wide / 2, bottom + high / 2, 0, 1])[:3]
    levels = ndimage.affine_transform(
        image.voxels, matrix, start, (rows, columns, 1), np.float32, order=1, cval=np.nan
    )
    return levels[..., 0]


def windowed(levels: Floats, window: Window) -> Ints:
    """Grey levels as uint8; black where they are unknown."""
    black, white = window
    return (255 * np.fmin(np.fmax((levels - black) / (white - black), 0), 1) + 0.5).astype(np.uint8)
