"""The order of visits, which decides the sign of every change and so is never guessed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

from carotidmap.core.errors import Problem
from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.core.text import first_few, natural
from carotidmap.readers.files import fold

EVENT = "(op|operative|treatment|therapy|tx|surgery|intervention)?"
FIRST = re.compile(f"baseline|base|initial|(pre|before){EVENT}")
LATER = re.compile(f"followup|follow|final|(post|after){EVENT}")
MAYBE_EARLIER = re.compile("^(baseline|base|initial|pre|before|prior|screen|runin)")
NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:[.,]\d+)?)")
SHORT = {"bl": "baseline", "fu": "followup", "fup": "followup"}


class Name(NamedTuple):
    """A visit's name apart from its spelling: the words between its numbers, and the numbers."""

    words: tuple[str, ...]
    numbers: tuple[float, ...]


class Timeline(NamedTuple):
    visits: tuple[str, ...]  # earliest first
    order: dict[ScanKey, int]  # each scan's place among its artery's visits
    problems: list[Problem]
    notices: list[str]


def parse_visit(name: str) -> Name:
    """Equal for spellings of one visit, such as "Follow-up 1" and "FU1"."""
    parts = NUMBER.split(fold(name))
    letters = (re.sub(r"[\W_]+", "", part) for part in parts[::2])
    words = (re.sub("(day|week|month|year)s", r"\1", SHORT.get(word, word)) for word in letters)
    return Name(tuple(words), tuple(float(number.replace(",", ".")) for number in parts[1::2]))


def order_by_name(visits: Collection[str]) -> list[str] | None:
    """The visits, earliest first, if known words or a single differing number settle that."""
    if len(visits) < 2:
        return list(visits)
    names = {visit: parse_visit(visit) for visit in visits}
    first = [visit for visit, name in names.items() if not name.numbers and FIRST.fullmatch(name.words[0])]
    rest = sorted((visit for visit in visits if visit not in first), key=lambda visit: names[visit].numbers)
    if len(first) > 1 or len({names[visit].words for visit in rest}) > 1:
        return None
    words, numbers = names[rest[0]]
    if first:
        counted = len(numbers) == 1 and numbers[0] > 0 and not MAYBE_EARLIER.match("".join(words))
        if not (counted or LATER.fullmatch("".join(words))):
            return None
    varying = sum(len(set(place)) > 1 for place in zip(*(names[v].numbers for v in rest), strict=True))
    return first + rest if varying == (len(rest) > 1) else None


def order_visits(dates: dict[ScanKey, str]) -> Timeline:
    """Order each artery's visits by date, or else by name. `dates` is ISO 8601, or "" where unknown."""
    arteries: dict[Artery, dict[str, str]] = defaultdict(dict)
    for key in sorted(dates):
        arteries[key.artery][key.visit] = dates[key]
    order: dict[ScanKey, int] = {}
    notices, unsettled = [], defaultdict(list)
    before: Counter[tuple[str, str]] = Counter()
    for artery, days in arteries.items():
        sequence = named = order_by_name(days)
        if all(days.values()) and (named or len(set(days.values())) == len(days)):
            sequence = sorted(named or days, key=days.__getitem__)
            if named and named != sequence:
                notices.append(
                    f"Subject {artery}: the dates put the visits in the order {', '.join(sequence)}, "
                    "against their names. The dates were followed; check them."
                )
        elif named and (known := [days[visit] for visit in named if days[visit]]) != sorted(known):
            sequence = None
        if sequence is None:
            unsettled[tuple(days)].append(artery.subject)
            continue
        order |= {ScanKey(*artery, visit): place for place, visit in enumerate(sequence)}
        before.update(combinations(sequence, 2))
    problems = [
        Problem(
            f"the order of the visits {', '.join(visits)} cannot be told. Give each its own date in a "
            "`date` column, or name them baseline and follow-up, or visit1, visit2 and so on",
            first_few(sorted(set(subjects)), 5),
        )
        for visits, subjects in unsettled.items()
    ]
    return Timeline(_study_order(dates, before), order, problems, notices)


def _study_order(dates: dict[ScanKey, str], before: Counter[tuple[str, str]]) -> tuple[str, ...]:
    """One order for all visit names: that of most arteries, and otherwise of names, then of dates."""
    earliest = {key.visit: day for key, day in sorted(dates.items(), key=lambda item: item[1], reverse=True)}
    left = order_by_name(earliest) or sorted(earliest, key=lambda visit: (earliest[visit], natural(visit)))
    follows = [(a, b) for a, b in before if before[a, b] > before[b, a]]
    waiting = Counter(b for _, b in follows)
    ordered = []
    while left:
        ordered.append(visit := min(left, key=waiting.__getitem__))
        left.remove(visit)
        waiting.subtract(b for a, b in follows if a == visit)
    return tuple(ordered)
