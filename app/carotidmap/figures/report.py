"""The study's report: one HTML file that needs nothing else."""

import base64
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from carotidmap import __version__
from carotidmap.core.files import replacing
from carotidmap.core.monitor import Monitor
from carotidmap.core.resources import resource
from carotidmap.figures.choices import FigureChoices
from carotidmap.figures.layouts import LAYOUTS, make_drawing
from carotidmap.figures.methods import DISCLAIMER, methods
from carotidmap.figures.panels import SubjectView
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.change import subject_change
from carotidmap.findings.quantities import for_display
from carotidmap.findings.wording import primary_sentence
from carotidmap.storage.filenames import check_export, unique_names

SHOWN = ("group", "endpoints", "visits", "flow", "sheet", "agreement", "convergence")
MOST_SUBJECTS = 6
"""Up to so many, each subject's figure is in the report too. Beyond that the sheet stands for them."""


def write_report(
    analysis: Analysis,
    path: str | Path,
    monitor: Monitor | None = None,
    drawn: Path | None = None,
    choices: FigureChoices | None = None,
) -> None:
    """Write the results, tables, notices and methods, with figures, as one HTML file.

    Args:
        analysis: From `analyze`.
        path: The file.
        monitor: Receives the progress.
        drawn: A folder that `write_figures` has filled, whose figures then need not be drawn again.
        choices: The size, wording and labels of the figures.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_report(result, "report.html")
    """
    check_export(analysis.study, path)
    monitor, study, findings = monitor or Monitor(), analysis.study, analysis.findings
    choices = choices or FigureChoices()
    request = Request.with_choices(analysis, choices, monitor)
    jobs: dict[Any, tuple[str, Request]] = {
        name: (name, request) for name in SHOWN if not LAYOUTS[name].why_not(request)
    }
    arteries = list(study.arteries) if len(study.arteries) <= MOST_SUBJECTS else []
    jobs |= {
        artery: ("subject", replace(request, subject=SubjectView(artery, look=choices.look)))
        for artery in arteries
    }
    files = {artery: f"subjects/{stem}" for artery, stem in unique_names(arteries).items()}
    pictures = {}
    for done, (key, job) in enumerate(jobs.items()):
        monitor.progress("Writing the report", done, len(jobs))
        if drawn:
            png = (drawn / f"{files.get(key, key)}.png").read_bytes()
        else:
            png = figure_bytes(make_drawing(*job), "png", choices.dpi)
        pictures[key] = base64.b64encode(png).decode()
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    text = environment.from_string(resource("report.html").read_text(encoding="utf-8")).render(
        name=Path(study.manifest.path).name,
        kind=study.kind.name,
        figures=_figures(analysis),
        findings=_findings(analysis),
        pictures=pictures,
        arteries=arteries,
        tables={name: _table(analysis, table) for name, table in findings.tables.items()},
        notices=analysis.notices,
        methods=methods(analysis, findings.group if len(analysis.study.arteries) > 1 else None),
        settings=_settings(analysis),
        disclaimer=DISCLAIMER,
        version=__version__,
    )
    with replacing(Path(path)) as draft:
        draft.write_text(text, encoding="utf-8")
    monitor.progress("Writing the report", len(jobs), len(jobs))


def _figures(analysis: Analysis) -> dict[str, int]:
    return {
        "Subjects": len({key.subject for key in analysis.keys}),
        "Scans analysed": len(analysis.keys),
        "Scans left out": len(analysis.study.excluded),
        "Landmarks": len(analysis.template.points),
        "Notices": len(analysis.notices),
    }


def _findings(analysis: Analysis) -> list[str]:
    """What the report leads with: a trial's primary result and its map's, or one person's verdicts."""
    findings, arteries = analysis.findings, analysis.study.arteries
    if len({artery.subject for artery in arteries}) == 1:
        return [f"{artery}: {subject_change(analysis, artery).sentence}" for artery in arteries]
    primary = primary_sentence(analysis, findings.group.contrast, findings.endpoints)
    return list(filter(None, [primary and f"Primary endpoint. {primary}", _group_finding(analysis)]))


def _group_finding(analysis: Analysis) -> str:
    """The group's result in a sentence, or why it has none."""
    group = analysis.findings.group
    if not group.permutations:
        return " ".join([f"{group.description}.", *group.notes]) if analysis.settings.measure else ""
    if group.clusters.empty:
        return " ".join([f"{group.description}. No place is significant after correction.", *group.notes])
    count, first = len(group.clusters), for_display(analysis, group.clusters).iloc[0]
    top = group.clusters.iloc[0]
    p = first["Corrected p-value"]
    return (
        f"{group.description}. {'One region is' if count == 1 else f'{count} regions are'} significant after "
        f"correction. {'It' if count == 1 else 'The clearest'} covers {top['area']:.0f} mm² and peaks at "
        f"{top['peak']:.2f} {group.unit} ({top['place']}; p {p if p.startswith('<') else f'= {p}'})."
    )


def _table(analysis: Analysis, table: pd.DataFrame) -> dict[str, Any] | None:
    shown = for_display(analysis, table)
    if shown.empty:
        return None
    cells = shown.to_numpy()
    numeric = [all(re.fullmatch(r"[-–<\d. ]+", cell) for cell in column) for column in cells.T]
    return {"columns": list(shown.columns), "numeric": numeric, "rows": cells.tolist()}


def _settings(analysis: Analysis) -> dict[str, str]:
    kind = analysis.kind.name
    return {
        setting.metadata["label"]: f"{value} {setting.metadata.get('unit', '')}".strip()
        for setting in fields(analysis.settings)
        if (value := getattr(analysis.settings, setting.name)) is not None
        and setting.metadata.get("kind", kind) == kind
    }
