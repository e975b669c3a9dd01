"""The files that CarotidMap writes: how they are recognised, and how they are replaced safely."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PROJECT_SUFFIX = ".carotid"
LEDGER = ".carotidmap-results.json"
"""Lists the results in its folder."""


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
