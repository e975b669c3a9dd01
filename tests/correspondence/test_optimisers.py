from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.carotid.scan import MAIN
from carotidmap.carotid.signed_distance import SignedDistance
from carotidmap.core.monitor import Monitor
from carotidmap.correspondence.cells import Cells
from carotidmap.study.optimising import optimise
from tests.correspondence.cohorts import laid_out


@cache
def optimised(method, **design):
    return optimise(laid_out(method, **design))


class StopAt(Monitor):
    def __init__(self, iteration):
        self.at, self.steps = iteration, []

    def iteration(self, step):
        self.steps.append(step)
        return step.iteration < self.at


def test_mdl_and_the_published_method_lower_description_length_by_a_sixth():
    for method in ("mdl", "published"):
        first, last = optimised(method, subjects=10).correspondence.history[[0, -1], 2]
        assert last < 5 / 6 * first


def test_the_published_method_does_not_take_an_overshoot_for_convergence():
    found = optimised("published", subjects=10).correspondence
    assert 0 < found.history[-2, 2] - found.history[-1, 2] < 0.003


@pytest.mark.parametrize("method", ["mdl", "published", "paired"])
@pytest.mark.parametrize("ragged", [False, True])
def test_no_cell_folds_and_landmarks_stay_on_the_traced_wall(method, ragged):
    start, result = laid_out(method, ragged=ragged), optimised(method, ragged=ragged)
    template, moved = result.template, result.correspondence.displacement
    assert np.abs(moved).max() > 0.3
    ratios = Cells(template.grid).ratios(moved)
    assert ratios.min() > 0
    if method != "published":
        assert np.percentile(ratios, [1, 99]) == pytest.approx([0.75, 1.5], abs=0.5)
    assert template.constrain(moved) == pytest.approx(moved, abs=1e-6)
    seen, was = (np.isfinite(each.maps.shapes[..., 0]) for each in (result, start))
    assert np.mean(seen != was) < (0.01 if method == "paired" else 1e-9)
    away = np.abs(template.points[:, 1]) > 3
    for scan, shape in zip(result.layout.scans, result.maps.shapes, strict=True):
        assert (
            np.nanmax(np.abs(SignedDistance(scan.wall).distance(shape[away], np.full(away.sum(), MAIN))))
            < 0.12
        )


def test_the_published_method_holds_its_master_and_never_steps_more_than_half_a_spacing():
    start = laid_out("published")
    monitor = StopAt(1)
    result = optimise(replace(start, settings=replace(start.settings, master="sim-02/follow-up")), monitor)
    master = result.correspondence.master
    assert (result.keys[master].subject, result.keys[master].visit) == ("sim-02", "follow-up")
    steps = np.linalg.norm(result.correspondence.displacement, axis=2).max(1)
    assert steps[master] == 0 and 0 < np.delete(steps, master).min() <= steps.max() <= 0.4 + 1e-9
    assert (np.diff(optimised("published").correspondence.history[:, 2]) < 0).all()


def test_paired_gives_an_artery_s_visits_one_warp():
    moved = optimised("paired", ragged=False).correspondence.displacement
    assert np.array_equal(moved[::2], moved[1::2])


@pytest.mark.parametrize("method", ["mdl", "paired"])
@pytest.mark.parametrize("ragged", [False, True])
def test_the_warps_average_exactly_to_the_identity(method, ragged):
    assert np.abs(optimised(method, ragged=ragged).correspondence.displacement.mean(0)).max() < 1e-12


def test_warps_that_had_to_be_unfolded_still_average_to_the_identity():
    start = laid_out("mdl", ragged=False)
    size = optimised("mdl", ragged=False).correspondence.coefficients.shape
    wild = np.random.default_rng(0).normal(0, 0.1, size)
    settings = replace(start.settings, max_iterations=1)
    found = replace(start.correspondence, coefficients=wild)
    moved = optimise(replace(start, settings=settings, correspondence=found)).correspondence
    assert np.abs(moved.coefficients).mean() < 0.5 * np.abs(wild).mean()
    assert Cells(start.template.grid).ratios(moved.displacement).min() > 0
    assert np.abs(moved.displacement.mean(0)).max() < 1e-12


@pytest.mark.parametrize("method", ["mdl", "published"])
def test_a_stopped_run_keeps_its_state_and_continues_to_the_same_end(method):
    monitor = StopAt(3)
    stopped = optimise(laid_out(method), monitor)
    assert not stopped.correspondence.finished and "Stopped" in stopped.correspondence.reason
    assert monitor.steps[-1].displacement() == pytest.approx(stopped.correspondence.displacement)
    done = optimise(stopped).correspondence
    assert done.finished and "Converged" in done.reason
    assert (np.diff(done.history[:, 0]) > 0).all() and (np.diff(done.history[:, 1]) >= 0).all()
    assert done.history[-1, 2] == pytest.approx(optimised(method).correspondence.history[-1, 2], abs=0.3)


def test_the_iteration_limit_is_kept_and_named():
    start = laid_out()
    result = optimise(replace(start, settings=replace(start.settings, max_iterations=4))).correspondence
    assert result.history[-1, 0] == 4 and "limit of 4" in result.reason
