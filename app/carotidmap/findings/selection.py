"""One artery's scans over time, and how they combine into a change, a rate or a value."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.manifest import Artery
from carotidmap.findings.visit_times import DAYS_A_YEAR, planned_years
from carotidmap.statistics.pointwise import Estimate, slope_weights
from carotidmap.study.model import MappedStudy

NO_MEASURE = "There is no thickness or other measure to analyse, only shape."
SHORTEST_DAYS = 60
"""Between the visits of a yearly rate. Over less, the rate is the error of measurement many times over."""
NO_TIMES = "no dates, or visits named like M0 and M12"
TOO_CLOSE = f"visits under {SHORTEST_DAYS} days apart"


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of an artery's scans, earliest first; none, and the reason, if it lacks what was asked for."""

    scans: tuple[int, ...] = ()  # places in `MappedStudy.keys`
    years: Floats | None = None  # since the first of them, when a rate is wanted
    reason: str = ""

    def weights(self, known: Mask) -> Floats:
        """Weights on the scans (V, N) that give the rate, later minus earlier, or the one scan's value."""
        if self.years is not None:
            times = np.where(known, self.years[:, None], np.nan)
            return slope_weights(self.years, known & _long_enough(times))
        return np.array([-1.0, 1.0][2 - len(self.scans) :]).reshape(-1, 1)

    def outcome(self, values: Floats) -> Floats:
        """(N,) from the scans' values (V, N)."""
        weights = self.weights(np.isfinite(values))
        return np.where(weights.any(0), np.where(weights != 0, weights * values, 0).sum(0), np.nan)


def _long_enough(years: Floats) -> Mask:
    """Whether the known times (V, ...) span enough for a yearly rate."""
    return (np.fmax.reduce(years) - np.fmin.reduce(years)) * DAYS_A_YEAR > SHORTEST_DAYS - 0.5


def _times(mapped: MappedStudy, scans: tuple[int, ...]) -> Floats:
    records = [mapped.study.records[mapped.keys[i]] for i in scans]
    days = [date.fromisoformat(each.date[:10]).toordinal() if each.date else np.nan for each in records]
    years = np.array(days, float) / DAYS_A_YEAR
    planned = np.array([planned_years(each.key.visit) for each in records], float)
    if (
        np.isfinite(planned).sum() > np.isfinite(years).sum()
        and (np.diff(planned[np.isfinite(planned)]) > 0).all()
    ):
        years = planned
    return years - np.fmin.reduce(years, initial=np.nan)


def years_of(mapped: MappedStudy, scans: tuple[int, ...]) -> Floats:
    """(V,) years since the first scan, from the dates or else from names like M12.

    NaN where the time is unknown, and for visits so close together that they give no yearly rate.
    """
    years = _times(mapped, scans)
    return years if len(scans) < 2 or _long_enough(years) else np.full(len(scans), np.nan)


def select(mapped: MappedStudy, artery: Artery, visits: tuple[str, ...], per_year: bool) -> Selection:
    """The named visits in the artery's own order; if none, its first and last, or for a rate all."""
    if mapped.measure.incomparable:
        return Selection(reason=mapped.measure.incomparable)
    own = {mapped.keys[i].visit: i for i in mapped.study.arteries.get(artery, ())}
    if missed := [visit for visit in visits if visit not in own]:
        return Selection(reason=f"no scan at {' or '.join(missed)}")
    scans = tuple(i for visit, i in own.items() if visit in visits or not visits)
    if len(scans) < 2 and len(visits) != 1:
        return Selection(reason="only one visit")
    if not per_year:
        return Selection(scans if visits else (scans[0], scans[-1]))
    years = _times(mapped, scans)
    timed = np.isfinite(years)
    if not _long_enough(years):
        return Selection(reason=TOO_CLOSE if timed.sum() > 1 else NO_TIMES)
    return Selection(tuple(np.array(scans)[timed].tolist()), years[timed])


def follow_up(mapped: MappedStudy, artery: Artery, baseline: str) -> Selection:
    """An artery's scan at the baseline visit, and all its later ones."""
    if mapped.measure.incomparable:
        return Selection(reason=mapped.measure.incomparable)
    scans = mapped.study.arteries[artery]
    visits = [mapped.keys[i].visit for i in scans]
    if baseline not in visits:
        return Selection(reason=f"no scan at {baseline}")
    if baseline == visits[-1]:
        return Selection(reason=f"no scan after {baseline}")
    return Selection(scans[visits.index(baseline) :])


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


def shared_volumes(mapped: MappedStudy, scan: int) -> Floats:
    """(N,) mm³ of wall under each landmark of a scan, in the cells that all its artery's visits have whole.

    Otherwise the visit with a hole would lose the part-cells round its edge, and seem to have shrunk.
    """
    maps, visits = mapped.maps, list(mapped.study.arteries[mapped.keys[scan].artery])
    known: Mask = np.isfinite(maps.inner[visits].sum(2))
    shared = known[known.any(1)].all(0)
    return mapped.template.volumes(
        np.where(np.expand_dims(shared, 1), maps.shapes[scan], np.nan), maps.inner[scan]
    )
