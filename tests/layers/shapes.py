"""Small surfaces with known answers, and studies made of them."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from carotidmap.core.arrays import unit
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.core.tracing import Contours, Mesh, Tracing
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings


def ball(radius=1.0, parts=6):
    """A sphere; or, with three radii, an ellipsoid."""
    sphere = SphereTemplate(parts, 2)
    return Mesh(sphere.points * radius, sphere.grid.cells)


def dome(radius=1.0, rings=10, opening=90):
    disk = DiskTemplate(6, rings, 2)
    down = np.hypot(*disk.points.T) * np.radians(opening)
    return Mesh(np.c_[unit(disk.points) * np.sin(down)[:, None], np.cos(down)] * radius, disk.grid.cells)


def sheet(height=0.0):
    disk = DiskTemplate(6, 8, 2)
    return Mesh(np.c_[disk.points * [40, 25], np.full(len(disk.points), height)], disk.grid.cells)


def torus(around=24, across=12):
    i, j = np.divmod(np.arange(around * across), across)
    u, v = i * 2 * np.pi / around, j * 2 * np.pi / across
    right, up = (i + 1) % around * across, (j + 1) % across
    faces = np.r_[
        np.c_[i * across + j, right + j, right + up], np.c_[i * across + j, right + up, i * across + up]
    ]
    return Mesh(np.c_[(3 + np.cos(v)) * np.cos(u), (3 + np.cos(v)) * np.sin(u), np.sin(v)], faces)


def voxels(mask):
    """The faces between the voxels of a mask and those outside it, wound any way."""
    mask, quads = np.pad(mask, 1), []
    for axis, (first, second) in enumerate(np.eye(3, dtype=int)[[[1, 2], [2, 0], [0, 1]]]):
        corner = np.argwhere(mask != np.roll(mask, 1, axis))
        quads.append(np.stack([corner, corner + first, corner + first + second, corner + second], 1))
    vertices, index = np.unique(np.concatenate(quads).reshape(-1, 3), axis=0, return_inverse=True)
    return Mesh(vertices.astype(float), index.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def ring(radii, height=0.0):
    angle = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    points = np.c_[radii * np.cos(angle), radii * np.sin(angle), 0 * angle + height]
    return Contours(points, np.array([0, len(points)]))


def lumpy(base, seed=0):
    """A pair of surfaces with no symmetry, made from a ball or a dome; the seed varies them a little."""
    x, y, z = base.vertices.T
    a, b, c = np.random.default_rng(seed).normal(1, 0.15, 3)
    radius = 1 + 0.2 * a * x * y + 0.12 * b * x * x * x + 0.15 * c * y * z * z + 0.15 * x * z
    outer = base.vertices * radius[:, None] * [50, 38, 30]
    return Mesh(outer, base.faces), Mesh(outer * (0.85 + 0.04 * b * y)[:, None], base.faces)


def moved(meshes, seed):
    """In a random pose, with the vertices and triangles in a random order."""
    random = np.random.default_rng(seed)
    turn, shift = Rotation.from_quat(random.normal(size=4)), random.normal(0, 50, 3)

    def move(mesh):
        order = random.permutation(len(mesh.vertices))
        return Mesh(
            turn.apply(mesh.vertices[order]) + shift, random.permutation(np.argsort(order)[mesh.faces])
        )

    return tuple(map(move, meshes))


def scaled(meshes, factor):
    return tuple(replace(mesh, vertices=mesh.vertices * factor) for mesh in meshes)


def study_of(scans):
    """`scans` maps "subject/side/visit" to an (outer, inner) pair, or to a list of them for repeats."""
    tracings = {
        ScanKey(*f"{name}//".split("/")[:3]): tuple(
            Tracing(*pair, repeat=str(r), file=f"{name}.ply")
            for r, pair in enumerate(pairs if isinstance(pairs, list) else [pairs])
        )
        for name, pairs in scans.items()
    }
    visits = tuple(sorted({key.visit for key in tracings}))
    records = tuple(ScanRecord(key, (), visits.index(key.visit)) for key in tracings)
    return study_from(Manifest("layer", records, visits), tracings)


def mapped_of(scans, **settings):
    return map_study(study_of(scans), Settings(**{"landmarks": 160} | settings))
