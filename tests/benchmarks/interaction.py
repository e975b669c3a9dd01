"""How the window answers, and its endurance. It needs a display of 1920 × 1080, such as Xvfb."""

import argparse
import gc
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from carotidmap.gui import app
from carotidmap.gui.shell.workspaces import WORKSPACES
from carotidmap.gui.window import MainWindow
from tests.gui.driving import catch_up, point_at, settle, wait_until

PARTS = ("start", "large", "cycles")


def report(name, value, target):
    print(f"{name:<58}{value:>22}   {target}", flush=True)


def demo_process():
    """Runs as a fresh process, and prints the clock as the window, the first map and the results appear."""
    application, stages = app.application(), ["window", "first map", "results"]

    def look():
        window = next(w for w in application.topLevelWidgets() if isinstance(w, MainWindow))
        reached = {
            "window": window.windowHandle().isExposed(),
            "first map": window.session.mapped is not None,
            "results": window.session.analysis is not None,
        }
        if stages and reached[stages[0]]:
            timer.blockSignals(True)
            catch_up()
            print(stages.pop(0), time.time(), sep=":", flush=True)
            timer.blockSignals(False)
        if not stages:
            timer.stop()
            window.leave()

    timer = QTimer(application, interval=10, timeout=look)
    timer.start()
    app.main(demo="carotid")


def start(home):
    runs = []
    for _ in range(3):
        began = time.time()
        command = [sys.executable, "-m", "tests.benchmarks.interaction", "--demo-process"]
        environment = os.environ | {"XDG_DATA_HOME": str(home)}
        lines = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=300, env=environment
        ).stdout
        runs.append([float(line.split(":")[1]) - began for line in lines.splitlines()])
    names = [("Window shown", "1 s"), ("The demo's first map", "5 s"), ("The demo's results", "")]
    for (name, target), seconds in zip(names, zip(*runs, strict=True), strict=True):
        report(f"{name}, from process start (median of 3)", f"{statistics.median(seconds):.2f} s", target)


def new_window(home, size=(1920, 1080)):
    window = MainWindow(home)
    window.resize(*size)
    window.show()
    window.preload()
    return window


@contextmanager
def stalls(window):
    """Gives a list that gets the gaps between the beats of a 5 ms timer, once all work has ended."""
    beats, gaps = [time.perf_counter()], []
    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start()
    yield gaps
    settle(window, seconds=3600)
    timer.stop()
    gaps += [later - earlier for earlier, later in itertools.pairwise([*beats, time.perf_counter()])]


def drawn(act):
    """Seconds from an input until its result is on the screen."""
    began = time.perf_counter()
    act()
    catch_up()
    return time.perf_counter() - began


def responses(window):
    page, seconds = window.workspace, []
    for _ in range(min(20, len(window.session.study.arteries) - 1)):
        seconds.append(drawn(lambda: QTest.keyClick(page.subjects.table, Qt.Key.Key_Down)))
        settle(window)
    report(
        "Next subject (median, longest)",
        f"{1000 * statistics.median(seconds):.0f}, {1000 * max(seconds):.0f} ms",
        "100 ms",
    )
    flat, scene = page.maps.maps[0], page.maps.view

    def sweep(view, centre, held=Qt.MouseButton.NoButton):
        seconds, states = 0.0, set()
        for step in range(40):
            seconds += drawn(partial(point_at, view, centre + QPoint(step % 2 * 12, 3 * step), held))
            states.add((scene.marks, scene.camera))
        assert len(states) > 30, "the pointer missed the map"
        return f"{40 / seconds:.0f} a second"

    report(
        "Pointer frames, over a 2D map", sweep(flat, flat.frame.center().toPoint() + QPoint(60, -60)), "30"
    )
    shape = page.maps.panels[0].shape
    centre = scene.pixel_of(0, shape[abs(shape[:, 2] + 2) < 1].mean(0)).toPoint()
    report("Pointer frames, over a 3D view", sweep(scene, centre), "30")
    QTest.mousePress(scene, Qt.MouseButton.LeftButton, pos=centre)
    report("Frames while turning the 3D views", sweep(scene, centre, Qt.MouseButton.LeftButton), "")
    QTest.mouseRelease(scene, Qt.MouseButton.LeftButton, pos=centre)


def cohort(folder, scans):
    from carotidmap.simulation.cohort import Design, simulate
    from carotidmap.simulation.files import write_cohort

    return write_cohort(simulate(Design(subjects=scans // 2, arms=2, change=0.5, repeats=3, seed=41)), folder)


def large(home, scans):
    """The stalls of the other jobs are in the speed benchmark."""
    manifest, window = cohort(home / "large", scans), new_window(home)

    @contextmanager
    def watched(name):
        with stalls(window) as gaps:
            yield
        report(f"Longest stall: {name}", f"{1000 * max(gaps):.0f} ms", "100 ms")

    settle(window)
    gc.freeze()  # as the application does
    window.preloaded.connect(gc.freeze)
    with watched(f"opening and analysing {scans} scans"):
        window.files.open([manifest])
    responses(window)
    for name in WORKSPACES:
        with watched(f"turning to {name}, and optimising again"):
            window.reveal(name)
            window.session.analyser.restart()
    window.leave()


def resident():
    """MB, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cycles(home, count):
    manifest, sizes = cohort(home / "small", 6), []
    for _ in range(count):
        window = new_window(home, (1366, 768))
        session = window.session
        window.files.open([manifest])
        wait_until(lambda session=session: session.mapped)
        session.analyser.stop()
        settle(window)
        session.analyser.restart(replace(session.settings, tolerance=0))
        wait_until(lambda session=session: not session.stale)
        window.leave()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        del window, session
        gc.collect()
        sizes.append(resident())
    early = min(9, count - 1)
    report(
        f"Memory after {early + 1} and {count} cycles of open, stop, start, close",
        f"{sizes[early]:.0f}, {sizes[-1]:.0f} MB",
        "no growth",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--scans", type=int, default=200)
    parser.add_argument("--cycles", type=int, default=50)
    parser.add_argument("--demo-process", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.demo_process:
        return demo_process()
    app.application()
    with tempfile.TemporaryDirectory() as folder:
        for part, run, arguments in zip(
            PARTS, (start, large, cycles), ((), (options.scans,), (options.cycles,)), strict=True
        ):
            if options.only in (None, part):
                run(Path(folder), *arguments)


if __name__ == "__main__":
    main()
