"""Steepest descent as published (Chen and Chiu 2016, section 2.D)."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, cast

import numpy as np

from carotidmap.core.arrays import Floats, Ints, kernel
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.monitor import Monitor
from carotidmap.correspondence.cells import Cells
from carotidmap.correspondence.history import History
from carotidmap.correspondence.objective import Evaluation, Objective

Move = Callable[[Floats, Evaluation], Floats]
"""From displacements (S, N, D) and the objective there to the next displacements."""
HALVINGS = 3
"""Times that a step which raises description length is halved before the descent gives up. The paper's
step is as long as the gradient, and overshoots where the map is stretched, as beside the bifurcation."""


class Lattice(Protocol):
    """A template whose landmarks lie on a square grid."""

    spacing: float
    neighbours: Ints  # (N, 2, 2) for each direction, the landmark before and after; itself at an edge


@kernel
def _step(
    displacement: Floats, shapes: Floats, gradient: Floats, free: Floats, neighbours: Ints, spacing: float
) -> Floats:
    """Move every landmark down its gradient, each map scaled so that no step exceeds half the spacing.

    `gradient` is Eq. 9's, and the tangents are differences of the aligned `shapes` between neighbours
    (Eq. 6, 10 and 11). The step is composed with the warp so far by interpolating template
    coordinates between neighbours, never 3D positions.
    """
    out = displacement.copy()
    step = np.empty(displacement.shape[1:])
    for s in range(len(displacement)):
        u, largest = displacement[s], 0.0
        for n in range(len(u)):
            for d in range(2):
                before, after, slope = neighbours[n, d, 0], neighbours[n, d, 1], 0.0
                for c in range(shapes.shape[1]):
                    slope += gradient[s, c, n] * (shapes[s, c, after] - shapes[s, c, before])
                step[n, d] = -slope * free[s, n, d] / (2 * spacing)
            largest = max(largest, step[n, 0] ** 2 + step[n, 1] ** 2)
        scale = min(1.0, spacing / 2 / np.sqrt(largest))
        for n in range(len(u)):
            for d in range(2):
                move = scale * step[n, d]
                toward = neighbours[n, d, 1 if move > 0 else 0]
                out[s, n, d] += move
                for e in range(2):
                    if free[s, n, e]:
                        out[s, n, e] += abs(move) / spacing * (u[toward, e] - u[n, e])
    return out


def iterate(
    objective: Objective,
    start: Correspondence,
    history: History,
    master: int | None,
    move: Move,
    halvings: int = 0,
) -> Correspondence:
    """Repeat `move` and Procrustes alignment until an iteration gains less than the tolerance.

    The master's landmarks stay; unless given, it is the scan nearest the mean shape. A step that loses
    is tried again at half its length, up to `halvings` times.
    """
    displacement = start.displacement.astype(float)
    cells = Cells(objective.template.grid)
    current = objective(displacement)
    if master is None:
        whole = objective.seen.sum(1) >= np.median(objective.seen.sum(1))
        master = (
            int(np.where(whole, current.distances, np.inf).argmin()) if start.master is None else start.master
        )
    history.record(current, displacement.copy)
    while history.running():
        moved = move(displacement, current)
        moved[master] = displacement[master]
        objective.realign(current)
        step = moved - displacement
        for halved in range(halvings + 1):
            moved = cells.hold_folds(displacement, displacement + step / 2**halved)
            trial = objective(moved)
            history.evaluations += 1
            if (gain := current.description_length - trial.description_length) > 0:
                break
        if gain < history.tolerance:
            history.converged()
        if gain > min(history.tolerance, 0):
            displacement, current = moved, trial
            history.iteration += 1
            history.record(current, partial(np.copy, displacement))
    return history.result(displacement, current, master=master)


def descend(
    objective: Objective,
    start: Correspondence,
    *,
    master: int | None = None,
    max_iterations: int,
    tolerance: float,
    monitor: Monitor,
) -> Correspondence:
    """Per-landmark steepest descent on a template that is a `Lattice`, going on from `start`."""
    history = History(start, monitor, max_iterations, tolerance)
    template, lattice = objective.template, cast(Lattice, objective.template)
    free = template.constrain(np.stack([template.mobility(seen[None]) > 0 for seen in objective.seen]) * 1.0)
    unscale = np.sqrt(len(free) - 1)  # Eq. 9 is the derivative with respect to A, which carries 1/√(S − 1)

    def move(displacement: Floats, now: Evaluation) -> Floats:
        shapes, gradient = now.residuals + now.mean, now.shape_gradient * unscale
        return _step(displacement, shapes, gradient, free, lattice.neighbours, lattice.spacing)

    return iterate(objective, start, history, master, move, HALVINGS)
