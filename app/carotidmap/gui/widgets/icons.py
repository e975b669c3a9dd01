"""Icons in the theme's colours."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QIcon, QIconEngine, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from carotidmap.core.resources import resource
from carotidmap.gui.theme import theme


class _Glyph(QIconEngine):
    """Drawn when needed, so that it follows the theme and the screen's scale."""

    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self.name, self.colour = name, colour
        self.drawing = resource(f"style/{name}.svg").read_text("utf-8")

    def clone(self) -> "_Glyph":
        return _Glyph(self.name, self.colour)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        colour = getattr(theme.colours, "faint" if mode == QIcon.Mode.Disabled else self.colour)
        QSvgRenderer(self.drawing.replace("currentColor", colour).encode()).render(painter, rect)

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, pixmap.rect(), mode, state)
        return pixmap


def icon(name: str, colour: str = "text") -> QIcon:
    """A drawing from resources/style, in one of the theme's colours."""
    return QIcon(_Glyph(name, colour))
