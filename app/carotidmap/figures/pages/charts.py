"""Charts of what optimisation did: change, convergence and the quality of the model."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from carotidmap.core.arrays import known_mean
from carotidmap.correspondence.quality import model_quality
from carotidmap.figures.pages.grid import draw_key
from carotidmap.figures.pages.maps import AFTER, BEFORE
from carotidmap.figures.pages.page import POINT, SMALL, Box, Page
from carotidmap.figures.request import Request
from carotidmap.figures.saving import INK, MUTED, RULE
from carotidmap.figures.scales import symmetric_range
from carotidmap.findings.change import SubjectChange, subject_change
from carotidmap.findings.quantities import measure

EARLIER_RUNS = ("#7a828c", "#2a9d8f", "#8e5ea2", "#b08a1e")


def chart_cells(page: Page, count: int, aspect: float = 0.8) -> list[Box]:
    """Boxes for charts: side by side on a wide page, one above the other on a narrow one."""
    if page.inner / count > 21 * page.em:
        return page.row(2, min(page.inner / count, 75) * aspect).split(count, 1.5 * page.em)
    return [page.row(5.6, 0.3 * page.inner).inset(bottom=0.4 * page.em) for _ in range(count)]


def _legend(page: Page, axes: Axes, place: Any = "best") -> None:
    handles, names = axes.get_legend_handles_labels()
    axes.legend(
        handles,
        names,
        loc=place,
        fontsize=SMALL * page.em / POINT,
        handlelength=1.3,
        borderaxespad=0.1,
        labelspacing=0.3,
    )


def histograms(page: Page, request: Request) -> None:
    """After Chen and Chiu 2016, Fig. 10."""
    stages, about, visits = request.stages, measure(request.mapped), request.result.contrast.visits
    span = (visits[0], visits[1]) if len(visits) == 2 else None
    results = [
        [subject_change(stage, artery, span) for artery in stage.study.arteries] for stage in stages.values()
    ]
    published = any(np.isfinite(result.p_published).any() for result in results[-1])
    page.heading(f"Change in {about.label} before and after optimisation")
    left, right = chart_cells(page, 2)

    def flagged(result: SubjectChange) -> float:
        p, mask = (result.p_published, result.published) if published else (result.p, result.significant)
        return 100 * float(known_mean(np.where(np.isfinite(p), mask, np.nan)))

    shares = np.array([[flagged(result) for result in stage] for stage in results])
    axes = page.chart(
        left, f"a  Flagged by the {'published' if published else 'default'} test", "", "Share of each map (%)"
    )
    axes.plot([0, 1], shares, color=RULE, linewidth=0.6, zorder=1)
    for k, colour in enumerate((BEFORE, AFTER)):
        axes.plot(
            np.full(shares.shape[1], k),
            shares[k],
            "o",
            color=colour,
            markersize=2.6,
            markeredgewidth=0,
            alpha=0.8,
            clip_on=False,
        )
        axes.plot([k - 0.14, k + 0.14], [known_mean(shares[k])] * 2, color=INK, linewidth=1)
    axes.set(
        xticks=[0, 1],
        xticklabels=list(stages),
        xlim=(-0.45, 1.45),
        ylim=(0, 1.08 * np.fmax.reduce(shares, None, initial=1)),
    )

    changes = [np.concatenate([result.change for result in stage]) for stage in results]
    changes = [some[np.isfinite(some)] for some in changes]
    edges = np.linspace(*symmetric_range(np.concatenate(changes)), 82)
    axes = page.chart(
        right,
        "b  Change at every landmark",
        str(replace(about, label=f"Change in {about.label}")),
        "Landmarks (%)",
    )
    for name, some, colour in zip(stages, changes, (BEFORE, AFTER), strict=True):
        counts = 100 * np.histogram(some, edges)[0] / max(len(some), 1)
        axes.stairs(
            counts,
            edges,
            color=colour,
            linewidth=0.9,
            label=f"{name}\nSD {some.std() if len(some) else np.nan:.3f} {about.unit}",
        )
        axes.stairs(counts, edges, color=colour, fill=True, alpha=0.12)
    _legend(page, axes, "upper left")
    draw_key(page, (), "In a, each line is one subject and side, and the bars are means")


def convergence(page: Page, request: Request) -> None:
    """After Fig. 12, with the spectrum that the description length is made from."""
    mapped, found = request.mapped, request.mapped.correspondence
    page.heading("Convergence of the optimiser", found.reason)
    runs = [
        (name[:40].lstrip("_"), history, EARLIER_RUNS[k % len(EARLIER_RUNS)])
        for k, (name, history) in enumerate(request.runs)
    ]
    runs.append((str(mapped.settings.method), found.history, AFTER))
    cells = chart_cells(page, 3)
    for column, (title, across) in enumerate((("a  By iteration", "Iteration"), ("b  By time", "Time (s)"))):
        axes = page.chart(cells[column], title, across, "Description length")
        for name, history, colour in runs:
            axes.plot(history[:, column], history[:, 2], color=colour, linewidth=1.1, label=name)
        axes.set_xlim(left=0)
        if column == 0:
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
            _legend(page, axes, "upper right")
    axes = page.chart(cells[2], "c  Spectrum", "Mode", "Eigenvalue (log10)")
    cut = mapped.layout.eigenvalue_cut
    values = found.eigenvalues[found.eigenvalues > 1e-4 * cut]
    axes.plot(np.arange(len(values)) + 1, np.log10(values), "o-", color=AFTER, linewidth=0.7, markersize=2)
    axes.axhline(np.log10(cut), color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)), label="λcut")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    _legend(page, axes, "upper right")


def quality(page: Page, request: Request) -> None:
    """After Fig. 13, with specificity."""
    page.heading("Quality of the shape model", "Lower is better. Bands are one standard error either way.")
    coupled = request.mapped.kind.coupled_surfaces and np.isfinite(request.mapped.maps.inner).any()
    models = {
        name: model_quality(
            np.hstack([stage.maps.shapes, stage.maps.inner]) if coupled else stage.maps.shapes,
            people=[key.subject for key in stage.keys],
        )
        for name, stage in request.stages.items()
    }
    curves = {
        "generalisation": "Error for a new person",
        "compactness": "Cumulative variance",
        "specificity": "Error of random shapes",
    }
    for letter, cell, (curve, label) in zip("abc", chart_cells(page, 3), curves.items(), strict=True):
        axes = page.chart(cell, f"{letter}  {curve.capitalize()}", "Number of modes", f"{label} (mm²)")
        for (name, model), colour in zip(models.items(), (BEFORE, AFTER), strict=False):
            values, se = getattr(model, curve), getattr(model, f"{curve}_se")
            modes = np.arange(len(values)) + 1
            axes.fill_between(modes, values - se, values + se, color=colour, alpha=0.15, linewidth=0)
            axes.plot(modes, values, "o-", color=colour, linewidth=0.9, markersize=1.6, label=name)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        if letter == "a":
            _legend(page, axes)
    draw_key(page, (), "Both surfaces of the layer are scored" * bool(coupled))
