"""The files behind a path: a folder's contents, and the data that a header names.

The readers find their files through these functions, so what is listed is what is read.
"""

import re
from contextlib import suppress
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanRecord
from carotidmap.readers import limits
from carotidmap.readers.files import IMPORTING, ending, locate, visible_files

LONGEST_HEADER = 1 << 20  # bytes of a MetaImage header, with its list of slices


def files_read(path: str | Path) -> list[Path]:
    """Every file that is opened in reading a segmentation or an image at `path`, in a fixed order.

    Never raises: a file that is named but missing is listed, and reading says what is wrong.
    """
    path = Path(path)
    with suppress(Exception):  # each format's library has errors of its own
        if path.is_dir():
            return markup_files(path) or dicom_files(path)
        return [path, *data_files(path)]
    return [path]


def scan_files(record: ScanRecord, image: bool = True) -> list[Path]:
    """Every file of a scan's segmentations and, unless `image` is False, of its image."""
    cells = [cell for source in record.sources for cell in (source.file, source.outer, source.inner)]
    if image:
        cells.append(record.image)
    return list(dict.fromkeys(file for cell in dict.fromkeys(cells) if cell for file in files_read(cell)))


def markup_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if file.name.lower().endswith(".mrk.json")]


def dicom_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if ending(file) == ".dcm"]


def data_files(path: Path) -> list[Path]:
    """The other files of a volume that is stored as a header and its data."""
    end = ending(path)
    if end in (".mhd", ".mha"):
        return metaimage_header(path)[1]
    if end in (".nhdr", ".nrrd", ".seg.nrrd"):
        header = nrrd_header(path)
        name = header.get("data file") or header.get("datafile")
        return [locate(name, path.parent)] if name else []
    if end in (".hdr", ".img", ".img.gz"):
        stem = path.name[: -len(end)]
        others = [
            locate(stem + e, path.parent) for e in ((".img", ".img.gz") if end == ".hdr" else (".hdr",))
        ]
        return [next((other for other in others if other.exists()), others[0])]
    return []


def nrrd_header(path: Path) -> dict:
    """The header's fields. Slicer writes names in UTF-8, of which pynrrd would keep only the ASCII."""
    with IMPORTING:
        import nrrd

    with path.open("rb") as file:
        return nrrd.read_header(line.decode("utf-8", "replace") for line in file)


def metaimage_header(path: Path) -> tuple[dict[str, str], list[Path], int]:
    """A MetaImage file's fields, the data files that it names, and the length of the header in bytes."""
    with path.open("rb") as file:
        head = file.read(LONGEST_HEADER)
    last = re.search(rb"^ElementDataFile\s*=[ \t]*(.*?)[ \t\r]*(\n|\Z)", head, re.MULTILINE)
    if not last:
        raise InputError("the file is truncated, or is not MetaImage: its header has no ElementDataFile")
    text = head[: last.end()].decode("utf-8", "replace")
    fields = dict(re.findall(r"^\s*(\w+)\s*=[ \t]*(.*?)\s*$", text, re.MULTILINE))
    named = fields["ElementDataFile"]
    if named.upper() == "LOCAL":
        names = []
    elif re.fullmatch(r"LIST( \dD?)?", named):
        names = [line.strip() for line in head[last.end() :].decode().splitlines() if line.strip()]
    elif numbered := re.fullmatch(r"(.*%\d*d.*?) (\d+) (\d+) (\d+)", named):
        numbers = range(int(numbered[2]), int(numbered[3]) + 1, int(numbered[4]))
        limits.FILES.check(len(numbers))
        names = [numbered[1] % number for number in numbers]
    else:
        names = [named]
    return fields, [locate(name, path.parent) for name in names], last.end()
