import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from carotidmap.findings.change import NO_REPEATS
from carotidmap.findings.defaults import find
from carotidmap.findings.quantities import for_display
from carotidmap.findings.selection import NO_MEASURE
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.layers import simulate_contours, simulate_vaults
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from tests.correspondence.cohorts import laid_out
from tests.study.synthetic import cohort, mapped_study


def test_a_trial_fills_every_table_with_readable_labels():
    mapped = mapped_study(cohort(10, 0.8, ("placebo", "drug")))
    findings = find(mapped)
    assert findings.notices == (NO_REPEATS,)
    assert findings.change_maps["group_change"].max() == pytest.approx(0.8, abs=0.2)
    for table in findings.tables.values():
        shown = for_display(mapped, table)
        assert len(shown) == len(table) > 0
        assert not any("_" in text or text == "nan" for text in [*shown.columns, *shown.to_numpy().ravel()])
    assert "Mean VWT (mm)" in for_display(mapped, findings.endpoints)["Biomarker"].tolist()


def test_one_scan_gives_biomarkers_and_no_change():
    findings = find(mapped_study(cohort(1)[:1]))
    assert np.isfinite(findings.group.effect).all()
    assert np.isnan(list(findings.change_maps.values())).all()
    assert findings.subjects.wall_volume[0] > 0
    assert findings.endpoints.empty
    assert any("no change to show" in notice for notice in findings.notices)


def test_a_study_of_shape_alone_says_so():
    findings = find(mapped_study(cohort(3), measure=None))
    assert findings.notices == (NO_MEASURE,)
    assert findings.biomarkers.mean_value.isna().all()


def without(boundary, tracings):
    return {key: tuple(replace(t, **{boundary: None}) for t in own) for key, own in tracings.items()}


def test_a_lumen_only_study_follows_the_radius():
    simulated = simulate(Design(subjects=2, repeats=2))
    mapped = map_study(study_from(simulated.manifest, without("outer", simulated.tracings)))
    findings = find(mapped)
    assert findings.group.description.startswith("Change in radius")
    assert "The published tests are for thickness only." in findings.notices
    assert set(findings.endpoints.biomarker) == {"lumen_volume", "mean_value", "max_value", "lumen_diameter"}


def test_a_layer_that_thickens_is_found_and_gains_its_volume():
    manifest, tracings = simulate_vaults(6, visits=2, change=1.5)
    mapped = map_study(study_from(manifest, tracings))
    findings = find(mapped)
    assert findings.group.clusters.peak[0] > 0.8
    whole = findings.biomarkers.query("region == 'Whole'")
    np.testing.assert_allclose(whole.wall_volume / (whole.mean_value * whole.area), 0.92, atol=0.05)
    assert "Layer volume (mm³)" in for_display(mapped, findings.biomarkers)
    first = {key: own for key, own in without("inner", tracings).items() if key.subject == "V01"}
    outer_alone = study_from(replace(manifest, records=manifest.records[:2]), first)
    assert find(map_study(outer_alone)).notices == (NO_MEASURE,)


def test_plane_contours_have_a_thickness_but_no_volume():
    table = find(map_study(study_from(*simulate_contours(3)))).biomarkers
    assert (table.mean_value > 12).all()
    assert table.wall_volume.isna().all()


def test_the_slow_import_of_scipy_stats_is_avoided():
    code = "import sys, carotidmap.findings.defaults; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_mean_change_is_the_difference_of_the_means_in_the_table():
    findings = find(laid_out("paired", subjects=1, change=1.5, growth="outward"))
    first, last = findings.biomarkers.query("region == 'Whole'")["mean_value"]
    assert findings.subjects["mean_change"][0] == pytest.approx(last - first, abs=1e-5)
