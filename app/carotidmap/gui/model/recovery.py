"""A copy of unsaved work, which outlives a crash and nothing else."""

import time
import uuid
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from carotidmap.core.files import PROJECT_SUFFIX
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Runner
from carotidmap.gui.model.session import Session

DELAY = 3000
"""Milliseconds for which the results must stand before they are copied."""
LONGEST_WRITE = 3600
"""Seconds after which a draft cannot be another window's work in progress."""


def _lock(copy: Path) -> QLockFile:
    lock = QLockFile(str(copy.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # stale only once its process is gone
    return lock


class Recovery(QObject):
    """Each window locks its own copy, so a copy that is not locked was left by a crash."""

    def __init__(self, session: Session, folder: Path) -> None:
        super().__init__(session)
        self.session, self.folder = session, folder
        self.copy = folder / f"{uuid.uuid4().hex}{PROJECT_SUFFIX}"
        self.runner, self._lock = Runner(self), _lock(self.copy)
        self._copied: object = None
        self._adopted: Path | None = None
        self.timer = QTimer(self, singleShot=True, interval=DELAY)
        self.timer.timeout.connect(self._write)
        session.changed.connect(self._follow)

    def abandoned(self) -> list[Path]:
        """The copies that crashes left, newest first. Half-written ones are cleared away."""
        for draft in self.folder.glob(f".*{PROJECT_SUFFIX}"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > LONGEST_WRITE:
                    draft.unlink()
        found = [path for path in self.folder.glob(f"[!.]*{PROJECT_SUFFIX}") if path != self.copy]
        return sorted((path for path in found if _lock(path).tryLock(0)), key=lambda p: -p.stat().st_mtime)

    def recover(self, copy: Path) -> None:
        """Open a copy; once that has worked, it becomes this window's own."""
        self._adopted = copy
        self.session.recover(copy)

    def _claim(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._lock.isLocked():
            self._lock.tryLock(0)

    def _follow(self, changes: Change) -> None:
        session = self.session
        if Change.OPENED in changes and self._adopted and session.document.recovered_from == self._adopted:
            self.runner.cancel("copy")
            self._claim()
            self._adopted.replace(self.copy)
            self._copied = session.mapped
        elif self._copied is not None and (Change.OPENED in changes or not session.document.dirty):
            self._copied = None
            self.runner.start("copy", lambda job: self.copy.unlink(missing_ok=True))
        if session.document.dirty and changes & (Change.RESULTS | Change.STUDY):
            self.timer.start()

    def _write(self) -> None:
        mapped = self.session.mapped
        if mapped is not None and self.session.document.dirty and mapped is not self._copied:
            self._copied = mapped
            try:
                self._claim()
            except OSError as error:
                self._complain(str(error))
            else:
                self.runner.start("copy", self.session.project_writer(self.copy), failed=self._complain)

    def _complain(self, why: str) -> None:
        self.session.said.emit(f"No recovery copy could be kept: {why}")

    def close(self, keep: bool) -> None:
        self.timer.stop()
        self.runner.close()
        if not keep:
            with suppress(OSError):
                self.copy.unlink()
        self._lock.unlock()
