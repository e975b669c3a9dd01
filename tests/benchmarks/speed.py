"""Every stage through every interface: `python -m tests.benchmarks.speed [SCANS ...]`.

The cohorts are simulated, with five tracings a scan. The window is timed if there is a display.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

import carotidmap as cm
from carotidmap.carotid.anatomy.finding import find_anatomy
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.unfolding import unfold
from carotidmap.figures.layouts import make_figure
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.readers.tracings import read_tracings

SIZES = (2, 20, 200, 1000)
SLOW = 200
"""Scans beyond which the published method and a figure for every subject are left out."""


class Times(dict):
    def of(self, name, work, *arguments, **options):
        began = time.perf_counter()
        result = work(*arguments, **options)
        self[name] = time.perf_counter() - began
        return result


def through_python(manifest, folder, times):
    study = times.of("Python: load_study", cm.load_study, manifest)
    record, chart = study.manifest.records[-1], Chart.spanning(15, 10)
    tracings = times.of("  one scan: reading", read_tracings, record, "carotid")
    scan = times.of("  one scan: anatomy", find_anatomy, tracings)
    unfolded = times.of("  one scan: unfolding", unfold, scan, chart)
    for kind in ("normal", "in-plane"):
        times.of(f"  one scan: {kind} thickness", measure, scan, chart, unfolded, kind)
    plain = times.of("Python: map, arc-length", cm.map_study, study, cm.Settings(method="arc-length"))
    for method in ("mdl", "published")[: 1 + (len(study.keys) < SLOW)]:
        start = cm.map_study(study, cm.Settings(method=method), previous=plain)
        times.of(f"Python: optimise, {method}", cm.optimise, start)
    del plain, start
    mapped = times.of("Python: map, paired", cm.map_study, study)
    mapped = times.of("Python: optimise, paired", cm.optimise, mapped)
    result = times.of("Python: all statistics", cm.conclude, mapped)
    times.of("  subject test", cm.subject_change, result, record.key.artery)
    times.of("  group test", cm.group_test, result)
    times.of("Python: analyse again, new rescan SD", cm.analyze, study, previous=result, rescan_sd=0.2)
    fewer = replace(study, scans={key: scan for key, scan in study.scans.items() if key != record.key})
    times.of("Python: map again, one scan fewer", cm.map_study, fewer, previous=result)
    times.of("Python: one figure, PDF", lambda: figure_bytes(make_figure("subject", Request(result)), "pdf"))
    times.of("Python: report", cm.write_report, result, folder / "report.html")
    times.of("Python: save", cm.save_project, result, folder / "saved.carotid")
    times.of("Python: open", cm.open_project, folder / "saved.carotid")


def command(*arguments):
    """Run it, and give the peak memory of it and its workers together, in GB (Linux)."""
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        try:
            children = [
                n
                for task in Path(f"/proc/{process.pid}/task").iterdir()
                for n in (task / "children").read_text().split()
            ]
            peak = max(
                peak,
                sum(int(Path(f"/proc/{n}/statm").read_text().split()[1]) for n in (process.pid, *children)),
            )
        except OSError:
            pass
        time.sleep(0.05)
    assert process.returncode == 0, arguments
    return peak * os.sysconf("SC_PAGE_SIZE") / 1e9


def through_command_line(manifest, folder, scans, times):
    program = ("-m", "carotidmap")
    times.of("Command: --help", command, *program, "--help")
    times.of("Command: check", command, *program, "check", manifest)
    run = (*program, "run", manifest, "-o", folder / "out")
    times["  its peak memory, GB"] = times.of("Command: run --no-figures", command, *run, "--no-figures")
    times.of("Command: the same again", command, *run, "--no-figures")
    if scans <= SLOW:
        times.of("Command: run", command, *run, "--fresh")


def window_process(manifest):
    from carotidmap.gui import app
    from tests.benchmarks.window import new_window

    application = app.application()
    window = new_window(Path(manifest).parent)
    window.files.open([Path(manifest)])
    window.session.changed.connect(lambda _: window.session.analysis and os._exit(0))
    application.exec()


def main(sizes):
    table = {}
    for scans in (2, *sizes):  # the first pass compiles and imports, and is not shown
        with tempfile.TemporaryDirectory() as name:
            folder, times = Path(name), Times()
            design = cm.Design(subjects=scans // 2, seed=7000 + scans, arms=1 + (scans > 2), change=0.5)
            manifest = cm.write_cohort(cm.simulate(design), folder / "cohort")
            through_command_line(manifest, folder, scans, times)
            shutil.rmtree(folder / "out")
            if os.environ.get("DISPLAY"):
                times.of("Window: start to results", command, "-m", __spec__.name, "--window", manifest)
            through_python(manifest, folder, times)
        table[scans] = times
    print(pd.DataFrame({f"{n} scans": table[n] for n in sizes}).round(3).to_string(na_rep="-"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--window"]:
        window_process(sys.argv[2])
    main([int(n) for n in sys.argv[1:]] or SIZES)
