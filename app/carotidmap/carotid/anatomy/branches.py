"""Which sections are the trunk and which the two arms of a bifurcation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from carotidmap.carotid.anatomy.sections import SAME_SLICE, Sections
from carotidmap.carotid.signed_distance import MAX_GAP
from carotidmap.core.arrays import Floats, Ints, Mask, unit

SPECK = 0.02
"""mm². A smaller section is noise."""
SMALLEST_BRANCH = 2.0
"""mm². An arm that is nowhere larger is a twig or a flaw, not the ECA."""
JUDGED = (25.0, 10.0, 10.0)
"""mm of the trunk and of each arm on which a fork is judged."""
LONGEST_BREAK = 11.0
"""mm. A vessel is followed across a gap of up to this, though nothing is measured in it."""
HAIRPIN_DEPTH = 1.25
"""Widths of the vessel, from the inside of a tight bend to its top, at most."""
ATTACHED = 1.0
"""mm outside the trunk's last section within which the centre of an arm's first one lies."""
DETACHED = 0.1
"""A fork counts this much if one of its arms is joined to it only across a gap."""
UNLIKE = 3.0
"""Sections whose areas differ so many times are not joined across a long gap."""
ASIDE = 4.0
"""A section would rather continue one this many mm further back than one that lies 1 mm to its side."""
ROUNDNESS_POWER = 8
"""Sections cut 40° off square are 3 % less round. This power makes that count against a fork's length."""
NEAR = 10.0
"""mm. Two boundaries of one scan divide no further apart than this."""
OVER_TRUNK = 3.0
"""mm into both arms up to which a section is the artery's merely because it lies over the trunk's end.
Further up, that is where a vein runs between the arms."""


@dataclass(frozen=True, eq=False)
class Fork:
    """Sections of a trunk and of two arms, each listed outward from where they meet.

    A vessel that was traced with no ECA has an empty second arm.
    """

    sections: Sections
    trunk: Ints
    arms: tuple[Ints, Ints]
    upward: int  # 1 if the arms are at greater z than the trunk, else -1
    split: float  # z between the trunk and the arms
    strangers: tuple[int, ...] = ()  # sections that lie outside the vessels of the guide that sorted them

    @property
    def size(self) -> int:
        return len(self.trunk) + sum(map(len, self.arms))

    @property
    def chains(self) -> tuple[Ints, Ints, Ints]:
        return self.trunk, *self.arms

    @property
    def used(self) -> Ints:
        return np.concatenate(self.chains)

    @property
    def divides(self) -> bool:
        return all(map(len, self.arms))

    def with_chains(self, chains: Iterable[Ints]) -> "Fork":
        trunk, first, second = chains
        return replace(self, trunk=trunk, arms=(first, second))

    def exchanged(self) -> "Fork":
        return replace(self, arms=self.arms[::-1])

    def near(self, chain: Ints, distance: float) -> Ints:
        """The part of a chain within a distance of the split; at least its first section."""
        return chain[: max(1, int(np.sum(np.abs(self.sections.centres[chain, 2] - self.split) <= distance)))]

    def length(self, chain: Ints) -> float:
        return float(abs(self.sections.centres[chain[-1], 2] - self.split))

    def traced_length(self, chain: Ints) -> float:
        """The `length` without its gaps."""
        steps = np.abs(np.diff(self.sections.centres[self.trunk, 2]))
        usual = np.median(steps) if len(steps) else np.inf
        own = np.abs(np.diff(self.sections.centres[chain, 2], prepend=self.split))
        return float(min(own[0], usual / 2) + np.minimum(own[1:], 2 * usual).sum())

    @property
    def attached(self) -> bool:
        """Whether each arm starts over the trunk's last section, and not merely near it."""
        firsts = np.array([arm[0] for arm in self.arms if len(arm)])
        outside = self.sections.depths(self.sections.centres[firsts], np.full(len(firsts), self.trunk[0]))
        return bool((outside < ATTACHED).all())

    def direction(self, chain: Ints) -> Floats:
        """Unit vector of the line through a chain's centres, toward greater z."""
        centres = self.sections.centres[chain]
        centres = centres - centres.mean(0)
        return unit(centres.T @ centres[:, 2]) if len(chain) > 1 else np.array([0.0, 0.0, 1.0])

    def _judged(self, values: Floats) -> list[float]:
        """The median of a value for each section over the trunk, and over each arm."""
        chains = zip((self.trunk, *self.arms), JUDGED, strict=True)
        return [float(np.median(values[self.near(chain, reach)])) for chain, reach in chains if len(chain)]

    @property
    def areas(self) -> list[float]:
        return self._judged(self.sections.areas)

    @property
    def roundnesses(self) -> list[float]:
        """Of the trunk and each arm: 1 for circles, less if they are cut obliquely."""
        return self._judged(4 * np.pi * self.sections.areas / self.sections.perimeters**2)

    @property
    def roundness(self) -> float:
        return min(self.roundnesses)

    @property
    def score(self) -> float:
        """Greater for a long, round trunk that divides into two wide, long, round arms.

        A tight bend, cut across, also looks like a fork, but its trunk is no longer than it is wide.
        """
        lengths = np.array(
            [min(self.traced_length(c), most) for c, most in zip(self.chains, JUDGED, strict=True) if len(c)]
        )
        volumes = lengths * self.areas
        slender = min(lengths[0] / np.sqrt(self.areas[0]) / 2, 1)
        trust = 1 if self.attached else DETACHED
        return float(trust * volumes[0] * slender * min(volumes[1:]) * self.roundness**ROUNDNESS_POWER)


