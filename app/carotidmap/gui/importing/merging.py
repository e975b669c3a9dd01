"""Merging a randomisation list or a clinical sheet into the study table, by subject."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.text import natural
from carotidmap.gui.importing.entries import COVARIATE, Entry
from carotidmap.readers.files import ENDINGS, ending, fold, reading, words
from carotidmap.readers.manifests.rows import ABSENT, COLUMNS, Row
from carotidmap.readers.manifests.visits import parse_visit
from carotidmap.readers.tables import column_name, read_table
from carotidmap.readers.vocabulary import SIDES

PEOPLE = ("subject", "patient", "participant")
SUBJECT_HEADINGS = (
    *(f"{who}{gap}{what}" for what in ("id", "code", "number", "no") for who in PEOPLE for gap in ("_", "")),
    *PEOPLE,
    *("id", "study_id", "record_id", "usubjid", "subjid", "code"),
)
"""Headings that mark a sheet's header row, the surest first."""
ARM_HEADINGS = ("arm", "group", "treatment", "allocation", "trt", "treatment_arm", "treatment_group")
VISIT_HEADINGS = ("visit", "timepoint", "time_point")
IDENTIFYING = {"name", "surname", "forename", "initials", "birth", "dob", "mrn", "address", "phone", "email"}
"""Words that mark a column which would identify a person. It is left out unless the user takes it."""
KEYS = ("subject", "visit", "side")

Uses = Mapping[str, str]
"""For each heading of a sheet: one of `KEYS`, "group", "date", "covariate", or "" to leave it out."""


def read_sheet(path: Path, entries: list[Entry]) -> list[Row]:
    """The rows of a CSV, TSV or workbook, under their headings as typed.

    A title can pass for a header, so the first reading that finds some of the study's subjects is taken.
    """
    subjects = _subjects(entries)
    readings: list[list[Row]] = []
    with reading(path):
        if ending(path) not in ENDINGS["table"]:
            raise InputError("this is not a table; save it as CSV, TSV or xlsx")
        for heading in (*SUBJECT_HEADINGS, ""):
            try:
                table = read_table(path, [heading] if heading else [])
            except InputError:
                if not heading and not readings:
                    raise
                continue
            rows = [
                {name: cell.strip() if isinstance(cell, str) else "" for name, cell in row.items()}
                for row in table.to_dict("records")
            ]
            if rows and len(rows[0]) > 1:
                if any(match_subjects((row[name] for row in rows), subjects) for name in rows[0]):
                    return rows
                readings.append(rows)
        if not readings:
            raise InputError("it needs a header row, a column of subjects and at least one other column")
    return readings[0]


def _loosely(code: str) -> tuple[str, ...]:
    """The same for ACT-007, act 7 and ACT007, which a spreadsheet or a typist turns one into another."""
    return tuple(word.lstrip("0") for word in words(fold(code)))


