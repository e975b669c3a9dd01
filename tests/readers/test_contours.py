import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from carotidmap.core.errors import InputError
from carotidmap.readers.contours.polygons import split_polygons
from tests.readers.shapes import CENTRE, circle, read, read_all
from tests.readers.writers import contour_table, polygons_of, write_markups, write_table

LUMEN, WALL = ([circle(radius, np.add(CENTRE, [0, 0, z])).round(3) for z in range(5)] for radius in (3, 4))


def assert_holds(contours, polygons, tolerance=1e-9):
    assert np.diff(contours.starts).tolist() == [len(polygon) for polygon in polygons]
    np.testing.assert_allclose(contours.points, np.concatenate(polygons), atol=tolerance)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", {}),
        ("a.tsv", {}),
        ("a.xlsx", {"startrow": 2}),
        ("a.txt", {"sep": " "}),
        ("a.csv", {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("a.csv", {"decimal": ","}),
        ("a.csv", {"header": ["Boundary ", "REPEAT", "Contour", "X (mm)", " y", "z_mm"]}),
        ("a.csv", {"columns": ["z", "x", "y", "boundary"]}),
    ],
)
def test_every_form_of_a_table_gives_the_same_contours(tmp_path, name, options):
    tracing = read(file=write_table(contour_table(LUMEN, WALL), tmp_path / name, **options))
    assert_holds(tracing.inner, LUMEN)
    assert_holds(tracing.outer, WALL)
    assert tracing.repairs == ()


def test_repeats_are_sorted_whatever_the_order_of_rows(tmp_path):
    table = pd.concat([contour_table([p * n for p in LUMEN], WALL, n) for n in (10, 2, 1)])
    path = write_table(table, tmp_path / "a.csv")
    assert [t.repeat for t in read_all({"file": path})] == ["1", "2", "10"]
    by_reader = read_all({"file": path, "reader": "B"}, {"file": path, "reader": "A"})
    assert [(t.reader, t.repeat) for t in by_reader[2:4]] == [("A", "10"), ("B", "1")]
    picked = read_all({"file": path, "repeat": 10}, {"file": path, "repeat": 2})
    assert len(picked) == 2
    assert_holds(picked[1].inner, [p * 10 for p in LUMEN])


def test_units_branches_and_one_file_for_each_boundary(tmp_path):
    lumen = contour_table([p / 10 for p in LUMEN], []).drop(columns="boundary")
    lumen["branch"] = np.where(lumen["contour"] < 2, "CCA", " ica")
    wall = contour_table([], [p / 10 for p in WALL])
    paths = {name: write_table(t, tmp_path / f"{name}.csv") for name, t in (("lumen", lumen), ("wall", wall))}
    tracing = read(**paths, units="cm")
    assert_holds(tracing.inner, LUMEN)
    assert_holds(tracing.outer, WALL)
    assert tracing.inner.branches == ("cca",) * 2 + ("ica",) * 3 and tracing.outer.branches == ()


def test_closing_points_and_scraps_are_left_out(tmp_path):
    closed = [np.vstack([p, p[:1]]) for p in LUMEN]
    tracing = read(file=write_table(contour_table([*closed, circle(1)[:2]], WALL), tmp_path / "a.csv"))
    assert_holds(tracing.inner, LUMEN)
    assert tracing.repairs == ("lumen: left out 1 contour of fewer than three points",)


