"""The experiments of Chen and Chiu 2016, sections 3.B and 3.C, on simulated arteries.

The paper's phantoms and patients are not available, so its numbers are set beside ours for their
pattern, not to be matched.
"""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from carotidmap.core.monitor import Monitor
from carotidmap.correspondence import published
from carotidmap.correspondence.quality import model_quality
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.panels import SubjectView
from carotidmap.figures.request import Request
from carotidmap.figures.saving import save_pdf_and_png
from carotidmap.findings.groups import group_test
from carotidmap.simulation.cohort import Cohort, Design, simulate
from carotidmap.simulation.phantoms import phantoms
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy
from carotidmap.study.optimising import master_of, objective_of, optimise, with_correspondence
from carotidmap.study.runs import Run, run_of
from carotidmap.study.settings import Settings

AS_PUBLISHED = Settings(method="published", thickness="in-plane", spacing=0.5, cca_length=15, ica_length=10)
"""The paper's extent. On full-size arteries this spacing gives about its 2,784 landmarks."""
RUN_ON = 300
"""Iterations of the published descent on the phantoms, with its stopping rule switched off."""
RESCANS = Design(subjects=10, seed=2016, noise=0.25, shared_error=0.1)
INTERMEDIATE = 1 / 8
"""The paper's 30 minutes of four hours."""

TABLE_1 = {"arc-length": [(0.50, 6.10), (0.50, 6.19)], "published": [(0.43, 5.60), (0.43, 5.68)]}
"""The paper's generalisation and compactness for one and two modes, in its own unstated unit."""
TABLE_2 = {
    "arc-length": (0, 88, 18.3),
    "published, master I, intermediate": (1800, 71, 13.4),
    "published, master I": (14400, 58, 11.1),
    "published, master II, intermediate": (1800, 70, 13.7),
    "published, master II": (14400, 58, 11.0),
}
"""The paper's seconds, description length and percentage of the group map flagged."""


def run(
    folder: Path, monitor: Monitor, rescans: Design = RESCANS, settings: Settings = AS_PUBLISHED
) -> dict[str, Any]:
    """Write the tables and figures into `folder`. Gives the headline figures, fit for JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    first = _phantoms(folder, monitor)
    second = _rescans(folder, simulate(rescans, monitor), settings, monitor)
    first.to_csv(folder / "table-1-phantoms.csv", float_format="%.4g")
    second.to_csv(folder / "table-2-rescans.csv", float_format="%.4g")
    headlines = {
        "phantoms, one mode": first.xs(1, level="modes")[["iterations", "generalisation", "compactness"]],
        "rescans": second,
    }
    return {
        name: {run: row.dropna().to_dict() for run, row in table.iterrows()}
        for name, table in headlines.items()
    }


def _again(start: MappedStudy, monitor: Monitor, **choices: Any) -> MappedStudy:
    return optimise(
        map_study(start.study, replace(start.settings, **choices), previous=start, monitor=monitor), monitor
    )


def _run_on(start: MappedStudy, monitor: Monitor) -> MappedStudy:
    """A stenosis differs from a normal lumen mostly across the wall, where no sliding helps. Eq. 9 divides
    by the size of that difference, so the steps are short, and each gains less than the rule asks for."""
    found = published.descend(
        objective_of(start.layout, start.settings),
        start.correspondence,
        master=master_of(start.study, start.settings),
        max_iterations=RUN_ON,
        tolerance=-np.inf,
        monitor=monitor,
    )
    return with_correspondence(start, found)


def _draw(layout: str, request: Request, stem: Path) -> None:
    save_pdf_and_png(make_drawing(layout, request), stem)


def _phantoms(folder: Path, monitor: Monitor) -> pd.DataFrame:
    """Table I and Fig. 7. The normal phantom is the master."""
    study = study_from(*phantoms(), monitor)
    normal, *stenosed = (record.key for record in study.manifest.records)
    start = map_study(study, replace(AS_PUBLISHED, master=normal.subject), monitor=monitor)
    runs = {method: _again(start, monitor, method=method) for method in ("arc-length", "published", "mdl")}
    runs[f"published, {RUN_ON} iterations"] = _run_on(start, monitor)
    for (letter, key), method in product(zip("ab", stenosed, strict=True), ("published", "mdl")):
        _draw(
            "correspondence",
            Request(runs[method], SubjectView(key.artery)),
            folder / f"fig-7{letter}-{method}",
        )
    rows = {}
    for method, mapped in runs.items():
        quality = vars(model_quality(mapped.maps.shapes, people=[key.subject for key in mapped.keys]))
        for mode, paper in enumerate(TABLE_1.get(method, [(np.nan, np.nan)] * 2)):
            ours = {name: values[mode] for name, values in quality.items()}
            iterations, _, length = mapped.correspondence.history[-1]
            ours |= {"iterations": iterations, "description_length": length}
            rows[method, mode + 1] = ours | {"paper_generalisation": paper[0], "paper_compactness": paper[1]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "modes"])


def _rescans(folder: Path, cohort: Cohort, settings: Settings, monitor: Monitor) -> pd.DataFrame:
    """Table II and Fig. 10 to 13, with this program's own methods added to the table."""
    start = map_study(study_from(cohort.manifest, cohort.tracings, monitor), settings, monitor=monitor)
    runs = {"arc-length": _again(start, monitor, method="arc-length")}
    for name, master in (("I", start.keys[0]), ("II", start.keys[-1])):
        final = _again(start, monitor, master=str(master))
        early = max(round(final.correspondence.history[-1, 0] * INTERMEDIATE), 1)
        runs[f"published, master {name}, intermediate"] = _again(
            start, monitor, master=str(master), max_iterations=early
        )
        runs[f"published, master {name}"] = final
        _draw("quality", Request(final), folder / f"fig-13-quality-master-{name}")
    runs["mdl"] = _again(start, monitor, method="mdl")
    runs["paired, normal thickness"] = _again(start, monitor, method="paired", thickness="normal")
    others: tuple[Run, ...] = ()
    for name in ("paired, normal thickness", "mdl", "published, master I"):
        others += (run_of(runs[name], others, monitor),)
    request = Request(runs["published, master II"], runs=others)
    for layout, name in (("histograms", "10"), ("group-before-after", "11"), ("convergence", "12")):
        _draw(layout, request, folder / f"fig-{name}-{layout}")
    _draw("runs", request, folder / "runs-compared")

    rows = {}
    for name, mapped in runs.items():
        group, (iterations, seconds, length) = (
            group_test(mapped, None, monitor),
            mapped.correspondence.history[-1],
        )
        paper = TABLE_2.get(name, (np.nan,) * 3)
        rows[name] = {
            "iterations": iterations,
            "seconds": seconds,
            "description_length": length,
            "percent_flagged_published": 100 * group.published.mean(),
            "percent_flagged_default": 100 * group.significant.mean(),
            "true_error_mm": np.nanmean(cohort.landmark_errors(mapped.keys, mapped.maps.landmarks)),
        } | dict(
            zip(("paper_seconds", "paper_description_length", "paper_percent_flagged"), paper, strict=True)
        )
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("run")
