"""Simulated cohorts as files that a study can read, with the truth beside them."""

import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import SIMULATION_RECORD, ScanKey
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.tracing import Contours, Mesh, Tracing
from carotidmap.simulation.cohort import Cohort
from carotidmap.simulation.layers import simulate_vaults
from carotidmap.simulation.scanner import WALL, trace
from carotidmap.study.runs import truth_file

MANIFEST = "study.csv"
ELSEWHERE = "choose another folder"


def write_cohort(cohort: Cohort, folder: str | os.PathLike[str], monitor: Monitor | None = None) -> Path:
    """Write a simulated cohort with `study.csv` and the truth.

    Scans are contour tables or, if its design has `images`, 3D Slicer segmentations with an image each.

    Args:
        cohort: What `simulate` made.
        folder: Where to write. An earlier simulation there is replaced, unless one of its files was edited.
        monitor: Receives progress.

    Returns:
        The path of `study.csv`.

    Example:
        >>> import carotidmap as cm
        >>> cm.write_cohort(cm.simulate(cm.Design(subjects=1, repeats=1)), "cohort").name
        'study.csv'
    """
    scans = "segmentations" if cohort.design.images else "contours"
    with _simulation(Path(folder), scans, asdict(cohort.design)) as draft:
        _write_cohort(cohort, draft, monitor)
    return Path(folder, MANIFEST)


def _write_cohort(cohort: Cohort, folder: Path, monitor: Monitor | None) -> None:
    rows, jobs = [], []
    for record in cohort.manifest.records:
        key = record.key
        name = "_".join(key).replace(" ", "-")
        of_scan = {"date": record.date} | ({"group": record.group} if record.group else {})
        rows += [key._asdict() | files | of_scan | record.covariates for files in _files(cohort, key, name)]
        first = key._replace(visit=cohort.manifest.visits[0])
        part = replace(
            cohort, tracings={key: cohort.tracings[key]}, truth={k: cohort.truth[k] for k in (first, key)}
        )
        jobs.append((part, key, folder, name))
    for_each(_write_scan, jobs, "Writing scans", monitor or Monitor())
    pd.DataFrame(rows).to_csv(folder / MANIFEST, index=False)


def _files(cohort: Cohort, key: ScanKey, name: str) -> list[dict[str, str]]:
    """The cells that name a scan's files, in each of its rows."""
    if not cohort.design.images:
        return [{"file": f"contours/{name}.csv"}]
    return [
        {
            "repeat": t.repeat,
            "file": f"segmentations/{name}_{t.repeat}.seg.nrrd",
            "image": f"images/{name}.nrrd",
        }
        for t in cohort.tracings[key]
    ]


def _write_contours(tracings: Iterable[Tracing], path: Path) -> None:
    lines = ["boundary,repeat,contour,x,y,z\n"]
    for tracing in tracings:
        for boundary, contours in (("wall", tracing.outer), ("lumen", tracing.inner)):
            assert isinstance(contours, Contours)
            for number, polygon in enumerate(np.split(contours.points, contours.starts[1:-1])):
                row = f"{boundary},{tracing.repeat},{number},%.3f,%.3f,%.3f\n"
                lines.append(row * len(polygon) % tuple(polygon.ravel().tolist()))
    path.write_text("".join(lines))


def _write_scan(job: tuple[Cohort, ScanKey, Path, str]) -> None:
    cohort, key, folder, name = job
    scene, tracings, rows = cohort.truth[key], cohort.tracings[key], _files(cohort, key, name)
    if cohort.design.images:
        from carotidmap.simulation.volume_files import write_volumes

        paths = [folder / row["file"] for row in rows]
        write_volumes(scene, dict(zip(paths, tracings, strict=True)), folder / rows[0]["image"])
    else:
        _write_contours(tracings, folder / rows[0]["file"])
    axes, fields = scene.volume(scene.heights)
    wall = trace(axes, fields[WALL]).points[::3]
    table = np.column_stack(
        [wall, scene.position.to_rest(wall), scene.thickness(wall), cohort.planted(key, wall)]
    )
    header = "x,y,z,rest_x,rest_y,rest_z,thickness,change"
    np.savetxt(folder / truth_file(key), table, "%.3f", ",", header=header, comments="")


