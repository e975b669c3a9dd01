"""Where a wall label does not show the wall: it has vanished, is broken, or was cut or shaved flat.

Such a place would read as a thin wall, so it is taken out of the outer surface and is missing from the maps.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import ndtri

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh
from carotidmap.readers.meshes.cleaning import pieces_of
from carotidmap.readers.volumes.masks import Voxels

BARE_MM, BARE_VOXELS = 1.5, 2.0  # the wall has vanished where none is labelled within both of these
BARE_EDGE = 1.5  # of that reach: how much more goes round a vanished wall
RESOLVED = 1.3  # voxels of usual thickness from which a wall cannot have a gap merely by its sampling
RAGGED = 4.0  # SDs. If the wall is no further above one voxel, its own error opens small gaps all over it
EDGE = 1.0  # SDs under the usual thickness that thin wall must be, too
BARE_REACH, BARE_SHARE = 1.0, 0.6  # mm round a gap, and the share of lumen there that a true break lays open
THIN = 0.8  # of the usual thickness
PINHOLE = 3  # voxel faces, at most, of a gap that says nothing of the wall round it
TAPER = 3.5  # mm from a gap within which thin wall is the gap's edge: a plane meets a carotid at this reach
THICK = 2.0  # times the usual thickness, and voxels: wall that cannot end in a gap merely by its sampling
PIT_OPENING = np.radians(120)  # of the way round a pit's floor, at most, has no thick wall within the taper
PIT_SIDES = 2.5  # mm of lumen round that floor over which the wall is the pit's side, however deep it is
MARGIN = 1.5  # voxels round a flaw, over which smoothing spreads it
DEEPEST_SUMMIT = 1.7  # voxels. A round vessel's outermost layer of voxels lies at most one under its surface.
DEEPEST_OUTERMOST = 1.4  # the same where nothing at all lies beyond that layer, which is how a cut leaves it
BELOW_SUMMIT = 1.2  # mm under a flat face at which the vessel's width is compared with the face's
SHORTEST_CUT = 2.5  # mm along the vessel, and across a shaved patch
STAIRS = 0.17  # voxels by which the surface of a plane strays from it, as a root mean square
FLATTER = 1.4  # times flatter than the lumen under it: a thin patch that is such a plane was shaved


def where_observed(wall: Mesh, lumen: Mesh, voxels: Voxels, axis: int, repairs: list[str]) -> Mesh:
    """The outer surface without what was not observed. Masks are (outer, lumen), running along `axis`."""
    thickness, nearest = KDTree(lumen.vertices, balanced_tree=False).query(wall.vertices)
    voxel = float(np.delete(voxels.spacing, axis).min())
    vanished = _vanished(wall, voxels, thickness)
    if vanished.all():
        raise InputError("the wall label covers almost none of the lumen")
    usual = float(np.percentile(thickness[~vanished], 25))
    unevenness = _unevenness(thickness[~vanished])
    thin = thickness < min(THIN * usual, usual - EDGE * unevenness)
    gaps = _gaps(voxels, axis, usual)
    if usual - RAGGED * unevenness < voxel:
        gaps = _breaks(gaps, voxels, axis, max(BARE_REACH, 2 * voxel))
    wide = gaps[KDTree(gaps).query_ball_point(gaps, 3 * voxel, return_length=True) > PINHOLE]
    broken = (_distance(wall.vertices, gaps, voxel) < voxel) | (_distance(wall.vertices, wide, usual) < usual)
    broken |= thin & (_distance(wall.vertices, wide, TAPER) < TAPER)
    pits = _pits(_gaps(voxels, axis, np.inf), wall.vertices[thickness > THICK * max(usual, voxel)], lumen)
    broken |= _distance(lumen.vertices[nearest], pits, PIT_SIDES) < PIT_SIDES
    cut = _distance(transform(np.linalg.inv(voxels.affine), wall.vertices), _cut_faces(voxels, axis), 1) < 1
    cut |= _shaved(wall, thin & (thickness < usual - voxel / 2), lumen.vertices[nearest], voxel)
    flawed = np.isfinite(_distance(wall.vertices, wall.vertices[broken | cut], MARGIN * voxel))
    kept = np.count_nonzero((vanished | flawed)[wall.faces], axis=1) == 0
    if kept.all():
        return wall
    if not kept.any():
        raise InputError("the wall label covers almost none of the lumen")
    flaw = "the wall label is cut flat or broken" if cut.any() else "no wall is labelled"
    repairs.append(f"{flaw} on {max(1 - kept.mean(), 0.01):.0%} of the vessel, which is left missing")
    return Mesh(wall.vertices, wall.faces[kept], filling=wall.faces[~kept])


def _distance(points: Floats, targets: Floats, reach: float) -> Floats:
    """From each point to the nearest target; infinite beyond the reach."""
    if not len(targets):
        return np.full(len(points), np.inf)
    return KDTree(targets, balanced_tree=False).query(points, distance_upper_bound=reach)[0]


def _vanished(wall: Mesh, voxels: Voxels, thickness: Floats) -> Mask:
    """(V,) the vertices with no wall label near them, and those round them."""
    outer, lumen = voxels.masks[:2]
    reach = np.maximum(BARE_VOXELS, BARE_MM / voxels.spacing)
    at = transform(np.linalg.inv(voxels.affine), wall.vertices) / reach
    on_lumen = at[thickness < voxels.spacing.max()]
    if not len(on_lumen):
        return np.zeros(len(at), bool)
    bare = on_lumen[np.isinf(_distance(on_lumen, np.argwhere(outer & ~lumen) / reach, 1))]
    return np.isfinite(_distance(at, bare, BARE_EDGE))


def _gaps(voxels: Voxels, axis: int, usual: float) -> Floats:
    """(n, 3) mm: where the lumen lies open to the side, though the wall is thick enough to cover it."""
    outer, lumen = voxels.masks[:2]
    state = outer.view(np.int8) + lumen.view(np.int8)
    found = [np.empty((0, 3))]
    for side in {0, 1, 2} - {axis}:
        if usual >= RESOLVED * voxels.spacing[side]:
            found.append(_steps(state, side, 2))
    return transform(voxels.affine, np.concatenate(found))


def _unevenness(thickness: Floats) -> float:
    """The SD of a plain wall's thickness, from its thinner parts, which have no plaque."""
    low, usual = np.percentile(thickness, [10, 25])
    return float((usual - low) / (ndtri(0.25) - ndtri(0.1)))


