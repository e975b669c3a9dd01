"""A reviewer's decisions about a carotid's anatomy: tied to places in its scans, checked and applied."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan, Sector
from carotidmap.core.arrays import Floats, length
from carotidmap.core.manifest import ScanKey
from carotidmap.core.motions import transform
from carotidmap.study.decisions import OF_BRANCHES, Correction, Point

Scans = Mapping[ScanKey, CarotidScan]
"""The visits of one artery."""

FARTHEST_MOVE = 10.0
"""mm from where the bifurcation was found."""
ICA_MARK = 5.0
"""mm above the bifurcation at which the ICA is marked: the branches are well apart there."""
MARK_SEARCH = 25.0
"""mm of each branch in which that mark is looked for."""
SIDE_MARK = 2.0
"""mm toward +x that a sector's mark lies in a scan with no ECA, whose frame other visits may turn."""
IN_VESSEL = 4.0
"""mm from a branch's centre line beyond which a mark is not in it."""
MOVED = "its file has changed, or lies in other coordinates. Withdraw the correction and make it again"


def _centre_line(scan: CarotidScan, branch: int) -> Floats:
    """(n, 3) in the standard frame, from the bifurcation up."""
    stack = scan.outer
    line = stack.centre_line(branch, stack.heights[(stack.heights > 0) & (stack.heights < MARK_SEARCH)])
    return line[np.isfinite(line[:, 0])]


def _in_file(scan: CarotidScan, point: Floats) -> Point:
    x, y, z = transform(np.linalg.inv(scan.pose), point).round(4).tolist()
    return x, y, z


def _in_frame(scan: CarotidScan, place: Point) -> Floats:
    return transform(scan.pose, np.array(place))


def _distances(scan: CarotidScan, place: Point) -> tuple[float, float]:
    """From a place to the centre lines of the ICA and of the ECA."""
    point = _in_frame(scan, place)
    ica, eca = (float(length(_centre_line(scan, b) - point).min(initial=np.inf)) for b in (MAIN, SIDE))
    return ica, eca


def place(correction: Correction, shown: Scans) -> Correction:
    """Tie a decision to the scans as the reviewer saw them, with the earlier corrections applied."""
    whole_artery, marks = correction.action in OF_BRANCHES, {}
    for key, scan in shown.items():
        line = _centre_line(scan, SIDE if correction.action == "swap" else MAIN)
        if len(line) and (whole_artery or key == correction.key):
            aside = SIDE_MARK if correction.sector and not scan.has_eca else 0
            marks[key.visit] = _in_file(
                scan, line[np.abs(np.maximum.accumulate(line[:, 2]) - ICA_MARK).argmin()] + [aside, 0, 0]
            )
    if whole_artery:
        return replace(correction, ica=marks)
    scan = shown[correction.key]
    if correction.action == "move":
        return replace(correction, level=_in_file(scan, np.array([0, 0, scan.shift + correction.shift])))
    return replace(correction, ica=marks, level=_in_file(scan, np.zeros(3)))


def _marks_eca(correction: Correction, scans: Scans) -> bool | None:
    """Whether the vessel marked as the ICA is the one that `scans` call the ECA; None if it is neither.

    The scan that the reviewer looked at decides. If that is gone, another visit of the time does.
    """
    for key in sorted(scans, key=lambda key: key != correction.key):
        if key.visit in correction.ica:
            ica, eca = _distances(scans[key], correction.ica[key.visit])
            if min(ica, eca) < IN_VESSEL:
                return eca < ica
    return None


def confirms(correction: Correction, shown: Scans) -> bool:
    """Whether a correction only says that the ICA is the vessel already so named."""
    marks_eca = _marks_eca(correction, shown)
    if correction.action not in OF_BRANCHES or marks_eca:
        return False
    return marks_eca is not None or correction.action == "confirm"


def _shift(correction: Correction, scan: CarotidScan, before: float) -> float:
    return float(_in_frame(scan, correction.level)[2]) if correction.level else before + correction.shift


