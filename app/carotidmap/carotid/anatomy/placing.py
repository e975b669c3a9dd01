"""Where a scan's standard frame lies: its turn about the axis, and its origin."""

from collections.abc import Sequence

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.rings import crossing, nearest_all, point_at
from carotidmap.carotid.scan import MAIN, SIDE, Stack
from carotidmap.core.arrays import Floats, unit
from carotidmap.core.errors import InputError


def toward_ica(forks: Sequence[Fork]) -> Floats:
    """(2,) from the ECA to the ICA, just past the bifurcation."""

    def across(fork: Fork) -> Floats:
        count = min(2, *map(len, fork.arms))
        ica, eca = (fork.sections.centres[arm[:count], :2] for arm in fork.arms)
        return (ica - eca).mean(0)

    return np.mean([across(fork) for fork in forks], 0)


def standard_turn(direction: Floats, mirror: bool) -> Floats:
    """(4, 4) about z, so that x points along a direction (2,)."""
    x, y = unit(direction)
    turn = np.eye(4)
    turn[:2, :2] = [x, y], [y, -x] if mirror else [-y, x]
    return turn


def _either_side(stack: Stack, has_eca: bool) -> tuple[int, int]:
    """The last slice of the CCA, and the first of its branches."""
    present = stack.index[0] >= 0
    below = np.flatnonzero(present[:, MAIN] & (stack.heights < stack.split))
    above = np.flatnonzero((present.all(1) if has_eca else present[:, MAIN]) & (stack.heights > stack.split))
    if not len(below) or not len(above):
        raise InputError(f"too little of the {'ICA' if len(below) else 'CCA'} was traced all the way round")
    return below[-1], above[0]


def saddle(stack: Stack) -> Floats:
    """(3,) the bifurcation: where the line between the first ICA and ECA centres leaves the surface."""
    below, above = _either_side(stack, True)
    trunk, ica, eca = stack.rings[stack.index[0, [below, above, above], [MAIN, MAIN, SIDE]]]
    start, end = eca.mean(0, dtype=float), ica.mean(0, dtype=float)
    line = start + np.linspace(0, 1, 65)[:, None] * (end - start)
    from_ica, from_eca = (nearest_all(ring, line)[:, 0] for ring in (ica, eca))
    nearer_ica = np.maximum.accumulate(from_eca - from_ica)
    *point, clear = (np.interp(0, nearer_ica, column) for column in (*line.T, from_ica))
    depth = -nearest_all(trunk, np.array([point]))[0, 0]
    share = np.clip(depth / (depth + max(clear, 0)), 0.05, 0.95) if depth > 0 else 0.05
    first_branch = stack.heights[(stack.heights > stack.split) & (stack.index[0] >= 0).any(1)][0]
    return np.array(
        [*point, min((1 - share) * stack.heights[below] + share * stack.heights[above], first_branch - 0.02)]
    )


def inner_side(stack: Stack, height: float) -> Floats:
    """(3,) for a bifurcation with no ECA: the side of the ICA's first slice that would face one."""
    levels = np.flatnonzero(stack.index[0, :, MAIN] >= 0)
    level = levels[min(np.searchsorted(stack.heights[levels], height), len(levels) - 1)]
    ring = stack.rings[stack.index[0, level, MAIN]].astype(float)
    return np.append(point_at(ring, np.array([crossing(ring, 1, ring[:, 1].mean(), -1.0)]))[0], height)


def origin_of(stack: Stack, has_eca: bool) -> Floats:
    """(3,) the bifurcation."""
    _either_side(stack, has_eca)
    return saddle(stack) if has_eca else inner_side(stack, stack.split)
