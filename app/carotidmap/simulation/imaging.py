"""What a simulated artery's plaque is made of, and a black-blood MR image of it in a neck.

The picture is plausible, not physical: each tissue has one grey level, which is blurred and given noise.
"""

import zlib
from dataclasses import replace

import numpy as np
from scipy import ndimage

from carotidmap.core.arrays import Floats, Mask, dot, unit
from carotidmap.core.composition import CALCIFICATION, HAEMORRHAGE, LIPID
from carotidmap.core.motions import rigid, transform
from carotidmap.core.tracing import Contours, Mesh, Tracing
from carotidmap.readers.images import Image
from carotidmap.readers.volumes.components import shapes
from carotidmap.readers.volumes.masks import Voxels
from carotidmap.readers.volumes.volume import affine_of, starting_at
from carotidmap.simulation.artery import ArteryShape
from carotidmap.simulation.scanner import Scene

PIXEL = 0.33
FIELD_OF_VIEW = 36.0
"""mm, like all sizes here."""
FROM_MIDLINE = 28.0
ICA_BEHIND = np.radians(35)
"""How far round from lateral, toward the back, the ICA lies."""

CAP, MEDIA = 1.05, 0.25
"""Fibrous tissue that the core leaves toward the lumen, and toward the outer wall."""
NODULE = 1.7
"""The radius of a calcification, before the wall cuts it."""
PLAQUE_REACH = 9.0
"""From a plaque's middle, no component is further away than this."""
BLEEDING = 1.3
"""A plaque that is higher than this has a haemorrhage in its core."""

GREY = {"blood": 35, "wall": 430, "fat": 150, "muscle": 300, LIPID: 310, CALCIFICATION: 45, HAEMORRHAGE: 640}
"""As in a T1-weighted scan with blood and fat suppressed."""
BLUR, NOISE, TEXTURE = 0.22, 17.0, 0.13
"""The SD of the blur in mm, of the noise in grey levels, and of the surroundings' mottling as a share."""
SLICE_BLUR = 0.45
"""Its SD across the slices, in slices."""
EDGE = 0.15
"""Half the width over which one tissue gives way to the next, so that no edge snaps to the voxels."""


def in_neck(scene: Scene, tracings: tuple[Tracing, ...], side: str) -> tuple[Scene, tuple[Tracing, ...]]:
    """A scan moved rigidly to its place in a patient (LPS). Its first tracing gains the components."""
    scene, motion = placed(scene, side), _to_neck(side)

    def moved(contours: object) -> Contours:
        assert isinstance(contours, Contours)
        return replace(contours, points=transform(motion, contours.points))

    first, *others = (replace(t, outer=moved(t.outer), inner=moved(t.inner), space="LPS") for t in tracings)
    assert isinstance(first.inner, Contours)
    affine, shape = _round_plaque(scene)
    rest = scene.position.to_rest(_centres(affine, shape))
    wall, lumen = scene.artery.fields(rest)
    parts = _components(scene.artery, rest, wall, lumen)
    solids = Voxels(np.stack([wall, lumen, *parts.values()]) < 0, affine)
    components = shapes(list(parts), solids, Mesh(first.inner.points, np.zeros((0, 3), int)))
    return scene, (replace(first, components=tuple(components)), *others)


