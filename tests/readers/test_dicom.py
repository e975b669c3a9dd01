import numpy as np
import pydicom
import pytest

from carotidmap.core.errors import InputError
from carotidmap.readers.companions import files_read
from carotidmap.readers.images import read_image, scan_image
from carotidmap.readers.manifests.files import manifest_from_rows, read_manifest
from carotidmap.readers.tracings import read_tracings
from carotidmap.readers.volumes.labels import list_segments, read_labels
from tests.readers.shapes import CENTRE, HIGH, LOW, OBLIQUE, circle, fork, read, volume_of
from tests.readers.writers import (
    grid,
    item,
    polygons_of,
    write_dicom,
    write_slice,
    write_volume,
    write_voxels,
)

GRADIENT = np.array([30, 50, 70])


def write_series(folder, positions, prefix="", **attributes):
    """Slices of an image whose grey level is linear in space."""
    rows, columns = np.indices((12, 16))
    for k, position in enumerate(positions):
        pixels = np.rint((np.dstack([0.4 * columns, 0.5 * rows, 0 * rows]) + position) @ GRADIENT + 1000)
        rescale = {"RescaleSlope": 1, "RescaleIntercept": -1000}
        write_slice(folder / f"{prefix}{-k % 7}", pixels.astype("u2"), position, **rescale, **attributes)


@pytest.mark.parametrize(
    "positions",
    [
        [(0, 0, z) for z in (0, 2, 4, 6)],
        [(0, 0, z) for z in (0, 1, 4, 5, 6)],
        [(0, 0, z) for z in (0, 0.7, 3.1, 4.4, 6)],
        [(0, -0.2 * z, z) for z in (0, 2, 4, 6)],
        [(0, 0, 0), (0.6, 0, 2), (0, -0.5, 4), (0, 0, 6)],
    ],
    ids=["even", "missing", "uneven", "tilted", "shifted"],
)
@pytest.mark.parametrize("preamble", [True, False])
def test_each_slice_lies_at_its_stated_position(tmp_path, positions, preamble):
    write_series(tmp_path, positions, preamble=preamble)
    points = np.random.default_rng(0).uniform([1, 1, 0], [5, 4, 6], (50, 3))
    np.testing.assert_allclose(read_image(tmp_path).sample(points), points @ GRADIENT, atol=1.5)


def test_two_series_are_refused_until_a_slice_of_one_is_named(tmp_path):
    write_series(tmp_path, [(0, 0, 0), (0, 0, 1)], "a", SeriesDescription="T1")
    write_series(
        tmp_path, [(0, 0, z) for z in range(3)], "b", SeriesDescription="TOF", SeriesInstanceUID="1.9"
    )
    with pytest.raises(InputError, match=r"2 DICOM series: “T1” \(2 files, such as a0\), “TOF” \(3 files"):
        read_image(tmp_path)
    assert read_image(tmp_path / "b0").voxels.shape == (16, 12, 3)
    assert set(tmp_path.glob("b*")) <= set(files_read(tmp_path / "b0"))
    with pytest.raises(InputError, match="not a segmentation"):
        read(lumen=tmp_path / "a0")


def test_two_echoes_in_one_series_are_refused(tmp_path):
    write_series(tmp_path, [(0, 0, 0), (0, 0, 1)] * 2)
    with pytest.raises(InputError, match="several images at one position"):
        read_image(tmp_path)


def test_a_sweep_of_ultrasound_has_its_voxel_size_and_lies_under_its_labels(tmp_path):
    affine, centres = grid(LOW, HIGH, [0.3, 0.35, 0.6])
    lumen = fork(centres) < 0
    region = item(
        PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaX=0.03, PhysicalDeltaY=0.035
    )
    pixels = np.ascontiguousarray(200 * lumen.T, "u1")
    write_dicom(
        tmp_path / "a.dcm", "US", pixels, SequenceOfUltrasoundRegions=[region], SpacingBetweenSlices=0.6
    )
    np.testing.assert_allclose(read_image(tmp_path / "a.dcm").spacing, [0.3, 0.35, 0.6])
    write_voxels(lumen.astype("u1"), affine, tmp_path / "a.nrrd")
    (record,) = manifest_from_rows([{"subject": "a", "lumen": "a.nrrd", "image": "a.dcm"}], tmp_path).records
    assert scan_image(record, "carotid").sample(CENTRE + np.array([[0, 0, -5], [5, 0, -5]])).tolist() == [
        200,
        0,
    ]
    with pytest.raises(InputError, match="does not state the size of its pixels"):
        read_image(write_dicom(tmp_path / "b.dcm", "US", pixels))


