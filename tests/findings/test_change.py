import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.findings.change import NO_REPEATS, estimate_rescan_sd, subject_change, time_course
from tests.study.synthetic import SIZE, bump, cohort, mapped_study, record

ARTERY = Artery("000", "left")


def visits(*maps, dates=("", "", "")):
    return [(record("000", v, date=dates[v]), values) for v, values in enumerate(maps)]


def test_the_three_masks_ask_three_questions():
    result = subject_change(mapped_study(visits(1.0, 1 + bump(2.5)), se=0.05), ARTERY)
    np.testing.assert_allclose(result.change, bump(2.5), atol=1e-6)
    np.testing.assert_allclose(result.tracing_se, np.sqrt(2) * 0.05, rtol=1e-6)
    np.testing.assert_allclose(result.se, np.sqrt(2) * np.hypot(0.05, result.rescan_sd), rtol=1e-6)
    np.testing.assert_allclose(result.detectable, 1.96 * result.se, rtol=1e-3)
    assert 0 < result.significant.sum() < result.beyond_tracing.sum() < result.published.sum()
    assert result.significant[result.largest]
    assert result.notes == ()


def test_an_error_that_repeats_share_is_not_called_change():
    mapped = mapped_study(cohort(1, noise=0.22), se=0.05)
    result = subject_change(mapped, ARTERY)
    assert result.beyond_tracing.mean() > 0.25
    assert not result.significant.any()
    assert "cautious default" in result.error_model


@pytest.mark.parametrize("se", [np.nan, 0.0])
def test_a_single_tracing_gets_an_allowance_that_follows_its_noise(se):
    clean, rough = (subject_change(mapped_study(cohort(1, 2.0, noise=sd), se), ARTERY) for sd in (0.1, 0.5))
    assert clean.significant.any()
    assert not rough.significant[bump(1) < 0.05].any()
    assert np.nanmean(rough.se) == pytest.approx(0.5 * np.sqrt(2), rel=0.15)
    assert np.isnan(clean.p_published).all()
    assert clean.notes == (NO_REPEATS,)


def test_any_two_visits_or_a_rate_over_all():
    dates = ("2020-01-01", "2021-01-01", "2024-01-01")
    mapped = mapped_study(visits(1.0, 1.1, 1.4, dates=dates), se=0.1)
    assert subject_change(mapped, ARTERY).change == pytest.approx(0.4)
    for pair in (("follow-up", "final"), ("final", "follow-up")):
        assert subject_change(mapped, ARTERY, pair).change == pytest.approx(0.3)
    rate = subject_change(mapped, ARTERY, per_year=True)
    assert (rate.change, rate.unit) == (pytest.approx(0.1, abs=1e-3), "mm a year")
    course = time_course(mapped, ARTERY, 7)
    np.testing.assert_allclose([course.years, course.values], [[0, 1, 4], [1, 1.1, 1.4]], atol=0.01)
    np.testing.assert_allclose(course.margin, 1.96 * np.hypot(0.1, rate.rescan_sd), rtol=0.01)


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


def test_a_measure_that_is_not_a_length_has_no_default_rescan_sd():
    for sd, tested in ((None, False), (0.5, True)):
        mapped = mapped_study(visits(1.0, 2.0), measure="shear", rescan_sd=sd)
        mapped.maps.values["shear"] = 3 * mapped.maps.thickness
        result = subject_change(mapped, ARTERY)
        assert result.change == pytest.approx(3)
        assert result.significant.all() == tested


def test_the_rescan_sd_is_what_tracing_error_leaves_unexplained():
    assert estimate_rescan_sd(mapped_study(cohort(6, noise=0.25), se=0.15)) == pytest.approx(0.2, abs=0.01)
    with pytest.raises(InputError, match="two visits"):
        estimate_rescan_sd(mapped_study(visits(1.0)))


def test_an_artery_that_is_not_in_the_study_is_refused():
    with pytest.raises(InputError, match="no nobody left"):
        subject_change(mapped_study(cohort(2, 0.5), 0.1), Artery("nobody", "left"))
