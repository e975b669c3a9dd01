"""What `run` and `demo` leave behind: the results folder."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor

if TYPE_CHECKING:
    from carotidmap.figures.choices import FigureChoices
    from carotidmap.findings.analysis import Analysis

REPORT = "report.html"


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written in, and leave no trace of having tried."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"nothing can be written here: {error.strerror}", file=folder) from None


def write_all(
    analysis: "Analysis",
    folder: Path,
    monitor: Monitor,
    figures: bool = True,
    formats: Collection[str] = (),
    choices: "FigureChoices | None" = None,
) -> None:
    """The data go first, so that a failure in drawing costs no analysis."""
    from carotidmap.figures.choices import FigureChoices, choices_to_data
    from carotidmap.storage.exports import write_results
    from carotidmap.storage.results_folder import publishing

    view = {}
    if choices and choices != FigureChoices():  # so that the project draws the same figures again
        data = choices_to_data(choices)
        view = {"figures": data, "look": data["look"]}
    write_results(analysis, folder, monitor, formats=formats, view=view)
    if figures:
        from carotidmap.figures.output import write_figures
        from carotidmap.figures.report import write_report

        with publishing(analysis.study.manifest, folder) as draft:
            write_figures(analysis, draft / "figures", monitor, choices)
            write_report(analysis, draft / REPORT, monitor, drawn=draft / "figures", choices=choices)
