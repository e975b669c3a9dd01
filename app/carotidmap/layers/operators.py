"""The Laplacian of a triangle mesh, and its solver."""

from typing import Any

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, dot
from carotidmap.core.geometry import sides
from carotidmap.core.tracing import Mesh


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
