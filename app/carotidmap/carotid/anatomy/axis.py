"""The direction in which to slice a scan: along the CCA, toward the head."""

from itertools import product

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork, find_fork, uncapped
from carotidmap.carotid.anatomy.checks import check_calibre
from carotidmap.carotid.anatomy.sections import Sections, cut
from carotidmap.core.arrays import Floats, unit
from carotidmap.core.errors import InputError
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
NO_FORK = "no bifurcation was found: nowhere does one vessel divide into two"


def sections_of(boundary: Boundary, pose: Floats, heights: Floats | None = None) -> Sections:
    """A boundary's sections in a frame: a mesh is cut across z, contours stay as traced."""
    if isinstance(boundary, Contours):
        return Sections(transform(pose, boundary.points), boundary.starts, names=boundary.branches)
    if heights is None:
        heights = np.arange(WINDOW[0], WINDOW[1] + MESH_STEP / 2, MESH_STEP)
    return cut(boundary, transform(pose, boundary.vertices), heights)


def frame(axis: Floats, origin: Floats) -> Floats:
    """(4, 4) into a right-handed frame at `origin` whose z is `axis`."""
    x = unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin()]))
    pose = np.eye(4)
    pose[:3, :3] = x, np.cross(axis, x), axis
    pose[:3, 3] = -pose[:3, :3] @ origin
    return pose


def find_axis(boundary: Boundary) -> Floats:
    """(4, 4) into a frame whose origin is near the bifurcation and whose z runs up the CCA."""
    if isinstance(boundary, Mesh):
        return _mesh_axis(boundary)
    middle = boundary.points.mean(0)
    raw = Sections(boundary.points - middle, boundary.starts)
    normals = raw.total(np.cross(raw.points, raw.following))
    normal = np.linalg.eigh(unit(normals).T @ normals)[1][:, -1]
    pose = frame(unit(np.sign(normals @ normal) @ normals), middle)
    sections = sections_of(boundary, pose)
    check_calibre(sections)
    fork = find_fork(sections)
    if fork is None:
        raise InputError(NO_FORK)
    return _at_fork(pose, fork, np.array([0.0, 0.0, fork.upward]))


def _at_fork(pose: Floats, fork: Fork, axis: Floats) -> Floats:
    return frame(axis, np.append(fork.sections.centres[fork.trunk[0], :2], fork.split)) @ pose


def _mesh_axis(mesh: Mesh) -> Floats:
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
        fork = find_fork(sections)
        if fork and (best is None or fork.score > best[1].score):
            best = pose, fork
        if fork and _convincing(fork):
            break
    if best is None:
        raise InputError(NO_FORK)
    pose, fork = best
    for _ in range(6):
        axis = fork.upward * _centre_line(fork)
        turned = _at_fork(pose, fork, axis)
        found = find_fork(sections_of(mesh, turned, np.arange(-20.5, 13)))
        if found is None or found.upward < 0:
            break
        pose, fork = turned, found
        if abs(axis[2]) > np.cos(np.radians(1)):
            return _at_fork(pose, fork, _centre_line(fork))
    return _at_fork(pose, fork, np.array([0.0, 0.0, fork.upward]))


def _convincing(fork: Fork) -> bool:
    areas = fork.areas
    long = fork.length(fork.trunk) > 8 and min(map(fork.length, fork.arms)) > 4
    return bool(long and fork.roundness > 0.85 and areas[0] > max(areas[1:]) and min(areas) > 0.2 * areas[0])


def _centre_line(fork: Fork) -> Floats:
    """The CCA's direction, toward greater z. A short CCA is aimed between its branches instead."""
    if fork.length(fork.trunk) < SHORT_TRUNK:
        ways = [fork.direction(fork.near(uncapped(fork, arm), SHORT_TRUNK)) for arm in fork.arms]
        return unit(ways[0] + ways[1])
    trunk = fork.near(uncapped(fork, fork.trunk), -AXIS_SPAN[0])
    skipped = len(fork.near(trunk, -AXIS_SPAN[1]))
    return fork.direction(trunk[min(skipped, len(trunk) // 3) :])
