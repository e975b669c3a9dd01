"""Rescan error from beyond any one artery: from a rescan study, a cohort or the literature."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from carotidmap.core.arrays import Floats, nanmean, robust_sd
from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.findings.identity import withheld
from carotidmap.findings.selection import measured
from carotidmap.findings.series import Series
from carotidmap.statistics.pointwise import weighted_mean
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings

LEAST_TRACING_SD = 0.15
"""mm: the smallest allowance for tracing error in a scan that was traced once."""
PUBLISHED_WEIGHT = 4
"""The published figure for the whole surface counts as this many arteries of the study's own."""


def rescan_sd(mapped: MappedStudy) -> tuple[float, str]:
    """The rescan SD that was set, and where it comes from; NaN if the scans alone show the error."""
    if mapped.settings.rescan_sd is not None:
        return mapped.settings.rescan_sd, "study setting"
    return np.nan, "learned from the scans"


def least_tracing_sd(mapped: MappedStudy) -> float:
    return LEAST_TRACING_SD if mapped.measure.unit == "mm" else 0.0


def trusted_visits(mapped: MappedStudy) -> list[tuple[int, ...]]:
    """The scans of every artery that has several, and is in no doubt."""
    doubted = {*mapped.layout.unconfirmed, *withheld(mapped)}
    return [
        scans for artery, scans in mapped.study.arteries.items() if len(scans) > 1 and artery not in doubted
    ]


def mean_changes(mapped: MappedStudy) -> Floats:
    """The whole-surface mean change between each two consecutive visits of each trusted artery."""
    steps = np.array(
        [Series.of(mapped, p).mean_change() for own in trusted_visits(mapped) for p in pairwise(own)]
    )
    return steps[np.isfinite(steps)]


def diffuse_sd(mapped: MappedStudy, series: Series, cohort: Floats) -> float:
    """The SD of the error that the whole surface shares in a change; NaN if nothing says what it is.

    One artery cannot show it, since a change of gain looks like thickening. A `cohort` of mean changes can
    bound it: it is no larger than their size, and is taken to be no smaller than their scatter.
    """
    settings = mapped.settings
    if settings.rescan_mean_sd is not None:
        return float(np.sqrt(2) * settings.rescan_mean_sd)
    at = series.shared
    level = min(np.abs(series.values[visit][at]).mean() for visit in (0, -1)) if at.any() else np.nan
    stated = np.nan if settings.rescan_sd is None else settings.rescan_sd
    published = float(np.sqrt(2) * np.fmin(mapped.measure.rescan_cv * level, stated))
    if len(cohort) < 2 * PUBLISHED_WEIGHT:
        return published
    scatter = robust_sd(cohort)
    own = np.clip(published, scatter, max(scatter, robust_sd(np.r_[cohort, -cohort])))
    return float(np.sqrt(np.average([published**2, own**2], weights=[PUBLISHED_WEIGHT, len(cohort)])))


def estimate_rescan_sd(mapped: MappedStudy) -> float:
    """The SD of the error that all the tracings of a scan share, for `Settings.rescan_sd`.

    Its square is half the mean squared change between consecutive visits, less the tracing variance.

    Args:
        mapped: An analysis of a study in which nothing truly changed between visits.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> 0 <= cm.estimate_rescan_sd(result) < 0.5
        True
    """
    excess = []
    for scans in trusted_visits(mapped):
        for pair in pairwise(scans):
            both = measured(mapped, pair)
            tracing = np.where(np.isnan(both.se), least_tracing_sd(mapped), both.se) ** 2
            squares = (both.value[1] - both.value[0]) ** 2 - tracing.sum(0)
            excess.append(weighted_mean(squares / 2, mapped.maps.areas[list(pair)].mean(0)))
    if not np.isfinite(excess).any():
        raise InputError("estimating the rescan SD needs an artery that was measured at two visits")
    return float(np.sqrt(np.maximum(nanmean(np.array(excess)), 0)))


def with_rescan_error(settings: Settings, rescans: MappedStudy) -> Settings:
    """The settings with both rescan SDs of a study in which nothing changed.

    That of the mean needs a few pairs of scans, and is widened as Student's t would be for so few.
    """
    local, steps = estimate_rescan_sd(rescans), mean_changes(rescans)
    whole = settings.rescan_mean_sd
    if len(steps) >= PUBLISHED_WEIGHT:
        whole = float(np.sqrt(np.mean(steps**2) / 2) * (1 + 2 / len(steps)))
    return replace(settings, rescan_sd=local, rescan_mean_sd=whole)


def mapped_like(
    rescans: Study | MappedStudy, like: MappedStudy, monitor: Monitor | None = None
) -> MappedStudy:
    """Another study mapped as `like` is, so that its error is the same."""
    study, previous = (rescans.study, rescans) if isinstance(rescans, MappedStudy) else (rescans, None)
    if type(study.kind) is not type(like.kind):
        raise InputError(f"the rescans must be a {like.kind.name} study too", file=study.manifest.path)
    return optimise(
        map_study(study, replace(like.settings, master=None), previous=previous, monitor=monitor), monitor
    )
