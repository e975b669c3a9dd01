"""The errors of scanning and tracing, as random fields that move a boundary."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, unit

ORDINARY_NOISE, ORDINARY_SHARED_ERROR = 0.12, 0.077
"""mm. With five tracings these give Chen and Chiu's (2016) rescans: half of all point changes within
±0.1 mm, and 15 % of the wall flagged by the published test."""
SHARED_LENGTH = 4.0
"""mm over which the shared error is alike. Tracing error is as smooth along the artery, less so across."""
ACROSS = 0.75
WITHIN_SLICE = 0.5
"""mm along the artery: less than any distance between slices."""
TAIL_FREEDOM = 3
PLAIN_WALL, FULL_PLAQUE = 1.0, 2.5
"""mm of wall between which the extra error over plaque sets in."""


@dataclass(frozen=True, kw_only=True)
class ErrorForm:
    """What the errors are like, whatever their size."""

    length: float = SHARED_LENGTH  # mm at which the correlation has fallen to 0.6
    heavy_tails: bool = False  # the fields are sums of bumps with Student's t heights
    side_walls: float = 1.0  # times larger where the wall is parallel to an ultrasound beam along y
    plaque: float = 1.0  # times larger over thick plaque

    def shared(self, rng: np.random.Generator, axes: list[Floats]) -> Floats:
        """Unit variance on a grid (z, y, x): the error of the image, which every tracing of it follows."""
        return smooth_noise(rng, axes, (self.length,) * 3, self.heavy_tails)

    def tracing(self, rng: np.random.Generator, axes: list[Floats]) -> Floats:
        """Unit variance: half drifts slowly along the artery, half is new on every slice."""
        across = ACROSS * self.length
        drift, jitter = (
            smooth_noise(rng, axes, (along, across, across), self.heavy_tails)
            for along in (self.length, WITHIN_SLICE)
        )
        return (drift + jitter) * 0.5**0.5

    def unevenness(self, wall: Floats, lumen: Floats) -> Floats | float:
        """The factor on every error, from the signed distances (z, y, x) to the two boundaries."""
        if self.side_walls == self.plaque == 1:
            return 1.0
        down, across = np.gradient(wall, axis=(1, 2))
        sideways = across**2 / (across**2 + down**2 + 1e-12)
        thick = np.clip((lumen - wall - PLAIN_WALL) / (FULL_PLAQUE - PLAIN_WALL), 0, 1)
        return (1 + (self.side_walls - 1) * sideways) * (1 + (self.plaque - 1) * thick)


def smooth_noise(
    rng: np.random.Generator, axes: list[Floats], widths: tuple[float, ...], heavy_tails: bool = False
) -> Floats:
    """A field of unit variance on a grid (z, y, x), smooth over `widths` mm along those axes."""
    kernels = []
    for axis, width in zip(axes, widths, strict=True):
        knots = np.arange(axis[0] - width, axis[-1] + 2 * width, width)
        kernels.append(unit(np.exp(-(((axis[:, None] - knots) / width) ** 2))).astype(np.float32))
    along, down, across = kernels
    shape = [k.shape[1] for k in kernels]
    if heavy_tails:
        heights = (rng.standard_t(TAIL_FREEDOM, shape) * np.sqrt(1 - 2 / TAIL_FREEDOM)).astype(np.float32)
    else:
        heights = rng.standard_normal(shape, np.float32)
    return down @ np.tensordot(along, heights, 1) @ across.T
