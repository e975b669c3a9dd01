"""How well any method could match two visits of a smooth tube: `python -m tests.benchmarks.matching_limit`.

This is the best linear estimate of the deformation, on the scans of `tracings matching`. It has what no real
method has: it starts from the true match, and knows the laws of the simulator's postures and errors.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from carotidmap.carotid.mapping.pairing import surface_samples
from carotidmap.carotid.mapping.posture import CORE
from carotidmap.carotid.signed_distance import SignedDistance
from carotidmap.core.arrays import length, unit
from carotidmap.core.motions import transform
from carotidmap.simulation.cohort import Design
from carotidmap.simulation.errors import SHARED_LENGTH
from carotidmap.simulation.positioning import BEND, RIPPLE, TWIST
from carotidmap.study.loading import study_from
from tests.benchmarks.tracings import MATCHING_SEED, as_traced, retraced

DESIGN = Design(subjects=20, seed=MATCHING_SEED, repeats=3)
WAVELENGTHS = np.linspace(12, 30, 19)
ROUGH = 0.15
"""mm: the error from slice to slice, as the independent error of each point that would count as much."""
STEP = 1e-3


def _at_rest(scan, truth, stack):
    """A boundary's samples and their normals on the artery at rest, and their places."""
    points, normals, _, places, _ = surface_samples(scan, stack, CORE, None)
    nudged = transform(np.linalg.inv(scan.pose), points[:, None] + STEP * np.eye(4, 3))
    rest = truth.position.to_rest(nudged)
    return rest[:, 3], unit(np.einsum("nad,na->nd", rest[:, :3] - rest[:, 3:], normals)), places


def _evidence(scans, truths):
    """Points at rest; the gap between the truly matched visits; true and traced normals; which boundary."""
    parts, (first, second) = [], scans
    for boundary, stacks in enumerate([(first.wall, second.wall), (first.lumen, second.lumen)]):
        (points, own, places), (others, theirs, _) = map(_at_rest, scans, truths, stacks)
        points, own, places = points[::2], own[::2], places[::2]
        traced = unit(own + unit(np.exp(-2 * cdist(points, others, "sqeuclidean")) @ theirs))
        gaps = SignedDistance(stacks[1]).distance(
            transform(second.pose, truths[1].position.to_scan(points)), places
        )
        field = as_traced(truths[0], "tube").artery.fields(points[:, None] + STEP * np.eye(4, 3))[boundary]
        columns = points, gaps, unit(field[:, :3] - field[:, 3:]), traced, np.full(len(gaps), boundary)
        parts.append([column[np.isfinite(gaps)] for column in columns])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _error(points, gaps, true, normals, boundary, truths, either_bend):
    """Mean mm between the estimated and the true displacement, along the outer wall."""
    (x, y, z), zero = points.T, np.zeros(len(points))
    bends = [np.column_stack(each) for each in ((z * z, zero, zero), (zero, z * z, zero))]
    twist = np.column_stack([-z * y, z * x, zero])
    rigid = [mode for axis in np.eye(3) for mode in (5 * axis + 0 * points, np.cross(axis, points))]
    modes = [*rigid, *(2**0.5 * BEND * bend for bend in bends), 2**0.5 * TWIST * twist]
    if either_bend:  # the sections may tilt with the bend, as a real vessel's do
        modes += [np.column_stack([zero, zero, 2**0.5 * BEND * z * across]) for across in (x, y)]
    moved = 0
    for sign, truth in zip((-1, 1), truths, strict=True):
        position = truth.position
        ripple = points - replace(position, twist=0.0, bend=np.zeros(2))._undeform(points)
        moved += sign * (ripple + np.tensordot(position.bend, bends, 1) + position.twist * twist)
    apart, table = cdist(points, points), np.linspace(0, 60, 1200)
    ripples = 2 * RIPPLE**2 * np.interp(apart, table, np.sinc(2 * table / WAVELENGTHS[:, None]).mean(0))
    drift = DESIGN.noise**2 / DESIGN.repeats * np.exp(-0.5 * (apart / SHARED_LENGTH) ** 2)
    noise = drift * (boundary[:, None] == boundary) + ROUGH**2 * np.eye(len(points))
    assumed, actual = (np.einsum("knd,nd->nk", modes, each) for each in (normals, true))
    weights = np.linalg.solve(
        actual @ assumed.T + ripples * (true @ normals.T) + noise, gaps + np.sum(moved * true, 1)
    )
    wrong = np.tensordot(assumed.T @ weights, modes, 1) + ripples @ (normals * weights[:, None]) - moved
    return length(wrong - true * np.sum(wrong * true, 1, keepdims=True))[boundary == 0].mean()


def limit():
    cohort = retraced(DESIGN, ("tube", "tube"), stated=True)
    study, rows = study_from(cohort.manifest, cohort.tracings), []
    for visits in study.arteries.values():
        keys = [study.keys[visit] for visit in visits]
        truths = [cohort.truth[key] for key in keys]
        points, gaps, true, traced, boundary = _evidence([study.scans[key] for key in keys], truths)
        cases = {
            "given the true shape": (true, False),
            "with the shape as traced": (traced, False),
            "and not told how the neck bends": (traced, True),
        }
        rows.append(
            {name: _error(points, gaps, true, n, boundary, truths, b) for name, (n, b) in cases.items()}
        )
    return pd.DataFrame(rows).agg(["mean", "sem"]).T


if __name__ == "__main__":
    print(limit().round(2).to_string())
