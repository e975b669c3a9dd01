from dataclasses import replace

import numpy as np
import pytest

from carotidmap.carotid.scan import Sector
from carotidmap.core.errors import Cancelled, InputError
from carotidmap.core.manifest import SIMULATED
from carotidmap.core.monitor import Monitor
from carotidmap.core.tracing import Tracing
from carotidmap.findings.analysis import analyze
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.simulation.files import write_cohort
from carotidmap.storage.studies import load_study
from carotidmap.study.corrections import placed
from carotidmap.study.decisions import Correction
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import extend, map_study
from carotidmap.study.optimising import optimise, with_displacement
from carotidmap.study.settings import Settings
from tests.benchmarks.accuracy import truly_matched
from tests.carotid.arteries import moved, rigid, scene, traced
from tests.correspondence.cohorts import cohort, laid_out

COARSE = Settings(spacing=0.8)


def part(made, wanted, tracings=None):
    records = tuple(record for record in made.manifest.records if wanted(record.key))
    return study_from(replace(made.manifest, records=records), tracings or made.tracings)


def one_artery(first, second):
    made = cohort(subjects=1)[0]
    keys = [record.key._replace(side="left") for record in made.manifest.records]
    records = tuple(replace(record, key=key) for record, key in zip(made.manifest.records, keys, strict=True))
    return study_from(replace(made.manifest, records=records), dict(zip(keys, (first, second), strict=True)))


def true_errors(method, **design):
    result = optimise(laid_out(method, **design))
    return cohort(**design)[0].landmark_errors(result.keys, result.maps.landmarks)


def test_paired_halves_the_true_error():
    ours, theirs = (true_errors(method, subjects=10) for method in ("paired", "published"))
    assert np.nanmean(ours) < 0.5 * np.nanmean(theirs)


def test_paired_scores_nearly_all_that_visits_of_different_lengths_share():
    ours, theirs = (true_errors(method, ragged=True) for method in ("paired", "arc-length"))
    assert np.nanmean(ours) < 0.4
    assert np.isfinite(ours).mean() > 0.95 * np.isfinite(theirs).mean()


@pytest.mark.parametrize("growth", ["inward", "outward"])
def test_a_planted_change_keeps_its_height(growth):
    """The same scans with no change are subtracted: in so few people, chance misfit outweighs any loss."""
    (made, study), (_, still) = (
        cohort(subjects=6, change=c, growth=growth, noise=0.1, repeats=5) for c in (0.5, 0)
    )
    result = map_study(study, COARSE)
    unchanged = map_study(still, COARSE)
    unchanged = with_displacement(
        replace(unchanged, layout=replace(unchanged.layout, template=result.template)),
        result.correspondence.displacement,
    )
    planted = np.array([made.planted(result.keys[i], result.maps.landmarks[i]) for i in range(1, 12, 2)])
    peak = planted > 0.4
    ours = result.maps.thickness[1::2] - unchanged.maps.thickness[1::2]
    ideal = truly_matched(made, result) - truly_matched(made, unchanged)
    assert ours[peak].mean() > 0.95 * ideal[peak].mean() > 0.35


def test_swapping_the_visits_only_flips_the_change():
    first, second = traced(scene(seed=1), 2, 0.2), traced(scene(seed=2), 2, 0.2, seed=1)
    forward, backward = (analyze(one_artery(*pair), COARSE) for pair in ((first, second), (second, first)))
    assert forward.findings.group.effect == pytest.approx(
        -backward.findings.group.effect, abs=2e-3, nan_ok=True
    )
    assert "only one" in forward.correspondence.reason and len(forward.layout.registrations) == 1


def test_neither_row_order_nor_pose_changes_the_result():
    made, study = cohort()
    result = analyze(study, COARSE)
    reordered = study_from(replace(made.manifest, records=made.manifest.records[::-1]), made.tracings)
    assert np.array_equal(analyze(reordered, COARSE).maps.thickness, result.maps.thickness, equal_nan=True)
    turned = {
        key: tuple(moved(t, rigid(n)) for t in some) for n, (key, some) in enumerate(made.tracings.items())
    }
    assert analyze(study_from(made.manifest, turned), COARSE).maps.thickness == pytest.approx(
        result.maps.thickness, abs=0.02, nan_ok=True
    )


def test_visits_agree_on_branches_of_nearly_one_size_and_the_doubt_is_flagged():
    twins = ArteryShape(sinus=5.5, ica=5.5, eca=5.45, plaques=(Plaque(1.5, -3, 0.5, 3, 0.8),))
    scenes = scene(twins, 1), scene(replace(twins, eca=5.9), 2)
    study = one_artery(*(traced(each) for each in scenes))
    result = map_study(study, COARSE)
    rest = [each.position.to_rest(points) for each, points in zip(scenes, result.maps.landmarks, strict=True)]
    assert np.nanmean(np.linalg.norm(rest[0] - rest[1], axis=1)) < 0.8
    assert result.layout.unconfirmed == (study.keys[0].artery,)
    confirmed = study.logged(placed(Correction(study.keys[0], "confirm", "Doppler"), result))
    assert not map_study(confirmed, COARSE).layout.unconfirmed


