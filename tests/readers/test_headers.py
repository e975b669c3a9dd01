"""Volumes and meshes as other programs write them, with headers that are unusual or contradict themselves."""

import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import pyvista

from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.readers.volumes.formats import read_volume
from carotidmap.readers.volumes.labels import read_labels
from tests.readers.shapes import CENTRE, OBLIQUE, list_labels, read, tube
from tests.readers.writers import write_mesh, write_voxels

LABELS = np.random.default_rng(0).integers(0, 3, (4, 5, 6)).astype(np.uint8)
SIZES = np.array([0.3, 0.35, 0.6])
AFFINE = np.vstack([np.c_[OBLIQUE * SIZES, CENTRE], [0, 0, 0, 1]])
PLAIN, MIRROR = np.diag([*SIZES, 1]), np.diag([-1.0, 1, 1, 1])


def write_nifti(path, sform, qform=None, sizes=SIZES):
    image = nibabel.Nifti1Image(LABELS, None)
    image.header.set_sform(sform, 2)
    image.header.set_qform(qform, int(qform is not None))
    image.header.set_zooms(sizes)
    image.to_filename(path)
    return path


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ((np.eye(4), None), PLAIN),
        ((np.eye(4), AFFINE), AFFINE),
        ((AFFINE, None, [1, 1, 1]), AFFINE),
        ((AFFINE, PLAIN), AFFINE),
    ],
)
def test_a_placeholder_in_a_nifti_header_gives_way(tmp_path, forms, expected):
    np.testing.assert_allclose(
        read_volume(write_nifti(tmp_path / "a.nii", *forms)).affine, expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("forms", "cause"),
    [((MIRROR @ AFFINE, AFFINE), "mirror images"), ((np.diag([0.5, 0.5, 0.5, 1]), None), "two voxel sizes")],
)
def test_a_nifti_header_that_contradicts_itself_is_refused(tmp_path, forms, cause):
    with pytest.raises(InputError, match=cause):
        read(lumen=write_nifti(tmp_path / "a.nii", *forms))


@pytest.mark.parametrize("stored", ["u1", "i2", "nan"])
def test_scaled_labels_and_a_background_of_nan_are_labels(tmp_path, stored):
    image = nibabel.Nifti1Image(np.where(LABELS, LABELS, np.nan if stored == "nan" else 0.0), AFFINE)
    if stored != "nan":
        image.set_data_dtype(stored)
    image.to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(read_labels(tmp_path / "a.nii")[0].layers[0], LABELS)


@pytest.mark.parametrize("name", ["a.hdr", "a.img"])
def test_a_nifti_pair_opens_by_either_file_and_needs_both(tmp_path, name):
    nibabel.Nifti1Pair(LABELS, AFFINE).to_filename(tmp_path / "a.img")
    np.testing.assert_allclose(read_volume(tmp_path / name).affine, AFFINE, atol=1e-5)
    (other,) = set(tmp_path.iterdir()) - {tmp_path / name}
    other.unlink()
    with pytest.raises(InputError, match=f"{other.name}, is missing"):
        read(lumen=tmp_path / name)


@pytest.mark.parametrize("space", ["3D-left-handed", "LAS", "left-anterior-superior", "scanner-xyz"])
def test_a_left_handed_space_is_not_mirrored(tmp_path, space):
    stored = AFFINE * np.c_[[1, 1 if space == "scanner-xyz" else -1, 1, 1]]
    header = {"space": space, "space directions": stored[:3, :3].T, "space origin": stored[:3, 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), LABELS, header)
    np.testing.assert_allclose(read_volume(tmp_path / "a.nrrd").affine, AFFINE)


