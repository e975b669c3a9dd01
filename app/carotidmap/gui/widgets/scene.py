"""What one pane of a 3D view holds: named surfaces and lines, which a ray can hit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkRenderingCore import vtkActor, vtkLight, vtkPolyDataMapper

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.surfaces import Surface
from carotidmap.figures.panels import Panel
from carotidmap.gui.model.render_cache import geometry, locator, skin
from carotidmap.gui.widgets.painting import INK
from carotidmap.gui.widgets.polydata import LIFT, lines_polydata

MAP = "map"


class Scene:
    """Call the view's `redraw` after changing it. Actors are used again, which spares compiling shaders."""

    def __init__(self, renderer: pv.Renderer) -> None:
        self.renderer = renderer
        self.shape: Floats | None = None  # (N, 3) the landmarks of the panel on show
        self.names: Sequence[tuple[str, Floats]] = ()  # each written at a point (3,)
        self.message = ""  # written in the middle of the pane
        self._surface: Surface | None = None
        self._actors: dict[str, vtkActor] = {}
        self._solids: dict[str, Mesh] = {}
        renderer.RemoveAllLights()
        light = vtkLight()
        light.SetLightTypeToCameraLight()
        light.SetPosition(-0.35, 0.45, 1)
        renderer.AddLight(light)

    def _actor(self, name: str, data: pv.PolyData | None, colour: str, opacity: float) -> vtkActor:
        if name not in self._actors:
            actor = self._actors[name] = vtkActor()
            actor.SetMapper(vtkPolyDataMapper())
            self.renderer.AddActor(actor)
        actor = self._actors[name]
        actor.SetVisibility(data is not None)
        actor.GetMapper().SetInputDataObject(pv.PolyData() if data is None else data)
        actor.GetProperty().SetColor(*pv.Color(colour).float_rgb)
        actor.GetProperty().SetOpacity(opacity)
        return actor

    def show_mesh(
        self, name: str, mesh: Mesh | None, colour: str | Ints = "white", opacity: float = 1.0
    ) -> None:
        """Replace the surface of this name; None removes it. `colour` may be (V, 4) uint8."""
        self._solids.pop(name, None)
        data = None
        if mesh is not None and len(mesh.faces):
            data, self._solids[name] = geometry(mesh), mesh
            if not isinstance(colour, str):
                data = data.copy(deep=False)
                data.point_data.set_scalars(np.ascontiguousarray(colour[:, :3]), "colours")
        if data is not None or name in self._actors:
            look = self._actor(
                name, data, colour if isinstance(colour, str) else "white", opacity
            ).GetProperty()
            look.SetAmbient(0.52)
            look.SetDiffuse(0.52)
            look.SetSpecular(0.1)
            look.SetSpecularPower(30)
            look.SetSpecularColor(1, 1, 1)

    def show_lines(self, name: str, segments: Floats | None, colour: str = INK, width: float = 2.0) -> None:
        """Replace the segments (K, 2, 3) of this name; None removes them."""
        data = lines_polydata(segments) if segments is not None and len(segments) else None
        if data is not None or name in self._actors:
            look = self._actor(name, data, colour, 1.0).GetProperty()
            look.SetLighting(False)
            look.SetLineWidth(width * self.renderer.GetRenderWindow().GetDPI() / 72)

    def show_panel(self, template: Template, panel: Panel | None, opacity: float = 1.0) -> None:
        """A map on its shape, with its significance; its landmarks can be pointed at and marked."""
        self.shape = panel.shape if panel else None
        self._surface = mesh = skin(template, panel.shape) if panel else None
        self.show_mesh(MAP, mesh, mesh.spread(panel.colours) if mesh and panel else "white", opacity)
        self.show_outline("significant", panel.outlined if panel else None, INK)

    def show_outline(self, name: str, mask: Mask | None, colour: str, width: float = 2.0) -> None:
        """A line round some landmarks of the panel; None removes it. A wider line lies higher."""
        mesh, segments = self._surface, None
        if mesh is not None and mask is not None and mask.any():
            segments = mesh.outline(mask, LIFT * width / 2 * np.ptp(mesh.vertices, axis=0).max())
        self.show_lines(name, segments, colour, width)

    def clear(self) -> None:
        for name in self._actors:
            self.show_mesh(name, None)
        self.shape, self._surface, self.names = None, None, ()

    def hit(self, start: Floats, end: Floats) -> tuple[str, Floats, int] | None:
        """The first surface along a ray: its name, the point (3,), and the triangle's nearest vertex."""
        found = []
        for name, mesh in self._solids.items():
            along: Any = reference(0.0)
            cell: Any = reference(0)
            point = [0.0] * 3
            if locator(mesh).IntersectWithLine(start, end, 1e-6, along, point, [0.0] * 3, reference(0), cell):
                corners = mesh.faces[cell.get()]
                nearest = corners[np.linalg.norm(mesh.vertices[corners] - point, axis=1).argmin()]
                found.append((along.get(), name, np.array(point), int(nearest)))
        return min(found, key=lambda one: one[0])[1:] if found else None
