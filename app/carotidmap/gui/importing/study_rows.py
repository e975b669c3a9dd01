"""The rows of a study that is open. Its manifest may have changed since it was read, or be gone."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import SIMULATED, Manifest, ScanRecord, Source
from carotidmap.core.text import counted
from carotidmap.readers.files import fold
from carotidmap.readers.manifests.files import manifest_from_rows, read_rows
from carotidmap.readers.manifests.rows import Checker, Row
from carotidmap.readers.manifests.visits import parse_visit
from carotidmap.readers.vocabulary import SIDES, UNITS

REWRITABLE = (".csv", ".tsv", ".txt", ".xlsx")
NO_FILE = Path(Path.home().anchor, "simulated")
"""The folder in which the table lists the scans of a demo, which have no files."""


@dataclass(frozen=True)
class StudyRows:
    rows: list[Row]
    file: Path | None = None  # the manifest, if it can be replaced by these rows with nothing lost
    note: str = ""  # how the manifest differs from what was analysed
    simulated: bool = False  # some scans have no files


def _has_files(record: ScanRecord) -> bool:
    return any(source.file or source.outer or source.inner for source in record.sources)


def _row(manifest: Manifest, record: ScanRecord, source: Source) -> Row:
    inner, outer = ("lumen", "wall") if manifest.kind == "carotid" else ("inner", "outer")
    cells = asdict(source)
    cells[inner], cells[outer] = cells.pop("inner"), cells.pop("outer")
    cells |= {f"{name}_label": cell for name, cell in cells.pop("component_labels")}
    if not _has_files(record):
        cells["file" if manifest.kind == "carotid" else outer] = str(
            NO_FILE / " ".join(filter(None, record.key))
        )
    if record.bifurcation:
        cells["bifurcation"] = " ".join(f"{value / UNITS[source.units]:.15g}" for value in record.bifurcation)
    if source.units == "mm":
        del cells["units"]
    covariates = {
        name: value if isinstance(value, str) else f"{value:.15g}"
        for name, value in record.covariates.items()
    }
    of_scan = {name: getattr(record, name) for name in ("date", "group", "image", "image_scale", "ica")}
    if not _has_files(record):
        del of_scan["image"]  # it is rendered, and is no file either
    return covariates | record.key._asdict() | of_scan | cells


def manifest_rows(manifest: Manifest) -> list[Row]:
    """The rows as the study remembers them."""
    return [
        _row(manifest, record, source)
        for record in manifest.records
        for source in record.sources or [Source()]
    ]


def _scan(row: Row) -> tuple[object, ...]:
    side = fold(row.get("side", ""))
    return fold(row.get("subject", "")), SIDES.get(side, side), parse_visit(row.get("visit") or "baseline")


def rows_of(manifest: Manifest) -> StudyRows:
    """The manifest's rows as they are on disk now, then those of any scan that only the study still has."""
    path, remembered = Path(manifest.path), manifest_rows(manifest)
    if not path.is_file():
        return StudyRows(remembered, simulated=not all(map(_has_files, manifest.records)))
    try:
        rows = read_rows(path)
    except InputError as error:
        cause = error.problems[0].cause
        return StudyRows(
            remembered, note=f"{path.name} cannot be read now ({cause}), so it is left as it is."
        )
    checker, same = Checker(dict(enumerate(rows)), path.parent), False
    with suppress(InputError):  # the table lists the problems
        same = checker.manifest(path).records == manifest.records
        rows = list(checker.rows.values())  # with sides, units and dates in their usual spelling
    on_disk, in_study = set(map(_scan, rows)), set(map(_scan, remembered))
    notes = [] if same else [f"{path.name} has changed since this study was read; the table has its changes."]
    if new := len(on_disk - in_study):
        notes.append(f"It has {counted(new, 'more scan')}.")
    if gone := len(in_study - on_disk):
        notes.append(f"It lacks {counted(gone, 'scan')} of the study, listed last.")
    rows += [row for row in remembered if _scan(row) not in on_disk]
    return StudyRows(rows, path if path.suffix.lower() in REWRITABLE else None, " ".join(notes))


def manifest_of(rows: list[Row], earlier: Manifest | None) -> Manifest:
    """The table as a manifest. A simulated study stays called so, and a demo's scans stay without files."""
    manifest = manifest_from_rows(rows, Path.cwd())
    if earlier is None or SIMULATED not in earlier.notices:
        return manifest
    fileless = {_scan(record.key._asdict()): record for record in earlier.records if not _has_files(record)}
    records = [
        replace(record, key=old.key, sources=old.sources, image=old.image)
        if (old := fileless.get(_scan(record.key._asdict())))
        else record
        for record in manifest.records
    ]
    visits = earlier.visits if earlier.visits == ("",) else manifest.visits  # a row cannot say ""
    return replace(manifest, records=tuple(records), visits=visits, notices=(SIMULATED, *manifest.notices))
