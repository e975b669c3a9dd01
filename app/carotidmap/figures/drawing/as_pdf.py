"""A drawing of plain text as a PDF whose text and lines stay editable, with its fonts embedded."""

import threading
from functools import cache, lru_cache

from reportlab import rl_config
from reportlab.lib.colors import toColor
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from carotidmap.figures.drawing.fonts import font_file, indent
from carotidmap.figures.drawing.marks import DASHES, POINT, Drawing, Lines

rl_config.useA85 = 0  # pictures as bytes, not as text
_FONT_LOCK = threading.Lock()
"""Every document cuts its glyphs from one open font."""
_colour = lru_cache(maxsize=1024)(toColor)


@cache
def _font_name(bold: bool) -> str:
    name = "CarotidMap bold" if bold else "CarotidMap"
    pdfmetrics.registerFont(TTFont(name, font_file(bold)))
    return name


def as_pdf(drawing: Drawing, dpi: float) -> bytes:
    """`dpi` is that of the pictures."""
    with _FONT_LOCK:
        fonts = {bold: _font_name(bold) for bold in (False, True)}
    size, origin = (drawing.width / POINT, drawing.height / POINT), drawing.height - drawing.top
    canvas = Canvas(None, size, invariant=True, initialFontName=fonts[False])
    canvas.setCreator("CarotidMap")
    for describe in (canvas.setAuthor, canvas.setSubject, canvas.setTitle):
        describe("")
    for picture in drawing.pictures:
        box = picture.box
        place = (length / POINT for length in (box.left, origin - box.bottom, box.width, box.height))
        canvas.drawImage(ImageReader(picture.pixels(dpi)), *place, mask="auto")
    for lines in drawing.lines:
        _draw_lines(canvas, lines, origin)
    for text in drawing.texts:
        canvas.saveState()
        canvas.translate(text.x / POINT, (origin - text.y) / POINT)
        if text.vertical:
            canvas.rotate(90)
        canvas.setFillColor(_colour(text.colour))
        canvas.setFont(fonts[text.bold], text.size / POINT)
        canvas.drawString(indent(text) / POINT, 0, text.text)
        canvas.restoreState()
    with _FONT_LOCK:
        return bytes(canvas.getpdfdata())


def _draw_lines(canvas: Canvas, lines: Lines, origin: float) -> None:
    count, corners, _ = lines.points.shape
    points = (lines.points * [1, -1] + [0, origin]) / POINT
    opacity = None if lines.opacity == 1 else lines.opacity  # some printers refuse any transparency
    canvas.saveState()
    canvas.setStrokeColor(_colour(lines.colour), opacity)
    canvas.setFillColor(_colour(lines.colour), opacity)
    canvas.setLineWidth(lines.width / POINT)
    canvas.setLineCap(int(lines.round_ends))
    canvas.setLineJoin(int(lines.round_ends))
    if lines.dashed:
        canvas.setDash([length * lines.width / POINT for length in DASHES])
    path = ("%.2f %.2f m " + "%.2f %.2f l " * (corners - 1) + "\n") * count  # thousands of points at one go
    canvas.addLiteral(path % tuple(points.ravel().tolist()) + ("S" if lines.width else "f"))
    canvas.restoreState()
