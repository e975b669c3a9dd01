"""The one-page report on one subject."""

import re

import numpy as np
import pandas as pd

from carotidmap.core.arrays import extreme, known_mean
from carotidmap.core.text import sentence, true_minus
from carotidmap.figures.geometry.sections import section
from carotidmap.figures.methods import DISCLAIMER, methods
from carotidmap.figures.pages.grid import draw_scale_bar
from carotidmap.figures.pages.maps import AFTER, BEFORE, about_artery, subject_maps
from carotidmap.figures.pages.page import SMALL, Box, Page
from carotidmap.figures.request import Request
from carotidmap.figures.saving import INK, RULE
from carotidmap.figures.subject_panels import subject_panels
from carotidmap.findings.biomarkers import WHOLE, Extent, biomarker_names, standard_regions
from carotidmap.findings.quantities import quantity

MOST_NOTICES = 5


def subject_page(page: Page, request: Request) -> None:
    mapped, view = request.mapped, request.subject_view
    panels = subject_panels(mapped, view)
    lead = panels[0] if panels[2].empty else panels[2]
    scans = list(dict.fromkeys(panel.scan for panel in panels if panel.scan is not None))
    page.paragraph(str(view.artery), 2.1, INK, bold=True, most=1)
    page.paragraph(" · ".join(filter(None, [page.remark, about_artery(mapped, view.artery)])), 1, most=2)
    _rule(page)
    peak = extreme(lead.values)
    if peak is not None:
        what, value = "value" if panels[2].empty else "change", lead.readout(peak)
        page.paragraph(f"Largest {what}: {value} ({mapped.template.describe(peak)})", 1.1, INK, bold=True)
    if lead.significant is not None:
        area = known_mean(mapped.maps.areas[scans])[lead.significant].sum()
        page.paragraph(
            f"{lead.significance}: {f'{area:.1f} mm²' if lead.significant.any() else 'nowhere'}", 1.1, INK
        )
    page.row(0.9)
    subject_maps(page, request)
    _rule(page)
    row = page.row(14.5)
    _biomarkers(page, row.inset(right=0.42 * row.width), request, scans)
    if peak is not None:
        _section(page, row.inset(0.64 * row.width), request, scans, peak)
    _rule(page)
    _block(page, "Methods", [methods(mapped)], 8)
    notices = _notices(request)
    more = len(notices) - MOST_NOTICES
    _block(
        page,
        "Notices",
        [*notices[:MOST_NOTICES], *[f"{more} more are in the study's report."] * (more > 0)],
        2,
    )
    page.paragraph(DISCLAIMER, SMALL, INK, bold=True)


def _notices(request: Request) -> list[str]:
    """This subject's own, then the study's that name nobody: the page may be handed to one patient."""
    mapped, artery = request.mapped, request.subject_view.artery
    own = (
        f"{artery}:",
        *(f"{key}{end}" for key in mapped.study.records if key.artery == artery for end in (":", " was")),
    )
    subjects = {key.subject for key in mapped.study.records} - {artery.subject}
    others = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, subjects)) or '(?!)'})(?!\w)")
    general = [
        text for text in (*mapped.study.manifest.notices, *mapped.layout.notices) if not others.search(text)
    ]
    return [*(text for text in mapped.notices if text.startswith(own)), *general]


def _rule(page: Page) -> None:
    row = page.row(1.7)
    page.lines([[(row.left, row.top + row.height / 2), (row.right, row.top + row.height / 2)]], RULE, 0.6)


def _block(page: Page, title: str, paragraphs: list[str], most: int) -> None:
    if paragraphs:
        page.paragraph(title, 1, INK, bold=True)
        for text in paragraphs:
            page.paragraph(text, most=most)
        page.row(0.6)


def _biomarkers(page: Page, box: Box, request: Request, scans: list[int]) -> None:
    mapped, em = request.mapped, page.em
    extent, whole = Extent(mapped, request.subject_view.artery), {WHOLE: standard_regions(mapped)[WHOLE]}
    values = pd.DataFrame([next(extent.rows(scan, whole)) for scan in scans])[
        [*biomarker_names(mapped), "area"]
    ].dropna(axis=1, how="all")
    headings = [sentence(mapped.keys[scan].visit) or "Value" for scan in scans]
    if len(scans) > 1:
        values.loc[len(values)], headings = values.iloc[-1] - values.iloc[0], [*headings, "Change"]
    rights, y = box.right - 0.17 * box.width * np.arange(len(headings))[::-1], box.top + 0.6 * em
    page.text(box.left, y, "Where all visits reach" if len(scans) > 1 else "Whole map", bold=True)
    for x, heading in zip(rights, headings, strict=True):
        page.text(x, y, heading, bold=True, ha="right", room=0.16 * box.width)
    for name, cells in values.items():
        y, about = y + 1.48 * em, quantity(mapped, str(name))
        page.lines([[(box.left, y - 0.74 * em), (box.right, y - 0.74 * em)]], RULE, 0.3)
        page.text(box.left, y, str(about), room=rights[0] - box.left - 4 * em)
        for x, cell in zip(rights, cells.tolist(), strict=True):
            page.text(x, y, true_minus(about.format(cell)), ha="right")


def _section(page: Page, box: Box, request: Request, scans: list[int], landmark: int) -> None:
    found, em = section(request.mapped, request.subject_view.artery, landmark), page.em
    cuts = [cut for cut in found.cuts if cut.scan in scans]
    page.text(
        box.left,
        box.top + 0.6 * em,
        f"Cross-section at the largest {'change' if scans[1:] else 'value'}",
        bold=True,
        room=box.width,
    )
    points = np.concatenate(
        [part.reshape(-1, 2) for cut in cuts for part in (cut.outer, cut.inner, cut.mark)]
    )
    low, high = np.nanmin(points, 0) - 0.2, np.nanmax(points, 0) + 0.2
    extent = (low[0], high[0], low[1], high[1])
    frame = box.inset(top=2 * em, bottom=2 * em).fitted((high - low)[1] / (high - low)[0])
    x = box.right
    for cut, colour in reversed(list(zip(cuts, (BEFORE, AFTER), strict=False))):
        page.lines(frame.place(np.concatenate([cut.outer, cut.inner]), extent), colour, 0.8)
        page.lines(frame.place(cut.mark[None], extent), colour, 1.6)
        page.text(
            x,
            box.bottom - 0.8 * em,
            sentence(cut.visit),
            SMALL,
            ha="right",
            color=colour,
            room=0.33 * box.width,
        )
        x -= min(page.measure(sentence(cut.visit), SMALL), 0.33 * box.width) + em
    draw_scale_bar(page, frame._replace(top=box.bottom - frame.height), extent, box.left)
