"""Scans of different lengths keep images of their own length, and give what padded ones would."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import carotidmap as cm
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.core.surface import sample_maps
from carotidmap.correspondence import objective, procrustes
from carotidmap.study import carotid_layout
from carotidmap.study.loading import study_from
from carotidmap.study.optimising import objective_of


@pytest.fixture(scope="module")
def mapped():
    cohort = cm.simulate(cm.Design(subjects=4, visits=1, repeats=2, ragged=True, seed=5))
    return cm.map_study(study_from(cohort.manifest, cohort.tracings), cm.Settings(spacing=1))


@pytest.fixture(scope="module")
def padded(mapped):
    chart = Chart.reached_by(mapped.layout.surfaces, mapped.template.chart_origin)
    surfaces = tuple(chart.holding(each, chart, whole=True) for each in mapped.layout.surfaces)
    return replace(mapped.layout, surfaces=surfaces)


@pytest.fixture(scope="module")
def moved(mapped):
    return np.random.default_rng(0).normal(0, 1.5, mapped.correspondence.displacement.shape)


def test_a_long_scan_does_not_lengthen_the_others_images(mapped, padded):
    own, whole = ([len(each.covered) for each in layout.surfaces] for layout in (mapped.layout, padded))
    assert min(own) < whole[0] - 10 and len(set(whole)) == 1
    assert any(each.first_row for each in mapped.layout.surfaces)


def test_the_maps_are_those_of_padded_images(mapped, padded, moved):
    own, whole = (sample_maps(mapped.template, layout.surfaces, moved) for layout in (mapped.layout, padded))
    for name in ("shapes", "inner", "areas", "thickness", "thickness_se"):
        np.testing.assert_allclose(getattr(own, name), getattr(whole, name), atol=1e-5)


def test_the_objective_is_the_same_padded_and_in_batches(mapped, padded, moved, monkeypatch):
    whole = objective_of(padded, mapped.settings)(moved)
    monkeypatch.setattr(procrustes, "AT_ONCE", 3 * moved.shape[1])
    monkeypatch.setattr(objective, "MOST_KEPT", 0)
    own = objective_of(mapped.layout, mapped.settings)(moved)
    assert own.description_length == pytest.approx(whole.description_length, abs=1e-9)
    np.testing.assert_allclose(own.gradient, whole.gradient, atol=1e-9)


def test_a_project_keeps_where_each_image_begins(mapped, tmp_path):
    cm.save_project(mapped, tmp_path / "a.carotid")
    rows = [each.first_row for each in cm.open_project(tmp_path / "a.carotid").layout.surfaces]
    assert rows == [each.first_row for each in mapped.layout.surfaces]


def test_worker_processes_leave_no_second_copy_of_the_scans(mapped, monkeypatch):
    def elsewhere(work, jobs, *_, **__):
        return [copy.deepcopy(work(job)) for job in jobs]

    monkeypatch.setattr(carotid_layout, "for_each", elsewhere)
    layout = cm.map_study(mapped.study, mapped.settings).layout
    assert all(scan is mapped.study.scans[key] for key, scan in zip(layout.keys, layout.scans, strict=True))
