"""The image that was segmented, for drawing behind a cross-section."""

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
from carotidmap.readers.volumes.volume import voxel_size

UNUSED_IMAGE = "The image was not used"
"""How a scan's notice begins if its image could not be read."""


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
        """The grey levels to show as black and as white: the 1st and 99th percentiles."""
        low, high = np.nanpercentile(self.voxels[::2, ::2, ::2], [1, 99])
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
        at = transform(np.linalg.inv(self.affine), points)
        return np.all((at >= -0.5) & (at <= np.array(self.voxels.shape) - 0.5), axis=-1)

    def sample(self, points: Floats) -> Floats:
        """(...,) grey levels at points (..., 3), interpolated linearly; NaN outside the image."""
        at = np.nan_to_num(transform(np.linalg.inv(self.affine), points.reshape(-1, 3)))
        levels = ndimage.map_coordinates(self.voxels, at.T, np.float32, order=1, mode="nearest")
        return np.where(self.covers(points), levels.reshape(points.shape[:-1]), np.nan)


def read_image(path: str | Path) -> Image:
    """A volume, a folder with one DICOM series, or one slice of a series. Of several channels, the first."""
    path = Path(path)
    with reading(path):
        if not path.is_dir() and format_of(path) != "volume":
            raise InputError("an image must be a volume: NIfTI, NRRD, MetaImage or DICOM")
        volume = read_volume(path)
    return Image(volume.layers[0], volume.affine, volume.space, volume.modality)


def scan_image(record: ScanRecord, kind: Kind, tracing: Tracing | None = None) -> Image:
    """A scan's `image` in the coordinates of its geometry, and so of its landmarks.

    Where either does not state its space, the image is turned between LPS and RAS only if
    that brings more of the geometry inside it. Give one of the scan's tracings to save reading them again.
    """
    try:
        own = read_image(record.image)
    except InputError as error:
        raise InputError(error.problems, record.key.subject) from None
    tracing = tracing or read_tracings(record, kind)[0]
    boundary, space = tracing.outer or tracing.inner, tracing.space
    assert boundary is not None
    if not own.space:
        own = _on_grid_of_labels(own, record)
    stated = bool(space and own.space)
    turns = [np.ones(3), HALF_TURN]
    candidates = [
        replace(own, affine=np.append(turn * scale, 1)[:, None] * own.affine, space=space)
        for scale in dict.fromkeys([1.0, UNITS[record.sources[0].units]])
        for turn in ([turns[space != own.space]] if stated else turns)
    ]
    image = max(candidates, key=lambda candidate: candidate.covers(points_of(boundary)).sum())
    if not image.covers(points_of(boundary)).any():
        raise InputError("the segmentation lies outside this image", record.key.subject, record.image)
    return image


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
