"""Figures as files.

A `Drawing` goes straight to PDF, PNG or TIFF, which is several times as fast as through a Matplotlib figure.
That is kept for SVG, for scripts that need shaping or another font, and for callers who ask for one.
"""

import io
import struct
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import png
from isal import isal_zlib
from PIL.Image import Image

from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.figures.drawing.fonts import house_style, is_plain
from carotidmap.figures.drawing.marks import INCH, Drawing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("pdf", "svg", "png", "tiff")
LEAST_DPI = 10
MOST_PIXELS = 150e6
"""A full journal page at 1,200 dpi has 100 million."""
_COMPRESSION: dict[str, dict[str, Any]] = {
    "png": {"compress_level": 1, "compress_type": zlib.Z_RLE},
    "tiff": {"compression": "tiff_lzw"},
}
_METADATA = {
    "pdf": {"Creator": "CarotidMap", "CreationDate": None},
    "svg": {"Creator": "CarotidMap", "Date": None},
}


def figure_bytes(figure: "Figure | Drawing", kind: str = "png", dpi: float = 300) -> bytes:
    """The figure as a file of one of the `FORMATS`. In PDF and SVG, `dpi` is that of the pictures."""
    kind = {"tif": "tiff"}.get(kind.lower(), kind.lower())
    if kind not in FORMATS:
        raise InputError(f"a figure can be saved as {', '.join(FORMATS)}, not as {kind!r}")
    area = (
        figure.width * figure.height / INCH**2
        if isinstance(figure, Drawing)
        else figure.get_size_inches().prod()
    )
    if not dpi >= LEAST_DPI or area * dpi**2 > MOST_PIXELS:
        raise InputError(
            f"a figure needs at least {LEAST_DPI} dpi, and can have {MOST_PIXELS / 1e6:.0f} million pixels"
        )
    if not isinstance(figure, Drawing):
        return _through_matplotlib(figure, kind, dpi)
    if kind == "svg" or not all(map(is_plain, figure.texts)):
        from carotidmap.figures.drawing.as_figure import as_figure

        return _through_matplotlib(as_figure(figure), kind, dpi)
    if kind == "pdf":
        from carotidmap.figures.drawing.as_pdf import as_pdf

        return as_pdf(figure, dpi)
    from carotidmap.figures.drawing.as_pixels import as_pixels

    pixels, written = as_pixels(figure, dpi), io.BytesIO()
    if kind == "png":
        _write_png(pixels, dpi, written)
    else:
        pixels.save(written, kind, dpi=(dpi, dpi), **_COMPRESSION[kind])
    return written.getvalue()


def _write_png(pixels: Image, dpi: float, stream: io.BytesIO) -> None:
    """Pillow takes several times as long, trying filters on each row that save a sixth of the size."""
    rows = np.zeros((pixels.height, 1 + 3 * pixels.width), np.uint8)  # a row begins with its filter: none
    rows[:, 1:] = np.asarray(pixels).reshape(pixels.height, -1)
    per_metre = round(1000 * dpi / INCH)
    chunks = {
        b"IHDR": struct.pack(">2I5B", *pixels.size, 8, 2, 0, 0, 0),  # 8 bits of each of three colours
        b"pHYs": struct.pack(">2I?", per_metre, per_metre, True),
        b"IDAT": isal_zlib.compress(rows.data),
        b"IEND": b"",
    }
    png.write_chunks(stream, chunks.items())


def _through_matplotlib(figure: "Figure", kind: str, dpi: float) -> bytes:
    options: dict[str, Any] = (
        {"metadata": _METADATA[kind]} if kind in _METADATA else {"pil_kwargs": dict(_COMPRESSION[kind])}
    )
    written = io.BytesIO()
    with house_style():
        figure.savefig(written, format=kind, dpi=dpi, **options)
    return written.getvalue()


def save_pdf_and_png(figure: "Figure | Drawing", stem: Path) -> None:
    for ending in (".pdf", ".png"):
        save_figure(figure, stem.with_suffix(ending))


def save_figure(figure: "Figure | Drawing", path: str | Path, dpi: float = 300) -> None:
    """Write a figure to a file.

    Args:
        figure: From `make_figure` or `make_drawing`.
        path: Its ending names the format: .pdf, .svg, .png or .tiff.
        dpi: The resolution. In PDF and SVG it applies to the maps and surfaces alone.
    """
    content = figure_bytes(figure, Path(path).suffix[1:], dpi)
    with replacing(Path(path)) as draft:
        draft.write_bytes(content)
