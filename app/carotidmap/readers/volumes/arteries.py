"""An artery's masks, checked and made into surfaces that are open where it leaves the volume."""

import numpy as np
from scipy import ndimage

from carotidmap.core.arrays import Mask
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Mesh
from carotidmap.readers.volumes import masks
from carotidmap.readers.volumes.isosurface import isosurface
from carotidmap.readers.volumes.masks import Voxels
from carotidmap.readers.volumes.unobserved import where_observed

HOLLOW = 0.2  # a lone mask is a ring of wall if this much of what it encloses is unlabelled
RIM = 0.1  # share of the wall's outside that a rim of the lumen's label must cover to be no accident
MOSTLY = 0.8
DETACHED = 2  # voxels between a plaque and its lumen that are counted as plaque
EXCHANGED = "the wall label lies within the lumen label; are the two exchanged?"


def lone_boundary(voxels: Voxels, name: str, one_file: bool, repairs: list[str]) -> dict[str, Mesh]:
    """From one mask: the boundary of that name or, from a ring in a file for both, wall and lumen."""
    labelled = voxels.masks[0]
    axis = masks.long_axis(labelled, voxels.spacing)
    outer = masks.filled(masks.filled(labelled, axis))
    if one_file and 1 - labelled.sum() / outer.sum() > HOLLOW:
        repairs.append("the only label is a ring, so it was taken as the wall and its hole as the lumen")
        return _surfaces(Voxels(np.stack([outer, outer & ~labelled]), voxels.affine), axis, repairs)[0]
    if one_file and name == "outer":
        raise InputError("the wall label has no lumen inside it; name the lumen under `lumen_label`")
    solid = Voxels((outer if name == "outer" else masks.filled(labelled))[None], voxels.affine)
    solid = masks.uncropped(solid, axis)
    return {name: isosurface(solid.masks[0], solid.affine)}


def wall_and_lumen(voxels: Voxels, repairs: list[str]) -> tuple[dict[str, Mesh], Voxels]:
    """From the masks of wall, lumen and any components: both surfaces, and the masks that they enclose."""
    wall, lumen = voxels.masks[:2]
    axis = masks.long_axis((wall ^ lumen) if (lumen & wall).any() else wall, voxels.spacing)
    _check_roles(wall, lumen, axis)
    return _surfaces(_solids(voxels, voxels.whole, axis), axis, repairs)


def plaque_and_lumen(voxels: Voxels) -> tuple[dict[str, Mesh], Voxels]:
    """As `wall_and_lumen` where only plaque is labelled: the outer surface lies on the lumen elsewhere."""
    plaque, lumen = voxels.masks[:2]
    axis = masks.long_axis(lumen, voxels.spacing)
    whole = voxels.whole
    if (detached := plaque & ~ndimage.binary_propagation(lumen, mask=whole)).any():
        near = ndimage.binary_dilation(detached, iterations=DETACHED)
        whole |= near & ndimage.binary_closing(whole, np.ones((3, 3, 3)))
    solids = masks.uncropped(masks.cut_at_ends(_solids(voxels, whole, axis), axis), axis, tangent=True)
    outer, inner = (isosurface(mask, solids.affine) for mask in solids.masks[:2])
    return {"outer": outer, "inner": inner}, solids


def covers_lumen(voxels: Voxels) -> bool:
    """Whether the first mask goes nearly all round the second, as a wall does and plaque does not."""
    lumen = voxels.masks[1]
    wall = voxels.masks[0] & ~lumen
    return masks.contacts(lumen, wall) > MOSTLY * masks.contacts(lumen, ~lumen)


def _solids(voxels: Voxels, whole: Mask, axis: int) -> Voxels:
    outer = masks.filled(masks.filled(whole, axis))
    return Voxels(np.stack([outer, masks.filled(voxels.masks[1]), *voxels.masks[2:]]), voxels.affine)


def _surfaces(solids: Voxels, axis: int, repairs: list[str]) -> tuple[dict[str, Mesh], Voxels]:
    solids = masks.uncropped(masks.cut_at_ends(solids, axis), axis)
    wall, lumen = (isosurface(mask, solids.affine) for mask in solids.masks[:2])
    return {"outer": where_observed(wall, lumen, solids, axis, repairs), "inner": lumen}, solids


def _check_roles(wall: Mask, lumen: Mask, axis: int) -> None:
    """The background should meet the wall, and hardly the lumen. Say why if it does not."""
    outside, ring = ~(wall | lumen), wall & ~lumen
    of_wall, of_lumen = masks.contacts(ring, outside, axis), masks.contacts(lumen, outside, axis)
    if of_lumen <= RIM * of_wall:
        return
    enclosed = np.count_nonzero(lumen & masks.filled(ring, axis)) / np.count_nonzero(lumen)
    rim = 0
    for side in {0, 1, 2} - {axis}:
        a, b, c = (np.moveaxis(mask, side, 0) for mask in (outside, lumen, ring))
        rim += int(np.count_nonzero(b[1:-1] & ((a[:-2] & c[2:]) | (c[:-2] & a[2:]))))
    if enclosed > 1 - MOSTLY and rim > RIM * (of_wall + of_lumen):
        raise InputError(
            "a thin rim of the lumen's label lies outside the wall, as when labels are resampled with linear "
            "interpolation. Resample the original labels with nearest-neighbour interpolation instead"
        )
    inside = masks.filled(lumen, axis)[wall].mean() > MOSTLY
    if inside or (
        of_wall < (1 - MOSTLY) * masks.contacts(ring, lumen, axis) and of_wall < (1 - MOSTLY) * of_lumen
    ):
        raise InputError(EXCHANGED)
