"""Simulated skull vaults as files that a study can read."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.core.tracing import Mesh
from carotidmap.simulation.layers import simulate_vaults


def write_vaults(design: dict[str, Any], folder: Path, monitor: Monitor) -> Path:
    """Write OBJ meshes, `study.csv` (whose path is returned) and the truth.

    `design` holds the arguments of `simulate_vaults`, except that `change` is reached by the last visit.
    """
    manifest, record = folder / "study.csv", folder / "truth" / "design.json"
    if manifest.exists() and not record.exists():
        raise InputError("a study that was not simulated is here; choose another folder", file=manifest)
    for part in ("meshes", "truth"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps({"simulated": True, "layers": True, **design}, indent=2))
    each_visit: dict[str, Any] = design | {"change": design["change"] / max(design["visits"] - 1, 1)}
    noiseless: dict[str, Any] = each_visit | {"noise": 0.0}
    scans, exact = simulate_vaults(**each_visit)[1], simulate_vaults(**noiseless)[1]
    rows = []
    for done, (key, tracings) in enumerate(scans.items(), 1):
        stem = "_".join(filter(None, key)).replace(" ", "-")
        for number, tracing in enumerate(tracings, 1):
            files = {side: f"meshes/{stem}_{number}_{side}.obj" for side in ("outer", "inner")}
            for side, name in files.items():
                _write_obj(getattr(tracing, side), folder / name)
            rows.append({"subject": key.subject, "visit": key.visit, "repeat": tracing.repeat} | files)
        outer, inner = (getattr(exact[key][0], side).vertices for side in ("outer", "inner"))
        truth = np.column_stack([outer, np.linalg.norm(outer - inner, axis=1)])
        np.savetxt(
            folder / "truth" / f"{stem}.csv", truth, "%.3f", ",", header="x,y,z,thickness", comments=""
        )
        monitor.progress("Writing scans", done, len(scans))
    pd.DataFrame(rows).to_csv(manifest, index=False)
    return manifest


def _write_obj(mesh: Mesh, path: Path) -> None:
    vertices = "v %.4f %.4f %.4f\n" * len(mesh.vertices) % tuple(mesh.vertices.ravel().tolist())
    path.write_text(vertices + "f %d %d %d\n" * len(mesh.faces) % tuple((mesh.faces + 1).ravel().tolist()))
