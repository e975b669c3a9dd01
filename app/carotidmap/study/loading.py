"""From a manifest to a study whose every scan has been read and understood."""

import os
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import SIMULATED, SIMULATION_RECORD, Kind, Manifest, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.scan import Scan
from carotidmap.core.tracing import Tracing
from carotidmap.study.copies import Fingerprint, without_copies
from carotidmap.study.corrections_file import logs_of_others, read_log, respelt
from carotidmap.study.kinds import kind_named
from carotidmap.study.model import Study

Job = tuple[ScanRecord, tuple[Tracing, ...] | None]
"""A scan, with its tracings if they need no reading."""


class NothingRead(InputError):
    """Every scan of a `study` was refused."""

    def __init__(self, problems: Sequence[Problem], study: Study) -> None:
        super().__init__(problems)
        self.study = study

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return InputError, (self.problems,)  # another process is told only the causes


def read_study(
    source: str | os.PathLike[str] | Manifest,
    *,
    skip_bad: bool = False,
    previous: Study | None = None,
    monitor: Monitor | None = None,
) -> Study:
    """Read a manifest or a folder.

    One `InputError` lists the problems of all scans and their images. With `skip_bad` a bad scan goes to
    `Study.skipped` instead, and a scan with a bad image is kept without it. Scans of `previous` whose files
    and rows are unchanged are not read again.
    """
    from carotidmap.readers.manifests.files import read_manifest
    from carotidmap.study.stamps import stamps_of

    began = time.perf_counter()
    manifest = source if isinstance(source, Manifest) else read_manifest(Path(source))
    if manifest.path and (Path(manifest.path).parent / SIMULATION_RECORD).is_file():
        manifest = replace(manifest, notices=tuple(dict.fromkeys((SIMULATED, *manifest.notices))))
    corrections, stamps = read_log(manifest), stamps_of(manifest.kind, manifest.records)
    others = (
        f"The corrections in {p.name} are another manifest's, and are not applied."
        for p in logs_of_others(manifest)
    )
    manifest = replace(manifest, notices=tuple(dict.fromkeys((*manifest.notices, *others))))
    study = Study(manifest, {}, corrections=corrections, stamps=stamps)
    if previous:
        same = [key for key in previous.scans if previous.stamps.get(key) == stamps.get(key, "")]
        study = replace(
            study,
            scans={key: previous.scans[key] for key in same},
            fingerprints={key: previous.fingerprints.get(key, ()) for key in same},
        )
    study = _with_built(study, [(r, None) for r in manifest.records if r.key not in study.scans], monitor)
    problems = [problem for some in study.unread.values() for problem in some]
    if not skip_bad:
        problems += image_problems(study, monitor)
    copies_only = len(problems) == len(study.unread.keys() - study.skipped.keys())  # left out, with a notice
    if problems and skip_bad and not study.keys:
        raise NothingRead(problems, study)
    if problems and not (study.keys and (skip_bad or copies_only)):
        raise InputError(problems)
    return replace(study, seconds=time.perf_counter() - began)


def image_problems(study: Study, monitor: Monitor | None = None) -> list[Problem]:
    """Why images cannot be read. One whose grey levels were measured with its scan is not read again."""
    unmeasured = []
    for key in study.keys:
        composition = study.kind.composition(study.scans[key])
        if study.records[key].image and not (composition and composition.intensity):
            unmeasured.append(study.records[key])
    if not unmeasured:
        return []
    read = partial(_problems_of_image, study.manifest.kind)
    return [
        one for some in for_each(read, unmeasured, "Reading images", monitor or Monitor()) for one in some
    ]


def _problems_of_image(kind: Kind, record: ScanRecord) -> tuple[Problem, ...]:
    from carotidmap.readers.files import IMPORTING

    with IMPORTING:
        from carotidmap.readers.images import scan_image

    try:
        scan_image(record, kind)
    except InputError as error:
        return error.problems
    return ()


def study_from(
    manifest: Manifest, tracings: Mapping[ScanKey, tuple[Tracing, ...]], monitor: Monitor | None = None
) -> Study:
    """A study of geometry that is already in memory."""
    began = time.perf_counter()
    study = Study(manifest, {}, stamps={record.key: uuid.uuid4().hex for record in manifest.records})
    study = _with_built(study, [(record, tracings[record.key]) for record in manifest.records], monitor)
    if study.unread:
        raise InputError(problem for problems in study.unread.values() for problem in problems)
    return replace(study, seconds=time.perf_counter() - began)


def same_geometry(one: ScanRecord, other: ScanRecord) -> bool:
    """Whether two rows of a scan differ at most in its date, arm and covariates."""
    return one == replace(other, order=one.order, date=one.date, group=one.group, covariates=one.covariates)


def with_rows(study: Study, manifest: Manifest, monitor: Monitor | None = None) -> Study:
    """The study under an edited manifest, with any entries that the log beside that has gained.

    A scan whose rows are the same is not read again, since a project may have outlived its files. One that
    could not be read is tried again. `InputError` if there are new or changed scans and none can be read.
    """
    from carotidmap.study.stamps import stamps_of

    old = study.records
    same = {r.key for r in manifest.records if r.key in old and same_geometry(old[r.key], r)}
    kept = {key: scan for key, scan in study.scans.items() if key in same}
    wanted = [record for record in manifest.records if record.key not in kept]
    log = {entry.id: entry for entry in respelt((*study.corrections, *read_log(manifest)), manifest)}
    revised = replace(
        study,
        manifest=manifest,
        scans=kept,
        corrections=tuple(log.values()),
        stamps={key: study.stamps[key] for key in kept} | stamps_of(manifest.kind, wanted),
        fingerprints={key: marks for key, marks in study.fingerprints.items() if key in kept},
    )
    revised = _with_built(revised, [(record, None) for record in wanted], monitor)
    new = [record.key for record in wanted if record.key not in same]
    if new and all(key in revised.unread for key in new):
        raise InputError(problem for key in new for problem in revised.unread[key])
    return revised


def _with_built(study: Study, jobs: Sequence[Job], monitor: Monitor | None) -> Study:
    kind = study.kind.name  # its modules are imported once here, not by several threads at once
    outcomes = for_each(partial(_build, kind), jobs, "Reading scans", monitor or Monitor())
    scans, fingerprints = dict(study.scans), dict(study.fingerprints)
    skipped: dict[ScanKey, tuple[Problem, ...]] = {}
    for (record, _), outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, InputError):
            skipped[record.key] = outcome.problems
        else:
            scans[record.key], fingerprints[record.key] = outcome
    return replace(study, scans=scans, skipped=skipped, fingerprints=fingerprints)


def _build(kind: Kind, job: Job) -> tuple[Scan, tuple[Fingerprint, ...]] | InputError:
    from carotidmap.readers.tracings import read_tracings

    record, tracings = job
    try:
        tracings = tracings or read_tracings(record, kind)
        distinct = without_copies(tracings)
        return kind_named(kind).build_scan(record, tuple(distinct.values())), tuple(distinct)
    except InputError as error:
        return InputError(error.problems, record.key.subject, tracings[0].file if tracings else "")
