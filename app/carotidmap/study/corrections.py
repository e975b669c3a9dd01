"""A study's corrections: each is applied, or the analysis stops and names it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery, ScanKey
from carotidmap.core.scan import Scan
from carotidmap.study.corrections_file import corrections_path, read_log, save_log
from carotidmap.study.decisions import ANATOMICAL, OF_BRANCHES, OF_STUDY, Correction, UnappliedError, is_blind
from carotidmap.study.model import MappedStudy, Study

Fault = tuple[Correction, str]


def save_corrections(study: Study) -> None:
    """Write the study's log, if it has a manifest to put it beside."""
    save_log(study.manifest, study.corrections)


def logged_since(study: Study) -> list[Correction]:
    """The entries about a saved study's scans, or its blinding, that only the log beside its manifest has."""
    held = {entry.id for entry in study.corrections}
    with suppress(InputError, OSError):  # a project needs none of its inputs
        return [
            entry
            for entry in read_log(study.manifest)
            if entry.id not in held
            and (
                entry.key in study.records
                or entry.action in OF_STUDY
                or (entry.action in OF_BRANCHES and entry.key.artery in study.arteries)
            )
        ]
    return []


def blinded_since(study: Study) -> list[Correction]:
    """The entries that a saved study must take before anything is shown, if it was made blind since."""
    entries = [entry for entry in logged_since(study) if entry.action in OF_STUDY]
    return entries if is_blind(entries) else []


def placed(correction: Correction, shown: MappedStudy) -> Correction:
    """A new decision, tied to the scans that the reviewer saw. `shown` has the earlier corrections."""
    study, key = shown.study, correction.key
    scans = _visits(shown, key.artery)
    if correction.action in ("accept", "reviewed"):
        judged = scans if correction.action == "accept" else [key]
        return replace(correction, seen=tuple(study.stamps[k] for k in judged if k in study.stamps))
    if correction.action in ANATOMICAL and key in scans:
        return study.kind.place(correction, scans)
    return correction


def _visits(mapped: MappedStudy, artery: Artery) -> dict[ScanKey, Scan]:
    return {mapped.keys[i]: mapped.layout.scans[i] for i in mapped.study.arteries.get(artery, ())}


def unapplied(study: Study) -> list[Fault]:
    """The corrections in force that do not fit the study, and why."""
    faults, arteries = [], {key.artery for key in study.records}
    anatomical: dict[Artery, list[Correction]] = defaultdict(list)
    for correction in study.in_force:
        key, action = correction.key, correction.action
        if action == "reviewed":
            continue
        listed = key.artery in arteries if action in (*OF_BRANCHES, "accept") else key in study.records
        if not listed:
            remedy = "Give its row that name again, or withdraw the correction in Review"
            faults.append((correction, f"the manifest has no such scan. {remedy}"))
        elif action not in (*study.kind.corrections, "accept"):
            faults.append((correction, f"a {study.kind.name} study has no such correction"))
        elif action in ANATOMICAL and key.artery in study.arteries:
            anatomical[key.artery].append(correction)
    for artery, corrections in anatomical.items():
        keys = (study.keys[i] for i in study.arteries[artery])
        faults += study.kind.correction_faults(corrections, {key: study.scans[key] for key in keys})
    return faults


def check_corrections(study: Study, frozen: MappedStudy | None = None) -> None:
    """Raise `UnappliedError` unless every correction can be applied, with the maps of `frozen` unchanged."""
    faults = unapplied(study)
    if frozen and not faults:
        faults = list(_thawing(study, frozen))
    if faults:
        raise UnappliedError(faults, corrections_path(study.manifest) or "")


def _thawing(study: Study, frozen: MappedStudy) -> Iterator[Fault]:
    """The decisions made or withdrawn since `frozen` that would change one of its maps."""
    remedy = "would change a map of the frozen study. Analyse all the scans together, without freezing"

    def concerning_it(corrections: Sequence[Correction]) -> dict[str, Correction]:
        return {
            c.id: c
            for c in corrections
            if (c.key.artery in frozen.study.arteries if c.action in OF_BRANCHES else c.key in kept)
            and c.action in (*ANATOMICAL, "exclude")
        }

    kept = set(frozen.keys)
    before, after = concerning_it(frozen.study.in_force), concerning_it(study.in_force)
    for name, correction in before.items():
        if name not in after:
            yield correction, f"it is no longer in force, which {remedy}"
    for name, correction in after.items():
        if name not in before and not study.kind.confirms(correction, _visits(frozen, correction.key.artery)):
            yield correction, f"it {remedy}"


def check_unblinded(study: Study) -> None:
    """No result leaves a study that is blind."""
    if study.blind:
        remedy = "Unblind it in the window, or with `carotidmap run --unblind REASON`; either is logged"
        raise InputError(f"the study is blind, so no result is written. {remedy}", file=study.manifest.path)
