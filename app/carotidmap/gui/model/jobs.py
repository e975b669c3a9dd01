"""Work off the interface thread, with progress, pause, stop and cancel."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from carotidmap.core.errors import Cancelled, InputError
from carotidmap.core.monitor import Monitor, Step
from carotidmap.gui.ui_queue import ui_queue

REPORT_INTERVAL = 0.25
"""Seconds between reports of one task's progress. With software OpenGL each costs a whole frame."""
WORKER_NICENESS = 5


def explain(error: BaseException) -> str:
    """An error in words for the user. One that is not about their input or disk is logged in full."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"An unexpected error occurred ({type(error).__name__}: {error})."


def _lower_priority() -> None:
    """Put a worker, and its processes, behind drawing. Only on Linux does this leave other threads alone."""
    if sys.platform == "linux":
        os.nice(WORKER_NICENESS)


class Job(Monitor):
    """One piece of work, and the monitor that the work is handed."""

    def __init__(self, runner: "Runner", title: str, lasting: bool = False) -> None:
        self.title = title
        self.lasting = lasting  # it is seen through even if its study is closed
        self.task, self.done, self.total = title, 0, 0
        self.cancelled = self.stopping = False
        self.error: Exception | None = None  # what it failed with
        self.on_step: Callable[[Step], None] = lambda step: None  # called in the worker
        self._runner, self._reported = runner, 0.0
        self._going = threading.Event()
        self._going.set()

    @property
    def paused(self) -> bool:
        return not self._going.is_set()

    def pause(self, paused: bool = True) -> None:
        (self._going.clear if paused else self._going.set)()

    def stop(self) -> None:
        """End the optimiser and keep what it has reached."""
        self.stopping = True
        self.pause(False)

    def post(self, receive: Callable[..., object], *arguments: object) -> None:
        """Call `receive` on the interface thread, unless the job has been cancelled by then."""
        self._runner.posted.emit(self, partial(receive, *arguments))

    def check(self) -> None:
        """Wait while paused; raise `Cancelled` once cancelled."""
        self._going.wait()
        if self.cancelled:
            raise Cancelled

    def progress(self, task: str, done: int, total: int) -> None:
        self.check()
        now, new = time.perf_counter(), task != self.task
        self.task, self.done, self.total = task, done, total
        if self.title and (new or now - self._reported > REPORT_INTERVAL):
            self._reported = now
            self.post(self._runner.changed.emit)

    def iteration(self, step: Step) -> bool:
        self.on_step(step)
        self.check()
        return not self.stopping


class Runner(QObject):
    """One worker thread that takes jobs in turn. Every callback runs on the interface thread."""

    changed = Signal()  # a job began, progressed or ended
    failed = Signal(str, str)  # title, explanation; only for a job with no `failed` of its own
    posted = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs: dict[Hashable, Job] = {}  # running or waiting, oldest first
        self._thread: ThreadPoolExecutor | None = ThreadPoolExecutor(1, "carotidmap", _lower_priority)
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        key: Hashable,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] = lambda result: None,
        *,
        title: str = "",
        failed: Callable[[str], object] | None = None,
        after: float = 0.0,
        lasting: bool = False,
    ) -> Job:
        """Run `work(job)`, then `done(result)`. It replaces the job of the same `key`.

        A job with a `title` is shown in the status bar, where it can be cancelled. It holds back for
        `after` seconds, which leaves the processor to a frame that is being drawn.
        """
        self.cancel(key)
        job = Job(self, title, lasting)

        def end(receive: Callable[[Any], object], outcome: object) -> None:
            del self.jobs[key]
            self.posted.emit(job, self.changed.emit)  # heard even if `receive` opens a dialog and waits
            receive(outcome)
            self.changed.emit()

        def run() -> None:
            try:
                job.check()
                time.sleep(after)
                job.check()
                job.post(end, done, work(job))
            except Cancelled:
                pass
            except Exception as error:
                job.error = error
                job.post(end, failed or partial(self.failed.emit, title), explain(error))

        if self._thread:
            self.jobs[key] = job
            self._thread.submit(run)
            self.changed.emit()
        return job

    def cancel(self, key: Hashable) -> None:
        """Abandon a job: none of its callbacks is called from now on."""
        if job := self.jobs.pop(key, None):
            job.cancelled = True
            job.pause(False)
            self.changed.emit()

    def cancel_all(self, but_lasting: bool = False) -> None:
        for key, job in list(self.jobs.items()):
            if not (but_lasting and job.lasting):
                self.cancel(key)

    def wait(self) -> None:
        """Block until the work of every job started so far has been done."""
        if self._thread:
            self._thread.submit(lambda: None).result()

    def close(self) -> None:
        """Cancel everything, and wait for the thread to end."""
        self.cancel_all()
        if self._thread:
            self._thread.shutdown()
            self._thread = None

    def _deliver(self, job: Job, call: Callable[[], object]) -> None:
        ui_queue.add(self, lambda: job.cancelled or call())
