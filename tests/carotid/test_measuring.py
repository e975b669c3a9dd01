from dataclasses import replace

import numpy as np
import pytest

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.unfolding import unfold
from carotidmap.carotid.scan import Sector
from carotidmap.core.surface import standard_error
from carotidmap.simulation.artery import ArteryShape
from tests.carotid.arteries import CHART, changed, in_file, mapped, meshed, scene, thickness_error, traced

PLAIN = scene(ArteryShape(intima=1.0, ica_angle=0.6), amount=0)
OUTER_ICA = np.s_[CHART.below + 25, 73]


def test_thickness_is_close_to_the_truth():
    truth, tracing = meshed()
    assert np.nanmean(np.abs(thickness_error(mapped([tracing]), truth))) < 0.02
    noisy = thickness_error(mapped(traced(truth, repeats=5, noise=0.15)), truth)
    assert np.nanmean(np.abs(noisy)) < 0.1 and abs(np.nanmean(noisy)) < 0.03


def test_in_plane_thickness_grows_with_the_branch_angle_and_normal_thickness_does_not():
    normal, flat = (mapped(traced(PLAIN), kind).values["thickness"] for kind in ("normal", "in-plane"))
    assert normal[5] == pytest.approx(1, abs=0.03) and flat[5] == pytest.approx(1, abs=0.03)
    assert np.nanmean(np.abs(thickness_error(mapped(traced(PLAIN)), PLAIN))) < 0.02
    assert flat[OUTER_ICA] > 1.1 * normal[OUTER_ICA]


@pytest.mark.parametrize("kind", ["normal", "in-plane"])
def test_the_standard_error_is_that_of_the_repeats_along_the_line(kind):
    """Repeats whose lumens are known offsets of one another, checked by hand."""
    offsets = np.array([-0.2, 0.0, 0.05, 0.15])
    repeats = [traced(replace(PLAIN, artery=replace(PLAIN.artery, intima=1 + each)))[0] for each in offsets]
    surface = mapped(repeats, kind)
    se, df = standard_error(surface.repeats[5])
    assert surface.values["thickness"][5] == pytest.approx(1, abs=0.03)
    assert se == pytest.approx(offsets.std(ddof=1) / 2, rel=0.05)
    assert df == pytest.approx(3, abs=0.05)


def test_a_lumen_alone_gives_its_radius():
    surface = mapped([replace(traced(PLAIN)[0], outer=None)])
    assert list(surface.values) == ["radius"]
    assert surface.values["radius"][0] == pytest.approx(3.25, abs=0.15)


def test_values_on_a_mesh_are_carried_to_the_map():
    tracing = changed(meshed()[1], lambda mesh: replace(mesh, values={"stress": mesh.vertices[:, 0]}))
    surface = mapped([tracing])
    assert surface.values["stress"][surface.covered] == pytest.approx(in_file(surface)[:, 0], abs=0.3)


def test_an_unreadable_sector_is_missing_and_stays_on_its_wall_through_a_swap():
    scan = replace(find_anatomy(traced(PLAIN)), unreadable=(Sector(-12, -6, 330, 30),))
    places = []
    for each in (scan, scan.swapped()):
        surface = measure(each, CHART, unfold(each, CHART), "normal")
        places.append(in_file(surface)[np.isnan(surface.values["thickness"][surface.covered])].mean(0))
    assert PLAIN.position.to_rest(places[0]) == pytest.approx([4, 0, -9], abs=1)
    assert places[1] == pytest.approx(places[0], abs=0.3)


def test_moving_the_bifurcation_moves_the_map_along_the_artery():
    scan = find_anatomy(traced(PLAIN))
    before, after = unfold(scan, CHART), unfold(replace(scan, shift=-1.5), CHART)
    assert after.position[5:40] == pytest.approx(before.position[:35], abs=1e-3)
    assert after.covered[CHART.used].all()
