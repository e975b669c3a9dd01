"""Files written by real tools. They lie beside the repository, and these tests skip without them."""

from pathlib import Path

import pytest

from carotidmap.core.errors import InputError
from carotidmap.readers.manifests.files import read_manifest
from carotidmap.readers.tracings import read_tracings
from tests.readers.shapes import list_labels, open_edges, read, volume_of

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent")


@pytest.mark.parametrize("folder", ["hippocampi", "skull", "cortex", "carotid-smooth"])
def test_closed_surfaces_are_spheres(folder):
    manifest = read_manifest(DATA / folder)
    for record in manifest.records:
        (tracing,) = read_tracings(record, manifest.kind)
        for mesh in filter(None, (tracing.outer, tracing.inner)):
            assert not len(open_edges(mesh)) and len(mesh.vertices) - len(mesh.faces) / 2 == 2


@pytest.mark.parametrize(("side", "label"), [("right", "101+107+111"), ("left", "102+108+112")])
def test_the_side_picks_the_same_artery_as_the_atlas_labels(side, label):
    path = DATA / "carotid-atlas" / "HN-Atlas-labels.nrrd"
    by_side = read(file=path, lumen_label="101+107+111+102+108+112", side=side)
    assert volume_of(by_side.inner) == pytest.approx(volume_of(read(file=path, lumen_label=label).inner))


def test_slicer_and_dicom_segments():
    folder = DATA / "formats"
    assert list_labels(folder / "seg_liver.dcm") == ["Liver"]
    assert list_labels(folder / "seg_image_ct_binary_overlap.dcm") == ["first segment", "second segment"]
    plain, layered = (
        read(file=folder / name, outer_label="Right lung").outer
        for name in ("Segmentation.seg.nrrd", "SegmentationOverlapping.seg.nrrd")
    )
    assert volume_of(plain) == pytest.approx(volume_of(layered)) and plain.vertices[:, 0].mean() < 0
    with pytest.raises(InputError, match="open curve"):
        read(lumen=folder / "Centerline curve - RCCA.mrk.json")
