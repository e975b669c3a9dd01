"""The house font and style, and the size and outline of each character."""

import threading
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FT2Font, LoadFlags

from carotidmap.core.arrays import Floats, Ints
from carotidmap.figures.drawing.marks import INK, Text

_LATIN = ("Arial", "Liberation Sans")
_OTHER_SCRIPTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)
_STYLE_GROUPS = [
    "font",
    "text",
    "axes",
    "xtick",
    "ytick",
    "lines",
    "patch",
    "legend",
    "savefig",
    "figure",
    "pdf",
    "svg",
]
_MEASURED_AT = 100
"""Points."""
_SHAPED = ("R", "AL", "AN", "NSM")
"""The bidirectional classes of characters that run leftward, join up, or sit on another."""
_LOCK, _FONT_LOCK = threading.RLock(), threading.Lock()


@cache
def _families() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    latin, others = ([name for name in names if name in installed] for names in (_LATIN, _OTHER_SCRIPTS))
    return [*latin[:1], "DejaVu Sans", *others]


@cache
def _style() -> dict[Any, Any]:
    """Matplotlib's defaults, so that nobody's own settings reach a figure, and then ours."""
    defaults = matplotlib.rcParamsDefault
    return {key: defaults[key] for key in defaults if key.partition(".")[0] in _STYLE_GROUPS} | {
        "font.family": _families(),
        "text.parse_math": False,
        "text.hinting": "no_hinting",
        "text.color": INK,
        "pdf.fonttype": 42,
        "pdf.compression": 3,
        "svg.fonttype": "none",
        "svg.hashsalt": "carotidmap",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.5,
        "axes.formatter.useoffset": False,
        "legend.frameon": False,
    }


@contextmanager
def house_style() -> Iterator[None]:
    """Build and draw figures only in here: matplotlib's settings and fonts are shared by all threads."""
    with _LOCK, matplotlib.rc_context(_style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def _properties(families: list[str], bold: bool) -> FontProperties:
    return FontProperties(
        family=families,
        style="normal",
        variant="normal",
        weight="bold" if bold else "normal",
        stretch="normal",
        size=_MEASURED_AT,
    )


@cache
def font_file(bold: bool) -> str:
    return str(fontManager.findfont(_properties(_families()[:1], bold)))


@cache
def _font(bold: bool) -> FT2Font:
    """From memory: forks would share an open file's position, and read each other's glyphs."""
    font = FT2Font(BytesIO(Path(font_file(bold)).read_bytes()))
    font.set_size(_MEASURED_AT, 72)
    return font


@dataclass(frozen=True, eq=False)
class Glyph:
    """In ems, with y upward."""

    advance: float
    vertices: Floats
    codes: Ints  # as in a Matplotlib path


@lru_cache(maxsize=4096)
def glyph(character: str, bold: bool) -> Glyph | None:
    """None for a character that the house font lacks, or that cannot simply follow the one before."""
    with _FONT_LOCK:
        font = _font(bold)
        if not font.get_char_index(ord(character)) or unicodedata.bidirectional(character) in _SHAPED:
            return None
        advance = font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 2**16
        vertices, codes = font.get_path()
    return Glyph(advance / _MEASURED_AT, vertices / _MEASURED_AT, codes)


@lru_cache(maxsize=4096)
def _advance(character: str, bold: bool) -> float:
    if plain := glyph(character, bold):
        return plain.advance
    from matplotlib.textpath import text_to_path

    with house_style():
        framed, frame = (
            text_to_path.get_text_width_height_descent(text, _properties(_families(), bold), False)[0]
            for text in (f"|{character}|", "||")
        )
    return (framed - frame) / _MEASURED_AT


@lru_cache(maxsize=4096)
def text_width(text: str, bold: bool) -> float:
    """In ems."""
    return sum(_advance(character, bold) for character in text)


def indent(text: Text) -> float:
    """mm along a line of text from its anchor to its start."""
    return -{"left": 0, "center": 0.5, "right": 1}[text.align] * text.size * text_width(text.text, text.bold)


def is_plain(text: Text) -> bool:
    """Whether it can be set one `glyph` after another."""
    return all(glyph(character, text.bold) for character in set(text.text))
