from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.geometry import vertex_normals
from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.core.tracing import Contours, Mesh
from carotidmap.layers.search import TriangleTree
from carotidmap.storage.studies import load_study
from carotidmap.study import layer_layout
from carotidmap.study.decisions import Correction
from carotidmap.study.mapping import extend, map_study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings
from tests.layers.shapes import ball, dome, lumpy, mapped_of, moved, ring, scaled, sheet, study_of, torus

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
both = pytest.mark.parametrize("base", [ball, dome])


@pytest.fixture(autouse=True)
def coarse_charts(monkeypatch):
    monkeypatch.setattr(layer_layout, "SCAN_PIXELS", (2**12, 2**14))


@cache
def cohort(base):
    return mapped_of({name: lumpy(base(), seed) for seed, name in enumerate("abc")})


def distance(first, second):
    return np.linalg.norm(first - second, axis=-1)


@both
def test_landmarks_lie_on_the_surfaces_in_file_coordinates_and_face_outward(base):
    mapped = cohort(base)
    assert (mapped.template.name, mapped.layout.thickness) == ("sphere" if base is ball else "disk", "radial")
    assert mapped.layout.eigenvalue_cut == pytest.approx(9e-6)
    for seed, landmarks in enumerate(mapped.maps.landmarks):
        assert distance(TriangleTree(lumpy(base(), seed)[0]).project(landmarks), landmarks).max() < 0.15
    normals = vertex_normals(Mesh(mapped.maps.mean_shape, mapped.template.grid.cells))
    assert (np.sum(normals * mapped.maps.mean_shape, axis=1) > 0).all()
    np.testing.assert_allclose(
        distance(mapped.maps.shapes, mapped.maps.inner), mapped.maps.thickness, atol=0.01
    )


@both
def test_the_maps_do_not_depend_on_pose_units_or_names(base):
    other = mapped_of({name: scaled(moved(lumpy(base(), s), s), 10) for s, name in enumerate("zyx")})
    assert distance(other.maps.shapes[::-1] / 10, cohort(base).maps.shapes).max() < 0.5
    np.testing.assert_allclose(other.maps.thickness[::-1] / 10, cohort(base).maps.thickness, atol=0.05)


@both
def test_a_right_side_is_mirrored_only_beside_a_left(base):
    left = lumpy(base())
    right = moved(scaled(left, [1, -1, 1]), 3)
    maps = mapped_of({"a/left": left, "a/right": right}).maps
    np.testing.assert_allclose(np.linalg.det(maps.poses), [1, -1])
    assert distance(*maps.shapes).max() < 0.5
    assert distance(TriangleTree(right[0]).project(maps.landmarks[1]), maps.landmarks[1]).max() < 0.15
    maps = mapped_of({"a/right": left, "b/right": right}).maps
    np.testing.assert_allclose(np.linalg.det(maps.poses), 1)
    assert distance(*maps.shapes).max() > 2


def test_the_inner_surface_can_be_master():
    maps = mapped_of({"a": (ball(50), ball(44))}, master_surface="inner").maps
    np.testing.assert_allclose(
        np.linalg.norm([maps.shapes, maps.inner], axis=-1).mean((1, 2)), [44, 50], atol=0.3
    )


def test_one_surface_gives_a_shape_model_and_carries_its_values():
    outer = lumpy(ball())[0]
    mapped = mapped_of({"a": (replace(outer, values={"height": outer.vertices[:, 2]}), None)})
    assert np.isnan(mapped.maps.thickness).all()
    assert mapped.layout.thickness == ""
    np.testing.assert_allclose(mapped.maps.values["height"], mapped.maps.landmarks[..., 2], atol=1e-3)


@pytest.mark.parametrize("master", ["outer", "inner"])
def test_repeats_give_the_mean_thickness_and_its_standard_error(master):
    outers, inners = np.array([50, 50.6, 49.1]), np.array([44, 44.2, 44.4])
    repeats = [(ball(outer), ball(inner)) for outer, inner in zip(outers, inners, strict=True)]
    mapped = mapped_of({"a": repeats}, master_surface=master)
    np.testing.assert_allclose(mapped.maps.thickness, 5.7, atol=0.05)
    np.testing.assert_allclose(
        mapped.maps.thickness_se, np.sqrt((outers.var() + inners.var()) / 2), rtol=0.02
    )
    offsets = mapped.layout.surfaces[0].repeats.mean((0, 1))
    np.testing.assert_allclose(offsets, [outers.mean() - outers, inners.mean() - inners], atol=0.01)


@pytest.mark.parametrize("way", [1, -1])
def test_a_flat_layer_falls_back_to_closest_thickness_and_says_so(way):
    mapped = mapped_of({"a": (sheet(3.0 * way), sheet())})
    assert mapped.layout.thickness == "closest"
    assert "Not star-shaped: a." in mapped.layout.notices[0]
    np.testing.assert_allclose(mapped.maps.thickness, 3, atol=1e-4)


def test_plane_contours_map_to_the_curve_whichever_way_they_run():
    angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    radii = 40 + 3 * np.cos(angle) + 2 * np.sin(2 * angle + 1)
    outer, inner = ring(np.full(120, 50.0), 7), ring(np.roll(radii, 33), 7)
    backward = Contours(inner.points[::-1], inner.starts)
    mapped = mapped_of({"a": (ring(np.full(120, 50.0)), ring(radii)), "b": (outer, backward)}, landmarks=14)
    assert mapped.maps.shapes.shape == (2, 14, 3)
    np.testing.assert_allclose(mapped.maps.shapes[..., 2], 0, atol=1e-4)
    np.testing.assert_allclose(mapped.maps.landmarks[1, :, 2], 7, atol=1e-4)
    np.testing.assert_allclose(*mapped.maps.thickness, atol=0.05)
    assert mapped.maps.thickness.mean() == pytest.approx(10, abs=0.1)


