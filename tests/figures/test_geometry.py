from dataclasses import replace

import numpy as np
import pytest

from carotidmap.core.tracing import Mesh
from carotidmap.figures.geometry.camera import Camera, default_camera
from carotidmap.figures.geometry.flat import HATCH, flat_map
from carotidmap.figures.geometry.raster import rasterise
from carotidmap.figures.geometry.shading import Lens, plain_picture
from carotidmap.figures.geometry.surfaces import surface
from carotidmap.figures.geometry.traced import context_colours, context_mesh
from carotidmap.figures.panels import Panel
from carotidmap.figures.scales import MISSING, Scale
from carotidmap.findings.quantities import Quantity
from carotidmap.layers.curve import CurveTemplate
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.sphere import SphereTemplate
from tests.figures.studies import analysed
from tests.study.synthetic import TEMPLATE, mapped_study, record

TEMPLATES = [TEMPLATE, DiskTemplate.near(200, 900), SphereTemplate.near(200, 900), CurveTemplate(14, 64)]


def panel(values):
    return Panel("", values, np.zeros((len(values), 3)), Scale("viridis", 0, 1), Quantity(""))


def length(segments):
    return np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).sum()


def test_the_nearer_triangle_hides_the_farther():
    corners = np.array([[0, 0], [20, 0], [0, 20.0]])
    points = np.r_[np.c_[corners, [5, 5, 5]], np.c_[corners / 2, [1, 1, 1]]]
    raster = rasterise(points, np.array([[3, 4, 5], [0, 1, 2]]), (20, 20))
    assert raster.depth[[1, 1, 19], [1, 12, 19]].tolist() == [1, 5, np.inf]
    np.testing.assert_allclose(raster.blend @ points[:, 0], raster.pixels % 20 + 0.5, atol=1e-5)


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.name)
def test_pointing_at_a_landmark_finds_it(template):
    flat = flat_map(template)
    found = [flat.landmark_at(*place) for place in template.flat]
    assert np.mean([own == k for k, own in enumerate(found)]) > 0.7  # the rest lie on the very edge
    assert all(own in (k, None) for k, own in enumerate(found))
    assert flat.landmark_at(flat.extent[0] - 1, 0) is None


def test_the_l_is_drawn_to_its_full_width_across_the_seam():
    flat, (eca, ica) = flat_map(TEMPLATE), TEMPLATE.widths
    assert flat.extent == (-eca, ica, -15, 10)
    assert flat.landmark_at(ica - 0.1, -5) == flat.landmark_at(-eca + 0.1, -5)
    assert flat.landmark_at(ica - 0.1, 5) == flat.landmark_at(0.1, 5)
    opaque = flat.image(panel(np.zeros(len(TEMPLATE.points))))[..., 3] > 0
    assert opaque.mean() == pytest.approx(1 - eca * 10 / (eca + ica) / 25, abs=0.01)


def test_the_sphere_has_no_gap_at_its_seam():
    template = TEMPLATES[2]
    opaque = flat_map(template).image(panel(template.points[:, 2]))[..., 3] > 0
    assert opaque.mean() == pytest.approx(np.pi / 4, abs=0.005)


def test_missing_landmarks_are_hatched_and_do_not_tint_the_rest():
    image = flat_map(TEMPLATE).image(panel(np.where(TEMPLATE.points[:, 1] < -8, np.nan, 1.0)))
    assert set(map(tuple, image[0])) == {MISSING, HATCH}
    assert len(np.unique(image.reshape(-1, 4), axis=0)) == 4  # those two, the value, and outside


def test_an_outline_runs_round_its_region_in_2d_and_3d():
    band, shape = (
        np.abs(TEMPLATE.points[:, 1] + 8) < 2.5,
        mapped_study([(record("a", 0), 1.0)]).maps.shapes[0],
    )
    assert length(flat_map(TEMPLATE).outline(band)) == pytest.approx(2 * sum(TEMPLATE.widths), rel=0.01)
    assert length(surface(TEMPLATE, shape).outline(band)) == pytest.approx(4 * np.pi * 4, rel=0.01)


def test_a_ball_is_drawn_round_and_lit_from_above():
    template = TEMPLATES[2]
    lens = Lens(Camera((0, -1, 0), (0, 0, 1)), (-1, 1, -1, 1))
    image = np.array(plain_picture(Mesh(template.points, template.grid.cells), (255,) * 4, lens, 50, 50))
    assert (image[..., 3] > 0).mean() == pytest.approx(np.pi / 4, abs=0.03)
    assert image[20, 50, 0] > image[80, 50, 0]


def test_the_camera_faces_the_landmark_and_the_context_holds_the_eca():
    mapped = analysed("lumen")
    shape, (r, s) = mapped.maps.shapes[0], mapped.template.points.T
    normals = mapped.template.normals(shape)
    for landmark in np.flatnonzero((s == 0.6 * 8) & (r > 1))[::4]:
        assert normals[landmark] @ default_camera(mapped.template, shape, landmark).axes[2] > 0.3
    context = context_mesh(mapped, 0)
    x, _, z = context.vertices[context.faces.ravel()].T
    assert x[(z > 3) & (z < 8)].max() < np.nanmean(shape[s > 3, 0])


def test_the_eca_takes_the_map_s_colour_at_its_origin_and_is_grey_beyond():
    mapped = analysed("lumen")
    shown = replace(panel(np.ones(len(mapped.template.points))), shape=mapped.maps.shapes[0])
    context = context_mesh(mapped, 0)
    colours = context_colours(mapped.template, shown, context, (9, 9, 9)).astype(int)
    origin = shown.shape[mapped.template.branch_origin]
    distance = np.linalg.norm(context.vertices[:, None] - origin, axis=2).min(1)
    assert np.abs(colours[distance.argmin()] - shown.colours[0]).max() < 25
    assert (colours[distance > 2.5, :3] == 9).all()
