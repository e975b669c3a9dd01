"""From tracings in any pose to a scan in its standard frame, with the ICA told from the ECA."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from carotidmap.carotid.anatomy import checks
from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.anatomy.cleaning import tidied, without_strays
from carotidmap.carotid.anatomy.gaps import unobserved_points
from carotidmap.carotid.anatomy.labels import Labels
from carotidmap.carotid.anatomy.lofting import lie_in_any_planes, lofted
from carotidmap.carotid.anatomy.orientation import orient
from carotidmap.carotid.anatomy.placing import origin_of, standard_turn
from carotidmap.carotid.anatomy.repeats import faulty_repeats
from carotidmap.carotid.anatomy.stacking import build_stack, common_heights
from carotidmap.carotid.anatomy.survey import Forks, Route, Survey, survey
from carotidmap.carotid.anatomy.tube import Hints
from carotidmap.carotid.course import Course
from carotidmap.carotid.scan import CarotidScan
from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import Point
from carotidmap.core.motions import rigid, transform
from carotidmap.core.tracing import Contours, Mesh, Tracing

FURTHEST = 60.0
"""mm from the bifurcation to which a scan is kept."""
DENT = 0.8
"""mm along the vessel."""


def find_anatomy(
    tracings: Sequence[Tracing], *, mirror: bool = False, ica: str = "", bifurcation: Point | None = None
) -> CarotidScan:
    """Find the axis and the bifurcation, name the branches, and slice every repeat.

    The ICA is the branch that the contours name; else the `ica` ("larger" or "smaller") one; else the
    one that looks more like an ICA. With no ECA, the bifurcation is at the level of the point `bifurcation`,
    or where the file or its labels put it; else it is proposed from the bulb. A faulty tracing is left out
    if most of the others are sound.
    """
    checks.check_boundaries(tracings)
    tracings = [tidied(tracing) for tracing in tracings]
    scan = _build(tracings, mirror, ica, bifurcation)
    faults = faulty_repeats(scan, tracings[0].plaque_only)
    if 2 * len(faults) >= len(tracings):
        raise InputError(
            Problem(f"{_called(tracings[r])}: {why}" if len(tracings) > 1 else why, file=tracings[r].file)
            for r, why in faults.items()
        )
    if faults:
        scan = _build(
            [tracing for r, tracing in enumerate(tracings) if r not in faults], mirror, ica, bifurcation
        )
    dropped = [f"The {_called(tracings[r])} was left out: {why}" for r, why in faults.items()]
    found = [] if tracings[0].plaque_only else checks.inspect(scan)
    return replace(scan, notices=tuple(dict.fromkeys([*dropped, *scan.notices, *found])))


def _called(tracing: Tracing) -> str:
    parts = ["tracing", tracing.repeat and repr(tracing.repeat), tracing.reader and f"by {tracing.reader}"]
    return " ".join(filter(None, parts))


def _build(tracings: Sequence[Tracing], mirror: bool, ica: str, stated: Point | None) -> CarotidScan:
    first = tracings[0]
    try:
        leader = first.outer or first.inner
        assert leader is not None
        checks.check_extent(leader)
        labels, stated = Labels.of(leader), stated or first.bifurcation
        junction, upward = labels.junction() or (None, None)
        hints = Hints(None if stated is None else np.array(stated), junction, upward, bool(first.space))
        tracings, invented = zip(*map(_sliceable, tracings), strict=True)
        found = survey(tracings[0], hints)
    except InputError as error:
        raise InputError(error.problems, file=first.file) from None
    repeats, course, notices = _sorted(found, tracings)
    outer_name = next(iter(repeats[0]))
    facing = orient(found, [forks[outer_name] for forks in repeats], hints, labels, ica)
    if facing.exchanged:
        repeats = [{name: fork.exchanged() for name, fork in forks.items()} for forks in repeats]
        course = course and course.exchanged()
    if facing.level != "fork":  # a few repeats may yet show the start of an ECA
        repeats = [forks | {outer_name: _one_armed(forks[outer_name])} for forks in repeats]
    if facing.wall_split is not None:
        repeats = [forks | {"wall": _divided_at(forks["wall"], facing.wall_split)} for forks in repeats]

    turn = standard_turn(facing.toward_ica, mirror)
    heights = common_heights([fork for forks in repeats for fork in forks.values()])
    stacks = {
        name: replace(
            build_stack([forks[name] for forks in repeats], turn, heights),
            course=course and course.moved(turn),
        )
        for name in repeats[0]
    }
    to_origin = rigid(np.eye(3), origin_of(stacks[outer_name], facing.level == "fork"))
    stacks = {name: stack.moved(to_origin) for name, stack in stacks.items()}
    stacks[outer_name] = replace(stacks[outer_name], split=0.0)
    pose = to_origin @ turn @ found.pose
    unobserved = np.concatenate(
        [_unobserved(repeats, course), transform(found.pose, np.concatenate(invented))]
    )
    samples, values = _vertex_values([b for b in (first.outer, first.inner) if isinstance(b, Mesh)], pose)
    return CarotidScan(
        wall=stacks.get("wall"),
        lumen=stacks.get("lumen"),
        pose=pose,
        tracings=tuple((t.repeat, t.reader) for t in tracings),
        branch_ratio=facing.ratio,
        branches_named=facing.named,
        notices=(*notices, *facing.notices),
        samples=samples,
        values=values,
        unobserved=transform(to_origin @ turn, unobserved).astype(np.float32) if len(unobserved) else None,
        level=facing.level,
        space=first.space,
    )


def _sliceable(tracing: Tracing) -> tuple[Tracing, Floats]:
    """A tracing that can be had as parallel slices, and the points (K, 3) that were added to make it so.

    Rings in other planes are joined into a mesh.
    """
    boundaries, invented = {"outer": tracing.outer, "inner": tracing.inner}, np.zeros((0, 3))
    if lie_in_any_planes([each for each in boundaries.values() if each]):
        for name, boundary in boundaries.items():
            if isinstance(boundary, Contours):
                mesh, added = lofted(boundary)
                if not len(mesh.faces):
                    raise InputError("the rings make no vessel: none lies within 7 mm in front of another")
                boundaries[name], invented = mesh, np.concatenate([invented, added])
        tracing = replace(tracing, outer=boundaries["outer"], inner=boundaries["inner"])
    return tracing, invented


def _sorted(found: Survey, tracings: Sequence[Tracing]) -> tuple[list[Forks], Course | None, list[str]]:
    """Each tracing's sections by vessel, the course that they follow, and every repair."""
    repeats, route = [], None
    notices = [repair for tracing in tracings for repair in tracing.repairs]
    for tracing in tracings:
        forks, mended = found.sorted(tracing)
        for name, fork in forks.items():
            checks.check_overlap(fork, name, tracing)
        sound = {name: without_strays(fork) for name, fork in forks.items()}
        notices += mended
        notices += [
            f"A {name} contour unlike both of its neighbours was left out."
            for name in forks
            if sound[name].size < forks[name].size
        ]
        route = route or Route(found, sound)
        repeats.append(route.along(tracing, sound))
        for name, fork in repeats[-1].items():
            checks.check_overlap(fork, name, tracing)
            notices += checks.repairs(fork, name)
            if (
                route.leaves_out(tracing, repeats[-1]["lumen"])
                if route.course
                else checks.leaves_out(sound[name])
            ):
                notices.append(
                    "Parts that could not be followed as the CCA, ICA or ECA (a vein, a side branch, "
                    "an island) were left out."
                )
            if np.abs(fork.sections.centres[fork.used, 2]).max() > FURTHEST - 1:
                notices.append(f"Anything traced over {FURTHEST:g} mm from the bifurcation is not analysed.")
    return repeats, route.course if route else None, notices


