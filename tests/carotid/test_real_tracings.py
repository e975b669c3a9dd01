"""Arteries traced as people trace them give their true wall, and nothing where none was seen."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.biomarkers import profile
from carotidmap.carotid.mapping.chart import ECA_COLUMNS
from carotidmap.carotid.mapping.extent import chart_for
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.unfolding import unfold
from carotidmap.carotid.scan import Sector
from carotidmap.carotid.signature import CarotidSignature
from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh, Tracing
from tests.carotid.arteries import moved, polygons, rigid
from tests.carotid.retracing import BENT_WAYS, WAYS, Artery, Tube, altered, forked, joined

ARTERY, HAIRPIN = forked(1), forked(2, "hairpin")


@cache
def tracing(way):
    return WAYS[way](ARTERY) if way in WAYS else BENT_WAYS[way](HAIRPIN)


def whole_map(scan, thickness="normal"):
    """The chart, each pixel's thickness, and its place in the file."""
    chart = chart_for([scan], (None, None))
    surface = measure(scan, chart, unfold(scan, chart), thickness)
    return (
        chart,
        surface.values["thickness"],
        transform(np.linalg.inv(scan.pose), surface.position.astype(float)),
    )


def errors(artery, thickness, points):
    known = np.isfinite(thickness)
    return np.abs(thickness[known][::9] - artery.thickness(points[known][::9]))


def level(scan):
    return np.linalg.inv(scan.pose)[2, 3]


@pytest.mark.parametrize(
    ("way", "least_known"),
    [
        ("CCA and ICA as one tube", 0.9),
        ("the ICA alone above the bulb", 0.9),
        ("the ECA on one slice", 0.95),
        ("the ECA with only a lumen", 0.8),
        ("one wall round both branches", 0.75),
        ("overlapping rings on slices", 0.95),
        ("tubes that intersect", 0.95),
        ("the same, 4 mm apart", 0.9),
        ("eight rings", 0.75),
        ("eight rings, two with one boundary", 0.5),
        ("a touching vein", 0.65),
        ("a touching vein and no ECA", 0.6),
        ("a break in the ICA", 0.75),
        ("a flap", 0.9),
        ("the ICA occluded at its origin", 0.45),
    ],
)
def test_each_way_of_tracing_gives_the_true_wall_at_the_true_bifurcation(way, least_known):
    scan = find_anatomy([tracing(way)])
    chart, thickness, points = whole_map(scan)
    wrong = errors(ARTERY, thickness, points)
    assert np.nanmean(wrong) < 0.05 and np.nanpercentile(wrong, 95) < 0.2
    assert np.isfinite(thickness[(chart.s > -11) & (chart.s < 12)]).any(1).mean() > least_known
    assert np.isfinite(thickness[chart.used]).mean() > least_known - 0.1
    assert abs(level(scan) - level(find_anatomy([tracing("the ECA on one slice")]))) < 2.5
    assert scan.pose[0, 0] > 0.9


@pytest.mark.parametrize("way", [Artery.meshed, Artery.sliced])
def test_a_vein_that_passes_over_the_ccas_end_is_not_taken_for_a_branch(way):
    knots = [(0, 14, -20, 3.6), (0, 12, -4, 3.6), (0, 7, 8, 3.6), (0, 2, 18, 3.6), (0, 0, 30, 3.6)]
    scan = find_anatomy([way(replace(ARTERY, tubes=(*ARTERY.tubes, Tube(np.array(knots), 0.6))))])
    chart, thickness, points = whole_map(scan)
    known = np.isfinite(thickness)
    assert np.abs(ARTERY.fields(points[known])[0]).max() < 1
    assert np.nanpercentile(errors(ARTERY, thickness, points), 99) < 0.3
    assert known[chart.used].mean() > 0.75


@pytest.mark.parametrize("way", ["a flap", "a flap from one side"])
def test_the_root_of_a_flap_is_no_plaque(way):
    chart, thickness, _ = whole_map(find_anatomy([tracing(way)]))
    assert np.nanmax(thickness[chart.s < -10]) < ARTERY.tubes[0].wall + 0.3


