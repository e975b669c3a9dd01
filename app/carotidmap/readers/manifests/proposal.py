"""Manifest rows proposed from the names of files and folders. A cell is left empty rather than guessed."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.files import own_files
from carotidmap.core.text import natural
from carotidmap.readers import limits
from carotidmap.readers.companions import slice_folder
from carotidmap.readers.files import (
    ENDINGS,
    IMPORTING,
    VESSEL_FOLDER,
    OtherContentError,
    cascade_files,
    ending,
    fold,
    format_of,
    reading,
    words,
)
from carotidmap.readers.manifests.rows import Row
from carotidmap.readers.meshes.formats import read_mesh
from carotidmap.readers.tables import read_table
from carotidmap.readers.vocabulary import FILLER, INNER, OUTER, SIDES, role

CAROTID_WORDS = {"lumen", "lumina", "luminal", "lib", "wall", "outerwall", "vesselwall", "mab", "adventitia"}
IMAGE_WORDS = {"image", "images", "img", "ct", "cta", "mr", "mri", "mra", "tof", "us", "3dus"}
SEGMENTED = FILLER - {"carotid", "carotids", "artery", "vessel", "of", "the"} | INNER | OUTER
TIME = "(?:day|week|wk|month|mo|year|yr)s?"
PATTERNS = (  # tried in this order; each takes its words out of the name
    ("date", r"(?:19|20)\d\d-?(?:0\d|1[0-2])-?[0-3]\d"),
    ("visit", rf"(?:follow[ _-]?up|fu)(?:[ _-]?\d+[ _-]?(?:{TIME}|[dwmy])|-?\d+|[ _]\d)?|baseline|bl"),
    ("visit", r"(?:pre|post)(?:[ _-]?(?:op|treatment|tx))?|before|after"),
    ("visit", r"(?:visit|time[ _-]?point|tp|session|ses)[ _-]?\d+|v\d+"),
    ("visit", rf"{TIME}[ _-]?\d+|\d+[ -]?{TIME}|\d+_{TIME}"),
    ("repeat", r"(?:repeat|rep|tracing)[ _-]?(\d+)|seg(\d)"),
    ("reader", r"(?:reader|observer|obs|rater)(?:[ _-]?(\d+|[a-z])|[ _-]([a-z]+))"),
    ("subject", r"(?:subject|subj|sub|patient|pat|pt|participant|case|id)[ _-]?[a-z]{0,3}\d+(?:-\d+)*"),
)
SHORT_PATTERNS = (
    ("visit", r"[tmwy]\d+|\d+[mwy]|scan[ _-]?\d"),
    ("repeat", r"r(\d)"),
)  # never a subject's name
IDENTITY = ("subject", "side", "visit", "reader", "repeat")


def propose(paths: Iterable[str | Path]) -> list[Row]:
    """One row for each segmentation among some files and folders, with absolute paths.

    Every row has the same columns: subject, visit, side, repeat and whichever others are used.
    """
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links are not to be followed)
    files = _segmentations({file for path in given for file in _files_under(path)})
    cases = dict.fromkeys(file for file in files if format_of(file) == "cascade")
    rows = [*_from_names([file for file in files if file not in cases]), *_from_cascade(list(cases))]
    columns = dict.fromkeys(["subject", "visit", "side", "repeat", *(name for row in rows for name in row)])
    return [{name: row.get(name, "") for name in columns} for row in rows]


def side_in_names(paths: Iterable[str | Path]) -> str:
    """The one side that the names of some files and of their own folders give; else empty."""
    sides = {
        _parse([name]).get("side") for path in map(Path, paths) for name in (path.parent.name, _stem(path))
    }
    named = set(filter(None, sides))
    return named.pop() if len(named) == 1 else ""


def scan_in_name(file: Path) -> tuple[str, ...]:
    """What a file's own name says of its scan, so that files of one scan give the same."""
    cells = _parse([_stem(file)])
    subject = cells.get("subject") or re.sub(r"(\d\S*) .*", r"\1", cells["rest"])
    return tuple(fold(name) for name in (subject, cells.get("visit", ""), cells.get("side", "")))


def is_called_an_image(file: Path) -> bool:
    """By its own name or its folder's."""
    cells = _parse([file.parent.name, _stem(file)])
    return not _is_segmented(file, cells) and bool(IMAGE_WORDS & set(cells["kind"].split()))


