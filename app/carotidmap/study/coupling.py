"""A layer landmarked as coupled surfaces, and each surface on its own for comparison (Shi et al. 2007)."""

from dataclasses import dataclass, replace

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.core.surface import MappedSurface
from carotidmap.correspondence.quality import Quality, model_quality
from carotidmap.study.model import MappedStudy
from carotidmap.study.optimising import optimise, with_displacement


@dataclass(frozen=True, eq=False)
class Landmarking:
    """Landmarks on both surfaces of S scans, in each scan's standard frame."""

    outer: Floats  # (S, N, 3) mm
    inner: Floats  # (S, N, 3) mm
    seconds: float  # of optimisation
    people: tuple[str, ...]  # (S,) whose each scan is

    def quality(self, samples: int = 10_000) -> dict[str, Quality]:
        """Of one model of both surfaces, and of a model of each."""
        shapes = {
            "both": np.concatenate([self.outer, self.inner], 1),
            "outer": self.outer,
            "inner": self.inner,
        }
        return {name: model_quality(some, samples, people=self.people) for name, some in shapes.items()}


def coupled(mapped: MappedStudy) -> Landmarking:
    """The landmarks that a study has: on its master surface, and across the thickness from there."""
    _require_two_surfaces(mapped)
    return _ordered(mapped, mapped.maps.shapes, mapped.maps.inner, mapped.seconds["optimize"])


def separate(mapped: MappedStudy, monitor: Monitor | None = None) -> Landmarking:
    """Optimise each surface with its own warps and no thickness term, by the study's method.

    Both start from the study's initial landmarks, so that the coupling is the only difference.
    """
    _require_two_surfaces(mapped)
    found, layout = mapped.correspondence, mapped.layout
    still = mapped.settings.method == "arc-length" or len(mapped.study.arteries) < 2
    start = replace(
        mapped,
        settings=replace(mapped.settings, thickness_weight=0.0),
        correspondence=Correspondence(0 * found.displacement, np.zeros((0, 3)), np.zeros(0), "", still),
        seconds={"optimize": 0.0},
    )
    master, other = (
        optimise(with_displacement(replace(start, layout=each), start.correspondence.displacement), monitor)
        for each in (layout, replace(layout, surfaces=tuple(map(_far_side, layout.surfaces))))
    )
    seconds = master.seconds["optimize"] + other.seconds["optimize"]
    return _ordered(mapped, master.maps.shapes, other.maps.shapes, seconds)


def _far_side(surface: MappedSurface) -> MappedSurface:
    """The other surface on the same chart; it is not covered where thickness is undefined."""
    assert surface.inner is not None
    known = np.isfinite(surface.inner)
    return MappedSurface(
        np.where(known, surface.inner, surface.position), surface.covered & known.all(2), surface.pose
    )


def _ordered(mapped: MappedStudy, master: Floats, other: Floats, seconds: float) -> Landmarking:
    outer, inner = (master, other) if mapped.settings.master_surface == "outer" else (other, master)
    return Landmarking(outer, inner, seconds, tuple(key.subject for key in mapped.keys))


def _require_two_surfaces(mapped: MappedStudy) -> None:
    if not mapped.kind.coupled_surfaces or not mapped.layout.thickness:
        raise InputError("coupled and separate landmarks need a layer study with `outer` and `inner`")
