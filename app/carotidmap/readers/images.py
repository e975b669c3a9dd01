"""The image that was segmented. Only grey levels and their place are kept, and nothing about the patient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind, ScanRecord
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Space, Tracing
from carotidmap.readers.files import format_of, reading
from carotidmap.readers.parts import HALF_TURN, points_of
from carotidmap.readers.tracings import read_tracings
from carotidmap.readers.vocabulary import UNITS
from carotidmap.readers.volumes.formats import read_volume
from carotidmap.readers.volumes.volume import Slab, every_slice, starting_at, voxel_size

UNUSED_IMAGE = "The image was not used"
"""How a scan's notice begins if its image could not be read."""
SURROUNDINGS = 25.0
"""mm of image that are read round a segmentation."""
OTHER_SPACE: dict[Space, Space] = {"LPS": "RAS", "RAS": "LPS", "": ""}
ANGIOGRAPHY = (-200.0, 700.0)
"""Hounsfield units to show as black and as white: wide enough to tell calcium from contrast."""
HEADROOM = 0.08
"""A wall is a small part of its image, and often the brightest: white is set this much above nearly all."""


@dataclass(frozen=True, eq=False)
class Image:
    """Grey levels on a grid."""

    voxels: Floats  # (I, J, K)
    affine: Floats  # (4, 4) from (i, j, k) to mm
    space: Space
    modality: str = ""  # DICOM's "CT", "MR" or "US"; other formats state none

    @property
    def spacing(self) -> Floats:
        """(3,) mm between voxels along each axis."""
        return voxel_size(self.affine)

    @cached_property
    def window(self) -> tuple[float, float]:
        """The grey levels to show as black and as white: except in CT, from percentiles."""
        if self.modality == "CT":
            return ANGIOGRAPHY
        low, high = np.nanpercentile(self.voxels[::2, ::2, ::2], [1, 99.9])
        high += HEADROOM * (high - low)
        return float(low), float(high if high > low else low + 1)

    @property
    def is_hounsfield(self) -> bool:
        """Whether it is CT: by its header or, where that is silent, by air at about −1,000."""
        if self.modality:
            return self.modality == "CT"
        levels = self.voxels[::3, ::3, ::3].astype(float)
        air, beside = (np.mean(np.abs(levels - level) < 60) for level in (-1000, -700))
        return bool(air > max(0.01, 5 * beside) and np.mean(np.abs(levels) < 150) > 0.01)

    def covers(self, points: Floats) -> Mask:
        """(...,) which points (..., 3) lie inside the image."""
        return _inside(self.affine, self.voxels.shape, points)

    def cropped(self, points: Floats) -> "Image":
        """A copy of the part round some points (n, 3). CT is known as CT even if no air is left in it."""
        box = _box_round(self.affine, self.voxels.shape, points)
        affine = starting_at(self.affine, [edge.start for edge in box])
        return Image(
            self.voxels[box].copy(), affine, self.space, "CT" if self.is_hounsfield else self.modality
        )

    def sample(self, points: Floats) -> Floats:
        """(...,) grey levels at points (..., 3), interpolated linearly; NaN outside the image."""
        at = np.nan_to_num(transform(np.linalg.inv(self.affine), points.reshape(-1, 3)))
        levels = ndimage.map_coordinates(self.voxels, at.T, np.float32, order=1, mode="nearest")
        return np.where(self.covers(points), levels.reshape(points.shape[:-1]), np.nan)


IMAGE_MAKERS: dict[str, Callable[[ScanRecord], Image]] = {}
"""For `image` cells that name no file: the demo's images are made when they are first looked at."""


def read_image(path: str | Path, slab: Slab = every_slice) -> Image:
    """A volume, a folder with one DICOM series, or one slice of a series. Of several channels, the first."""
    path = Path(path)
    with reading(path):
        if not path.is_dir() and format_of(path) != "volume":
            raise InputError("an image must be a volume: NIfTI, NRRD, MetaImage or DICOM")
        volume = read_volume(path, slab)
    return Image(volume.layers[0], volume.affine, volume.space, volume.modality)