def solid_sections(sections: Sections) -> Mask:
    """Sections that are neither specks nor inside another, as the inner face of a hollow wall is."""
    small, large = sections.neighbours()
    solid = sections.areas > SPECK
    solid[small[sections.depths(sections.centres[small], large) < 0]] = False
    return solid


def parents_of(sections: Sections, solid: Mask, upward: int) -> Ints:
    """For each section the one that it grows out of, a slice or a few before it; -1 if none does."""
    rise = upward * (sections.centres[:, None, 2] - sections.centres[:, 2])
    possible = (rise > SAME_SLICE) & solid[:, None] & solid
    cost = np.full(rise.shape, np.inf)
    for searched, reach in pairwise((0, 1.5, MAX_GAP, LONGEST_BREAK)):  # most parents are close by
        child, parent = np.nonzero(possible & (rise <= reach) & (cost.min(1) > searched)[:, None])
        outside = np.maximum(sections.depths(sections.centres[child], parent), 0)
        aslant = np.flatnonzero(outside > 0)  # a vessel that turns to run along the slices
        outside[aslant[sections.depths(sections.centres[parent[aslant]], child[aslant]) < 0]] = 0.2
        touching = outside < np.sqrt(sections.areas[child] / np.pi) + np.minimum(
            rise[child, parent], 0.5 + rise[child, parent] / 2
        )
        if searched >= MAX_GAP:  # so far back, only a like section will do
            touching &= np.abs(np.log(sections.areas[child] / sections.areas[parent])) < np.log(UNLIKE)
        cost[child, parent] = np.where(touching, rise[child, parent] + ASIDE * outside, np.inf)
    return np.where(np.isfinite(cost).any(1), cost.argmin(1), -1)


def heirs_of(sections: Sections, parents: Ints, upward: int) -> tuple[dict[int, list[int]], Ints]:
    """Each section's children, the one with most beyond it first; and that first one, or -1."""
    children: dict[int, list[int]] = {}
    bulk = sections.areas.copy()
    for c in np.argsort(-upward * sections.centres[:, 2]):
        if parents[c] >= 0:
            bulk[parents[c]] += bulk[c]
            children.setdefault(parents[c], []).append(c)
    heirs = np.full(len(parents), -1)
    for parent, brood in children.items():
        brood.sort(key=lambda c: -bulk[c])
        heirs[parent] = brood[0]
    return children, heirs


