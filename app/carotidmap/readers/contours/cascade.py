"""CASCADE's contours (.QVS) and projects (.QVJ), as the 2021 and 2022 vessel wall challenges gave them out.

Written from public descriptions of the format: no real file could be had.
"""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.readers import limits
from carotidmap.readers.companions import CascadeProject, cascade_projects, dicom_files, slice_folder
from carotidmap.readers.contours.polygons import gathered, tidy_polygon
from carotidmap.readers.dicom.frames import Plane, plane_of, read_dataset
from carotidmap.readers.files import fold, reading
from carotidmap.readers.parts import Part

CANVAS = 512  # contours lie on a square of this many units, which holds the image centred
BOUNDARIES = {"outer wall": "outer", "lumen": "inner"}

Slices = list[tuple[str, list[tuple[str, Floats]]]]
"""For each slice in order: its image's name, and its contours as (boundary, (n, 2) on the canvas)."""


def traced_sides(path: Path) -> list[str]:
    """The sides on which the common and internal carotid have contours; "" where no name gives the side."""
    projects = [project for project in cascade_projects(path) if project.branch != "eca"]
    return sorted({p.side for p in projects if _traced(p)})


def read_cascade(path: Path, wanted: str, side: str) -> list[Part]:
    """The boundaries on one side, from a case's folder, one vessel's folder, a project or a contour file."""
    polygons: dict[str, list[tuple[Floats, str]]] = defaultdict(list)
    repairs, level = [], None
    images = {fold(name): file for file in dicom_files(slice_folder(path)) for name in (file.stem, file.name)}
    for project in _on_side(cascade_projects(path), side):
        traced = _traced(project)
        if not traced:
            continue
        file, slices = traced[0]
        if len(traced) > 1:
            repairs.append(f"several series have contours, and those of {file.name} were used")
        with reading(file):
            placed = {
                k: [(boundary, _in_patient(points, _image(images, name))) for boundary, points in found]
                for k, (name, found) in enumerate(slices)
                if found
            }
            if project.branch != "eca" and 0 <= project.bifurcation < len(slices):
                nearest = min(placed, key=lambda k: abs(k - project.bifurcation))
                level = _projected(
                    placed[nearest][0][1].mean(0), _image(images, slices[project.bifurcation][0])
                )
        for boundary, points in (contour for found in placed.values() for contour in found):
            polygons[boundary].append((points, "eca" if project.branch == "eca" else ""))
    if not polygons:
        raise InputError(f"no contour is traced in it{f' on the {side}' if side else ''}")
    if wanted and wanted not in polygons:
        raise InputError(f"it has no {'Outer Wall' if wanted == 'outer' else 'Lumen'} contours")
    return [
        Part(boundary, gathered(found), "LPS", () if i else tuple(repairs), bifurcation=level)
        for i, (boundary, found) in enumerate(polygons.items())
        if wanted in ("", boundary)
    ]


def _on_side(projects: list[CascadeProject], side: str) -> list[CascadeProject]:
    sides = {project.side for project in projects} - {""}
    if not side and len(sides) > 1:
        raise InputError("it holds an artery on each side; say which is meant under `side`")
    if side and sides and side not in sides:
        raise InputError(f"`side` is {side}, but its names say that it holds the {sides.pop()} artery only")
    found = [project for project in projects if not side or project.side == (side if sides else "")]
    if len({project.branch for project in found}) < len(found):
        raise InputError("it holds several CASCADE projects for one artery; name one .QVJ or .QVS file")
    return found


def _traced(project: CascadeProject) -> list[tuple[Path, Slices]]:
    """The project's contour files that hold any contour."""
    series = ((file, _slices(file)) for file in project.series)
    return [(file, slices) for file, slices in series if any(found for _, found in slices)]


def _slices(file: Path) -> Slices:
    with reading(file):
        limits.TABLE_BYTES.check(file.stat().st_size)
        root = ElementTree.parse(file).getroot()
        if not root.tag.endswith("QVAS_Series"):
            raise InputError("this is not a CASCADE contour file")
        slices: Slices = []
        for image in root.iterfind(".//{*}QVAS_Image"):
            found = []
            for contour in image.iterfind("{*}QVAS_Contour"):
                listed = contour.iterfind("{*}Contour_Point/{*}Point")
                points = tidy_polygon(np.array([[p.attrib["x"], p.attrib["y"]] for p in listed], float))
                if len(points) and (boundary := BOUNDARIES.get(fold(contour.findtext("{*}ContourType", "")))):
                    found.append((boundary, points))
            slices.append((image.get("ImageName") or image.findtext("{*}ImageName", ""), found))
        return slices


def _image(images: dict[str, Path], name: str) -> tuple[Plane, Floats]:
    """A slice's place, and its number of columns and rows."""
    if (file := images.get(fold(name.replace("\\", "/").rpartition("/")[2]))) is None:
        raise InputError(
            f"its slice {name} is missing (not found); keep the DICOM files in the case's folder"
        )
    with reading(file):
        header = read_dataset(file, pixels=False)
        if (plane := plane_of(header)) is None:
            raise InputError("the slice does not state its position, orientation and pixel size")
        return plane, np.array([header.Columns, header.Rows], float)


def _in_patient(points: Floats, image: tuple[Plane, Floats]) -> Floats:
    plane, size = image
    return plane.origin + (points * size.max() / CANVAS - (size.max() - size) / 2) @ plane.axes


def _projected(point: Floats, image: tuple[Plane, Floats]) -> Floats:
    plane = image[0]
    return plane.origin + np.linalg.lstsq(plane.axes.T, point - plane.origin)[0] @ plane.axes
