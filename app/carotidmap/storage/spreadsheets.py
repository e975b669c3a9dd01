"""Tidy tables as CSV and xlsx. A cell of text is never taken for a formula, a link or a number."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from carotidmap.core.files import replacing
from carotidmap.core.text import inert
from carotidmap.storage.filenames import unique_names


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """UTF-8. Text that a spreadsheet would evaluate gets an apostrophe in front; unknown is empty."""
    safe = table.assign(**{str(n): c.map(_inert) for n, c in table.items() if c.dtype.kind == "O"})
    text = safe.rename(columns=_inert).to_csv(index=False, float_format="%.9g", lineterminator="\n")
    with replacing(path) as draft:  # Excel needs the mark to read accents; scripts are better off without
        draft.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _inert(cell: object) -> object:
    return inert(cell) if isinstance(cell, str) else cell


def write_xlsx(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """One sheet for each table."""
    import xlsxwriter

    with (
        replacing(path) as draft,
        draft.open("wb") as stream,
        xlsxwriter.Workbook(stream, {"in_memory": True}) as book,
    ):
        bold = book.add_format({"bold": True})
        for title, table in zip(unique_names(n[:28] for n in tables).values(), tables.values(), strict=True):
            sheet = book.add_worksheet(title)
            for column, (name, cells) in enumerate(table.items()):
                sheet.write_string(0, column, str(name), bold)
                for row, cell in enumerate(cells.tolist(), 1):
                    if isinstance(cell, str):
                        sheet.write_string(row, column, cell)
                    elif cell is not None and math.isfinite(cell):
                        sheet.write(row, column, cell)
            sheet.freeze_panes(1, 0)
            sheet.autofit()
