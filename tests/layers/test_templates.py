import numpy as np
import pytest

from carotidmap.core.geometry import face_areas, face_vectors
from carotidmap.core.surface import sample
from carotidmap.core.tracing import Mesh
from carotidmap.layers.curve import CurveTemplate
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.parameterise import signed_areas
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.layers.topology import rims

DISK, SPHERE, CURVE = DiskTemplate(5, 15, 64), SphereTemplate(8, 96), CurveTemplate(14, 512)
every = pytest.mark.parametrize("template", [DISK, SPHERE, CURVE], ids=lambda template: template.name)


@pytest.mark.parametrize("kind", [DiskTemplate, SphereTemplate])
@pytest.mark.parametrize("wanted", [12, 160, 578, 2500, 10_000])
def test_subdivision_tiles_the_domain_evenly_with_about_the_landmarks_asked_for(kind, wanted):
    template = kind.near(wanted, 1000)
    cells, size = template.grid.cells, len(template.points)
    assert size == pytest.approx(wanted, rel=0.35 if wanted < 100 else 0.12)
    areas = signed_areas(template.places, cells)
    assert 0 < areas.max() / 2 < areas.min()
    assert len(rims(cells)) == (kind is DiskTemplate)
    assert size - template.adjacency.nnz // 2 + len(cells) == (1 if kind is DiskTemplate else 2)


@pytest.mark.parametrize("kind", [DiskTemplate, SphereTemplate])
def test_many_landmarks_have_a_sparser_level(kind):
    template = kind.near(6000, 1000)
    coarse = template.coarse
    assert 600 <= len(coarse.landmarks) <= len(template.points) / 3
    assert (signed_areas(template.places[coarse.landmarks], coarse.cells) > 0).all()


@every
def test_the_chart_holds_each_landmark_where_to_chart_says(template):
    pixels = template.to_chart(template.points[None], template.grid.landmarks)[0][0]
    np.testing.assert_allclose(sample(template.chart, pixels), template.places, atol=5e-4)
    np.testing.assert_allclose(template.read(template.chart, template.places), template.places, atol=5e-4)


@every
def test_the_jacobian_equals_finite_differences(template):
    random, at = np.random.default_rng(0), template.grid.landmarks
    coordinates = template.points + random.normal(0, 0.05, (2, *template.points.shape))
    nudge = random.normal(0, 1e-7, coordinates.shape)
    change = template.to_chart(coordinates + nudge, at)[0] - template.to_chart(coordinates - nudge, at)[0]
    expected = np.einsum("snpd,snd->snp", template.to_chart(coordinates, at)[1], 2 * nudge)
    np.testing.assert_allclose(change, expected, rtol=1e-4, atol=1e-11)


@every
def test_the_basis_is_independent_and_obeys_the_boundary_rules(template):
    fields = np.moveaxis(template.basis(80), 2, 0)
    assert len(fields) == (13 if template is CURVE else 160)
    assert np.linalg.matrix_rank(fields.reshape(len(fields), -1), 1e-3) == len(fields)
    np.testing.assert_allclose(template.constrain(fields), fields, atol=1e-12)


def test_a_rotation_of_the_sphere_is_in_the_basis_with_its_strain():
    basis = SPHERE.basis(24).reshape(-1, 48)
    coefficients, residual, *_ = np.linalg.lstsq(basis, np.cross([0.0, 0.6, 0.8], SPHERE.points).ravel())
    assert residual < 1e-8
    assert coefficients @ coefficients == pytest.approx(4 / 3, rel=0.02)  # mean squared slope of ω × x


def test_the_flat_sphere_keeps_areas_and_drops_only_cells_on_its_cut():
    flat = face_vectors(Mesh(np.c_[SPHERE.flat, 0 * SPHERE.flat[:, 0]], SPHERE.faces))[:, 2]
    ratio = flat / face_areas(Mesh(SPHERE.points, SPHERE.faces))
    assert ratio.min() > 0
    np.testing.assert_allclose(np.percentile(ratio, [10, 90]), 1, atol=0.1)
    assert 0.95 < len(SPHERE.faces) / len(SPHERE.grid.cells) < 1


def test_places_are_described_in_words():
    assert DISK.describe(0) == "at the centre"
    assert DISK.describe(2) == "on the rim at 72°"
    assert SPHERE.describe(6) == "at 27° N, 36° E"
    assert CURVE.describe(7) == "50% of the way round"
