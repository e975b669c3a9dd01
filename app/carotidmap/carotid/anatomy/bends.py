"""Following a vessel that bends too far from the axis to be cut across it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d, percentile_filter

from carotidmap.carotid.anatomy.axis import MESH_STEP, WINDOW
from carotidmap.carotid.anatomy.branches import Fork, solid_sections
from carotidmap.carotid.anatomy.neighbours import SMALLEST_VESSEL, part_of, without_neighbours
from carotidmap.carotid.anatomy.outlines import united, without_flaps
from carotidmap.carotid.anatomy.sections import Outline, Sections, cut
from carotidmap.carotid.course import Course
from carotidmap.core.arrays import Floats, Ints, Mask, length, unit
from carotidmap.core.tracing import Mesh

PAPER = (15.0, 10.0, 10.0)
"""mm of the CCA and of each branch that the paper maps, on transverse planes."""
STEEP, STEEP_BEYOND = np.radians(50), np.radians(35)
"""A vessel is followed once it is this far off the axis: within the paper's extent, and beyond it."""
SLOPE_SPAN = 3.0
"""mm over which a vessel's slope is taken, and for which it must stay steep."""
LEAD = 6.0
"""mm before the steep part at which the slices begin to turn, and over which they catch up."""
CLEAR_OF_FORK = (6.0, 2.0, 2.0)
"""mm from the bifurcation within which the slices never turn."""
STRIDE = 0.75
"""mm a step, in walking along a vessel."""
SHARPEST = 0.5
"""Radians a mm by which the walk may turn."""
LOST = 6.0
"""mm that the walk goes straight on to find a broken vessel again."""
ON_A_CAP, HEAD_ON = 0.1, 0.88
"""A section with this share of its outline facing the walk, by this cosine, is on a cap."""
TUBULAR = 0.3
"""A surface is a tube, not a cone, if it faces along some line this much less than across it."""
RE_ENTRY = 1.5
"""mm from a centre that it has passed at which the walk has turned back, or joined another branch."""
SMOOTHING = 1.5
"""mm, of the centre line."""
OTHER_LIMB = 7.0
"""mm along the centre line beyond which a nearer centre belongs to another stretch of the vessel."""
JUNCTION = 1.8
"""A lumen with this many times the usual area nearby is two vessels."""
HEIGHTS = np.arange(WINDOW[0], WINDOW[1] + MESH_STEP / 2, MESH_STEP)


@dataclass(frozen=True, eq=False)
class Bend:
    """The slices of one chain from where they begin to turn, listed outward."""

    heights: Floats  # (K,) among `HEIGHTS`
    centres: Floats  # (K, 3)
    axes: Floats  # (K, 3, 3) as in `Course`


def leaves_axis(fork: Fork, number: int, steep: float) -> float | None:
    """A height a little before a chain (0 is the trunk) first slopes more than `steep`, if it does."""
    centres = fork.sections.centres[fork.chains[number]]
    out = np.abs(centres[:, 2] - fork.split)
    ahead = np.searchsorted(out, out + SLOPE_SPAN - 0.1)
    start = np.flatnonzero((ahead < len(out)) & (out >= CLEAR_OF_FORK[number] - 1))
    steps = centres[ahead[start]] - centres[start]
    too_steep = np.arctan2(length(steps[:, :2]), np.abs(steps[:, 2])) > steep
    if not too_steep.any():
        return None
    begin = max(out[start[too_steep.argmax()]] - LEAD, CLEAR_OF_FORK[number])
    return fork.split + (begin if number else -begin)


def find_bend(fork: Fork, number: int, begin: float, mesh: Mesh, steep: float | None = None) -> Bend | None:
    """Walk a chain's vessel from the height `begin`, in a mesh in its frame. None if it hardly bends.

    `steep` is an angle that replaces both of the usual ones.
    """
    sign, centres = 1 if number else -1, fork.sections.centres[fork.chains[number]]
    before, start, after = (
        np.array([np.interp(sign * begin + on, sign * centres[:, 2], column) for column in centres.T])
        for on in (-1.0, 0.0, 1.0)
    )
    elsewhere = [fork.sections.centres[chain] for n, chain in enumerate(fork.chains) if n != number]
    visited = np.concatenate([*elsewhere, centres[sign * (begin - centres[:, 2]) > LEAD]])
    path = _walk(mesh, start, unit(after - before), WINDOW[1] + LEAD - abs(begin), visited)
    if len(path) < (LEAD + SLOPE_SPAN) / STRIDE:
        return None
    path = _evenly(_smoothed(_evenly(path)))
    out = np.maximum.accumulate(sign * path[:, 2])
    slopes = np.arccos(np.clip(sign * unit(np.gradient(path, axis=0))[:, 2], -1, 1))
    slopes = minimum_filter1d(slopes, round(SLOPE_SPAN / MESH_STEP), mode="constant")
    too_steep = slopes > (steep or np.where(out < PAPER[number], STEEP, STEEP_BEYOND))
    if not too_steep.any():
        return None
    turning = out[max(too_steep.argmax() - round(LEAD / MESH_STEP), 0)]
    if not (slopes[out < PAPER[number] + LEAD] > STEEP).any():
        turning = max(turning, PAPER[number] + 1)
    heights = HEIGHTS[::sign][sign * HEIGHTS[::sign] >= turning]
    if len(heights) < 2 * LEAD or sign * heights[0] > out[-1] - MESH_STEP:
        return None
    past = int(np.searchsorted(out, sign * heights[0], "right"))
    share = (sign * heights[0] - out[past - 1]) / (out[past] - out[past - 1])
    path = _evenly(np.vstack([path[past - 1] + share * (path[past] - path[past - 1]), path[past:]]))
    return _bend_along(path[: len(heights)], heights, sign) if len(path) > 2 else None


