"""The one pipeline: lay out, optimise, conclude. The window, the command line and Python all run it."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey
from carotidmap.core.monitor import Monitor
from carotidmap.core.surface import THICKNESS, sample_maps
from carotidmap.correspondence import mdl, published
from carotidmap.correspondence.objective import Objective
from carotidmap.study.analysis import Analysis
from carotidmap.study.contrasts import Contrast
from carotidmap.study.findings import find
from carotidmap.study.kinds import stages_of
from carotidmap.study.model import Layout, MappedStudy, Study
from carotidmap.study.settings import STATISTICAL, Settings

WARP_SETTINGS = ("method", "thickness_weight", "master", "modes", "tolerance")
"""With the layout and the iteration limit, all that the warps depend on."""


def analyze(
    study: Study,
    settings: Settings | None = None,
    *,
    previous: MappedStudy | None = None,
    monitor: Monitor | None = None,
    **choices: Any,
) -> Analysis:
    """The whole analysis. `choices` are fields of `Settings`; what `previous` shares is not done again."""
    settings = replace(settings or Settings(), **choices)
    mapped = map_study(study, settings, previous=previous, monitor=monitor)
    return conclude(optimise(mapped, monitor), monitor)


def map_study(
    study: Study,
    settings: Settings | None = None,
    *,
    previous: MappedStudy | None = None,
    monitor: Monitor | None = None,
) -> MappedStudy:
    """Lay every scan on the template, registering visits if the method is `paired`.

    The result has no warps yet, unless those of `previous` are still valid. A study that was extended
    with its template frozen stays so until something other than a statistical setting changes.
    """
    began = time.perf_counter()
    if not study.keys:
        raise InputError("every scan is excluded")
    settings = _with_defaults(study, settings or Settings())
    if previous and previous.layout.frozen and previous.study is study:
        kept = {
            name: getattr(previous.settings, name)
            for name in ("thickness", "measure")
            if not getattr(settings, name)
        }
        if replace(previous.settings, **{name: getattr(settings, name) for name in STATISTICAL}) == replace(
            settings, **kept
        ):
            return MappedStudy(
                study,
                replace(settings, **kept),
                previous.layout,
                previous.correspondence,
                previous.maps,
                previous.seconds,
            )
    if previous and (previous.layout.frozen or previous.study.manifest.kind != study.manifest.kind):
        previous = None
    layout = stages_of(study.manifest.kind).lay_out(
        study, settings, previous and previous.layout, monitor or Monitor()
    )
    settings = replace(
        settings, thickness=layout.thickness or None, measure=_measure(layout, settings.measure)
    )
    _master(study, settings)
    if previous and _same_warps(previous, layout, settings):
        correspondence, maps = previous.correspondence, previous.maps
        optimised = previous.seconds["optimize"]
    else:
        correspondence = _unwarped(study, settings, layout)
        maps, optimised = sample_maps(layout.template, layout.surfaces, correspondence.displacement), 0.0
    seconds = {"load": study.seconds, "map": time.perf_counter() - began, "optimize": optimised}
    return MappedStudy(study, settings, layout, correspondence, maps, seconds)


def optimise(mapped: MappedStudy, monitor: Monitor | None = None) -> MappedStudy:
    """Start the optimiser, or continue one that was stopped. A finished study comes back as it is."""
    start, settings = mapped.correspondence, mapped.settings
    if start.finished:
        return mapped
    began = time.perf_counter()
    monitor = monitor or Monitor()
    monitor.progress("Optimising correspondence", 0, 0)
    limits = _limits(settings, monitor)
    # Small matrices are slower on several threads.
    with threadpool_limits(1 if len(mapped.keys) < 400 else None, "blas"):
        objective = _objective(mapped.layout, settings)
        if settings.method != "published":
            found = mdl.minimise(
                objective,
                start,
                owners=_owners(mapped.study, settings),
                modes=settings.modes,
                centred=settings.method == "paired",
                polish=settings.method == "mdl",
                **limits,
            )
        elif mapped.study.manifest.kind == "carotid":
            found = published.descend(objective, start, master=_master(mapped.study, settings), **limits)
        else:
            from carotidmap.correspondence import kernels

            found = kernels.descend(objective, start, master=_master(mapped.study, settings), **limits)
    seconds = mapped.seconds | {"optimize": mapped.seconds["optimize"] + time.perf_counter() - began}
    return replace(_with_correspondence(mapped, found), seconds=seconds)


def with_displacement(mapped: MappedStudy, displacement: Floats) -> MappedStudy:
    """The study's maps at some state of the optimiser, for showing its progress."""
    return _with_correspondence(mapped, replace(mapped.correspondence, displacement=displacement))


def conclude(
    mapped: MappedStudy, monitor: Monitor | None = None, contrast: Contrast | None = None
) -> Analysis:
    """Run the statistics, for the study's default contrast unless another is given."""
    began = time.perf_counter()
    findings = find(mapped, monitor, contrast)
    seconds = mapped.seconds | {"statistics": time.perf_counter() - began}
    return Analysis(
        mapped.study, mapped.settings, mapped.layout, mapped.correspondence, mapped.maps, seconds, findings
    )


