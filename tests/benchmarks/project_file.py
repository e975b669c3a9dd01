"""Saving, opening and exporting a large study: `python -m tests.benchmarks.project_file [SCANS]`.

A small simulated study is copied up to the size, as only the amount of data matters here.
"""

import copy
import resource
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import carotidmap
from carotidmap.core.surface import sample_maps


def large_analysis(scans):
    from carotidmap.study.loading import study_from

    cohort = carotidmap.simulate(carotidmap.Design(subjects=2))
    small = carotidmap.analyze(study_from(cohort.manifest, cohort.tracings), method="arc-length")
    records, copies, surfaces = [], {}, []
    for number in range(scans):
        place = number % len(small.keys)
        key = small.keys[place]._replace(subject=f"{number // 2:05}")
        records.append(replace(small.study.records[small.keys[place]], key=key))
        copies[key] = copy.deepcopy(small.layout.scans[place])
        surfaces.append(copy.deepcopy(small.layout.surfaces[place]))
    still = np.zeros((scans, *small.template.points.shape))
    return replace(
        small,
        study=replace(
            small.study, manifest=replace(small.study.manifest, records=tuple(records)), scans=copies
        ),
        layout=replace(small.layout, scans=tuple(copies.values()), surfaces=tuple(surfaces)),
        correspondence=replace(small.correspondence, displacement=still),
        maps=sample_maps(small.template, surfaces, still),
    )


def timed(name, work, *arguments):
    """On a thread, as in the window, while this one notes the longest time that it is kept waiting."""
    worker, stall = threading.Thread(target=work, args=arguments), 0.0
    began, cpu = time.perf_counter(), time.process_time()
    worker.start()
    while worker.is_alive():
        tick = time.perf_counter()
        worker.join(0.005)
        stall = max(stall, time.perf_counter() - tick)
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name:8}{seconds:6.1f} s ({cpu:.1f} s CPU), stall {stall * 1e3:.0f} ms, peak {peak:.2f} GB")


if __name__ == "__main__":
    analysis = large_analysis(int(sys.argv[1]) if sys.argv[1:] else 1000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.carotid")
        timed("save", carotidmap.save_project, analysis, path)
        timed("maps.npz", carotidmap.write_npz, analysis, Path(folder, "maps.npz"))
        del analysis
        timed("open", carotidmap.open_project, path)
        print(f"The project takes {path.stat().st_size / 1e9:.2f} GB.")