def _turn_since(correction: Correction, scan: CarotidScan) -> float:
    """Degrees by which the frame of a scan with no ECA has turned since a sector was drawn on it."""
    if scan.has_eca or correction.key.visit not in correction.ica:
        return 0.0
    mark = _in_frame(scan, correction.ica[correction.key.visit])
    x, y, _ = mark - scan.outer.centre_line(MAIN, mark[2:])[0]
    return float(np.nan_to_num(np.round(np.degrees(np.arctan2(y, x)))))


def faults(corrections: Sequence[Correction], scans: Scans) -> list[tuple[Correction, str]]:
    """The anatomical corrections of an artery that do not fit its scans as they were found, and why."""
    found, shifts = [], dict.fromkeys(scans, 0.0)
    for correction in corrections:
        key = correction.key
        if correction.action not in OF_BRANCHES and key not in scans:
            continue  # the scan is left out
        if correction.ica and _marks_eca(correction, scans) is None:
            found.append((correction, f"the place marked as the ICA is in neither branch, so {MOVED}"))
        elif correction.level and np.hypot(*_in_frame(scans[key], correction.level)[:2]) > FARTHEST_MOVE:
            found.append(
                (correction, f"the place marked as the bifurcation is not in the artery, so {MOVED}")
            )
        elif correction.action == "move":
            shift = _shift(correction, scans[key], shifts[key])
            if abs(shift) > FARTHEST_MOVE + 1e-3:
                cause = f"it puts the bifurcation {abs(shift):.1f} mm from where it was found"
                found.append((correction, f"{cause}, and the limit is {FARTHEST_MOVE:g} mm"))
            else:
                shifts[key] = shift
        elif correction.sector and not _reaches(correction.sector, scans[key]):
            found.append((correction, "the sector lies wholly above or below the scan"))
    return found


def _reaches(sector: Sector, scan: CarotidScan) -> bool:
    return bool(sector.top > scan.outer.heights[0] and sector.bottom < scan.outer.heights[-1])


def corrected(agreed: Scans, corrections: Sequence[Correction]) -> list[CarotidScan]:
    """Apply corrections to scans that all call the same vessel the ICA."""
    swapped = named = False
    shifts = dict.fromkeys(agreed, 0.0)
    sectors: dict[ScanKey, list[tuple[Sector, bool]]] = {key: [] for key in agreed}
    for correction in corrections:
        key, marks_eca = correction.key, _marks_eca(correction, agreed)
        if correction.action in OF_BRANCHES:
            swapped = swapped != (correction.action == "swap") if marks_eca is None else marks_eca
            named = marks_eca is not None or not _choice_could_differ(key, agreed)
        elif key in agreed and correction.action == "move":
            shifts[key] = _shift(correction, agreed[key], shifts[key])
        elif key in agreed and (sector := correction.sector):
            rise = _shift(correction, agreed[key], 0.0)
            sector = replace(sector, bottom=sector.bottom + rise, top=sector.top + rise)
            if turn := _turn_since(correction, agreed[key]):
                sector = replace(sector, start=(sector.start + turn) % 360, end=(sector.end + turn) % 360)
            sectors[key].append((sector, swapped if marks_eca is None else marks_eca))

    done = []
    for key, found in agreed.items():
        scan = found.swapped() if swapped else found
        own = [
            sector for sector, drawn_swapped in sectors[key] if drawn_swapped == swapped or not found.has_eca
        ]
        turned = tuple(sector for sector, drawn_swapped in sectors[key] if drawn_swapped != swapped)
        if turned and found.has_eca:
            own += replace(scan.swapped(), unreadable=turned).swapped().unreadable
        if own or named or shifts[key]:
            scan = replace(
                scan, shift=shifts[key], unreadable=tuple(own), branches_named=named or scan.branches_named
            )
        done.append(scan)
    return done


def _choice_could_differ(seen: ScanKey, agreed: Scans) -> bool:
    """Whether fewer visits would have made the other vessel the ICA.

    If so, a decision with no place in it (corrections version 1) does not say which vessel was meant.
    """
    if any(scan.branches_named for scan in agreed.values()):
        return False
    evidence = {key: np.log(scan.branch_ratio) for key, scan in agreed.items()}
    return bool(sum(each for key, each in evidence.items() if key == seen or each < 0) < 0)
