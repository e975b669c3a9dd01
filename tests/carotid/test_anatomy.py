from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.mapping.chart import ECA_COLUMNS
from carotidmap.carotid.scan import SIDE
from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh, Tracing
from carotidmap.simulation.artery import Plaque
from carotidmap.simulation.scanner import WALL
from tests.carotid.arteries import (
    CHART,
    SHAPE,
    changed,
    contours_of,
    in_file,
    kept,
    mapped,
    meshed,
    moved,
    polygons,
    rigid,
    scene,
    thickness_error,
    traced,
)

TRUTH = scene()
EXACT = traced(TRUTH)[0]
NOISY = traced(TRUTH, repeats=3, noise=0.2)


def assert_same_map(first, second, within):
    assert np.array_equal(first.covered, second.covered)
    assert np.abs(first.position - second.position)[first.covered].max() < within
    assert np.nanmax(np.abs(first.values["thickness"] - second.values["thickness"])) < within


def ica_side(scan, truth):
    """Positive if the scan's x axis points to the true ICA."""
    ends = truth.position.to_rest(transform(np.linalg.inv(scan.pose), np.array([[0.0, 0, 0], [1, 0, 0]])))
    return ends[1, 0] - ends[0, 0]


@pytest.mark.parametrize("form", ["contours", "mesh"])
def test_the_frame_is_at_the_bifurcation_and_landmarks_are_on_the_wall(form):
    truth, tracing = (TRUTH, EXACT) if form == "contours" else meshed()
    scan, surface = find_anatomy([tracing]), mapped([tracing])
    assert abs(truth.position.to_rest(np.linalg.inv(scan.pose)[:3, 3])[2]) < 0.6
    assert ica_side(scan, truth) > 0.9
    assert np.array_equal(surface.covered, CHART.used)
    assert np.percentile(np.abs(truth.fields(in_file(surface))[WALL]), 99) < 0.05
    assert surface.position[CHART.below, [0, ECA_COLUMNS, -1]] == pytest.approx(0, abs=1e-5)


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 10_000))
def test_a_rigid_motion_changes_no_map(seed):
    assert_same_map(mapped([moved(t, rigid(seed)) for t in NOISY]), mapped(NOISY), 0.01)
    assert_same_map(mapped([moved(meshed()[1], rigid(seed))]), mapped([meshed()[1]]), 0.01)


def test_a_mirror_with_the_other_side_changes_no_map():
    mirror = rigid(3) @ np.diag([-1.0, 1, 1, 1])
    for tracings in (NOISY, [meshed()[1]]):
        assert_same_map(mapped([moved(t, mirror) for t in tracings], mirror=True), mapped(tracings), 0.01)


def test_contours_may_come_in_any_order_and_direction_from_any_point():
    rng = np.random.default_rng(0)

    def jumble(contours):
        some = [np.roll(p[:: rng.choice([-1, 1])], rng.integers(len(p)), 0) for p in polygons(contours)]
        return contours_of([some[i] for i in rng.permutation(len(some))])

    assert_same_map(mapped([changed(t, jumble) for t in NOISY]), mapped(NOISY), 0.01)


def test_the_wall_names_a_stenosed_ica_whose_lumen_is_the_smaller():
    truth = scene(replace(SHAPE, plaques=(Plaque(2.0, 4, 0, 5, np.inf),)))
    scan = find_anatomy(traced(truth))
    ica, eca = scan.lumen.areas()[np.searchsorted(scan.lumen.heights, 4)]
    assert ica < eca
    assert ica_side(scan, truth) > 0.9


def test_a_lumen_alone_is_named_by_its_width_past_the_stenosis():
    truth = scene(replace(SHAPE, ica=6.0, plaques=(Plaque(2.0, 3, 0, 3, np.inf),)), heights=(-19, 22, 1.0))
    assert ica_side(find_anatomy([replace(traced(truth)[0], outer=None)]), truth) > 0.9


def test_the_manifest_or_the_contours_can_name_the_smaller_branch():
    assert ica_side(find_anatomy([EXACT], ica="smaller"), TRUTH) < -0.9
    centres = TRUTH.position.to_rest(np.array([p.mean(0) for p in polygons(EXACT.outer)]))
    names = np.where(centres[:, 2] < 0.5, "cca", np.where(centres[:, 0] < 0, "ica", "eca"))
    scan = find_anatomy([replace(EXACT, outer=replace(EXACT.outer, branches=tuple(names)))])
    assert scan.branches_named and ica_side(scan, TRUTH) < -0.9


