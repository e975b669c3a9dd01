import numpy as np
import pytest

from carotidmap.core.arrays import unit
from carotidmap.core.geometry import vertex_normals
from carotidmap.core.tracing import Mesh
from carotidmap.layers.search import TriangleTree
from carotidmap.layers.thickness import ThicknessGauge, centre_of, star_shaped, thickness_gradient
from tests.layers.shapes import ball, dome, sheet, torus

DEFINITIONS = ["closest", "normal", "radial"]


def measure(master, other, definition, side=-1):
    return ThicknessGauge(TriangleTree(master), TriangleTree(other), definition, side)(
        master.vertices, vertex_normals(master)
    )[0]


@pytest.mark.parametrize("definition", DEFINITIONS)
@pytest.mark.parametrize("shape", [ball, dome])
def test_an_even_shell_has_its_thickness_from_either_side(definition, shape):
    np.testing.assert_allclose(measure(shape(50), shape(44), definition), 6, atol=0.1)
    np.testing.assert_allclose(measure(shape(44), shape(50), definition, side=1), 6, atol=0.1)


def test_the_definitions_differ_on_a_wedge_as_trigonometry_says():
    top, floor = sheet(), sheet()
    floor = Mesh(3 * floor.vertices + np.outer(0.2 * 3 * floor.vertices[:, 0] - 12, [0, 0, 1]), floor.faces)
    depth = 12 - 0.2 * top.vertices[:, 0]
    np.testing.assert_allclose(measure(top, floor, "normal"), depth)
    np.testing.assert_allclose(measure(top, floor, "closest"), depth / np.hypot(1, 0.2))


def test_radial_thickness_is_the_same_from_both_surfaces():
    outer, inner = ball(np.array([60, 40, 30])), ball(np.array([45, 35, 25]))
    thickness = measure(outer, inner, "radial")
    ends = outer.vertices - unit(outer.vertices - centre_of(outer, inner)) * thickness[:, None]
    np.testing.assert_allclose(
        ThicknessGauge(TriangleTree(inner), TriangleTree(outer), "radial", 1)(ends, 0 * ends)[0], thickness
    )


def test_a_ray_that_misses_or_crosses_twice_gives_no_value():
    outer = dome(50)
    missing = np.isnan(measure(outer, dome(44, opening=60), "radial"))
    assert missing[outer.vertices[:, 2] < 20].all()
    assert not missing[outer.vertices[:, 2] > 27].any()
    tube = torus()
    core = Mesh(tube.vertices - 0.3 * vertex_normals(tube), tube.faces)
    assert not star_shaped(tube, core)
    assert np.isnan(measure(tube, core, "radial")).mean() > 0.9
    assert star_shaped(outer, dome(44))
    assert not star_shaped(sheet(3), sheet(0))


@pytest.mark.parametrize("definition", DEFINITIONS)
def test_where_the_surfaces_cross_there_is_no_thickness(definition):
    outer, inner = ball(50), ball(47)
    thickness = measure(outer, Mesh(inner.vertices + np.array([6, 0, 0]), inner.faces), definition)
    assert np.isnan(thickness[outer.vertices[:, 0] > 35]).all()
    assert (thickness[outer.vertices[:, 0] < 15] > 0).all()


def test_the_slope_is_the_gradient_magnitude_in_any_units_and_bridges_gaps():
    mesh = ball(50, 12)
    thickness = 6 + 0.04 * mesh.vertices[:, 2]
    expected = 0.04 * np.hypot(*mesh.vertices[:, :2].T) / 50
    np.testing.assert_allclose(thickness_gradient(mesh, thickness), expected, atol=2e-3)
    np.testing.assert_allclose(
        thickness_gradient(ball(0.05, 12), thickness / 1000), thickness_gradient(mesh, thickness), atol=1e-9
    )
    thickness[::7] = np.nan
    np.testing.assert_allclose(thickness_gradient(mesh, thickness), expected, atol=0.012)
