"""The test of release 0.1.0: each landmark against tracing error and a rescan SD, under FDR control.

A project saved by that release still shows it, until its statistics are run again.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from carotidmap.core.arrays import robust_sd
from carotidmap.core.manifest import Artery
from carotidmap.findings.artery_result import ArteryResult, blank_result
from carotidmap.findings.rescans import least_tracing_sd
from carotidmap.findings.selection import NO_MEASURE, measured, select
from carotidmap.findings.verdict import verdict_of
from carotidmap.statistics.pointwise import Estimate, combine, fdr_mask
from carotidmap.study.model import MappedStudy

DEFAULT_RESCAN_SD = 0.3
"""mm: the error in a scan's thickness that all its tracings share. It covers 0.2 mm in each boundary."""
RUN_AGAIN = "This is the pointwise test of release 0.1.0; analyse the study again for today's test."


def is_pointwise(result: ArteryResult) -> bool:
    """Whether a result is of this test, so that it must not be described as today's."""
    return result.sentence.endswith(RUN_AGAIN)


def _with_all_errors(mapped: MappedStudy, scans: Estimate, shared: float) -> tuple[Estimate, float]:
    """The scans (V, N) with rescan error added, and the allowance made where tracing error is unknown.

    The allowance rises until it explains the robust spread of the artery's own change maps.
    """
    allowance, once = np.nan, np.isfinite(scans.value) & np.isnan(scans.se)
    if once.any():
        allowance = least_tracing_sd(mapped)
        for earlier, later in pairwise(range(len(once))):
            step = (scans.value[later] - scans.value[earlier])[once[earlier] | once[later]]
            if len(step := step[np.isfinite(step)]):
                allowance = float(np.sqrt(max(allowance**2, robust_sd(step) ** 2 / 2 - shared**2)))
    se, df = np.where(once, allowance, scans.se), np.where(once, np.inf, scans.df)
    return Estimate(scans.value, se, df).widened(shared), allowance


def pointwise_result(mapped: MappedStudy, artery: Artery) -> ArteryResult:
    """From the artery's first visit to its last. The estimate is the measured change."""
    chosen, unit = select(mapped, artery, (), False), mapped.measure.unit
    blank = blank_result(len(mapped.template.points), unit, NO_MEASURE)
    if mapped.settings.measure is None:
        return blank
    if chosen.reason:
        return blank_result(len(blank.se), unit, f"No change can be shown: {artery} has {chosen.reason}.")
    shared, source = mapped.settings.rescan_sd, "study setting"
    if shared is None:
        shared, source = DEFAULT_RESCAN_SD if unit == "mm" else np.nan, "cautious default"
    scans = measured(mapped, chosen.scans)
    cautious, allowance = _with_all_errors(mapped, scans, shared)
    change = combine(cautious, chosen.weights(np.isfinite(scans.value)))
    error_model = f"Rescan SD {shared:.2f} {unit} ({source})" if np.isfinite(shared) else "Rescan SD not set"
    if np.isfinite(allowance + shared):
        error_model += f"; {allowance:.2f} {unit} allowed for a single tracing"
    significant = fdr_mask(change.p)
    verdict = (
        verdict_of(mapped.measure, change.value[significant].tolist()) if np.isfinite(change.p).any() else ""
    )
    estimate, se, df, margin = np.array([change.value, change.se, change.df, change.margin], np.float32)
    return replace(
        blank,
        scans=chosen.scans,
        verdict=verdict,
        sentence=f"{verdict.capitalize()}. {RUN_AGAIN}" if verdict else RUN_AGAIN,
        estimate=estimate,
        lower=estimate - margin,
        upper=estimate + margin,
        significant=significant,
        se=se,
        df=df,
        detectable=margin,
        error_model=error_model,
        notes=(),
    )