def test_one_wall_round_both_branches_makes_no_plaque_of_the_grooves_between_them():
    artery = forked(22)
    _, thickness, points = whole_map(find_anatomy([WAYS["one wall round both branches"](artery)]))
    known = np.isfinite(thickness)
    assert np.nanmax(thickness[known] - artery.thickness(points[known])) < 0.5


def test_a_flap_that_runs_on_toward_the_bifurcation_is_no_plaque():
    def flap(x, y, z, wall, lumen):
        slit = np.minimum(0.45 - np.abs(x - 0.3), np.minimum(z + 16, -5 - 0.7 * np.abs(y - 3) - z))
        return wall, np.maximum(lumen, slit)

    chart, thickness, points = whole_map(find_anatomy([altered(ARTERY, flap)]))
    known = np.isfinite(thickness) & (chart.s < -4)[:, None]
    assert np.nanmax(thickness[known] - ARTERY.thickness(points[known])) < 0.4


def test_a_branch_whose_rings_begin_abruptly_leaves_no_thin_band():
    ica, eca = ARTERY.only(0).sliced(), Artery(ARTERY.tubes[1:]).sliced(low=-3.0)
    both = Tracing(joined(ica.outer, eca.outer), joined(ica.inner, eca.inner))
    chart, thickness, _ = whole_map(find_anatomy([both]))
    below = thickness[(chart.s < -1.5) & (chart.s > -12), :ECA_COLUMNS]
    assert np.isfinite(below).all() and below.min() > 0.85 * ARTERY.tubes[0].wall


def test_the_underside_of_a_wide_branch_is_no_narrowing():
    trunk = [(0, 0, -30, 4.5), (0, 0, -15, 4.5), (0, 0, -6, 4.5)]
    wide = Tube(np.array([*trunk, (1.5, 0, -2.5, 4.2), (7, 0, 1, 3.8), (12, 0, 8, 3.8), (14, 0, 30, 3.8)]))
    other = Tube(np.array([*trunk, (-2, 0, 2, 3.4), (-4, 0, 12, 3.4), (-5, 0, 30, 3.4)]))
    scan = find_anatomy([replace(Artery((wide, other)).meshed(), outer=None)])
    chart = chart_for([scan], (10, 10))
    assert np.nanmin(measure(scan, chart, unfold(scan, chart), "normal").values["radius"]) > 1.8


def test_rings_in_any_planes_map_alike_in_any_pose():
    rings = tracing("the same, 4 mm apart")
    first, second = (whole_map(find_anatomy([each]))[1] for each in (rings, moved(rings, rigid(5))))
    assert np.nanpercentile(np.abs(first - second), 99.9) < 0.05


@pytest.mark.parametrize("way", ["as meshes", "as rings"])
def test_a_hairpin_is_followed_with_s_along_the_vessel(way):
    scan = find_anatomy([tracing(way)])
    chart, thickness, points = whole_map(scan)
    assert np.nanmean(errors(HAIRPIN, thickness, points)) < 0.03
    rows = (chart.s > 5) & (chart.s < 45)
    assert np.isfinite(thickness[rows, ECA_COLUMNS:]).mean() > 0.9
    line = HAIRPIN.tubes[0].line
    centres = points[rows, ECA_COLUMNS:].mean(1)
    along = line[np.linalg.norm(centres[:, None] - line[:, :3], axis=2).argmin(1), 4]
    assert along - along[0] == pytest.approx(chart.s[rows] - chart.s[rows][0], abs=1.5)
    slices, radius = profile(scan), HAIRPIN.tubes[0].line[-1, 3]
    area = np.pi * (radius**2 - (radius - HAIRPIN.tubes[0].wall) ** 2)
    assert slices.volume(slices.wall, 22, 42) == pytest.approx(20 * area, rel=0.06)
    assert np.nanmedian(whole_map(scan, "in-plane")[1][chart.s > 22]) == pytest.approx(
        HAIRPIN.tubes[0].wall, abs=0.03
    )


def test_an_artery_is_like_itself_whether_or_not_its_slices_turn():
    turned, sliced = find_anatomy([tracing("as meshes")]), find_anatomy([HAIRPIN.sliced(high=11.5)])
    assert turned.outer.course and not sliced.outer.course
    assert CarotidSignature.of(turned).against(CarotidSignature.of(sliced)).misfit < 0.3


