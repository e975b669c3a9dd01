"""Gradient descent with Gaussian-kernel warps, as published for layers (Shi et al. 2007, section 2.2)."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from carotidmap.core.arrays import Floats
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.monitor import Monitor
from carotidmap.core.template import Template
from carotidmap.correspondence.history import STOPPED, History
from carotidmap.correspondence.objective import Evaluation, Objective
from carotidmap.correspondence.published import iterate

WIDTHS = (0.5, 0.25, 0.125)
"""Standard deviations of the kernels, on a domain of unit radius. The paper gives none."""
REACH = 3.0  # a kernel ends at this many standard deviations
STEPS = tuple(0.1 / 2**k for k in range(7))  # of the width


def gaussian_kernels(template: Template, width: float) -> sparse.csr_array:
    """(C, N) weights of kernels about one `width` apart, falling with distance from each one's centre."""
    places = template.flat if template.points.shape[1] == 1 else template.points
    tree, free, centres = KDTree(places), np.ones(len(places), bool), []
    while free.any():
        centres.append(free.argmax())
        free[tree.query_ball_point(places[centres[-1]], width)] = False
    pairs = KDTree(places[centres]).sparse_distance_matrix(tree, REACH * width, output_type="ndarray")
    weights = np.exp(-((pairs["v"] / width) ** 2) / 2) - np.exp(-(REACH**2) / 2)
    return sparse.csr_array((weights, (pairs["i"], pairs["j"])), shape=(len(centres), len(places)))


def descend(
    objective: Objective,
    start: Correspondence,
    *,
    master: int | None = None,
    max_iterations: int,
    tolerance: float,
    monitor: Monitor,
) -> Correspondence:
    """Gradient descent from wide kernels to narrow ones, going on from `start`.

    Whenever an iteration gains less than the tolerance the step is halved; after the last of `STEPS`,
    the next width begins.
    """
    history = History(start, monitor, max_iterations, tolerance)
    for width in WIDTHS:
        kernels = gaussian_kernels(objective.template, width)
        for step in STEPS:
            history.reason = ""
            start = iterate(
                objective, start, history, master, partial(_move, objective.template, kernels, step * width)
            )
            if history.reason == STOPPED or history.iteration >= max_iterations:
                return start
    return start


def _move(
    template: Template, kernels: sparse.csr_array, longest: float, now: Floats, evaluation: Evaluation
) -> Floats:
    """Each kernel moves down the gradient under it (Eq. 3 and 4), and its landmarks follow by weight.

    Each map's field is scaled so that its largest step is `longest`.
    """
    columns = template.constrain(evaluation.gradient).transpose(1, 0, 2)
    field = (kernels.T @ (kernels @ columns.reshape(len(columns), -1))).reshape(columns.shape)
    field = template.constrain(field.transpose(1, 0, 2))
    largest = np.linalg.norm(field, axis=2).max(1)
    return now - field * (longest / np.maximum(largest, 1e-12))[:, None, None]
