from dataclasses import replace

import numpy as np
import pytest

from carotidmap.carotid.biomarkers import profile
from carotidmap.carotid.scan import SIDE
from tests.study.synthetic import circles, tube


def test_a_tube_has_its_textbook_volumes_even_with_a_slice_missing():
    scan = tube(1.0)
    scan.lumen.index[0, 5] = -1
    slices = profile(scan)
    assert slices.volume(slices.wall, -14.3, 9.7) == pytest.approx(24 * np.pi * 7, rel=2e-3)
    assert slices.volume(slices.lumen, -14.3, 9.7) == pytest.approx(24 * np.pi * 9, rel=2e-3)


def test_a_second_lumen_counts_only_while_it_is_inside_the_same_wall():
    scan = tube(2.0)
    scan.lumen.index[0, scan.lumen.heights > -2, SIDE] = 0
    slices = profile(scan)
    lumens = np.where((slices.heights > -2) & (slices.heights < 0), 2, 1)
    np.testing.assert_allclose(slices.lumen, lumens * np.pi * 4, rtol=2e-3)


def test_nascet_needs_the_distal_ica_and_ignores_an_oblique_cut():
    scan = tube(1.0, top=20)
    heights = scan.wall.heights
    lumen = circles(heights, np.where(np.abs(heights - 3) < 1, 1.0, 2.5))
    slices = profile(replace(scan, lumen=replace(lumen, rings=lumen.rings * [1.3, 1])))
    assert slices.narrowest(-15, 10) == pytest.approx(2, rel=1e-3)
    assert slices.stenosis(20) == pytest.approx(60, abs=0.1)
    assert np.isnan(slices.stenosis(12))


def test_a_lumen_alone_has_no_wall_volume():
    slices = profile(replace(tube(1.0), wall=None))
    assert np.isnan(slices.volume(slices.wall, -5, 5))
    assert slices.volume(slices.lumen, -5, 5) == pytest.approx(90 * np.pi, rel=2e-3)


@pytest.mark.parametrize("stenosis", [0, 40, 70])
def test_taper_and_noise_are_no_stenosis_however_long_the_map(stenosis):
    rng, scan, found = np.random.default_rng(0), tube(1.0, top=45), []
    heights = scan.wall.heights
    for _ in range(20):
        radii = 2.3 - 0.012 * np.maximum(heights - 20, 0) + 0.8 / (1 + np.exp((heights - 9) / 2))
        radii -= (
            (radii[heights == 4.25] - 2.28 * (1 - stenosis / 100)) * np.exp(-((heights - 4) ** 2) / 18)
            if stenosis
            else 0
        )
        slices = profile(replace(scan, lumen=circles(heights, radii + rng.normal(0, 0.06, len(heights)))))
        found.append([slices.stenosis(top) for top in (25, 45)])
    assert np.mean(np.abs(np.array(found) - stenosis), 0) == pytest.approx(0, abs=3)
