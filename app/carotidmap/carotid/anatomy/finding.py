"""From tracings in any pose to a scan in its standard frame, with the ICA told from the ECA."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from carotidmap.carotid.anatomy import checks
from carotidmap.carotid.anatomy.axis import NO_FORK, WINDOW, find_axis, sections_of
from carotidmap.carotid.anatomy.branches import Fork, find_fork, follow_guide, uncapped
from carotidmap.carotid.anatomy.cleaning import tidied, without_strays
from carotidmap.carotid.anatomy.naming import length_cue, likeness, named_ica
from carotidmap.carotid.anatomy.repeats import faulty_repeats
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.carotid.anatomy.stacking import build_stack, common_heights
from carotidmap.carotid.rings import nearest_all
from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan, Stack
from carotidmap.core.arrays import Floats, Ints, unit
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh, Tracing

FURTHEST = 60.0
LEAST_ROUND = 0.45
"""Below this, what divides is not a vessel. A circle traced along pixel edges scores 0.6."""


def find_anatomy(tracings: Sequence[Tracing], *, mirror: bool = False, ica: str = "") -> CarotidScan:
    """Find the axis and the bifurcation, name the branches, and slice every repeat.

    The ICA is the branch that the contours name; else the `ica` ("larger" or "smaller") one; else the
    one that looks more like an ICA. A faulty tracing is left out if most of the others are sound.
    """
    tracings = [tidied(tracing) for tracing in tracings]
    scan = _build(tracings, mirror, ica)
    faults = faulty_repeats(scan, tracings[0].plaque_only)
    if 2 * len(faults) >= len(tracings):
        raise InputError(
            Problem(f"{_called(tracings[r])}: {why}" if len(tracings) > 1 else why, file=tracings[r].file)
            for r, why in faults.items()
        )
    if faults:
        scan = _build([tracing for r, tracing in enumerate(tracings) if r not in faults], mirror, ica)
    dropped = [f"The {_called(tracings[r])} was left out: {why}" for r, why in faults.items()]
    found = [] if tracings[0].plaque_only else checks.inspect(scan)
    return replace(scan, notices=tuple(dict.fromkeys([*dropped, *scan.notices, *found])))


def _called(tracing: Tracing) -> str:
    parts = ["tracing", tracing.repeat and repr(tracing.repeat), tracing.reader and f"by {tracing.reader}"]
    return " ".join(filter(None, parts))


def _build(tracings: Sequence[Tracing], mirror: bool, ica: str) -> CarotidScan:
    walls, lumens = [t.outer for t in tracings if t.outer], [t.inner for t in tracings if t.inner]
    checks.check_boundaries(tracings)
    leader = (walls or lumens)[0]
    try:
        checks.check_extent(leader)
        pose = find_axis(leader)
        guide = find_fork(sections_of(leader, pose))
        if guide is None or guide.upward < 0 or guide.roundness < LEAST_ROUND:
            raise InputError(NO_FORK)
    except InputError as error:
        raise InputError(error.problems, file=tracings[0].file) from None

    notices = [repair for tracing in tracings for repair in tracing.repairs]
    forks: dict[str, list[Fork]] = {}
    for name, boundaries in (("wall", walls), ("lumen", lumens)):
        for tracing, boundary in zip(tracings, boundaries, strict=False):
            sections = guide.sections if boundary is leader else sections_of(boundary, pose)
            whole = _trimmed(follow_guide(sections, guide))
            if np.abs(whole.sections.centres[np.r_[whole.trunk, *whole.arms], 2]).max(initial=0) > FURTHEST:
                notices.append(f"Anything traced over {FURTHEST:g} mm from the bifurcation is not analysed.")
            fork = without_strays(whole)
            if fork.size < whole.size:
                notices.append(f"A {name} contour unlike both of its neighbours was left out.")
            checks.check_overlap(fork, name, tracing)
            notices += checks.repairs(fork, name)
            forks.setdefault(name, []).append(fork)
    outer = next(iter(forks.values()))
    outer = [fork for fork in outer if all(map(len, fork.arms))] or [guide]
    ratio = likeness(outer, by_wall=bool(walls)) * (1 if ica else length_cue(leader, pose, guide))
    named = named_ica(guide)
    if (named if named is not None else int((ratio < 1) != (ica == "smaller"))) == 1:
        ratio = 1 / ratio
        forks = {name: [replace(f, arms=f.arms[::-1]) for f in some] for name, some in forks.items()}
        outer = [replace(f, arms=f.arms[::-1]) for f in outer]

    turn = _standard_turn(outer, mirror)
    heights = common_heights([fork for some in forks.values() for fork in some])
    stacks = {name: build_stack(some, turn, heights) for name, some in forks.items()}
    origin = _saddle(next(iter(stacks.values())))
    stacks = {name: _moved(stack, origin) for name, stack in stacks.items()}
    turn[:3, 3] = -origin
    pose = turn @ pose
    outer_name = next(iter(stacks))
    stacks[outer_name] = replace(stacks[outer_name], split=0.0)
    samples, values = _vertex_values([b for b in (*walls[:1], *lumens[:1]) if isinstance(b, Mesh)], pose)
    return CarotidScan(
        wall=stacks.get("wall"),
        lumen=stacks.get("lumen"),
        pose=pose,
        tracings=tuple((t.repeat, t.reader) for t in tracings),
        branch_ratio=ratio,
        branches_named=named is not None or bool(ica),
        samples=samples,
        values=values,
        notices=tuple(notices),
        space=tracings[0].space,
    )


def _trimmed(fork: Fork) -> Fork:
    """Without caps, and without what lies far from the bifurcation."""

    def trim(chain: Ints) -> Ints:
        height = fork.sections.centres[chain, 2]
        return uncapped(fork, chain[(height >= WINDOW[0]) & (height <= WINDOW[1])])

    return replace(fork, trunk=trim(fork.trunk), arms=(trim(fork.arms[0]), trim(fork.arms[1])))


def _standard_turn(forks: Sequence[Fork], mirror: bool) -> Floats:
    """(4, 4) about z, so that x points from the ECA to the ICA just past the bifurcation."""

    def across(sections: Sections, arms: tuple[Ints, Ints]) -> Floats:
        count = min(2, *map(len, arms))
        return (sections.centres[arms[0][:count], :2] - sections.centres[arms[1][:count], :2]).mean(0)

    x, y = unit(np.mean([across(fork.sections, fork.arms) for fork in forks], 0))
    turn = np.eye(4)
    turn[:2, :2] = [x, y], [y, -x] if mirror else [-y, x]
    return turn


def _saddle(stack: Stack) -> Floats:
    """The bifurcation: where the line between the first ICA and ECA centres leaves the surface."""
    present = stack.index[0] >= 0
    below, above = (
        np.flatnonzero(present[:, MAIN] & (stack.heights < stack.split)),
        np.flatnonzero(present.all(1)),
    )
    if not len(below) or not len(above):
        raise InputError(NO_FORK)
    trunk, ica, eca = stack.rings[stack.index[0, [below[-1], above[0], above[0]], [MAIN, MAIN, SIDE]]]
    start, end = eca.mean(0, dtype=float), ica.mean(0, dtype=float)
    line = start + np.linspace(0, 1, 65)[:, None] * (end - start)
    from_ica, from_eca = (nearest_all(ring, line)[:, 0] for ring in (ica, eca))
    nearer_ica = np.maximum.accumulate(from_eca - from_ica)
    *point, clear = (np.interp(0, nearer_ica, column) for column in (*line.T, from_ica))
    depth = -nearest_all(trunk, np.array([point]))[0, 0]
    share = np.clip(depth / (depth + max(clear, 0)), 0.05, 0.95) if depth > 0 else 0.05
    return np.array([*point, (1 - share) * stack.heights[below[-1]] + share * stack.heights[above[0]]])


def _moved(stack: Stack, origin: Floats) -> Stack:
    rings = (stack.rings - origin[:2]).astype(np.float32)
    return Stack(stack.heights - origin[2], rings, stack.index, stack.split - origin[2])


def _vertex_values(meshes: Sequence[Mesh], pose: Floats) -> tuple[Floats | None, dict[str, Floats]]:
    """The meshes' vertices near the bifurcation and their values, NaN on the mesh that lacks one."""
    meshes = [mesh for mesh in meshes if mesh.values]
    if not meshes:
        return None, {}
    points = transform(pose, np.concatenate([mesh.vertices for mesh in meshes]))
    near = (points[:, 2] >= WINDOW[0]) & (points[:, 2] <= WINDOW[1])
    values = {
        name: np.concatenate([m.values.get(name, np.full(len(m.vertices), np.nan)) for m in meshes])[near]
        for mesh in meshes
        for name in mesh.values
    }
    return points[near], values
