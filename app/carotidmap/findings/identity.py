"""Is it the same artery, at the same scale? The check sees the scans' geometry, and never an arm."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special

from carotidmap.core.arrays import nanmean, robust_sd
from carotidmap.core.likeness import Likeness, Signature
from carotidmap.core.manifest import Artery
from carotidmap.study.decisions import blind_order
from carotidmap.study.model import Layout, MappedStudy

WRONG_SCALE = 0.055
"""The logarithm of a ratio of sizes that the pulse and posture do not explain. Voxels 10 % out give 0.09."""
SCALED_VISIT, SCALED_VISIT_P, FEWEST_PAIRS = 0.02, 0.001, 4
"""A whole visit is called scaled if the arteries' median is this far off, and this unlikely by chance."""
CANDIDATES, GOOD_MATCH = 6, 0.6
"""So many of the most similar scans are tried as a better match, which must have no more than this misfit."""
SUSPECT, EXCHANGED = 0.5, 0.5
"""Two pairs of scans with at least this misfit are exchanged if both then have at most this share of it."""
UNLIKE = "its scans may not be of one artery at one scale"
"""For a borderline pair, which passes when it is compared the other way round."""


@dataclass(frozen=True, eq=False)
class _Check:
    doubts: dict[Artery, tuple[str, ...]]
    blind_doubts: dict[Artery, tuple[str, ...]]
    scales: dict[tuple[str, str], list[float]]  # by pair of visits, of each artery whose shape matches


_CHECKS: WeakKeyDictionary[Layout, _Check] = WeakKeyDictionary()


def doubts(mapped: MappedStudy) -> dict[Artery, tuple[str, ...]]:
    """The arteries that fail the check, and why, whether or not a reviewer has accepted them since."""
    return _check(mapped).doubts


def blind_doubts(mapped: MappedStudy) -> dict[Artery, tuple[str, ...]]:
    """The same arteries as `doubts`, with reasons from which the order of their visits cannot be told.

    Every pair of scans is compared, in `blind_order`, and a scan is named by its whole key.
    """
    return _check(mapped).blind_doubts


def withheld(mapped: MappedStudy) -> dict[Artery, tuple[str, ...]]:
    """Those of the `doubts` that no reviewer has accepted. They have no verdict and enter no group."""
    return {artery: why for artery, why in doubts(mapped).items() if artery not in mapped.study.accepted}


def identity_notices(mapped: MappedStudy) -> list[str]:
    """A notice for each visit that is scaled as a whole, then for each artery that is withheld."""
    notices = []
    for (earlier, later), scales in _check(mapped).scales.items():
        logs = np.log(scales)
        typical, count = float(np.median(logs)), len(logs)
        if count >= FEWEST_PAIRS and abs(typical) >= SCALED_VISIT:
            t = abs(typical) / max(np.sqrt(np.pi / 2 / count) * robust_sd(logs), 1e-6)
            if 2 * special.stdtr(2 * count, -t) < SCALED_VISIT_P:
                notices.append(
                    f"The scans at {later} are {_sized(np.exp(typical))} than those at {earlier}, wall and "
                    f"lumen alike, in the median of {count} arteries. That looks like a wrong voxel size or "
                    "another scanner, and it biases every change: check the calibration."
                )
    return notices + [f"{artery}: withheld: {'; '.join(why)}." for artery, why in withheld(mapped).items()]


def _sized(scale: float) -> str:
    return f"about {100 * abs(scale - 1):.0f} % {'larger' if scale > 1 else 'smaller'}"


def _check(mapped: MappedStudy) -> _Check:
    if mapped.layout not in _CHECKS:
        _CHECKS[mapped.layout] = _compare_visits(mapped)
    return _CHECKS[mapped.layout]


