"""Registration of one organ's visits to each other in 3D, with no visit as the reference.

A point y of a common space lies at y + Φ(y) c in a visit with coefficients c, and the visits'
coefficients sum to zero. For two visits the linearised rotations then compose to an exact one.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.correspondence import Registration

Basis = Callable[[Floats], Floats]
"""Scalar functions ψ (n, B) of points (n, 3)."""

NOISE_AREA = 12.0
"""mm² over which tracing error is taken to be alike: that much wall counts as one observation."""
NOISE_FLOOR = 0.04
"""mm. No boundary is trusted further, however well it fits."""
OUTLIER = 2.5
"""Robust standard deviations at which a residual has half its weight."""


@dataclass(frozen=True, eq=False)
class Deformations:
    """A family of smooth deformations: the displacement is ψ(y) @ (mixing @ c), with c ~ N(0, I)."""

    functions: Basis
    mixing: Floats  # (B, 3, K)

    def displacement(self, points: Floats, coefficients: Floats) -> Floats:
        return self.functions(points) @ (self.mixing @ coefficients)

    def to_visit(self, points: Floats, coefficients: Floats) -> Floats:
        """Points (n, 3) of the common space, in a visit."""
        return points + self.displacement(points, coefficients)

    def to_common(self, points: Floats, coefficients: Floats) -> Floats:
        """The inverse of `to_visit`, by fixed-point iteration."""
        common = points
        for _ in range(4):
            common = points - self.displacement(common, coefficients)
        return common

    def between(self, points: Floats, coefficients: Floats) -> Floats:
        """Points of one visit in another, given the coefficients (2, K) of both."""
        return self.to_visit(self.to_common(points, coefficients[0]), coefficients[1])


@dataclass(frozen=True, eq=False)
class Sheet:
    """One boundary of one visit."""

    points: Floats  # (n, 3) spread over it
    areas: Floats  # (n,) mm² that each stands for
    parts: Ints  # (n,) the branch that each is on
    distance: Callable[[Floats, Ints], tuple[Floats, Floats]]
    """Signed distance (n,) from points on given parts, NaN beyond its reach, and the unit normals there."""


def register(visits: Sequence[Sequence[Sheet]], family: Deformations, iterations: int = 20) -> Registration:
    """Robust point-to-plane fit of every visit's sheets (the same boundaries in each) to every other's.

    Each boundary of each visit also has a free uniform offset, so that diffuse thickening or a
    different cardiac phase pulls on nothing. Focal change is an outlier, and loses its weight.
    """
    began = time.perf_counter()
    count, boundaries, size = len(visits), len(visits[0]), family.mixing.shape[2]
    width = size + boundaries
    mixing = family.mixing.transpose(1, 0, 2).reshape(-1, size)
    state = np.zeros((count, width))
    common = [[sheet.points for sheet in sheets] for sheets in visits]
    prior = np.kron(np.eye(count), np.diag([1.0] * size + [4.0] * boundaries))
    residuals, seconds = [], []
    for _ in range(iterations):
        fields = (family.mixing @ state[:, :size].T).transpose(2, 0, 1)
        functions = [[family.functions(points) for points in sheets] for sheets in common]
        normal, pull = prior.copy(), prior @ state.ravel()
        squares = total = 0.0
        for b in range(boundaries):
            pairs = []
            for v, w in permutations(range(count), 2):
                sheet, psi = visits[v][b], functions[v][b]
                common[v][b] = sheet.points - psi @ fields[v]
                gap, normals = visits[w][b].distance(common[v][b] + psi @ fields[w], sheet.parts)
                near = np.abs(gap) < 5
                offset = state[w, size + b] - state[v, size + b]
                pairs.append((v, w, gap[near], offset, normals[near], psi[near], sheet.areas[near]))
            gaps = np.concatenate([gap + offset for _, _, gap, offset, *_ in pairs])
            spread = max(1.4826 * float(np.median(np.abs(gaps))), NOISE_FLOOR) if len(gaps) else 1.0
            for v, w, gap, offset, normals, psi, areas in pairs:
                error = gap + offset
                root = np.sqrt(areas / (NOISE_AREA * count) / (spread**2 + (error / OUTLIER) ** 2))
                rows = np.empty((len(gap), 3 * psi.shape[1] + 2))
                rows[:, :-2] = ((normals * root[:, None])[:, :, None] * psi[:, None]).reshape(
                    len(gap), len(mixing)
                )
                rows[:, -2], rows[:, -1] = root, root * error
                moments = rows.T @ rows
                lift = np.zeros((len(mixing) + 1, width))
                lift[:-1, :size], lift[-1, size + b] = mixing, 1
                sign = np.eye(count)[w] - np.eye(count)[v]
                normal += np.kron(np.outer(sign, sign), lift.T @ moments[:-1, :-1] @ lift)
                pull += np.kron(sign, lift.T @ moments[:-1, -1])
                if b == 0:
                    squares, total = squares + float(areas @ gap**2), total + float(areas.sum())
        residuals.append(np.sqrt(squares / total) if total else np.inf)
        seconds.append(time.perf_counter() - began)
        step = np.linalg.solve(normal, pull).reshape(state.shape)
        state -= step
        moved = np.concatenate([functions[v][0] @ (family.mixing @ step[v, :size]) for v in range(count)])
        if np.sqrt(np.mean(np.sum(moved**2, 1))) < 0.004:
            break
    return Registration(np.array(residuals), np.array(seconds), state[:, :size])
