"""What a figure is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from carotidmap.core.monitor import Monitor
from carotidmap.core.text import sentence
from carotidmap.figures.choices import FigureChoices
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.graphs import Ink
from carotidmap.figures.image_view import ImageView
from carotidmap.figures.panels import GroupView, Panel, SubjectView
from carotidmap.figures.subject_panels import change_in_view, subject_panels
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.change import SubjectChange
from carotidmap.findings.groups import GroupResult, group_test
from carotidmap.findings.runs import run_labels
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy
from carotidmap.study.runs import Run

_RESULTS_BEFORE: WeakKeyDictionary[GroupResult, GroupResult] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Request:
    """A study, and the views of it to draw. What is left out takes its default."""

    mapped: MappedStudy
    subject: SubjectView | None = None  # by default the first artery
    group: GroupResult | None = None  # by default the study's own contrast
    view: GroupView = field(default_factory=GroupView)
    camera: Camera | None = None  # by default one that faces the finding
    runs: tuple[Run, ...] = ()  # earlier ones, to compare the study's own with
    monitor: Monitor = field(default_factory=Monitor)
    choices: FigureChoices = field(default_factory=FigureChoices)  # the views have their own looks
    shape_modes: tuple[int, int] = (0, 1)  # along which shape scores are plotted
    images: ImageView = field(default_factory=ImageView)

    @classmethod
    def with_choices(
        cls, mapped: MappedStudy, choices: FigureChoices, monitor: Monitor | None = None
    ) -> "Request":
        """The default views, in the look of some choices."""
        return cls(mapped, view=GroupView(look=choices.look), monitor=monitor or Monitor(), choices=choices)

    @property
    def subject_view(self) -> SubjectView:
        return self.subject or SubjectView(self.mapped.keys[0].artery, look=self.view.look)

    @cached_property
    def change(self) -> SubjectChange:
        return change_in_view(self.mapped, self.subject_view)

    @cached_property
    def subject_panels(self) -> tuple[Panel, Panel, Panel]:
        return subject_panels(self.mapped, self.subject_view, self.change)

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
    def stage_inks(self) -> tuple[Ink, Ink]:
        """Grey for the initial map, and the run's own colour for the optimised one."""
        return "muted", run_labels(self.runs, self.mapped.settings)[-1].ink

    @property
    def results(self) -> tuple[GroupResult, GroupResult]:
        """The group's contrast before and after."""
        if self.result not in _RESULTS_BEFORE:
            before = arc_length(self.mapped, self.monitor)
            _RESULTS_BEFORE[self.result] = group_test(before, self.result.contrast, self.monitor)
        return _RESULTS_BEFORE[self.result], self.result
