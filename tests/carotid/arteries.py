"""Small simulated arteries, and ways to disturb them."""

from dataclasses import replace
from functools import cache

import numpy as np

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.unfolding import unfold
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Contours, Mesh, Tracing
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.simulation.cohort import Design, trace_repeats
from carotidmap.simulation.positioning import random_position
from carotidmap.simulation.scanner import LUMEN, WALL, Scene

CHART = Chart.spanning(15, 10)
SHAPE = ArteryShape(curve=(0.5, -0.4), sway=0.4, plaques=(Plaque(1.5, 2, 0.5, 3.5, 0.9, 0.3),))


def scene(shape=SHAPE, seed=1, heights=(-19, 14, 1.0), **position):
    placed = random_position(np.random.default_rng(seed), **position)
    return Scene(shape, placed, placed.shift[2] + np.arange(*heights))


def traced(truth, repeats=1, noise=0.0, seed=0):
    design = Design(repeats=repeats, noise=noise)
    return trace_repeats(*truth.volume(truth.heights), design, np.random.default_rng(seed))


@cache
def meshed():
    truth = scene(heights=(-20, 16, 1.0))
    return truth, Tracing(truth.mesh(WALL, 0.4), truth.mesh(LUMEN, 0.4))


def polygons(contours):
    return np.split(contours.points, contours.starts[1:-1])


def contours_of(some, branches=()):
    return Contours(np.concatenate(some), np.cumsum([0, *map(len, some)]), tuple(branches))


def changed(tracing, change):
    """Apply a function to both boundaries."""
    return replace(tracing, outer=tracing.outer and change(tracing.outer), inner=change(tracing.inner))


def kept(boundary, wanted):
    return contours_of([polygon for polygon in polygons(boundary) if wanted(polygon.mean(0))])


def moved(tracing, matrix):
    def move(boundary):
        if isinstance(boundary, Mesh):
            return replace(boundary, vertices=transform(matrix, boundary.vertices))
        return replace(boundary, points=transform(matrix, boundary.points))

    return changed(tracing, move)


def rigid(seed):
    from scipy.spatial.transform import Rotation

    rng, matrix = np.random.default_rng(seed), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.random(rng=rng).as_matrix(), rng.uniform(-200, 200, 3)
    return matrix


def mapped(tracings, thickness="normal", **options):
    scan = find_anatomy(tracings, **options)
    return measure(scan, CHART, unfold(scan, CHART), thickness)


def in_file(surface):
    """The covered points in the coordinates of the file."""
    return transform(np.linalg.inv(surface.pose), surface.position[surface.covered].astype(float))


def thickness_error(surface, truth):
    return surface.values["thickness"][surface.covered][::5] - truth.thickness(in_file(surface)[::5])
