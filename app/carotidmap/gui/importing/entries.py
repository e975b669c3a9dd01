"""The import table has an entry for each file; a manifest has a row for each segmentation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Kind
from carotidmap.readers.files import fold, format_of
from carotidmap.readers.manifests.rows import COLUMNS, PATHS, Checker, Row
from carotidmap.readers.manifests.visits import parse_visit

Entry = dict[str, str]
"""A manifest row's cells, but with one "path", its "boundary", and "inner_label" and "outer_label"."""
COVARIATE = "covariate:"
"""Begins the name of a covariate's cell, which might otherwise be "path" or "boundary"."""
BOUNDARIES = {
    "lumen": "Lumen",
    "wall": "Wall",
    "file": "Lumen and wall",
    "outer": "Outer surface",
    "inner": "Inner surface",
    "layer": "Outer and inner",
    "image": "Image",
}
HOLDS = {  # the label columns that apply to each boundary
    **dict.fromkeys(("lumen", "inner"), ("inner_label",)),
    **dict.fromkeys(("wall", "outer"), ("outer_label",)),
    **dict.fromkeys(("file", "layer"), ("inner_label", "outer_label")),
}
CAROTID_LABELS = {"inner_label": "lumen_label", "outer_label": "wall_label"}
REWORDED = {
    "`wall` needs `lumen` too": "this wall has no lumen with the same subject, visit and side",
    "`inner` needs `outer` too": "this inner surface has no outer one with the same subject, visit and side",
}
NO_BOUNDARY = "no boundary is given; say whether it is a lumen, a wall or a layer's surface"


@dataclass(frozen=True)
class Fault:
    cause: str
    entries: tuple[int, ...] = ()  # their places in the table
    blocks: bool = True  # else the study opens without that scan


def kind_of(entries: Iterable[Entry]) -> Kind:
    return "layer" if any(e.get("boundary") in ("outer", "inner", "layer") for e in entries) else "carotid"


def has_format(entry: Entry, *names: str) -> bool:
    try:
        return format_of(Path(entry["path"])) in names
    except InputError:
        return False


def entries_of(rows: Iterable[Row], kind: Kind = "carotid") -> list[Entry]:
    entries: list[Entry] = []
    images: set[tuple[str, ...]] = set()
    for row in rows:
        shared = {
            name if name in COLUMNS else COVARIATE + name: cell
            for name, cell in row.items()
            if cell and name not in PATHS
        }
        labels = {
            name: shared.pop(name, "") or shared.pop(other, "") for name, other in CAROTID_LABELS.items()
        }
        for column in filter(row.get, PATHS):
            entry = {
                "path": row[column],
                "boundary": "layer" if (column, kind) == ("file", "layer") else column,
            }
            if column == "image":
                entry |= {name: row.get(name, "") for name in ("subject", "visit", "side")}
                if tuple(entry.values()) in images:  # each of a scan's rows names it
                    continue
                images.add(tuple(entry.values()))
            else:
                entry |= shared | {name: labels[name] for name in HOLDS[column]}
            if column == "file" and has_format(entry, "mesh"):
                entry["boundary"] = ""  # a mesh is one boundary, and its name did not say which
            entries.append(entry)
    return entries


def _scan(entry: Entry) -> tuple[object, ...]:
    return fold(entry.get("subject", "")), parse_visit(entry.get("visit", "")), entry.get("side", "")


def gather(entries: Sequence[Entry]) -> tuple[list[Row], list[Fault]]:
    """Pair the boundaries of each segmentation into manifest rows, and find all that is wrong with them."""
    rows: list[Row] = []
    sources: list[list[int]] = []
    alike: dict[tuple[object, ...], list[int]] = defaultdict(list)
    faults: dict[str, list[int]] = defaultdict(list)
    renamed = CAROTID_LABELS if kind_of(entries) == "carotid" else {}
    for place, entry in enumerate(entries):
        boundary = entry.get("boundary", "")
        if boundary not in HOLDS:
            if not boundary:
                faults[NO_BOUNDARY].append(place)
            continue
        column = "file" if boundary == "layer" else boundary
        if column == "file" and has_format(entry, "mesh"):
            faults["a mesh holds one boundary, not two"].append(place)
        unused = {"path", "boundary", *CAROTID_LABELS} - set(HOLDS[boundary])
        cells = {
            renamed.get(name, name.removeprefix(COVARIATE)): cell
            for name, cell in entry.items()
            if cell and name not in unused
        }
        same = alike[*_scan(entry), fold(entry.get("repeat", "")), fold(entry.get("reader", ""))]
        at = next(
            (at for at in same if column != "file" and not {column, "file"} & rows[at].keys()), len(rows)
        )
        if at == len(rows):
            same.append(at)
            rows.append({})
            sources.append([])
        sources[at].append(place)
        for name in (cells.keys() & rows[at].keys()) - {"subject", "visit", "repeat", "reader"}:
            if cells[name] != rows[at][name]:
                faults[f"the two boundaries differ in {name}"] += sources[at]
        rows[at] = cells | rows[at] | {column: entry["path"]}
    scans: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows:
        scans[_scan(row)].append(row)
    for place, entry in enumerate(entries):
        if entry.get("boundary") == "image":
            imaged = scans[_scan(entry)]
            if not imaged:
                faults["no segmentation has this image's subject, visit and side"].append(place)
            for row in imaged:
                if row.setdefault("image", entry["path"]) != entry["path"]:
                    faults["its scan has an image already"].append(place)
    found = [Fault(cause, tuple(dict.fromkeys(places))) for cause, places in faults.items()]
    return rows, found + _check(rows, sources)


def _check(rows: list[Row], sources: list[list[int]]) -> list[Fault]:
    """What reading the rows as a manifest would say."""
    checker = Checker(dict(enumerate(rows)), Path.cwd())
    try:
        checker.manifest("")
    except InputError as error:
        placed = [
            Fault(REWORDED.get(cause, cause).replace("`", ""), tuple(p for row in at for p in sources[row]))
            for cause, at in checker.faults.items()
        ]
        return placed + [Fault(str(p).replace("`", "")) for p in error.problems[len(placed) :] if rows]
    return []
