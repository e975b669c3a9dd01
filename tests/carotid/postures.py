"""A simulated posture in which each vessel bends and twists along its own course, and keeps its length.

The simulator's own bend is a shear of the whole neck, which stretches a leaning ICA by a tenth 30 mm up.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import expit

from carotidmap.simulation.positioning import Position

CCA_JOINTS, BRANCH_JOINTS = (-8, -17, -25, -33), (9, 17, 25, 33)
CCA_TURN, BRANCH_TURN = np.radians(3), np.radians(2)
"""The SD about each axis, at each joint."""


@dataclass(frozen=True, eq=False)
class Jointed(Position):
    joints: tuple = ()  # each a centre, the way outward, a rotation vector, and the side (±x) or 0 for both

    def _undeform(self, points):
        points = super()._undeform(points)
        for centre, outward, turn, side in self.joints:
            share = expit((points - centre) @ outward / 2) * (expit(side * points[..., 0]) if side else 1)
            half = share[..., None] * turn / 2
            across = np.cross(half, points - centre)
            points = points + 2 * (across + np.cross(half, across)) / (1 + np.sum(half**2, -1, keepdims=True))
        return points


def jointed(truth, rng):
    """The same scene, with joints in place of its bend and twist."""
    artery, joints = truth.artery, []
    for z in CCA_JOINTS:
        centre = np.append(np.multiply(artery.curve, ((z + artery._split) / 15) ** 2), z)
        joints.append((centre, np.array([0, 0, -1.0]), rng.normal(0, CCA_TURN, 3), 0))
    for side, angle in ((1, artery.ica_angle), (-1, -artery.eca_angle)):
        outward = np.array([np.sin(angle), 0, np.cos(angle)])
        for z in BRANCH_JOINTS:
            centre = np.array([np.tan(angle) * (z + artery._split), 0, z])
            joints.append((centre, outward, rng.normal(0, BRANCH_TURN, 3), side))
    straight = replace(truth.position, bend=np.zeros(2), twist=0.0)
    parts = {field.name: getattr(straight, field.name) for field in fields(straight)}
    return replace(truth, position=Jointed(**parts, joints=tuple(joints)))
