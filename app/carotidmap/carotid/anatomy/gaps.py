"""Where a vessel's sections show something other than its wall: caps, breaks and holes."""

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.rings import to_rings
from carotidmap.carotid.signed_distance import MAX_GAP
from carotidmap.core.arrays import Floats, Ints, Mask, unit

FACING = 0.75
"""Cosine between a mesh's normal and the vessel from which it is a cap, not the vessel's side."""
CAP_SHARE = 0.04
"""A section with more than this share of its outline on a cap is no section of the vessel."""
OPEN_END = 4.0
"""mm. Sections that are open for no longer at a vessel's end are those of a slanting cut across it."""
BREAK = 1.25
"""mm between a mesh's sections from which the vessel is broken there."""
SKIPPED = 1.75
"""Times the usual distance between slices, from which one was skipped."""
THROAT = 0.4
"""A lumen with under this share of its vessel's usual area is a throat: about 40 % narrower."""
END_SECTIONS = 30
"""The vessel's direction at an end is that of so many sections."""


def _sound_length(fork: Fork, chain: Ints) -> int:
    """How many sections of a chain come before the cap or the open end of a mesh."""
    sections = fork.sections
    if sections.normals is None or len(chain) < 3:
        return len(chain)
    steps = np.diff(sections.centres[chain[-END_SECTIONS:]], axis=0)
    along = unit(np.median(steps / steps[:, 2:], 0))  # the median, since a cap drags the last centres aside
    facing = np.abs(unit(sections.normals) @ along) > FACING
    sound: Mask = sections.total(facing * sections.sides)[chain] < CAP_SHARE * sections.perimeters[chain]
    if sections.mended is not None:
        heights, whole = sections.centres[chain, 2], np.flatnonzero(~sections.mended[chain])
        if len(whole) and abs(heights[-1] - heights[whole[-1]]) <= OPEN_END:
            sound &= ~sections.mended[chain]
    return int(np.flatnonzero(sound)[-1]) + 1 if sound.any() else len(chain)


def uncapped(fork: Fork, chain: Ints) -> Ints:
    """A chain without its last sections, where those run across a mesh's cap or its open end."""
    return chain[: _sound_length(fork, chain)]


def _breaks(fork: Fork, chain: Ints) -> Ints:
    """The places in a chain before which a mesh has no sections. Contours may be as sparse as they like."""
    gaps = np.abs(np.diff(fork.sections.centres[chain, 2]))
    return np.flatnonzero(gaps > (MAX_GAP if fork.sections.normals is None else 0.75)) + 1


def without_caps(fork: Fork) -> Fork:
    """Without the sections that round off each vessel's end, and each side of a break in it."""

    def trimmed(chain: Ints) -> Ints:
        pieces = np.split(chain, _breaks(fork, chain))
        for number, piece in enumerate(pieces):
            piece = uncapped(fork, piece)
            gap = abs(fork.sections.centres[piece[0], 2] - fork.split) if len(piece) else 0
            pieces[number] = uncapped(fork, piece[::-1])[::-1] if number or gap > BREAK else piece
        return np.concatenate(pieces)

    return fork.with_chains(map(trimmed, fork.chains))


def _untraced_throats(fork: Fork, chain: Ints) -> Mask:
    """Between which sections a lumen narrows and then skips slices, as where it is too fine to trace."""
    gaps, areas = np.abs(np.diff(fork.sections.centres[chain, 2])), fork.sections.areas[chain]
    if len(gaps) < 3:
        return np.zeros(len(gaps), bool)
    narrow = np.minimum(areas[1:], areas[:-1]) < THROAT * np.percentile(areas, 75)
    return narrow & (gaps > SKIPPED * np.median(gaps))


def unobserved_points(fork: Fork, is_lumen: bool) -> list[tuple[Floats, int]]:
    """Points (n, 3) that stand in for the boundary across holes, breaks and throats, each with its chain."""
    sections, found = fork.sections, []
    for number, chain in enumerate(fork.chains):
        if sections.filled is not None:
            found.append((sections.points[sections.filled & sections.of_points(chain)], number))
        if sections.normals is None and not is_lumen:
            continue
        joined = np.r_[fork.trunk[:1], chain] if number else chain
        heights = sections.centres[joined, 2]
        if sections.normals is None:
            bridged = np.flatnonzero(_untraced_throats(fork, chain)) + len(joined) - len(chain)
        else:
            bridged = np.flatnonzero(np.abs(np.diff(heights)) > BREAK)
        for at in bridged:
            ends = joined[at : at + 2]
            first, last = to_rings(
                sections.points, np.column_stack([sections.starts[ends], sections.starts[ends + 1]])
            )
            if number and at == 0:  # the branch is not the whole of the trunk
                first = last + np.array([0, 0, heights[0] - heights[1]])
            shares = np.linspace(0, 1, int(2 * abs(heights[at + 1] - heights[at])) + 1)[1:-1, None, None]
            found.append(((first + shares * (last - first)).reshape(-1, 3), number))
    return [(points, number) for points, number in found if len(points)]
