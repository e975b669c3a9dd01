"""What the window knows of the open study, and which of it is on show. Views subscribe to `changed`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from PySide6.QtCore import QObject, Signal

from carotidmap.core.errors import InputError
from carotidmap.gui.model.changes import NOTHING, Change
from carotidmap.gui.model.document import Document
from carotidmap.gui.model.jobs import Job, Runner
from carotidmap.gui.model.optimiser_trace import OptimiserTrace
from carotidmap.gui.model.results import Phase, Results
from carotidmap.gui.model.view_state import Choices, ViewState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.figures.choices import FigureChoices
    from carotidmap.figures.panels import Look, SubjectView
    from carotidmap.findings.analysis import Analysis
    from carotidmap.findings.contrasts import Contrast
    from carotidmap.findings.plan import Plan
    from carotidmap.study.model import MappedStudy, Study

JOURNAL_DPI = 300


class StudyState(QObject):
    """Views read it, and change nothing but `view` and `plan`, through `choose` and `set_plan`."""

    changed = Signal(object)  # a `Change`
    failed = Signal(str, str)  # title, explanation
    nothing_read = Signal(str, str, object)  # the same, and the `NothingRead` error
    asked = Signal(str, str, object)  # a heading, a question, and what each answer does
    said = Signal(str)  # a passing message for the status bar
    revealed = Signal(str)  # emit a workspace's name to bring it to the front
    figure_wanted = Signal(str)  # emit a layout's name to open the export dialog on it
    file_wanted = Signal(tuple, object)  # the arguments of `Files.ask_destination`, and what gets the path
    looked_at = Signal(object)  # an `Artery` was shown, so its files are worth watching
    closing = Signal()  # the window is going: release what Qt would not

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.pipeline = Runner(self)  # opening and analysing
        self.background = Runner(self)  # tests, exports and all else that may take seconds
        self.previews = Runner(self)  # what follows a click at once; never shown in the status bar
        self.log_writer = Runner(self)  # the review's log, which must not wait behind an export
        self.reading = Runner(self)  # images, which may be large and must hold up no preview
        self.runners = (self.pipeline, self.background, self.previews, self.log_writer, self.reading)
        for runner in self.runners:
            runner.failed.connect(self.failed)
        for runner in (self.pipeline, self.background):
            runner.changed.connect(self._announce_status)
        self._clear()

    def _clear(self) -> None:
        self.phase = Phase.CLOSED
        self.document = Document()
        self.study: Study | None = None  # with every correction made so far
        self.settings = Settings()  # as last asked for
        self._plan: Plan | None = None
        self.results: Results | None = None
        self.trace = OptimiserTrace()
        self.view = ViewState()

    def announce(self, changes: Change) -> None:
        self.changed.emit(changes)

    def _announce_status(self) -> None:
        self.announce(Change.STATUS)

    # The maps. While the study is blind, only `mapped` is given out, and only Review may draw it.

    @property
    def blind(self) -> bool:
        return self.study is not None and self.study.blind

    @property
    def one_person(self) -> bool:
        """Whether the study is of a patient, and so has no group."""
        return self.study is not None and len({key.subject for key in self.study.records}) == 1

    @property
    def _visible(self) -> Results | None:
        return None if self.blind else self.results

    @property
    def mapped(self) -> MappedStudy | None:
        """The last stage to finish."""
        return self.results.mapped if self.results else None

    @property
    def analysis(self) -> Analysis | None:
        """`mapped`, once its statistics are done."""
        return self._visible.analysis if self._visible else None

    @property
    def before(self) -> Analysis | None:
        """The study by arc length alone, on the same template; `view.before` has it computed."""
        return self._visible.before if self._visible else None

    @property
    def current(self) -> MappedStudy | None:
        """The newest maps, live ones included, whatever the before and after switch says."""
        return (self._visible.live or self._visible.mapped) if self._visible else None

    @property
    def shown(self) -> MappedStudy | None:
        """What every map draws."""
        return self.before if self.view.before and self.before else self.current

    @property
    def tested(self) -> MappedStudy:
        """What each artery's verdict is from: `shown`, but never live maps, which would take too long."""
        assert self.results is not None and self.shown is not None
        return self.results.mapped if self.shown is self.results.live else self.shown

    @property
    def concluded(self) -> Analysis | None:
        """`shown`, if it has its statistics."""
        return next((a for a in (self.before, self.analysis) if a is not None and a is self.shown), None)

    # The work

    @property
    def job(self) -> Job | None:
        """The analysis in progress."""
        return self.pipeline.jobs.get("analysis")

    @property
    def stale(self) -> bool:
        """Whether `mapped` lacks something of `study` or `settings`."""
        return self.phase in (Phase.FIRST_LOOK, Phase.OUT_OF_DATE)

    @property
    def optimising(self) -> bool:
        return self.phase is Phase.OPTIMISING

    @property
    def paused(self) -> bool:
        return self.job is not None and self.job.paused

    @property
    def exporting(self) -> bool:
        """Whether a file that the user asked for is still being written."""
        return any(job.lasting and job.title for job in self.background.jobs.values())

    @property
    def idle(self) -> bool:
        return not any(runner.jobs for runner in self.runners)

    # The user's choices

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

    def choose(self, **choices: Unpack[Choices]) -> None:
        """Change fields of `view`."""
        old, view = self.view, replace(self.view, **choices)
        switched = view.before != old.before
        self.view = replace(view, group=None, cluster=None) if switched else view
        self.announce(self.view.changes_from(old) | (Change.MAPS if switched else NOTHING))
        if switched:
            self.follow_results()

    @property
    def figure_choices(self) -> FigureChoices:
        """Those of the export dialog, in the present look."""
        from carotidmap.figures.choices import FigureChoices, choices_from_data

        saved = {"dpi": JOURNAL_DPI} | (self.view.figures or {})
        with suppress(InputError):  # a later version saved them
            return replace(choices_from_data(saved), look=self.look)
        return FigureChoices(dpi=JOURNAL_DPI, look=self.look)

    def set_figure_choices(self, choices: FigureChoices) -> None:
        from carotidmap.figures.choices import choices_to_data

        self.document.dirty = True
        self.choose(figures=choices_to_data(choices))
        self.announce(Change.STATUS)

    # The plan

    @property
    def plan(self) -> Plan:
        """As last asked for. Once `planning` is over, it is that of `analysis`."""
        from carotidmap.findings.plan import Plan

        return self._plan or Plan()

    @property
    def planning(self) -> bool:
        """Whether the statistics on show are still those of an earlier plan."""
        return self.concluded is not None and self.concluded.plan != self.plan

    @property
    def contrast(self) -> Contrast | None:
        """The plan's comparison, with the study's defaults filled in."""
        if self.concluded and not self.planning:
            return self.concluded.findings.group.contrast
        return self.plan.contrast(self.shown) if self.shown else None

    def set_plan(self, plan: Plan) -> None:
        """Run the statistics under another plan. If the study refuses it, the old one returns."""
        if plan != self.plan:
            self.document.dirty = True
            self.take_plan(plan)
            self.follow_results()

    def take_plan(self, plan: Plan, also: Change = NOTHING) -> None:
        """Hold a plan, and mark its regions on the maps."""
        import numpy as np

        old, region = self.view, None
        if self.mapped and plan.regions:
            with suppress(InputError):  # the statistics will say why
                region = np.any([each.mask(self.mapped.template) for each in plan.regions], axis=0)
        same_region = region is not None and old.region is not None and np.array_equal(region, old.region)
        self._plan, self.view = plan, old if same_region else replace(old, region=region)
        if old.group and self.mapped and old.group.contrast != plan.contrast(self.mapped):
            self.view = replace(self.view, group=None, cluster=None)
        self.announce(self.view.changes_from(old) | Change.PLAN | Change.STATUS | also)

    def follow_results(self) -> None:
        """Compute what the choices need beyond the results: the initial maps, and the plan's statistics."""
        self.background.cancel("plan")
        if self.view.before and not self.before and not self.blind:
            self._compute_before()
        elif self.concluded and not self.planning:
            self.choose(group=self.concluded.findings.group)
        if self.analysis and (self.planning or self.analysis.plan != self.plan):
            self._replan(self.analysis)

    def _compute_before(self) -> None:
        mapped, artery, plan = self.mapped, self.view.artery, self.plan
        if mapped is None or "before" in self.background.jobs:
            return

        def work(job: Job) -> Analysis:
            from carotidmap.findings.analysis import conclude
            from carotidmap.gui.model.render_cache import prepare
            from carotidmap.study.initial import arc_length

            before = conclude(arc_length(mapped, job), job, plan=plan)
            prepare(before, artery)
            return before

        def done(before: Analysis) -> None:
            assert self.results is not None
            self.results = replace(self.results, before=before)
            if self.view.before:
                self.announce(Change.BEFORE | Change.MAPS)
                self.follow_results()

        self.background.start("before", work, done, title="Mapping by arc length")

    def _replan(self, analysis: Analysis) -> None:
        from carotidmap.findings.analysis import replan

        plan, before = self.plan, self.before if self.view.before else None

        def work(job: Job) -> tuple[Analysis, Analysis | None]:
            return replan(analysis, plan, job), before and replan(before, plan, job)

        def done(found: tuple[Analysis, Analysis | None]) -> None:
            assert self.results is not None and self.analysis is not None
            after = replace(found[0], study=self.analysis.study)  # the log may have grown meanwhile
            self.results = replace(self.results, mapped=after, analysis=after, before=found[1] or self.before)
            self.take_plan(after.plan, Change.RESULTS)
            self.follow_results()

        def failed(text: str) -> None:
            self.take_plan(analysis.plan)
            if not self.planning:
                self.follow_results()
            self.failed.emit("Changing the plan", text)

        self.background.start("plan", work, done, title="Running the statistics", failed=failed)
