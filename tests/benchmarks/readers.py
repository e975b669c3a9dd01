"""CPU time to read one scan in each format: `python -m tests.benchmarks.readers`."""

import tempfile
import time
from pathlib import Path

import pandas as pd

from tests.readers.shapes import HIGH, LOW, OBLIQUE, circle, fork, read_all, tube
from tests.readers.writers import MESHES, VOLUMES, contour_table, grid, write_mesh, write_table, write_volume


def cases(folder):
    lumen, wall = ([circle(radius, (0, 0, z / 2), 64).round(4) for z in range(47)] for radius in (3, 4))
    table = pd.concat([contour_table(lumen, wall, repeat) for repeat in range(5)])
    size = f"{len(table):,} rows"
    yield f"CSV, {size}", {"file": write_table(table, folder / "a.csv")}
    yield f"CSV with no ids, {size}", {"file": write_table(table.drop(columns="contour"), folder / "b.csv")}
    yield (
        f"CSV with decimal commas, {size}",
        {"file": write_table(table, folder / "c.csv", sep=";", decimal=",")},
    )
    yield f"xlsx, {size}", {"file": write_table(table, folder / "a.xlsx")}
    mesh = tube(rings=200, count=100)
    for name in MESHES:
        yield f"{name}, {len(mesh.faces):,} faces", {"lumen": write_mesh(mesh, folder / name)}
    affine, centres = grid(LOW - 10, HIGH + 10, 0.3, OBLIQUE)
    masks = {"lumen": fork(centres) < 0, "wall": fork(centres, 1) < 0}
    for name in VOLUMES:
        labels = {} if name in ("a.seg.nrrd", "a.dcm") else {"lumen_label": 1, "wall_label": 2}
        yield (
            f"{name}, {masks['wall'].size:,} voxels",
            {"file": write_volume(masks, affine, folder / name), **labels},
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        for title, row in cases(Path(folder)):
            seconds = []
            for _ in range(3):
                start = time.process_time()
                read_all(row)
                seconds.append(time.process_time() - start)
            print(f"{title:45}{1000 * min(seconds):7.0f} ms")


if __name__ == "__main__":
    main()
