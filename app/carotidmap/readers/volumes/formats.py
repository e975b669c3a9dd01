"""Voxels and their place in the patient: NIfTI, MGZ, NRRD, MetaImage and DICOM."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.readers import limits
from carotidmap.readers.files import IMPORTING, ending
from carotidmap.readers.parts import Space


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

    def __post_init__(self) -> None:
        if self.layers.ndim != 4 or min(self.layers.shape[1:]) < 2:
            raise InputError("it is not a three-dimensional volume")
        if not np.isfinite(self.affine).all() or not np.linalg.det(self.affine):
            raise InputError("its header gives no valid voxel size and orientation")


def read_volume(path: Path) -> Volume:
    """A volume in the coordinates of its own file. A folder is read as one DICOM series."""
    end = ending(path)
    if end in (".nii", ".nii.gz", ".mgz"):
        return _read_nifti(path)
    if end in (".seg.nrrd", ".nrrd", ".nhdr"):
        return _read_nrrd(path)
    if end == ".dcm" and is_dicom_segmentation(path):
        return _read_dicom_segmentation(path)
    return _read_with_itk(path)


def is_dicom_segmentation(path: Path) -> bool:
    with IMPORTING:
        from pydicom import dcmread

    return dcmread(path, stop_before_pixels=True, specific_tags=["Modality"]).get("Modality") == "SEG"


def _check_size(shape: Iterable[Any]) -> None:
    limits.VOXELS.check(math.prod(map(int, shape)))


def _affine(axes: Floats, origin: Any) -> Floats:
    """From the step along each voxel axis, in rows, and the first voxel's centre."""
    return np.vstack([np.column_stack([np.transpose(axes), origin]), [0, 0, 0, 1]])


def _read_nifti(path: Path) -> Volume:
    with IMPORTING:
        import nibabel

    image: Any = nibabel.load(path, mmap=False)
    _check_size(image.shape)
    data = np.asarray(image.dataobj)
    layers = np.moveaxis(data.reshape(*data.shape[:3], -1, order="F"), -1, 0)
    if ending(path) == ".mgz" or image.header["sform_code"] or image.header["qform_code"]:
        return Volume(layers, image.affine, "RAS")
    repair = "the header gives no orientation, so the voxel axes were taken to be right-handed"
    return Volume(layers, np.diag([*image.header.get_zooms()[:3], 1.0]), "", repairs=(repair,))


def _read_nrrd(path: Path) -> Volume:
    with IMPORTING:
        import nrrd

    header = nrrd.read_header(str(path))
    _check_size(header["sizes"])
    data = nrrd.read(str(path))[0]
    if "space directions" in header:
        axes = np.array([[np.nan] * 3 if row is None else row for row in header["space directions"]])
    else:
        axes = np.diag(header.get("spacings", np.full(data.ndim, np.nan)))
    spatial = np.isfinite(axes).all(axis=1)
    if axes[spatial].shape != (3, 3):
        raise InputError("it is not a three-dimensional volume with a stated voxel size")
    layers = data[None] if spatial.all() else np.moveaxis(data, int(spatial.argmin()), 0)
    affine = _affine(axes[spatial], header.get("space origin", np.zeros(3)))
    name = header.get("space", "").upper()
    name = "".join(word[0] for word in name.split("-")) if "-" in name else name
    if name == "LAS":  # left-handed: its coordinates as they stand would mirror the anatomy
        affine[1] *= -1
    spaces: dict[str, Space] = {"LPS": "LPS", "LAS": "LPS", "RAS": "RAS"}
    segments = []
    for key in header:
        if match := re.fullmatch(r"Segment(\d+)_Name", key):
            n = int(match[1])  # before Slicer 4.11, each segment had a layer to itself
            code, layer = int(header.get(f"Segment{n}_LabelValue", 1)), header.get(f"Segment{n}_Layer")
            value = n + 1 if layer is None else code
            segments.append(Segment(value, header[key], int(layer or 0) if layer else n, code))
    return Volume(layers, affine, spaces.get(name, ""), segments)


def _read_dicom_segmentation(path: Path) -> Volume:
    with IMPORTING:
        import highdicom

    dicom = highdicom.seg.segread(path)
    names = {int(item.SegmentNumber): str(item.SegmentLabel) for item in dicom.SegmentSequence}
    _check_size([dicom.Rows, dicom.Columns, dicom.NumberOfFrames])
    geometry = dicom.get_volume_geometry()
    if geometry is None:
        raise InputError("its frames do not lie on one regular grid")
    numbers = list(dicom.segment_numbers)
    _check_size([*geometry.spatial_shape, len(numbers)])
    volume = dicom.get_volume(rescale_fractional=False)
    layers = np.moveaxis(volume.array, -1, 0) > dicom.get("MaximumFractionalValue", 1) / 2
    segments = [Segment(number, names[number], layer, 1) for layer, number in enumerate(numbers)]
    return Volume(layers, volume.affine, "LPS", segments)


def _read_with_itk(path: Path) -> Volume:
    with IMPORTING:
        import SimpleITK

    itk: Any = SimpleITK
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = itk.ImageFileReader()
    files = itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else [str(path)]
    if not files:
        raise InputError("the folder holds no DICOM series")
    reader.SetFileName(files[0])
    reader.ReadImageInformation()
    _check_size([*reader.GetSize(), len(files), reader.GetNumberOfComponents()])
    image = itk.ReadImage(files if len(files) > 1 else files[0])
    if image.GetDimension() != 3:
        raise InputError("it is not a three-dimensional volume")
    axes = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()).T
    data = itk.GetArrayFromImage(image).T
    return Volume(data if data.ndim == 4 else data[None], _affine(axes, image.GetOrigin()), "LPS")
