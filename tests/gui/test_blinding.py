"""Nothing that a blind reviewer reads depends on the order of the visits."""

import re
from itertools import permutations

import pytest

from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.gui.review.notices import WITHHELD, grouped_notices
from carotidmap.gui.review.worklist import State, worklist
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.findings.test_identity import ONE, scan


@pytest.mark.parametrize("visits", [("x", "y", "z"), ("1", "2")], ids=["three visits", "numbered visits"])
def test_review_reads_the_same_whichever_scan_came_first(visits):
    made = (scan(ONE, 1, (1.2, 1.2, 1.2)), scan(ONE, 2), scan(ONE, 3))
    tracings = {ScanKey("a", "left", visit): each for visit, each in zip(visits, made, strict=False)}
    seen = []
    for order in list(permutations(visits))[:4]:
        records = tuple(ScanRecord(ScanKey("a", "left", visit), (), i) for i, visit in enumerate(order))
        study = study_from(Manifest("carotid", records, order), tracings)
        mapped = map_study(study, Settings(spacing=1.5))
        items, notices = worklist(study, mapped), grouped_notices(mapped, blind=True)
        reasons = [(item.name, [why for why in item.doubts if "voxel size" in why]) for item in items]
        seen.append((reasons, notices[WITHHELD]))
        assert {item.state for item in items} == {State.WITHHELD}
        assert sum("voxel size" in notice.text for some in notices.values() for notice in some) == 1
        assert all(some == sorted(some, key=lambda notice: notice.text) for some in notices.values())
    assert all(each == seen[0] for each in seen)
    assert re.match(r"a left: scan [BC] is about \d+ % \w+ than scan [AB],", seen[0][1][0].text)
