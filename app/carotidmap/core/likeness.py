"""Whether two scans show the same organ at the same scale."""

from dataclasses import dataclass
from typing import Any, Protocol

from carotidmap.core.arrays import Floats


@dataclass(frozen=True)
class Likeness:
    """How a second scan differs from a first, beyond posture and real change."""

    scale: float  # its size over the first's
    misfit: float  # how unlike they are: from 1 up, they are not one organ at one scale
    shape_misfit: float  # the same, if any scale is allowed
    mirrored: bool  # it matches the first's mirror image, and not the first


class Signature(Protocol):
    """What identifies the organ in one scan. It must not depend on how a disease has progressed."""

    @property
    def implausible(self) -> str:
        """Why no such organ looks like this; empty if one may."""

    @property
    def vector(self) -> Floats:
        """A few numbers that are close for scans of one organ, to look for a match by. NaN is unknown."""

    def against(self, other: Any) -> Likeness:
        """How another signature of the same class differs from this one."""
