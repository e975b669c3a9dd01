"""Landmarks by recursive subdivision of a few triangles."""

from collections.abc import Callable

import numpy as np

from carotidmap.core.arrays import Floats, Ints

PRIMES = (7, 5, 3, 2)


def factors(parts: int) -> list[int]:
    """The rounds that cut each side into `parts`, coarsest first; their product falls short if none do."""
    return [p for p in PRIMES for power in range(1, parts.bit_length()) if parts % p**power == 0]


PARTS = tuple(n for n in range(1, 145) if np.prod(factors(n)) == n)
"""Into how many parts a side can be cut."""


def subdivide(
    points: Floats, faces: Ints, parts: int, project: Callable[[Floats], Floats]
) -> list[tuple[Floats, Ints]]:
    """Points and triangles at every level, from the given ones on. Each level's points begin the next's."""
    levels = [(points, faces)]
    for factor in factors(parts):
        points, faces = _split(points, faces, factor)
        points = project(points)
        levels.append((points, faces))
    return levels


def _split(points: Floats, faces: Ints, parts: int) -> tuple[Floats, Ints]:
    """Cut every triangle into parts² alike."""
    nodes = [(i, j) for i in range(parts + 1) for j in range(parts + 1 - i)]
    at = {node: k for k, node in enumerate(nodes)}
    cells = [(at[i, j], at[i + 1, j], at[i, j + 1]) for i, j in nodes if i + j < parts]
    cells += [(at[i + 1, j], at[i + 1, j + 1], at[i, j + 1]) for i, j in nodes if i + j < parts - 1]
    # A new point is the mean of `parts` corners, some repeated; sorted, they name it in every triangle.
    recipes = [np.repeat([0, 1, 2], [parts - i - j, i, j]) for i, j in nodes]
    names = np.sort(faces[:, recipes], axis=2).reshape(-1, parts)
    names, index = np.unique(np.c_[names[:, 0] != names[:, -1], names], axis=0, return_inverse=True)
    return points[names[:, 1:]].mean(1), index.reshape(len(faces), -1)[:, cells].reshape(-1, 3)
