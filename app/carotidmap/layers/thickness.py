"""Closest, normal and radial thickness, and Shi's thickness gradient t′."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, dot, unit
from carotidmap.core.geometry import (
    face_areas,
    face_vectors,
    radius,
    sides,
    to_vertices,
    vertex_areas,
    vertex_normals,
)
from carotidmap.core.tracing import Mesh
from carotidmap.layers.operators import cotangents, factorise, laplacian
from carotidmap.layers.scan import TOUCHING
from carotidmap.layers.search import TriangleTree

STAR_SHARE, STAR_COSINE = 0.98, 0.1
"""A star-shaped surface has this share of its area turned away from the centre by at least this cosine."""
GRAZING = 0.25  # a line that passes a rim within this share of the thickness counts as meeting it
GRAZING_STEPS = 4  # projections that find where such a line passes nearest
LONGEST = 3.0  # a normal that runs this many times the closest distance has left the layer
SMOOTHING = 0.05  # of the surface's size: thickness is smoothed over this length before t′ is taken


def centre_of(*meshes: Mesh) -> Floats:
    """The point nearest, in least squares, to all the surfaces' normals: a sphere's or a cap's centre."""
    areas = np.concatenate([face_areas(mesh) for mesh in meshes])
    normals = unit(np.concatenate([face_vectors(mesh) for mesh in meshes]))
    points = np.concatenate([mesh.vertices[mesh.faces].mean(1) for mesh in meshes])
    areas /= areas.sum()
    middle = areas @ points
    matrix = np.eye(3) - (normals.T * areas) @ normals
    pull = -(areas * dot(points - middle, normals)) @ normals
    return middle + np.linalg.solve(matrix + 1e-6 * np.eye(3), pull)


def star_shaped(*meshes: Mesh) -> bool:
    """Whether every surface can be seen whole from their common centre."""
    centre = centre_of(*meshes)

    def share(mesh: Mesh) -> float:
        rays = unit(mesh.vertices[mesh.faces].mean(1) - centre)
        return float(np.average(dot(unit(face_vectors(mesh)), rays) > STAR_COSINE, weights=face_areas(mesh)))

    return min(map(share, meshes)) >= STAR_SHARE


def distance_along(target: TriangleTree, points: Floats, directions: Floats) -> Floats:
    """(n,) signed distance along unit directions to the nearest crossing of a nearby surface; else NaN."""
    slack = TOUCHING * radius(target.mesh)
    longest = LONGEST * np.linalg.norm(target.project(points) - points, axis=1) + slack
    distance = target.crossings(points, directions, -longest)[0]
    missed = ~(abs(distance) <= longest)
    start, toward = points[missed], directions[missed]
    along = np.zeros(len(start))
    for _ in range(GRAZING_STEPS):  # to where the line passes nearest the surface
        gap = target.project(start + along[:, None] * toward) - start
        along = dot(gap, toward)
    grazing = np.linalg.norm(np.cross(gap, toward), axis=1) <= GRAZING * abs(along) + slack
    distance[missed] = np.where(grazing, along, np.nan)
    return distance


@dataclass(frozen=True, eq=False)
class ThicknessGauge:
    """Measures from the master surface to the other."""

    master: TriangleTree
    other: TriangleTree
    definition: str  # "closest", "normal" or "radial"
    side: int  # where the other surface lies: -1 inward, 1 outward

    def __call__(self, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """Thickness (n,) at points of the master, NaN where undefined, and each line's outward direction."""
        slack = TOUCHING * radius(self.master.mesh)
        if self.definition == "closest":
            located = self.other.closest(points)
            gap = self.side * (located.read(self.other.mesh.vertices) - points)
            beyond = unit(located.read(vertex_normals(self.other.mesh)))
            crossed = np.maximum(dot(gap, normals), dot(gap, beyond)) < -slack
            thickness = np.where(crossed, np.nan, np.linalg.norm(gap, axis=1))
            return thickness, np.where(thickness[:, None] > slack, unit(gap), normals)
        if self.definition == "normal":
            outward, distance = normals, distance_along(self.other, points, normals)
        else:
            rays = points - centre_of(self.master.mesh, self.other.mesh)
            outward, start = unit(rays), -np.linalg.norm(rays, axis=1)
            distance, span = self.other.crossings(points, outward, start)
            missed = np.isnan(distance)
            distance[missed] = distance_along(self.other, points[missed], outward[missed])
            twice = np.fmax(span, self.master.crossings(points, outward, start)[1]) > slack
            distance[twice | (distance < start)] = np.nan
        thickness = self.side * distance
        return np.where(thickness > -slack, np.maximum(thickness, 0), np.nan), outward


def thickness_gradient(mesh: Mesh, thickness: Floats) -> Floats:
    """(V,) t′ = |∇t| along the surface, in mm per mm, so free of pose and units.

    The thickness (V,) is first smoothed by one implicit step of diffusion, which also bridges its gaps.
    """
    known = np.isfinite(thickness)
    if not known.any():
        return np.zeros(len(thickness))
    cotangent, areas = cotangents(mesh)
    mass = to_vertices(mesh, areas) * known
    diffusion = (SMOOTHING * radius(mesh)) ** 2 * laplacian(mesh.faces, cotangent / 2)
    smooth = factorise(diffusion + sparse.diags_array(mass)).solve(mass * np.nan_to_num(thickness))
    turned = np.einsum("fk,fki->fi", smooth[mesh.faces], sides(mesh))
    gradient = to_vertices(mesh, np.cross(unit(face_vectors(mesh)), turned) / 2)
    return np.linalg.norm(gradient, axis=1) / np.maximum(vertex_areas(mesh), 1e-6 * areas.mean())
