"""Small controls in the window's style. Whatever text they are given stays text."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QAction, QIcon, QIconEngine, QPainter, QPaintEvent, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QSizePolicy,
    QSplitter,
    QStyledItemDelegate,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from carotidmap.core.resources import resource
from carotidmap.gui.theme import theme

GAP = 8
"""Pixels between cards, and round a workspace."""
Widget = TypeVar("Widget", bound=QWidget)
Part = QWidget | QLayout | int | None


def tip(text: str) -> str:
    """Plain text as a tool tip, which would otherwise be read as HTML."""
    return f"<qt>{html.escape(text)}</qt>".replace("\n", "<br>") if text else ""


def literal(text: str) -> str:
    """Plain text for a button, tab or menu, where & would mark a shortcut."""
    return text.replace("&", "&&")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def styled(widget: Widget, role: str) -> Widget:
    """Give a widget one of the roles in resources/style/window.qss."""
    widget.setProperty("role", role)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """`role` is "muted", "warning", "heading", "title" or "display"."""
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
    control.setStatusTip(why_not)


def _filled(layout: QBoxLayout, parts: Iterable[Part], margin: int, spacing: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def row(*parts: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Widgets and layouts side by side. A number is a space in pixels, and None takes up the slack."""
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """As `row`, downward."""
    return _filled(QVBoxLayout(), parts, margin, spacing)


def growing(place: int, layout: QBoxLayout) -> QBoxLayout:
    """A row or column whose part at `place` takes the slack, before any None does."""
    layout.setStretch(place, 1000)
    return layout


def grid_of(rows: Iterable[Iterable[QWidget]], spacing: int = 6) -> QGridLayout:
    """Widgets in rows and columns."""
    grid = QGridLayout()
    grid.setSpacing(spacing)
    grid.setContentsMargins(0, 0, 0, 0)
    for line, parts in enumerate(rows):
        for place, part in enumerate(parts):
            grid.addWidget(part, line, place)
    return grid


def form(fields: Mapping[str, QWidget | QLayout]) -> QGridLayout:
    """Controls with their names beside them."""
    grid = QGridLayout()
    grid.setVerticalSpacing(5)
    grid.setHorizontalSpacing(10)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setColumnStretch(1, 1)
    for place, (name, field) in enumerate(fields.items()):
        grid.addWidget(label(name, "muted"), place, 0)
        grid.addLayout(row(field), place, 1)
    return grid


def holding(layout: QLayout, role: str = "") -> QFrame:
    """A layout as a widget."""
    frame = styled(QFrame(), role)
    frame.setLayout(layout)
    return frame


def card(*parts: Part, title: str = "", margin: int = 10) -> QFrame:
    """A rounded panel with its parts in a column."""
    return holding(column(*[label(title, "heading")] * bool(title), *parts, margin=margin), "card")


def splitter(name: str, parts: Mapping[QWidget, int], vertical: bool = False) -> QSplitter:
    """Panes that share the room in proportion to their numbers. `name` remembers how the user shares it."""
    made = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal)
    made.setObjectName(name)
    made.setHandleWidth(GAP)
    made.setChildrenCollapsible(False)
    for place, part in enumerate(parts):
        made.addWidget(part)
        made.setStretchFactor(place, 1)
    made.setSizes([10 * size for size in parts.values()])  # above every least size, which would skew them
    return made


class Choice(QComboBox):
    """A drop-down list of Python values. `chosen` is emitted only for what the user does."""

    chosen = Signal(object)

    def __init__(self, options: Mapping[Any, str] | None = None, about: str = "", width: int = 0) -> None:
        """With a `width` in characters it may be narrower than its longest option."""
        super().__init__()
        self.options: dict[Any, str] = {}
        self.setItemDelegate(QStyledItemDelegate(self))
        self.setMaxVisibleItems(20)
        self.setToolTip(tip(about))
        self.setAccessibleName(about)
        policy = QComboBox.SizeAdjustPolicy
        self.setSizeAdjustPolicy(
            policy.AdjustToMinimumContentsLengthWithIcon if width else policy.AdjustToContents
        )
        self.setMinimumContentsLength(width)
        self.offer(options or {})
        self.activated.connect(self._activated)

    def _activated(self) -> None:
        self.chosen.emit(self.value)

    def offer(self, options: Mapping[Any, str]) -> None:
        """Replace the options, keeping the value if it is still among them."""
        if list(options.items()) != list(self.options.items()):
            value, self.options = self.value, dict(options)
            self.clear()
            self.addItems(list(options.values()))
            self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 30, 900))
            self.value = value

    @property
    def value(self) -> Any:
        return list(self.options)[self.currentIndex()] if self.options else None

    @value.setter
    def value(self, value: Any) -> None:
        if value in self.options:
            self.setCurrentIndex(list(self.options).index(value))


class Title(Choice):
    """A heading that is also a menu, as wide as the option on show."""

    def __init__(self, about: str) -> None:
        super().__init__(about=about)
        styled(self, "heading").currentIndexChanged.connect(self.updateGeometry)

    def sizeHint(self) -> QSize:
        return QSize(
            self.fontMetrics().horizontalAdvance(self.currentText()) + 36, super().sizeHint().height()
        )

    def minimumSizeHint(self) -> QSize:
        return QSize(50, super().minimumSizeHint().height())


class Segments(QFrame):
    """A few options side by side, one of them on. `chosen` is emitted only for what the user does."""

    chosen = Signal(object)

    def __init__(self, options: Mapping[Any, str], about: str = "") -> None:
        super().__init__()
        self.buttons = {value: button(text) for value, text in options.items()}
        self._group = QButtonGroup(self)
        for one in self.buttons.values():
            one.setCheckable(True)
            self._group.addButton(one)
        self._group.buttonClicked.connect(self._clicked)
        self.value = next(iter(options))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setToolTip(tip(about))
        styled(self, "segments").setLayout(row(*self.buttons.values(), margin=1, spacing=0))

    def _clicked(self) -> None:
        self.chosen.emit(self.value)

    @property
    def value(self) -> Any:
        return next(value for value, one in self.buttons.items() if one.isChecked())

    @value.setter
    def value(self, value: Any) -> None:
        self.buttons[value].setChecked(True)
