"""3D Slicer closed curves: a file of them, or a folder with a file for each."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from carotidmap.core.arrays import Floats, length, unit
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Space
from carotidmap.readers import limits
from carotidmap.readers.companions import markup_files
from carotidmap.readers.contours.polygons import gathered, tidy_polygon
from carotidmap.readers.files import reading, words
from carotidmap.readers.parts import HALF_TURN, Part
from carotidmap.readers.vocabulary import BRANCHES, LEVEL, only, role

CURVE_POINTS = 128  # at least, round each curve
OPEN_CURVE = "it holds an open curve; trace each contour with Slicer's Closed Curve tool"
NAMES = {"outer": "wall", "inner": "lumen"}
CONCENTRIC, COPLANAR = (
    0.4,
    0.01,
)  # of the smaller radius: how near the centres and planes of nested curves lie
NESTED = 1.08  # the least ratio of their radii


def read_markups(path: Path, wanted: str = "") -> list[Part]:
    """The curves of each boundary, known by their names; unnamed ones belong to the `wanted` boundary.

    Points, lines and other markups are passed over, except a point that is named as the bifurcation.
    """
    files = markup_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError("this is a folder, with no markups (.mrk.json) or CASCADE files in it; name a file")
    curves: dict[str, list[tuple[Floats, str]]] = defaultdict(list)
    space: Space = ""
    levels, has_open_curves = [], False
    for file in files:
        with reading(file):
            markups = _markups(file)
            for markup in markups:
                own: Space = "RAS" if markup.get("coordinateSystem") == "RAS" else "LPS"
                names = _names(markup, file, alone=len(markups) == 1, in_folder=path.is_dir(), wanted=wanted)
                boundary = next(filter(None, map(role, names)), "")
                if markup.get("type") == "ClosedCurve":
                    if not (boundary or wanted):
                        raise InputError("a curve's name does not say whether it is lumen or wall")
                    space = space or own
                    branch = next(filter(None, (only(BRANCHES, name) for name in names)), "")
                    curves[boundary or wanted].append((_curve(markup) * _turn(own, space), branch))
                elif markup.get("type") == "Curve":
                    has_open_curves = True
                    if boundary:
                        raise InputError(OPEN_CURVE)
                elif markup.get("type") == "Fiducial":
                    named = [p for p in _placed(markup) if LEVEL & set(words(p.get("label", "")))]
                    levels += [(np.array(point["position"], float), own) for point in named]
    if not curves:
        raise InputError(OPEN_CURVE if has_open_curves else "it holds no closed curves")
    if wanted and wanted not in curves:
        raise InputError(f"none of its curves is named as {NAMES[wanted]}")
    _check_not_nested(curves)
    level = levels[0][0] * _turn(levels[0][1], space) if len(levels) == 1 else None
    return [Part(b, gathered(curves[b]), space, bifurcation=level) for b in ([wanted] if wanted else curves)]


def _turn(own: Space, space: Space) -> Floats | int:
    return 1 if own == space else HALF_TURN


def _markups(file: Path) -> list[dict[str, Any]]:
    limits.TABLE_BYTES.check(file.stat().st_size)
    document = json.loads(file.read_bytes())
    if not isinstance(document, dict) or "markups" not in document:
        raise InputError("this is not a 3D Slicer markups file")
    return [markup for markup in document["markups"] if markup.get("controlPoints")]


def _names(markup: dict[str, Any], file: Path, alone: bool, in_folder: bool, wanted: str) -> list[list[str]]:
    """The words of each name that a markup has, the most reliable first.

    Slicer names a file after its curve, but a curve that was cloned or renamed keeps its points' old labels.
    A single file that a row lists for one boundary is that boundary, whatever the file is called.
    """
    own, label, of_file = (
        words(name)
        for name in (markup.get("name", ""), markup["controlPoints"][0].get("label", ""), file.name)
    )
    if wanted and not in_folder:
        return [own] if alone else [own, label]
    return [own, of_file, label] if alone else [own, label, of_file]


def _check_not_nested(curves: dict[str, list[tuple[Floats, str]]]) -> None:
    """Two curves of one boundary are misnamed if one lies in the other and the other boundary is absent."""
    polygons = [(boundary, points) for boundary, found in curves.items() for points, _ in found]
    centres = np.array([points.mean(0) for _, points in polygons])
    radii = np.array([length(points - points.mean(0)).mean() for _, points in polygons])
    for i, near in enumerate(KDTree(centres).query_ball_point(centres, CONCENTRIC * radii)):
        if not (
            larger := [j for j in near if radii[j] > NESTED * radii[i] and polygons[j][0] == polygons[i][0]]
        ):
            continue
        boundary, points = polygons[i]
        normal = unit(np.cross(points - centres[i], np.roll(points, -1, 0) - centres[i]).sum(0))
        level = np.flatnonzero(np.abs((centres - centres[i]) @ normal) < COPLANAR * radii[i])
        beside = level[length(centres[level] - centres[i]) < radii[i]]
        if set(larger) & set(level) and all(polygons[j][0] == boundary for j in beside):
            place = " ".join(f"{x:.1f}" for x in centres[i])
            raise InputError(
                f"two {NAMES[boundary]} curves lie one inside the other, at {place}. A curve that was "
                "cloned keeps its points' old labels; rename them, or save it in its own file"
            )


def _placed(markup: dict[str, Any]) -> list[dict[str, Any]]:
    return [point for point in markup["controlPoints"] if point.get("positionStatus", "defined") == "defined"]


def _curve(markup: dict[str, Any]) -> Floats:
    """Slicer's curve: a periodic cubic spline with one unit of its parameter between control points."""
    points = tidy_polygon(np.array([point["position"] for point in _placed(markup)], float))
    if not (count := len(points)):
        raise InputError("a closed curve has fewer than three points")
    return _spline(points) if count > CURVE_POINTS else _weights(count) @ points


def _spline(controls: Floats) -> Floats:
    count = len(controls)
    spline = CubicSpline(np.arange(count + 1), np.vstack([controls, controls[:1]]), bc_type="periodic")
    return spline(np.linspace(0, count, count * -(-CURVE_POINTS // count), endpoint=False))


@cache
def _weights(count: int) -> Floats:
    """Of each control point along a curve. Solving for every curve would take most of the reading time."""
    return _spline(np.eye(count))
