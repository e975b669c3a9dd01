"""An organ's visits in panes side by side, all cut at one landmark."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from carotidmap.figures.geometry.reslice import VIEWS, View, VisitSlices, half_width, landmark_near, reslice
from carotidmap.figures.image_view import view_names
from carotidmap.gui.images.display import Display
from carotidmap.gui.images.loading import Images, load_images
from carotidmap.gui.images.pane import Content, ImagePane
from carotidmap.gui.model.session import Session
from carotidmap.study.model import MappedStudy

NOT_REACHED = "{}\n\nThe map of this scan does not reach this place."


@dataclass(frozen=True, eq=False)
class Place:
    """What is to be shown."""

    mapped: MappedStudy
    titles: Mapping[int, str]  # of the organ's scans, in order; the others are fitted to the first
    landmark: int
    shown: tuple[int, ...]  # the scans that get panes
    planes: tuple[View, ...] = VIEWS
    tracings: bool = False
    blind: bool = False  # no thickness is shown

    @property
    def scans(self) -> list[int]:
        """Those that must be cut."""
        return list(dict.fromkeys([next(iter(self.titles)), *self.shown]))

    @property
    def source(self) -> list[object]:
        """While this stays the same, its meshes and images are at hand."""
        study, keys = self.mapped.study, self.mapped.keys
        scans = [(s, self.mapped.layout.scans[s], study.records[keys[s]].image) for s in self.titles]
        return [scans, self.tracings]


class PaneGrid(QWidget):
    """Meshes and images are made ready in workers. After that, each new place is cut at once."""

    scrolled = Signal(int)
    pointed = Signal(int)  # the landmark nearest to a click
    double_clicked = Signal()
    shown = Signal()  # `visits` or `images` changed

    def __init__(self, session: Session, display: Display | None) -> None:
        super().__init__()
        self.session, self.display = session, display
        self.place: Place | None = None
        self.visits: dict[int, VisitSlices] = {}
        self.images = Images()
        self.panes: list[ImagePane] = []
        self._ready, self._shape, self._half_width = False, (0, 0), 1.0
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)

    def show_place(self, place: Place) -> None:
        before, self.place = self.place, place
        if before is None or before.source != place.source:
            self._ready, self._half_width = False, half_width(place.mapped, place.scans[0])
            self.images = load_images(self.session, self, place.mapped, list(place.titles), self._take_images)
            if before is None or before.mapped.keys[before.scans[0]] != place.mapped.keys[place.scans[0]]:
                self._clear("")  # never one person's images under another's name
        if self._ready:
            self._cut()
        else:
            self.session.previews.start(
                self,
                lambda job: reslice(place.mapped, place.scans, place.landmark, tracings=place.tracings),
                self._take_meshes,
                failed=self._clear,
            )

    def forget(self) -> None:
        """Show nothing, and hold nothing of the study."""
        self.session.previews.cancel(self)
        self.session.reading.cancel(self)
        self.place, self.images = None, Images()
        self._clear("")

    def _clear(self, message: str) -> None:
        self.visits = {}
        for pane in self.panes:
            pane.show_content(None, message)

    def _take_meshes(self, _: object) -> None:
        self._ready = True
        self._cut()

    def _take_images(self, images: Images) -> None:
        self.images = images
        if self._ready:
            self._cut()

    def _arrange(self, rows: int, columns: int) -> None:
        if (rows, columns) == self._shape:
            return
        self._shape = rows, columns
        while len(self.panes) < rows * columns:
            self.panes.append(pane := ImagePane(self.display))
            pane.scrolled.connect(self.scrolled)
            pane.double_clicked.connect(self.double_clicked)
            pane.pressed.connect(partial(self._point, pane))
        for number, pane in enumerate(self.panes):
            self._grid.removeWidget(pane)
            if number < rows * columns:
                self._grid.addWidget(pane, *divmod(number, columns))
            pane.setVisible(number < rows * columns)

    def _cut(self) -> None:
        place, images = self.place, self.images
        assert place is not None
        mapped, names = place.mapped, view_names(place.mapped)
        planes = [plane for plane in place.planes if plane in names]
        self.visits = reslice(mapped, place.scans, place.landmark, images.spaces, place.tracings, planes)
        self._arrange(*((len(planes), len(place.shown)) if place.shown[1:] else (1, len(planes))))
        cells = [(plane, scan) for plane in planes for scan in place.shown]
        for pane, (plane, scan) in zip(self.panes, cells, strict=False):
            if (visit := self.visits.get(scan)) is None:
                pane.show_content(None, NOT_REACHED.format(place.titles[scan]))
                continue
            cut, measured = visit.slices[plane], np.isfinite(visit.thickness) and not place.blind
            note = images.note(mapped, scan)
            content = Content(
                (scan, plane),
                plane,
                cut if measured else replace(cut, mark=cut.mark * [[1], [np.nan]]),
                self._half_width,
                images.read.get(scan),
                dark=bool(images.read or images.waiting),
                title=place.titles[scan],
                subtitle=names[plane],
                reading=f"{visit.thickness:.2f} mm" if measured and self.display else "",
                note=note,
            )
            pane.show_content(content)
        self.shown.emit()

    def _point(self, pane: ImagePane, x: float, y: float) -> None:
        assert self.place is not None and pane.content is not None
        scan = self.place.shown[self.panes.index(pane) % len(self.place.shown)]
        self.pointed.emit(landmark_near(self.place.mapped, scan, pane.content.cut.to_file, (x, y)))
