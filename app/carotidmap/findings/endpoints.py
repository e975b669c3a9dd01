"""The effect of a contrast on each biomarker, with the plan's primary endpoint first."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, nanmean
from carotidmap.findings.biomarkers import by_scan, extents_of
from carotidmap.findings.common_extent import endpoint_values
from carotidmap.findings.people import People, gather
from carotidmap.findings.plan import EXPLORATORY, LEARNED, PRIMARY, SECONDARY, Endpoint, Plan
from carotidmap.findings.selection import Selection
from carotidmap.findings.trial import LearnedRegion
from carotidmap.statistics.endpoint import Effect, holm, single_effect
from carotidmap.statistics.pointwise import weighted_mean
from carotidmap.statistics.regression import DesignMatrix
from carotidmap.statistics.repeated import SPARE_PEOPLE, effect_a_year, effect_at, usable_visits
from carotidmap.study.model import MappedStudy

NUMBERS = ("people", "treated_mean", "control_mean", "effect", "lower", "upper", "p", "sd")
REPEATED = "repeated measures"


@dataclass(frozen=True, eq=False)
class Courses:
    """K biomarkers of n people at the T visits after their first, sides averaged. NaN is missing."""

    visits: tuple[str, ...]
    baseline: Floats  # (n, K)
    outcome: Floats  # (n, K) the contrast's change, rate or value, for those who have it
    changes: Floats  # (n, T, K) from baseline
    years: Floats  # (n, T) since baseline, for a rate


def _courses(mapped: MappedStudy, people: People, values: Floats) -> Courses:
    """From the scans' values (S, K). Visits that almost nobody shares are not laid out."""
    contrast, size = people.contrast, values.shape[1]
    later = pd.Series(
        [mapped.keys[i].visit for own in people.sides.values() for s in own for i in s.scans[1:]]
    )
    attendance = later.value_counts()
    visits = tuple(v for v in mapped.study.manifest.visits if attendance.get(v, 0) > SPARE_PEOPLE)

    def at_visits(side: Selection, amounts: Floats) -> Floats:
        laid_out = np.full((len(visits), amounts.shape[1]), np.nan)
        for scan, amount in zip(side.scans[1:], amounts[1:], strict=True):
            if (visit := mapped.keys[scan].visit) in visits:
                laid_out[visits.index(visit)] = amount - amounts[0]
        return laid_out

    def outcome(side: Selection) -> Floats:
        if contrast.outcome == "change" and contrast.visits:
            side = Selection(tuple(i for i in side.scans if mapped.keys[i].visit in contrast.visits))
            if len(side.scans) < 2:
                return np.full(size, np.nan)
        return side.outcome(values[list(side.scans)])

    def baseline(side: Selection) -> Floats:
        own = values[list(side.scans)]
        return np.where(np.isfinite(own[1:]).any(0) | (len(own) == 1), own[0], np.nan)

    def years(side: Selection) -> Floats:
        return at_visits(side, (np.zeros(len(side.scans)) if side.years is None else side.years)[:, None])[
            :, 0
        ]

    changes = [
        nanmean(np.stack([at_visits(side, values[list(side.scans)]) for side in own]))
        for own in people.sides.values()
    ]
    return Courses(
        visits,
        people.averaged(baseline, size),
        people.averaged(outcome, size),
        np.reshape(changes, (len(changes), len(visits), size)),
        people.averaged(years, len(visits)),
    )


def _repeated(
    people: People,
    visits: tuple[str, ...],
    changes: Floats,
    years: Floats,
    design: DesignMatrix,
    simple: Effect,
) -> Effect:
    """The model for repeated measures where it can add to the simple analysis; otherwise that."""
    contrast, usable = people.contrast, usable_visits(changes, design)
    visits, changes = tuple(np.compress(usable, visits)), changes[:, usable]
    followed = np.isfinite(changes).any(1)
    if len(visits) < 2 or not np.isfinite(simple.estimate.se) or (simple.people & ~followed).any():
        return simple
    if contrast.outcome == "rate" and np.isnan(changes[followed]).any():
        return effect_a_year(years[:, usable], changes, design, simple)
    if (
        contrast.outcome == "change"
        and contrast.visits
        and contrast.visits[1] in visits
        and (followed & ~simple.people).any()
    ):
        return effect_at(visits.index(contrast.visits[1]), changes, design, simple)
    return simple  # if nobody missed the visit, the model comes to the same


