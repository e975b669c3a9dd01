"""Volume files: NIfTI, MGZ, NRRD, MetaImage and legacy VTK. DICOM has its own package."""

import gzip
import math
import re
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Space
from carotidmap.readers.companions import data_files, metaimage_header, nrrd_header
from carotidmap.readers.files import IMPORTING, NIBABEL, ending
from carotidmap.readers.meshes.vtk_files import read_structured_points
from carotidmap.readers.volumes.volume import (
    NO_ORIENTATION,
    Segment,
    Slab,
    Volume,
    affine_of,
    check_size,
    every_slice,
    starting_at,
    voxel_size,
)

SAME_SIZE = 0.01  # relative difference within which two statements of a voxel's size agree
NRRD_SPACES: dict[str, Space] = {"LPS": "LPS", "LAS": "LPS", "RAS": "RAS"}
NRRD_LEFT_HANDED = ("LAS", "3LH")  # left-anterior-superior and 3D-left-handed
NRRD_IMAGE_TYPES = {"short": "i2", "int16": "i2", "unsigned short": "u2", "ushort": "u2", "uint16": "u2"} | {
    "unsigned char": "u1",
    "uchar": "u1",
    "uint8": "u1",
    "int": "i4",
    "int32": "i4",
    "float": "f4",
    "double": "f8",
}
NRRD_SKIPS = ("line skip", "lineskip", "byte skip", "byteskip")
TRUNCATED = "the file is truncated: it is shorter than its header says"
METAIMAGE_TYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"} | {
    "LONG": "i4",
    "ULONG": "u4",
    "LONG_LONG": "i8",
    "ULONG_LONG": "u8",
    "FLOAT": "f4",
    "DOUBLE": "f8",
}


def read_volume(path: Path, slab: Slab = every_slice) -> Volume:
    """A volume in the coordinates of its own file. A folder is read as one DICOM series.

    Slices outside the `slab` are left out wherever the format lets them be skipped.
    """
    end = ".dcm" if path.is_dir() else ending(path)
    if end == ".dcm":
        with IMPORTING:
            from carotidmap.readers.dicom import frames, segmentations, series

        is_segmentation = path.is_file() and frames.modality_of(path) == "SEG"
        return segmentations.read_segmentation(path) if is_segmentation else series.read_series(path, slab)
    if missing := [file for file in data_files(path) if not file.is_file()]:
        raise InputError(f"its other file, {missing[0].name}, is missing (not found)")
    if end in NIBABEL:
        return _read_nifti(path, slab)
    if end == ".vtk":
        return _read_vtk(path)
    return _read_metaimage(path, slab) if end in (".mha", ".mhd") else _read_nrrd(path, slab)


def _read_slices(stream: BinaryIO | gzip.GzipFile, dtype: np.dtype, shape: Any, wanted: slice) -> Floats:
    """(I, J, k) from a stream that stands at the first voxel."""
    columns, rows = map(int, shape[:2])
    stream.seek(wanted.start * rows * columns * dtype.itemsize, 1)
    voxels = np.empty((wanted.stop - wanted.start, rows, columns), dtype)
    if stream.readinto(voxels.reshape(-1).view(np.uint8).data) < voxels.nbytes:  # type: ignore[union-attr]
        raise InputError(TRUNCATED)
    return voxels.astype(dtype.newbyteorder("="), copy=False).T


def _read_nifti(path: Path, slab: Slab) -> Volume:
    with IMPORTING:
        import nibabel

    image: Any = nibabel.load(path, mmap=False)
    check_size(image.shape)
    if len(image.shape) < 3:
        raise InputError("it is not a three-dimensional volume")
    placement: tuple[Floats, Space, tuple[str, ...]]
    if isinstance(image, nibabel.MGHImage):
        placement = image.affine, "RAS", ()
    elif isinstance(image.header, nibabel.Nifti1Header):
        placement = _nifti_placement(image.header)
    else:
        repair = (
            "an Analyze header gives no orientation, so its first axis was taken to run from right to left"
        )
        placement = image.affine, "", (repair,)
    affine, space, repairs = placement
    wanted = slab(affine, image.shape[:3], space)
    data = np.asarray(image.dataobj[:, :, wanted])
    if data.dtype.names:  # colour
        data = data[data.dtype.names[0]]
    layers = np.moveaxis(data.reshape(*data.shape[:3], -1, order="F"), -1, 0)
    return Volume(layers, starting_at(affine, (0, 0, wanted.start)), space, repairs=repairs)