@pytest.mark.parametrize("ids", [[0, 0, 1, 1], [0, 1, 0, 1]], ids=["slice", "place in slice"])
def test_ids_that_several_contours_share_do_not_join_them(tmp_path, ids):
    table = contour_table([circle(2, (x, 0, z)) for z in (0, 1) for x in (-3, 3)], [])
    table["contour"] = np.take(ids, table["contour"])
    assert np.diff(read(file=write_table(table, tmp_path / "a.csv")).inner.starts).tolist() == [24] * 4


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([10, 16, 40, 120]),
    spacing=st.sampled_from([0.25, 1.0, 2.0]),
    fan=st.sampled_from([0, 0, 0.3]),
    decimals=st.sampled_from([2, 3, 6]),
    shuffled=st.booleans(),
    closed=st.booleans(),
)
def test_polygons_are_told_apart_without_ids(seed, count, spacing, fan, decimals, shuffled, closed):
    random = np.random.default_rng(seed)
    polygons = []
    for level in range(-10, 10):
        tilt = Rotation.from_euler("x", fan * level * spacing, degrees=True)
        for x, radius in [(0, 4)] if level < 0 else [(-2.6, 2), (3, 2.6)]:
            ring = circle(radius, count=count, start=shuffled * random.uniform(0, 6))
            ring = ring * (1 + random.normal(0, 0.3 / count, (count, 1))) + np.array([x, 0, 0])
            ring = ring[:: random.choice([-1, 1]) if shuffled else 1]
            polygons.append(tilt.apply(np.vstack([ring, ring[:closed]])) + np.array([0, 0, level * spacing]))
    if shuffled:
        random.shuffle(polygons)
    points = (Rotation.random(rng=random).apply(np.concatenate(polygons)) + CENTRE).round(decimals)
    starts = split_polygons(points, np.array([0, len(points)]), identified=False)
    assert np.diff(starts).tolist() == [count + closed] * len(polygons)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: text.splitlines()[0], "no points"),
        (lambda text: text[:-8], "truncated"),
        (lambda text: "\n".join(text.splitlines()[:-9]), "truncated"),
        (lambda text: text.replace("33.0", "nan", 1), "row 2: x is “nan”, not a finite number"),
        (lambda text: text.replace("33.0", "inf", 1), "row 2: x is “inf”"),
        (lambda text: text.replace("33.0", "", 1), "row 2: x is missing"),
        (lambda text: text.replace("wall", "plaque", 1), "row 122: `boundary` is “plaque”"),
        (lambda text: text.replace("lumen,1,0", "lumen,1,", 1), "row 2 has no `contour`"),
        (lambda text: text.replace("boundary", "kind"), "no `boundary` column"),
        (lambda text: text.replace("lumen,1", "wall,2"), "no lumen"),
        (lambda text: text.replace(",z", ",w"), "x, y, z"),
    ],
)
def test_a_faulty_table_names_subject_file_and_cause(tmp_path, spoil, cause):
    path = write_table(contour_table(LUMEN, WALL), tmp_path / "a.csv")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=rf"subject P1, .*a\.csv: .*{cause}"):
        read(file=path)


def test_markups_follow_slicers_own_spline(tmp_path):
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonComputationalGeometry import vtkParametricSpline
    from vtkmodules.vtkCommonCore import vtkPoints

    controls = circle(3, count=8) * np.linspace(1, 1.5, 8)[:, None]
    curve = read(lumen=write_markups([("CC", controls)], tmp_path / "a.mrk.json")).inner.points
    points, spline = vtkPoints(), vtkParametricSpline()
    points.SetData(numpy_to_vtk(controls))
    spline.SetPoints(points)
    spline.ClosedOn()
    spline.ParameterizeByLengthOff()
    expected = np.zeros_like(curve)
    for i, point in enumerate(expected):
        spline.Evaluate([i / len(curve), 0, 0], point, [0.0] * 9)
    np.testing.assert_allclose(curve, expected, atol=1e-6)


def test_a_folder_of_markups_in_either_space_is_one_tracing(tmp_path):
    for i, (lumen, wall) in enumerate(zip(LUMEN, WALL, strict=True)):
        write_markups([("CC", lumen)], tmp_path / f"ICA_lumen_{i}.mrk.json")
        write_markups([("Outer wall", wall)], tmp_path / f"curve_{i}.mrk.json", "RAS")
    tracing = read(file=tmp_path)
    for contours, radius in ((tracing.inner, 3), (tracing.outer, 4)):
        assert len(polygons_of(contours)) == 5
        np.testing.assert_allclose(np.hypot(*(contours.points - CENTRE).T[:2]), radius, atol=0.01)
    assert tracing.inner.branches == ("ica",) * 5


@pytest.mark.parametrize(
    ("name", "kind", "cause"), [("lumen", "Curve", "open curve"), ("CC", "ClosedCurve", "name")]
)
def test_markups_that_cannot_be_used_say_why(tmp_path, name, kind, cause):
    with pytest.raises(InputError, match=cause):
        read(file=write_markups([(name, LUMEN[0])], tmp_path / "a.mrk.json", kind=kind))


@pytest.mark.parametrize("jitter", [0.01, 0.03, 0.1])
def test_contours_with_no_ids_are_told_apart_though_their_points_stray_from_the_plane(tmp_path, jitter):
    lumen, wall = ([circle(radius, (0, 0, z), 48) for z in range(20)] for radius in (3, 4))
    table = contour_table(lumen, wall).drop(columns="contour")
    table["z"] += np.random.default_rng(0).normal(0, jitter, len(table))
    (tracing,) = read_all({"file": write_table(table, tmp_path / "a.csv")})
    for boundary in (tracing.inner, tracing.outer):
        assert np.diff(boundary.starts).tolist() == [48] * 20
