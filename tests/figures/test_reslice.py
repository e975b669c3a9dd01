from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.core.arrays import length, unit
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.core.motions import rigid, transform
from carotidmap.figures.geometry import reslice as reslice_module
from carotidmap.figures.geometry.grey_levels import image_of, sample_plane
from carotidmap.figures.geometry.reslice import VIEWS, half_width, landmark_near, letters, reslice
from carotidmap.figures.image_view import ImageView, tissue_mask
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import analyze
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from tests.carotid import arteries, retracing
from tests.figures.studies import QUICK, analysed
from tests.readers.writers import write_voxels

SQUARE = (-12, 12, -12, 12)


def at(mapped, r, s):
    return int(np.linalg.norm(mapped.template.points - [r, s], axis=1).argmin())


def with_images(mapped, paths):
    records = tuple(
        replace(record, image=str(path))
        for record, path in zip(mapped.study.manifest.records, paths, strict=True)
    )
    return replace(
        mapped, study=replace(mapped.study, manifest=replace(mapped.study.manifest, records=records))
    )


@cache
def posed(repositioning):
    """Both arteries of one person, bent and twisted anew at the second visit, whose scanner lay askew."""
    design = Design(subjects=1, both_sides=True, repeats=1, noise=0.05, images=True, seed=5)
    cohort = simulate(replace(design, repositioning=repositioning))
    motions = {key: arteries.rigid(3) if key.visit != "baseline" else np.eye(4) for key in cohort.tracings}
    tracings = {
        key: (replace(arteries.moved(one, motions[key]), components=(), space="LPS"),)
        for key, (one,) in cohort.tracings.items()
    }
    return analyze(study_from(cohort.manifest, tracings), spacing=0.6, **QUICK), cohort, motions


def brightest(image, cut):
    levels = sample_plane(image, cut.to_file, SQUARE, 240)
    weights = np.nan_to_num(levels)
    assert weights.max() > 0.5, "the plane misses the marker"
    rows, columns = np.indices(levels.shape) + 0.5
    return np.array([np.average(each, weights=weights) for each in (columns, rows)]) * 24 / len(levels) - 12


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("r", "s"), [(10, 2), (-7, -9), (5, 8)])
@pytest.mark.parametrize(("repositioning", "within"), [(0.0, 0.25), (1.0, 0.8)])
def test_a_marker_planted_in_two_differently_posed_images_is_at_one_place_in_both(
    tmp_path, side, r, s, repositioning, within
):
    """In an artery that is bent and twisted as well, that is as near as its landmarks can be matched."""
    mapped, cohort, motions = posed(repositioning)
    scans, landmark = mapped.study.arteries[("sim-01", side)], at(mapped, r, s)
    cut = reslice(mapped, scans, landmark)[scans[0]].slices["across"]
    planted = transform(cut.to_file, np.r_[cut.mark[0] + 2 * unit(cut.mark[0]), 0])  # 2 mm outside the wall
    rest = cohort.truth[mapped.keys[scans[0]]].position.to_rest(planted)
    paths = []
    for number, record in enumerate(mapped.study.manifest.records):
        marker = transform(motions[record.key], cohort.truth[record.key].position.to_scan(rest))
        affine = arteries.rigid(number) @ np.diag([0.5, 0.6, 0.7, 1])  # each image has its own oblique grid
        affine[:3, 3] += marker - transform(affine, np.array([14.3, 12.1, 10.6]))
        centres = transform(affine, np.moveaxis(np.indices((30, 25, 22)), 0, -1))
        voxels = np.exp(-0.5 * (length(centres - marker) / 0.9) ** 2).astype("f4")
        paths.append(write_voxels(voxels, affine, tmp_path / f"{number}{('.nii', '.nrrd')[number % 2]}"))
    mapped = with_images(mapped, paths)
    visits = reslice(mapped, scans, landmark)
    for view in VIEWS:
        first, second = (brightest(image_of(mapped, scan), visits[scan].slices[view]) for scan in scans)
        assert length(first - second) < within
        assert length(first - visits[scans[0]].slices[view].mark[0]) == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(("side", "lateral"), [("left", 1), ("right", -1)])
def test_an_artery_is_seen_from_the_feet_and_never_mirrored(side, lateral):
    mapped = posed(1.0)[0]
    scans = mapped.study.arteries[("sim-01", side)]
    across, along = reslice(mapped, scans, at(mapped, 10, 2))[scans[0]].slices.values()
    assert [name[0] for name in across.letters] == ["L", "A", "R", "P"] and along.letters[1][0] == "S"
    assert np.linalg.det(across.to_file) > 0 and across.to_file[2, 2] < -0.8
    assert lateral * across.mark[0, 0] > 0 and lateral * along.mark[0, 0] > 0  # the ICA's outer wall


def test_letters_follow_the_file_and_are_left_out_where_it_has_no_axes():
    oblique = rigid(np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]]), np.zeros(3))
    assert letters(np.eye(4), "RAS") == ("R", "A", "L", "P")
    assert letters(oblique, "LPS") == ("LP", "PR", "RA", "AL")
    assert letters(oblique, "") == ()


