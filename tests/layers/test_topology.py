import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.core.errors import InputError
from carotidmap.core.geometry import bulge, face_areas
from carotidmap.core.tracing import Mesh
from carotidmap.layers.parameterise import parameterise, signed_areas
from carotidmap.layers.topology import clean, rims, twins
from tests.layers.shapes import ball, dome, torus, voxels


def without(mesh, dropped):
    return Mesh(mesh.vertices, mesh.faces[~dropped(*mesh.vertices[mesh.faces].mean(1).T)], mesh.values)


def together(first, second):
    return Mesh(
        np.r_[first.vertices, second.vertices], np.r_[first.faces, second.faces + len(first.vertices)]
    )


def block_with_handle():
    mask = np.zeros((14, 14, 16), bool)
    mask[:, :, :14] = mask[5:8, 6, 14:] = True
    mask[6, 6, 14] = False
    return mask


@pytest.mark.parametrize("mesh", [ball(), dome()], ids=["closed", "open"])
def test_a_sound_surface_needs_no_repair(mesh):
    cleaned, notices = clean(mesh, "surface")
    assert not notices
    np.testing.assert_array_equal(cleaned.vertices[cleaned.faces], mesh.vertices[mesh.faces])


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (torus(), "1 handle and 0 holes"),
        (without(torus(), lambda x, y, z: x > 3.2), "1 handle and 1 hole"),
        (without(ball(), lambda x, y, z: abs(z) > 0.7), "0 handles and 2 holes"),
        (together(ball(), ball(0.9)), "2 pieces"),
        (Mesh(np.eye(3), np.array([[0, 1, 2]])), "fewer than four triangles"),
        (Mesh(ball().vertices[:5], (np.arange(5)[:, None] + [0, 1, 2]) % 5), "one-sided"),
    ],
)
def test_the_wrong_topology_is_named(mesh, message):
    with pytest.raises(InputError, match=f"the outer surface .*{message}"):
        clean(mesh, "outer surface")


def test_strays_winding_and_pinholes_are_mended_and_listed():
    mesh = together(ball(), ball(0.05, 1))
    faces = mesh.faces[1:, ::-1].copy()
    faces[10:13] = faces[10:13, ::-1]
    cleaned, notices = clean(Mesh(mesh.vertices, faces, {"height": mesh.vertices[:, 2]}), "s")
    assert notices == ["s: left out 1 stray piece", "s: turned over 3 triangles", "s: filled 1 pinhole"]
    assert bulge(cleaned) == pytest.approx(bulge(ball()))
    np.testing.assert_allclose(cleaned.values["height"], cleaned.vertices[:, 2])


@pytest.mark.parametrize("opened", [False, True])
def test_a_tiny_handle_is_cut_and_the_rest_left_alone(opened):
    mesh = without(voxels(block_with_handle()), lambda x, y, z: (z < 1.1) & opened)
    cleaned, notices = clean(mesh, "s")
    assert "s: cut 1 tiny handle" in notices
    assert len(rims(cleaned.faces)) == opened
    assert face_areas(cleaned).sum() == pytest.approx(face_areas(mesh).sum(), abs=2.1)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6))
def test_a_ragged_segmentation_becomes_a_sphere_without_folds(seed):
    """Voxels that touch at edges and corners make pinches, non-manifold edges and handles."""
    distance = np.linalg.norm(np.indices((15, 15, 15)) - 7, axis=0)
    mask = distance < 5.5 + np.random.default_rng(seed).normal(0, 0.3, distance.shape)
    cleaned, _ = clean(voxels(mask), "s")
    assert (twins(cleaned.faces) >= 0).all()
    assert 2 * len(cleaned.vertices) - len(cleaned.faces) == 4
    assert signed_areas(parameterise(cleaned), cleaned.faces).min() > 0
