"""Independent pieces of work, spread over the cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from carotidmap.core.monitor import Monitor

Item = TypeVar("Item")
Result = TypeVar("Result")
# Worker processes cost about two seconds to start, which fewer items than this do not earn back.
PROCESS_THRESHOLD = 100


def for_each(
    work: Callable[[Item], Result], items: Sequence[Item], task: str, monitor: Monitor
) -> list[Result]:
    """Run independent pieces of work on all cores, in order. `joblib.parallel_config` sets the back end."""
    from joblib import Parallel, delayed
    from threadpoolctl import threadpool_limits

    monitor.progress(task, 0, len(items))
    results: list[Result] = []
    pool = Parallel(
        n_jobs=-1 if len(items) > 1 else 1,
        prefer="threads" if len(items) < PROCESS_THRESHOLD else "processes",
        return_as="generator",
        max_nbytes=None,
        idle_worker_timeout=3,  # their memory is better spent on the stages that follow
    )
    with threadpool_limits(1, "blas"):
        stream = pool(delayed(work)(item) for item in items)
        for result in stream:
            results.append(result)
            try:
                monitor.progress(task, len(results), len(items))
            except BaseException as error:
                stream.throw(error)  # lets joblib drop the work that is still queued
    return results
