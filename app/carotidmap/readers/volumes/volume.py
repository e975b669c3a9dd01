"""Voxels and their place in the patient, whatever file they came from."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Space
from carotidmap.readers import limits

NO_ORIENTATION = "the header gives no orientation, so the voxel axes were taken to be right-handed"


class Segment(NamedTuple):
    """The voxels of one layer that equal `code`. Users know it by its `value` or its `name`."""

    value: int
    name: str
    layer: int
    code: int

    def __str__(self) -> str:
        return f"{self.value} ({self.name})" if self.name else str(self.value)


@dataclass(frozen=True, eq=False)
class Volume:
    """An image or a label volume. Segments that overlap lie in different layers."""

    layers: Floats  # (L, I, J, K)
    affine: Floats  # (4, 4) from (i, j, k) to the file's coordinates
    space: Space
    segments: list[Segment] = field(default_factory=list)  # those that the header names
    repairs: tuple[str, ...] = ()
    modality: str = ""  # DICOM's "CT", "MR" or "US"; other formats state none

    def __post_init__(self) -> None:
        if self.layers.ndim != 4 or min(self.layers.shape[1:]) < 2:
            raise InputError("it is not a three-dimensional volume")
        if not np.isfinite(self.affine).all() or not np.linalg.det(self.affine):
            raise InputError("its header gives no valid voxel size and orientation")


Slab = Callable[[Floats, Sequence[int], Space], slice]
"""From a volume's affine, shape and space, the slices along its last axis that are needed: two or more."""


def every_slice(affine: Floats, shape: Sequence[int], space: Space) -> slice:
    return slice(0, int(shape[2]))


def starting_at(affine: Floats, corner: Sequence[int]) -> Floats:
    """The affine of a part of a volume, whose first voxel is the whole's `corner`."""
    return affine @ affine_of(np.eye(3), corner)


def check_size(shape: Iterable[Any]) -> None:
    limits.VOXELS.check(math.prod(map(int, shape)))


def affine_of(axes: Any, origin: Any) -> Floats:
    """From the step along each voxel axis, in rows, and the first voxel's centre."""
    return np.vstack([np.column_stack([np.transpose(axes), origin]), [0, 0, 0, 1]])


def voxel_size(affine: Floats) -> Floats:
    """(3,) the distance between voxels along each axis."""
    return np.linalg.norm(affine[:3, :3], axis=0)
