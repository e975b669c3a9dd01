"""A simulated left carotid at rest, as two tubes that coincide in the CCA and part above it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats

NARROWEST = 0.3
"""mm: the least radius that plaque leaves of a lumen."""


@dataclass(frozen=True)
class Plaque:
    """A Gaussian mound of wall. It narrows the lumen, or pushes the outer wall out, or some of each."""

    height: float  # mm
    z: float  # mm from the bifurcation
    angle: float  # radians from the ICA's outer side
    length: float  # standard deviation along the artery, mm
    width: float  # standard deviation round it, radians; inf for a concentric one
    outward: float = 0.0  # the share of its height that grows outward

    def __call__(self, z: Floats, cosine: Floats, sine: Floats) -> Floats:
        facing = cosine * float(np.cos(self.angle)) + sine * float(np.sin(self.angle))
        return self.height * np.exp((facing - 1) / self.width**2 - 0.5 * ((z - self.z) / self.length) ** 2)


@dataclass(frozen=True)
class ArteryShape:
    """Sizes are outer-wall diameters in mm, angles are radians. The wall divides at z = 0, ICA toward +x."""

    cca: float = 8.0
    sinus: float = 7.6
    ica: float = 5.3
    eca: float = 4.6
    ica_angle: float = 0.35
    eca_angle: float = 0.28
    curve: tuple[float, float] = (0.0, 0.0)  # mm by which the CCA strays in x and y, 15 mm down
    sway: float = 0.0  # mm by which the branches leave their plane in opposite ways, 10 mm up
    oval: tuple[float, float] = (0.0, 0.0)  # of the section: cos 2θ and sin 2θ parts of the radius
    intima: float = 0.7  # mm of wall where there is no plaque
    plaques: tuple[Plaque, ...] = ()

    @cached_property
    def _split(self) -> float:
        """Height, in the tubes' own coordinate, at which the wall divides."""
        x, z = np.meshgrid(np.arange(-6, 6, 0.05), np.arange(0, 30, 0.05))
        bare = replace(self, plaques=())
        ica, eca = (bare._tube(x, 0 * x, z, z, branch)[0] for branch in (1, -1))
        divide = _union(ica, eca, 1.0)[np.arange(len(z)), np.abs(ica - eca + 1e-3 * x).argmin(1)]
        return float(z[np.argmax(divide > 0), 0])

    def _tube(self, x: Floats, y: Floats, z: Floats, along: Floats, branch: int) -> tuple[Floats, Floats]:
        """Signed distances to the wall and lumen of the ICA's tube (branch 1) or the ECA's (-1)."""
        parted = 0.5 * (along + np.sqrt(along * along + 9))
        slope = branch * float(np.tan(self.ica_angle if branch > 0 else self.eca_angle))
        down = ((along - parted) / 15) ** 2
        dx = (x - slope * parted - self.curve[0] * down) / np.sqrt(
            1 + (slope * parted / (2 * parted - along)) ** 2
        )
        dy = y - self.curve[1] * down - branch * self.sway * (parted / 20) ** 2
        distance = np.sqrt(dx * dx + dy * dy) + 1e-9
        cosine, sine = dx / distance, dy / distance
        if branch > 0:
            size = (
                self.cca
                + (self.sinus - self.cca) * _step(along / 4)
                + (self.ica - self.sinus) * _step((along - 17) / 5)
            )
        else:
            size = self.cca + (self.eca - self.cca) * _step((along - 3) / 5)
        wall = size / 2 * (1 + self.oval[0] * (2 * cosine * cosine - 1) + self.oval[1] * 2 * sine * cosine)
        lumen = wall - self.intima
        reach = 1 if branch > 0 else 1 - _step((along - 2) / 3)  # plaque spares the ECA
        for plaque in self.plaques:
            mound = plaque(z, cosine, sine) * reach
            wall, lumen = wall + plaque.outward * mound, lumen - (1 - plaque.outward) * mound
        return distance - wall, distance - np.maximum(lumen, NARROWEST)

    def fields(self, points: Floats) -> tuple[Floats, Floats]:
        """Approximate signed distances (...) of points (..., 3) to the wall and to the lumen."""
        x, y, z = (np.ascontiguousarray(points[..., d]) for d in range(3))
        ica, eca = (self._tube(x, y, z, z + self._split, branch) for branch in (1, -1))
        return _union(ica[0], eca[0], 1.0), _union(ica[1], eca[1], 1.0)


def _step(value: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(value)


def _union(first: Floats, second: Floats, blend: float) -> Floats:
    """The lesser of two signed distances, with the crease between them rounded."""
    return np.minimum(first, second) - np.maximum(blend - np.abs(first - second), 0) ** 2 / (4 * blend)


def random_artery(rng: np.random.Generator) -> ArteryShape:
    """Anatomy about the published means, with one to three plaques near the bulb, some of them stenotic."""

    def about(mean: float, sd: float) -> float:
        return float(mean + sd * np.clip(rng.standard_normal(), -2, 2))

    size, angle, share = about(1.05, 0.07), np.radians(max(about(42, 11), 28)), rng.uniform(0.4, 0.65)
    plaques = [
        Plaque(
            rng.uniform(0.8, 2.2),
            about(1, 3),
            about(0, 0.6),
            rng.uniform(3, 5),
            rng.uniform(0.7, 1.3),
            rng.uniform(0.2, 0.5),
        )
    ]
    plaques += [
        Plaque(
            rng.uniform(0.3, 1.1),
            about(-6, 4),
            rng.uniform(0, 2 * np.pi),
            rng.uniform(2, 4),
            rng.uniform(0.45, 0.8),
            rng.uniform(0.2, 0.5),
        )
        for _ in range(rng.integers(3))
    ]
    return ArteryShape(
        cca=size * about(8, 0.4),
        sinus=size * about(7.6, 0.5),
        ica=size * about(5.6, 0.3),
        eca=size * about(4.8, 0.3),
        ica_angle=float(angle * share),
        eca_angle=float(angle * (1 - share)),
        curve=(about(0, 0.6), about(0, 0.6)),
        sway=about(0, 0.6),
        oval=(about(0, 0.025), about(0, 0.025)),
        intima=about(0.75, 0.1),
        plaques=tuple(plaques),
    )
