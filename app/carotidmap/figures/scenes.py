"""The 3D geometry as PyVista meshes, for the window."""

import numpy as np
import pyvista as pv

from carotidmap.core.arrays import Floats
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.camera import Camera
from carotidmap.figures.meshes import surface
from carotidmap.figures.panels import Panel
from carotidmap.layers.geometry import vertex_normals

LIFT = 0.002
"""Share of a surface's size by which an outline floats above it, so that neither hides the other."""


def polydata(mesh: Mesh) -> pv.PolyData:
    """With smooth normals. For `meshes.context_mesh` and `meshes.inner_mesh`."""
    data = (
        pv.PolyData.from_regular_faces(mesh.vertices, mesh.faces)
        if len(mesh.faces)
        else pv.PolyData(mesh.vertices)
    )
    data.point_data.active_normals = vertex_normals(mesh)
    return data


def panel_polydata(template: Template, panel: Panel) -> pv.PolyData:
    """A panel's surface, with the point arrays "colours" (RGBA) and "landmark"."""
    mesh = surface(template, panel.shape)
    data = polydata(mesh)
    data.point_data["landmark"] = mesh.spread(np.arange(len(panel.values)))
    data.point_data["colours"] = mesh.spread(panel.colours)
    return data


def lines_polydata(segments: Floats) -> pv.PolyData:
    """Segments (K, 2, 3) as lines."""
    return pv.line_segments_from_points(segments.reshape(-1, 3)) if len(segments) else pv.PolyData()


def outline_polydata(template: Template, panel: Panel) -> pv.PolyData:
    """The line round a panel's significant landmarks; empty if it has none."""
    mesh = surface(template, panel.shape)
    return lines_polydata(mesh.outline(panel.outlined, LIFT * np.ptp(mesh.vertices, axis=0).max()))


def camera_position(camera: Camera, points: Floats) -> list[Floats]:
    """Position, focal point and view-up from which VTK's 30° lens just holds points (n, 3), NaN allowed."""
    seen = points @ camera.axes.T
    low, high = np.nanmin(seen, 0), np.nanmax(seen, 0)
    focus = (low + high) / 2 @ camera.axes
    distance = 0.58 * (high - low)[:2].max() / np.tan(np.radians(15)) + (high - low)[2] / 2
    return [focus + distance * camera.axes[2], focus, camera.axes[1]]
