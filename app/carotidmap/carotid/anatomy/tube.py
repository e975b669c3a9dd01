"""An artery that was traced as one tube, CCA and ICA, with no ECA to show where it divides."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from carotidmap.carotid.anatomy.branches import Fork, follow, heirs_of, parents_of, solid_sections
from carotidmap.carotid.anatomy.gaps import uncapped
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.core.arrays import Floats, Ints, length
from carotidmap.core.motions import transform

SHORTEST = (4.0, 1.0)
"""mm of CCA and of ICA that a tube must have."""
END = 5.0
"""mm at each end over which the calibre says which is the CCA."""
TAPER, SLIGHT_TAPER = 1.08, 1.03
"""How many times as wide as the ICA the CCA must be to show a bulb, and to show which end is which."""
SURE_TAPER = 1.3
"""Under this, the wider end may be the bulb of a short ICA, and the patient's axes are the better guide."""
LEAST_SLOPE, LONGEST_LEAN = 0.12, 12.0
"""An ICA that slopes less off the CCA's line does not lean. One that does clears it within so many mm."""
FAIR_SLOPE = 0.3
"""A lean of this slope tells the level as well as the top of the bulb does."""
BULB_TOP = 0.8
"""The bulb ends where the tube last has this share of its excess width over the ICA's."""
BULB_LENGTH = 7.0
"""mm below that within which the level is proposed."""
BELOW_TOP = 2.0
"""mm below it at which the level lies, if nothing else is known."""
CCA_SPAN = (10.0, 24.0)
"""mm below the bifurcation between which the CCA gives its own line."""
LEDGE = 0.75
"""Where the area falls to this share from one slice to the next, the tracing has left the ECA behind."""
LEDGE_SPAN = 2.1
"""mm within which it must fall."""
LEDGE_ROUNDING = 1.3
"""mm by which the outline must also become less oblong there. A bulb that tapers steeply stays round."""
KNEE_CLEARANCE = 3.0
"""mm below the bulb's top by which the ICA has begun to lean. A later bend is plaque, or its own course."""
LEAN_SPAN = 9.0
"""mm of ICA whose offset from the CCA's line says where the ECA would be."""
LEAST_LEAN = 0.4
"""mm. A smaller offset says nothing."""


@dataclass(frozen=True)
class Hints:
    """What a scan's labels, its file or the manifest say, in the file's coordinates."""

    level: Floats | None = None  # (3,) a point stated to be at the level of the bifurcation
    junction: Floats | None = None  # (3,) where the labels change from CCA to ICA
    upward: Floats | None = None  # (3,) from the CCA toward the ICA
    in_patient: bool = False  # the file's z is known to run toward the head

    @property
    def point(self) -> Floats | None:
        return self.junction if self.level is None else self.level

    def find_tube(self, sections: Sections, pose: Floats, oriented: bool) -> Fork | None:
        """A long vessel, divided at the stated level, or else at its bulb. This is a `ForkFinder`."""
        point = None if self.point is None else transform(pose, self.point)
        chains = [chain for chain in vessels(sections) if len(chain) > 2]
        among_others = len(chains) > 1 and _side_by_side(sections, *chains[:2])
        chains = [chain for chain in chains if len(chain) > len(chains[0]) / 2]
        if point is not None or oriented:
            near = np.zeros(3) if point is None else point
            chains.sort(key=lambda chain: length(sections.centres[chain] - near).min())
        for chain in chains:
            whole = Fork(sections, chain, (chain[:0], chain[:0]), 1, 0.0)
            chain = uncapped(whole, uncapped(whole, chain)[::-1])[::-1]
            upward = 1 if oriented else self._upward(sections, chain, pose)
            fork = _divided(sections, chain[::upward], upward, point) if upward else None
            if fork and (point is not None or not among_others or _narrows(fork)):
                return fork
        return None

    def _upward(self, sections: Sections, chain: Ints, pose: Floats) -> int:
        """1 if a vessel's ICA is at its greater z, -1 if its CCA is, and 0 if nothing tells."""
        if self.upward is not None:
            return 1 if pose[2, :3] @ self.upward > 0 else -1
        heights, widths = sections.centres[chain, 2], _widths(sections, chain)
        for way in (1, -1):
            if _ledge(sections, chain[::way], way * heights[::way]) is not None:
                return way
        low, high = (np.median(widths[np.abs(heights - end) <= END]) for end in heights[[0, -1]])
        if self.in_patient and abs(pose[2, 2]) > 0.5 and max(low, high) < SURE_TAPER * min(low, high):
            return 1 if pose[2, 2] > 0 else -1
        if max(low, high) > SLIGHT_TAPER * min(low, high):
            return 1 if low > high else -1
        if self.point is None:
            return 0
        return 1 if pose[2, 2] > 0 else -1  # toward the head, in a scanner's coordinates