def follow(start: int, links: Ints) -> Ints:
    chain = [start]
    while links[chain[-1]] >= 0:
        chain.append(links[chain[-1]])
    return np.array(chain)


def find_fork(sections: Sections, oriented: bool = False) -> Fork | None:
    """The most convincing division of one vessel into two, in either direction; side stubs lose to it.

    If the frame is `oriented`, only a division toward greater z, and near zero, will do.
    """
    if len(sections.areas) < 5:
        return None
    solid = solid_sections(sections)
    links = {upward: parents_of(sections, solid, upward) for upward in (1, -1)}
    forks = [fork for upward in links for fork in _forks(sections, links[upward], links[-upward], upward)]
    if oriented:
        forks = [fork for fork in forks if fork.upward > 0 and abs(fork.split) < NEAR]
    return max(filter(_plausible, forks), key=lambda fork: fork.score, default=None)


def _plausible(fork: Fork) -> bool:
    """Neither a speck beside a vessel, nor a vein that ends near one: a trunk is wider than its branches."""
    trunk, *arms = fork.areas
    widest = [fork.sections.areas[arm].max() for arm in fork.arms]
    return min(widest) > SMALLEST_BRANCH and trunk > (min(arms) if fork.attached else max(arms))


def is_hairpin(fork: Fork) -> bool:
    """Whether a fork is only the top of a tight bend, whose trunk dwindles away within its own width."""
    areas = fork.sections.areas
    width = 2 * np.sqrt(max(fork.areas[1:]) / np.pi)
    short = fork.traced_length(fork.trunk) < HAIRPIN_DEPTH * width
    return bool(fork.divides and short and areas[fork.trunk[-1]] < 0.5 * areas[fork.trunk[0]])


def _forks(sections: Sections, parents: Ints, merges: Ints, upward: int) -> list[Fork]:
    height = sections.centres[:, 2]
    children, heirs = heirs_of(sections, parents, upward)
    merges = np.where(
        sections.depths(sections.centres, np.maximum(merges, 0)) < 0, merges, -1
    )  # not just near

    def arms_from(parent: int) -> tuple[Ints, Ints]:
        """Arms that touch again are broken off there, and go on from where they part."""
        first, second = (follow(child, heirs) for child in children[parent][:2])
        for arm, other in ((first, second), (second, first)):
            if merges[arm[-1]] in other[1:]:
                shared = other[np.argmax(other == merges[arm[-1]]) :]
                before = [
                    each[upward * (height[each] - height[shared[0]]) < -SAME_SLICE]
                    for each in (first, second)
                ]
                partings = [c for c in shared if len(children.get(c, ())) > 1]
                if not partings or not min(map(len, before)):
                    return before[0], before[1]
                after = arms_from(partings[0])
                apart = [
                    sections.centres[a[0]] - sections.centres[b[0]]
                    for a, b in (after, [b[::-1] for b in before])
                    if len(a) and len(b)
                ]
                after = after if apart[0] @ apart[-1] > 0 else after[::-1]
                return np.append(before[0], after[0]), np.append(before[1], after[1])
        return first, second

    forks = []
    for parent, brood in children.items():
        if len(brood) > 1 and parents[parent] >= 0 and min(map(len, arms := arms_from(parent))):
            split = (height[parent] + max(height[brood[:2]], key=lambda h: upward * h)) / 2
            trunk = _whole_sections(sections, follow(parent, parents), children)
            forks.append(Fork(sections, trunk, arms, upward, split))
    return forks


def _whole_sections(sections: Sections, trunk: Ints, children: dict[int, list[int]]) -> Ints:
    """A trunk without the slices on which its outline parts in two, only to join again before the fork."""
    halves = [
        at
        for at in range(1, len(trunk) - 1)
        if len(brood := np.array(children[trunk[at + 1]])) > 1
        and np.sum(sections.areas[brood] > SMALLEST_BRANCH) > 1
        and (sections.depths(sections.centres[brood], np.full(len(brood), trunk[at - 1])) < 0).all()
    ]
    return np.delete(trunk, halves)


