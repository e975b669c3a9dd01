"""The HDF5 file that holds a project: JSON documents, and the arrays that they refer to.

All arrays of one type lie end to end in `arrays/TYPE`. A document gives the type, start, shape and
CRC-32 of each.
"""

import math
import os
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from carotidmap import __version__
from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.core.monitor import Monitor

FORMAT = "CarotidMap project"
FORMAT_VERSION = 2
"""Goes up when a stored key changes its meaning or goes, but not when one is added with a default."""
MEGABYTE = 2**20


class Writer:
    """Gathers arrays, each once however often it is referred to, and then writes the file."""

    def __init__(self) -> None:
        self._sizes: Counter[str] = Counter()
        self._placed: dict[int, tuple[np.ndarray, list[Any]]] = {}

    def put(self, array: np.ndarray) -> list[Any]:
        if id(array) not in self._placed:
            pool = array.dtype.name
            self._placed[id(array)] = array, [pool, self._sizes[pool], array.shape, _checksum(array)]
            self._sizes[pool] += array.size
        return self._placed[id(array)][1]

    def write(self, path: Path, documents: Mapping[str, bytes], monitor: Monitor | None) -> None:
        """Until the new file is whole, the last one stays in place."""
        meter = _Meter("Saving the project", sum(array.nbytes for array, _ in self._placed.values()), monitor)
        # Through a Python file, a full disk is a plain OSError. The 1.10 layout has checksums of its own.
        with (
            replacing(path) as draft,
            draft.open("wb+") as stream,
            h5py.File(stream, "w", libver=("v110", "v110")) as file,
        ):
            file.attrs.update(format=np.bytes_(FORMAT), format_version=FORMAT_VERSION)
            file.attrs["written_by"] = np.bytes_(__version__)
            for name, text in documents.items():
                file[name] = np.frombuffer(text, np.uint8)
                file.attrs[f"{name}_crc32"] = zlib.crc32(text)
            pools = {
                name: file.create_dataset(f"arrays/{name}", (n,), name) for name, n in self._sizes.items()
            }
            for array, (pool, start, *_) in self._placed.values():
                pools[pool][start : start + array.size] = array.ravel()
                meter.add(array.nbytes)
        meter.finish()


class Reader:
    """An open project. Only the arrays that are asked for are read."""

    def __init__(self, file: h5py.File, size: int, monitor: Monitor | None) -> None:
        self._file, self._pools = file, dict(file["arrays"])
        datasets = [*self._pools.values(), *(file[name] for name in file if name != "arrays")]
        if sum(dataset.nbytes for dataset in datasets) > size:
            raise ValueError("it is shorter than its contents")
        self._fetched: dict[str, np.ndarray] = {}
        self.meter = _Meter("Opening the project", size, monitor)
        self.format_version, self.written_by = file.attrs["format_version"], file.attrs["written_by"].decode()

    def document(self, name: str) -> bytes:
        return _checked(self._file[name][:], self._file.attrs[f"{name}_crc32"]).tobytes()

    def get(self, note: Any) -> np.ndarray:
        pool, start, shape, checksum = note
        if (name := repr(note)) not in self._fetched:
            array = _checked(self._pools[pool][start : start + math.prod(shape)], checksum)
            self.meter.add(array.nbytes)
            self._fetched[name] = array.reshape(shape)
        return self._fetched[name]


@contextmanager
def reading(path: Path, monitor: Monitor | None = None) -> Iterator[Reader]:
    """Whatever is wrong with the file, now or while it is read, is an `InputError`."""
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
                    raise InputError(f"a newer CarotidMap ({version}) saved it; upgrade to open it")
                reader = Reader(file, os.fstat(stream.fileno()).st_size, monitor)
                yield reader
                reader.meter.finish()
        except InputError as error:
            raise InputError(error.problems, file=path) from None
        except (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError) as error:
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
