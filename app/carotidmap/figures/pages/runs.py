"""The figure that compares runs of the optimiser."""

import numpy as np

from carotidmap.figures.drawing.marks import MUTED
from carotidmap.figures.graphs import Series
from carotidmap.figures.pages.graph import colour_of, draw_legend
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.request import Request
from carotidmap.findings.runs import EXPLANATION, JUDGED, run_labels, run_quantity, runs_table, score_meanings
from carotidmap.study.runs import run_of

NARROWEST = 14
"""Ems of width for each score."""
NAME, NUMBER, LINE = 3.2, 3.2, 1.5
"""Ems of width before and after a bar, and of height for it."""


def compared(page: Page, request: Request) -> None:
    """For each score that applies, a bar for each run."""
    mapped, em = request.mapped, page.em
    runs = [*request.runs, run_of(mapped, request.runs, request.monitor)]
    table, labels = runs_table(runs), run_labels(request.runs, mapped.settings)
    scores = [name for name in JUDGED if table[name].notna().any()]
    across = len(scores) if page.inner / len(scores) > NARROWEST * em else 2
    page.heading("Runs of the optimiser, compared")
    for first in range(0, len(scores), across):
        cells = page.row(2.4 + LINE * len(runs)).split(across, em)
        for name, cell in zip(scores[first:], cells, strict=False):
            about = run_quantity(mapped, name)
            page.text(cell.left, cell.top + 0.6 * em, page.lettered(str(about)), bold=True, room=cell.width)
            per_unit = (cell.width - (NAME + NUMBER) * em) / (table[name].max() or 1)
            for line, (run, label, value) in enumerate(zip(runs, labels, table[name], strict=True)):
                length = per_unit * np.nan_to_num(value)
                bar = cell._replace(
                    left=cell.left + NAME * em,
                    top=cell.top + (1.9 + LINE * line) * em,
                    width=length,
                    height=em,
                )
                page.text(cell.left, bar.middle, f"Run {run.number}", SMALL, colour=MUTED)
                page.fill(bar.corners, colour_of(label.ink))
                page.text(bar.right + 0.3 * em, bar.middle, about.format(value), SMALL)
    draw_legend(page, [Series(np.zeros(0), np.zeros(0), ink, name) for name, ink in labels])
    page.footnote(EXPLANATION, *(text for name, text in score_meanings(mapped).items() if name in scores))
