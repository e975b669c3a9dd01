"""Minimum description length with smooth warps and L-BFGS, coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, minimize

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.monitor import Monitor
from carotidmap.core.template import Grid
from carotidmap.correspondence.cells import FOLD_MARGIN, Cells
from carotidmap.correspondence.history import History
from carotidmap.correspondence.objective import Objective

AREA_WEIGHT = 0.5
"""Description length that a scan would pay for halving or doubling all of its cells."""
STRAIN_WEIGHT = 0.1
"""Description length that a scan pays for each unit of mean squared slope. It makes the optimum
unique where sliding costs nothing, as along a plain tube."""
DRIFT_WEIGHT = 0.05
"""The same, for the mean warp. Like the published method's master, it anchors the cohort only loosely."""
WINDOW = 5
"""Iterations over which the gain is averaged: a single L-BFGS step may gain little far from the end."""
UNFOLDING = 0.9
"""A warp that still folds at the end is shrunk by this factor until it does not."""
FIRST_STEP, LONG_WAVE_DAMPING = 0.1, 0.3
"""The scale of the optimiser's variables, and how much less it is for a field of median reach."""
RAREST_REPORT = 15
"""Iterations between two reports of progress, at most."""


@dataclass(frozen=True, eq=False)
class Warps:
    """W smooth warps at n landmarks, as a linear function of their coefficients (W, K)."""

    columns: list[Ints]  # for each direction, the fields that move along it
    fields: list[Floats]  # and those fields (n, k) in that direction
    mobility: Floats  # (W, n, D)
    base: Floats  # (W, n, D) the displacement at zero coefficients

    @classmethod
    def of(cls, basis: Floats, mobility: Floats, base: Floats) -> "Warps":
        columns = [np.flatnonzero(basis[:, d].any(0)) for d in range(basis.shape[1])]
        return cls(
            columns, [basis[:, d, some].astype(np.float32) for d, some in enumerate(columns)], mobility, base
        )

    def at(self, landmarks: Ints) -> "Warps":
        fields = [field[landmarks] for field in self.fields]
        return Warps(self.columns, fields, self.mobility[:, landmarks], self.base[:, landmarks])

    def __call__(self, coefficients: Floats) -> Floats:
        """(W, n, D) displacements."""
        small = coefficients.astype(np.float32)
        parts = [small[:, some] @ field.T for some, field in zip(self.columns, self.fields, strict=True)]
        return np.stack(parts, 2) * self.mobility + self.base

    def pull_back(self, gradient: Floats, onto: Floats) -> None:
        """Add a gradient with respect to the displacements `onto` one with respect to the coefficients."""
        by_direction = np.moveaxis(gradient * self.mobility, 2, 0).astype(np.float32, order="C")
        for some, field, part in zip(self.columns, self.fields, by_direction, strict=True):
            onto[:, some] += part @ field


class Level:
    """The penalised objective, with description length on some landmarks and areas on some grid."""

    def __init__(self, objective: Objective, warps: Warps, owners: Ints, landmarks: Ints, grid: Grid) -> None:
        self._objective, self._cells, self._owners = objective.on(landmarks), Cells(grid), owners
        self._warps, self._corners = warps.at(landmarks), warps.at(grid.landmarks)
        self._members = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))

    def cost(self, coefficients: Floats) -> tuple[float, Floats]:
        """Description length plus the area, strain and drift penalties, and the gradient of that sum."""
        evaluation = self._objective(self._warps(coefficients)[self._owners])
        distortion, field = self._cells.penalty(self._corners(coefficients))
        area, strain = np.array([AREA_WEIGHT, STRAIN_WEIGHT]) * len(self._owners) / len(coefficients)
        drift = DRIFT_WEIGHT * len(self._owners) / len(coefficients)
        stiffness = strain * coefficients + drift * coefficients.mean(0)
        gradient = 2 * stiffness
        pull = self._members @ evaluation.gradient.reshape(len(self._owners), -1)
        self._warps.pull_back(pull.reshape(self._warps.base.shape), gradient)
        self._corners.pull_back(area * field, gradient)
        penalties = area * distortion + np.vdot(stiffness, coefficients)
        return evaluation.description_length + float(penalties), gradient


def minimise(
    objective: Objective,
    start: Correspondence,
    *,
    owners: Ints,
    modes: int,
    max_iterations: int,
    tolerance: float,
    monitor: Monitor,
    centred: bool = True,
    polish: bool = True,
    fixed: Mask | None = None,
) -> Correspondence:
    """Optimise one smooth warp for each distinct value of `owners` (S,), going on from `start`.

    Scans with the same owner share a warp. No scan is master: the warps average to the identity,
    exactly if `centred`, and else as nearly as `DRIFT_WEIGHT` holds them. `fixed` warps stay as in `start`.
    Without `polish`, only the coarsest level is run.
    """
    history = History(start, monitor, max_iterations, tolerance)
    template = objective.template
    basis = template.basis(modes)
    mobility = np.stack([template.mobility(objective.seen[owners == w]) for w in range(owners.max() + 1)])
    base = np.zeros_like(mobility)
    if fixed is not None:
        base[owners] = start.displacement
        mobility[fixed] = 0
    warps = Warps.of(basis, mobility, base)

    def report(coefficients: Floats) -> None:
        displacement = warps(coefficients)[owners]
        history.record(objective(displacement), displacement.copy)

    coefficients = (
        np.zeros((len(mobility), basis.shape[2])) if start.coefficients is None else start.coefficients
    )
    report(coefficients)
    scale = _preconditioner(basis)
    for landmarks, grid in template.levels[: None if polish else 1]:
        if history.running():
            level = Level(objective, warps, owners, landmarks, grid)
            coefficients = _descend(level, coefficients, scale, history, report, centred=centred)
    if not history.reason:
        history.converged()
    cells = Cells(template.grid)
    while (folded := cells.ratios(found := warps(coefficients)).min(1) < FOLD_MARGIN).any():
        coefficients = (
            coefficients * np.where(folded, UNFOLDING, 1)[:, None]
        )  # the penalty alone is no guarantee
    displacement = found[owners]
    objective.realign(objective(displacement))
    final = objective(displacement)
    history.record(final, displacement.copy)
    return history.result(displacement, final, coefficients=coefficients if fixed is None else None)


def _preconditioner(basis: Floats) -> Floats:
    """(K,) Long waves move landmarks furthest for their strain, so they take the shortest steps."""
    reach = np.einsum("ndk,ndk->k", basis, basis)
    return FIRST_STEP / np.sqrt(1 + LONG_WAVE_DAMPING * reach / np.median(reach))


def _descend(
    level: Level,
    start: Floats,
    scale: Floats,
    history: History,
    report: Callable[[Floats], None],
    *,
    centred: bool,
) -> Floats:
    """L-BFGS on one level. `report` costs more than an iteration, so it is called ever more rarely."""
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
        history.monitor.progress("Optimising correspondence", 0, 0)
        if history.iteration >= last + min(1 + last // 2 + len(start) // 40, RAREST_REPORT):
            report(unpack(intermediate_result.x))
        settled = len(costs) > WINDOW and costs[-1 - WINDOW] - costs[-1] < WINDOW * history.tolerance
        if settled or not history.running():
            raise StopIteration

    options = {"maxiter": 10**9, "maxfun": 10**9, "ftol": 0, "gtol": 1e-12}
    found = minimize(
        cost, np.zeros(start.size), jac=True, method="L-BFGS-B", callback=after_iteration, options=options
    )
    return unpack(found.x)
