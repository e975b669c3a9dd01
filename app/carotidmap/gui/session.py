"""The open study and all that is done to it. Views subscribe to `changed` and never compute results.

The pipeline is imported inside the worker, so that the window need not wait for it.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from PySide6.QtCore import QObject, Signal

from carotidmap.core.manifest import Kind, Manifest
from carotidmap.core.monitor import Step
from carotidmap.gui.jobs import Job, Runner
from carotidmap.gui.view_state import ViewState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats
    from carotidmap.core.correspondence import Correspondence
    from carotidmap.figures.panels import Look, SubjectView
    from carotidmap.study.analysis import Analysis
    from carotidmap.study.contrasts import Contrast
    from carotidmap.study.model import Correction, MappedStudy, Study

PROJECT_SUFFIX = ".carotid"
Mapped = TypeVar("Mapped", bound="MappedStudy")
KEPT_RUNS = 6
LIVE_INTERVAL = 0.2
"""Least seconds between the maps shown while the optimiser runs."""


@dataclass(frozen=True, eq=False)
class Run:
    """An earlier optimisation of the same scans, kept for comparison."""

    number: int
    settings: Settings
    correspondence: Correspondence
    shapes: Floats  # (S, N, 3)


class Session(QObject):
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

    # What to show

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
        from carotidmap.study.selection import select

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
            from carotidmap.study.pipeline import analyze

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
        from carotidmap.study.groups import group_test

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

    # Opening

    def open(self, source: Path | Manifest, recovered: bool = False) -> None:
        """Open a manifest, folder or project. The study on show stays until the new one has its maps."""
        if isinstance(source, Path) and source.suffix.lower() == PROJECT_SUFFIX:

            def read_project(job: Job) -> MappedStudy:
                from carotidmap.study.project import open_project

                return open_project(source, job)

            name, path = ("Recovered study", None) if recovered else (source.stem, source)
            self._open(
                name,
                read_project,
                path,
                dirty=recovered,
                resume=False,
                recovered_from=source if recovered else None,
            )
            return

        def read(job: Job) -> MappedStudy:
            from carotidmap.study.loading import load_study
            from carotidmap.study.pipeline import map_study

            return map_study(load_study(source, skip_bad=True, monitor=job), monitor=job)

        place = source.absolute() if isinstance(source, Path) else Path(source.path or "Untitled study")
        name = place.parent.name if place.stem.lower() == "study" else place.stem
        self._open(name, read, dirty=isinstance(source, Manifest) and not source.path)

    def open_demo(self, kind: Kind = "carotid") -> None:
        def simulate(job: Job) -> MappedStudy:
            from carotidmap.study.demo import demo_study
            from carotidmap.study.pipeline import map_study

            return map_study(demo_study(kind, job), monitor=job)

        self._open("Simulated trial" if kind == "carotid" else "Simulated skull vaults", simulate, demo=True)

    def _open(
        self,
        name: str,
        read: Callable[[Job], MappedStudy],
        path: Path | None = None,
        dirty: bool = False,
        resume: bool = True,
        demo: bool = False,
        recovered_from: Path | None = None,
    ) -> None:
        def done(mapped: MappedStudy) -> None:
            self._cancel_all()
            self._forget()
            self.name, self.path, self.dirty, self.study = name, path, dirty, mapped.study
            self.demo, self.recovered_from = demo, recovered_from
            if not resume:
                self.settings = self._applied = mapped.settings
            self._take(mapped, "opened", "study", "settings", "runs")
            if resume or self.analysis is None:
                self._proceed(mapped, optimise=resume)

        self.cancel()
        self.pipeline.start("open", self._prepared(read), done, title=f"Opening {name}")

    def _prepared(self, work: Callable[[Job], Mapped]) -> Callable[[Job], Mapped]:
        artery = self.view.artery

        def run(job: Job) -> Mapped:
            from carotidmap.gui.prepared import prepare

            mapped = work(job)
            prepare(mapped, artery)
            return mapped

        return run

    def close_study(self) -> None:
        self._cancel_all()
        self._forget()
        self.announce("opened", "study", "settings", "results", "maps", "steps", "runs", "status")

    def close(self) -> None:
        """End all work and its threads."""
        self._cancel_all()
        for runner in self.runners:
            runner.close()

    def _cancel_all(self) -> None:
        for runner in self.runners:
            for key in [key for key in runner.jobs if key != "preload"]:
                runner.cancel(key)

    # Analysing

    def set_settings(self, settings: Settings) -> None:
        """Analyse again with other settings. If the study refuses them, the old ones return."""
        if settings != self.settings:
            self.settings = settings
            self.update()

    def restart(self, settings: Settings | None = None) -> None:
        """Optimise from the initial landmarks, even if nothing has changed."""
        self.settings = settings or self.settings
        self.update(afresh=True)

    def update(self, afresh: bool = False) -> None:
        """Bring the results up to date with `study` and `settings`, redoing only what depends on a change."""
        from carotidmap.study.pipeline import map_study

        study, settings, previous = self.study, self.settings, self.mapped
        if study is None or previous is None:
            return
        if afresh:  # no warps match settings whose method is open, so only the layout is used again
            previous = replace(previous, settings=Settings())
        self._remap(lambda job: map_study(study, settings, previous=previous, monitor=job))

    def add_scans(self, manifest: Manifest, frozen: bool = True) -> None:
        """Go on to a manifest with more scans; with `frozen`, every existing map stays as it is."""
        from carotidmap.study.loading import load_study
        from carotidmap.study.pipeline import extend, map_study

        old, settings, mapped = self.study, self.settings, self.mapped
        assert old is not None and mapped is not None

        def work(job: Job) -> MappedStudy:
            study = load_study(manifest, skip_bad=True, previous=old, monitor=job)
            study = study.with_corrections(old.corrections)
            if frozen:
                return extend(mapped, study, job)
            return map_study(study, settings, previous=mapped, monitor=job)

        self._remap(work, "Adding scans")

    def _remap(self, work: Callable[[Job], MappedStudy], title: str = "Updating the maps") -> None:
        settings = self.settings

        def done(mapped: MappedStudy) -> None:
            old = self.mapped
            assert old is not None
            if mapped.keys != old.keys:
                self.runs = []
            elif mapped.correspondence is not old.correspondence:
                number = self.runs[-1].number + 1 if self.runs else 1
                run = Run(number, old.settings, old.correspondence, old.maps.shapes)
                self.runs = [*self.runs, run][-KEPT_RUNS:]
            self.background.cancel("before")
            self.study, self._applied, self.before, self.stale = mapped.study, settings, None, False
            self._take(mapped, "study", "runs")
            if self.view.before:
                self.need_before()
            self._proceed(mapped)
            while self._after_update:
                self._after_update.pop()()

        def failed(text: str) -> None:
            self.settings, self._after_update = self._applied, []
            self.stale = self.mapped is not None and self.mapped.study is not self.study
            self.announce("settings", "status")
            self.failed.emit(title, text)

        self.stale = self.dirty = True
        self._optimising = False
        self.pipeline.start("analysis", self._prepared(work), done, title=title, failed=failed)
        self.announce("settings", "status")

    def optimise(self) -> None:
        """Resume if paused, continue a stopped run, finish what was cancelled, or else start again."""
        if self.job:
            self.pause(False)
        elif self.stale:
            self.update()
        elif self.mapped and (self.analysis is None or not self.mapped.correspondence.finished):
            self._proceed(self.mapped)
        else:
            self.restart()

    def pause(self, paused: bool = True) -> None:
        if self.job:
            self.job.pause(paused)
            self.announce("status")

    def stop(self) -> None:
        """End the optimiser where it is, and run the statistics on that."""
        if self.job:
            self.job.stop()
            self.announce("status")

    def cancel(self) -> None:
        """Abandon the analysis in progress; the last finished stage stays."""
        self.pipeline.cancel("analysis")
        if self._live and self.mapped:
            self._take(self.mapped)

    def _proceed(self, mapped: MappedStudy, optimise: bool = True) -> None:
        from carotidmap.study import pipeline

        due = 0.0

        def on_step(job: Job, step: Step) -> None:
            nonlocal due
            job.post(self._step, (step.iteration, step.seconds, step.description_length), step.eigenvalues)
            if (began := time.perf_counter()) > due or job.paused:
                job.post(self._show_live, pipeline.with_displacement(mapped, step.displacement()))
                ended = time.perf_counter()
                due = ended + max(LIVE_INTERVAL, 5 * (ended - began))

        def work(job: Job) -> Analysis:
            result = mapped
            if optimising:
                job.on_step = lambda step: on_step(job, step)
                result = pipeline.optimise(mapped, job)
                job.post(self._take, result)
            return pipeline.conclude(result, job)

        def done(analysis: Analysis) -> None:
            self.dirty = self.dirty or (optimise and not self.demo)
            self._take(analysis)

        self._optimising = optimising = optimise and not mapped.correspondence.finished
        self.pipeline.start("analysis", work, done, title="Analysing")

    def _step(self, row: tuple[float, ...], eigenvalues: Floats) -> None:
        while self.history and self.history[-1][0] >= row[0]:
            self.history.pop()
        self.history.append(row)
        self.eigenvalues = eigenvalues
        self.announce("steps")

    def _show_live(self, live: MappedStudy) -> None:
        self._live = live
        if self.view.before:
            self.announce("maps")
        else:
            self.background.cancel("group")
            self.view = replace(self.view, group=None, cluster=None)
            self.announce("maps", "group", "cluster")

    def _take(self, mapped: MappedStudy, *topics: str) -> None:
        """Show a finished stage, and drop the choices that no longer apply to it."""
        from carotidmap.study.analysis import Analysis

        view, old = self.view, self.mapped
        self.mapped, self._live, self._optimising = mapped, None, False
        self.analysis = mapped if isinstance(mapped, Analysis) else None
        self.history = [tuple(row) for row in mapped.correspondence.history.tolist()]
        self.eigenvalues = mapped.correspondence.eigenvalues
        if view.artery not in mapped.study.arteries:
            view = replace(view, artery=next(iter(mapped.study.arteries)), visits=None)
        if old and old.template != mapped.template:
            view = replace(view, landmark=None, region=None)
        if old and old.settings.measure != mapped.settings.measure:
            view = replace(view, look=replace(self.look, ranges={}))
        if old and old.keys != mapped.keys:
            view = replace(view, contrast=None, visits=None)
        self.view = replace(view, group=None, cluster=None)
        self.announce("results", "maps", "steps", "status", "artery", "group", "cluster", "region", *topics)
        self._test_group()

    # Reviewing

    def correct(self, correction: Correction) -> None:
        """Log a reviewer's decision beside the manifest, and analyse again."""
        assert self.study is not None
        self.undone = []
        self._set_corrections((*self.study.corrections, correction))

    def undo(self) -> None:
        if self.study and self.study.corrections:
            self.undone.append(self.study.corrections[-1])
            self._set_corrections(self.study.corrections[:-1])

    def redo(self) -> None:
        if self.study and self.undone:
            self._set_corrections((*self.study.corrections, self.undone.pop()))

    def _set_corrections(self, corrections: tuple[Correction, ...]) -> None:
        from carotidmap.study.corrections import save_corrections

        assert self.study is not None
        self.study = self.study.with_corrections(corrections)
        self.update()
        self.announce("study")
        try:
            save_corrections(self.study)
        except OSError as error:
            advice = "They apply in this window; save the project to keep them."
            self.failed.emit("Saving the corrections beside the manifest", f"{error.strerror}. {advice}")

    # Saving

    def export(self, title: str, write: Callable[[Job], str]) -> None:
        """Write something in its turn; `write` gives the message to show when it is done."""
        self.background.start(write, write, self.said.emit, title=title)

    def save(self, path: Path, then: Callable[[], object] = lambda: None) -> None:
        """Write the project: the last finished stage, from which a reopened study goes on."""
        from carotidmap.study.project import save_project

        mapped = self.mapped
        assert mapped is not None
        if self.stale:  # the file must hold the latest corrections and settings
            self._after_update = [lambda: self.save(path, then)]
            self.optimise()
            return

        def done(_: object) -> None:
            self.path, self.name, self.dirty = path, path.stem, self.stale or mapped is not self.mapped
            self.announce("saved")
            self.said.emit(f"Saved {path}")
            then()

        self.background.start(
            "save", lambda job: save_project(mapped, path, job), done, title="Saving the project"
        )
