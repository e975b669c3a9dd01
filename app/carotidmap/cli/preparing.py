"""What the later stages of `run` need, got ready while this process or a core would be idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module

from carotidmap.core import forking
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import PROCESS_THRESHOLD
from carotidmap.core.surface import cell_of
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy


def load_libraries(cohort: bool, figures: bool) -> None:
    """Import what is otherwise imported on first use, load a first kernel, and open the fonts."""
    cell_of(0.0, 2)
    import_module("scipy.sparse.csgraph")
    if cohort:
        import_module("scipy.optimize")
    if figures:
        from carotidmap.figures.drawing.marks import Drawing, Text
        from carotidmap.figures.saving import figure_bytes

        for name in ("output", "report", "drawing.as_pixels"):
            import_module(f"carotidmap.figures.{name}")
        figure_bytes(Drawing(10, 10, texts=[Text(0, 5, "a", 3, bold) for bold in (False, True)]), "pdf")


def mapped_elsewhere(read_and_map: Callable[[Monitor], MappedStudy], monitor: Monitor) -> MappedStudy:
    """One patient's scans are read and mapped in a fork, which takes as long as `load_libraries`."""
    monitor.progress("Reading and mapping the scans", 0, 0)
    with forking.forked(read_and_map, [Monitor()], 1) as (future,):
        return future.result()


@contextmanager
def making_initial_maps(mapped: MappedStudy, wanted: bool) -> Iterator[None]:
    """Make the maps that a cohort's figures compare with, in a thread, while the optimiser uses one core.

    A large study needs its memory for the optimiser. A failure comes again, and is told, in the figures.
    """
    with ExitStack() as stack:
        if wanted and len(mapped.study.arteries) > 1 and len(mapped.keys) < PROCESS_THRESHOLD:
            stack.enter_context(forking.without_forks())
            stack.enter_context(ThreadPoolExecutor(1)).submit(arc_length, mapped)
        yield
