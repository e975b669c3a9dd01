"""The figures and the report that `run` writes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from carotidmap.core.monitor import Monitor
from carotidmap.figures.layouts import LAYOUTS, make_figure
from carotidmap.figures.report import write_report
from carotidmap.figures.request import Request
from carotidmap.figures.saving import save_figure
from carotidmap.study.analysis import Analysis
from carotidmap.study.filenames import check_not_input, unique_names

__all__ = ["write_each_subject", "write_figures", "write_report"]

RUN_DPI = 200
"""Of the PNG files and of the pictures in the PDF files, whose text and lines are not pixels."""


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
    for done, (name, own, paths) in enumerate(jobs):
        request.monitor.progress("Drawing figures", done, len(jobs))
        figure = make_figure(name, own, width, height)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            save_figure(figure, path, dpi)
    request.monitor.progress("Drawing figures", len(jobs), len(jobs))
    return written
