"""Notes that can be shown without naming anyone else: on a group's figure, or on one person's page."""

import re
from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from carotidmap.core.manifest import Artery
from carotidmap.findings.groups import GroupResult
from carotidmap.findings.people import OTHER_ARM, gather
from carotidmap.study.model import MappedStudy

SOMEONE = "another subject's scan"


def group_notes(mapped: MappedStudy, result: GroupResult, published: bool = False) -> list[str]:
    """How many were left out and why, then notes on the tests: on the published one if it is shown."""
    if mapped.settings.measure is None:
        return []
    left_out = {a: why for a, why in gather(mapped, result.contrast).left_out.items() if why != OTHER_ARM}
    counts = [f"{count} ({reason})" for reason, count in sorted(Counter(left_out.values()).items())]
    notes = [f"Left out of the map: {', '.join(counts)}."] if counts else []
    lists = tuple(f": {artery}" for artery in mapped.study.arteries)  # as a note begins its names
    for note in result.notes:
        if not any(start in note for start in lists) and (published or "published" not in note):
            notes.append(note)
    return notes


@dataclass(frozen=True, eq=False)
class _Index:
    """Made once for a study, so that a page takes no longer in a large one."""

    own: dict[Artery, list[str]]
    general: list[tuple[str, set[str]]]  # each notice on the whole study, and the subjects that it names
    scan_names: re.Pattern[str]
    owners: dict[str, str]  # the subject of each scan's name


_INDEXES: WeakKeyDictionary[MappedStudy, _Index] = WeakKeyDictionary()


def _any_of(names: set[str]) -> re.Pattern[str]:
    return re.compile(
        rf"(?<![\w.])(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})(?!\w)"
    )


def _index(mapped: MappedStudy) -> _Index:
    if mapped not in _INDEXES:
        keys = mapped.study.records
        arteries = {str(name): key.artery for key in keys for name in (key, key.artery)}
        heading, subjects = _any_of(set(arteries)), _any_of({key.subject for key in keys})
        own: dict[Artery, list[str]] = {}
        for notice in mapped.notices:
            named = heading.match(notice)
            if named and notice[named.end() :].startswith((":", " was")):
                own.setdefault(arteries[named[0]], []).append(notice)
        general = (*mapped.study.manifest.notices, *mapped.layout.notices)
        owners = {str(key): key.subject for key in keys}
        _INDEXES[mapped] = _Index(
            own, [(notice, set(subjects.findall(notice))) for notice in general], _any_of(set(owners)), owners
        )
    return _INDEXES[mapped]


def without_others(mapped: MappedStudy, artery: Artery, text: str) -> str:
    """With the name of any other subject's scan taken out."""
    index = _index(mapped)
    return index.scan_names.sub(
        lambda name: name[0] if index.owners[name[0]] == artery.subject else SOMEONE, text
    )


def own_notices(mapped: MappedStudy, artery: Artery) -> list[str]:
    """An artery's own notices, then those of the study that name nobody else."""
    index = _index(mapped)
    general = [notice for notice, named in index.general if named <= {artery.subject}]
    own = [without_others(mapped, artery, notice) for notice in index.own.get(artery, [])]
    return list(dict.fromkeys([*own, *general]))
