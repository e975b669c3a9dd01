"""How one scan's landmarks moved, and how they match another's (Chen and Chiu 2016, Fig. 7)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QSizePolicy, QStackedWidget, QWidget

from carotidmap.core.arrays import Floats, nanmean
from carotidmap.core.motions import rigid_fit, transform
from carotidmap.figures.geometry.camera import default_camera
from carotidmap.figures.geometry.surfaces import surface
from carotidmap.figures.graphs import Ink
from carotidmap.figures.subject_panels import warp_panels
from carotidmap.findings.runs import run_labels
from carotidmap.gui.model.changes import EVERYTHING, Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.optimisation.scans import ScanChoice
from carotidmap.gui.widgets.controls import ElidedLabel, label
from carotidmap.gui.widgets.layouts import column, holding, row
from carotidmap.gui.widgets.linked_maps import LinkedMaps
from carotidmap.gui.widgets.plot import ink_colour
from carotidmap.gui.widgets.scene_view import SceneView
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.initial import initial_shape
from carotidmap.study.model import MappedStudy

TINTS = ("#e8d5b0", "#7fb0e0")
LINES = 350
"""At most so many matches are drawn."""


@dataclass(frozen=True, eq=False)
class Matches:
    """Two scans after a rigid fit of the second to the first."""

    shapes: Floats  # (2, N, 3)
    lines: Floats  # (2, K, 2, 3) a sample of the matches, before and after
    distances: Floats  # (2,) mm: the mean over the landmarks that are matched both before and after


def matches(initial: Floats, final: Floats) -> Matches:
    """From the landmarks (2, N, 3) of two scans, before and after optimisation."""
    stages = np.stack([initial, final]).astype(float)
    known = np.flatnonzero(np.isfinite(stages).all((0, 1, 3)))
    stages[:, 1] = transform(rigid_fit(stages[1, 1, known], stages[1, 0, known]), stages[:, 1])
    ends = stages[:, :, known].swapaxes(1, 2)
    chosen = np.random.default_rng(0).permutation(len(known))[:LINES]
    return Matches(
        stages[1], ends[:, chosen], nanmean(np.linalg.norm(np.diff(ends, axis=2)[:, :, 0], axis=2), 1)
    )


class _FromInitial(Workspace):
    """A page that compares some scans with their arc-length maps, which last as long as the layout."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._layout: object = None
        self._initial: dict[int, Floats] = {}
        self._framed: object = None
        self._pages = QStackedWidget()

    def showEvent(self, event: QShowEvent) -> None:
        if not self._initial:  # finding them was cancelled
            self.invalidate(EVERYTHING)
        super().showEvent(event)

    def lay_out(self, tools: QLayout, views: QWidget) -> None:
        """The views give way to a message while they would show other scans than those chosen."""
        waiting = label("Finding the initial landmarks…", "muted")
        waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for page in (waiting, views):
            self._pages.addWidget(page)
        self.setLayout(column(tools, self._pages))

    def with_initial(self, scans: list[int], draw: Callable[[MappedStudy, Floats, bool], None]) -> None:
        """Call `draw` with the newest maps, the scans' initial landmarks, and whether the scans are new."""
        session, mapped = self.session, self.session.mapped
        assert mapped is not None and session.current is not None
        if mapped.layout is not self._layout:
            self._layout, self._initial = mapped.layout, {}
        if set(scans) <= self._initial.keys():
            self._pages.setCurrentIndex(1)
            shown = (mapped.template, [mapped.keys[scan] for scan in scans])
            draw(session.current, np.stack([self._initial[scan] for scan in scans]), shown != self._framed)
            self._framed = shown
            return

        if not self._initial:  # later scans follow at once
            self._pages.setCurrentIndex(0)

        def done(found: dict[int, Floats]) -> None:
            if mapped.layout is self._layout:
                self._initial |= found
            self.invalidate(Change.MAPS)

        def work(job: Job) -> dict[int, Floats]:
            return {scan: initial_shape(mapped, scan, job) for scan in scans}

        if self not in session.background.jobs:  # when that one is done, it asks again
            session.background.start(self, work, done, title="Finding the initial landmarks")


