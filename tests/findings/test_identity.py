"""The same-artery check, through the real pipeline."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.core.manifest import Artery, Manifest, ScanKey, ScanRecord
from carotidmap.findings.change import subject_change
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.identity import doubts, identity_notices, withheld
from carotidmap.findings.people import gather
from carotidmap.findings.subjects import subject_table
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.decisions import Correction
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.carotid.arteries import moved, scene, traced

VISITS = ("baseline", "follow-up")
ARTERY = Artery("a", "left")
ONE = ArteryShape(plaques=(Plaque(1.5, 0, 0.9, 3.5, 0.8, 0.3),))
OTHER = ArteryShape(cca=9, sinus=7, ica=6.2, eca=4.2, ica_angle=0.5, plaques=(Plaque(1.5, -8, 3, 3, 0.8),))


@cache
def scan(shape, seed, scale=(1, 1, 1)):
    (tracing,) = traced(scene(shape, seed, amount=0.5), noise=0.08, seed=seed)
    return (moved(tracing, np.diag([*scale, 1.0])),)


def mapped_from(**people):
    tracings = {
        ScanKey(subject, "left", visit): each
        for subject, scans in people.items()
        for visit, each in zip(VISITS, scans, strict=False)
    }
    records = tuple(ScanRecord(key, (), VISITS.index(key.visit)) for key in tracings)
    return map_study(study_from(Manifest("carotid", records, VISITS), tracings), Settings(spacing=1))


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ((OTHER, 2), "does not look like the same artery"),
        ((ONE, 2, (1, -1, 1)), "mirror image"),
        ((ONE, 2, (1.1, 1.1, 1.1)), "% larger than baseline"),
        ((ONE, 2, (0.9, 0.9, 1)), "% smaller than baseline"),
    ],
)
def test_a_wrong_follow_up_is_withheld_and_shows_no_change(later, words):
    mapped = mapped_from(a=(scan(ONE, 1), scan(*later)))
    result, row = subject_change(mapped, ARTERY), subject_table(mapped).iloc[0]
    assert result.verdict == row.verdict == "withheld"
    assert words in result.sentence and words in row["flags"]
    assert np.isnan([result.change, result.estimate, result.p, result.p_published]).all()
    assert row.filter(like="change").isna().all()
    assert not gather(mapped, Contrast()).sides


@pytest.mark.parametrize(
    "grown",
    [
        replace(ONE, plaques=(*ONE.plaques, Plaque(2.5, -8, -0.9, 2.5, 0.65, outward=0.0))),
        replace(ONE, plaques=(*ONE.plaques, Plaque(2.5, 3, -0.5, 2.5, 0.65, outward=1.0))),
        replace(ONE, intima=1.1),
        replace(ONE, plaques=(*ONE.plaques, Plaque(0.4, 0, 0, 1000, np.inf, outward=1.0))),
    ],
)
def test_real_progression_passes(grown):
    assert subject_change(mapped_from(a=(scan(ONE, 1), scan(grown, 2))), ARTERY).verdict == "thickened"


def test_a_large_smooth_error_does_not_make_another_artery():
    cohort = simulate(Design(subjects=10, seed=1033, noise=0.1, shared_error=0.28))
    mapped = map_study(study_from(cohort.manifest, cohort.tracings), Settings(spacing=2, method="arc-length"))
    assert "does not look like" not in str(doubts(mapped))


def test_a_mirror_image_is_told_by_its_shape_where_the_wall_is_even():
    skewed = ArteryShape(oval=(0, 0.08), sway=1.0)
    assert (
        "mirror image" in withheld(mapped_from(a=(scan(skewed, 1), scan(skewed, 2, (1, -1, 1)))))[ARTERY][0]
    )
    assert not withheld(mapped_from(a=(scan(skewed, 1), scan(skewed, 2))))


def test_an_impossible_calibre_is_withheld_at_a_single_visit():
    assert "mm wide" in withheld(mapped_from(a=(scan(ONE, 1, (1.7, 1.7, 1)),)))[ARTERY][0]


def test_a_long_wide_bulb_is_not_an_impossible_calibre():
    wide = replace(ONE, cca=11, sinus=11, plaques=(Plaque(1.5, -8, 0, 4.5, np.inf, outward=1.0),))
    assert not withheld(mapped_from(a=(scan(wide, 1),)))


def test_swapped_follow_ups_name_each_other_and_a_reviewer_can_accept_one():
    mapped = mapped_from(a=(scan(ONE, 1), scan(OTHER, 2)), b=(scan(OTHER, 1), scan(ONE, 2)))
    assert "follow-up matches b/left/baseline" in doubts(mapped)[ARTERY][0]
    study = mapped.study.logged(Correction(mapped.keys[0], "accept", "the same patient"))
    accepted = map_study(study, mapped.settings, previous=mapped)
    assert list(withheld(accepted)) == [Artery("b", "left")]
    assert list(gather(accepted, Contrast()).sides) == ["a"]
    row = subject_table(accepted).iloc[0]
    assert row.verdict != "withheld" and "accepted in review" in row["flags"]


def test_people_who_look_alike_are_told_apart_by_their_exchanged_scans():
    cohort = simulate(Design(subjects=2, repeats=1, seed=29))
    first, second = [record.key for record in cohort.manifest.records if record.order]
    tracings = cohort.tracings | {first: cohort.tracings[second], second: cohort.tracings[first]}
    for artery in (first.artery, second.artery):
        assert not doubts(mapped_from(a=[tracings[ScanKey(*artery, visit)] for visit in VISITS]))
    mapped = map_study(study_from(cohort.manifest, tracings), Settings(spacing=1))
    assert list(withheld(mapped)) == [first.artery, second.artery]
    assert f"follow-up matches {second.subject}/left/baseline" in doubts(mapped)[first.artery][0]


@pytest.mark.parametrize(("scale", "told"), [(1.0, False), (1.04, True)])
def test_a_visit_that_is_scaled_as_a_whole_is_told(scale, told):
    people = {f"p{n}": (scan(ONE, 10 + n), scan(ONE, 20 + n, (scale,) * 3)) for n in range(5)}
    assert any("check the calibration" in each for each in identity_notices(mapped_from(**people))) == told


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        ((replace(ONE, plaques=(*ONE.plaques, Plaque(1.5, 5, 0, 3, np.inf))), 2), "thickened"),
        ((ONE, 2, (1.15, 1.15, 1.15)), "withheld"),
    ],
)
def test_a_bare_lumen_may_narrow_but_not_change_scale(later, verdict):
    bare = [(replace(tracing, outer=None),) for (tracing,) in (scan(ONE, 1), scan(*later))]
    result = subject_change(mapped_from(a=bare), ARTERY)
    assert result.verdict == verdict
    assert verdict == "withheld" or result.sentence.startswith("Narrowed by")
