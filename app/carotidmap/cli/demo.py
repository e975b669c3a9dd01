"""`carotidmap demo`: a simulated study in the window or, where none can open, in a folder."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Literal

from carotidmap.cli.output import check_writable, write_all
from carotidmap.cli.progress import progress
from carotidmap.core.files import first_free, numbered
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
    from carotidmap.cli.summary import print_summary
    from carotidmap.demo import demo_study
    from carotidmap.findings.analysis import analyze

    folder = options.output or first_free(map(Path, numbered(FOLDER, "-")))
    check_writable(folder)
    with progress() as monitor:
        analysis = analyze(demo_study(kind, monitor), monitor=monitor)
        write_all(analysis, folder, monitor)
    print_summary(analysis, folder)
    return 0
