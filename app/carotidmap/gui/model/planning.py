"""The statistics under the user's plan, which an edit to the study may have outdated. Runs in a worker."""

from dataclasses import replace
from itertools import combinations
from typing import Any

from carotidmap.core.errors import InputError
from carotidmap.findings.plan import Plan
from carotidmap.study.model import MappedStudy

PARTS: dict[str, dict[str, Any]] = {
    "covariates": {"adjust": (), "covariate": ""},
    "arms": {"arms": None},
    "visits": {"visits": None, "outcome": None},
    "endpoints": {"primary": None, "secondary": ()},
    "regions": {"regions": ()},
}
"""Each part of a plan, as it is when it is left to the study."""


def fitted(plan: Plan, mapped: MappedStudy) -> tuple[Plan, str]:
    """The plan without the fewest parts that keep it from fitting the study, and what to tell the user."""
    try:
        return plan.checked(mapped), ""
    except InputError as error:
        cause = str(error)
    for count in range(1, len(PARTS) + 1):
        for parts in combinations(PARTS, count):
            try:
                rest = replace(plan, **{k: v for part in parts for k, v in PARTS[part].items()}).checked(
                    mapped
                )
            except InputError:
                continue
            return rest, f"{cause}\n\nIts {' and '.join(parts)} have been reset. Check the plan under Trial."
    raise InputError(cause)
