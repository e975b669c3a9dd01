"""Progress on standard error: a live bar on a terminal, occasional lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from carotidmap.core.monitor import Monitor, Step

if TYPE_CHECKING:
    from rich.progress import Progress

LINE_INTERVAL = 5.0
"""Seconds between two lines about one task."""


@contextmanager
def progress() -> Iterator[Monitor]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    task, detail = (
        TextColumn(f"{{task.{part}}}", markup=False) for part in ("description", "fields[detail]")
    )
    columns = SpinnerColumn(), task, BarColumn(), detail, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        yield Bar(display)


def _describe(step: Step) -> str:
    return f"iteration {step.iteration}, description length {step.description_length:.2f}"


class Lines(Monitor):
    """A line when a task begins, and then one every `LINE_INTERVAL`."""

    def __init__(self) -> None:
        self._task, self._last = "", 0.0

    def progress(self, task: str, done: int, total: int) -> None:
        if task != self._task:
            self._task, self._last = task, time.monotonic()
            print(task, file=sys.stderr)
        elif total:
            self._now_and_then(f"{done} of {total}")

    def iteration(self, step: Step) -> bool:
        self._now_and_then(_describe(step))
        return True

    def _now_and_then(self, text: str) -> None:
        if time.monotonic() - self._last >= LINE_INTERVAL:
            self._last = time.monotonic()
            print(f"  {text}", file=sys.stderr)


class Bar(Monitor):
    """One bar, for the task in hand."""

    def __init__(self, display: "Progress") -> None:
        self._display, self._task = display, ""
        self._bar = display.add_task("Starting", total=None, detail="")

    def progress(self, task: str, done: int, total: int) -> None:
        if task != self._task:
            self._display.remove_task(self._bar)
            self._task, self._bar = task, self._display.add_task(task, total=None, detail="")
        if total:
            self._display.update(self._bar, completed=done, total=total, detail=f"{done} of {total}")

    def iteration(self, step: Step) -> bool:
        self._display.update(self._bar, detail=_describe(step))
        return True
