"""Notices that a scan's files were edited in another program, and has that artery analysed again."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery, ScanKey, ScanRecord
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session

if TYPE_CHECKING:
    from carotidmap.study.model import Study

INTERVAL = 1500
"""Milliseconds between looks. Editors save by replacing a file, which the system's own watchers miss."""
MOST_WATCHED = 8
"""Arteries: those last looked at."""
Sighting = tuple[list[tuple[int, int]], str, bool]
"""The size and time of a scan's files, the study's stamp of it, and whether the files differ from that."""


def _sight(study: Study, record: ScanRecord, last: Sighting | None) -> Sighting:
    """Files are read only if their size or time is new. A scan whose files are gone has not changed."""
    from carotidmap.readers.companions import scan_files
    from carotidmap.study.stamps import same_scan, stamps_of

    kind, stamp, times = study.manifest.kind, study.stamps.get(record.key, ""), []
    with suppress(OSError):
        times = [
            (found.st_size, found.st_mtime_ns) for found in (f.stat() for f in scan_files(record, False))
        ]
    if last and last[:2] == (times, stamp):
        return last
    if last is None and record.image and not Path(record.image).exists():  # a project that left it behind
        return times, stamp, False
    changed = bool(times) and not same_scan(stamp, stamps_of(kind, [record])[record.key], kind, record)
    return times, stamp, changed


def read_again(study: Study, keys: frozenset[ScanKey], job: Job) -> Study:
    """`InputError` if a scan that could be read no longer can: it then stays as it was."""
    from carotidmap.study.loading import with_rows

    others = {key: scan for key, scan in study.scans.items() if key not in keys}
    again = with_rows(replace(study, scans=others), study.manifest, job)
    if broken := [key for key in keys if key in again.unread and key not in study.unread]:
        raise InputError(problem for key in broken for problem in again.unread[key])
    return again


class FileWatch(QObject):
    """It watches the arteries that views say they have shown."""

    changed = Signal()  # `edited` did

    def __init__(self, state: Session) -> None:
        super().__init__(state)
        self.state = state
        self._watched: list[Artery] = []
        self._seen: dict[ScanKey, Sighting] = {}
        self._ignored: dict[ScanKey, Sighting] = {}
        self._timer = QTimer(self, interval=INTERVAL)
        self._timer.timeout.connect(self.look)
        state.looked_at.connect(self._watch)
        state.changed.connect(self._follow)
        state.closing.connect(self._timer.stop)

    def _follow(self, changes: Change) -> None:
        if Change.OPENED in changes:
            self._timer.stop()
            self._watched, self._seen, self._ignored = [], {}, {}
        if Change.STUDY in changes:
            self.changed.emit()

    def _watch(self, artery: Artery) -> None:
        self._watched = [artery, *(other for other in self._watched if other != artery)][:MOST_WATCHED]
        if not self._timer.isActive():
            self._timer.start()

    @property
    def edited(self) -> frozenset[ScanKey]:
        """The scans whose files are no longer those that were analysed."""
        stamps = self.state.study.stamps if self.state.study else {}
        return frozenset(
            key
            for key, (_, stamp, changed) in self._seen.items()
            if changed and stamp == stamps.get(key) and self._ignored.get(key) != self._seen[key]
        )

    def look(self) -> None:
        study, seen, watched = self.state.study, dict(self._seen), set(self._watched)
        if study is None or self.state.reading.jobs:
            return

        def work(job: Job) -> dict[ScanKey, Sighting]:
            for key, record in study.records.items():
                if key.artery in watched and record.sources:
                    job.check()
                    seen[key] = _sight(study, record, seen.get(key))
            return seen

        self.state.reading.start("watch", work, self._take, failed=lambda why: self._timer.stop())

    def _take(self, seen: dict[ScanKey, Sighting]) -> None:
        before, self._seen = self.edited, seen
        if self.edited != before:
            self.changed.emit()

    def ignore(self) -> None:
        """Until the files change once more."""
        self._ignored = dict(self._seen)
        self.changed.emit()

    def analyse_again(self) -> None:
        """Read and map the edited scans' arteries alone. Whatever pools the arteries then follows."""
        state, study, keys = self.state, self.state.study, self.edited
        assert study is not None

        def done(again: Study) -> None:
            assert state.study is not None
            if state.study.manifest is study.manifest:  # else the study table was applied meanwhile
                log = {entry.id: entry for entry in (*again.corrections, *state.study.corrections)}
                state.study = again.with_corrections(tuple(log.values()))
                state.announce(Change.STUDY)
                state.analyser.update()

        state.background.start("again", lambda job: read_again(study, keys, job), done, title="Reading again")
