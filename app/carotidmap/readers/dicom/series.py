"""One DICOM image: a folder of slices, one slice that stands for its series, or a file of many frames."""

from collections import defaultdict
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
from pydicom import Dataset
from scipy import ndimage

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.text import counted, first_few
from carotidmap.readers.companions import dicom_files
from carotidmap.readers.dicom.frames import (
    ON_GRID,
    Grid,
    frame_count,
    frame_value,
    grid_of,
    plane_of,
    read_dataset,
    stated_steps,
)
from carotidmap.readers.files import reading
from carotidmap.readers.volumes.volume import (
    NO_ORIENTATION,
    Slab,
    Volume,
    check_size,
    every_slice,
    starting_at,
)

CENTIMETRES = 3  # the code for the unit of an ultrasound region


def read_series(path: Path, slab: Slab = every_slice) -> Volume:
    """Each slice lies at its stated position. Where slices are missing or uneven, others are interpolated."""
    headers = _series(path)
    first = next(iter(headers.values()))
    modality = str(first.get("Modality", ""))
    frames = [(header, frame) for header in headers.values() for frame in range(frame_count(header))]
    if len({(header.Rows, header.Columns) for header in headers.values()}) > 1:
        raise InputError("its slices differ in size")
    check_size([first.Rows, first.Columns, len(frames)])
    planes = [plane for header, frame in frames if (plane := plane_of(header, frame))]
    if len(headers) == 1 and len({tuple(plane.origin) for plane in planes}) < 2:  # a sweep of ultrasound
        affine, voxels = np.diag([*_sweep_spacing(first), 1.0]), _grey_levels(next(iter(headers)))
        return Volume(voxels.T[None], affine, "", repairs=(NO_ORIENTATION,), modality=modality)
    if len(planes) < len(frames):
        raise InputError("its slices do not all state their position, orientation and pixel size")
    grid = grid_of(planes, stated_steps(first))
    if len(set(grid.slices)) < len(frames):
        raise InputError(
            "it has several images at one position (echoes, phases or times); put one set in its own folder"
        )
    check_size([first.Rows, first.Columns, grid.slices.max() + 1])
    files = list(headers)
    if len(files) == len(frames):  # a file for each slice, so only some need decoding
        wanted = slab(grid.affine, (first.Columns, first.Rows, grid.slices.max() + 1), "LPS")
        low = grid.slices[grid.slices <= wanted.start].max()
        kept = (grid.slices >= low) & (grid.slices <= grid.slices[grid.slices >= wanted.stop - 1].min())
        files = list(compress(files, kept))
        grid = Grid(starting_at(grid.affine, (0, 0, low)), grid.places[kept] - [0, 0, low])
    slices = [frame for file in files for frame in _grey_levels(file)]
    return Volume(_on_grid(slices, grid).T[None], grid.affine, "LPS", modality=modality)


def is_slice(header: Dataset) -> bool:
    """Whether a file is one slice of an image, so that its neighbours belong with it."""
    return _is_image(header) and frame_count(header) == 1


def _is_image(header: Dataset) -> bool:
    is_scout = "LOCALIZER" in (header.get("ImageType") or ())
    return "Rows" in header and header.get("Modality") not in ("SEG", "RTDOSE") and not is_scout


def _series(path: Path) -> dict[Path, Dataset]:
    """The headers of the one series that a folder holds, or that a file belongs to."""
    named = read_dataset(path, pixels=False) if path.is_file() else None
    if named is not None and not is_slice(named):
        if not _is_image(named):
            raise InputError("this DICOM file holds no image")
        return {path: named}
    found: dict[str, dict[Path, Dataset]] = defaultdict(dict)
    seen = set()
    for file in dicom_files(path if named is None else path.parent):
        with reading(file):
            header = read_dataset(file, pixels=False)
        instance = (header.get("SOPInstanceUID", file), str(header.get("ImagePositionPatient")))
        if _is_image(header) and (series := header.get("SeriesInstanceUID", ""), instance) not in seen:
            seen.add((series, instance))  # a copy of a slice counts once
            found[series][file] = header
    if named is not None:
        return found[named.get("SeriesInstanceUID", "")]
    if not found:
        raise InputError("the folder holds no DICOM series")
    if len(found) > 1:
        listed = first_few([_described(series) for series in found.values()], 8)
        raise InputError(
            f"the folder holds {len(found)} DICOM series: {listed}. "
            "Under `image`, name one file of the series that was segmented"
        )
    return next(iter(found.values()))


