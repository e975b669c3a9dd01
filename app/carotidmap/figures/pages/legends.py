"""What explains the maps on a page: colour bars, scale bars and the key."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image

from carotidmap.core.arrays import Floats, Ints
from carotidmap.figures.drawing.marks import MUTED, PAPER, Box
from carotidmap.figures.geometry.shading import Lens
from carotidmap.figures.pages.graph import number
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.panels import Panel, grey_key
from carotidmap.figures.scales import round_up

BAR_ROW = 3.8
"""Ems of height for a colour bar with its numbers and label."""
LONGEST_BAR = 17
"""Ems."""
TEST_SIZE = 0.8
"""Ems: the name of a test under a black and white map."""
UPRIGHT = 0.8
"""The cosine of the tilt beyond which the ends of a surface are no longer named."""


def _strip(colours: Ints, width: int, height: int) -> Image.Image:
    return Image.fromarray(np.array(colours, np.uint8)[None])


def draw_bar(page: Page, box: Box, *panels: Panel) -> None:
    """A colour bar with its numbers and label; in a black and white map, the key to those two."""
    em, panel, scale = page.em, panels[0], panels[0].scale
    if panel.binary:
        _draw_yes_and_no(page, box, panel)
        return
    width = min(box.width - 2 * em, LONGEST_BAR * em)
    bar = Box(box.centre - width / 2, box.top + 0.3 * em, width, 0.65 * em)
    page.picture(bar, partial(_strip, scale.table))
    page.frame(bar, width=0.3)
    ticks = scale.ticks
    widest = max(page.measure(number(tick), SMALL) for tick in ticks)
    if (len(ticks) - 1) * (widest + 0.4 * em) > width:
        ticks = ticks[[0, -1]]
    places = bar.left + width * scale.position(ticks)
    page.lines([[(x, bar.bottom), (x, bar.bottom + 0.25 * em)] for x in places], width=0.4)
    labels = list(map(number, ticks))
    below, above = scale.passed_ends(np.concatenate([each.values for each in panels]))
    labels[0], labels[-1] = below + labels[0], above + labels[-1]
    for x, label in zip(places, labels, strict=True):
        half = page.measure(label, SMALL) / 2 - 0.4 * em
        middle = min(max(x, box.left + half), box.right - half)
        page.text(middle, bar.bottom + 0.9 * em, label, SMALL, align="center")
    page.text(box.centre, bar.bottom + 2.15 * em, panel.label, SMALL, align="center", room=box.width + em / 2)


def _draw_yes_and_no(page: Page, box: Box, panel: Panel) -> None:
    em = page.em
    square = Box(box.centre - 3.2 * em, box.top + 0.2 * em, 0.85 * em, 0.85 * em)
    for word, colour in (("Yes", PAPER), ("No", "#000000")):
        page.fill(square.corners, colour)
        page.frame(square)
        page.text(square.right + 0.35 * em, square.middle, word, SMALL)
        square = square._replace(left=square.left + 3.7 * em)
    for k, line in enumerate(page.wrap(panel.significance, box.width + em, TEST_SIZE)[:3]):
        page.text(box.centre, box.top + (2 + k) * em, line, TEST_SIZE, align="center", room=box.width + em)


def draw_key(page: Page, panels: Sequence[Panel], *notes: str, context: str = "") -> None:
    """The footnote: what the marks on the maps mean, and then the notes. `context` is drawn round them."""
    marked = [(p, p.significant.any()) for p in panels if p.significant is not None and not p.binary]
    nowhere = "" if any(found for _, found in marked) else "; nowhere here"
    words = {"outline": "Outlined", "fade": "In full colour"}
    marks = [
        f"{words[p.style]}: {p.significance[:1].lower()}{p.significance[1:]}{nowhere}" for p, _ in marked
    ]
    page.footnote(*marks, grey_key(panels, context), *notes)


def name_open_ends(page: Page, box: Box, lens: Lens, ends: dict[str, Floats]) -> None:
    """Of `Template.open_ends`, a shape's branches while it is seen upright, or the directions round it."""
    em, rings = page.em, {name: box.place(lens.project(ring), lens.extent) for name, ring in ends.items()}
    for name, ring in rings.items():
        (x, y), vertical = ring.mean(0), False
        if len(ring) == 1:  # a direction: its name lies along the nearest side of the picture
            vertical = abs(x - box.centre) / box.width > abs(y - box.middle) / box.height
            if vertical:
                x = box.left - 0.5 * em if x < box.centre else box.right + 0.5 * em
            else:
                y = box.top - 0.5 * em if y < box.middle else box.bottom + 0.5 * em
        elif lens.camera.axes[1, 2] <= UPRIGHT:
            continue
        elif ring is (lowest := max(rings.values(), key=lambda end: end[:, 1].mean())):
            y = ring[:, 1].max() + 0.75 * em
        else:
            others = [other for other in rings.values() if other is not ring and other is not lowest]
            x, y = (
                _clear_of(others, ring, page.measure(name, SMALL) / 2 + 0.25 * em),
                ring[:, 1].min() - 0.7 * em,
            )
        page.text(x, y, name, SMALL, align="center", colour=MUTED, vertical=bool(vertical))


def _clear_of(others: list[Floats], ring: Floats, half: float) -> float:
    """The middle of a label over a branch's end (n, 2): moved aside from a taller branch and its label."""
    x = ring[:, 0].mean()
    for other in others:
        if other[:, 1].min() < ring[:, 1].min():
            middle = other[:, 0].mean()
            clear = max(np.ptp(other[:, 0]) / 2, half) + half
            x = max(x, middle + clear) if x > middle else min(x, middle - clear)
    return float(x)


def draw_scale_bar(page: Page, box: Box, extent: Sequence[float], left: float) -> None:
    """A round length, at the foot of a box that shows `extent` in mm, starting at `left`."""
    length = round_up((extent[1] - extent[0]) * max(1 / 7, 1.5 * page.em / box.width), (1, 2, 5, 10))
    right = left + length * box.width / (extent[1] - extent[0])
    page.lines([[(left, box.bottom), (right, box.bottom)]], width=1, round_ends=False)
    page.text(left, box.bottom - 0.8 * page.em, f"{length:g} mm", SMALL)
