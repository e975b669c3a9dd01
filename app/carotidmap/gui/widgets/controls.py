"""Small controls in the window's style. Whatever text they are given stays text."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QDropEvent, QPainter, QPaintEvent, QStatusTipEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QLabel,
    QToolButton,
    QWidget,
)

from carotidmap.gui.widgets.icons import icon

Widget = TypeVar("Widget", bound=QWidget)


def tip(text: str) -> str:
    """Plain text as a tool tip, which would otherwise be read as HTML."""
    return f"<qt>{html.escape(text)}</qt>".replace("\n", "<br>") if text else ""


def literal(text: str) -> str:
    """Plain text for a button, tab or menu, where & would mark a shortcut."""
    return text.replace("&", "&&")


def styled(widget: Widget, role: str) -> Widget:
    """Give a widget one of the roles in resources/style/window.qss."""
    widget.setProperty("role", role)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """`role` is "muted", "warning", "urgent", "heading", "title" or "display"."""
    return styled(QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap), role)


class ElidedLabel(QLabel):
    """One line that is cut short rather than widen the window."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        styled(self, role)

    def minimumSizeHint(self) -> QSize:
        return QSize(10, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.contentsRect().width() + 1
        )
        self.setToolTip("" if text == self.text() else tip(self.text()))
        with QPainter(self) as painter:
            painter.drawText(self.contentsRect(), self.alignment(), text)


def button(
    text: str, act: Callable[[], object] | None = None, *, glyph: str = "", role: str = "", about: str = ""
) -> QToolButton:
    """`role` is "primary" or "quiet"; `about` is the tool tip."""
    made = styled(QToolButton(), role)
    made.setText(literal(text))
    made.setAccessibleName(text or about)
    if glyph:
        made.setIcon(icon(glyph, "on_accent" if role == "primary" else "text"))
        if text:
            made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setToolTip(tip(about))
    if act:
        made.clicked.connect(lambda: act())
    return made


def check_box(text: str, checked: bool = False, about: str = "") -> QCheckBox:
    made = QCheckBox(literal(text))
    made.setChecked(checked)
    made.setToolTip(tip(about))
    return made


def set_available(control: QWidget | QAction, why_not: str = "") -> None:
    """Disable a control and give the reason as its tool tip; with no reason, enable it."""
    if control.property("about") is None:
        control.setProperty("about", control.toolTip() if isinstance(control, QWidget) else "")
    control.setEnabled(not why_not)
    control.setToolTip(tip(why_not) or control.property("about"))
    if isinstance(control, QWidget) and control.underMouse() and why_not != control.statusTip():
        QApplication.sendEvent(control, QStatusTipEvent(why_not))  # or Qt leaves the old reason on show
    control.setStatusTip(why_not)


def dropped_files(event: QDropEvent) -> list[Path]:
    """The files and folders of a drag or a drop."""
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
