"""Which sections are the trunk and which the two arms of a bifurcation."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.carotid.field import MAX_GAP
from carotidmap.core.arrays import Floats, Ints, Mask, unit

SAME_SLICE = 0.12
"""mm. Sections nearer than this in height are side by side, not one above the other."""
SPECK = 0.02
"""mm². A smaller section is noise."""
JUDGED = (25.0, 10.0, 10.0)
"""mm of the trunk and of each arm on which a fork is judged."""
NEAR = 10.0
"""mm. Two boundaries of one scan divide no further apart than this."""


@dataclass(frozen=True, eq=False)
class Fork:
    """Sections of a trunk and of two arms, each listed outward from where they meet."""

    sections: Sections
    trunk: Ints
    arms: tuple[Ints, Ints]
    upward: int  # 1 if the arms are at greater z than the trunk, else -1
    split: float  # z between the trunk and the arms

    @property
    def size(self) -> int:
        return len(self.trunk) + sum(map(len, self.arms))

    def near(self, chain: Ints, distance: float) -> Ints:
        """The part of a chain within a distance of the split; at least its first section."""
        return chain[: max(1, int(np.sum(np.abs(self.sections.centres[chain, 2] - self.split) <= distance)))]

    def length(self, chain: Ints) -> float:
        return float(abs(self.sections.centres[chain[-1], 2] - self.split))

    def direction(self, chain: Ints) -> Floats:
        """Unit vector of the line through a chain's centres, toward greater z."""
        centres = self.sections.centres[chain]
        centres = centres - centres.mean(0)
        return unit(centres.T @ centres[:, 2]) if len(chain) > 1 else np.array([0.0, 0.0, 1.0])

    def _judged(self, values: Floats) -> list[float]:
        """The median of a value for each section over the trunk, and over each arm."""
        chains = zip((self.trunk, *self.arms), JUDGED, strict=True)
        return [float(np.median(values[self.near(chain, reach)])) for chain, reach in chains]

    @property
    def areas(self) -> list[float]:
        return self._judged(self.sections.areas)

    @property
    def roundness(self) -> float:
        """Of the least round of the three vessels: 1 for circles, less if they are cut obliquely."""
        return min(self._judged(4 * np.pi * self.sections.areas / self.sections.perimeters**2))

    @property
    def score(self) -> float:
        """Greater for a long, round trunk that divides into two wide, long, round arms.

        A tight bend, cut across, also looks like a fork, but its trunk is no longer than it is wide.
        """
        lengths = np.minimum([self.length(chain) for chain in (self.trunk, *self.arms)], JUDGED)
        volumes = lengths * self.areas
        slender = min(lengths[0] / np.sqrt(self.areas[0]) / 2, 1)
        return float(volumes[0] * slender * min(volumes[1:]) * self.roundness**8)


def _solid(sections: Sections) -> Mask:
    """Sections that are neither specks nor inside another, as the inner face of a hollow wall is."""
    height, areas = sections.centres[:, 2], sections.areas
    rank = areas.argsort().argsort()  # of two copies of one section, one is inside the other
    small, large = np.nonzero((np.abs(height[:, None] - height) < SAME_SLICE) & (rank[:, None] < rank))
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
            forks.append(Fork(sections, follow(parent, parents), arms, upward, split))
    return forks


def follow_guide(sections: Sections, guide: Fork) -> Fork:
    """Sort another boundary of the same scan, in the same upward frame, by the vessels of a guide.

    It may divide at another height (a lumen does so below the wall), or lack an arm. What lies
    outside the guide's vessels is left out.
    """
    centres, areas = sections.centres, sections.areas
    height, known = centres[:, 2], guide.sections.centres

    beside = [
        chain[np.abs(height[:, None] - known[chain, 2]).argmin(1)] for chain in (guide.trunk, *guide.arms)
    ]
    from_trunk, *from_arms = (
        guide.sections.depths(centres, at) - 0.5 * np.minimum(np.abs(height - known[at, 2]), 3)
        for at in beside
    )
    spans_both = np.all([sections.depths(known[at], np.arange(len(areas))) < 0 for at in beside[1:]], 0)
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
    divided |= (height > guide.split) & ~spans_both  # the other arm's lumen may be occluded
    split = _own_split(height[kept], divided[kept], guide.split)
    vessel = np.where(height < split, -1, arm)
    rival = np.where(siblings & (vessel[:, None] == vessel) & ~np.eye(len(areas), dtype=bool), areas, 0).max(
        1, initial=0
    )
    # Neither of two pieces is the trunk, and what joins the two arms is neither of them.
    kept &= np.where(vessel < 0, rival < 0.25 * areas, (rival <= areas) & ~spans_both)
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
    """A chain without its last sections, where those run across a mesh's cap or its open end."""
    sections = fork.sections
    if sections.normals is None or sections.mended is None or len(chain) < 3:
        return chain
    steps = np.diff(sections.centres[chain[-30:]], axis=0)
    along = unit(np.median(steps / steps[:, 2:], 0))  # the median, since a cap drags the last centres aside
    facing = np.abs(unit(sections.normals) @ along) > 0.75
    sound = sections.total(facing * sections.sides)[chain] < 0.04 * sections.perimeters[chain]
    sound &= ~sections.mended[chain]
    return chain[: np.flatnonzero(sound)[-1] + 1] if sound.any() else chain
