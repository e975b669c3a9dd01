"""From triangles as a file holds them to a mesh with shared vertices and no strays."""

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, length
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind
from carotidmap.core.text import counted
from carotidmap.core.tracing import Mesh
from carotidmap.readers.files import IMPORTING
from carotidmap.readers.islands import strays

GRID = 2**21 - 1  # vertices in one cell of a grid this fine, across the whole mesh, are one vertex


def clean(mesh: Mesh, kind: Kind) -> tuple[Mesh, list[str]]:
    """Weld vertices and drop collapsed faces, repeated faces and stray islands. Also says what was done."""
    if not len(mesh.faces):
        raise InputError("the surface is empty: it has no faces")
    if mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
        raise InputError("the file is truncated or damaged: a face uses a vertex that is not there")
    if not np.isfinite(mesh.vertices).all():
        raise InputError("some coordinates are not finite (NaN or infinite)")
    is_soup = len(mesh.vertices) == mesh.faces.size  # as in every STL file: no fault of this one
    welded = _weld(mesh)
    repairs = []
    if not is_soup and (merged := len(mesh.vertices) - len(welded.vertices)):
        repairs.append(f"welded {counted(merged, 'duplicate point')}")
    sound = _sound_faces(welded.faces)
    if not sound.any():
        raise InputError("the surface is empty: all its faces are degenerate")
    if not sound.all():
        repairs.append(f"dropped {counted(int((~sound).sum()), 'degenerate or repeated face')}")
    mesh, islands = drop_islands(with_faces(welded, sound), kind)
    if islands:
        repairs.append(f"dropped {counted(islands, 'stray island')}")
    return mesh, repairs


def on_vertices(mesh: Mesh, on_faces: dict[str, Floats]) -> dict[str, Floats]:
    """Values (F,) on faces as values (V,) on vertices: the mean of the faces round each, by area."""
    on_faces = {name: values for name, values in on_faces.items() if len(values) == len(mesh.faces)}
    if not on_faces:
        return {}
    a, b, c = mesh.vertices[mesh.faces.T].astype(float)
    areas = length(np.cross(b - a, c - a)) + 1e-30

    def summed(values: Floats) -> Floats:
        return np.bincount(mesh.faces.ravel(), np.repeat(values, 3), len(mesh.vertices))

    total = summed(areas)
    return {
        name: summed(values * areas) / np.where(total, total, np.nan) for name, values in on_faces.items()
    }


def with_faces(mesh: Mesh, kept: Mask) -> Mesh:
    """Only some faces, and the vertices that they use."""
    faces = mesh.faces.compress(kept, axis=0)
    used = np.bincount(faces.ravel(), minlength=len(mesh.vertices)) > 0
    values = {name: value[used] for name, value in mesh.values.items()}
    return Mesh(mesh.vertices.compress(used, axis=0), (np.cumsum(used) - 1)[faces], values)


def pieces_of(mesh: Mesh) -> tuple[int, Ints]:
    """How many connected pieces there are, and that of each vertex (V,)."""
    with IMPORTING:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

    edges = mesh.faces[:, :2].ravel(), mesh.faces[:, 1:].ravel()
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(len(mesh.vertices),) * 2)
    return connected_components(graph, directed=False)


def drop_islands(mesh: Mesh, kind: Kind) -> tuple[Mesh, int]:
    """The mesh without its stray pieces, and how many there were."""
    count, piece_of = pieces_of(mesh)
    if count == 1:
        return mesh, 0
    a, b, c = mesh.vertices[mesh.faces.T]
    areas = np.bincount(piece_of[mesh.faces[:, 0]], length(np.cross(b - a, c - a)) + 1e-30, count)
    stray = strays(mesh.vertices, piece_of, areas, kind)
    return with_faces(mesh, ~stray[piece_of[mesh.faces[:, 0]]]), int(stray.sum())


def _weld(mesh: Mesh) -> Mesh:
    """Each vertex gives way to the first at its place, so that the order of vertices is kept."""
    columns = np.ascontiguousarray(mesh.vertices.T)
    columns = columns - columns.min(axis=1, keepdims=True)
    x, y, z = np.rint(columns * (GRID / max(columns.max(), 1e-30))).astype(np.int64)
    first = _first_equal(x << 42 | y << 21 | z)
    kept = first == np.arange(len(first))
    values = {name: value[kept] for name, value in mesh.values.items()}
    return Mesh(mesh.vertices.compress(kept, axis=0), (np.cumsum(kept) - 1)[first][mesh.faces], values)


def _sound_faces(faces: Ints) -> Mask:
    a, b, c = faces.T
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    size = int(high.max()) + 1
    first = _first_equal(_first_equal(low * size + high) * size + (a + b + c - low - high))
    return (a != b) & (b != c) & (c != a) & (first == np.arange(len(faces)))


def _first_equal(keys: Ints) -> Ints:
    """For each key, the place of the first that equals it."""
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    first = np.empty_like(order)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(keys)))
    return first
