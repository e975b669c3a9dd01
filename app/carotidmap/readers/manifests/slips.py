"""Cells that are well formed but unlikely to be what was meant."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise

from carotidmap.core.manifest import Artery, ScanKey, ScanRecord
from carotidmap.core.text import counted, first_few
from carotidmap.readers.files import words
from carotidmap.readers.tables import column_name

OLDEST = 120  # years
APART = 3  # times the range of all other values: how far beyond them a wild one lies
MOST_WILD = 0.1  # share of a column's values that can be slips
FEWEST = 5  # different values, or arteries, that are needed to tell what is usual
ODD_INTERVAL = 1.9  # times longer or shorter than usual; a wrong year doubles an interval of one
LONGEST_FOLLOW_UP = 40  # years
NEGATIONS = ("a", "un", "non", "in")  # "asymptomatic" is no slip for "symptomatic"
MOST_COMPARED = 50  # different values in a column of categories


def near_misses(counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each name that only one person has and that looks like a slip for a commoner one, with that one."""
    if len(counts) <= MOST_COMPARED:
        for rare in (name for name, count in counts.items() if count == 1):
            for usual, count in counts.most_common():
                if count > 1 and _is_slip(rare, usual):
                    yield rare, usual
                    break


def _is_slip(one: str, other: str) -> bool:
    """Whether two names differ only in spaces and hyphens, or by one letter in a word of four or more."""
    if re.findall(r"\d+|[+<>]|-$", one) != re.findall(r"\d+|[+<>]|-$", other):
        return False
    first, second = words(one), words(other)
    if "".join(first) == "".join(second):
        return True
    differing = [sorted(pair, key=len) for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    if len(first) != len(second) or len(differing) != 1:
        return False
    short, long = differing[0]
    is_lettered = short[:-1] == long[:-1] and {short[-1], long[-1]} <= set("abcdxy")  # as in druga and drugb
    if len(long) < 4 or is_lettered or long.removesuffix(short) in NEGATIONS:
        return False
    at = next((i for i, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    swapped = long[:at] + long[at : at + 2][::-1] + long[at + 2 :]
    return short[at:] == long[at + 1 :] or short[at + 1 :] == long[at + 1 :] or short == swapped


def alike_subjects(subjects: Sequence[str]) -> Iterator[str]:
    """Notices of names such as P01 and P-1, which split one person's visits between two."""
    alike = defaultdict(list)
    for subject in subjects:
        alike[tuple(word.lstrip("0") for word in words(subject.lower()))].append(subject)
    for names in alike.values():
        if len(names) > 1:
            yield f"The subjects {' and '.join(names)} are taken to be different people; check that they are."


def check_covariate(name: str, values: dict[ScanKey, float | str]) -> Iterator[str]:
    """Notices of unlikely values. An age that nobody can have is taken out of `values`."""
    numbers = {key: value for key, value in values.items() if not isinstance(value, str)}
    if not numbers:
        people = Counter(str(value) for _, value in {(key.subject, value) for key, value in values.items()})
        for rare, usual in sorted(near_misses(people)):
            yield f"In “{name}”, one person has “{rare}” and others “{usual}”; check its spelling."
        return
    if re.fullmatch(r"age(_(at_)?(baseline|y|yrs?|years))?", column_name(name)):
        impossible = [key for key, age in numbers.items() if not 0 <= age <= OLDEST]
        if len(impossible) < len(numbers) or len(set(numbers.values())) == 1:  # else it is in months or days
            for subject, age in sorted({(key.subject, numbers[key]) for key in impossible}):
                yield f"Subject {subject}: “{name}” is {age:g}, which is no age, so it counts as missing."
            for key in impossible:
                del values[key], numbers[key]
    wild = _wild(sorted(set(numbers.values())))
    if wild:
        others = [value for value in numbers.values() if value not in wild]
        whose = sorted({f"{key.subject} ({value:g})" for key, value in numbers.items() if value in wild})
        yield (
            f"“{name}” lies between {min(others):g} and {max(others):g}, except for {first_few(whose, 5)}. "
            "Check it, and leave a cell empty where the value is unknown."
        )


def _wild(values: list[float]) -> set[float]:
    """The few of some sorted, different values that lie far beyond the others."""
    if len(values) < FEWEST:
        return set()
    few = max(1, int(MOST_WILD * len(values)))
    reach = APART * (values[-1 - few] - values[few])
    above = next(
        (i for i in range(len(values) - few, len(values)) if values[i] - values[i - 1] > reach), None
    )
    below = next((i for i in range(few, 0, -1) if values[i] - values[i - 1] > reach), 0)
    return {*values[:below], *(values[above:] if above else [])}


def intervals(records: Sequence[ScanRecord]) -> dict[tuple[str, str], dict[Artery, int]]:
    """Days between consecutive dated visits, by the two visits' names and then by artery."""
    visits = defaultdict(list)
    for record in sorted(records, key=lambda record: record.order):
        if record.date:
            visits[record.key.artery].append(record)
    found: dict[tuple[str, str], dict[Artery, int]] = defaultdict(dict)
    for artery, dated in visits.items():
        for earlier, later in pairwise(dated):
            days = (date.fromisoformat(later.date) - date.fromisoformat(earlier.date)).days
            found[earlier.key.visit, later.key.visit][artery] = abs(days)
    return found


def odd_intervals(found: Mapping[tuple[str, str], Mapping[Artery, int]]) -> Iterator[str]:
    """Notices of visits that are much nearer or further apart than the same two visits of others."""
    for (earlier, later), days in found.items():
        if len({artery.subject for artery in days}) < FEWEST - 1:
            continue
        usual = statistics.median(days.values())
        odd = {a.subject: n for a, n in days.items() if not usual / ODD_INTERVAL <= n <= usual * ODD_INTERVAL}
        if odd and len(odd) <= max(1, 2 * MOST_WILD * len(days)):
            whose = [f"{subject} ({counted(n, 'day')})" for subject, n in sorted(odd.items())]
            yield (
                f"From {earlier} to {later} is usually {usual:,.0f} days, but not for {first_few(whose, 5)}. "
                "Check the dates."
            )
