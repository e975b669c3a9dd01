"""A reviewer's decisions, and the log of them, which only grows."""

import hashlib
import math
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from typing import Literal, get_args

from carotidmap.carotid.scan import Sector
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import ScanKey

Point = tuple[float, float, float]
Action = Literal[
    "swap", "confirm", "move", "unreadable", "exclude", "accept", "reviewed", "withdraw", "blind", "unblind"
]
OF_BRANCHES = ("swap", "confirm")
"""They say which vessel is the ICA, at all of an artery's visits."""
ANATOMICAL = (*OF_BRANCHES, "move", "unreadable")
"""They change an artery's maps."""
OF_STUDY = ("blind", "unblind")
WHOLE_STUDY = ScanKey("", "", "")
"""The key of the decisions that concern no scan."""


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


@dataclass(frozen=True)
class Correction:
    """One entry of the log.

    What the product finds in a scan can change when a visit is added or a file is traced again. So a
    decision is held by places in the scan's own coordinates, which `corrections.placed` fills in.
    An entry without them is taken relative to what the product finds.
    """

    key: ScanKey
    action: Action
    reason: str
    time: str = ""  # ISO 8601
    shift: float = 0.0  # for "move": mm toward the head
    sector: Sector | None = None  # for "unreadable"
    reviewer: str = ""
    withdraws: str = ""  # for "withdraw": the `id` of the entry that it takes back
    ica: dict[str, Point] = field(default_factory=dict)  # for each visit, a point inside the ICA
    level: Point | None = None  # on the bifurcation's level: as moved, or as the sector was measured from
    seen: tuple[str, ...] = ()  # for "accept" and "reviewed": the stamps of the scans that were judged
    id: str = field(default_factory=_new_id)

    def __post_init__(self) -> None:
        texts = (*self.key, self.reason, self.time, self.reviewer, self.withdraws, self.id, *self.seen)
        if self.action not in get_args(Action):
            raise InputError(f"the action {self.action!r} is none of {', '.join(get_args(Action))}")
        if not all(isinstance(text, str) for text in texts):
            raise InputError("its scan, reason, time, reviewer and id must be text")
        if not _are_numbers([self.shift]):
            raise InputError(f"the shift must be a number of mm, not {self.shift!r}")
        if self.action == "unreadable" and not (
            self.sector and _are_numbers(astuple(self.sector)) and self.sector.bottom < self.sector.top
        ):
            raise InputError("the sector must be four numbers, with its bottom below its top")
        places = [*self.ica.values(), *filter(None, [self.level])]
        if not all(len(place) == 3 and _are_numbers(place) for place in places):
            raise InputError("a place must be three numbers")

    def __str__(self) -> str:
        return f"{self.action!r} of {self.key}" + (f" ({self.reason})" if self.reason else "")

    def again(self, reviewer: str = "") -> "Correction":
        """The same decision as a new entry, after it was withdrawn."""
        return replace(self, time=now(), reviewer=reviewer, id=_new_id())

    def withdrawal(self, reviewer: str = "", reason: str = "") -> "Correction":
        """The entry that takes this one back."""
        return Correction(self.key, "withdraw", reason, now(), reviewer=reviewer, withdraws=self.id)


def _are_numbers(values: Iterable[object]) -> bool:
    return all(isinstance(v, int | float) and not isinstance(v, bool) and math.isfinite(v) for v in values)


def in_force(log: Sequence[Correction]) -> tuple[Correction, ...]:
    """The decisions about scans that have not been withdrawn, oldest first."""
    withdrawn = {entry.withdraws for entry in log if entry.action == "withdraw"}
    return tuple(c for c in log if c.action not in ("withdraw", *OF_STUDY) and c.id not in withdrawn)


def is_blind(log: Sequence[Correction]) -> bool:
    """Whether arms and change are to be hidden."""
    return [entry.action for entry in log if entry.action in OF_STUDY][-1:] == ["blind"]


def blind_order(key: ScanKey) -> bytes:
    """Sorts scans in an order that is the same every time, and has nothing to do with their visits' order."""
    return hashlib.sha256(repr(tuple(key)).encode()).digest()


class UnappliedError(InputError):
    """Corrections that do not fit the study. Withdrawing `corrections` lets it be analysed."""

    def __init__(self, faults: Sequence[tuple[Correction, str]], file: object = "") -> None:
        self.corrections = tuple(correction for correction, _ in faults)
        problems = (
            Problem(f"the correction {correction} cannot be applied: {why}", correction.key.subject)
            for correction, why in faults
        )
        super().__init__(problems, file=file)
