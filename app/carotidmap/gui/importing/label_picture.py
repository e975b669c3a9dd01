"""A slice through a label volume, to show which label is which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSlider, QWidget

from carotidmap.core.arrays import Floats, Ints
from carotidmap.gui.widgets.controls import ElidedLabel
from carotidmap.gui.widgets.layouts import column
from carotidmap.gui.widgets.plane_view import PlaneView

MOST_SLICES = 48
PICTURE_PIXELS = 400


@dataclass(frozen=True, eq=False)
class LabelSlices:
    """Slices across the longest reach of a volume's labels, which for a vessel is along it."""

    places: Ints  # (slices, rows, columns): each voxel's place among the segments, or -1
    voxel: Floats  # (2,) mm from row to row, and from column to column
    counts: Ints  # (slices, segments) voxels


def label_slices(places: Ints, count: int, voxel: Floats) -> LabelSlices:
    """From the `segment_places` (I, J, K) of `count` segments, and the voxel's size (3,)."""
    along = int(np.argmax(voxel * places.shape))
    places = np.moveaxis(places, along, 0)[:: places.shape[along] // MOST_SLICES + 1].copy()
    counts = np.array([np.bincount(one.ravel() + 1, minlength=count + 1)[1:] for one in places])
    return LabelSlices(places, np.delete(voxel, along), counts)


class LabelPicture(QWidget):
    def __init__(self, slices: LabelSlices, names: Sequence[str]) -> None:
        super().__init__()
        self._slices, self._names = slices, names
        self._colours = np.zeros((len(names) + 1, 4), np.uint8)  # the last is for no label
        self.view, self.under = PlaneView(), ElidedLabel(role="muted")
        self.view.setMinimumSize(260, 240)
        self.view.scale_bar = True
        height, width = slices.voxel * slices.places.shape[1:]
        self.view.extent = (0, width, 0, height)
        self.view.pointed.connect(self._name_label)
        self.level = QSlider(Qt.Orientation.Horizontal)
        self.level.setAccessibleName("Slice")
        self.level.setRange(0, len(slices.places) - 1)
        self.level.setValue(len(slices.places) // 3)
        self.level.valueChanged.connect(self._draw)
        self.setLayout(column(self.view, self.level, self.under))
        self._name_label(None)

    def colour(self, colours: Mapping[int, str]) -> None:
        """A colour for each segment's place."""
        for place, name in colours.items():
            colour = QColor(name)
            self._colours[place] = colour.red(), colour.green(), colour.blue(), colour.alpha()
        self._draw()

    def bring_into_sight(self, places: Sequence[int]) -> None:
        """Go to the middle of the slices that hold most of these segments, unless this one does."""
        held = (self._slices.counts[:, places] > 0).sum(1)
        if held[self.level.value()] < held.max():
            (best,) = np.nonzero(held == held.max())
            self.level.setValue(int(best[len(best) // 2]))

    def _draw(self) -> None:
        places = self._slices.places[self.level.value()]
        zoom = max(PICTURE_PIXELS // max(places.shape), 1)  # so that voxels keep their edges
        self.view.show_image(self._colours[places].repeat(zoom, 0).repeat(zoom, 1))

    def _name_label(self, at: tuple[float, float] | None) -> None:
        places, place = self._slices.places[self.level.value()], -1
        if at is not None:
            index = np.clip(np.array(at[::-1]) // self._slices.voxel, 0, np.array(places.shape) - 1)
            place = places[tuple(index.astype(int))]
        self.under.setText(self._names[place] if place >= 0 else "Point at a label to see its name.")
