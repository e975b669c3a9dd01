"""Scans with no ECA in a study: registered, held for review, and beside complete ones."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from carotidmap.carotid.scan import Sector
from carotidmap.findings.analysis import analyze
from carotidmap.simulation.cohort import Design
from carotidmap.study.corrections import placed
from carotidmap.study.decisions import Correction
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.benchmarks.tracings import retraced

COARSE = Settings(spacing=1.0)
DESIGN = Design(subjects=3, seed=11, repeats=2, noise=0.1, repositioning=0.5)


@cache
def cohort(*style, stated=False):
    made = retraced(DESIGN, style, stated)
    return made, study_from(made.manifest, made.tracings)


@pytest.mark.parametrize("style", [("ICA alone", "ICA alone"), ("whole", "ICA alone")])
def test_visits_register_and_differ_only_by_their_noise(style):
    made, study = cohort(*style)
    result = analyze(study, COARSE)
    assert np.nanmean(made.landmark_errors(result.keys, result.maps.landmarks)) < 0.5
    assert np.nanpercentile(np.abs(result.maps.thickness[1::2] - result.maps.thickness[::2]), 99) < 0.45
    assert "withheld" not in {each.verdict for each in result.findings.arteries.values()}


def test_a_lumen_volume_that_takes_in_the_mouth_at_one_visit_only_is_missing():
    table = analyze(cohort("whole", "ICA alone")[1], COARSE).findings.biomarkers.set_index("region")
    assert table.loc[["Whole", "Bulb"], "lumen_volume"].isna().all()
    assert table.loc["ICA", "lumen_volume"].notna().all()


def test_only_a_level_that_nothing_else_fixes_waits_for_a_reviewer():
    study = cohort("ICA alone", "ICA alone")[1]
    mapped = map_study(study, COARSE)
    assert len(mapped.layout.unconfirmed) == 3 and "only proposed" in mapped.layout.flags[study.keys[0]][0]
    decisions = (
        Correction(study.keys[0], "confirm", "seen"),
        Correction(study.keys[2], "move", "seen", shift=1.0),
    )
    reviewed = study.logged(*(placed(each, mapped) for each in decisions))
    assert map_study(reviewed, COARSE).layout.unconfirmed == (study.keys[4].artery,)
    assert not map_study(cohort("whole", "ICA alone")[1], COARSE).layout.unconfirmed
    assert not map_study(cohort("ICA alone", "ICA alone", stated=True)[1], COARSE).layout.unconfirmed


def test_a_sector_stays_on_its_wall_when_another_visit_turns_the_frame():
    whole = cohort("whole", "tube")[1]
    key = whole.keys[1]
    alone = replace(whole, scans={key: whole.scans[key]})
    marked = placed(
        Correction(key, "unreadable", "shadow", sector=Sector(2, 7, 20, 80)), map_study(alone, COARSE)
    )

    def middle(study):
        mapped = map_study(study.logged(marked), COARSE)
        at = mapped.keys.index(key)
        ica = np.abs(mapped.template.points[:, 1] - 4) < 8
        return mapped.maps.landmarks[
            at, np.isnan(mapped.maps.thickness[at]) & (mapped.maps.areas[at] > 0) & ica
        ].mean(0)

    assert middle(whole) == pytest.approx(middle(alone), abs=0.7)
