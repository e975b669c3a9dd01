"""A drawing as a Matplotlib figure, which can set any script and write any format."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from carotidmap.figures.drawing.as_pixels import path_of
from carotidmap.figures.drawing.fonts import house_style
from carotidmap.figures.drawing.marks import DASHES, INCH, POINT, Drawing, Picture


class _PictureArtist(Artist):
    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self._picture = picture

    def draw(self, renderer: Any) -> None:
        box, context = self._picture.box, renderer.new_gc()
        (left, bottom), (right, _) = self.get_transform().transform([(box.left, box.bottom), (box.right, 0)])
        dpi = (right - left) / box.width * INCH * renderer.get_image_magnification()
        renderer.draw_image(context, left, bottom, np.array(self._picture.pixels(dpi))[::-1])
        context.restore()


def as_figure(drawing: Drawing) -> Figure:
    with house_style():
        figure = Figure((drawing.width / INCH, drawing.height / INCH), facecolor="white")
        artists: list[Artist] = list(map(_PictureArtist, drawing.pictures))
        for lines in drawing.lines:
            patch = PathPatch(
                path_of(lines),
                fill=not lines.width,
                color=lines.colour,
                alpha=lines.opacity,
                linewidth=lines.width / POINT,
                linestyle=(0, DASHES) if lines.dashed else "-",
                capstyle="round" if lines.round_ends else "butt",
                joinstyle="round" if lines.round_ends else "miter",
                snap=False,
            )
            artists.append(patch)
        for text in drawing.texts:
            artists.append(
                Text(
                    text.x,
                    text.y,
                    text.text,
                    color=text.colour,
                    horizontalalignment=text.align,
                    rotation=90 if text.vertical else 0,
                    rotation_mode="anchor",
                    size=text.size / POINT,
                    weight="bold" if text.bold else "normal",
                )
            )
        to_inches = Affine2D().translate(0, drawing.top - drawing.height).scale(1 / INCH, -1 / INCH)
        for artist in artists:
            artist.set_transform(to_inches + figure.dpi_scale_trans)
            figure.add_artist(artist)
    return figure
