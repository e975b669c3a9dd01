"""A study at each stage: read, then mapped. All are immutable; a change makes a new one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from carotidmap import __version__
from carotidmap.core.arrays import Floats
from carotidmap.core.correspondence import Correspondence, Registration
from carotidmap.core.errors import Problem
from carotidmap.core.manifest import Artery, Manifest, ScanKey, ScanRecord
from carotidmap.core.measures import THICKNESS, Measure
from carotidmap.core.scan import Scan
from carotidmap.core.surface import MappedSurface, Maps, seamless_mean
from carotidmap.core.template import Template
from carotidmap.study.copies import Fingerprint, half_twins, twins
from carotidmap.study.decisions import ANATOMICAL, Correction, in_force, is_blind
from carotidmap.study.kinds import StudyKind, kind_named
from carotidmap.study.settings import Settings


@dataclass(frozen=True, eq=False)
class Study:
    """A manifest with its geometry read and its anatomy found."""

    manifest: Manifest
    scans: dict[ScanKey, Scan]  # as found, before corrections
    skipped: dict[ScanKey, tuple[Problem, ...]] = field(default_factory=dict)  # could not be read
    corrections: tuple[Correction, ...] = ()  # the review's whole log, oldest first
    stamps: dict[ScanKey, str] = field(default_factory=dict)  # changes when a scan's files or row do
    seconds: float = 0.0
    fingerprints: dict[ScanKey, tuple[Fingerprint, ...]] = field(default_factory=dict)  # of its tracings

    @cached_property
    def kind(self) -> StudyKind:
        return kind_named(self.manifest.kind).suited_to([self.scans[key] for key in self.keys])

    @cached_property
    def records(self) -> dict[ScanKey, ScanRecord]:
        return {record.key: record for record in self.manifest.records}

    @cached_property
    def in_force(self) -> tuple[Correction, ...]:
        """The `corrections` that have not been withdrawn."""
        return in_force(self.corrections)

    @cached_property
    def anatomical_corrections(self) -> dict[Artery, list[Correction]]:
        """Those in force that an artery's maps depend on."""
        found: dict[Artery, list[Correction]] = {}
        for correction in self.in_force:
            if correction.action in ANATOMICAL:
                found.setdefault(correction.key.artery, []).append(correction)
        return found

    @property
    def blind(self) -> bool:
        """Whether arms and change are hidden."""
        return is_blind(self.corrections)

    @cached_property
    def reviewed(self) -> frozenset[ScanKey]:
        """The scans that a reviewer has passed, unless their files have changed since."""
        return frozenset(c.key for c in self.in_force if c.action == "reviewed" and self._saw(c, [c.key]))

    @cached_property
    def accepted(self) -> frozenset[Artery]:
        """The arteries whose visits a reviewer has vouched for, unless one was changed or added since."""
        return frozenset(
            c.key.artery
            for c in self.in_force
            if c.action == "accept"
            and self._saw(c, [self.keys[i] for i in self.arteries.get(c.key.artery, ())])
        )

    def _saw(self, correction: Correction, keys: list[ScanKey]) -> bool:
        return not correction.seen or all(self.stamps.get(key) in correction.seen for key in keys)

    @cached_property
    def waived(self) -> dict[ScanKey, str]:
        """The scans that a reviewer excluded, and why."""
        return {c.key: f"excluded in review: {c.reason}" for c in self.in_force if c.action == "exclude"}

    @cached_property
    def unread(self) -> dict[ScanKey, tuple[Problem, ...]]:
        """The scans that could not be read or are copies, less those that a reviewer excluded."""
        found = {key: problems for key, problems in self.skipped.items() if key not in self.waived}
        marks = {key: some for key, some in self.fingerprints.items() if key not in self.waived}
        for key, other in twins(marks).items():
            cause = (
                f"{key} has the same tracing as {other}. Name the right file, or exclude the copy in Review"
            )
            files = (name for s in self.records[key].sources for name in (s.file, s.outer, s.inner))
            found[key] = (Problem(cause, key.subject, next(filter(None, files), "")),)
        return found

    @cached_property
    def excluded(self) -> dict[ScanKey, str]:
        """Every scan that is left out of the analysis, and why."""
        failed = {key: "; ".join(p.cause for p in problems) for key, problems in self.unread.items()}
        return failed | self.waived

    @cached_property
    def keys(self) -> tuple[ScanKey, ...]:
        """The scans to analyse, sorted by identifier."""
        return tuple(sorted(key for key in self.scans if key not in self.excluded))

    @cached_property
    def arteries(self) -> dict[Artery, tuple[int, ...]]:
        """For each artery, the places of its scans in `keys`, earliest visit first."""
        found: dict[Artery, list[int]] = {}
        for i, key in enumerate(self.keys):
            found.setdefault(key.artery, []).append(i)
        return {
            a: tuple(sorted(at, key=lambda i: self.records[self.keys[i]].order)) for a, at in found.items()
        }

    def with_corrections(self, corrections: tuple[Correction, ...]) -> "Study":
        return replace(self, corrections=corrections)

    def logged(self, *entries: Correction) -> "Study":
        """With more entries in the review's log."""
        return self.with_corrections((*self.corrections, *entries))


