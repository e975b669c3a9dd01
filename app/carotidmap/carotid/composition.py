"""What the wall is made of, measured along its thickness lines: plaque components and image intensity."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from carotidmap.carotid.scan import CarotidScan
from carotidmap.core.arrays import Floats, length
from carotidmap.core.composition import (
    COMPONENTS,
    INTENSITY,
    LIPID,
    Component,
    Composition,
    Intensity,
    cap_limit,
)
from carotidmap.core.motions import transform
from carotidmap.core.surface import THICKNESS, MappedSurface

STEP = 0.4  # voxels between samples along a thickness line
GREY_SAMPLES = 7  # along each line through the wall
THINNEST = 0.2  # mm of wall or plaque that are needed to give a grey level


def intensity_of(
    scan: CarotidScan, sample: Callable[[Floats], Floats], voxel: float, scale: str
) -> Intensity | None:
    """The mean of an image from points of the outer wall to the nearest point of the lumen.

    `sample` gives grey levels at points (..., 3) in the file's coordinates. Half a voxel is left out at
    each end, where interpolation would mix in the lumen or what surrounds the artery.
    """
    from scipy.spatial import KDTree

    wall, lumen = scan.boundary("outer", np.eye(4)), scan.boundary("inner", np.eye(4))
    if wall is None or lumen is None:
        return None
    points = wall.vertices[::2]
    lengths, nearest = KDTree(lumen.vertices, balanced_tree=False).query(points)
    spared = np.minimum(voxel / 2 / np.maximum(lengths, THINNEST), 1 / 3)[:, None]
    shares = spared + (1 - 2 * spared) * (np.arange(GREY_SAMPLES) + 0.5) / GREY_SAMPLES
    levels = sample(points[:, None] + shares[..., None] * (lumen.vertices[nearest] - points)[:, None]).mean(1)
    return Intensity(points.astype("f4"), np.where(lengths < THINNEST, np.nan, levels).astype("f4"), scale)


def cap_notices(components: Sequence[Component]) -> list[str]:
    """A notice if the lipid core is too near the lumen for the voxels to show how near."""
    cores = [found for found in components if found.name == LIPID and len(found.vertices)]
    if not cores or (least := np.mean([core.lumen_distance.min() for core in cores])) >= cap_limit(cores[0]):
        return []
    return [
        f"The lipid core comes within {least:.1f} mm of the lumen. That is under two voxels "
        f"({cap_limit(cores[0]):.1f} mm), so the cap may be thinner than measured, or absent."
    ]


def with_composition(surface: MappedSurface, composition: Composition | None) -> MappedSurface:
    """With a value for each component and for intensity, wherever the thickness is known."""
    if composition is None or surface.inner is None:
        return surface
    known = np.isfinite(surface.values[THICKNESS])
    to_file = np.linalg.inv(surface.pose)
    starts, ends = (
        transform(to_file, image[known].astype(float)) for image in (surface.position, surface.inner)
    )
    found = {}
    for name in COMPONENTS:
        if tracings := [each for each in composition.components if each.name == name]:
            found[name] = np.mean([_length_within(each, starts, ends) for each in tracings], axis=0)
    if composition.intensity:
        found[INTENSITY] = _carried(composition.intensity, starts)
    values = dict(surface.values)
    for name, along in found.items():
        values[name] = np.full(known.shape, np.nan, np.float32)
        values[name][known] = along
    return replace(surface, values=values)


def _length_within(component: Component, starts: Floats, ends: Floats) -> Floats:
    """(n,) mm of each line that lie in a component, counting a voxel that is half crossed as half."""
    from scipy.ndimage import map_coordinates

    found = np.zeros(len(starts))
    first, last = (transform(np.linalg.inv(component.affine), points) for points in (starts, ends))
    near = np.all((np.maximum(first, last) > -1) & (np.minimum(first, last) < component.mask.shape), axis=1)
    if near.any() and component.mask.any():
        first, spans = first[near], (last - first)[near]
        count = int(length(spans).max() / STEP) + 1
        at = first[:, None] + ((np.arange(count) + 0.5) / count)[:, None] * spans[:, None]
        inside = map_coordinates(component.mask.view(np.uint8), np.moveaxis(at, -1, 0), np.float32, order=1)
        found[near] = inside.mean(1) * length(ends[near] - starts[near])
    return found


def _carried(intensity: Intensity, points: Floats) -> Floats:
    """Inverse-distance mean of the three nearest levels; NaN if one of them is."""
    from scipy.spatial import KDTree

    distances, nearest = KDTree(intensity.points, balanced_tree=False).query(points, 3)
    return np.average(intensity.levels[nearest], axis=1, weights=1 / (distances**2 + 1e-9))
