"""A drawing of plain text as a PDF whose text and lines stay editable, with its fonts embedded."""

import threading
from functools import cache, lru_cache

from isal import isal_zlib
from PIL.Image import Image
from reportlab import rl_config
from reportlab.lib.colors import toColor
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.pdfdoc import PDFImageXObject, PDFObjectReference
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
    for number, picture in enumerate(drawing.pictures):
        box, pixels, name = picture.box, picture.pixels(dpi), f"picture{number}"
        colours = _add_image(canvas, name, pixels.convert("RGB"))
        colours.smask = PDFObjectReference(canvas._doc.getXObjectName(f"{name}mask"))
        _add_image(canvas, f"{name}mask", pixels.getchannel("A"))
        canvas.saveState()
        canvas.translate(box.left / POINT, (origin - box.bottom) / POINT)
        canvas.scale(box.width / POINT, box.height / POINT)
        canvas.doForm(name)
        canvas.restoreState()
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


def _add_image(canvas: Canvas, name: str, pixels: Image) -> PDFImageXObject:
    """As `drawImage` does in thrice the time, with three checksums and slower compression."""
    image = PDFImageXObject(name)
    image.width, image.height = pixels.size
    image.colorSpace, image.bitsPerComponent = {"RGB": "DeviceRGB", "L": "DeviceGray"}[pixels.mode], 8
    image.streamContent, image._filters = isal_zlib.compress(pixels.tobytes()), ("FlateDecode",)
    canvas._doc.addForm(name, image)
    return image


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
