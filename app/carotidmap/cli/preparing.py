"""What `run` needs for its figures, got ready on a core that the analysis leaves idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

from joblib import parallel_config

from carotidmap.readers.files import IMPORTING
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy

DRAWING = ("carotidmap.figures.drawing.as_pixels", "carotidmap.figures.drawing.as_pdf", "jinja2")
"""These share no library with the analysis that is not loaded already, so they can be imported beside it."""
MOST_SCANS = 100
"""A larger study needs its memory for the optimiser."""


@contextmanager
def loading_drawing(wanted: bool) -> Iterator[None]:
    """Import the drawing libraries while the scans are read and mapped."""

    def load() -> None:
        with IMPORTING:
            for name in DRAWING:
                import_module(name)

    with _beside(load, wanted):
        yield


@contextmanager
def making_initial_maps(mapped: MappedStudy, wanted: bool) -> Iterator[None]:
    """Make the maps that a cohort's figures compare with, while the optimiser keeps one core busy."""

    def make() -> None:
        with parallel_config("sequential"):
            arc_length(mapped)

    with _beside(make, wanted and len(mapped.study.arteries) > 1 and len(mapped.keys) <= MOST_SCANS):
        yield


@contextmanager
def _beside(work: Callable[[], None], wanted: bool) -> Iterator[None]:
    """If the work fails, it fails again where its result is needed, and is reported there."""
    with ThreadPoolExecutor(1) as pool:
        if wanted:
            pool.submit(work)
        yield
