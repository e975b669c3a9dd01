"""Every subject's map on one page."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.drawing.marks import MUTED
from carotidmap.figures.pages.grid import draw_flat, flat_aspect
from carotidmap.figures.pages.legends import BAR_ROW, draw_bar, draw_key
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.panels import Panel, SubjectView
from carotidmap.figures.request import Request
from carotidmap.figures.subject_panels import subject_panels, visit_panel
from carotidmap.findings.contrasts import arm_of, arms


def sheet_panels(request: Request) -> dict[Artery, Panel]:
    """Each artery's map of the group's outcome, all on one scale, arm by arm."""
    mapped, contrast, look = request.mapped, request.result.contrast, request.view.look
    arm, order, panels = arm_of(mapped), (*arms(mapped), ""), {}
    for artery in sorted(mapped.study.arteries, key=lambda artery: order.index(arm.get(artery.subject, ""))):
        visits = (contrast.visits[0], contrast.visits[-1]) if contrast.visits else None
        if contrast.outcome == "value":
            panels[artery] = visit_panel(mapped, artery, contrast.visits[0], look)
        else:
            panels[artery] = subject_panels(
                mapped,
                SubjectView(
                    artery,
                    visits,
                    contrast.outcome == "rate",
                    shown=("value", "value", "measured"),
                    look=look,
                ),
            )[2]
    first, values = next(iter(panels.values())), np.stack([panel.values for panel in panels.values()])
    scale = (look.signed if first.scale.diverging else look.rising)(first.scale.key, values)
    return {artery: replace(panel, scale=scale) for artery, panel in panels.items()}


def sheet(page: Page, request: Request) -> None:
    mapped, panels, em = request.mapped, sheet_panels(request), page.em
    arm, aspect = arm_of(mapped), flat_aspect(mapped.template)
    groups = [(name, list(run)) for name, run in groupby(panels, lambda artery: arm.get(artery.subject, ""))]
    numbers = {name: k for k, name in enumerate(dict.fromkeys(artery.subject for artery in panels), 1)}
    most = max(len(run) for _, run in groups)
    columns = min(
        max(round(page.inner / em / 11), int(np.ceil(np.sqrt(len(panels) * (aspect + 0.35))))), max(most, 3)
    )
    columns = max(-(-most // -(-most // columns)), min(columns, 3))  # no more than fill the rows evenly
    size = min(SMALL, page.inner / columns / em / 5.5)
    gap, first = 0.9 * size * em, next(iter(panels.values()))
    width = page.row().split(columns, gap)[0].width
    described = replace(request.result.contrast, arms=(), covariate="", adjust=()).describe(mapped)
    page.heading(
        sentence(described.removeprefix("Mean ")) if mapped.settings.measure else first.quantity.label
    )
    for name, run in groups:
        if len(groups) > 1:
            page.paragraph(f"{sentence(name) or 'No arm'} ({len(run)})", 1, MUTED, bold=True, most=1)
        for start in range(0, len(run), columns):
            row = page.row(2.3 * size, width * aspect, grows=False)
            for cell, artery in zip(row.split(columns, gap), run[start : start + columns], strict=False):
                box = cell.inset(top=1.5 * size * em, bottom=0.8 * size * em).fitted(aspect)
                draw_flat(page, box, mapped.template, panels[artery])
                page.text(
                    box.centre,
                    box.top - 0.75 * size * em,
                    f"{numbers[artery.subject]} {artery.side}".strip()
                    if request.choices.numbered
                    else str(artery),
                    size,
                    align="center",
                    room=cell.width + gap / 2,
                )
    page.row(0.4)
    marked = next((panel for panel in panels.values() if panel.significant is not None), first)
    draw_bar(page, page.row(BAR_ROW), marked, *panels.values())
    draw_key(
        page,
        list(panels.values()),
        "" if request.result.contrast.outcome == "value" else "The maps are as measured, noise included",
    )
