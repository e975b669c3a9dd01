"""The course of a trial: each arm's mean over the visits, and the flow of people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from carotidmap.core.text import sentence
from carotidmap.figures.drawing.marks import INK, Box
from carotidmap.figures.graphs import Graph, Level, Series
from carotidmap.figures.pages.graph import draw_graphs
from carotidmap.figures.pages.page import LEADING, SMALL, Page
from carotidmap.figures.pages.trial import chosen_endpoints, endpoint_names
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.contrasts import arms
from carotidmap.findings.flow import ANALYSED, ENROLLED, EXCLUDED, MAPPED, SCANNED
from carotidmap.findings.quantities import quantity
from carotidmap.findings.wording import endpoint_name
from carotidmap.study.model import MappedStudy

DODGE = 0.025
"""Of the axis: how far apart the arms are drawn at one visit, so that their intervals can be seen."""
PADDING, ARROW = 0.5, 1.5
"""Ems inside a box of the flow chart, and between two boxes."""
WIDEST_BOX = 26
"""Ems."""
NARROWEST_BOX = 12


def mean_rows(request: Request) -> pd.DataFrame:
    """Of the `visit_means`, those of the first endpoint chosen, else the primary one, else the first."""
    mapped = request.mapped
    if not isinstance(mapped, Analysis) or mapped.findings.visit_means.empty:
        return pd.DataFrame(columns=["visit"])
    table = mapped.findings.visit_means
    names = np.array([name.casefold() for name in endpoint_names(table)])
    wanted = (str(each).casefold() for each in (*chosen_endpoints(request.choices), mapped.plan.primary))
    return table[names == next((name for name in wanted if name in names), names[0])]


def _in_order(mapped: MappedStudy, groups: pd.Series) -> list[str]:
    return [arm for arm in (*arms(mapped), "") if arm in set(groups)]


def _arm_name(arm: str, order: list[str]) -> str:
    return sentence(arm) or ("No arm" if order[1:] else "Everyone")


def _by_arm(mapped: MappedStudy, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each arm's rows of one endpoint's `visit_means`, with a row for every visit."""
    attended = set(table["visit"])
    names = [visit for visit in mapped.study.manifest.visits if visit in attended]
    order = _in_order(mapped, table["group"])
    return {arm: table[table["group"] == arm].set_index("visit").reindex(names) for arm in order}


def mean_graphs(mapped: MappedStudy, table: pd.DataFrame) -> tuple[Graph, Graph]:
    """One endpoint's `visit_means`, and their change. Visits stand at their mean times, or else evenly."""
    by_arm, about = _by_arm(mapped, table), quantity(mapped, table["biomarker"].iloc[0])
    order, names = list(by_arm), list(next(iter(by_arm.values())).index)
    places = table.groupby("visit")["years"].mean()[names].to_numpy(float)
    if not (np.diff(places) > 0).all():
        places = np.arange(len(names), dtype=float)

    def graph(title: str, label: str, columns: list[str], *levels: Level) -> Graph:
        series = []
        for k, (arm, rows) in enumerate(by_arm.items()):
            mean, lower, upper = rows[columns].to_numpy(float).T
            x, seen = places + (k - (len(order) - 1) / 2) * DODGE * np.ptp(places), np.isfinite(mean)
            name = _arm_name(arm, order) if order[1:] else ""
            series.append(Series(x[seen], mean[seen], k, name, dots=True, bars=(lower[seen], upper[seen])))
        ticks = tuple(zip(places, map(sentence, names), strict=True))
        return Graph(title, "Visit", str(replace(about, label=label)), tuple(series), levels, ticks)

    change = graph("Change from baseline", "Change", ["change", "change_lower", "change_upper"], Level(0))
    return graph("Mean at each visit", about.label, ["visit_mean", "lower", "upper"]), change


