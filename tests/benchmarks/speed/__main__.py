"""Every feature through Python, the command line and the window: `python -m tests.benchmarks.speed`.

It prints a table of seconds. With `--beside`, it times the commonest work against an earlier release
instead. The window needs a display of 1920 × 1080, such as Xvfb.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.benchmarks.speed import inputs, releases
from tests.benchmarks.speed.timing import Times, cpu_time, figure

SIZES = (2, 20, 200, 1000)
INTERFACES = ("python", "command", "window")
PARTS = {"study": 1000, "formats": 200, "images": 200, "layers": 200}
"""With the most scans that each is run on."""
EVERY_WAY = 20
"""Scans up to which each format goes through every interface. Beyond, through Python: the reader is one."""


def measure(interface, part, folder, cpu):
    """Runs in a process of its own, so that no interface inherits another's memory or caches."""
    times = Times(cpu_time) if cpu else Times()
    with tempfile.TemporaryDirectory() as scratch:
        getattr(import_module(f"{__package__}.{interface}"), part)(Path(folder), Path(scratch), times)
    print(json.dumps(times))


def measured(interface, part, folder, cpu=False):
    command = [sys.executable, "-m", __package__, "--measure", interface, part, folder]
    if cpu:  # on one worker, because a pool's time is not counted until it ends
        command, os.environ["LOKY_MAX_CPU_COUNT"] = [*command, "--cpu"], "1"
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def print_table(rows, sizes):
    print("| Feature | Through |", " | ".join(f"{n:,}" for n in sizes), "|")
    print("| --- " * (2 + len(sizes)) + "|")
    features = list(dict.fromkeys(feature for feature, _ in rows))
    for (feature, interface), cells in sorted(rows.items(), key=lambda row: features.index(row[0][0])):
        shown = (figure(cells[n]) if n in cells else "–" for n in sizes)
        print(f"| {feature} | {interface} |", " | ".join(shown), "|")


def every_feature(options, root):
    rows = {}
    for part in options.only:
        measured("python", part, inputs.written(part, 2, root))  # compiles the kernels
        for scans in (size for size in options.sizes if size <= PARTS[part]):
            folder = inputs.written(part, scans, root)
            for interface in options.through:
                if part != "formats" or scans <= EVERY_WAY or interface == "python":
                    found = measured(interface, part, folder, options.cpu)
                    print(scans, "scans,", interface, found, file=sys.stderr, flush=True)
                    for feature, seconds in found.items():
                        rows.setdefault((feature, interface), {})[scans] = seconds
    print_table(rows, options.sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, metavar="SCANS")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--inputs", type=Path, help="keep the simulated inputs here, and use them again")
    parser.add_argument(
        "--cpu", action="store_true", help="give CPU time on one core, as a busy machine needs"
    )
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    add = parser.add_argument_group("beside an earlier release").add_argument
    add("--beside", type=Path, metavar="APP", help="that release's app folder")
    add("--rows", nargs="+", choices=releases.ROWS, default=releases.ROWS)
    add("--repeats", type=int, default=3, help="of each short command; the median is given")
    add("--large", type=int, default=1000, metavar="SCANS", help="the size of `export` and `cohort`")
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure, options.cpu)
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.inputs or Path(scratch)).resolve()
        if options.beside:
            releases.compare(options.beside, options.rows, root, options.repeats, options.large)
        else:
            every_feature(options, root)


if __name__ == "__main__":
    main()
