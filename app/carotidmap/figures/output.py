"""Many figures at once: those that `run` writes, or one for every subject."""

import gc
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from matplotlib.figure import Figure

from carotidmap.core.monitor import Monitor
from carotidmap.figures.layouts import LAYOUTS, make_figure
from carotidmap.figures.request import Request
from carotidmap.figures.saving import save_figure
from carotidmap.findings.analysis import Analysis
from carotidmap.storage.filenames import check_export, unique_names
from carotidmap.study.initial import arc_length

RUN_DPI = 200
"""Of the PNG files and of the pictures in the PDF files, whose text and lines are not pixels."""
WORTH_A_HELPER = 8
"""Figures that repay starting another process."""
MOST_HELPERS = 5
"""Laying a figure out takes a fifth as long as drawing it, so more would wait."""


def write_figures(analysis: Analysis, folder: str | Path, monitor: Monitor | None = None) -> list[Path]:
    """Every study-wide layout that applies, then each subject's figure and page. Gives the paths."""
    request, folder = Request(analysis, monitor=monitor or Monitor()), Path(folder)
    names = [name for name, layout in LAYOUTS.items() if not layout.per_subject]
    if analysis.layout.registrations or len(analysis.correspondence.history) > 1:
        arc_length(analysis, request.monitor)  # several need it, and it takes every core
    jobs = [(name, request, [folder / f"{name}.pdf", folder / f"{name}.png"]) for name in names]
    figures = _each_subject("subject", request, folder / "subjects", [".png"])
    pages = _each_subject("subject-page", request, folder / "subjects", ["-report.pdf"])
    jobs += chain.from_iterable(zip(figures, pages, strict=True))
    return _write(request, jobs, None, None, RUN_DPI)


def write_each_subject(
    name: str,
    request: Request,
    folder: str | Path,
    suffixes: Sequence[str] = ("pdf", "png"),
    width: float | None = None,
    height: float | None = None,
    dpi: float = 300,
) -> list[Path]:
    """One layout, with the request's view, for every subject that it applies to. Gives the paths."""
    endings = [f".{suffix.lstrip('.')}" for suffix in suffixes]
    return _write(request, _each_subject(name, request, Path(folder), endings), width, height, dpi)


Job = tuple[str, Request, list[Path]]


def _each_subject(name: str, request: Request, folder: Path, endings: Sequence[str]) -> list[Job]:
    return [
        (
            name,
            replace(request, subject=replace(request.subject_view, artery=artery)),
            [folder / f"{stem}{ending}" for ending in endings],
        )
        for artery, stem in unique_names(request.mapped.study.arteries).items()
    ]


def _write(
    request: Request, jobs: list[Job], width: float | None, height: float | None, dpi: float
) -> list[Path]:
    jobs = [job for job in jobs if not LAYOUTS[job[0]].why_not(job[1])]
    written = [path for _, _, paths in jobs for path in paths]
    check_export(request.mapped.study, *written)
    away: list[Future[None]] = []
    with _helpers(len(jobs)) as (helpers, room):
        for done, (name, own, paths) in enumerate(jobs):
            request.monitor.progress("Drawing figures", done, len(jobs))
            figure = make_figure(name, own, width, height)
            if helpers and sum(not one.done() for one in away) < min(room, len(jobs) - done):
                away.append(helpers.submit(_draw, figure, paths, dpi))
            else:
                _draw(figure, paths, dpi)
        for one in away:
            one.result()
    request.monitor.progress("Drawing figures", len(jobs), len(jobs))
    return written


@contextmanager
def _helpers(figures: int) -> Iterator[tuple[Executor | None, int]]:
    """Other processes to draw figures that are laid out, and how many they can be given at a time.

    Matplotlib holds the GIL, so threads would gain nothing. A bundle cannot start such processes.
    """
    count = min(cpu_count() - 1, MOST_HELPERS, figures // WORTH_A_HELPER)
    if not count or getattr(sys, "frozen", False):
        yield None, 0
        return
    processes = ProcessPoolExecutor(count, initializer=gc.set_threshold, initargs=(50_000,))
    try:
        yield processes, 3 * count
    finally:
        processes.shutdown(kill_workers=True)


def _draw(figure: Figure, paths: list[Path], dpi: float) -> None:
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_figure(figure, path, dpi)
