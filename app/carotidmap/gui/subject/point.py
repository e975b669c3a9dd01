"""One point of one artery: the cross-section through it, and its course over time."""

import html
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.sections import Section, section, section_image
from carotidmap.findings.change import TimeCourse, time_course
from carotidmap.findings.quantities import measure
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import ElidedLabel, label, tip
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.gui.widgets.plane_view import PlaneView
from carotidmap.gui.widgets.plot import Plot, pen
from carotidmap.study.model import MappedStudy

SETTLING = 0.09
"""Seconds that the maps have to be drawn in, before the cross-section is computed."""


@dataclass(frozen=True, eq=False)
class Detail:
    section: Section
    course: TimeCourse
    image: Floats | None
    trouble: str  # why the image cannot be shown


def _detail(mapped: MappedStudy, artery: Artery, landmark: int, visit: str | None) -> Detail:
    found, image, trouble = section(mapped, artery, landmark), None, ""
    imaged = [cut for cut in found.cuts if mapped.study.records[mapped.keys[cut.scan]].image]
    if imaged := [cut for cut in imaged if visit in (None, cut.visit)]:
        try:
            image = section_image(mapped, found, imaged[-1])
        except InputError as error:
            trouble = str(error)
    return Detail(found, time_course(mapped, artery, landmark), image, trouble)


class PointDetail(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.detail: Detail | None = None
        self.heading = ElidedLabel("Cross-section", "heading")
        self.visit = Choice(about="Whose boundaries, tracings and image are drawn", width=8)
        self.visit.chosen.connect(self._compute)
        self.section, self.course = PlaneView(), Plot()
        self.section.scale_bar = True
        self.section.setToolTip(
            tip("Bold: the mean outer and inner boundaries.\nFaint: each tracing.\nRadial lines: thickness.")
        )
        self.course.setToolTip(tip("Bars are 95 % intervals, from tracing and rescan error."))
        self.legend, self.trouble = label(wrap=True), ElidedLabel(role="warning")
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self._point: tuple[MappedStudy, Artery, int] | None = None
        self._views = views = row(self.section, self.course, spacing=0)
        views.setStretch(0, 3)
        views.setStretch(1, 2)
        self.setLayout(
            column(row(self.heading, None, self.visit), views, self.legend, self.trouble, spacing=2)
        )
        self.trouble.hide()

    def show_point(self, mapped: MappedStudy, artery: Artery, landmark: int, heading: str) -> None:
        visits = [mapped.keys[scan].visit for scan in mapped.study.arteries[artery]]
        self.visit.offer({None: "All visits", **{visit: sentence(visit) for visit in visits}})
        self.visit.setVisible(len(visits) > 1)
        self.heading.setText(heading)
        if self._point and self._point[1] != artery:  # never one person's section under another's maps
            self.section.message = " "
            self.section.redraw()
            self.course.clear()
        self._point = mapped, artery, landmark
        self._compute()

    def resizeEvent(self, event: QResizeEvent) -> None:
        tall = self.height() > self.width()
        self._views.setDirection(
            QBoxLayout.Direction.TopToBottom if tall else QBoxLayout.Direction.LeftToRight
        )

    def _compute(self) -> None:
        assert self._point is not None
        point, visit = self._point, self.visit.value
        self.session.previews.start(
            "point", lambda job: _detail(*point, visit), self._draw, failed=self._fail, after=SETTLING
        )

    def _fail(self, why: str) -> None:
        self.section.message = why
        self.section.redraw()

    def _draw(self, detail: Detail) -> None:
        assert self._point is not None
        self.detail, series = detail, theme.colours.series
        colours = {visit: series[n % len(series)] for n, visit in enumerate(detail.course.visits)}
        self._draw_section(detail, colours)
        self._draw_course(self._point[0], detail.course, colours)
        self.legend.setText(
            " &nbsp; ".join(
                f'<span style="color: {colour}">●</span>&nbsp;{html.escape(sentence(visit))}'
                for visit, colour in colours.items()
                if visit
            )
        )
        self.trouble.setText(detail.trouble)
        self.trouble.setVisible(bool(detail.trouble))

    def _draw_section(self, detail: Detail, colours: dict[str, str]) -> None:
        view = self.section
        cuts = [cut for cut in detail.section.cuts if self.visit.value in (None, cut.visit)]
        view.extent, view.message = (
            detail.section.extent,
            "" if cuts else "The scan does not reach this point.",
        )
        view.clear_lines()
        view.look_at()
        grey = detail.image
        if grey is None and cuts:  # without an image to fill it, the square is mostly empty
            points = np.concatenate(
                [np.r_[cut.outer, cut.inner, cut.mark[None]] for cut in detail.section.cuts]
            )
            low, high = np.nanmin(points, (0, 1)), np.nanmax(points, (0, 1))
            margin = 0.08 * (high - low).max() + 1e-3
            view.extent = (low[0] - margin, high[0] + margin, low[1] - margin, high[1] + margin)
        view.show_grey(grey)
        for cut in cuts:
            colour = colours[cut.visit]
            view.show_lines(f"lines {cut.scan}", cut.lines, colour, 1, 0.35)
            view.show_lines(
                f"repeats {cut.scan}", np.r_[cut.outer_repeats, cut.inner_repeats], colour, 1, 0.35
            )
        for cut in cuts:
            view.show_lines(f"mean {cut.scan}", np.r_[cut.outer, cut.inner], colours[cut.visit], 1.6)
        for cut in cuts:
            mark = np.where(np.isnan(cut.mark), cut.mark[0] + 1e-3, cut.mark)[None]
            view.show_lines(f"ground {cut.scan}", mark, theme.colours.text, 5)
            view.show_lines(f"mark {cut.scan}", mark, colours[cut.visit], 2.5)

    def _draw_course(self, mapped: MappedStudy, course: TimeCourse, colours: dict[str, str]) -> None:
        plot, known = self.course, np.isfinite(course.values)
        plot.clear()
        plot.setVisible(mapped.settings.measure is not None and len(known) > 1)
        dated = bool(np.isfinite(course.years).all() and np.ptp(course.years) > 0)
        x = course.years if dated else 1.0 + np.arange(len(course.visits))
        plot.set_axes("Years" if dated else "Visit", sentence(str(measure(mapped))))
        ticks = [(at, f"{round(at, 1):g}") for at in x[:: len(x) // 5 + 1]]
        plot.getAxis("bottom").setTicks([ticks])
        plot.setXRange(x.min(), x.max(), padding=0.3)
        if known.any():
            x, y, margin = x[known], course.values[known], np.nan_to_num(course.margin[known])
            plot.addItem(pg.ErrorBarItem(x=x, y=y, height=2 * margin, pen=pen(theme.colours.muted, 1.2)))
            brushes = [
                pg.mkBrush(colour) for colour, seen in zip(colours.values(), known, strict=True) if seen
            ]
            plot.plot(x, y, pen=pen(theme.colours.faint), symbolBrush=brushes, symbolPen=None, symbolSize=9)
            plot.setYRange(min((y - margin).min(), 0), (y + margin).max(), padding=0.05)
