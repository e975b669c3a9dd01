"""The one-page report on one artery: the verdict, then plaques, maps, numbers and cross-sections."""

from dataclasses import replace
from datetime import date

import numpy as np

from carotidmap.core.manifest import SIMULATED
from carotidmap.core.text import counted, sentence
from carotidmap.figures.biomarker_table import biomarker_table
from carotidmap.figures.drawing.marks import INK, MUTED, RULE, Box
from carotidmap.figures.methods import DISCLAIMER, patient_methods
from carotidmap.figures.pages.images import draw_pair
from carotidmap.figures.pages.maps import about_artery, subject_maps
from carotidmap.figures.pages.page import SMALL, SQUEEZE, Page
from carotidmap.figures.pages.table import ROW, draw_table, table_width
from carotidmap.figures.privacy import own_notices, without_others
from carotidmap.figures.request import Request
from carotidmap.findings.verdict import missed_elsewhere

MOST_NOTICES, MOST_PLAQUES = 5, 4
"""What the page has room for."""
SECTION_ROWS = 11.5
"""The least height of the cross-section, in rows of the table beside it."""
TABLE_SIZE = 0.94


def subject_page(page: Page, request: Request) -> None:
    mapped, artery, result = request.mapped, request.subject_view.artery, request.change
    scans = result.scans or mapped.study.arteries[artery]
    _heading(page, request)
    _verdict(page, request)
    _plaques(page, request)
    _rule(page)
    numbers = tuple((plaque.landmark, str(k)) for k, plaque in enumerate(result.plaques[:MOST_PLAQUES], 1))
    first, last, change = request.subject_panels
    if result.verdict == "withheld":  # the verdict has said why
        change = replace(change, caption="")
    subject_maps(page, request, [replace(first, labels=numbers), last, change])
    _rule(page)
    rows, intervals = biomarker_table(request)
    row = page.row(ROW * max(len(rows) + 2, SECTION_ROWS))
    _draw_biomarkers(page, row.inset(right=0.43 * row.width), rows, intervals)
    draw_pair(page, row.inset(0.595 * row.width), request, list(dict.fromkeys([scans[0], scans[-1]])))
    _rule(page)
    said = (SIMULATED, f"{artery}: withheld")
    notices = [_by_visit(request, text) for text in own_notices(mapped, artery) if not text.startswith(said)]
    if (more := len(notices) - MOST_NOTICES) > 0:
        notices[MOST_NOTICES:] = [f"The study's report has {counted(more, 'more notice')}."]
    _block(page, "Notices", notices, 2)
    methods = patient_methods(mapped, artery, tested=len(result.scans) > 1)
    _block(page, "Methods", [f"{methods} {page.spelt_out()}".rstrip(". ") + "."], 8)
    page.paragraph(f"This is a research result, not a diagnosis. {DISCLAIMER}", SMALL, INK, bold=True)


def _by_visit(request: Request, notice: str) -> str:
    """The page is of one artery, so its visit alone can name a scan."""
    for scan in request.mapped.study.arteries[request.subject_view.artery]:
        key = request.mapped.keys[scan]
        if key.visit and notice.startswith(f"{key}: "):
            return sentence(key.visit) + notice.removeprefix(str(key))
    return notice


def _rule(page: Page) -> None:
    row = page.row(1.4)
    page.lines([[(row.left, row.middle), (row.right, row.middle)]], RULE, 0.6)


def _block(page: Page, title: str, paragraphs: list[str], most: int) -> None:
    if paragraphs:
        page.paragraph(title, 1, INK, bold=True)
        for text in paragraphs:
            page.paragraph(text, most=most)
        page.row(0.5)


