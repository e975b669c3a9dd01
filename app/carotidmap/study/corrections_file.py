"""The review's log as JSON beside the manifest, so that `run` sees it too. docs/formats.md has the format."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from carotidmap.carotid.scan import Sector
from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.core.manifest import Manifest, ScanKey
from carotidmap.study.decisions import Correction, in_force, is_blind

VERSION = 2
ENDING = ".corrections.json"
OPTIONAL = ("time", "reviewer", "withdraws", "shift")
"""The keys of an entry that hold one plain value, and may be left out."""
SECTOR = ("bottom", "top", "start", "end")


def corrections_path(manifest: Manifest) -> Path | None:
    """`study.corrections.json` for `study.csv`; None for a study with no manifest on disk."""
    path = Path(manifest.path)
    if not manifest.path or not path.exists():
        return None
    return path / f"study{ENDING}" if path.is_dir() else path.with_suffix(ENDING)


def save_log(manifest: Manifest, log: Sequence[Correction]) -> None:
    """Add to the file the entries that it lacks. None is removed: it may be newer than the study in hand."""
    path = corrections_path(manifest)
    if path is None or not log:
        return
    merged = {entry.id: entry for entry in (*(_read(path) if path.exists() else ()), *log)}
    content = {"version": VERSION, "corrections": [to_entry(correction) for correction in merged.values()]}
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2), "utf-8")


def read_log(manifest: Manifest) -> tuple[Correction, ...]:
    """The log beside a manifest, with its scans spelt as the manifest spells them now."""
    path = corrections_path(manifest)
    if path is None:
        return ()
    if not path.exists():
        _check_none_left_behind(manifest, path)
        return ()
    return respelt(_read(path), manifest)


def respelt(log: Iterable[Correction], manifest: Manifest) -> tuple[Correction, ...]:
    """Names that differ only in letter case are the same, here as in the manifest."""
    keys = {_folded(record.key): record.key for record in manifest.records}
    visits = {visit.casefold(): visit for visit in manifest.visits}
    return tuple(
        replace(
            entry,
            key=keys.get(_folded(entry.key), entry.key),
            ica={visits.get(visit.casefold(), visit): place for visit, place in entry.ica.items()},
        )
        for entry in log
    )


def to_entry(correction: Correction) -> dict[str, Any]:
    sector = correction.sector
    return {
        "id": correction.id,
        "key": correction.key._asdict(),
        "action": correction.action,
        "reason": correction.reason,
        **{name: getattr(correction, name) for name in OPTIONAL},
        "sector": sector and {name: getattr(sector, name) for name in SECTOR},
        "ica": correction.ica,
        "level": correction.level,
        "seen": correction.seen,
    }


def from_entries(entries: Iterable[dict[str, Any]]) -> tuple[Correction, ...]:
    """An entry with no id, as in version 1, gets one from its content, the same at every reading."""
    log: list[Correction] = []
    repeats: Counter[str] = Counter()
    for number, entry in enumerate(entries, 1):
        try:
            correction = _from_entry(entry)
        except KeyError as error:
            raise InputError(f"entry {number} has no {error}") from None
        except (InputError, TypeError, AttributeError) as error:
            raise InputError(f"entry {number}{_about(entry)}: {error}") from None
        if not correction.id:
            content = repr((_folded(correction.key), correction.action, correction.reason, correction.time))
            repeats[content] += 1
            digest = hashlib.sha256(f"{content}{repeats[content]}".encode()).hexdigest()
            correction = replace(correction, id=digest[:12])
        log.append(correction)
    if len({entry.id for entry in log}) < len(log):
        raise InputError("two entries have the same id")
    return tuple(log)


def _from_entry(entry: dict[str, Any]) -> Correction:
    if unknown := set(entry) - {"id", "key", "action", "reason", "sector", "ica", "level", "seen", *OPTIONAL}:
        raise InputError(f"{min(unknown)!r} is not part of a correction")
    if entry["action"] == "move" and not entry["shift"] and not entry.get("level"):
        raise InputError(f"the shift must be a number of mm other than 0, not {entry['shift']!r}")
    return Correction(
        ScanKey(*(entry["key"][part] for part in ScanKey._fields)),
        entry["action"],
        entry["reason"],
        sector=Sector(*(entry["sector"][name] for name in SECTOR)) if entry.get("sector") else None,
        ica={visit: tuple(place) for visit, place in entry.get("ica", {}).items()},
        level=tuple(entry["level"]) if entry.get("level") else None,
        seen=tuple(entry.get("seen", ())),
        id=entry.get("id", ""),
        **{name: entry[name] for name in OPTIONAL if name in entry},
    )


def _about(entry: Any) -> str:
    """What an entry is for, if that much of it can be read."""
    try:
        return f" ({entry['action']} of {'/'.join(filter(None, entry['key'].values()))})"
    except (KeyError, TypeError, AttributeError):
        return ""


def _read(path: Path) -> tuple[Correction, ...]:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            raise ValueError("a newer CarotidMap wrote it")
        return from_entries(stored["corrections"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"the corrections cannot be read: {error}", file=path) from None


def _folded(key: ScanKey) -> tuple[str, ...]:
    return tuple(part.casefold() for part in key)


def logs_of_others(manifest: Manifest) -> list[Path]:
    """Corrections files beside a manifest that has none, which hold decisions about its scans."""
    own, found = corrections_path(manifest), []
    if own is None or own.exists():
        return []
    keys = {_folded(record.key) for record in manifest.records}
    for path in sorted(own.parent.glob(f"[!.]*{ENDING}")):
        try:
            log = _read(path)
        except InputError:  # it is refused when its own manifest is read
            continue
        if any(_folded(entry.key) in keys for entry in in_force(log)) or is_blind(log):
            found.append(path)
    return found


def _check_none_left_behind(manifest: Manifest, own: Path) -> None:
    """Refuse a manifest that was renamed without its corrections."""
    from carotidmap.readers.files import ENDINGS, ending

    for path in logs_of_others(manifest):
        tables = {table.stem for table in own.parent.iterdir() if ending(table) in ENDINGS["table"]}
        if path.name.removesuffix(ENDING) not in tables:
            cause = f"these corrections are for scans of {Path(manifest.path).name}, but bear another name"
            raise InputError(f"{cause}. Rename the file {own.name} to apply them, or move it away", file=path)
