"""Figures that are made of curves, points and histograms."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from carotidmap.core.arrays import known_mean
from carotidmap.correspondence.quality import model_quality
from carotidmap.figures.grid import draw_key, number
from carotidmap.figures.maps import AFTER, BEFORE
from carotidmap.figures.page import POINT, SMALL, Box, Page
from carotidmap.figures.request import Request
from carotidmap.figures.saving import INK, MUTED, RULE
from carotidmap.figures.scales import symmetric_range
from carotidmap.statistics.reliability import agreement
from carotidmap.study.agreement import reader_pairs, rescan_pairs
from carotidmap.study.analysis import Analysis
from carotidmap.study.biomarkers import WHOLE
from carotidmap.study.change import SubjectChange, subject_change
from carotidmap.study.quantities import measure, quantity
from carotidmap.study.trial import endpoints

EARLIER_RUNS = ("#7a828c", "#2a9d8f", "#8e5ea2", "#b08a1e")
AGREEING = ("wall_volume", "mean_value", "max_value", "lumen_volume")
"""The biomarkers of a Bland-Altman figure: the first three that the study has."""


def _cells(page: Page, count: int, aspect: float = 0.8) -> list[Box]:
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
    left, right = _cells(page, 2)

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
    cells = _cells(page, 3)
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
    coupled = request.mapped.study.manifest.kind == "layer" and np.isfinite(request.mapped.maps.inner).any()
    models = {
        name: model_quality(
            np.hstack([stage.maps.shapes, stage.maps.inner]) if coupled else stage.maps.shapes
        )
        for name, stage in request.stages.items()
    }
    curves = {
        "generalisation": "Leave-one-out error",
        "compactness": "Cumulative variance",
        "specificity": "Error of random shapes",
    }
    for letter, cell, (curve, label) in zip("abc", _cells(page, 3), curves.items(), strict=True):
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


def endpoint_rows(request: Request) -> pd.DataFrame:
    """The endpoints of the requested contrast that have an interval."""
    mapped, contrast = request.mapped, request.result.contrast
    findings = mapped.findings if isinstance(mapped, Analysis) else None
    if findings and findings.group.contrast == contrast:
        table = findings.endpoints
    else:
        table = endpoints(mapped, contrast, findings.biomarkers if findings else None)
    return table[table["lower"].notna() & (table["sd"] > 0)]


def forest(page: Page, request: Request) -> None:
    """Each endpoint's interval, in its own standard deviations so that all share one axis."""
    mapped, contrast, table, em = request.mapped, request.result.contrast, endpoint_rows(request), page.em
    compared = len(contrast.arms) == 2 or contrast.covariate
    adjusted = "Adjusted for baseline. " * bool(compared and contrast.outcome != "value")
    title = request.result.description.replace(f" in {measure(mapped).label}", "", 1).replace(
        f"Mean {measure(mapped).label}", "Values", 1
    )
    page.heading(
        title,
        f"{adjusted}Orange intervals leave out zero; p is not corrected for multiple endpoints.",
    )
    scaled = table[["lower", "effect", "upper"]].to_numpy(float) / table[["sd"]].to_numpy(float)
    low, high = min(scaled.min(initial=0), 0) - 0.2, max(scaled.max(initial=0), 0) + 0.2
    top = page.row(1.7)
    names = [str(quantity(mapped, name)) for name in table["biomarker"]]
    texts = [_interval(*row) for row in table[["effect", "lower", "upper"]].to_numpy(float)]
    room = min(max((page.measure(name, SMALL) for name in names), default=0) + em, 0.37 * page.inner)
    numbers = min(max((page.measure(text, SMALL) for text in texts), default=0), 0.3 * page.inner)
    plot = top.inset(room + 0.7 * em, right=numbers + 5.2 * em)
    page.text(plot.right + em, top.top + 0.6 * em, "Effect (95 % CI)", SMALL, bold=True)
    page.text(top.right, top.top + 0.6 * em, "p", SMALL, bold=True, ha="right")
    page.lines([[(top.left, top.bottom - 0.2 * em), (top.right, top.bottom - 0.2 * em)]], width=0.4)

    def x(value: float) -> float:
        return plot.left + plot.width * (value - low) / (high - low)

    region = None
    for row, name, text, (lower, effect, upper) in zip(table.itertuples(), names, texts, scaled, strict=True):
        if row.region != region and table["region"].nunique() > 1:
            region = row.region
            page.text(
                top.left,
                page.row(1.2, 0.5 * em).bottom - 0.7 * em,
                "Whole map" if region == WHOLE else str(region),
                SMALL,
                bold=True,
            )
        line = page.row(0.95, 0.35 * em)
        y, colour = line.top + line.height / 2, AFTER if lower > 0 or upper < 0 else "#6f7883"
        page.text(line.left + 0.7 * em, y, name, SMALL, room=room - 0.3 * em)
        page.lines([[(x(lower), y), (x(upper), y)]], colour, 0.9)
        page.dots((x(effect), y), colour, 3.4)
        page.text(plot.right + em, y, text, SMALL, room=numbers)
        page.text(line.right, y, quantity(mapped, "p").format(row.p), SMALL, ha="right")
    foot = page.row(3.7).top + 0.4 * em
    ticks = [
        t
        for t in MaxNLocator(max(int(plot.width / em / 4), 2), steps=[1, 2, 5, 10]).tick_values(low, high)
        if low <= t <= high
    ]
    page.lines([[(x(0), top.bottom), (x(0), foot)]], MUTED, 0.4, zorder=1)
    page.lines(
        [[(plot.left, foot), (plot.right, foot)], *([(x(t), foot), (x(t), foot + 0.3 * em)] for t in ticks)],
        width=0.4,
    )
    for tick in ticks:
        page.text(x(tick), foot + em, number(tick), SMALL, ha="center")
    page.text(
        plot.centre, foot + 2.4 * em, "Effect, in standard deviations between people", SMALL, ha="center"
    )


