from functools import cache

import numpy as np
import pytest

from carotidmap.core.monitor import Monitor
from carotidmap.correspondence.cells import Cells
from carotidmap.correspondence.gaussian import gaussian_kernels
from carotidmap.correspondence.objective import Objective
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.simulation.layers import simulate_contours
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings
from tests.layers.shapes import ball, dome, lumpy, study_of

every = pytest.mark.parametrize("domain", ["curve", "disk", "sphere"])


@cache
def start(domain):
    if domain == "curve":
        study = study_from(*simulate_contours(6))
    else:
        study = study_of(
            {str(seed): lumpy(ball() if domain == "sphere" else dome(), seed) for seed in range(4)}
        )
    return map_study(
        study, Settings(method="published", landmarks=14 if domain == "curve" else 160, max_iterations=60)
    )


def test_kernels_cover_every_landmark_and_fall_with_distance():
    template = SphereTemplate(8, 2)
    kernels = gaussian_kernels(template, 0.25).toarray()
    assert kernels.max(0).min() > 0.59
    distance = np.linalg.norm(template.points - template.points[kernels[0].argmax()], axis=1)
    assert (np.diff(kernels[0, distance.argsort()]) < 1e-12).all()
    assert not kernels[0, distance > 0.75].any()


@every
def test_the_gradient_with_thickness_equals_finite_differences(domain):
    layout, random = start(domain).layout, np.random.default_rng(0)
    objective = Objective(layout.template, layout.surfaces, thickness_weight=1.0)
    at, nudge = random.normal(0, 0.02, (2, len(layout.surfaces), *layout.template.points.shape))
    ahead, behind = (objective(at + step * nudge).description_length for step in (1e-6, -1e-6))
    assert np.vdot(objective(at).gradient, nudge) == pytest.approx((ahead - behind) / 2e-6, rel=1e-3)


@every
def test_every_iteration_gains_and_nothing_folds(domain):
    mapped = optimise(start(domain))
    found = mapped.correspondence
    assert found.finished
    assert (np.diff(found.history[:, 2]) < 0).all()
    assert found.history[-1, 2] < 0.98 * found.history[0, 2]
    assert not found.displacement[found.master].any()
    assert Cells(mapped.template.grid).ratios(found.displacement).min() > 0
    np.testing.assert_allclose(mapped.template.constrain(found.displacement), found.displacement, atol=1e-9)


def test_it_can_be_stopped_and_continued():
    class Impatient(Monitor):
        def iteration(self, step):
            return step.iteration < 3

    stopped = optimise(start("curve"), Impatient())
    assert (stopped.correspondence.finished, stopped.correspondence.history[-1, 0]) == (False, 3)
    history = optimise(stopped).correspondence.history
    np.testing.assert_array_equal(history[:, 0], np.arange(len(history)))
    assert history[-1, 2] < history[3, 2]