def _bend_along(path: Floats, heights: Floats, sign: int) -> Bend:
    """Slices that start out transverse, and have turned square to the path after `LEAD` mm."""
    tangents = sign * unit(np.gradient(path, axis=0))
    caught_up = np.sin(np.pi / 2 * np.minimum(np.arange(len(path)) * MESH_STEP / LEAD, 1))[:, None] ** 2
    axes = [np.eye(3)]
    for normal in unit(caught_up * tangents + (1 - caught_up) * [0, 0, 1])[1:]:
        across = unit(np.cross(axes[-1][1], normal))  # with as little twist as can be
        axes.append(np.array([across, np.cross(normal, across), normal]))
    return Bend(heights[: len(path)], path, np.array(axes))


def _evenly(path: Floats) -> Floats:
    travelled = np.cumsum([0, *length(np.diff(path, axis=0))])
    at = np.arange(0, travelled[-1], MESH_STEP)
    return np.column_stack([np.interp(at, travelled, column) for column in path.T])


def _smoothed(path: Floats) -> Floats:
    """By twicing, which unlike one Gaussian does not cut the corner of a bend."""
    width = SMOOTHING / MESH_STEP
    pad = int(4 * width)
    padded = np.pad(path, [(pad, pad), (0, 0)], "reflect", reflect_type="odd")
    smooth = gaussian_filter1d(padded, width, axis=0, mode="nearest")
    return (smooth + gaussian_filter1d(padded - smooth, width, axis=0))[pad:-pad]


def _cut_at(mesh: Mesh, centre: Floats, axes: Floats) -> Sections:
    """The sections on one plane, with `centre` at their origin."""
    return united(cut(mesh, (mesh.vertices - centre) @ axes.T, np.zeros(1)))


def _own(sections: Sections, reach: float) -> int | None:
    """The section that surrounds the origin, or lies within `reach` mm of it."""
    if not len(sections):
        return None
    depths = sections.depths(np.zeros((len(sections), 2)), np.arange(len(sections)))
    depths[~solid_sections(sections)] = np.inf
    return int(depths.argmin()) if depths.min() < reach else None