def _described(series: dict[Path, Dataset]) -> str:
    file, header = next(iter(series.items()))
    name = header.get("SeriesDescription") or f"series {header.get('SeriesNumber') or 'with no name'}"
    return f"“{name}” ({counted(len(series), 'file')}, such as {file.name})"


def _grey_levels(file: Path) -> Floats:
    """(F, rows, columns), rescaled as the header says: in Hounsfield units for CT."""
    with reading(file):
        dataset = read_dataset(file)
        pixels = dataset.pixel_array
    if dataset.get("SamplesPerPixel", 1) > 1:
        pixels = pixels[..., 0]
    pixels = pixels.reshape(-1, dataset.Rows, dataset.Columns)
    group = "PixelValueTransformationSequence"
    slopes, intercepts = (
        np.array([frame_value(dataset, i, group, name) or default for i in range(len(pixels))], np.float32)
        for name, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    if (slopes == 1).all() and not intercepts.any():
        return pixels
    levels = pixels * slopes[:, None, None] + intercepts[:, None, None]
    is_whole = not (slopes % 1).any() and not (intercepts % 1).any() and np.abs(levels).max() < 2**15
    return levels.astype(np.int16) if is_whole else levels  # half the memory


def _on_grid(frames: list[Floats], grid: Grid) -> Floats:
    """(K, rows, columns) from frames at their places, interpolated linearly where none lies on a slice."""
    dtype = np.result_type(*{frame.dtype for frame in frames})
    for i in np.flatnonzero(np.abs(grid.places[:, :2]).max(axis=1) > ON_GRID):
        frames[i] = ndimage.shift(frames[i], grid.places[i, 1::-1], order=1, mode="nearest")
    heights = grid.places[:, 2]
    heights = np.where(np.abs(heights - grid.slices) <= ON_GRID, grid.slices, heights)
    heights[heights.argmin()] = min(heights.min(), 0)  # or an end slice would stay unfilled
    heights[heights.argmax()] = max(heights.max(), grid.slices.max())
    voxels = np.empty((grid.slices.max() + 1, *frames[0].shape), dtype)
    for below, above in pairwise(np.argsort(heights)):
        for k in range(int(np.ceil(heights[below])), int(heights[above]) + 1):
            share = (k - heights[below]) / (heights[above] - heights[below])
            if share in (0, 1):
                voxels[k] = frames[above if share else below]
            else:
                between = (1 - share) * frames[below] + share * frames[above]
                voxels[k] = between if dtype.kind == "f" else np.rint(between)
    return voxels


def _sweep_spacing(header: Dataset) -> list[float]:
    """mm between columns, rows and frames."""
    if frame_count(header) == 1:
        raise InputError("it is not a three-dimensional volume: it has only one slice")
    in_plane = [
        [10 * abs(region.PhysicalDeltaX), 10 * abs(region.PhysicalDeltaY)]
        for region in header.get("SequenceOfUltrasoundRegions") or []
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == CENTIMETRES
    ]
    if pixel := frame_value(header, 0, "PixelMeasuresSequence", "PixelSpacing"):
        in_plane.append([float(pixel[1]), float(pixel[0])])
    if not in_plane or not (steps := stated_steps(header)):
        raise InputError(
            "its header does not state the size of its pixels and the distance between its frames; "
            "save it as NIfTI or NRRD with its true voxel size"
        )
    return [*in_plane[0], steps[0]]
