import re
from dataclasses import replace

import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.findings.analysis import conclude
from carotidmap.findings.change import NO_REPEATS, subject_change, time_course
from carotidmap.findings.pointwise_change import pointwise_result
from carotidmap.findings.rescans import estimate_rescan_sd, with_rescan_error
from carotidmap.study.settings import Settings
from tests.study.synthetic import SIZE, TEMPLATE, bump, cohort, mapped_study, record

ARTERY = Artery("000", "left")


def visits(*maps, dates=("", "", ""), noise=0.0, seed=0):
    errors = np.random.default_rng(seed).normal(0, noise, (len(maps), SIZE))
    return [(record("000", v, date=dates[v]), values + errors[v]) for v, values in enumerate(maps)]


def result_of(*maps, noise=0.1, se=np.nan, **settings):
    return subject_change(mapped_study(visits(*maps, noise=noise), se, **settings), ARTERY)


def test_a_growth_is_found_measured_and_put_in_words():
    result = result_of(1.0, 1 + bump(0.9), se=0.1)
    assert result.verdict == "thickened"
    assert re.fullmatch(
        r"Thickened by 0\.\d+ mm \(0\.\d+ to [\d.]+\) over \d+ mm² of the bulb's .*\.", result.sentence
    )
    assert bump(1)[result.largest] > 0.8
    assert result.largest_change.lower < 0.9 < result.largest_change.upper
    assert bump(1)[result.significant].min() > 0.05
    assert np.std(result.estimate - bump(0.9)) < 0.5 * np.std(result.change - bump(0.9))
    assert (result.lower <= result.estimate).all()
    assert (result.estimate <= result.upper).all()


@pytest.mark.parametrize("start", [-9, -6, -3, 0])
@pytest.mark.parametrize("layer", [0.0, 0.4])
def test_a_map_that_a_break_cuts_in_two_has_its_true_diffuse_change(start, layer):
    along = TEMPLATE.points[:, 1]
    later = np.where((along > start) & (along < start + 8), np.nan, 1 + layer + 0.1 * np.sin(along / 3))
    result = result_of(1.0, later, noise=0.3)
    assert result.diffuse.value == pytest.approx(np.nanmean(result.change), abs=0.02)
    assert result.verdict == ("thickened" if layer else "no change found")


def test_an_unchanged_artery_looks_unchanged_and_says_what_it_could_have_missed():
    quiet, noisy = (result_of(1.0, 1.0, noise=sd) for sd in (0.3, 0.9))
    assert (noisy.verdict, noisy.largest) == ("no change found", None)
    assert np.abs(noisy.estimate).max() < 0.01 < 1 < np.abs(noisy.change).max()
    assert re.fullmatch(r"No change found; growth under [\d.]+ mm could have been missed\.", noisy.sentence)
    assert noisy.smallest_detectable == pytest.approx(3 * quiet.smallest_detectable, rel=0.15)


@pytest.mark.parametrize(
    ("later", "verdict", "places"),
    [
        (1.5 - bump(0.9), "thinned", 1),
        (1.5 + bump(1, (8, -9)) - bump(1, (-4, -3)), "mixed", 2),
        (1.5 + bump(1, (8, -11)) + bump(1, (-4, -6)) + bump(1, (8, 5)), "thickened", 3),
        (1.5 + 3.0 * (bump(1, width=4) > 0.5), "thickened", 1),
    ],
)
def test_shrinking_mixed_multiple_and_sheer_changes_are_found(later, verdict, places):
    result = result_of(1.5, later)
    assert (result.verdict, len(result.focal), result.diffuse_significant) == (verdict, places, False)


def test_a_wall_traced_too_thin_is_weaker_evidence_than_one_that_grew():
    """The same difference, from a healthy wall of 0.8 mm."""
    assert result_of(0.8, 0.8 + bump(0.6)).verdict == "thickened"
    assert result_of(0.8 - bump(0.6), 0.8).verdict == "no change found"
    assert result_of(0.8 + bump(0.6), 0.8).verdict == "thinned"


