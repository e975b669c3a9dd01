"""Every correction is applied, or the analysis stops and names it."""

import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.carotid.scan import Sector
from carotidmap.cli import main
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.simulation.files import write_cohort
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections import placed, save_corrections
from carotidmap.study.decisions import WHOLE_STUDY, Correction, UnappliedError
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import extend, map_study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings
from tests.carotid.arteries import moved, rigid, scene, traced
from tests.correspondence.cohorts import cohort

COARSE = Settings(spacing=1)
TWINS = ArteryShape(sinus=5.5, ica=5.5, eca=5.35, plaques=(Plaque(1.5, -3, 0.5, 3, 0.8),))
BASELINE, FOLLOW_UP = (ScanKey("a", "left", visit) for visit in ("baseline", "follow-up"))
SCENES = {BASELINE: scene(TWINS, 1), FOLLOW_UP: scene(replace(TWINS, eca=6.1), 2)}
"""The baseline's ICA is just the larger branch, and the follow-up's ECA is larger by more."""


def study_of(tracings):
    records = tuple(ScanRecord(key, (), order) for order, key in enumerate(tracings))
    return study_from(Manifest("carotid", records, tuple(key.visit for key in tracings)), tracings)


@cache
def borderline(*keys):
    return study_of({key: traced(SCENES[key]) for key in keys})


def decided(study, *arguments, **more):
    return study.logged(placed(Correction(*arguments, **more), map_study(study, COARSE)))


def true_ica_is_mapped(mapped):
    """At rest, the simulated ICA lies toward +x."""
    high = mapped.template.points[:, 1] > 5
    rest = [
        SCENES[k].position.to_rest(each[high])
        for k, each in zip(mapped.keys, mapped.maps.landmarks, strict=True)
    ]
    return [bool(np.nanmean(points[:, 0]) > 0) for points in rest]


@pytest.mark.parametrize(("action", "expected"), [("confirm", True), ("swap", False)])
def test_the_vessel_that_a_reviewer_chose_stays_the_ica_when_a_visit_leans_the_other_way(action, expected):
    assert true_ica_is_mapped(map_study(borderline(BASELINE), COARSE)) == [True]
    both = borderline(BASELINE, FOLLOW_UP)
    assert true_ica_is_mapped(map_study(both, COARSE)) == [False, False]
    log = decided(borderline(BASELINE), BASELINE, action, "Doppler").corrections
    mapped = map_study(both.with_corrections(log), COARSE)
    assert true_ica_is_mapped(mapped) == [expected] * 2 and not mapped.layout.unconfirmed


def test_a_decision_outlasts_the_exclusion_of_the_scan_that_it_was_made_on():
    study = decided(borderline(BASELINE, FOLLOW_UP), BASELINE, "swap", "Doppler")
    mapped = map_study(study.logged(Correction(BASELINE, "exclude", "motion")), COARSE)
    assert true_ica_is_mapped(mapped) == [True]


def test_a_version_1_confirmation_that_no_longer_names_a_vessel_is_asked_for_again():
    unplaced = Correction(BASELINE, "confirm", "Doppler")
    assert not map_study(borderline(BASELINE).logged(unplaced), COARSE).layout.unconfirmed
    assert map_study(borderline(BASELINE, FOLLOW_UP).logged(unplaced), COARSE).layout.unconfirmed


def test_an_unreadable_sector_stays_on_its_wall_when_a_visit_turns_the_frame():
    alone = decided(borderline(BASELINE), BASELINE, "unreadable", "shadow", sector=Sector(-9, -3, 0, 90))
    centres = []
    for study in (alone, borderline(BASELINE, FOLLOW_UP).with_corrections(alone.corrections)):
        maps = map_study(study, COARSE).maps
        centres.append(maps.landmarks[0][np.isnan(maps.thickness[0]) & (maps.areas[0] > 0)].mean(0))
    assert centres[0] == pytest.approx(centres[1], abs=0.7)


def test_a_decision_about_a_file_that_now_lies_elsewhere_is_named():
    log = decided(borderline(BASELINE), BASELINE, "confirm", "Doppler").corrections
    elsewhere = study_of({BASELINE: tuple(moved(t, rigid(3)) for t in traced(SCENES[BASELINE]))})
    with pytest.raises(
        UnappliedError, match=r"'confirm' of a/left/baseline \(Doppler\).*neither branch"
    ) as error:
        map_study(elsewhere.with_corrections(log), COARSE)
    withdrawn = elsewhere.logged(*log, *(c.withdrawal() for c in error.value.corrections))
    assert map_study(withdrawn, COARSE).layout.unconfirmed


def test_moves_add_up_and_one_that_is_withdrawn_leaves_the_later_place():
    study = decided(borderline(BASELINE), BASELINE, "move", "slice", shift=2.0)
    study = decided(study, BASELINE, "move", "slice", shift=1.0)
    for each in (study, study.logged(study.corrections[0].withdrawal())):
        assert map_study(each, COARSE).layout.scans[0].shift == pytest.approx(3, abs=1e-3)


def test_acceptance_and_review_lapse_when_a_scan_changes():
    study = borderline(BASELINE, FOLLOW_UP)
    study = decided(decided(study, BASELINE, "accept", "same person"), BASELINE, "reviewed", "")
    assert study.accepted == {BASELINE.artery} and study.reviewed == {BASELINE}
    later = replace(study, stamps=study.stamps | {FOLLOW_UP: "edited"})
    assert not later.accepted and later.reviewed == {BASELINE}
    assert not replace(study, stamps=study.stamps | {BASELINE: "edited"}).reviewed


