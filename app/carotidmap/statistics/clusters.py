"""Threshold-free cluster enhancement (Smith and Nichols 2009) and connected clusters."""

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, kernel


@kernel
def _tfce(
    z: Floats, orders: Ints, counts: Ints, starts: Ints, neighbours: Ints, areas: Floats, out: Floats
) -> None:
    """Lower the threshold past one landmark at a time, joining clusters by union-find; then sum back up.

    A cluster is named by the step (from 1) that began it; 0 is none. Each step is a node of the tree of
    clusters, whose parent is the next step that changes its cluster.
    """
    size = len(areas)
    label = np.zeros((2, size), np.uint32)  # each landmark's cluster, for each sign
    links, sums = np.zeros((3, size + 1), np.uint32), np.zeros((3, size + 1))
    root, latest, parent, extent, cube, total = links[0], links[1], links[2], sums[0], sums[1], sums[2]
    for b in range(len(z)):
        label.fill(0)
        steps = counts[b]
        for step in range(1, steps + 1):
            v = orders[b, step - 1]
            side, area, home = np.uint8(z[b, v] > 0), areas[v], np.uint32(0)
            for edge in range(starts[v], starts[v + 1]):  # free of branches, which would dominate the time
                home = max(home, root[label[side, neighbours[edge]]])
            while root[home] != home:
                home = root[home]
            if home:
                parent[latest[home]] = step
                area += extent[latest[home]]
            else:
                root[step] = home = np.uint32(step)
            for edge in range(starts[v], starts[v + 1]):
                first = label[side, neighbours[edge]]
                other = root[first]
                if min(other, other ^ home):  # neither none nor home
                    while root[other] != other:
                        other = root[other]
                    if other != home:
                        parent[latest[other]] = step
                        area += extent[latest[other]]
                    root[first] = root[other] = root[home] = min(home, other)
                    home = root[first]
            label[side, v], latest[home], parent[step] = home, step, 0
            extent[step], cube[step] = area, abs(np.float64(z[b, v])) ** 3 / 3
        for step in range(steps, 0, -1):
            total[step] = total[parent[step]] + np.sqrt(extent[step]) * (cube[step] - cube[parent[step]])
            out[b, orders[b, step - 1]] = total[step]


def tfce(z: Floats, adjacency: sparse.csr_array, areas: Floats) -> Floats:
    """TFCE (B, N) of finite maps z (B, N): ∫ √area(h) h² dh from 0 to |z|, with no step size.

    area(h) is the summed `areas` (N,) of the connected landmarks beyond h with the same sign.
    """
    z = np.ascontiguousarray(z, np.float32)
    # Positive floats sort as their bits do, and sorting with the index in the low bits beats argsort.
    keys = (~np.abs(z).view(np.uint32)).astype(np.uint64) << 32 | np.arange(z.shape[1], dtype=np.uint64)
    keys.sort()
    out = np.zeros(z.shape)
    links = adjacency.indptr.astype(np.uint32), adjacency.indices.astype(np.uint32)
    _tfce(z, keys.astype(np.uint32), np.count_nonzero(z, axis=1), *links, np.array(areas, float), out)
    return out


def connected(signs: Ints, adjacency: sparse.csr_array) -> list[Ints]:
    """The landmarks of each connected cluster in which `signs` (N,) is all 1 or all −1."""
    found: list[Ints] = []
    for members in filter(len, (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0))):
        count, labels = sparse.csgraph.connected_components(adjacency[members][:, members], directed=False)
        found += [members[labels == k] for k in range(count)]
    return found
