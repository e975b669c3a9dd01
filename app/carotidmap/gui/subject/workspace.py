"""The Subject workspace."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut

from carotidmap.core.arrays import extreme
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.panels import SUBJECT_OVERLAYS, Panel, Shown, SubjectView
from carotidmap.figures.subject_panels import subject_panels, with_measure
from carotidmap.findings.quantities import measure
from carotidmap.findings.selection import select
from carotidmap.findings.subjects import quality_flags
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.render_cache import prepare_arteries
from carotidmap.gui.model.session import Session
from carotidmap.gui.subject.point import PointDetail
from carotidmap.gui.subject.subject_table import SubjectTable
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import ElidedLabel, button, check_box, set_available
from carotidmap.gui.widgets.layouts import GAP, card, row, splitter
from carotidmap.gui.widgets.linked_maps import LinkedMaps
from carotidmap.gui.widgets.overlay import OverlayChoice
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.model import MappedStudy

WHAT_IS_MAPPED = Change.ARTERY | Change.VISITS | Change.PER_YEAR | Change.MEASURE | Change.COLUMNS


class SubjectWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.subjects, self.point, self.maps = (
            SubjectTable(session),
            PointDetail(session),
            LinkedMaps(session, "subject"),
        )
        self.name, self.flags = ElidedLabel(role="title"), ElidedLabel(role="warning")
        self.name.setMinimumWidth(100)
        self.measure = Choice(about="What is mapped")
        self.measure.chosen.connect(self._choose_measure)
        self.overlay = OverlayChoice(session, SUBJECT_OVERLAYS)
        self.lumen = check_box("Lumen", about="See through the outer surface to what lies inside it")
        self.lumen.clicked.connect(self._choose_lumen)
        self.jump = button("Largest change", self._jump, glyph="target", about="Go to the largest change (J)")
        self._largest: int | None = None
        for place, title in enumerate(self.maps.titles):
            title.chosen.connect(partial(self._choose_column, place))
        tools = row(4, self.name, self.flags, None, self.measure, self.lumen, 4, self.overlay, self.jump)
        subjects = card(self.subjects)
        self.subjects.resized.connect(subjects.setMaximumHeight)
        side = splitter("subject side", {subjects: 620, card(self.point): 400}, vertical=True)
        self.setLayout(row(splitter("subject", {side: 400, card(tools, self.maps): 940}), margin=GAP))
        self.setFocusProxy(self.subjects.table)
        for control in (*self.findChildren(Choice), self.lumen):  # a click leaves the arrow keys to the table
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for keys, act in (
            ("J", self.jump.click),
            ("PgDown", partial(self.subjects.step, 1)),
            ("PgUp", partial(self.subjects.step, -1)),
        ):
            QShortcut(QKeySequence(keys), self, act, context=Qt.ShortcutContext.WindowShortcut)

    @property
    def camera(self) -> Camera:
        return self.maps.view.camera

    def refresh(self, changes: Change) -> None:
        session, mapped = self.session, self.session.shown
        assert mapped is not None
        state, view = session.view, session.subject_view
        redrawn = changes & (WHAT_IS_MAPPED | Change.MAPS | Change.LOOK | Change.LUMEN | Change.THEME)
        if redrawn:
            self._draw(mapped, view)
        if redrawn or changes & (Change.CLUSTER | Change.REGION):
            self.maps.show_selection()
        landmark = self._largest if state.landmark is None else state.landmark
        if changes & (Change.OPENED | Change.ARTERY):
            self.maps.frame(landmark, turn=Change.OPENED in changes)
        if landmark is not None and (
            Change.LANDMARK in changes or (Change.ARTERY in changes and state.landmark is None)
        ):
            self.maps.face(landmark)
        if redrawn or Change.LANDMARK in changes:
            self.maps.pin(landmark)
            peak = "largest change" if len(self.maps.panels) == 3 else "maximum"
            heading = "At the chosen point" if state.landmark is not None else f"At the {peak}"
            self.point.show_point(with_measure(mapped, view.measure), view.artery, landmark or 0, heading)
        if changes & (Change.ARTERY | Change.RESULTS | Change.BEFORE):
            self.subjects.catch_up()
            neighbours = self.subjects.neighbours
            session.previews.start("neighbours", lambda job: prepare_arteries(mapped, neighbours))

    def _draw(self, mapped: MappedStudy, view: SubjectView) -> None:
        own = mapped.study.arteries[view.artery]
        panels: tuple[Panel, ...] = subject_panels(mapped, view)
        plain = (
            panels
            if set(view.shown) == {"value"}
            else subject_panels(mapped, replace(view, shown=("value",) * 3))
        )
        followed = len(own) > 1 and not plain[2].empty
        self._largest = extreme(plain[2 if followed else 0].values)
        if not followed:
            panels = panels[: min(len(own), 2)]
        inner = bool(np.isfinite(mapped.maps.inner[own[0]]).any())
        self.maps.show_panels(mapped, panels, self.session.view.lumen and inner)
        caption = "" if panels[-1].empty else panels[-1].caption
        self.maps.explain(caption if followed else plain[2].caption)
        self.name.setText(str(view.artery))
        self.flags.setText("; ".join(quality_flags(mapped, view.artery)))
        self.measure.offer(
            {name: sentence(measure(with_measure(mapped, name)).label) for name in mapped.maps.values}
        )
        self.measure.value = view.measure or mapped.settings.measure
        self.measure.setVisible(len(mapped.maps.values) > 1)
        self.lumen.setText(sentence(mapped.kind.words.lumen) or "See through")
        self.lumen.setChecked(self.session.view.lumen)
        set_available(self.lumen, "" if inner else "This scan has only one boundary.")
        self.overlay.refresh("" if followed else plain[2].caption)
        self.jump.setText("Largest change" if followed else "Maximum")
        self._offer_columns(mapped, view)

    def _offer_columns(self, mapped: MappedStudy, view: SubjectView) -> None:
        """Each option is (a visit, or whether the change is for a year; what is shown of it)."""
        visits = [mapped.keys[scan].visit for scan in mapped.study.arteries[view.artery]]
        shown = {"value": "", "se": ", SE"}
        ends = view.visits or (visits[0], visits[-1])
        for place, offered in enumerate((visits[:-1] or visits, visits[1:])):
            self.maps.titles[place].offer(
                {
                    (v, what): (sentence(v) or "Scan") + suffix
                    for what, suffix in shown.items()
                    for v in offered
                }
            )
            self.maps.titles[place].value = (ends[place], view.shown[place])
        changes = {False: "Change"}
        if select(mapped, view.artery, (), True).scans:
            changes[True] = "Change a year"
        options = {
            (rate, what): text + suffix for rate, text in changes.items() for what, suffix in shown.items()
        }
        self.maps.titles[2].offer(options | {(view.per_year, "detectable"): "Smallest detectable"})
        self.maps.titles[2].value = (view.per_year, view.shown[2])

    def _choose_column(self, place: int, option: tuple[str | bool, Shown]) -> None:
        mapped, view = self.session.shown, self.session.subject_view
        assert mapped is not None
        shown = list(view.shown)
        shown[place] = option[1]
        columns = (shown[0], shown[1], shown[2])
        if place == 2:
            self.session.choose(
                columns=columns, per_year=bool(option[0]), visits=None if option[0] else view.visits
            )
            return
        visits = [mapped.keys[scan].visit for scan in mapped.study.arteries[view.artery]]
        ends = [visits.index(visit) for visit in view.visits or (visits[0], visits[-1])]
        ends[place] = visits.index(str(option[0]))
        if ends[0] >= ends[1]:  # the other end gives way, so that change always runs forward in time
            ends[1 - place] = ends[place] + (-1 if place else 1)
        whole = len(visits) < 3 or ends == [0, len(visits) - 1]
        self.session.choose(columns=columns, visits=None if whole else (visits[ends[0]], visits[ends[1]]))

    def _choose_measure(self, name: str) -> None:
        self.session.choose(measure=name, look=replace(self.session.look, ranges={}))

    def _choose_lumen(self, lumen: bool) -> None:
        self.session.choose(lumen=lumen)

    def _jump(self) -> None:
        self.session.choose(landmark=None)
        if self._largest is not None:
            self.maps.frame(self._largest)
