"""Surface files: STL, PLY, OBJ, VTP, VTK, GIFTI and FreeSurfer."""

import re
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind
from carotidmap.core.tracing import Mesh
from carotidmap.readers import limits
from carotidmap.readers.files import FREESURFER, IMPORTING, OtherContentError, ending
from carotidmap.readers.meshes.cleaning import clean
from carotidmap.readers.parts import Part, Space

VTK_READERS = {
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
    ".vtk": ("vtkIOLegacy", "vtkDataSetReader"),
}
VTK_LOCK = threading.Lock()
"""Held while VTK is imported or reads, since its messages go to one place for the whole process."""

STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"} | {
    "float": "f4",
    "double": "f8",
}
NOT_MEASURED = re.compile(
    r"n?[xyz]|[stuv]|texture.*|normals?(_?[xyz])?|(diffuse_)?(red|green|blue|alpha)|rgba?|colou?rs?|flags"
    r"|vtk.*|(global|original)?(node|point|region)_?ids?",
    re.IGNORECASE,
)
SPACES: dict[str, Space] = {"LPS": "LPS", "RAS": "RAS"}


def read_mesh(path: Path, role: str, kind: Kind) -> Part:
    """A surface, cleaned, with the scalar values that its vertices carry."""
    end = ending(path)
    with path.open("rb") as file:
        head = file.read(8192)
    stated = re.search(rb"SPACE=(LPS|RAS)", head)  # as 3D Slicer writes it
    space = stated[1].decode() if stated else ""
    if end == ".stl":
        mesh = _read_stl(path, head)
    elif end in FREESURFER:
        mesh = _read_freesurfer(path, head)
    elif end in VTK_READERS:
        for count in re.findall(rb'(?:element vertex |NumberOfPoints="|\nPOINTS )(\d+)', head):
            limits.POINTS.check(int(count))
        for count in re.findall(rb'(?:element face |NumberOfPolys="|\nPOLYGONS )(\d+)', head):
            limits.FACES.check(int(count))
        values = _ply_values(path) if end == ".ply" else {}
        mesh, field = _read_with_vtk(path, end)
        mesh.values.update({name: v for name, v in values.items() if len(v) == len(mesh.vertices)})
        space = space or field
        if end == ".obj":
            _check_obj_is_whole(path, mesh)
    else:
        mesh = _read_gifti(path)
    limits.FACES.check(len(mesh.faces))
    with np.errstate(invalid="ignore"):
        values = {n: v.astype(float) for n, v in mesh.values.items() if not NOT_MEASURED.fullmatch(n)}
        mesh = Mesh(mesh.vertices.astype(float), mesh.faces.astype(np.int64), values)
    mesh, repairs = clean(mesh, kind)
    return Part(role, mesh, SPACES.get(space, ""), tuple(repairs))


def _read_stl(path: Path, head: bytes) -> Mesh:
    """Read directly: VTK takes a truncated file for a smaller surface, and is slow to import."""
    count = int.from_bytes(head[80:84], "little")
    if head.lstrip().lower().startswith(b"solid") and b"\0" not in head:
        text = path.read_bytes().lower()
        if b"endsolid" not in text[-1000:]:
            raise InputError("the file is truncated: it stops before `endsolid`")
        limits.FACES.check(text.count(b"endfacet"))
        lines = re.findall(rb"vertex[ \t]+([^\r\n]+)", text[text.find(b"outer loop") :])
        places: dict[bytes, int] = {}  # a vertex is listed for each of its faces, and parsed once
        order = [places.setdefault(line, len(places)) for line in lines]
        corners = np.loadtxt(list(places), ndmin=2)[order] if lines else np.empty((0, 3))
    elif path.stat().st_size < 84 + count * STL_FACET.itemsize:
        raise InputError("the file is truncated, or is not STL: it is shorter than its header says")
    else:
        limits.FACES.check(count)
        corners = np.fromfile(path, STL_FACET, count, offset=84)["corners"].reshape(-1, 3)
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def _read_freesurfer(path: Path, head: bytes) -> Mesh:
    with IMPORTING:
        from nibabel.freesurfer import read_geometry

    if not head.startswith(b"\xff\xff\xfe"):
        raise InputError("this is not a FreeSurfer triangle surface")
    points, faces = np.frombuffer(head.split(b"\n", 2)[2][:8], ">i4")
    limits.POINTS.check(points)
    limits.FACES.check(faces)
    return Mesh(*read_geometry(path)[:2])


