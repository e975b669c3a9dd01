import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.carotid.mapping.extent import fit_template
from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.core.surface import sample_maps
from carotidmap.correspondence.cells import Cells
from tests.carotid.arteries import CHART, mapped, scene, traced

TEMPLATE = CarotidTemplate(0.5, 24, 36, 30, 20, 50)


def at(r, s):
    return int(np.linalg.norm(TEMPLATE.points - [r, s], axis=1).argmin())


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.sampled_from([0.3, 0.7, 2.0]), *[st.integers(3, 14)] * 2, *[st.integers(1, 12)] * 2)
def test_cells_tile_the_l_and_warps_obey_its_boundary_rules(spacing, eca, ica, below, above):
    template = CarotidTemplate(spacing, eca, ica, below, above, 50)
    assert len(template.points) == (eca + ica) * (below + 1) + ica * above
    for grid in (template.grid, template.coarse):
        areas = -np.linalg.det(grid.corners[:, 1:] - grid.corners[:, :1]) / 2
        assert areas.min() > 0
        assert areas.sum() == pytest.approx(((eca + ica) * below + ica * above) * spacing**2)
    basis = np.moveaxis(template.basis(20), 2, 0)
    assert np.isfinite(basis).all() and template.constrain(basis) == pytest.approx(basis, abs=1e-6)
    assert Cells(template.grid).ratios(0 * basis[:1]) == pytest.approx(1)


def test_neighbours_join_across_both_seams_but_not_across_the_notch():
    linked = TEMPLATE.adjacency.toarray()
    assert linked[at(-12, -5), at(17.5, -5)] and linked[at(0, 5), at(17.5, 5)]
    assert not linked[at(-5, 0), TEMPLATE.points[:, 1] > 0].any()


def test_the_bifurcation_stays_and_edges_slide_only_along_themselves():
    free = TEMPLATE.constrain(np.ones_like(TEMPLATE.points))
    assert free[[at(0, 0), at(-12, 0)]].tolist() == [[0, 0]] * 2
    assert free[[at(3, -15), at(-5, 0), at(3, 10)]].tolist() == [[1, 0]] * 3
    assert free[[at(5, 0), at(-12, -5), at(0, 5)]].all()


def test_coordinates_are_periodic_in_each_part():
    landmarks = np.array([at(-3, -4), at(6, 4)])
    here = TEMPLATE.points[landmarks][None]
    around = here + np.array([[30, 0], [-18, 0]])
    assert TEMPLATE.to_chart(around, landmarks)[0] == pytest.approx(TEMPLATE.to_chart(here, landmarks)[0])


def test_the_template_has_the_surface_s_area_and_its_cells_face_outward():
    surface = mapped(traced(scene()))
    template = fit_template([surface], CHART, 0.3, (15, 10))
    maps = sample_maps(template, [surface], np.zeros((1, 1, 2)))
    assert maps.areas.sum() == pytest.approx(len(template.grid.cells) * 0.3**2 / 2, rel=0.03)
    a, b, c = maps.shapes[0][template.faces[template.points[template.faces, 1].max(1) < -10]].transpose(
        1, 0, 2
    )
    assert (np.sum(np.cross(b - a, c - a) * (a - a.mean(0)) * [1, 1, 0], 1) > 0).all()
