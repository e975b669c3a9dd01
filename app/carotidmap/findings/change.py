"""Change in one artery, and whether it exceeds what scanning and tracing again would give."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from carotidmap.core.arrays import Floats, Mask, extreme, known_mean, robust_sd
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.core.monitor import Monitor
from carotidmap.core.surface import THICKNESS
from carotidmap.core.text import first_few
from carotidmap.findings.quantities import measure
from carotidmap.findings.selection import NO_MEASURE, measured, select, years_of
from carotidmap.statistics.pointwise import ALPHA, Estimate, combine, fdr_mask, weighted_mean
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.optimising import optimise

DEFAULT_RESCAN_SD = 0.3
"""mm: the error in a scan's thickness that all its tracings share. It covers 0.2 mm in each boundary."""
LEAST_TRACING_SD = 0.15
"""mm: the smallest allowance for tracing error in a scan that was traced once."""
NO_REPEATS = "The published tests need at least two tracings of each scan, to measure tracing error."


@dataclass(frozen=True, eq=False)
class SubjectChange:
    """Arrays are (N,), in `unit`. What is unavailable is NaN or False, and `notes` says why."""

    scans: tuple[int, ...]  # the places in `MappedStudy.keys` of the scans compared, earliest first
    unit: str
    change: Floats  # later minus earlier (Eq. 14), or the slope over time
    se: Floats  # from tracing and rescan error together
    p: Floats  # uncorrected, from `se`
    significant: Mask  # the default overlay: `p` under false-discovery-rate control
    detectable: Floats  # smallest detectable change at a place chosen beforehand: half the 95 % interval
    tracing_se: Floats  # from repeated tracings alone (Eq. 15)
    p_published: Floats  # uncorrected, from `tracing_se` (Eq. 16 and 17)
    beyond_tracing: Mask  # `p_published` under false-discovery-rate control; never called significant
    published: Mask  # `p_published` below 0.05
    rescan_sd: float
    error_model: str  # that SD, its source and any allowance for a single tracing, in words
    notes: tuple[str, ...]

    @property
    def largest(self) -> int | None:
        """The landmark of the largest change, either way."""
        return extreme(self.change)


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """One landmark of one artery at each of its V visits, earliest first."""

    visits: tuple[str, ...]
    years: Floats  # (V,) since the first visit; NaN without dates
    values: Floats  # (V,)
    margin: Floats  # (V,) half the 95 % interval, from tracing and rescan error


def rescan_sd(mapped: MappedStudy) -> tuple[float, str]:
    """The rescan SD in use, and where it comes from. A measure that is not a length has no default."""
    if mapped.settings.rescan_sd is not None:
        return mapped.settings.rescan_sd, "study setting"
    return (DEFAULT_RESCAN_SD, "cautious default") if measure(mapped).unit == "mm" else (np.nan, "not set")


def why_no_published(mapped: MappedStudy) -> str:
    """The reason that a scan has no standard error from tracing."""
    return (
        NO_REPEATS if mapped.settings.measure == THICKNESS else "The published tests are for thickness only."
    )


def _least_tracing_sd(mapped: MappedStudy) -> float:
    return LEAST_TRACING_SD if measure(mapped).unit == "mm" else 0.0


def _with_all_errors(mapped: MappedStudy, scans: Estimate) -> tuple[Estimate, float]:
    """The scans (V, N) with rescan error added, and the allowance made where tracing error is unknown.

    The allowance rises until it explains the robust spread of the artery's own change maps. A focal or
    a uniform change leaves that spread alone; any other widens it, which errs on the side of caution.
    """
    shared, allowance = rescan_sd(mapped)[0], np.nan
    once = np.isfinite(scans.value) & np.isnan(scans.se)
    if once.any():
        allowance = _least_tracing_sd(mapped)
        for earlier, later in pairwise(range(len(once))):
            step = (scans.value[later] - scans.value[earlier])[once[earlier] | once[later]]
            if len(step := step[np.isfinite(step)]):
                spread = robust_sd(step)
                allowance = float(np.sqrt(max(allowance**2, spread**2 / 2 - shared**2)))
    se, df = np.where(once, allowance, scans.se), np.where(once, np.inf, scans.df)
    return Estimate(scans.value, se, df).widened(shared), allowance