def test_swapping_is_the_same_as_naming_the_other_branch():
    swapped, named = find_anatomy([EXACT]).swapped(), find_anatomy([EXACT], ica="smaller")
    assert swapped.pose == pytest.approx(named.pose, abs=0.02)
    assert swapped.wall.areas() == pytest.approx(named.wall.areas(), abs=0.02, nan_ok=True)


def test_what_a_scan_does_not_reach_is_missing():
    z = TRUTH.position.shift[2]
    surface = mapped([changed(EXACT, lambda b: kept(b, lambda c: -8 < c[2] - z < 6))])
    reached = CHART.s[surface.covered[:, -1]]
    assert -8.5 < reached.min() < -6 and 4 < reached.max() < 6.5
    assert np.isnan(surface.values["thickness"][~surface.covered]).all()


def test_missing_slices_are_bridged_but_a_long_gap_is_not():
    z = TRUTH.position.shift[2]
    short = changed(EXACT, lambda b: kept(b, lambda c: not -9.5 < c[2] - z < -7.5))
    assert np.nanmean(np.abs(thickness_error(mapped([short]), TRUTH))) < 0.03
    assert any("Missing slices" in notice for notice in find_anatomy([short]).notices)
    long = changed(EXACT, lambda b: kept(b, lambda c: not -12.5 < c[2] - z < -6.5))
    covered = mapped([long]).covered[:, -1]
    assert not covered[np.abs(CHART.s + 9.5) < 2].any() and covered[CHART.s > -5].all()


def test_lumen_and_wall_may_lie_on_different_or_bent_planes():
    lumen = traced(replace(TRUTH, heights=TRUTH.heights + 0.5))[0].inner
    assert np.nanmean(np.abs(thickness_error(mapped([replace(EXACT, inner=lumen)]), TRUTH))) < 0.04

    def bend(contours):
        x, y, z = (contours.points - TRUTH.position.shift).T
        return replace(contours, points=np.column_stack([x + z * z / 300, y, z - x * z / 150]))

    bent, straight = (mapped([t]).values["thickness"] for t in (changed(EXACT, bend), EXACT))
    assert np.nanmean(np.abs(bent - straight)) < 0.04 and np.isfinite(bent[CHART.used]).mean() > 0.98


def test_an_eca_of_a_few_slices_with_no_lumen():
    def is_eca(centre, above):
        x, _, z = TRUTH.position.to_rest(centre)
        return x < -1 and z > above

    wall, lumen = (
        kept(EXACT.outer, lambda c: not is_eca(c, 3)),
        kept(EXACT.inner, lambda c: not is_eca(c, -5)),
    )
    scan, surface = find_anatomy([Tracing(wall, lumen)]), mapped([Tracing(wall, lumen)])
    assert any("ECA has no lumen" in notice for notice in scan.notices)
    assert np.isnan(surface.values["thickness"][CHART.below, :ECA_COLUMNS]).all()
    assert np.nanmean(np.abs(thickness_error(surface, TRUTH))) < 0.03


def test_holes_flipped_faces_and_islands_in_a_mesh_are_survived_and_listed():
    truth, tracing = meshed()
    rng, wall = np.random.default_rng(0), tracing.outer
    faces = wall.faces[rng.random(len(wall.faces)) > 0.005]
    faces = np.where(rng.random(len(faces))[:, None] < 0.5, faces, faces[:, ::-1])
    island = (wall.vertices - wall.vertices.mean(0)) * 0.2 + wall.vertices.mean(0) + [0, 12, 0]
    damaged = Mesh(np.vstack([wall.vertices, island]), np.vstack([faces, wall.faces + len(island)]))
    notices = " ".join(find_anatomy([replace(tracing, outer=damaged)]).notices)
    assert "bridged" in notices and "left out" in notices
    assert np.nanmean(np.abs(thickness_error(mapped([replace(tracing, outer=damaged)]), truth))) < 0.03