def test_swapping_the_visits_only_changes_the_sign():
    scans = visits(1.0, 1 + bump(1.0), noise=0.1)
    forward = subject_change(mapped_study(scans), ARTERY)
    back = subject_change(mapped_study([(scans[0][0], scans[1][1]), (scans[1][0], scans[0][1])]), ARTERY)
    np.testing.assert_allclose([back.estimate, back.lower], [-forward.estimate, -forward.upper], atol=0.01)


def test_diffuse_change_is_judged_against_the_error_of_the_whole_wall():
    slight, plain = result_of(1.0, 1.15), result_of(1.0, 1.4)
    assert slight.verdict == "no change found"
    assert slight.mean_change.upper - slight.mean_change.value == pytest.approx(
        0.081 * 1.96 * 2**0.5, rel=0.1
    )
    assert (plain.verdict, plain.focal, plain.significant.all()) == ("thickened", (), True)
    assert plain.sentence.endswith("throughout.")
    assert plain.estimate == pytest.approx(0.4, abs=0.02)
    assert result_of(1.0, 1.15, rescan_mean_sd=0.02).verdict == "thickened"


def test_a_stated_rescan_sd_is_the_least_that_is_allowed_for():
    assert result_of(1.0, 1 + bump(0.6), rescan_sd=0.05).verdict == "thickened"
    cautious = result_of(1.0, 1 + bump(0.6), rescan_sd=0.6)
    assert cautious.verdict == "no change found"
    assert np.median(cautious.se) == pytest.approx(0.6 * 2**0.5, rel=0.1)


def test_the_published_overlays_know_only_tracing_error():
    result = subject_change(mapped_study(cohort(1, noise=0.22), se=0.05), ARTERY)
    np.testing.assert_allclose(result.tracing_se, np.sqrt(2) * 0.05, rtol=1e-6)
    assert 0.25 < result.beyond_tracing.mean() < result.published.mean()
    assert not result.significant.any()
    assert result.notes == ()


@pytest.mark.parametrize("se", [np.nan, 0.0])
def test_a_single_tracing_has_no_published_test(se):
    result = subject_change(mapped_study(cohort(1, 2.0), se), ARTERY)
    assert result.significant.any()
    assert np.isnan(result.p_published).all()
    assert result.notes == (NO_REPEATS,)


def test_the_test_of_the_first_release_is_still_there():
    result = pointwise_result(mapped_study(visits(1.0, 1 + bump(2.5)), se=0.05), ARTERY)
    np.testing.assert_allclose(result.estimate, bump(2.5), atol=1e-6)
    np.testing.assert_allclose(result.se, np.sqrt(2) * np.hypot(0.05, 0.3), rtol=1e-6)
    np.testing.assert_allclose(result.detectable, 1.96 * result.se, rtol=1e-3)
    assert result.significant[bump(1).argmax()]
    assert "cautious default" in result.error_model


def test_any_two_visits_or_a_rate_over_all():
    dates = ("2020-01-01", "2021-01-01", "2024-01-01")
    mapped = mapped_study(visits(1.0, 1.1, 1.4, dates=dates), se=0.1)
    assert subject_change(mapped, ARTERY).change == pytest.approx(0.4)
    for pair in (("follow-up", "final"), ("final", "follow-up")):
        assert subject_change(mapped, ARTERY, pair).change == pytest.approx(0.3)
    rate = subject_change(mapped, ARTERY, per_year=True)
    assert (rate.change, rate.unit) == (pytest.approx(0.1, abs=1e-3), "mm a year")
    assert rate.estimate == pytest.approx(0.1, abs=0.005)
    course = time_course(mapped, ARTERY, 7)
    np.testing.assert_allclose([course.years, course.values], [[0, 1, 4], [1, 1.1, 1.4]], atol=0.01)
    assert (course.margin >= 1.96 * 0.1).all()