class WarpPage(_FromInitial):
    figure_layout = "warp"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.scan, self.maps = ScanChoice(session), LinkedMaps(session, "warp", 2)
        self.scan.chosen.connect(self._update)
        for title in self.maps.titles:  # there is nothing to choose
            title.setStyleSheet("::down-arrow { image: none }")
            title.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        about = ElidedLabel(
            "How far the landmarks slid from the initial map, and how their areas changed.", "muted"
        )
        self.lay_out(row(about, None, self.scan), self.maps)

    def refresh(self, changes: Change) -> None:
        if changes & (Change.MAPS | Change.ARTERY | Change.LOOK | Change.THEME):
            self.scan.refresh()
            self._update()
        if Change.LANDMARK in changes:
            self.maps.pin(self.session.view.landmark)

    def _update(self) -> None:
        assert self.session.mapped is not None
        self.with_initial([self.scan.place(self.session.mapped)], self._draw)

    def _draw(self, mapped: MappedStudy, initial: Floats, new: bool) -> None:
        panels = warp_panels(mapped, initial[0], self.scan.place(mapped), self.session.look)
        for title, panel in zip(self.maps.titles, panels, strict=True):
            title.offer({panel.title: panel.title})
        self.maps.show_panels(mapped, panels)
        if new:
            self.maps.frame()


class MatchPage(_FromInitial):
    figure_layout = "correspondence"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.first, self.second = ScanChoice(session), ScanChoice(session, follows=False)
        self.first.chosen.connect(self._pair)
        self.second.chosen.connect(self._update)
        self.view = SceneView(session, 2)
        self.distances = [ElidedLabel(role="muted"), ElidedLabel(role="muted")]
        heads = []
        for name, distance in zip(("Initial map", "Optimised"), self.distances, strict=True):
            title = label(name, "heading")
            for text in (title, distance):
                text.setAlignment(Qt.AlignmentFlag.AlignCenter)
            heads.append(holding(column(title, distance, spacing=1)))
            heads[-1].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        about = ElidedLabel("Lines join a sample of the matches, after a rigid fit.", "muted")
        keys = label("●"), label("●")
        for key, tint in zip(keys, TINTS, strict=True):
            key.setStyleSheet(f"color: {tint}")
        tools = row(about, None, keys[0], self.first, 6, keys[1], self.second)
        self.lay_out(tools, holding(column(row(*heads, spacing=0), self.view)))

    def refresh(self, changes: Change) -> None:
        if changes & (Change.MAPS | Change.ARTERY | Change.THEME):
            pair = self.first.value, self.second.value
            self.first.refresh()
            self.second.refresh()
            (self._update if pair == (self.first.value, self.second.value) else self._pair)()

    def _pair(self) -> None:
        """Match with another visit of the same artery, or else with the next scan."""
        mapped = self.session.mapped
        assert mapped is not None
        first = self.first.place(mapped)
        others = [scan for scan in mapped.study.arteries[self.first.value.artery] if scan != first]
        self.second.value = mapped.keys[others[-1] if others else (first + 1) % len(mapped.keys)]
        self._update()

    def _places(self, mapped: MappedStudy) -> list[int]:
        return [self.first.place(mapped), self.second.place(mapped)]

    def _update(self) -> None:
        assert self.session.mapped is not None
        self.with_initial(self._places(self.session.mapped), self._draw)

    def _draw(self, mapped: MappedStudy, initial: Floats, new: bool) -> None:
        found = matches(initial, mapped.maps.shapes[self._places(mapped)])
        solid, translucent = (surface(mapped.template, shape) for shape in found.shapes)
        inks: list[Ink] = ["muted", run_labels(self.session.trace.runs, mapped.settings)[-1].ink]
        for pane, scene in enumerate(self.view.scenes):
            scene.show_mesh("solid", solid, TINTS[0], 0.55)
            scene.show_mesh("translucent", translucent, TINTS[1], 0.2)
            scene.show_lines("matches", found.lines[pane], ink_colour(inks[pane]), 2.2)
            self.distances[pane].setText(
                f"Matched landmarks lie {found.distances[pane]:.2f} mm apart on average"
            )
        if new:
            self.view.frame(default_camera(mapped.template, found.shapes[0]), found.shapes.reshape(-1, 3))
        self.view.redraw()