def _side_by_side(sections: Sections, first: Ints, second: Ints) -> bool:
    """Whether two vessels share more slices than a speck or the top of a bend would."""
    ends = np.array([sections.centres[chain[[0, -1]], 2] for chain in (first, second)])
    return bool(ends[:, 1].min() - ends[:, 0].max() > 2 * END)


def _narrows(tube: Fork) -> bool:
    """Whether a tube's far half of ICA is narrower than its CCA. A vein that merely bends is no carotid."""
    cca, ica = (
        np.median(_widths(tube.sections, c)) for c in (tube.trunk, np.array_split(tube.arms[0][::-1], 2)[0])
    )
    return bool(cca > TAPER * ica)


def _divided(sections: Sections, chain: Ints, upward: int, point: Floats | None) -> Fork | None:
    """A vessel, listed from its CCA, as a trunk and one arm; None if either would be too short."""
    heights = upward * sections.centres[chain, 2]
    level = _proposed_level(sections, chain, heights) if point is None else upward * float(point[2]) - 1e-3
    if not heights[0] + SHORTEST[0] <= level <= heights[-1] - SHORTEST[1]:
        return None
    below = heights < level
    return Fork(sections, chain[below][::-1], (chain[~below], chain[:0]), upward, upward * level)


def vessels(sections: Sections) -> list[Ints]:
    """Each vessel's sections by rising height, the longest first."""
    if len(sections) < 3:
        return []
    solid = solid_sections(sections)
    parents = parents_of(sections, solid, 1)
    heirs = heirs_of(sections, parents, 1)[1]
    chains = [follow(root, heirs) for root in np.flatnonzero(solid & (parents < 0)).tolist()]
    return sorted(chains, key=lambda chain: -np.ptp(sections.centres[chain, 2]))


def _widths(sections: Sections, chain: Ints) -> Floats:
    """Each section's least width, which an oblique cut does not stretch."""
    return _callipers(sections, chain).min(1)


def _callipers(sections: Sections, chain: Ints) -> Floats:
    """(n, 12) each section's width in all directions."""
    angles = np.linspace(0, np.pi, 12, endpoint=False)
    across = sections.points[:, :2] @ [np.cos(angles), np.sin(angles)]
    starts = sections.starts[:-1]
    return (np.maximum.reduceat(across, starts) - np.minimum.reduceat(across, starts))[chain]


def _proposed_level(sections: Sections, chain: Ints, heights: Floats) -> float:
    """Where the outline suddenly loses the ECA, if it does.

    Else it is in the bulb, where the ICA has leaned so far that its inner side crosses the CCA's line: the
    flow divider stands in the way of the CCA's flow. Plaque misleads both that lean and the bulb's top, but
    differently, so the level lies between what each says: nearer the first, the more plainly the ICA leans.
    """
    if (ledge := _ledge(sections, chain, heights)) is not None:
        return ledge
    widths = _widths(sections, chain)
    even = np.arange(heights[0], heights[-1] + 0.1, 0.25)
    smooth = gaussian_filter1d(np.interp(even, heights, widths), 6, mode="nearest")
    distal = np.median(smooth[even > even[-1] - END])
    bulb = np.median(smooth[smooth >= (distal + np.percentile(smooth, 90)) / 2].tolist() or [distal])
    top = float(even[np.flatnonzero(smooth >= distal + BULB_TOP * (bulb - distal)).max(initial=0)])
    if top < heights[0] + BULB_LENGTH:
        return np.nan  # a vessel that only flares at one end, as a CCA alone does
    near = (heights > top - BULB_LENGTH - CCA_SPAN[1]) & (heights < top + BULB_LENGTH)
    knee, slope = _knee(
        heights[near], sections.centres[chain[near], :2], max(top - KNEE_CLEARANCE, heights[0] + BULB_LENGTH)
    )
    if slope < LEAST_SLOPE:
        return top - BELOW_TOP if bulb > TAPER * distal else np.nan
    by_lean = np.clip(knee + min(bulb / 2 / slope, LONGEST_LEAN), top - BULB_LENGTH, top + BULB_LENGTH / 2)
    return float(np.average([by_lean, top - BELOW_TOP], weights=[slope**2, FAIR_SLOPE**2]))