def _from_cascade(paths: list[Path]) -> list[Row]:
    """A row for each artery that has contours. The case's folder names the subject, and perhaps the visit."""
    rows = []
    for path in paths:
        with IMPORTING:
            from carotidmap.readers.contours.cascade import traced_sides

        case = slice_folder(path)
        outer, own = _parse([case.parent.name]), _parse([case.name])
        if "visit" in own:
            cells = {"subject": own.get("subject") or own["rest"] or case.parent.name, "visit": own["visit"]}
        else:
            cells = {"subject": case.name, "visit": outer.get("visit", "")}
        try:
            sides = traced_sides(path)
        except InputError:
            sides = [""]  # it is listed, so that it is reported
        rows += [cells | {"side": side, "file": str(path), "image": str(case)} for side in sides]
    return rows


def _from_names(files: list[Path]) -> list[Row]:
    if not files:
        return []
    root = _root(files)
    parsed = {file: _parse([*file.relative_to(root).parts[:-1], _stem(file)]) for file in files}
    images = {file: parsed.pop(file) for file in _images(parsed)}
    _name_subjects(parsed, images, root)
    layer = not any(CAROTID_WORDS & set(cells["boundary"].split()) for cells in parsed.values())
    rows: list[Row] = []
    alike: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for file, cells in parsed.items():
        column = _column(cells["boundary"], layer)
        same = alike[*(cells.get(name, "") for name in IDENTITY), *re.findall(r"\d+", cells["rest"])]
        if not (len(same) == 1 and column not in same[0] and "file" not in (column, *same[0])):
            same.append({name: cells[name] for name in (*IDENTITY, "date") if name in cells})
            rows.append(same[-1])
        same[-1][column] = str(file)
    for row in rows:
        fitting = [f for f, c in images.items() if all(c.get(n) in (None, row.get(n)) for n in IDENTITY)]
        if len(fitting) == 1:
            row["image"] = str(fitting[0])
    return rows


def _segmentations(files: set[Path]) -> list[Path]:
    """Those that may hold geometry, sorted.

    A table with no contours is listed too if only numbers tell its name from that of one with contours. It is
    then a scan that was cut short or wrongly exported, which must not be taken for a missed visit.
    """

    def pattern(file: Path) -> str:
        return re.sub(r"\d+", "0", file.name.casefold())

    found = set(filter(_holds_geometry, files))
    patterns = {pattern(file) for file in found if ending(file) in ENDINGS["table"]}
    found |= {file for file in files - found if pattern(file) in patterns}
    return sorted(found, key=lambda file: natural(str(file)))


def _files_under(path: Path) -> list[Path]:
    """Less the results of earlier runs. A CASCADE case, or a folder of many markups, counts as one file."""
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    results: set[Path] = set()
    seen = 0
    for folder, folders, names in os.walk(path):
        limits.FILES.check(seen := seen + len(names))
        folders[:] = [name for name in folders if name[0] != "." and name != "__MACOSX"]
        files = [Path(folder, name) for name in names if name[0] not in ".~"]
        if cascade_files(Path(folder)):  # a case: its slices and its vessels' folders belong to it
            found.append(Path(folder))
            folders[:] = [name for name in folders if not VESSEL_FOLDER.fullmatch(name)]
            continue
        curves = [file for file in files if file.name.endswith(".mrk.json")]
        numbered = Counter(re.sub(r"[\W_]*\d*\.mrk\.json$", "", file.name) for file in curves)
        if numbered and max(numbered.values()) > 4 and not any("visit" in _parse([n]) for n in numbered):
            files = [Path(folder), *(file for file in files if file not in curves)]
        found += files
        results.update(Path(folder, name) for name in own_files(Path(folder)))
    return [file for file in found if file not in results]


def _holds_geometry(path: Path) -> bool:
    if path.is_dir():
        return True
    end = ending(path)
    try:
        if end in ENDINGS["table"]:
            with reading(path):
                read_table(path, "xyz", "xyz")
        elif end in (".gii", ".gii.gz"):
            with reading(path):
                read_mesh(path, "outer", "layer")
        elif end == ".dcm":
            from carotidmap.readers.volumes.labels import is_dicom_segmentation

            with reading(path):
                return is_dicom_segmentation(path)
    except InputError as error:
        return not isinstance(error, OtherContentError)  # a damaged file is listed, so that it is reported
    return end not in ("", ".json", ".img", ".img.gz")  # a pair is listed by its .hdr


