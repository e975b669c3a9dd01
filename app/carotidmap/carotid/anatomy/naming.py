"""Evidence on which arm of a fork is the ICA. Each ratio is above 1 in favour of the first arm."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.core.arrays import Floats
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Boundary, Mesh

CALIBRE_SPAN = 8.0
"""mm past the bifurcation over which the branches' sizes are compared."""
LONGER_BY = 30.0
LENGTH_CUE = 1.5
"""A branch traced LONGER_BY mm further than the other counts as this much larger."""


def likeness(forks: Sequence[Fork], *, by_wall: bool) -> float:
    """The arms' ratio of cross-section over repeats: of their walls, or of their lumens."""
    return float(np.exp(np.mean([np.log(_calibre_ratio(f) if by_wall else _widest_ratio(f)) for f in forks])))


def _calibre_ratio(fork: Fork) -> float:
    """Cross-section of the first arm over the second's, square to each, over the length that both have."""
    span = min(CALIBRE_SPAN, *map(fork.length, fork.arms)) + 0.01
    near = [fork.near(arm, span) for arm in fork.arms]
    first, second = (fork.sections.areas[arm].mean() * fork.direction(arm)[2] for arm in near)
    return float(first / second)


def _widest_ratio(fork: Fork) -> float:
    """The same for a lumen, which plaque may narrow: each arm is judged where it is wide.

    A section's least width is used, since an oblique cut or a side branch leaves that unchanged.
    """
    sections, span = fork.sections, min(map(fork.length, fork.arms)) + 0.01
    offsets = sections.points[:, :2] - np.repeat(sections.centres[:, :2], np.diff(sections.starts), 0)
    moments = sections.total(sections.sides[:, None, None] * offsets[:, :, None] * offsets[:, None])
    squared_widths = np.linalg.eigvalsh(moments)[:, 0] / sections.perimeters
    first, second = (np.percentile(squared_widths[fork.near(arm, span)], 75) for arm in fork.arms)
    return float(first / second)


def length_cue(boundary: Boundary, pose: Floats, fork: Fork) -> float:
    """In a scan of the whole neck the ICA runs on to the skull, while the ECA soon breaks up or ends."""
    if not isinstance(boundary, Mesh):
        return 1.0
    vertices = transform(pose, boundary.vertices)
    above = vertices[:, 2] > fork.split
    if np.linalg.norm(vertices[above], axis=1).max() < 1.3 * LONGER_BY:
        return 1.0
    from scipy.sparse.csgraph import dijkstra

    faces = boundary.faces[above[boundary.faces].all(1)]
    first, second = faces.ravel(), np.roll(faces, 1, 1).ravel()
    lengths = np.linalg.norm(vertices[first] - vertices[second], axis=1)
    graph = sparse.csr_matrix((lengths, (first, second)), shape=(len(vertices),) * 2)
    span = min(2 * CALIBRE_SPAN, *map(fork.length, fork.arms))
    tips = fork.sections.points[fork.sections.starts[[fork.near(arm, span)[-1] for arm in fork.arms]]]
    seeds = [int(np.linalg.norm(vertices - tip, axis=1).argmin()) for tip in tips]
    distance, _, source = dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)
    lead = distance[source == seeds[0]].max(initial=0) - distance[source == seeds[1]].max(initial=0)
    return float(LENGTH_CUE ** np.sign(lead)) if abs(lead) > LONGER_BY else 1.0
