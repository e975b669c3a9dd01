"""Projects that release 0.1.0 saved, of simulated studies, beside what it exported from them."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from carotidmap.cli import main
from carotidmap.core.manifest import ScanKey, ScanRecord, Source
from carotidmap.figures.layouts import LAYOUTS, make_figure
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.findings.analysis import analyze
from carotidmap.storage.exports import write_results
from carotidmap.storage.project import open_project
from carotidmap.study.stamps import OF_FIRST_RELEASE, same_scan
from tests.storage.comparing import assert_same
from tests.storage.project_format import FOLDER


def unpacked(kind, folder):
    with tarfile.open(FOLDER / f"release-0.1.0-{kind}.tar.xz") as archive:
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder / "study.carotid"


@pytest.fixture(params=["carotid", "layer"])
def old(request, tmp_path):
    return open_project(unpacked(request.param, tmp_path))


def test_its_maps_tests_and_tables_are_what_that_release_exported(old, tmp_path):
    write_results(old, tmp_path / "now")
    then, now = np.load(tmp_path / "maps.npz"), np.load(tmp_path / "now" / "maps.npz")
    assert then["change_significant"].any()
    for name, array in then.items():
        if array.dtype.kind == "f":
            np.testing.assert_allclose(now[name], array, rtol=1e-4, atol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(now[name], array, name)
    for name in ("subjects.csv", "biomarkers.csv", "endpoints.csv"):
        table = pd.read_csv(tmp_path / name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now" / name)[list(table)], table)


def test_it_stays_marked_as_that_releases_when_saved_again(old, tmp_path):
    write_results(old, tmp_path / "now")
    again = open_project(tmp_path / "now" / "study.carotid")
    assert_same(old, again)
    assert again.outdated and "computed by CarotidMap 0.1.0" in again.notices[0]


def test_every_figure_of_it_is_drawn(old):
    request = Request(old)
    drawn = [make_figure(name, request) for name, layout in LAYOUTS.items() if not layout.why_not(request)]
    assert len(drawn) > 3 and all(figure_bytes(figure, "png", 10) for figure in drawn)


def test_it_is_analysed_again_from_its_own_geometry_with_its_corrections(old):
    new = analyze(old.study, old.settings, previous=old)
    assert not new.outdated and new.keys == old.keys and new.maps is not old.maps
    np.testing.assert_allclose(
        np.nanmean(new.maps.thickness, 1), np.nanmean(old.maps.thickness, 1), atol=0.05
    )
    np.testing.assert_allclose(new.maps.poses, old.maps.poses, atol=0.1)


def test_its_corrections_are_whole_and_the_ica_is_tied_to_a_place(tmp_path):
    old = open_project(unpacked("carotid", tmp_path))
    swap, sector, exclusion, move = old.study.in_force
    assert (swap.action, swap.reason, swap.time) == (
        "swap",
        "Doppler",
        "2026-01-05T10:00:00+00:00",
    ) and swap.ica
    assert (sector.sector.end, move.shift) == (90, 0.5) and list(old.study.excluded) == [exclusion.key]


def test_run_keeps_its_comparison(tmp_path):
    project = unpacked("carotid", tmp_path)
    assert main(["run", str(project), "-o", str(tmp_path / "now"), "--no-figures"]) == 0
    assert open_project(tmp_path / "now" / "study.carotid").findings.group.contrast.arms == ("treated",)


def test_its_stamps_still_tell_whether_a_frozen_scan_has_changed(tmp_path):
    stamp = OF_FIRST_RELEASE + "e32b1a0888f97875d228bcc20725d3e96ce89f7056584d07c62c7e71004c1484"
    record = ScanRecord(ScanKey("a", "left", "baseline"), (Source(file=str(tmp_path / "a.csv")),))
    for text, unchanged in (("x,y,z", True), ("x;y;z", False)):
        (tmp_path / "a.csv").write_text(text)
        assert same_scan(stamp, "today's", "carotid", record) == unchanged
