"""The scans to review, the doubtful first, under names that tell neither arm nor visit."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass

from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.core.text import natural, true_minus
from carotidmap.study.decisions import Correction
from carotidmap.study.model import MappedStudy, Study

STATES = ("Not read", "Confirm ICA", "Doubtful", "Repaired", "", "Excluded")
"""In the order in which scans are listed."""


@dataclass(frozen=True)
class Item:
    key: ScanKey
    name: str
    state: str  # one of `STATES`
    doubts: tuple[str, ...]  # or why it was left out
    repairs: tuple[str, ...]


def blind_names(study: Study) -> dict[ScanKey, str]:
    """An artery's scans are lettered in an order that is the same every time, but is not that of time."""
    scans: dict[Artery, list[ScanKey]] = defaultdict(list)
    for key in sorted(study.records, key=lambda key: hashlib.sha256(repr(tuple(key)).encode()).digest()):
        scans[key.artery].append(key)
    return {
        key: f"{artery}, scan {chr(ord('A') + place) if place < 26 else place + 1}"
        if keys[1:]
        else str(artery)
        for artery, keys in scans.items()
        for place, key in enumerate(keys)
    }


def worklist(study: Study, mapped: MappedStudy) -> list[Item]:
    """`study` has the latest corrections, which `mapped` may still lack."""
    layout, items = mapped.layout, []
    settled = {c.key.artery for c in study.in_force if c.action in ("swap", "confirm")}
    for key, name in blind_names(study).items():
        fit, scan = layout.registrations.get(key.artery), study.scans.get(key)
        doubts = (
            *layout.flags.get(key, ()),
            *([f"poor registration: {fit.doubt}"] if fit and fit.doubt else ()),
        )
        repairs = scan.notices if scan else ()
        if key in study.waived:
            state, doubts = "Excluded", (study.excluded[key],)
        elif key in study.skipped:
            state, doubts = "Not read", tuple(map(str, study.skipped[key]))
        elif key.artery in layout.unconfirmed and key.artery not in settled:
            state = "Confirm ICA"
        else:
            state = "Doubtful" if doubts else "Repaired" if repairs else ""
        items.append(Item(key, name, state, doubts, repairs))
    return sorted(items, key=lambda item: (STATES.index(item.state), natural(item.name)))


def describe(correction: Correction) -> str:
    """What a correction did, for the log."""
    if sector := correction.sector:
        heights = true_minus(f"{sector.bottom:z.1f} to {sector.top:z.1f} mm")
        return f"Unreadable from {sector.start:.0f}° to {sector.end:.0f}°, {heights}"
    return {
        "swap": "Swapped ICA and ECA",
        "confirm": "Confirmed the ICA",
        "move": f"Moved the bifurcation {correction.shift:+.1f} mm",
        "exclude": "Excluded",
        "withdraw": "Withdrew a correction",
    }[correction.action]
