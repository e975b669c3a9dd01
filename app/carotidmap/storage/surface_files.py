"""Surfaces with all their fields as VTP, for ParaView and Slicer."""

import os
from pathlib import Path

import numpy as np

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.files import replacing
from carotidmap.core.manifest import Artery
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import transform
from carotidmap.core.parallel import in_threads
from carotidmap.core.tracing import Space
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.change import subject_change
from carotidmap.findings.results import artery_results
from carotidmap.readers.files import IMPORTING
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
    path_of = dict(zip(mapped.keys, paths, strict=True))

    def write_artery(artery: Artery) -> None:
        change = subject_change(mapped, artery)
        fields = change_fields(change) if change.scans else {}
        for scan in mapped.study.arteries[artery]:
            _write_scan(mapped, scan, fields, path_of[mapped.keys[scan]])

    if not isinstance(mapped, Analysis):
        artery_results(mapped, monitor)
    in_threads(write_artery, list(mapped.study.arteries), "Writing surfaces", monitor)
    if isinstance(mapped, Analysis):
        _write(
            mapped,
            mapped.mean_shape,
            group_fields(mapped.findings.group) | {"area": mapped.maps.mean_areas},
            group,
        )
        paths.append(group)
    return paths


def _write_scan(mapped: MappedStudy, scan: int, change: dict[str, Floats], path: Path) -> None:
    maps = mapped.maps
    to_file = np.linalg.inv(maps.poses[scan])
    points = transform(to_file, maps.shapes[scan])
    fields = {safe_name(name): values[scan] for name, values in maps.values.items()}
    fields |= {
        "thickness_se": maps.thickness_se[scan],
        "thickness_line": transform(to_file, maps.inner[scan]) - points,
        "area": maps.areas[scan],
    }
    fields = {name: _single(values) for name, values in (fields | change).items()}
    _write(
        mapped,
        _single(points),
        fields,
        path,
        np.linalg.det(to_file) < 0,
        mapped.kind.space(mapped.layout.scans[scan]),
    )


def _single(values: Floats) -> Floats:
    """With no more precision than the maps have."""
    return values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values


def _write(
    mapped: MappedStudy,
    points: Floats,
    fields: dict[str, Floats],
    path: Path,
    mirrored: bool = False,
    space: Space = "",
) -> None:
    """Landmarks that are not reached are left out, as are fields that are unknown everywhere."""
    reached, cells = np.isfinite(points @ np.ones(3)), mapped.template.grid.cells
    renumbered = np.where(reached, reached.cumsum(dtype=np.int32) - 1, -1)[cells]
    whole = np.minimum.reduce(np.ascontiguousarray(renumbered.T)) >= 0
    cells = renumbered.compress(whole, 0)[:, :: -1 if mirrored else 1]
    fields = fields | {"template": mapped.template.points, "landmark": np.arange(len(points), dtype=np.int32)}
    known = {
        name: values.compress(reached, 0) for name, values in fields.items() if np.isfinite(values).any()
    }
    with replacing(path) as draft:
        draft.write_bytes(_as_vtp(points.compress(reached, 0), cells, known, space))


def _as_vtp(points: Floats, cells: Ints, fields: dict[str, Floats], space: Space) -> bytes:
    """Raw binary: compressing these numbers takes twenty times as long, and saves a sixth."""
    with IMPORTING:
        from vtkmodules.util.numpy_support import numpy_to_vtk
        from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
        from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
        from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    surface, vertices, joined = vtkPolyData(), vtkPoints(), vtkCellArray()
    vertices.SetData(numpy_to_vtk(points))
    surface.SetPoints(vertices)
    starts = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32)
    joined.SetData(numpy_to_vtk(starts, deep=True), numpy_to_vtk(cells.ravel(), deep=True))
    (surface.SetPolys if cells.shape[1] == 3 else surface.SetLines)(joined)
    for name, values in fields.items():
        array = numpy_to_vtk(values.view(np.uint8) if values.dtype == bool else values)
        array.SetName(name)
        surface.GetPointData().AddArray(array)
    surface.GetPointData().SetActiveScalars(next(iter(fields)))
    if space:  # without it, 3D Slicer takes any surface for LPS
        stated = vtkStringArray()
        stated.SetName("SPACE")
        stated.InsertNextValue(space)
        surface.GetFieldData().AddArray(stated)
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(surface)
    writer.SetCompressorTypeToNone()
    writer.EncodeAppendedDataOff()
    writer.WriteToOutputStringOn()
    writer.Write()
    content = writer.GetOutputString()
    return content.encode() if isinstance(content, str) else content
