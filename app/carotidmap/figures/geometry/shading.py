"""Pictures of 3D surfaces, made with no OpenGL."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from carotidmap.core.arrays import Floats, Ints, unit
from carotidmap.core.geometry import border_edges, merged, vertex_normals, weights_of
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.geometry.flat import paint
from carotidmap.figures.geometry.raster import Raster, rasterise
from carotidmap.figures.geometry.surfaces import surface
from carotidmap.figures.geometry.traced import context_colours, context_mesh
from carotidmap.figures.panels import Panel
from carotidmap.study.model import MappedStudy

CONTEXT = (186, 188, 192)
"""Wall that was traced but is not on the map."""
LIGHT = unit(np.array([-0.35, 0.45, 0.82]))
"""Right, up and toward the eye."""
INSIDE = -0.15
"""A surface whose normal points less toward the eye is seen from within, through an open end."""
LONGEST = 2400
"""Pixels. A larger picture is enlarged from one of this size."""
SUPERSAMPLING, USUAL_SIZE = 1.6, 700
BORDER = "#50555c"


@dataclass(frozen=True)
class Lens:
    """A parallel projection that shows `extent` (left, right, bottom, top, in mm across the view)."""

    camera: Camera
    extent: tuple[float, float, float, float]

    @classmethod
    def holding(cls, camera: Camera, points: Floats) -> "Lens":
        """The closest view of points (n, 3), NaN allowed."""
        seen = camera.axes[:2] @ points.T
        low, high = np.nanmin(seen, 1), np.nanmax(seen, 1)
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


def _size(lens: Lens, width: int, height: int) -> tuple[int, int]:
    """Rows and columns to draw: more than asked for, so that edges come out smooth.

    Sizes go up in steps, so that pictures of much the same size can be made from one painting.
    """
    step = round(2 * np.log2(SUPERSAMPLING * max(width, height) / USUAL_SIZE))
    longest = min(USUAL_SIZE * 2 ** (step / 2), LONGEST)
    return max(round(longest * min(lens.aspect, 1)), 1), max(round(longest / max(lens.aspect, 1)), 1)


def _seen_normals(mesh: Mesh, camera: Camera) -> Floats:
    """(V, 3) right, up and toward the eye."""
    return vertex_normals(mesh) @ camera.axes.T


def _brightness(normals: Floats) -> Floats:
    """(V,) a soft light, which leaves the colours that face the eye as the colour bar has them."""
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


class SurfaceRow:
    """Panels on their surfaces, at one scale, with the unmapped wall in grey. Any thread may paint them.

    Panels of one scan share their geometry, and the latest painting of each is kept for the next picture.
    """

    def __init__(self, mapped: MappedStudy, panels: Sequence[Panel], camera: Camera) -> None:
        self.template, self.panels = mapped.template, panels
        shapes = {panel.scan: panel.shape for panel in panels}
        self.contexts = {scan: context_mesh(mapped, scan) for scan in shapes}
        self._surfaces = {scan: surface(self.template, shape) for scan, shape in shapes.items()}
        points = [mesh.vertices for mesh in (*self._surfaces.values(), *self.contexts.values()) if mesh]
        self.lens = Lens.holding(camera, np.concatenate(points))
        self._locks = {scan: threading.Lock() for scan in shapes}
        self._paintings: dict[int, tuple[Image.Image, Floats, Floats]] = {}

    def picture(self, place: int, pen: float, width: int, height: int) -> Image.Image:
        """One panel, outlined. `pen` is a share of the width."""
        panel, size = self.panels[place], _size(self.lens, width, height)
        with self._locks[panel.scan]:
            if place not in self._paintings or self._paintings[place][1].shape != size:
                self._paint(panel.scan, size)
            image, depth, border = self._paintings[place]
        image, pen = image.copy(), pen * size[1]
        _trace(image, depth, border, BORDER, 0.6 * pen)
        outline = self.lens.to_pixels(self._surfaces[panel.scan].outline(panel.outlined), size[1])
        _trace(image, depth, outline, "white", 2.2 * pen)
        _trace(image, depth, outline, "black", 1.2 * pen)
        return image

    def _paint(self, scan: int | None, size: tuple[int, int]) -> None:
        mapped, context, count = self._surfaces[scan], self.contexts[scan], len(self.template.points)
        mesh, own = merged([mapped, context] if context else [mapped]), len(mapped.vertices)
        placed = self.lens.to_pixels(mesh.vertices, size[1])
        placed[own:, 2] += 0.004 * max(size)  # the map wins where the two all but coincide
        raster, normals = rasterise(placed, mesh.faces, size), _seen_normals(mesh, self.lens.camera)
        brightness, inside = _brightness(normals), raster.blend @ normals[:, 2] < INSIDE
        reading = weights_of(np.arange(len(mesh.vertices))[:, None] % count, np.ones(1), count)
        unmapped, edges = raster.blend.indices[::3] >= own, border_edges(mapped.faces)
        border = placed[edges[~np.isin(edges, self.template.branch_origin).all(1)] if context else edges]
        beyond = raster.blend[unmapped][:, own:]
        for place, panel in enumerate(self.panels):
            if panel.scan == scan:
                colours = paint(self.template, panel, raster.blend, reading)[0]
                if context:
                    colours[unmapped] = np.rint(
                        beyond @ context_colours(self.template, panel, context, CONTEXT)
                    )
                if self.template.is_vessel:  # or the map and the wall just under it would show in patches
                    colours[inside, :3] = CONTEXT
                self._paintings[place] = _lit(raster, colours, brightness), raster.depth, border


def plain_picture(
    mesh: Mesh, colour: tuple[int, int, int, int], lens: Lens, width: int, height: int
) -> Image.Image:
    """A mesh in one RGBA colour."""
    size = _size(lens, width, height)
    raster = rasterise(lens.to_pixels(mesh.vertices, size[1]), mesh.faces, size)
    colours = np.tile(np.array(colour, np.uint8), (len(raster.pixels), 1))
    return _lit(raster, colours, _brightness(_seen_normals(mesh, lens.camera)))
