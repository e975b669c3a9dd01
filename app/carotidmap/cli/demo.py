"""`carotidmap demo`: a simulated study in the window or, where none can open, in a folder."""

import os
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Literal

from carotidmap.cli.output import check_writable, print_summary, write_all
from carotidmap.cli.progress import progress
from carotidmap.gui.display import display_problem

FOLDER = "carotidmap-demo"


def main(options: Namespace) -> int:
    kind: Literal["carotid", "layer"] = "layer" if options.layers else "carotid"
    if not options.output:
        problem = display_problem()
        if not problem:
            from carotidmap.gui import app

            return app.main(demo=kind)
        print(f"{problem}\nThe demo runs without its window.", file=sys.stderr)
    from carotidmap.study.demo import SETTINGS, demo_study
    from carotidmap.study.pipeline import analyze

    folder = options.output or _new_folder()
    check_writable(folder)
    with progress() as monitor:
        analysis = analyze(demo_study(kind, monitor), SETTINGS[kind], monitor=monitor)
        write_all(analysis, folder, monitor)
    print_summary(analysis, folder)
    return 0


def _new_folder() -> Path:
    names = (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
