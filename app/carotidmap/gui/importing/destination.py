"""Where the manifest is saved. No file is replaced without the user's word, nor without a copy."""

import shutil
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.files import first_free, numbered
from carotidmap.core.manifest import Manifest
from carotidmap.readers.files import ENDINGS, ending
from carotidmap.readers.manifests.files import is_manifest, manifest_from_rows, read_manifest, write_manifest
from carotidmap.readers.manifests.rows import PATHS, Row
from carotidmap.study.corrections_file import corrections_path


def new_manifest_path(folder: Path) -> Path:
    """study.csv, unless that would displace another manifest or inherit another study's corrections."""
    taken = any(is_manifest(path) for path in folder.glob("*") if ending(path) in ENDINGS["table"])
    names = (folder / f"{name}.csv" for name in numbered("study", " ", 2 if taken else 1))
    return first_free(path for path in names if not path.with_suffix(".corrections.json").exists())


def save(rows: list[Row], path: Path | None, existing: Manifest | None) -> Manifest:
    """Write the rows, if there is a path. A file that was there stays as NAME.bak, and corrections follow."""
    if path is None:
        return manifest_from_rows(rows, Path.cwd())
    if path.exists():
        inputs = (Path(row[name]) for row in rows for name in PATHS if row.get(name))
        if any(one.exists() and one.samefile(path) for one in inputs):
            raise InputError(
                "this is one of the files being imported; save the manifest elsewhere", file=path
            )
        shutil.copy2(path, first_free(path.with_name(f"{name}.bak") for name in numbered(path.name, ".")))
    write_manifest(rows, path)
    manifest = read_manifest(path)
    old, new = existing and corrections_path(existing), corrections_path(manifest)
    if old and new and old.exists() and not new.exists():
        shutil.copy2(old, new)
    return manifest
