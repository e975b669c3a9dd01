"""How far the analysis of the open study has come, and what it has given."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.findings.analysis import Analysis
    from carotidmap.study.model import MappedStudy


class Phase(Enum):
    """How far the analysis has come. Whether it is still going on is told by `Session.job`."""

    CLOSED = auto()  # there is no study
    FIRST_LOOK = auto()  # only one artery is mapped so far
    OUT_OF_DATE = auto()  # the maps do not reflect the latest corrections, table or settings
    OPTIMISING = auto()
    PROVISIONAL = auto()  # the maps have no statistics yet
    CONCLUDED = auto()


@dataclass(frozen=True, eq=False)
class Results:
    """The last stage to finish, and the other maps of it that may be on show."""

    mapped: MappedStudy
    asked: Settings  # as the user gave them; `mapped.settings` has the open choices filled in
    analysis: Analysis | None = None  # `mapped`, while its statistics describe the newest maps
    live: MappedStudy | None = None  # where the optimiser is now
    before: Analysis | None = None  # by arc length alone, once that has been asked for