def subject_change(
    mapped: MappedStudy, artery: Artery, visits: tuple[str, str] | None = None, per_year: bool = False
) -> SubjectChange:
    """Change between two visits, by default the first and last; `per_year` fits a line through them all."""
    if artery not in mapped.study.arteries:
        raise InputError(f"the study has no {artery}; it has {first_few(list(mapped.study.arteries), 5)}")
    chosen = select(mapped, artery, visits or (), per_year)
    scans = measured(mapped, chosen.scans)
    weights = chosen.weights(np.isfinite(scans.value))
    cautious, allowance = _with_all_errors(mapped, scans)
    published, default = combine(scans, weights), combine(cautious, weights)
    (shared, source), unit = rescan_sd(mapped), measure(mapped).unit
    error_model = f"Rescan SD {shared:.2f} {unit} ({source})" if np.isfinite(shared) else "Rescan SD not set"
    if np.isfinite(allowance + shared):
        error_model += f"; {allowance:.2f} {unit} allowed for a single tracing"
    notes = []
    if mapped.settings.measure is None:
        notes.append(NO_MEASURE)
    elif chosen.reason:
        notes.append(f"No change can be shown: {artery} has {chosen.reason}.")
    elif np.isnan(default.value).all():
        notes.append("The visits have no part of the surface in common.")
    else:
        if np.isnan(shared):
            notes.append(f"Set the rescan SD, in the unit of {mapped.settings.measure}, to test its change.")
        if np.isnan(published.se).all():
            notes.append(why_no_published(mapped))
    return SubjectChange(
        scans=chosen.scans,
        unit=f"{unit} a year".strip() if per_year else unit,
        change=default.value,
        se=default.se,
        p=default.p,
        significant=fdr_mask(default.p),
        detectable=default.margin,
        tracing_se=published.se,
        p_published=published.p,
        beyond_tracing=fdr_mask(published.p),
        published=published.p < ALPHA,
        rescan_sd=shared,
        error_model=error_model,
        notes=tuple(notes),
    )


def time_course(mapped: MappedStudy, artery: Artery, landmark: int) -> TimeCourse:
    """The measure at one landmark over all of an artery's visits."""
    scans = mapped.study.arteries[artery]
    point = _with_all_errors(mapped, measured(mapped, scans))[0][:, landmark]
    visits = tuple(mapped.keys[i].visit for i in scans)
    return TimeCourse(visits, years_of(mapped, scans), point.value, point.margin)


def estimate_rescan_sd(mapped: MappedStudy) -> float:
    """The rescan SD of a study in which nothing truly changed between visits.

    Its square is half the mean squared change between consecutive visits, less the tracing variance.
    """
    excess = []
    for artery, scans in mapped.study.arteries.items():
        if artery not in mapped.layout.unconfirmed:
            for pair in pairwise(scans):
                both = measured(mapped, pair)
                tracing = np.where(np.isnan(both.se), _least_tracing_sd(mapped), both.se) ** 2
                squares = (both.value[1] - both.value[0]) ** 2 - tracing.sum(0)
                excess.append(weighted_mean(squares / 2, mapped.maps.areas[list(pair)].mean(0)))
    if not np.isfinite(excess).any():
        raise InputError("estimating the rescan SD needs an artery that was measured at two visits")
    return float(np.sqrt(np.maximum(known_mean(np.array(excess)), 0)))


def rescan_sd_from(rescans: Study | MappedStudy, like: MappedStudy, monitor: Monitor | None = None) -> float:
    """The rescan SD of another study. It is mapped as `like` is, so that its error is the same."""
    study, previous = (rescans.study, rescans) if isinstance(rescans, MappedStudy) else (rescans, None)
    if study.manifest.kind != (kind := like.study.manifest.kind):
        raise InputError(f"the rescans must be a {kind} study too", file=study.manifest.path)
    mapped = map_study(study, replace(like.settings, master=None), previous=previous, monitor=monitor)
    return estimate_rescan_sd(optimise(mapped, monitor))
