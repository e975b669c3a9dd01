import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Contours
from carotidmap.readers.contours.curves import on_curves
from carotidmap.readers.contours.polygons import split_polygons
from tests.readers.shapes import CENTRE, circle, read, read_all
from tests.readers.writers import contour_table, polygons_of, write_markups, write_table

LUMEN, WALL = ([circle(radius, np.add(CENTRE, [0, 0, z])).round(3) for z in range(5)] for radius in (3, 4))


def assert_holds(contours, polygons, tolerance=1e-9):
    """Three points are added after each of a contour's 24."""
    assert np.diff(contours.starts).tolist() == [4 * len(polygon) for polygon in polygons]
    np.testing.assert_allclose(contours.points[::4], np.concatenate(polygons), atol=tolerance)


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
    assert np.diff(read(file=write_table(table, tmp_path / "a.csv")).inner.starts).tolist() == [4 * 24] * 4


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


def test_a_cloned_curve_is_known_by_its_file_and_other_markups_are_passed_over(tmp_path):
    for i, (lumen, wall) in enumerate(zip(LUMEN, WALL, strict=True)):
        write_markups([("ECA lumen", lumen)], tmp_path / f"ica_lumen_{i}.mrk.json")
        write_markups([("wall" if i else "lumen", wall)], tmp_path / f"wall_{i}.mrk.json")
    write_markups([("Bifurcation", CENTRE[None])], tmp_path / "F.mrk.json", "RAS", kind="Fiducial")
    write_markups([("centreline", LUMEN[0])], tmp_path / "OC.mrk.json", kind="Curve")
    (tmp_path / "._wall_0.mrk.json").write_bytes(bytes(30))
    tracing = read(file=tmp_path)
    np.testing.assert_allclose(np.hypot(*(tracing.inner.points - CENTRE).T[:2]), 3, atol=0.01)
    assert len(polygons_of(tracing.outer)) == 5 and tracing.inner.branches == ("ica",) * 5
    assert tracing.bifurcation == tuple(CENTRE)


def test_a_cloned_curve_among_others_in_one_file_is_refused(tmp_path):
    curves = [("lumen", p) for p in (*LUMEN, WALL[2])] + [("wall", p) for p in WALL[:2] + WALL[3:]]
    with pytest.raises(InputError, match=r"two lumen curves lie one inside the other, at 30\.0 -12\.0 52\.0"):
        read(file=write_markups(curves, tmp_path / "a.mrk.json"))


def read_polygon(folder, polygon):
    return read(file=write_table(contour_table([polygon], []), folder / "a.csv")).inner.points


@settings(derandomize=True, deadline=None, max_examples=40)
@given(count=st.integers(8, 47), flattening=st.floats(0.75, 1), seed=st.integers(0, 999))
def test_sparse_points_lie_on_a_curve_and_not_on_its_chords(count, flattening, seed):
    random = np.random.default_rng(seed)
    angles = (np.arange(count) + random.uniform(-0.25, 0.25, count)) * 2 * np.pi / count
    axes = np.array([4, 4 * flattening, 1])
    ellipse = np.c_[np.cos(angles), np.sin(angles), 0 * angles] * axes
    turn = Rotation.random(rng=random)
    found = on_curves(Contours(turn.apply(ellipse[:: random.choice([-1, 1])]), np.array([0, count])))
    error = 4 * (np.linalg.norm(turn.inv().apply(found.points) / axes, axis=1) - 1)
    assert len(error) >= 96 and abs(error.mean()) < 0.01 and np.abs(error).max() < 0.1


def area(points):
    return np.linalg.norm(np.cross(points, np.roll(points, -1, 0)).sum(0)) / 2


HEXAGON = circle(4, count=6)
STAIRS = [(0, 1), (0, 4), (1, 4), (1, 5), (5, 5), (5, 4), (6, 4), (6, 1), (5, 1), (5, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    "polygon",
    [
        circle(4, count=4),
        np.stack([HEXAGON, (HEXAGON + np.roll(HEXAGON, -1, 0)) / 2], 1).reshape(-1, 3),
        np.pad(np.array(STAIRS, float), [(0, 0), (0, 1)]),
        circle(4, count=60),
    ],
    ids=["square", "hexagon with points on its sides", "edges of pixels", "dense"],
)
def test_true_corners_and_dense_contours_keep_their_shape(tmp_path, polygon):
    assert area(read_polygon(tmp_path, polygon)) == pytest.approx(area(polygon))


def test_the_notch_where_two_vessels_meet_stays_sharp(tmp_path):
    angles = np.linspace(-1, 1, 9)[:-1] * np.arccos(-2 / 3)
    lobe = np.c_[2 + 3 * np.cos(angles), 3 * np.sin(angles), 0 * angles]
    x, y, _ = read_polygon(tmp_path, np.vstack([lobe, -lobe])).T
    np.testing.assert_allclose(np.hypot(np.abs(x) - 2, y), 3, atol=0.005)
