"""Lays a study's scans on one template, doing again only what has changed."""

import time
from dataclasses import replace

import numpy as np

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.core.surface import THICKNESS, sample_maps
from carotidmap.correspondence import mdl
from carotidmap.study.corrections import check_corrections
from carotidmap.study.model import Layout, MappedStudy, Study
from carotidmap.study.optimising import limits_of, master_of, objective_of, owners_of, unwarped
from carotidmap.study.settings import STATISTICAL, Settings

WARP_SETTINGS = ("method", "thickness_weight", "master", "modes", "tolerance", "max_iterations")
"""With the layout, all that the warps depend on."""


def map_study(
    study: Study,
    settings: Settings | None = None,
    *,
    previous: MappedStudy | None = None,
    monitor: Monitor | None = None,
) -> MappedStudy:
    """Lay every scan on the template, registering visits if the method is `paired`.

    Args:
        study: From `load_study`.
        settings: How the scans are mapped; the defaults if None.
        previous: An earlier result, of which all that is still valid is kept. A frozen one stays frozen until
            something changes that its maps depend on.
        monitor: Receives progress.

    Returns:
        A mapped study, for `optimise`. It has no warps yet, unless those of `previous` are still valid.

    Example:
        >>> import carotidmap as cm
        >>> study = cm.demo_study(subjects=2)
        >>> cm.map_study(study, cm.Settings(spacing=1)).settings.method
        'paired'
    """
    began = time.perf_counter()
    if not isinstance(study, Study):
        raise InputError(f"this takes a study, not a {type(study).__name__}: read it with load_study first")
    check_corrections(study)
    if not study.keys:
        raise InputError("every scan is excluded")
    settings = _with_defaults(study, settings or Settings())
    if previous and (kept := _still_frozen(previous, study, settings)):
        return kept
    if previous and (previous.layout.frozen or previous.outdated or previous.kind.name != study.kind.name):
        previous = None
    layout = study.kind.lay_out(study, settings, previous.layout if previous else None, monitor or Monitor())
    settings = replace(
        settings, thickness=layout.thickness or None, measure=_measure(layout, settings.measure)
    )
    master = master_of(study, settings)
    if previous and _same_warps(previous, layout, settings) and master == _master_asked(previous):
        correspondence, maps = previous.correspondence, previous.maps
        optimised = previous.seconds["optimize"]
    else:
        correspondence = unwarped(study, settings, layout)
        maps, optimised = sample_maps(layout.template, layout.surfaces, correspondence.displacement), 0.0
    seconds = {"load": study.seconds, "map": time.perf_counter() - began, "optimize": optimised}
    return MappedStudy(study, settings, layout, correspondence, maps, seconds)


def extend(mapped: MappedStudy, study: Study, monitor: Monitor | None = None) -> MappedStudy:
    """Add scans to a finished study with its template frozen. Every existing map stays exactly as it is.

    A later visit takes its artery's warp; a new artery's warp is optimised against the fixed others.

    Args:
        mapped: The finished study.
        study: All its scans, unchanged, and the new ones.
        monitor: Receives progress.

    Returns:
        A mapped study, for `conclude`.

    Example:
        >>> import carotidmap as cm
        >>> manifest = cm.write_cohort(cm.simulate(cm.Design(subjects=1, repeats=1)), "cohort")
        >>> first = cm.analyze(cm.load_study(manifest), spacing=1)
        >>> manifest = cm.write_cohort(cm.simulate(cm.Design(subjects=2, repeats=1)), "cohort")
        >>> len(cm.conclude(cm.extend(first, cm.load_study(manifest))).keys)
        4
    """
    from carotidmap.study.stamps import same_scan

    monitor, settings, old = monitor or Monitor(), mapped.settings, mapped.correspondence
    check_corrections(study, frozen=mapped)
    for key in mapped.keys:
        if key not in study.keys or not same_scan(
            mapped.study.stamps[key], study.stamps[key], study.kind.name, study.records[key]
        ):
            raise InputError(f"{key} was changed or removed; a frozen study can only gain scans")
    if not old.finished:
        raise InputError("let the optimiser finish before adding scans to a frozen template")
    if settings.method == "mdl" and all(len(visits) == 1 for visits in mapped.study.arteries.values()):
        settings = replace(settings, method="paired")  # the same thing so far, and right for a later visit
    layout = study.kind.lay_out(study, settings, mapped.layout, monitor, frozen=True)
    layout = replace(layout, frozen=True, computed_by=mapped.layout.computed_by)
    owners, had = owners_of(study, settings), np.array([study.keys.index(key) for key in mapped.keys])
    warps = np.zeros((owners.max() + 1, *layout.template.points.shape))
    warps[owners[had]] = old.displacement
    found = replace(old, displacement=warps[owners], coefficients=None)
    fixed = np.isin(np.arange(len(warps)), owners[had])
    if settings.method != "arc-length" and not fixed.all():
        start = replace(found, history=np.zeros((0, 3)))
        found = mdl.minimise(
            objective_of(layout, settings),
            start,
            owners=owners,
            modes=settings.modes,
            fixed=fixed,
            **limits_of(settings, monitor),
        )
    found = replace(found, finished=True, master=None if old.master is None else int(had[old.master]))
    maps = sample_maps(layout.template, layout.surfaces, found.displacement)
    return MappedStudy(study, settings, layout, found, maps, mapped.seconds)


def _with_defaults(study: Study, settings: Settings) -> Settings:
    revisited = any(len(visits) > 1 for visits in study.arteries.values())
    weight = settings.thickness_weight
    if weight is None:
        weight = study.kind.thickness_weight(revisited)
    return replace(
        settings, method=settings.method or ("paired" if revisited else "mdl"), thickness_weight=weight
    )


def _measure(layout: Layout, wanted: str | None) -> str | None:
    names = list(dict.fromkeys(name for surface in layout.surfaces for name in surface.values))
    if wanted is not None and wanted not in names:
        raise InputError(f"there is no measure {wanted!r}; this study has {', '.join(names) or 'none'}")
    return wanted or (THICKNESS if THICKNESS in names else next(iter(names), None))


def _same_warps(previous: MappedStudy, layout: Layout, settings: Settings) -> bool:
    before = previous.layout
    return (
        before.template == layout.template
        and len(before.surfaces) == len(layout.surfaces)
        and all(old is new for old, new in zip(before.surfaces, layout.surfaces, strict=True))
        and all(getattr(previous.settings, name) == getattr(settings, name) for name in WARP_SETTINGS)
    )


def _master_asked(mapped: MappedStudy) -> int | None:
    """A subject's name means their first visit, which a change of dates can make another scan."""
    return master_of(mapped.study, mapped.settings)


def _still_frozen(previous: MappedStudy, study: Study, settings: Settings) -> MappedStudy | None:
    """A frozen study with new settings, rows or log entries, if none of them bears on its maps."""
    old, before = previous.settings, previous.study
    if study.scans is not before.scans or study.keys != before.keys:
        return None
    if study.anatomical_corrections != before.anatomical_corrections:
        return None
    new = replace(
        settings, thickness=settings.thickness or old.thickness, measure=settings.measure or old.measure
    )
    if not previous.layout.frozen or new != replace(
        old, **{name: getattr(new, name) for name in STATISTICAL}
    ):
        return None
    return MappedStudy(study, new, previous.layout, previous.correspondence, previous.maps, previous.seconds)
