"""The image viewer on two simulated scans of 512 × 512 × 600 voxels: `python -m tests.benchmarks.images`.

It needs a display, and 700 MB of temporary disk. Times are CPU times, so that a busy machine gives the same.
"""

import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from carotidmap.core.motions import transform
from carotidmap.figures.geometry import grey_levels
from carotidmap.figures.geometry.reslice import reslice
from carotidmap.findings.analysis import analyze
from carotidmap.gui.app import application
from carotidmap.gui.window import MainWindow
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.errors import ORDINARY_NOISE, ORDINARY_SHARED_ERROR
from carotidmap.simulation.files import write_cohort
from carotidmap.study.loading import study_from
from tests.gui.driving import catch_up, click, settle
from tests.gui.pointer import scroll

SHAPE, VOXEL = (512, 512, 600), (0.4, 0.4, 0.5)
SIZES = ((1366, 768), (1680, 1000))
FRAMES = 40


def write_study(folder):
    """The voxels are noise, since what they show costs nothing."""
    manifest = write_cohort(simulate(Design(subjects=1, change=1.5)), folder)
    affine = np.diag([*VOXEL, 1.0])
    affine[:3, 3] = -np.multiply(SHAPE, VOXEL) / 2
    one = np.random.default_rng(0).integers(0, 500, (*SHAPE[:2], 20), np.int16)
    rows = pd.read_csv(manifest)
    rows["image"] = [f"{visit}.nii" for visit in rows["visit"]]
    for name in rows["image"]:
        nibabel.Nifti1Image(np.tile(one, SHAPE[2] // 20), affine).to_filename(folder / name)
    rows.to_csv(manifest, index=False)
    return manifest


def report_reading(mapped):
    afresh = replace(mapped, study=replace(mapped.study, stamps={}))
    tracemalloc.start()
    began = time.process_time()
    image = grey_levels.image_of(afresh, 0)
    seconds, peak = time.process_time() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = image.voxels.nbytes
    print(f"Reading one image: {seconds:.2f} s, {peak / 1e6:.0f} MB at most, {kept / 1e6:.0f} MB kept")


def report_scrolling(window):
    """A frame runs from the wheel's notch until the window is painted, with the map's marker moved."""
    page, seconds, own = window.workspace, [], []
    page.images.level.setValue(page.images.level.maximum() // 6)
    settle(window)
    for _ in range(FRAMES):
        before, began, own_began = page.landmark, time.process_time(), time.thread_time()
        scroll(page.images.grid.panes[0], 1)
        catch_up()
        seconds.append(time.process_time() - began)
        own.append(time.thread_time() - own_began)
        assert page.point.map.marks[0] == page.images.grid.place.landmark != before
    median, worst = 1000 * np.percentile(seconds, [50, 95])
    print(
        f"Scrolling four panes in a window of {window.width()} × {window.height()}: "
        f"{median:.1f} ms a frame ({1000 / median:.0f} a second); 95th percentile {worst:.1f} ms; "
        f"{1000 * np.median(own):.1f} ms in the window's own thread, and the rest in OpenGL's"
    )


def report_registration():
    """How far apart the two visits' cross-sections show one point of the wall, by the simulator's truth."""
    errors = {"noise": ORDINARY_NOISE, "shared_error": ORDINARY_SHARED_ERROR}
    cohort = simulate(Design(subjects=12, seed=11, change=1.0, growth="mixed", repeats=2, **errors))
    mapped, rng, gaps = analyze(study_from(cohort.manifest, cohort.tracings)), np.random.default_rng(0), []
    for scans in mapped.study.arteries.values():
        earlier, later = (cohort.truth[mapped.keys[scan]].position for scan in scans)
        for landmark in rng.choice(
            np.flatnonzero(np.isfinite(mapped.maps.thickness[list(scans)]).all(0)), 25
        ):
            first, second = (visit.slices["across"] for visit in reslice(mapped, scans, landmark).values())
            point = np.r_[first.mark.mean(0), 0]
            again = later.to_scan(earlier.to_rest(transform(first.to_file, point)))
            x, y, z = transform(np.linalg.inv(second.to_file), again) - point
            gaps.append((np.hypot(x, y), abs(z)))
    for name, (median, worst) in zip(("in", "out of"), np.percentile(gaps, [50, 95], axis=0).T, strict=True):
        print(f"{len(gaps)} places, {name} the plane: median {median:.2f} mm, 95th percentile {worst:.2f} mm")


def main():
    report_registration()
    application()
    with tempfile.TemporaryDirectory() as folder:
        window = MainWindow(Path(folder, "home"))
        window.show()
        window.files.open([write_study(Path(folder, "study"))])
        settle(window)
        report_reading(window.session.mapped)
        click(window.workspace.page.buttons[True])
        for size in SIZES:
            window.resize(*size)
            settle(window)
            assert len(window.workspace.images.grid.images.read) == 2
            report_scrolling(window)
        window.leave()


if __name__ == "__main__":
    main()
