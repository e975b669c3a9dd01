"""Makes a mesh a clean disk or sphere, or says what prevents it.

A half-edge h = 3f + k runs from corner k of triangle f to its next corner.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.geometry import bulge, face_areas, turned_over
from carotidmap.core.text import counted
from carotidmap.core.tracing import Mesh

MOST_TRIANGLES = 1_000_000
STRAY_SHARE = 0.1  # of the area: more than this outside the largest piece is no debris
MOST_HANDLES = 20  # more are not the odd flaw of a segmentation
TINY_EDGES, TINY_GIRTH = 16, 0.3
"""A hole or handle is a flaw if a loop round it has at most so many edges, and this length over √area."""


def clean(mesh: Mesh, name: str) -> tuple[Mesh, list[str]]:
    """One manifold piece, wound outward, with no handle and at most one rim; and the repairs made."""
    if len(mesh.faces) > MOST_TRIANGLES:
        raise InputError(f"the {name} has {len(mesh.faces):,} triangles; the limit is {MOST_TRIANGLES:,}")
    if len(mesh.faces) < 4 or not face_areas(mesh).sum() > 0:
        raise InputError(f"the {name} is empty, or has fewer than four triangles")

    mesh, strays = _largest_piece(mesh, name)
    mesh, rewound = _wind(mesh, name)
    used = len(np.unique(mesh.faces))
    mesh = _part(mesh, twins(mesh.faces))
    repairs = [
        (strays, "left out {}", "stray piece"),
        (rewound, "turned over {}", "triangle"),
        (len(mesh.vertices) - used, "parted the surface at {} where it touched itself", "point"),
    ]
    mesh, pinholes, handles = _simplify(mesh, name)
    repairs += [(pinholes, "filled {}", "pinhole"), (handles, "cut {}", "tiny handle")]
    notices = [
        f"{name}: {text.format(counted(int(number), noun))}" for number, text, noun in repairs if number
    ]
    return turned_over(mesh) if bulge(mesh) < 0 else mesh, notices


def twins(faces: Ints) -> Ints:
    """(3F,) the other half-edge of each edge that exactly two triangles share; else -1."""
    start, end = _ends(faces)
    codes = np.minimum(start, end) * (faces.max() + 1) + np.maximum(start, end)
    order = np.argsort(codes, kind="stable")
    _, first, counts = np.unique(codes[order], return_index=True, return_counts=True)
    one, other = order[first[counts == 2]], order[first[counts == 2] + 1]
    twin = np.full(len(codes), -1)
    twin[one], twin[other] = other, one
    return twin


def rims(faces: Ints) -> list[Ints]:
    """The vertices of each boundary of a manifold mesh, in order, with the surface on the left."""
    start, end = _ends(faces)
    free = twins(faces) < 0
    following = dict(zip(start[free].tolist(), end[free].tolist(), strict=True))
    loops = []
    while following:
        loop = [next(iter(following))]
        while (vertex := following.pop(loop[-1], loop[0])) != loop[0]:
            loop.append(vertex)
        loops.append(np.array(loop))
    return loops


def steps(loop: Floats) -> Floats:
    """Length of the step from each point (n, 3) of a closed line to the next."""
    return np.linalg.norm(np.roll(loop, -1, axis=0) - loop, axis=1)


def _ends(faces: Ints) -> tuple[Ints, Ints]:
    return faces.ravel(), faces[:, [1, 2, 0]].ravel()


def _graph(first: Ints, second: Ints, size: int, lengths: Floats | None = None) -> sparse.csr_array:
    weights = np.ones(len(first)) if lengths is None else lengths
    return sparse.csr_array((weights, (first.astype(np.int32), second.astype(np.int32))), shape=(size, size))


def _groups(first: Ints, second: Ints, size: int) -> Ints:
    return csgraph.connected_components(_graph(first, second, size), directed=False)[1].astype(np.int64)


def _largest_piece(mesh: Mesh, name: str) -> tuple[Mesh, int]:
    twin = twins(mesh.faces)
    paired = np.flatnonzero(twin >= 0)
    piece = _groups(paired // 3, twin[paired] // 3, len(mesh.faces))
    areas = np.bincount(piece, face_areas(mesh))
    if areas.max() < (1 - STRAY_SHARE) * areas.sum():
        raise InputError(
            f"the {name} is in {len(areas)} pieces, of which the largest has {areas.max() / areas.sum():.0%} "
            "of the area; it must be one surface"
        )
    return Mesh(mesh.vertices, mesh.faces[piece == areas.argmax()], mesh.values), len(areas) - 1


def _wind(mesh: Mesh, name: str) -> tuple[Mesh, int]:
    """Wind all triangles as most are. Each appears in a graph twice, once for each way round."""
    twin, count, (start, _) = twins(mesh.faces), len(mesh.faces), _ends(mesh.faces)
    paired = np.flatnonzero(twin >= 0)
    one, other = paired // 3, twin[paired] // 3 + count * (start[paired] == start[twin[paired]])
    side = _groups(np.r_[one, one + count], np.r_[other, (other + count) % (2 * count)], 2 * count)
    if side[0] == side[count]:
        raise InputError(f"the {name} is one-sided, like a Möbius strip")
    wrong = side[:count] != np.bincount(side[:count]).argmax()
    faces = np.where(wrong[:, None], mesh.faces[:, ::-1], mesh.faces)
    return Mesh(mesh.vertices, faces, mesh.values), int(wrong.sum())


def _part(mesh: Mesh, twin: Ints) -> Mesh:
    """Give each fan of triangles its own vertex; only half-edges that have a twin hold a fan together."""
    paired = np.flatnonzero(twin >= 0)
    vertex = _groups(paired, twin[paired] // 3 * 3 + (twin[paired] + 1) % 3, len(twin))
    source = np.empty(vertex.max() + 1, int)
    source[vertex] = mesh.faces.ravel()
    return Mesh(mesh.vertices[source], vertex.reshape(-1, 3), {k: v[source] for k, v in mesh.values.items()})


def _cap(mesh: Mesh, loops: list[Ints]) -> Mesh:
    """Close each loop with a fan round a new vertex at its middle."""

    def extended(values: Floats) -> Floats:
        return np.concatenate([values, *(values[loop].mean(0)[None] for loop in loops)])

    fans = [
        np.c_[np.roll(loop, -1), loop, np.full(len(loop), middle)]
        for middle, loop in enumerate(loops, len(mesh.vertices))
    ]
    values = {name: extended(values) for name, values in mesh.values.items()}
    return Mesh(extended(mesh.vertices), np.concatenate([mesh.faces, *fans]), values)


def _simplify(mesh: Mesh, name: str) -> tuple[Mesh, int, int]:
    """Fill pinholes and cut tiny handles; gives how many of each."""
    girth = TINY_GIRTH * np.sqrt(face_areas(mesh).sum())
    loops = rims(mesh.faces)
    tiny = [_is_pinhole(mesh.vertices[loop], girth) for loop in loops]
    holes = [loop for loop, small in zip(loops, tiny, strict=True) if not small]
    mesh = _cap(mesh, [loop for loop, small in zip(loops, tiny, strict=True) if small])
    kept = np.ones(len(mesh.faces), bool)
    mesh = _cap(mesh, holes)
    kept = np.r_[kept, np.zeros(len(mesh.faces) - len(kept), bool)]
    handles = left = (4 - 2 * len(mesh.vertices) + len(mesh.faces)) // 4  # V − E + F = 2 − 2g
    while 0 < left <= MOST_HANDLES and len(holes) < 2:
        twin = twins(mesh.faces)
        cut = _tiny_loop(mesh, twin, girth)
        if cut is None:
            break
        mesh = _part(mesh, np.where(cut, -1, twin))
        mesh, left = _cap(mesh, rims(mesh.faces)), left - 1
    if left or len(holes) > 1:
        raise InputError(
            f"the {name} has {counted(handles, 'handle')} and {counted(len(holes), 'hole')}; it must have no "
            "handle, and either no hole (like a sphere) or one (like a disk)"
        )
    if holes:
        mesh = Mesh(mesh.vertices, np.delete(mesh.faces, np.flatnonzero(~kept), axis=0), mesh.values)
        mesh = _part(mesh, twins(mesh.faces))
    return mesh, sum(tiny), handles


def _is_pinhole(loop: Floats, girth: float) -> bool:
    """The slit left by parting a surface runs along each of its edges several times; they count once."""
    distinct = np.unique(loop + np.roll(loop, -1, axis=0), axis=0, return_index=True)[1]
    return len(distinct) <= TINY_EDGES and steps(loop)[distinct].sum() < girth


def _fences(faces: Ints, twin: Ints) -> list[Mask]:
    """Sets of half-edges, such that a loop round or through a handle uses one an odd number of times.

    Edges that are neither crossed by a spanning tree of the triangles nor in one of the vertices
    each close a ring of triangles in the first tree (tree-cotree decomposition).
    """
    (start, end), face = _ends(faces), np.arange(len(twin)) // 3
    parent = csgraph.breadth_first_order(_graph(face, twin // 3, len(faces)), 0)[1]
    upward = np.zeros(len(faces), int)
    toward = np.flatnonzero(twin // 3 == parent[face])
    upward[face[toward]] = toward
    free = np.ones(len(twin), bool)
    free[upward[1:]] = free[twin[upward[1:]]] = False
    above = csgraph.breadth_first_order(_graph(start[free], end[free], faces.max() + 1), 0)[1]
    fences = []
    for edge in np.flatnonzero(free & (start < end) & (above[start] != end) & (above[end] != start)):
        fence = np.zeros(len(twin), bool)
        fence[edge] = True
        for triangle in (edge // 3, twin[edge] // 3):
            while triangle:
                fence[upward[triangle]] ^= True
                triangle = parent[triangle]
        fences.append(fence | fence[twin])
    return fences


def _tiny_loop(mesh: Mesh, twin: Ints, girth: float) -> Mask | None:
    """Half-edges of the shortest loop that does not divide a closed mesh, if it is tiny.

    Such a loop leads from a vertex to its copy, in two copies of the mesh that swap along a fence.
    """
    (start, end), size = _ends(mesh.faces), len(mesh.vertices)
    lengths = np.linalg.norm(mesh.vertices[start] - mesh.vertices[end], axis=1)
    lengths += 1e-3 * lengths.mean()
    girth, best = min(girth, 2 * TINY_EDGES * lengths.mean()), None
    for fence in _fences(mesh.faces, twin):
        ends = np.r_[end + size * fence, end + size * ~fence]
        cover = _graph(np.r_[start, start + size], ends, 2 * size, np.tile(lengths, 2))
        for vertex in np.unique(start[fence & (start < end)]):
            distance, before = csgraph.dijkstra(cover, indices=vertex, limit=girth, return_predecessors=True)
            if distance[vertex + size] < girth:
                path = [vertex + size]
                while path[-1] != vertex:
                    path.append(before[path[-1]])
                loop = np.array(path, np.int64) % size
                if len(set(loop)) == len(loop) - 1 <= TINY_EDGES:
                    girth, best = distance[vertex + size], loop
    if best is None:
        return None
    cut = np.isin(start * size + end, best[:-1] * size + best[1:])
    return cut | cut[twin]
