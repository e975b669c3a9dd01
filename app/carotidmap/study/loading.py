"""From a manifest to a study whose every scan has been read and understood."""

import glob
import hashlib
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import SIMULATED, SIMULATION_RECORD, Kind, Manifest, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.scan import Scan
from carotidmap.core.tracing import Tracing
from carotidmap.study.corrections import read_corrections
from carotidmap.study.kinds import kind_named
from carotidmap.study.model import Study

HEADERS = (".mhd", ".nhdr", ".hdr")
LARGEST_HASHED = 32 << 20

Job = tuple[ScanRecord, tuple[Tracing, ...] | None]
"""A scan, with its tracings if they need no reading."""


def read_study(
    source: str | os.PathLike[str] | Manifest,
    *,
    skip_bad: bool = False,
    previous: Study | None = None,
    monitor: Monitor | None = None,
) -> Study:
    """Read a manifest or a folder.

    One `InputError` lists the problems of all scans. With `skip_bad` they go to `Study.skipped`
    instead. Scans of `previous` whose files and rows are unchanged are not read again.
    """
    from carotidmap.readers.manifests.files import read_manifest

    began = time.perf_counter()
    manifest = source if isinstance(source, Manifest) else read_manifest(Path(source))
    if manifest.path and (Path(manifest.path).parent / SIMULATION_RECORD).is_file():
        manifest = replace(manifest, notices=tuple(dict.fromkeys((SIMULATED, *manifest.notices))))
    corrections = read_corrections(manifest)
    stamps = {record.key: _stamp(manifest.kind, record) for record in manifest.records}
    scans = (
        {key: scan for key, scan in previous.scans.items() if previous.stamps[key] == stamps.get(key)}
        if previous
        else {}
    )
    jobs = [(record, None) for record in manifest.records if record.key not in scans]
    built, skipped = _build_all(manifest.kind, jobs, monitor)
    study = Study(manifest, scans | built, skipped, corrections, stamps, time.perf_counter() - began)
    if not study.scans or (study.unread and not skip_bad):
        raise InputError(problem for problems in skipped.values() for problem in problems)
    return study


def study_from(
    manifest: Manifest, tracings: Mapping[ScanKey, tuple[Tracing, ...]], monitor: Monitor | None = None
) -> Study:
    """A study of geometry that is already in memory."""
    began = time.perf_counter()
    scans, skipped = _build_all(manifest.kind, [(r, tracings[r.key]) for r in manifest.records], monitor)
    if skipped:
        raise InputError(problem for problems in skipped.values() for problem in problems)
    return Study(
        manifest, scans, stamps={key: uuid.uuid4().hex for key in scans}, seconds=time.perf_counter() - began
    )


def _stamp(kind: Kind, record: ScanRecord) -> str:
    """Changes when anything that the scan's geometry depends on does, but not when its files are moved."""
    sources = [
        replace(s, file=_digest(s.file), outer=_digest(s.outer), inner=_digest(s.inner))
        for s in record.sources
    ]
    return hashlib.sha256(
        repr((kind, record.key, sorted(map(repr, sources)), record.ica)).encode()
    ).hexdigest()


def _digest(name: str) -> str:
    """Of a file's content, or of its size and time if it is large. A header's data files count too."""
    path, digest = Path(name), hashlib.sha1(usedforsecurity=False)
    with suppress(OSError):  # the reader will say what is wrong
        detached = path.suffix.lower() in HEADERS
        for part in (
            sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")) if detached else [path] * path.is_file()
        ):
            found = part.stat()
            large = found.st_size > LARGEST_HASHED
            digest.update(repr((found.st_size, found.st_mtime_ns)).encode() if large else part.read_bytes())
    return digest.hexdigest()


def _build_all(
    kind: Kind,
    jobs: Sequence[Job],
    monitor: Monitor | None,
) -> tuple[dict[ScanKey, Scan], dict[ScanKey, tuple[Problem, ...]]]:
    kind_named(kind)  # imported once here, not by several threads at once
    outcomes = for_each(partial(_build, kind), jobs, "Reading scans", monitor or Monitor())
    found = {record.key: outcome for (record, _), outcome in zip(jobs, outcomes, strict=True)}
    skipped = {key: outcome.problems for key, outcome in found.items() if isinstance(outcome, InputError)}
    return {key: scan for key, scan in found.items() if not isinstance(scan, InputError)}, skipped


def _build(kind: Kind, job: Job) -> Scan | InputError:
    from carotidmap.readers.tracings import read_tracings

    record, tracings = job
    try:
        tracings = tracings or read_tracings(record, kind)
        return kind_named(kind).build_scan(record, tracings)
    except InputError as error:
        return InputError(error.problems, record.key.subject, tracings[0].file if tracings else "")
