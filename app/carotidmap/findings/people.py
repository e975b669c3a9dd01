"""Who enters a contrast, with which scans, and who is left out and why. The person is the unit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from carotidmap.core.arrays import Floats, Mask, nanmean
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.findings.contrasts import Contrast, arm_of, arms, covariates
from carotidmap.findings.identity import withheld
from carotidmap.findings.selection import Selection, follow_up, select
from carotidmap.readers.manifests.visits import order_by_name
from carotidmap.statistics.regression import DesignMatrix
from carotidmap.study.model import MappedStudy

OTHER_ARM = "in another arm"
MOST_ADJUSTERS = 30
CONFOUNDED = 1e-4
"""The share of a predictor's SD that covariates must leave unexplained."""
BRIEF = "followed for under a quarter of the usual time"
"""Such a person's yearly rate has over four times the error of the others'."""


@dataclass(frozen=True, eq=False)
class People:
    """The n people of a contrast, sorted by identifier."""

    contrast: Contrast
    sides: dict[str, list[Selection]]  # for each subject, the scans used of each artery
    arms: tuple[str, ...]  # (n,) "" where none is given
    predictor: Floats  # (n,) the covariate of an association; 1 in the compared arm; else 0
    adjusters: Floats  # (n, c) with a column for each level of a category but the first
    left_out: dict[Artery, str]
    terms: tuple[str, ...] = ()  # (c,) the covariate that each of `adjusters` stands for

    @property
    def treated(self) -> Mask:
        """(n,) who is in the first of two arms."""
        return self.predictor > 0

    def design(self, who: Mask | slice = slice(None), baseline: Floats | None = None) -> DesignMatrix:
        """Of everyone or of some (n,), adjusted for a `baseline` (n,) too if that is given."""
        predictor, adjusters = self.predictor[who], self.adjusters[who]
        if baseline is not None:
            adjusters = np.column_stack([adjusters, baseline[who]])
        if len(self.contrast.arms) == 2:
            return DesignMatrix.between(predictor > 0, adjusters)
        if not self.contrast.covariate:
            return DesignMatrix.against_zero(adjusters)
        design, levels = DesignMatrix.association(predictor, adjusters), np.unique(predictor)
        # A covariate with two values makes two arms, each of which has its own variance.
        return replace(design, arms=predictor == levels[:, None]) if len(levels) == 2 else design

    def obstacle(self) -> str:
        """Why the covariates leave the effect unknown; empty if they do not."""
        contrast, count = self.contrast, len(self.sides)
        if not contrast.compares or count < 3:
            return ""
        if not np.ptp(self.predictor):
            same = f"{contrast.covariate} is the same for everyone, so nothing can be associated with it."
            return same if contrast.covariate else ""
        if self.adjusters.shape[1] + 3 > count:
            return f"{count} people are too few to adjust for {', '.join(contrast.adjust)}."
        effect = contrast.covariate or "the arm"
        for names in (*((name,) for name in contrast.adjust), contrast.adjust):
            design = DesignMatrix.association(self.predictor, self.adjusters[:, np.isin(self.terms, names)])
            if design.own_part.std() < CONFOUNDED * self.predictor.std():
                return (
                    f"{effect.capitalize()} is confounded with {' and '.join(names)}: one follows from the "
                    "other, so their effects cannot be told apart. Take it out of the adjustment."
                )
        return ""

    def constants(self) -> list[str]:
        """The covariates to adjust for that are the same for everyone."""
        if len(self.sides) < 2:
            return []
        varied = set(np.compress(np.ptp(self.adjusters, axis=0) > 0, self.terms))
        return [name for name in self.contrast.adjust if name not in varied]

    def averaged(self, of_artery: Callable[[Selection], Floats], size: int) -> Floats:
        """(n, size) values computed for each artery, averaged over the sides of each person."""
        rows = [nanmean(np.stack([of_artery(side) for side in own])) for own in self.sides.values()]
        return np.array(rows).reshape(len(rows), size)


def _check_names(what: str, wanted: tuple[str, ...], known: tuple[str, ...]) -> None:
    for name in wanted:
        if name not in known:
            raise InputError(f"the study has no {what} {name!r}; it has {', '.join(known) or 'none'}")


