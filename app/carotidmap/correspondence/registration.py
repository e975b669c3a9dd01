"""Registration of one organ's visits to each other in 3D, with no visit as the reference.

A point y of a common space lies at y + Φ(y) c in a visit with coefficients c, and the visits'
coefficients sum to zero. For two visits the linearised rotations then compose to an exact one.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel, nanmean, robust_sd, unit
from carotidmap.core.correspondence import Registration

Basis = Callable[[Floats], Floats]
"""Scalar functions ψ (n, B) of points (n, 3)."""

BUMP_WIDTH = 3.2
"""mm over which drifting tracing error, or a focal change, is taken to be alike."""
NOISE_AREA = 5.0
"""mm² of wall that count as one observation of the rough part of the error."""
NOISE_FLOOR = 0.025
"""mm. No boundary is trusted further, however well it fits."""
OUTLIER = 2.0
"""Robust standard deviations at which a residual has half its weight."""
TAILS = 2.0
"""Degrees of freedom of the bumps' Student prior. With heavy tails a focal change is cheap to explain as
one; with light tails the fit would rather slide a plaque over it."""
INNER_TRUST = 0.55
"""Weight of every boundary but the first. The lumen pins the fit well, but it is also what changes."""
OFFSET = 0.5
"""mm: the prior standard deviation of a boundary's uniform offset, and at first of its bumps."""
RENEWALS = (0.03, 0.3)
"""mm. After a step longer than each, the points are carried to the common space once more."""
TURNED = 0.25
"""mm. Once the surfaces have moved this far, their normals are carried to the common space again."""
NUDGE = 0.1
"""mm over which a deformation's derivative is taken."""
SETTLED = 0.012
"""mm. The fit ends when a step moves the surfaces less than this."""
INVERTED = 0.01
"""mm. The same for each point of an inverse deformation."""


@dataclass(frozen=True, eq=False)
class Deformations:
    """A family of smooth deformations: the displacement is ψ(y) @ (mixing @ c), with c ~ N(0, I)."""

    functions: Basis
    mixing: Floats  # (B, 3, K)
    adaptive: int  # how many of the last modes have a size that is learned

    def displacement(self, points: Floats, coefficients: Floats) -> Floats:
        return self.functions(points) @ (self.mixing @ coefficients)

    def to_visit(self, points: Floats, coefficients: Floats) -> Floats:
        """Points (n, 3) of the common space, in a visit."""
        return points + self.displacement(points, coefficients)

    def to_common(self, points: Floats, coefficients: Floats) -> Floats:
        """The inverse of `to_visit`, by fixed-point iteration."""
        common, active = points.astype(float), np.arange(len(points))
        for _ in range(30):
            found = points[active] - self.displacement(common[active], coefficients)
            x, y, z = (np.abs(found - common[active]) > INVERTED).T
            going = x | y | z
            common[active], active = found, active[going]
            if not len(active):
                break
        return common

    def normals_in_common(self, common: Floats, normals: Floats, coefficients: Floats) -> Floats:
        """A visit's normals (n, 3), at points of the common space, as they point in that space."""
        nudged = common + NUDGE * np.eye(4, 3)[:, None]
        shifts = self.displacement(nudged.reshape(-1, 3), coefficients).reshape(nudged.shape)
        return unit(normals + np.einsum("and,nd->na", shifts[:3] - shifts[3], normals) / NUDGE)

    def between(self, points: Floats, coefficients: Floats) -> Floats:
        """Points of one visit in another, given the coefficients (2, K) of both."""
        return self.to_visit(self.to_common(points, coefficients[0]), coefficients[1])


@dataclass(frozen=True, eq=False)
class SampledBoundary:
    """One boundary of one visit."""

    points: Floats  # (n, 3) spread over it
    normals: Floats  # (n, 3) outward, and smooth
    areas: Floats  # (n,) mm² that each stands for
    parts: Ints  # (n,) the branch that each is on
    delays: Ints  # (n,) iterations before each joins the fit: far parts wait until the near ones lead the way
    distance: Callable[[Floats, Ints], Floats]
    """Signed distance (n,) from points on given parts; NaN beyond its reach."""


