"""What tracing error alone must not be taken for, and what a throat too fine to trace must not read as."""

import re
from dataclasses import replace

import numpy as np
import pytest

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.biomarkers import profile
from carotidmap.core.tracing import Tracing
from tests.carotid.arteries import changed, contours_of, kept, moved, polygons, rigid
from tests.carotid.retracing import eca_on_one_slice, forked, leaving_the_eca, with_vein

ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)


def tube(heights, radii, leans=0.0, wall=0.8):
    """Round rings with these outer radii, whose centres lie so far toward +x."""
    rings = list(zip(*np.broadcast_arrays(heights, radii, leans, wall), strict=True))

    def boundary(inward):
        circle = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES])
        return contours_of([circle * (r - inward * w) + [x, 0, z] for z, r, x, w in rings])

    return Tracing(boundary(0), boundary(1))


def level_of(scan):
    return np.linalg.inv(scan.pose)[2, 3]


def test_a_wall_that_parts_a_slice_early_and_joins_again_is_no_vein():
    whole = forked(1).sliced()
    walls = polygons(whole.outer)
    heights = np.array([polygon[0, 2] for polygon in walls])
    first = min(z for z in heights if np.sum(heights == z) == 2)
    early = [polygon - [0, 0, 2] for polygon in walls if polygon[0, 2] == first]
    others = [polygon for polygon in walls if polygon[0, 2] != first - 2]
    scan = find_anatomy([replace(whole, outer=contours_of(others + early))])
    assert not any("vein" in notice for notice in scan.notices)
    assert level_of(scan) == pytest.approx(level_of(find_anatomy([whole])), abs=0.1)


def test_a_bulb_that_tapers_steeply_is_not_taken_for_the_place_where_the_eca_left():
    heights = np.arange(-20.0, 20)
    radii = np.interp(heights, [4, 8, 9, 10], [4, 3.6, 3.0, 2.8])
    assert abs(level_of(find_anatomy([tube(heights, radii, 0.4 * np.maximum(heights + 9, 0))]))) < 4


def test_a_short_ica_whose_bulb_is_wider_than_the_cca_is_not_turned_upside_down():
    heights = np.arange(-18.0, 7)
    short = tube(heights, np.interp(heights, [-6, 0], [3.6, 4.2]), 0.3 * np.maximum(heights + 6, 0))
    assert find_anatomy([replace(short, space="LPS")], bifurcation=(0, 0, 0)).pose[2, 2] > 0.99


def test_the_ecas_side_is_where_the_outline_loses_it_however_the_ica_leans():
    def leaning_back(contours):
        points = contours.points.copy()
        points[:, 1] += 1.2 * np.maximum(points[:, 2] - 2, 0)
        return replace(contours, points=points)

    scan = find_anatomy([changed(leaving_the_eca(forked(1)), leaning_back)])
    assert scan.pose[0, 0] > np.cos(np.radians(15)) and "loses the ECA" in scan.notices[-1]


def test_an_eca_that_few_of_the_repeats_show_is_mapped_as_a_tube():
    whole = eca_on_one_slice(forked(1))
    without = replace(whole, outer=leaving_the_eca(forked(1)).outer)
    for repeats in ([whole, without, without], [without, whole]):
        scan = find_anatomy(repeats)
        assert not scan.has_eca and scan.pose[0, 0] > 0.9
        assert level_of(scan) == pytest.approx(level_of(find_anatomy([whole])), abs=2)


@pytest.mark.parametrize("seed", [7100, 7105])
def test_a_vein_that_bends_beside_a_tube_is_not_mapped_in_its_place(seed):
    pose = rigid(seed)
    scan = find_anatomy([moved(with_vein(forked(seed), (0,)).meshed(), pose)])
    assert np.linalg.norm(np.linalg.inv(scan.pose @ pose)[:3, 3]) < 4


@pytest.mark.parametrize("skipped, missing", [(4, True), (22, False)])
def test_a_stenosis_is_missing_if_its_throat_was_not_traced(skipped, missing):
    heights = np.arange(-15.0, 32)
    radii = np.interp(heights, [5, 12], [4, 3.2])
    whole = tube(heights, radii, wall=0.7 + 2.8 * np.exp(-((heights - 4) ** 2) / 12))
    true = profile(find_anatomy([whole], bifurcation=(0, 0, 0))).stenosis(32)
    gapped = replace(whole, inner=kept(whole.inner, lambda centre: abs(centre[2] - skipped) > 1.5))
    scan = find_anatomy([gapped], bifurcation=(0, 0, 0))
    slices = profile(scan)
    assert true == pytest.approx(80, abs=1)
    assert slices.stenosis(32) == pytest.approx(np.nan if missing else true, abs=1, nan_ok=True)
    assert np.isnan(slices.narrowest(-15, 32)) == missing
    bounds = re.findall(r"The stenosis is at least (\d+) %", " ".join(scan.notices))
    assert [40 < int(bound) < true for bound in bounds] == [True] * missing