def _breaks(gaps: Floats, voxels: Voxels, axis: int, reach: float) -> Floats:
    """The gaps (n, 3) round which most of the lumen lies open, within a reach in mm."""
    if not len(gaps):
        return gaps
    faces = [_steps(voxels.masks[1].view(np.int8), side, 1) for side in {0, 1, 2} - {axis}]
    # Thick slices count as nearer, so that the slip of a single slice is judged with its neighbours.
    spacing = np.clip(reach / 2, voxels.spacing / 2, voxels.spacing)
    at = transform(np.linalg.inv(voxels.affine), gaps) * spacing
    bare, every = (
        KDTree(points, balanced_tree=False).query_ball_point(at, reach, return_length=True)
        for points in (at, np.concatenate(faces) * spacing)
    )
    return gaps[np.isfinite(_distance(gaps, gaps[bare > BARE_SHARE * every], 2 * reach))]


def _steps(levels: Ints, side: int, size: int) -> Floats:
    """(n, 3) the middles of the voxel faces across which an image steps by `size`, along one axis."""
    return np.argwhere(np.abs(np.diff(levels, axis=side)) == size) + np.eye(3)[side] / 2


def _pits(gaps: Floats, thick: Floats, lumen: Mesh) -> Floats:
    """The gaps (n, 3) that have `thick` wall (m, 3) all round them: the floors of holes through a plaque.

    The sides of such a hole would read as a thinner plaque. Beside a true plaque, thick wall is on one side.
    """
    gaps = gaps[np.isfinite(_distance(gaps, thick, TAPER))]
    if not len(gaps):
        return gaps
    rims, floors = (
        KDTree(points, balanced_tree=False).query_ball_point(gaps, TAPER)
        for points in (thick, lumen.vertices)
    )
    surrounded = np.zeros(len(gaps), bool)
    for number, (gap, rim, floor) in enumerate(zip(gaps, rims, floors, strict=True)):
        if min(len(rim), len(floor)) > 2:
            tangents = np.linalg.eigh(np.cov(lumen.vertices[floor].T))[1][:, 1:]
            angles = np.sort(np.arctan2(*((thick[rim] - gap) @ tangents).T))
            surrounded[number] = np.diff(angles, append=angles[0] + 2 * np.pi).max() < PIT_OPENING
    return gaps[surrounded]