def test_paired_visits_share_one_map_of_what_both_cover():
    first, second = lumpy(dome(opening=90)), lumpy(dome(rings=12, opening=78))
    second = (second[0], *scaled(second[1:], 0.98))
    mapped = mapped_of({"a//1": first, "a//2": moved(second, 1)})
    assert mapped.layout.registrations[Artery("a", "")].residuals[-1] < 0.2
    assert np.isfinite(mapped.maps.shapes).all()
    assert np.percentile(distance(*mapped.maps.shapes), 80) < 0.2
    assert np.nanmedian(np.diff(mapped.maps.thickness, axis=0)) == pytest.approx(0.6, abs=0.15)
    swapped = mapped_of({"a//2": first, "a//1": moved(second, 1)})
    np.testing.assert_allclose(swapped.maps.shapes[::-1], mapped.maps.shapes, atol=1e-3)


def test_an_unchanged_study_reuses_its_layout_and_an_exclusion_does_not():
    mapped = cohort(dome)
    assert map_study(mapped.study, mapped.settings, previous=mapped).layout is mapped.layout
    assert (
        map_study(
            mapped.study, replace(mapped.settings, thickness="normal"), previous=mapped
        ).layout.thickness
        == "normal"
    )
    fewer = mapped.study.with_corrections((Correction(ScanKey("b", "", ""), "exclude", "test"),))
    assert [key.subject for key in map_study(fewer, mapped.settings, previous=mapped).layout.keys] == [
        "a",
        "c",
    ]


@both
def test_a_frozen_template_takes_new_subjects_and_visits(base):
    scans = {"a//1": lumpy(base(), 0), "b//1": lumpy(base(), 1)}
    old = optimise(mapped_of(scans))
    study = study_of(scans | {"a//2": moved(scans["a//1"], 1), "c//1": moved(scans["b//1"], 2)})
    new = extend(old, replace(study, stamps=study.stamps | old.study.stamps))
    np.testing.assert_array_equal(new.maps.shapes[[0, 2]], old.maps.shapes)
    assert distance(*new.maps.shapes[:2]).max() < 0.2
    assert distance(new.layout.surfaces[2].position, new.layout.surfaces[3].position).max() < 1


def test_a_crossing_costs_its_own_thickness_and_misaligned_surfaces_all_of_it():
    shifts = {"a": 4, "b": 12}
    mapped = mapped_of(
        {
            k: (ball(50), replace(ball(), vertices=ball(47).vertices + np.array([x, 0, 0])))
            for k, x in shifts.items()
        }
    )
    missing = np.isnan(mapped.maps.thickness).mean(1)
    assert missing.tolist() == [pytest.approx(0.125, abs=0.04), 1]
    assert np.isfinite(mapped.maps.shapes).all()
    assert "surfaces cross" in mapped.layout.flags[ScanKey("b", "", "")]
    assert "misaligned" in mapped.layout.scans[1].notices[0]


@pytest.mark.parametrize(
    ("scans", "message"),
    [
        ({"a": (torus(), None)}, "subject a, a.ply: the outer surface has 1 handle and 0 holes"),
        ({"a": (ball(44), ball(50))}, "subject a, a.ply: .*exchanged"),
        ({"a": (ball(50), replace(ball(), vertices=ball(44).vertices + 500))}, "same coordinates"),
        ({"a": (ball(), None), "b": (dome(), None), "c": (ball(9), None)}, "subject b, b.ply: it is an open"),
        ({"a": (ball(), ball(0.8)), "b": (ball(), None)}, "subject b, b.ply: .* without a second boundary"),
        ({"a": (ring(np.ones(9)), ring(np.ones(9) / 2, 1))}, "one plane"),
        ({"a": (Contours(np.eye(6, 3), np.array([0, 3, 6])), None)}, "stack of 2 contours"),
    ],
)
def test_bad_input_names_the_subject_the_file_and_the_cause(scans, message):
    with pytest.raises(InputError, match=message):
        mapped_of(scans)


def test_a_folded_surface_gets_more_landmarks_or_a_notice():
    smooth = ball(parts=24)
    folded = replace(
        smooth, vertices=smooth.vertices * (50 + 9 * np.prod(np.sin(15 * smooth.vertices), axis=1))[:, None]
    )
    assert "Ask for more landmarks" in mapped_of({"a": (folded, None)}, landmarks=600).layout.notices[0]
    chosen = [mapped_of({"a": (mesh, None)}, landmarks=None).layout for mesh in (smooth, folded)]
    assert len(chosen[0].template.points) == 642 < len(chosen[1].template.points)
    assert not chosen[1].notices


def test_in_plane_thickness_is_refused():
    with pytest.raises(InputError, match="radial, normal or closest"):
        map_study(cohort(dome).study, Settings(thickness="in-plane"))


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public data is not here")
def test_the_public_skull_has_its_known_gap(tmp_path):
    skull = SHARED / "skull"
    (tmp_path / "study.csv").write_text(
        f"subject,outer,inner\na,{skull}/outer_skull.surf,{skull}/inner_skull.surf"
    )
    settings = Settings(thickness="closest", master_surface="inner", landmarks=10_000)
    mapped = map_study(load_study(tmp_path / "study.csv"), settings)
    vertices = mapped.layout.scans[0].inner.mesh.vertices
    located = TriangleTree(Mesh(mapped.maps.landmarks[0], mapped.template.grid.cells)).closest(vertices)
    percentiles = np.percentile(located.read(mapped.maps.thickness[0]), [5, 50, 95])
    np.testing.assert_allclose(percentiles, [3.7, 5.5, 11.6], atol=0.15)
