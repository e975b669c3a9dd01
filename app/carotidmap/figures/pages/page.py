"""A figure that is filled from the top down, in mm."""

import re
from string import ascii_lowercase
from typing import Any

import numpy as np

from carotidmap.figures.drawing.fonts import text_width
from carotidmap.figures.drawing.marks import (
    INK,
    MUTED,
    Align,
    Box,
    Drawing,
    Lines,
    Painter,
    Picture,
    Text,
)

LEADING = 1.35
SMALL = 0.88
"""The size of notes and tick labels, in ems."""
TITLE = 1.2
SQUEEZE = 0.82
"""Text that does not fit is made smaller, down to this share of its size, before it is cut short."""
CAPITAL_HEIGHT = 0.7
LONGEST_LINE = 400
"""Characters."""
ABBREVIATIONS = {
    "CI": "confidence interval",
    "ICC": "intraclass correlation coefficient",
    "SD": "standard deviation",
    "SE": "standard error",
}


class Page:
    """`em` is the size of ordinary text in mm. `stretch` scales the rows that hold graphics."""

    def __init__(self, width: float, em: float, stretch: float = 1.0, margin: float | None = None) -> None:
        self.drawing, self.width, self.em, self._stretch = Drawing(width), width, em, stretch
        self.margin = self.y = 0.8 * em if margin is None else margin
        self.can_shrink = self.can_grow = 0.0  # mm of the rows so far that `stretch` acts on
        self.remark = ""  # said under every heading, even one that is switched off
        self.letters = "none"  # as in `FigureChoices`
        self.shows_title = self.shows_footnote = True
        self.own_title = self.own_footnote = ""  # the user's words, in place of the layout's
        self.abbreviations = dict(ABBREVIATIONS)
        self._panels = 0
        self._caption: list[str] = []

    @property
    def inner(self) -> float:
        return self.width - 2 * self.margin

    @property
    def height(self) -> float:
        return self.y + self.margin

    def row(self, ems: float = 0.0, graphic: float = 0.0, grows: bool = True) -> Box:
        """Take the next row: so many ems for text, and so many mm for graphics.

        A graphic that already fills the width gains nothing from height: it can shrink, but never `grows`.
        """
        stretch = self._stretch if grows else min(self._stretch, 1)
        box = Box(self.margin, self.y, self.inner, ems * self.em + graphic * stretch)
        self.y = box.bottom
        self.can_shrink += graphic
        if grows:
            self.can_grow += graphic
        return box

    def measure(self, text: str, size: float = 1.0, bold: bool = False) -> float:
        """The width of one line in mm."""
        return text_width(text, bold) * size * self.em

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = 1.0,
        *,
        bold: bool = False,
        room: float = np.inf,
        colour: str = INK,
        align: Align = "left",
        vertical: bool = False,
    ) -> None:
        """One line, centred on `y`. To fit in `room` mm it is made a little smaller, and then cut short."""
        text = "".join(character if character.isprintable() else " " for character in text[:LONGEST_LINE])
        if not text.strip():
            return
        size *= min(max(room / max(self.measure(text, size, bold), 1e-9), SQUEEZE), 1)
        while len(text) > 2 and self.measure(text, size, bold) > room * 1.001:
            text = f"{text[:-2]}…"
        drop = CAPITAL_HEIGHT / 2 * size * self.em
        x, y = (x + drop, y) if vertical else (x, y + drop)
        self.drawing.texts.append(Text(x, y, text, size * self.em, bold, colour, align, vertical))

    def wrap(self, text: str, room: float, size: float = 1.0, bold: bool = False) -> list[str]:
        """Break between words into lines of at most `room` mm."""
        lines: list[str] = []
        used, space = np.inf, self.measure(" ", size, bold)
        for word in re.findall(
            r"\S+(?: (?:%|mm)\S*| [=<] \S+)?", text
        ):  # a number keeps its unit and its name
            length = self.measure(word, size, bold)
            used += space + length
            if used <= room:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
                used = length
        return lines

    def paragraph(
        self, text: str, size: float = SMALL, colour: str = MUTED, bold: bool = False, most: int = 30
    ) -> None:
        """Take rows for up to `most` lines of text across the page."""
        lines = self.wrap(text, self.inner, size, bold)
        for line in lines if len(lines) <= most else [*lines[: most - 1], " ".join(lines[most - 1 :])]:
            box = self.row(LEADING * size)
            self.text(box.left, box.middle, line, size, bold=bold, room=self.inner, colour=colour)

    def heading(self, title: str, subtitle: str = "") -> None:
        """The figure's title, and a quieter line under it."""
        title = self.own_title or title
        self._caption += [title, self.remark, *subtitle.split(" · ")]
        if self.shows_title:
            self.paragraph(title, TITLE, INK, bold=True, most=3)
        under = " · ".join(filter(None, [self.remark, subtitle if self.shows_title else ""]))
        self.paragraph(under, most=3)
        self.row(0.7 if self.shows_title or under else 0)

    def lettered(self, title: str, about: str = "") -> str:
        """The next panel's title, behind its letter. `about` describes the panel in the caption."""
        letter = ascii_lowercase[self._panels % len(ascii_lowercase)]
        letter = letter.upper() if self.letters == "upper" else letter
        self._panels += 1
        if self.letters == "none":
            self._caption.append(about or title)
            return title
        self._caption.append(f"({letter}) {about or title}")
        return f"{letter}  {title}"

    def footnote(self, *notes: str) -> None:
        """The sentences under the figure, each said once."""
        text = self.own_footnote or _sentences(list(notes))
        self._caption.append(text)
        if text and self.shows_footnote:
            self.row(0.3)
            self.paragraph(text, most=12)

    def lines(
        self,
        points: Any,
        colour: str = INK,
        width: float = 0.5,
        *,
        round_ends: bool = True,
        dashed: bool = False,
    ) -> None:
        """Lines (K, n, 2). `width` is in points beside 7-point text. A line with a gap in it is left out."""
        if len(points):
            points = np.asarray(points, float)
            points = points[np.isfinite(points).all((1, 2))]
            if len(points):
                self.drawing.lines.append(Lines(points, colour, width * self.em / 7, round_ends, dashed))

    def dots(self, points: Any, colour: str, size: float) -> None:
        """Round marks at points (K, 2)."""
        self.lines(np.reshape(points, (-1, 1, 2)) + np.array([[-0.005, 0], [0.005, 0]]), colour, size)

    def fill(self, corners: Any, colour: str, opacity: float = 1.0) -> None:
        """A polygon (n, 2)."""
        self.drawing.lines.append(Lines(np.asarray(corners, float)[None], colour, 0, opacity=opacity))

    def frame(self, box: Box, colour: str = INK, width: float = 0.4) -> None:
        """A line round a box."""
        self.lines([[*box.corners, *box.corners[:2]]], colour, width, round_ends=False)

    def picture(self, box: Box, painter: Painter) -> None:
        self.drawing.pictures.append(Picture(box, painter))

    def spelt_out(self) -> str:
        """The abbreviations on the page so far, as a journal wants them: "BF, bifurcation; CCA, …"."""
        written = " ".join([*(text.text for text in self.drawing.texts), *self._caption])
        used = set(re.findall(r"\b([A-Z]+)s?\b", written)) & set(self.abbreviations)
        return "; ".join(f"{name}, {self.abbreviations[name]}" for name in sorted(used))

    def finish(self, height: float | None = None) -> Drawing:
        """The figure, as high as its rows, or else with them in the middle of `height`."""
        drawing = self.drawing
        drawing.height = height or self.height
        drawing.top = (drawing.height - self.height) / 2
        drawing.caption = _sentences([*self._caption, self.spelt_out()])
        return drawing


def _sentences(parts: list[str]) -> str:
    return " ".join(f"{part.strip().rstrip('.')}." for part in dict.fromkeys(parts) if part.strip())
