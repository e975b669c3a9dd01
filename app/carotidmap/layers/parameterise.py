"""Maps a clean mesh onto the unit disk or sphere: first conformally, then with its areas evened out.

A map gives each vertex a point in 3D. The disk lies in the plane z = 1, so that in both domains half
the triple product of a triangle's corners is its signed area.
"""

from collections import deque

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, dot, kernel, unit
from carotidmap.core.errors import InputError
from carotidmap.core.geometry import centroid, sides, to_vertices
from carotidmap.core.tracing import Mesh
from carotidmap.layers.operators import cotangents, factorise, laplacian
from carotidmap.layers.topology import rims, steps

AREA_WEIGHT = 3.0  # of area distortion against angle distortion
PADDING = 0.03  # fattens slivers, which would otherwise stall the descent
MOST_ROUNDS, ROUND_STEPS = 60, 20
SETTLED = 2e-3  # relative fall in distortion over a round
WEIGHT_FLOORS = (0.02, 0.3, 3.0)  # ever more even weights, for meshes that the true ones fold
MOST_INVERSIONS, MOST_UNFOLDINGS = 200, 100
MEMORY = 6  # steps that L-BFGS remembers
ARMIJO = 0.1  # share of the promised fall that a step must give


def parameterise(mesh: Mesh) -> Floats:
    """(V, 3) places on the disk (open mesh) or sphere (closed mesh), with no triangle flipped.

    The result depends on side lengths alone, so not on pose or units, and is unique up to a rotation.
    """
    boundary = rims(mesh.faces)
    rim = boundary[0] if boundary else np.zeros(0, int)
    for floor in WEIGHT_FLOORS:
        places = disk_map(mesh, rim, floor) if boundary else sphere_map(mesh, floor)
        if (signed_areas(places, mesh.faces) > 0).all():
            return _equalise(mesh, places, rim)
    raise InputError("the surface is too long and thin, or too tangled, to be mapped without folds")


def signed_areas(places: Floats, faces: Ints) -> Floats:
    """(F,) areas on the domain, negative where a triangle is flipped."""
    a, b, c = places[faces.T]
    return dot(a, np.cross(b - a, c - a)) / 2


def round_circle(loop: Floats) -> Floats:
    """(n, 2) places on the unit circle, spaced as the points (n, 3) of a closed line are."""
    lengths = steps(loop)
    lengths += 1e-4 * lengths.mean()
    angles = 2 * np.pi * (np.cumsum(lengths) - lengths) / lengths.sum()
    return np.c_[np.cos(angles), np.sin(angles)]


def disk_map(mesh: Mesh, rim: Ints, floor: float = 0.0) -> Floats:
    """Least string energy with w = (tan α/2 + tan β/2) / distance (Shi et al. 2007, Eq. 1)."""
    cotangent, areas = cotangents(mesh, PADDING)
    halves = np.maximum(np.hypot(cotangent, 1) - cotangent, floor)
    lengths = np.sqrt(2 * areas[:, None] * (cotangent.sum(1, keepdims=True) - cotangent))
    strings = laplacian(mesh.faces, halves[:, [1, 2, 0]] / lengths, halves[:, [2, 0, 1]] / lengths)
    plane = _relax(strings, rim, round_circle(mesh.vertices[rim]))
    return np.c_[plane, np.ones(len(plane))]


def sphere_map(mesh: Mesh, floor: float) -> Floats:
    """Least string energy with w = (cot μ + cot ν) / 2, no weight being under `floor`.

    The mesh is pierced at a well-shaped triangle near its middle, spread in the plane and projected
    stereographically. Inversions then centre its area on the origin, which fixes the Möbius freedom.
    """
    cotangent, areas = cotangents(mesh, PADDING)
    strings = -sparse.triu(laplacian(mesh.faces, cotangent / 2), 1).tocsr()
    strings.data = np.maximum(strings.data, floor)
    strings = strings + strings.T
    distance = np.linalg.norm(mesh.vertices[mesh.faces].mean(1) - centroid(mesh), axis=1)
    pierced = mesh.faces[np.argmin(cotangent.sum(1) * (distance + distance.mean()))]
    plane = _relax(
        sparse.diags_array(strings.sum(1)) - strings, pierced, round_circle(mesh.vertices[pierced])
    )
    mass = to_vertices(mesh, areas / areas.sum())
    plane -= np.median(plane, axis=0)
    plane /= np.exp(mass @ np.log(np.hypot(*plane.T) + 1e-12))
    square = dot(plane, plane)
    places = np.c_[2 * plane, square - 1] / (square + 1)[:, None]
    for _ in range(MOST_INVERSIONS):
        centre = -0.5 * mass @ places
        if centre @ centre < 1e-8:
            break
        moved = places + centre
        places = unit((1 - centre @ centre) * moved / dot(moved, moved)[:, None] + centre)
    return _unfold(places, mesh.faces, strings)


def _relax(strings: sparse.sparray, pinned: Ints, places: Floats) -> Floats:
    """(V, 2) where the vertices come to rest when some are pinned at `places`."""
    result = np.zeros((strings.shape[0], 2))
    result[pinned] = places
    free = np.setdiff1d(np.arange(len(result)), pinned)
    if len(free):
        rows = strings.tocsr()[free]
        result[free] = factorise(rows[:, free]).solve(-(rows @ result))
    return result


