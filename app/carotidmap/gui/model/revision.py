"""From the study table to a mapped study. All run in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from carotidmap.core.manifest import Manifest
from carotidmap.core.monitor import Monitor
from carotidmap.gui.model.render_cache import prepare
from carotidmap.study.corrections import check_corrections
from carotidmap.study.decisions import Correction
from carotidmap.study.loading import read_study, same_geometry, with_rows
from carotidmap.study.mapping import extend, map_study
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.settings import Settings


class Difference(Enum):
    NO_GEOMETRY = auto()  # at most arms, dates, covariates and images
    SCANS_ADDED = auto()
    SCANS_CHANGED = auto()  # or removed


@dataclass(frozen=True, eq=False)
class Basis:
    """The open study, as it was when its table was applied."""

    study: Study
    mapped: MappedStudy
    settings: Settings
    stale: bool  # `mapped` lacks something of `study` or `settings`


def compare(mapped: MappedStudy, manifest: Manifest) -> Difference:
    old, new = mapped.study.records, {record.key: record for record in manifest.records}
    if not all(key in new and same_geometry(old[key], new[key]) for key in mapped.keys):
        return Difference.SCANS_CHANGED
    if all(key in old and same_geometry(old[key], record) for key, record in new.items()):
        return Difference.NO_GEOMETRY
    return Difference.SCANS_ADDED


def first(manifest: Manifest, entries: Sequence[Correction], monitor: Monitor) -> MappedStudy:
    """A new study, with some `entries` added to its log."""
    study = read_study(manifest, skip_bad=True, monitor=monitor).logged(*entries)
    mapped = map_study(study, monitor=monitor)
    prepare(mapped, None)
    return mapped


def revise(
    basis: Basis, manifest: Manifest, entries: Sequence[Correction], frozen: bool, monitor: Monitor
) -> MappedStudy:
    """The study under another table. With `frozen`, or if no scan has changed, every map stays as it is."""
    old, study = basis.mapped, with_rows(basis.study, manifest, monitor).logged(*entries)
    same_scans = study.keys == old.keys and all(study.scans[key] is old.study.scans[key] for key in old.keys)
    same_decisions = study.anatomical_corrections == old.study.anatomical_corrections
    if not basis.stale and same_scans and same_decisions and study.arteries == old.study.arteries:
        check_corrections(study)
        return MappedStudy(study, old.settings, old.layout, old.correspondence, old.maps, old.seconds)
    if frozen:
        mapped = extend(old, study, monitor)
    else:
        mapped = map_study(study, basis.settings, previous=old, monitor=monitor)
    prepare(mapped, None)
    return mapped
