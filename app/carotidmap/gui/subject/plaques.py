"""One artery's plaques, each with its change. The one that is marked also has its size at every visit."""

import html
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QLabel, QScrollArea, QWidget

from carotidmap.core.manifest import Artery
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.components import COLOURS
from carotidmap.findings.artery_result import ArteryResult, Plaque
from carotidmap.findings.composition import CAP, CAP_RESOLVED, components_of
from carotidmap.findings.subjects import plaque_table
from carotidmap.gui.model.session import Session
from carotidmap.gui.subject.verdict import colour_of
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import label, styled, tip
from carotidmap.gui.widgets.layouts import column, holding
from carotidmap.study.model import MappedStudy

SIZES = (
    ("peak", "Peak, mm", 1),
    ("area", "Area, mm²", 0),
    ("length", "Length, mm", 0),
    ("volume", "Volume, mm³", 0),
)
SETTLING = 0.09
"""Seconds that the maps have to be drawn in, before the components are counted."""
Row = tuple[str, list[str]]
"""A name and a cell for each visit, as HTML."""


class PlaqueRow(QLabel):
    clicked = Signal()
    opened = Signal()

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True, margin=5)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip(tip("Click to show it; double-click to see it in the images."))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.opened.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return):
            self.clicked.emit()
        else:
            super().keyPressEvent(event)


def _numbers(values: Sequence[float], digits: int) -> list[str]:
    return [f"{value:.{digits}f}" if np.isfinite(value) else "–" for value in values]


def _coloured(text: str, colour: str) -> str:
    return f'<span style="color: {colour}">{text}</span>'


def _cells(texts: list[str]) -> str:
    return "".join(f"<td align=right>&nbsp;{text}</td>" for text in texts)


def _changes(plaque: Plaque) -> list[str]:
    lines = []
    if plaque.status == "no change found":
        lines.append(_coloured("No change found", theme.colours.muted))
    elif plaque.status:
        status = _coloured(f"<b>{sentence(plaque.status)}</b>", colour_of(plaque.status))
        lines.append(f"{status} {plaque.change.format('mm', 1, '+')}")
    if np.isfinite(plaque.volume_change.value):
        lines.append(f"Volume {plaque.volume_change.format('mm³', 0, '+')}")
    return lines


