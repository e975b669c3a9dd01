"""The same tracing listed twice: at two visits, under two subjects, or under two readers."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from carotidmap.core.manifest import ScanKey
from carotidmap.core.tracing import Boundary, Mesh, Tracing

RESOLUTION = 1e-3
"""mm. Points closer than this are the same point, written with other rounding."""
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)

Fingerprint = tuple[str, str]
"""Of a tracing's outer and inner boundary; "" for one that it lacks."""


def fingerprint(tracing: Tracing) -> Fingerprint:
    """Equal for equal points, in whatever order and file format they come."""
    return _of_boundary(tracing.outer), _of_boundary(tracing.inner)


def _of_boundary(boundary: Boundary | None) -> str:
    if boundary is None:
        return ""
    points = boundary.vertices if isinstance(boundary, Mesh) else boundary.points
    steps = np.round(points / RESOLUTION).astype(np.int64).view(np.uint64)
    digest = hashlib.sha1(np.sort(steps @ _MIXERS).tobytes(), usedforsecurity=False)
    if isinstance(boundary, Mesh):  # one mesh may carry the values of two simulations
        for name in sorted(boundary.values):
            digest.update(np.sort(boundary.values[name]).tobytes())
    return digest.hexdigest()[:20]


def _name(tracing: Tracing) -> str:
    parts = {"reader": tracing.reader, "repeat": tracing.repeat}
    return ", ".join(f"{word} {name}" for word, name in parts.items() if name) or "an unnamed tracing"


def without_copies(tracings: Sequence[Tracing]) -> dict[Fingerprint, Tracing]:
    """A scan's tracings, less any that repeats another: it would weigh double and hide tracing error."""
    kept: dict[Fingerprint, Tracing] = {}
    for tracing in tracings:
        mark = fingerprint(tracing)
        if first := kept.get(mark):
            note = f"The tracing of {_name(tracing)} is a copy of that of {_name(first)}, and was left out."
            kept[mark] = replace(first, repairs=(*first.repairs, note))
        else:
            kept[mark] = tracing
    return kept


def _sharing(marks: Mapping[ScanKey, Sequence[object]]) -> Iterator[list[ScanKey]]:
    """Each set of several scans that have a mark in common."""
    owners: dict[object, list[ScanKey]] = defaultdict(list)
    for key in sorted(marks):
        for mark in set(marks[key]):
            owners[mark].append(key)
    return (keys for keys in owners.values() if len(keys) > 1)


def twins(fingerprints: Mapping[ScanKey, Sequence[Fingerprint]]) -> dict[ScanKey, ScanKey]:
    """For each scan that shares a whole tracing with others, one of those."""
    return {key: keys[1] if key == keys[0] else keys[0] for keys in _sharing(fingerprints) for key in keys}


def half_twins(fingerprints: Mapping[ScanKey, Sequence[Fingerprint]]) -> dict[ScanKey, ScanKey]:
    """The same for scans that share one boundary."""
    boundaries = {key: [part for mark in some for part in mark if part] for key, some in fingerprints.items()}
    return {key: keys[1] if key == keys[0] else keys[0] for keys in _sharing(boundaries) for key in keys}
