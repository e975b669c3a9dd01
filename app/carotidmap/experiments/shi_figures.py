"""The figures of the experiments after Shi et al. 2007."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from carotidmap.study.coupling import Landmarking
from carotidmap.study.model import MappedStudy

PLOTTED_MODES = 15
COLOURS = {"initial": "0.55", "separate": "#D55E00", "coupled": "#0072B2", "true": "#009E73"}
LINES = {"none": ":", "published": "-", "mdl": "--"}
TRUTH_COLUMNS = {
    "generalisation": "Generalisation against\nlandmarks (mm²)",
    "whole_generalisation": "Generalisation against\nwhole contours (mm²)",
    "whole_specificity": "Specificity against\nwhole contours (mm²)",
    "correspondence_error": "True error of\ncorrespondence (mm)",
}


def _label(method: str, optimiser: str) -> str:
    return method if optimiser == "none" else f"{method} ({optimiser})"


def landmark_figure(start: MappedStudy, runs: dict[str, Landmarking]) -> Figure:
    """Like the paper's Fig. 4: the landmarks of three shapes, by each method."""
    figure = Figure((7.2, 5.2), layout="constrained")
    figure.suptitle("Landmarks on three simulated coupled contours")
    for row, method in zip(figure.subplots(2, 3), ("separate", "coupled"), strict=True):
        found = runs[method]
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


def quality_figure(table: pd.DataFrame) -> Figure:
    """Like the paper's Fig. 5: generalisation and specificity error against the number of modes."""
    experiments = table[table.modes <= PLOTTED_MODES].groupby("experiment", sort=False)
    figure = Figure((7.2, 2.9 * len(experiments) + 0.5), layout="constrained")
    for row, (name, runs) in zip(
        figure.subplots(len(experiments), 2, squeeze=False), experiments, strict=True
    ):
        for axes, measure in zip(row, ("generalisation", "specificity"), strict=True):
            for (method, optimiser), rows in runs.groupby(["method", "optimiser"], sort=False):
                label = _label(method, optimiser)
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


def truth_figure(table: pd.DataFrame) -> Figure:
    """A row of bars for each family of contours, from a table indexed by family, method and optimiser."""
    families = table.groupby("family", sort=False)
    figure = Figure((7.2, 1.35 * len(families) + 0.8), layout="constrained")
    figure.suptitle("Simulated coupled contours, scored against the truth. Lower is better.")
    grid = figure.subplots(len(families), len(TRUTH_COLUMNS), sharey=True, squeeze=False)
    for row, (family, runs) in zip(grid, families, strict=True):
        names = [_label(method, optimiser) for _, method, optimiser in runs.index]
        colours = [COLOURS[method] for _, method, _ in runs.index]
        for axes, column in zip(row, TRUTH_COLUMNS, strict=True):
            axes.bar_label(axes.barh(names, runs[column], color=colours), fmt="%.2f", padding=2)
            axes.set(xticks=[], xlim=(0, 1.35 * runs[column].max()))
            axes.spines["bottom"].set_visible(False)
        row[0].set_ylabel(str(family).capitalize(), fontweight="bold")
    for axes, title in zip(grid[0], TRUTH_COLUMNS.values(), strict=True):
        axes.set_title(title, loc="left")
    grid[0, 0].invert_yaxis()
    return figure
