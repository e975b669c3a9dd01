from dataclasses import replace

import numpy as np
import pytest

from carotidmap import demo
from carotidmap.figures.geometry.grey_levels import image_of
from carotidmap.findings.analysis import analyze
from carotidmap.simulation import imaging
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort
from carotidmap.storage.studies import load_study
from carotidmap.study.mapping import map_study

DESIGN = Design(subjects=1, visits=1, repeats=1, noise=0.05, seed=3, images=True)


def levels_along_lines(mapped, image, share):
    """Grey levels at a share of the way from the outer wall to the lumen, and beyond."""
    outer, inner = mapped.maps.shapes[0], mapped.maps.inner[0]
    points = (outer + share * (inner - outer))[mapped.maps.thickness[0] > 0.6]
    to_file = np.linalg.inv(mapped.maps.poses[0])
    return np.nanmedian(image.sample(points @ to_file[:3, :3].T + to_file[:3, 3]))


def test_placing_an_artery_in_a_neck_moves_it_rigidly():
    plain, placed = (simulate(replace(DESIGN, images=images)) for images in (False, True))
    ((key, (before,)),), (after,) = plain.tracings.items(), next(iter(placed.tracings.values()))
    rest = [
        cohort.truth[key].position.to_rest(t.outer.points) for cohort, t in ((plain, before), (placed, after))
    ]
    np.testing.assert_allclose(*rest, atol=1e-4)
    assert np.sign(after.outer.points[:, 0].mean()) == (1 if key.side == "left" else -1)


def test_written_images_and_components_come_back(tmp_path):
    cohort = simulate(DESIGN)
    analysis = analyze(load_study(write_cohort(cohort, tmp_path)), spacing=0.6)
    image, (scene,) = image_of(analysis, 0), cohort.truth.values()
    assert levels_along_lines(analysis, image, 0.5) > 4 * levels_along_lines(analysis, image, 2.5)
    whole = analysis.findings.biomarkers.query("region == 'Whole'").iloc[0]
    masks = imaging.component_masks(scene)
    assert all(mask.any() for mask in masks.values())
    for name, mask in masks.items():
        assert whole[f"{name}_volume"] == pytest.approx(mask.sum() * imaging.PIXEL**2, rel=0.05)


def test_the_demo_renders_an_image_only_when_it_is_looked_at(monkeypatch):
    rendered = []
    monkeypatch.setattr(demo, "render", lambda scene: rendered.append(scene) or imaging.render(scene))
    mapped = map_study(demo.demo_study(subjects=1))
    assert not rendered and "lipid" in mapped.maps.values
    image = image_of(mapped, 0)
    assert image_of(mapped, 0) is image and len(rendered) == 1
    assert levels_along_lines(mapped, image, 0.5) > 4 * levels_along_lines(mapped, image, 2.5)
