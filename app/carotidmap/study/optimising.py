"""Moves a mapped study's landmarks, by the method that its settings name."""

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
from carotidmap.core.parallel import workers_for
from carotidmap.core.surface import sample_maps
from carotidmap.correspondence import mdl
from carotidmap.correspondence.objective import Objective
from carotidmap.study.model import Layout, MappedStudy, Study
from carotidmap.study.settings import Settings

MANY_SCANS = 400
"""With fewer, the optimiser's matrices are so small that several threads are slower than one."""


def optimise(mapped: MappedStudy, monitor: Monitor | None = None) -> MappedStudy:
    """Start the optimiser, or continue one that was stopped. A finished study comes back as it is.

    Args:
        mapped: From `map_study`, or from an earlier call that was stopped.
        monitor: Receives each iteration, and can stop the optimiser.

    Example:
        >>> import carotidmap as cm
        >>> study = cm.demo_study(subjects=2)
        >>> cm.optimise(cm.map_study(study, cm.Settings(spacing=1))).correspondence.finished
        True
    """
    start, settings = mapped.correspondence, mapped.settings
    if start.finished:
        return mapped
    began = time.perf_counter()
    monitor = monitor or Monitor()
    monitor.progress("Optimising correspondence", 0, 0)
    limits = limits_of(settings, monitor)
    with threadpool_limits(1 if len(mapped.keys) < MANY_SCANS else workers_for(MANY_SCANS), "blas"):
        objective = objective_of(mapped.layout, settings)
        if settings.method != "published":
            found = mdl.minimise(
                objective,
                start,
                owners=owners_of(mapped.study, settings),
                modes=settings.modes,
                polish=settings.method == "mdl",
                **limits,
            )
        else:
            descend = mapped.kind.published_optimiser()
            found = descend(objective, start, master=master_of(mapped.study, settings), **limits)
        del objective  # its copy of every chart makes room for the new maps
    seconds = mapped.seconds | {"optimize": mapped.seconds["optimize"] + time.perf_counter() - began}
    return replace(with_correspondence(mapped, found), seconds=seconds)


def with_displacement(mapped: MappedStudy, displacement: Floats) -> MappedStudy:
    """The study's maps at some state of the optimiser, for showing its progress."""
    return with_correspondence(mapped, replace(mapped.correspondence, displacement=displacement))


def limits_of(settings: Settings, monitor: Monitor) -> dict[str, Any]:
    return {"max_iterations": settings.max_iterations, "tolerance": settings.tolerance, "monitor": monitor}


def master_of(study: Study, settings: Settings) -> int | None:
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


def owners_of(study: Study, settings: Settings) -> Ints:
    """(S,) the warp that each scan takes: with `paired`, one for each artery."""
    owners = np.arange(len(study.keys))
    if settings.method == "paired":
        for number, visits in enumerate(study.arteries.values()):
            owners[list(visits)] = number
    return owners


def objective_of(layout: Layout, settings: Settings) -> Objective:
    weight = settings.thickness_weight or 0.0
    return Objective(
        layout.template, layout.surfaces, eigenvalue_cut=layout.eigenvalue_cut, thickness_weight=weight
    )


def unwarped(study: Study, settings: Settings, layout: Layout) -> Correspondence:
    still = np.zeros((len(study.keys), *layout.template.points.shape))
    if len(still) == 1:
        return Correspondence(
            still, np.array([[0.0, 0, 0]]), np.zeros(0), "One scan has nothing to be matched to.", True
        )
    reason, finished = "Not yet optimised.", True
    if settings.method == "arc-length":
        reason = "The arc-length method keeps the initial map."
    elif not owners_of(study, settings).any():
        reason = (
            "Description length compares different arteries. With only one, its visits are just registered."
        )
    else:
        finished = False
    initial = objective_of(layout, settings)(still)
    return Correspondence(
        still, np.array([[0, 0, initial.description_length]]), initial.eigenvalues, reason, finished
    )


def with_correspondence(mapped: MappedStudy, found: Correspondence) -> MappedStudy:
    """The study with its maps read at other warps."""
    maps = sample_maps(mapped.template, mapped.layout.surfaces, found.displacement)
    return MappedStudy(mapped.study, mapped.settings, mapped.layout, found, maps, mapped.seconds)
