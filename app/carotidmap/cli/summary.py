"""A few lines about an analysis, for the terminal."""

from collections import Counter
from pathlib import Path

import numpy as np

from carotidmap.cli.output import REPORT
from carotidmap.core.text import counted, sentence
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.quantities import quantity
from carotidmap.findings.wording import primary_sentence

MOST_LINES = 5
"""Of clusters, of plaques, and of notices."""


def print_summary(analysis: Analysis, folder: Path, figures: bool = True) -> None:
    group, history, notices = analysis.findings.group, analysis.correspondence.history, analysis.notices
    subjects = {key.subject for key in analysis.keys}
    people, alone = counted(len(subjects), "subject"), len(subjects) == 1
    if alone:  # what the group test could not do is of no interest
        notices = tuple(notice for notice in notices if notice not in group.notes)
    left_out = f" ({len(analysis.study.excluded)} left out)" if analysis.study.excluded else ""
    print(
        f"Analysed {counted(len(analysis.keys), 'scan')}{left_out} of {people} by {analysis.settings.method}."
    )
    if primary := primary_sentence(analysis, group.contrast, analysis.findings.endpoints):
        print(f"Primary endpoint: {primary}")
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
    _print_verdicts(analysis, alone)
    if group.permutations and not alone:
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


def _print_verdicts(analysis: Analysis, alone: bool) -> None:
    """One person's verdicts and plaques in full; a cohort's verdicts as counts."""
    results = analysis.findings.arteries
    if not alone:
        if verdicts := Counter(result.verdict for result in results.values() if result.verdict):
            print(f"Arteries: {', '.join(f'{count} {word}' for word, count in verdicts.most_common())}.")
        return
    for artery, result in results.items():
        print(f"\n{artery}: {result.sentence}")
        if np.isfinite(result.mean_change.lower):
            about = quantity(analysis, "mean_change")
            print(f"  {about.label}: {result.mean_change.format(about.unit, 2, '+')}.")
        for number, plaque in enumerate(result.plaques[:MOST_LINES], 1):
            peaks = " to ".join(f"{peak:.1f}" for peak in plaque.peak)
            text = f"  Plaque {number} ({plaque.place}): {peaks} mm thick."
            if plaque.status:
                text += f" {sentence(plaque.status)}: {plaque.change.format('mm', 1, '+')}."
            print(text)
    print()
