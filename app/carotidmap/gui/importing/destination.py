"""Where the manifest is saved. No file is replaced without the user's word, nor without a copy."""

import shutil
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.files import first_free, numbered
from carotidmap.readers.files import ENDINGS, ending
from carotidmap.readers.manifests.files import is_manifest, read_rows, write_manifest
from carotidmap.readers.manifests.rows import PATHS, Row, tidy
from carotidmap.study.corrections import save_corrections
from carotidmap.study.model import Study


def new_manifest_path(folder: Path) -> Path:
    """study.csv, unless that would displace another manifest or inherit another study's corrections."""
    taken = any(is_manifest(path) for path in folder.glob("*") if ending(path) in ENDINGS["table"])
    names = (folder / f"{name}.csv" for name in numbered("study", " ", 2 if taken else 1))
    return first_free(path for path in names if not path.with_suffix(".corrections.json").exists())


def check_destination(rows: list[Row], path: Path | None) -> None:
    if path and path.exists():
        inputs = {Path(row[name]) for row in rows for name in PATHS if row.get(name)}
        if any(one.exists() and one.samefile(path) for one in inputs):
            raise InputError(
                "this is one of the files being imported; save the manifest elsewhere", file=path
            )


def save(rows: list[Row], path: Path, study: Study) -> None:
    """Write the study's rows, and its log beside them. A different file that was there stays as NAME.bak."""
    if not _holds(path, rows):
        if path.exists():
            shutil.copy2(path, first_free(path.with_name(f"{name}.bak") for name in numbered(path.name, ".")))
        write_manifest(rows, path)
    save_corrections(study)


def _holds(path: Path, rows: list[Row]) -> bool:
    try:
        return read_rows(path) == [tidy(row, path.parent) for row in rows]
    except InputError:
        return False
