"""Where a scan's standard frame lies: its turn about the axis, and its origin."""

from collections.abc import Sequence

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.rings import crossing, nearest_all, point_at
from carotidmap.carotid.scan import MAIN, SIDE, Stack
from carotidmap.core.arrays import Floats, Ints, unit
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


def _ends_at_split(stack: Stack, has_eca: bool) -> Ints:
    """The last slice of the CCA, and the first of each branch."""
    present, above = stack.index[0] >= 0, stack.heights > stack.split
    parts = {"CCA": present[:, MAIN] & ~above, "ICA": present[:, MAIN] & above}
    if has_eca:
        parts["ECA"] = present[:, SIDE] & above
    for name, levels in parts.items():
        if not levels.any():
            raise InputError(f"too little of the {name} was traced all the way round")
    return np.array([np.flatnonzero(levels)[-1 if name == "CCA" else 0] for name, levels in parts.items()])


def saddle(stack: Stack) -> Floats:
    """(3,) the bifurcation: where the line between the first ICA and ECA centres leaves the surface."""
    levels = _ends_at_split(stack, True)
    trunk, ica, eca = stack.rings[stack.index[0, levels, [MAIN, MAIN, SIDE]]]
    start, end = eca.mean(0, dtype=float), ica.mean(0, dtype=float)
    line = start + np.linspace(0, 1, 65)[:, None] * (end - start)
    from_ica, from_eca = (nearest_all(ring, line)[:, 0] for ring in (ica, eca))
    nearer_ica = np.maximum.accumulate(from_eca - from_ica)
    *point, clear = (np.interp(0, nearer_ica, column) for column in (*line.T, from_ica))
    depth = -nearest_all(trunk, np.array([point]))[0, 0]
    share = np.clip(depth / (depth + max(clear, 0)), 0.05, 0.95) if depth > 0 else 0.05
    return np.array(
        [*point, (1 - share) * stack.heights[levels[0]] + share * stack.heights[levels[1:].min()]]
    )


def inner_side(stack: Stack, height: float) -> Floats:
    """(3,) for a bifurcation with no ECA: the side of the ICA's first slice that would face one."""
    levels = np.flatnonzero(stack.index[0, :, MAIN] >= 0)
    level = levels[min(int(np.searchsorted(stack.heights[levels], height)), len(levels) - 1)]
    ring = stack.rings[stack.index[0, level, MAIN]].astype(float)
    return np.append(point_at(ring, np.array([crossing(ring, 1, ring[:, 1].mean(), -1.0)]))[0], height)


def origin_of(stack: Stack, has_eca: bool) -> Floats:
    """(3,) the bifurcation."""
    _ends_at_split(stack, has_eca)
    return saddle(stack) if has_eca else inner_side(stack, stack.split)
