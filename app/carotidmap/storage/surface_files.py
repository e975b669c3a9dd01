"""Surfaces with all their fields as VTP, for ParaView and Slicer."""

import os
from pathlib import Path

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.files import replacing
from carotidmap.core.manifest import ScanKey
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Space
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.change import subject_change
from carotidmap.storage.filenames import check_export, safe_name, unique_names
from carotidmap.storage.result_arrays import change_fields, group_fields
from carotidmap.study.model import MappedStudy


def write_surfaces(
    mapped: MappedStudy, folder: str | os.PathLike[str], monitor: Monitor | None = None
) -> list[Path]:
    """Write a VTP file for each scan, in its own file's coordinates.

    Args:
        mapped: A mapped study; or an analysis, which adds group.vtp on the mean shape.
        folder: Where they go.
        monitor: Receives progress.

    Returns:
        The paths written.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.write_surfaces(result, "surfaces")[-1].name
        'group.vtp'
    """
    monitor = monitor or Monitor()
    group, *paths = (Path(folder, f"{name}.vtp") for name in unique_names(["group", *mapped.keys]).values())
    check_export(mapped.study, group, *paths)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for done, (key, path) in enumerate(zip(mapped.keys, paths, strict=True), 1):
        _write_scan(mapped, key, path)
        monitor.progress("Writing surfaces", done, len(paths))
    if isinstance(mapped, Analysis):
        _write(
            mapped,
            mapped.mean_shape,
            group_fields(mapped.findings.group) | {"area": mapped.maps.mean_areas},
            group,
        )
        paths.append(group)
    return paths


def _write_scan(mapped: MappedStudy, key: ScanKey, path: Path) -> None:
    maps, scan = mapped.maps, mapped.keys.index(key)
    to_file = np.linalg.inv(maps.poses[scan])
    points = transform(to_file, maps.shapes[scan])
    fields = {safe_name(name): values[scan] for name, values in maps.values.items()}
    fields |= {
        "thickness_se": maps.thickness_se[scan],
        "thickness_line": transform(to_file, maps.inner[scan]) - points,
        "area": maps.areas[scan],
    }
    if (change := subject_change(mapped, key.artery)).scans:
        fields |= change_fields(change)
    _write(
        mapped, points, fields, path, np.linalg.det(to_file) < 0, mapped.kind.space(mapped.layout.scans[scan])
    )


def _write(
    mapped: MappedStudy,
    points: Floats,
    fields: dict[str, Floats],
    path: Path,
    mirrored: bool = False,
    space: Space = "",
) -> None:
    """Landmarks that are not reached are left out, as are fields that are unknown everywhere."""
    import pyvista

    reached, cells = np.isfinite(points.sum(1)), mapped.template.grid.cells
    cells = (reached.cumsum() - 1)[cells[reached[cells].all(1)]][:, :: -1 if mirrored else 1]
    joined = pyvista.CellArray.from_regular_cells(cells)
    surface = pyvista.PolyData(points[reached], **{"faces" if cells.shape[1] == 3 else "lines": joined})
    fields = fields | {"template": mapped.template.points, "landmark": np.arange(len(points))}
    for name, values in fields.items():
        if np.isfinite(values).any():
            surface.point_data[name] = values[reached].astype(
                np.uint8 if values.dtype == bool else values.dtype
            )
    if space:  # without it, 3D Slicer takes any surface for LPS
        surface.field_data["SPACE"] = [space]
    with replacing(path) as draft:
        surface.save(draft)
