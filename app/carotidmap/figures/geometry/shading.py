"""Pictures of 3D surfaces, made with no OpenGL."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from carotidmap.core.arrays import Floats, Ints, unit
from carotidmap.core.geometry import border_edges, merged, vertex_normals, weights_of
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.geometry.flat import paint
from carotidmap.figures.geometry.raster import Raster, rasterise
from carotidmap.figures.geometry.surfaces import surface
from carotidmap.figures.panels import Panel

CONTEXT = (186, 188, 192)
"""Wall that was traced but is not on the map."""
LIGHT = unit(np.array([-0.35, 0.45, 0.82]))
"""Right, up and toward the eye."""
LONGEST = 2400
"""Pixels. A larger picture is enlarged from one of this size."""


@dataclass(frozen=True)
class Lens:
    """A parallel projection that shows `extent` (left, right, bottom, top, in mm across the view)."""

    camera: Camera
    extent: tuple[float, float, float, float]

    @classmethod
    def holding(cls, camera: Camera, points: Floats) -> "Lens":
        """The closest view of points (n, 3), NaN allowed."""
        seen = points @ camera.axes[:2].T
        low, high = np.nanmin(seen, 0), np.nanmax(seen, 0)
        low, high = low - 0.015 * (high - low).max(), high + 0.015 * (high - low).max()
        return cls(camera, (low[0], high[0], low[1], high[1]))

    @property
    def aspect(self) -> float:
        left, right, bottom, top = self.extent
        return (top - bottom) / (right - left)

    def project(self, points: Floats) -> Floats:
        """(..., 2) mm across the view."""
        return points @ self.camera.axes[:2].T

    def to_pixels(self, points: Floats, columns: int) -> Floats:
        """(..., 3) column, row and depth, all in pixels."""
        left, right, _, top = self.extent
        return (points @ self.camera.axes.T - [left, top, 0]) * [1, -1, -1] * columns / (right - left)


def _size(width: int, height: int) -> tuple[int, int]:
    """Rows and columns to draw: more than asked for, so that edges come out smooth."""
    factor = min(2.0 if max(width, height) < 500 else 1.5, LONGEST / max(width, height))
    return max(round(factor * height), 1), max(round(factor * width), 1)


def _brightness(mesh: Mesh, camera: Camera) -> Floats:
    """(V,) a soft light, which leaves the colours that face the eye as the colour bar has them."""
    normals = vertex_normals(mesh) @ camera.axes.T
    lit = np.minimum(0.5 + 0.32 * np.maximum(normals @ LIGHT, 0) + 0.24 * np.sqrt(np.abs(normals[:, 2])), 1)
    inside = np.clip(-4 * normals[:, 2], 0, 1)
    return (lit * (1 - inside) + inside * (0.45 - 0.2 * normals[:, 2])).astype(np.float32)


def _lit(raster: Raster, colours: Ints, brightness: Floats) -> Image.Image:
    light = (256 * (raster.blend @ brightness)).astype(np.uint16)
    for channel in range(3):
        colours[:, channel] = colours[:, channel] * light >> 8
    image = np.zeros(raster.depth.shape, np.uint32)
    image.ravel()[raster.pixels] = colours.view(np.uint32)[:, 0]
    return Image.fromarray(image.view(np.uint8).reshape(*image.shape, 4))


def _trace(image: Image.Image, depth: Floats, segments: Floats, colour: str, width: float) -> None:
    """Draw those segments (K, 2, 3), in pixels, that no surface hides."""
    column, row, distance = segments.mean(1).T
    front = depth[
        np.clip(row.astype(int), 0, len(depth) - 1), np.clip(column.astype(int), 0, depth.shape[1] - 1)
    ]
    pen = ImageDraw.Draw(image)
    for ends in segments[distance < front + 2 + 0.008 * max(depth.shape), :, :2].reshape(-1, 4).tolist():
        pen.line(ends, colour, max(round(width), 1))


def panel_picture(
    template: Template, panel: Panel, context: Mesh | None, lens: Lens, pen: float, width: int, height: int
) -> Image.Image:
    """A panel on its surface, outlined, with the unmapped wall in grey. `pen` is a share of the width."""
    mapped, size = surface(template, panel.shape), _size(width, height)
    mesh, own = merged([mapped, context] if context else [mapped]), len(mapped.vertices)
    placed = lens.to_pixels(mesh.vertices, size[1])
    placed[own:, 2] += 0.004 * max(size)  # the map wins where the two all but coincide
    raster = rasterise(placed, mesh.faces, size)
    landmarks = np.arange(len(mesh.vertices))[:, None] % len(panel.values)
    colours = paint(template, panel, raster.blend, weights_of(landmarks, np.ones(1), len(panel.values)))[0]
    colours[raster.blend.indices[::3] >= own] = (*CONTEXT, 255)
    image, pen = _lit(raster, colours, _brightness(mesh, lens.camera)), pen * size[1]
    _trace(image, raster.depth, placed[border_edges(mapped.faces)], "#50555c", 0.6 * pen)
    outline = lens.to_pixels(mapped.outline(panel.outlined), size[1])
    _trace(image, raster.depth, outline, "white", 2.2 * pen)
    _trace(image, raster.depth, outline, "black", 1.2 * pen)
    return image


def plain_picture(
    mesh: Mesh, colour: tuple[int, int, int, int], lens: Lens, width: int, height: int
) -> Image.Image:
    """A mesh in one RGBA colour."""
    size = _size(width, height)
    raster = rasterise(lens.to_pixels(mesh.vertices, size[1]), mesh.faces, size)
    return _lit(
        raster, np.tile(np.array(colour, np.uint8), (len(raster.pixels), 1)), _brightness(mesh, lens.camera)
    )
