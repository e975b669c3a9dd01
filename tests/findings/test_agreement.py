from dataclasses import replace

import numpy as np
import pytest

from carotidmap.findings.agreement import agreement_table, reader_pairs, rescan_pairs
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.layers import simulate_vaults
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from tests.study.synthetic import mapped_study, record


def whole(pairs):
    return agreement_table(pairs).query("region == 'Whole'").set_index("biomarker")


def test_a_constant_offset_between_visits_is_bias_and_lowers_the_icc():
    scans = [(record(p, v), 1 + 0.1 * p + 0.2 * v) for p in range(5) for v in range(2)]
    row = whole(rescan_pairs(mapped_study(scans))).loc["mean_value"]
    assert (row.pairs, row.bias, row.upper_limit) == pytest.approx((5, 0.2, 0.2), abs=1e-5)
    assert row.icc == pytest.approx(0.025 / 0.045, abs=1e-4)


def read_by_two(manifest, tracings, shrink):
    """Reader B draws the inner boundary further in than reader A."""
    both = {
        key: (replace(own[0], reader="A"), replace(own[0], reader="B", inner=shrink(own[0].inner)))
        for key, own in tracings.items()
    }
    return whole(reader_pairs(map_study(study_from(manifest, both))))


def test_a_reader_who_draws_a_smaller_lumen_measures_a_thicker_wall():
    def shrink(contours):
        polygons = np.split(contours.points, contours.starts[1:-1])
        return replace(contours, points=np.vstack([p - 0.1 * (p - p.mean(0)) for p in polygons]))

    simulated = simulate(Design(subjects=2, visits=1, repeats=1, noise=0))
    table = read_by_two(simulated.manifest, simulated.tracings, shrink)
    assert set(table.comparison) == {"Readers A and B"}
    assert table.bias["mean_value"] == pytest.approx(0.27, abs=0.08)
    assert table.bias["wall_volume"] == pytest.approx(-table.bias["lumen_volume"], rel=1e-3)
    assert table.bias["lumen_diameter"] < 0


def test_readers_of_a_layer_are_compared_too():
    def shrink(mesh):
        return replace(mesh, vertices=mesh.vertices - 0.01 * (mesh.vertices - mesh.vertices.mean(0)))

    assert 0.3 < read_by_two(*simulate_vaults(2), shrink).bias["mean_value"] < 1
