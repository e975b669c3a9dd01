"""Which sections are the trunk and which the two arms of a bifurcation."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.field import MAX_GAP
from carotidmap.carotid.sections import Sections
from carotidmap.core.arrays import Floats, Ints, Mask, unit

SAME_SLICE = 0.12
"""mm. Sections nearer than this in height are side by side, not one above the other."""
SPECK = 0.02
"""mm². A smaller section is noise."""
NEAR = 10.0
"""mm of each vessel on which a bifurcation is judged."""


@dataclass(frozen=True, eq=False)
class Fork:
    """Sections of a trunk and of two arms, each listed outward from where they meet."""

    sections: Sections
    trunk: Ints
    arms: tuple[Ints, Ints]
    upward: int  # 1 if the arms are at greater z than the trunk, else -1
    split: float  # z between the trunk and the arms

    def near(self, chain: Ints, distance: float = NEAR) -> Ints:
        """The part of a chain within a distance of the split; at least its first section."""
        return chain[: max(1, int(np.sum(np.abs(self.sections.centres[chain, 2] - self.split) <= distance)))]

    def length(self, chain: Ints) -> float:
        return float(abs(self.sections.centres[chain[-1], 2] - self.split))

    def direction(self, chain: Ints) -> Floats:
        """Unit vector of the line through a chain's centres, toward greater z."""
        centres = self.sections.centres[chain]
        centres = centres - centres.mean(0)
        return unit(centres.T @ centres[:, 2]) if len(chain) > 1 else np.array([0.0, 0.0, 1.0])

    @property
    def roundness(self) -> float:
        """Of the least round of the three vessels: 1 for circles, less if they are cut obliquely."""
        ratio = 4 * np.pi * self.sections.areas / self.sections.perimeters**2
        return min(float(np.median(ratio[self.near(chain)])) for chain in (self.trunk, *self.arms))

    @property
    def score(self) -> float:
        """Greater for a long, round trunk that divides into two wide, long, round arms."""
        volumes = [
            np.median(self.sections.areas[self.near(chain)]) * min(self.length(chain), NEAR)
            for chain in (self.trunk, *self.arms)
        ]
        return float(volumes[0] * min(volumes[1:]) * self.roundness**8)


def _solid(sections: Sections) -> Mask:
    """Sections that are neither specks nor inside another, as the inner face of a hollow wall is."""
    height, areas = sections.centres[:, 2], sections.areas
    small, large = np.nonzero((np.abs(height[:, None] - height) < SAME_SLICE) & (areas[:, None] < areas))
    solid = areas > SPECK
    solid[small[sections.depths(sections.centres[small], large) < 0]] = False
    return solid


def _parents(sections: Sections, solid: Mask, upward: int) -> Ints:
    """For each section the one that it grows out of, a slice or a few before it; -1 if none does."""
    rise = upward * (sections.centres[:, None, 2] - sections.centres[:, 2])
    child, parent = np.nonzero((rise > SAME_SLICE) & (rise <= MAX_GAP) & solid[:, None] & solid)
    outside = sections.depths(sections.centres[child], parent)
    radius = np.sqrt(sections.areas[child] / np.pi)
    cost = np.full(rise.shape, np.inf)
    touching = outside < radius + np.minimum(rise[child, parent], 1)
    cost[child, parent] = np.where(touching, rise[child, parent] + np.maximum(outside, 0), np.inf)
    return np.where(np.isfinite(cost).any(1), cost.argmin(1), -1)


def find_fork(sections: Sections) -> Fork | None:
    """The most convincing division of one vessel into two, in either direction; side stubs lose to it."""
    if len(sections.areas) < 5:
        return None
    solid = _solid(sections)
    links = {upward: _parents(sections, solid, upward) for upward in (1, -1)}
    forks = [fork for upward in links for fork in _forks(sections, links[upward], links[-upward], upward)]
    return max(forks, key=lambda fork: fork.score, default=None)


