"""The questions that a study's people can answer together."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Literal

from carotidmap.core.errors import InputError
from carotidmap.core.text import natural
from carotidmap.findings.quantities import measure
from carotidmap.findings.selection import select
from carotidmap.study.model import MappedStudy

_CONTROLS = (
    "placebo|pbo|sham|vehicle",
    "controls?|ctrl|ctl|untreated|healthy|none",
    "standard|usual|reference|no",
)
"""Words that mark the reference arm, the surest first."""


@dataclass(frozen=True)
class Contrast:
    """What is measured in each person, and how people are compared.

    Args:
        outcome: "change" between visits, "rate" of change a year, or the "value" at one visit.
        visits: (earlier, later), or (visit,) for a value. Empty means each artery's whole span.
        arms: (arm, reference) for their difference, (arm,) for that arm alone, or empty for everyone.
        covariate: If named, the effect is the outcome's slope on it.
        adjust: The covariates to adjust for.

    Example:
        >>> import carotidmap as cm
        >>> cm.Contrast("rate", arms=("treated", "control"), adjust=("age",)).tests_anything
        True
    """

    outcome: Literal["change", "rate", "value"] = "change"  # "rate" is change a year
    visits: tuple[str, ...] = ()  # (earlier, later), or (visit,) for a value; () is each artery's whole span
    arms: tuple[str, ...] = ()  # () is everyone, (arm,) that arm alone, (arm, reference) their difference
    covariate: str = ""  # if named, the effect is the outcome's slope on it
    adjust: tuple[str, ...] = ()  # covariates to adjust for

    def __post_init__(self) -> None:
        if len(self.visits) not in {"change": (0, 2), "rate": (0, 2), "value": (1,)}.get(self.outcome, ()):
            raise InputError("a contrast is a change or rate between two visits, or a value at one")
        if len(set(self.arms)) < len(self.arms) or len(self.arms) > (1 if self.covariate else 2):
            raise InputError("a contrast compares two different arms or follows a covariate, not both")

    @property
    def tests_anything(self) -> bool:
        """False for the plain mean at one visit, which nobody expects to be zero."""
        return self.outcome != "value" or self.compares

    @property
    def compares(self) -> bool:
        """Whether it sets people against each other, by arm or by a covariate, and not against zero."""
        return len(self.arms) == 2 or bool(self.covariate)

    def describe(self, mapped: MappedStudy) -> str:
        """The contrast in words, with the direction of every subtraction."""
        name, span = measure(mapped).label, " to ".join(self.visits)
        text = {
            "change": f"Change in {name}, {span or 'first to last visit'}",
            "rate": f"Change in {name} a year, {span or 'over all visits'}",
            "value": f"Mean {name} at {span}" if span else f"Mean {name}",
        }[self.outcome]
        return text + self._between(": ")

    def comparison(self) -> str:
        """The same for any biomarker, as it reads in the middle of a sentence."""
        span = " to ".join(self.visits)
        text = {
            "change": f"change from {span or 'first to last visit'}",
            "rate": f"change a year {f'from {span}' if span else 'over all visits'}",
            "value": f"at {span}" if span else "mean",
        }[self.outcome]
        return text + self._between(", ")

    def _between(self, lead: str) -> str:
        text = lead + " minus ".join(self.arms) if self.arms else ""
        if self.covariate:
            text += f", against {self.covariate}"
        return f"{text}, adjusted for {', '.join(self.adjust)}" if self.adjust else text


def arm_of(mapped: MappedStudy) -> dict[str, str]:
    """Each subject's arm, for those who have one."""
    return {record.key.subject: record.group for record in mapped.study.manifest.records if record.group}


def arms(mapped: MappedStudy) -> tuple[str, ...]:
    """The study's arms, the reference first: one named like a control, else the first in natural order."""

    def rank(name: str) -> tuple[list[bool], str, str]:
        words = name.casefold().replace("_", " ")
        unlike = [not re.search(rf"\b({pattern})\b", words) for pattern in _CONTROLS]
        return unlike, natural(words), name

    assigned = arm_of(mapped)
    return tuple(sorted({assigned[k.subject] for k in mapped.keys if k.subject in assigned}, key=rank))