def in_doubt(mapped: MappedStudy) -> dict[Artery, str]:
    """The arteries that enter no result of the group until a doubt is settled, and why."""
    held = dict.fromkeys(withheld(mapped), "withheld by the same-artery check")
    misdated = dict.fromkeys(_misdated(mapped), "its dates contradict the names of its visits")
    return misdated | held | dict.fromkeys(mapped.layout.unconfirmed, "anatomy not confirmed")


def _misdated(mapped: MappedStudy) -> list[Artery]:
    """Those whose visits run against their names while others' do not: their change has the other sign."""
    places, found = {visit: place for place, visit in enumerate(mapped.study.manifest.visits)}, []
    for artery, scans in mapped.study.arteries.items():
        own = [mapped.keys[i].visit for i in scans]
        usual = sorted(own, key=places.__getitem__)
        if own != usual and order_by_name(own) == usual:
            found.append(artery)
    revisited = sum(len(scans) > 1 for scans in mapped.study.arteries.values())
    return found if len(found) < revisited else []


def _selections(mapped: MappedStudy, contrast: Contrast, with_missed_visits: bool) -> dict[Artery, Selection]:
    arteries, visits = mapped.study.arteries, contrast.visits
    chosen = {artery: select(mapped, artery, visits, contrast.outcome == "rate") for artery in arteries}
    if with_missed_visits and contrast.outcome == "change" and visits:
        followed = {artery: follow_up(mapped, artery, visits[0]) for artery in arteries}
        return {artery: each if each.scans else chosen[artery] for artery, each in followed.items()}
    spans = {artery: np.ptp(each.years) for artery, each in chosen.items() if each.years is not None}
    least = np.median(list(spans.values())) / 4 if spans else 0
    return chosen | {artery: Selection(reason=BRIEF) for artery, span in spans.items() if span < least}


def gather(mapped: MappedStudy, contrast: Contrast, with_missed_visits: bool = False) -> People:
    """Find the people of a contrast. Raises `InputError` if it names what the study does not have.

    `with_missed_visits`, a change takes everyone with its first visit and any later one, and all those scans.
    """
    table, arm = covariates(mapped, contrast.visits), arm_of(mapped)
    needed = tuple(filter(None, (contrast.covariate, *contrast.adjust)))
    order = mapped.study.manifest.visits
    _check_names("visit", contrast.visits, order)
    if list(contrast.visits) != sorted(set(contrast.visits), key=order.index):
        raise InputError(f"name the earlier visit first; their order is {', '.join(order)}")
    _check_names("arm", contrast.arms, arms(mapped))
    _check_names("covariate", needed, tuple(table))
    if any(isinstance(cell, str) for cell in table.get(contrast.covariate, {}).values()):
        raise InputError(f"an association needs numbers, but {contrast.covariate} holds text")
    sides: dict[str, list[Selection]] = {}
    left_out, doubted = {}, in_doubt(mapped)
    for artery, chosen in _selections(mapped, contrast, with_missed_visits).items():
        if contrast.arms and arm.get(artery.subject) not in contrast.arms:
            left_out[artery] = OTHER_ARM if artery.subject in arm else "no arm given"
        elif artery in doubted:
            left_out[artery] = doubted[artery]
        elif chosen.reason:
            left_out[artery] = chosen.reason
        elif lacking := [name for name in needed if artery.subject not in table[name]]:
            left_out[artery] = f"no {lacking[0]} given"
        else:
            sides.setdefault(artery.subject, []).append(chosen)
    own_arms = tuple(arm.get(subject, "") for subject in sides)
    predictor = np.array([len(contrast.arms) == 2 and name == contrast.arms[0] for name in own_arms], float)
    if contrast.covariate:
        predictor = np.array([table[contrast.covariate][subject] for subject in sides], float)
    columns, terms = [np.empty((len(sides), 0))], list[str]()
    for name in contrast.adjust:
        cells = np.array([table[name][subject] for subject in sides])[:, None]
        columns.append(cells == np.unique(cells)[1:] if cells.dtype.kind == "U" else cells)
        terms += [name] * columns[-1].shape[1]
        if len(terms) > MOST_ADJUSTERS:
            raise InputError(f"adjusting for {name} makes over {MOST_ADJUSTERS} covariates and categories")
    return People(contrast, sides, own_arms, predictor, np.hstack(columns), left_out, tuple(terms))
