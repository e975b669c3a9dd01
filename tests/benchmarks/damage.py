"""Damaged label volumes of unchanged simulated arteries: `python -m tests.benchmarks.damage [COUNT [SEED]]`.

Each patient has a sound baseline and a follow-up with one to three faults, and is analysed alone.
"""

import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

import carotidmap
from carotidmap.core.errors import InputError
from carotidmap.simulation.cohort import Design, as_read, plan_scans

LUMEN, WALL = 1, 2


class Volume:
    """Labels (z, y, x), and where each voxel lies on the artery at rest."""

    def __init__(self, scene, design, voxel, rng):
        heights = scene.position.shift[2] + np.arange(-20, 18, voxel)
        axes, _ = scene.volume(heights[[0, -1]], voxel)
        axes = [heights, *(np.arange(a[0] - 12 * voxel, a[-1] + 12 * voxel, voxel) for a in axes[1:])]
        self.points = np.stack(np.meshgrid(*axes, indexing="ij")[::-1], -1).astype(np.float32)
        fields = scene.fields(self.points)
        ((wall, lumen),) = as_read(axes, fields, design, rng)
        self.labels = np.where(lumen < 0, LUMEN, np.where(wall < 0, WALL, 0)).astype(np.uint8)
        self.rest, self.depth, self.voxel = scene.position.to_rest(self.points), fields[0], voxel
        self.corner = self.points[0, 0, 0].astype(float)

    def near(self, rng, low, high, radius):
        """A ball round a point that is between `low` and `high` mm outside the wall."""
        places = self.points[(self.depth > low) & (self.depth < high)]
        return np.linalg.norm(self.points - places[rng.integers(len(places))], axis=-1) < radius

    def save(self, path):
        affine = np.diag([self.voxel] * 3 + [1.0])
        affine[:3, 3] = self.corner
        nibabel.save(nibabel.Nifti1Image(self.labels.T, affine), path)


def hole(volume, rng):
    """A ball of the wall, or of both labels, is unlabelled."""
    ball = volume.near(rng, -0.6, 0, rng.uniform(1.2, 2.5))
    volume.labels[ball & ((volume.labels == WALL) | (rng.random() < 0.5))] = 0


def break_(volume, rng):
    """A few mm of one vessel are unlabelled."""
    x, _, z = np.moveaxis(volume.rest, -1, 0)
    height, side = [(rng.uniform(3, 12), 1), (rng.uniform(3, 12), -1), (rng.uniform(-15, -7), 0)][
        rng.integers(3)
    ]
    volume.labels[(np.abs(z - height) < rng.uniform(0.4, 2)) & (side * x >= 0)] = 0


def cut(volume, rng):
    """The labels are shaved off along a plane of the grid, 0.7 to 1.6 mm into the artery's side."""
    axis, way = rng.integers(2), rng.choice([-1, 1])
    across = way * volume.points[..., axis]
    volume.labels[across > across[volume.labels > 0].max() - rng.uniform(0.7, 1.6)] = 0


def islands(volume, rng):
    """Specks and blobs of either label lie clear of the artery."""
    for _ in range(rng.integers(1, 6)):
        radius = rng.uniform(0.5, 2.5)
        ball = volume.near(rng, radius + 1.2, radius + 4, radius)
        volume.labels[ball & (volume.depth > 1.2)] = rng.choice([LUMEN, WALL])


def vein(volume, rng):
    """A vein with its own wall touches the artery."""
    x, y, z = np.moveaxis(volume.rest, -1, 0)
    radius, side, middle, half = (
        rng.uniform(2.5, 4.5),
        rng.choice([-1, 1]),
        rng.uniform(-8, 6),
        rng.uniform(5, 20),
    )
    beyond = np.maximum(np.abs(z - middle) - half, 0)
    distance = np.sqrt((x - rng.uniform(0, 3) - 0.1 * z) ** 2 + (y - side * (3.7 + radius)) ** 2 + beyond**2)
    free = volume.labels == 0
    volume.labels[free & (distance < radius)] = WALL
    volume.labels[free & (distance < radius - 0.8) & (volume.depth > 0.5)] = LUMEN


def sparse_slices(volume, rng):
    """Only every second to fourth slice is labelled."""
    step = rng.integers(2, 5)
    volume.labels[np.arange(len(volume.labels)) % step != rng.integers(step)] = 0


DAMAGES = (hole, islands, vein, cut, break_, sparse_slices)


def write_patient(seed, folder, damaged=True):
    """A manifest of two visits, and the names of the follow-up's faults."""
    design, rng = Design(subjects=1, seed=seed, repeats=1), np.random.default_rng([seed, 1])
    voxel, rows = rng.uniform(0.4, 0.65), []
    faults = [DAMAGES[n] for n in sorted(rng.choice(len(DAMAGES), rng.integers(1, 4), replace=False))]
    for record, scene, noise_seed in plan_scans(design):
        volume = Volume(scene, design, voxel, np.random.default_rng(noise_seed))
        for fault in faults if damaged and record.order else ():
            fault(volume, rng)
        volume.save(folder / f"{record.order}.nii")
        rows.append(
            record.key._asdict() | {"file": f"{record.order}.nii", "lumen_label": LUMEN, "wall_label": WALL}
        )
    pd.DataFrame(rows).to_csv(folder / "study.csv", index=False)
    return folder / "study.csv", [fault.__name__.rstrip("_") for fault in faults]


def outcome(seed, damaged=True):
    with tempfile.TemporaryDirectory() as folder:
        manifest, faults = write_patient(seed, Path(folder), damaged)
        try:
            analysis = carotidmap.analyze(carotidmap.load_study(manifest))
        except InputError as error:
            return faults, "refused", error.problems[0].cause
        except Exception:
            return faults, "crashed", traceback.format_exc(-2)
    (result,) = analysis.findings.arteries.values()
    return faults, result.verdict, result.sentence


def main(count=300, first=80_000):
    tally = {}
    for seed in range(first, first + count):
        faults, verdict, why = outcome(seed)
        for name in ("all", *faults):
            tally.setdefault(name, Counter())[verdict] += 1
        if verdict != "no change found":
            print(seed, faults, verdict, why, "| undamaged:", outcome(seed, damaged=False)[1], flush=True)
        if (seed - first + 1) % 25 == 0:
            print(dict(tally["all"]), flush=True)
    print(pd.DataFrame(tally).T.fillna(0).astype(int).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
