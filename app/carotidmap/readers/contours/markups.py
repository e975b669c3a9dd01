"""3D Slicer closed curves: a file of them, or a folder with a file for each."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.tracing import Contours
from carotidmap.readers import limits
from carotidmap.readers.companions import markup_files
from carotidmap.readers.contours.polygons import distinct_points
from carotidmap.readers.files import reading, words
from carotidmap.readers.parts import HALF_TURN, Part, Space
from carotidmap.readers.vocabulary import BRANCHES, only, role

CURVE_POINTS = 128  # at least, round each curve


def read_markups(path: Path, wanted: str = "") -> list[Part]:
    """The curves of each boundary, known by their names; unnamed ones belong to the `wanted` boundary."""
    files = markup_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError("this is a folder, with no markups (.mrk.json) in it; name a file")
    curves: dict[str, list[tuple[Floats, str]]] = defaultdict(list)
    spaces: list[Space] = []
    for file in files:
        with reading(file):
            for markup in _closed_curves(file):
                names = [markup.get("name", ""), markup["controlPoints"][0].get("label", ""), file.name]
                boundary = next(filter(None, (role(words(name)) for name in names[: 2 if wanted else 3])), "")
                boundary = boundary or (role(words(file.name)) if path.is_dir() else "") or wanted
                if not boundary:
                    raise InputError("a curve's name does not say whether it is lumen or wall")
                spaces.append("RAS" if markup.get("coordinateSystem") == "RAS" else "LPS")
                points = _curve(markup) * (1 if spaces[-1] == spaces[0] else HALF_TURN)
                branch = only(BRANCHES, words(" ".join(names if path.is_dir() else names[:2])))
                curves[boundary].append((points, branch))
    if wanted and wanted not in curves:
        raise InputError(f"none of its curves is named as {'wall' if wanted == 'outer' else 'lumen'}")
    parts = []
    for boundary in [wanted] if wanted else curves:
        polygons, branches = zip(*curves[boundary], strict=True)
        starts = np.cumsum([0, *map(len, polygons)])
        contours = Contours(np.concatenate(polygons), starts, branches if any(branches) else ())
        parts.append(Part(boundary, contours, spaces[0]))
    return parts


def _closed_curves(file: Path) -> list[dict[str, Any]]:
    limits.TABLE_BYTES.check(file.stat().st_size)
    document = json.loads(file.read_bytes())
    if not isinstance(document, dict) or "markups" not in document:
        raise InputError("this is not a 3D Slicer markups file")
    markups = [markup for markup in document["markups"] if markup.get("controlPoints")]
    if any(markup.get("type") == "Curve" for markup in markups):
        raise InputError("it holds an open curve; trace each contour with Slicer's Closed Curve tool")
    closed = [markup for markup in markups if markup.get("type") == "ClosedCurve"]
    if not closed:
        raise InputError("it holds no closed curves")
    return closed


def _curve(markup: dict[str, Any]) -> Floats:
    """Slicer's curve: a periodic cubic spline with one unit of its parameter between control points."""
    placed = [
        p["position"] for p in markup["controlPoints"] if p.get("positionStatus", "defined") == "defined"
    ]
    points = np.array(placed, float).reshape(-1, 3)
    if not np.isfinite(points).all():
        raise InputError("some coordinates are not finite (NaN or infinite)")
    if len(points):
        points = points[distinct_points(points, np.array([0, len(points)]))]
    if (count := len(points)) < 3:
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
