"""Work spread over copies of this process, which start in milliseconds and do not share the GIL.

Only the command line on Linux allows it. A copy of the window, or of somebody's own program, could hang on a
lock that another of its threads was holding.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

MOST_MEMORY = 2**20
"""kB. A larger process takes long to copy, and its copies would come to own too much of it."""

_allowed = False
_chores: list[Callable[[], None]] = []
_task: tuple[Callable[[Any], Any], Sequence[Any]] | None = None


def allow() -> None:
    """For a program whose other threads, if they hold locks that its work needs, run only `without_forks`."""
    global _allowed
    _allowed = sys.platform == "linux"


@contextmanager
def without_forks() -> Iterator[None]:
    global _allowed
    before, _allowed = _allowed, False
    try:
        yield
    finally:
        _allowed = before


def while_waiting(chore: Callable[[], None]) -> None:
    """Leave this process something to do the next time that copies work for it, if they ever do."""
    if _allowed:
        _chores.append(chore)


def is_copy() -> bool:
    return _task is not None


def can_fork() -> bool:
    if not _allowed or is_copy():
        return False
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < MOST_MEMORY


@contextmanager
def forked(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[list[Future[Any]]]:
    """Gives the future of each item, from `count` copies. Only the results are pickled."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(count, get_context("fork"), _begin, (work, items))
    try:
        futures = [pool.submit(_do, number) for number in range(len(items))]
        while _chores:
            _chores.pop()()
        yield futures
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _task
    _task = work, items
    sys.stderr = sys.__stderr__  # the progress bar's stand-in has a lock, which its thread may have held
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_original, daemon=True).start()


def _end_with_original() -> None:
    """If that is killed, a copy must not wait for ever, holding its lock on the results folder."""
    from multiprocessing import parent_process

    original = parent_process()
    assert original is not None
    original.join()
    os._exit(1)


def _do(number: int) -> Any:
    assert _task is not None
    work, items = _task
    signal.signal(signal.SIGINT, signal.default_int_handler)  # only while it can be sent back as an error
    try:
        return work(items[number])
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
