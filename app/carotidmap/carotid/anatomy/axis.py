"""The direction in which to slice a scan: along the CCA, toward the head."""

from collections.abc import Callable
from itertools import product

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork, is_hairpin
from carotidmap.carotid.anatomy.checks import check_calibre
from carotidmap.carotid.anatomy.gaps import uncapped
from carotidmap.carotid.anatomy.outlines import united
from carotidmap.carotid.anatomy.sections import Sections, cut
from carotidmap.carotid.anatomy.tube import straight_cca
from carotidmap.core.arrays import Floats, unit
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Boundary, Contours, Mesh

MESH_STEP = 0.5
"""mm between the slices of a mesh."""
WINDOW = (-60.25, 60.25)
"""What is kept of a scan, in mm along the axis from the bifurcation."""
AXIS_SPAN = (-15.0, -4.0)
"""The stretch of CCA whose centres give the axis: nearer the bifurcation they are pulled aside."""
SHORT_TRUNK = 9.0
"""mm. With less CCA than this, its sections are all widening toward the bifurcation."""
LEAST_ROUND = 0.45
"""Below this, what divides is not a vessel. A circle traced along pixel edges scores 0.6."""
LEAST_ROUND_MESH = 0.7
"""A mesh is cut square to its vessels, so theirs are rounder."""

ForkFinder = Callable[[Sections, Floats, bool], Fork | None]
"""Finds a fork among sections, given the motion (4, 4) from the file's coordinates to theirs.

If the last argument is true, their frame is already at the bifurcation with z toward the head.
"""


def sections_of(boundary: Boundary, pose: Floats, heights: Floats | None = None) -> Sections:
    """A boundary's sections in a frame, overlaps united: a mesh is cut across z, contours stay as traced."""
    if isinstance(boundary, Contours):
        return united(Sections(transform(pose, boundary.points), boundary.starts))
    if heights is None:
        heights = np.arange(WINDOW[0], WINDOW[1] + MESH_STEP / 2, MESH_STEP)
    return united(cut(boundary, transform(pose, boundary.vertices), heights))


def frame(axis: Floats, origin: Floats) -> Floats:
    """(4, 4) into a right-handed frame at `origin` whose z is `axis`."""
    x = unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin()]))
    pose = np.eye(4)
    pose[:3, :3] = x, np.cross(axis, x), axis
    pose[:3, 3] = -pose[:3, :3] @ origin
    return pose


def ring_normals(contours: Contours) -> Floats:
    """(C, 3) normal to each contour, and twice as long as its area."""
    return Sections(contours.points - contours.points[0], contours.starts).spans


def common_normal(normals: Floats) -> Floats:
    """The unit vector that `ring_normals` share, whichever way each points."""
    normal = np.linalg.eigh(unit(normals).T @ normals)[1][:, -1]
    return unit(np.sign(normals @ normal) @ normals)


def find_axis(boundary: Boundary, finder: ForkFinder) -> tuple[Floats, Fork] | None:
    """(4, 4) into a frame whose origin is near the bifurcation and whose z runs up the CCA, and the fork."""
    pose = _mesh_axis(boundary, finder) if isinstance(boundary, Mesh) else _contour_axis(boundary, finder)
    if pose is None:
        return None
    fork = finder(sections_of(boundary, pose), pose, True)
    least = LEAST_ROUND_MESH if isinstance(boundary, Mesh) else LEAST_ROUND
    if fork is None or is_hairpin(fork):
        return None
    trunk, *arms = fork.roundnesses  # one branch may leave almost along the slices
    return (pose, fork) if min(trunk, max(arms)) >= least else None


def _contour_axis(contours: Contours, finder: ForkFinder) -> Floats | None:
    pose = frame(common_normal(ring_normals(contours)), contours.points.mean(0))
    sections = sections_of(contours, pose)
    check_calibre(sections)
    fork = finder(sections, pose, False)
    return _at_fork(pose, fork, np.array([0.0, 0.0, fork.upward])) if fork else None


def _at_fork(pose: Floats, fork: Fork, axis: Floats) -> Floats:
    return frame(axis, np.append(fork.sections.centres[fork.trunk[0], :2], fork.split)) @ pose


def _mesh_axis(mesh: Mesh, finder: ForkFinder) -> Floats | None:
    """Try directions until one shows a convincing fork, then turn onto its trunk's centre line.

    The directions are fixed in the mesh's principal axes, so its pose makes no difference.
    """
    middle = mesh.vertices.mean(0)
    principal = np.linalg.eigh(np.cov(mesh.vertices.T))[1]
    steps = sorted((d for d in product((-1, 0, 1), repeat=3) if d > (0, 0, 0)), key=lambda d: d != (0, 0, 1))
    best: tuple[Floats, Fork] | None = None
    for step in steps:
        pose = frame(principal @ unit(np.array(step, float)), middle)
        half = np.ceil(np.abs(transform(pose, mesh.vertices)[:, 2]).max())
        sections = sections_of(mesh, pose, np.arange(-half, half + 1))
        if step == steps[0]:
            check_calibre(sections)
        fork = finder(sections, pose, False)
        if fork and (best is None or fork.score > best[1].score):
            best = pose, fork
        if fork and _convincing(fork):
            break
    if best is None:
        return None
    pose, fork = best
    for _ in range(6):
        axis = fork.upward * _centre_line(fork)
        turned = _at_fork(pose, fork, axis)
        found = finder(
            sections_of(mesh, turned, np.arange(-20.5, 13) if fork.divides else np.arange(-40.5, 40)),
            turned,
            True,
        )
        if found is None:
            break
        pose, fork = turned, found
        if abs(axis[2]) > np.cos(np.radians(1)):
            return _at_fork(pose, fork, _centre_line(fork))
    return _at_fork(pose, fork, np.array([0.0, 0.0, fork.upward]))


def _convincing(fork: Fork) -> bool:
    areas = fork.areas
    long = fork.traced_length(fork.trunk) > 8 and all(
        fork.traced_length(arm) > 4 for arm in fork.arms if len(arm)
    )
    return bool(long and fork.roundness > 0.85 and areas[0] > max(areas[1:]) and min(areas) > 0.2 * areas[0])


def _centre_line(fork: Fork) -> Floats:
    """The CCA's direction, toward greater z. A short CCA is aimed between its branches instead."""
    if fork.divides and fork.length(fork.trunk) < SHORT_TRUNK:
        ways = [fork.direction(fork.near(uncapped(fork, arm), SHORT_TRUNK)) for arm in fork.arms]
        return unit(ways[0] + ways[1])
    if not fork.divides:
        return fork.direction(straight_cca(fork))
    trunk = fork.near(uncapped(fork, fork.trunk), -AXIS_SPAN[0])
    skipped = len(fork.near(trunk, -AXIS_SPAN[1]))
    return fork.direction(trunk[min(skipped, len(trunk) // 3) :])
