"""What was traced round and under a map, as triangles."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from carotidmap.core.arrays import Floats, Ints, nanmean
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.figures.panels import Panel
from carotidmap.study.model import Layout, MappedStudy

FADE = 2.5
"""mm over which the map's colour gives way to grey on a branch."""
KEPT = 24
_CONTEXTS: WeakKeyDictionary[Layout, dict[int | None, Mesh | None]] = WeakKeyDictionary()


def inner_mesh(mapped: MappedStudy, scan: int | None) -> Mesh | None:
    """What lies under the mapped surface: the lumen, or a layer's other surface. None means the mean's."""
    if np.isnan(mapped.maps.inner if scan is None else mapped.maps.inner[scan]).all():
        return None
    return mapped.kind.inner_mesh(mapped, scan)


def context_mesh(mapped: MappedStudy, scan: int | None) -> Mesh | None:
    """What was traced where the map is not, such as the ECA. None means the mean's.

    Warps only slide landmarks along the wall, so the latest few are kept for as long as their layout is.
    """
    kept = _CONTEXTS.setdefault(mapped.layout, {})
    try:
        found = kept.pop(scan)
    except KeyError:
        found = mapped.kind.context(mapped, scan)
    kept[scan] = found
    for oldest in list(kept)[:-KEPT]:
        kept.pop(oldest, None)
    return found


def context_colours(template: Template, panel: Panel, context: Mesh, grey: tuple[int, ...]) -> Ints:
    """(V, 4) uint8 RGBA: grey, fading in from where a branch leaves the map, so that the two are one."""
    colours = np.tile(np.array([*grey[:3], 255], np.uint8), (len(context.vertices), 1))
    origin = template.branch_origin[np.isfinite(panel.shape[template.branch_origin, 0])]
    if len(origin) and not panel.binary:
        distance, nearest = KDTree(panel.shape[origin]).query(context.vertices, distance_upper_bound=FADE)
        near = np.isfinite(distance)
        share = np.cos(np.pi / 2 * distance[near, None] / FADE) ** 2
        colours[near] = np.rint(share * panel.colours[origin[nearest[near]]] + (1 - share) * colours[near])
    return colours


def map_ends(mapped: MappedStudy, shape: Floats) -> dict[str, Floats]:
    """`Template.open_ends` of a shape that is drawn alone. A branch beyond the map is named at its origin."""
    template = mapped.template
    origin, ends = shape[template.branch_origin], template.open_ends(shape, None)
    if not len(origin) or np.isnan(origin).any():
        return ends
    return dict.fromkeys(template.open_ends(mapped.mean_shape, context_mesh(mapped, None)), origin) | ends


def branch_names(ends: dict[str, Floats]) -> list[tuple[str, Floats]]:
    """Each vessel's name, and the middle (3,) of its open end, from `Template.open_ends`."""
    return [(name, nanmean(ring)) for name, ring in ends.items()]
