"""A folder of results that keeps a list of its own files, so that a new run replaces them and no others."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from carotidmap.core.errors import InputError
from carotidmap.core.files import LEDGER, own_files, replacing
from carotidmap.core.manifest import Manifest
from carotidmap.storage.filenames import check_not_input

DRAFT = ".carotidmap-draft-"
LOCK = ".carotidmap-lock"


def check_free(manifest: Manifest, folder: Path, names: Iterable[str]) -> None:
    """Refuse if writing `names`, or removing earlier results, would lose an input or a file of the user's."""
    own, wanted = set(own_files(folder)), set(names)
    check_not_input(manifest, *(folder / name for name in sorted(wanted | own)))
    for name in sorted(wanted - own):
        if os.path.lexists(folder / name):
            cause = "it is not from an earlier run, and the results would replace it"
            raise InputError(f"{cause}; move it or choose another folder", file=folder / name)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The lock ends with its process, however that ends."""
    made = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / LOCK, blocking=False, is_singleton=True)  # its holder may enter again
    try:
        lock.acquire()
    except Timeout:
        cause = "another run is writing to this folder; wait for it to end, or choose another folder"
        raise InputError(cause, file=folder) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows deletes it on release
                (folder / LOCK).unlink()
        lock.release()
        for path in made:
            with suppress(OSError):  # it holds results
                path.rmdir()


@contextmanager
def publishing(manifest: Manifest, folder: Path, *, fresh: bool = False) -> Iterator[Path]:
    """Give a scratch folder whose files move into `folder` once all are whole.

    With `fresh`, all earlier results go at that moment, so that none is mistaken for a new one.
    """
    with locked(folder):
        for abandoned in folder.glob(f"{DRAFT}*"):  # by a run that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder, ignore_cleanup_errors=True) as scratch:
            draft, outgoing = Path(scratch, "new"), Path(scratch, "old")
            draft.mkdir()
            yield draft
            names = {path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()}
            check_free(manifest, folder, names)
            earlier = set(own_files(folder))
            _write_ledger(folder, earlier | names)  # first, so that a kill leaves no file unlisted
            leaving = [
                (folder / name, outgoing / name) for name in sorted(earlier if fresh else earlier & names)
            ]
            try:
                _move_all_or_none([*leaving, *((draft / name, folder / name) for name in sorted(names))])
            finally:
                _write_ledger(folder, own_files(folder))
                _remove_empty_folders(folder, earlier | names)


def _write_ledger(folder: Path, names: Iterable[str]) -> None:
    with replacing(folder / LEDGER) as ledger:
        ledger.write_text(json.dumps(sorted(names), indent=0))


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    """A file that another program holds open cannot be moved on Windows. Then all go back where they were."""
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            done.append((source, target))
    except BaseException as error:
        for source, target in reversed(done):
            target.rename(source)
        if isinstance(error, PermissionError):
            cause = "it cannot be replaced: close it in the program that has it open, and run again"
            raise InputError(
                f"{cause}. The earlier results are unchanged", file=moves[len(done)][0]
            ) from None
        raise


def _remove_empty_folders(folder: Path, names: set[str]) -> None:
    for parent in sorted({parent for name in names for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it still holds something
            (folder / parent).rmdir()
