"""Errors that a user can act on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Problem:
    """One thing wrong with the input: why, and for whom and in which file where that is known."""

    cause: str
    subject: str = ""
    file: str = ""

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.subject and f"subject {self.subject}", self.file]))
        return f"{where}: {self.cause}" if where else self.cause


class InputError(ValueError):
    """Bad input. The message has one line for each of its problems and needs no traceback."""

    def __init__(self, problems: str | Iterable[Problem], subject: str = "", file: object = "") -> None:
        found = [Problem(problems)] if isinstance(problems, str) else problems
        self.problems = tuple(
            replace(p, subject=p.subject or subject, file=p.file or str(file)) for p in found
        )
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Cancelled(Exception):
    """Raised by a monitor to abandon the work that reports to it."""