@dataclass(frozen=True, eq=False)
class Layout:
    """A study's scans on one template, before any warp. Sequences follow `Study.keys`."""

    template: Template
    scans: tuple[Scan, ...]  # with corrections applied and the visits' branches in agreement
    surfaces: tuple[MappedSurface, ...]
    thickness: str  # the definition used
    eigenvalue_cut: float  # λcut of the description length
    registrations: dict[Artery, Registration] = field(default_factory=dict)
    flags: dict[ScanKey, tuple[str, ...]] = field(default_factory=dict)  # doubts about a scan, in a few words
    unconfirmed: tuple[Artery, ...] = ()  # ICA in doubt: kept out of group results until confirmed
    notices: tuple[str, ...] = ()
    stamps: dict[Artery, str] = field(default_factory=dict)  # all that an artery's surfaces depend on
    keys: tuple[ScanKey, ...] = ()
    frozen: bool = False  # scans were added to it, so it is not what a fresh analysis would give
    computed_by: str = __version__


@dataclass(frozen=True, eq=False)
class MappedStudy:
    """A study with its landmarks placed. The first axis of every array follows `study.keys`."""

    study: Study
    settings: Settings  # with the choices left open filled in (`rescan_sd` and `master` may stay None)
    layout: Layout
    correspondence: Correspondence
    maps: Maps
    seconds: dict[str, float]  # "load", "map", "optimize", and "statistics" once they have run

    @property
    def kind(self) -> StudyKind:
        return self.study.kind

    @property
    def outdated(self) -> bool:
        """Whether another version made the maps. None of them is reused when the study is analysed again."""
        return self.layout.computed_by != __version__

    @property
    def measures(self) -> tuple[Measure, ...]:
        """What each of `maps.values` is."""
        return tuple(map(self.kind.measure, self.maps.values))

    @property
    def measure(self) -> Measure:
        """The one that statistics are run on; thickness, all unknown, in a study of shape alone."""
        return self.kind.measure(self.settings.measure or THICKNESS.name)

    @cached_property
    def mean_shape(self) -> Floats:
        """(N, 3) mm: the surface that group maps are drawn on."""
        return seamless_mean(self.template, self.maps)

    @property
    def template(self) -> Template:
        return self.layout.template

    @property
    def keys(self) -> tuple[ScanKey, ...]:
        return self.study.keys

    @property
    def notices(self) -> tuple[str, ...]:
        """All that a reader of the results should know: repairs, exclusions and doubts."""
        study, layout = self.study, self.layout
        found = [*study.manifest.notices, *layout.notices]
        if self.outdated:
            found.insert(0, f"These maps were computed by CarotidMap {layout.computed_by}.")
        found += [f"{key} was left out: {why}" for key, why in study.excluded.items()]
        found += [
            f"{key}: one of its boundaries is the same as in {other}, point for point."
            for key, other in half_twins({key: study.fingerprints.get(key, ()) for key in self.keys}).items()
        ]
        found += [
            f"{artery}: poor registration: {r.doubt}."
            for artery, r in layout.registrations.items()
            if r.doubt
        ]
        found += [f"{key}: {'; '.join(flags)}." for key, flags in layout.flags.items()]
        found += [
            f"{key}: {notice}"
            for key, scan in zip(self.keys, layout.scans, strict=True)
            for notice in scan.notices
        ]
        return tuple(found)

    @property
    def notices_of_read(self) -> tuple[str, ...]:
        """The `notices`, for showing beside the problems of `Study.unread`, which they would repeat."""
        told = tuple(f"{key} was left out" for key in self.study.unread)
        return tuple(notice for notice in self.notices if not notice.startswith(told))
