"""Surface files: STL, PLY, OBJ, VTP, VTK, GIFTI and FreeSurfer."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh, Space
from carotidmap.readers import limits
from carotidmap.readers.files import FREESURFER, IMPORTING, OtherContentError, ending
from carotidmap.readers.meshes.cleaning import clean, on_vertices
from carotidmap.readers.meshes.vtk_files import VTK_READERS, read_surface
from carotidmap.readers.parts import Part

STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"} | {
    "float": "f4",
    "double": "f8",
}
CORNERS = "length of "  # a list in a PLY file
SHORT = "the file is truncated: it is shorter than its header says"
NOT_MEASURED = re.compile(
    r"n?[xyz]|[stuv]|texture.*|normals?(_?[xyz])?|(diffuse_)?(red|green|blue|alpha)|rgba?|colou?rs?|flags"
    r"|vtk.*|(global|original)?(node|point|region)_?ids?|(?-i:.*(Id|ID|_id)s?)",
    re.IGNORECASE,
)
SPACES: dict[str, Space] = {"LPS": "LPS", "RAS": "RAS"}
SCANNER = 1  # GIFTI's code for the scanner's coordinates
CONFORMED_AXES = np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])  # of an image, in FreeSurfer's coordinates
IN_SCANNER = np.array([2, 1], ">i4").tobytes()  # FreeSurfer's tag for a surface in the scanner's coordinates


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
        mesh, space = _read_freesurfer(path, head)
    elif end in VTK_READERS:
        for count in re.findall(rb'(?:element vertex |NumberOfPoints="|\nPOINTS )(\d+)', head):
            limits.POINTS.check(int(count))
        for count in re.findall(rb'(?:element face |NumberOfPolys="|\nPOLYGONS )(\d+)', head):
            limits.FACES.check(int(count))
        values, on_faces = _ply_values(path) if end == ".ply" else ({}, {})
        mesh, field = read_surface(path, end)
        mesh.values.update(on_vertices(mesh, on_faces))
        mesh.values.update({name: v for name, v in values.items() if len(v) == len(mesh.vertices)})
        space = space or field
        if end == ".obj":
            _check_obj_is_whole(path, mesh)
    else:
        mesh, space = _read_gifti(path)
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


def _read_freesurfer(path: Path, head: bytes) -> tuple[Mesh, str]:
    """In the scanner's coordinates if the file says where its image lies; FreeSurfer's own centre on that."""
    with IMPORTING:
        from nibabel.freesurfer import read_geometry

    if not head.startswith(b"\xff\xff\xfe"):
        raise InputError("this is not a FreeSurfer triangle surface")
    points, faces = np.frombuffer(head.split(b"\n", 2)[2][:8], ">i4")
    limits.POINTS.check(points)
    limits.FACES.check(faces)
    with path.open("rb") as file:
        file.seek(head.index(b"\n", head.index(b"\n") + 1) + 9 + 12 * (int(points) + int(faces)))
        tail = file.read(4096)
    mesh = Mesh(*read_geometry(path)[:2])
    if tail.startswith(IN_SCANNER):
        return mesh, "RAS"
    image = read_geometry(path, read_metadata=True)[2] if b"cras" in tail else {}
    if not image.get("valid", "").startswith("1"):
        return mesh, ""
    turn = np.column_stack([image[axis] for axis in ("xras", "yras", "zras")]) @ CONFORMED_AXES.T
    return Mesh(mesh.vertices @ turn.T + image["cras"], mesh.faces), "RAS"


def _read_gifti(path: Path) -> tuple[Mesh, str]:
    """With its stored transform applied, unless that would stretch it to fit an atlas."""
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
    vertices, system = points[0].data, points[0].coordsys
    if system is None or system.xformspace == system.dataspace or np.shape(system.xform) != (4, 4):
        return Mesh(vertices, faces[0].data, values), ""
    to_scanner, turn = system.xformspace == SCANNER, system.xform[:3, :3]
    if to_scanner or np.allclose(turn @ turn.T, np.eye(3), atol=1e-3):
        vertices = transform(system.xform, vertices)
    return Mesh(vertices, faces[0].data, values), "RAS" if to_scanner else ""


def _check_obj_is_whole(path: Path, mesh: Mesh) -> None:
    """OBJ states no counts, but a cut file stops in mid-line and has lost the faces of some vertices."""
    if len(np.unique(mesh.faces)) < len(mesh.vertices) and not path.read_bytes().endswith(b"\n"):
        raise InputError("the file is truncated: it stops before the faces of all its vertices")


def _ply_values(path: Path) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The properties of vertices and of triangles, which VTK leaves out. Also refuses a short file."""
    head, body = re.split(rb"(?m)^end_header[^\n]*\n?|\Z", path.read_bytes(), maxsplit=1)
    header = re.sub(r"(?m)^\s*(comment|obj_info)\b.*$", "", head.decode("latin-1"))
    elements = re.findall(r"element\s+(\w+)\s+(\d+)((?:\s+property\s.*)*)", header)
    if not elements or elements[0][0] != "vertex":
        raise InputError("the file is truncated, or is not PLY: its header does not begin with vertices")
    order = ">" if "binary_big_endian" in header else "<"

    def row_type(properties: str) -> np.dtype:
        """Of one vertex, or of one face if it is a triangle."""
        fields: list[Any] = []
        for *kinds, name in map(str.split, re.findall(r"property\s+(.*)", properties)):
            types = [order + np.dtype(PLY_TYPES.get(kind, kind)).str[1:] for kind in kinds if kind != "list"]
            fields += (
                [(name, types[0])] if len(types) == 1 else [(CORNERS + name, types[0]), (name, types[1], 3)]
            )
        return np.dtype(fields)

    count, vertex = int(elements[0][1]), row_type(elements[0][2])
    faces, face = next(((int(n), row_type(p)) for name, n, p in elements if name == "face"), (0, vertex))
    on_faces = [name for name in face.names or () if not face[name].shape and not name.startswith(CORNERS)]
    wanted = faces and any(not NOT_MEASURED.fullmatch(name) for name in on_faces)
    if re.search(r"format\s+ascii", header):
        lines = body.splitlines()
        last = lines[count + faces - 1].split() if len(lines) >= count + faces else []
        if len(last) <= (int(last[0]) if last and faces else 0):
            raise InputError(SHORT)
        vertices = np.loadtxt(lines[:count], [(name, float) for name in vertex.names or ()], ndmin=1)
        rows = lines[count : count + faces] if wanted else []
        are_triangles = rows and all(row.split()[0] == b"3" for row in rows)
        triangles = np.loadtxt(rows, face, ndmin=1) if are_triangles else None
    else:
        if len(body) < count * vertex.itemsize + faces * face.itemsize:
            raise InputError(SHORT)
        vertices = np.frombuffer(body, vertex, count)
        triangles = np.frombuffer(body, face, faces, count * vertex.itemsize) if wanted else None
    return (
        {name: vertices[name] for name in vertex.names or ()},
        {} if triangles is None else {name: triangles[name] for name in on_faces},
    )