@pytest.mark.parametrize("r", [-7, 3, 10])
def test_scrolling_from_end_to_end_never_jumps_or_flips(r):
    mapped = posed(1.0)[0]
    scans, track = mapped.study.arteries[("sim-01", "left")], mapped.template.track(at(mapped, r, -5))
    np.testing.assert_allclose(np.diff(mapped.template.points[track, 1]), 0.6)
    track = track[np.isfinite(mapped.maps.shapes[list(scans)][:, track, 0]).all(0)]
    steps = [reslice(mapped, scans, landmark)[scans[1]].slices for landmark in track]
    across, along = (np.array([step[view].to_file for step in steps]) for view in VIEWS)
    assert length(np.diff(across[:, :3, 3], axis=0)).max() < (2 if r < 0 else 1)  # it crosses to the ICA
    assert np.abs(np.diff(across[:, :3, :3], axis=0)).max() < 0.08
    assert np.sum(along[1:, :3, 0] * along[:-1, :3, 0], axis=1).min() > 0.7


@pytest.mark.parametrize("kind", ["trial", "disk", "curve"])
def test_a_section_passes_through_both_ends_of_its_thickness_line(kind):
    mapped = analysed(kind)
    scans = next(iter(mapped.study.arteries.values()))
    distance = np.linalg.norm(mapped.template.flat - ([9, -6] if kind == "trial" else 0.2), axis=1)
    if kind == "trial":  # a line along a sloping wall's normal leaves the plane
        distance += 30 * np.abs(mapped.maps.shapes - mapped.maps.inner)[list(scans), :, 2].max(0)
    landmark = int(np.nanargmin(distance))
    visits = reslice(mapped, scans, landmark, views=["across"])
    assert list(visits) == list(scans) and landmark in mapped.template.track(landmark)
    cuts = [visit.slices["across"] for visit in visits.values()]
    for scan, cut in zip(scans, cuts, strict=True):
        thickness = mapped.maps.thickness[scan, landmark]
        assert length(cut.mark[1] - cut.mark[0]) == pytest.approx(thickness, rel=0.15)
        for end, line in zip(cut.mark, (cut.outer, cut.inner), strict=True):
            dense = np.linspace(line[:, 0], line[:, 1], 30)
            assert np.linalg.norm(dense - end, axis=-1).min() < 0.15 * thickness
        in_file = transform(cut.to_file, np.r_[cut.mark[0], 0])
        np.testing.assert_allclose(in_file, mapped.maps.landmarks[scan, landmark], atol=1e-3)
        assert landmark_near(mapped, scan, cut.to_file, cut.mark[0]) == landmark
    assert np.linalg.norm(cuts[0].mark[0] - cuts[-1].mark[0]) < 0.6


def test_a_cross_section_follows_a_bent_artery():
    artery, key = retracing.forked(1, "horizontal"), ScanKey("a", "left", "baseline")
    tracing = artery.meshed()
    mapped = map_study(
        study_from(Manifest("carotid", (ScanRecord(key, ()),), ("baseline",)), {key: (tracing,)})
    )
    s = mapped.template.points[np.isfinite(mapped.maps.thickness[0]), 1].max() - 4
    cut = reslice(mapped, [0], at(mapped, 8, s))[0].slices["across"]
    assert abs((mapped.maps.poses[0] @ cut.to_file)[2, 2]) < np.cos(np.radians(45))
    radii = length(cut.outer[length(cut.outer).max(1) < 2 * length(cut.mark[0])])
    assert radii.max() < 1.25 * radii.min()  # across z, it would be at least 1.4


def test_the_wall_is_shaded_between_its_contours_and_nowhere_else():
    mapped = posed(1.0)[0]
    half = half_width(mapped, 0)
    for cut in reslice(mapped, [0], at(mapped, 10, -10))[0].slices.values():
        shaded = tissue_mask(cut, (-half, half, -half, half), 300)
        wall, lumen, outside = cut.mark.mean(0), np.zeros(2), 1.5 * cut.mark[0]
        pixels = ((np.array([wall, lumen, outside]) + half) / (2 * half) * 300).astype(int)
        assert shaded[pixels[:, 1], pixels[:, 0]].tolist() == [255, 0, 0]
        assert not shaded[:, [0, -1]].any(1)[100:200].any()


def test_a_figure_has_the_rulers_of_its_view_and_survives_an_image_that_is_gone(tmp_path):
    mapped = with_images(posed(1.0)[0], [tmp_path / "gone.nii"] * 4)
    ruler = {(1, "along"): np.array([[[0.0, 0], [3, 4]]])}
    view = ImageView(at(mapped, 10, -8), (1,), rulers=ruler)
    drawing = make_drawing("images", Request(mapped, images=view))
    assert "5.0 mm" in [text.text for text in drawing.texts] and len(drawing.pictures) == 2
    assert "could not be read" in drawing.caption and "8 mm below the bifurcation" in drawing.caption


def test_a_thickness_line_that_slants_out_of_the_plane_stops_at_the_lumen():
    mapped = analysed("trial")
    landmark = int(np.linalg.norm(mapped.template.flat - [9, -6], axis=1).argmin())
    across = reslice(mapped, [0], landmark, views=["across"])[0].slices["across"]
    to_the_centre = np.array([across.mark[0], [0, 0]])
    end = reslice_module.cut(mapped, 0, across.to_file, "", False, to_the_centre).mark[1]
    dense = np.linspace(across.inner[:, 0], across.inner[:, 1], 30)
    assert np.linalg.norm(dense - end, axis=-1).min() < 0.03
