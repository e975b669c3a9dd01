"""The scans to review, the doubtful first, under names that tell neither arm nor visit."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.core.text import natural, sentence
from carotidmap.findings.identity import blind_doubts
from carotidmap.study.decisions import OF_BRANCHES, blind_order
from carotidmap.study.model import MappedStudy, Study

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


class State(StrEnum):
    """In the order in which scans are listed."""

    NOT_READ = "Not read"
    WITHHELD = "Withheld"
    CONFIRM_ICA = "Confirm ICA"
    CONFIRM_LEVEL = "Confirm level"
    DOUBTFUL = "Doubtful"
    REPAIRED = "Repaired"
    PLAIN = ""
    CORRECTED = "Corrected"
    REVIEWED = "Reviewed"
    EXCLUDED = "Excluded"


TO_LOOK_AT = (State.NOT_READ, State.WITHHELD, State.CONFIRM_ICA, State.CONFIRM_LEVEL, State.DOUBTFUL)


@dataclass(frozen=True)
class Item:
    key: ScanKey
    name: str
    state: State
    doubts: tuple[str, ...]  # or why it was left out
    repairs: tuple[str, ...]


class BlindNames:
    """An artery's scans are lettered in an order that is the same every time, but is not that of time."""

    def __init__(self, study: Study) -> None:
        self._scans: dict[Artery, list[ScanKey]] = defaultdict(list)
        for key in sorted(study.records, key=blind_order):
            self._scans[key.artery].append(key)
        self._by_text = {str(key): self[key] for key in study.records}

    def _letter(self, key: ScanKey) -> str:
        place = self._scans[key.artery].index(key)
        return f"scan {LETTERS[place] if place < len(LETTERS) else place + 1}"

    def __getitem__(self, key: ScanKey) -> str:
        own = self._scans.get(key.artery, [])
        return f"{key.artery}, {self._letter(key)}" if key in own and own[1:] else str(key.artery)

    def in_order(self, artery: Artery) -> list[ScanKey]:
        """An artery's scans, from scan A on."""
        return self._scans[artery]

    def reworded(self, text: str, artery: Artery) -> str:
        """A notice about an artery, with letters for its visits and for any other scan that it names."""
        own = self._scans[artery]
        names = {one: name for one, name in self._by_text.items() if one in text} if "/" in text else {}
        names |= {str(key): self._letter(key) for key in own}
        names |= {key.visit: self._letter(key) for key in own if not key.visit.isdigit()}
        written = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(rf"(?<![\w/\\-])(?:{written})(?![\w/\\-]|\.\w)", lambda found: names[found[0]], text)


def as_lines(notes: Iterable[str]) -> str:
    """Each note as a sentence on a line of its own."""
    return "\n".join(sentence(note) + ("" if note.endswith((".", "?")) else ".") for note in notes)


def has_proposed_level(scan: object) -> bool:
    """Whether it has no ECA, so that the level of its bifurcation was only proposed."""
    return getattr(scan, "level", "") == "proposed"


def worklist(study: Study, mapped: MappedStudy) -> list[Item]:
    """`study` has the latest log, which `mapped` may still lack."""
    layout, names, mismatched, items = mapped.layout, BlindNames(study), blind_doubts(mapped), []
    mapped_entries = {c.id for c in mapped.study.in_force}
    settled = {c.key.artery for c in study.in_force if c.action in OF_BRANCHES and c.id not in mapped_entries}
    corrected = {c.key for c in study.in_force if c.action in (*OF_BRANCHES, "move", "unreadable")}
    unconfirmed = set(layout.unconfirmed) - settled
    for key in study.records:
        artery, scan = key.artery, study.scans.get(key)
        doubts = list(layout.flags.get(key, ()))
        if (fit := layout.registrations.get(artery)) and fit.doubt:
            doubts.append(f"poor registration: {fit.doubt}")
        repairs = scan.notices if scan else ()
        if key in study.waived:
            state, doubts = State.EXCLUDED, [study.excluded[key]]
        elif key in study.unread:
            state = State.NOT_READ
            doubts = [f"{p.cause} ({p.file})" if p.file else p.cause for p in study.unread[key]]
        elif artery in mismatched and artery not in study.accepted:
            state, doubts = State.WITHHELD, [*mismatched[artery], *doubts]
        elif artery in unconfirmed:
            state = State.CONFIRM_LEVEL if has_proposed_level(scan) else State.CONFIRM_ICA
        elif key in study.reviewed or artery in study.accepted:
            state = State.REVIEWED
        elif key in corrected:
            state = State.CORRECTED
        elif doubts:
            state = State.DOUBTFUL
        else:
            state = State.REPAIRED if repairs else State.PLAIN
        notes = (tuple(names.reworded(note, artery) for note in some) for some in (doubts, repairs))
        items.append(Item(key, names[key], state, *notes))
    order = list(State)
    return sorted(items, key=lambda item: (order.index(item.state), natural(item.name)))
