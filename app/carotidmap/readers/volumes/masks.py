"""Sets of voxels: cropping them, choosing a side, and mending them before they are meshed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal

import numpy as np
from scipy import ndimage

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind
from carotidmap.core.motions import transform
from carotidmap.core.text import counted
from carotidmap.core.tracing import Space
from carotidmap.readers import limits
from carotidmap.readers.islands import SMALL, SPECK, strays

MARGIN = 4  # voxels kept round a mask, for smoothing
SIDES_APART = 20.0  # mm from left to right, at least, between the centres of two arteries
SLIGHT = 0.05  # of a solid's voxels, at most, change in removing its handles
TANGENT = 0.7  # a vessel that only grazes a side fills less of it than this, against a slice further in
CELL = 3.0  # mm, at least, in the coarse grid on which far specks are found
SURELY_MM = 0.16  # a voxel side from which the file is not in centimetres: no such scan is so coarse
SLAB = 3  # slices, at most, of a label that has hardly been drawn in the third dimension
LONGEST_GAP = 5.0  # mm of unlabelled slices that are interpolated


@dataclass(frozen=True, eq=False)
class Voxels:
    """Masks on one grid. Where one touches the grid's edge, it leaves the volume."""

    masks: Mask  # (M, I, J, K)
    affine: Floats  # (4, 4) from (i, j, k) to mm

    @property
    def spacing(self) -> Floats:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def whole(self) -> Mask:
        """(I, J, K) the union of the masks."""
        return np.logical_or.reduce(self.masks)

    def moved(self, masks: Mask, corner: Ints) -> "Voxels":
        """Other masks on the same grid, whose first voxel is this one's `corner`."""
        affine = self.affine.copy()
        affine[:3, 3] = transform(self.affine, corner)
        return Voxels(np.ascontiguousarray(masks), affine)

    def within(self, box: tuple[slice, ...]) -> "Voxels":
        return self.moved(self.masks[:, *box], np.array([edge.start for edge in box]))

    def cropped(self) -> "Voxels":
        return self.within(box_round(self.whole, MARGIN))

    def padded(self, width: int) -> "Voxels":
        return self.moved(np.pad(self.masks, [(0, 0)] + [(width, width)] * 3), np.full(3, -width))

    def keeping(self, kept: Mask) -> "Voxels":
        return Voxels(self.masks & kept, self.affine).cropped()


def box_round(mask: Mask, margin: int = 0) -> tuple[slice, ...]:
    filled = (np.flatnonzero(counts) for counts in _slice_areas(mask))
    return tuple(slice(max(at[0] - margin, 0), at[-1] + 1 + margin) for at in filled)


