"""A few lines about an analysis, for the terminal."""

from pathlib import Path

from carotidmap.cli.output import REPORT
from carotidmap.core.text import counted
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.quantities import quantity

MOST_LINES = 5
"""Of clusters, and of notices."""


def print_summary(analysis: Analysis, folder: Path, figures: bool = True) -> None:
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