class PlaqueList(QWidget):
    chosen = Signal(int)  # the landmark at which to show a plaque
    opened = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.rows: list[PlaqueRow] = []
        self.current = 0  # the plaque that is marked, counted from 1; 0 for none
        self._shown: tuple[MappedStudy, ArteryResult] | None = None
        self._makeup: pd.DataFrame | None = None
        self.note = label(role="muted", wrap=True)
        self._list = column(self.note, None, spacing=2)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(holding(self._list))
        self._scroll = scroll
        self.setLayout(column(label("Plaques", "heading"), scroll, spacing=4))

    def show_result(self, mapped: MappedStudy, artery: Artery, result: ArteryResult) -> None:
        makeup = self._makeup if self._shown and self._shown[1].plaques is result.plaques else None
        self._shown, self._makeup = (mapped, result), makeup
        while len(self.rows) < len(result.plaques):
            self.rows.append(made := PlaqueRow())
            made.clicked.connect(partial(self._choose, len(self.rows)))
            made.opened.connect(self.opened)
            self._list.insertWidget(len(self.rows) - 1, made)
        self.note.setText(self._note(mapped, result))
        self.session.previews.cancel("makeup")
        if makeup is None and result.plaques and components_of(mapped):
            self.session.previews.start(
                "makeup",
                lambda job: plaque_table(mapped, {artery: result}),
                self._take_makeup,
                after=SETTLING,
            )
        self._write()

    def _note(self, mapped: MappedStudy, result: ArteryResult) -> str:
        definition = f"{mapped.measure.label} of {mapped.kind.plaque_thickness:g} mm or more"
        if result.verdict == "withheld":
            return "Plaques are not matched across visits while the verdict is withheld."
        if result.plaques:
            return f"A plaque is an area with a {definition}. Peaks are lightly smoothed."
        if mapped.outdated:
            return "Analyse the study again to list its plaques."
        return (
            f"None: no area has a {definition}."
            if result.scans
            else "They cannot be listed for these visits."
        )

    def forget(self) -> None:
        self._shown, self._makeup, self.current = None, None, 0
        self.session.previews.cancel("makeup")

    def mark(self, landmark: int) -> None:
        """Open the plaque that a landmark lies in."""
        if self._shown and (current := int(self._shown[1].plaque_labels[landmark])) != self.current:
            self.current = current
            self._write()
            if current:
                self._scroll.ensureWidgetVisible(self.rows[current - 1], 0, 0)

    def _take_makeup(self, table: pd.DataFrame) -> None:
        self._makeup = table
        self._write()

    def _choose(self, number: int) -> None:
        """Where it changed, or else where it is thickest."""
        assert self._shown is not None
        result = self._shown[1]
        changed = [each.landmark for each in result.focal if result.plaque_labels[each.landmark] == number]
        self.chosen.emit(changed[0] if changed else result.plaques[number - 1].landmark)

    def _write(self) -> None:
        assert self._shown is not None
        plaques = self._shown[1].plaques
        for number, made in enumerate(self.rows, 1):
            made.setVisible(number <= len(plaques))
            if number > len(plaques):
                continue
            plaque = plaques[number - 1]
            text = "<br>".join([f"<b>{number}&nbsp; {html.escape(plaque.place)}</b>", *_changes(plaque)])
            is_open = number == (self.current or 1)
            made.setText(text + self._table(number, plaque) if is_open else text)
            styled(made, "chosen item" if number == self.current else "item")
            made.style().polish(made)

    def _table(self, number: int, plaque: Plaque) -> str:
        assert self._shown is not None
        (mapped, result), muted = self._shown, theme.colours.muted
        names = (html.escape(sentence(mapped.keys[scan].visit)) for scan in result.scans)
        visits = [_coloured(f"<small>{name}</small>", muted) for name in names]
        rows = [
            ("", visits),
            *((name, _numbers(getattr(plaque, field), digits)) for field, name, digits in SIZES),
        ]
        notes = []
        if self._makeup is not None:
            own = self._makeup[self._makeup["plaque"] == number]
            rows += _makeup_rows(mapped, own)
            if CAP_RESOLVED in own and any("*" in cell for cell in rows[-1][1]):
                notes.append("* Under two voxels: the cap may be thinner, or absent.")
        lines = (
            f"<tr><td style='white-space: nowrap'>{_coloured(name, muted)}</td>{_cells(cells)}</tr>"
            for name, cells in rows
        )
        table = f'<table width="100%" cellspacing="0" cellpadding="1">{"".join(lines)}</table>'
        return table + "".join(f"<div>{_coloured(note, muted)}</div>" for note in notes)


def _makeup_rows(mapped: MappedStudy, visits: pd.DataFrame) -> list[Row]:
    """Of the components that one plaque has at any visit."""
    rows: list[Row] = []
    for part in components_of(mapped):
        volumes, shares = (visits[name].to_numpy(float) for name in (part.volume_name, part.share_name))
        if (volumes > 0).any():
            name = f"{_coloured('■', COLOURS.get(part.name, ''))}&nbsp;{html.escape(sentence(part.label))}"
            rows += [
                (f"{name}, mm³", _numbers(volumes, 0)),
                ("&nbsp; &nbsp; share, %", _numbers(shares, 0)),
            ]
    if CAP in visits and visits[CAP].notna().any():
        marks = ["*" if "under" in str(said) else "" for said in visits[CAP_RESOLVED]]
        caps = _numbers(visits[CAP].tolist(), 1)
        rows.append(("Core to lumen, mm", [mark + cap for mark, cap in zip(marks, caps, strict=True)]))
    return rows
