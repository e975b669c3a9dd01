"""Finding, reading and saving manifests."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from carotidmap.core.errors import InputError, Problem
from carotidmap.core.files import replacing
from carotidmap.core.manifest import Manifest
from carotidmap.readers import limits
from carotidmap.readers.files import ENDINGS, WORKBOOKS, OtherContentError, ending, reading
from carotidmap.readers.manifests.rows import COLUMNS, GEOMETRY, PATHS, Checker, Row, tidy
from carotidmap.readers.tables import as_number, column_name, read_table

FORMULA = r"'*[=+\-@]"  # how a cell starts that a spreadsheet would evaluate


def read_manifest(path: str | Path) -> Manifest:
    """Read a manifest, or a folder that holds one or whose file names say as much."""
    path = Path(path).absolute()
    if path.is_dir():
        found = find_manifest(path)
        if found is None:
            return _from_names(path)
        path = found
    with reading(path):
        return Checker(_numbered_rows(path), path.parent).manifest(path)


def read_rows(path: Path) -> list[Row]:
    """A manifest's rows with their paths made absolute, unchecked: for editing it with nothing lost."""
    with reading(path):
        return [tidy(row, path.parent) for row in _numbered_rows(path).values()]


def manifest_from_rows(rows: Iterable[Mapping[str, str]], folder: str | Path) -> Manifest:
    """Check rows that are not in a file. Their paths are absolute or relative to `folder`."""
    return Checker(dict(enumerate(rows, 1)), Path(folder)).manifest("")


def write_manifest(rows: Iterable[Mapping[str, str]], path: str | Path) -> None:
    """Save rows as CSV, TSV or xlsx, with paths relative to the file and unused columns left out."""
    path = Path(path).absolute()
    tidied = [tidy(row, path.parent) for row in rows]
    for row in tidied:
        for name in set(PATHS) & set(row):
            with suppress(ValueError):  # on another drive, it stays absolute
                row[name] = Path(os.path.relpath(row[name], path.parent)).as_posix()
    used = dict.fromkeys(["subject", *(name for row in tidied for name in row)])
    header = sorted(used, key=lambda name: COLUMNS.index(name) if name in COLUMNS else len(COLUMNS))
    table = [header, *([row.get(name, "") for name in header] for row in tidied)]
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(table, draft)
        else:
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
                writer.writerows([_escaped(cell) for cell in cells] for cells in table)


def _write_workbook(table: list[list[str]], path: Path) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for i, cells in enumerate(table):
            for j, cell in enumerate(cells):
                sheet.write_string(i, j, cell)


def find_manifest(folder: Path) -> Path | None:
    """A folder's study.csv, or else the only table in it that is a manifest."""
    tables = sorted(p for p in folder.iterdir() if p.name[0] not in ".~" and ending(p) in ENDINGS["table"])
    found = [path for path in tables if path.name.lower() == "study.csv"] or list(filter(is_manifest, tables))
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise InputError(f"the folder holds several manifests ({names}); open one of them", file=folder)
    return found[0] if found else None


def is_manifest(path: Path) -> bool:
    """Whether a file is a table with a subject column and a column of geometry."""
    try:
        with reading(path):
            columns = read_table(path, ["subject"]) if ending(path) in ENDINGS["table"] else []
    except InputError as error:
        return not isinstance(error, OtherContentError) and path.stat().st_size > 0
    return any(column_name(name) in GEOMETRY for name in columns)


def _from_names(folder: Path) -> Manifest:
    from carotidmap.readers.manifests.proposal import propose

    rows = propose([folder])
    if not rows:
        raise InputError("the folder holds no manifest (study.csv) and no segmentations", file=folder)
    checker = Checker(dict(enumerate(rows, 1)), folder, by_file=True)
    checker.notices.append("There is no manifest: subjects, visits and sides were read from the file names.")
    try:
        return checker.manifest(folder)
    except InputError as error:
        advice = "the folder has no manifest and its file names leave gaps. Write a study.csv, or import it"
        raise InputError([Problem(advice + " in the window", file=str(folder)), *error.problems]) from None


def _numbered_rows(path: Path) -> dict[int, Row]:
    if ending(path) not in ("", *ENDINGS["table"]):
        raise InputError(
            "this is not a manifest: a table (CSV, TSV or xlsx) with a row for each segmentation"
        )
    table = read_table(path, ["subject"])
    limits.ROWS.check(len(table))
    plain = str if ending(path) in WORKBOOKS else _unescaped
    return {
        number: {plain(name): plain(cell) for name, cell in row.items() if isinstance(cell, str)}
        for number, row in table.to_dict("index").items()
    }


def _escaped(cell: str) -> str:
    return "'" + cell if re.match(FORMULA, cell) and as_number(cell) is None else cell


def _unescaped(cell: str) -> str:
    return cell[1:] if re.match("'" + FORMULA, cell) else cell
