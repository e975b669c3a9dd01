"""Minimum description length with smooth warps and L-BFGS, coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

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
    """W smooth warps at n landmarks, as a linear function of their coefficients (W, K).

    Sliding all scans together lowers description length and matches nothing better. So either some
    warps are fixed, or at every landmark the warps average exactly to the identity.
    """

    columns: list[Ints]  # for each direction, the fields that move along it
    fields: list[Floats]  # and those fields (n, k) in that direction
    mobility: Floats  # (W, n, D)
    fixed: Floats | None  # (W, n, D) the displacement of the warps that have no mobility, and 0 for the rest

    @classmethod
    def of(cls, basis: Floats, mobility: Floats, fixed: Floats | None) -> "Warps":
        columns = [np.flatnonzero(basis[:, d].any(0)) for d in range(basis.shape[1])]
        fields = [basis[:, d, some].astype(np.float32) for d, some in enumerate(columns)]
        return cls(columns, fields, mobility, fixed)

    def at(self, landmarks: Ints) -> "Warps":
        fields = [field[landmarks] for field in self.fields]
        fixed = None if self.fixed is None else self.fixed[:, landmarks]
        return Warps(self.columns, fields, self.mobility[:, landmarks], fixed)

    @cached_property
    def _total_mobility(self) -> Floats:
        return np.maximum(self.mobility.sum(0), np.finfo(float).tiny)

    def _allowed(self, field: Floats) -> Floats:
        """A field (W, n, D) times the mobility, less any common drift. This map is its own transpose."""
        if self.fixed is None:
            field = field - np.einsum("wnd,wnd->nd", field, self.mobility) / self._total_mobility
        return field * self.mobility

    def __call__(self, coefficients: Floats) -> Floats:
        """(W, n, D) displacements."""
        small = coefficients.astype(np.float32)
        parts = [small[:, some] @ field.T for some, field in zip(self.columns, self.fields, strict=True)]
        moved = self._allowed(np.stack(parts, 2))
        return moved if self.fixed is None else moved + self.fixed

    def pull_back(self, gradient: Floats, onto: Floats) -> None:
        """Add a gradient with respect to the displacements `onto` one with respect to the coefficients."""
        by_direction = np.moveaxis(self._allowed(gradient), 2, 0).astype(np.float32, order="C")
        for some, field, part in zip(self.columns, self.fields, by_direction, strict=True):
            onto[:, some] += part @ field


class Level:
    """The penalised objective, with description length on some landmarks and areas on some grid."""

    def __init__(self, objective: Objective, warps: Warps, owners: Ints, landmarks: Ints, grid: Grid) -> None:
        self._objective, self._cells, self._owners = objective.on(landmarks), Cells(grid), owners
        self._warps, self._corners = warps.at(landmarks), warps.at(grid.landmarks)
        self._members = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))

    def cost(self, coefficients: Floats) -> tuple[float, Floats]:
        """Description length plus the area and strain penalties, and the gradient of that sum."""
        evaluation = self._objective(self._warps(coefficients)[self._owners])
        distortion, field = self._cells.penalty(self._corners(coefficients))
        area, strain = np.array([AREA_WEIGHT, STRAIN_WEIGHT]) * len(self._owners) / len(coefficients)
        gradient = 2 * strain * coefficients
        pull = self._members @ evaluation.gradient.reshape(len(self._owners), -1)
        self._warps.pull_back(pull.reshape(self._warps.mobility.shape), gradient)
        self._corners.pull_back(area * field, gradient)
        penalties = area * distortion + strain * np.vdot(coefficients, coefficients)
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
    polish: bool = True,
    fixed: Mask | None = None,
) -> Correspondence:
    """Optimise one smooth warp for each distinct value of `owners` (S,), going on from `start`.

    Scans with the same owner share a warp. No scan is master: the warps average to the identity,
    unless some are `fixed` to stay as in `start`.
    Without `polish`, only the coarsest level is run.
    """
    history = History(start, monitor, max_iterations, tolerance)
    template = objective.template
    basis = template.basis(modes)
    mobility = np.stack([template.mobility(objective.seen[owners == w]) for w in range(owners.max() + 1)])
    kept = None
    if fixed is not None:
        kept = np.zeros_like(mobility)
        kept[owners] = start.displacement
        mobility[fixed] = 0
    warps = Warps.of(basis, mobility, kept)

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
            coefficients = _descend(level, coefficients, scale, history, report)
    if not history.reason:
        history.converged()
    cells = Cells(template.grid)
    while (folded := cells.ratios(found := warps(coefficients)).min(1) < FOLD_MARGIN).any():
        # The penalty alone is no guarantee. Each warp has a share in the others, through their mean.
        coefficients = coefficients * UNFOLDING ** np.where(folded, 1, 1 / len(folded))[:, None]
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
) -> Floats:
    """L-BFGS on one level. `report` costs more than an iteration, so it is called ever more rarely."""
    from scipy.optimize import minimize  # slow to import, and one patient never needs it

    costs: list[float] = []

    def unpack(variables: Floats) -> Floats:
        return start + variables.reshape(start.shape) * scale

    def cost(variables: Floats) -> tuple[float, Floats]:
        history.evaluations += 1
        value, gradient = level.cost(unpack(variables))
        return value, (gradient * scale).ravel()

    def after_iteration(intermediate_result: Any) -> None:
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
