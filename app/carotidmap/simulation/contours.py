"""Simulated coupled contours, with their true correspondence (after Shi et al. 2007, section 3.1)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.tracing import Contours, Tracing

RADIUS, LEAST_THICKNESS = 100.0, 12.0  # mm
HEIGHT_SD = 1.5  # mm, of each bulge and each thickening
WAVE_HEIGHTS = (36, 10, 28, 20, 10, 14, 24)  # mm
POINTS = 280
TURN = 2 * np.pi


class Feature(NamedTuple):
    """A bell-shaped bulge of both contours, a thickening of the layer, or both."""

    place: float  # share of the way round
    slide: float  # SD of its place between shapes, radians
    width: float  # radians
    bulge: float  # mm
    thickening: float  # mm


FAMILIES = {
    "waves": [Feature(k / 7, 0.08, 0.2, 0, height) for k, height in enumerate(WAVE_HEIGHTS)],
    "still waves": [Feature(k / 7, 0, 0.2, 0, height) for k, height in enumerate(WAVE_HEIGHTS)],
    "alike waves": [Feature(k / 7, 0.08, 0.2, 0, 14 + 2 * k) for k in range(7)],
    "lobes": [Feature(k / 4, 0.12, 0.35, 12 + 5 * k, 10 + 3 * k) for k in range(4)],
    "sliding bump": [
        Feature(0.0, 0, 0.4, 30, 0),
        Feature(0.25, 0.2, 0.3, 0, 20),
        Feature(0.5, 0, 0.4, 15, 0),
        Feature(0.75, 0, 0.4, 20, 0),
    ],
}
"""The paper gives no formula. `waves` follows its description: a circle round a wavy line, whose 14 extremes
the landmarks can find. In `still waves` only the heights vary, so the initial map is already true. The
peaks of `alike waves` differ so little from their neighbours that the initial map can mistake them. The
outer contour of `lobes` shows every feature; that of `sliding bump` shows none of the one that moves."""


@dataclass(frozen=True, eq=False)
class CoupledContours:
    """One shape of a family. Both contours are star-shaped about the origin."""

    features: list[Feature]
    angles: Floats  # (K,) of the features, before the turn
    bulges: Floats  # (K,) mm
    thickenings: Floats  # (K,) mm
    turn: float
    scale: float

    def points(self, angles: Floats) -> Floats:
        """(2, n, 3) the outer and the inner contour at angles (n,) before the turn."""
        widths = np.array([feature.width for feature in self.features])
        bells = np.exp((np.cos(angles[:, None] - self.angles) - 1) / widths**2)
        outer = RADIUS + bells @ self.bulges
        radii = np.array([outer, outer - LEAST_THICKNESS - bells @ self.thickenings])
        turned = angles + self.turn
        return self.scale * radii[..., None] * np.c_[np.cos(turned), np.sin(turned), 0 * turned]

    def whole(self) -> Floats:
        """(2, n, 3) both contours, finely sampled."""
        return self.points(np.linspace(0, TURN, POINTS, endpoint=False))

    def tracing(self) -> Tracing:
        outer, inner = (Contours(contour, np.array([0, POINTS])) for contour in self.whole())
        return Tracing(outer, inner, file="simulated")

    @property
    def _shifts(self) -> Floats:
        return self.angles - [TURN * feature.place for feature in self.features]

    def true_places(self, points: Floats) -> Floats:
        """The angles (...) that points (..., 3) have on the family's mean shape.

        Features truly correspond, and what lies between them does so in proportion.
        """
        angles = np.arctan2(points[..., 1], points[..., 0]) - self.turn
        return angles - np.interp(angles, self.angles, self._shifts, period=TURN)

    def at_places(self, places: Floats) -> Floats:
        """(2, n, 3) the points of both contours that have some `true_places` (n,)."""
        return self.points(places + np.interp(places, self.angles - self._shifts, self._shifts, period=TURN))


def draw_contours(family: str, subjects: int, seed: int = 0) -> list[CoupledContours]:
    features = FAMILIES[family]
    place, slide, _, bulge, thickening = np.array(features).T

    def draw(random: np.random.Generator) -> CoupledContours:
        angles = random.normal(TURN * place, slide)
        thickenings = random.normal(thickening, np.where(thickening, HEIGHT_SD, 0))
        turn, scale = random.uniform(0, TURN), random.uniform(0.9, 1.1)
        bulges = random.normal(bulge, np.where(bulge, HEIGHT_SD, 0))
        return CoupledContours(features, angles, bulges, thickenings, turn, scale)

    return [draw(np.random.default_rng([seed, subject])) for subject in range(subjects)]
