"""What a scan was made from, as one string: an earlier result is reused only if that is unchanged."""

import glob
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.readers import limits
from carotidmap.readers.companions import files_read

OF_FIRST_RELEASE = "0.1.0:"
"""Begins the stamps in a project that release 0.1.0 saved."""


def stamps_of(kind: str, records: Sequence[ScanRecord]) -> dict[ScanKey, str]:
    """A stamp changes with the scan's row and with every byte that is read for it, but not with its folder.

    Only the cells that are known to leave a scan as it is are passed over, so a new column counts by default.
    """
    digest = cache(_digest)  # a file may hold both sides, or every repeat

    def stamp(record: ScanRecord) -> str:
        sources = [
            replace(s, file=digest(s.file), outer=digest(s.outer), inner=digest(s.inner))
            for s in record.sources
        ]
        rest = replace(
            record,
            key=ScanKey("", record.key.side, ""),
            sources=tuple(sorted(sources, key=repr)),
            order=0,
            date="",
            group="",
            image=digest(record.image),
            covariates={},
        )
        return hashlib.sha256(repr((kind, rest)).encode()).hexdigest()

    return {record.key: stamp(record) for record in records}


def _digest(cell: str) -> str:
    """Names count too: that of a markups file can say which boundary it holds."""
    digest = hashlib.sha1(usedforsecurity=False)
    for path in files_read(cell) if cell else ():
        digest.update(repr(path.name).encode())
        with suppress(OSError, InputError):  # the reader will say what is wrong
            if path.is_file():
                limits.FILE_BYTES.check(path.stat().st_size)
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha1").digest())
    return digest.hexdigest()


def same_scan(earlier: str, stamp: str, kind: str, record: ScanRecord) -> bool:
    """Whether a row with this `stamp` is the scan that a stored project stamped `earlier`."""
    if earlier == stamp or not earlier.startswith(OF_FIRST_RELEASE):
        return earlier == stamp
    sources = [
        f"Source(file={_first_digest(s.file)!r}, outer={_first_digest(s.outer)!r}, "
        f"inner={_first_digest(s.inner)!r}, outer_label={s.outer_label!r}, inner_label={s.inner_label!r}, "
        f"units={s.units!r}, repeat={s.repeat!r}, reader={s.reader!r})"
        for s in record.sources
    ]
    text = repr((kind, record.key, sorted(sources), record.ica))
    return earlier == OF_FIRST_RELEASE + hashlib.sha256(text.encode()).hexdigest()


def _first_digest(cell: str) -> str:
    """As release 0.1.0 made it: of a file and a header's namesakes, by size and time if over 32 MB."""
    path, digest = Path(cell), hashlib.sha1(usedforsecurity=False)
    is_header = path.suffix.lower() in (".mhd", ".nhdr", ".hdr")
    for part in sorted(path.parent.glob(f"{glob.escape(path.stem)}.*")) if is_header else [path]:
        if part.is_file():
            found = part.stat()
            large = found.st_size > 32 << 20
            digest.update(repr((found.st_size, found.st_mtime_ns)).encode() if large else part.read_bytes())
    return digest.hexdigest()
