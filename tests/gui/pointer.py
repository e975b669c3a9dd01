"""Drags and turns of the wheel."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from tests.gui.driving import point_at


def drag(widget, start, end, button=Qt.MouseButton.LeftButton):
    QTest.mousePress(widget, button, pos=start)
    for share in (0.5, 1):
        point_at(widget, start + (end - start) * share, button)
    QTest.mouseRelease(widget, button, pos=end)


def scroll(widget, notches, modifier=Qt.KeyboardModifier.NoModifier):
    """Turn the wheel away from the user, over the middle of a widget."""
    at, turn, phase = QPointF(widget.rect().center()), QPoint(0, 120 * notches), Qt.ScrollPhase.NoScrollPhase
    held = Qt.MouseButton.NoButton
    event = QWheelEvent(at, widget.mapToGlobal(at), QPoint(), turn, held, modifier, phase, False)
    QApplication.sendEvent(widget, event)
