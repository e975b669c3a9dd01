"""Areas, normals and sizes of triangle meshes."""

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, dot, unit
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh


def sides(mesh: Mesh) -> Floats:
    """(F, 3, 3): the side opposite each corner, running anticlockwise."""
    return mesh.vertices[mesh.faces[:, [2, 0, 1]]] - mesh.vertices[mesh.faces[:, [1, 2, 0]]]


def face_vectors(mesh: Mesh) -> Floats:
    """(F, 3) normals whose lengths are the triangles' areas."""
    a, b, c = (np.ascontiguousarray(mesh.vertices.T).take(corner, 1) for corner in mesh.faces.T)
    (x, y, z), (u, v, w) = c - b, a - c  # as rows, which is several times as fast as `np.cross`
    return np.stack([y * w - z * v, z * u - x * w, x * v - y * u], 1) / 2


def face_areas(mesh: Mesh) -> Floats:
    return np.linalg.norm(face_vectors(mesh), axis=1)


def to_vertices(mesh: Mesh, amounts: Floats) -> Floats:
    """Share an amount for each triangle (F, ...) equally among its corners: (V, ...)."""
    count = mesh.faces.size
    shares = (np.full(count, 1 / 3), mesh.faces.ravel(), np.arange(0, count + 1, 3))
    return sparse.csc_array(shares, shape=(len(mesh.vertices), len(mesh.faces))) @ amounts


def vertex_areas(mesh: Mesh) -> Floats:
    return to_vertices(mesh, face_areas(mesh))


def vertex_normals(mesh: Mesh) -> Floats:
    return unit(to_vertices(mesh, face_vectors(mesh)))


def centroid(mesh: Mesh) -> Floats:
    return np.average(mesh.vertices, axis=0, weights=vertex_areas(mesh))


def radius(mesh: Mesh) -> float:
    """Root-mean-square distance of the surface from its centroid: the size that tolerances refer to."""
    offsets = mesh.vertices - centroid(mesh)
    return float(np.sqrt(np.average(dot(offsets, offsets), weights=vertex_areas(mesh))))


def bulge(mesh: Mesh) -> float:
    """Volume about the centroid over that of a sphere of equal area: negative if wound inside out."""
    volume = dot(mesh.vertices[mesh.faces[:, 0]] - centroid(mesh), face_vectors(mesh)).sum() / 3
    return float(volume * 6 * np.sqrt(np.pi) / face_areas(mesh).sum() ** 1.5)


def turned_over(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, np.ascontiguousarray(mesh.faces[:, ::-1]), mesh.values)


def moved(mesh: Mesh, matrix: Floats) -> Mesh:
    """After a motion (4, 4), still wound outward if that reflects."""
    return Mesh(transform(matrix, mesh.vertices), mesh.faces[:, :: int(np.sign(np.linalg.det(matrix)))])


def quads(table: Ints) -> Ints:
    """(F, 3) two triangles for each cell of a table (rows, columns) of vertex numbers."""
    a, b, c, d = (part.ravel() for part in (table[:-1, :-1], table[:-1, 1:], table[1:, 1:], table[1:, :-1]))
    return np.r_[np.c_[a, b, c], np.c_[a, c, d]]


def tube(rings: int, points: int) -> Ints:
    """(F, 3) triangles that join closed rings of equally many points."""
    table = np.arange(rings * points).reshape(rings, points)
    return quads(np.c_[table, table[:, 0]])


def merged(meshes: list[Mesh]) -> Mesh:
    """Several meshes as one."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(
        np.concatenate([np.zeros((0, 3)), *(m.vertices for m in meshes)]),
        np.concatenate([np.zeros((0, 3), int), *faces]),
    )


def border_edges(faces: Ints) -> Ints:
    """(K, 2) the edges that only one triangle has."""
    start, end = faces.astype(np.int64).ravel(), np.roll(faces, -1, 1).ravel()
    codes, counts = np.unique(np.minimum(start, end) << 32 | np.maximum(start, end), return_counts=True)
    return np.stack(np.divmod(codes[counts == 1], 1 << 32), 1)


def weights_of(corners: Ints, weights: Floats, landmarks: int) -> sparse.csr_array:
    """(M, N) from each point's landmarks (M, k) and their weights."""
    rows = np.repeat(np.arange(len(corners)), corners.shape[1])
    shares = np.broadcast_to(weights, corners.shape).astype(np.float32).ravel()
    return sparse.csr_array((shares, (rows, corners.ravel())), shape=(len(corners), landmarks))