def _knee(heights: Floats, centres: Floats, highest: float) -> tuple[float, float]:
    """Where two straight lines through a vessel's centres (n, 2) meet, and by what slope they differ."""
    best = (np.inf, np.nan, 0.0)
    for knee in (
        np.arange(heights[0] + SHORTEST[0], min(heights[-1] - END, highest), 0.5) if len(heights) > 4 else ()
    ):
        design = np.column_stack([np.ones(len(heights)), heights, np.maximum(heights - knee, 0)])
        fit = np.linalg.lstsq(design, centres, rcond=None)[0]
        best = min(best, (float(np.sum((design @ fit - centres) ** 2)), float(knee), float(length(fit[2]))))
    return best[1:]


def _ledge(sections: Sections, chain: Ints, heights: Floats) -> float | None:
    """The height at which a vessel, listed from its CCA, suddenly loses one side of its outline."""
    areas, oblong = sections.areas[chain], np.ptp(_callipers(sections, chain), axis=1)
    later = np.maximum(np.searchsorted(heights, heights + LEDGE_SPAN) - 1, np.arange(len(heights)) + 1)
    after = np.array([areas[at : at + 3].max(initial=0) or np.inf for at in later])
    before = np.array([areas[max(at - 1, 0) : at + 1].min() for at in range(len(areas))])
    rounder = oblong - oblong[np.minimum(later, len(chain) - 1)] > LEDGE_ROUNDING
    falls = np.where(rounder & (heights > heights[0] + SHORTEST[0]), after / before, np.inf)
    if falls[first := int(falls.argmin())] >= LEDGE:
        return None
    at = first + int(np.argmin(np.diff(areas[first : later[first] + 1])))
    return float(heights[at : at + 2].mean())


def straight_cca(fork: Fork) -> Ints:
    """The trunk's sections below where a single tube begins to lean into the ICA, as far as it has any."""
    trunk = fork.near(uncapped(fork, fork.trunk), CCA_SPAN[1])
    return trunk[min(len(fork.near(trunk, CCA_SPAN[0])), len(trunk) // 2) :]


def ledge_jump(tube: Fork) -> Floats | None:
    """(2,) mm by which the outline's centre jumps where the tracing leaves the ECA behind, if it does."""
    chain = np.r_[tube.near(tube.trunk, LONGEST_LEAN)[::-1], tube.near(tube.arms[0], LONGEST_LEAN)]
    centres = tube.sections.centres[chain]
    if (ledge := _ledge(tube.sections, chain, centres[:, 2])) is None:
        return None
    above = int(np.searchsorted(centres[:, 2], ledge))
    return centres[above, :2] - centres[above - 1, :2]


def lean(fork: Fork) -> Floats:
    """(2,) mm by which the ICA's first part lies aside from the line of the CCA, away from the ECA."""
    centres, trunk = fork.sections.centres, straight_cca(fork)
    way = fork.direction(trunk if np.ptp(centres[trunk, 2]) >= END else trunk[:1])
    offsets = centres[fork.near(fork.arms[0], LEAN_SPAN)] - centres[trunk].mean(0)
    return (offsets - offsets[:, 2:] / way[2] * way)[:, :2].mean(0)