def _compare_visits(mapped: MappedStudy) -> _Check:
    keys, found = mapped.keys, _Check({}, {}, {})
    signatures = [each for each in map(mapped.kind.signature, mapped.layout.scans) if each]
    if not signatures:
        return found
    matcher = _Matcher(mapped, signatures)

    def compared(pairs: Iterable[tuple[int, int]]) -> dict[tuple[int, int], Likeness]:
        return {(first, second): signatures[first].against(signatures[second]) for first, second in pairs}

    def reasons(names: dict[int, str], likenesses: dict[tuple[int, int], Likeness]) -> tuple[str, ...]:
        why = [
            f"at {name} {odd}" if len(names) > 1 else odd
            for scan, name in names.items()
            if (odd := signatures[scan].implausible)
        ]
        for (first, second), likeness in likenesses.items():
            if doubt := _doubt(likeness, names[first], names[second]):
                why.append(doubt + matcher.better(first, second, likeness.misfit, names))
            elif (other := matcher.exchanged(first, second, likeness.misfit)) is not None:
                why.append(
                    f"{names[second]} may have been exchanged with another artery's scan "
                    f"({names[second]} matches {keys[other]} better)"
                )
        return tuple(why)

    for artery, scans in mapped.study.arteries.items():
        likenesses = compared(pairwise(scans))
        for (first, second), likeness in likenesses.items():
            if likeness.shape_misfit < 1:
                found.scales.setdefault((keys[first].visit, keys[second].visit), []).append(likeness.scale)
        if why := reasons({scan: keys[scan].visit for scan in scans}, likenesses):
            found.doubts[artery] = why
            shuffled = {scan: str(keys[scan]) for scan in sorted(scans, key=lambda i: blind_order(keys[i]))}
            found.blind_doubts[artery] = reasons(shuffled, compared(combinations(shuffled, 2))) or (UNLIKE,)
    return found


def _doubt(likeness: Likeness, earlier: str, later: str) -> str:
    if abs(np.log(likeness.scale)) > WRONG_SCALE and likeness.shape_misfit < 1:
        return (
            f"{later} is {_sized(likeness.scale)} than {earlier}, from a wrong voxel size or another artery"
        )
    if likeness.misfit >= 1:
        return f"{later} does not look like the same artery as {earlier}"
    if likeness.mirrored:
        return f"{later} looks like a mirror image of {earlier}"
    return ""


class _Matcher:
    """Finds the scan of another artery that a doubted one belongs with, among its nearest neighbours."""

    def __init__(self, mapped: MappedStudy, signatures: list[Signature]) -> None:
        self.keys, self.arteries, self.signatures = mapped.keys, mapped.study.arteries, signatures

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        vectors = np.array([each.vector for each in self.signatures])
        return KDTree(np.where(np.isfinite(vectors), vectors, np.nan_to_num(nanmean(vectors))))

    def _matches(self, scan: int) -> list[tuple[float, int]]:
        """The scans of other arteries that match this one well, each after its misfit."""
        count = np.arange(1, min(CANDIDATES + 1, len(self.keys)) + 1)
        likenesses = {
            other: self.signatures[other].against(self.signatures[scan])
            for other in self._tree.query(self._tree.data[scan], count)[1]
            if self.keys[other].artery != self.keys[scan].artery
        }
        return [
            (likeness.misfit, other)
            for other, likeness in likenesses.items()
            if likeness.misfit <= GOOD_MATCH and not _doubt(likeness, "", "")
        ]

    def better(self, first: int, second: int, misfit: float, names: dict[int, str]) -> str:
        """Such as " (it matches 007/left/baseline)"; empty if none matches well, and better than `misfit`."""
        for scan in (second, first):
            if (matches := self._matches(scan)) and min(matches)[0] < misfit:
                return f" ({names[scan]} matches {self.keys[min(matches)[1]]} better)"
        return ""

    def exchanged(self, first: int, second: int, misfit: float) -> int | None:
        """The scan that `second` belongs with, if `first` belongs with another visit of that scan's artery.

        Two people can look so alike that either pair would pass alone. One good match may be chance in a
        large cohort, but hardly two that cross.
        """
        if misfit < SUSPECT:
            return None
        for near, other in sorted(self._matches(second)):
            for partner in self.arteries[self.keys[other].artery]:
                theirs, crossed = (
                    self.signatures[scan].against(self.signatures[partner]).misfit for scan in (other, first)
                )
                if theirs >= SUSPECT and max(near, crossed) <= EXCHANGED * min(misfit, theirs):
                    return other
        return None
