"""A study as it was before any registration or warp, for comparison."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import transform
from carotidmap.study.mapping import map_study
from carotidmap.study.model import Layout, MappedStudy
from carotidmap.study.optimising import with_displacement

_ARC_LENGTH: WeakKeyDictionary[Layout, MappedStudy] = WeakKeyDictionary()


def arc_length(mapped: MappedStudy, monitor: Monitor | None = None) -> MappedStudy:
    """The study before any registration or warp, on the same template. It is kept as long as the layout."""
    if mapped.settings.method == "arc-length":
        return mapped
    settings = replace(mapped.settings, method="arc-length")
    before = _ARC_LENGTH.get(mapped.layout)
    if before is None:
        before = map_study(mapped.study, settings, previous=mapped, monitor=_Renamed(monitor or Monitor()))
        if before.template != mapped.template:  # registration can widen it by a landmark
            layout, still = (
                replace(before.layout, template=mapped.template),
                0 * mapped.correspondence.displacement,
            )
            before = with_displacement(replace(before, layout=layout), still)
    elif before.study is not mapped.study or before.settings != settings:
        before = replace(before, study=mapped.study, settings=settings)
    _ARC_LENGTH[mapped.layout] = before
    return before


def initial_shape(mapped: MappedStudy, scan: int, monitor: Monitor | None = None) -> Floats:
    """(N, 3) where the arc-length map puts a scan's landmarks, in the frame of `mapped.maps.shapes`."""
    before = arc_length(mapped, monitor).maps
    return transform(mapped.maps.poses[scan] @ np.linalg.inv(before.poses[scan]), before.shapes[scan])


class _Renamed(Monitor):
    """Reports under a name of its own, or the analysis would seem to be starting again."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def progress(self, task: str, done: int, total: int) -> None:
        self._monitor.progress("Making the initial maps, for comparison", done, total)
