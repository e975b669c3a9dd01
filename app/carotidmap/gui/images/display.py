"""How images are displayed. All the panes of a workspace share it, so that visits are always seen alike."""

from collections.abc import Hashable

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from carotidmap.core.arrays import Floats
from carotidmap.figures.geometry.grey_levels import Window
from carotidmap.figures.geometry.reslice import View
from carotidmap.gui.widgets.controls import button, check_box, set_available
from carotidmap.gui.widgets.layouts import row
from carotidmap.readers.images import Image

ZOOM_LIMITS = (0.5, 10.0)
WIDTH_LIMITS = (0.01, 20.0)
"""Of the window, in each image's own."""


class Display(QObject):
    """The window is held relative to each image's own, since two MR scans have no scale in common."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.contours, self.measuring = True, False
        self.rulers: dict[Hashable, Floats] = {}  # segments (K, 2, 2), by the `name` of their pane
        self.reset()

    def reset(self) -> None:
        """Go back to the first zoom and window, and remove the rulers."""
        self.zoom, self.level, self.width = 1.0, 0.0, 1.0
        self.centres: dict[View, tuple[float, float]] = {}
        self.rulers.clear()
        self.changed.emit()

    @property
    def rewindowed(self) -> bool:
        return (self.level, self.width) != (0, 1)

    def window(self, image: Image) -> Window:
        black, white = image.window
        middle, half = (black + white) / 2 + self.level * (white - black), self.width * (white - black) / 2
        return middle - half, middle + half

    def change_window(self, wider: float, darker: float) -> None:
        """By shares of the present width."""
        self.level += darker * self.width
        self.width = float(np.clip(self.width * np.exp(wider), *WIDTH_LIMITS))
        self.changed.emit()

    def move(self, view: View, step: Floats) -> None:
        x, y = np.add(self.centres.get(view, (0, 0)), step)
        self.centres[view] = float(x), float(y)
        self.changed.emit()

    def magnify(self, factor: float, view: View | None = None, about: Floats | None = None) -> None:
        """A point (2,) of one view stays where it is on the screen."""
        before, self.zoom = self.zoom, float(np.clip(self.zoom * factor, *ZOOM_LIMITS))
        if view and about is not None:
            self.move(view, (about - self.centres.get(view, (0, 0))) * (1 - before / self.zoom))
        else:
            self.changed.emit()

    def toggle_contours(self) -> None:
        self.contours = not self.contours
        self.changed.emit()

    def toggle_ruler(self) -> None:
        """Putting the ruler away removes what it drew."""
        self.measuring = not self.measuring
        self.rulers.clear()
        self.changed.emit()

    def bind_keys(self, owner: QWidget) -> None:
        """They work whenever `owner` is on show."""
        keys = {"C": self.toggle_contours, "R": self.toggle_ruler, "0": self.reset}
        keys |= dict.fromkeys("+=", lambda: self.magnify(1.25)) | {"-": lambda: self.magnify(0.8)}
        for key, act in keys.items():
            QShortcut(QKeySequence(key), owner, act, context=Qt.ShortcutContext.WindowShortcut)


class DisplayTools(QWidget):
    """The controls of a `Display`."""

    def __init__(self, display: Display) -> None:
        super().__init__()
        self.display = display
        self.contours = check_box("Contours", about="Draw the contours over the image (C)")
        self.contours.clicked.connect(display.toggle_contours)
        self.ruler = button("Ruler", display.toggle_ruler, about="Drag to measure a distance (R)")
        self.ruler.setCheckable(True)
        self.reset = button("Reset", display.reset, about="Reset the zoom and the grey levels (0)")
        for control in (self.contours, self.ruler, self.reset):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setLayout(row(self.contours, self.ruler, self.reset))
        display.changed.connect(self._follow)
        self._follow()

    def offer_contours(self, has_image: bool) -> None:
        set_available(
            self.contours, "" if has_image else "With no image, the contours are all that there is."
        )

    def _follow(self) -> None:
        self.contours.setChecked(self.display.contours)
        self.ruler.setChecked(self.display.measuring)