def _root(files: list[Path]) -> Path:
    """The deepest folder that holds all the files and whose name says nothing of them."""
    root = Path(os.path.commonpath([file.parent for file in files]))
    while (cells := _parse([root.name])).keys() & {"visit", "side", "subject"} and not cells["rest"]:
        root = root.parent
    return root


def _stem(file: Path) -> str:
    end = ending(file)
    is_suffix = file.name.lower().endswith(end) and end not in (".white", ".pial")
    return file.name[: len(file.name) - len(end)] if is_suffix else file.name


def _parse(parts: list[str]) -> Row:
    """What a path says. "boundary" and "kind" keep the words that spoke of those, and "rest" all others."""
    text = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=\d)(?=[A-Z][a-z]{2}|[LR](?![^\W_]))", "\0", "/".join(parts)
    )
    said: dict[str, dict[str, str]] = defaultdict(dict)

    def take(name: str, pattern: str) -> str:
        def note(match: re.Match[str]) -> str:
            value = next(filter(None, match.groups()), match[0])
            said[name].setdefault("".join(words(value.lower())), value)
            return "/"

        return re.sub(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", note, text, flags=re.IGNORECASE)

    text = re.sub(r"(?i)(follow)\0(up)", r"\1\2", text).replace("\0", "_")
    text = re.sub(r"(?i)ses-(?=[a-z])", "", text)
    for name, pattern in PATTERNS:
        text = take(name, pattern)
    for name, vocabulary in (("side", SIDES), ("boundary", INNER | OUTER), ("kind", IMAGE_WORDS | FILLER)):
        text = take(name, "|".join(sorted(vocabulary)))
    for name, pattern in SHORT_PATTERNS:
        named = said.get("subject") or re.search(r"\d", re.sub(f"(?i){pattern}", "", text))
        if named and name not in said:
            text = take(name, pattern)
    said["side"] = {SIDES[word]: SIDES[word] for word in said["side"]}
    cells = {name: next(iter(values.values())) for name, values in said.items() if len(values) == 1}
    if "date" in cells:
        cells["date"] = "{}{}-{}-{}".format(*re.findall(r"\d\d", cells["date"]))
        cells.setdefault("visit", cells["date"])
    rest = dict.fromkeys(filter(None, (part.strip("-") for part in re.split(r"[/_\s.,()\[\]]+", text))))
    return cells | {
        "boundary": " ".join(said["boundary"]),
        "kind": " ".join(said["kind"]),
        "rest": " ".join(rest),
    }


def _is_segmented(file: Path, cells: Row) -> bool:
    said = f"{cells['boundary']} {cells['kind']}".split()
    return format_of(file) != "volume" or ending(file) in (".seg.nrrd", ".dcm") or bool(SEGMENTED & set(said))


def _images(parsed: dict[Path, Row]) -> list[Path]:
    """Volumes that are not called segmentations, if they are called images or lie among files that are."""
    plain = [file for file, cells in parsed.items() if not _is_segmented(file, cells)]
    if len(plain) == len(parsed):
        return []
    said = {
        file: [cells.get(name) for name in ("subject", "visit", "rest")] for file, cells in parsed.items()
    }
    scans = [said[file] for file in parsed.keys() - plain]
    return [file for file in plain if IMAGE_WORDS & set(parsed[file]["kind"].split()) or said[file] in scans]


def _name_subjects(parsed: dict[Path, Row], images: dict[Path, Row], root: Path) -> None:
    """A subject with no telling word is what is left of a name, as far as its first number.

    Plain words that all names share are no part of it, unless there is nothing else. What follows
    the number stays in "rest": in P01_2 it may be a visit or a repeat.
    """
    rests = [cells["rest"].split() for cells in parsed.values()]
    shared = {word for word in set.intersection(*map(set, rests)) if not re.search(r"\d", word)}
    alone = all(set(rest) == shared for rest in rests)
    for cells in (*parsed.values(), *images.values()):
        own = " ".join(word for word in cells["rest"].split() if alone or word not in shared)
        if "subject" not in cells and (own or alone):
            named = re.match(r"\D*(\d\S*( \d{3,}\b)*)?", own)
            assert named
            cells["subject"], own = named[0].replace(" ", "_") or root.name, own[named.end() :]
        cells["rest"] = own.strip()


def _column(said: str, layer: bool) -> str:
    boundary = role(said.split())
    if not boundary:
        return "file"
    return boundary if layer else {"outer": "wall", "inner": "lumen"}[boundary]