def match_subjects(codes: Iterable[str], subjects: Iterable[str]) -> dict[str, str]:
    """The subject that each code means. Another spelling counts only if no other code or subject has it."""
    exact = {fold(subject): subject for subject in subjects}
    codes = set(filter(None, codes))
    alike: dict[tuple[str, ...], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for side, names in enumerate((map(fold, codes), exact)):
        for name in names:
            alike[_loosely(name)][side].add(name)
    found = {}
    for code in codes:
        in_sheet, in_study = alike[_loosely(code)]
        if fold(code) in exact:
            found[code] = exact[fold(code)]
        elif len(in_sheet) == len(in_study) == 1:
            found[code] = exact[min(in_study)]
    return found


def _subjects(entries: Iterable[Entry]) -> set[str]:
    return set({fold(e["subject"]): e["subject"] for e in entries if e.get("subject")}.values())


def propose_uses(sheet: list[Row], entries: list[Entry]) -> dict[str, str]:
    """The subject's column is the one that matches most; the rest go by their headings."""
    headings, subjects = {heading: column_name(heading) for heading in sheet[0]}, _subjects(entries)

    def fit(heading: str) -> tuple[bool, int]:
        matched = len(match_subjects((row[heading] for row in sheet), subjects))
        return matched > 0 and headings[heading] in SUBJECT_HEADINGS, matched

    uses = {h: "" if IDENTIFYING & set(words(h)) else "covariate" for h in headings}
    uses[max(headings, key=fit)] = "subject"
    for use, names in (("visit", VISIT_HEADINGS), ("side", ("side",)), ("group", ARM_HEADINGS)):
        free = {name: heading for heading, name in headings.items() if uses[heading] == "covariate"}
        if known := next((name for name in names if name in free), None):
            uses[free[known]] = use
    for heading, name in headings.items():
        if uses[heading] == "covariate" and "date" in name.split("_"):
            uses[heading] = "date" if name in ("date", "scan_date") and "visit" in uses.values() else ""
    return uses


@dataclass
class Merge:
    """What merging a sheet would write, and all that did not match."""

    cells: list[tuple[Entry, str, str]] = field(default_factory=list)  # an entry, a column and its value
    matched: set[str] = field(default_factory=set)
    respelt: dict[str, str] = field(default_factory=dict)  # a code in the sheet, and the subject it means
    only_in_study: list[str] = field(default_factory=list)
    only_in_sheet: list[str] = field(default_factory=list)
    no_such_scan: list[str] = field(default_factory=list)  # the subject is known, but not the visit or side
    contradictions: list[str] = field(default_factory=list)  # the sheet gives two values; neither is taken
    replaced: list[str] = field(default_factory=list)

    def apply(self) -> None:
        for entry, name, value in self.cells:
            entry[name] = value


def covariate_column(heading: str, entries: Iterable[Entry]) -> str:
    """The name under which entries hold a covariate: an existing one's, and never one of the manifest's."""
    name = f"{heading.strip()} (clinical)" if column_name(heading) in COLUMNS else heading.strip()
    known = {column_name(n.removeprefix(COVARIATE)): n for e in entries for n in e if n.startswith(COVARIATE)}
    return known.get(column_name(name), COVARIATE + name)


def plan_merge(sheet: list[Row], uses: Uses, entries: list[Entry]) -> Merge:
    """An empty cell of the sheet changes nothing. An arm holds for all of a person's scans."""
    key = {use: heading for heading, use in uses.items() if use in KEYS}
    columns = {
        heading: covariate_column(heading, entries) if use == "covariate" else use
        for heading, use in uses.items()
        if use and use not in KEYS
    }
    people: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.get("boundary") != "image":
            people[fold(entry.get("subject", ""))].append(entry)
    codes, subjects = {row[key["subject"]] for row in sheet} - {""}, _subjects(entries)
    meant = match_subjects(codes, subjects)
    merge = Merge(
        matched=set(meant.values()),
        respelt={code: subject for code, subject in sorted(meant.items()) if fold(code) != fold(subject)},
        only_in_study=sorted(subjects - set(meant.values()), key=natural),
        only_in_sheet=sorted(codes - set(meant), key=natural),
    )
    given: dict[tuple[str, str], dict[int, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for row in sheet:
        if subject := meant.get(row[key["subject"]]):
            own = people[fold(subject)]
            visit, side = (row[key[part]] if part in key else "" for part in ("visit", "side"))
            here = {at for at, entry in enumerate(own) if _is_of(entry, visit, side)}
            if not here:
                merge.no_such_scan.append(re.sub(" +", " ", f"{subject} {side} {visit}").strip())
            for heading, name in columns.items():
                if (value := row[heading]) and fold(value) not in ABSENT:
                    for at in range(len(own)) if name == "group" else here:
                        given[subject, name][at][fold(value)] = value
    for (subject, name), values in given.items():
        _settle(
            merge, subject, name, [(people[fold(subject)][at], [*v.values()]) for at, v in values.items()]
        )
    return merge


def _is_of(entry: Entry, visit: str, side: str) -> bool:
    same_visit = not visit or parse_visit(visit) == parse_visit(entry.get("visit", ""))
    return same_visit and (not side or SIDES.get(fold(side)) == entry.get("side"))


def _settle(merge: Merge, subject: str, name: str, values: list[tuple[Entry, list[str]]]) -> None:
    """Take one column of one person, where the sheet gives one value for it."""
    what = f"{subject}, {'arm' if name == 'group' else name.removeprefix(COVARIATE)}"
    contradictions, replaced = [], []
    for entry, offered in values:
        if len(offered) > 1:
            contradictions.append(f"{what} ({' or '.join(offered)})")
            continue
        merge.cells.append((entry, name, offered[0]))
        if entry.get(name) and fold(entry[name]) != fold(offered[0]):
            replaced.append(f"{what} ({entry[name]} becomes {offered[0]})")
    merge.contradictions += dict.fromkeys(contradictions)
    merge.replaced += dict.fromkeys(replaced)