def extend(mapped: MappedStudy, study: Study, monitor: Monitor | None = None) -> MappedStudy:
    """Add the new scans of `study` with the template frozen. Every existing map stays exactly as it is.

    A later visit takes its artery's warp; a new artery's warp is optimised against the fixed others.
    """
    monitor, settings, old = monitor or Monitor(), mapped.settings, mapped.correspondence
    if changed := [
        key for key in mapped.keys if key not in study.keys or study.stamps[key] != mapped.study.stamps[key]
    ]:
        raise InputError(f"{changed[0]} was changed or removed; a frozen study can only gain scans")
    if not old.finished:
        raise InputError("let the optimiser finish before adding scans to a frozen template")
    if settings.method == "mdl" and all(len(visits) == 1 for visits in mapped.study.arteries.values()):
        settings = replace(settings, method="paired")  # the same thing so far, and right for a later visit
    layout = stages_of(study.manifest.kind).lay_out(study, settings, mapped.layout, monitor, frozen=True)
    layout = replace(layout, frozen=True)
    owners, had = _owners(study, settings), np.array([study.keys.index(key) for key in mapped.keys])
    warps = np.zeros((owners.max() + 1, *layout.template.points.shape))
    warps[owners[had]] = old.displacement
    found = replace(old, displacement=warps[owners], coefficients=None)
    fixed = np.isin(np.arange(len(warps)), owners[had])
    if settings.method != "arc-length" and not fixed.all():
        start = replace(found, history=np.zeros((0, 3)))
        found = mdl.minimise(
            _objective(layout, settings),
            start,
            owners=owners,
            modes=settings.modes,
            centred=False,
            fixed=fixed,
            **_limits(settings, monitor),
        )
    found = replace(found, finished=True, master=None if old.master is None else int(had[old.master]))
    maps = sample_maps(layout.template, layout.surfaces, found.displacement)
    return MappedStudy(study, settings, layout, found, maps, mapped.seconds)


def _with_defaults(study: Study, settings: Settings) -> Settings:
    revisited = any(len(visits) > 1 for visits in study.arteries.values())
    weight = settings.thickness_weight
    if weight is None:
        weight = float(study.manifest.kind == "layer" and not revisited)
    return replace(
        settings, method=settings.method or ("paired" if revisited else "mdl"), thickness_weight=weight
    )


def _measure(layout: Layout, wanted: str | None) -> str | None:
    names = list(dict.fromkeys(name for surface in layout.surfaces for name in surface.values))
    if wanted is not None and wanted not in names:
        raise InputError(f"there is no measure {wanted!r}; this study has {', '.join(names) or 'none'}")
    return wanted or (THICKNESS if THICKNESS in names else next(iter(names), None))


def _limits(settings: Settings, monitor: Monitor) -> dict[str, Any]:
    return {"max_iterations": settings.max_iterations, "tolerance": settings.tolerance, "monitor": monitor}


def _master(study: Study, settings: Settings) -> int | None:
    """The scan that `settings.master` names. Side and visit may be left out; the first is then meant."""
    if settings.master is None:
        return None

    def names(key: ScanKey) -> set[str]:
        parts = (key, key[:1], key[:2], key[::2])
        return {separator.join(filter(None, some)) for some in parts for separator in "/:, "}

    matches = [[i for i in at if settings.master in names(study.keys[i])] for at in study.arteries.values()]
    matches = [some for some in matches if some]
    if len(matches) != 1:
        fault = "names more than one artery" if matches else "is not in the study"
        raise InputError(f"the master {settings.master!r} {fault}; write it like {study.keys[0]}")
    return matches[0][0]


def _owners(study: Study, settings: Settings) -> Ints:
    """(S,) the warp that each scan takes: with `paired`, one for each artery."""
    owners = np.arange(len(study.keys))
    if settings.method == "paired":
        for number, visits in enumerate(study.arteries.values()):
            owners[list(visits)] = number
    return owners


def _objective(layout: Layout, settings: Settings) -> Objective:
    weight = settings.thickness_weight or 0.0
    return Objective(
        layout.template, layout.surfaces, eigenvalue_cut=layout.eigenvalue_cut, thickness_weight=weight
    )


def _unwarped(study: Study, settings: Settings, layout: Layout) -> Correspondence:
    still = np.zeros((len(study.keys), *layout.template.points.shape))
    if len(still) == 1:
        return Correspondence(
            still, np.array([[0.0, 0, 0]]), np.zeros(0), "One scan has nothing to be matched to.", True
        )
    reason, finished = "Not yet optimised.", True
    if settings.method == "arc-length":
        reason = "The arc-length method keeps the initial map."
    elif not _owners(study, settings).any():
        reason = (
            "Description length compares different arteries. With only one, its visits are just registered."
        )
    else:
        finished = False
    initial = _objective(layout, settings)(still)
    return Correspondence(
        still, np.array([[0, 0, initial.description_length]]), initial.eigenvalues, reason, finished
    )


def _same_warps(previous: MappedStudy, layout: Layout, settings: Settings) -> bool:
    before = previous.layout
    return (
        before.template == layout.template
        and len(before.surfaces) == len(layout.surfaces)
        and all(old is new for old, new in zip(before.surfaces, layout.surfaces, strict=True))
        and all(
            getattr(previous.settings, name) == getattr(settings, name)
            for name in (*WARP_SETTINGS, "max_iterations")
        )
    )


def _with_correspondence(mapped: MappedStudy, found: Correspondence) -> MappedStudy:
    maps = sample_maps(mapped.template, mapped.layout.surfaces, found.displacement)
    return MappedStudy(mapped.study, mapped.settings, mapped.layout, found, maps, mapped.seconds)
