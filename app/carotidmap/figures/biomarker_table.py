"""One artery's biomarkers at each visit, and their change. The window and the patient's page both show it."""

import numpy as np

from carotidmap.core.text import printed_difference, sentence, true_minus
from carotidmap.figures.image_view import side_by_side
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.artery_result import Interval
from carotidmap.findings.biomarkers import WHOLE, Extent, biomarker_names, standard_regions
from carotidmap.findings.quantities import quantity

LONGEST_VISIT = 16
"""Characters of a visit's name above a column."""
VOLUME_CHANGE = ["wall_volume_change", "wall_volume_change_lower", "wall_volume_change_upper"]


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


def biomarker_table(request: Request) -> tuple[list[list[str]], str]:
    """The table as text under its headings, and the intervals of its changes in words."""
    mapped, result = request.mapped, request.change
    scans = side_by_side(result.scans or mapped.study.arteries[request.subject_view.artery])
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
