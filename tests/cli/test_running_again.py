"""Whatever is edited between runs into one folder, the last run equals `--fresh`."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from carotidmap.cli import main
from carotidmap.core.manifest import ScanKey, ScanRecord, Source
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.simulation.scanner import LUMEN, WALL
from carotidmap.study.stamps import stamps_of
from tests.carotid.arteries import scene, traced
from tests.readers import writers

HEIGHTS = (-11, 8, 1.0)
TABLES = ("subjects", "biomarkers", "endpoints", "counts", "corrections")


def artery(plaque, seed):
    return scene(ArteryShape(plaques=(Plaque(plaque, 2, 0.5, 3.5, 0.9),)), seed, HEIGHTS, amount=0.2)


def write_curves(folder, truth):
    (tracing,) = traced(truth)
    folder.mkdir()
    for name, boundary in (("lumen", tracing.inner), ("wall", tracing.outer)):
        curves = [(name, polygon[::3]) for polygon in writers.polygons_of(boundary)]
        writers.write_markups(curves, folder / f"{name}.mrk.json")


def write_voxels(path, truth):
    """Gives the MetaImage header of the data."""
    low = truth.position.shift + np.array([-11, -8, HEIGHTS[0]])
    affine, centres = writers.grid(low, low + np.array([22, 16, 19]), 0.5)
    fields = truth.fields(centres)
    labels = np.where(fields[LUMEN] < 0, 1, 2 * (fields[WALL] < 0)).astype(np.uint8)
    path.write_bytes(labels.tobytes(order="F"))
    fields = {
        "NDims": 3,
        "DimSize": " ".join(map(str, labels.shape)),
        "ElementSpacing": "0.5 0.5 0.5",
        "Offset": " ".join(map(str, affine[:3, 3])),
        "ElementType": "MET_UCHAR",
        "ElementDataFile": "voxels.raw",
    }
    return "".join(f"{name} = {value}\n" for name, value in fields.items())


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """A study that has been run once, with a spare version of each kind of file."""
    folder = tmp_path_factory.mktemp("again") / "study"
    folder.mkdir()
    for name, plaque, seed in (("early", 1.0, 1), ("late", 1.6, 2), ("spare", 0.4, 2)):
        write_curves(folder / name, artery(plaque, seed))
    (folder / "b.mhd").write_text(write_voxels(folder / "voxels.raw", artery(1.0, 3)))
    write_voxels(folder / "spare.raw", artery(2.0, 3))
    rows = [
        ("a", "baseline", "early", "2020-01-01", "", ""),
        ("a", "follow-up", "late", "2021-01-01", "", ""),
        ("b", "baseline", "b.mhd", "2020-01-01", "1", "2"),
    ]
    table = pd.DataFrame(rows, columns=["subject", "visit", "file", "date", "lumen_label", "wall_label"])
    table.assign(side="left", group="one", ica="").to_csv(folder / "study.csv", index=False)
    assert run(folder, "out", {}) == 0
    shutil.copytree(folder, folder.with_name("original"))
    return folder


def run(folder, output, options, *more):
    given = [
        word for pair in ({"--spacing": "1.5", "--max-iterations": "5"} | options).items() for word in pair
    ]
    return main(["run", str(folder / "study.csv"), "-o", str(folder / output), "--no-figures", *given, *more])


def exchange(one, other):
    """Swap two files' contents, and leave their times as they were."""
    contents = {one: other.read_bytes(), other: one.read_bytes()}
    for path, content in contents.items():
        before = path.stat()
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_rows(change):
    def edit(folder, options):
        table = pd.read_csv(folder / "study.csv", dtype=str, keep_default_na=False)
        change(table)
        table.to_csv(folder / "study.csv", index=False)

    return edit


def swap_cells(column):
    def change(table):
        table.loc[[0, 1], column] = table.loc[[1, 0], column].to_numpy()

    return edit_rows(change)


def set_cell(rows, column, value):
    def change(table):
        table.loc[rows, column] = value

    return edit_rows(change)


def decide(action, subject="a", visit="baseline", **more):
    def edit(folder, options):
        path = folder / "study.corrections.json"
        log = json.loads(path.read_text())["corrections"] if path.exists() else []
        key = {"subject": subject, "side": "left", "visit": visit}
        entry = {"id": str(len(log)), "key": key, "action": action, "reason": "test", **more}
        path.write_text(json.dumps({"version": 2, "corrections": [*log, entry]}))

    return edit


def choose(**more):
    return lambda folder, options: options.update({f"--{n}".replace("_", "-"): v for n, v in more.items()})


EDITS = {
    "curves": lambda folder, _: [
        exchange(folder / "late" / name, folder / "spare" / name)
        for name in ("lumen.mrk.json", "wall.mrk.json")
    ],
    "voxels": lambda folder, _: exchange(folder / "voxels.raw", folder / "spare.raw"),
    "folders": swap_cells("file"),
    "dates": swap_cells("date"),
    "side": set_cell([2], "side", "right"),
    "arm": set_cell([2], "group", "two"),
    "ica": set_cell([2], "ica", "smaller"),
    "spelling": set_cell([1], "visit", "Follow-up"),
    "swap": decide("swap"),
    "move": decide("move", shift=1.0),
    "sector": decide("unreadable", sector={"bottom": -6, "top": -2, "start": 0, "end": 90}),
    "exclude": decide("exclude", visit="follow-up"),
    "withdraw": decide("withdraw", withdraws="0"),
    "spacing": choose(spacing="2"),
    "length": choose(cca_length="6"),
    "thickness": choose(thickness="in-plane"),
    "published": choose(method="published", master="a"),
    "rescan": choose(rescan_sd="0.1"),
}


@settings(max_examples=6, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=3), min_size=1, max_size=3))
@example([["curves"], ["voxels"]])
@example([["folders"]])
@example([["published"], ["dates"]])
@example([["move", "exclude", "spelling"], ["withdraw"]])
def test_a_second_run_equals_a_fresh_one(first_run, rounds):
    folder, options = first_run, {}
    shutil.rmtree(folder)
    shutil.copytree(folder.with_name("original"), folder)
    for edits in rounds:
        for name in edits:
            EDITS[name](folder, options)
        assert run(folder, "out", options) == 0
    assert run(folder, "fresh", options, "--fresh") == 0
    again, fresh = (np.load(folder / name / "maps.npz") for name in ("out", "fresh"))
    assert list(again) == list(fresh)
    for name in fresh:
        np.testing.assert_array_equal(again[name], fresh[name], name)
    for name in TABLES:
        assert (folder / f"out/{name}.csv").read_text() == (folder / f"fresh/{name}.csv").read_text()
    again, fresh = (json.loads((folder / name / "summary.json").read_text()) for name in ("out", "fresh"))
    assert again | {"seconds": 0} == fresh | {"seconds": 0}


def test_large_files_of_equal_size_and_time_are_told_apart_and_moved_ones_are_not():
    def stamp(path):
        return stamps_of("carotid", [ScanRecord(ScanKey("a", "", ""), (Source(file=str(path)),))])

    with tempfile.TemporaryDirectory() as folder:
        one, other = Path(folder, "a.nii"), Path(folder, "elsewhere", "a.nii")
        other.parent.mkdir()
        one.write_bytes(bytes(33 << 20) + b"1")
        other.write_bytes(bytes(33 << 20) + b"2")
        before = stamp(one)
        exchange(one, other)
        assert stamp(one) != before == stamp(other)
