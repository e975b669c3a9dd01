import numpy as np
import pytest

from carotidmap.simulation.layers import simulate_contours, simulate_vaults
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings


@pytest.mark.parametrize("simulate", [simulate_vaults, simulate_contours])
def test_a_seed_fixes_each_subject_whatever_the_size_of_the_cohort(simulate):
    def first(subjects, seed):
        boundary = next(iter(simulate(subjects, seed)[1].values()))[0].inner
        return boundary.vertices if simulate is simulate_vaults else boundary.points

    np.testing.assert_array_equal(first(1, 0), first(3, 0))
    assert not np.allclose(first(1, 0), first(1, 1))


def test_the_change_planted_in_a_vault_is_found_again():
    manifest, tracings = simulate_vaults(1, visits=2, change=1.5, repeats=2, noise=0.03)
    assert manifest.visits == ("baseline", "follow-up")
    maps = map_study(study_from(manifest, tracings), Settings()).maps
    change = maps.thickness[1] - maps.thickness[0]
    assert 3 < maps.thickness.min() < maps.thickness.max() < 12
    assert change.max() == pytest.approx(1.5, abs=0.15)
    assert abs(np.median(change)) < 0.03
    assert np.nanmedian(maps.thickness_se) == pytest.approx(0.03, rel=0.5)