def test_swapping_twice_keeps_a_bent_artery_where_it_is():
    scan = find_anatomy([tracing("as rings")])
    once, twice = scan.swapped(), scan.swapped().swapped()
    assert whole_map(twice)[2] == pytest.approx(whole_map(scan)[2], abs=1e-3)
    assert np.nanmean(errors(HAIRPIN, *whole_map(once)[1:])) < 0.03


def test_the_level_with_no_eca_comes_from_the_manifest_the_file_or_the_labels_before_the_bulb():
    tube = tracing("CCA and ICA as one tube")
    names = tuple("cca" if polygon[0, 2] < 3.5 else "ica" for polygon in polygons(tube.outer))
    labelled = replace(tube, outer=replace(tube.outer, branches=names))
    filed = replace(labelled, bifurcation=(9.0, 9.0, -2.5))
    scans = [
        find_anatomy([tube]),
        find_anatomy([labelled]),
        find_anatomy([filed]),
        find_anatomy([filed], bifurcation=(0, 0, 1.5)),
    ]
    assert [scan.level for scan in scans] == ["proposed", "stated", "stated", "stated"]
    assert [level(scan) for scan in scans[1:]] == pytest.approx([3.5, -2.5, 1.5], abs=0.05)
    assert all("angle round the artery" in " ".join(scan.notices) for scan in scans)


@pytest.mark.parametrize("height", [-5.0, -2.5, 4.0])
def test_the_ledge_where_a_tracing_leaves_the_eca_is_no_plaque_wherever_the_level_is_stated(height):
    _, thickness, points = whole_map(
        find_anatomy([tracing("the ICA alone above the bulb")], bifurcation=(0, 0, height))
    )
    assert np.nanmax(thickness[points[..., 0] < 0.5]) < ARTERY.tubes[0].wall + 0.6


def test_moving_a_proposed_level_keeps_the_whole_tube_on_the_map():
    scan = find_anatomy([tracing("CCA and ICA as one tube")])
    chart, thickness, points = whole_map(replace(scan, shift=-4.0))
    assert np.nanmean(errors(ARTERY, thickness, points)) < 0.03
    girths = np.linalg.norm(np.diff(points[:, ECA_COLUMNS:], axis=1), axis=2).sum(1)
    assert girths[chart.below + 2] > 0.95 * 2 * np.pi * 3.9 * ARTERY.tubes[0].line[0, 3] / 4


def test_an_unreadable_sector_is_one_patch_with_smooth_sides_across_the_bifurcation():
    scan = replace(find_anatomy([tracing("the ECA on one slice")]), unreadable=(Sector(-6, 6, 50, 110),))
    chart, thickness, points = whole_map(scan)
    rows = np.flatnonzero(np.abs(chart.s) < 5.5)
    middles = np.array([points[row, np.isnan(thickness[row]) & chart.used[row]].mean(0) for row in rows])
    assert np.linalg.norm(np.diff(middles, axis=0), axis=1).max() < 0.8


def _parallel(*offsets):
    return Artery(tuple(Tube(np.array([(x, 0, -50, 3.5), (x, 0, 0, 3.5), (x, 0, 50, 3.5)])) for x in offsets))


def _open_along_its_length():
    whole = ARTERY.meshed()
    kept = whole.outer.vertices[whole.outer.faces, 1].max(1) < 0
    return Tracing(Mesh(whole.outer.vertices, whole.outer.faces[kept]), whole.inner)


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: _parallel(0).sliced(2.0), {}, "no bulb.*bifurcation column"),
        (lambda: _parallel(0, 9).sliced(2.0), {}, "side by side.*vein"),
        (lambda: _parallel(0).sliced(2.0), {"bifurcation": (0, 0, 80)}, "stated bifurcation is not within"),
        (_open_along_its_length, {}, "wall is open along its length"),
        (lambda: ARTERY.rings([(0, 20), (0, 45), (0, 70)]), {}, "rings make no vessel"),
    ],
)
def test_a_refusal_names_its_true_cause(make, options, cause):
    with pytest.raises(InputError, match=cause):
        find_anatomy([make()], **options)
