"""The marked place of one artery: how it looks or where it is, and its course over time."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.graphs import Graph, Series
from carotidmap.figures.panels import Panel
from carotidmap.findings.change import SubjectChange, TimeCourse, time_course
from carotidmap.findings.quantities import measure
from carotidmap.gui.images.grid import PaneGrid, Place
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import ElidedLabel, button, tip
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.gui.widgets.map_view import MapView
from carotidmap.gui.widgets.plot import Plot
from carotidmap.study.model import MappedStudy

SETTLING, RESTING = 0.09, 0.3
"""Seconds before the course is drawn: for the maps to be drawn first, or for scrolling to have stopped."""
LONGEST_LABEL = 6
"""Letters that fit beside the plot. A longer measure is given by its unit."""
MOST_TICKS = 5


def course_graph(mapped: MappedStudy, course: TimeCourse, slope: float) -> Graph:
    """The value at each visit with its interval and, over three or more, a trend of `slope` a year."""
    dated = bool(np.isfinite(course.years).all() and np.ptp(course.years) > 0)
    x = course.years if dated else 1.0 + np.arange(len(course.visits))
    ticks = tuple((float(at), f"{round(at, 1):g}") for at in x[:: len(x) // MOST_TICKS + 1])
    known = np.isfinite(course.values)
    x, y, margin = x[known], course.values[known], np.nan_to_num(course.margin[known])
    trend = dated and len(x) > 2 and bool(np.isfinite(slope) and slope)
    series = [Series(x, y, line=not trend, dots=True, bars=(y - margin, y + margin))]
    if trend:
        series.insert(0, Series(x, y.mean() + slope * (x - x.mean()), "muted"))
    about = measure(mapped)
    named = about.unit if about.unit and len(about.label) > LONGEST_LABEL else sentence(str(about))
    axes = "Years" if dated else "Visit", named
    return Graph("", *axes, tuple(series), x_names=ticks, from_zero=bool((y >= 0).all()))


class PointDetail(QWidget):
    """Beside the maps it has the images, small. Beside the images it has a map."""

    opened = Signal()  # the small images were clicked
    cleared = Signal()  # the user wants the finding again

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.time_course: TimeCourse | None = None
        self.heading, self.estimate = ElidedLabel(role="heading"), ElidedLabel()
        self.jump = button("", self.cleared.emit, glyph="target", role="quiet", about="Go to the finding (J)")
        self.images, self.map, self.course = PaneGrid(session, None), MapView(), Plot()
        self.images.setToolTip(tip("Click to open the images at this place (I)."))
        self.images.pointed.connect(self.opened)
        self.map.setToolTip(tip("The ring is the place in the images. Click to go elsewhere."))
        self.course.setToolTip(
            tip("As measured at each visit, with 95 % intervals. A grey line is the trend.")
        )
        self._pictures = QStackedWidget()
        for picture in (self.images, self.map):
            self._pictures.addWidget(picture)
        parts = column(
            row(self.heading, None, self.jump), self._pictures, self.estimate, self.course, spacing=3
        )
        parts.setStretch(1, 5)
        parts.setStretch(3, 4)
        self.setLayout(parts)

    def show_map(self, mapped: MappedStudy, panel: Panel | None) -> None:
        """In place of the images; None brings them back."""
        self._pictures.setCurrentWidget(self.map if panel else self.images)
        if panel:
            self.map.show_panel(mapped.template, panel)
            self.map.axes = ("", "")

    def show_point(
        self, mapped: MappedStudy, artery: Artery, result: SubjectChange, ends: list[int], landmark: int
    ) -> None:
        """`ends` are the scans to show small."""
        if beside_maps := self._pictures.currentWidget() is self.images:
            titles = {scan: sentence(mapped.keys[scan].visit) for scan in ends}
            self.images.show_place(Place(mapped, titles, landmark, tuple(titles), ("across",)))
        self.map.mark(landmark)
        here = result.at(landmark)
        found = np.isfinite(here.value) and bool(result.significant[landmark] or result.diffuse_significant)
        amount = here.format(result.unit, max(mapped.measure.digits - 1, 0), "+")
        tested = f"No change found: {amount}" if np.isfinite(here.value) else ""
        self.estimate.setText(f"Change {amount}" if found else tested)
        followed = mapped.settings.measure is not None and len(result.scans) > 1
        self.course.setVisible(followed)
        self.session.previews.cancel("course")
        if followed:
            slope = here.value / result.years if found and result.years > 0 else np.nan
            self.session.previews.start(
                "course",
                lambda job: time_course(mapped, artery, landmark),
                lambda course: self._draw_course(mapped, course, slope),
                after=SETTLING if beside_maps else RESTING,
            )

    def _draw_course(self, mapped: MappedStudy, course: TimeCourse, slope: float) -> None:
        self.time_course = course
        self.course.show_graph(course_graph(mapped, course, slope))
