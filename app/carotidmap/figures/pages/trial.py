"""Figures of a trial's numbers: endpoints and agreement."""

from dataclasses import replace

import numpy as np
import pandas as pd

from carotidmap.core.text import sentence, true_minus
from carotidmap.figures.choices import FigureChoices
from carotidmap.figures.drawing.marks import MUTED, Box
from carotidmap.figures.forest import Forest
from carotidmap.figures.graphs import bland_altman
from carotidmap.figures.pages.graph import colour_of, draw_graphs, draw_x_axis, number
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.request import Request
from carotidmap.findings.agreement import reader_pairs, rescan_pairs
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import WHOLE
from carotidmap.findings.endpoints import endpoints, with_roles
from carotidmap.findings.plan import EXPLORATORY, Endpoint, Plan
from carotidmap.findings.quantities import measure, quantity
from carotidmap.findings.wording import model_note, multiplicity_note

INTERVAL = "Effect (95 % CI)"
SLIGHTLY_SMALLER = 0.88
"""An endpoint's name that would have to shrink further takes two lines."""
AGREEING = ("wall_volume", "mean_value", "max_value", "lumen_volume")
"""The biomarkers of a Bland-Altman figure: the first three that the study has."""


def chosen_endpoints(choices: FigureChoices) -> tuple[Endpoint, ...]:
    """They are spelt as in a plan."""
    return Plan(secondary=tuple(map(Endpoint, choices.endpoints))).secondary


def all_endpoints(request: Request) -> pd.DataFrame:
    """The endpoints of the requested contrast that are planned or have an interval."""
    mapped, contrast = request.mapped, request.result.contrast
    findings = mapped.findings if isinstance(mapped, Analysis) else None
    if findings and findings.group.contrast == contrast:
        table = findings.endpoints
    else:
        plan = mapped.plan if isinstance(mapped, Analysis) else Plan()
        table = endpoints(
            mapped, plan.with_contrast(contrast), findings.endpoint_values if findings else None
        )
    table = with_roles(table)
    return table[(table["lower"].notna() & (table["sd"] > 0)) | (table["role"] != EXPLORATORY)]


def endpoint_rows(request: Request) -> pd.DataFrame:
    """Those that were chosen, in that order; or else all."""
    table = all_endpoints(request)
    if not request.choices.endpoints:
        return table
    places = {name.casefold(): k for k, name in enumerate(endpoint_names(table))}
    wanted = (str(each).casefold() for each in chosen_endpoints(request.choices))
    return table.iloc[[places[name] for name in wanted if name in places]]


def endpoint_names(table: pd.DataFrame) -> list[str]:
    """As `FigureChoices.endpoints` has them."""
    return [str(Endpoint(*row)) for row in zip(table["biomarker"], table["region"], strict=True)]


