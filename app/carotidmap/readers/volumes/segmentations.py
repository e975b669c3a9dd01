"""The label volumes of one manifest row, made into its boundaries."""

from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.composition import COMPONENTS
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind, Source
from carotidmap.core.text import counted
from carotidmap.core.tracing import Mesh, Space
from carotidmap.readers.files import reading, words
from carotidmap.readers.meshes.cleaning import drop_islands
from carotidmap.readers.parts import HALF_TURN, Part
from carotidmap.readers.vocabulary import UNITS, tissue
from carotidmap.readers.volumes import arteries, components, labels, masks
from carotidmap.readers.volumes.isosurface import isosurface
from carotidmap.readers.volumes.masks import Voxels
from carotidmap.readers.volumes.volume import Segment, Volume


def read_segmentation(paths: dict[str, Path], source: Source, side: str, kind: Kind) -> list[Part]:
    """Surfaces in mm, the outer first. `paths` is by boundary, or under "" for one file with both."""
    read = cache(labels.read_labels)
    repairs: list[str] = []
    files = {name: path for name in ("outer", "inner") if (path := paths.get(name) or paths.get(""))}
    chosen: dict[str, list[Segment]] = {}
    tissues: dict[str, list[Segment]] = {}
    for name, path in files.items():
        with reading(path):
            volume, segments = read(path)
            repairs += volume.repairs
            if segments := labels.choose(segments, name, source, side, kind, repairs):
                chosen[name] = segments
            if name == "outer" and kind == "carotid":
                tissues = components.choose(volume, read(path)[1], source, side, repairs)
    path = next(iter(paths.values()))
    with reading(path):
        if not chosen or (len(set(files.values())) == 1 and chosen.get("outer") == chosen.get("inner")):
            raise InputError(labels.ask(read(path)[1]))
        space: Space = next((read(files[name])[0].space for name in chosen if read(files[name])[0].space), "")
        if "inner" not in chosen:
            tissues = {}
        in_tissues = [segment for segments in tissues.values() for segment in segments]
        is_plaque = bool(tissues) and all(
            s in in_tissues or tissue(words(s.name)) for s in chosen.get("outer", [])
        )
        if tissues:  # they count as wall
            chosen = {"outer": chosen.get("outer", []) + in_tissues, "inner": chosen["inner"]}
        named = [name for name in COMPONENTS if name in tissues]
        groups = {name: [segments] for name, segments in chosen.items()}
        groups.get("outer", []).extend(tissues[name] for name in named)
        found, specks = {}, 0
        for name, some in groups.items():
            if any(some):
                found[name], far = _voxels(read(files[name])[0], some, space, UNITS[source.units])
                specks += far
        if "outer" in chosen and "outer" not in found:  # plaque was looked for, and there is none
            lumen = found["inner"]
            found["outer"] = Voxels(np.zeros((1 + len(named), *lumen.masks.shape[1:]), bool), lumen.affine)
        voxels = (
            masks.on_one_grid(found["outer"], found["inner"]) if len(found) == 2 else found[next(iter(found))]
        )
        if kind == "carotid":
            voxels, has_both = masks.one_side(voxels, side, space)
            if has_both:
                repairs.append(f"took the {side} of the volume's two arteries")
        voxels = _tidied(voxels, kind, specks, repairs)
        if not all(
            mask.any()
            for name, mask in zip(chosen, voxels.masks, strict=False)
            if name == "inner" or not is_plaque
        ):
            raise InputError("the two boundaries' labels lie apart from each other")
        if kind == "layer":
            parts = _parts(_layer(voxels, list(chosen), repairs), space)
        elif len(chosen) == 1:
            parts = _parts(arteries.lone_boundary(voxels, next(iter(chosen)), "" in paths, repairs), space)
        else:
            parts = _artery(voxels, named, is_plaque, space, repairs)
    return [replace(parts[0], repairs=tuple(dict.fromkeys(repairs))), *parts[1:]]


def _parts(meshes: dict[str, Mesh], space: Space) -> list[Part]:
    return [Part(name, mesh, space) for name, mesh in meshes.items()]


def _artery(
    voxels: Voxels, named: list[str], is_plaque: bool, space: Space, repairs: list[str]
) -> list[Part]:
    """From the masks of wall or plaque, of lumen, and of each `named` component."""
    plaque_only = is_plaque and not arteries.covers_lumen(voxels)
    if plaque_only:
        repairs.append("only plaque is labelled, so the thickness is that of plaque and not of the wall")
    meshes, solids = (
        arteries.plaque_and_lumen(voxels) if plaque_only else arteries.wall_and_lumen(voxels, repairs)
    )
    outer, inner = _parts(meshes, space)
    found = tuple(components.shapes(named, solids, meshes["inner"]))
    return [replace(outer, components=found, plaque_only=plaque_only), inner]


def _voxels(volume: Volume, groups: list[list[Segment]], space: Space, scale: float) -> tuple[Voxels, int]:
    """A mask for each group of segments, in the box round the first; and how many far specks lie outside."""

    def mask_of(segments: list[Segment], box: tuple[slice, ...]) -> Mask:
        mask = np.zeros_like(volume.layers[0][box], bool)
        for segment in segments:
            mask |= volume.layers[segment.layer][box] == segment.code
        return mask

    turn = HALF_TURN if volume.space not in ("", space) else np.ones(3)
    affine = np.append(turn * scale, 1)[:, None] * volume.affine
    first = Voxels(mask_of(groups[0], np.s_[:, :, :])[None], affine)
    box, specks = masks.box_without_specks(first)
    others = [mask_of(segments, box) for segments in groups[1:]]
    return first.moved(
        np.stack([first.masks[0][box], *others]), np.array([edge.start for edge in box])
    ), specks


def _tidied(voxels: Voxels, kind: Kind, specks: int, repairs: list[str]) -> Voxels:
    voxels, slices = masks.bridged(voxels)
    if kind == "carotid":
        masks.check_not_sparse(voxels)
    voxels, islands = masks.without_strays(voxels, kind)
    if slices:
        repairs.append(f"interpolated {counted(slices, 'unlabelled slice')}")
    if islands + specks:
        repairs.append(f"dropped {counted(islands + specks, 'stray island')}")
    return voxels


def _layer(voxels: Voxels, names: list[str], repairs: list[str]) -> dict[str, Mesh]:
    """Closed surfaces, the outer enclosing the inner."""
    voxels = voxels.padded(masks.MARGIN)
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
            if mask is not solid:
                changed = counted(int((mask != solid).sum()), "voxel")
                repairs.append(f"changed {changed} to remove handles from the {name} surface")
            if islands:
                repairs.append(f"dropped {counted(islands, 'stray island')} of the {name} surface")
            return mesh
    assert first
    return first
