"""A drawing of plain text as pixels, straight from Matplotlib's rasteriser."""

from functools import lru_cache

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from carotidmap.figures.drawing.fonts import glyph, indent
from carotidmap.figures.drawing.marks import DASHES, INCH, POINT, Drawing, Lines


def path_of(lines: Lines) -> Path:
    codes = np.full(lines.points.shape[:2], Path.LINETO)
    codes[:, 0] = Path.MOVETO
    return Path(lines.points.reshape(-1, 2), codes.ravel())


@lru_cache(maxsize=1024)
def _outline(text: str, bold: bool) -> Path:
    glyphs = [found for character in text if (found := glyph(character, bold))]
    starts = np.cumsum([0, *(each.advance for each in glyphs[:-1])])
    vertices = np.concatenate([each.vertices for each in glyphs])
    vertices[:, 0] += np.repeat(starts, [len(each.codes) for each in glyphs])
    return Path(vertices, np.concatenate([each.codes for each in glyphs]))


def as_pixels(drawing: Drawing, dpi: float) -> Image.Image:
    """RGB."""
    scale = dpi / INCH
    width, height = max(round(drawing.width * scale), 1), max(round(drawing.height * scale), 1)
    renderer = RendererAgg(width, height, dpi)
    np.asarray(renderer.buffer_rgba()).fill(255)
    to_pixels = Affine2D().translate(0, drawing.top).scale(scale, -scale).translate(0, height).frozen()
    for picture in drawing.pictures:
        left, bottom = np.rint(to_pixels.transform((picture.box.left, picture.box.bottom)))
        renderer.draw_image(renderer.new_gc(), left, bottom, np.array(picture.pixels(dpi))[::-1])
    for lines in drawing.lines:
        pen, colour = renderer.new_gc(), (*to_rgb(lines.colour), lines.opacity)
        pen.set_snap(False)
        pen.set_foreground(colour, isRGBA=True)
        pen.set_linewidth(lines.width / POINT)
        pen.set_capstyle("round" if lines.round_ends else "butt")
        pen.set_joinstyle("round" if lines.round_ends else "miter")
        if lines.dashed:
            pen.set_dashes(0, [length * lines.width / POINT for length in DASHES])
        renderer.draw_path(pen, path_of(lines), to_pixels, None if lines.width else colour)
    pen = renderer.new_gc()
    pen.set_snap(False)
    pen.set_linewidth(0)
    for text in drawing.texts:
        placed = Affine2D().scale(text.size * scale).translate(indent(text) * scale, 0)
        placed.rotate_deg(90 if text.vertical else 0).translate(*to_pixels.transform((text.x, text.y)))
        renderer.draw_path(pen, _outline(text.text, text.bold), placed, to_rgb(text.colour))
    return Image.frombuffer("RGBX", (width, height), renderer.buffer_rgba(), "raw", "RGBX", 0, 1).convert(
        "RGB"
    )
