"""Simulated inputs, from seeds that nothing else uses."""

import shutil
from functools import partial

import numpy as np
import pandas as pd

from carotidmap.carotid.anatomy.axis import common_normal, frame, ring_normals
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import transform
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort, write_vaults
from carotidmap.simulation.scanner import LUMEN, WALL
from tests.readers import writers
from tests.readers.test_dicom import write_cascade, write_structures

SEED = 8100
FORMATS = {
    "CSV": ".csv",
    "Sparse CSV": ".sparse.csv",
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
    "RTSTRUCT": ".rt.dcm",
    "CASCADE": ".cascade",
}
MESH_STEP, VOXEL = 0.4, 0.5
SPARSE_POINTS = 12
LARGE_VOLUME = (512, 512, 600)


def written(part, scans, root):
    """The folder of one part's inputs with so many scans. It is simulated unless it is there already."""
    folder = root / f"{part}-{scans}"
    if not folder.exists():
        folder.mkdir(parents=True)
        try:
            WRITERS[part](folder, scans)
        except BaseException:
            shutil.rmtree(folder)
            raise
    return folder


def _write_trial(folder, scans, **design):
    design = Design(subjects=scans // 2, seed=SEED + scans, arms=1 + (scans > 2), change=0.5, **design)
    write_cohort(simulate(design), folder)


def _write_visits(folder, scans):
    write_cohort(simulate(Design(subjects=1, visits=scans, seed=SEED, repeats=1)), folder)


def _write_layers(folder, scans):
    design = {"subjects": scans // 2, "seed": SEED, "visits": 2, "change": 1.5, "repeats": 1, "noise": 0.15}
    write_vaults(design, folder, Monitor())


def _masks(scene):
    points, margin = scene.mesh(WALL, MESH_STEP).vertices, np.array([2, 2, 0])
    affine, centres = writers.grid(points.min(0) - margin, points.max(0) + margin, VOXEL)
    fields = scene.fields(centres)
    return {"lumen": fields[LUMEN] < 0, "wall": fields[WALL] < 0}, affine


def _write_voxels(folder, _):
    """One artery: closely cropped, in a large volume, and in that with a wall voxel in two corners."""
    (scene,) = simulate(Design(subjects=1, visits=1, seed=SEED, repeats=1)).truth.values()
    masks, affine = _masks(scene)
    small = np.select(list(masks.values()), [1, 2]).astype(np.uint8)
    room = np.subtract(LARGE_VOLUME, small.shape)
    clean = np.pad(small, np.column_stack([room // 2, room - room // 2]))
    stray = clean.copy()
    stray[10, 10, 10] = stray[-10, -10, -10] = 2  # any further apart, and 0.1.0 refuses the file
    for name, voxels in {"small": small, "clean": clean, "stray": stray}.items():
        row = {"subject": "S", "side": "left", "visit": "baseline", "lumen_label": 1, "wall_label": 2}
        row["file"] = writers.write_voxels(voxels, affine, folder / f"{name}.nii.gz")
        pd.DataFrame([row]).to_csv(folder / f"{name}.csv", index=False)


def _write_formats(folder, scans):
    """A manifest for each of the `FORMATS`."""
    cohort = simulate(Design(subjects=scans // 2, seed=SEED, repeats=1))
    rows = {name: [] for name in FORMATS}
    for number, (key, (tracing,)) in enumerate(cohort.tracings.items()):
        for name, cells in _write_scan(folder / str(number), tracing, cohort.truth[key], key.side):
            rows[name].append(key._asdict() | cells)
    for name, table in rows.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)


def _write_case(folder, tracing, side):
    """A CASCADE case, whose images lie on the tracing's own slices."""
    folder.mkdir()
    size, pixel = (160, 160), 0.4
    pose = frame(common_normal(ring_normals(tracing.outer)), tracing.outer.points.mean(0))
    traced = [
        (kind, transform(pose, polygon))
        for kind, boundary in (("Lumen", tracing.inner), ("Outer Wall", tracing.outer))
        for polygon in writers.polygons_of(boundary)
    ]
    heights = np.array([polygon[:, 2].mean() for _, polygon in traced])
    slices = np.rint(heights - heights.min()).astype(int)  # a millimetre apart
    names = [f"E1S101I{k + 1}" for k in range(slices.max() + 1)]
    for k, name in enumerate(names):
        writers.write_slice(folder / f"{name}.dcm", np.zeros(size, "u2"), (0, 0, k), (pixel, pixel))
    contours = [
        (kind, k, p[:, :2] / pixel + size[0] / 2) for (kind, p), k in zip(traced, slices, strict=True)
    ]
    write_cascade(folder, f"E1S101_{side[0].upper()}", contours, names, size)
    return folder


def _write_scan(folder, tracing, scene, side):
    """Gives each format's name and its cells of the manifest."""
    folder.mkdir()
    polygons = {"lumen": writers.polygons_of(tracing.inner), "wall": writers.polygons_of(tracing.outer)}
    table = writers.contour_table(*polygons.values()).round(3)
    meshes = {"wall": scene.mesh(WALL, MESH_STEP), "lumen": scene.mesh(LUMEN, MESH_STEP)}
    masks, affine = _masks(scene)
    for name, ending in FORMATS.items():
        path = folder / f"a{ending}"
        if ending in (".csv", ".xlsx"):
            yield name, {"file": writers.write_table(table, path)}
        elif name == "Sparse CSV":
            sparse = (
                [one[:: max(len(one) // SPARSE_POINTS, 1)] for one in some] for some in polygons.values()
            )
            yield name, {"file": writers.write_table(writers.contour_table(*sparse).round(3), path)}
        elif name == "RTSTRUCT":
            regions = {boundary: [one.round(3) for one in some] for boundary, some in polygons.items()}
            yield name, {"file": write_structures(path, regions)}
        elif name == "CASCADE":
            yield name, {"file": _write_case(path, tracing, side)}
        elif ending == ".mrk.json":
            curves = [(boundary, one[::3]) for boundary, some in polygons.items() for one in some]
            yield name, {"file": writers.write_markups(curves, path)}
        elif path.name in writers.VOLUMES:
            labels = {} if ending == ".dcm" else {"lumen_label": 1, "wall_label": 2}
            yield name, {"file": writers.write_volume(masks, affine, path), **labels}
        else:
            yield name, {b: writers.write_mesh(mesh, folder / f"{b}{ending}") for b, mesh in meshes.items()}


WRITERS = {
    "study": _write_trial,
    "formats": _write_formats,
    "images": partial(_write_trial, images=True, repeats=1),
    "layers": _write_layers,
    "visits": _write_visits,
    "voxels": _write_voxels,
}