def write_vaults(design: dict[str, Any], folder: Path, monitor: Monitor) -> Path:
    """Write OBJ meshes, `study.csv` (whose path is returned) and the truth.

    `design` holds the arguments of `simulate_vaults`, except that `change` is reached by the last visit.
    """
    with _simulation(folder, "meshes", {"layers": True, **design}) as draft:
        _write_vaults(design, draft, monitor)
    return folder / MANIFEST


def _write_vaults(design: dict[str, Any], folder: Path, monitor: Monitor) -> None:
    each_visit: dict[str, Any] = design | {"change": design["change"] / max(design["visits"] - 1, 1)}
    noiseless: dict[str, Any] = each_visit | {"noise": 0.0}
    (manifest, scans), exact = simulate_vaults(**each_visit), simulate_vaults(**noiseless)[1]
    rows = []
    for done, (key, tracings) in enumerate(scans.items(), 1):
        stem = "_".join(filter(None, key)).replace(" ", "-")
        for number, tracing in enumerate(tracings, 1):
            files = {side: f"meshes/{stem}_{number}_{side}.obj" for side in ("outer", "inner")}
            for side, name in files.items():
                _write_obj(getattr(tracing, side), folder / name)
            rows.append({"subject": key.subject, "visit": key.visit, "repeat": tracing.repeat} | files)
        outer, inner = (getattr(exact[key][0], side).vertices for side in ("outer", "inner"))
        truth = np.column_stack([outer, np.linalg.norm(outer - inner, axis=1), manifest.truth[key].rest])
        header = "x,y,z,thickness,rest_x,rest_y,rest_z"
        np.savetxt(folder / truth_file(key), truth, "%.3f", ",", header=header, comments="")
        monitor.progress("Writing scans", done, len(scans))
    pd.DataFrame(rows).to_csv(folder / MANIFEST, index=False)


def _write_obj(mesh: Mesh, path: Path) -> None:
    vertices = "v %.4f %.4f %.4f\n" * len(mesh.vertices) % tuple(mesh.vertices.ravel().tolist())
    faces = "f %d %d %d\n" * len(mesh.faces) % tuple((mesh.faces + 1).ravel().tolist())
    path.write_text(f"# SPACE=LPS\n{vertices}{faces}")


@contextmanager
def _simulation(folder: Path, scans: str, design: dict[str, Any]) -> Iterator[Path]:
    """Give a scratch folder, whose files then replace those of an earlier simulation and no others.

    The record of the design lists each file's checksum, which tells the next simulation what was edited.
    """
    written = _written_before(folder)
    _check_unedited(folder, [MANIFEST, *written], written)
    if (review := (folder / MANIFEST).with_suffix(".corrections.json")).exists():
        raise InputError(f"it holds a review of the cohort that is here; {ELSEWHERE}", file=review)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".simulating-", dir=folder) as scratch:
        draft = Path(scratch)
        for part in (draft / scans, (draft / SIMULATION_RECORD).parent):
            part.mkdir()
        yield draft
        files = {
            p.relative_to(draft).as_posix(): _checksum(p) for p in sorted(draft.rglob("*")) if p.is_file()
        }
        _check_unedited(folder, files, written)
        record = {"simulated": True, **design, "files": files}
        (draft / SIMULATION_RECORD).write_text(json.dumps(record, indent=2))
        for name in (SIMULATION_RECORD, *files):
            (folder / name).parent.mkdir(exist_ok=True)
            (draft / name).replace(folder / name)


def _checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"


def _written_before(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / SIMULATION_RECORD).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _check_unedited(folder: Path, names: Iterable[str], written: dict[str, str]) -> None:
    for name in names:
        path = folder / name
        if path.is_file() and _checksum(path) != written.get(name):
            why = "was edited after it was simulated" if name in written else "was not simulated here"
            raise InputError(f"this file {why}, and would be replaced; {ELSEWHERE}", file=path)