def visits(page: Page, request: Request) -> None:
    mapped, table = request.mapped, mean_rows(request)
    page.heading(f"{endpoint_name(mapped, *table.iloc[0][['biomarker', 'region']])} over the visits")
    draw_graphs(page, list(mean_graphs(mapped, table)))
    by_arm = _by_arm(mapped, table)
    counts = [", ".join(f"{n:.0f}" for n in rows["people"].fillna(0)) for rows in by_arm.values()]
    if len(by_arm) > 1:
        counts = [f"{arm or 'no arm'} {each}" for arm, each in zip(by_arm, counts, strict=True)]
    page.footnote(
        "Unadjusted means of those who came, sides averaged, with 95 % intervals",
        f"People at each visit: {'; '.join(counts)}",
    )


def flow(page: Page, request: Request) -> None:
    """A column of boxes for each arm, in the manner of a CONSORT diagram."""
    assert isinstance(request.mapped, Analysis)
    table, em = request.mapped.findings.flow, page.em
    order = _in_order(request.mapped, table["group"])
    columns = [_stages(table[table["group"] == arm], _arm_name(arm, order)) for arm in order]
    across = min(len(order), max(int(page.inner / em / NARROWEST_BOX), 1))
    spare = max(page.inner - across * WIDEST_BOX * em, 0) / 2
    page.heading("Flow of people")
    above = None
    if order[1:]:
        enrolled = table.loc[table["stage"] == ENROLLED, "people"].sum()
        (above,) = _boxes(page, [[f"Enrolled (n = {enrolled})"]], (page.inner - NARROWEST_BOX * em) / 2, 1)
    for start in range(0, len(order), across):
        for stage, texts in enumerate(zip(*columns[start : start + across], strict=True)):
            gap = page.row(ARROW if stage or order[1:] else 0)
            for box in _boxes(page, texts, spare, across):
                if stage:
                    _arrow(page, box.centre, gap.top, gap.bottom)
                elif above and not start:
                    page.lines(
                        [
                            [
                                (above.centre, gap.top),
                                (above.centre, gap.top + 0.5 * em),
                                (box.centre, gap.top + 0.5 * em),
                            ]
                        ]
                    )
                    _arrow(page, box.centre, gap.top + 0.5 * em, gap.bottom)
    page.row(0.3)
    page.footnote("Those excluded and those analysed add up to those enrolled")


def _stages(rows: pd.DataFrame, arm: str) -> list[list[str]]:
    """The lines of each of an arm's boxes, its heading first."""

    def count(stage: str) -> int:
        return int(rows.loc[rows["stage"] == stage, "people"].sum())

    def details(stage: str) -> list[str]:
        own = rows[rows["stage"] == stage]
        return [
            f"{sentence(text) or 'Once'} (n = {n})"
            for text, n in zip(own["detail"], own["people"], strict=True)
        ]

    return [
        [f"{arm} (n = {count(ENROLLED)})"],
        ["Scanned", *details(SCANNED)],
        [f"Excluded (n = {count(EXCLUDED)})", *details(EXCLUDED)],
        [f"Analysed (n = {count(ANALYSED)})", f"In the group map (n = {count(MAPPED)})"],
    ]


def _boxes(page: Page, texts: Sequence[list[str]], spare: float, across: int) -> list[Box]:
    """Take a row of equally high boxes, leaving `spare` mm at either side."""
    em = page.em

    def cells(row: Box) -> list[Box]:
        return row.inset(spare, right=spare).split(across, ARROW * em)[: len(texts)]

    room = cells(page.row())[0].width - 2 * PADDING * em
    wrapped = [
        [
            (line, k == 0)
            for k, text in enumerate(each)
            for line in page.wrap(text, room, SMALL if k else 1, k == 0)
        ]
        for each in texts
    ]
    boxes = cells(page.row(LEADING * max(map(len, wrapped)) + 2 * PADDING))
    for box, lines in zip(boxes, wrapped, strict=True):
        page.frame(box, width=0.5)
        for k, (line, bold) in enumerate(lines):
            y = box.middle + (k - (len(lines) - 1) / 2) * LEADING * em
            page.text(box.centre, y, line, 1 if bold else SMALL, bold=bold, room=room, align="center")
    return boxes


def _arrow(page: Page, x: float, top: float, bottom: float) -> None:
    barb = 0.25 * page.em
    page.lines([[(x, top), (x, bottom - barb)]])
    page.fill([(x - barb, bottom - 2 * barb), (x + barb, bottom - 2 * barb), (x, bottom)], INK)
