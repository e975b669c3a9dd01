"""Areas, normals and differential operators of triangle meshes."""

from typing import Any

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, unit
from carotidmap.core.tracing import Mesh


def dot(first: Floats, second: Floats) -> Floats:
    """Scalar product along the last axis."""
    return np.einsum("...i,...i->...", first, second)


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


def cotangents(mesh: Mesh, padding: float = 1e-6) -> tuple[Floats, Floats]:
    """Cotangent (F, 3) of each corner's angle, and areas (F,).

    Every squared side is first lengthened by `padding` times their median, which fattens slivers.
    """
    edges = sides(mesh)
    squares = dot(edges, edges)
    squares += padding * np.median(squares)
    products = squares.sum(1, keepdims=True) / 2 - squares
    doubled = np.sqrt(dot(products, np.roll(products, 1, axis=1)))
    return products / doubled[:, None], doubled / 2


def laplacian(faces: Ints, forward: Floats, backward: Floats | None = None) -> sparse.csr_array:
    """The matrix of Σⱼ wᵢⱼ (xᵢ − xⱼ), given weights (F, 3) for the side opposite each corner.

    `forward` weighs a side in its anticlockwise direction, `backward` (by default equal) in the other.
    """
    start, end = faces[:, [1, 2, 0]].ravel(), faces[:, [2, 0, 1]].ravel()
    weights = np.concatenate([forward.ravel(), (forward if backward is None else backward).ravel()])
    links = sparse.csr_array((weights, (np.r_[start, end], np.r_[end, start])))
    return (sparse.diags_array(links.sum(1)) - links).tocsr()


def factorise(matrix: sparse.sparray) -> Any:
    """LU factors of a Laplacian-like matrix, which needs no pivoting.

    Relaxed supernodes are off: with this ordering they can make a large mesh take many minutes.
    """
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, relax=1, panel_size=8, options={"SymmetricMode": True})


def best_rotation(covariance: Floats) -> Floats:
    """The rotations R (..., 3, 3), never reflections, that maximise Σ y·Rx, given Σ y xᵀ."""
    left, _, right = np.linalg.svd(covariance)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def rigid(rotation: Floats, source: Floats, target: Floats | float = 0.0) -> Floats:
    """The 4 × 4 motion that turns about `source` and takes it to `target`."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, target - rotation @ source
    return matrix
