"""Write meshes, contours and masks in every format that is read, with the libraries that users' tools use.

Everything given here is in LPS; `space` says what the file is to hold.
"""

import json
from itertools import pairwise

import numpy as np
import pandas as pd

from carotidmap.core.motions import transform

HALF_TURN = np.array([-1.0, -1.0, 1.0])
TO_RAS = np.diag([*HALF_TURN, 1.0])
MESHES = ("binary.stl", "ascii.stl", "binary.ply", "ascii.ply", "a.obj", "binary.vtp", "ascii.vtp")
MESHES += ("binary.vtk", "ascii.vtk", "a.gii", "a.gii.gz", "a.surf")
VOLUMES = ("a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.mhd", "a.seg.nrrd", "a.dcm")


def write_mesh(mesh, path):
    """As text if the file's name has "ascii" in it."""
    import nibabel
    import pyvista

    if path.suffix == ".surf":
        nibabel.freesurfer.write_geometry(path, mesh.vertices, mesh.faces, "simulated")
    elif ".gii" in path.suffixes:
        array = nibabel.gifti.GiftiDataArray
        arrays = [array(mesh.vertices.astype("f4"), "pointset"), array(mesh.faces.astype("i4"), "triangle")]
        arrays += [array(v.astype("f4"), "shape", meta={"Name": name}) for name, v in mesh.values.items()]
        nibabel.GiftiImage(darrays=arrays).to_filename(path)
    else:
        data = pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces)
        data.point_data.update(mesh.values)
        data.save(path, binary="ascii" not in path.name)
    return path


def polygons_of(contours):
    return [contours.points[start:end] for start, end in pairwise(contours.starts)]


def contour_table(lumen, wall, repeat=1):
    """One row for each point of two lists of polygons."""
    pieces = [
        pd.DataFrame({"boundary": name, "repeat": repeat, "contour": i, **dict(zip("xyz", p.T, strict=True))})
        for name, polygons in (("lumen", lumen), ("wall", wall))
        for i, p in enumerate(polygons)
    ]
    return pd.concat(pieces, ignore_index=True)


def write_table(table, path, **options):
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False, engine="xlsxwriter", **options)
    else:
        table.to_csv(path, index=False, **{"sep": "\t" if path.suffix == ".tsv" else ",", **options})
    return path


def write_markups(curves, path, space="LPS", kind="ClosedCurve"):
    """`curves` is a list of (name, control points)."""
    markups = [
        {
            "type": kind,
            "coordinateSystem": space,
            "controlPoints": [
                {"label": f"{name}-{i + 1}", "position": point.tolist(), "positionStatus": "defined"}
                for i, point in enumerate(points * (HALF_TURN if space == "RAS" else 1))
            ],
        }
        for name, points in curves
    ]
    path.write_text(json.dumps({"markups": markups}))
    return path


def grid(low, high, spacing, rotation=None):
    """The affine and voxel centres (I, J, K, 3) of a box that is turned about its middle."""
    shape = np.ceil(np.subtract(high, low) / spacing).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = (np.eye(3) if rotation is None else rotation) * np.broadcast_to(spacing, 3)
    affine[:3, 3] = np.add(low, high) / 2 - affine[:3, :3] @ (shape - 1) / 2
    return affine, transform(affine, np.moveaxis(np.indices(shape), 0, -1))


def write_volume(masks, affine, path, space="LPS"):
    """Named masks, numbered from 1. They may overlap in .seg.nrrd and DICOM; elsewhere the first wins."""
    if path.suffix == ".dcm":
        return _write_dicom_segmentation(masks, affine, path)
    if path.name.endswith(".seg.nrrd"):
        fields = {
            f"Segment{i}_{key}": value
            for i, name in enumerate(masks)
            for key, value in (("Name", name), ("Layer", i), ("LabelValue", 1))
        }
        return write_voxels(np.array(list(masks.values()), np.uint8), affine, path, space, fields)
    labels = np.select(list(masks.values()), range(1, len(masks) + 1))
    return write_voxels(labels.astype(np.uint8), affine, path, space)


