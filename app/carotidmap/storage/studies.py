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
    """The study of a saved project, or else what `read_study` makes of a manifest or a folder."""
    if not isinstance(source, Manifest) and is_project(Path(source)):
        from carotidmap.storage.project import open_project

        return open_project(source, monitor).study
    return read_study(source, skip_bad=skip_bad, previous=previous, monitor=monitor)
