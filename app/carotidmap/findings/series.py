"""One artery's maps over time, cut loose from the study so that a worker process can test them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Mask, dot, nanmean, unit
from carotidmap.core.measures import Measure
from carotidmap.core.template import Template
from carotidmap.findings.selection import years_of
from carotidmap.statistics.map_error import Covariate, Foreknown
from carotidmap.statistics.pointwise import slope_weights
from carotidmap.statistics.surface_modes import SurfaceModes
from carotidmap.study.kinds import Carry
from carotidmap.study.model import MappedStudy

LEAST_ERROR, LEAST_ERROR_MM = 0.11, 0.1
"""Posture and mapping may change a measure by this share of its usual value, however well two scans agree.
The floor of a length is at most these mm, since a thick layer or a wide lumen is traced no worse."""
FLOOR_RISE = 0.65
"""Over plaque, that floor is this times the place's value over the usual one."""
CHANCE_DISAGREEMENT = 1.2
"""Repeated tracings whose variance is under this many times the usual one say nothing of a place."""
MOSTLY_ZERO, SPARSE_ERROR = 0.3, 0.15
"""A measure that is zero over this share of the surface, such as calcification, shows too little of its
own error. That is then at least this share of its value where it is not zero."""
STEEP = 0.45
"""Of the measure's usual value, a pitch: the slope at which misregistration starts to matter."""
HEALTHY_PERCENTILE, THICKEST_HEALTHY, DIP_DISCOUNT = 20, 1.0, 0.6
"""A wall is seldom thinner than its own healthy parts, which are taken to be no thicker than these mm. Of the
change that comes from one visit's dipping below that level, this share is put down to the tracing."""


@dataclass(frozen=True, eq=False)
class Series:
    """V visits, earliest first. Each tuple holds views of the study's maps, so making one costs nothing."""

    template: Template
    measure: Measure
    years: Floats  # (V,) since the first visit; NaN without dates
    values: tuple[Floats, ...]  # each (N,)
    tracing_se: tuple[Floats, ...]  # each (N,); none for a measure without repeats
    areas: tuple[Floats, ...]  # each (N,)
    outer: tuple[Floats, ...]  # each (N, 3)
    inner: tuple[Floats, ...]  # each (N, 3)
    postures: tuple[Carry, ...] = ()  # `StudyKind.postures`, if the measure is thickness
    modes: SurfaceModes | None = None  # those of its `ChangeMap`, if they have been worked out already

    @classmethod
    def of(cls, mapped: MappedStudy, scans: tuple[int, ...]) -> "Series":
        maps, measure = mapped.maps, mapped.measure
        arrays = (maps.values[measure.name], maps.thickness_se, maps.areas, maps.shapes, maps.inner)
        values, se, areas, outer, inner = (tuple(array[i] for i in scans) for array in arrays)
        se = se if measure.has_repeats else ()
        return cls(mapped.template, measure, years_of(mapped, scans), values, se, areas, outer, inner)

    @property
    def shared(self) -> Mask:
        """(N,) the landmarks that were measured at both the first visit and the last."""
        return np.isfinite(self.values[-1] - self.values[0]) & (np.minimum(self.areas[0], self.areas[-1]) > 0)

    @property
    def times(self) -> Floats:
        """(V,) from 0 to 1: by date if every visit has one, else evenly."""
        if np.isfinite(self.years).all() and self.years[-1] > self.years[0]:
            return (self.years - self.years[0]) / (self.years[-1] - self.years[0])
        return np.linspace(0, 1, len(self.values))

    @property
    def mean_areas(self) -> Floats:
        """(N,) mm²."""
        return (self.areas[0].astype(float) + self.areas[-1]) / 2

    def mean_change(self) -> float:
        """The last visit's mean minus the first's, each as `biomarkers` gives it: where all visits reach."""
        at = np.isfinite(self.values).all(0) & (np.min(self.areas, 0) > 0)
        if not at.any():
            return np.nan
        first, last = (
            np.average(self.values[v][at], weights=self.areas[v][at].astype(float)) for v in (0, -1)
        )
        return float(last - first)


