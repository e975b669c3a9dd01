"""How high a score must be to be significant, after a search of a whole surface with an uncertain SE."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats

_DEVIATES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_SCORES = np.geomspace(1.5, 30, 40)


@dataclass(frozen=True)
class Search:
    """A smooth field of normal scores, each divided by one SE whose logarithm is itself normal."""

    looks: float  # how many independent places the search amounts to; 0 for one place
    doubt: float  # the SD of the SE's logarithm

    def p(self, score: Floats | float) -> Floats:
        """The chance of a score beyond ±`score` anywhere, by the expected Euler characteristic.

        It is accurate when small, and may exceed one.
        """
        z = np.abs(np.asarray(score))[..., None] * np.exp(self.doubt * _DEVIATES)
        chances = 2 * special.ndtr(-z) * (1 + self.looks * np.maximum(z, 2) ** 2 / 2)
        return chances @ _WEIGHTS / _WEIGHTS.sum()

    def critical(self, alpha: float) -> float:
        """The score at which `p` falls to `alpha`."""
        return float(np.interp(-np.log(alpha), -np.log(self.p(_SCORES) + 1e-300), _SCORES))
