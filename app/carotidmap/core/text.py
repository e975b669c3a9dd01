"""Words and numbers as people read them."""

import re
from collections.abc import Sequence


def sentence(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def natural(text: str) -> str:
    """A sort key that puts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), text) + "\0" + text


def counted(number: int, one: str, many: str = "") -> str:
    """Such as "1 face" and "2 faces"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def first_few(items: Sequence[object], most: int) -> str:
    """Such as "a, b and 3 more"."""
    named = ", ".join(map(str, items[:most]))
    return f"{named} and {len(items) - most:,} more" if len(items) > most else named


def true_minus(text: str) -> str:
    """Numbers as they are typeset."""
    return text.replace("-", "−")


def inert(cell: str) -> str:
    """Text that a spreadsheet would evaluate gets an apostrophe in front."""
    return f"'{cell}" if re.match(r"\s*[=+\-@]", cell) else cell


def printed_difference(first: float, last: float, digits: int) -> float:
    """Of two numbers as they are printed, so that a reader's own subtraction agrees."""
    return round(round(last, digits) - round(first, digits), digits)