class ChangeMap:
    """A series on the M landmarks that its first and last visits share, and on cells over those."""

    def __init__(self, series: Series) -> None:
        self.series, self.at = series, series.shared
        self.values = np.array([each[self.at] for each in series.values], float)  # (V, M)
        self.areas = series.mean_areas[self.at]
        self.shape = (series.outer[0] + series.outer[-1]) / 2
        self.modes = series.modes or SurfaceModes.of(self.shape[self.at], self.areas)
        self.weights = slope_weights(series.times, np.isfinite(self.values))  # (V, M)
        self.trend = np.nansum(self.weights * self.values, 0)  # what a straight line gains over the span

    def spread(self, values: Floats) -> Floats:
        """(N,) float32 from values (M,)."""
        everywhere = np.full(len(self.at), np.nan, np.float32)
        everywhere[self.at] = values
        return everywhere

    @cached_property
    def level(self) -> float:
        """The measure's usual size where it is not zero."""
        sizes = np.abs(self.values[[0, -1]])
        return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    @cached_property
    def _visits(self) -> list[Floats]:
        """The first and the last on the cells, over `level`."""
        return [self.modes.to_cells(each) / self.level for each in self.values[[0, -1]]]

    @cached_property
    def _thickness(self) -> Floats:
        """(n,) at least one. Of the lesser visit, here and below, so that no change raises its own bar."""
        return np.maximum(np.min([self.modes.smoothed(np.abs(each), 1) for each in self._visits], 0), 1)

    @cached_property
    def _normals(self) -> Floats:
        return unit(self._on_cells(np.nan_to_num(self.series.template.normals(self.shape))))

    def _on_cells(self, vectors: Floats) -> Floats:
        return np.column_stack([self.modes.to_cells(each) for each in vectors[self.at].T])

    @cached_property
    def foreknown(self) -> Foreknown:
        """What the scans say of the error before their difference is looked at."""
        modes = self.modes
        smooth = [modes.smoothed(each, 0.5) for each in self._visits]
        slopes = np.min([modes.smoothed(each**2, 1) - modes.smoothed(each, 1) ** 2 for each in smooth], 0)
        visits_missed = np.log(modes.to_cells(np.sum(self.weights**2, 0)))
        covariates = [
            Covariate(np.log(self._thickness), effect=0.15, doubt=0.3),
            Covariate(np.log1p(np.maximum(slopes, 0) / STEEP**2), effect=0.1, doubt=0.2),
            Covariate(visits_missed, effect=1.0, doubt=0.01),
        ]
        tracing = nanmean(np.reshape(self.series.tracing_se, (-1, len(self.at)))[:, self.at] ** 2)
        if np.isfinite(tracing).any() and (usual := np.nanmedian(tracing)) > 0:
            local = modes.smoothed(modes.to_cells(np.nan_to_num(tracing / usual, nan=1)), 1.3)
            disagreement = np.log(np.maximum((1 + local) / (1 + CHANCE_DISAGREEMENT), 1))
            covariates.append(Covariate(disagreement, effect=1.0, doubt=0.3))
        # Error may depend on the wall's angle to a beam or to the slices, whose direction is not known.
        for i, j in zip(*np.triu_indices(3), strict=True):
            product = self._normals[:, i] * self._normals[:, j] * (1 if i == j else 2**0.5)
            covariates.append(Covariate(product, effect=0.0, doubt=0.6))
        sparse = np.mean(np.abs(self.values[[0, -1]]).max(0) < 0.1 * self.level) > MOSTLY_ZERO
        least = self.level * (SPARSE_ERROR if sparse else LEAST_ERROR)
        if self.series.measure.unit == "mm" and not sparse:
            least = min(least, LEAST_ERROR_MM)
        return Foreknown(covariates, least, FLOOR_RISE * self._thickness)

    def credit(self) -> Floats:
        """(n,) the share of each cell's change that counts, in a wall that only plaque makes uneven."""
        modes, trend, lift = self.modes, 0.0, 0.0
        for values, weights in zip(self.values, self.weights, strict=True):
            filled = np.where(np.isfinite(values), values, self.values[0])
            smooth, weight = modes.smoothed(modes.to_cells(filled), 0.5), modes.to_cells(weights)
            trend += weight * smooth
            healthy = min(np.percentile(smooth, HEALTHY_PERCENTILE), THICKEST_HEALTHY)
            lift += weight * np.maximum(healthy - smooth, 0)
        return 1 - DIP_DISCOUNT * np.clip(-lift * np.sign(trend) / np.maximum(np.abs(trend), 1e-9), 0, 1)

    def displacement(self) -> Floats | None:
        """(n,) how far the two boundaries together moved outward once posture is undone; None if unknown.

        The boundaries err separately, so its error is independent of the error in thickness. A wall that
        grows only inward, or only outward, shows in it as plainly as in thickness.
        """
        series = self.series
        if not series.postures:
            return None
        first, last = (series.postures[v](self._on_cells(series.outer[v])) for v in (0, -1))
        return 2 * dot(last - first, self._normals) - self.modes.to_cells(self.values[-1] - self.values[0])