def _cut_faces(voxels: Voxels, axis: int) -> Floats:
    """(n, 3) the voxels at which a plane of the grid cuts the label off, as a crop box does."""
    outer = voxels.masks[0]
    sides = [side for side in range(3) if side != axis]
    runs = {side: _run_lengths(outer, side) for side in sides}
    cut = np.zeros_like(outer)
    for outward, across in (sides, sides[::-1]):
        order = (axis, across, outward)
        for way in (1, -1):
            mask, widths, depths, found = (
                each.transpose(order)[..., ::way] for each in (outer, runs[across], runs[outward], cut)
            )
            found |= _cut_from_above(mask, widths, depths, voxels.spacing[list(order)])
    return np.argwhere(cut)


def _run_lengths(mask: Mask, axis: int) -> Ints:
    """For each voxel, how many are in its unbroken row along an axis."""
    rows = np.pad(np.moveaxis(mask, axis, -1), [(0, 0), (0, 0), (1, 1)])
    sizes = np.diff(np.flatnonzero(np.diff(rows.ravel())))[::2]
    lengths = np.zeros(rows.shape, np.int16)
    lengths[rows] = np.repeat(sizes, sizes)
    return np.moveaxis(lengths[..., 1:-1], -1, axis)


def _cut_from_above(mask: Mask, widths: Ints, depths: Ints, spacing: Floats) -> Mask:
    """The flat faces on top of a vessel, in arrays whose axes run along it, across it and upward.

    The top row of a slice is a chord of its outline. With the width a little further down it gives a
    circle, and so how much of the circle is missing above. A cut also meets the outline at an angle,
    where a side that is flat by nature, as just below the bifurcation, rounds off.
    """
    top = np.zeros(mask.shape, bool)
    top[..., :-1] = mask[..., :-1] & ~mask[..., 1:]
    steps = max(2, round(BELOW_SUMMIT / spacing[2]))
    k, j, i = np.nonzero(top)
    starts = ~mask[k, np.maximum(j - 1, 0), i] & (i >= steps)
    k, j, i = k[starts], j[starts], i[starts]
    width = widths[k, j, i].astype(int)
    middle = j + width // 2
    is_summit = _run_lengths(top, 1)[k, j, i] == width
    outermost = i == i.max(initial=0)
    drop, deepest = steps * spacing[2], np.where(outermost, DEEPEST_OUTERMOST, DEEPEST_SUMMIT) * spacing[2]
    chord, below = width * spacing[1] / 2, widths[k, middle, i - steps] * spacing[1] / 2  # half of each
    to_centre = (below**2 - chord**2 + drop**2) / (2 * drop)
    radius = (depths[k, middle, i] * spacing[2] + deepest) / 2
    round_chord, round_below = (
        np.sqrt(np.maximum(2 * radius * d - d**2, 0)) for d in (deepest, deepest + drop)
    )
    is_cut = is_summit & (below >= chord) & (np.hypot(chord, to_centre) - to_centre > deepest)
    is_cut &= below - chord < round_below - round_chord
    found = np.zeros(mask.shape, bool)
    for level in np.unique(i[is_cut]):
        patches, here = ndimage.label(top[..., level])[0], is_cut & (i == level)
        lengths = np.bincount(patches[k[here], middle[here]], minlength=patches.max() + 1) * spacing[0]
        rows = np.bincount(patches[k[i == level], middle[i == level]], minlength=len(lengths)) * spacing[0]
        sure = (lengths >= max(SHORTEST_CUT, 2 * spacing[0])) & (lengths >= rows / 4)
        if sure.any():  # a plane with nothing above it has cut all that touches it
            found[..., level] = sure[patches] if mask[..., level + 1].any() else top[..., level]
    return found


def _shaved(wall: Mesh, thin: Mask, under: Floats, voxel: float) -> Mask:
    """(V,) the thin patches that are flat, in any direction, while the lumen `under` them (V, 3) curves."""
    shaved = np.zeros(len(thin), bool)
    faces = wall.faces[thin[wall.faces].all(axis=1)]
    if len(faces):
        piece_of = pieces_of(Mesh(wall.vertices, faces))[1]
        for piece in np.flatnonzero(np.bincount(piece_of) > 12):
            at = piece_of == piece
            outside, inside = (np.linalg.eigvalsh(np.cov(each[at].T)) for each in (wall.vertices, under))
            is_plane = outside[0] < min((STAIRS * voxel) ** 2, inside[0] / FLATTER**2)
            shaved[at] = is_plane and 12 * outside[1] > SHORTEST_CUT**2  # a strip's variance is width² / 12
    return shaved
