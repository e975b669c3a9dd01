"""The files that VTK reads for us. What it would print becomes an error."""

import re
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from carotidmap.core.arrays import Floats, Ints, length
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Mesh
from carotidmap.readers import limits
from carotidmap.readers.meshes.cleaning import on_vertices

VTK_READERS = {
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
    ".vtk": ("vtkIOLegacy", "vtkDataSetReader"),
}
VTK_LOCK = threading.Lock()
"""Held while VTK is imported or reads, since its messages go to one place for the whole process."""

SHEAR = re.compile("wss|shear", re.IGNORECASE)  # a vector whose length is the measure


def read_surface(path: Path, end: str) -> tuple[Mesh, str]:
    """The triangles, and the space named in the file's field data."""
    with VTK_LOCK:
        from vtkmodules.util.numpy_support import vtk_to_numpy

        module, name = VTK_READERS[end]
        reader = getattr(import_module(f"vtkmodules.{module}"), name)()
        reader.SetFileName(str(path))
        if end == ".vtk":
            reader.ReadAllScalarsOn()
            reader.ReadAllVectorsOn()
        data = _run(reader)
        if data is None or not data.GetNumberOfPoints() or not data.GetNumberOfCells():
            raise InputError("the surface is empty: it has no faces, or the file is truncated")
        limits.POINTS.check(data.GetNumberOfPoints())
        field = data.GetFieldData().GetAbstractArray("SPACE")
        if not data.IsA("vtkPolyData"):
            data = _filtered(data, "vtkFiltersGeometry", "vtkGeometryFilter")
        corners = vtk_to_numpy(data.GetPolys().GetConnectivityArray())
        if len(corners) and not 0 <= corners.min() <= corners.max() < data.GetNumberOfPoints():
            raise InputError("the file is truncated or damaged: a face uses a vertex that is not there")
        if data.GetNumberOfStrips() or data.GetPolys().IsHomogeneous() != 3:
            data = _filtered(data, "vtkFiltersCore", "vtkTriangleFilter")
        mesh = Mesh(*triangles(data))
        first = data.GetNumberOfVerts() + data.GetNumberOfLines()  # these cells come before the faces
        on_faces = {name: values[first:] for name, values in _scalars(data.GetCellData()).items()}
        mesh.values.update(on_vertices(mesh, on_faces) | _scalars(data.GetPointData()))
        return mesh, str(field.GetValue(0)) if field else ""


def read_structured_points(path: Path) -> tuple[Floats, Floats, Floats]:
    """A legacy VTK volume: its voxels (L, I, J, K), the step along each axis in rows, and its origin."""
    with VTK_LOCK:
        from vtkmodules.util.numpy_support import vtk_to_numpy
        from vtkmodules.vtkIOLegacy import vtkStructuredPointsReader

        reader = vtkStructuredPointsReader()
        reader.SetFileName(str(path))
        data = _run(reader)
        in_cells = (
            not data.GetPointData().GetNumberOfArrays()
        )  # the grid's points are then the voxels' corners
        array = (data.GetCellData() if in_cells else data.GetPointData()).GetArray(0)
        if array is None:
            raise InputError("the file is truncated, or holds no voxels")
        shape = np.subtract(data.GetDimensions(), int(in_cells))
        axes = np.reshape(data.GetDirectionMatrix().GetData(), (3, 3)).T * np.c_[list(data.GetSpacing())]
        origin = np.add(data.GetOrigin(), axes.sum(0) / 2 if in_cells else 0)
        return vtk_to_numpy(array).reshape(*shape[::-1], -1).T.copy(), axes, origin


def _scalars(arrays: Any) -> dict[str, Floats]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    found = {}
    for array in map(arrays.GetArray, range(arrays.GetNumberOfArrays())):
        if array is None:  # text
            continue
        name = array.GetName() or "values"
        if array.GetNumberOfComponents() == 1:
            found[name] = vtk_to_numpy(array).copy()
        elif array.GetNumberOfComponents() == 3 and SHEAR.search(name):
            found[name] = length(vtk_to_numpy(array).astype(float))
    return found


def triangles(data: Any) -> tuple[Floats, Ints]:
    """The vertices and faces of a vtkPolyData of triangles."""
    from vtkmodules.util.numpy_support import vtk_to_numpy

    faces = vtk_to_numpy(data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(data.GetPoints().GetData()).copy(), faces.astype(np.int64)


def _filtered(data: Any, module: str, name: str) -> Any:
    algorithm = getattr(import_module(f"vtkmodules.{module}"), name)()
    algorithm.SetInputData(data)
    return _run(algorithm)


def _run(algorithm: Any) -> Any:
    """The algorithm's output. What VTK would print becomes an error."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    usual, messages = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    vtkOutputWindow.SetInstance(messages)
    try:
        algorithm.Update()
    finally:
        vtkOutputWindow.SetInstance(usual)
        vtkLogger.SetStderrVerbosity(verbosity)
    if fault := re.search(r"(?:ERROR.*\n|(?=Error reading))(?:\w+ \(\w+\): )?(.*)", messages.GetOutput()):
        raise InputError(f"the file is truncated or damaged ({fault[1].strip()[:120]})")
    return algorithm.GetOutputDataObject(0)
