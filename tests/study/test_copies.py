from dataclasses import replace

import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.simulation.files import write_cohort
from carotidmap.storage.studies import load_study
from carotidmap.study.decisions import Correction
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.carotid.arteries import changed, contours_of, polygons
from tests.correspondence.cohorts import cohort


@pytest.mark.parametrize("other", [1, 2], ids=["another visit", "another subject"])
def test_one_tracing_in_two_scans_is_refused_in_any_order_of_its_points(other):
    made, study = cohort(subjects=2)
    first, second = study.keys[0], study.keys[other]
    copy = changed(made.tracings[first][0], lambda c: contours_of([p[::-1] for p in polygons(c)[::-1]]))
    with pytest.raises(InputError, match=f"{second} has the same tracing as {first}"):
        study_from(made.manifest, made.tracings | {second: (copy,)})


def test_both_copies_are_left_out_until_a_reviewer_excludes_one(tmp_path):
    manifest = write_cohort(cohort(subjects=2)[0], tmp_path)
    files = sorted((tmp_path / "contours").iterdir())
    files[1].write_bytes(files[0].read_bytes().replace(b",", b";"))
    study = load_study(manifest)
    first, second = sorted(study.excluded)
    assert [problems[0].file for problems in study.unread.values()] == [str(file) for file in files[:2]]
    settled = study.logged(Correction(second, "exclude", "a copy"))
    assert first in settled.keys and not settled.unread


def test_a_copy_under_a_second_reader_does_not_shrink_the_tracing_error():
    made, study = cohort(subjects=1)
    key = study.keys[0]
    copy = replace(made.tracings[key][0], reader="B")
    padded = study_from(made.manifest, made.tracings | {key: (*made.tracings[key], copy)})
    plain, result = (map_study(each, Settings(spacing=1)) for each in (study, padded))
    assert np.array_equal(result.maps.thickness_se, plain.maps.thickness_se, equal_nan=True)
    assert any("reader B" in notice and "is a copy" in notice for notice in result.notices)
