import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.correspondence.quality import model_quality
from carotidmap.experiments import shi
from carotidmap.experiments.contour_scores import correspondence_error, whole_contour_quality
from carotidmap.simulation.contours import FAMILIES, draw_contours
from carotidmap.study.coupling import coupled, separate
from carotidmap.study.optimising import optimise
from tests.layers.shapes import ball, dome, lumpy, mapped_of


def test_the_summary_tables_and_figures_agree(tmp_path):
    small = {"contours": replace(shi.EXPERIMENTS["contours"], subjects=6)}
    summary = json.loads(json.dumps(shi.run(tmp_path, Monitor(), small, ("lobes",))))["contours"]
    assert (summary["subjects"], summary["landmarks"]) == (6, 14)
    table = pd.read_csv(tmp_path / "shi-quality.csv").query("surfaces == 'both' and optimiser == 'mdl'")
    means = table.groupby("method").generalisation.mean()
    assert summary["mdl"]["coupled"]["generalisation"] == pytest.approx(means["coupled"], rel=1e-4)
    assert summary["mdl"]["better"]["generalisation"] == means.idxmin()
    for name in ("shi-fig4-landmarks", "shi-fig5-quality", "shi-truth"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("master", ["outer", "inner"])
def test_coupled_landmarks_stay_in_pairs_and_separate_ones_suit_their_own_surface(master):
    start = mapped_of({str(seed): lumpy(dome(), seed) for seed in range(4)}, master_surface=master)
    mapped = optimise(start)
    together, apart = coupled(mapped), separate(mapped)
    gaps = np.linalg.norm(together.outer - together.inner, axis=2)
    np.testing.assert_allclose(gaps, mapped.maps.thickness, atol=0.01)
    assert np.nanmean(np.abs(apart.outer)) > np.nanmean(np.abs(apart.inner))
    before, after = coupled(start).quality(100), apart.quality(100)
    for surface in ("outer", "inner"):
        assert after[surface].compactness[-1] < before[surface].compactness[-1]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_true_correspondence_has_no_error_and_a_known_slip_has_its_own(family):
    truth, places = draw_contours(family, 4), np.linspace(0, 2 * np.pi, 14, endpoint=False)
    for slip in (0, 0.03):
        landmarks = np.array([shape.at_places(places + slip * (-1) ** k) for k, shape in enumerate(truth)])
        assert correspondence_error(landmarks, truth) == pytest.approx(100 * slip, abs=1e-6)


def test_landmarks_that_miss_the_peaks_score_well_against_themselves_and_badly_against_the_contours():
    truth = draw_contours("still waves", 12)

    def scores(count, first):
        places = (first + np.arange(count)) * 2 * np.pi / count
        landmarks = np.array([shape.at_places(places) for shape in truth])
        usual = model_quality(landmarks.reshape(len(truth), -1, 3), 10).generalisation[0]
        return usual, *(curve[-1] for curve in whole_contour_quality(landmarks, truth, 10))

    peaks, valleys, dense = scores(7, 0), scores(7, 0.5), scores(70, 0)
    assert valleys[0] < peaks[0] / 10
    assert dense[1] < 0.05 and dense[2] < 0.5 and min(valleys[1:]) > 20


def test_the_initial_map_matches_each_peak_with_its_own():
    scores = shi.against_truth(replace(shi.EXPERIMENTS["contours"], subjects=8), Monitor())
    assert scores.correspondence_error["initial", "none"] < 10  # the peaks are 90 mm apart


def test_one_surface_cannot_be_coupled():
    with pytest.raises(InputError, match="`outer` and `inner`"):
        separate(mapped_of({"a": (ball(), None)}))
