"""What a scan was made from, as one string: an earlier result is reused only if that is unchanged."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.readers import limits
from carotidmap.readers.companions import files_read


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
