"""The project file: a whole study, with its geometry and results, in one HDF5 file.

The dataset `index` holds the lines of `serialiser`. All arrays of one type lie end to end in
`arrays/TYPE`, and the index gives the place, shape and CRC-32 of each.
"""

import math
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from carotidmap import __version__
from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.core.monitor import Monitor
from carotidmap.storage.filenames import check_not_input
from carotidmap.storage.serialiser import from_lines, to_lines
from carotidmap.study.model import MappedStudy

FORMAT = "CarotidMap project"
FORMAT_VERSION = 1
"""Goes up whenever a stored dataclass gains, loses or renames a field."""
MEGABYTE = 2**20


def save_project(mapped: MappedStudy, path: str | os.PathLike[str], monitor: Monitor | None = None) -> None:
    """Save a mapped study or an analysis. Until the new file is whole, the last one stays in place."""
    check_not_input(mapped.study, path)
    sizes: Counter[str] = Counter()
    placed: list[tuple[np.ndarray, int]] = []

    def store(array: np.ndarray) -> tuple[Any, ...]:
        start = sizes[array.dtype.name]
        sizes[array.dtype.name] += array.size
        placed.append((array, start))
        return array.dtype.name, start, array.shape, _checksum(array)

    index = "\n".join(to_lines(mapped, store)).encode()
    meter = _Meter("Saving the project", sum(array.nbytes for array, _ in placed), monitor)
    # Through a Python file, a full disk is a plain OSError. The 1.10 layout has checksums of its own.
    with (
        replacing(Path(path)) as draft,
        draft.open("wb+") as stream,
        h5py.File(stream, "w", libver=("v110", "v110")) as file,
    ):
        file.attrs.update(format=np.bytes_(FORMAT), format_version=FORMAT_VERSION)
        file.attrs.update(written_by=np.bytes_(__version__), index_crc32=zlib.crc32(index))
        file["index"] = np.frombuffer(index, np.uint8)
        pools = {name: file.create_dataset(f"arrays/{name}", (size,), name) for name, size in sizes.items()}
        for array, start in placed:
            pools[array.dtype.name][start : start + array.size] = array.ravel()
            meter.add(array.nbytes)
    meter.finish()


def open_project(path: str | os.PathLike[str], monitor: Monitor | None = None) -> MappedStudy:
    """What was saved: an `Analysis` if its statistics were done. Nothing is computed and no input is read."""
    with _opened(Path(path)) as (file, size):
        meter = _Meter("Opening the project", size, monitor)
        pools = dict(file["arrays"])
        if sum(dataset.nbytes for dataset in [file["index"], *pools.values()]) > size:
            raise ValueError("it is shorter than its contents")

        def fetch(note: tuple[Any, ...]) -> np.ndarray:
            pool, start, shape, checksum = note
            array = _checked(pools[pool][start : start + math.prod(shape)], checksum)
            meter.add(array.nbytes)
            return array.reshape(shape)

        found = from_lines(
            _checked(file["index"][:], file.attrs["index_crc32"]).tobytes().splitlines(), fetch
        )
        if not isinstance(found, MappedStudy):
            raise ValueError("it holds no study")
    meter.finish()
    return found


def written_by(path: str | os.PathLike[str]) -> str:
    """The version of CarotidMap that saved a project."""
    with _opened(Path(path)) as (file, _):
        return file.attrs["written_by"].decode()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[h5py.File, int]]:
    """The file and its size. Whatever is wrong with it, now or while it is read, is an `InputError`."""
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"the project cannot be opened: {error.strerror}", file=path) from None
    foreign = InputError("this is not a CarotidMap project", file=path)
    with stream:
        if stream.read(4) != b"\x89HDF":
            raise foreign
        try:
            with h5py.File(stream, "r") as file:
                if "format" not in file.attrs or file.attrs["format"] != FORMAT.encode():
                    raise foreign
                if file.attrs["format_version"] > FORMAT_VERSION:
                    version = file.attrs["written_by"].decode()
                    raise InputError(
                        f"a newer CarotidMap ({version}) saved it; upgrade to open it", file=path
                    )
                yield file, os.fstat(stream.fileno()).st_size
        except InputError:
            raise
        except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
            cause = (
                f"the project is damaged or incomplete ({error}). Use a backup, or analyse the study again"
            )
            raise InputError(cause, file=path) from None


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.ravel().data)


def _checked(array: np.ndarray, checksum: int) -> np.ndarray:
    if array.dtype.kind not in "biuf" or _checksum(array) != checksum:
        raise ValueError("a checksum does not match")
    return array


class _Meter:
    """Reports progress in megabytes, and only when there is some."""

    def __init__(self, task: str, size: int, monitor: Monitor | None) -> None:
        self._task, self._monitor = task, monitor or Monitor()
        self._bytes, self._total = 0, size // MEGABYTE + 1
        self._monitor.progress(task, 0, self._total)

    def add(self, size: int) -> None:
        before, self._bytes = self._bytes, self._bytes + size
        if self._bytes // MEGABYTE > before // MEGABYTE:
            self._monitor.progress(self._task, self._bytes // MEGABYTE, self._total)

    def finish(self) -> None:
        self._monitor.progress(self._task, self._total, self._total)