def _to_neck(side: str) -> Floats:
    turn = ICA_BEHIND if side == "left" else np.pi - ICA_BEHIND
    rotation = np.array([[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    return rigid(rotation, np.zeros(3), np.array([FROM_MIDLINE if side == "left" else -FROM_MIDLINE, 0, 0]))


def placed(scene: Scene, side: str) -> Scene:
    """The truth of a scan that `in_neck` has moved."""
    motion, position = _to_neck(side), scene.position
    rotation, shift = motion[:3, :3] @ position.rotation, transform(motion, position.shift)
    return replace(scene, position=replace(position, rotation=rotation, shift=shift))


def image_grid(scene: Scene) -> tuple[Floats, tuple[int, int, int]]:
    """The affine and the shape of a scan's image, whose slices are those that were traced."""
    side, (x, y, _) = round(FIELD_OF_VIEW / PIXEL), scene.position.shift - FIELD_OF_VIEW / 2
    steps = np.diag([PIXEL, PIXEL, np.ptp(scene.heights) / (len(scene.heights) - 1)])
    return affine_of(steps, [x, y, scene.heights[0]]), (side, side, len(scene.heights))


def _centres(affine: Floats, shape: tuple[int, ...]) -> Floats:
    return transform(affine.astype(np.float32), np.moveaxis(np.indices(shape, np.float32), 0, -1))


def _on_wall(artery: ArteryShape, z: float, angle: float) -> Floats:
    """(3,) about the middle of the wall, in the artery at rest, at a height and an angle of a plaque."""
    ray = np.arange(0, 15, 0.1)[:, None] * [np.cos(angle), np.sin(angle), 0] + [1.5 if z > 0 else 0, 0, z]
    wall, lumen = artery.fields(ray)
    inside = np.flatnonzero((wall < 0) & (lumen > 0))
    return ray[inside[-min(len(inside), 8)]] if len(inside) else ray[0]


def _round_plaque(scene: Scene) -> tuple[Floats, tuple[int, ...]]:
    """The part of `image_grid` that can hold a component."""
    (affine, shape), plaque = image_grid(scene), scene.artery.plaques[0]
    middle = scene.position.to_scan(_on_wall(scene.artery, plaque.z, plaque.angle))
    ends = transform(np.linalg.inv(affine), middle + np.outer([-1, 1], np.full(3, PLAQUE_REACH)))
    low, high = np.clip(np.rint(ends), 0, shape).astype(int)
    return starting_at(affine, low), tuple(high - low)


def _components(artery: ArteryShape, rest: Floats, wall: Floats, lumen: Floats) -> dict[str, Floats]:
    """For each, a field that is negative inside it. They fill the largest plaque, so they grow with it."""
    plaque = artery.plaques[0]

    def within(radius: float, z: float, angle: float) -> Floats:
        offsets = rest - _on_wall(artery, z, angle).astype(rest.dtype)
        return np.sqrt(dot(offsets, offsets)) - radius

    deep = np.maximum(wall + MEDIA, CAP - lumen)
    nodule = within(NODULE, plaque.z - 0.8 * plaque.length, plaque.angle + 0.3)
    calcium = np.maximum.reduce([wall + MEDIA, CAP / 2 - lumen, nodule])
    core = np.maximum(deep, within(min(1.4 * plaque.length, PLAQUE_REACH - 2), plaque.z, plaque.angle))
    core = np.maximum(core, MEDIA - calcium)
    bleed = within(1.2 * plaque.height if plaque.height > BLEEDING else -1, plaque.z + 1.5, plaque.angle)
    return {CALCIFICATION: calcium, LIPID: np.maximum(core, -bleed), HAEMORRHAGE: np.maximum(core, bleed)}


def component_masks(scene: Scene) -> dict[str, Mask]:
    """Each component's voxels in `image_grid`."""
    rest = scene.position.to_rest(_centres(*image_grid(scene)))
    return {
        name: field < 0 for name, field in _components(scene.artery, rest, *scene.artery.fields(rest)).items()
    }


def render(scene: Scene) -> Image:
    """A simulated image of a scan, in its coordinates. Visits share their surroundings, but no noise."""
    (affine, shape), artery = image_grid(scene), scene.artery
    rest = scene.position.to_rest(_centres(affine, shape))
    wall, lumen = artery.fields(rest)
    grey = _surroundings(rest, wall, np.random.default_rng(zlib.crc32(repr(artery.cca).encode())))
    tissues = {"wall": wall, **_components(artery, rest, wall, lumen), "blood": lumen}
    for name, field in tissues.items():
        grey += _share(field) * (GREY[name] - grey)
    grey = ndimage.gaussian_filter(grey, (BLUR / PIXEL, BLUR / PIXEL, SLICE_BLUR))
    rng = np.random.default_rng(zlib.crc32(scene.position.phases.tobytes()))
    real, imaginary = NOISE * rng.standard_normal((2, *shape), np.float32)
    return Image(np.hypot(grey + real, imaginary).astype(np.int16), affine, "LPS", "MR")


def _share(field: Floats) -> Floats:
    return np.clip(0.5 - field / (2 * EDGE), 0, 1)


def _surroundings(rest: Floats, wall: Floats, rng: np.random.Generator) -> Floats:
    """Fat, with two muscles and the jugular vein, which all keep clear of the artery."""
    waves = unit(rng.standard_normal((8, 3)) * [1, 1, 0.3]) * rng.uniform(0.5, 3, (8, 1))
    mottle = np.sin(rest @ waves.T.astype(np.float32) + rng.uniform(0, 7, 8).astype(np.float32)).sum(-1) / 2
    x, y, z = np.moveaxis(rest, -1, 0)

    def oval(at_x: float, at_y: float, wide: float, deep: float, clear: float) -> Floats:
        at_x, at_y = (float(value) for value in rng.normal([at_x, at_y], 0.6))
        field = (np.hypot((x - at_x - 0.1 * z) / wide, (y - at_y) / deep) - 1) * min(wide, deep)
        return np.maximum(field + 0.15 * mottle, clear - wall)

    vein = oval(7.0, -10.0, 6.5, 4.0, 1.6)
    muscle = np.minimum(oval(2.0, 16.0, 15.0, 7.5, 2.5), oval(-10.0, -18.0, 12.0, 8.0, 2.5))
    grey = GREY["fat"] + _share(np.maximum(muscle, 1.5 - vein) / 3) * (GREY["muscle"] - GREY["fat"])
    grey *= 1 + TEXTURE * mottle
    grey += _share(vein - 0.35) * (GREY["muscle"] - grey)
    return grey + _share(vein) * (2 * GREY["blood"] - grey)
