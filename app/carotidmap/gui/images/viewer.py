"""The viewer: the visits side by side, with the tools to move along them and look closely."""

import html
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QSlider, QWidget

from carotidmap.figures.geometry.reslice import VIEWS
from carotidmap.figures.image_view import ImageView, key_entries, side_by_side, view_names
from carotidmap.gui.images.display import Display, DisplayTools
from carotidmap.gui.images.grid import PaneGrid, Place
from carotidmap.gui.images.pane import inks_for
from carotidmap.gui.images.round_trip import RoundTrip
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import ElidedLabel, button, check_box, label, set_available, tip
from carotidmap.gui.widgets.layouts import column, growing, holding, row
from carotidmap.study.model import MappedStudy

NARROWEST = 64
"""Pixels to which a list gives way in a small window."""
NOTCHES = 60
"""About so many notches of the wheel go from end to end."""
WITH_IMAGE = "Scroll to move along · drag for brightness and contrast · Ctrl+scroll to zoom"
WITHOUT_IMAGE = "No image is named in the study table · scroll to move along · Ctrl+scroll to zoom"


class ImageViewer(QWidget):
    """It asks its owner to move, with `moved`; the owner answers with `go_to`. The owner places `tools`."""

    moved = Signal(int)  # a landmark

    def __init__(self, session: Session, display: Display, blind: bool = False) -> None:
        """If `blind`, it shows no thickness, and nothing that tells which visit a scan is."""
        super().__init__()
        self.session, self.display, self.blind = session, display, blind
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.grid, self.display_tools = PaneGrid(session, display), DisplayTools(display)
        self.visit = Choice(about="The visits side by side, or one alone (A returns to all)", width=9)
        self.flick = button("Flick", self._flick, about="Show the visits one after another, in one place (F)")
        self.planes = Choice(about="The planes that are shown", width=9)
        self.tracings = check_box("Each tracing", about="Draw every repeated tracing, besides their mean")
        self.round_trip = RoundTrip(session, self.grid)
        self.level = QSlider(Qt.Orientation.Vertical)
        self.level.setAccessibleName("Along the vessel")
        self.level.setToolTip(tip("Move along; or scroll, or press Up and Down"))
        self.where, self.hint = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self.key, self.trouble = label(wrap=True), label(role="warning", wrap=True)
        self.key.setTextFormat(Qt.TextFormat.RichText)
        self.trouble.hide()
        self._track = np.zeros(0, int)
        self._before_click: int | None = None
        for control in (self.visit, self.flick, self.planes, self.tracings, self.level, self.round_trip):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for choice in (self.visit, self.planes):
            choice.setMinimumWidth(NARROWEST)
        self.tools = holding(row(self.visit, self.flick, self.planes, None, self.display_tools))
        heading = growing(0, row(self.where, self.tracings, self.round_trip))
        body = growing(0, row(self.grid, self.level, spacing=4))
        self.setLayout(growing(1, column(heading, body, self.trouble, self.key, self.hint, spacing=4)))

        for signal in (self.visit.chosen, self.planes.chosen, self.tracings.clicked):
            signal.connect(self._rearrange)
        self.level.valueChanged.connect(self._slide)
        self.grid.scrolled.connect(self._scroll)
        self.grid.pointed.connect(self._point)
        self.grid.double_clicked.connect(self._take_back_click)
        self.grid.shown.connect(self._explain)
        for key, act in (("F", self._flick), ("A", self._show_all)):
            QShortcut(QKeySequence(key), self, act, context=Qt.ShortcutContext.WindowShortcut)

    @property
    def image_view(self) -> ImageView:
        """What is on show, for a figure."""
        place, display, images = self.grid.place, self.display, self.grid.images.read
        if place is None:
            return ImageView()
        names = [(scan, plane) for scan in place.shown for plane in place.planes]
        return ImageView(
            place.landmark,
            place.shown,
            place.scans[0],
            place.planes,
            {scan: display.window(image) for scan, image in images.items()},
            display.zoom,
            dict(display.centres),
            display.contours or not images,
            place.tracings,
            {name: display.rulers[name].copy() for name in names if name in display.rulers},
        )

    def show_scans(self, mapped: MappedStudy, titles: Mapping[int, str], landmark: int) -> None:
        """An organ's scans, by their places in `mapped.keys`, in the order of their `titles`."""
        before, names = self.grid.place, view_names(mapped)
        if before is None or before.mapped.keys[before.scans[0]] != mapped.keys[next(iter(titles))]:
            self.display.centres.clear()
        self.display.rulers.clear()
        short = {place: title.partition(", ")[0] for place, title in enumerate(titles.values())}
        self.visit.offer({None: "Side by side", **short} if len(titles) > 1 else {None: "Side by side"})
        self.planes.offer({VIEWS: "Both planes", **{(plane,): name for plane, name in names.items()}})
        for control in (self.visit, self.flick):
            control.setVisible(len(titles) > 1)
        self.planes.setVisible(len(names) > 1)
        self.tracings.setVisible(any(len(mapped.layout.scans[scan].tracings) > 1 for scan in titles))
        self._track = self._track[:0]
        self._show(self._arranged(Place(mapped, titles, landmark, (), blind=self.blind)))

    def go_to(self, landmark: int) -> None:
        if (place := self.grid.place) and landmark != place.landmark:
            self.display.rulers.clear()  # they belong to the planes that they were drawn in
            self._show(replace(place, landmark=landmark))

    def _arranged(self, place: Place) -> Place:
        scans = list(place.titles)
        shown = side_by_side(scans) if self.visit.value is None else (scans[self.visit.value],)
        return replace(place, shown=shown, planes=self.planes.value, tracings=self.tracings.isChecked())

    def _show(self, place: Place) -> None:
        mapped = place.mapped
        if place.landmark not in self._track:  # while it is, going back retraces the same way
            track = mapped.template.track(place.landmark)
            reached = np.isfinite(mapped.maps.shapes[:, :, 0][list(place.titles)][:, track]).any(0)
            self._track = track[reached | (track == place.landmark)]
        self.level.blockSignals(True)
        self.level.setMaximum(len(self._track) - 1)
        self.level.setValue(int(np.argmax(self._track == place.landmark)))
        self.level.blockSignals(False)
        self.where.setText(mapped.kind.locate(mapped, tuple(place.titles), place.landmark).label)
        self.grid.show_place(place)

    def _rearrange(self) -> None:
        if self.grid.place:
            self._show(self._arranged(self.grid.place))

    def _flick(self, by: int = 1) -> None:
        if (count := self.visit.count() - 1) > 1:
            self.visit.value = 0 if self.visit.value is None else (self.visit.value + by) % count
            self._rearrange()

    def _show_all(self) -> None:
        self.visit.value = None
        self._rearrange()

    def _slide(self, step: int) -> None:
        self.moved.emit(int(self._track[step]))

    def _scroll(self, notches: int) -> None:
        self.level.setValue(self.level.value() + notches * max(round(len(self._track) / NOTCHES), 1))

    def _point(self, landmark: int) -> None:
        self._before_click = self.grid.place.landmark if self.grid.place else None
        self.moved.emit(landmark)

    def _take_back_click(self) -> None:
        """A double-click resets the view, and its first click was not meant to move."""
        if self._before_click is not None and not self.display.measuring:
            self.moved.emit(self._before_click)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}
        flicks = {Qt.Key.Key_Right: 1, Qt.Key.Key_Left: -1, Qt.Key.Key_Space: 1}
        if (key := Qt.Key(event.key())) in steps:
            self.level.setValue(self.level.value() + steps[key])
        elif key in flicks:
            self._flick(flicks[key])
        else:
            super().keyPressEvent(event)

    def _explain(self) -> None:
        place, images = self.grid.place, self.grid.images
        assert place is not None
        cuts = [pane.content.cut for pane in self.grid.panes if pane.content and not pane.isHidden()]
        has_image = bool(images.read or images.waiting)
        ground = "black" if has_image else "transparent"
        entries = (
            f'<span style="color: {colour}; background: {ground}">&nbsp;━&nbsp;</span>&nbsp;'
            + html.escape(name).replace(" ", "&nbsp;")
            for name, colour in key_entries(place.mapped, cuts, inks_for(has_image))
        )
        self.key.setText(" &nbsp; ".join(entries))
        hint = WITH_IMAGE if has_image or images.faults else WITHOUT_IMAGE
        self.hint.setText(f"{hint} · F flicks between the scans" if len(place.titles) > 1 else hint)
        self.display_tools.offer_contours(has_image)
        faults = [
            f"{place.titles[scan]}: the image cannot be shown: {error.problems[0].cause}"
            + ("." if self.blind else f" ({error.problems[0].file}).")
            for scan, error in images.faults.items()
        ]
        self.trouble.setText("\n".join(faults))
        self.trouble.setVisible(bool(faults))
        set_available(self.round_trip, "" if self.grid.visits else "No scan reaches this place.")