def _one_armed(fork: Fork) -> Fork:
    return fork.with_chains((fork.trunk, fork.arms[0], fork.arms[1][:0]))


def _divided_at(tube: Fork, height: float) -> Fork:
    """A tube with no second arm, with its bifurcation at another height if it reaches so far."""
    chain = np.r_[tube.trunk[::-1], tube.arms[0]]
    below = tube.sections.centres[chain, 2] < height
    if below.all() or height < tube.split:
        return tube
    return replace(tube, split=height).with_chains((chain[below][::-1], chain[~below], chain[:0]))


def _unobserved(repeats: Sequence[Forks], course: Course | None) -> Floats:
    """(K, 3) the points of any tracing that were filled in, in the survey's frame."""
    parts = [np.zeros((0, 3))]
    for forks in repeats:
        for name, fork in forks.items():
            for points, chain in unobserved_points(fork, name == "lumen"):
                if name == "lumen":  # a flap or a hole dents the lumen a little further than it breaks it
                    points = np.concatenate([points + np.array([0, 0, rise]) for rise in (-DENT, 0, DENT)])
                parts.append(
                    course.in_space(points, np.full(len(points), max(chain - 1, 0))) if course else points
                )
    return np.concatenate(parts)


def _vertex_values(meshes: Sequence[Mesh], pose: Floats) -> tuple[Floats | None, dict[str, Floats]]:
    """The meshes' vertices near the bifurcation and their values, NaN on the mesh that lacks one."""
    meshes = [mesh for mesh in meshes if mesh.values]
    if not meshes:
        return None, {}
    points = transform(pose, np.concatenate([mesh.vertices for mesh in meshes]))
    near = np.abs(points[:, 2]) <= FURTHEST
    values = {
        name: np.concatenate([m.values.get(name, np.full(len(m.vertices), np.nan)) for m in meshes])[near]
        for mesh in meshes
        for name in mesh.values
    }
    return points[near], values
