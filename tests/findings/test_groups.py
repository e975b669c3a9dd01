from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from carotidmap.core.manifest import Artery
from carotidmap.findings.change import subject_change
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.groups import group_test
from tests.study.synthetic import TEMPLATE, bump, cohort, mapped_study, record

PEAK = int(bump(1).argmax())


@pytest.mark.parametrize("arms", [("",), ("placebo", "drug")])
def test_a_focal_change_is_one_cluster_in_the_right_place(arms):
    mapped = mapped_study(cohort(12, 0.6, arms), se=0.1, permutations=500)
    result = group_test(mapped)
    (row,) = result.clusters.itertuples()
    assert bump(1)[result.significant].min() > 0.05
    assert row.peak == result.effect[row.landmark] == pytest.approx(0.6, abs=0.15)
    assert row.place.startswith("Bulb")
    assert row.area == pytest.approx(mapped.maps.mean_areas[result.members(row.cluster)].sum())
    assert result.lower[PEAK] < 0.6 < result.upper[PEAK]
    assert result.p_published[PEAK] < 1e-4
    assert result.published[bump(1) < 0.01].mean() == pytest.approx(0.05, abs=0.03)


def test_interval_and_effect_size_are_the_textbook_ones():
    result = group_test(mapped_study(cohort(7, 0.5)))
    values = result.values.astype(float)
    np.testing.assert_allclose(
        result.lower, stats.ttest_1samp(values, 0).confidence_interval().low, atol=1e-6
    )
    np.testing.assert_allclose(result.effect_size, values.mean(0) / values.std(0, ddof=1), atol=1e-5)
    assert (result.exact, result.permutations) == (True, 64)


def test_both_sides_make_one_person():
    scans = [
        (record(p, v, side), 1 + v * (0.1 + p + (side == "right")))
        for p in range(3)
        for v in (0, 1)
        for side in ("left", "right")
    ]
    result = group_test(mapped_study(scans, se=0.1))
    np.testing.assert_allclose(result.values[:, 0], [0.6, 1.6, 2.6], rtol=1e-6)
    assert (result.n == 3).all()
    assert result.se_published == pytest.approx(0.1 * np.sqrt(2 / 6))
    assert np.isnan(result.p).all()
    assert "With 3 people nothing can be significant" in result.notes[0]


def test_one_subject_gives_their_own_change_and_no_p():
    mapped = mapped_study(cohort(1, 0.5), se=0.1)
    result, own = group_test(mapped), subject_change(mapped, Artery("000", "left"))
    np.testing.assert_allclose([result.effect, result.p_published], [own.change, own.p_published])
    assert np.isnan(result.p).all()


def test_three_an_arm_cannot_be_significant_and_says_so():
    result = group_test(mapped_study(cohort(6, 1.0, ("a", "b")), se=0.1))
    assert np.nanmin(result.p) == pytest.approx(0.1)
    assert "no p-value can be below 0.1" in result.notes[0]


def test_gaps_missed_visits_and_doubtful_arteries_reduce_n():
    scans, low = cohort(9)[:-1], TEMPLATE.points[:, 1] < -10
    for _, values in scans[2:6:2]:
        values[low] = np.nan
    result = group_test(mapped_study(scans, se=0.1, unconfirmed=(Artery("000", "left"),)))
    np.testing.assert_array_equal(result.n, np.where(low, 5, 7))
    np.testing.assert_array_equal(np.isnan(result.p), low)
    assert np.isfinite(result.effect).all()
    assert result.notes == (
        "Left out of the group result (anatomy not confirmed): 000 left.",
        "Left out of the group result (no scan at follow-up): 008 left.",
    )


def test_nobody_left_gives_empty_maps():
    result = group_test(mapped_study(cohort(1), unconfirmed=(Artery("000", "left"),)))
    assert np.isnan(result.effect).all()
    assert result.subjects == ()


def test_dates_that_contradict_the_names_decide_the_sign():
    scans = [(replace(record(1, v), order=-v), 1.0 + v) for v in range(2)]
    assert group_test(mapped_study(scans)).effect == pytest.approx(-1)


def test_a_covariate_is_found_and_can_be_adjusted_away():
    random, scans = np.random.default_rng(0), []
    for person in range(24):
        ldl = person % 2 * 2 + random.normal(0, 0.4)
        more = {"group": "ab"[person % 2], "covariates": {"ldl": ldl, "sex": "fm"[person % 4 // 2]}}
        scans += [(record(person, v, **more), random.normal(1 + v * bump(0.3 * ldl), 0.03)) for v in (0, 1)]
    mapped = mapped_study(scans, permutations=200)
    slope = group_test(mapped, Contrast(covariate="ldl", adjust=("sex",)))
    assert slope.significant[PEAK]
    assert (slope.effect[PEAK], slope.unit) == (pytest.approx(0.3, abs=0.03), "mm per unit of ldl")
    assert group_test(mapped, Contrast(arms=("b", "a"))).significant[PEAK]
    assert not group_test(mapped, Contrast(arms=("b", "a"), adjust=("ldl",))).significant[PEAK]
    assert group_test(mapped, Contrast("value", ("follow-up",), ("b", "a"))).significant[PEAK]