def box_without_specks(voxels: Voxels) -> tuple[tuple[slice, ...], int]:
    """The box round the first mask, and the number of far specks that it leaves out.

    They are found on a coarse grid, since a box that held them could be the whole volume.
    """
    mask = voxels.masks[0]
    limits.MESHED_VOXELS.check(int(np.count_nonzero(mask)))
    order: Literal["C", "F"] = "F" if mask.flags.f_contiguous else "C"
    at = np.unravel_index(np.flatnonzero(mask.ravel(order)), mask.shape, order)
    steps = np.ceil(CELL / voxels.spacing).astype(int)
    shape = tuple(-(-np.array(mask.shape) // steps))
    cell_of = np.ravel_multi_index([index // step for index, step in zip(at, steps, strict=True)], shape)
    counts = np.bincount(cell_of, minlength=np.prod(shape)).reshape(shape)
    pieces = ndimage.label(counts, np.ones((3, 3, 3)))[0].ravel()
    sizes = np.bincount(pieces, counts.ravel())
    kept = (sizes >= SPECK * sizes.max())[pieces[cell_of]]
    box = tuple(slice(max(index[kept].min() - MARGIN, 0), index[kept].max() + 1 + MARGIN) for index in at)
    inside = np.logical_and.reduce([(i >= e.start) & (i < e.stop) for i, e in zip(at, box, strict=True)])
    return box, len(np.unique(pieces[cell_of[~inside]]))


def on_one_grid(outer: Voxels, inner: Voxels) -> Voxels:
    """The inner mask, second among the masks of `outer` and on their grid, which grows to hold it."""
    to_outer = np.linalg.inv(outer.affine) @ inner.affine
    ends = [(0, n - 1) for n in inner.masks.shape[1:]]
    corners = np.rint(transform(to_outer, np.array(list(product(*ends))))).astype(int)
    before = np.maximum(-corners.min(0), 0)
    after = np.maximum(corners.max(0) + 1 - outer.masks.shape[1:], 0)
    limits.MESHED_VOXELS.check(np.prod(before + after + outer.masks.shape[1:], dtype=float))
    grown = outer.moved(np.pad(outer.masks, [(0, 0), *zip(before, after, strict=True)]), -before)
    to_inner, shape = np.linalg.inv(inner.affine) @ grown.affine, grown.masks.shape[1:]
    share = ndimage.affine_transform(inner.masks[0], to_inner, 0, shape, np.float32, 1, "grid-constant")
    return Voxels(np.insert(grown.masks, 1, share >= 0.5, axis=0), grown.affine)


def one_side(voxels: Voxels, side: str, space: Space) -> tuple[Voxels, bool]:
    """If there is an artery on each side of the patient, only that on `side`; and whether there was."""
    pieces, count = _pieces(voxels)
    if count < 2:
        return voxels, False
    at = np.argwhere(pieces)
    piece_of, points = pieces[*at.T] - 1, transform(voxels.affine, at)
    sizes = np.bincount(piece_of)
    centres = np.column_stack([np.bincount(piece_of, column) / sizes for column in points.T])
    large = centres[sizes >= SMALL * sizes.max()]
    large = large[np.argsort(large[:, 0])]
    steps = np.diff(large, axis=0, append=large[-1:])
    widest = steps[:, 0].argmax()
    along = np.linalg.eigh(np.cov(points[piece_of == sizes.argmax()].T, bias=True))[1][:, -1]
    if steps[widest, 0] < SIDES_APART or abs(along[0]) > 0.7:  # near together, or end to end
        return voxels, False
    if not side:
        raise InputError("it holds an artery on each side; say which is meant under `side`")
    if not space:
        raise InputError("it holds two arteries, and its header does not say where the patient's left is")
    on_left = (centres[:, 0] > large[widest, 0] + steps[widest, 0] / 2) == (space == "LPS")
    return voxels.keeping(np.append(False, on_left == (side == "left"))[pieces]), True


def without_strays(voxels: Voxels, kind: Kind) -> tuple[Voxels, int]:
    """The masks without their stray islands, and how many there were."""
    pieces, count = _pieces(voxels, corners=kind == "carotid")
    if count < 2:
        return voxels, 0
    at = np.argwhere(pieces)
    piece_of = pieces[*at.T] - 1
    stray = strays(transform(voxels.affine, at), piece_of, np.bincount(piece_of), kind)
    return voxels.keeping(np.append(False, ~stray)[pieces]), int(stray.sum())


def bridged(voxels: Voxels) -> tuple[Voxels, int]:
    """Fill slices that the reader skipped, by interpolating the distance to the outline; and how many.

    Masks after the second are plaque components, which come and go, so each takes its nearest slice.
    """
    whole, masks, count = voxels.whole, voxels.masks.copy(), 0
    for axis, areas in enumerate(_slice_areas(whole)):
        in_plane = np.delete(voxels.spacing, axis)
        for low, high in pairwise(map(int, np.flatnonzero(areas))):
            if not 0 < (high - low - 1) * voxels.spacing[axis] <= LONGEST_GAP:
                continue
            ends = (filled(np.moveaxis(whole, axis, 0)[end]) for end in (low, high))
            if np.logical_and(*ends).sum() < 0.3 * max(areas[low], areas[high]):
                continue
            weight = np.linspace(0, 1, high - low + 1)[1:-1, None, None]
            for slices in np.moveaxis(masks[2:], axis + 1, 1):
                slices[low + 1 : high] = np.where(weight <= 0.5, slices[low], slices[high])
            both = np.moveaxis(masks[:2], axis + 1, 1)
            for place, slices in enumerate(both):
                if slices[low].any() and slices[high].any():  # the wall is interpolated with its lumen in it
                    below, above = (
                        _depth(filled(np.max(both[place:, end], 0)), in_plane) for end in (low, high)
                    )
                    slices[low + 1 : high] = (1 - weight) * below + weight * above > 0
            count += high - low - 1
    return Voxels(masks, voxels.affine), count


def check_not_sparse(voxels: Voxels) -> None:
    """Refuse labels that remain a few thin slabs. They would pass for a tiny artery, in the wrong units."""
    if voxels.spacing.min() < SURELY_MM:
        return
    all_areas = _slice_areas(voxels.whole)
    is_thread = sorted(map(np.count_nonzero, all_areas))[1] <= SLAB
    for axis, areas in enumerate(all_areas):
        edges = np.flatnonzero(np.diff(areas > 0, prepend=False, append=False))
        runs, gaps = np.diff(edges)[::2], np.diff(edges)[1::2]
        thickest = runs.max() * voxels.spacing[axis]
        is_thin = not is_thread and runs.max() <= SLAB and (len(gaps) > 0 or thickest < LONGEST_GAP)
        if not len(gaps) and is_thin:
            raise InputError(
                f"too little is labelled: {counted(int(runs[0]), 'slice')}, or {thickest:.1f} mm"
            )
        if is_thin or (len(gaps) > 1 and np.median(gaps) > runs.max() and thickest < 2 * LONGEST_GAP):
            apart = (np.median(gaps) + 1) * voxels.spacing[axis]
            raise InputError(
                f"only some slices are labelled, about {apart:.1f} mm apart, and they cannot be joined. "
                f"Label more of them: up to {LONGEST_GAP:g} mm between slices that overlap is interpolated"
            )


def filled(mask: Mask, across: int | None = None) -> Mask:
    """With its cavities filled or, given an axis, the holes in each slice across it."""
    structure = ndimage.generate_binary_structure(mask.ndim, 1)
    if across is not None:
        np.moveaxis(structure, across, 0)[::2] = False
    spaces, count = ndimage.label(~mask, structure)
    outside = np.zeros(count + 1, bool)
    for axis in set(range(mask.ndim)) - {across}:
        outside[spaces.take([0, -1], axis)] = True
    outside[0] = False
    return ~outside[spaces]


def without_fine_handles(solid: Mask) -> Iterator[Mask]:
    """Slight changes that may rid a solid of its tunnels and bridges, the least first."""
    small, large = (ndimage.generate_binary_structure(3, n) for n in (1, 2))
    closed = [ndimage.binary_closing(solid, ball) for ball in (small, large)]
    tries = [*closed, *(ndimage.binary_opening(mask, small) for mask in (solid, *closed))]
    tries.append(ndimage.median_filter(solid, footprint=small))
    for mask in sorted(tries, key=lambda mask: np.count_nonzero(mask != solid)):
        if np.count_nonzero(mask != solid) <= SLIGHT * solid.sum():
            yield filled(mask)


def long_axis(mask: Mask, spacing: Floats) -> int:
    """The voxel axis along which a vessel runs: that which its surface faces least."""
    return int(np.argmin([np.count_nonzero(np.diff(mask, axis=a)) / spacing[a] for a in range(3)]))


def cut_at_ends(voxels: Voxels, axis: int) -> Voxels:
    """End the grid where the slices that were segmented end with the lumen still open.

    The vessel then leaves the volume there, and gets no rounded cap. Masks are (outer, lumen).
    """
    outer, lumen = (_slice_areas(mask)[axis] for mask in voxels.masks[:2])
    first, last = np.flatnonzero(outer)[[0, -1]]
    box = [slice(0, None)] * 3
    box[axis] = slice(first if lumen[first] else 0, last + 1 if lumen[last] else None)
    return voxels.within(tuple(box)) if last > first else voxels


def contacts(one: Mask, other: Mask, but: int | None = None) -> int:
    """The number of voxel faces between two masks, except those across one axis."""
    pairs = ((np.moveaxis(one, a, 0), np.moveaxis(other, a, 0)) for a in range(3) if a != but)
    return sum(int(np.count_nonzero(a[1:] & b[:-1]) + np.count_nonzero(a[:-1] & b[1:])) for a, b in pairs)


def uncropped(voxels: Voxels, axis: int, tangent: bool = False) -> Voxels:
    """With room on each side where the grid merely ends at the label, as when it is cropped to the labels.

    A side through which the lumen leaves stays open. Where the outer mask may be the lumen itself
    (`tangent`, or one mask), its touching all four sides is the sign of such a crop.
    """
    sides = [(side, end) for side in range(3) if side != axis for end in (0, -1)]
    outer = voxels.masks[0]
    touched = [(side, end) for side, end in sides if outer.take(end, side).any()]
    if len(voxels.masks) > 1 and not tangent:
        closed = [(side, end) for side, end in touched if not voxels.masks[1].take(end, side).any()]
    elif len(touched) == len(sides) and min(outer.shape) > MARGIN:
        within = {0: MARGIN - 1, -1: -MARGIN}
        closed = [
            (a, e) for a, e in touched if outer.take(e, a).sum() < TANGENT * outer.take(within[e], a).sum()
        ]
    else:
        closed = []
    widths = np.zeros((4, 2), int)
    for side, end in closed:
        widths[side + 1, end] = MARGIN
    return voxels.moved(np.pad(voxels.masks, widths), -widths[1:, 0]) if closed else voxels


def _slice_areas(mask: Mask) -> list[Ints]:
    """For each axis, the number of voxels in each slice across it."""
    flat = np.count_nonzero(mask, axis=2)
    return [flat.sum(1), flat.sum(0), np.count_nonzero(mask, axis=(0, 1))]


def _pieces(voxels: Voxels, corners: bool = True) -> tuple[Ints, int]:
    limits.MESHED_VOXELS.check(voxels.masks[0].size)
    return ndimage.label(voxels.whole, np.ones((3, 3, 3)) if corners else None)


def _depth(mask: Mask, spacing: Floats) -> Floats:
    return ndimage.distance_transform_edt(mask, spacing) - ndimage.distance_transform_edt(~mask, spacing)