@pytest.mark.parametrize("action", ["swap", "move", "exclude"])
def test_a_frozen_study_refuses_what_would_change_its_maps(action):
    before = optimise(map_study(borderline(BASELINE), COARSE))
    log = decided(before.study, BASELINE, action, "late", shift=2.0 * (action == "move")).corrections
    grown = replace(borderline(BASELINE, FOLLOW_UP), corrections=log)
    with pytest.raises(UnappliedError, match=f"'{action}' of a/left/baseline.*frozen"):
        extend(before, replace(grown, stamps=grown.stamps | before.study.stamps))


def test_a_frozen_study_takes_a_confirmation_and_a_move_of_the_new_scan():
    before = optimise(map_study(borderline(BASELINE), COARSE))
    log = decided(before.study, BASELINE, "confirm", "late").corrections
    grown = borderline(BASELINE, FOLLOW_UP).logged(*log, Correction(FOLLOW_UP, "move", "slice", shift=1.0))
    after = extend(before, replace(grown, stamps=grown.stamps | before.study.stamps))
    assert true_ica_is_mapped(after) == [True, True] and after.layout.scans[1].shift == 1
    assert before.layout.unconfirmed and not after.layout.unconfirmed


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write_cohort(cohort(subjects=2)[0], tmp_path_factory.mktemp("cohort")).parent


@pytest.fixture
def manifest(written, tmp_path):
    return shutil.copytree(written, tmp_path / "cohort") / "study.csv"


def write_version_1(manifest, **entry):
    key = cohort(subjects=2)[1].keys[1]
    entry = {"key": key._asdict(), "reason": "motion", "time": "", "shift": 0.0, "sector": None} | entry
    manifest.with_suffix(".corrections.json").write_text(json.dumps({"version": 1, "corrections": [entry]}))
    return key


def test_an_exclusion_follows_a_respelt_visit_and_stops_at_a_renamed_one(manifest):
    key, rows = write_version_1(manifest, action="exclude"), manifest.read_text()
    manifest.write_text(rows.replace(",follow-up,", ",Follow-up,"))
    study = load_study(manifest)
    assert list(study.excluded) == [key._replace(visit="Follow-up")] and len(study.keys) == 3
    manifest.write_text(rows.replace(",follow-up,", ",FU,"))
    with pytest.raises(UnappliedError, match=f"'exclude' of {key}.*no such scan"):
        map_study(load_study(manifest), COARSE)


def test_a_renamed_manifest_does_not_lose_its_corrections_unannounced(manifest):
    write_version_1(manifest, action="exclude")
    copy = shutil.copy(manifest, manifest.with_name("trial.csv"))
    assert "study.corrections.json" in load_study(copy).manifest.notices[-1]
    manifest.unlink()
    with pytest.raises(InputError, match=r"Rename the file trial\.corrections\.json"):
        load_study(copy)


@pytest.mark.parametrize(
    "entry",
    [
        *({"action": "move", "shift": shift} for shift in ("3", None, float("nan"), 300, True, 0)),
        {"action": "move", "shfit": 3},
        {"action": "unreadable"},
        {"action": "unreadable", "sector": {"bottom": 3, "top": -3, "start": 0, "end": 90}},
        {"action": "unreadable", "sector": {"bottom": 300, "top": 310, "start": 0, "end": 90}},
        {"action": "exclude", "reason": None},
        {"action": "delete"},
    ],
)
def test_a_faulty_entry_stops_the_run_and_is_named(manifest, tmp_path, capsys, entry):
    key = write_version_1(manifest, **entry)
    assert main(["run", str(manifest), "-o", str(tmp_path / "out"), "--no-figures"]) == 2
    message = capsys.readouterr().err
    assert str(key) in message and "study.corrections.json" in message and not (tmp_path / "out").exists()


def test_a_damaged_file_is_refused(manifest):
    manifest.with_suffix(".corrections.json").write_text("{")
    with pytest.raises(InputError, match="corrections cannot be read"):
        load_study(manifest)


def test_the_log_only_grows_even_when_saved_from_an_older_state(manifest):
    write_version_1(manifest, action="exclude")
    old = load_study(manifest)
    newer = Correction(old.keys[0], "unreadable", "shadow", reviewer="RB", sector=Sector(-9, -3, 0, 90))
    newer = placed(newer, map_study(old, COARSE))
    save_corrections(old.logged(newer))
    undo = old.corrections[0].withdrawal("RB")
    save_corrections(old.logged(undo))
    again = load_study(manifest)
    assert again.corrections == (*old.corrections, newer, undo)
    assert again.in_force == (newer,) and not again.excluded


def test_a_blind_study_gives_no_results_until_it_is_unblinded_in_the_log(manifest, tmp_path, capsys):
    save_corrections(load_study(manifest).logged(Correction(WHOLE_STUDY, "blind", "")))
    run = ["run", str(manifest), "-o", str(tmp_path / "out"), "--no-figures", "--spacing", "1"]
    assert main(run) == 2 and "blind" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert main([*run, "--unblind", "database lock"]) == 0
    last = load_study(manifest).corrections[-1]
    assert (last.action, last.reason) == ("unblind", "database lock") and last.reviewer and last.time
