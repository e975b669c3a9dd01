"""How long work reports its progress, and how it is paused, stopped or cancelled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

# Worker processes cost about two seconds to start, which fewer items than this do not earn back.
PROCESS_THRESHOLD = 100


@dataclass(frozen=True)
class Step:
    """The optimiser's state after one iteration."""

    iteration: int
    seconds: float
    description_length: float
    eigenvalues: "Floats"
    displacement: "Callable[[], Floats]"
    """Gives the (S, N, D) displacement of the landmarks on the template; computed only when called."""


class Monitor:
    """Ignores all reports. Override either method; block in one to pause, raise `Cancelled` to cancel."""

    def progress(self, task: str, done: int, total: int) -> None:
        """`done` of `total` parts of `task` are finished."""

    def iteration(self, step: Step) -> bool:
        """Return False to stop the optimiser and keep what it has reached."""
        return True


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
