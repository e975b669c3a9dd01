"""A scan that was refused, drawn just as it was read, so that a reviewer can see what is wrong with it."""

import numpy as np

from carotidmap.carotid.anatomy.axis import ring_normals
from carotidmap.core.arrays import unit
from carotidmap.core.errors import InputError
from carotidmap.core.geometry import merged, tube
from carotidmap.core.manifest import ScanKey
from carotidmap.core.tracing import Boundary, Mesh
from carotidmap.figures.geometry.camera import Camera
from carotidmap.gui.review.anatomy import LAYER_SLICES, Anatomy
from carotidmap.readers.tracings import read_tracings
from carotidmap.study.model import Study

MEND = "Mend the file and apply the study table again, or exclude the scan."
BAND = 0.004
"""Half the width at which a contour is drawn, as a share of the scan's size, whatever its units."""


def as_read(study: Study, key: ScanKey) -> Anatomy:
    """Every tracing of a scan in its file's coordinates. An `InputError` if even its files cannot be read."""
    try:
        tracings = read_tracings(study.records[key], study.manifest.kind)
    except InputError:
        raise InputError(MEND) from None  # the cause is on show already, and would name the visit
    outer, inner = (
        merged([_drawn(each) for each in some]) if some else None
        for some in ([t.outer for t in tracings if t.outer], [t.inner for t in tracings if t.inner])
    )
    z = np.concatenate([mesh.vertices[:, 2] for mesh in (outer, inner) if mesh])
    heights = np.linspace(z.min(), z.max(), LAYER_SLICES + 2)[1:-1]
    first = tracings[0].outer or tracings[0].inner
    if first and not isinstance(first, Mesh):
        heights = np.unique(np.add.reduceat(first.points[:, 2], first.starts[:-1]) / np.diff(first.starts))
    camera = Camera((0.3, -1, 0.3), (0, 0, 1))
    return Anatomy(key, outer, inner, heights, camera, is_artery=bool(study.kind.words.lumen))


def _drawn(boundary: Boundary) -> Mesh:
    """A mesh as it is; each contour as a narrow band."""
    if isinstance(boundary, Mesh):
        return boundary
    halves = BAND * np.ptp(boundary.points, axis=0).max() * unit(ring_normals(boundary))
    polygons = np.split(boundary.points, boundary.starts[1:-1])
    return merged(
        [
            Mesh(np.concatenate([polygon - half, polygon + half]), tube(2, len(polygon)))
            for polygon, half in zip(polygons, halves, strict=True)
        ]
    )
