import numpy as np
import pytest
from scipy.spatial import ConvexHull

from carotidmap.core.arrays import unit
from carotidmap.core.geometry import face_areas, sides, vertex_areas
from carotidmap.core.motions import best_rotation
from carotidmap.core.tracing import Mesh
from carotidmap.layers.parameterise import disk_map, parameterise, signed_areas, sphere_map
from carotidmap.layers.topology import clean, rims
from tests.layers.shapes import ball, dome, voxels


def turned_onto(places, target):
    return places @ best_rotation(target.T @ places).T


def test_the_conformal_map_of_a_sphere_is_a_rotation():
    mesh = ball(parts=12)
    places = sphere_map(mesh, 0.0)
    assert np.linalg.norm(np.average(places, axis=0, weights=vertex_areas(mesh))) < 1e-3
    errors = np.linalg.norm(turned_onto(places, mesh.vertices) - mesh.vertices, axis=1)
    assert np.median(errors) < np.linalg.norm(sides(mesh), axis=2).mean() / 4


def test_mean_value_weights_reproduce_a_flat_disk():
    mesh = dome(opening=0.01)
    places = disk_map(mesh, rims(mesh.faces)[0])
    flat = np.c_[mesh.vertices[:, :2] / np.sin(np.radians(0.01)), places[:, 2]]
    np.testing.assert_allclose(turned_onto(places, flat), flat, atol=3e-3)


@pytest.mark.parametrize(
    "mesh",
    [ball(np.array([1, 1.5, 8]), 10), dome(np.array([1, 1, 5]), 16), voxels(np.ones((4, 4, 40), bool))],
    ids=["spindle", "deep cup", "rod"],
)
def test_an_elongated_shape_is_neither_folded_nor_crowded(mesh):
    mesh, _ = clean(mesh, "s")
    mapped, true = signed_areas(parameterise(mesh), mesh.faces), face_areas(mesh)
    share = mapped / mapped.sum() / (true / true.sum())
    assert 0.3 < share.min() < share.max() < 4
    assert np.average((share > 0.5) & (share < 2), weights=true) > 0.9


def test_the_map_does_not_depend_on_pose_or_units():
    mesh = ball(np.array([1, 1.5, 3]))
    other = Mesh(mesh.vertices[:, [1, 2, 0]] * 1000 + 7, mesh.faces)
    places = parameterise(mesh)
    np.testing.assert_allclose(turned_onto(parameterise(other), places), places, atol=0.02)


@pytest.mark.parametrize("count", [8, 30, 500])
def test_a_mesh_of_slivers_is_mapped_without_folds(count):
    points = unit(np.random.default_rng(count).normal(size=(count, 3)) * [1, 1, 6])
    mesh, _ = clean(Mesh(points * [5, 1, 1], ConvexHull(points).simplices.astype(np.int64)), "s")
    assert signed_areas(parameterise(mesh), mesh.faces).min() > 0
