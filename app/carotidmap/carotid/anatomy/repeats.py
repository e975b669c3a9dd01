"""Repeated tracings of one scan, each checked on its own and against the others."""

import numpy as np

from carotidmap.carotid.anatomy.checks import crossing_fault
from carotidmap.carotid.scan import CarotidScan, Stack
from carotidmap.core.arrays import Floats

APART = 0.9
"""mm. Two readers of one image differ by less than this over most of its length."""
APART_FACTOR = 2.2
"""A faulty tracing is also this many times further from the others than they are from each other."""
PAIR_APART = 1.4
"""mm, for two tracings alone, where nothing tells how hard the image was to read."""
MOST_SLICES = 80
"""Percentile over slices at which distances are judged, so that a disputed plaque does not count."""


def faulty_repeats(scan: CarotidScan, plaque_only: bool) -> dict[int, str]:
    """The tracings (counted from 0) that must not be averaged in, each with the reason."""
    count = len(scan.tracings)
    faults = {r: fault for r in range(count) if not plaque_only and (fault := crossing_fault(scan, r + 1))}
    sound = [r for r in range(count) if r not in faults]
    if len(sound) < 2:
        return faults
    for name, stack in (("wall", scan.wall), ("lumen", scan.lumen)):
        if stack is None:
            continue
        distances = _distances(stack, sound)
        for place, repeat in enumerate(sound):
            others = np.delete(np.arange(len(sound)), place)
            own = np.sort(distances[place, others])[(len(others) - 1) // 2]
            among = distances[np.ix_(others, others)][np.triu_indices(len(others), 1)]
            if own > max(APART, APART_FACTOR * among.min() if len(among) else PAIR_APART):
                faults.setdefault(
                    repeat,
                    f"its {name} lies {own:.1f} mm from the other tracings'; "
                    "is it of another artery or scan, or displaced?",
                )
    return faults


def _distances(stack: Stack, repeats: list[int]) -> Floats:
    """(R, R) mm between tracings: the root-mean-square distance between their rings."""
    index = stack.index[np.add(repeats, 1)]
    rings = np.where(index[..., None, None] >= 0, stack.rings[:, ::8][index], np.nan)
    gaps = np.sqrt(np.sum((rings[:, None] - rings) ** 2, -1).mean(-1))
    gaps = np.sort(gaps.reshape(len(repeats), len(repeats), -1), axis=2)  # slices that one lacks come last
    rank = np.maximum(np.isfinite(gaps).sum(2, keepdims=True) - 1, 0) * MOST_SLICES // 100
    return np.nan_to_num(np.take_along_axis(gaps, rank, 2)[..., 0])
