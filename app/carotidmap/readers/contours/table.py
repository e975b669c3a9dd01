"""Contour tables: one row for each point, in order round its contour."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Ints, length
from carotidmap.core.errors import InputError
from carotidmap.core.text import counted
from carotidmap.core.tracing import Contours
from carotidmap.readers.contours.polygons import distinct_points, split_polygons
from carotidmap.readers.files import fold, words
from carotidmap.readers.parts import Part
from carotidmap.readers.tables import column_name, numbers, read_table
from carotidmap.readers.vocabulary import BRANCHES, only, role

AXES = ("x", "y", "z")


def read_contours(path: Path, wanted: str = "") -> list[Part]:
    """Each boundary of each repeat in a table, or only the `wanted` one ("outer" or "inner")."""
    table = read_table(path, AXES, numeric=AXES).rename(columns=column_name)
    if table.empty:
        raise InputError("the table is empty: it has a header but no points")
    if "boundary" not in table and not wanted:
        raise InputError("the table has no `boundary` column to say which points are lumen and which wall")
    points = _points(table)
    roles, role_of = _categories(table, "boundary", lambda cell: role(words(cell.lower())) or None, wanted)
    branches, branch_of = _categories(table, "branch", _branch)
    repeats, repeat_of = _categories(table, "repeat", _identifier)
    readers, reader_of = _categories(table, "reader", str.strip)
    ids, id_of = _categories(table, "contour", _identifier)
    for name, values, value_of in (("repeat", repeats, repeat_of), ("contour", ids, id_of)):
        if "" in values and len(values) > 1:
            row = table.index[np.argmax(value_of == values.index(""))]
            raise InputError(f"row {row} has no `{name}`, though other rows have; is the file truncated?")

    part_of = (reader_of * len(repeats) + repeat_of) * len(roles) + role_of
    run_of = (part_of * len(branches) + branch_of) * len(ids) + id_of
    order = np.argsort(run_of, kind="stable")
    points = points.take(order, axis=0)
    starts = np.concatenate([[0], np.flatnonzero(np.diff(run_of[order])) + 1, [len(order)]])
    starts = split_polygons(points, starts, identified=len(ids) > 1)
    _check_last_is_whole(points, starts, int(order.argmax()))

    kept = distinct_points(points, starts)
    sizes = np.add.reduceat(kept.astype(int), starts[:-1])
    rows = order[starts[:-1]]  # the first of each polygon
    parts = []
    for part in np.unique(part_of[rows]):
        mine = part_of[rows] == part
        whole, row = mine & (sizes >= 3), rows[mine][0]
        if not whole.any():
            raise InputError(
                f"no contour of the boundary that begins at row {table.index[row]} has three points"
            )
        contours = Contours(
            points.compress(kept & np.repeat(whole, np.diff(starts)), axis=0),
            np.concatenate([[0], np.cumsum(sizes[whole])]),
            tuple(branches[i] for i in branch_of[rows[whole]]) if any(branches) else (),
        )
        short = int((mine & ~whole).sum())
        repairs = (f"left out {counted(short, 'contour')} of fewer than three points",) if short else ()
        names = repeats[repeat_of[row]], readers[reader_of[row]]
        parts.append(Part(roles[role_of[row]], contours, "", repairs, *names))
    if wanted and wanted not in roles:
        raise InputError(f"its `boundary` column has no {'wall' if wanted == 'outer' else 'lumen'} points")
    return [part for part in parts if wanted in ("", part.role)]


def _points(table: pd.DataFrame) -> Floats:
    points = np.column_stack([numbers(table[axis]) for axis in AXES])
    if not np.isfinite(points).all():
        rows, axes = np.nonzero(~np.isfinite(points))
        cell = table[AXES[axes[0]]].iloc[rows[0]]
        what = "missing" if pd.isna(cell) or not str(cell).strip() else f"“{cell}”, not a finite number"
        more = f" (and {counted(len(set(rows)) - 1, 'more row')})" if rows[0] != rows[-1] else ""
        hint = "; the file seems truncated" if rows[0] == len(table) - 1 else ""
        raise InputError(f"row {table.index[rows[0]]}: {AXES[axes[0]]} is {what}{more}{hint}")
    return points


def _categories(
    table: pd.DataFrame, name: str, meaning: Callable[[str], str | None], default: str = ""
) -> tuple[list[str], Ints]:
    """The meanings found in a column, and which each row has. A cell that means None is refused."""
    if name not in table:
        return [default], np.zeros(len(table), int)
    codes, found = pd.factorize(table[name].to_numpy())
    codes, cells = codes + 1, ["", *found]  # the first is for rows that end early
    meanings = {int(code): meaning(cells[code]) for code in np.flatnonzero(np.bincount(codes))}
    for code, meant in meanings.items():
        if meant is None:
            row = table.index[np.argmax(codes == code)]
            allowed = "lumen or wall" if name == "boundary" else "cca, ica or eca"
            hint = "; the file seems truncated" if row == table.index[-1] else ""
            raise InputError(f"row {row}: `{name}` is “{cells[code]}”, but must be {allowed}{hint}")
    places = {meant: i for i, meant in enumerate(dict.fromkeys(meanings.values()))}
    lookup = np.zeros(len(cells), int)
    lookup[list(meanings)] = [places[meant] for meant in meanings.values()]
    return [meant or "" for meant in places], lookup[codes]


def _branch(cell: str) -> str | None:
    return "" if fold(cell) in ("", "na", "n/a", "nan") else only(BRANCHES, words(cell.lower())) or None


def _identifier(cell: str) -> str:
    return cell.strip().removesuffix(".0").removesuffix(",0")


def _check_last_is_whole(points: Floats, starts: Ints, last: int) -> None:
    """A file cut off between rows ends in a contour that is far from closed, unlike the others."""
    steps = np.append(length(np.diff(points, axis=0)), 0)
    steps[starts[1:] - 1] = 0
    gaps = length(points[starts[1:] - 1] - points[starts[:-1]])
    is_open = gaps > 4 * np.maximum.reduceat(steps, starts[:-1])
    if is_open[np.searchsorted(starts, last, "right") - 1] and is_open.sum() == 1:
        raise InputError("the file seems truncated: its last contour stops part of the way round")