def _read_gifti(path: Path) -> Mesh:
    with IMPORTING:
        from nibabel.gifti import GiftiImage

    image = GiftiImage.from_filename(path)
    points, faces = image.get_arrays_from_intent("pointset"), image.get_arrays_from_intent("triangle")
    if not points or not faces:
        raise OtherContentError("this GIFTI file holds no surface, only values")
    limits.POINTS.check(len(points[0].data))
    values = {
        array.meta.get("Name", f"values {i}"): array.data
        for i, array in enumerate(image.darrays)
        if array.data.shape == (len(points[0].data),)
    }
    return Mesh(points[0].data, faces[0].data, values)


def _check_obj_is_whole(path: Path, mesh: Mesh) -> None:
    """OBJ states no counts, but a cut file stops in mid-line and has lost the faces of some vertices."""
    if len(np.unique(mesh.faces)) < len(mesh.vertices) and not path.read_bytes().endswith(b"\n"):
        raise InputError("the file is truncated: it stops before the faces of all its vertices")


def _ply_values(path: Path) -> dict[str, Floats]:
    """The vertices' own properties, which VTK leaves out. Also refuses a short file, which VTK does not."""
    header, _, body = path.read_bytes().partition(b"end_header")
    body = body.partition(b"\n")[2]
    elements = re.findall(r"element (\w+) (\d+)((?:\s+(?:property|comment) .*)*)", header.decode("latin-1"))
    if not elements or elements[0][0] != "vertex":
        raise InputError("the file is truncated, or is not PLY: its header does not begin with vertices")
    count, faces = int(elements[0][1]), sum(int(n) for name, n, _ in elements if name == "face")
    order = ">" if b"binary_big_endian" in header else "<"

    def dtype(name: str) -> np.dtype:
        return np.dtype(order + np.dtype(PLY_TYPES.get(name, name)).str[1:])

    row = np.dtype(
        [(name, dtype(kind)) for kind, name in re.findall(r"property (\w+) (\S+)", elements[0][2])]
    )
    if b"format ascii" in header:
        lines = body.splitlines()
        last = lines[count + faces - 1].split() if len(lines) >= count + faces else []
        if len(last) > (int(last[0]) if last and faces else 0):
            return dict(zip(row.names or (), np.loadtxt(lines[:count], ndmin=2).T, strict=True))
    else:
        lists = re.findall(r"property list (\w+) (\w+) vertex_ind", header.decode("latin-1"))
        triangle = sum(dtype(size).itemsize + 3 * dtype(index).itemsize for size, index in lists)
        if len(body) >= count * row.itemsize + faces * triangle:
            table = np.frombuffer(body, row, count)
            return {name: table[name] for name in row.names or ()}
    raise InputError("the file is truncated: it is shorter than its header says")


def _read_with_vtk(path: Path, end: str) -> tuple[Mesh, str]:
    """The triangles, and the space named in the file's field data."""
    with VTK_LOCK:
        from vtkmodules.util.numpy_support import vtk_to_numpy

        module, name = VTK_READERS[end]
        reader = getattr(import_module(f"vtkmodules.{module}"), name)()
        reader.SetFileName(str(path))
        if end == ".vtk":
            reader.ReadAllScalarsOn()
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
        arrays = map(data.GetPointData().GetArray, range(data.GetPointData().GetNumberOfArrays()))
        values = {
            array.GetName() or "values": vtk_to_numpy(array).copy()
            for array in arrays
            if array is not None and array.GetNumberOfComponents() == 1
        }
        return Mesh(*triangles(data), values), str(field.GetValue(0)) if field else ""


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
