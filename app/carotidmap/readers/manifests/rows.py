"""A manifest's rows, checked and gathered into scans."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

from carotidmap.core.composition import COMPONENTS
from carotidmap.core.errors import InputError, Problem
from carotidmap.core.manifest import Artery, Kind, Manifest, Point, ScanKey, ScanRecord, Source
from carotidmap.core.text import first_few
from carotidmap.readers import limits
from carotidmap.readers.files import fold, locate, words
from carotidmap.readers.manifests import slips
from carotidmap.readers.manifests.dates import read_dates
from carotidmap.readers.manifests.visits import order_visits, parse_visit
from carotidmap.readers.tables import as_number, column_name
from carotidmap.readers.vocabulary import SIDES, UNITS

GEOMETRY = ("file", "lumen", "wall", "outer", "inner")
PATHS = (*GEOMETRY, "image")
LABELS = ("lumen_label", "wall_label", "outer_label", "inner_label")
TISSUE_LABELS = tuple(f"{name}_label" for name in ("plaque", *COMPONENTS))
COLUMNS = (
    *("subject", "visit", "side", "repeat", "reader"),
    *(*GEOMETRY, *LABELS, *TISSUE_LABELS),
    *("units", "ica", "group", "date", "image", "image_scale", "bifurcation"),
)
VERBATIM = ("subject", "visit", "reader")  # in the other columns, NA and its like mean an empty cell
ABSENT = {"na", "n/a", "nan", "null", "-", "–", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
CHOICES = {
    "side": SIDES,
    "ica": {"larger": "larger", "smaller": "smaller"},
    "units": {unit: unit for unit in UNITS}
    | {
        prefix + metre: prefix[:1] + "m"
        for prefix in ("milli", "centi", "")
        for metre in ("metre", "metres", "meter", "meters")
    },
}

Row = dict[str, str]


def tidy(row: Mapping[str, str], folder: Path) -> Row:
    """Known columns under their own names, paths made absolute and empty cells left out."""
    tidied = {}
    for typed, cell in row.items():
        known = column_name(typed).replace("hemorrhage", "haemorrhage")
        name = known if known in COLUMNS else typed.strip()
        cell = cell.strip()
        if cell and (name in VERBATIM or fold(cell) not in ABSENT):
            tidied[name] = str(locate(cell, folder)) if name in PATHS else cell
    return tidied


def _point(cell: str) -> list[float] | None:
    """Three numbers, set apart by spaces, semicolons or commas, perhaps in brackets."""
    text = cell.strip("()[] ").replace("−", "-")
    for between in (r"\s*;\s*|,?\s+", r"\s*,\s*"):
        parts = re.split(between, text)
        values = [value for value in map(as_number, parts) if value is not None and math.isfinite(value)]
        if len(parts) == len(values) == 3:
            return values
    return None


class Checker:
    """Gathers every problem of the rows on the way to a manifest. A row's cells are never empty."""

    def __init__(self, rows: Mapping[int, Mapping[str, str]], folder: Path, by_file: bool = False) -> None:
        self.rows = {number: tidied for number, row in rows.items() if (tidied := tidy(row, folder))}
        self.by_file = by_file  # the rows were proposed, so a file's name says more than a row's number
        self.faults: dict[str, list[int]] = defaultdict(list)
        self.notices: list[str] = []

    def manifest(self, path: Path | str) -> Manifest:
        if not self.rows:
            raise InputError("the manifest is empty: it has no rows")
        kind = self._check_geometry()
        self._check_cells()
        self._unify("subject", fold)
        self._unify("visit", parse_visit)
        self._unify("group", fold)
        self._unify("image_scale", fold)
        self._check_identity(kind)
        scans: dict[ScanKey, list[int]] = defaultdict(list)
        people: dict[str, list[int]] = defaultdict(list)
        for number, row in self.rows.items():
            people[row.get("subject", "")].append(number)
            if "subject" in row and "visit" in row:
                scans[ScanKey(row["subject"], row.get("side", ""), row["visit"])].append(number)
        limits.SCANS.check(len(scans))
        groups = {subject: self._agreed("group", at) for subject, at in people.items() if subject}
        if any(groups.values()) and (without := sorted(s for s, group in groups.items() if not group)):
            self.notices.append(f"No group is given for {', '.join(without)}.")
        self._check_arms(groups, people)
        self._check_ica(scans)
        self.notices += slips.alike_subjects(list(groups))
        dates_are_sound = self._check_dates()
        dates = {key: self._agreed("date", at) for key, at in scans.items()}
        timeline = order_visits(dates)
        covariates = self._covariates(scans)
        records = tuple(
            ScanRecord(
                key,
                self._sources(at),
                order=timeline.order.get(key, 0),
                date=dates[key],
                group=groups[key.subject],
                image=self._agreed("image", at),
                ica=self._agreed("ica", at),
                covariates=covariates[key],
                image_scale=self._agreed("image_scale", at),
                bifurcation=self._bifurcation(at),
            )
            for key, at in scans.items()
        )
        self._check_intervals(records, scans)
        if problems := self._problems() + (timeline.problems if dates_are_sound else []):
            raise InputError(problems)
        return Manifest(kind, records, timeline.visits, str(path), (*self.notices, *timeline.notices))

    def _problems(self) -> list[Problem]:
        """One problem for each cause, with the rows that share it."""
        problems = []
        for cause, numbers in sorted(self.faults.items(), key=lambda item: min(item[1])):
            rows = [self.rows[number] for number in numbers]
            if self.by_file:
                places = [next(Path(row[name]).name for name in PATHS if name in row) for row in rows]
            else:
                places = [str(number) for number in numbers]
            where = first_few(places, 8)
            noun = "" if self.by_file else "rows " if len(places) > 1 else "row "
            subjects = {row.get("subject", "") for row in rows}
            problems.append(Problem(f"{noun}{where}: {cause}", subjects.pop() if len(subjects) == 1 else ""))
        return problems

    def _check_geometry(self) -> Kind:
        layers: list[int] = []
        carotids: list[int] = []
        for number, row in self.rows.items():
            named = {name.removesuffix("_label") for name in (*GEOMETRY, *LABELS) if name in row}
            if named & {"outer", "inner"}:
                layers.append(number)
            if named & {"lumen", "wall"}:
                carotids.append(number)
            given = set(GEOMETRY) & set(row)
            if not given:
                cause = "no geometry is given; fill in `file`, or `lumen` and `wall`, or `outer`"
            elif "file" in given and len(given) > 1:
                cause = "give either `file` or one file for each boundary, not both"
            elif given in ({"wall"}, {"inner"}):
                cause = "`wall` needs `lumen` too" if "wall" in given else "`inner` needs `outer` too"
            else:
                continue
            self.faults[cause].append(number)
        if layers and carotids:
            cause = "a study has either `lumen` and `wall` (carotid) or `outer` and `inner` (layer), not both"
            self.faults[cause] += layers if len(layers) < len(carotids) else carotids
        return "layer" if layers else "carotid"

    def _check_cells(self) -> None:
        for number, row in self.rows.items():
            for name, choices in CHOICES.items():
                if name in row:
                    meant = choices.get(" ".join(words(row[name].lower())))
                    if meant is None:
                        allowed = " or ".join(dict.fromkeys(choices.values()))
                        self.faults[f"`{name}` is “{row[name]}”, but must be {allowed}"].append(number)
                    row[name] = meant or row[name]

    def _check_dates(self) -> bool:
        dates, faults = read_dates({row["date"] for row in self.rows.values() if "date" in row})
        for number, row in self.rows.items():
            if (cell := row.pop("date", "")) in faults:
                self.faults[faults[cell]].append(number)
            elif cell:
                row["date"] = dates[cell]
        return not faults

    def _unify(self, name: str, meaning: Callable[[str], Hashable]) -> None:
        """Give cells that mean the same their commonest spelling."""
        counts = Counter(row[name] for row in self.rows.values() if name in row)
        usual: dict[Hashable, str] = {}
        for cell in sorted(counts, key=lambda cell: (counts[cell], cell), reverse=True):
            if usual.setdefault(meaning(cell), cell) != cell:
                self.notices.append(f"The {name} “{cell}” was taken to be “{usual[meaning(cell)]}”.")
        for row in self.rows.values():
            if name in row:
                row[name] = usual[meaning(row[name])]

    def _check_identity(self, kind: Kind) -> None:
        rows = self.rows.values()
        if not any("visit" in row for row in rows):
            for row in rows:
                row["visit"] = "baseline"
        arteries = {(row["subject"], row.get("side")) for row in rows if "subject" in row}
        needed = {"subject": "", "visit": ""}
        if kind == "carotid" and len(arteries) > 1:
            needed["side"] = "; with several arteries each needs its side, left or right"
        for number, row in self.rows.items():
            for name in needed.keys() - row.keys():
                self.faults[f"no `{name}` is given{needed[name]}"].append(number)

    def _check_arms(self, groups: dict[str, str], people: dict[str, list[int]]) -> None:
        for rare, usual in slips.near_misses(Counter(filter(None, groups.values()))):
            cause = (
                f"only this person is in the group “{rare}”, which looks like a slip for “{usual}”. "
                "Correct it or, if it is another arm, give it a name that is plainly different"
            )
            self.faults[cause] += next(people[subject] for subject, group in groups.items() if group == rare)

    def _check_ica(self, scans: dict[ScanKey, list[int]]) -> None:
        """Were the cells followed, the ICA of one visit would be compared with the ECA of another."""
        said: dict[Artery, dict[str, list[ScanKey]]] = defaultdict(lambda: defaultdict(list))
        for key, numbers in scans.items():
            cells = {self.rows[number].get("ica") for number in numbers} - {None}
            if len(cells) == 1:
                said[key.artery][str(cells.pop())].append(key)
        for visits in said.values():
            if "larger" in visits and "smaller" in visits:
                larger, smaller = visits["larger"][0], visits["smaller"][0]
                cause = (
                    f"`ica` is larger at {larger.visit} but smaller at {smaller.visit}, which would compare "
                    "two different vessels. Give it the same at each visit, or only where you are sure"
                )
                self.faults[cause] += scans[larger] + scans[smaller]

    def _check_intervals(self, records: Sequence[ScanRecord], scans: dict[ScanKey, list[int]]) -> None:
        found = slips.intervals(records)
        for (earlier, later), arteries in found.items():
            for artery, days in arteries.items():
                if (years := days / 365.25) > slips.LONGEST_FOLLOW_UP:
                    cause = f"the dates put {earlier} and {later} {years:.0f} years apart; check the years"
                    self.faults[cause] += scans[ScanKey(*artery, earlier)] + scans[ScanKey(*artery, later)]
        self.notices += slips.odd_intervals(found)

    def _agreed(self, name: str, numbers: list[int]) -> str:
        """The one value that some rows give in a column, if any does."""
        given = [number for number in numbers if name in self.rows[number]]
        values = sorted({self.rows[number][name] for number in given})
        if len(values) > 1:
            whose = "person" if name == "group" else "scan"
            self.faults[f"one {whose} has more than one `{name}`: {', '.join(values)}"] += given
        return values[0] if values else ""

    def _bifurcation(self, numbers: list[int]) -> Point | None:
        """The mean of the points that a scan's rows give, in mm: each reader may have placed their own."""
        points = []
        for number in numbers:
            row = self.rows[number]
            if cell := row.get("bifurcation"):
                if point := _point(cell):
                    points.append([value * UNITS.get(row.get("units", "mm"), 1.0) for value in point])
                else:
                    cause = (
                        f"`bifurcation` is “{cell}”, but must be three numbers, x y z, such as 12.5 -30 41"
                    )
                    self.faults[cause].append(number)
        if not points:
            return None
        x, y, z = (sum(values) / len(points) for values in zip(*points, strict=True))
        return x, y, z

    def _sources(self, numbers: list[int]) -> tuple[Source, ...]:
        repeats = defaultdict(list)
        for number in numbers:
            row = self.rows[number]
            repeats[fold(row.get("reader", "")), fold(row.get("repeat", ""))].append(number)
        for same in repeats.values():
            if len(same) > 1:
                cell = self.rows[same[0]]
                scan = ScanKey(cell["subject"], cell.get("side", ""), cell["visit"])
                cause = f"duplicate rows for {scan}; tell them apart by `visit`, `side`, `repeat` or `reader`"
                self.faults[cause] += same
        return tuple(
            Source(
                file=row.get("file", ""),
                outer=row.get("wall") or row.get("outer", ""),
                inner=row.get("lumen") or row.get("inner", ""),
                outer_label=row.get("wall_label") or row.get("outer_label", ""),
                inner_label=row.get("lumen_label") or row.get("inner_label", ""),
                units=row.get("units", "mm"),
                repeat=row.get("repeat", ""),
                reader=row.get("reader", ""),
                component_labels=tuple((n.removesuffix("_label"), row[n]) for n in TISSUE_LABELS if n in row),
            )
            for row in map(self.rows.__getitem__, numbers)
        )

    def _covariates(self, scans: dict[ScanKey, list[int]]) -> dict[ScanKey, dict[str, float | str]]:
        """A column is of numbers if all its cells are. A scan whose rows disagree has no value."""
        found: dict[ScanKey, dict[str, float | str]] = {key: {} for key in scans}
        for name in sorted({name for row in self.rows.values() for name in row} - set(COLUMNS)):
            numbers = {row[name]: as_number(row[name]) for row in self.rows.values() if name in row}
            numeric = None not in numbers.values()
            texts = sorted(cell for cell, number in numbers.items() if number is None)
            commas = sorted(cell for cell in numbers if "," in cell)
            if texts and 2 * len(texts) < len(numbers):
                self.notices.append(f"“{name}” is read as text, since “{texts[0]}” is not a number.")
            elif commas and numeric and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
                self.notices.append(f"In “{name}”, {commas[0]} is read as {numbers[commas[0]]}.")
            if not numeric:
                self._unify(name, fold)
            column: dict[ScanKey, float | str] = {}
            for key, at in scans.items():
                cells = {self.rows[number][name] for number in at if name in self.rows[number]}
                values = {numbers[cell] or 0.0 for cell in cells} if numeric else cells
                if len(values) == 1:
                    column[key] = values.pop()
                elif values:
                    self.notices.append(f"The rows of {key} differ in “{name}”, so it has no value there.")
            self.notices += slips.check_covariate(name, column)
            for key, value in column.items():
                found[key][name] = value
        return found
