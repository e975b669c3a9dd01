"""One artery's scans over time, and how they combine into a change, a rate or a value."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.manifest import Artery
from carotidmap.statistics.pointwise import Estimate, slope_weights
from carotidmap.study.model import MappedStudy

NO_MEASURE = "There is no thickness or other measure to analyse, only shape."


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of an artery's scans, earliest first; none, and the reason, if it lacks what was asked for."""

    scans: tuple[int, ...] = ()  # places in `MappedStudy.keys`
    years: Floats | None = None  # since the first of them, when a rate is wanted
    reason: str = ""

    def weights(self, known: Mask) -> Floats:
        """Weights on the scans (V, N) that give the rate, later minus earlier, or the one scan's value."""
        if self.years is not None:
            return slope_weights(self.years, known)
        return np.array([-1.0, 1.0][2 - len(self.scans) :]).reshape(-1, 1)

    def outcome(self, values: Floats) -> Floats:
        """(N,) from the scans' values (V, N)."""
        weights = self.weights(np.isfinite(values))
        return np.where(weights.any(0), np.where(weights != 0, weights * values, 0).sum(0), np.nan)


def years_of(mapped: MappedStudy, scans: tuple[int, ...]) -> Floats:
    """(V,) years since the first dated scan; NaN where there is no date."""
    dates = [mapped.study.records[mapped.keys[i]].date for i in scans]
    days = np.array([date.fromisoformat(text[:10]).toordinal() if text else np.nan for text in dates], float)
    return (days - np.fmin.reduce(days, initial=np.nan)) / 365.25


def select(mapped: MappedStudy, artery: Artery, visits: tuple[str, ...], per_year: bool) -> Selection:
    """The named visits in the artery's own order; if none, its first and last, or for a rate all."""
    own = {mapped.keys[i].visit: i for i in mapped.study.arteries.get(artery, ())}
    if missed := [visit for visit in visits if visit not in own]:
        return Selection(reason=f"no scan at {' or '.join(missed)}")
    scans = tuple(i for visit, i in own.items() if visit in visits or not visits)
    if len(scans) < 2 and len(visits) != 1:
        return Selection(reason="only one visit")
    if not per_year:
        return Selection(scans if visits else (scans[0], scans[-1]))
    years = years_of(mapped, scans)
    dated = np.isfinite(years)
    if len(set(years[dated])) < 2:
        return Selection(reason="no two visits with different dates")
    return Selection(tuple(np.array(scans)[dated].tolist()), years[dated])


def measured(mapped: MappedStudy, scans: tuple[int, ...]) -> Estimate:
    """(V, N) the study's measure, with the standard error that repeated tracings give it, if any."""
    maps, name, rows = mapped.maps, mapped.settings.measure, list(scans)
    unknown = np.full((len(rows), maps.areas.shape[1]), np.nan)
    values = maps.values[name][rows].astype(float) if name in maps.values else unknown
    if not mapped.measure.has_repeats or name is None:
        return Estimate(values, unknown, unknown)
    se, df = maps.thickness_se[rows].astype(float), maps.thickness_df[rows].astype(float)
    copies = ~(se > 1e-5).any(1)  # identical tracings say nothing of tracing error
    se[copies] = df[copies] = np.nan
    return Estimate(values, se, df)
