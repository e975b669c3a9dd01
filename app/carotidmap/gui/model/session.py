"""All that is done to a study: opening, analysing, correcting and saving.

The pipeline is imported inside the worker, so that the window need not wait for it.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from carotidmap.core.files import is_project
from carotidmap.core.manifest import Kind, Manifest
from carotidmap.core.monitor import Step
from carotidmap.gui.model import opening
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.state import Run, StudyState
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.core.arrays import Floats
    from carotidmap.findings.analysis import Analysis
    from carotidmap.study.model import Correction, MappedStudy

KEPT_RUNS = 6
FIRST_FRAME = 0.3
"""Seconds that the first subject has to be drawn in, before the rest take every core."""
LIVE_INTERVAL = 0.2
"""Least seconds between the steps, and the maps, shown while the optimiser runs."""


class Session(StudyState):
    """The commands. Each starts a job, and changes the state when that is done."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._steps = QTimer(self, singleShot=True, interval=round(1000 * LIVE_INTERVAL))
        self._steps.timeout.connect(self._announce_steps)

    def _announce_steps(self) -> None:
        self.announce("steps")

    # Opening

    def open(self, source: Path | Manifest) -> None:
        """Open a manifest, folder or project. The study on show stays until the new one has a map."""
        if isinstance(source, Path) and is_project(source):
            self._open(source.stem, partial(opening.project, source), path=source)
            return
        place = source.absolute() if isinstance(source, Path) else Path(source.path or "Untitled study")
        name = place.parent.name if place.stem.lower() == "study" else place.stem
        unsaved = isinstance(source, Manifest) and not source.path
        self._open(name, partial(opening.files, source), dirty=unsaved)

    def open_demo(self, kind: Kind = "carotid") -> None:
        name = "Simulated trial" if kind == "carotid" else "Simulated skull vaults"
        self._open(name, partial(opening.demo, kind), demo=True)

    def recover(self, copy: Path) -> None:
        self._open("Recovered study", partial(opening.project, copy), dirty=True, recovered_from=copy)

    def _open(self, name: str, read: Callable[[Job], opening.Opened], **attributes: object) -> None:
        def done(opened: opening.Opened) -> None:
            self._cancel_all()
            self._forget()
            vars(self).update(attributes, name=name, study=opened.study, _whole=opened.whole)
            self.settings = self._applied = opened.settings
            self.view = replace(self.view, artery=opened.artery)
            self.stale = self.glimpsing = opened.mapped.study is not opened.study or bool(opened.whole)
            self._take(opened.mapped, "opened", "study", "settings", "runs")
            if self.glimpsing:
                self.update()
            elif self.analysis is None:
                self._proceed(opened.mapped, optimise=not opened.saved)

        self.cancel()
        self.pipeline.start("open", read, done, title=f"Opening {name}")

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
        """Abandon the work on this study. An export, whose key is its function, is seen through."""
        for runner in self.runners:
            for key in [key for key in runner.jobs if key != "preload" and not callable(key)]:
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
        from carotidmap.study.mapping import map_study

        study, whole, settings, previous = self.study, self._whole, self.settings, self.mapped
        if study is None or previous is None:
            return
        if afresh:  # no warps match settings whose method is open, so only the layout is used again
            previous = replace(previous, settings=Settings())

        def work(job: Job) -> MappedStudy:
            complete = whole(job).with_corrections(study.corrections) if whole else study
            return map_study(complete, settings, previous=previous, monitor=job)

        self._remap(work)

    def add_scans(self, manifest: Manifest, frozen: bool = True) -> None:
        """Go on to a manifest with more scans; with `frozen`, every existing map stays as it is."""
        from carotidmap.study.mapping import extend, map_study

        old, settings, mapped = self.study, self.settings, self.mapped
        assert old is not None and mapped is not None

        def work(job: Job) -> MappedStudy:
            study = opening.with_more_scans(old, manifest, job)
            if frozen:
                return extend(mapped, study, job)
            return map_study(study, settings, previous=mapped, monitor=job)

        self._remap(work, "Adding scans")

    def _remap(self, work: Callable[[Job], MappedStudy], title: str = "Mapping") -> None:
        settings = self.settings

        def done(mapped: MappedStudy) -> None:
            old = self.mapped
            assert old is not None
            ran = old.correspondence.finished or len(old.correspondence.history) > 1
            if mapped.keys != old.keys:
                self.runs = []
            elif mapped.correspondence is not old.correspondence and ran:
                number = self.runs[-1].number + 1 if self.runs else 1
                run = Run(number, old.settings, old.correspondence, old.maps.shapes)
                self.runs = [*self.runs, run][-KEPT_RUNS:]
            self.background.cancel("before")
            self.study, self._applied, self.before, self.stale = mapped.study, settings, None, False
            self.glimpsing, self._whole = False, None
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

        self.stale, self.dirty = True, self.dirty or not self.glimpsing
        self._optimising = False
        self.pipeline.start(
            "analysis",
            self._prepared(work),
            done,
            title=title,
            failed=failed,
            after=FIRST_FRAME * self.glimpsing,
        )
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
        from carotidmap.findings.analysis import conclude
        from carotidmap.gui.model.prepared import prepare, prepare_arteries
        from carotidmap.study import optimising as optimiser

        due = 0.0

        def on_step(job: Job, step: Step) -> None:
            nonlocal due
            job.post(self._step, (step.iteration, step.seconds, step.description_length), step.eigenvalues)
            if (began := time.perf_counter()) > due or job.paused:
                live = optimiser.with_displacement(mapped, step.displacement())
                prepare_arteries(live, [self.view.artery])
                job.post(self._show_live, live)
                ended = time.perf_counter()
                due = ended + max(LIVE_INTERVAL, 5 * (ended - began))

        def work(job: Job) -> Analysis:
            result = mapped
            if optimising:
                job.on_step = lambda step: on_step(job, step)
                result = optimiser.optimise(mapped, job)
                prepare(result, self.view.artery)
                job.post(self._take, result)
            return conclude(result, job)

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
        if not self._steps.isActive():
            self._steps.start()

    def _show_live(self, live: MappedStudy) -> None:
        self._live = live
        if self.analysis:  # a stopped run goes on, and its statistics no longer describe the maps
            self.analysis = None
            self.announce("results")
        if self.view.before:
            self.announce("maps")
        else:
            self.background.cancel("group")
            self.view = replace(self.view, group=None, cluster=None)
            self.announce("maps", "group", "cluster")

    def _take(self, mapped: MappedStudy, *topics: str) -> None:
        """Show a finished stage, and drop the choices that no longer apply to it."""
        from carotidmap.findings.analysis import Analysis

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
            self.withdraw(len(self.study.corrections) - 1)

    def withdraw(self, place: int) -> None:
        """Take back one correction, and keep those made after it."""
        assert self.study is not None
        kept = list(self.study.corrections)
        self.undone.append(kept.pop(place))
        self._set_corrections(tuple(kept))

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
        from carotidmap.storage.project import save_project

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
