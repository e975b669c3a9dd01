"""The Subject workspace: the verdict, over its evidence as maps or as images."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QSizePolicy, QStackedWidget

from carotidmap.core.manifest import Artery
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.image_view import ImageView, place_to_show, visit_title
from carotidmap.figures.panels import Panel, SubjectView
from carotidmap.figures.subject_panels import change_in_view, subject_panels, with_measure
from carotidmap.findings.change import SubjectChange, subject_change
from carotidmap.gui.images.display import Display
from carotidmap.gui.images.viewer import ImageViewer
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.render_cache import prepare_arteries
from carotidmap.gui.model.session import Session
from carotidmap.gui.subject.biomarkers import BiomarkerPane
from carotidmap.gui.subject.map_tools import MapTools
from carotidmap.gui.subject.plaques import PlaqueList
from carotidmap.gui.subject.point import PointDetail
from carotidmap.gui.subject.subject_table import SubjectTable
from carotidmap.gui.subject.verdict import Verdict
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.layouts import GAP, card, column, growing, holding, row, splitter
from carotidmap.gui.widgets.linked_maps import LinkedMaps
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.model import MappedStudy

WHAT_IS_MAPPED = Change.ARTERY | Change.VISITS | Change.PER_YEAR | Change.MEASURE | Change.COLUMNS
REDRAWN = WHAT_IS_MAPPED | Change.MAPS | Change.RESULTS | Change.LOOK | Change.LUMEN | Change.THEME
PLAQUE_OUTLINE = "#ffffff"
SHORT, LOWEST_VIEW = 540, 60
"""Pixels of height below which the small print gives way to the pictures, and the least that one keeps."""


@dataclass(frozen=True, eq=False)
class Answer:
    """All that is shown of one artery, wherever the mark is."""

    mapped: MappedStudy  # with the measure that is shown
    artery: Artery
    change: SubjectChange
    in_thickness: SubjectChange  # the same for the study's own measure, which has the plaques
    panels: tuple[Panel, ...]  # without the change, if there is none to show
    why_no_change: str
    finding: int  # the landmark to show until the user chooses one
    finding_name: str

    @classmethod
    def of(cls, shown: MappedStudy, tested: MappedStudy, view: SubjectView) -> "Answer":
        """While the optimiser moves the maps that are `shown`, the change stays that of the last `tested`."""
        mapped, change = with_measure(tested, view.measure), change_in_view(tested, view)
        own, panels = shown.study.arteries[view.artery], subject_panels(shown, view, change)
        plain = panels
        if view.shown[2] not in ("value", "measured"):
            plain = subject_panels(shown, replace(view, shown=("value",) * 3), change)
        why = "" if len(own) > 1 and not plain[2].empty else plain[2].caption or change.sentence
        usual = change if mapped is tested else subject_change(tested, view.artery, view.visits)
        finding = place_to_show(mapped, change.scans or own, change)
        return cls(
            mapped, view.artery, change, usual, panels[: min(len(own), 2) if why else 3], why, *finding
        )

    @property
    def scans(self) -> tuple[int, ...]:
        """Those that are compared, and any between them."""
        return self.change.scans or self.mapped.study.arteries[self.artery]


def _prepare(
    shown: MappedStudy, tested: MappedStudy, view: SubjectView, arteries: list[Artery], job: Job
) -> None:
    for artery in arteries:
        job.check()
        prepare_arteries(shown, [artery])
        subject_change(with_measure(tested, view.measure), artery)


class SubjectWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.answer: Answer | None = None
        self._passing: int | None = None  # a landmark reached by way of this artery's own plaques or images
        self._outlined = 0  # the plaque that the maps outline
        self._owed = Change(0)  # to the maps, while the images hide them
        self.subjects, self.verdict = SubjectTable(session), Verdict(session)
        self.plaques, self.point = PlaqueList(session), PointDetail(session)
        self.maps, display = LinkedMaps(session, "subject"), Display(self)
        self.tools, self.images = MapTools(session, self.maps.titles), ImageViewer(session, display)
        display.bind_keys(self.images)
        self.page = Segments(
            {False: "Maps", True: "Images"}, "The maps, or the scans at the marked place (I)"
        )
        self.page.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._pages = QStackedWidget()
        for page in (self.maps, self.images):
            self._pages.addWidget(page)
        self.images.tools.hide()
        for picture in (self.maps.view, *self.maps.maps):
            picture.setMinimumHeight(LOWEST_VIEW)

        self.biomarkers = BiomarkerPane(session)
        self._subjects, self._plaques = card(self.subjects, self.biomarkers), card(self.plaques)
        evidence = card(row(self.page, 8, self.tools, self.images.tools), self._pages)
        middle = holding(growing(1, column(self.verdict, evidence, spacing=GAP)))
        side = splitter("subject details", {self._plaques: 500, card(self.point): 500}, vertical=True)
        panes = splitter("subject panes", {self._subjects: 385, middle: 805, side: 310})
        self.setLayout(row(panes, margin=GAP))

        self.page.chosen.connect(self.show_images)
        self.verdict.biomarkers.clicked.connect(self._show_left_pane)
        self.plaques.chosen.connect(self._go_to_plaque)
        self.images.moved.connect(self._pass_to)
        self.point.map.clicked.connect(self._pass_to)
        self.point.cleared.connect(self._jump)
        for opened in (self.plaques.opened, self.point.opened):
            opened.connect(partial(self.show_images, True))
        for keys, act in (
            ("J", self._jump),
            ("I", lambda: self.show_images(not self.page.value)),
            ("PgDown", partial(self.subjects.step, 1)),
            ("PgUp", partial(self.subjects.step, -1)),
        ):
            QShortcut(QKeySequence(keys), self, act, context=Qt.ShortcutContext.WindowShortcut)

    def resizeEvent(self, event: QResizeEvent) -> None:
        short = self.height() < SHORT
        self.verdict.fit(short)
        self.images.hint.setVisible(not short)
        self.maps.caption.setVisible(not short)

    # What Export starts from

    @property
    def camera(self) -> Camera:
        return self.maps.view.camera

    @property
    def figure_layout(self) -> str:
        return "images" if self.page.value else "subject"

    @property
    def image_view(self) -> ImageView:
        return self.images.image_view if self.page.value else ImageView(self.session.view.landmark)

    # Following the session

    @property
    def landmark(self) -> int:
        """The place that is marked."""
        assert self.answer is not None
        return self.answer.finding if self.session.view.landmark is None else self.session.view.landmark

    def refresh(self, changes: Change) -> None:
        session, mapped = self.session, self.session.shown
        assert mapped is not None
        view = session.subject_view
        if Change.OPENED in changes:
            self._begin()
        elif self.answer and self.answer.artery != view.artery:
            if session.view.landmark is not None and session.view.landmark == self._passing:
                session.choose(landmark=None)
            self.point.course.clear()
        if changes & REDRAWN:
            other = self.answer is None or self.answer.artery != view.artery
            self.answer = Answer.of(mapped, session.tested, view)
            self._show_answer(self.answer, view)
            self._owed |= Change.MAPS | (Change.ARTERY if other else Change(0))
        self._owed |= changes & (Change.OPENED | Change.LANDMARK | Change.CLUSTER | Change.REGION)
        if changes & (REDRAWN | Change.LANDMARK | Change.CLUSTER | Change.REGION):
            self._show_evidence(bool(changes & REDRAWN))
        if (
            changes & (Change.ARTERY | Change.RESULTS | Change.BEFORE | Change.MEASURE)
            and not session.one_person
        ):
            self.subjects.catch_up()
            ahead = partial(_prepare, mapped, session.tested, view, self.subjects.neighbours)
            session.previews.start("neighbours", ahead)

    def _begin(self) -> None:
        """A study opens on its maps."""
        self.answer = self._passing = None
        self._turn_page(False)
        self.images.display.reset()
        for grid in (self.images.grid, self.point.images):
            grid.forget()

    def _show_answer(self, answer: Answer, view: SubjectView) -> None:
        session, mapped = self.session, self.session.tested
        self._show_left_pane()
        self.setFocusProxy(self.page if session.one_person else self.subjects.table)
        self.verdict.show_result(answer.mapped, view.artery, answer.change)
        has_plaques = mapped.kind.plaque_thickness is not None and mapped.measure.has_repeats
        self._plaques.setVisible(has_plaques)
        if has_plaques:
            self.plaques.show_result(mapped, view.artery, answer.in_thickness)
        else:
            self.plaques.forget()
        self.tools.offer(mapped, view, answer.why_no_change, self._has_inner)
        session.looked_at.emit(view.artery)

    def _show_left_pane(self) -> None:
        """A trial's subjects or, on request, one person's biomarkers."""
        alone = self.session.one_person
        wanted = alone and self.verdict.biomarkers.isChecked()
        self.subjects.setVisible(not alone)
        self.biomarkers.setVisible(wanted)
        self._subjects.setVisible(wanted or not alone)
        if wanted:
            self.biomarkers.measure()

    @property
    def _has_inner(self) -> bool:
        assert self.answer is not None
        return bool(np.isfinite(self.answer.mapped.maps.inner[self.answer.scans[0]]).any())

    def _show_evidence(self, anew: bool) -> None:
        """`anew` unless only the mark has moved."""
        answer, landmark = self.answer, self.landmark
        assert answer is not None
        mapped = answer.mapped
        self.plaques.mark(landmark)
        if anew:
            self.point.show_map(mapped, answer.panels[-1] if self.page.value else None)
        if not self.page.value:
            self._show_maps(answer)
        elif anew:
            self.images.show_scans(
                mapped, {scan: visit_title(mapped, scan) for scan in answer.scans}, landmark
            )
        else:
            self.images.go_to(landmark)
        chosen = landmark != answer.finding
        self.point.heading.setText("At the chosen place" if chosen else f"At {answer.finding_name}")
        ends = list(dict.fromkeys([answer.scans[0], answer.scans[-1]]))
        self.point.show_point(mapped, answer.artery, answer.change, ends, landmark)

    def _show_maps(self, answer: Answer) -> None:
        owed, self._owed, maps, landmark = self._owed, Change(0), self.maps, self.landmark
        if Change.MAPS in owed:
            maps.show_panels(answer.mapped, answer.panels, self.session.view.lumen and self._has_inner)
        if owed & (Change.MAPS | Change.CLUSTER | Change.REGION):
            maps.show_selection()
        number = self.plaques.current
        if Change.MAPS in owed or number != self._outlined:
            self._outlined, outline = number, answer.in_thickness.plaque_mask(number) if number else None
            maps.show_outline("plaque", outline, PLAQUE_OUTLINE, columns=2, weight=0.55)
        caption = answer.why_no_change or ("" if answer.panels[-1].empty else answer.panels[-1].caption)
        if answer.change.verdict == "withheld":
            caption = "No change is shown while the verdict is withheld"
        maps.explain(f"White: plaque {number}" if number else "", caption)
        at_finding, saved = landmark == answer.finding, maps.chosen_camera if Change.OPENED in owed else None
        if owed & (Change.OPENED | Change.ARTERY):
            maps.frame(landmark, turn=Change.OPENED in owed or at_finding)
        if Change.LANDMARK in owed or (Change.MAPS in owed and at_finding and landmark != maps.pinned):
            maps.face(landmark)
        maps.turn_to(saved)
        maps.pin(landmark)

    # The user's moves

    def show_images(self, images: bool) -> None:
        """Or else the maps."""
        if self.answer and self.session.shown:
            self.catch_up()
            self._turn_page(images)
            self._show_evidence(anew=True)
            (self.images if images else self).setFocus()

    def _turn_page(self, images: bool) -> None:
        self.page.value = images
        self._pages.setCurrentWidget(self.images if images else self.maps)
        (self.tools if images else self.images.tools).hide()  # first, or both would widen the window
        (self.images.tools if images else self.tools).show()

    def _pass_to(self, landmark: int) -> None:
        self._passing = landmark
        self.session.choose(landmark=landmark)

    def _go_to_plaque(self, landmark: int) -> None:
        self._pass_to(landmark)
        self._turn_to_mark()

    def _jump(self) -> None:
        self.session.choose(landmark=None)
        self._turn_to_mark()

    def _turn_to_mark(self) -> None:
        self.catch_up()
        if self.answer and not self.page.value:
            self.maps.frame(self.landmark)
