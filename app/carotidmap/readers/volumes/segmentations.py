"""The label volumes of one manifest row, made into its boundaries."""

from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind, Source
from carotidmap.core.motions import transform
from carotidmap.core.text import counted
from carotidmap.core.tracing import Mesh, Space
from carotidmap.readers.files import reading
from carotidmap.readers.meshes.cleaning import drop_islands, with_faces
from carotidmap.readers.parts import HALF_TURN, Part
from carotidmap.readers.vocabulary import UNITS
from carotidmap.readers.volumes import labels, masks
from carotidmap.readers.volumes.isosurface import isosurface
from carotidmap.readers.volumes.masks import Voxels
from carotidmap.readers.volumes.volume import Segment, Volume

BARE_MM, BARE_VOXELS = 1.5, 2.0  # the wall has vanished where none is labelled within both of these
HOLLOW = 0.2  # a lone mask is a ring of wall if this much of what it encloses is unlabelled


def read_segmentation(paths: dict[str, Path], source: Source, side: str, kind: Kind) -> list[Part]:
    """Surfaces in the files' own units. `paths` is by boundary, or under "" for one file with both."""
    read = cache(labels.read_labels)
    repairs: list[str] = []
    found: dict[str, Voxels] = {}
    chosen: dict[str, set[tuple[Path, Segment]]] = {}
    space: Space = ""
    for boundary in ("outer", "inner"):
        if path := paths.get(boundary) or paths.get(""):
            with reading(path):
                volume, segments = read(path)
                if mine := labels.choose(segments, boundary, source, side, kind, repairs):
                    space = space or volume.space
                    chosen[boundary] = {(path, segment) for segment in mine}
                    found[boundary] = _voxels(volume, mine, space, UNITS[source.units])
                    repairs += volume.repairs
    path = next(iter(paths.values()))
    with reading(path):
        if not found or chosen.get("outer") == chosen.get("inner"):
            raise InputError(labels.ask(read(path)[1]))
        voxels = (
            masks.on_one_grid(found["outer"], found["inner"])
            if len(found) == 2
            else next(iter(found.values()))
        )
        if kind == "layer":
            meshes = _layer(voxels, list(found), repairs)
        else:
            voxels, both = masks.one_side(voxels, side, space)
            repairs += [f"took the {side} of the volume's two arteries"] * both
            meshes = _artery(voxels, list(found), "" in paths, repairs)
    return [
        Part(name, mesh, space, tuple(dict.fromkeys(repairs)) * (i == 0)).scaled(1 / UNITS[source.units])
        for i, (name, mesh) in enumerate(meshes.items())
    ]


def _voxels(volume: Volume, segments: list[Segment], space: Space, scale: float) -> Voxels:
    mask = np.zeros_like(volume.layers[0], bool)
    for segment in segments:
        mask |= volume.layers[segment.layer] == segment.code
    turn = HALF_TURN if volume.space not in ("", space) else np.ones(3)
    return Voxels(mask[None], np.append(turn * scale, 1)[:, None] * volume.affine).cropped()


def _tidied(voxels: Voxels, kind: Kind, repairs: list[str]) -> Voxels:
    voxels, slices = masks.bridged(voxels)
    voxels, islands = masks.without_strays(voxels, kind)
    repairs += [f"interpolated {counted(slices, 'unlabelled slice')}"] * bool(slices)
    repairs += [f"dropped {counted(islands, 'stray island')}"] * bool(islands)
    if not voxels.masks.any(axis=(1, 2, 3)).all():
        raise InputError("the two boundaries' labels lie apart from each other")
    return voxels


def _layer(voxels: Voxels, names: list[str], repairs: list[str]) -> dict[str, Mesh]:
    """Closed surfaces, the outer enclosing the inner."""
    voxels = _tidied(voxels, "layer", repairs).padded(masks.MARGIN)
    solids = {names[0]: voxels.whole} | dict(zip(names[1:], voxels.masks[1:], strict=True))
    return {
        name: _closed_surface(masks.filled(solid), voxels.affine, name, repairs)
        for name, solid in solids.items()
    }


def _closed_surface(solid: Mask, affine: Floats, name: str, repairs: list[str]) -> Mesh:
    """The surface of a solid. Handles no thicker than a voxel or two are noise, and are mended."""
    first = None
    for mask in chain([solid], masks.without_fine_handles(solid)):
        mesh, islands = drop_islands(isosurface(mask, affine), "layer")
        first = first or mesh
        if len(mesh.vertices) - len(mesh.faces) // 2 == 2:  # Euler's formula for a sphere
            changed = counted(int((mask != solid).sum()), "voxel")
            repairs += [f"changed {changed} to remove handles from the {name} surface"] * (mask is not solid)
            repairs += [f"dropped {counted(islands, 'stray island')} of the {name} surface"] * bool(islands)
            return mesh
    assert first
    return first


def _artery(voxels: Voxels, names: list[str], one_file: bool, repairs: list[str]) -> dict[str, Mesh]:
    """Surfaces that are open where the vessel leaves the volume."""
    voxels = _tidied(voxels, "carotid", repairs)
    labelled = voxels.whole
    axis = masks.long_axis(labelled & ~voxels.masks[1] if len(names) == 2 else labelled, voxels.spacing)
    outer = masks.filled(masks.filled(labelled, axis))
    is_ring = 1 - labelled.sum() / outer.sum() > HOLLOW
    if len(names) == 2:
        lumen = masks.filled(voxels.masks[1])
        if masks.filled(lumen, axis)[outer].mean() > 0.99:
            raise InputError("the wall label lies within the lumen label; are the two exchanged?")
    elif one_file and is_ring:
        lumen = outer & ~labelled
        repairs.append("the only label is a ring, so it was taken as the wall and its hole as the lumen")
    elif one_file and names == ["outer"]:
        raise InputError("the wall label has no lumen inside it; name the lumen under `lumen_label`")
    else:
        return {names[0]: isosurface(outer if names == ["outer"] else masks.filled(labelled), voxels.affine)}
    voxels = masks.cut_at_ends(Voxels(np.stack([outer, lumen]), voxels.affine), axis)
    wall, inner = (isosurface(mask, voxels.affine) for mask in voxels.masks)
    return {"outer": _where_labelled(wall, voxels, repairs), "inner": inner}


def _where_labelled(wall: Mesh, voxels: Voxels, repairs: list[str]) -> Mesh:
    """The outer surface without the parts that lie on bare lumen, and without their edges."""
    outer, lumen = voxels.masks
    reach = np.maximum(BARE_VOXELS, BARE_MM / voxels.spacing)
    at = transform(np.linalg.inv(voxels.affine), wall.vertices) / reach
    labelled = KDTree(np.argwhere(outer & ~lumen) / reach, balanced_tree=False)
    bare = np.isinf(labelled.query(at, distance_upper_bound=1)[0])
    if not bare.any():
        return wall
    kept = np.isinf(KDTree(at[bare]).query(at, distance_upper_bound=1.5)[0])[wall.faces].all(axis=1)
    if not kept.any():
        raise InputError("the wall label covers almost none of the lumen")
    repairs.append(
        f"no wall is labelled on {max(1 - kept.mean(), 0.01):.0%} of the vessel, which is left missing"
    )
    return with_faces(wall, kept)