def _effect(people: People, courses: Courses, k: int) -> tuple[Effect, str]:
    """The effect on one biomarker, and the name of its model. `Effect.people` are among all of `people`."""
    contrast, who = people.contrast, np.isfinite(courses.baseline[:, k])
    by_baseline = contrast.compares and contrast.outcome != "value"
    design = people.design(who, courses.baseline[:, k] if by_baseline else None)
    simple = single_effect(courses.outcome[who, k], design)
    found = _repeated(people, courses.visits, courses.changes[who, :, k], courses.years[who], design, simple)
    model = (
        "analysis of covariance" if by_baseline else "least squares" if contrast.compares else "mean change"
    )
    who[who] = found.people
    return replace(found, people=who), model if found is simple else REPEATED


def _row(people: People, courses: Courses, k: int) -> dict[str, float | str]:
    found, model = _effect(people, courses, k)
    means = np.full(2, np.nan)
    if len(people.contrast.arms) == 2:
        means = weighted_mean(courses.outcome[:, k], np.stack([~people.treated, people.treated]))
    effect, margin = float(found.estimate.value), float(found.estimate.margin)
    return {
        "people": int(found.people.sum()),
        "treated_mean": means[1],
        "control_mean": means[0],
        "effect": effect,
        "lower": effect - margin,
        "upper": effect + margin,
        "p": float(found.estimate.p),
        "sd": found.sd,
        "model": model,
    }


def _learned_row(learned: LearnedRegion) -> dict[str, float | str]:
    return {name: getattr(learned, name) for name in ("treated_mean", "control_mean", "sd", "p")} | {
        "effect": learned.treated_mean - learned.control_mean,
        "people": int(np.isfinite(learned.values).sum()),
        "model": "cross-validation",
    }


def endpoints(
    mapped: MappedStudy, plan: Plan, table: pd.DataFrame | None = None, learned: LearnedRegion | None = None
) -> pd.DataFrame:
    """One row for each region and biomarker of an `endpoint_values` table, and one for a `learned` region.

    Columns: region, biomarker, people, treated_mean and control_mean (unadjusted, of those who have the
    outcome), effect, lower, upper, p, sd (residual), role, corrected_p (Holm's, among the secondary
    endpoints) and model. The primary endpoint comes first, then the secondary ones, even if they are missing.
    """
    if table is None or table.empty:
        table = endpoint_values(mapped, extents_of(mapped), plan.masks(mapped))
    people = gather(mapped, plan.contrast(mapped), with_missed_visits=True)
    values, columns = by_scan(mapped, table)
    courses = _courses(mapped, people, values)
    rows: dict[Endpoint, dict[str, float | str]] = {
        endpoint: {"people": 0, "model": ""} for endpoint in (plan.primary, *plan.secondary) if endpoint
    }
    for k, (region, name) in enumerate(columns):
        if people.contrast.tests_anything and np.isfinite(courses.outcome[:, k]).any():
            rows[Endpoint(name, region)] = _row(people, courses, k)
    if learned:
        rows[Endpoint("learned_region", LEARNED)] = _learned_row(learned)
    found = pd.DataFrame(
        [endpoint._asdict() | row | {"role": plan.role(endpoint)} for endpoint, row in rows.items()],
        columns=["region", "biomarker", *NUMBERS, "role", "corrected_p", "model"],
    ).astype(dict.fromkeys([*NUMBERS[1:], "corrected_p"], float))
    secondary = found["role"] == SECONDARY
    found.loc[secondary, "corrected_p"] = holm(found["p"][secondary].to_numpy())
    return found


def analysed(mapped: MappedStudy, plan: Plan, table: pd.DataFrame) -> set[str]:
    """The subjects who count in the primary endpoint, or if there is none in the first that has values."""
    people = gather(mapped, plan.contrast(mapped), with_missed_visits=True)
    values, columns = by_scan(mapped, table)
    k = columns.index(plan.primary[::-1]) if plan.primary else int(np.isfinite(values).any(0).argmax())
    courses = _courses(mapped, people, values[:, [k]])
    if not np.isfinite(courses.outcome).any():
        return set() if plan.primary else set(gather(mapped, people.contrast).sides)
    return set(compress(people.sides, _effect(people, courses, 0)[0].people))


def with_roles(table: pd.DataFrame) -> pd.DataFrame:
    """An `endpoints` table that has roles. In a project of version 0.1.0 it has none: all are exploratory."""
    return table if "role" in table else table.assign(role=EXPLORATORY, corrected_p=np.nan, model="")


def primary_row(table: pd.DataFrame) -> pd.Series | None:
    """The primary endpoint's row of an `endpoints` table, if the plan names one."""
    rows = table[with_roles(table)["role"] == PRIMARY]
    return rows.iloc[0] if len(rows) else None
