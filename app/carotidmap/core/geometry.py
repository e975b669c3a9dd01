"""Areas, normals and sizes of triangle meshes."""

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, dot, unit
from carotidmap.core.tracing import Mesh


def sides(mesh: Mesh) -> Floats:
    """(F, 3, 3): the side opposite each corner, running anticlockwise."""
    return mesh.vertices[mesh.faces[:, [2, 0, 1]]] - mesh.vertices[mesh.faces[:, [1, 2, 0]]]


def face_vectors(mesh: Mesh) -> Floats:
    """(F, 3) normals whose lengths are the triangles' areas."""
    edges = sides(mesh)
    return np.cross(edges[:, 0], edges[:, 1]) / 2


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