def _nifti_placement(header: Any) -> tuple[Floats, Space, tuple[str, ...]]:
    """A header places its voxels up to three times: by sform, qform and pixdim. A placeholder gives way."""
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    sizes = np.array(header.get_zooms()[:3], float)
    if sform is None:
        if qform is None:
            return np.diag([*sizes, 1.0]), "", (NO_ORIENTATION,)
        return qform, "RAS", ()
    stated = voxel_size(sform)
    agree = np.allclose(stated, sizes, rtol=SAME_SIZE, atol=0)
    if not agree and np.allclose(stated, 1):
        if qform is not None:
            return qform, "RAS", ("its sform has voxels of 1 mm, against its pixdim, so its qform was used",)
        return (
            np.diag([*sizes, 1.0]),
            "",
            (f"apart from an sform with voxels of 1 mm, against its pixdim, {NO_ORIENTATION}",),
        )
    remedy = "Save it again from a viewer in which it lies on its image"
    if not agree and not np.allclose(sizes, 1):
        one, other = (" × ".join(f"{size:.3g}" for size in some) for some in (stated, sizes))
        raise InputError(f"its header gives two voxel sizes: {one} by its sform, {other} by pixdim. {remedy}")
    if agree and qform is not None and np.linalg.det(sform) * np.linalg.det(qform) < 0:
        raise InputError(
            "its header contradicts itself: the qform and the sform are mirror images, "
            f"so left cannot be told from right. {remedy}"
        )
    return sform, "RAS", ()


def _read_nrrd(path: Path, slab: Slab) -> Volume:
    with IMPORTING:
        import nrrd

    with path.open("rb") as file:
        header = nrrd_header(file)
        check_size(sizes := header["sizes"])
        affine, space, spatial, repairs = _nrrd_placement(header)
        for data_file in data_files(path):
            header["datafile"] = str(data_file)
        wanted = slab(affine, sizes[spatial], space)
        is_plain = len(sizes) == 3 and not any(header.get(name) for name in (*NRRD_SKIPS, "datafile"))
        can_skip = is_plain and header["type"] in NRRD_IMAGE_TYPES and header["encoding"] in ("raw", "gzip")
        if can_skip and wanted.stop - wanted.start < sizes[2]:
            order = ">" if header.get("endian") == "big" else "<"
            stream = file if header["encoding"] == "raw" else gzip.GzipFile(fileobj=file)
            data = _read_slices(stream, np.dtype(order + NRRD_IMAGE_TYPES[header["type"]]), sizes, wanted)
            affine = starting_at(affine, (0, 0, wanted.start))
        else:
            data = nrrd.read_data(header, file, str(path))
    layers = np.moveaxis(data, np.flatnonzero(spatial), [-3, -2, -1])
    return Volume(layers.reshape(-1, *layers.shape[-3:]), affine, space, _slicer_segments(header), repairs)


def _nrrd_placement(header: dict[str, Any]) -> tuple[Floats, Space, Mask, tuple[str, ...]]:
    """The affine, the space, which of the file's axes lie in space, and repairs."""
    if "space directions" in header:
        rows = [[np.nan] * 3 if row is None else row[:3] for row in header["space directions"]]
        axes, repairs = np.array(rows, float), []
    else:
        axes, repairs = (
            np.diag(header.get("spacings", np.full(len(header["sizes"]), np.nan))),
            [NO_ORIENTATION],
        )
        axes = axes[:, np.isfinite(axes.diagonal())][:, :3]
    spatial = np.isfinite(axes).all(axis=1) & axes.any(axis=1)  # the others are layers, or time
    if axes[spatial].shape != (3, 3):
        raise InputError("it is not a three-dimensional volume with a stated voxel size")
    affine = affine_of(axes[spatial], header.get("space origin", np.zeros(3))[:3])
    name = header.get("space", "").upper()
    initials = ("".join(word[0] for word in name.split("-")) if "-" in name else name)[:3]
    if initials in NRRD_LEFT_HANDED:  # its coordinates as they stand would mirror the anatomy
        affine[1] *= -1
    return affine, NRRD_SPACES.get(initials, ""), spatial, tuple(repairs)


