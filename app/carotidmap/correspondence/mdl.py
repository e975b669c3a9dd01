"""Minimum description length with smooth warps and L-BFGS, coarse to fine."""

from functools import partial

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.monitor import Monitor
from carotidmap.correspondence.cells import FOLD_MARGIN, Cells
from carotidmap.correspondence.history import History
from carotidmap.correspondence.objective import Objective

AREA_WEIGHT = 3.0
"""Description length that a scan would pay for halving or doubling all of its cells."""
STRAIN_WEIGHT = 0.5
"""Description length that a scan pays for each unit of mean squared slope. It makes the optimum
unique where sliding costs nothing, as along a plain tube."""
WINDOW = 5
"""Iterations over which the gain is averaged: a single L-BFGS step may gain little far from the end."""


class Level:
    """The penalised objective on one grid, as a function of the warps' coefficients (W, K)."""

    def __init__(
        self, objective: Objective, basis: Floats, mobility: Floats, base: Floats, owners: Ints
    ) -> None:
        at = objective.grid.landmarks
        self._base = base[:, at]
        self.objective, self.cells, self._owners = objective, Cells(objective.grid), owners
        self._basis, self._mobility = basis[at].reshape(-1, basis.shape[2]), mobility[:, at]
        self._members = (owners == np.arange(len(mobility))[:, None]).astype(float)
        self._scans_per_warp = len(owners) / len(mobility)

    def warps(self, coefficients: Floats) -> Floats:
        """(W, n, D) displacements."""
        return (coefficients @ self._basis.T).reshape(self._mobility.shape) * self._mobility + self._base

    def displacement(self, coefficients: Floats) -> Floats:
        """(S, n, D): each scan takes its warp's."""
        return self.warps(coefficients)[self._owners]

    def cost(self, coefficients: Floats) -> tuple[float, Floats]:
        """Description length plus the area and strain penalties, and the gradient of that sum."""
        warps = self.warps(coefficients)
        evaluation = self.objective(warps[self._owners])
        distortion, field = self.cells.penalty(warps)
        area, strain = AREA_WEIGHT * self._scans_per_warp, STRAIN_WEIGHT * self._scans_per_warp
        pull = evaluation.gradient.reshape(len(self._owners), -1)
        if len(warps) < len(pull):
            pull = self._members @ pull
        pull = (pull + area * field.reshape(pull.shape)) * self._mobility.reshape(pull.shape)
        cost = (
            evaluation.description_length
            + area * distortion
            + strain * float(np.vdot(coefficients, coefficients))
        )
        return cost, pull @ self._basis + 2 * strain * coefficients

    def without_folds(self, coefficients: Floats) -> Floats:
        """Shrink any warp that the penalty has not kept clear of folding."""
        while (folded := self.cells.ratios(self.warps(coefficients)).min(1) < FOLD_MARGIN).any():
            coefficients = coefficients * np.where(folded, 0.9, 1)[:, None]
        return coefficients


def minimise(
    objective: Objective,
    start: Correspondence,
    *,
    owners: Ints,
    modes: int,
    max_iterations: int,
    tolerance: float,
    monitor: Monitor,
    fixed: Mask | None = None,
) -> Correspondence:
    """Optimise one smooth warp for each distinct value of `owners` (S,), going on from `start`.

    Scans with the same owner share a warp. The coefficients average to zero, so no scan is master,
    unless some warps are `fixed` as they are in `start`.
    """
    history = History(start, monitor, max_iterations, tolerance)
    template = objective.template
    basis = template.basis(modes)
    mobility = np.stack([template.mobility(objective.seen[owners == w]) for w in range(owners.max() + 1)])
    base = np.zeros_like(mobility)
    if fixed is not None:
        base[owners] = start.displacement
        mobility[fixed] = 0
    fine = Level(objective, basis, mobility, base, owners)
    levels = [fine]
    if len(template.coarse.landmarks) < len(template.points):
        levels.insert(0, Level(objective.on(template.coarse), basis, mobility, base, owners))

    coefficients = (
        np.zeros((len(mobility), basis.shape[2])) if start.coefficients is None else start.coefficients
    )
    history.record(objective(fine.displacement(coefficients)), partial(fine.displacement, coefficients))
    scale = _preconditioner(basis)
    for level in levels:
        if history.running():
            coefficients = _descend(level, fine, coefficients, scale, history, centred=fixed is None)
    if not history.reason:
        history.converged()
    coefficients = fine.without_folds(coefficients)
    displacement = fine.displacement(coefficients)
    objective.realign(objective(displacement))
    final = objective(displacement)
    history.record(final, displacement.copy)
    return history.result(displacement, final, coefficients=coefficients if fixed is None else None)


def _preconditioner(basis: Floats) -> Floats:
    """(K,) Long waves move landmarks furthest for their strain, so they take the shortest steps."""
    reach = np.einsum("ndk,ndk->k", basis, basis)
    return 0.1 / np.sqrt(1 + PRE * reach / np.median(reach))


PRE = 1.0


def _descend(
    level: Level, fine: Level, start: Floats, scale: Floats, history: History, *, centred: bool
) -> Floats:
    """L-BFGS on one level. The history gets only exact description lengths, on all landmarks."""
    costs: list[float] = []

    def project(change: Floats) -> Floats:
        return (change - change.mean(0) if centred else change) * scale

    def unpack(variables: Floats) -> Floats:
        return start + project(variables.reshape(start.shape))

    def cost(variables: Floats) -> tuple[float, Floats]:
        history.evaluations += 1
        value, gradient = level.cost(unpack(variables))
        return value, project(gradient).ravel()

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        history.iteration += 1
        costs.append(intermediate_result.fun)
        last = history.rows[-1][0]
        if history.iteration >= last + min(1 + last // 4, 10):
            reached = unpack(intermediate_result.x)
            history.record(fine.objective(fine.displacement(reached)), partial(fine.displacement, reached))
        settled = len(costs) > WINDOW and costs[-1 - WINDOW] - costs[-1] < WINDOW * history.tolerance
        if settled or not history.running():
            raise StopIteration

    options = {"maxiter": 10**9, "maxfun": 10**9, "ftol": 0, "gtol": 1e-12}
    found = minimize(
        cost, np.zeros(start.size), jac=True, method="L-BFGS-B", callback=after_iteration, options=options
    )
    return unpack(found.x)
