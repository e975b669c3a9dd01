"""Simulated inputs, from seeds that nothing else uses."""

import numpy as np
import pandas as pd

from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort
from carotidmap.simulation.scanner import LUMEN, WALL
from tests.readers import writers

SEED = 8100
FORMATS = {
    "CSV": ".csv",
    "xlsx": ".xlsx",
    "Slicer markups": ".mrk.json",
    "STL": ".stl",
    "PLY": ".ply",
    "OBJ": ".obj",
    "VTP": ".vtp",
    "VTK": ".vtk",
    "GIFTI": ".gii",
    "FreeSurfer": ".surf",
    "NIfTI": ".nii.gz",
    "NRRD": ".nrrd",
    "MetaImage": ".mha",
    "DICOM SEG": ".dcm",
}
DISTINCT = 10
"""Subjects whose files are written in each format. A larger study reads theirs again under other names."""
MESH_STEP, VOXEL = 0.4, 0.5


def written(part, scans, root):
    """The folder of a cohort with five tracings a scan, or of a manifest for each of the `FORMATS`."""
    folder = root / f"{part}-{scans}"
    if not folder.exists():
        if part == "study":
            design = Design(subjects=scans // 2, seed=SEED + scans, arms=1 + (scans > 2), change=0.5)
            write_cohort(simulate(design), folder)
        else:
            _write_formats(folder, scans)
    return folder


def _write_formats(folder, scans):
    folder.mkdir(parents=True)
    cohort = simulate(Design(subjects=min(scans // 2, DISTINCT), seed=SEED, repeats=1))
    rows = {name: [] for name in FORMATS}
    for number, (key, (tracing,)) in enumerate(cohort.tracings.items()):
        for name, cells in _write_scan(folder / str(number), tracing, cohort.truth[key]):
            rows[name].append(key._asdict() | cells)
    for name, some in rows.items():
        table = [some[n % len(some)] | {"subject": f"S{n // 2}"} for n in range(scans)]
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)


def _write_scan(folder, tracing, scene):
    """Gives each format's name and its cells of the manifest."""
    folder.mkdir()
    polygons = {"lumen": writers.polygons_of(tracing.inner), "wall": writers.polygons_of(tracing.outer)}
    table = writers.contour_table(*polygons.values()).round(3)
    meshes = {"wall": scene.mesh(WALL, MESH_STEP), "lumen": scene.mesh(LUMEN, MESH_STEP)}
    points, margin = meshes["wall"].vertices, np.array([2, 2, 0])
    affine, centres = writers.grid(points.min(0) - margin, points.max(0) + margin, VOXEL)
    fields = scene.fields(centres)
    for name, ending in FORMATS.items():
        path = folder / f"a{ending}"
        if ending in (".csv", ".xlsx"):
            yield name, {"file": writers.write_table(table, path)}
        elif ending == ".mrk.json":
            curves = [(boundary, one[::3]) for boundary, some in polygons.items() for one in some]
            yield name, {"file": writers.write_markups(curves, path)}
        elif path.name in writers.VOLUMES:
            masks = {"lumen": fields[LUMEN] < 0, "wall": fields[WALL] < 0}
            labels = {} if ending == ".dcm" else {"lumen_label": 1, "wall_label": 2}
            yield name, {"file": writers.write_volume(masks, affine, path), **labels}
        else:
            yield name, {b: writers.write_mesh(mesh, folder / f"{b}{ending}") for b, mesh in meshes.items()}
