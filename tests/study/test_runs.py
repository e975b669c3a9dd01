from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from carotidmap.core.monitor import Monitor
from carotidmap.findings.analysis import conclude
from carotidmap.findings.runs import runs_table
from carotidmap.simulation.cohort import simulate
from carotidmap.simulation.files import write_cohort, write_vaults
from carotidmap.storage.exports import write_results
from carotidmap.storage.project import open_project, read_runs
from carotidmap.storage.studies import load_study
from carotidmap.study.mapping import map_study
from carotidmap.study.optimising import optimise, with_displacement
from carotidmap.study.runs import KEPT_RUNS, correspondence_scores, run_of, runs_before
from carotidmap.study.settings import Settings
from tests.correspondence.cohorts import cohort, laid_out


@cache
def optimised(method):
    return optimise(laid_out(method))


def in_folder(mapped, manifest):
    """The same maps, as if they had been read from a manifest."""
    read = replace(mapped.study.manifest, path=str(manifest), truth={})
    return replace(mapped, study=replace(mapped.study, manifest=read))


@pytest.mark.parametrize("method", ["mdl", "paired"])
def test_the_true_error_is_the_simulator_s_own(method):
    mapped = optimised(method)
    exact = np.nanmean(cohort()[0].landmark_errors(mapped.keys, mapped.maps.landmarks))
    assert correspondence_scores(mapped).true_error == pytest.approx(exact, rel=0.03)


def test_the_default_has_the_higher_description_length_and_the_better_match():
    mdl, paired = map(run_of, map(optimised, ("mdl", "paired")))
    assert paired.history[-1, 2] > mdl.history[-1, 2]
    assert paired.scores.visit_mismatch < mdl.scores.visit_mismatch
    assert paired.scores.true_error < mdl.scores.true_error / 2


def test_distorted_cells_are_those_halved_or_doubled():
    start = laid_out()
    squeezed = start.correspondence.displacement.copy()
    squeezed[..., 1] = -0.6 * np.maximum(start.template.points[:, 1], 0)
    in_ica = (start.template.grid.corners[..., 1].mean(1) > 0).mean()
    assert correspondence_scores(start).distorted_cells == 0
    assert correspondence_scores(with_displacement(start, squeezed)).distorted_cells == pytest.approx(
        100 * in_ica
    )


def test_the_truth_is_read_from_its_folder_unless_that_holds_another_cohort_or_is_damaged(tmp_path):
    made, mapped = cohort()[0], optimised("paired")
    read = in_folder(mapped, write_cohort(made, tmp_path))
    expected = correspondence_scores(mapped).true_error
    assert correspondence_scores(read).true_error == pytest.approx(expected, rel=0.03)
    write_cohort(simulate(replace(made.design, seed=5, repeats=1)), tmp_path)
    assert np.isnan(correspondence_scores(read).true_error)
    for path in (tmp_path / "truth").glob("*.csv"):
        path.write_text("x,y\n1,2")
    assert np.isnan(correspondence_scores(read).true_error)
    assert np.isnan(correspondence_scores(in_folder(mapped, tmp_path / "real" / "study.csv")).true_error)


def test_written_vaults_have_their_truth_too(tmp_path):
    study = load_study(write_vaults({"subjects": 1, "visits": 2, "change": 0.0}, tmp_path, Monitor()))
    assert 0 < correspondence_scores(map_study(study, Settings())).true_error < 0.5


def test_a_run_is_kept_only_if_it_ran_and_is_of_the_same_scans():
    old, new, monitor = optimised("mdl"), laid_out("paired"), Monitor()
    (kept,) = runs_before(new, old, (), monitor)
    assert (kept.number, kept.settings.method) == (1, "mdl")
    assert runs_before(old, old, (kept,), monitor) == runs_before(old, new, (kept,), monitor) == (kept,)
    assert runs_before(laid_out(ragged=True), old, (kept,), monitor) == ()
    many = runs_before(new, old, tuple(replace(kept, number=n + 1) for n in range(KEPT_RUNS)), monitor)
    assert [run.number for run in many] == list(range(2, KEPT_RUNS + 2))


def test_runs_and_the_truth_come_back_from_the_results_folder(tmp_path):
    analysis, runs = conclude(optimised("paired")), (run_of(optimised("mdl")),)
    write_results(analysis, tmp_path, runs=runs)
    opened, kept = open_project(tmp_path / "study.carotid"), read_runs(tmp_path / "study.carotid")
    table = runs_table([*kept, run_of(opened, kept)])
    pd.testing.assert_frame_equal(table, runs_table([*runs, run_of(analysis, runs)]))
    assert list(pd.read_csv(tmp_path / "runs.csv").run) == ["Run 1: mdl", "Run 2: paired"]
    assert table.true_error.notna().all()
    np.testing.assert_array_equal(kept[0].quality.specificity, runs[0].quality.specificity)
    assert len(pd.read_csv(tmp_path / "shape_scores.csv")) == len(analysis.keys)
