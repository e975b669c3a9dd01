"""The stopwatch, and the choices that every interface is timed with."""

import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

METHODS = {
    "Analysing again by `arc-length`": {"method": "arc-length"},
    "Then by `mdl`": {"method": "mdl"},
    "Then by `published`, 20 iterations": {"method": "published", "max_iterations": 20},
}
"""Run in this order after the default, `paired`, each reusing what it can of the one before."""
PRIMARY, SECONDARY = "wall_volume", "max_value:Bulb"


def cpu_time():
    """Of this process and of the commands that it has run."""
    ended = os.times()
    return time.process_time() + ended.children_user + ended.children_system


class Times(dict):
    def __init__(self, clock=time.perf_counter):
        self._clock = clock

    @contextmanager
    def of(self, feature):
        began = self._clock()
        yield
        self[feature] = self._clock() - began


class Cost(NamedTuple):
    seconds: float
    cpu: float  # seconds, with those of its workers
    memory: float  # GB at the peak, with that of its workers


def _memory_of(process, field, file="status"):
    return 1024 * sum(map(int, re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/{file}").read_text())))


def _resident(process):
    """GB of a process and its workers together, or its own peak so far if that is more (Linux)."""
    own = total = _memory_of(process, "VmRSS")
    for task in Path(f"/proc/{process}/task").iterdir():
        for child in (task / "children").read_text().split():
            if Path(f"/proc/{child}/cmdline").read_bytes() != Path(f"/proc/{process}/cmdline").read_bytes():
                total += _memory_of(child, "VmRSS")
            elif _memory_of(child, "VmRSS") != own:  # a fork; a worker that is starting is the process itself
                total += _memory_of(child, "Private_Dirty", "smaps_rollup")
    return max(total, _memory_of(process, "VmHWM")) / 1e9


def run(command, environment=None):
    """The `Cost` of a whole process, and what it printed."""
    ended, sizes = threading.Event(), [0.0]

    def watch():
        while not ended.wait(0.2):
            with suppress(OSError):
                sizes.append(_resident(process.pid))

    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=printed, stderr=errors, env=environment)
        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        ended.set()
        printed.seek(0)
        errors.seek(0)
        assert process.returncode == 0, f"{command}\n{errors.read()[-2000:]}"
        return Cost(seconds, usage.ru_utime + usage.ru_stime, max(sizes)), printed.read()


def figure(value):
    """To two figures or so."""
    return f"{value:.{(value < 10) + (value < 1) + (value < 0.1)}f}"
