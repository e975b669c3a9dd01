"""Each artery's result, computed once: read from the findings where they have it, else remembered."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import Artery
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.surface import THICKNESS, Maps
from carotidmap.core.text import counted
from carotidmap.findings.artery_result import ArteryResult, blank_result
from carotidmap.findings.assessment import FEWEST_LANDMARKS, Job, OutsideError, assess, spectrum_of
from carotidmap.findings.identity import doubts, withheld
from carotidmap.findings.rescans import diffuse_sd, mean_changes, trusted_visits
from carotidmap.findings.selection import NO_MEASURE, years_of
from carotidmap.findings.series import Series
from carotidmap.findings.verdict import in_words, withheld_sentence
from carotidmap.statistics.map_error import Belief
from carotidmap.statistics.surface_modes import SurfaceModes
from carotidmap.study.model import MappedStudy

FEWEST_LENDERS, MOST_LENDERS = 5, 24
"""Arteries of a cohort whose error the others borrow from. More would add time and little else."""
Scans = tuple[int, ...]


@dataclass(eq=False)
class _Memory:
    """What has been worked out for one set of maps under one `basis`."""

    results: dict[Scans, ArteryResult] = field(default_factory=dict)
    spectra: dict[Scans, Belief] | None = None
    mean_changes: Floats | None = None


_MEMORIES: WeakKeyDictionary[Maps, dict[tuple[object, ...], _Memory]] = WeakKeyDictionary()


def basis(mapped: MappedStudy) -> str:
    """The settings, beyond the maps, that an artery's result depends on."""
    settings = mapped.settings
    return repr((settings.measure, settings.rescan_sd, settings.rescan_mean_sd))


def _memory(mapped: MappedStudy) -> _Memory:
    memories = _MEMORIES.setdefault(mapped.maps, {})
    dates = tuple(record.date for record in mapped.study.manifest.records)
    key = (basis(mapped), tuple(withheld(mapped)), dates, tuple(mapped.study.arteries.values()))
    if key not in memories:
        while len(memories) > 2:  # each holds as much as the maps themselves
            memories.pop(next(iter(memories)), None)
        memories[key] = _Memory()
    return memories[key]


def artery_results(mapped: MappedStudy, monitor: Monitor | None = None) -> dict[Artery, ArteryResult]:
    """Every artery's result over all its visits."""
    arteries = mapped.study.arteries
    return dict(zip(arteries, _results(mapped, list(arteries.values()), monitor or Monitor()), strict=True))


def result_for(mapped: MappedStudy, scans: Scans) -> ArteryResult:
    """The result over some scans of one artery, earliest first."""
    artery, findings = mapped.keys[scans[0]].artery, getattr(mapped, "findings", None)
    if findings and findings.basis == basis(mapped) and scans == mapped.study.arteries[artery]:
        return findings.arteries[artery]
    return _results(mapped, [scans], Monitor())[0]


def _results(mapped: MappedStudy, wanted: Sequence[Scans], monitor: Monitor) -> list[ArteryResult]:
    memory, size, unit = _memory(mapped), len(mapped.template.points), mapped.measure.unit
    doubted, held, left = doubts(mapped), withheld(mapped), []
    for scans in wanted:
        artery = mapped.keys[scans[0]].artery
        if scans in memory.results:
            continue
        if artery in held:
            why = doubted[artery]
            memory.results[scans] = blank_result(
                size, unit, withheld_sentence(why), verdict="withheld", doubts=why
            )
        elif mapped.measure.incomparable:
            sentence = f"No change can be shown: {artery} has {mapped.measure.incomparable}."
            memory.results[scans] = blank_result(
                size, unit, sentence, verdict="withheld" if scans[1:] else ""
            )
        elif mapped.settings.measure is None:
            memory.results[scans] = blank_result(size, unit, NO_MEASURE)
        else:
            left.append(scans)
    if left:
        modes = _gather_cohort(mapped, memory, monitor) if memory.spectra is None else {}
        jobs = [_job(mapped, memory, scans, modes.get(scans)) for scans in left]
        found = for_each(assess, jobs, "Testing each artery", monitor)
        for scans, job, result in zip(left, jobs, found, strict=True):
            memory.results[scans] = _completed(mapped, scans, job[1], result)
    return [memory.results[scans] for scans in wanted]


def _gather_cohort(mapped: MappedStudy, memory: _Memory, monitor: Monitor) -> dict[Scans, SurfaceModes]:
    """Fill in what arteries borrow from each other, and give the modes that the lenders were found to have.

    The lenders are spread evenly over the arteries in the order of their names, whatever their arm.
    """
    able = [own for own in trusted_visits(mapped) if Series.of(mapped, own).shared.sum() >= FEWEST_LANDMARKS]
    lenders = able[:: -(-len(able) // MOST_LENDERS)] if len(able) >= FEWEST_LENDERS else []
    series = [Series.of(mapped, own) for own in lenders]
    found = for_each(spectrum_of, series, "Learning the error", monitor, holds_gil=False) if series else []
    memory.mean_changes = mean_changes(mapped)
    memory.spectra = {own: spectrum for own, (spectrum, _) in zip(lenders, found, strict=True)}
    return {own: modes for own, (_, modes) in zip(lenders, found, strict=True)}


def _job(mapped: MappedStudy, memory: _Memory, scans: Scans, modes: SurfaceModes | None) -> Job:
    assert memory.spectra is not None and memory.mean_changes is not None
    series, settings = replace(Series.of(mapped, scans), modes=modes), mapped.settings
    local = np.sqrt(2 * max((settings.rescan_sd or 0) ** 2 - (settings.rescan_mean_sd or 0) ** 2, 0))
    outside = OutsideError(
        spectra=tuple(spectrum for own, spectrum in memory.spectra.items() if scans[0] not in own),
        local_sd=float(local),
        diffuse_sd=diffuse_sd(mapped, series, memory.mean_changes),
    )
    if settings.measure != THICKNESS:
        return series, outside, None
    return (
        replace(series, postures=mapped.kind.postures(mapped, scans)),
        outside,
        mapped.kind.plaque_thickness,
    )


def _completed(
    mapped: MappedStudy, scans: Scans, outside: OutsideError, result: ArteryResult
) -> ArteryResult:
    artery, years = mapped.keys[scans[0]].artery, years_of(mapped, scans)
    result = replace(
        result, scans=scans, years=float(years[-1] - years[0]), doubts=doubts(mapped).get(artery, ())
    )
    if len(scans) == 1:
        why = f"No change can be shown: {artery} has only one visit."
        result = replace(result, sentence=why, notes=(why,))
    elif not result.sentence:
        result = replace(result, error_model=_error_model(mapped, outside, result))
        if np.isnan(outside.diffuse_sd):
            note = f"Set the rescan SD, in the unit of {mapped.measure.label}, to test its diffuse change."
            result = replace(result, notes=(note,))
    return in_words(mapped, result)


def _error_model(mapped: MappedStudy, outside: OutsideError, result: ArteryResult) -> str:
    def amount(sd: float) -> str:
        return f"{sd:.2g} {result.unit}".strip()

    text = f"Error SD {amount(float(np.nanmedian(result.se)))}, learned from these scans"
    if outside.spectra:
        text += f" and those of {counted(len(outside.spectra), 'other')} in the study"
    if mapped.settings.rescan_sd is not None:
        text += f", with a rescan SD of at least {amount(mapped.settings.rescan_sd)}"
    return text