def _heading(page: Page, request: Request) -> None:
    mapped, artery, row = request.mapped, request.subject_view.artery, page.row(2.6)
    unstated = "Side not given" if mapped.template.is_vessel else ""  # a skull or a heart has none
    side = f"{sentence(artery.side)} side" if artery.side else unstated
    page.text(row.left, row.middle, artery.subject, 1.9, bold=True, room=0.66 * row.width)
    page.text(row.right, row.top + 0.6 * page.em, side, 1.2, bold=True, align="right")
    page.text(
        row.right, row.top + 2 * page.em, f"Report of {date.today()}", SMALL, align="right", colour=MUTED
    )
    page.paragraph(" · ".join(filter(None, [page.remark, about_artery(mapped, artery)])), 1, most=3)
    _rule(page)


def _verdict(page: Page, request: Request) -> None:
    mapped, result = request.mapped, request.change
    artery = request.subject_view.artery
    page.paragraph(without_others(mapped, artery, result.sentence), 1.35, INK, bold=True, most=5)
    details = [missed] if (missed := missed_elsewhere(result)) else []
    if result.verdict not in ("", "withheld") and (
        result.focal or result.diffuse_significant or result.plaques
    ):
        details.append("Ranges in brackets are 95 % intervals.")
    if result.doubts and result.verdict != "withheld":
        doubts = without_others(mapped, artery, "; ".join(result.doubts))
        details.append(f"A reviewer accepted this artery although {doubts}.")
    page.paragraph(" ".join(details), 1, most=3)


def _plaques(page: Page, request: Request) -> None:
    mapped, result = request.mapped, request.change
    threshold, measure = mapped.kind.plaque_thickness, request.subject_view.measure or mapped.settings.measure
    if threshold is None or not result.scans or not mapped.kind.measure(measure or "").has_repeats:
        return
    page.row(0.7)
    definition = f"an area at least {threshold:g} mm thick"
    if not result.plaques:
        page.paragraph(f"No plaque was found ({definition}).", 1, INK)
        return

    def course(values: tuple[float, ...], digits: int) -> str:
        ends = (values[0], values[-1]) if values[1:] else values
        return " → ".join("–" if np.isnan(value) else f"{value:.{digits}f}" for value in ends)

    followed = len(result.scans) > 1
    rows = [["Plaque", "Peak (mm)", "Area (mm²)", "Length (mm)", "Volume (mm³)", "Change (mm)"]]
    for number, plaque in enumerate(result.plaques[:MOST_PLAQUES], 1):
        change = plaque.change.format("", 1, "+") if plaque.status else "–"
        rows.append(
            [
                f"{number}  {plaque.place}",
                course(plaque.peak, 1),
                *(course(values, 0) for values in (plaque.area, plaque.length, plaque.volume)),
                "None found"
                if plaque.status == "no change found"
                else f"New, {change}"
                if plaque.new
                else change,
            ]
        )
    draw_table(page, page.row(ROW * len(rows)), [row if followed else row[:-1] for row in rows], SMALL)
    notes = [f"A plaque is {definition}; its number marks it on the first map. Peaks are lightly smoothed."]
    if followed:
        notes.append("Arrows run from the first visit to the last. Change is estimated where it is largest.")
    if (more := len(result.plaques) - MOST_PLAQUES) > 0:
        notes.append(f"The plaques table has {counted(more, 'thinner one')}.")
    page.row(0.2)
    page.paragraph(" ".join(notes), most=2)


def _draw_biomarkers(page: Page, box: Box, rows: list[list[str]], intervals: str) -> None:
    """Visits between the first and the last are left out where there is no room for them."""
    while len(rows[0]) > 4 and SQUEEZE * table_width(page, rows, TABLE_SIZE) > box.width:
        rows = [[*row[:2], *row[3:]] for row in rows]
    draw_table(page, box, rows, TABLE_SIZE)
    for k, line in enumerate(page.wrap(intervals, box.width, SMALL)[:2]):
        page.text(box.left, box.top + (ROW * len(rows) + 0.8 + 1.2 * k) * page.em, line, SMALL, colour=MUTED)
