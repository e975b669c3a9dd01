"""A folder of results that keeps a list of its own files, so that a new run replaces them and no others."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.files import LEDGER, own_files, replacing
from carotidmap.core.manifest import Manifest
from carotidmap.storage.filenames import check_not_input

DRAFT = ".carotidmap-draft-"


def check_free(manifest: Manifest, folder: Path, names: Iterable[str]) -> None:
    """Refuse if writing `names`, or removing earlier results, would lose an input or a file of the user's."""
    own, wanted = set(own_files(folder)), set(names)
    check_not_input(manifest, *(folder / name for name in sorted(wanted | own)))
    for name in sorted(wanted - own):
        if os.path.lexists(folder / name):
            cause = "it is not from an earlier run, and the results would replace it"
            raise InputError(f"{cause}; move it or choose another folder", file=folder / name)


@contextmanager
def publishing(manifest: Manifest, folder: Path, *, fresh: bool = False) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` once all are whole.

    With `fresh`, all earlier results go at that moment, so that none is mistaken for a new one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for abandoned in folder.glob(f"{DRAFT}*"):  # by a run that was killed
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder) as scratch:
        draft = Path(scratch)
        yield draft
        names = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
        check_free(manifest, folder, names)
        earlier = own_files(folder)
        with replacing(folder / LEDGER) as ledger:  # first, so that a kill leaves no file unlisted
            ledger.write_text(json.dumps(sorted({*earlier, *names}), indent=0))
        if fresh:
            _remove(folder, set(earlier) - set(names))
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft / name, folder / name)
        with replacing(folder / LEDGER) as ledger:
            ledger.write_text(json.dumps(own_files(folder), indent=0))


def _remove(folder: Path, names: set[str]) -> None:
    for name in names:
        (folder / name).unlink()
    for parent in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it still holds something
            (folder / parent).rmdir()
