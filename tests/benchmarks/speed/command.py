"""Through the `carotidmap` command: each time is that of a whole process."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from carotidmap.cli.arguments import flag
from tests.benchmarks.speed.inputs import FORMATS
from tests.benchmarks.speed.timing import METHODS


def _pages(process):
    """Resident, of a process and its workers together (Linux)."""
    tasks = Path(f"/proc/{process}/task").iterdir()
    family = [process, *(child for task in tasks for child in (task / "children").read_text().split())]
    return sum(int(Path(f"/proc/{one}/statm").read_text().split()[1]) for one in family)


def carotidmap(*arguments):
    """Run it, and give its peak memory in GB."""
    command = [sys.executable, "-m", "carotidmap", *map(str, arguments)]
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.returncode is None:
        with suppress(OSError):
            peak = max(peak, _pages(process.pid))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
    assert process.returncode == 0, arguments
    return peak * os.sysconf("SC_PAGE_SIZE") / 1e9


def study(folder, scratch, times):
    run, project = ("run", folder, "-o", scratch / "out", "--no-figures"), scratch / "out" / "study.carotid"
    with times.of("`--help`"):
        carotidmap("--help")
    with times.of("`check`"):
        carotidmap("check", folder)
    with times.of("Files to results"):
        times["Its peak memory, GB"] = carotidmap(*run)
    with times.of("Again with a new rescan SD"):
        carotidmap(*run, "--rescan-sd", 0.2)
    with times.of("Every figure"):
        carotidmap("run", project, "-o", scratch / "figures")
    for feature, choices in METHODS.items():
        with times.of(feature):
            carotidmap(*run, *(part for name, value in choices.items() for part in (flag(name), value)))


def formats(folder, scratch, times):
    for name in FORMATS:
        with times.of(name):
            carotidmap("run", folder / f"{name}.csv", "-o", scratch / name, "--no-figures")
