"""What `run` and `demo` leave behind: the results folder, and a few lines about it."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor

if TYPE_CHECKING:
    from carotidmap.study.analysis import Analysis

REPORT = "report.html"
MOST_LINES = 5
"""Of clusters, and of notices."""


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written in, and leave no trace of having tried."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"nothing can be written here: {error.strerror}", file=folder) from None


def write_all(
    analysis: "Analysis", folder: Path, monitor: Monitor, figures: bool = True, formats: Collection[str] = ()
) -> None:
    """The data go first, so that a failure in drawing costs no analysis."""
    from carotidmap.study.exports import write_results
    from carotidmap.study.results_folder import publishing

    write_results(analysis, folder, monitor, formats=formats)
    if figures:
        from carotidmap.figures.output import write_figures, write_report

        with publishing(analysis.study.manifest, folder) as draft:
            write_figures(analysis, draft / "figures", monitor)
            write_report(analysis, draft / REPORT, monitor)


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def print_summary(analysis: "Analysis", folder: Path, figures: bool = True) -> None:
    from carotidmap.study.quantities import quantity

    group, history, notices = analysis.findings.group, analysis.correspondence.history, analysis.notices
    people = counted(len({key.subject for key in analysis.keys}), "subject")
    left_out = f" ({len(analysis.study.excluded)} left out)" if analysis.study.excluded else ""
    print(
        f"Analysed {counted(len(analysis.keys), 'scan')}{left_out} of {people} by {analysis.settings.method}."
    )
    means = analysis.findings.subjects["mean_value"].dropna()
    if len(means):
        about = quantity(analysis, "mean_value")
        print(
            f"{about.label} at the first visit: {about.format(float(means.mean()))} {about.unit}".strip()
            + "."
        )
    if len(history) > 1:
        print(f"Description length fell from {history[0, 2]:.1f} to {history[-1, 2]:.1f}.", end=" ")
    print(analysis.correspondence.reason)
    if group.permutations:
        print(f"{group.description}: {counted(len(group.clusters), 'significant cluster')}.")
    for row in group.clusters.head(MOST_LINES).itertuples():
        print(
            f"  {row.place}: {row.area:.0f} mm², peak {row.peak:+.2f} {group.unit}, p = {row.corrected_p:.2g}"
        )
    for notice in notices[:MOST_LINES]:
        print(f"Notice: {notice}")
    if notices[MOST_LINES:]:
        print(f"summary.json has {counted(len(notices) - MOST_LINES, 'more notice')}.")
    print(f"Results are in {folder.absolute()}" + (f"; start with {REPORT}." if figures else ""))