def _interval(effect: float, lower: float, upper: float) -> str:
    """To two figures of the interval's width."""
    digits = int(np.clip(1 - np.floor(np.log10(max(upper - lower, 1e-9))), 0, 6))
    return f"{effect:z.{digits}f} ({lower:z.{digits}f} to {upper:z.{digits}f})".replace("-", "−")


def bland_altman(page: Page, request: Request) -> None:
    """Whole-map biomarkers between visits, and between up to three pairs of readers."""
    mapped = request.mapped
    table = mapped.findings.biomarkers if isinstance(mapped, Analysis) else None
    pairs = pd.concat([rescan_pairs(mapped, table), reader_pairs(mapped)])
    pairs = pairs[pairs["region"] == WHOLE]
    page.heading(
        "Agreement (Bland-Altman)", "Second minus first, with the bias and the 95 % limits of agreement"
    )
    names = [name for name in AGREEING if (pairs["biomarker"] == name).any()][:3]
    for comparison, some in list(pairs.groupby("comparison", sort=False))[:4]:
        page.paragraph(str(comparison), 1, MUTED, bold=True, most=1)
        page.row(0.4)
        for cell, name in zip(_cells(page, len(names) or 1), names, strict=False):
            first, second = some.loc[some["biomarker"] == name, ["first", "second"]].to_numpy(float).T
            about = quantity(mapped, name)
            across, up = (str(replace(about, label=label)) for label in ("Mean of the two", "Difference"))
            found = agreement(first, second) if len(first) > 1 else None
            scores = f"  ·  ICC {found.icc:.2f}" if found and np.isfinite(found.icc) else ""
            axes = page.chart(cell, about.label + scores, across, up)
            axes.plot(
                (first + second) / 2,
                second - first,
                "o",
                color=BEFORE,
                markersize=2.8,
                markeredgewidth=0,
                alpha=0.8,
            )
            if found:
                axes.axhline(found.bias, color=INK, linewidth=0.7)
                for limit in (found.lower_limit, found.upper_limit):
                    axes.axhline(limit, color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)))
            axes.margins(0.08, 0.14)
    if pairs["comparison"].str.startswith("Visits").any():
        draw_key(page, (), "Agreement between visits is that of rescanning only if nothing truly changed")
