"""What was traced round and under a map, as triangles."""

from weakref import WeakKeyDictionary

import numpy as np

from carotidmap.core.arrays import Floats, known_mean
from carotidmap.core.template import Template
from carotidmap.core.tracing import Mesh
from carotidmap.study.model import Layout, MappedStudy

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


def branch_names(shape: Floats, context: Mesh | None, template: Template) -> list[tuple[str, Floats]]:
    """Each vessel's name, and the middle (3,) of its open end."""
    return [(name, known_mean(ring)) for name, ring in template.open_ends(shape, context).items()]
