"""A trial as it really goes: short scans, missed visits, awkward covariates and dates."""

from dataclasses import replace

import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.findings.analysis import conclude
from carotidmap.findings.columns import with_covariates
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.defaults import find
from carotidmap.findings.endpoints import endpoints
from carotidmap.findings.groups import group_test
from carotidmap.findings.plan import Plan
from carotidmap.findings.selection import years_of
from carotidmap.findings.trial import learned_region
from carotidmap.findings.visit_times import planned_years
from carotidmap.findings.wording import primary_sentence
from carotidmap.storage.exports import result_tables
from tests.study.synthetic import TEMPLATE, bump, cohort, mapped_study, record, tube

ARMS = ("control", "treated")
S = TEMPLATE.points[:, 1]


def walls(bottoms):
    """One visit of people in matched pairs, one in each arm, scanned down to `bottoms`."""
    mapped = mapped_study(
        [
            (
                record(f"{p:02}", 0, group=ARMS[p % 2]),
                np.where(bottom <= S, 1 + p // 2 / 50 + bump(1), np.nan),
            )
            for p, bottom in enumerate(bottoms)
        ],
        permutations=99,
    )
    tubes = tuple(tube(1 + p // 2 / 50) for p in range(len(bottoms)))
    return replace(mapped, layout=replace(mapped.layout, scans=tubes))


def test_shorter_scans_in_one_arm_are_not_less_wall():
    table = find(walls([-15, -7] * 6)).endpoints.query("region != 'Learned'")
    assert (table.people == 12).all()
    np.testing.assert_allclose(table.effect, 0, atol=1e-6)


def test_one_short_scan_neither_shrinks_the_study_nor_reads_as_less_wall():
    full, found = find(walls([-15] * 12)), find(walls([-15] * 5 + [-7] + [-15] * 6))
    before, after = (each.endpoint_values.query("region == 'Whole'") for each in (full, found))
    short = after.subject == "05"
    np.testing.assert_allclose(after.wall_volume[~short], before.wall_volume[~short])
    for name in ("wall_volume", "lumen_volume", "mean_value", "max_value"):
        np.testing.assert_allclose(after[name], before[name], rtol=0.015)
    assert 50 < after.coverage[short].item() < 80
    people = found.endpoints.query("biomarker == 'wall_volume'").set_index("region").people
    assert people.to_dict() == {"Whole": 12, "CCA": 11, "Bulb": 12, "ICA": 12}
    assert any("endpoints of CCA" in notice and "05 left" in notice for notice in found.notices)


def test_the_map_has_no_effect_where_only_the_longest_scans_reach():
    result = group_test(walls([-15] * 2 + [-7] * 10))
    np.testing.assert_array_equal(np.isnan(result.effect), S < -7)


def three_visits(people=16, missed=(), visits=("M0", "M12", "M24")):
    """Walls that thicken by 0.1 mm a year, and by 0.04 if treated. `missed` are (person, visit) numbers."""
    random, scans = np.random.default_rng(0), []
    for person in range(people):
        start, rate = random.uniform(0.9, 1.3), random.normal(0.1 - 0.06 * (person % 2), 0.02)
        more = {"group": ARMS[person % 2], "covariates": {"age": 50.0 + person, "area": "north"}}
        for year, visit in enumerate(visits):
            key, thickness = (
                ScanKey(f"{person:02}", "left", visit),
                start + rate * year + random.normal(0, 0.004),
            )
            if (person, year) not in missed:
                scans.append((ScanRecord(key, (), order=year, **more), thickness))
    return mapped_study(scans, permutations=99)


@pytest.fixture(scope="module")
def trial():
    mapped = three_visits(missed={(1, 2), (2, 2), (3, 2), (4, 1), (5, 1), (5, 2)})
    return conclude(mapped, plan=Plan("mean_value", ("max_value:Bulb", "wall_volume", "stenosis")))


def test_someone_who_missed_the_last_visit_still_counts(trial):
    primary = trial.findings.primary
    assert (primary["people"], primary["model"], len(trial.findings.group.subjects)) == (
        15,
        "repeated measures",
        12,
    )
    assert primary["lower"] < -0.12 < primary["upper"] < 0
    text = primary_sentence(trial, trial.findings.group.contrast, trial.findings.endpoints)
    assert text.startswith("Mean VWT (whole map), change from M0 to M24, treated minus control: −0.1")
    assert text.endswith("; 15 people).")


def test_the_primary_comes_first_and_only_secondary_endpoints_are_corrected(trial):
    table = trial.findings.endpoints
    assert table.biomarker[:4].tolist() == ["mean_value", "max_value", "wall_volume", "stenosis"]
    assert table.role.tolist() == ["primary", *["secondary"] * 3, *["exploratory"] * (len(table) - 4)]
    assert table.corrected_p.min() == pytest.approx(3 * table.p[1:3].min())
    assert table.corrected_p.count() == 2
    assert any("secondary endpoint, NASCET stenosis" in notice for notice in trial.notices)


def test_the_flow_accounts_for_everyone(trial):
    treated = trial.findings.flow.query("group == 'treated'")[["stage", "detail", "people"]]
    assert treated.values.tolist() == [
        ["enrolled", "", 8],
        ["scanned", "M0", 8],
        ["scanned", "M12", 7],
        ["scanned", "M24", 5],
        ["excluded", "no scan at M24", 1],
        ["analysed", "", 7],
        ["in the map", "", 5],
    ]
    assert trial.findings.counts.query("status == 'in the endpoints only' and reason != ''").people.sum() == 3


def test_each_arms_mean_follows_the_visits(trial):
    means = trial.findings.visit_means.query("region == 'Whole' and biomarker == 'mean_value'")
    assert means.people.tolist() == [8, 7, 7, 8, 7, 5]
    assert means.years.tolist() == [0, 1, 2] * 2
    np.testing.assert_allclose(means.change, [0, 0.1, 0.2, 0, 0.04, 0.08], atol=0.035)
    assert ((means.lower < means.visit_mean) & (means.visit_mean < means.upper)).all()


def test_a_shorter_span_is_marked(trial):
    flags = trial.findings.subjects.set_index("subject")["flags"]
    assert flags[flags.str.contains("shorter span: M0 to M12, not M0 to M24")].index.tolist() == [
        "01",
        "02",
        "03",
    ]


def test_exported_tables_name_their_comparison_and_carry_the_covariates(trial):
    tables = result_tables(trial)
    for name in ("endpoints", "sample_sizes", "counts", "flow"):
        assert set(tables[name].contrast) == {"Change in VWT, M0 to M24: treated minus control"}
    for name in ("subjects", "biomarkers", "endpoint_values"):
        assert (tables[name].age == 50 + tables[name].subject.astype(int)).all()
    assert set(tables["biomarkers"]["area (covariate)"]) == {"north"}
    units = tables.pop("columns").set_index(["table", "column"]).unit
    assert list(units.index) == [(name, column) for name, table in tables.items() for column in table]
    assert (units["biomarkers", "wall_volume"], units["biomarkers", "area"]) == ("mm³", "mm²")


def test_a_covariate_is_exported_as_it_was_at_each_scan():
    given = [{"ldl": 4.0, "sex": "f"}, {"ldl": 2.0}]
    analysis = conclude(mapped_study([(record(1, v, covariates=given[v]), 1.0) for v in (0, 1)]))
    table = with_covariates(analysis, analysis.findings.biomarkers.query("region == 'Whole'"))
    assert table[["ldl", "sex"]].values.tolist() == [[4, "f"], [2, "f"]]


@pytest.mark.parametrize("visits", [("M0", "M12", "M24"), ("baseline", "1 year", "2 years")])
def test_visits_named_by_their_time_give_a_yearly_rate_without_dates(visits):
    mapped = three_visits(missed={(1, 2), (2, 0)}, visits=visits)
    row = endpoints(mapped, Plan("mean_value", outcome="rate")).iloc[0]
    assert (row.people, row.model) == (16, "repeated measures")
    assert row.lower < -0.06 < row.upper < 0
    assert group_test(mapped, Contrast("rate", arms=("control",))).effect == pytest.approx(0.1, abs=0.015)


def test_only_names_that_state_a_time_are_read_as_one():
    stated = [planned_years(name) for name in ("m6", "Month 18", "W52", "FU 6 months", "BL", "Y2", "Day 0")]
    assert stated == pytest.approx([0.5, 1.5, 1, 0.5, 0, 2, 0], abs=0.005)
    assert np.isnan(
        [planned_years(name) for name in ("visit 2", "T1", "V3", "12", "follow-up", "MRI 2")]
    ).all()


def dated(*people):
    return mapped_study(
        [(record(p, v, date=day), 1 + v / 10) for p, days in enumerate(people) for v, day in enumerate(days)]
    )


def test_visits_a_day_apart_give_no_yearly_rate():
    year, day, brief = (
        ("2020-01-01", "2021-01-01"),
        ("2020-01-01", "2020-01-02"),
        ("2020-01-01", "2020-03-15"),
    )
    mapped = dated(year, year, year, day, brief)
    result = group_test(mapped, Contrast("rate"))
    assert result.effect == pytest.approx(0.1, abs=1e-3)
    assert "(visits under 60 days apart): 3 left" in " ".join(result.notes)
    assert "quarter of the usual time): 4 left" in " ".join(result.notes)
    assert np.isnan(years_of(mapped, (6, 7))).all()
    with pytest.raises(InputError, match="under 60 days apart"):
        Plan(outcome="rate").checked(dated(day, day))


def test_no_rate_comes_from_the_part_that_only_a_rescan_reaches():
    mapped = dated(("2020-01-01", "2020-01-02", "2021-01-01"))
    mapped.maps.thickness[mapped.keys.index(record(0, 2).key), S < -10] = np.nan
    np.testing.assert_array_equal(np.isnan(group_test(mapped, Contrast("rate")).effect), S < -10)


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (Plan(covariate="dose"), "dose is the same for everyone, so nothing can be associated"),
        (Plan(adjust="dose"), "dose is the same for everyone, so adjusting for it changes nothing"),
        (Plan(adjust=("age", "site")), "The arm is confounded with site:"),
        (Plan(covariate="age", adjust="born"), "Age is confounded with born:"),
    ],
)
def test_a_constant_or_confounded_covariate_is_named(plan, words):
    scans = []
    for scan, values in cohort(10, 0.5, ARMS):
        more = {"dose": 5.0, "site": scan.group[0], "born": 2020 - scan.covariates["age"]}
        scans.append((replace(scan, covariates=scan.covariates | more), values))
    notices = " ".join(find(mapped_study(scans, permutations=99), plan=plan).notices)
    assert words in notices
    assert "people" not in notices


def test_the_learned_region_is_adjusted_when_its_contrast_says_so():
    random, scans = np.random.default_rng(0), []
    for person in range(24):
        age = random.normal(60 + 10 * (person % 2), 4)
        more = {"group": ARMS[person % 2], "covariates": {"age": age}}
        scans += [(record(person, v, **more), random.normal(1 + v * bump(age / 60), 0.03)) for v in (0, 1)]
    mapped, contrast = mapped_study(scans, permutations=200), Contrast(arms=ARMS[::-1])
    assert learned_region(mapped, contrast).p <= 0.01
    adjusted = learned_region(mapped, replace(contrast, adjust=("age",)))
    assert adjusted.p > 0.05
    assert abs(adjusted.treated_mean - adjusted.control_mean) < 0.02


@pytest.mark.parametrize("people", [8, 16], ids=["too few to model", "enough"])
def test_the_count_of_scans_agrees_with_the_flow_about_who_was_analysed(people):
    found = find(three_visits(people, missed={(0, 2), (2, 2)}), plan=Plan("mean_value", adjust=("age",)))
    dropouts = found.counts.query("reason == 'no scan at M24'")
    assert dropouts.status.tolist() == ["excluded" if people == 8 else "in the endpoints only"]
    assert found.primary["people"] == (6 if people == 8 else 16)


def test_a_mistyped_year_does_not_average_a_reversed_change_into_the_group():
    def dated(person, place, visit):
        reversed_by_its_dates = person == 7
        return ScanRecord(
            ScanKey(f"{person}", "left", visit), (), 1 - place if reversed_by_its_dates else place
        )

    scans = [
        (dated(person, place, visit), 1 + person / 100 + 0.2 * place)
        for person in range(8)
        for place, visit in enumerate(("baseline", "follow-up"))
    ]
    found = find(mapped_study(scans, permutations=99), plan=Plan("mean_value"))
    assert (found.primary["people"], found.primary["effect"]) == (7, pytest.approx(0.2, abs=1e-4))
    np.testing.assert_allclose(found.group.effect, 0.2, atol=1e-4)
    assert any("dates contradict" in notice and "7 left" in notice for notice in found.notices)
