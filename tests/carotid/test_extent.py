import numpy as np
import pytest

from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.carotid.arteries import scene, traced

REACHES = {"long": (-42, 42), "short": (-12, 9), "usual": (-18, 14)}
KEYS = [ScanKey(name, "left", "baseline") for name in REACHES]
TRACINGS = {key: traced(scene(heights=(*REACHES[key.subject], 1.0), amount=0)) for key in KEYS}


def study_of(keys):
    return study_from(Manifest("carotid", tuple(ScanRecord(k, ()) for k in keys), ("baseline",)), TRACINGS)


def test_the_template_holds_everyones_whole_wall_and_one_long_scan_flags_no_other():
    mapped = map_study(study_of(KEYS), Settings(spacing=0.6))
    s = mapped.template.points[:, 1]
    for key, thickness in zip(mapped.keys, mapped.maps.thickness, strict=True):
        low, high = REACHES[key.subject]
        known = s[np.isfinite(thickness)]
        assert (known.min(), known.max()) == pytest.approx((low, high - 1), abs=1.3)
    assert not mapped.layout.notices and not {KEYS[0], KEYS[2]} & set(mapped.layout.flags)


def test_traced_wall_that_a_set_length_leaves_out_is_stated():
    mapped = map_study(study_of(KEYS), Settings(spacing=0.5, cca_length=15, ica_length=10))
    assert np.ptp(mapped.template.points[:, 1]) == 25
    assert sum("in 2 of 3 scans) and is not analysed" in notice for notice in mapped.notices) == 2


def test_many_visits_register_as_well_as_two_and_report_their_progress():
    class Heard(Monitor):
        tasks = ()

        def progress(self, task, done, total):
            self.tasks += (task,)

    made, heard = simulate(Design(subjects=1, visits=9, repeats=1, noise=0.1, seed=3)), Heard()
    mapped = map_study(study_from(made.manifest, made.tracings), Settings(spacing=1.0), monitor=heard)
    assert np.nanmean(made.landmark_errors(mapped.keys, mapped.maps.landmarks)) < 0.5
    (fit,) = mapped.layout.registrations.values()
    assert fit.deformations.sum(0) == pytest.approx(0, abs=1e-6)
    assert heard.tasks.count("Registering visits") == len(fit.residuals)