def _walk(mesh: Mesh, centre: Floats, way: Floats, distance: float, visited: Floats) -> Floats:
    """(n, 3) centres of a vessel. Each step goes the way that its surface faces least.

    It ends with the vessel, or where it runs into itself or the centres `visited`.
    """
    path, lost, recent = [centre], 0.0, round(LEAD / STRIDE)
    while len(path) * STRIDE < distance and lost <= LOST:
        ahead = path[-1] + (STRIDE + lost) * way
        across = unit(np.cross(way, np.eye(3)[np.abs(way).argmin()]))
        axes = np.array([across, np.cross(way, across), way])
        sections = without_flaps(_cut_at(mesh, ahead, axes))
        own = _own(sections, 1.0)
        if own is not None:
            outline = sections.outline(own)
            spokes = length(outline.points)
            near = (
                spokes < 2 * np.percentile(spokes, 25) + 1
            )  # in a tight bend it runs on into the other limb
            normals, sides = unit(outline.normals), sections.sides[sections.span(own)] * near + 1e-9
        if own is None or np.average(np.abs(normals[:, 2]) > HEAD_ON, weights=sides) > ON_A_CAP:
            lost += STRIDE
            continue
        aside = sections.centres[own] * min(1, (STRIDE + lost / 2) / (length(sections.centres[own]) + 1e-9))
        path.append(ahead + aside @ axes)
        if len(path) > recent and length(np.vstack([visited, *path[:-recent]]) - path[-1]).min() < RE_ENTRY:
            return np.array(path[: -recent // 2])
        facing, ways = np.linalg.eigh(normals.T @ (normals * sides[:, None]))
        wanted = unit(path[-1] - path[max(len(path) - 3, 0)])
        if facing[0] < TUBULAR * facing[1]:
            wanted = unit(wanted + 2 * np.sign(ways[2, 0]) * ways[:, 0] @ axes)
        way = unit(way + (wanted - way) * min(1, SHARPEST * STRIDE / (length(wanted - way) + 1e-9)))
        lost = 0.0
    return np.array(path)


def course_of(guide: Fork, bends: Sequence[Bend | None]) -> Course:
    """The course of a fork whose three chains have these bends."""
    origins = np.tile(HEIGHTS[:, None] * [0.0, 0, 1], (2, 1, 1))
    axes, centres = np.tile(np.eye(3), (2, len(HEIGHTS), 1, 1)), origins.copy()
    for place, arm in enumerate(guide.arms):
        known = guide.sections.centres[np.r_[guide.trunk[::-1], arm]]
        for d in (0, 1):
            centres[place, :, d] = np.interp(HEIGHTS, known[:, 2], known[:, d])
        for sign, bend in ((-1, bends[0]), (1, bends[1 + place])):
            if bend is None:
                continue
            at = np.flatnonzero(sign * HEIGHTS >= sign * bend.heights[0])[::sign]
            plane = np.minimum(np.arange(len(at)), len(bend.heights) - 1)
            beyond = sign * MESH_STEP * (np.arange(len(at)) - plane)
            axes[place, at] = bend.axes[plane]
            centres[place, at] = bend.centres[plane] + beyond[:, None] * bend.axes[plane, 2]
            origins[place, at] = centres[place, at] - bend.centres[0, :2] @ bend.axes[plane, :2]
    return Course(HEIGHTS, origins, axes, centres)


def _cut_along(mesh: Mesh, bend: Bend, is_lumen: bool) -> tuple[Sections, Ints]:
    """Every section on a bend's slices, in the stack's coordinates, and which are the vessel's own."""
    outlines: list[Outline] = []
    own = []
    for height, centre, axes in zip(bend.heights, bend.centres, bend.axes, strict=True):
        sections = _cut_at(mesh, centre, axes)
        sections = without_flaps(sections) if is_lumen else sections
        if (found := _own(sections, 1.5)) is not None:
            own.append(len(outlines) + found)
        offset = np.append(bend.centres[0, :2], height)
        outlines += [
            replace(o, points=o.points + offset) for o in map(sections.outline, range(len(sections)))
        ]
    nothing = Sections(np.zeros((0, 3)), np.zeros(1, int), np.zeros((0, 3)))
    return nothing.edited([], outlines), np.array(own, int)


def _own_stretch(outline: Outline, bend: Bend, course: Course, place: int) -> list[Outline]:
    """An outline less what is nearer to another stretch of the artery, such as a hairpin's other limb."""
    places = np.full(len(outline.points), place)
    points = course.in_space(outline.points, places)
    nearest = length(points[:, None] - bend.centres[::2]).argmin(1)
    kept = np.abs(bend.heights[::2][nearest] - outline.points[:, 2]) < OTHER_LIMB
    return [outline] if kept.all() else part_of(outline, kept)


def _single(areas: Floats) -> Mask:
    """Which of a vessel's sections are not suddenly larger, as those are where another vessel joins it."""
    return areas < JUNCTION * percentile_filter(areas, 60, int(4 * LEAD / MESH_STEP), mode="reflect")


def followed(
    forks: dict[str, Fork], meshes: dict[str, Mesh], bends: Sequence[Bend | None], course: Course
) -> dict[str, Fork]:
    """One tracing's "wall" and "lumen", with the sections of each bend cut anew from their meshes."""
    forks = dict(forks)
    for number, bend in enumerate(bends):
        if bend is None:
            continue
        lumens, own_lumens = _cut_along(meshes["lumen"], bend, True)
        own_lumens = own_lumens[_single(lumens.areas[own_lumens])]
        outlines = {"lumen": [lumens.outline(c) for c in own_lumens]}
        if "wall" in forks:
            walls, own = _cut_along(meshes["wall"], bend, False)
            walls = walls.edited(np.setdiff1d(np.arange(len(walls)), own), [])
            others = np.setdiff1d(np.flatnonzero(lumens.areas > SMALLEST_VESSEL), own_lumens)
            walls = without_neighbours(walls, lumens, own_lumens, others)
            outlines["wall"] = [walls.outline(c) for c in np.argsort(np.abs(walls.centres[:, 2]))]
        for name, some in outlines.items():
            some = [part for each in some for part in _own_stretch(each, bend, course, max(number - 1, 0))]
            forks[name] = _spliced(forks[name], number, bend, some)
    return forks


def _spliced(fork: Fork, number: int, bend: Bend, outlines: list[Outline]) -> Fork:
    chains, heights = list(fork.chains), fork.sections.centres[:, 2]
    near = np.abs(heights[chains[number]] - fork.split) < abs(bend.heights[0] - fork.split) - MESH_STEP / 4
    chains[number] = np.r_[chains[number][near], len(fork.sections) + np.arange(len(outlines))].astype(int)
    return replace(fork, sections=fork.sections.edited([], outlines)).with_chains(chains)