class _Comparison:
    """One surface's gaps to the same boundary of another visit, as evidence on the deformation between them.

    What no deformation explains is a uniform offset, plus smooth bumps, plus rough noise. Those stand
    for diffuse thickening or cardiac phase; for focal change and drifting tracing error; and for error
    from slice to slice. The last two sizes are learned from the gaps, and both are integrated out.
    """

    def __init__(self, surface: SampledBoundary, slopes: Floats, share: float) -> None:
        centres = surface.points[_spread_out(np.ascontiguousarray(surface.points, float), BUMP_WIDTH)]
        squared = (
            np.sum(surface.points**2, 1)[:, None] - 2 * surface.points @ centres.T + np.sum(centres**2, 1)
        )
        bumps = unit(np.exp(-squared / BUMP_WIDTH**2))
        self._design = np.hstack([slopes, bumps, np.ones((len(bumps), 1))], dtype=np.float32)
        self._size, self._share, self._counts = slopes.shape[1], share, surface.areas / NOISE_AREA
        self._smooth = self._rough = 0.0
        self._bump_squares = np.full(len(centres), OFFSET**2)

    def renew(self, slopes: Floats) -> None:
        """Take the surface's `_slopes` as they are after it has moved."""
        self._design[:, : self._size] = slopes

    def equations(self, gaps: Floats) -> tuple[Floats, Floats]:
        """This comparison's part of the Gauss-Newton matrix (K, K) and gradient (K,)."""
        size, known = self._size, np.isfinite(gaps)
        if not known.any():
            return np.zeros((size, size)), np.zeros(size)
        gaps = np.nan_to_num(gaps)
        deviation = np.abs(gaps - np.median(gaps[known]))
        spread = max(robust_sd(gaps[known]), NOISE_FLOOR)
        if not self._rough:
            self._smooth, self._rough = spread / 2, spread
        counts = known * self._counts / (1 + (deviation / (OUTLIER * spread)) ** 2)
        root = np.sqrt(counts) / self._rough
        rows = self._design * root[:, None].astype(np.float32)
        moments, force = (rows.T @ rows).astype(float), (root * gaps).astype(np.float32) @ rows
        prior = np.append((TAILS + 1) / (TAILS * self._smooth**2 + self._bump_squares), OFFSET**-2)
        covariance = np.linalg.inv(moments[size:, size:] + np.diag(prior))
        sizes, cross = covariance @ force[size:], moments[:size, size:]
        determined = np.sum(1 - (np.diag(covariance) * prior)[:-1])
        self._bump_squares = (sizes**2 + np.diag(covariance))[:-1]
        left = gaps - self._design[:, size:] @ sizes.astype(np.float32)
        self._smooth = max(np.sqrt(np.sum(sizes[:-1] ** 2) / determined), NOISE_FLOOR / 2)
        self._rough = max(np.sqrt(counts @ left**2 / counts.sum()), NOISE_FLOOR)
        matrix = moments[:size, :size] - cross @ covariance @ cross.T
        return self._share * matrix, self._share * (force[:size] - cross @ sizes)


@kernel
def _spread_out(points: Floats, spacing: float) -> Ints:
    """Which points (n, 3) to choose, such that none of the rest is further than `spacing` from one."""
    chosen, nearest, count = np.zeros(len(points), np.int64), np.full(len(points), np.inf), 0
    while count < len(points):
        seed = nearest.argmax()
        if nearest[seed] <= (0.8 * spacing) ** 2:
            break
        chosen[count], count = seed, count + 1
        for n in range(len(points)):
            squared = 0.0
            for d in range(3):
                squared += (points[n, d] - points[seed, d]) ** 2
            nearest[n] = min(nearest[n], squared)
    return chosen[:count]


def _slopes(functions: Floats, normals: Floats, family: Deformations) -> Floats:
    """(n, K) how far each coefficient moves each point along its normal, given the `functions` there.

    Both must be those of the common space. Taken where each visit lies, they disagree on which motions leave
    the surface in place, and the fit then sees a slide or a roll where a smooth tube shows none.
    """
    products = functions[:, :, None] * normals[:, None]
    return products.reshape(len(products), -1) @ family.mixing.reshape(-1, family.mixing.shape[2])


def _partners(count: int) -> list[tuple[int, int]]:
    """The visits that are compared, both ways round: all pairs of up to five, and else four for each.

    Two are its neighbours and two lie further round, so that no long chain lets error build up.
    """
    steps = {1, -1, max(round(count**0.5), 2), -max(round(count**0.5), 2)}
    return sorted({(v, (v + step) % count) for v in range(count) for step in steps if step % count})


