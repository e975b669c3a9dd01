"""DICOM files, and where each of their frames lies in the patient."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset, uid

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.errors import InputError
from carotidmap.readers.volumes.volume import affine_of

SAME_PLANE = 0.02  # mm between frames that lie at one position; positions may be rounded to 0.01 mm
ON_GRID = 0.05  # of a step: how far a frame may lie from its place on a regular grid
PARALLEL = 0.002  # of a pixel's size: how far the axes of parallel frames may differ
FINEST = 4  # steps, at most, into which the least gap between frames is divided
TRANSFER_SYNTAXES = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


class Plane(NamedTuple):
    """A frame's place, in LPS and mm."""

    origin: Floats  # (3,) the centre of the first pixel
    axes: Floats  # (2, 3) the step to the next column, and to the next row


class Grid(NamedTuple):
    """Regular slices that hold a set of parallel frames."""

    affine: Floats  # (4, 4) from (column, row, slice) to mm; sheared if the gantry was tilted
    places: Floats  # (F, 3) the first pixel of each frame, in voxels

    @property
    def slices(self) -> Ints:
        """(F,) the slice nearest to each frame."""
        return np.rint(self.places[:, 2]).astype(int)


def read_dataset(path: Path, pixels: bool = True) -> Dataset:
    """A file, with or without its preamble."""
    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        encoding: Any = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = TRANSFER_SYNTAXES[encoding]
    return dataset


def modality_of(path: Path) -> str:
    """Such as "CT", "SEG" or "RTSTRUCT"."""
    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True, specific_tags=["Modality"])
    return str(dataset.get("Modality", ""))


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def frame_value(dataset: Dataset, frame: int, group: str, name: str) -> Any:
    """An attribute of a frame: its own, else that which all frames share, else the file's; or None."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for groups in (*([own[frame]] if frame < len(own) else []), *shared):
        for item in groups.get(group) or []:
            if item.get(name) is not None:
                return item.get(name)
    return dataset.get(name)


def plane_of(dataset: Dataset, frame: int = 0) -> Plane | None:
    """None if the file does not place its frames in the patient."""
    position = frame_value(dataset, frame, "PlanePositionSequence", "ImagePositionPatient")
    directions = frame_value(dataset, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = frame_value(dataset, frame, "PixelMeasuresSequence", "PixelSpacing")
    if not (position and directions and spacing):
        return None
    between_rows, between_columns = map(float, spacing)
    axes = np.array(directions, float).reshape(2, 3) * [[between_columns], [between_rows]]
    return Plane(np.array(position, float), axes)


def stated_steps(dataset: Dataset) -> list[float]:
    """What the header says of the distance between slices, the more reliable first."""
    names = ("SpacingBetweenSlices", "SliceThickness")
    steps = (frame_value(dataset, 0, "PixelMeasuresSequence", name) for name in names)
    return [abs(float(step)) for step in steps if step]


def grid_of(planes: Sequence[Plane], steps: Iterable[float]) -> Grid:
    """The coarsest regular grid on which all frames lie or, failing that, a fine one.

    Frames may be missing, repeated, in any order, and at rounded positions. `steps` are tried for
    the distance between slices where the least gap between frames does not fit.
    """
    axes = planes[0].axes
    if np.abs([plane.axes - axes for plane in planes]).max() > PARALLEL * np.abs(axes).max():
        raise InputError("its slices are not parallel, or differ in pixel size")
    normal = np.cross(*axes) / np.linalg.norm(np.cross(*axes))
    origins = np.array([plane.origin for plane in planes])
    heights = origins @ normal
    levels = np.sort(heights)
    levels = levels[np.diff(levels, prepend=-np.inf) > SAME_PLANE]
    if len(levels) < 2:
        raise InputError("it is not a three-dimensional volume: it has only one slice")
    gaps = np.diff(levels)
    usual = gaps[gaps < (1 + 2 * ON_GRID) * gaps.min()].mean()  # rounding makes equal gaps differ
    for step in (usual, *(s for s in steps if s >= usual / FINEST), *(usual / np.arange(2, FINEST + 1))):
        counted = np.append(0, np.cumsum(np.maximum(np.rint(gaps / step), 1)))
        fitted = levels[0] + counted * np.ptp(levels) / counted[-1]
        if np.abs(fitted - levels).max() <= max(ON_GRID * step, SAME_PLANE):
            count = counted[-1]
            break
    else:
        count = np.ceil(np.ptp(levels) / max(usual / FINEST, np.median(gaps) / FINEST**2))
    first, last = origins[heights.argmin()], origins[heights.argmax()]
    affine = affine_of([*axes, (last - first) / count], first)
    return Grid(affine, np.linalg.solve(affine[:3, :3], (origins - first).T).T)
