"""`carotidmap check`: every problem, repair and doubt in one pass."""

from argparse import Namespace

from carotidmap.cli.arguments import settings_of
from carotidmap.cli.progress import progress
from carotidmap.core.errors import InputError
from carotidmap.core.text import counted
from carotidmap.readers.images import UNUSED_IMAGE
from carotidmap.storage.studies import load_study
from carotidmap.study.loading import image_problems
from carotidmap.study.mapping import map_study


def main(options: Namespace) -> None:
    """The readable scans are mapped too, as some faults and all doubts show only then."""
    settings = settings_of(options)
    with progress() as monitor:
        study = load_study(options.study, skip_bad=True, monitor=monitor)
        problems = [problem for some in study.unread.values() for problem in some]
        try:
            notices = map_study(study, settings, monitor=monitor).notices_of_read
        except InputError as error:
            problems += error.problems
            notices = (
                *study.manifest.notices,
                *(f"{k}: {n}" for k in study.keys for n in study.scans[k].notices),
            )
        problems += image_problems(study, monitor)
    notices = tuple(notice for notice in notices if UNUSED_IMAGE not in notice)  # it is listed as a problem
    for notice in notices:
        print(f"Notice: {notice}")
    found = f"{counted(len(problems), 'problem')}, {counted(len(notices), 'notice')}"
    print(f"Read {len(study.scans)} of {counted(len(study.records), 'scan')}: {found}.", flush=True)
    if problems:
        raise InputError(problems)
