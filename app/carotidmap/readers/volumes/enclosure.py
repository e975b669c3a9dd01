"""Which of a volume's unnamed labels is the lumen, going by its place. It is only ever proposed."""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.arrays import Ints
from carotidmap.readers.volumes.volume import Segment, Volume

ENCLOSED = 0.7
"""The share of a label's surface that other labels must cover. A lumen's cut ends are bare."""
MOST_LABELS = 8
"""With more, the volume shows other structures too, and lying inside one says nothing."""
MARGIN = 3
"""Voxels kept round the labels."""


def segment_places(volume: Volume, segments: Sequence[Segment]) -> Ints:
    """(I, J, K) each voxel's place in `segments`, or -1, cropped to them. Of two, the smaller counts."""
    labelled, spans = volume.layers.any(0), []
    for axis in range(3):
        (held,) = np.nonzero(np.any(labelled, tuple({0, 1, 2} - {axis})))
        spans.append(slice(max(held[0] - MARGIN, 0), held[-1] + 1 + MARGIN))
    layers, order = volume.layers[:, *spans], list(range(len(segments)))
    if len(layers) > 1:
        order.sort(key=lambda at: -np.count_nonzero(layers[segments[at].layer] == segments[at].code))
    places = np.full(layers.shape[1:], -1, np.int16)
    for at in order:
        places[layers[segments[at].layer] == segments[at].code] = at
    return places


def enclosed(places: Ints, count: int) -> tuple[int, list[int]] | None:
    """The largest of `count` labels that lies inside others, and those round it; None if that is unclear."""
    if not 2 <= count <= MOST_LABELS:
        return None
    contacts = np.zeros((count + 1, count + 1), int)  # shared faces; the last row is the background
    for axis in range(3):
        along = np.moveaxis(places, axis, 0)
        differ = along[1:] != along[:-1]
        np.add.at(contacts, (along[1:][differ], along[:-1][differ]), 1)
    contacts = (contacts + contacts.T)[:count]
    inside = np.flatnonzero(contacts[:, :count].sum(1) > ENCLOSED * contacts.sum(1)).tolist()
    if not inside:
        return None
    lumen = max(inside, key=lambda at: np.count_nonzero(places == at))
    wall = [at for at in range(count) if contacts[lumen, at] and at not in inside]
    elsewhere = [at for at in inside if not contacts[at, [lumen, *wall]].any()]  # such as the other side
    return (lumen, wall) if wall and not elsewhere else None
