import numpy as np
import pyvista as pv
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.core.arrays import unit
from carotidmap.core.tracing import Mesh
from carotidmap.layers.search import TriangleTree
from tests.layers.shapes import ball


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 70))
def test_closest_points_agree_with_vtk(seed, count):
    random = np.random.default_rng(seed)
    mesh = Mesh(random.normal(size=(3 * count, 3)), np.arange(3 * count).reshape(-1, 3))
    points = random.normal(0, 2, (50, 3))
    _, expected = pv.PolyData.from_regular_faces(mesh.vertices, mesh.faces).find_closest_cell(
        points, return_closest_point=True
    )
    np.testing.assert_allclose(TriangleTree(mesh).project(points), expected, atol=1e-6)


def test_no_line_slips_through_a_vertex_or_an_edge():
    mesh = ball()
    targets = np.r_[mesh.vertices, mesh.vertices[mesh.faces[:, :2]].mean(1)]
    nearest, span = TriangleTree(mesh).crossings(0 * targets, unit(targets), 0.0)
    np.testing.assert_allclose(nearest, np.linalg.norm(targets, axis=1))
    np.testing.assert_allclose(span, 0, atol=1e-9)


def test_a_line_gives_its_nearest_crossing_and_the_range_of_all():
    points, up = np.array([[0, 0, -0.8], [0, 0, 3], [2, 0, 0]]), np.tile([0, 0, 1.0], (3, 1))
    nearest, span = TriangleTree(ball()).crossings(points, up, -2.5)
    np.testing.assert_allclose(nearest, [-0.2, -2, np.nan])
    np.testing.assert_allclose(span, [2, 0, np.nan], atol=1e-9)
