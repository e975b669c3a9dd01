"""What the window knows of the open study, and which of it is on show. Views subscribe to `changed`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from PySide6.QtCore import QObject, Signal

from carotidmap.core.monitor import Monitor
from carotidmap.gui.model.jobs import Job, Runner
from carotidmap.gui.model.view_state import ViewState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats
    from carotidmap.core.correspondence import Correspondence
    from carotidmap.figures.panels import Look, SubjectView
    from carotidmap.findings.analysis import Analysis
    from carotidmap.findings.contrasts import Contrast
    from carotidmap.study.model import Correction, MappedStudy, Study

Mapped = TypeVar("Mapped", bound="MappedStudy")


@dataclass(frozen=True, eq=False)
class Run:
    """An earlier optimisation of the same scans, kept for comparison."""

    number: int
    settings: Settings
    correspondence: Correspondence
    shapes: Floats  # (S, N, 3)


class StudyState(QObject):
    """`changed` carries a set of topics: the fields of `ViewState`, and

    - "opened": another study took the place of the last one, or none did
    - "study", "settings": those attributes changed, perhaps ahead of the results
    - "results": `mapped` and `analysis`; "maps": `shown`, live maps included
    - "steps": `history` and `eigenvalues`; "runs"; "status": what is running, `stale`, `dirty`, `path`
    - "saved"; "theme": the colours
    """

    changed = Signal(object)
    failed = Signal(str, str)  # title, explanation
    said = Signal(str)  # a passing message for the status bar
    revealed = Signal(str)  # emit a workspace's name to bring it to the front
    closing = Signal()  # the window is going: release what Qt would not

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.pipeline = Runner(self)  # opening and analysing
        self.background = Runner(self)  # tests, exports and all else that may take seconds
        self.previews = Runner(self)  # what follows a click at once; never shown in the status bar
        self.runners = (self.pipeline, self.background, self.previews)
        for runner in self.runners:
            runner.failed.connect(self.failed)
        for runner in (self.pipeline, self.background):
            runner.changed.connect(self._announce_status)
        self._forget()

    def _forget(self) -> None:
        self.study: Study | None = None  # with every correction made so far
        self.settings = Settings()  # as asked for; `mapped.settings` has what was chosen
        self.mapped: MappedStudy | None = None  # the last stage to finish
        self.analysis: Analysis | None = None  # `mapped`, once its statistics are done
        self.before: Analysis | None = None  # the same study by arc length; see `need_before`
        self.view = ViewState()
        self.runs: list[Run] = []
        self.history: list[tuple[float, ...]] = []  # iteration, seconds, description length
        self.eigenvalues: Floats | None = None
        self.name = ""
        self.path: Path | None = None  # of the project file
        self.dirty = False  # there is work that no file holds
        self.stale = False  # `mapped` does not reflect `study` and `settings`
        self.glimpsing = False  # stale, because `mapped` has only the first artery so far
        self._whole: Callable[[Monitor], Study] | None = None  # see `Opened.whole`
        self.undone: list[Correction] = []
        self._live: MappedStudy | None = None
        self.demo = self._optimising = False
        self.recovered_from: Path | None = None
        self._applied = self.settings
        self._after_update: list[Callable[[], object]] = []

    def announce(self, *topics: str) -> None:
        self.changed.emit(frozenset(topics))

    def _announce_status(self) -> None:
        self.announce("status")

    @property
    def current(self) -> MappedStudy | None:
        """The newest maps, live ones included, whatever the before and after switch says."""
        return self._live or self.mapped

    @property
    def shown(self) -> MappedStudy | None:
        """What every map draws."""
        return self.before if self.view.before and self.before else self.current

    @property
    def concluded(self) -> Analysis | None:
        """`shown`, if it has its statistics."""
        return next((a for a in (self.before, self.analysis) if a is not None and a is self.shown), None)

    @property
    def look(self) -> Look:
        from carotidmap.figures.panels import Look

        return self.view.look or Look()

    @property
    def subject_view(self) -> SubjectView:
        """The subject's maps as chosen, less any choice that this artery cannot meet."""
        from carotidmap.figures.panels import SubjectView
        from carotidmap.findings.selection import select

        view, mapped = self.view, self.shown
        assert mapped is not None and view.artery is not None
        visits = view.visits if select(mapped, view.artery, view.visits or (), False).scans else None
        per_year = view.per_year and bool(select(mapped, view.artery, visits or (), True).scans)
        measure = view.measure if view.measure in mapped.maps.values else None
        return SubjectView(view.artery, visits, per_year, measure, view.columns, self.look)

    @property
    def job(self) -> Job | None:
        """The analysis in progress."""
        return self.pipeline.jobs.get("analysis")

    @property
    def optimising(self) -> bool:
        return self._optimising and self.job is not None

    @property
    def paused(self) -> bool:
        return self.job is not None and self.job.paused

    @property
    def exporting(self) -> bool:
        return any(map(callable, self.background.jobs))

    @property
    def idle(self) -> bool:
        return not any(runner.jobs for runner in self.runners)

    def choose(self, **choices: Any) -> None:
        """Change fields of `view`."""
        old = self.view
        if "contrast" in choices and choices["contrast"] != old.contrast:
            choices |= {"group": None, "cluster": None}
        if choices.get("before", old.before) != old.before:
            choices |= {"group": None, "cluster": None}
        self.view = replace(old, **choices)
        topics = {name for name, value in choices.items() if value is not getattr(old, name)}
        if "before" in topics:
            topics.add("maps")
            if self.view.before:
                self.need_before()
        self.announce(*topics)
        if topics & {"contrast", "before"}:
            self._test_group()

    def need_before(self) -> None:
        """Have `before` computed; "before" is announced when it is there."""
        mapped = self.mapped
        if mapped is None or self.before or "before" in self.background.jobs:
            return

        def work(job: Job) -> Analysis:
            from carotidmap.findings.analysis import analyze

            return analyze(mapped.study, mapped.settings, previous=mapped, monitor=job, method="arc-length")

        def done(before: Analysis) -> None:
            self.before = before
            self.announce("before", *["maps"] * self.view.before)
            if self.view.before:
                self._test_group()

        self.background.start("before", self._prepared(work), done, title="Mapping by arc length")

    def _test_group(self) -> None:
        self.background.cancel("group")
        analysis, contrast = self.concluded, self.view.contrast
        if analysis is None or (self.view.before and analysis is not self.before):
            return
        if contrast in (None, analysis.findings.group.contrast):
            self.choose(group=analysis.findings.group)
            return
        from carotidmap.findings.groups import group_test

        def failed(text: str) -> None:
            self.choose(contrast=None)
            self.failed.emit("Testing the group", text)

        self.background.start(
            "group",
            lambda job: group_test(analysis, contrast, job),
            lambda group: self.choose(group=group),
            title="Testing the group",
            failed=failed,
        )

    @property
    def contrast(self) -> Contrast | None:
        """The group's contrast, with the default filled in once it is known."""
        return self.view.contrast or (self.analysis.findings.group.contrast if self.analysis else None)

    def _prepared(self, work: Callable[[Job], Mapped]) -> Callable[[Job], Mapped]:
        artery = self.view.artery

        def run(job: Job) -> Mapped:
            from carotidmap.gui.model.prepared import prepare

            mapped = work(job)
            prepare(mapped, artery)
            return mapped

        return run
