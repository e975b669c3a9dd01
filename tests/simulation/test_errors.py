import numpy as np
import pytest
from scipy import stats

from carotidmap.findings.change import subject_change
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.errors import ORDINARY_NOISE, ORDINARY_SHARED_ERROR, ErrorForm
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings

AXES = [np.arange(0, 80.0)] * 3


@pytest.mark.parametrize("length", [2, 8])
def test_error_has_the_size_and_length_asked_for(length):
    field = ErrorForm(length=length).shared(np.random.default_rng(0), AXES)
    assert field.std() == pytest.approx(1, abs=0.1)
    assert np.mean(field[length:] * field[:-length]) / field.var() == pytest.approx(0.6, abs=0.06)


def test_heavy_tails_and_uneven_error():
    assert stats.kurtosis(ErrorForm(heavy_tails=True).shared(np.random.default_rng(0), AXES), None) > 1
    _, y, x = np.meshgrid(*[np.arange(-5.0, 6)] * 3, indexing="ij")
    wall = np.hypot(x, y) - 4
    factors = ErrorForm(side_walls=2, plaque=3).unevenness(wall, wall + np.where(y < 0, 3, 0.8))
    assert factors[0, [9, 5, 1], [5, 9, 5]] == pytest.approx([1, 2, 3])


def test_ordinary_error_is_that_of_the_published_rescans():
    cohort = simulate(Design(subjects=6, seed=5, noise=ORDINARY_NOISE, shared_error=ORDINARY_SHARED_ERROR))
    mapped = map_study(study_from(cohort.manifest, cohort.tracings), Settings(spacing=1))
    results = [subject_change(mapped, artery) for artery in mapped.study.arteries]
    assert np.nanmedian([np.abs(each.change) for each in results]) == pytest.approx(0.1, abs=0.015)
    flagged = np.mean([each.published[np.isfinite(each.change)].mean() for each in results])
    assert flagged == pytest.approx(0.15, abs=0.05)
