"""Threshold-free cluster enhancement (Smith and Nichols 2009) and connected clusters."""

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, kernel


@kernel
def _enhance(z: Floats, orders: Ints, starts: Ints, neighbours: Ints, areas: Floats, out: Floats) -> None:
    """Lower the threshold past one landmark at a time. Each becomes the root of the clusters it joins."""
    size = len(areas)
    root, parent, extent = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    side = np.empty(size, np.int8)
    for b in range(len(z)):
        heights, order = z[b], orders[b]
        for v in range(size):
            side[v] = 0
        count = 0
        while count < size and heights[order[count]] != 0:
            v = order[count]
            count += 1
            sign = 1 if heights[v] > 0 else -1
            root[v], parent[v], area = v, -1, areas[v]
            for edge in range(starts[v], starts[v + 1]):
                u = neighbours[edge]
                if side[u] == sign:
                    while root[u] != u:
                        above = root[u]
                        root[u] = v
                        u = above
                    if u != v:
                        root[u] = parent[u] = v
                        area += extent[u]
            side[v], extent[v] = sign, area
        for i in range(count - 1, -1, -1):
            v = order[i]
            u = parent[v]
            floor, below = (0.0, 0.0) if u < 0 else (np.float64(heights[u]), out[b, u])
            out[b, v] = below + np.sqrt(extent[v]) * abs(np.float64(heights[v]) ** 3 - floor**3) / 3


def enhance(z: Floats, adjacency: sparse.csr_array, areas: Floats) -> Floats:
    """TFCE (B, N) of finite maps z (B, N): ∫ √area(h) h² dh from 0 to |z|, with no step size.

    area(h) is the summed `areas` (N,) of the connected landmarks beyond h with the same sign.
    """
    z = np.ascontiguousarray(z, np.float32)
    # Positive floats sort as their bits do, and sorting with the index in the low bits beats argsort.
    keys = (~np.abs(z).view(np.uint32)).astype(np.uint64) << 32 | np.arange(z.shape[1], dtype=np.uint64)
    keys.sort()
    out = np.zeros(z.shape)
    links = adjacency.indptr.astype(np.uint32), adjacency.indices.astype(np.uint32)
    _enhance(z, keys.astype(np.uint32), *links, np.array(areas, float), out)
    return out


def connected(signs: Ints, adjacency: sparse.csr_array) -> list[Ints]:
    """The landmarks of each connected cluster in which `signs` (N,) is all 1 or all −1."""
    found: list[Ints] = []
    for members in filter(len, (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0))):
        count, labels = sparse.csgraph.connected_components(adjacency[members][:, members], directed=False)
        found += [members[labels == k] for k in range(count)]
    return found