def _slicer_segments(header: dict[str, Any]) -> list[Segment]:
    segments = []
    for key in header:
        if match := re.fullmatch(r"Segment(\d+)_Name", key):
            n = int(match[1])
            code, layer = int(header.get(f"Segment{n}_LabelValue", 1)), header.get(f"Segment{n}_Layer")
            if layer is None:  # before Slicer 4.11, each segment had a layer to itself
                segments.append(Segment(n + 1, header[key], n, code))
            else:
                segments.append(Segment(code, header[key], int(layer), code))
    return segments


def _read_metaimage(path: Path, slab: Slab) -> Volume:
    """Read directly: ITK is 250 MB, and VTK transposes the directions and takes a short file for whole."""
    fields, files, header_bytes = metaimage_header(path)

    def numbers(names: str, default: Any) -> Floats:
        """A field, under the first of its names that the header uses."""
        text = next((fields[name] for name in names.split() if name in fields), None)
        return np.array(default if text is None else text.split(), float)

    def is_set(*names: str) -> bool:
        return any(fields.get(name, "").lower() in ("true", "1") for name in names)

    sizes = numbers("DimSize", []).astype(int)
    channels = int(fields.get("ElementNumberOfChannels", 1))
    check_size([*sizes, channels])
    if (rank := len(sizes)) < 3:
        raise InputError("it is not a three-dimensional volume")
    order = ">" if is_set("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + METAIMAGE_TYPES[fields["ElementType"].removeprefix("MET_")])
    count = math.prod(map(int, sizes)) * channels // max(len(files), 1)  # in each file
    skipped = int(fields.get("HeaderSize", 0))
    directions = numbers("TransformMatrix Rotation Orientation", np.eye(rank)).reshape(rank, rank)
    axes = directions * numbers("ElementSpacing ElementSize", np.ones(rank))[:, None]
    affine = affine_of(axes[:3, :3], numbers("Offset Position Origin", np.zeros(rank))[:3])
    start = max(skipped, 0) if files else header_bytes
    is_text = "BinaryData" in fields and not is_set("BinaryData")
    if rank == 3 and channels == 1 and len(files) < 2 and skipped >= 0 and not is_text:
        wanted = slab(affine, sizes.tolist(), "LPS")
        if not is_set("CompressedData"):
            with (files or [path])[0].open("rb") as stream:
                stream.seek(start)
                voxels = _read_slices(stream, dtype, sizes, wanted)
            return Volume(voxels[None], starting_at(affine, (0, 0, wanted.start)), "LPS")
        sizes[2] = wanted.stop  # what lies beyond need not be unpacked
        count = math.prod(map(int, sizes))
    pieces = []
    for file in files or [path]:
        data: Any = memoryview(file.read_bytes())[start:]
        if is_set("CompressedData"):
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, count * dtype.itemsize)
        elif is_text:
            data = np.array(bytes(data).split(), float).astype(dtype).tobytes()
        if (spare := len(data) - count * dtype.itemsize) < 0:
            raise InputError(TRUNCATED)
        pieces.append(np.frombuffer(data, dtype, count, spare if skipped < 0 else 0))
    voxels = (pieces[0] if len(pieces) == 1 else np.concatenate(pieces)).astype(dtype.newbyteorder("="))
    layers = voxels.reshape(-1, *sizes[2::-1], channels).T
    return Volume(layers[..., 0] if channels > 1 else np.moveaxis(layers[0], -1, 0), affine, "LPS")


def _read_vtk(path: Path) -> Volume:
    with path.open("rb") as file:
        for sizes in re.findall(rb"\nDIMENSIONS\s+(\d+)\s+(\d+)\s+(\d+)", file.read(2048)):
            check_size(sizes)
    layers, axes, origin = read_structured_points(path)
    return Volume(layers, affine_of(axes, origin), "", repairs=(NO_ORIENTATION,))
