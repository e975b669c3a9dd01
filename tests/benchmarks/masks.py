"""How much of a sound wall label is taken for flawed, and how much thinning a flawed one still shows.

python -m tests.benchmarks.masks [ARTERIES]
"""

import sys

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from carotidmap.readers.volumes import arteries
from carotidmap.readers.volumes.isosurface import isosurface
from carotidmap.readers.volumes.masks import Voxels
from carotidmap.simulation.artery import random_artery
from tests.readers.writers import grid

SPACINGS = ([0.3] * 3, [0.4] * 3, [0.6] * 3, [0.3, 0.3, 2.0], [0.5, 0.5, 1.0])


def labelled(random, spacing, noise):
    """A simulated artery, tilted by up to 15°, with smooth error of `noise` mm in each boundary."""
    affine, centres = grid([-17, -14, -14], [17, 14, 14], spacing)
    turn = Rotation.from_euler("zxy", random.uniform([0, -15, -15], [360, 15, 15]), degrees=True)
    fields = random_artery(random).fields((centres @ turn.as_matrix()).astype("f4"))
    errors = [ndimage.gaussian_filter(random.normal(size=f.shape), 1.5 / np.array(spacing)) for f in fields]
    outer, lumen = (f + noise * e / e.std() < 0 for f, e in zip(fields, errors, strict=True))
    return outer | lumen, lumen, affine, centres


def surfaces(outer, lumen, affine):
    return arteries.wall_and_lumen(Voxels(np.stack([outer & ~lumen, lumen]), affine).cropped(), [])[0]


def thickness(meshes):
    return KDTree(meshes["inner"].vertices).query(meshes["outer"].vertices)[0]


def thinned_area(sound, flawed, voxel):
    """mm² of the flawed wall that is kept, and over 0.5 mm thinner than the sound wall was there."""
    before = thickness(sound)[KDTree(sound["outer"].vertices).query(flawed["outer"].vertices)[1]]
    observed = np.unique(flawed["outer"].faces)  # the other vertices belong to the filling of holes
    return np.count_nonzero((before - thickness(flawed))[observed] > 0.5) * voxel**2 / 1.5


def main(count):
    random = np.random.default_rng(0)
    print("voxels, mm        noise  sound wall left out: mean  worst")
    for spacing in SPACINGS:
        for noise in (0, 0.1):
            lost = []
            for _ in range(count):
                outer, lumen, affine, _ = labelled(random, spacing, noise)
                lost.append(
                    1
                    - len(surfaces(outer, lumen, affine)["outer"].faces)
                    / len(isosurface(outer, affine).faces)
                )
            print(f"{spacing!s:18}{noise:5}{np.mean(lost):27.1%}{max(lost):7.1%}")
    print("flaw, 0.4 mm voxels    mm² falsely thinned: if all were kept  as read")
    for flaw in ("cut along the grid", "cut obliquely", "gap in the ring"):
        areas = []
        for _ in range(count):
            outer, lumen, affine, centres = labelled(random, [0.4] * 3, 0.05)
            angle = 0 if flaw == "cut along the grid" else random.uniform(0, 2 * np.pi)
            across, sideways = (centres @ [np.cos(a), np.sin(a), 0] for a in (angle, angle + np.pi / 2))
            if flaw == "gap in the ring":
                middle = sideways[lumen & (np.abs(centres[..., 2] + 8) < 3)].mean()
                cut = (np.abs(sideways - middle) < 0.8) & (np.abs(centres[..., 2] + 8) < 3)
            else:
                cut = across > across[outer].max() - random.uniform(0.8, 2)
            left = outer & ~cut | lumen
            whole = {"outer": isosurface(left, affine), "inner": isosurface(lumen, affine)}
            sound = whole | {"outer": isosurface(outer, affine)}
            areas.append([thinned_area(sound, each, 0.4) for each in (whole, surfaces(left, lumen, affine))])
        print(f"{flaw:44}{np.mean(areas, 0)[0]:16.1f}{np.mean(areas, 0)[1]:9.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
