"""Who enters a contrast, with which scans, and who is left out and why. The person is the unit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Mask, known_mean
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.findings.contrasts import Contrast, arm_of, arms, covariates
from carotidmap.findings.identity import withheld
from carotidmap.findings.selection import Selection, select
from carotidmap.statistics.regression import DesignMatrix
from carotidmap.study.model import MappedStudy

OTHER_ARM = "in another arm"
MOST_ADJUSTERS = 30


@dataclass(frozen=True, eq=False)
class People:
    """The n people of a contrast, sorted by identifier."""

    contrast: Contrast
    sides: dict[str, list[Selection]]  # for each subject, the scans used of each artery
    arms: tuple[str, ...]  # (n,) "" where none is given
    predictor: Floats  # (n,) the covariate of an association; 1 in the compared arm; else 0
    adjusters: Floats  # (n, c) with a column for each level of a category but the first
    left_out: dict[Artery, str]

    @property
    def treated(self) -> Mask:
        """(n,) who is in the first of two arms."""
        return self.predictor > 0

    def design(self) -> DesignMatrix:
        if len(self.contrast.arms) == 2:
            return DesignMatrix.between(self.treated, self.adjusters)
        if self.contrast.covariate:
            return DesignMatrix.association(self.predictor, self.adjusters)
        return DesignMatrix.against_zero(self.adjusters)

    def averaged(self, of_artery: Callable[[Selection], Floats], size: int) -> Floats:
        """(n, size) values computed for each artery, averaged over the sides of each person."""
        rows = [known_mean(np.stack([of_artery(side) for side in own])) for own in self.sides.values()]
        return np.array(rows).reshape(-1, size)


def _check_names(what: str, wanted: tuple[str, ...], known: tuple[str, ...]) -> None:
    for name in wanted:
        if name not in known:
            raise InputError(f"the study has no {what} {name!r}; it has {', '.join(known) or 'none'}")


def gather(mapped: MappedStudy, contrast: Contrast) -> People:
    """Find the people of a contrast. Raises `InputError` if it names what the study does not have."""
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
    left_out, held = {}, withheld(mapped)
    for artery in mapped.study.arteries:
        chosen = select(mapped, artery, contrast.visits, contrast.outcome == "rate")
        if contrast.arms and arm.get(artery.subject) not in contrast.arms:
            left_out[artery] = OTHER_ARM if artery.subject in arm else "no arm given"
        elif artery in mapped.layout.unconfirmed:
            left_out[artery] = "ICA not confirmed"
        elif artery in held:
            left_out[artery] = "withheld by the same-artery check"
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
    columns = [np.empty((len(sides), 0))]
    for name in contrast.adjust:
        cells = np.array([table[name][subject] for subject in sides])[:, None]
        columns.append(cells == np.unique(cells)[1:] if cells.dtype.kind == "U" else cells)
        if sum(column.shape[1] for column in columns) > MOST_ADJUSTERS:
            raise InputError(f"adjusting for {name} makes over {MOST_ADJUSTERS} covariates and categories")
    return People(contrast, sides, own_arms, predictor, np.hstack(columns), left_out)