def write_seg(path, labels, heights, kind="BINARY"):
    """A frame of one layer for each height, with pixels of 0.5 mm."""
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=1)],
        )
        for z in heights
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.5], SliceThickness=0.625)],
    )
    names = ["Background", "Lumen"]
    segments = [item(SegmentNumber=n, SegmentLabel=names[n]) for n in range(kind != "LABELMAP", 2)]
    groups = {"PerFrameFunctionalGroupsSequence": frames, "SharedFunctionalGroupsSequence": [shared]}
    return write_dicom(
        path, "SEG", labels.astype("u1"), SegmentationType=kind, SegmentSequence=segments, **groups
    )


def ball(heights):
    z, y, x = np.meshgrid(heights, *[np.arange(24) * 0.5] * 2, indexing="ij")
    return np.sqrt((x - 6) ** 2 + (y - 6) ** 2 + (z - 6) ** 2) < 5


EVEN = np.arange(20) * 0.625


@pytest.mark.parametrize(
    "heights", [EVEN.round(2), EVEN[[0, 2, 5, 7, 10, 12, 15, 17, 19]].round(2)], ids=["rounded", "skipped"]
)
def test_frames_of_a_segmentation_find_their_slices(tmp_path, heights):
    volume = read_labels(write_seg(tmp_path / "a.dcm", ball(heights[::-1]), heights[::-1].tolist()))[0]
    np.testing.assert_allclose(volume.affine, np.diag([0.5, 0.5, 0.625, 1]), atol=1e-3)
    np.testing.assert_array_equal(volume.layers[0].T[np.rint(heights / 0.625).astype(int)], ball(heights))


def test_the_background_of_a_label_map_is_no_segment(tmp_path):
    path = write_seg(tmp_path / "a.dcm", ball(EVEN), EVEN.tolist(), "LABELMAP")
    assert volume_of(read(outer=path).outer) == pytest.approx(4 / 3 * np.pi * 5**3, rel=0.03)


def test_lossless_jpeg_can_be_decoded():
    """It is the usual compression of a hospital's archive, and pydicom needs a plug-in for it."""
    assert pydicom.pixels.get_decoder(pydicom.uid.JPEGLosslessSV1).is_available


def test_a_segmentation_by_another_library_overlaps_its_segments(tmp_path):
    affine, centres = grid(LOW, HIGH, 0.8, OBLIQUE)
    masks = {"lumen": fork(centres) < 0, "wall": fork(centres, 1) < 0}
    volume, segments = read_labels(write_volume(masks, affine, tmp_path / "a.dcm"))
    assert [np.count_nonzero(volume.layers[s.layer]) for s in segments] == [m.sum() for m in masks.values()]


def rings(radius, x=0):
    return [circle(radius, np.add(CENTRE, [x, 0, z]), 60).round(3) for z in range(5)]


def write_structures(path, regions, preamble=True):
    def contour(points):
        kind = "POINT" if len(points) == 1 else "CLOSED_PLANAR"
        return item(
            ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=points.ravel().tolist()
        )

    names = [item(ROINumber=n, ROIName=name) for n, name in enumerate(regions, 1)]
    contours = [
        item(ReferencedROINumber=n, ContourSequence=list(map(contour, polygons)))
        for n, polygons in enumerate(regions.values(), 1)
    ]
    return write_dicom(
        path, "RTSTRUCT", None, preamble, StructureSetROISequence=names, ROIContourSequence=contours
    )


KEYHOLES = [np.vstack([a, a[:1], b[:1], b[::-1]]) for a, b in zip(rings(4), rings(3), strict=True)]


@pytest.mark.parametrize(("name", "preamble"), [("a.dcm", True), ("a.dcm", False), ("RS.1.2.840", False)])
@pytest.mark.parametrize("wall", [rings(4), rings(3) + rings(4), KEYHOLES], ids=["filled", "ring", "keyhole"])
def test_a_structure_set_gives_its_named_contours(tmp_path, name, preamble, wall):
    regions = {
        "L ICA lumen": rings(3),
        "L wall": wall,
        "R lumen": rings(2, -50),
        "Bifurcation": [CENTRE[None]],
    }
    tracing = read(file=write_structures(tmp_path / name, regions, preamble), side="left")
    np.testing.assert_allclose(tracing.inner.points, np.concatenate(rings(3)))
    np.testing.assert_allclose(tracing.outer.points, np.concatenate(rings(4)))
    assert (tracing.inner.branches, tracing.space) == (("ica",) * 5, "LPS")
    assert tracing.bifurcation == tuple(CENTRE)


def test_regions_with_other_names_are_asked_about(tmp_path):
    path = write_structures(tmp_path / "a.dcm", {"GTV": rings(3), "PTV": rings(4)})
    assert [segment.name for segment in list_segments(path)] == ["GTV", "PTV"]
    with pytest.raises(InputError, match=r"ambiguous.*GTV.*PTV"):
        read(file=path)
    assert len(read(file=path, lumen_label="gtv", wall_label=2).outer.points) == 300
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        read(file=path, lumen_label="gtv", wall_label=2)