def write_voxels(voxels, affine, path, space="LPS", fields=()):
    if ".nii" in path.suffixes:
        import nibabel

        nibabel.Nifti1Image(voxels, TO_RAS @ affine).to_filename(path)
    elif path.suffix == ".nrrd":
        import nrrd

        affine = {"LPS": np.eye(4), "RAS": TO_RAS, "LAS": np.diag([1, -1, 1, 1])}[space] @ affine
        axes = np.vstack([np.full((voxels.ndim - 3, 3), np.nan), affine[:3, :3].T])
        names = {"L": "left", "R": "right", "A": "anterior", "P": "posterior", "S": "superior"}
        header = {"space": "-".join(map(names.get, space)), "space directions": axes}
        header |= {"space origin": affine[:3, 3], **dict(fields)}
        nrrd.write(str(path), voxels, header, compression_level=1)
    else:
        spacing, is_whole = np.linalg.norm(affine[:3, :3], axis=0), path.suffix == ".mha"
        header = {
            "NDims": [3],
            "TransformMatrix": (affine[:3, :3] / spacing).T.ravel(),
            "Offset": affine[:3, 3],
            "ElementSpacing": spacing,
            "DimSize": voxels.shape,
            "ElementType": [{"uint8": "MET_UCHAR", "float32": "MET_FLOAT"}[voxels.dtype.name]],
            "ElementDataFile": ["LOCAL" if is_whole else f"{path.stem}.raw"],
        }
        text = "".join(f"{name} = {' '.join(map(str, values))}\n" for name, values in header.items())
        path.write_text(text)
        with (path if is_whole else path.with_suffix(".raw")).open("ab" if is_whole else "wb") as file:
            file.write(voxels.tobytes("F"))
    return path


def write_dicom(path, modality, pixels=None, preamble=True, **attributes):
    """A file with the given attributes, and pixels (rows, columns) or (frames, rows, columns)."""
    from pydicom import Dataset, FileMetaDataset, uid

    dataset = Dataset()
    dataset.update({"SOPClassUID": uid.MRImageStorage, "SOPInstanceUID": uid.generate_uid()})
    dataset.update({"Modality": modality, "SeriesInstanceUID": "1.2.3"} | attributes)
    if pixels is not None:
        dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.file_meta = FileMetaDataset()
    if preamble:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=preamble, implicit_vr=not preamble)
    return path


def item(**attributes):
    """One item of a DICOM sequence."""
    from pydicom import Dataset

    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def write_slice(path, pixels, position, spacing=(0.5, 0.4), directions=(1, 0, 0, 0, 1, 0), **attributes):
    """`spacing` is between rows, then between columns."""
    place = {"ImagePositionPatient": position, "ImageOrientationPatient": directions, "PixelSpacing": spacing}
    place = {name: np.round(values, 6).tolist() for name, values in place.items()}
    return write_dicom(path, attributes.pop("Modality", "MR"), pixels, **place, **attributes)


def _write_dicom_segmentation(masks, affine, path):
    import highdicom as hd
    from pydicom import Dataset, FileMetaDataset, uid
    from pydicom.sr.codedict import codes

    source = Dataset()
    source.file_meta = FileMetaDataset()
    source.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    source.update({f"{name}UID": hd.UID() for name in ("StudyInstance", "SeriesInstance", "SOPInstance")})
    blank = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"
    source.update(dict.fromkeys(blank.split(), ""))
    source.update(
        {"SOPClassUID": uid.MRImageStorage, "FrameOfReferenceUID": hd.UID(), "Rows": 2, "Columns": 2}
    )
    source.update({"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]})
    source.update({"PixelSpacing": [1, 1], "SliceThickness": 1, "Modality": "MR"})
    voxels = np.stack([mask.T for mask in masks.values()], -1).astype(np.uint8)
    volume = hd.Volume(
        voxels,
        affine[:, [2, 1, 0, 3]],
        "PATIENT",
        frame_of_reference_uid=source.FrameOfReferenceUID,
        channels={"SegmentNumber": list(range(1, len(masks) + 1))},
    )
    descriptions = [
        hd.seg.SegmentDescription(i, name, codes.SCT.Tissue, codes.SCT.Artery, "MANUAL")
        for i, name in enumerate(masks, 1)
    ]
    about = hd.UID(), 1, hd.UID(), 1, "CarotidMap", "tests", "1", "1"
    hd.seg.Segmentation([source], volume, "BINARY", descriptions, *about).save_as(path)
    return path
