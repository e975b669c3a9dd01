"""What a figure is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from carotidmap.core.arrays import Floats
from carotidmap.core.monitor import Monitor
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.panels import GroupView, SubjectView
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.groups import GroupResult, group_test
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy

_RESULTS_BEFORE: WeakKeyDictionary[GroupResult, GroupResult] = WeakKeyDictionary()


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
        name = sentence(self.mapped.kind.words.initial_map)
        before = {name: arc_length(self.mapped, self.monitor)}
        return before if self.mapped.settings.method == "arc-length" else before | {"Optimised": self.mapped}

    @property
    def results(self) -> tuple[GroupResult, GroupResult]:
        """The group's contrast before and after."""
        if self.result not in _RESULTS_BEFORE:
            before = arc_length(self.mapped, self.monitor)
            _RESULTS_BEFORE[self.result] = group_test(before, self.result.contrast, self.monitor)
        return _RESULTS_BEFORE[self.result], self.result