def follow_guide(sections: Sections, guide: Fork) -> Fork:
    """Sort another boundary of the same scan, in the same upward frame, by the vessels of a guide.

    It may divide at another height (a lumen does so below the wall), or lack an arm. What lies
    outside the guide's vessels is left out.
    """
    centres, areas = sections.centres, sections.areas
    height, known = centres[:, 2], guide.sections.centres
    beside = [
        chain[np.abs(height[:, None] - known[chain, 2]).argmin(1)] for chain in guide.chains if len(chain)
    ]
    from_trunk, *from_arms = (_from_vessel(sections, guide.sections, at) for at in beside)
    arm = np.argmin(from_arms, 0)
    arms_begin = max(known[chain[0], 2] for chain in guide.arms if len(chain))
    over_trunk = np.where(height < arms_begin + OVER_TRUNK, from_trunk + 0.5, np.inf)
    distance = np.where(height < guide.split, from_trunk, np.minimum(over_trunk, np.min(from_arms, 0)))
    solid = solid_sections(sections)
    kept, strangers = solid & (distance < 1), tuple(np.flatnonzero(solid & (distance >= 1)).tolist())
    spacing = np.median(np.diff(np.sort(known[np.r_[guide.trunk, guide.arms[0]], 2])))
    siblings = (np.abs(height[:, None] - height) < max(0.45 * spacing, SAME_SLICE)) & kept & kept[:, None]
    split, spans_both = guide.split, np.zeros(len(areas), bool)
    if guide.divides:
        spans_both = np.all([sections.depths(known[at], np.arange(len(areas))) < 0 for at in beside[1:]], 0)
        comparable = np.minimum(areas[:, None], areas) > 0.01 * np.maximum(areas[:, None], areas)
        divided = (siblings & (arm[:, None] != arm) & comparable).any(1)
        divided |= (height > guide.split) & ~spans_both  # the other arm's lumen may be occluded
        split = _own_split(height[kept], divided[kept], guide.split)
    vessel = np.where(height < split, -1, arm)
    rivals = siblings & (vessel[:, None] == vessel) & ~np.eye(len(areas), dtype=bool)
    rival = np.where(rivals, areas, 0).max(1, initial=0)
    # Of two pieces within the trunk neither is the trunk, and what joins the two arms is neither of them.
    kept &= np.where(vessel < 0, rival < 0.25 * areas, (rival <= areas) & ~spans_both)
    order = np.argsort(np.abs(height - split), kind="stable")
    trunk, first, second = (order[(kept & (vessel == v))[order]] for v in (-1, 0, 1))
    return Fork(sections, trunk, (first, second), 1, split, strangers)


def _from_vessel(sections: Sections, guide: Sections, beside: Ints) -> Floats:
    """mm by which each section's centre lies outside the guide's nearest section (C,) of one vessel.

    A wall counts as inside the lumen that it surrounds, however far plaque moves its centre.
    """
    outside = guide.depths(sections.centres, beside)
    around = sections.depths(guide.centres[beside], np.arange(len(beside))) < 0
    slack = 0.5 * np.minimum(np.abs(sections.centres[:, 2] - guide.centres[beside, 2]), 3)
    return np.where(around, np.minimum(outside, 0), outside) - slack


def _own_split(height: Floats, divided: Mask, expected: float) -> float:
    """Just below the run of divided slices that is nearest the expected height."""
    if not divided.any() or np.abs(height[divided] - expected).min() > NEAR:
        return expected
    start = height[divided][np.abs(height[divided] - expected - 0.5).argmin()]
    single = height[~divided & (height < start)]
    if not len(single):
        return float(height.min() - 0.5)
    return float(single.max() + height[divided & (height > single.max())].min()) / 2