def test_a_fourth_axis_of_length_one_is_passed_over(tmp_path):
    directions = np.eye(4)
    directions[:3, :3] = AFFINE[:3, :3].T
    header = {"space dimension": 4, "space directions": directions, "space origin": [*CENTRE, 0]}
    nrrd.write(str(tmp_path / "a.nrrd"), LABELS[..., None], header)
    volume = read_volume(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(volume.layers, LABELS[None])
    np.testing.assert_allclose(volume.affine, AFFINE)


def test_segment_names_keep_their_accents(tmp_path):
    names = {"Segment0_Name": "Lumière", "Segment0_Layer": 0, "Segment0_LabelValue": 1}
    path = write_voxels(LABELS, AFFINE, tmp_path / "a.seg.nrrd", fields=names | {"Segment0_Name": "NAME"})
    path.write_bytes(path.read_bytes().replace(b"NAME", "Gefäßwand".encode()))
    assert list_labels(path) == ["Gefäßwand"]


@pytest.mark.parametrize("stored", ["compressed", "slices", "big-endian"])
def test_metaimage_has_a_row_for_each_voxel_axis(tmp_path, stored):
    """ITK writes this header for an image whose axes run along y, z and x."""
    header = "NDims = 3\nTransformMatrix = 0 1 0 0 0 1 1 0 0\nOffset = 1 2 3\nElementSpacing = 0.3 0.35 0.6\n"
    header += "DimSize = 4 5 6\nElementType = MET_SHORT\n"
    data = LABELS.astype(">i2" if stored == "big-endian" else "<i2").tobytes("F")
    if stored == "slices":
        header += "ElementDataFile = s%d.raw 1 6 1\n"
        for k in range(6):
            (tmp_path / f"s{k + 1}.raw").write_bytes(data[40 * k : 40 * k + 40])
    else:
        flag = "CompressedData" if stored == "compressed" else "BinaryDataByteOrderMSB"
        header += f"{flag} = True\nElementDataFile = other.raw\n"
        (tmp_path / "other.raw").write_bytes(zlib.compress(data) if stored == "compressed" else data)
    (tmp_path / "a.mhd").write_text(header)
    volume = read_volume(tmp_path / "a.mhd")
    np.testing.assert_array_equal(volume.layers[0], LABELS)
    np.testing.assert_allclose(transform(volume.affine, np.array([10, 100, 1000])), [601, 5, 38])


def test_a_legacy_vtk_file_may_be_a_label_volume(tmp_path):
    image = pyvista.ImageData(dimensions=LABELS.shape, spacing=SIZES, origin=CENTRE)
    image.point_data["labels"] = LABELS.ravel("F")
    image.save(tmp_path / "a.vtk")
    volume = read_labels(tmp_path / "a.vtk")[0]
    np.testing.assert_array_equal(volume.layers[0], LABELS)
    np.testing.assert_allclose(volume.affine[:3], np.c_[np.diag(SIZES), CENTRE])
    same = write_voxels(LABELS, volume.affine, tmp_path / "a.nrrd")
    found, expected = (read(lumen=path, lumen_label="1+2").inner for path in (tmp_path / "a.vtk", same))
    np.testing.assert_allclose(found.vertices, expected.vertices)


@pytest.mark.parametrize(
    ("target", "matrix", "applied"), [(1, MIRROR, True), (3, np.diag([1.1, 1, 1, 1]), False)]
)
def test_a_gifti_transform_is_applied_unless_it_stretches_to_an_atlas(tmp_path, target, matrix, applied):
    image = nibabel.load(write_mesh(tube(), tmp_path / "a.gii"))
    image.darrays[0].coordsys = nibabel.gifti.GiftiCoordSystem(0, target, matrix)
    image.to_filename(tmp_path / "a.gii")
    expected = transform(matrix, tube().vertices) if applied else tube().vertices
    np.testing.assert_allclose(read(lumen=tmp_path / "a.gii").inner.vertices, expected, atol=1e-4)


@pytest.mark.parametrize("axes", [np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]]), OBLIQUE * [-1, 1, 1]])
def test_a_freesurfer_surface_lies_on_its_image(tmp_path, axes):
    image = nibabel.MGHImage(np.zeros((8, 8, 8), "u1"), np.vstack([np.c_[axes, CENTRE], [0, 0, 0, 1]]))
    stored = transform(image.header.get_vox2ras_tkr() @ np.linalg.inv(image.affine), tube().vertices)
    about = {"head": [2, 0, 20], "valid": "1", "filename": "a.mgz", "volume": [8] * 3, "voxelsize": [1] * 3}
    about |= dict(zip(("xras", "yras", "zras"), axes.T, strict=True)) | {"cras": image.header["Pxyz_c"]}
    nibabel.freesurfer.write_geometry(tmp_path / "a.surf", stored, tube().faces, "simulated", about)
    tracing = read(lumen=tmp_path / "a.surf")
    np.testing.assert_allclose(tracing.inner.vertices, tube().vertices, atol=1e-3)
    assert tracing.space == "RAS"


@pytest.mark.parametrize("name", ["a.vtp", "a.vtk", "a.ply"])
def test_values_on_faces_are_carried_to_the_vertices(tmp_path, name):
    mesh = tube()
    heights = mesh.vertices[mesh.faces, 2].mean(1)
    if name == "a.ply":
        header = ["ply", "format ascii 1.0", "comment element face 1", f"element vertex {len(mesh.vertices)}"]
        header += ["property float x", "property float y", "obj_info end_header", "property float z"]
        header += [
            f"element face {len(heights)}",
            "property list uchar int vertex_indices",
            "property float wss",
        ]
        rows = [" ".join(map(str, point)) for point in mesh.vertices]
        rows += [f"3 {a} {b} {c} {z}" for (a, b, c), z in zip(mesh.faces, heights, strict=True)]
        (tmp_path / name).write_text("\n".join([*header, "end_header", *rows, ""]))
    else:
        data = pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces)
        data.cell_data.update({"wss": np.outer(heights, [0.6, 0, 0.8]), "ModelFaceID": np.ones(len(heights))})
        data.save(tmp_path / name)
    found = read(lumen=tmp_path / name).inner
    assert list(found.values) == ["wss"]
    np.testing.assert_allclose(found.values["wss"][16:-16], found.vertices[16:-16, 2], atol=1e-3)