def covariates(mapped: MappedStudy, visits: tuple[str, ...] = ()) -> dict[str, dict[str, float | str]]:
    """Each covariate's value for each subject: the earliest given, sides averaged.

    A number that varies between visits also yields "change in NAME", over `visits` or the whole span.
    """
    cells: dict[str, dict[str, dict[str, list[float | str]]]] = {}
    for record in sorted(mapped.study.manifest.records, key=lambda record: (record.order, record.key)):
        for name, cell in record.covariates.items():
            cells.setdefault(name, {}).setdefault(record.key.subject, {}).setdefault(record.key.visit, [])
            cells[name][record.key.subject][record.key.visit].append(cell)
    found: dict[str, dict[str, float | str]] = {}
    for name, people in cells.items():
        if any(isinstance(c, str) for own in people.values() for sides in own.values() for c in sides):
            found[name] = {subject: str(next(iter(own.values()))[0]) for subject, own in people.items()}
            continue
        found[name], changes = {}, dict[str, float | str]()
        for subject, own in people.items():
            means = {visit: sum(map(float, sides)) / len(sides) for visit, sides in own.items()}
            found[name][subject] = next(iter(means.values()))
            span = [means[v] for v in (visits if len(visits) == 2 else means) if v in means]
            if len(span) > 1:
                changes[subject] = span[-1] - span[0]
        if any(changes.values()):
            found.setdefault(f"change in {name}", changes)
    return found


def _attendance(mapped: MappedStudy) -> Counter[tuple[str, ...]]:
    """How many arteries have each pair of visits."""
    place = {visit: i for i, visit in enumerate(mapped.study.manifest.visits)}
    return Counter(
        pair
        for scans in mapped.study.arteries.values()
        for pair in combinations(sorted((mapped.keys[i].visit for i in scans), key=place.__getitem__), 2)
    )


def default_contrast(mapped: MappedStudy) -> Contrast:
    """Change over the widest pair of visits that most followed arteries have; between arms if several.

    If no pair of visit names is common, each artery's first and last; with no second visit, the value.
    """
    order, named, attendance = mapped.study.manifest.visits, arms(mapped), _attendance(mapped)
    compared = (named[1], named[0]) if len(named) > 1 else ()
    if not attendance:
        scans = Counter(key.visit for key in mapped.keys)
        return Contrast("value", (max(order, key=scans.__getitem__),), compared)
    followed = sum(len(scans) > 1 for scans in mapped.study.arteries.values())
    common = [pair for pair, count in attendance.items() if 2 * count > followed]
    widest = min(common, key=lambda pair: (order.index(pair[0]), -order.index(pair[1])), default=())
    return Contrast("change", widest, compared)


def available_contrasts(mapped: MappedStudy) -> tuple[Contrast, ...]:
    """Contrasts for a menu, the default first. Any can be adjusted for `covariates` with `replace`."""
    default, named = default_contrast(mapped), arms(mapped)
    scans, attendance = Counter(key.visit for key in mapped.keys), _attendance(mapped)
    shared = [v for v in mapped.study.manifest.visits if scans[v] >= min(2, len(mapped.study.arteries))]
    pairs = [*((shared[0], later) for later in shared[1:]), *pairwise(shared)]
    outcomes = [default, *(Contrast("change", pair) for pair in pairs if attendance[pair])]
    if any(select(mapped, artery, (), True).scans for artery in mapped.study.arteries):
        outcomes.append(Contrast("rate"))
    outcomes += [Contrast("value", (visit,)) for visit in shared]
    between = [(arm, reference) for reference, arm in combinations(named, 2)]
    groups = [*between, *((arm,) for arm in named if between), ()]
    menu = [replace(outcome, arms=group) for outcome in outcomes for group in groups]
    for name, people in covariates(mapped, default.visits).items():
        if len(set(people.values())) > 1 and not isinstance(next(iter(people.values())), str):
            menu.append(replace(default, arms=(), covariate=name))
    return tuple(dict.fromkeys(menu))
