"""Turns a study's frozen objects into lines of JSON and arrays, and back. Nothing else is ever built.

Each dataclass, array and table is one line, written after all that it refers to, so what was
shared is shared again. Within a line a list is a tuple, and every other value that JSON lacks is
a one-entry object: {"line": number}, {"dict": pairs}, {"ScanKey": parts} or {"Artery": parts}.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from carotidmap.core.manifest import Artery, ScanKey

STORED_TYPES = {
    name: module
    for module, names in {
        "core.correspondence": "Correspondence Registration",
        "core.errors": "Problem",
        "core.manifest": "Manifest ScanRecord Source",
        "core.surface": "MappedSurface Maps",
        "core.tracing": "Mesh",
        "carotid.scan": "CarotidScan Sector Stack",
        "carotid.mapping.template": "CarotidTemplate",
        "layers.curve": "CurveTemplate",
        "layers.disk": "DiskTemplate",
        "layers.scan": "LayerScan Shell",
        "layers.sphere": "SphereTemplate",
        "findings.analysis": "Analysis",
        "findings.artery_result": "ArteryResult FocalChange Interval Plaque",
        "findings.contrasts": "Contrast",
        "findings.defaults": "Findings",
        "findings.groups": "GroupResult",
        "study.decisions": "Correction",
        "study.model": "Layout MappedStudy Study",
        "study.settings": "Settings",
        "findings.trial": "LearnedRegion",
    }.items()
    for name in names.split()
}
"""The name of each dataclass in a file, and where it lives today."""

_KEYS: dict[str, Any] = {"ScanKey": ScanKey, "Artery": Artery}


@cache
def stored_type(name: str) -> type:
    return getattr(import_module(f"carotidmap.{STORED_TYPES[name]}"), name)


def to_lines(root: object, store: Callable[[np.ndarray], Any]) -> list[str]:
    """The lines of `root`, itself last. `store` keeps an array and returns a JSON note of where it is."""
    lines: list[str] = []
    seen: dict[int, tuple[int, object]] = {}  # holds each object too, so that no id is used twice

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, ScanKey | Artery):
            return {type(value).__name__: list(value)}
        if isinstance(value, tuple | list):
            return [encode(item) for item in value]
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if id(value) not in seen:
            lines.append(json.dumps(line(value), separators=(",", ":")))
            seen[id(value)] = len(lines) - 1, value
        return {"line": seen[id(value)][0]}

    def line(value: Any) -> tuple[str, Any]:
        if isinstance(value, np.ndarray):
            return "array", store(value)
        if isinstance(value, pd.DataFrame):
            columns = {name: cells.to_numpy() for name, cells in value.items()}
            return "table", {n: encode(c.tolist() if c.dtype == object else c) for n, c in columns.items()}
        name = type(value).__name__
        if name not in STORED_TYPES or stored_type(name) is not type(value):
            raise TypeError(f"a project cannot hold {type(value)}")
        return name, {field.name: encode(getattr(value, field.name)) for field in fields(stored_type(name))}

    encode(root)
    return lines


def from_lines(lines: Iterable[bytes], fetch: Callable[[Any], np.ndarray]) -> object:
    """The object that `to_lines` wrote. A field that the lines lack takes its default."""
    built: list[object] = []

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decode, value))
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        if tag == "line":
            return built[content]
        return dict(decode(content)) if tag == "dict" else _KEYS[tag](*content)

    for name, content in map(json.loads, lines):
        if name == "array":
            built.append(fetch(content))
            continue
        parts = {key: decode(value) for key, value in content.items()}
        built.append(_table(parts) if name == "table" else stored_type(name)(**parts))
    return built[-1]


def _table(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: np.array(c, object) if isinstance(c, tuple) else c for name, c in columns.items()}
    )
