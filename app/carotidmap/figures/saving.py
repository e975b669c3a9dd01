"""The house style, and figures as files."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing

FORMATS = ("pdf", "svg", "png", "tiff")
MOST_PIXELS = 150e6
"""A full journal page at 1,200 dpi has 100 million."""
INK, MUTED, RULE = "#1b1f24", "#5b636d", "#d3d7dc"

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
_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"Creator": "CarotidMap", "CreationDate": None}},
    "svg": {"metadata": {"Creator": "CarotidMap", "Date": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
    "tiff": {"pil_kwargs": {"compression": "tiff_lzw"}},
}
_LOCK = threading.RLock()


@cache
def _style() -> dict[Any, Any]:
    """Matplotlib's defaults, so that nobody's own settings reach a figure, and then ours."""
    installed = {font.name for font in fontManager.ttflist}
    latin, others = ([name for name in names if name in installed] for names in (_LATIN, _OTHER_SCRIPTS))
    groups = (
        "font.",
        "text.",
        "axes.",
        "xtick.",
        "ytick.",
        "lines.",
        "patch.",
        "legend.",
        "savefig.",
        "figure.",
        "pdf.",
        "svg.",
    )
    return {
        key: matplotlib.rcParamsDefault[key] for key in matplotlib.rcParamsDefault if key.startswith(groups)
    } | {
        "font.family": [*latin[:1], "DejaVu Sans", *others],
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


def figure_bytes(figure: Figure, kind: str = "png", dpi: float = 300) -> bytes:
    """The figure as a file of one of the `FORMATS`. In PDF and SVG, `dpi` is that of the pictures."""
    kind = {"tif": "tiff"}.get(kind.lower(), kind.lower())
    if kind not in FORMATS:
        raise InputError(f"a figure can be saved as {', '.join(FORMATS)}, not as {kind!r}")
    if not dpi >= 10 or figure.get_size_inches().prod() * dpi**2 > MOST_PIXELS:
        raise InputError(
            f"a figure needs at least 10 dpi, and can have {MOST_PIXELS / 1e6:.0f} million pixels"
        )
    written = io.BytesIO()
    with house_style():
        figure.savefig(written, format=kind, dpi=dpi, **_OPTIONS[kind])
    return written.getvalue()


def save_pdf_and_png(figure: Figure, stem: Path) -> None:
    for ending in (".pdf", ".png"):
        save_figure(figure, stem.with_suffix(ending))


def save_figure(figure: Figure, path: str | Path, dpi: float = 300) -> None:
    """Write in the format that the path's ending names."""
    content = figure_bytes(figure, Path(path).suffix[1:], dpi)
    with replacing(Path(path)) as draft:
        draft.write_bytes(content)
