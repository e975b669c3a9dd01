"""CSV, TSV and workbooks as people save them, to rows under a header."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.errors import InputError
from carotidmap.readers import limits
from carotidmap.readers.files import IMPORTING, WORKBOOKS, OtherContentError, ending, fold

HEADER_WITHIN = 50  # rows, of which those above the header are titles
DELIMITERS = ",;\t| "


def column_name(cell: str) -> str:
    """ "Lumen label" gives lumen_label, and "X (mm)" gives x."""
    name = "_".join(re.findall(r"[^\W_]+", fold(cell)))
    return re.sub(r"^([xyz])_?mm$", r"\1", name)


def read_table(path: Path, required: Collection[str], numeric: Collection[str] = ()) -> pd.DataFrame:
    """The rows under the first header that has the `required` columns, indexed by row number.

    Columns keep their names as typed. Cells are text, or NaN where a row ends early; a `numeric`
    column may already hold numbers, and `numbers` finishes it. Empty rows and unnamed columns are left out.
    """
    limits.TABLE_BYTES.check(path.stat().st_size)
    read = _read_workbook if ending(path) in WORKBOOKS else _read_delimited
    top, header, table = read(path, required, numeric)
    table.index += top + 2
    names = [column_name(cell) for cell in header]
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise InputError(f"the header has more than one column named {', '.join(twice)}")
    named = [i for i, cell in enumerate(header) if cell.strip()]
    table = table[named].set_axis([header[i].strip() for i in named], axis=1)
    return table[~_blank(table)]


def as_number(cell: str) -> float | None:
    """A finite number with a decimal point or comma. Thousands may be marked where that is beyond doubt."""
    text = fold(cell).replace("−", "-")
    if grouped := re.fullmatch(r"[-+]?\d{1,3}([ ',.])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
        mark, more, fraction = grouped.groups()
        text = text.replace(mark, "") if mark in " '" or more or fraction else text
    with suppress(ValueError):
        value = float(text.replace(",", "."))
        return value if math.isfinite(value) and "_" not in text else None
    return None


def numbers(column: pd.Series) -> Floats:
    """A column as floats; NaN where a cell is not a number."""
    if column.dtype.kind in "fiu":
        return column.to_numpy(float)
    return np.array([as_number(str(cell)) for cell in column.tolist()], float)


def _blank(table: pd.DataFrame) -> Mask:
    """Which rows have nothing in them."""
    blank = np.ones(len(table), bool)
    for _, column in sorted(table.items(), key=lambda item: item[1].dtype.kind not in "fiu"):
        blank[blank] = (
            [pd.isna(cell) or not str(cell).strip() for cell in column[blank]]
            if column.dtype.kind not in "fiu"
            else column[blank].isna()
        )
    return blank


def _find_header(rows: Iterable[list[str]], required: Collection[str]) -> tuple[int, list[str]] | None:
    for i, row in enumerate(islice(rows, HEADER_WITHIN)):
        if len(row) > 1 and set(required) <= {column_name(cell) for cell in row}:
            return i, row
    return None


def _no_header(required: Collection[str]) -> InputError:
    return OtherContentError(f"no header row was found; it needs columns named {', '.join(required)}")


def _read_delimited(
    path: Path, required: Collection[str], numeric: Collection[str]
) -> tuple[int, list[str], pd.DataFrame]:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    limits.POINTS.check(text.count("\n"))
    lines = list(islice(io.StringIO(text[:100_000], newline=None), HEADER_WITHIN))
    headers = {
        delimiter: found
        for delimiter in DELIMITERS
        if (found := _find_header((_split(line, delimiter) for line in lines), required))
    }
    if not headers:
        raise _no_header(required)
    delimiter = min(headers, key=lambda d: (d == " ", -len(headers[d][1])))
    top, header = headers[delimiter]
    floats = [i for i, cell in enumerate(header) if column_name(cell) in numeric]
    body = re.split(r"\r\n|\r|\n", text, maxsplit=top + 1)[top + 1 :]
    width = max(len(_split(line, delimiter)) for line in lines[top:])
    comma = delimiter != "," and any(re.search(r"\d,\d", line) for line in lines[top + 1 :])
    try:
        table = pd.read_csv(
            io.BytesIO("".join([delimiter.join("-" * width), "\n", *body]).encode()),
            sep=delimiter,
            header=0,
            names=range(width),
            dtype={i: object for i in range(width) if i not in floats},
            decimal="," if comma else ".",
            keep_default_na=False,
            na_values={i: [""] for i in floats},
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        line = re.search(r"fields in line (\d+)", str(error))
        raise (
            _too_wide(int(line[1]) + top) if line else InputError("a quotation mark is not closed")
        ) from None
    if not (blank := _blank(table.iloc[:, len(header) :])).all():
        raise _too_wide(int(blank.argmin()) + top + 2)
    return top, header, table


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _too_wide(row: int) -> InputError:
    return InputError(f"row {row} has more cells than the header; put quotes round a cell with a comma in it")


def _read_workbook(
    path: Path, required: Collection[str], numeric: Collection[str]
) -> tuple[int, list[str], pd.DataFrame]:
    with IMPORTING:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

    found = {}
    merges = ending(path) != ".ods"  # which the library cannot list
    with CalamineWorkbook.from_path(path) as book:
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
                limits.POINTS.check(sheet.total_height * sheet.total_width / 10)
                rows = sheet.to_python(skip_empty_area=False)
                for (first, column), (last, _) in sheet.merged_cell_ranges if merges else []:
                    for row in rows[first + 1 : last + 1]:  # a cell merged down its column is in each row
                        row[column : column + 1] = rows[first][column : column + 1]
                if header := _find_header(([_text(cell) for cell in row] for row in rows), required):
                    found[about.name] = (*header, rows)
    if not found:
        raise _no_header(required)
    if len(found) > 1:
        raise InputError(f"the sheets {', '.join(found)} all hold such a table; keep one")
    ((top, names, rows),) = found.values()
    table = pd.DataFrame(rows[top + 1 :], columns=range(len(names)), dtype=object)
    for i, name in enumerate(names):
        is_number = column_name(name) in numeric
        table[i] = table[i].infer_objects() if is_number else table[i].map(_text)
    return top, names, table


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell.isoformat() if isinstance(cell, date) else str(cell)
