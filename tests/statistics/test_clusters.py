from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.statistics.clusters import connected, tfce

TEMPLATE = CarotidTemplate(1.0, 4, 6, 5, 4, 0)
SIZE = len(TEMPLATE.points)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([0, 1]), st.floats(-1, 1))
def test_enhancement_is_the_integral_over_all_thresholds(seed, digits, offset):
    random = np.random.default_rng(seed)
    z, areas = random.normal(offset, 1, (2, SIZE)).round(digits), random.uniform(0.5, 2, SIZE)
    expected = np.zeros_like(z)
    for heights, total in zip(z, expected, strict=True):
        levels = np.unique([0, *np.abs(heights)])
        for low, high in pairwise(levels):
            for members in connected(np.sign(heights) * (np.abs(heights) >= high), TEMPLATE.adjacency):
                total[members] += np.sqrt(areas[members].sum()) * (high**3 - low**3) / 3
    np.testing.assert_allclose(tfce(z, TEMPLATE.adjacency, areas), expected, rtol=1e-5)


def test_clusters_join_across_the_seam_but_not_across_signs():
    r, s = TEMPLATE.points.T
    signs = np.where(s == -3, np.select([r == r.min(), r == r.max(), r == r.max() - 1], [1, 1, -1]), 0)
    assert sorted(map(len, connected(signs, TEMPLATE.adjacency))) == [1, 2]