def forest(page: Page, request: Request) -> None:
    """Each endpoint's effect and interval, in words and on one axis."""
    mapped, table, em = request.mapped, endpoint_rows(request), page.em
    title = request.result.description.replace(f" in {measure(mapped).label}", "", 1)
    page.heading(title.replace(f"Mean {measure(mapped).label}", "Values", 1))
    plot, top = Forest.of(mapped, request.result.contrast, table), page.row(1.7)
    sections, names = _row_names(request, table)
    texts = [_interval(*row) for row in table[["effect", "lower", "upper"]].to_numpy(float)]
    room = min(max(page.measure(name, SMALL) for name in names) + em, 0.37 * page.inner)
    numbers = min(max(page.measure(text, SMALL) for text in [*texts, INTERVAL + " "]), 0.3 * page.inner)
    axis = top.inset(room + 0.7 * em, right=numbers + 5.2 * em)
    page.text(axis.right + em, top.top + 0.6 * em, INTERVAL, SMALL, bold=True, room=numbers + em)
    page.text(top.right, top.top + 0.6 * em, "p", SMALL, bold=True, align="right")
    page.lines([[(top.left, top.bottom - 0.2 * em), (top.right, top.bottom - 0.2 * em)]], width=0.4)
    for k, (row, name, text) in enumerate(zip(table.itertuples(), names, texts, strict=True)):
        if sections[k] and (k == 0 or sections[k] != sections[k - 1]):
            y = page.row(1.2, 0.5 * em).bottom - 0.7 * em
            page.text(top.left, y, sections[k], SMALL, bold=True, room=room)
        first, *rest = page.wrap(name, (room - 0.3 * em) / SLIGHTLY_SMALLER, SMALL)
        y = page.row(1.95 if rest else 0.95, 0.35 * em).middle
        for line, drop in ((first, -0.5 if rest else 0), (" ".join(rest), 0.5)):
            page.text(top.left + 0.7 * em, y + drop * em, line, SMALL, room=room - 0.3 * em)
        _draw_interval(page, plot, k, axis, y)
        page.text(axis.right + em, y, text, SMALL, room=numbers)
        page.text(
            top.right, y, quantity(mapped, "p").format(np.fmax(row.p, row.corrected_p)), SMALL, align="right"
        )
    foot, zero = page.row(3.7).top + 0.4 * em, axis.left + axis.width * plot.position(0)
    page.lines([[(zero, top.bottom), (zero, foot)]], MUTED, 0.4)
    ticks = [(tick, number(tick)) for tick in plot.ticks(int(axis.width / em / 3))]
    draw_x_axis(page, axis._replace(top=foot, height=0), plot.limits, ticks)
    page.text(axis.centre, foot + 2.4 * em, plot.label, SMALL, align="center")
    every = all_endpoints(request)
    page.footnote(
        "Coloured intervals leave out zero",
        model_note(request.result.contrast, table),
        multiplicity_note(every),
        f"{len(table)} of {len(every)} endpoints are shown" if len(table) < len(every) else "",
    )


def _row_names(request: Request, table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Each row's section and name. Planned endpoints go under their role, the others under their region."""
    sections, names = [], []
    planned, whole = (table["role"] != EXPLORATORY).any(), (table["region"] == WHOLE).all()
    for role, region, biomarker in table[["role", "region", "biomarker"]].to_numpy(str):
        about, place = quantity(request.mapped, biomarker), "whole map" if region == WHOLE else region
        if role != EXPLORATORY:
            sections.append(sentence(role))
            about = about if region == WHOLE else replace(about, label=f"{about.label}, {region}")
        elif planned:
            sections.append("Exploratory" if whole else f"Exploratory: {place}")
        else:
            sections.append("" if whole else sentence(place))
        names.append(str(about))
    return sections, names


def _draw_interval(page: Page, plot: Forest, row: int, axis: Box, y: float) -> None:
    colour, barb = colour_of(0 if plot.excludes_zero(row) else "muted"), 0.3 * page.em
    lower, effect, upper = axis.left + axis.width * plot.position(plot.intervals[row])
    page.lines([[(lower, y), (upper, y)]], colour, 0.9)
    page.dots((effect, y), colour, 3.4)
    for end in plot.arrows(row):
        tip, back = (upper, upper - barb) if end else (lower, lower + barb)
        page.lines([[(back, y - barb), (tip, y), (back, y + barb)]], colour, 0.9)


def _interval(effect: float, lower: float, upper: float) -> str:
    """To two figures of the interval's width."""
    if np.isnan(lower):
        return "No result"
    digits = int(np.clip(1 - np.floor(np.log10(max(upper - lower, 1e-9))), 0, 6))
    return true_minus(f"{effect:z.{digits}f} ({lower:z.{digits}f} to {upper:z.{digits}f})")


def agreement(page: Page, request: Request) -> None:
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
        graphs = []
        for name in names:
            first, second = some.loc[some["biomarker"] == name, ["first", "second"]].to_numpy(float).T
            graphs.append(bland_altman(quantity(mapped, name), first, second))
        if graphs:
            draw_graphs(page, graphs)
    rescans = pairs["comparison"].str.startswith("Visits").any()
    page.footnote(
        "Agreement between visits is that of rescanning only if nothing truly changed" if rescans else ""
    )
