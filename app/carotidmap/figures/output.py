"""The figures and the report that `run` writes."""

import sys
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from carotidmap.core.monitor import Monitor
from carotidmap.figures.layouts import LAYOUTS, make_figure
from carotidmap.figures.request import Request
from carotidmap.figures.saving import save_figure
from carotidmap.findings.analysis import Analysis
from carotidmap.storage.filenames import check_not_input, unique_names

RUN_DPI = 200
"""Of the PNG files and of the pictures in the PDF files, whose text and lines are not pixels."""
STUDY_FIGURE, WORTH_A_WORKER = 2, 8
"""The time, in subjects' figures, of one study-wide figure, and the least that repays starting a process."""
MOST_COPIED = 800
"""Scans that all processes together may hold."""


def write_figures(analysis: Analysis, folder: str | Path, monitor: Monitor | None = None) -> list[Path]:
    """Every study-wide layout that applies, then each subject's figure and page. Gives the paths."""
    request, folder = Request(analysis, monitor=monitor or Monitor()), Path(folder)
    names = [name for name, layout in LAYOUTS.items() if not layout.per_subject]
    jobs = [(name, request, [folder / f"{name}.pdf", folder / f"{name}.png"]) for name in names]
    jobs += _each_subject("subject", request, folder / "subjects", [".png"])
    jobs += _each_subject("subject-page", request, folder / "subjects", ["-report.pdf"])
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
    check_not_input(request.mapped.study, *written)
    mine, *others = _shares(jobs, len(request.mapped.keys))
    workers = ProcessPoolExecutor(len(others)) if others else None
    try:
        away = [workers.submit(_draw, share, width, height, dpi) for share in others if workers]
        for done, job in enumerate(mine):
            request.monitor.progress("Drawing figures", done * len(jobs) // len(mine), len(jobs))
            _draw([job], width, height, dpi)
        for share in away:
            while wait([share], 0.2).not_done:
                request.monitor.progress("Drawing figures", len(jobs) - 1, len(jobs))
            share.result()
    finally:
        if workers:
            workers.shutdown(kill_workers=True)
    request.monitor.progress("Drawing figures", len(jobs), len(jobs))
    return written


def _shares(jobs: list[Job], scans: int) -> list[list[Job]]:
    """This process's jobs, then each worker's. Matplotlib holds the GIL, so threads would gain nothing.

    Workers take only subjects' figures, and each needs its own copy of the study.
    """
    own = [job for job in jobs if LAYOUTS[job[0]].per_subject]
    work = len(own) + STUDY_FIGURE * (len(jobs) - len(own))
    cores = min(cpu_count(), MOST_COPIED // scans, work // WORTH_A_WORKER, len(own) + 1)
    if cores < 2 or getattr(sys, "frozen", False):
        return [jobs]
    each = min((work - WORTH_A_WORKER // 2) // cores, len(own) // (cores - 1))
    sent = [
        (name, replace(request, monitor=Monitor()), paths)
        for name, request, paths in own[: each * (cores - 1)]
    ]
    kept = [job for job in jobs if not LAYOUTS[job[0]].per_subject] + own[len(sent) :]
    return [kept, *(sent[worker :: cores - 1] for worker in range(cores - 1))]


def _draw(jobs: list[Job], width: float | None, height: float | None, dpi: float) -> None:
    for name, request, paths in jobs:
        figure = make_figure(name, request, width, height)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            save_figure(figure, path, dpi)
