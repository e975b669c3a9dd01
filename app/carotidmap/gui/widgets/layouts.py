"""Rows, columns, cards and panes."""

from collections.abc import Iterable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLayout,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from carotidmap.gui.widgets.controls import label, styled

GAP = 8
"""Pixels between cards, and round a workspace."""
Part = QWidget | QLayout | int | None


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
    heading = [label(title, "heading")] if title else []
    return holding(column(*heading, *parts, margin=margin), "card")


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
