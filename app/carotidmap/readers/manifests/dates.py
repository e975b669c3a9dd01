"""A column of dates, however they are spelled. An ambiguous one is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil import parser

ORDERS = ("dmy", "mdy", "ymd")
TIME = r"[T ,]+\d{1,2}:\d\d.*$"


def read_dates(cells: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each cell in ISO 8601, and what is wrong with those that cannot be read.

    One cell such as 25/03/2021 settles the order of day and month for the whole column.
    """
    readings = {cell: _readings(re.sub(TIME, "", cell)) for cell in cells}
    orders = set(ORDERS).intersection(*(found for found in readings.values() if found))
    dates, faults = {}, {}
    for cell, found in readings.items():
        days = sorted({found[order].isoformat() for order in orders & set(found)})
        if len(days) == 1:
            dates[cell] = days[0]
        elif days:
            faults[cell] = f"the date {cell} is ambiguous: write it as {' or '.join(days)}"
        elif not found:
            faults[cell] = f"“{cell}” is not a date; write it as YYYY-MM-DD"
        elif len(found) < len(ORDERS):
            faults[cell] = f"the dates mix day-first and month-first order; write {cell} as YYYY-MM-DD"
        else:
            dates[cell] = found["ymd"].isoformat()
    return dates, faults


def _readings(text: str) -> dict[str, date]:
    """The day that the text means under each order of day, month and year in which it is valid."""
    short = re.fullmatch(r"(\d\d?) ?([-/. ]) ?(\d\d?) ?\2 ?(\d\d|\d{4})\.?", text)
    if not short:
        day = _unambiguous(text)
        return dict.fromkeys(ORDERS, day) if day else {}
    first, mark, second, last = short.groups()
    year = "%Y" if len(last) == 4 else "%y"
    patterns = {"dmy": f"%d %m {year}", "mdy": f"%m %d {year}"}
    if mark == "-" and len(last) == 2:
        patterns["ymd"] = "%y %m %d"
    found = {}
    for order, pattern in patterns.items():
        with suppress(ValueError):
            found[order] = datetime.strptime(f"{first} {second} {last}", pattern).date()
    if mark == "." and "dmy" in found:  # dates with full stops put the day first
        return dict.fromkeys(ORDERS, found["dmy"])
    return found


def _unambiguous(text: str) -> date | None:
    """A date that starts with its year, names its month, or is a spreadsheet's day number."""
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        return date(1899, 12, 30) + timedelta(int(text[:5]))
    if re.match(r"(19|20)\d\d(\D|\d{4}$)", text) or re.search(r"[A-Za-z]{3}", text):
        with suppress(ValueError, OverflowError):
            one, other = (parser.parse(text, default=datetime(n, n, n)) for n in (1, 3))
            return one.date() if one == other else None  # else a part came from the default
    return None
