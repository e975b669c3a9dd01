"""The numbers that a trial reports: endpoints, sample sizes, a learned region, and who was analysed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Mask
from carotidmap.findings.biomarkers import biomarkers, by_scan
from carotidmap.findings.contrasts import Contrast, arm_of, default_contrast
from carotidmap.findings.groups import outcomes
from carotidmap.findings.people import People, gather
from carotidmap.findings.selection import Selection
from carotidmap.statistics.pointwise import weighted_mean
from carotidmap.statistics.region import FEWEST_IN_ARM, separate
from carotidmap.statistics.regression import DesignMatrix, LinearModel
from carotidmap.statistics.reliability import sample_size
from carotidmap.study.model import MappedStudy

MOST_PERMUTATIONS = 10_000
"""Each one learns the region anew."""
_ENDPOINT = ["region", "biomarker", "people", "treated_mean", "control_mean", "effect", "lower", "upper", "p"]


@dataclass(frozen=True, eq=False)
class LearnedRegion:
    """The mean outcome over the landmarks that best separate two arms."""

    mask: Mask  # (N,) learned from everyone, for use in a new study; the figures below never use it so
    subjects: tuple[str, ...]
    values: Floats  # (people,) each one's mean over a region learned without them
    treated_mean: float
    control_mean: float
    sd: float  # of `values` within an arm
    p: float  # from repeating all the learning with the arms permuted


def learned_region(mapped: MappedStudy, contrast: Contrast | None = None) -> LearnedRegion | None:
    """Cross-validate the region biomarker. None unless the contrast has two arms of at least four people."""
    people = gather(mapped, contrast or default_contrast(mapped))
    values, treated = outcomes(mapped, people), people.treated
    seen = np.isfinite(values).sum(1) > 0
    if len(people.contrast.arms) < 2 or min(seen[treated].sum(), seen[~treated].sum()) < FEWEST_IN_ARM:
        return None
    most = min(mapped.settings.permutations, MOST_PERMUTATIONS)
    found = separate(values, people.design(), mapped.maps.mean_areas, most)
    first, second = weighted_mean(found.values, np.stack([treated, ~treated])).tolist()
    return LearnedRegion(found.region, tuple(people.sides), found.values, first, second, found.sd, found.p)


def _endpoint(people: People, outcome: Floats, baseline: Floats) -> dict[str, float]:
    known, contrast = np.isfinite(outcome), people.contrast
    adjusters, predictor, outcome = people.adjusters[known], people.predictor[known], outcome[known]
    if len(contrast.arms) == 2 or contrast.covariate:
        if contrast.outcome != "value":
            adjusters = np.column_stack([adjusters, baseline[known]])
        design = DesignMatrix.association(predictor, adjusters)
    else:
        design = DesignMatrix.against_zero(adjusters)
    fit = LinearModel(outcome[:, None], design).fit()
    effect, margin = fit.effect.value[0], fit.effect.margin[0]
    means = weighted_mean(outcome, np.stack([predictor, 1 - predictor]) * (len(contrast.arms) == 2))
    return {
        "people": len(outcome),
        "treated_mean": means[0],
        "control_mean": means[1],
        "effect": effect,
        "lower": effect - margin,
        "upper": effect + margin,
        "p": fit.effect.p[0],
        "sd": fit.sd[0],
    }


def endpoints(
    mapped: MappedStudy,
    contrast: Contrast | None = None,
    table: pd.DataFrame | None = None,
    learned: LearnedRegion | None = None,
) -> pd.DataFrame:
    """One row for each region and biomarker of a `biomarkers` table, and one for a `learned` region.

    Between two arms the effect is adjusted for baseline (analysis of covariance); in one arm it is the
    mean change. Columns: region, biomarker, people, treated_mean and control_mean (unadjusted), effect,
    lower, upper, p (uncorrected), sd (residual).
    """
    people = gather(mapped, contrast or default_contrast(mapped))
    values, columns = by_scan(mapped, biomarkers(mapped) if table is None else table)

    def outcome(side: Selection) -> Floats:
        return side.outcome(values[list(side.scans)])

    def baseline(side: Selection) -> Floats:
        return values[side.scans[0]] + 0 * outcome(side)

    changes, starts = (people.averaged(of, len(columns)) for of in (outcome, baseline))
    changes[np.isnan(starts)] = np.nan
    rows = [
        {"region": region, "biomarker": name, **_endpoint(people, changes[:, k], starts[:, k])}
        for k, (region, name) in enumerate(columns)
        if people.contrast.tests_anything and np.isfinite(changes[:, k]).any()
    ]
    if learned:
        figures = {name: getattr(learned, name) for name in ("treated_mean", "control_mean", "sd", "p")}
        figures["effect"] = learned.treated_mean - learned.control_mean
        figures["people"] = int(np.isfinite(learned.values).sum())
        rows.append({"region": "Learned", "biomarker": "learned_region", **figures})
    return pd.DataFrame(rows, columns=[*_ENDPOINT, "sd"])


def sample_sizes(table: pd.DataFrame) -> pd.DataFrame:
    """For each row of `endpoints`: people an arm to find its effect, or half, with 80 % power at 5 %.

    After a one-arm study, that is a treatment that stops the observed change, or halves it.
    """
    sizes = table[["region", "biomarker", "effect", "sd"]]
    effect, sd = sizes["effect"].to_numpy(float), sizes["sd"].to_numpy(float)
    sizes = sizes.assign(per_arm=sample_size(effect, sd), per_arm_half=sample_size(effect / 2, sd))
    return sizes.dropna().reset_index(drop=True)


def counts(mapped: MappedStudy, contrast: Contrast | None = None) -> pd.DataFrame:
    """What became of every scan in the manifest: group, status, reason, people, scans."""
    people, arm = gather(mapped, contrast or default_contrast(mapped)), arm_of(mapped)
    used = {mapped.keys[i] for own in people.sides.values() for side in own for i in side.scans}
    rows = []
    for key in mapped.study.records:
        reason = mapped.study.excluded.get(key) or people.left_out.get(key.artery, "")
        status = "analysed" if key in used else "excluded" if reason else "at another visit"
        rows.append((arm.get(key.subject, ""), status, reason, key.subject))
    scans = pd.DataFrame(rows, columns=["group", "status", "reason", "subject"])
    grouped = scans.groupby(["group", "status", "reason"], as_index=False)
    return grouped.agg(people=("subject", "nunique"), scans=("subject", "size"))
