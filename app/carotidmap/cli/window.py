"""`carotidmap [STUDY]`: the window."""

from argparse import Namespace

from carotidmap.cli import fail
from carotidmap.core.errors import InputError
from carotidmap.gui.display import display_problem


def main(options: Namespace) -> int:
    if options.study and not options.study.exists():
        raise InputError("there is no such study or command; see `carotidmap --help`", file=options.study)
    if problem := display_problem():
        return fail(problem, "`carotidmap run STUDY -o DIR` needs no display.")
    from carotidmap.gui import app

    return app.main(study=options.study)
