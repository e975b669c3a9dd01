"""What a finished figure consists of. Places and sizes are in mm from its top left corner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from carotidmap.core.arrays import Floats

INCH, POINT = 25.4, 25.4 / 72
INK, MUTED, RULE, PAPER = "#1b1f24", "#5b636d", "#d3d7dc", "#ffffff"
DASHES = (4.0, 2.0)
"""A dash and a gap, in line widths."""
Align = Literal["left", "center", "right"]
Painter = Callable[[int, int], Image.Image]
"""Gives an RGBA picture, at about the width and height in pixels that it is asked for."""


class Box(NamedTuple):
    """A rectangle on the page."""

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

    @property
    def middle(self) -> float:
        return self.top + self.height / 2

    @property
    def corners(self) -> list[tuple[float, float]]:
        return [
            (self.left, self.top),
            (self.right, self.top),
            (self.right, self.bottom),
            (self.left, self.bottom),
        ]

    def overlaps(self, other: "Box") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )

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


@dataclass(frozen=True)
class Text:
    """One line, whose baseline passes through (x, y)."""

    x: float
    y: float
    text: str
    size: float
    bold: bool = False
    colour: str = INK
    align: Align = "left"
    vertical: bool = False  # it reads upward


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines of one width, or with no width the polygons that they enclose."""

    points: Floats  # (K, n, 2)
    colour: str
    width: float
    round_ends: bool = True
    dashed: bool = False
    opacity: float = 1.0


@dataclass(frozen=True, eq=False)
class Picture:
    """Painted only when it is drawn, at the file's own resolution."""

    box: Box
    painter: Painter

    def pixels(self, dpi: float) -> Image.Image:
        width, height = (max(round(side * dpi / INCH), 1) for side in (self.box.width, self.box.height))
        return self.painter(width, height).resize((width, height), Image.Resampling.BILINEAR)

    def painted(self, dpi: float) -> "Picture":
        """A copy that holds its pixels at one resolution."""
        pixels = self.pixels(dpi)
        return Picture(self.box, lambda width, height: pixels)


@dataclass(eq=False)
class Drawing:
    """Pictures lie under lines, and lines under text."""

    width: float
    height: float = 0.0
    top: float = 0.0  # a blank strip above the marks' origin
    pictures: list[Picture] = field(default_factory=list)
    lines: list[Lines] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    caption: str = ""  # the figure in words, for a manuscript