def _unfold(places: Floats, faces: Ints, strings: sparse.sparray) -> Floats:
    """Ease the corners of slivers that the projection turned over toward their neighbours."""
    neighbours = (strings > 0).astype(float)
    for _ in range(MOST_UNFOLDINGS):
        corners = np.unique(faces[signed_areas(places, faces) <= 0])
        if not len(corners):
            break
        places[corners] = unit(places[corners] + unit(neighbours[corners] @ places))
    return places


@kernel
def _distortion(places: Floats, faces: Ints, cotangent: Floats, areas: Floats) -> tuple[float, Floats]:
    """Σ area · [(σ₁/σ₂ + σ₂/σ₁)/2 + AREA_WEIGHT · (ln² x + x − 1 − ln x)], x = σ₁σ₂, and its gradient.

    σ are a triangle's stretches. The sum is infinite once one flips.
    """
    total, gradient, edge = 0.0, np.zeros(places.shape), np.zeros((3, 3))
    for f in range(len(faces)):
        stretch = size = 0.0
        for k in range(3):
            for c in range(3):
                edge[k, c] = places[faces[f, k - 1], c] - places[faces[f, k - 2], c]
                stretch += cotangent[f, k] * edge[k, c] ** 2 / 4
        for c in range(3):
            size += (
                places[faces[f, 0], c]
                * (edge[1, c - 2] * edge[2, c - 1] - edge[1, c - 1] * edge[2, c - 2])
                / 2
            )
        if not size > 0:
            return np.inf, gradient
        ratio = size / areas[f]
        log = np.log(ratio)
        total += stretch / ratio + AREA_WEIGHT * areas[f] * (log * log + ratio - 1 - log)
        by_size = (AREA_WEIGHT * (2 * log + ratio - 1) - stretch / size) / ratio / 2
        for k in range(3):
            own, start, end = faces[f, k], faces[f, k - 2], faces[f, k - 1]
            for c in range(3):
                pull = cotangent[f, k] * edge[k, c] / ratio / 2
                gradient[end, c] += pull
                gradient[start, c] -= pull
                across = places[start, c - 2] * edge[k, c - 1] - places[start, c - 1] * edge[k, c - 2]
                gradient[own, c] += by_size * across
    return total, gradient


def _equalise(mesh: Mesh, places: Floats, rim: Ints) -> Floats:
    """Minimise `_distortion` by L-BFGS, with the rim held.

    Each round is preconditioned by the Laplacian of the current map, weighted by how crowded each
    triangle is, so that a part squeezed a millionfold grows as readily as any other.
    """
    faces, closed = mesh.faces, not len(rim)
    cotangent, areas = cotangents(mesh, PADDING)
    areas *= (4 * np.pi if closed else np.pi) / areas.sum()
    free = np.setdiff1d(np.arange(len(places)), rim)
    if not len(free):
        return places

    def allowed(field: Floats, at: Floats) -> Floats:
        return field - at * dot(field, at)[:, None] if closed else field * [1, 1, 0]

    def evaluate(at: Floats) -> tuple[float, Floats]:
        value, gradient = _distortion(at, faces, cotangent, areas)
        gradient[rim] = 0
        return value, allowed(gradient, at)

    value, gradient = evaluate(places)
    for number in range(MOST_ROUNDS):
        edges, sizes = sides(Mesh(places, faces)), signed_areas(places, faces)
        stiffness = (
            2 * AREA_WEIGHT * areas
            + AREA_WEIGHT * sizes
            + areas * dot(cotangent, dot(edges, edges)) / sizes / 4
        )
        weights = -dot(edges[:, [1, 2, 0]], edges[:, [2, 0, 1]]) * (stiffness / sizes**2 / 4)[:, None]
        matrix = laplacian(faces, weights)
        matrix += sparse.diags_array(to_vertices(mesh, stiffness) + 1e-13 * matrix.diagonal())
        solver = factorise(matrix[free][:, free])
        memory: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        before, reach = value, 1.0
        for _ in range(min(2 + 2 * number, ROUND_STEPS)):
            direction, shares = -gradient, []
            for move, change, curvature in reversed(memory):
                shares.append(np.vdot(move, direction) / curvature)
                direction -= shares[-1] * change
            direction[free] = solver.solve(direction[free])
            for (move, change, curvature), share in zip(memory, reversed(shares), strict=True):
                direction += (share - np.vdot(change, direction) / curvature) * move
            direction, reach = allowed(direction, places), min(1.0, 4 * reach)
            while reach > 1e-9:
                trial = unit(places + reach * direction) if closed else places + reach * direction
                lower, slope = evaluate(trial)
                if lower <= value + ARMIJO * reach * min(float(np.vdot(gradient, direction)), 0):
                    break
                reach /= 2
            else:
                break
            move, change = trial - places, slope - gradient
            if (curvature := float(np.vdot(move, change))) > 0:
                memory.append((move, change, curvature))
            places, value, gradient = trial, lower, slope
        if before - value < SETTLED * value:
            break
    return places
