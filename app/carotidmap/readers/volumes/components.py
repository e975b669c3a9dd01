"""Calcification, lipid and haemorrhage: their segments in a volume, and their shapes."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from carotidmap.core.arrays import Floats
from carotidmap.core.composition import COMPONENTS, Component
from carotidmap.core.manifest import Source
from carotidmap.core.tracing import Mesh
from carotidmap.readers.files import words
from carotidmap.readers.vocabulary import SIDES, only, tissue
from carotidmap.readers.volumes import labels, masks
from carotidmap.readers.volumes.isosurface import isosurface
from carotidmap.readers.volumes.masks import Voxels
from carotidmap.readers.volumes.volume import Segment, Volume

SMOOTHING = 4  # steps between neighbouring vertices, which together spread a value over about two voxels


def choose(
    volume: Volume, present: list[Segment], source: Source, side: str, repairs: list[str]
) -> dict[str, list[Segment]]:
    """The segments of "plaque" and of each component, by the row's labels or else by their own names.

    A tissue that the row or the header names is listed even if no voxel has it: it was looked for.
    """
    found: dict[str, list[Segment]] = {}
    for name, label in source.component_labels:
        found[name], absent = labels.matching(volume.segments or present, label)
        repairs += [f"the volume has no label {term}, so it has no such {name}" for term in absent]
    given = {segment for segments in found.values() for segment in segments}
    for segment in volume.segments:
        name = tissue(words(segment.name))
        on_side = not side or only(SIDES, words(segment.name)) in ("", side)
        if name and on_side and segment not in given and name not in dict(source.component_labels):
            found.setdefault(name, []).append(segment)
    return {name: [segment for segment in segments if segment in present] for name, segments in found.items()}


def shapes(names: list[str], solids: Voxels, lumen: Mesh) -> Iterator[Component]:
    """From masks of the outer solid, the lumen, and then one for each name."""
    tree = None
    for name, mask in zip(names, solids.masks[2:], strict=True):
        assert name in COMPONENTS
        own = Voxels((mask & ~solids.masks[1])[None], solids.affine)
        if not own.masks.any():
            nothing = np.empty((0, 3))
            yield Component(
                name, own.masks[0, :1, :1, :1], own.affine, nothing, nothing.astype(int), np.empty(0)
            )
            continue
        own = own.within(masks.box_round(own.masks[0])).padded(masks.MARGIN)
        surface = isosurface(own.masks[0], own.affine)
        tree = tree or KDTree(lumen.vertices, balanced_tree=False)
        vertices, distances = surface.vertices, _smoothed(surface, tree.query(surface.vertices)[0])
        yield Component(
            name,
            own.masks[0],
            own.affine,
            vertices.astype("f4"),
            surface.faces.astype("i4"),
            distances.astype("f4"),
        )


def _smoothed(mesh: Mesh, distances: Floats) -> Floats:
    """Both surfaces keep a trace of the voxels' steps, so the least raw distance is half a voxel short."""
    corners = mesh.faces.ravel()
    counts = np.maximum(np.bincount(corners, minlength=len(distances)), 1)
    for _ in range(SMOOTHING):
        distances = np.bincount(corners, np.repeat(distances[mesh.faces].mean(1), 3), len(counts)) / counts
    return distances
