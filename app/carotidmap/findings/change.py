"""Change in one artery: as measured, with the noise taken out, and by the published tests."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from carotidmap.core.arrays import Floats, Mask, extreme
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.core.text import first_few
from carotidmap.findings.artery_result import ArteryResult, blank_result
from carotidmap.findings.results import result_for
from carotidmap.findings.selection import measured, select, years_of
from carotidmap.statistics.pointwise import ALPHA, Estimate, combine, fdr_mask
from carotidmap.study.model import MappedStudy

NO_REPEATS = "The published tests need at least two tracings of each scan, to measure tracing error."


@dataclass(frozen=True, eq=False, kw_only=True)
class SubjectChange(ArteryResult):
    """An artery's result, with what its maps give directly. Arrays are (N,), and NaN where it is withheld."""

    change: Floats  # as measured: later minus earlier (Eq. 14), or the slope over time
    tracing_se: Floats  # from repeated tracings alone (Eq. 15)
    tracing_df: Floats
    rescan_sd: float  # the study's setting; NaN if there is none

    @cached_property
    def p(self) -> Floats:
        """Of the measured change against `se`, uncorrected."""
        return Estimate(self.change, self.se, self.df).p

    @cached_property
    def p_published(self) -> Floats:
        """Uncorrected, from `tracing_se` (Eq. 16 and 17)."""
        return Estimate(self.change, self.tracing_se, self.tracing_df).p

    @cached_property
    def beyond_tracing(self) -> Mask:
        """`p_published` under false-discovery-rate control; never called significant."""
        return fdr_mask(self.p_published)

    @property
    def published(self) -> Mask:
        """`p_published` below 0.05."""
        return self.p_published < ALPHA

    @property
    def largest(self) -> int | None:
        """The landmark of the largest significant focal change, either way."""
        if self.focal:
            return self.focal[0].landmark
        return (
            None if self.diffuse_significant else extreme(np.where(self.significant, self.estimate, np.nan))
        )


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """One landmark of one artery at each of its V visits, earliest first."""

    visits: tuple[str, ...]
    years: Floats  # (V,) since the first visit; NaN without dates
    values: Floats  # (V,)
    margin: Floats  # (V,) half the 95 % interval


def why_no_published(mapped: MappedStudy) -> str:
    """The reason that a scan has no standard error from tracing."""
    return NO_REPEATS if mapped.measure.has_repeats else "The published tests are for thickness only."


def subject_change(
    mapped: MappedStudy, artery: Artery, visits: tuple[str, str] | None = None, per_year: bool = False
) -> SubjectChange:
    """The change in one artery, with its verdict, estimate and plaques.

    Args:
        mapped: An analysis, whose stored result is read, or a mapped study.
        artery: Its subject and side.
        visits: The two visits to compare, by default the first and last. Those between them count too.
        per_year: Give every change as a rate, from a line through the visits that have dates.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.subject_change(result, result.keys[0].artery).verdict
        'no change found'
    """
    if artery not in mapped.study.arteries:
        raise InputError(f"the study has no {artery}; it has {first_few(list(mapped.study.arteries), 5)}")
    own, chosen = mapped.study.arteries[artery], select(mapped, artery, visits or (), per_year)
    if chosen.scans:
        between = own[own.index(chosen.scans[0]) : own.index(chosen.scans[-1]) + 1]
        result = result_for(mapped, chosen.scans if per_year else between)
    else:
        result = result_for(mapped, own)
        if len(own) > 1 and result.verdict != "withheld":
            why = f"No change can be shown: {artery} has {chosen.reason}."
            result = blank_result(len(result.se), result.unit, why)
    scans = measured(mapped, () if result.verdict == "withheld" else chosen.scans)
    weights = chosen.weights(np.isfinite(scans.value)) if len(scans.value) else np.zeros((0, 1))
    published = combine(scans, weights)
    if per_year:
        result = _per_year(result, years_of(mapped, chosen.scans))
    if np.isfinite(published.value).any() and np.isnan(published.se).all():
        result = replace(result, notes=(*result.notes, why_no_published(mapped)))
    stated = mapped.settings.rescan_sd
    return SubjectChange(
        **result.parts(),
        change=published.value,
        tracing_se=published.se,
        tracing_df=published.df,
        rescan_sd=np.nan if stated is None else stated,
    )


def _per_year(result: ArteryResult, years: Floats) -> ArteryResult:
    """Its plaques and its sentence stay those of the whole span."""
    factor = float(1 / np.ptp(years)) if len(years) else np.nan
    maps = ("estimate", "lower", "upper", "se", "detectable")
    return replace(
        result,
        **{
            name: getattr(result, name) * factor
            for name in (*maps, "smallest_detectable", "diffuse", "mean_change")
        },
        focal=tuple(replace(each, peak=each.peak * factor) for each in result.focal),
        unit=f"{result.unit} a year".strip(),
        years=1.0,
    )


def time_course(mapped: MappedStudy, artery: Artery, landmark: int) -> TimeCourse:
    """The measure at one landmark over all of an artery's visits."""
    scans = mapped.study.arteries[artery]
    point, se = measured(mapped, scans)[:, landmark], result_for(mapped, scans).se[landmark] / np.sqrt(2)
    margin = np.fmax(point.margin, Estimate(point.value, se, np.array(np.inf)).margin)
    return TimeCourse(
        tuple(mapped.keys[i].visit for i in scans), years_of(mapped, scans), point.value, margin
    )