def write_cascade(folder, stem, contours, slices, size, bifurcation=None, project=""):
    """`contours` is (type, slice, points (n, 2) as column and row)."""
    folder.mkdir(exist_ok=True)
    images = ""
    for k, name in enumerate(slices):
        images += f'<QVAS_Image xmlns="" ImageName="{name}">'
        for kind, _, pixels in (contour for contour in contours if contour[1] == k):
            canvas = (pixels + (max(size) - np.array(size)) / 2) * 512 / max(size)
            points = "".join(f'<Point x="{x}" y="{y}"/>' * 2 for x, y in canvas)
            images += (
                f"<QVAS_Contour><ContourType>{kind}</ContourType><Contour_Point>{points}</Contour_Point>"
            )
            images += '<Snake_Point><Point x="1" y="1"/></Snake_Point></QVAS_Contour>'
        images += "</QVAS_Image>"
    (folder / f"{stem}.QVS").write_text(f'<QVAS_Series xmlns="vil.rad">{images}</QVAS_Series>')
    level = f'<BifurcationLocation><BifurcationImageIndex ImageIndex="{bifurcation}"/></BifurcationLocation>'
    (folder / f"{project or stem}.QVJ").write_text(
        f'<QVAS_Project xmlns="vil.rad"><QVAS_Loaded_Series_List xmlns=""><QVASSeriesFileName>{stem}.QVS'
        f'</QVASSeriesFileName></QVAS_Loaded_Series_List><QVAS_System_Info xmlns="">'
        f"{'' if bifurcation is None else level}</QVAS_System_Info></QVAS_Project>"
    )


SIZE, SLICES = (180, 40), [f"EP41S101I{n}" for n in (1, 2, 4, 5, 10, 11)]


@pytest.fixture
def case(tmp_path):
    (folder := tmp_path / "0_P41_U").mkdir()
    for k, name in enumerate(SLICES):
        write_slice(folder / f"{name}.dcm", np.zeros(SIZE[::-1], "u2"), (-36, -10, 2.0 * k))
    return folder


def vessel(x, slices=range(1, 5)):
    kinds = (("Lumen", 3), ("Outer Wall", 4))
    return [
        (kind, k, (circle(r, (x, 0, 0), 60)[:, :2] + [36, 10]) / [0.4, 0.5])
        for kind, r in kinds
        for k in slices
    ]


def assert_vessel(polygons, x, radius, heights=(2, 4, 6, 8)):
    np.testing.assert_allclose(polygons, [circle(radius, (x, 0, z), 60) for z in heights], atol=1e-6)


def test_a_case_of_the_2021_challenge_opens_as_it_is(case):
    vessels = {"ICAL": vessel(20), "ICAR": vessel(-20), "ECAL": vessel(28, [3, 4]), "ECAR": []}
    for name, contours in vessels.items():
        write_cascade(case / f"CASCADE-{name}", "EP41S101_L", contours, SLICES, SIZE, project="EP41")
    records = read_manifest(case).records
    assert [str(record.key) for record in records] == ["0_P41_U/left/baseline", "0_P41_U/right/baseline"]
    (left,), (right,) = (read_tracings(record, "carotid") for record in records)
    assert_vessel(polygons_of(right.inner), -20, 3)
    assert_vessel(polygons_of(left.outer)[:2], 28, 4, (6, 8))
    assert left.outer.branches == ("eca",) * 2 + ("",) * 4 and left.bifurcation is None
    assert scan_image(records[0], "carotid").voxels.shape == (*SIZE, 6)
    assert set(files_read(case)) == {file for file in case.rglob("*") if file.is_file()}


def test_a_case_of_the_2022_challenge_opens_with_its_bifurcation(case):
    write_cascade(case, "E41S101_L", vessel(-20), SLICES, SIZE, bifurcation=3, project="41R")
    (record,) = read_manifest(case.parent).records
    (tracing,) = read_tracings(record, "carotid")
    assert (record.key.side, record.image) == ("right", str(case))
    assert_vessel(polygons_of(tracing.outer), -20, 4)
    np.testing.assert_allclose(tracing.bifurcation, [-20, 0, 6], atol=1e-6)
    for name in ("41R.QVJ", "E41S101_L.QVS"):
        assert_vessel(polygons_of(read(file=case / name, side="right").inner), -20, 3)
        assert set(files_read(case / name)) == set(case.iterdir())
    with pytest.raises(InputError, match="right artery only"):
        read(file=case, side="left")
    (case / f"{SLICES[2]}.dcm").unlink()
    with pytest.raises(InputError, match=f"slice {SLICES[2]} is missing"):
        read(file=case)
