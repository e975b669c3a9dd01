import subprocess
import sys

import numpy as np
import pytest

from carotidmap.study.change import NO_REPEATS
from carotidmap.study.findings import find
from carotidmap.study.quantities import for_display
from carotidmap.study.selection import NO_MEASURE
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
    assert any("no change to show" in notice for notice in findings.notices)


def test_a_study_of_shape_alone_says_so():
    findings = find(mapped_study(cohort(3), measure=None))
    assert findings.notices == (NO_MEASURE,)
    assert findings.biomarkers.mean_value.isna().all()


def test_the_slow_import_of_scipy_stats_is_avoided():
    code = "import sys, carotidmap.study.findings; sys.exit('scipy.stats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
