"""The files behind a path: a folder's contents, and the data that a header names.

The readers find their files through these functions, so what is listed is what is read.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanRecord
from carotidmap.readers import limits
from carotidmap.readers.files import (
    ENDINGS,
    IMPORTING,
    VESSEL_FOLDER,
    cascade_files,
    ending,
    locate,
    reading,
    visible_files,
)
from carotidmap.readers.vocabulary import SIDES

LONGEST_HEADER = 1 << 20  # bytes of a MetaImage header, with its list of slices


class CascadeProject(NamedTuple):
    """One vessel's contour files, and what the project and the names round it say of them."""

    series: list[Path]
    side: str
    branch: str  # "eca", or "" for the common and internal carotid
    bifurcation: int = -1  # its slice, counted from 0


def files_read(path: str | Path) -> list[Path]:
    """Every file that is opened in reading a segmentation or an image at `path`, in a fixed order.

    Never raises: a file that is named but missing is listed, and reading says what is wrong.
    """
    path = Path(path)
    with suppress(Exception):  # each format's library has errors of its own
        if path.is_dir():
            return _folder_contents(path)
        if ending(path) in ENDINGS["cascade"]:
            series = (file for project in cascade_projects(path) for file in project.series)
            return list(
                dict.fromkeys([path, *cascade_files(path.parent), *series, *dicom_files(slice_folder(path))])
            )
        return [path, *data_files(path)]
    return [path]


def scan_files(record: ScanRecord, image: bool = True) -> list[Path]:
    """Every file of a scan's segmentations and, unless `image` is False, of its image."""
    cells = [cell for source in record.sources for cell in (source.file, source.outer, source.inner)]
    if image:
        cells.append(record.image)
    return list(dict.fromkeys(file for cell in dict.fromkeys(cells) if cell for file in files_read(cell)))


def _folder_contents(folder: Path) -> list[Path]:
    if own := cascade_files(folder):
        series = (file for project in cascade_projects(folder) for file in project.series)
        return list(dict.fromkeys([*own, *series, *dicom_files(slice_folder(folder))]))
    return [*markup_files(folder), *dicom_files(folder)]


def markup_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if file.name.lower().endswith(".mrk.json")]


def dicom_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if ending(file) == ".dcm"]


def data_files(path: Path) -> list[Path]:
    """The other files of a volume that is stored as a header and its data, or as a file for each slice."""
    end = ending(path)
    if end == ".dcm":
        with IMPORTING:
            from carotidmap.readers.dicom import frames, series

        if series.is_slice(frames.read_dataset(path, pixels=False)):
            return [file for file in dicom_files(path.parent) if file != path]
    if end in (".mhd", ".mha"):
        return metaimage_header(path)[1]
    if end in (".nhdr", ".nrrd", ".seg.nrrd"):
        with path.open("rb") as file:
            header = nrrd_header(file)
        name = header.get("data file") or header.get("datafile")
        return [locate(name, path.parent)] if name else []
    if end in (".hdr", ".img", ".img.gz"):
        stem = path.name[: -len(end)]
        others = [
            locate(stem + e, path.parent) for e in ((".img", ".img.gz") if end == ".hdr" else (".hdr",))
        ]
        return [next((other for other in others if other.exists()), others[0])]
    return []


def nrrd_header(file: BinaryIO) -> dict[str, Any]:
    """The header's fields. Slicer writes names in UTF-8, of which pynrrd would keep only the ASCII."""
    with IMPORTING:
        import nrrd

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


def slice_folder(path: Path) -> Path:
    """Where the DICOM slices of a CASCADE file or folder lie: in the case's own folder."""
    folder = path if path.is_dir() else path.parent
    return folder.parent if VESSEL_FOLDER.fullmatch(folder.name) else folder


def cascade_projects(path: Path) -> list[CascadeProject]:
    """The projects under a folder, or the one that a file belongs to. A lone contour file makes its own."""
    files = cascade_files(path if path.is_dir() else path.parent)
    if path.suffix.lower() == ".qvj":
        return [_cascade_project(path)]
    projects = [_cascade_project(file) for file in files if file.suffix.lower() == ".qvj"]
    named = {series for project in projects for series in project.series}
    lone = [_cascade_project(file) for file in files if file.suffix.lower() == ".qvs" and file not in named]
    if path.is_file():
        return [p._replace(series=[path]) for p in (*projects, *lone) if path in p.series][:1]
    folders = {series.parent for series in named}
    return [*projects, *(project for project in lone if project.series[0].parent not in folders)]


def _cascade_project(file: Path) -> CascadeProject:
    """In a vessel's folder the side is the folder's, since the files' names end in _L on both sides."""
    vessel = VESSEL_FOLDER.fullmatch(file.parent.name)
    lettered = re.search(r"(?<![A-Za-z])[LR]$", file.stem, re.IGNORECASE)
    side = SIDES.get((vessel[2] if vessel else lettered[0] if lettered else "").lower(), "")
    branch = "eca" if vessel and vessel[1].lower() == "eca" else ""
    if file.suffix.lower() == ".qvs":
        return CascadeProject([file], side, branch)
    with reading(file):
        limits.TABLE_BYTES.check(file.stat().st_size)
        root = ElementTree.parse(file).getroot()
        names = [item.text.strip() for item in root.iterfind(".//{*}QVASSeriesFileName") if item.text]
        series = [locate(name.replace("\\", "/").rpartition("/")[2], file.parent) for name in names]
        index = root.find(".//{*}BifurcationImageIndex[@ImageIndex]")
        level = -1 if index is None else int(index.attrib["ImageIndex"])
    return CascadeProject([found for found in series if found.exists()] or series, side, branch, level)
