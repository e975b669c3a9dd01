"""The 3D geometry as PyVista meshes, for the window."""

import pyvista as pv

from carotidmap.core.arrays import Floats
from carotidmap.core.geometry import vertex_normals
from carotidmap.core.tracing import Mesh

LIFT = 0.002
"""Share of a surface's size by which an outline floats above it, so that neither hides the other."""


def polydata(mesh: Mesh) -> pv.PolyData:
    """A mesh of `figures.geometry`, with smooth normals."""
    data = (
        pv.PolyData.from_regular_faces(mesh.vertices, mesh.faces)
        if len(mesh.faces)
        else pv.PolyData(mesh.vertices)
    )
    data.point_data.active_normals = vertex_normals(mesh)
    return data


def lines_polydata(segments: Floats) -> pv.PolyData:
    """Segments (K, 2, 3) as lines."""
    return pv.line_segments_from_points(segments.reshape(-1, 3)) if len(segments) else pv.PolyData()