def _solve(matrices: dict[tuple[int, int], Floats], precision: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The Gauss-Newton step (V, K), which sums to zero over visits, and its variance (K,) for one contrast.

    Each pair's matrix ties its two visits together. With each visit's own block inverted, conjugate
    gradients need one step for two visits and a few for any more, so the cost is in step with their number.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    count = len(pull)
    blocks = np.tile(np.diag(precision), (count, 1, 1))
    for pair, matrix in matrices.items():
        blocks[list(pair)] += matrix * count / (count - 1)
    inverses = np.linalg.inv(blocks[:1] if count == 2 else blocks)  # two visits have the same block

    def normal(flat: Floats) -> Floats:
        step = flat.reshape(pull.shape)
        out = precision * step
        for (v, w), matrix in matrices.items():
            force = matrix @ (step[w] - step[v])
            out[w] += force
            out[v] -= force
        return out.ravel()

    def roughly_inverse(flat: Floats) -> Floats:
        given = flat.reshape(pull.shape)
        out = (inverses @ (given - given.mean(0))[..., None])[..., 0]
        return (out - out.mean(0)).ravel()

    system, guess = (
        LinearOperator((pull.size,) * 2, each, dtype=float) for each in (normal, roughly_inverse)
    )
    step = cg(system, (pull - pull.mean(0)).ravel(), rtol=1e-7, maxiter=100, M=guess)[0]
    return step.reshape(pull.shape), np.diagonal(inverses, axis1=1, axis2=2).mean(0)


def register(
    visits: Sequence[Sequence[SampledBoundary]],
    family: Deformations,
    iterations: int = 12,
    progress: Callable[[int, int], None] | None = None,
    inner_trust: float = INNER_TRUST,
) -> Registration:
    """Robust point-to-plane fit of the visits' surfaces (the same boundaries in each) to each other.

    How freely the family's last `adaptive` modes move is learned too (MacKay's update), so that a
    nearly rigid pair of visits is not fitted loosely, nor a rippled one stiffly. `progress` is told
    how many of the iterations are done, and `inner_trust` weighs every boundary but the first.
    """
    began = time.perf_counter()
    count, size = len(visits), family.mixing.shape[2]
    state, precision, pairs = np.zeros((count, size)), np.ones(size), _partners(count)
    functions = [[family.functions(surface.points) for surface in surfaces] for surfaces in visits]
    slopes = [
        [_slopes(each, surface.normals, family) for each, surface in zip(*visit, strict=True)]
        for visit in zip(functions, visits, strict=True)
    ]
    share = (count - 1) / len(pairs)  # each visit's error counts once, however often it is compared
    comparisons = {
        (v, w, b): _Comparison(surface, slopes[v][b], share * (inner_trust if b else 1))
        for v, w in pairs
        for b, surface in enumerate(visits[v])
        if len(surface.points)
    }
    residuals, seconds, moved, since_slopes = [], [], 0.0, 0.0
    waiting = max(int(surface.delays.max(initial=0)) for surfaces in visits for surface in surfaces)
    for iteration in range(iterations + waiting):
        if progress:
            progress(iteration, iterations + waiting)
        fields = (family.mixing @ state.T).transpose(2, 0, 1)
        for v, b in np.ndindex(count, len(visits[0])):
            for _ in range(int(np.searchsorted(RENEWALS, moved))):
                functions[v][b] = family.functions(visits[v][b].points - functions[v][b] @ fields[v])
            if since_slopes > TURNED:
                common = visits[v][b].points - functions[v][b] @ fields[v]
                normals = family.normals_in_common(common, visits[v][b].normals, state[v])
                slopes[v][b] = _slopes(functions[v][b], normals, family)
        if since_slopes > TURNED:
            since_slopes = 0.0
            for (v, _, b), comparison in comparisons.items():
                comparison.renew(slopes[v][b])
        matrices: dict[tuple[int, int], Floats] = {}
        pull, outer = precision * state, []
        for (v, w, b), comparison in comparisons.items():
            surface = visits[v][b]
            gaps = visits[w][b].distance(
                surface.points + functions[v][b] @ (fields[w] - fields[v]), surface.parts
            )
            gaps[surface.delays > iteration] = np.nan
            matrix, force = comparison.equations(gaps)
            pair = min(v, w), max(v, w)
            matrices[pair] = matrices.get(pair, 0) + matrix
            pull[w] += force
            pull[v] -= force
            if b == 0:
                outer.append(gaps)
        residuals.append(np.sqrt(np.nan_to_num(nanmean(np.concatenate(outer) ** 2), nan=np.inf)))
        seconds.append(time.perf_counter() - began)
        step, variance = _solve(matrices, precision, pull)
        state -= step
        if iteration > 1:
            loose = np.s_[size - family.adaptive :]
            determined = (count - 1) * np.sum(1 - (variance * precision)[loose])
            precision[loose] = (determined + 1) / (np.sum(state[:, loose] ** 2) + 1)
        shifts = functions[0][0] @ (family.mixing @ step.T).reshape(len(family.mixing), -1)
        moved = np.sqrt(np.mean(np.sum(shifts**2, 1)) / (count - 1))
        since_slopes += moved
        if iteration > 2 + waiting and moved < SETTLED:
            break
    return Registration(np.array(residuals), np.array(seconds), state)
