"""DICOM structure sets (RTSTRUCT): named regions, each a set of closed contours."""

from pathlib import Path

import numpy as np
from pydicom import Dataset

from carotidmap.core.arrays import Floats, length, unit
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Source
from carotidmap.readers.contours.polygons import gathered, tidy_polygon
from carotidmap.readers.dicom.frames import SAME_PLANE, read_dataset
from carotidmap.readers.files import words
from carotidmap.readers.parts import Part
from carotidmap.readers.vocabulary import BRANCHES, LEVEL, SIDES, only, role
from carotidmap.readers.volumes import labels
from carotidmap.readers.volumes.volume import Segment


def read_structures(path: Path, wanted: str, source: Source, side: str) -> list[Part]:
    """The boundaries that the row's labels or the regions' names give, or only the `wanted` one."""
    regions, levels = _regions(read_dataset(path))
    levels_here = [point for name, point in levels if only(SIDES, words(name)) in ("", side)]
    parts = []
    chosen: list[list[Segment]] = []
    for boundary in [wanted] if wanted else ["outer", "inner"]:
        repairs: list[str] = []
        chosen.append(labels.choose(list(regions), boundary, source, side, "carotid", repairs))
        has_wall = source.outer_label or any(role(words(s.name)) == "outer" for s in chosen[-1])
        if boundary == "outer" and not wanted and not has_wall:  # plaque contours alone are no outer wall
            continue
        if polygons := [
            (p, only(BRANCHES, words(s.name))) for s in chosen[-1] for p in _outlines(regions[s])
        ]:
            level = levels_here[0] if len(levels_here) == 1 else None
            parts.append(Part(boundary, gathered(polygons), "LPS", tuple(repairs), bifurcation=level))
    if not parts or (len(chosen) == 2 and chosen[0] == chosen[1]):
        raise InputError(labels.ask(list(regions)))
    return parts


def list_structures(path: Path) -> list[Segment]:
    """The regions that have closed contours."""
    return list(_regions(read_dataset(path))[0])


def _regions(dicom: Dataset) -> tuple[dict[Segment, list[Floats]], list[tuple[str, Floats]]]:
    """The polygons of each region, and the points that are named as a bifurcation."""
    if "StructureSetROISequence" not in dicom or "ROIContourSequence" not in dicom:
        raise InputError("the file is truncated or damaged: it lists no regions with their contours")
    names = {int(item.ROINumber): str(item.get("ROIName", "")) for item in dicom.StructureSetROISequence}
    if len(dicom.ROIContourSequence) < len(names) and "RTROIObservationsSequence" not in dicom:
        raise InputError("the file is truncated: it stops before the contours of all its regions")
    regions: dict[Segment, list[Floats]] = {}
    levels = []
    for item in dicom.ROIContourSequence:
        number = int(item.ReferencedROINumber)
        for contour in item.get("ContourSequence") or []:
            points = np.array(contour.ContourData, float).reshape(-1, 3)
            if len(points) < int(contour.get("NumberOfContourPoints") or 0):
                raise InputError("the file is truncated: a contour has fewer points than it says")
            if contour.ContourGeometricType == "POINT" and LEVEL & set(words(names[number])):
                levels.append((names[number], points[0]))
            elif contour.ContourGeometricType.startswith("CLOSED") and len(points := tidy_polygon(points)):
                regions.setdefault(Segment(number, names[number], 0, number), []).extend(_loops(points))
    if not regions:
        raise InputError("it holds no closed contours")
    return regions, levels


def _loops(polygon: Floats) -> list[Floats]:
    """A ring may be one contour with a channel of no width to its hole. Part it where it meets itself."""
    loops: list[Floats] = []
    path: list[int] = []
    place: dict[bytes, int] = {}
    for i, point in enumerate(polygon):
        if (start := place.get(point.tobytes())) is not None:
            loops.append(polygon[path[start:]])
            for passed in path[start:]:
                del place[polygon[passed].tobytes()]
            del path[start:]
        place[point.tobytes()] = len(path)
        path.append(i)
    return [loop for loop in (*loops, polygon[path]) if len(loop) >= 3]


def _outlines(polygons: list[Floats]) -> list[Floats]:
    """Without the holes: the contours that lie inside another of the same region."""
    centres = np.array([polygon.mean(0) for polygon in polygons])
    is_hole = np.zeros(len(polygons), bool)
    for i, polygon in enumerate(polygons):
        spokes = polygon - centres[i]
        normal = unit(np.cross(spokes, np.roll(spokes, -1, 0)).sum(0))
        offsets = centres - centres[i]
        near = (np.abs(offsets @ normal) < SAME_PLANE) & (length(offsets) < length(spokes).max())
        for other in np.flatnonzero(near):
            if other != i and not is_hole[i]:
                rays = polygon - polygons[other][:, None]
                after = np.roll(rays, -1, 1)
                angles = np.arctan2(np.cross(rays, after) @ normal, (rays * after).sum(-1))
                is_hole[other] |= np.mean(np.abs(angles.sum(1)) > np.pi) > 0.9  # it winds round them
    return [polygon for polygon, hole in zip(polygons, is_hole, strict=True) if not hole]
