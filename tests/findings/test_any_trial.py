"""Whoever comes to whichever visit, with scans of any length, the statistics finish and add up."""

import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.findings.analysis import conclude
from carotidmap.findings.plan import Plan
from carotidmap.findings.regions import Region
from carotidmap.findings.wording import primary_sentence
from carotidmap.storage.exports import result_tables
from tests.study.synthetic import SIZE, TEMPLATE, mapped_study

S = TEMPLATE.points[:, 1]
DISTAL = Region.from_mask("Distal", S > 7, TEMPLATE)


def any_trial(random):
    def one_of(*options):
        return options[random.integers(len(options))]

    visits, arms = (
        ("M0", "M6", "M12", "M24")[: one_of(1, 2, 3, 3, 4)],
        one_of(("",), "ab", "aab", "abc", ("a", "b", "")),
    )
    sides, missing, noise, scans = (
        one_of(("left",), ("left", "right")),
        one_of(0, 0.2, 0.5),
        one_of(0, 0.05, 0.05),
        [],
    )
    for person in range(one_of(1, 2, 3, 5, 9, 16)):
        given = {
            "age": float(random.integers(50, 54)),
            "smoker": float(random.random() < 0.3),
            "site": one_of(*"xyz"),
        }
        more = {
            "group": arms[person % len(arms)],
            "covariates": given if random.random() < 0.9 or not person else {},
        }
        for side in sides:
            for order, visit in enumerate(visits):
                if random.random() >= missing or not person:
                    reach = (random.uniform(-20, -2) < S) & (random.uniform(3, 14) > S)
                    values = np.where(reach, random.normal(random.normal(1.2, noise), noise, SIZE), np.nan)
                    scans.append(
                        (ScanRecord(ScanKey(str(person), side, visit), (), order=order, **more), values)
                    )
    plan = Plan(
        one_of(None, "wall_volume", "plaque_area", "mean_value:Distal"),
        one_of((), ("stenosis", "max_value:CCA")),
        outcome=one_of(None, None, "rate", "value", "change"),
        covariate=one_of("", "", "", "age", "smoker"),
        adjust=one_of((), (), ("age",), ("site", "smoker")),
        regions=(DISTAL,),
    )
    return mapped_study(scans, permutations=99), plan


@pytest.mark.parametrize("seed", range(12))
def test_any_trial_is_analysed_and_everyone_is_accounted_for(seed):
    mapped, plan = any_trial(np.random.default_rng(seed))
    try:
        analysis = conclude(mapped, plan=plan)
    except InputError as error:
        assert "nobody has a change a year" in str(error)
        return
    found, tables = analysis.findings, result_tables(analysis)
    people = found.flow.groupby("stage")["people"].sum()
    assert people["enrolled"] == people.get("excluded", 0) + people.get("analysed", 0)
    assert tables["counts"]["scans"].sum() == len(mapped.keys)
    tested = found.endpoints.dropna(subset=["lower", "p"])
    assert ((tested["p"] < 0.05) == ((tested["lower"] > 0) | (tested["upper"] < 0))).all()
    if plan.primary and found.group.contrast.tests_anything:
        assert found.primary["people"] == people.get("analysed", 0)
        assert "nan" not in primary_sentence(analysis, found.group.contrast, found.endpoints)
