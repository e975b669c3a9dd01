"""One place as a 3D Slicer point list."""

import json
from pathlib import Path

from carotidmap.core.arrays import Floats
from carotidmap.core.files import replacing
from carotidmap.core.tracing import Space

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)
"""Slicer knows the format by this name. Nothing is fetched."""


def write_point(path: Path, point: Floats, space: Space, label: str) -> None:
    """Write a `.mrk.json` file. With no `space`, it is LPS, as Slicer takes a mesh that states none to be."""
    control = {"id": "1", "label": label, "position": point.round(5).tolist(), "positionStatus": "defined"}
    markup = {
        "type": "Fiducial",
        "coordinateSystem": space or "LPS",
        "locked": True,
        "controlPoints": [control],
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps({"@schema": SCHEMA, "markups": [markup]}, indent=2), "utf-8")
