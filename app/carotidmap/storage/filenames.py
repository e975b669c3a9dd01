"""File names made from users' text, and the guard that keeps exports off a study's inputs."""

import os
import re
import unicodedata
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TypeVar

from carotidmap.core.errors import InputError
from carotidmap.core.files import numbered
from carotidmap.core.manifest import Manifest
from carotidmap.readers.companions import scan_files
from carotidmap.study.corrections import check_unblinded
from carotidmap.study.corrections_file import corrections_path
from carotidmap.study.model import Study

Named = TypeVar("Named", bound=Hashable)

LONGEST = 100
"""Bytes of a name, which leaves room for a number and an ending on every file system."""
_DEVICE = re.compile(r"(con|prn|aux|nul|com\w|lpt\w)(\.|$)", re.IGNORECASE)  # Windows keeps these names


def safe_name(text: object) -> str:
    """A file name, without its ending, that is valid everywhere and can be neither a path nor an option."""
    name = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", str(text)))
    name = name.encode()[:LONGEST].decode(errors="ignore").strip("._-") or "unnamed"
    return f"_{name}" if _DEVICE.match(name) else name


def unique_names(items: Iterable[Named]) -> dict[Named, str]:
    """A `safe_name` for each item (text, a scan or an artery), all different even if case is ignored."""
    names, taken = {}, set()
    for item in dict.fromkeys(items):
        names[item] = next(name for name in numbered(safe_name(item), "_") if name.casefold() not in taken)
        taken.add(names[item].casefold())
    return names


def check_export(study: Study, *paths: str | os.PathLike[str]) -> None:
    """Every export of results begins here."""
    check_unblinded(study)
    check_not_input(study, *paths)


def check_not_input(study: Study | Manifest, *paths: str | os.PathLike[str]) -> None:
    """Refuse to write to the study's manifest, geometry, images or corrections, under any of their names."""
    manifest = study if isinstance(study, Manifest) else study.manifest
    corrections = corrections_path(manifest)
    inputs: set[object] = set()
    if any(os.path.lexists(path) for path in paths):
        files = [file for record in manifest.records for file in scan_files(record)]
        inputs = {_identity(file) for file in [*files, Path(manifest.path)]}
    if corrections:
        inputs.add(_identity(corrections))
    for path in map(Path, paths):
        if _identity(path) in inputs:
            raise InputError("this is one of the study's inputs; write somewhere else", file=path)


def _identity(path: Path) -> object:
    """Equal for all the links to one file."""
    try:
        found = path.stat()
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino
