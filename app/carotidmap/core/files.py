"""The files that CarotidMap writes: how they are recognised, named and replaced safely."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

PROJECT_SUFFIX = ".carotid"
LEDGER = ".carotidmap-results.json"
"""Lists the results in its folder."""


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def numbered(stem: str, mark: str, first: int = 1) -> Iterator[str]:
    """Names to try until one is free: the stem, then with `mark` and 2, 3 and so on."""
    return (stem if number == 1 else f"{stem}{mark}{number}" for number in count(first))


def first_free(paths: Iterable[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))


def own_files(folder: Path) -> list[str]:
    """The results in a folder, as paths relative to it."""
    try:
        names = [Path(name) for name in json.loads((folder / LEDGER).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
    inside = (name for name in names if not name.anchor and ".." not in name.parts)
    return [name.as_posix() for name in inside if (folder / name).is_file()]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which then becomes `path`. A kill or a full disk leaves the old file whole."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.draft{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