def test_another_artery_at_follow_up_is_flagged_as_a_poor_registration():
    other = ArteryShape(
        cca=6, sinus=9, ica=6, eca=3.5, ica_angle=0.7, eca_angle=0.1, plaques=(Plaque(1.5, -8, 2, 3, 0.7),)
    )
    sound, wrong = (
        map_study(one_artery(traced(scene()), traced(second)), COARSE)
        for second in (scene(seed=5), scene(other))
    )
    assert not any("poor registration" in notice for notice in sound.notices)
    assert any("poor registration" in notice for notice in wrong.notices)


def test_only_what_depends_on_a_change_is_redone():
    study = cohort()[1]
    first = analyze(study, COARSE)
    assert map_study(study, replace(COARSE, rescan_sd=0.1), previous=first).maps is first.maps
    assert map_study(study, Settings(spacing=1), previous=first).layout.surfaces == first.layout.surfaces
    marked = study.with_corrections(
        (Correction(study.keys[0], "unreadable", "shadow", sector=Sector(-9, -3, 0, 90)),)
    )
    again = map_study(marked, COARSE, previous=first)
    assert [a is b for a, b in zip(again.layout.surfaces, first.layout.surfaces, strict=True)] == [
        False
    ] * 2 + [True] * 6
    hidden = np.isnan(again.maps.thickness) & (again.maps.areas > 0)
    assert hidden[:, np.abs(again.template.points[:, 1] + 6) < 5].any(1).tolist() == [True] + [False] * 7


def test_a_frozen_study_gains_a_patient_and_a_visit_and_keeps_its_maps():
    made, whole = cohort(visits=3)
    earlier = {k: s for k, s in whole.scans.items() if k.subject != "sim-02" and k.visit != "follow-up 2"}
    before = analyze(replace(whole, scans=earlier), COARSE)
    after = extend(before, whole)
    had = [after.keys.index(key) for key in before.keys]
    assert after.template == before.template
    assert np.array_equal(after.maps.thickness[had], before.maps.thickness, equal_nan=True)
    assert np.array_equal(after.maps.landmarks[had], before.maps.landmarks, equal_nan=True)
    assert np.nanmean(made.landmark_errors(after.keys, after.maps.landmarks)) < 0.5
    assert np.abs(after.correspondence.displacement[3]).max() > 0.2
    assert map_study(whole, replace(COARSE, rescan_sd=0.1), previous=after).maps is after.maps
    assert not map_study(replace(whole, scans=dict(whole.scans)), COARSE, previous=after).layout.frozen


def test_one_short_scan_does_not_shrink_the_template():
    made = cohort()[0]
    key = made.manifest.records[0].key
    short = replace(made.truth[key], heights=made.truth[key].heights[12:-8])
    result = map_study(part(made, bool, made.tracings | {key: traced(short)}), COARSE)
    assert result.template.cca_rows == map_study(cohort()[1], COARSE).template.cca_rows
    assert "covers" in result.layout.flags[key][0]


def test_loading_names_every_bad_scan_or_skips_them_and_reuses_the_rest(tmp_path):
    manifest = write_cohort(cohort(subjects=2)[0], tmp_path)
    first = load_study(manifest)
    assert SIMULATED in first.manifest.notices
    files = sorted((tmp_path / "contours").iterdir())
    files[0].write_text("")
    files[3].unlink()
    with pytest.raises(InputError) as refused:
        load_study(manifest)
    assert [(p.subject, p.file) for p in refused.value.problems] == [
        ("sim-01", str(files[0])),
        ("sim-02", str(files[3])),
    ]
    rest = load_study(manifest, skip_bad=True, previous=first)
    assert len(rest.excluded) == 2 and all(rest.scans[key] is first.scans[key] for key in rest.keys)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"master": "nobody"}, "not in the study"),
        ({"thickness": "radial"}, "layer"),
        ({"measure": "x"}, "no measure"),
        ({"spacing": 0}, "between"),
    ],
)
def test_impossible_settings_are_refused(choices, cause):
    with pytest.raises(InputError, match=cause):
        analyze(cohort(subjects=1)[1], **choices)


def test_scans_with_and_without_a_wall_cannot_be_mixed():
    tracing = traced(scene())[0]
    with pytest.raises(InputError, match="follow-up has no wall"):
        map_study(one_artery((tracing,), (Tracing(None, tracing.inner),)))


def test_a_monitor_can_cancel():
    class Cancel(Monitor):
        def progress(self, task, done, total):
            if done:
                raise Cancelled

    with pytest.raises(Cancelled):
        analyze(cohort()[1], monitor=Cancel())


def test_a_path_in_place_of_a_study_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="read it with load_study"):
        analyze("study.csv")
