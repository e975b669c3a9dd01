"""Files that come late are named as the study's own are, in whatever folder they arrive."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from carotidmap.readers.files import fold
from carotidmap.readers.manifests.proposal import is_called_an_image, scan_in_name
from carotidmap.readers.manifests.rows import PATHS, Row

NEAREST_PARTS = 5
"""Of a path, counted from its end. The folders above those say nothing of one file."""
SCAN = ("subject", "visit", "side")
_PIECES = re.compile(r"[^\W\d_]+|\d+")
_GAP = r"[ _.-]?"


def _plain(name: str) -> tuple[str, ...]:
    """The same for ACT-105, act_105 and ACT105."""
    return tuple(_PIECES.findall(fold(name)))


class _Names:
    """A study's subjects or visits: each of them, and any other that differs from one only in its numbers."""

    def __init__(self, names: Iterable[str]) -> None:
        self.known = {_plain(name): name for name in names if _plain(name)}
        shapes = {tuple(r"\d+" if piece.isdigit() else piece for piece in plain) for plain in self.known}
        self.patterns = []
        for shape in shapes:
            # A bare number is a name only at the start of a folder's or a file's name: not in "visit 2".
            start = "^" if set(shape) == {r"\d+"} else r"(?<![^\W_])"
            self.patterns.append(re.compile(rf"{start}{_GAP.join(shape)}(?![^\W_])", re.IGNORECASE))

    def find(self, parts: list[str], unlike: Collection[tuple[str, ...]] = ()) -> str:
        """The one name in a path, as the study spells it; empty if there is none, or several."""
        found: dict[tuple[str, ...], str] = {}
        for part in parts:
            matches = [match for pattern in self.patterns for match in pattern.finditer(part)]
            for match in matches:
                within = any(
                    m[0] != match[0] and m.start() <= match.start() <= match.end() <= m.end() for m in matches
                )
                if not within and _plain(match[0]) not in unlike:
                    found[_plain(match[0])] = match[0]
        names = [self.known[plain] for plain in found if plain in self.known] or list(found.values())
        return names[0] if len(names) == 1 else ""


def place_in_study(proposed: Iterable[Row], study: Collection[Row]) -> list[Row]:
    """Proposed rows, with the subjects and visits that their paths name as `study`'s rows do."""
    subjects, visits = (_Names(row.get(name, "") for row in study) for name in ("subject", "visit"))
    placed = []
    for row in proposed:
        path = Path(next(row[name] for name in PATHS if row.get(name)))
        parts = list(path.parts[-NEAREST_PARTS:])
        visit = row.get("visit", "")
        visit = visits.known.get(_plain(visit), visit) or visits.find(parts, subjects.known)
        subject = subjects.find(parts, {*visits.known, _plain(visit)} - subjects.known.keys())
        placed.append(row | {"subject": subject or row.get("subject", ""), "visit": visit})
    return placed


def with_images_placed(proposed: Iterable[Row], listed: Mapping[Path, Row]) -> list[Row]:
    """Proposed rows, in which an image of a scan that is `listed` already is no longer a segmentation.

    It belongs to the scan whose files are named as it is, or else to the one that its row names.
    """
    rows, known = [], set(map(_scan_of, listed.values()))
    by_name = defaultdict(set)
    for path, row in listed.items():
        by_name[scan_in_name(path)].add(_scan_of(row))
    for row in proposed:
        if row.get("file") and is_called_an_image(file := Path(row["file"])):
            named = by_name[scan_in_name(file)]
            scans = named if len(named) == 1 else {_scan_of(row)} & known
            if scans:
                row = dict(zip(SCAN, min(scans), strict=True), image=row["file"])
        rows.append(row)
    return rows


def _scan_of(row: Row) -> tuple[str, ...]:
    return tuple(row.get(name, "") for name in SCAN)
