"""The files of one scan, read into its tracings."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import Kind, ScanRecord, Source
from carotidmap.core.text import natural
from carotidmap.core.tracing import Contours, Space, Tracing
from carotidmap.readers.contours.curves import on_curves
from carotidmap.readers.contours.table import read_contours
from carotidmap.readers.files import IMPORTING, format_of, reading
from carotidmap.readers.meshes.formats import read_mesh
from carotidmap.readers.parts import HALF_TURN, Part
from carotidmap.readers.vocabulary import UNITS

NAMES = {"carotid": {"outer": "wall", "inner": "lumen"}, "layer": {"outer": "outer", "inner": "inner"}}


def read_tracings(record: ScanRecord, kind: Kind) -> tuple[Tracing, ...]:
    """Every segmentation of a scan, in mm, sorted by reader and repeat. Raises all its problems at once."""
    return read_scan(record, kind)[0]


def read_scan(record: ScanRecord, kind: Kind) -> tuple[tuple[Tracing, ...], Space]:
    """The tracings, and the space that they are in: that of the first file to state one."""
    sources = sorted(record.sources, key=lambda source: (natural(source.reader), natural(source.repeat)))
    problems: list[Problem] = []
    found: list[tuple[Source, list[Part]]] = []
    for source in sources:
        try:
            found.append((source, _read_source(source, record.key.side, kind)))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(dict.fromkeys(problems), record.key.subject)
    stated = (part.space for _, parts in found for part in parts if part.space)
    space: Space = next(stated, "")
    tracings = []
    for source, parts in found:
        shared = sum(_paths(other) == _paths(source) for other in sources) > 1
        if shared and any(part.repeat == source.repeat for part in parts):
            parts = [part for part in parts if part.repeat == source.repeat]  # each row picks its own
        try:
            tracings += _tracings(source, _in_space(parts, space), kind, space)
        except InputError as error:
            raise InputError(error.problems, record.key.subject, _files(source)) from None
    return tuple(sorted(tracings, key=lambda t: (natural(t.reader), natural(t.repeat)))), space


def _paths(source: Source) -> dict[str, Path]:
    """The files by the boundary that each holds; "" stands for both."""
    cells = {"": source.file, "outer": source.outer, "inner": source.inner}
    return {role: Path(cell) for role, cell in cells.items() if cell}


def _files(source: Source) -> str:
    return " and ".join(dict.fromkeys(map(str, _paths(source).values())))


def _read_source(source: Source, side: str, kind: Kind) -> list[Part]:
    """The boundaries of one manifest row in mm, the outer first."""
    parts: list[Part] = []
    problems: list[Problem] = []
    volumes = {}
    for role, path in _paths(source).items():
        try:
            with reading(path):
                if format_of(path) == "volume":
                    volumes[role] = path
                else:
                    found = _read_file(path, role, source, side, kind)
                    parts += [part.scaled(UNITS[source.units]) for part in found]
        except InputError as error:
            problems += error.problems
    if volumes and not problems:
        with IMPORTING:
            from carotidmap.readers.volumes.segmentations import read_segmentation

        parts += read_segmentation(volumes, source, side, kind)
    if problems:
        raise InputError(problems)
    wanted = {name for name, _ in source.component_labels} - {"plaque"}
    if missed := sorted(wanted - {found.name for part in parts for found in part.components}):
        cause = f"`{missed[0]}_label` needs both the lumen and the wall as labels of a volume"
        raise InputError(cause, file=_files(source))
    return sorted(parts, key=lambda part: part.role != "outer")


def _read_file(path: Path, role: str, source: Source, side: str, kind: Kind) -> list[Part]:
    """Whatever is not a volume. Libraries are imported only for the formats that a study has."""
    form = format_of(path)
    if form == "table":
        return read_contours(path, role)
    if form == "markups":
        with IMPORTING:
            from carotidmap.readers.contours.markups import read_markups

        return read_markups(path, role)
    if form == "cascade":
        with IMPORTING:
            from carotidmap.readers.contours.cascade import read_cascade

        return read_cascade(path, role, side)
    if form == "structures":
        with IMPORTING:
            from carotidmap.readers.dicom.structures import read_structures

        return read_structures(path, role, source, side)
    if not role:
        columns = " or ".join(f"`{name}`" for name in NAMES[kind].values())
        raise InputError(f"a mesh holds one boundary: name it under {columns}, not under `file`")
    return [read_mesh(path, role, kind)]


def _in_space(parts: list[Part], space: Space) -> list[Part]:
    """Turn parts into one space. One that states none is turned only if it meets the others no other way."""
    parts = [
        _turned(part, space, f"converted from {part.space} to {space}")
        if part.space not in ("", space)
        else part
        for part in parts
    ]
    anchor = next((part.points for part in parts if part.space), None)
    if anchor is None:
        return parts
    return [
        _turned(part, space, f"converted to {space}, where it meets the other boundary")
        if not _overlap(part.points, anchor) and _overlap(part.points * HALF_TURN, anchor) and not part.space
        else part
        for part in parts
    ]


def _turned(part: Part, space: Space, repair: str) -> Part:
    return replace(part.scaled(HALF_TURN), space=space, repairs=(*part.repairs, repair))


def _overlap(one: Floats, other: Floats) -> bool:
    """Whether the boxes round two sets of points meet."""
    return bool(np.all(np.maximum(one.min(0), other.min(0)) <= np.minimum(one.max(0), other.max(0))))


def _tracings(source: Source, parts: list[Part], kind: Kind, space: Space) -> list[Tracing]:
    """Pair the boundaries of each repeat in a row's files."""
    repeats: dict[tuple[str, str], dict[str, Part]] = defaultdict(dict)
    for part in parts:
        if isinstance(part.boundary, Contours):
            part = replace(part, boundary=on_curves(part.boundary))
        repeats[part.repeat, part.reader][part.role] = part
    levels = [part.bifurcation.tolist() for part in parts if part.bifurcation is not None]
    needed = "inner" if kind == "carotid" else "outer"
    if not any(needed in pair for pair in repeats.values()):
        raise InputError(f"there is no {NAMES[kind][needed]} boundary in it")
    return [
        Tracing(
            outer=pair["outer"].boundary if "outer" in pair else None,
            inner=pair["inner"].boundary if "inner" in pair else None,
            repeat=_joined(source.repeat, repeat),
            reader=_joined(source.reader, reader),
            file=_files(source),
            repairs=tuple(f"{NAMES[kind][role]}: {text}" for role in pair for text in pair[role].repairs),
            bifurcation=tuple(levels[0]) if levels else None,
            space=space,
            components=tuple(found for part in pair.values() for found in part.components),
            plaque_only=any(part.plaque_only for part in pair.values()),
        )
        for (repeat, reader), pair in repeats.items()
    ]


def _joined(in_manifest: str, in_table: str) -> str:
    return ".".join(dict.fromkeys(filter(None, [in_manifest, in_table])))
