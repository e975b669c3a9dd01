"""Figures of a trial's numbers: endpoints and agreement."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from carotidmap.core.text import true_minus
from carotidmap.figures.pages.charts import chart_cells
from carotidmap.figures.pages.grid import draw_key, number
from carotidmap.figures.pages.maps import AFTER, BEFORE
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.request import Request
from carotidmap.figures.saving import INK, MUTED
from carotidmap.findings.agreement import reader_pairs, rescan_pairs
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import WHOLE
from carotidmap.findings.quantities import measure, quantity
from carotidmap.findings.trial import endpoints
from carotidmap.statistics.reliability import agreement

AGREEING = ("wall_volume", "mean_value", "max_value", "lumen_volume")
"""The biomarkers of a Bland-Altman figure: the first three that the study has."""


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
    return true_minus(f"{effect:z.{digits}f} ({lower:z.{digits}f} to {upper:z.{digits}f})")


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
        for cell, name in zip(chart_cells(page, len(names) or 1), names, strict=False):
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
