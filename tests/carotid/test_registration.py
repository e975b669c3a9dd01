"""Visits are matched to the truth, and the fit does not wander where a smooth tube shows nothing."""

import numpy as np
import pytest

from carotidmap.carotid.mapping.posture import RIPPLE_MODES, posture_of
from carotidmap.core.arrays import unit
from carotidmap.core.motions import transform
from carotidmap.correspondence.registration import Deformations
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.carotid_visits import agree
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.benchmarks.tracings import retraced


def errors(made):
    result = map_study(study_from(made.manifest, made.tracings), Settings(spacing=1.0))
    return made.landmark_errors(result.keys, result.maps.landmarks), result


def test_a_long_ica_does_not_slide_along_itself():
    made = retraced(Design(subjects=2, seed=310, repeats=2), ("whole", "whole"), reach=41, bent=True)
    error, result = errors(made)
    assert np.nanmean(error[:, result.template.points[:, 1] > 20]) < 0.9


@pytest.mark.parametrize("style", [("ICA alone", "ICA alone"), ("whole", "ICA alone")])
def test_with_no_eca_points_match_within_half_a_millimetre_in_any_posture(style):
    assert np.nanmean(errors(retraced(Design(subjects=3, seed=310, repeats=3), style))[0]) < 0.5


def test_a_smooth_tube_is_turned_to_face_as_the_whole_artery_does():
    made = retraced(Design(subjects=8, seed=310, repeats=1), ("whole", "tube"))
    study = study_from(made.manifest, made.tracings)
    for visits in study.arteries.values():
        keys = [study.keys[v] for v in visits]
        facing = []
        for key, scan in zip(keys, agree([study.scans[key] for key in keys]), strict=True):
            ends = transform(np.linalg.inv(scan.pose), np.array([[1.0, 0, 0], [5, 0, 0]]))
            facing.append(unit(np.diff(made.truth[key].position.to_rest(ends), axis=0))[0])
        assert facing[0] @ facing[1] > np.cos(np.radians(45))


def test_a_tube_that_leans_far_is_matched_the_right_way_round_and_not_across_the_mouth():
    made = retraced(Design(subjects=2, seed=7100, repeats=3), ("whole", "full tube"))
    error, result = errors(made)
    assert np.nanmean(error, 1).max() < 1.2
    r, s = result.template.points.T
    across_the_mouth = result.maps.thickness[:, (r < -2) & (r > -8) & (s > -9) & (s < -1)]
    assert np.isfinite(across_the_mouth[::2]).all() and np.isnan(across_the_mouth[1::2]).all()


def test_normals_stay_square_to_a_surface_that_is_carried_to_the_common_space():
    made = retraced(Design(subjects=1, repeats=1), ("whole", "whole"))
    posture = posture_of(list(study_from(made.manifest, made.tracings).scans.values()), (-15, 10))
    family, rng = Deformations(posture.functions, posture.mixing(), RIPPLE_MODES), np.random.default_rng(0)
    coefficients = rng.normal(0, 0.7, family.mixing.shape[2])
    common, along = rng.uniform(-8, 8, (50, 3)), unit(rng.normal(size=(50, 3)))
    in_visit = family.to_visit(common + 0.05 * along, coefficients) - family.to_visit(common, coefficients)
    normals = unit(np.cross(in_visit, rng.normal(size=(50, 3))))
    assert np.abs(np.sum(normals * along, 1)).max() > 0.1
    assert np.abs(np.sum(family.normals_in_common(common, normals, coefficients) * along, 1)).max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_the_shared_map_does_not_fold_back_where_the_visits_end(seed):
    cohort = simulate(Design(subjects=2, repeats=1, seed=seed))
    mapped = map_study(study_from(cohort.manifest, cohort.tracings), Settings(spacing=1))
    for surface in mapped.layout.surfaces:
        rises = np.diff(surface.position[:, -20, 2])[surface.covered[1:, -20]]
        assert rises.min() > 0.1


def test_a_tube_that_was_read_upside_down_is_turned_over():
    made = retraced(Design(subjects=1, seed=310, repeats=1), ("whole", "tube"))
    whole, tube = study_from(made.manifest, made.tracings).scans.values()
    right, mended = (agree([whole, each])[1] for each in (tube, tube.upended()))
    assert tube.upended().pose[2, :3] @ tube.pose[2, :3] == pytest.approx(-1)
    assert mended.pose == pytest.approx(right.pose, abs=1e-3)
    assert mended.outer.rings == pytest.approx(right.outer.rings, abs=1e-3)
