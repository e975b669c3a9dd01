"""Takes an open study through its phases: mapping, optimising and the statistics.

The pipeline is imported inside the methods, so that the first screen need not wait for it.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from PySide6.QtCore import QObject, QTimer, Signal

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor, Step
from carotidmap.gui.model import opening
from carotidmap.gui.model.changes import EVERYTHING, NOTHING, Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.optimiser_trace import HistoryRow
from carotidmap.gui.model.results import Phase, Results
from carotidmap.gui.model.state import StudyState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats
    from carotidmap.findings.analysis import Analysis
    from carotidmap.findings.plan import Plan
    from carotidmap.study.model import MappedStudy, Study
    from carotidmap.study.runs import Run

Mapped = TypeVar("Mapped", bound="MappedStudy")

FIRST_FRAME = 0.3
"""Seconds that the first subject has to be drawn in, before the rest take every core."""
LIVE_INTERVAL = 0.2
"""Least seconds between the steps, and the maps, shown while the optimiser runs."""
LIVE_SPACING = 5
"""The optimiser works this many times as long as a live map took, before it makes the next."""
NEW_RESULTS = (Change.RESULTS | Change.MAPS | Change.STEPS | Change.STATUS) | (
    Change.ARTERY | Change.GROUP | Change.CLUSTER | Change.REGION
)


class Analyser(QObject):
    """Each command starts a job. This class alone sets the phase and the results of an open study."""

    refused = Signal(str, str, object)  # mapping failed: the title, the explanation and the error

    def __init__(self, state: StudyState) -> None:
        super().__init__(state)
        self.state = state
        self._read_whole: Callable[[Monitor], Study] | None = None  # see `Opened.whole`
        self._when_mapped: Callable[[], object] | None = None
        self._reviewing = False
        self._owed = False  # the optimiser and the statistics are waiting for the review to end
        self._steps = QTimer(self, singleShot=True, interval=round(1000 * LIVE_INTERVAL))
        self._steps.timeout.connect(self._announce_steps)

    def _announce_steps(self) -> None:
        self.state.announce(Change.STEPS)

    @property
    def _results(self) -> Results:
        assert self.state.results is not None
        return self.state.results

    def begin(self, opened: opening.Opened) -> None:
        """Show a study that has just been opened, and do what is left of its analysis."""
        state, mapped = self.state, opened.mapped
        state.study, state.settings = opened.study, opened.settings
        state.results = Results(mapped, opened.settings)
        state.view, state.trace.runs = opened.view, opened.runs
        self._read_whole, self._when_mapped, self._owed = opened.whole, None, False
        first_look = mapped.study is not opened.study or opened.whole is not None
        self._show(mapped, EVERYTHING, Phase.FIRST_LOOK if first_look else None, opened.plan)
        if state.view.group and opened.view.cluster in range(1, len(state.view.group.clusters) + 1):
            state.choose(cluster=opened.view.cluster)
        if first_look:
            self.update()
        elif self._results.analysis is None:  # a run that was stopped stays so
            self._proceed(optimise=not (opened.saved and len(mapped.correspondence.history) > 1))

    # Mapping

    def set_settings(self, settings: Settings) -> None:
        """Analyse again with other settings. If the study refuses them, the old ones return."""
        if settings != self.state.settings:
            self.state.settings = settings
            self.update()

    def restart(self, settings: Settings | None = None) -> None:
        """Optimise from the initial landmarks, even if nothing has changed."""
        self.state.settings = settings or self.state.settings
        self.update(afresh=True)

    def update(self, afresh: bool = False, after_review: bool = False) -> None:
        """Bring the results up to date with `study` and `settings`, redoing only what depends on a change.

        With `after_review`, only the maps are made until the user leaves Review.
        """
        from carotidmap.study.mapping import extend, map_study

        study, settings, previous = self.state.study, self.state.settings, self.state.mapped
        read_whole = self._read_whole
        if study is None or previous is None:
            return
        if afresh:  # no warps match settings whose method is open, so only the layout is used again
            previous = replace(previous, settings=Settings())

        keep_frozen = after_review and previous.layout.frozen and settings == self._results.asked

        def work(job: Job) -> MappedStudy:
            if keep_frozen and study.keys == previous.keys:
                with suppress(InputError):  # the decision changes a map
                    return extend(previous, study, job)
            complete = read_whole(job).with_corrections(study.corrections) if read_whole else study
            return map_study(complete, settings, previous=previous, monitor=job)

        self._remap(work, after_review)

    def adopt(self, mapped: MappedStudy) -> None:
        """Go on from the maps of a revised study table."""
        from carotidmap.study.runs import comparable

        state = self.state
        resume = state.optimising or mapped.correspondence is not self._results.mapped.correspondence
        state.pipeline.cancel("analysis")
        was_blind, state.document.dirty = state.blind, True
        self._take_maps(
            mapped, state.settings, state.trace.runs if comparable(self._results.mapped, mapped) else ()
        )
        self._proceed(optimise=resume or self._owed)
        if state.blind != was_blind:
            self.take_blinding()

    def take_log(self) -> None:
        """Follow new entries of the log on which no result depends."""
        state, results = self.state, self._results
        if not state.stale:
            mapped = self._with_latest_log(results.mapped)
            analysis = cast("Analysis", mapped) if results.analysis else None
            before = results.before and self._with_latest_log(results.before)
            state.study = mapped.study
            state.results = replace(results, mapped=mapped, analysis=analysis, before=before)

    def take_blinding(self) -> None:
        state = self.state
        state.view = replace(state.view, group=None, cluster=None)
        state.announce(NEW_RESULTS | Change.BLINDING)
        state.follow_results()

    def _with_latest_log(self, mapped: Mapped) -> Mapped:
        """An entry that bears on the results starts a new job, so those that came meanwhile do not."""
        assert self.state.study is not None
        log = self.state.study.corrections
        if len(log) <= len(mapped.study.corrections):
            return mapped
        return replace(mapped, study=mapped.study.with_corrections(log))

    def _take_maps(self, mapped: MappedStudy, asked: Settings, runs: tuple[Run, ...]) -> None:
        state = self.state
        state.trace.runs = runs
        state.background.cancel("before")
        state.study, self._read_whole = mapped.study, None
        state.results = replace(self._results, asked=asked, before=None)
        self._show(mapped, Change.STUDY | Change.RUNS)

    def when_mapped(self, act: Callable[[], object]) -> None:
        """Do something once the maps reflect the latest corrections and settings."""
        if self.state.stale:
            self._when_mapped = act
            self.optimise()
        else:
            act()

    def _remap(self, work: Callable[[Job], MappedStudy], after_review: bool) -> None:
        from carotidmap.gui.model.render_cache import prepare
        from carotidmap.study.runs import runs_before

        state = self.state
        settings, artery = state.settings, state.view.artery
        old, earlier = self._results.mapped, state.trace.runs
        first_look = state.phase is Phase.FIRST_LOOK

        def prepared(job: Job) -> tuple[MappedStudy, tuple[Run, ...]]:
            mapped = work(job)
            prepare(mapped, artery)
            return mapped, runs_before(mapped, old, earlier, job)

        def done(found: tuple[MappedStudy, tuple[Run, ...]]) -> None:
            mapped, runs = found
            self._owed = after_review and self._reviewing
            self._take_maps(self._with_latest_log(mapped), settings, runs)
            if not self._owed:
                self._proceed()
            act, self._when_mapped = self._when_mapped, None
            if act:
                act()

        def failed(text: str) -> None:
            results = self._results
            state.settings, self._when_mapped = results.asked, None
            if not first_look and results.mapped.study is state.study:
                self._show(results.mapped)
            state.announce(Change.SETTINGS | Change.STATUS)
            self.refused.emit(job.title, text, job.error)

        if not first_look:
            state.phase, state.document.dirty = Phase.OUT_OF_DATE, True
        delay = FIRST_FRAME if first_look else 0.0
        job = state.pipeline.start("analysis", prepared, done, title="Mapping", failed=failed, after=delay)
        state.announce(Change.SETTINGS | Change.STATUS)

    # Optimising and concluding

    @property
    def deferred(self) -> bool:
        """Whether the maps are corrected, and the rest waits for the user to leave Review."""
        return self._owed and self.state.phase is Phase.PROVISIONAL

    def set_reviewing(self, reviewing: bool) -> None:
        """So that a run of corrections is followed by one analysis, not by one each."""
        self._reviewing = reviewing
        if not reviewing and self.deferred and not self.state.job:
            self._proceed()

    def optimise(self) -> None:
        """Resume if paused, continue a stopped run, finish what was cancelled, or else start again."""
        state = self.state
        if state.job:
            self.pause(False)
        elif state.stale:
            self.update()
        elif state.mapped and (self._results.analysis is None or not state.mapped.correspondence.finished):
            self._proceed()
        else:
            self.restart()

    def pause(self, paused: bool = True) -> None:
        if job := self.state.job:
            job.pause(paused)
            self.state.announce(Change.STATUS)

    def stop(self) -> None:
        """End the optimiser where it is, and run the statistics on that."""
        if job := self.state.job:
            job.stop()
            self.state.announce(Change.STATUS)

    def cancel(self) -> None:
        """Abandon the analysis in progress; the last finished stage stays."""
        self.state.pipeline.cancel("analysis")
        self._when_mapped = None
        if self.state.optimising:
            self._show(self._results.mapped)

    def _proceed(self, optimise: bool = True) -> None:
        from carotidmap.findings.analysis import conclude
        from carotidmap.gui.model.planning import fitted
        from carotidmap.gui.model.render_cache import prepare, prepare_arteries
        from carotidmap.study import optimising as optimiser

        state, mapped = self.state, self._results.mapped
        optimising = optimise and not mapped.correspondence.finished
        live_due, self._owed = 0.0, False

        def on_step(job: Job, step: Step) -> None:
            nonlocal live_due
            row = HistoryRow(step.iteration, step.seconds, step.description_length)
            job.post(self._show_step, row, step.eigenvalues)
            if (began := time.perf_counter()) > live_due or job.paused:
                live = optimiser.with_displacement(mapped, step.displacement())
                prepare_arteries(live, [state.view.artery])
                job.post(self._show_live, live)
                ended = time.perf_counter()
                live_due = ended + max(LIVE_INTERVAL, LIVE_SPACING * (ended - began))

        def work(job: Job) -> tuple[Analysis, Plan, str]:
            result = mapped
            if optimising:
                job.on_step = partial(on_step, job)
                result = optimiser.optimise(mapped, job)
                prepare(result, state.view.artery)
                job.post(self._show, result)
            asked = state.plan
            plan, trouble = fitted(asked, result)
            return conclude(result, job, plan=plan), asked, trouble

        def done(found: tuple[Analysis, Plan, str]) -> None:
            analysis, asked, trouble = found
            # While blind the plan is kept as it is: what is wrong with it may name the arms.
            settled = asked == state.plan and not (trouble and state.blind)
            if optimise and not state.document.demo:
                state.document.dirty = True
            self._show(analysis, plan=analysis.plan if settled else None)
            if trouble and settled:
                state.asked.emit("The analysis plan no longer fits the study", trouble, {"Close": None})

        def failed(text: str) -> None:
            self.cancel()
            state.failed.emit("Analysing", text)

        if optimising:
            state.phase = Phase.OPTIMISING
        state.pipeline.start("analysis", work, done, title="Analysing", failed=failed)

    def _show_step(self, row: HistoryRow, eigenvalues: Floats) -> None:
        self.state.trace.add_step(row, eigenvalues)
        if not self._steps.isActive():
            self._steps.start()

    def _show_live(self, live: MappedStudy) -> None:
        state, changes = self.state, Change.MAPS
        if self._results.analysis:  # a stopped run goes on, and its statistics no longer describe the maps
            changes |= Change.RESULTS
        state.results = replace(self._results, live=live, analysis=None)
        state.background.cancel("plan")
        if not state.view.before:
            state.view = replace(state.view, group=None, cluster=None)
            changes |= Change.GROUP | Change.CLUSTER
        state.announce(changes)

    def _show(
        self,
        mapped: MappedStudy,
        also: Change = NOTHING,
        phase: Phase | None = None,
        plan: Plan | None = None,
    ) -> None:
        """Take a finished stage, and drop the choices that no longer apply to it."""
        from carotidmap.findings.analysis import Analysis

        state, old = self.state, self._results.mapped
        if phase is None:
            mapped = self._with_latest_log(mapped)
            state.study = mapped.study
        analysis = mapped if isinstance(mapped, Analysis) else None
        state.results = replace(self._results, mapped=mapped, analysis=analysis, live=None)
        state.phase = phase or (Phase.CONCLUDED if analysis else Phase.PROVISIONAL)
        state.trace.reset_to(mapped.correspondence)
        view = replace(state.view, group=None, cluster=None)
        if view.artery not in mapped.study.arteries:
            view = replace(view, artery=next(iter(mapped.study.arteries)), visits=None)
        if old.template != mapped.template:
            view = replace(view, landmark=None)
        if old.settings.measure != mapped.settings.measure:
            view = replace(view, look=replace(state.look, ranges={}))
        if old.keys != mapped.keys:
            view = replace(view, visits=None)
        state.view = view
        state.take_plan(plan or state.plan, NEW_RESULTS | also)
        state.follow_results()
