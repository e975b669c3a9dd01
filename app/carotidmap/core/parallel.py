"""Independent pieces of work, spread over the cores."""

import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from carotidmap.core import forking
from carotidmap.core.monitor import Monitor

Item = TypeVar("Item")
Result = TypeVar("Result")
# New worker processes cost about two seconds to start, which fewer items than this do not earn back.
PROCESS_THRESHOLD = 100
FORK_THRESHOLD = 4
BATCH_FOR_EACH_WORKER = 8
MOST_WRITERS = 4


def workers_for(count: int) -> int:
    """How many threads or processes so many pieces of work can keep busy."""
    if count <= 2:  # one patient need not wait for joblib's import
        return max(count, 1)
    from joblib import cpu_count

    return 1 if forking.is_copy() else min(cpu_count(), count)


def in_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    task: str = "",
    monitor: Monitor | None = None,
    most: int = MOST_WRITERS,
) -> list[Result]:
    """For work that writes to files or to shared arrays. However this ends, none of it is still running."""
    count = min(workers_for(len(items)), most)
    if count <= 1:
        return _gathered(map(work, items), len(items), task, monitor)
    pool = ThreadPoolExecutor(count)
    try:
        return _gathered(pool.map(work, items), len(items), task, monitor)
    finally:
        pool.shutdown(cancel_futures=True)


def in_copies(
    work: Callable[[Item], Result], items: Sequence[Item], task: str, monitor: Monitor
) -> list[Result]:
    """In forks of this process, where `can_copy` says so."""
    monitor.progress(task, 0, len(items))
    with forking.forked(work, items, workers_for(len(items))) as futures:
        _gathered((future.result() for future in as_completed(futures)), len(items), task, monitor)
    return [future.result() for future in futures]


def can_copy(count: int) -> bool:
    return count >= FORK_THRESHOLD and forking.can_fork() and workers_for(count) > 1


def _gathered(results: Iterable[Result], count: int, task: str, monitor: Monitor | None) -> list[Result]:
    found, monitor = list[Result](), monitor or Monitor()
    monitor.progress(task, 0, count)
    for result in results:
        found.append(result)
        monitor.progress(task, len(found), count)
    return found


def for_each(
    work: Callable[[Item], Result], items: Sequence[Item], task: str, monitor: Monitor, holds_gil: bool = True
) -> list[Result]:
    """Run independent pieces of work on all cores, in order. `joblib.parallel_config` sets the back end.

    Unless the work `holds_gil` for much of its time, threads are quicker than forks for a few pieces.
    """
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        if can_copy(len(items)) and (holds_gil or len(items) >= PROCESS_THRESHOLD):
            return in_copies(work, items, task, monitor)
        if len(items) <= 1 or forking.is_copy() or _threads_will_do(len(items)):
            return in_threads(work, items, task, monitor, len(items))
        return _through_joblib(work, items, task, monitor)


def _threads_will_do(count: int) -> bool:
    """Then they are not joblib's, which looks for results only every 10 ms."""
    if count < PROCESS_THRESHOLD and "joblib" not in sys.modules:  # so nobody has chosen a back end
        return True
    from joblib.parallel import ThreadingBackend, get_active_backend

    prefer = "threads" if count < PROCESS_THRESHOLD else "processes"
    return isinstance(get_active_backend(prefer=prefer)[0], ThreadingBackend)


def _through_joblib(
    work: Callable[[Item], Result], items: Sequence[Item], task: str, monitor: Monitor
) -> list[Result]:
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    monitor.progress(task, 0, len(items))
    results: list[Result] = []
    streams = get_active_backend()[0].supports_return_generator
    pool = Parallel(
        n_jobs=-1,
        return_as="generator" if streams else "list",
        max_nbytes=None,
        # Idle processes' memory is better spent on the stages that follow.
        **({"idle_worker_timeout": 3} if streams else {}),
    )
    if not streams:  # such a back end reports, and can be cancelled, between batches
        size = BATCH_FOR_EACH_WORKER * effective_n_jobs(-1)
        with pool:
            for start in range(0, len(items), size):
                results += pool(delayed(work)(item) for item in items[start : start + size])
                monitor.progress(task, len(results), len(items))
        return results
    stream = pool(delayed(work)(item) for item in items)
    for result in stream:
        results.append(result)
        try:
            monitor.progress(task, len(results), len(items))
        except BaseException as error:
            stream.throw(error)  # lets joblib drop the work that is still queued
    return results
