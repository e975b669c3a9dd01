"""What `run` needs for its figures, got ready on a core that the analysis leaves idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module

from carotidmap.core import forking
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import PROCESS_THRESHOLD
from carotidmap.core.surface import cell_of
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy

DRAWING = ("carotidmap.figures.drawing.as_pixels", "carotidmap.figures.drawing.as_pdf", "jinja2")
"""These share no library with mapping that is not loaded already, so a thread can import them beside it."""
LATER = ("scipy.sparse.csgraph", "carotidmap.figures.output", "carotidmap.figures.report")


def mapped_elsewhere(read_and_map: Callable[[Monitor], MappedStudy], monitor: Monitor) -> MappedStudy:
    """One patient's scans are read and mapped in a fork, in the time that the figures' imports take here."""
    monitor.progress("Reading and mapping the scans", 0, 0)
    with forking.forked(read_and_map, [Monitor()], 1) as (future,):
        _import(*DRAWING, *LATER)
        _warm_up()
        return future.result()


def loading_drawing(wanted: bool) -> AbstractContextManager[None]:
    """Import the drawing libraries while a cohort is mapped, which seldom needs the GIL."""
    return _beside(lambda: _import(*DRAWING), wanted)


def making_initial_maps(mapped: MappedStudy, wanted: bool) -> AbstractContextManager[None]:
    """Make the maps that a cohort's figures compare with, while the optimiser keeps one core busy.

    A large study needs its memory for the optimiser.
    """
    small_cohort = len(mapped.study.arteries) > 1 and len(mapped.keys) < PROCESS_THRESHOLD
    return _beside(lambda: arc_length(mapped), wanted and small_cohort)


def _warm_up() -> None:
    """Open the fonts, and load a first kernel."""
    from carotidmap.figures.drawing.marks import Drawing, Text
    from carotidmap.figures.saving import figure_bytes

    cell_of(0.0, 2)
    figure_bytes(Drawing(10, 10, texts=[Text(0, 5, "a", 3, bold) for bold in (False, True)]), "pdf")


def _import(*names: str) -> None:
    for name in names:
        import_module(name)


@contextmanager
def _beside(work: Callable[[], object], wanted: bool) -> Iterator[None]:
    """In a thread. If the work fails, it fails again where its result is needed, and is told there."""
    with ExitStack() as stack:
        if wanted:
            stack.enter_context(forking.without_forks())
            stack.enter_context(ThreadPoolExecutor(1)).submit(work)
        yield
