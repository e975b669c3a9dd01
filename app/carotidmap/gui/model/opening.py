"""The ways to a study and its first map. All run in the worker, where they also do their imports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery, Kind, Manifest
from carotidmap.core.monitor import Monitor
from carotidmap.gui.model.view_state import ViewState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.findings.plan import Plan
    from carotidmap.study.decisions import Correction
    from carotidmap.study.model import MappedStudy, Study
    from carotidmap.study.runs import Run

FIRST_LOOK_ABOVE = 4
"""Arteries above which one is mapped and shown before the rest."""


@dataclass(frozen=True, eq=False)
class Opened:
    study: Study
    mapped: MappedStudy  # of `study`, or of one of its arteries
    view: ViewState
    settings: Settings
    saved: bool = False  # it comes from a project, and is to be shown as it was left
    plan: Plan | None = None
    runs: tuple[Run, ...] = ()  # earlier ones of the optimiser
    later: tuple[Correction, ...] = ()  # decisions that were logged after the project was saved
    whole: Callable[[Monitor], Study] | None = None  # makes the study of which `study` is only the start


def files(source: Path | Manifest, entries: Sequence[Correction], monitor: Monitor) -> Opened:
    """A scan that cannot be read is left out, and never holds up the rest. `entries` join the log."""
    from carotidmap.storage.studies import load_study

    study = load_study(source, skip_bad=True, monitor=monitor).logged(*entries)
    if not study.keys:
        raise InputError("every scan is excluded", file=study.manifest.path)
    return _first_map(study, Settings(), study.keys[0].artery, monitor)


def demo(kind: Kind, monitor: Monitor) -> Opened:
    """It starts on someone who was treated, and so has a change to see."""
    from carotidmap.demo import demo_study
    from carotidmap.study.kinds import kind_named

    whole = partial(demo_study, kind)
    if not kind_named(kind).maps_organs_alone:
        study = whole(monitor)
        return _first_map(study, Settings(), study.keys[0].artery, monitor)
    study = demo_study(kind, monitor, subjects=2)
    first = min(study.keys, key=lambda key: study.records[key].group != "treated")
    return replace(_first_map(study, Settings(), first.artery, monitor), whole=whole)


def project(path: Path, entries: Sequence[Correction], monitor: Monitor) -> Opened:
    from carotidmap.findings.analysis import Analysis
    from carotidmap.gui.model.render_cache import prepare
    from carotidmap.gui.model.saved_view import view_from_data
    from carotidmap.storage.project import open_project, read_choices, read_runs
    from carotidmap.study.corrections import blinded_since, logged_since
    from carotidmap.study.decisions import OF_STUDY

    mapped = open_project(path, monitor)
    if entries := (*blinded_since(mapped.study), *entries):
        mapped = replace(mapped, study=mapped.study.logged(*entries))
    plan, shown = read_choices(path)
    view = view_from_data(shown, mapped)
    prepare(mapped, view.artery)
    return Opened(
        mapped.study,
        mapped,
        view,
        mapped.settings,
        saved=True,
        plan=mapped.plan if isinstance(mapped, Analysis) else plan,
        runs=read_runs(path),
        later=tuple(
            entry for entry in logged_since(mapped.study) if not (entries and entry.action in OF_STUDY)
        ),
    )


def _first_map(study: Study, settings: Settings, artery: Artery, monitor: Monitor) -> Opened:
    from carotidmap.gui.model.render_cache import prepare
    from carotidmap.study.mapping import map_study

    mapped = None
    if study.kind.maps_organs_alone and len(study.arteries) > FIRST_LOOK_ABOVE and not study.blind:
        own = {key: scan for key, scan in study.scans.items() if key.artery == artery}
        with suppress(InputError):  # an artery too short for a template of its own still fits the study's
            mapped = map_study(replace(study, scans=own), settings, monitor=monitor)
    mapped = mapped or map_study(study, settings, monitor=monitor)
    prepare(mapped, artery)
    return Opened(study, mapped, ViewState(artery), settings)
