"""A study from wherever it is kept."""

import os
from pathlib import Path

from carotidmap.core.files import is_project
from carotidmap.core.manifest import Manifest
from carotidmap.core.monitor import Monitor
from carotidmap.study.loading import read_study
from carotidmap.study.model import Study


def load_study(
    source: str | os.PathLike[str] | Manifest,
    *,
    skip_bad: bool = False,
    previous: Study | None = None,
    monitor: Monitor | None = None,
) -> Study:
    """Read every scan of a study. One `InputError` lists the problems of them all.

    Args:
        source: The path of a manifest, a folder or a saved project.
        skip_bad: Leave out the scans that have problems, and list them in the study's `excluded`.
            A scan whose image alone is bad is kept, without its image.
        previous: An earlier reading. Scans whose rows and files are unchanged are taken from it.
        monitor: Receives progress.

    Example:
        >>> import carotidmap as cm
        >>> manifest = cm.write_cohort(cm.simulate(cm.Design(subjects=1, repeats=1)), "cohort")
        >>> [key.visit for key in cm.load_study("cohort/study.csv").keys]
        ['baseline', 'follow-up']
    """
    if not isinstance(source, Manifest) and is_project(Path(source)):
        from carotidmap.storage.project import open_project

        return open_project(source, monitor).study
    return read_study(source, skip_bad=skip_bad, previous=previous, monitor=monitor)
