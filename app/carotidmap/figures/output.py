"""Many figures at once: those that `run` writes, or one for every subject."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from carotidmap.core.forking import is_copy
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import can_copy, in_copies, workers_for
from carotidmap.figures.choices import FigureChoices
from carotidmap.figures.drawing.marks import Drawing
from carotidmap.figures.layouts import LAYOUTS, check_choices, make_drawing
from carotidmap.figures.request import Request
from carotidmap.figures.saving import save_figure
from carotidmap.findings.analysis import Analysis
from carotidmap.storage.filenames import check_export, unique_names

CAPTIONS = "captions.txt"
MOST_THREADS = 4
"""Painting and compressing release the GIL, but laying out does not, so more would wait."""
MOST_WAITING = 24
"""Figures that are laid out and not yet written."""


class Job(NamedTuple):
    """Some layouts of one request, each with the files to write it to."""

    request: Request
    files: dict[str, list[Path]]


def write_figures(
    analysis: Analysis,
    folder: str | Path,
    monitor: Monitor | None = None,
    choices: FigureChoices | None = None,
) -> list[Path]:
    """Write every study-wide layout that applies, their captions, and each subject's figure and page.

    Args:
        analysis: From `analyze`.
        folder: Where they go. The subjects' files go in `subjects` inside it.
        monitor: Receives the progress.
        choices: Their size, wording and labels.

    Returns:
        The paths written.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> paths = cm.write_figures(result, "figures")
    """
    choices, folder = choices or FigureChoices(), Path(folder)
    check_choices(analysis, analysis.plan, choices)
    request = Request.with_choices(analysis, choices, monitor)
    jobs = [
        Job(own, {"subject": [Path(f"{stem}.png")], "subject-page": [Path(f"{stem}-report.pdf")]})
        for own, stem in _subjects(request, folder / "subjects")
    ]
    names = [
        name for name, layout in LAYOUTS.items() if not layout.per_subject and not layout.why_not(request)
    ]
    of_study = {name: [folder / f"{name}.pdf", folder / f"{name}.png"] for name in names}
    jobs[:0] = [Job(request, of_study)] if names else []  # the longest job begins first
    check_export(analysis.study, folder / CAPTIONS)
    written, captions = _write(request, jobs, None, None, choices.dpi)
    if names:
        (folder / CAPTIONS).write_text("\n".join(f"{name}\n{captions[name]}\n" for name in names), "utf-8")
        written.append(folder / CAPTIONS)
    return written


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
    jobs = [
        Job(own, {name: [Path(f"{stem}.{suffix.lstrip('.')}") for suffix in suffixes]})
        for own, stem in _subjects(request, Path(folder))
        if not LAYOUTS[name].why_not(own)
    ]
    return _write(request, jobs, width, height, dpi)[0]


def _subjects(request: Request, folder: Path) -> list[tuple[Request, Path]]:
    return [
        (replace(request, subject=replace(request.subject_view, artery=artery)), folder / stem)
        for artery, stem in unique_names(request.mapped.study.arteries).items()
    ]


def _write(
    request: Request, jobs: list[Job], width: float | None, height: float | None, dpi: float
) -> tuple[list[Path], dict[str, str]]:
    """Gives the paths, and captions by layout."""
    written = [path for job in jobs for paths in job.files.values() for path in paths]
    check_export(request.mapped.study, *written)

    def alone(job: Job) -> dict[str, str]:
        silent = job._replace(request=replace(job.request, monitor=Monitor()))
        return _write_in_turn([silent], width, height, dpi, Monitor())

    with threadpool_limits(1, "blas"):
        if not can_copy(len(jobs)):
            return written, _write_in_turn(jobs, width, height, dpi, request.monitor)
        found = in_copies(alone, jobs, "Drawing figures", request.monitor)
    return written, {name: caption for captions in found for name, caption in captions.items()}


def _write_in_turn(
    jobs: list[Job], width: float | None, height: float | None, dpi: float, monitor: Monitor
) -> dict[str, str]:
    """Lay the figures out in this thread while others draw them. Gives the captions."""
    waiting: deque[Future[None]] = deque()
    captions, done, total = {}, 0, sum(len(job.files) for job in jobs)
    pool = ThreadPoolExecutor(min(workers_for(total), MOST_THREADS))

    def wait_until(most: int) -> None:
        nonlocal done
        while waiting and (len(waiting) > most or waiting[0].done()):
            waiting.popleft().result()
            done += 1
            monitor.progress("Drawing figures", done, total)

    try:
        monitor.progress("Drawing figures", 0, total)
        while jobs:
            own, files = jobs.pop(0)  # what a request has worked out goes with it
            for name, paths in files.items():
                drawing = make_drawing(name, own, width, height)
                captions[name] = drawing.caption
                waiting.append(pool.submit(_draw, drawing, paths, dpi))
                wait_until(0 if is_copy() else MOST_WAITING)  # other forks have the other cores
        wait_until(0)
    finally:
        pool.shutdown(cancel_futures=True)
    return captions


def _draw(drawing: Drawing, paths: list[Path], dpi: float) -> None:
    """A picture that goes into several files is painted once."""
    if paths[1:]:
        drawing = replace(drawing, pictures=[picture.painted(dpi) for picture in drawing.pictures])
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_figure(drawing, path, dpi)
