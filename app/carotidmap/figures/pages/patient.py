"""The one-page report on one artery: the verdict, then plaques, maps, numbers and cross-sections."""

from dataclasses import replace
from datetime import date

import numpy as np

from carotidmap.core.manifest import SIMULATED
from carotidmap.core.text import counted, printed_difference, sentence, true_minus
from carotidmap.figures.drawing.marks import INK, MUTED, RULE, Box
from carotidmap.figures.image_view import side_by_side
from carotidmap.figures.methods import DISCLAIMER, patient_methods
from carotidmap.figures.pages.images import draw_pair
from carotidmap.figures.pages.maps import about_artery, subject_maps
from carotidmap.figures.pages.page import SMALL, SQUEEZE, Page
from carotidmap.figures.pages.table import ROW, draw_table, table_width
from carotidmap.figures.privacy import own_notices, without_others
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.artery_result import Interval
from carotidmap.findings.biomarkers import WHOLE, Extent, biomarker_names, standard_regions
from carotidmap.findings.quantities import quantity

MOST_NOTICES, MOST_PLAQUES = 5, 4
"""What the page has room for."""
SECTION_ROWS = 11.5
"""The least height of the cross-section, in rows of the table beside it."""
TABLE_SIZE = 0.94
LONGEST_VISIT = 16
"""Characters of a visit's name above a column."""
VOLUME_CHANGE = ["wall_volume_change", "wall_volume_change_lower", "wall_volume_change_upper"]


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
    rows, intervals = _biomarkers(request, list(side_by_side(scans)))
    row = page.row(ROW * max(len(rows) + 2, SECTION_ROWS))
    _draw_biomarkers(page, row.inset(right=0.43 * row.width), rows, intervals)
    draw_pair(page, row.inset(0.595 * row.width), request, list(dict.fromkeys([scans[0], scans[-1]])))
    _rule(page)
    said = (SIMULATED, f"{artery}: withheld")
    notices = [text for text in own_notices(mapped, artery) if not text.startswith(said)]
    if (more := len(notices) - MOST_NOTICES) > 0:
        notices[MOST_NOTICES:] = [f"The study's report has {counted(more, 'more notice')}."]
    _block(page, "Notices", notices, 2)
    _block(page, "Methods", [patient_methods(mapped, artery, tested=len(result.scans) > 1)], 8)
    page.paragraph(f"This is a research result, not a diagnosis. {DISCLAIMER}", SMALL, INK, bold=True)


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
    side = f"{sentence(artery.side)} side" if artery.side else "Side not given"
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
    details = []
    if result.verdict in ("thickened", "thinned", "mixed") and np.isfinite(result.smallest_detectable):
        limit = f"{result.smallest_detectable:.2g} {result.unit}".strip()
        details.append(f"Elsewhere, a focal change under {limit} could have been missed.")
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


def signed_difference(first: float, last: float, digits: int) -> str:
    difference = printed_difference(first, last, digits)
    if np.isnan(difference):
        return "–"
    return true_minus(f"{difference:+.{digits}f}") if difference else f"{0:.{digits}f}"


def _shortened(name: str) -> str:
    """Both ends of a long name, since visits often differ only in their last word."""
    return (
        name
        if len(name) <= LONGEST_VISIT
        else f"{name[: LONGEST_VISIT // 2]}…{name[1 - LONGEST_VISIT // 2 :]}"
    )


def _intervals(request: Request) -> dict[str, Interval]:
    """Of the biomarkers that have one, if the page shows the change that the study's tables do."""
    mapped, view = request.mapped, request.subject_view
    whole = request.change.scans == mapped.study.arteries[view.artery]
    if not whole or view.per_year or view.measure not in (None, mapped.settings.measure):
        return {}
    found = {"mean_value": request.change.mean_change}
    if isinstance(mapped, Analysis) and set(VOLUME_CHANGE) <= set(table := mapped.findings.subjects):
        own = table[(table["subject"] == view.artery.subject) & (table["side"] == view.artery.side)]
        found["wall_volume"] = Interval(*own[VOLUME_CHANGE].to_numpy(float)[0])
    return found


def _draw_biomarkers(page: Page, box: Box, rows: list[list[str]], intervals: str) -> None:
    """Visits between the first and the last are left out where there is no room for them."""
    while len(rows[0]) > 4 and SQUEEZE * table_width(page, rows, TABLE_SIZE) > box.width:
        rows = [[*row[:2], *row[3:]] for row in rows]
    draw_table(page, box, rows, TABLE_SIZE)
    for k, line in enumerate(page.wrap(intervals, box.width, SMALL)[:2]):
        page.text(box.left, box.top + (ROW * len(rows) + 0.8 + 1.2 * k) * page.em, line, SMALL, colour=MUTED)


def _biomarkers(request: Request, scans: list[int]) -> tuple[list[list[str]], str]:
    """The table, and the intervals of its changes in words."""
    mapped, result = request.mapped, request.change
    extent, whole = Extent(mapped, request.subject_view.artery), {WHOLE: standard_regions(mapped)[WHOLE]}
    visits = [next(extent.rows(scan, whole)) for scan in scans]
    followed = len(result.scans) > 1
    intervals, said = _intervals(request), []
    rows = [["Where all visits reach" if scans[1:] else "Whole map"]]
    rows[0] += [_shortened(sentence(mapped.keys[scan].visit)) or "Value" for scan in scans]
    if followed:
        rows[0].append("Change")
    for name in (*biomarker_names(mapped), "area"):
        values, about = [float(visit[name]) for visit in visits], quantity(mapped, name)
        if np.isnan(values).all():
            continue
        label = f"Area measured ({about.unit})" if name == "area" else str(about)
        rows.append([label, *(true_minus(about.format(value)) for value in values)])
        if followed:
            digits, interval = about.digits or 0, intervals.get(name, Interval())
            change = signed_difference(values[0], values[-1], digits)
            if np.isfinite(interval.lower):
                lower, upper = (
                    values[-1] - values[0] - interval.value + np.array([interval.lower, interval.upper])
                )
                said.append(f"{about.label} " + true_minus(f"{lower:+z.{digits}f} to {upper:+z.{digits}f}"))
            rows[-1].append(change)
    return rows, f"95 % intervals: {'; '.join(said)}." if said else ""
