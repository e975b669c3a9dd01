"""A small table on a page."""

from collections.abc import Collection, Sequence

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.figures.drawing.marks import RULE, Box
from carotidmap.figures.pages.page import SQUEEZE, Page

ROW = 1.42
"""Ems."""
GAP = 1.1
"""Ems between columns."""


def _widths(page: Page, rows: Sequence[Sequence[str]], size: float) -> Floats:
    return np.max([[page.measure(cell, size, k == 0) for cell in row] for k, row in enumerate(rows)], 0)


def table_width(page: Page, rows: Sequence[Sequence[str]], size: float = 1.0) -> float:
    """mm, with nothing made smaller."""
    return float(_widths(page, rows, size).sum()) + GAP * page.em * size * (len(rows[0]) - 1)


def draw_table(
    page: Page, box: Box, rows: Sequence[Sequence[str]], size: float = 1.0, words: Collection[int] = (0,)
) -> None:
    """The first row is the heading. The columns of `words` are set to the left, and numbers to the right.

    The first column of words takes up any room to spare. If there is too little, the text is made smaller.
    """
    size *= min(max(box.width / table_width(page, rows, size), SQUEEZE), 1)
    gap, widths = GAP * page.em * size, _widths(page, rows, size)
    room = box.width - gap * (len(widths) - 1)
    if widths.sum() > room:  # words can be cut short, and numbers never
        widths[list(words)] -= (widths.sum() - room) / len(words)
    widths[min(words)] += room - widths.sum()
    lefts = box.left + np.cumsum(widths + gap) - widths - gap
    for k, row in enumerate(rows):
        top = box.top + k * ROW * page.em
        if k:
            page.lines([[(box.left, top), (box.right, top)]], RULE, 0.3)
        for column, (cell, left, width) in enumerate(zip(row, lefts, widths, strict=True)):
            x, y = left if column in words else left + width, top + ROW * page.em / 2
            page.text(
                x,
                y,
                cell,
                size,
                bold=k == 0,
                room=max(width, gap),
                align="left" if column in words else "right",
            )
