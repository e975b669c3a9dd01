"""Independent pieces of work, spread over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from carotidmap.core.monitor import Monitor

Item = TypeVar("Item")
Result = TypeVar("Result")
# Worker processes cost about two seconds to start, which fewer items than this do not earn back.
PROCESS_THRESHOLD = 100
BATCH_FOR_EACH_WORKER = 8
MOST_WRITERS = 4


def in_threads(work: Callable[[Item], None], items: Sequence[Item], task: str, monitor: Monitor) -> None:
    """For work that writes to files or to shared arrays. However this ends, none of it is still running."""
    from joblib import cpu_count

    monitor.progress(task, 0, len(items))
    pool = ThreadPoolExecutor(min(cpu_count(), MOST_WRITERS))
    try:
        for done, _ in enumerate(pool.map(work, items), 1):
            monitor.progress(task, done, len(items))
    finally:
        pool.shutdown(cancel_futures=True)


def for_each(
    work: Callable[[Item], Result], items: Sequence[Item], task: str, monitor: Monitor
) -> list[Result]:
    """Run independent pieces of work on all cores, in order. `joblib.parallel_config` sets the back end."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend
    from threadpoolctl import threadpool_limits

    monitor.progress(task, 0, len(items))
    results: list[Result] = []
    prefer = "threads" if len(items) < PROCESS_THRESHOLD else "processes"
    streams = get_active_backend(prefer=prefer)[0].supports_return_generator
    pool = Parallel(
        n_jobs=-1 if len(items) > 1 else 1,
        prefer=prefer,
        return_as="generator" if streams else "list",
        max_nbytes=None,
        # Idle processes' memory is better spent on the stages that follow.
        **({"idle_worker_timeout": 3} if streams else {}),
    )
    with threadpool_limits(1, "blas"):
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
