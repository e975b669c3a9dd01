"""What a figure is made from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from carotidmap.core.arrays import Floats, transform
from carotidmap.core.monitor import Monitor
from carotidmap.figures.camera import Camera
from carotidmap.figures.panels import GroupView, SubjectView
from carotidmap.study.analysis import Analysis
from carotidmap.study.groups import GroupResult, group_test
from carotidmap.study.model import MappedStudy
from carotidmap.study.pipeline import map_study, with_displacement

_ARC_LENGTH: WeakKeyDictionary[MappedStudy, MappedStudy] = WeakKeyDictionary()
_RESULTS_BEFORE: WeakKeyDictionary[GroupResult, GroupResult] = WeakKeyDictionary()


def arc_length(mapped: MappedStudy, monitor: Monitor | None = None) -> MappedStudy:
    """The study before any registration or warp, on the same template. It is kept as long as `mapped` is."""
    if mapped.settings.method == "arc-length":
        return mapped
    if mapped not in _ARC_LENGTH:
        settings = replace(mapped.settings, method="arc-length")
        before = map_study(mapped.study, settings, previous=mapped, monitor=monitor)
        if before.template != mapped.template:  # registration can widen it by a landmark
            layout, still = (
                replace(before.layout, template=mapped.template),
                0 * mapped.correspondence.displacement,
            )
            before = with_displacement(replace(before, layout=layout), still)
        _ARC_LENGTH[mapped] = before
    return _ARC_LENGTH[mapped]


def initial_shape(mapped: MappedStudy, scan: int, monitor: Monitor | None = None) -> Floats:
    """(N, 3) where the arc-length map puts a scan's landmarks, in the frame of `mapped.maps.shapes`."""
    before = arc_length(mapped, monitor).maps
    return transform(mapped.maps.poses[scan] @ np.linalg.inv(before.poses[scan]), before.shapes[scan])


@dataclass(frozen=True, eq=False)
class Request:
    """A study, and the views of it to draw. What is left out takes its default."""

    mapped: MappedStudy
    subject: SubjectView | None = None  # by default the first artery
    group: GroupResult | None = None  # by default the study's own contrast
    view: GroupView = field(default_factory=GroupView)
    camera: Camera | None = None  # by default one that faces the finding
    runs: tuple[tuple[str, Floats], ...] = ()  # the name and `Correspondence.history` of earlier runs
    monitor: Monitor = field(default_factory=Monitor)

    @property
    def subject_view(self) -> SubjectView:
        return self.subject or SubjectView(self.mapped.keys[0].artery, look=self.view.look)

    @cached_property
    def result(self) -> GroupResult:
        if self.group is None and isinstance(self.mapped, Analysis):
            return self.mapped.findings.group
        return self.group or group_test(self.mapped, None, self.monitor)

    @property
    def stages(self) -> dict[str, MappedStudy]:
        """The study before and after its landmarks were optimised, by name; one stage if they never were."""
        name = "Arc length" if self.mapped.study.manifest.kind == "carotid" else "Initial"
        before = {name: arc_length(self.mapped, self.monitor)}
        return before if self.mapped.settings.method == "arc-length" else before | {"Optimised": self.mapped}

    @property
    def results(self) -> tuple[GroupResult, GroupResult]:
        """The group's contrast before and after."""
        if self.result not in _RESULTS_BEFORE:
            before = arc_length(self.mapped, self.monitor)
            _RESULTS_BEFORE[self.result] = group_test(before, self.result.contrast, self.monitor)
        return _RESULTS_BEFORE[self.result], self.result
