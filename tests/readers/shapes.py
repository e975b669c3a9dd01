"""Shapes with a known surface, and short ways to read and inspect what was written."""

import numpy as np
from scipy.spatial.transform import Rotation

from carotidmap.core.tracing import Mesh
from carotidmap.readers.manifests.files import manifest_from_rows
from carotidmap.readers.tracings import read_tracings
from carotidmap.readers.volumes.labels import read_labels

OBLIQUE = Rotation.from_euler("xyz", [14, -11, 30], degrees=True).as_matrix()
CENTRE = np.array([30.0, -12.0, 50.0])
LOW, HIGH = np.array([18, -21, 40]), np.array([42, -3, 62])


def fork(points, wall=0.0):
    """Signed distance from the lumen of an endless Y along z, or from a wall so thick round it."""
    points = points - CENTRE
    distances = []
    for direction, radius in (([0, 0, -1], 3.0), ([0.4, 0, 1], 2.4), ([-0.45, 0, 1], 1.8)):
        direction = np.divide(direction, np.linalg.norm(direction))
        along = np.maximum(points @ direction, 0)[..., None] * direction
        distances.append(np.linalg.norm(points - along, axis=-1) - radius)
    return np.min(distances, axis=0) - wall


def circle(radius, centre=(0, 0, 0), count=24, start=0.0):
    angles = start + np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) * radius + centre


def tube(radius=3.0, rings=12, count=16):
    vertices = np.concatenate([circle(radius, (0, 0, z), count) for z in range(rings)]) + CENTRE
    a = np.arange((rings - 1) * count)
    b = a - a % count + (a + 1) % count
    return Mesh(vertices, np.vstack([np.c_[a, b, b + count], np.c_[a, b + count, a + count]]))


def read_all(*rows):
    manifest = manifest_from_rows([{"subject": "P1"} | {k: str(v) for k, v in r.items()} for r in rows], ".")
    return read_tracings(manifest.records[0], manifest.kind)


def read(**row):
    (tracing,) = read_all(row)
    return tracing


def open_edges(mesh):
    edges = np.sort(mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    edges, counts = np.unique(edges, axis=0, return_counts=True)
    return edges[counts == 1]


def volume_of(mesh):
    a, b, c = mesh.vertices[mesh.faces.T]
    return np.sum(np.cross(a, b) * c) / 6


def list_labels(path):
    return [segment.name or str(segment.value) for segment in read_labels(path)[1]]