@pytest.mark.parametrize("middle", [0.25, 1.0])
def test_three_visits_give_a_trend_and_the_whole_change_however_it_came(middle):
    dates = ("2020-01-01", "2021-01-01", "2024-01-01")
    scans = visits(1.0, 1 + bump(1.2 * middle), 1 + bump(1.2), dates=dates, noise=0.1)
    result = subject_change(mapped_study(scans), ARTERY)
    assert result.largest_change.value == pytest.approx(1.2, abs=0.15)
    assert result.trend.value == pytest.approx(0.3, abs=0.04)
    assert "The trend over 3 visits is 0." in result.sentence


def test_a_cohort_lends_its_error_and_the_findings_keep_each_result():
    mapped = mapped_study(cohort(6))
    analysis = conclude(mapped)
    result = subject_change(analysis, ARTERY)
    assert result.estimate is analysis.findings.arteries[ARTERY].estimate
    assert result.estimate.dtype == np.float32
    assert "5 others in the study" in result.error_model
    assert result.smallest_detectable < subject_change(mapped_study(cohort(1)), ARTERY).smallest_detectable
    stated = replace(analysis, settings=replace(analysis.settings, rescan_sd=0.5))
    assert subject_change(stated, ARTERY).smallest_detectable > 2 * result.smallest_detectable


@pytest.mark.parametrize(
    ("scans", "options", "words"),
    [
        (visits(1.0), {}, "only one visit"),
        (visits(1.0, 1.0), {"visits": ("baseline", "final")}, "no scan at final"),
        (visits(1.0, 1.0), {"per_year": True}, "dates"),
        (visits(*np.where(np.arange(SIZE) < 99, [[1], [np.nan]], [[np.nan], [1]])), {}, "in common"),
    ],
)
def test_what_cannot_be_shown_is_explained(scans, options, words):
    result = subject_change(mapped_study(scans), ARTERY, **options)
    assert np.isnan(result.change).all()
    assert result.largest is None
    assert words in result.notes[0]


def test_a_measure_with_no_published_error_is_tested_for_focal_change_alone():
    def result(later, **settings):
        mapped = mapped_study(visits(1.0, later, noise=0.05), measure="shear", **settings)
        mapped.maps.values["shear"] = 300 * mapped.maps.thickness
        return subject_change(mapped, ARTERY)

    assert result(2.0).sentence.startswith("No focal change found")
    assert result(2.0, rescan_sd=10).significant.all()
    assert result(1 + bump(1)).sentence.startswith("Increased by")
    assert result(1 + bump(1)).largest_change.value == pytest.approx(300, rel=0.1)


def test_a_measure_that_is_mostly_zero_does_not_take_its_silence_for_precision():
    deposit = np.where(bump(1) > 0.4, 1.0, 0)
    assert result_of(deposit, 1.25 * deposit, noise=0).verdict == "no change found"
    assert (
        result_of(deposit, deposit + np.where(bump(1, (-4, -9)) > 0.4, 1.5, 0), noise=0).verdict
        == "thickened"
    )


def test_the_rescan_sd_is_what_tracing_error_leaves_unexplained():
    assert estimate_rescan_sd(mapped_study(cohort(6, noise=0.25), se=0.15)) == pytest.approx(0.2, abs=0.01)
    settings = with_rescan_error(Settings(), mapped_study(cohort(6, noise=0.25), se=0.15))
    assert settings.rescan_mean_sd < 0.03 < settings.rescan_sd
    with pytest.raises(InputError, match="two visits"):
        estimate_rescan_sd(mapped_study(visits(1.0)))


def test_an_artery_that_is_not_in_the_study_is_refused():
    with pytest.raises(InputError, match="no nobody left"):
        subject_change(mapped_study(cohort(2, 0.5), 0.1), Artery("nobody", "left"))


def test_a_thick_layer_is_tested_as_keenly_as_a_thin_wall():
    assert result_of(7.0, 7 + bump(0.8)).verdict == "thickened"
    thick, thin = (result_of(mm, mm).smallest_detectable for mm in (7.0, 1.0))
    assert thick == pytest.approx(thin, rel=0.05)
    assert thick == pytest.approx(0.54, rel=0.05)