def scan_image(record: ScanRecord, kind: Kind, tracing: Tracing | None = None) -> Image:
    """`image_round` a scan's geometry. Give one of its tracings to save reading them again."""
    tracing = tracing or read_tracings(record, kind)[0]
    boundary = tracing.outer or tracing.inner
    assert boundary is not None
    return image_round(record, points_of(boundary), tracing.space)


def image_round(record: ScanRecord, points: Floats, space: Space) -> Image:
    """The slices of a scan's `image` that are near points (n, 3) of its geometry, in their coordinates.

    Where either does not state its space, the image is turned between LPS and RAS only if
    that brings more of the points inside it. The result's `space` is then the one that this implies.
    """
    if record.image in IMAGE_MAKERS:
        return IMAGE_MAKERS[record.image](record)
    scales = dict.fromkeys([1.0, *(UNITS[source.units] for source in record.sources[:1])])
    chosen: list[tuple[Floats, Space]] = []

    def placing(affine: Floats, shape: Sequence[int], own: Space) -> tuple[Floats, Space]:
        """(4, 1) factors on the affine's rows, and the space that they lead to."""
        turns = [(np.ones(3), own), (HALF_TURN, OTHER_SPACE[own])]
        candidates = [
            (np.append(turn * scale, 1)[:, None], space or turned)
            for scale in scales
            for turn, turned in turns
            if not (space and own) or turned == space
        ]
        return max(candidates, key=lambda each: _inside(each[0] * affine, shape, points).sum())

    def slab(affine: Floats, shape: Sequence[int], own: Space) -> slice:
        if not own or not np.isfinite(affine).all() or not np.linalg.det(affine):
            return every_slice(affine, shape, own)
        chosen.append(placing(affine, shape, own))
        return _box_round(chosen[0][0] * affine, shape, points)[2]

    try:
        image = read_image(record.image, slab)
    except InputError as error:
        raise InputError(error.problems, record.key.subject) from None
    if not image.space and record.sources:
        image = _on_grid_of_labels(image, record)
    factors, placed = chosen[0] if chosen else placing(image.affine, image.voxels.shape, image.space)
    image = replace(image, affine=factors * image.affine, space=placed)
    if not image.covers(points).any():
        raise InputError("the segmentation lies outside this image", record.key.subject, record.image)
    return image


def _inside(affine: Floats, shape: Sequence[int], points: Floats) -> Mask:
    at = transform(np.linalg.inv(affine), points)
    return np.all((at >= -0.5) & (at <= np.array(shape) - 0.5), axis=-1)


def _box_round(affine: Floats, shape: Sequence[int], points: Floats) -> tuple[slice, ...]:
    """The voxels within `SURROUNDINGS` of points (n, 3); two or more along each axis."""
    inverse, size = np.linalg.inv(affine), np.array(shape, int)
    at, margin = transform(inverse, points), SURROUNDINGS * np.linalg.norm(inverse[:3, :3], axis=1)
    low = np.maximum(np.minimum(np.floor(at.min(0) - margin), size - 2), 0).astype(int)
    high = np.minimum(np.maximum(np.ceil(at.max(0) + margin) + 1, low + 2), size).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist()))


def _on_grid_of_labels(image: Image, record: ScanRecord) -> Image:
    """An image that does not say where it lies takes the place of a label volume with the same voxels."""
    source = record.sources[0]
    path = Path(source.file or source.outer or source.inner)
    if format_of(path) != "volume":
        return image
    with reading(path):
        labels = read_volume(path)
    if labels.layers.shape[1:] == image.voxels.shape and np.allclose(
        voxel_size(labels.affine), image.spacing, 0.01
    ):
        return replace(image, affine=labels.affine, space=labels.space)
    return image
