"""`carotidmap check`: every problem, repair and doubt in one pass."""

from argparse import Namespace
from dataclasses import fields

from carotidmap.cli.arguments import chosen
from carotidmap.cli.output import counted
from carotidmap.cli.progress import progress
from carotidmap.core.errors import InputError
from carotidmap.study.loading import load_study
from carotidmap.study.pipeline import map_study
from carotidmap.study.settings import Settings


def main(options: Namespace) -> None:
    """The readable scans are mapped too, as some faults and all doubts show only then."""
    settings = Settings(**chosen(options, [setting.name for setting in fields(Settings)]))
    with progress() as monitor:
        study = load_study(options.study, skip_bad=True, monitor=monitor)
        waived = {correction.key for correction in study.corrections if correction.action == "exclude"}
        problems = [problem for key, some in study.skipped.items() if key not in waived for problem in some]
        try:
            notices = map_study(study, settings, monitor=monitor).notices
        except InputError as error:
            problems += error.problems
            notices = (
                *study.manifest.notices,
                *(f"{k}: {n}" for k in study.keys for n in study.scans[k].notices),
            )
    told = tuple(f"{key} was left out" for key in study.skipped.keys() - waived)
    notices = tuple(notice for notice in notices if not notice.startswith(told))
    for notice in notices:
        print(f"Notice: {notice}")
    found = f"{counted(len(problems), 'problem')}, {counted(len(notices), 'notice')}"
    print(f"Read {len(study.scans)} of {counted(len(study.records), 'scan')}: {found}.", flush=True)
    if problems:
        raise InputError(problems)
