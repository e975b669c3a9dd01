"""From each repeat's sorted sections to one stack of rings on common heights, with their mean."""

from collections.abc import Sequence

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.rings import mean_ring, to_rings
from carotidmap.carotid.scan import MAIN, RING_POINTS, SIDE, Stack
from carotidmap.carotid.signed_distance import MAX_GAP
from carotidmap.core.arrays import Floats, Ints, Mask, kernel
from carotidmap.core.motions import transform

SAME_HEIGHT = 0.1
"""mm. Sections within this of each other were traced on one slice."""


def common_heights(forks: Sequence[Fork]) -> Floats:
    """The heights of all slices on which anything was traced."""
    heights = np.sort(
        np.concatenate([f.sections.centres[np.concatenate([f.trunk, *f.arms]), 2] for f in forks])
    )
    starts = [0]
    while (start := int(np.searchsorted(heights, heights[starts[-1]] + 2 * SAME_HEIGHT))) < len(heights):
        starts.append(start)
    return np.add.reduceat(heights, starts) / np.diff([*starts, len(heights)])


@kernel
def _level(rings: Floats, heights: Floats) -> tuple[Floats, Mask]:
    """Cut a tube of rising 3D rings (C, K, 3) at `heights`: (L, K, 2), and which cuts are whole.

    A ring that lies on a slice passes unchanged. Skipped slices, and contours that were traced on
    other or tilted planes, are interpolated along the tube.
    """
    out, whole = np.zeros((len(heights), RING_POINTS, 2)), np.ones(len(heights), np.bool_)
    for k in range(RING_POINTS):
        c = 0
        for level in range(len(heights)):
            while c < len(rings) - 1 and rings[c + 1, k, 2] <= heights[level] + 1e-4:
                c += 1
            above = min(c + 1, len(rings) - 1)
            rise, gap = heights[level] - rings[c, k, 2], rings[above, k, 2] - rings[c, k, 2]
            if abs(rise) > SAME_HEIGHT and (rise < 0 or above == c or gap > MAX_GAP):
                whole[level] = False
            t = rise / gap if 1e-4 < rise < gap <= MAX_GAP else 0.0
            for d in range(2):
                out[level, k, d] = (1 - t) * rings[c, k, d] + t * rings[above, k, d]
    return out, whole


def _tube(fork: Fork, points: Floats, chain: Ints, heights: Floats) -> tuple[Floats, Mask]:
    starts = fork.sections.starts
    traced = to_rings(points, np.column_stack([starts[chain], starts[chain + 1]]))
    rings, whole = _level(traced, heights)
    return rings[whole], whole


def build_stack(forks: Sequence[Fork], turn: Floats, heights: Floats) -> Stack:
    """Stack the repeats of one boundary; the first arm of each fork is the ICA.

    `turn` (4, 4) takes sections to the standard frame, in which `heights` are given. Repeats may
    disagree on where the boundary divides: the mean follows their median, and on each slice averages
    the repeats that agree with it.
    """
    index = np.full((1 + len(forks), len(heights), 2), -1)
    splits = np.array([fork.split for fork in forks]) + turn[2, 3]
    parts = [np.zeros((0, RING_POINTS, 2))]
    for repeat, fork in enumerate(forks, 1):
        points = transform(turn, fork.sections.points)
        for chain, place in ((fork.trunk[::-1], MAIN), (fork.arms[0], MAIN), (fork.arms[1], SIDE)):
            if len(chain):
                tube, whole = _tube(fork, points, chain, heights)
                index[repeat, whole, place] = sum(map(len, parts)) + np.arange(len(tube))
                parts.append(tube)
    rings = np.concatenate(parts).astype(np.float32)
    split = float(np.median(splits)) + 1e-3
    agreeing = (heights > splits[:, None]) == (heights > split)
    means: list[Floats] = []
    for level, place in np.argwhere((index[1:] >= 0).any(0)):
        numbers = index[1:, level, place]
        numbers = numbers[(numbers >= 0) & agreeing[:, level]]
        if len(numbers) == 1:
            index[0, level, place] = numbers[0]
        elif len(numbers):
            index[0, level, place] = len(rings) + len(means)
            means.append(mean_ring(rings[numbers]))
    return Stack(
        heights,
        np.concatenate([rings, np.reshape(means, (-1, RING_POINTS, 2))], dtype=np.float32),
        index,
        split,
    )
