"""Shape scores, and the films."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageSequence

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.figures.films import replay, save_grid_film, save_mode_film
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.panels import Look
from carotidmap.figures.request import Request
from carotidmap.figures.shape_panels import aligned_shape, score_graph, shape_panel
from carotidmap.findings.shape_scores import shape_scores, study_model
from carotidmap.study.optimising import optimise
from tests.correspondence.cohorts import laid_out
from tests.figures.studies import analysed


def frames(path):
    with Image.open(path) as film:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(film)]


def test_scores_have_unit_variance_and_rebuild_each_scan():
    mapped = laid_out()
    model, scores = study_model(mapped), shape_scores(mapped).filter(like="mode_").to_numpy()
    assert np.cov(scores.T) == pytest.approx(np.eye(7), abs=1e-6)
    assert model.shares.sum() == pytest.approx(1)
    for scan, own in enumerate(scores):
        assert model.combined(own) == pytest.approx(aligned_shape(mapped, scan), abs=0.1)


def test_the_ends_that_few_scans_reach_are_left_out_of_the_model():
    mapped = laid_out(ragged=True)
    reached = np.isfinite(mapped.maps.shapes[..., 0]).mean(0)
    assert reached.min() < 0.5
    assert np.array_equal(np.isfinite(study_model(mapped).mean[:, 0]), reached == 1)
    shapes = mapped.maps.shapes.copy()
    shapes[0, mapped.template.points[:, 1] < -2] = np.nan  # one short scan does not shrink the model
    model = study_model(replace(mapped, maps=replace(mapped.maps, shapes=shapes)))
    assert np.isfinite(model.mean[reached == 1]).all()


def test_the_scatter_has_each_artery_once_in_its_arm():
    mapped = analysed("trial")
    means = shape_scores(mapped).groupby(["group", "subject", "side"])[["mode_3", "mode_1"]].mean()
    for series, arm in zip(score_graph(mapped, (2, 0)).series, ("control", "treated"), strict=True):
        assert series.name.startswith(arm.capitalize())
        assert np.c_[series.x, series.y] == pytest.approx(means.loc[arm].to_numpy())


def test_a_mode_s_film_swings_there_and_back(tmp_path):
    request = Request(laid_out())
    save_mode_film(request, tmp_path / "mode.gif", 2)
    film = frames(tmp_path / "mode.gif")
    assert np.array_equal(film[5], film[-5])
    assert (film[0] != film[len(film) // 2]).mean() > 0.03
    for path, mode, cause in (("a.gif", 8, "no mode 8"), ("a.gif", 0, "no mode 0"), ("a.mp4", 1, ".gif")):
        with pytest.raises(InputError, match=cause):
            save_mode_film(request, tmp_path / path, mode)


@pytest.mark.parametrize("method", ["paired", "published"])
def test_the_grid_s_film_repeats_the_run_that_was_made(method):
    start = laid_out(method)
    mapped = optimise(replace(start, settings=replace(start.settings, max_iterations=25)))
    history, grids = replay(mapped, 3, Monitor())
    assert history[:, 2] == pytest.approx(mapped.correspondence.history[:, 2])
    assert not grids[0].any() and len(grids) > 5
    assert grids[max(grids)] == pytest.approx(mapped.correspondence.displacement[3])


def test_there_is_a_film_of_the_grid_only_once_it_has_moved(tmp_path):
    with pytest.raises(InputError, match="has not run"):
        save_grid_film(Request(laid_out()), tmp_path / "grid.gif")
    save_grid_film(Request(optimise(laid_out("paired"))), tmp_path / "grid.gif")
    first, *_, last = frames(tmp_path / "grid.gif")
    assert (first != last)[:, : first.shape[1] // 2].mean() > 0.03


def test_the_modes_end_in_whole_rings_and_name_all_three_vessels():
    mapped = analysed("trial")
    shape, along = shape_panel(mapped, study_model(mapped).mean, Look()).shape, mapped.template.flat[:, 1]
    shown = along[np.isfinite(shape[:, 0])]
    assert np.isfinite(shape[np.isin(along, [shown.min(), shown.max()])]).all()
    assert {"CCA", "ICA", "ECA"} <= {text.text for text in make_drawing("modes", Request(mapped)).texts}
