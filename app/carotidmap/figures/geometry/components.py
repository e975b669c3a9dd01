"""The shapes of a scan's plaque components, for the 3D views and the cross-sections."""

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.composition import CALCIFICATION, HAEMORRHAGE, LIPID
from carotidmap.core.geometry import moved
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.raster import level_segments
from carotidmap.study.model import MappedStudy

COLOURS: dict[str, str] = {CALCIFICATION: "#56b4e9", LIPID: "#f0e442", HAEMORRHAGE: "#d55e00"}
"""From Okabe and Ito's set, which people with colour blindness can tell apart."""
COLOUR_NAMES = {CALCIFICATION: "Sky blue", LIPID: "Yellow", HAEMORRHAGE: "Orange"}


def component_meshes(mapped: MappedStudy, scan: int, frame: Floats | None = None) -> dict[str, Mesh]:
    """The surface of each component that a scan has, from the first tracing that shows it.

    `frame` (4, 4) takes the coordinates of the scan's file to those wanted: by default, its landmarks'.
    """
    composition = mapped.kind.composition(mapped.layout.scans[scan])
    meshes: dict[str, Mesh] = {}
    for component in composition.components if composition else ():
        if len(component.faces) and component.name not in meshes:
            mesh = Mesh(component.vertices.astype(float), component.faces.astype(np.int64))
            meshes[component.name] = moved(mesh, mapped.maps.poses[scan] if frame is None else frame)
    return meshes


def component_outlines(mapped: MappedStudy, scan: int, to_file: Floats) -> dict[str, Floats]:
    """Segments (K, 2, 2) in mm where each component meets a plane; `to_file` is as in `reslice.Slice`."""
    meshes = component_meshes(mapped, scan, np.linalg.inv(to_file))
    outlines = {
        name: level_segments(m.vertices[:, :2], m.faces, m.vertices[:, 2]) for name, m in meshes.items()
    }
    return {name: segments for name, segments in outlines.items() if len(segments)}
