"""The controls that choose what a subject's three maps show."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from carotidmap.core.text import sentence
from carotidmap.figures.panels import SUBJECT_OVERLAYS, Shown, SubjectView
from carotidmap.figures.subject_panels import change_in_view
from carotidmap.findings.composition import components_of
from carotidmap.findings.selection import select
from carotidmap.gui.images.viewer import NARROWEST
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Choice, Title
from carotidmap.gui.widgets.controls import check_box, set_available
from carotidmap.gui.widgets.layouts import row
from carotidmap.gui.widgets.overlay import OverlayChoice
from carotidmap.study.model import MappedStudy

CHANGES: dict[Shown, str] = {
    "value": "Estimated change{}",
    "measured": "Measured change{}",
    "se": "Change{}, SE",
}


class MapTools(QWidget):
    """It also fills the menus that are the maps' `titles`."""

    def __init__(self, session: Session, titles: list[Title]) -> None:
        super().__init__()
        self.session, self.titles = session, titles
        self.measured = check_box(
            "As measured", about="Show the change as it was measured, noise and all, in place of its estimate"
        )
        self.measured.clicked.connect(self._choose_measured)
        self.measure = Choice(about="What is mapped", width=8)
        self.measure.chosen.connect(self._choose_measure)
        self.overlay = OverlayChoice(session, SUBJECT_OVERLAYS)
        self.lumen = check_box("Lumen", about="See through the outer surface to what lies inside it")
        self.lumen.clicked.connect(lambda lumen: session.choose(lumen=lumen))
        for place, title in enumerate(titles):
            title.chosen.connect(partial(self._choose_column, place))
        self.setLayout(row(self.measured, self.lumen, None, self.measure, self.overlay))
        for choice in self.findChildren(Choice):
            choice.setMinimumWidth(NARROWEST)
        for control in (*self.findChildren(Choice), *titles, self.lumen, self.measured):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the arrow keys to the table

    def offer(self, mapped: MappedStudy, view: SubjectView, why_no_change: str, has_inner: bool) -> None:
        self.measured.setChecked(view.shown[2] == "measured")
        set_available(self.measured, why_no_change)
        self.measure.offer({each.name: sentence(each.label) for each in mapped.measures})
        self.measure.value = view.measure or mapped.settings.measure
        self.measure.setVisible(len(mapped.measures) > 1)
        inside = "" if components_of(mapped) else sentence(mapped.kind.words.lumen)
        self.lumen.setText(inside or "See inside")
        self.lumen.setChecked(self.session.view.lumen)
        set_available(self.lumen, "" if has_inner else "This scan has only one boundary.")
        self.overlay.refresh(why_no_change)
        self._offer_columns(mapped, view)

    def _offer_columns(self, mapped: MappedStudy, view: SubjectView) -> None:
        """Each option is (a visit, or whether the change is for a year; what is shown of it)."""
        visits = [mapped.keys[scan].visit for scan in mapped.study.arteries[view.artery]]
        shown = {"value": "", "se": ", SE"}
        ends = view.visits or (visits[0], visits[-1])
        for place, offered in enumerate((visits[:-1] or visits, visits[1:])):
            self.titles[place].offer(
                {(v, what): (sentence(v) or "Scan") + end for what, end in shown.items() for v in offered}
            )
            self.titles[place].value = (ends[place], view.shown[place])
        rates = {False: "", True: " a year"} if select(mapped, view.artery, (), True).scans else {False: ""}
        options = {
            (rate, what): text.format(end) for rate, end in rates.items() for what, text in CHANGES.items()
        }
        self.titles[2].offer(options | {(view.per_year, "detectable"): "Smallest detectable"})
        self.titles[2].value = (view.per_year, view.shown[2])

    def _choose_measured(self, measured: bool) -> None:
        first, second, _ = self.session.view.columns
        self.session.choose(columns=(first, second, "measured" if measured else "value"))

    def _choose_measure(self, name: str) -> None:
        """Its error is learned from the whole cohort, so the first test of it is made in a worker."""
        session = self.session
        tested, view = session.tested, replace(session.subject_view, measure=name)
        session.background.start(
            "measure",
            lambda job: change_in_view(tested, view),
            lambda _: session.choose(measure=name, look=replace(session.look, ranges={})),
            title="Testing the change",
        )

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
