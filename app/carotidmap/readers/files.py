"""Which format a file has, and how a failure to read it is told."""

import os
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from carotidmap.core.errors import InputError
from carotidmap.readers import limits

Format = Literal["table", "mesh", "volume", "markups", "cascade", "structures"]

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
FREESURFER = (".surf", ".white", ".pial")
NIBABEL = (".nii", ".nii.gz", ".hdr", ".img", ".img.gz", ".mgz", ".mgh")
ENDINGS: dict[Format, tuple[str, ...]] = {
    "table": (".csv", ".tsv", ".txt", *WORKBOOKS),
    "mesh": (".stl", ".ply", ".obj", ".vtp", ".vtk", ".gii", ".gii.gz", *FREESURFER),
    "volume": (*NIBABEL, ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd", ".dcm"),
    "markups": (".mrk.json", ".json"),
    "cascade": (".qvs", ".qvj"),
}

BARE_DICOM = rb"[\x02\x08]\0[\0-\x20]\0([A-Z]{2}|.\0\0\0)"
"""How a DICOM file with no preamble begins: with an early tag, and its type or its length."""
VESSEL_FOLDER = re.compile(r"cascade[-_ ]?(ica|eca)[-_ ]?([lr])", re.IGNORECASE)

IMPORTING = threading.RLock()
"""Held to import a format's library on first use: two threads can meet in its circular imports and fail."""


class OtherContentError(InputError):
    """The file may be sound, but holds something other than what was asked for."""


def ending(path: Path) -> str:
    """The known ending of a file's name or, for FreeSurfer and DICOM files with none, their usual one."""
    name = path.name.lower()
    known = next((end for ends in ENDINGS.values() for end in ends if name.endswith(end)), "")
    if known or not path.is_file():
        return known
    with path.open("rb") as file:
        head = file.read(132)
    if head[128:] == b"DICM" or re.match(BARE_DICOM, head, re.DOTALL):
        return ".dcm"
    return ".surf" if head.startswith(b"\xff\xff\xfe") else ""


def visible_files(folder: Path) -> list[Path]:
    """A folder's own files by name, without hidden ones such as the `._` files that macOS leaves."""
    return sorted(file for file in folder.iterdir() if file.name[0] != "." and file.is_file())


def cascade_files(folder: Path) -> list[Path]:
    """The CASCADE files in a folder and in its folders for each vessel, such as CASCADE-ICAL."""
    vessels = sorted(sub for sub in folder.iterdir() if VESSEL_FOLDER.fullmatch(sub.name) and sub.is_dir())
    files = (file for place in (folder, *vessels) for file in visible_files(place))
    return [file for file in files if file.suffix.lower() in ENDINGS["cascade"]]


def format_of(path: Path) -> Format:
    """By its name or, where that is not enough, its header. A folder stands for the contours in it."""
    if path.is_dir():
        return "cascade" if cascade_files(path) else "markups"
    end = ending(path)
    with suppress(Exception):  # reading the file will say what is wrong with it
        if end == ".vtk":
            with path.open("rb") as file:
                if re.search(rb"DATASET\s+STRUCTURED_POINTS", file.read(1024), re.IGNORECASE):
                    return "volume"
        elif end == ".dcm":
            with IMPORTING:
                from carotidmap.readers.dicom.frames import modality_of

            if modality_of(path) == "RTSTRUCT":
                return "structures"
    for name, ends in ENDINGS.items():
        if end in ends:
            return name
    known = " ".join(end for ends in ENDINGS.values() for end in ends)
    raise InputError(f"this kind of file cannot be read; use one of {known}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Check a file before it is read, and turn whatever goes wrong into an error that names it."""
    try:
        if not path.exists():
            raise InputError("the file is missing (not found)")
        if not path.is_dir():
            if not path.stat().st_size:
                raise InputError("the file is empty")
            limits.FILE_BYTES.check(path.stat().st_size)
        yield
    except InputError as error:
        raise type(error)(error.problems, file=path) from None
    except PermissionError as error:
        raise InputError("there is no permission to read it", file=path) from error
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own
        detail = (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]
        raise InputError(f"the file is truncated or damaged ({detail})", file=path) from error


def fold(text: str) -> str:
    """Text as it is compared: without regard to case, spacing, invisible marks or how accents are encoded."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))


def words(name: str) -> list[str]:
    """The words and numbers of a name, in lower case: "leftICA_2" gives left, ica, 2."""
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def locate(text: str, folder: Path) -> Path:
    """The absolute path meant by a cell, which may have been typed on a system that ignores case."""
    path = Path(os.path.normpath(folder.absolute() / text.strip('"').replace("\\", "/")))
    found = Path(path.anchor)
    try:
        if path.exists():
            return path
        for part in path.parts[1:]:
            if (found / part).exists():
                found /= part
            else:
                (found,) = (entry for entry in found.iterdir() if fold(entry.name) == fold(part))
    except (OSError, ValueError):
        return path
    return found
