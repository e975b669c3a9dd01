"""Which way the parts of a layer face in the patient, where the scans' files have the patient's axes."""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.tracing import Space

Compass = tuple[tuple[float, ...], ...]
"""The patient's left, back and top as directions of the standard frame. One that is not known is zero."""
ENDS = (("left", "right"), ("posterior", "anterior"), ("superior", "inferior"))
AGREEMENT = np.cos(np.radians(40))
"""Every scan's axis must lie this near their mean. Mirrored sides, for one, disagree on left and right."""
NOTABLE = np.sin(np.radians(22.5))
"""A direction is named after the axes along which it has at least this much."""


def compass_of(poses: Sequence[Floats], spaces: Sequence[Space]) -> Compass:
    """From each scan's pose (4, 4) and the space that its file states. Empty if nothing is known."""
    stated = [
        pose[:3, :3].T * ([[-1], [-1], [1]] if space == "RAS" else 1)
        for pose, space in zip(poses, spaces, strict=True)
        if space
    ]
    if not stated:
        return ()
    axes = unit(np.mean(stated, 0))
    agreed = (np.sum(stated * axes, 2) > AGREEMENT).all(0)
    return tuple(map(tuple, np.where(agreed[:, None], axes, 0).round(2).tolist())) if agreed.any() else ()


def directions(compass: Compass) -> dict[str, Floats]:
    """By name, each known direction (3,)."""
    return {
        name.capitalize(): sign * np.array(axis)
        for axis, names in zip(compass, ENDS, strict=False)
        for sign, name in zip((1, -1), names, strict=True)
        if any(axis)
    }


def facing(compass: Compass, outward: Floats) -> str:
    """Such as "left anterior", for a unit vector of the standard frame. It may be empty."""
    return " ".join(name.lower() for name, axis in directions(compass).items() if axis @ outward > NOTABLE)
