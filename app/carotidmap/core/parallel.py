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


def in_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    task: str = "",
    monitor: Monitor | None = None,
    most: int = MOST_WRITERS,
) -> list[Result]:
    """For work that writes to files or to shared arrays. However this ends, none of it is still running."""
    from joblib import cpu_count

    if len(items) == 1 and not monitor:
        return [work(items[0])]
    monitor = monitor or Monitor()
    monitor.progress(task, 0, len(items))
    results: list[Result] = []
    pool = ThreadPoolExecutor(min(cpu_count(), most))
    try:
        for result in pool.map(work, items):
            results.append(result)
            monitor.progress(task, len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def for_each(
    work: Callable[[Item], Result], items: Sequence[Item], task: str, monitor: Monitor
) -> list[Result]:
    """Run independent pieces of work on all cores, in order. `joblib.parallel_config` sets the back end."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import ThreadingBackend, get_active_backend
    from threadpoolctl import threadpool_limits

    prefer = "threads" if len(items) < PROCESS_THRESHOLD else "processes"
    backend = get_active_backend(prefer=prefer)[0]
    if isinstance(backend, ThreadingBackend) and len(items) > 1:  # joblib would look for results every 10 ms
        with threadpool_limits(1, "blas"):
            return in_threads(work, items, task, monitor, len(items))
    monitor.progress(task, 0, len(items))
    results: list[Result] = []
    streams = backend.supports_return_generator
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