def _forks(sections: Sections, parents: Ints, merges: Ints, upward: int) -> list[Fork]:
    height = sections.centres[:, 2]
    children: dict[int, list[int]] = {}
    bulk = sections.areas.copy()  # of a section and of all that grows out of it
    for c in np.argsort(-upward * height):
        if parents[c] >= 0:
            bulk[parents[c]] += bulk[c]
            children.setdefault(parents[c], []).append(c)
    heirs = np.full(len(parents), -1)
    for parent, brood in children.items():
        brood.sort(key=lambda c: -bulk[c])
        heirs[parent] = brood[0]

    def follow(start: int, links: Ints) -> Ints:
        chain = [start]
        while links[chain[-1]] >= 0:
            chain.append(links[chain[-1]])
        return np.array(chain)

    forks = []
    for parent, brood in children.items():
        if len(brood) < 2 or parents[parent] < 0:
            continue
        arms = [follow(child, heirs) for child in brood[:2]]
        for arm, other in (arms, arms[::-1]):  # arms that touch again end there
            if merges[arm[-1]] in other[1:]:
                arms = [
                    each[upward * height[each] < upward * height[merges[arm[-1]]] - SAME_SLICE]
                    for each in arms
                ]
                break
        if min(map(len, arms)):
            split = (height[parent] + max(height[brood[:2]], key=lambda h: upward * h)) / 2
            forks.append(Fork(sections, follow(parent, parents), (arms[0], arms[1]), upward, split))
    return forks


def follow_guide(sections: Sections, guide: Fork) -> Fork:
    """Sort another boundary of the same scan, in the same upward frame, by the vessels of a guide.

    It may divide at another height (a lumen does so below the wall), or lack an arm. What lies
    outside the guide's vessels is left out.
    """
    centres, areas = sections.centres, sections.areas
    height, known = centres[:, 2], guide.sections.centres

    def outside(chain: Ints) -> Floats:
        beside = chain[np.abs(height[:, None] - known[chain, 2]).argmin(1)]
        return guide.sections.depths(centres, beside) - 0.5 * np.minimum(np.abs(height - known[beside, 2]), 3)

    from_trunk, *from_arms = map(outside, (guide.trunk, *guide.arms))
    arm = np.argmin(from_arms, 0)
    distance = np.where(height < guide.split, from_trunk, np.minimum(from_trunk + 0.5, np.min(from_arms, 0)))
    kept = _solid(sections) & (distance < 1)
    spacing = np.median(np.abs(np.diff(known[guide.trunk, 2])))
    siblings = (np.abs(height[:, None] - height) < max(0.45 * spacing, SAME_SLICE)) & kept & kept[:, None]
    divided = (
        siblings
        & (arm[:, None] != arm)
        & (np.minimum(areas[:, None], areas) > 0.01 * np.maximum(areas[:, None], areas))
    ).any(1)
    split = _own_split(height[kept], divided[kept], guide.split)
    vessel = np.where(height < split, -1, arm)
    rival = np.where(siblings & (vessel[:, None] == vessel) & ~np.eye(len(areas), dtype=bool), areas, 0).max(
        1, initial=0
    )
    # Where the trunk is briefly in two pieces, neither is the trunk.
    kept &= np.where(vessel < 0, rival < 0.25 * areas, rival <= areas)
    order = np.argsort(np.abs(height - split), kind="stable")
    trunk, first, second = (order[(kept & (vessel == v))[order]] for v in (-1, 0, 1))
    return Fork(sections, trunk, (first, second), 1, split)


def _own_split(height: Floats, divided: Mask, expected: float) -> float:
    """Just below the run of divided slices that is nearest the expected height."""
    if not divided.any() or np.abs(height[divided] - expected).min() > NEAR:
        return expected
    start = height[divided][np.abs(height[divided] - expected - 0.5).argmin()]
    single = height[~divided & (height < start)]
    if not len(single):
        return float(height.min() - 0.5)
    return float(single.max() + height[divided & (height > single.max())].min()) / 2


def uncapped(fork: Fork, chain: Ints) -> Ints:
    """A chain without its last sections, where those run across the cap that closes a mesh."""
    sections = fork.sections
    if sections.normals is None or len(chain) < 3:
        return chain
    facing = np.abs(unit(sections.normals) @ fork.direction(chain[-16:])) > 0.75
    sound = sections.total(facing * sections.sides)[chain] < 0.04 * sections.perimeters[chain]
    return chain[: np.flatnonzero(sound)[-1] + 1] if sound.any() else chain
