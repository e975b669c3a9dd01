"""How well a simulated lipid core comes back from a label volume.

python -m tests.benchmarks.composition [ARTERIES]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import carotidmap
from carotidmap.findings.biomarkers import WHOLE, biomarkers
from carotidmap.readers.manifests.files import manifest_from_rows
from carotidmap.simulation.artery import Plaque, random_artery
from carotidmap.study.mapping import map_study
from tests.readers.writers import grid, write_volume

SPACINGS = ([0.3] * 3, [0.5] * 3, [0.3, 0.3, 1.0])


def trial(random, spacing, folder):
    """Errors of a core in a random artery: % of its volume, and mm of its thickness and of its cap."""
    level = random.uniform(-9, -5)
    artery = replace(random_artery(random), curve=(0, 0), plaques=(Plaque(3, level, 0, 4, 1.2, 0.6),))
    cap, depth = random.uniform(0.4, 1.0), random.uniform(1.0, 1.8)

    def core(points):
        x, y, z = np.moveaxis(points, -1, 0)
        wall, lumen = artery.fields(points)
        return (
            (wall < 0)
            & (lumen > cap)
            & (lumen < cap + depth)
            & (np.hypot(np.arctan2(y, x) / 0.6, (z - level) / 2.5) < 1)
        )

    tilt = Rotation.from_euler("zxy", random.uniform([0, -15, -15], [360, 15, 15]), degrees=True).as_matrix()
    affine, centres = grid([-15, -15, -17], [15, 15, 12], spacing, tilt)
    wall, lumen = artery.fields(centres.astype("f4"))
    write_volume(
        {"lumen": lumen < 0, "wall": wall < 0, "lipid": core(centres)}, affine, folder / "a.seg.nrrd"
    )
    manifest = manifest_from_rows([{"subject": "a", "file": "a.seg.nrrd"}], folder)
    mapped = map_study(carotidmap.load_study(manifest))
    row = biomarkers(mapped).query("region == @WHOLE", local_dict={"WHOLE": WHOLE}).iloc[0]
    volume = core(grid([0, -5, level - 3], [9, 5, level + 3], 0.07)[1].astype("f4")).sum() * 0.07**3
    x, y, z = mapped.maps.landmarks[0].T
    middle = (x > 0) & (np.hypot(y, z - level) < 0.7)
    thickness = mapped.maps.values["lipid"][0, middle].mean()
    return 100 * (row["lipid_volume"] / volume - 1), thickness - depth, row["cap_thickness"] - cap


def main(count):
    random = np.random.default_rng(0)
    print("voxels, mm        volume, %: mean, worst   thickness, mm      cap, mm")
    with tempfile.TemporaryDirectory() as folder:
        for spacing in SPACINGS:
            errors = np.array([trial(random, spacing, Path(folder)) for _ in range(count)])
            figures = zip(errors.mean(0), np.abs(errors).max(0), strict=True)
            print(f"{spacing!s:24}" + "".join(f"{mean:+10.2f}{worst:7.2f}" for mean, worst in figures))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
