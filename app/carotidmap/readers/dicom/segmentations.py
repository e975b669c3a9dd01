"""DICOM segmentations (SEG): binary, fractional, or a label map."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from carotidmap.core.errors import InputError
from carotidmap.readers.dicom.frames import (
    frame_count,
    frame_value,
    grid_of,
    plane_of,
    read_dataset,
    stated_steps,
)
from carotidmap.readers.volumes.volume import Segment, Volume, check_size


def read_segmentation(path: Path) -> Volume:
    """Slices that have no frame are left unlabelled."""
    dicom = read_dataset(path)
    count = frame_count(dicom)
    check_size([dicom.Rows, dicom.Columns, count])
    pixels = dicom.pixel_array.reshape(count, dicom.Rows, dicom.Columns)
    planes = [plane for frame in range(count) if (plane := plane_of(dicom, frame))]
    if len(planes) < count:
        raise InputError("its frames do not all state their position, orientation and pixel size")
    grid = grid_of(planes, stated_steps(dicom))
    names = {int(item.SegmentNumber): str(item.get("SegmentLabel", "")) for item in dicom.SegmentSequence}
    if dicom.SegmentationType == "LABELMAP":
        background = dicom.get("PixelPaddingValue") or 0
        segments = [
            Segment(number, name, 0, number) for number, name in names.items() if number != background
        ]
        layer_of = [0] * count
    else:
        pixels = (pixels > (dicom.get("MaximumFractionalValue") or 1) / 2).view(np.uint8)
        segments = [Segment(number, name, layer, 1) for layer, (number, name) in enumerate(names.items())]
        group = "SegmentIdentificationSequence"
        numbers = (frame_value(dicom, frame, group, "ReferencedSegmentNumber") for frame in range(count))
        layer_of = [list(names).index(number) for number in numbers]
    shape = (segments[-1].layer + 1 if segments else 1, grid.slices.max() + 1, dicom.Rows, dicom.Columns)
    check_size(shape)
    layers = np.zeros(shape, pixels.dtype)
    for frame, layer, k, shift in zip(
        pixels, layer_of, grid.slices, np.rint(grid.places[:, 1::-1]), strict=True
    ):
        placed = ndimage.shift(frame, shift, order=0) if shift.any() else frame
        np.maximum(layers[layer, k], placed, out=layers[layer, k])
    return Volume(layers.transpose(0, 3, 2, 1), grid.affine, "LPS", segments)