def test_the_caps_of_a_closed_mesh_are_not_mapped():
    import pyvista

    truth = meshed()[0]
    axes, fields = truth.volume(truth.position.shift[2] + np.arange(-14, 14, 0.3), 0.3)
    z, _, x = np.meshgrid(*axes, indexing="ij")
    x, z = x - truth.position.shift[0], z - truth.position.shift[2]
    cap = np.maximum(-10 - z + 0.3 * x, z + 0.4 * x - 10)
    surfaces = [
        pyvista.RectilinearGrid(*axes[::-1]).contour([0.0], np.maximum(f, cap).ravel()) for f in fields
    ]
    surface = mapped([Tracing(*(Mesh(np.array(s.points, float), s.regular_faces) for s in surfaces))])
    assert 0.4 < surface.covered[CHART.used].mean() < 0.9
    assert np.abs(truth.fields(in_file(surface))[WALL]).max() < 0.25


def test_branches_that_touch_again_keep_the_lower_bifurcation():
    z = TRUTH.position.shift[2]
    level = TRUTH.heights[np.searchsorted(TRUTH.heights, z + 5)]
    from scipy.spatial import ConvexHull

    pair = np.concatenate([p for p in polygons(EXACT.outer) if p[0, 2] == level])
    others = [p for p in polygons(EXACT.outer) if p[0, 2] != level]
    scan = find_anatomy(
        [replace(EXACT, outer=contours_of([*others, pair[ConvexHull(pair[:, :2]).vertices]]))]
    )
    assert scan.pose == pytest.approx(find_anatomy([EXACT]).pose, abs=0.02)
    assert (scan.wall.index[0, scan.wall.heights > 0, SIDE] >= 0).all()


def test_a_small_crossing_gives_zero_thickness_and_a_notice():
    truth = scene(replace(SHAPE, plaques=(Plaque(-0.9, -8, 0, 1.5, 0.4),)))
    assert np.nanmin(mapped(traced(truth)).values["thickness"]) == 0
    assert any("crosses the wall" in notice for notice in find_anatomy(traced(truth)).notices)


@pytest.mark.parametrize("noise", [0.05, 0.2])
def test_jitter_from_point_to_point_makes_no_holes_in_the_map(noise):
    rng = np.random.default_rng(0)
    jagged = changed(
        EXACT, lambda c: replace(c, points=c.points + rng.normal(0, noise, c.points.shape) * [1, 1, 0])
    )
    assert np.nanpercentile(np.abs(thickness_error(mapped([jagged]), TRUTH)), 99) < 0.1 + 2 * noise


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: [np.vstack([p[0] + [25, 0, 0], p[1:]])],
        lambda p: [p[: len(p) // 3]],
        lambda p: [p + np.array([3, 0, 0])],
        lambda p: [np.vstack([p, p])],
        lambda p: [p, p],
    ],
)
def test_one_spoilt_contour_is_mended_and_listed(spoil):
    some = sorted(polygons(EXACT.outer), key=lambda p: p[0, 2])
    tracing = replace(EXACT, outer=contours_of([*some[:9], *spoil(some[9]), *some[10:]]))
    assert find_anatomy([tracing]).notices
    assert_same_map(mapped([tracing]), mapped([EXACT]), 0.1)


def shifted(offset):
    return replace(EXACT.inner, points=EXACT.inner.points + offset)


@pytest.mark.parametrize(
    ("tracing", "cause"),
    [
        (changed(EXACT, lambda b: kept(b, lambda c: c[2] < TRUTH.position.shift[2] - 4)), "no bifurcation"),
        (moved(EXACT, np.diag([0.1, 0.1, 0.1, 1])), "centimetres"),
        (moved(EXACT, np.diag([0.001, 0.001, 0.001, 1])), "in metres"),
        (moved(EXACT, np.diag([10.0, 10, 10, 1])), "implausible size"),
        (Tracing(EXACT.inner, EXACT.outer), "swapped"),
        (Tracing(EXACT.outer, shifted([0, 2.5, 0])), "outside the wall"),
        (Tracing(EXACT.outer, shifted([0, 50, 0])), "outside the wall"),
        (Tracing(EXACT.outer, shifted([0, 0, 300])), "outside the wall"),
        (Tracing(EXACT.outer, replace(EXACT.inner, points=EXACT.inner.points / 1000)), "in metres"),
        (Tracing(EXACT.outer, None), "no lumen"),
        (Tracing(EXACT.outer, EXACT.outer), "same surface"),
        (changed(EXACT, lambda c: contours_of([p[p[:, 0].argsort()] for p in polygons(c)])), "not in order"),
    ],
)
def test_bad_geometry_is_refused_with_its_cause(tracing, cause):
    with pytest.raises(InputError, match=cause):
        find_anatomy([tracing])
