"""What became of every scan and every person, from enrolment to the analysis."""

from collections import Counter

import pandas as pd

from carotidmap.core.manifest import ScanKey
from carotidmap.findings.contrasts import Contrast, arm_of, default_contrast
from carotidmap.findings.people import People, gather
from carotidmap.study.model import MappedStudy

ENROLLED, SCANNED, EXCLUDED, ANALYSED, MAPPED = "enrolled", "scanned", "excluded", "analysed", "in the map"
NO_USABLE_SCAN, NOT_MEASURED = "no usable scan", "the endpoint could not be measured"


def _scans(mapped: MappedStudy, people: People) -> set[ScanKey]:
    return {mapped.keys[i] for own in people.sides.values() for side in own for i in side.scans}


def counts(
    mapped: MappedStudy, contrast: Contrast | None = None, analysed: set[str] | None = None
) -> pd.DataFrame:
    """What became of every scan in the manifest: group, status, reason, people, scans.

    `analysed` are the people whom the endpoints counted: with too few, those who missed a visit are not.
    """
    contrast, arm = contrast or default_contrast(mapped), arm_of(mapped)
    in_map, in_endpoints = gather(mapped, contrast), gather(mapped, contrast, with_missed_visits=True)
    mapped_scans, modelled_scans = _scans(mapped, in_map), _scans(mapped, in_endpoints)
    if analysed is not None:
        modelled_scans = {key for key in modelled_scans if key.subject in analysed}
    rows = []
    for key in mapped.study.records:
        reason = mapped.study.excluded.get(key) or in_map.left_out.get(key.artery, "")
        if key in mapped_scans:
            status = ANALYSED
        elif key in modelled_scans and in_endpoints.left_out != in_map.left_out:
            status = "in the endpoints only"
        else:
            status = EXCLUDED if reason else "at another visit"
        rows.append((arm.get(key.subject, ""), status, reason, key.subject))
    scans = pd.DataFrame(rows, columns=["group", "status", "reason", "subject"])
    grouped = scans.groupby(["group", "status", "reason"], as_index=False)
    return grouped.agg(people=("subject", "nunique"), scans=("subject", "size"))


def flow(mapped: MappedStudy, contrast: Contrast, analysed: set[str]) -> pd.DataFrame:
    """The flow of people in each arm: group, stage, detail, people.

    The stages are enrolled; scanned, with the visit as detail; excluded, with the reason; analysed; and in
    the map. Those excluded and those `analysed` add up to those enrolled.
    """
    study, arm = mapped.study, arm_of(mapped)
    in_map, followed = gather(mapped, contrast), gather(mapped, contrast, with_missed_visits=True)
    reasons = dict.fromkeys(followed.sides, NOT_MEASURED)
    for people in (in_map, followed):  # the second has the last word
        reasons |= {a.subject: why for a, why in people.left_out.items() if a.subject not in people.sides}
    enrolled = {key.subject for key in study.records}
    visit_of = {visit: place for place, visit in enumerate(study.manifest.visits)}
    attended = sorted({(key.subject, key.visit) for key in mapped.keys}, key=lambda pair: visit_of[pair[1]])
    excluded = sorted((reasons.get(subject, NO_USABLE_SCAN), subject) for subject in enrolled - analysed)
    entries = [
        *((subject, ENROLLED, "") for subject in enrolled),
        *((subject, SCANNED, visit) for subject, visit in attended),
        *((subject, EXCLUDED, reason) for reason, subject in excluded),
        *((subject, ANALYSED, "") for subject in analysed),
        *((subject, MAPPED, "") for subject in in_map.sides),
    ]
    people_at = Counter((arm.get(subject, ""), stage, detail) for subject, stage, detail in entries)
    rows = sorted(((*where, count) for where, count in people_at.items()), key=lambda row: row[0])
    return pd.DataFrame(rows, columns=["group", "stage", "detail", "people"])
