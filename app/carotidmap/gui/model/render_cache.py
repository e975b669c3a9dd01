"""What the views need that is slow to make. It is kept, and a worker can make it ahead of time."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import Artery
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.flat import FlatMap, flat_map
from carotidmap.figures.geometry.surfaces import Surface, surface
from carotidmap.figures.geometry.traced import KEPT, context_mesh
from carotidmap.figures.panels import SubjectView
from carotidmap.figures.subject_panels import subject_panels
from carotidmap.findings.identity import doubts
from carotidmap.gui.widgets.polydata import polydata
from carotidmap.study.model import MappedStudy

SCREEN_MAP_PIXELS = 420

geometry = lru_cache(2 * KEPT)(polydata)
"""A mesh with its normals, for VTK. It is shared: copy it before adding colours."""


@lru_cache(2 * KEPT)
def locator(mesh: Mesh) -> Any:
    """Finds where a ray hits a mesh. VTK's own types leave out the arguments that it fills in."""
    made = vtkStaticCellLocator()
    made.SetDataSet(geometry(mesh))
    made.BuildLocator()
    return made


def screen_map(template: Template) -> FlatMap:
    return flat_map(template, SCREEN_MAP_PIXELS)


def skin(template: Template, shape: Floats) -> Surface:
    """The surface through landmarks (N, 3): the same object for the same shape, so `geometry` knows it."""
    return _skin(template, np.asarray(shape, float).tobytes())


@lru_cache(KEPT)
def _skin(template: Template, shape: bytes) -> Surface:
    return surface(template, np.frombuffer(shape).reshape(-1, 3))


def prepare_arteries(mapped: MappedStudy, arteries: Iterable[Artery | None]) -> None:
    for scans in filter(None, (artery and mapped.study.arteries.get(artery) for artery in arteries)):
        for scan in (scans[0], scans[-1]):
            for mesh in (skin(mapped.template, mapped.maps.shapes[scan]), context_mesh(mapped, scan)):
                if mesh and len(mesh.faces):
                    locator(mesh)


def prepare(mapped: MappedStudy, artery: Artery | None) -> None:
    """Do all that showing a study for the first time would otherwise do on the interface thread."""
    artery = artery if artery in mapped.study.arteries else next(iter(mapped.study.arteries))
    flat = screen_map(mapped.template)
    flat.landmark_at(*mapped.template.flat[0])
    flat.image(subject_panels(mapped, SubjectView(artery))[0])
    prepare_arteries(mapped, [artery])
    prepare_group(mapped)
    doubts(mapped)  # for Review


def prepare_group(mapped: MappedStudy) -> None:
    geometry(skin(mapped.template, mapped.mean_shape))
    _ = context_mesh(mapped, None), mapped.maps.mean_areas, mapped.maps.variability
