"""The experiments of Shi et al. 2007, section 3, on simulated layers: coupled against separate landmarks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from carotidmap.core.monitor import Monitor
from carotidmap.figures.drawing.fonts import house_style
from carotidmap.figures.saving import save_pdf_and_png
from carotidmap.simulation.layers import Simulated, simulate_contours, simulate_vaults
from carotidmap.study.coupling import Landmarking, coupled, separate
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings


@dataclass(frozen=True)
class Experiment:
    simulate: Callable[[int], Simulated]
    subjects: int
    landmarks: int


EXPERIMENTS = {
    "contours": Experiment(simulate_contours, 50, 14),
    "vaults": Experiment(simulate_vaults, 18, 578),
}
OPTIMISERS = ("published", "mdl")
MEASURES = ("generalisation", "specificity", "compactness")
MODES = 10  # the summary averages each measure over models of one to so many modes
PLOTTED_MODES = 15
COLOURS = {"initial": "0.55", "separate": "#D55E00", "coupled": "#0072B2"}
LINES = {"none": ":", "published": "-", "mdl": "--"}

Runs = dict[tuple[str, str], Landmarking]
"""By method and optimiser."""


def run(folder: Path, monitor: Monitor, experiments: dict[str, Experiment] = EXPERIMENTS) -> dict[str, Any]:
    """Write the tables and figures into `folder`. Gives each experiment's summary, fit for JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    tables, summary = [], {}
    for name, experiment in experiments.items():
        study = study_from(*experiment.simulate(experiment.subjects), monitor)
        start = map_study(study, Settings(landmarks=experiment.landmarks), monitor=monitor)
        runs = _landmark(start, monitor)
        tables.append(_scores(name, runs))
        summary[name] = {"subjects": len(study.keys), "landmarks": len(start.template.points)}
        if not start.template.has_area:
            _save(partial(_contour_figure, start, runs), folder / "shi-fig4-landmarks")
    table = pd.concat(tables)
    groups = table[table.modes <= MODES].groupby(
        ["experiment", "surfaces", "method", "optimiser"], sort=False
    )
    means = groups[[*MEASURES, "seconds"]].mean()
    table.drop(columns="seconds").to_csv(folder / "shi-quality.csv", index=False, float_format="%.6g")
    means.to_csv(folder / "shi-summary.csv", float_format="%.4g")
    _save(partial(_quality_figure, table[table.surfaces == "both"]), folder / "shi-fig5-quality")
    return {name: about | _verdict(means.loc[name].loc["both"]) for name, about in summary.items()}


def _landmark(start: MappedStudy, monitor: Monitor) -> Runs:
    runs = {("initial", "none"): coupled(start)}
    for optimiser in OPTIMISERS:
        mapped = map_study(start.study, replace(start.settings, method=optimiser), previous=start)
        runs["separate", optimiser] = separate(mapped, monitor)
        runs["coupled", optimiser] = coupled(optimise(mapped, monitor))
    return runs


def _scores(experiment: str, runs: Runs) -> pd.DataFrame:
    """One row for each run, set of surfaces and number of modes; errors in mm² a landmark."""
    return pd.concat(
        pd.DataFrame(
            {"experiment": experiment, "surfaces": surfaces, "method": method, "optimiser": optimiser}
            | {"modes": 1 + np.arange(len(quality.compactness)), **vars(quality), "seconds": found.seconds}
        )
        for (method, optimiser), found in runs.items()
        for surfaces, quality in found.quality().items()
    )


def _verdict(means: pd.DataFrame) -> dict[str, Any]:
    """The means of the model of both surfaces, and under each optimiser which method has the lower."""
    verdict = {"initial": means.loc["initial"].iloc[0].to_dict()}
    for optimiser in OPTIMISERS:
        rivals = means.xs(optimiser, level="optimiser")
        verdict[optimiser] = rivals.to_dict("index") | {"better": rivals[list(MEASURES)].idxmin().to_dict()}
    return verdict


def _contour_figure(start: MappedStudy, runs: Runs) -> Figure:
    """Like Fig. 4: the landmarks of three shapes, by each method."""
    figure = Figure((7.2, 5.2), layout="constrained")
    figure.suptitle("Landmarks on three simulated coupled contours")
    for row, method in zip(figure.subplots(2, 3), ("separate", "coupled"), strict=True):
        found = runs[method, OPTIMISERS[0]]
        for scan, axes in enumerate(row):
            surface = start.layout.surfaces[scan]
            assert surface.inner is not None
            for contour in (surface.position, surface.inner):
                axes.plot(*contour[0, :, :2].T, color="0.3", linewidth=0.8)
            pairs = np.stack([found.outer[scan], found.inner[scan]])
            line = "-" if method == "coupled" else ""
            axes.plot(
                pairs[..., 0], pairs[..., 1], f"o{line}", color=COLOURS[method], markersize=4, linewidth=0.8
            )
            axes.set(aspect="equal", title=f"MDL, {method}: {start.keys[scan].subject}")
            axes.set_axis_off()
    return figure


def _quality_figure(table: pd.DataFrame) -> Figure:
    """Like Fig. 5: generalisation and specificity error against the number of modes."""
    experiments = table[table.modes <= PLOTTED_MODES].groupby("experiment", sort=False)
    figure = Figure((7.2, 2.9 * len(experiments) + 0.5), layout="constrained")
    for row, (name, runs) in zip(
        figure.subplots(len(experiments), 2, squeeze=False), experiments, strict=True
    ):
        for axes, measure in zip(row, MEASURES, strict=False):
            for (method, optimiser), rows in runs.groupby(["method", "optimiser"], sort=False):
                label = method if optimiser == "none" else f"{method} ({optimiser})"
                value, error = rows[measure], rows[f"{measure}_se"]
                axes.plot(rows.modes, value, LINES[optimiser], color=COLOURS[method], label=label)
                axes.fill_between(
                    rows.modes, value - error, value + error, color=COLOURS[method], alpha=0.12, lw=0
                )
            axes.set(title=f"Simulated {name}", xlabel="Modes", ylabel=f"{measure.capitalize()} error (mm²)")
            axes.set_ylim(bottom=0)
            axes.locator_params("x", integer=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _save(draw: Callable[[], Figure], stem: Path) -> None:
    with house_style():
        save_pdf_and_png(draw(), stem)
