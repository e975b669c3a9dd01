"""A figure that is filled from the top down, in mm."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D
from PIL import Image

from carotidmap.core.arrays import Floats
from carotidmap.figures.saving import INK, MUTED

INCH, POINT = 25.4, 25.4 / 72
LEADING = 1.35
SMALL = 0.88
"""The size of notes and tick labels, in ems."""
Painter = Callable[[int, int], Image.Image]
"""Gives an RGBA picture, at about the width and height in pixels that it is asked for."""


class Box(NamedTuple):
    """mm from the page's top left corner."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> float:
        return self.left + self.width / 2

    def inset(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> "Box":
        return Box(
            self.left + left,
            self.top + top,
            max(self.width - left - right, 1),
            max(self.height - top - bottom, 1),
        )

    def split(self, count: int, gap: float) -> list["Box"]:
        """Equal columns."""
        width = max((self.width - gap * (count - 1)) / count, 1)
        return [self._replace(left=self.left + k * (width + gap), width=width) for k in range(count)]

    def fitted(self, aspect: float) -> "Box":
        """The largest box in the middle of this one whose height is `aspect` times its width."""
        width = min(self.width, self.height / aspect)
        return Box(
            self.centre - width / 2, self.top + (self.height - width * aspect) / 2, width, width * aspect
        )

    def place(self, points: Floats, extent: Sequence[float]) -> Floats:
        """Page positions of points (..., 2), when the box shows `extent`: left, right, bottom, top."""
        left, right, bottom, top = extent
        scale = [self.width / (right - left), self.height / (bottom - top)]
        return (np.asarray(points, float) - [left, top]) * scale + [self.left, self.top]


class _Picture(Artist):
    """Painted only when drawn, at the file's own resolution, so that a figure does not depend on its dpi."""

    zorder = 0

    def __init__(self, box: Box, painter: Painter) -> None:
        super().__init__()
        self._box, self._painter = box, painter
        self._last: Image.Image | None = None

    def draw(self, renderer: Any) -> None:
        box = self._box
        low, high = self.get_transform().transform([(box.left, box.bottom), (box.right, box.top)])
        size = np.maximum(np.rint((high - low) * renderer.get_image_magnification()), 1).astype(int).tolist()
        if self._last is None or list(self._last.size) != size:
            self._last = self._painter(*size).resize(size, Image.Resampling.BILINEAR)
        context = renderer.new_gc()
        renderer.draw_image(context, low[0], low[1], np.array(self._last)[::-1])
        context.restore()


@lru_cache(maxsize=4096)
def _advance(character: str, bold: bool) -> float:
    """A character's width in ems."""
    font = FontProperties(size=100, weight="bold" if bold else "normal")
    framed, frame = (
        text_to_path.get_text_width_height_descent(f"|{c}|", font, False)[0] for c in (character, "")
    )
    return (framed - frame) / 100


class Page:
    """`em` is the size of ordinary text in mm. `stretch` scales the rows that hold graphics."""

    def __init__(self, width: float, em: float, stretch: float = 1.0, margin: float | None = None) -> None:
        self.figure, self.width, self.em, self._stretch = Figure(facecolor="white"), width, em, stretch
        self.margin = self.y = 0.8 * em if margin is None else margin
        self.can_shrink = self.can_grow = 0.0  # mm of the rows so far that `stretch` acts on
        self.remark = ""  # said under every heading
        self._to_inches, self._axes = Affine2D(), list[tuple[Axes, Box]]()
        self._transform = self._to_inches + self.figure.dpi_scale_trans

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
        self.can_grow += graphic * grows
        return box

    def measure(self, text: str, size: float = 1.0, bold: bool = False) -> float:
        """The width of one line in mm."""
        return sum(_advance(character, bold) for character in text) * size * self.em

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float = 1.0,
        *,
        bold: bool = False,
        room: float = np.inf,
        **style: Any,
    ) -> None:
        """One line, centred on `y`. To fit in `room` mm it is made a little smaller, and then cut short."""
        text = "".join(character if character.isprintable() else " " for character in text[:400])
        if not text:
            return
        size *= float(np.clip(room / max(self.measure(text, size, bold), 1e-9), 0.82, 1))
        while len(text) > 2 and self.measure(text, size, bold) > room * 1.001:
            text = f"{text[:-2]}…"
        drop = 0.35 * size * self.em  # from the middle of a capital to its baseline
        x, y = (x + drop, y) if style.get("rotation") else (x, y + drop)
        font: dict[str, Any] = {"size": size * self.em / POINT, "weight": "bold" if bold else "normal"}
        self.figure.add_artist(
            Text(x, y, text, rotation_mode="anchor", transform=self._transform, **font, **style)
        )

    def wrap(self, text: str, room: float, size: float = 1.0, bold: bool = False) -> list[str]:
        """Break between words into lines of at most `room` mm."""
        lines: list[str] = []
        for word in re.findall(r"\S+(?: (?:%|mm)\S*)?", text):  # a unit stays with its number
            if lines and self.measure(f"{lines[-1]} {word}", size, bold) <= room:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines

    def paragraph(
        self, text: str, size: float = SMALL, colour: str = MUTED, bold: bool = False, most: int = 30
    ) -> None:
        """Take rows for up to `most` lines of text across the page."""
        lines = self.wrap(text, self.inner, size, bold)
        for line in lines if len(lines) <= most else [*lines[: most - 1], " ".join(lines[most - 1 :])]:
            box = self.row(LEADING * size)
            self.text(
                box.left, box.top + box.height / 2, line, size, bold=bold, room=self.inner, color=colour
            )

    def heading(self, title: str, subtitle: str = "") -> None:
        """The figure's title, and a quieter line under it."""
        self.paragraph(title, 1.2, INK, bold=True, most=2)
        self.paragraph(" · ".join(filter(None, [self.remark, subtitle])), most=2)
        self.row(0.7)

    def lines(self, segments: Any, colour: str = INK, width: float = 0.5, **style: Any) -> None:
        """Lines (K, n, 2) in page mm, as one path. `width` is in points at 7-point text."""
        if len(segments):
            points = np.asarray(segments, float)
            codes = np.full(points.shape[:2], Path.LINETO)
            codes[:, 0] = Path.MOVETO
            style = {"capstyle": "round", "transform": self._transform, "snap": False, "zorder": 2} | style
            path, weight = Path(points.reshape(-1, 2), codes.ravel()), width * self.em / (7 * POINT)
            self.figure.add_artist(PathPatch(path, fill=False, edgecolor=colour, linewidth=weight, **style))

    def dots(self, points: Any, colour: str, size: float) -> None:
        """Round marks at points (K, 2)."""
        self.lines(np.reshape(points, (-1, 1, 2)) + np.array([[-0.005, 0], [0.005, 0]]), colour, size)

    def frame(self, box: Box, colour: str = INK, width: float = 0.4) -> None:
        """A line round a box."""
        corners = [(box.left, box.top), (box.right, box.top), (box.right, box.bottom), (box.left, box.bottom)]
        self.lines([[*corners, corners[0]]], colour, width, joinstyle="miter")

    def picture(self, box: Box, painter: Painter) -> None:
        artist = _Picture(box, painter)
        artist.set_transform(self._transform)
        self.figure.add_artist(artist)

    def chart(self, box: Box, title: str, across: str, up: str) -> Axes:
        """Axes that fill a box together with their title and labels."""
        em, points = self.em, self.em / POINT
        inside = box.inset(4.8 * em, 2.0 * em, 0.9 * em, 3.3 * em)
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._axes.append((axes, inside))
        axes.tick_params(labelsize=SMALL * points, width=0.5, length=0.3 * points, pad=0.25 * points)
        axes.locator_params(
            nbins=int(np.clip(min(inside.width, 1.5 * inside.height) / em / 3.2, 3, 6)), steps=[1, 2, 5, 10]
        )
        self.text(box.left, box.top + 0.6 * em, title, bold=True, room=box.width)
        self.text(
            inside.centre, box.bottom - 0.8 * em, across, SMALL, room=inside.width + 1.8 * em, ha="center"
        )
        self.text(
            box.left + 0.5 * em,
            inside.top + inside.height / 2,
            up,
            SMALL,
            room=inside.height + 2 * em,
            ha="center",
            rotation=90,
        )
        return axes

    def finish(self, height: float | None = None) -> Figure:
        """The figure, as high as its rows, or else with them in the middle of `height`."""
        width, height = self.width, height or self.height
        self.figure.set_size_inches(width / INCH, height / INCH)
        bottom = (height + self.height) / 2
        self._to_inches.translate(0, -bottom).scale(1 / INCH, -1 / INCH)
        for axes, box in self._axes:
            axes.set_position(
                (box.left / width, (bottom - box.bottom) / height, box.width / width, box.height / height)
            )
        return self.figure
