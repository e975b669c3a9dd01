"""How a simulated artery lies on the day of one scan."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, unit

TILT, ROLL = np.radians(4), np.radians(20)
BEND = 1.0 / 15**2
"""1 mm at 15 mm."""
TWIST = np.radians(0.7)
"""For each mm."""
RIPPLE = 0.15
"""mm in each direction, from plane waves 12 to 30 mm long."""
WAVES = 6


@dataclass(frozen=True, eq=False)
class Position:
    """A smooth deformation and a rigid motion, between the artery at rest and the scan's coordinates."""

    rotation: Floats  # (3, 3); reflects for a right artery
    shift: Floats  # (3,)
    bend: Floats  # (2,)
    twist: float
    hinge: float  # change of the ICA's angle, radians
    waves: Floats  # (3, WAVES) radians a mm
    phases: Floats  # (WAVES,)
    amplitudes: Floats  # (WAVES, 3)

    def _undeform(self, points: Floats) -> Floats:
        kind = points.dtype
        ripple = np.sin(points @ self.waves.astype(kind) + self.phases.astype(kind)) @ self.amplitudes.astype(
            kind
        )
        x, y, z = np.moveaxis(points - ripple, -1, 0)
        x, y = x - float(self.bend[0]) * z * z, y - float(self.bend[1]) * z * z
        cosine, sine = np.cos(self.twist * z), np.sin(self.twist * z)
        x, y = cosine * x + sine * y, cosine * y - sine * x
        if self.hinge:
            turn = self.hinge * (1 + np.tanh(z / 3)) * (1 + np.tanh(x / 2)) / 4
            x, z = np.cos(turn) * x - np.sin(turn) * z, np.cos(turn) * z + np.sin(turn) * x
        return np.stack([x, y, z], -1)

    def to_rest(self, points: Floats) -> Floats:
        """Where points (..., 3) of the scan are in the artery at rest."""
        return self._undeform((points - self.shift.astype(points.dtype)) @ self.rotation.astype(points.dtype))

    def to_scan(self, rest: Floats) -> Floats:
        """The inverse of `to_rest`."""
        points = rest
        for _ in range(60):
            points = points + 0.6 * (rest - self._undeform(points))
        return points @ self.rotation.T + self.shift


def _about(axis: int, angle: float) -> Floats:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.roll([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]], axis, (0, 1))


def random_position(
    rng: np.random.Generator, *, mirror: bool = False, amount: float = 1.0, hinge_sd: float = 0.0
) -> Position:
    """Tilt, roll, bend, twist and ripple, each normal with `amount` times the standard deviation above."""
    angles = amount * rng.standard_normal(3) * [ROLL, TILT, TILT]
    return Position(
        rotation=_about(1, angles[2])
        @ _about(0, angles[1])
        @ _about(2, angles[0])
        * [1, -1 if mirror else 1, 1],
        shift=rng.uniform(-5, 5, 3),
        bend=amount * BEND * rng.standard_normal(2),
        twist=float(amount * TWIST * rng.standard_normal()),
        hinge=float(hinge_sd * rng.standard_normal()),
        waves=unit(rng.standard_normal((WAVES, 3))).T * 2 * np.pi / rng.uniform(12, 30, WAVES),
        phases=rng.uniform(0, 2 * np.pi, WAVES),
        amplitudes=amount * RIPPLE * np.sqrt(2 / WAVES) * rng.standard_normal((WAVES, 3)),
    )
