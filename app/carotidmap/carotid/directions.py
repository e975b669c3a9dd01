"""Which way a place on the wall faces in the patient, where the scan's file has the patient's axes."""

import numpy as np

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.tracing import Space

DIRECTIONS = (
    *("lateral", "posterolateral", "posterior", "posteromedial"),
    *("medial", "anteromedial", "anterior", "anterolateral"),
)
UPRIGHT = np.cos(np.radians(45))
"""A CCA that does not run this nearly toward the head shows that the file's axes are not the patient's."""


def facing(outward: Floats, pose: Floats, space: Space, side: str) -> str:
    """Such as "posteromedial", for a direction (3,) in the frame that `pose` takes the file's to.

    Empty unless the file states its axes, they fit a neck, and the artery's side is known.
    """
    if not space or side not in ("left", "right") or not np.isfinite(outward).all():
        return ""
    to_patient = np.linalg.inv(pose)[:3, :3] * ([[-1], [-1], [1]] if space == "RAS" else 1)
    if unit(to_patient[:, 2])[2] < UPRIGHT:
        return ""
    left, back, _ = to_patient @ outward
    turn = np.arctan2(back, left if side == "left" else -left) / (2 * np.pi)
    return DIRECTIONS[round(turn * len(DIRECTIONS)) % len(DIRECTIONS)]
