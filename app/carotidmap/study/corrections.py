"""A reviewer's decisions, kept as JSON beside the manifest so that `run` sees them too."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import get_args, get_type_hints

from carotidmap.carotid.scan import Sector
from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.core.manifest import Manifest, ScanKey
from carotidmap.study.model import Correction, Study

VERSION = 1


def corrections_path(manifest: Manifest) -> Path | None:
    """`study.corrections.json` for `study.csv`; None for a study with no manifest on disk."""
    path = Path(manifest.path)
    if not manifest.path or not path.exists():
        return None
    return path / "study.corrections.json" if path.is_dir() else path.with_suffix(".corrections.json")


def save_corrections(study: Study) -> None:
    """Write the study's corrections, if it has a manifest to put them beside."""
    path = corrections_path(study.manifest)
    if path and (study.corrections or path.exists()):
        entries = [asdict(correction) | {"key": correction.key._asdict()} for correction in study.corrections]
        with replacing(path) as draft:
            draft.write_text(json.dumps({"version": VERSION, "corrections": entries}, indent=2), "utf-8")


def read_corrections(manifest: Manifest) -> tuple[Correction, ...]:
    path = corrections_path(manifest)
    if path is None or not path.exists():
        return ()
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise ValueError("a newer CarotidMap wrote it")
        found = tuple(
            Correction(
                **entry
                | {"key": ScanKey(**entry["key"]), "sector": entry["sector"] and Sector(**entry["sector"])}
            )
            for entry in stored["corrections"]
        )
        if unknown := {c.action for c in found} - set(get_args(get_type_hints(Correction)["action"])):
            raise ValueError(f"unknown action {unknown.pop()!r}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"the corrections cannot be read: {error}", file=path) from None
    return found
