"""One simulated artery, written in every format, gives one VWT map. `pytest -s` prints the differences."""

from dataclasses import replace

import numpy as np
import pytest

from carotidmap.readers.manifests.files import manifest_from_rows
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.scanner import LUMEN, WALL
from carotidmap.storage.studies import load_study
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.readers import writers
from tests.readers.shapes import OBLIQUE

GRIDS = {"0.3": 0.3, "0.5": 0.5, "0.3x0.3x1": [0.3, 0.3, 1.0]}
VOLUMES = [(name, "0.5") for name in writers.VOLUMES] + [("a.nrrd", "0.3"), ("a.nrrd", "0.3x0.3x1")]


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """The thickness and landmarks of each format's scan on one template."""
    folder = tmp_path_factory.mktemp("formats")
    cohort = simulate(Design(subjects=1, visits=1, repeats=1, noise=0, slice_spacing=0.5))
    ((key, (tracing,)),) = cohort.tracings.items()
    scene = cohort.truth[key]
    meshes = {"wall": scene.mesh(WALL), "lumen": scene.mesh(LUMEN)}
    rows = {
        name: {
            boundary: writers.write_mesh(mesh, folder / f"{boundary}-{name}")
            for boundary, mesh in meshes.items()
        }
        for name in writers.MESHES
    }
    lumen, wall = writers.polygons_of(tracing.inner), writers.polygons_of(tracing.outer)
    table = writers.contour_table(lumen, wall).round(3)
    for name in ("a.csv", "a.tsv", "a.xlsx"):
        rows[name] = {"file": writers.write_table(table, folder / name)}
    rows["no ids"] = {"file": writers.write_table(table.drop(columns="contour"), folder / "b.csv")}
    curves = [(name, p[::3]) for name, some in (("lumen", lumen), ("wall", wall)) for p in some]
    for space in ("LPS", "RAS"):
        rows[f"markups {space}"] = {
            "file": writers.write_markups(curves, folder / f"{space}.mrk.json", space)
        }
    points = meshes["wall"].vertices @ OBLIQUE
    middle, half = (
        OBLIQUE @ (points.min(0) + points.max(0)) / 2,
        np.ptp(points, axis=0) / 2 + np.array([2, 2, 0]),
    )
    for size, spacing in GRIDS.items():
        affine, centres = writers.grid(middle - half, middle + half, spacing, OBLIQUE)
        fields = scene.fields(centres)
        masks = {"lumen": fields[LUMEN] < 0, "wall": fields[WALL] < 0}
        for name in (name for name, its in VOLUMES if its == size):
            labels = {} if name in ("a.seg.nrrd", "a.dcm") else {"lumen_label": 1, "wall_label": 2}
            rows[f"{name} {size}"] = {
                "file": writers.write_volume(masks, affine, folder / (size + name)),
                **labels,
            }
    table = [
        {"subject": name, "side": key.side} | {k: str(v) for k, v in row.items()}
        for name, row in rows.items()
    ]
    mapped = map_study(
        replace(
            load_study(manifest_from_rows(table, folder), skip_bad=True), fingerprints={}
        ),  # all are alike
        Settings(method="arc-length", cca_length=15, ica_length=10),
    )
    return {
        k.subject: (mapped.maps.thickness[i], mapped.maps.landmarks[i]) for i, k in enumerate(mapped.keys)
    }


def difference(maps, name, reference="binary.vtp"):
    gaps = np.abs(maps[name][0] - maps[reference][0])
    print(f"\n{name}: {np.nanmean(gaps):.3f} mm on {np.isfinite(gaps).mean():.0%} of the template")
    assert np.isfinite(gaps).mean() > 0.95
    return np.nanmean(gaps)


@pytest.mark.parametrize("name", [*writers.MESHES, "a.csv", "a.tsv", "a.xlsx", "no ids", "markups LPS"])
def test_meshes_and_contours_agree_within_a_twentieth_of_a_millimetre(maps, name):
    assert difference(maps, name) < 0.05


@pytest.mark.parametrize(("name", "size"), VOLUMES)
def test_volumes_agree_within_a_third_of_their_finest_voxel_side(maps, name, size):
    assert difference(maps, f"{name} {size}") < np.min(GRIDS[size]) / 3


@pytest.mark.parametrize(("ras", "lps"), [("markups RAS", "markups LPS"), ("a.nii 0.5", "a.nrrd 0.5")])
def test_ras_and_lps_give_one_map_with_landmarks_in_each_files_own_space(maps, ras, lps):
    assert difference(maps, ras, lps) < 0.005
    assert np.nanmean(np.abs(maps[ras][1] * writers.HALF_TURN - maps[lps][1])) < 0.02
