"""A map's colour bar, which opens an editor of its colours and range."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QDoubleSpinBox, QFrame, QSizePolicy

from carotidmap.core.text import sentence, true_minus
from carotidmap.figures.panels import Panel
from carotidmap.figures.scales import DIVERGING, SEQUENTIAL, Scale
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import button, styled
from carotidmap.gui.widgets.layouts import form, row
from carotidmap.gui.widgets.painting import draw_text, picture, smaller

WIDEST = 240


class ColourBar(QAbstractButton):
    """Edits go to `session.look`, so redraw on the topic "look"."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setToolTip("Click to change the colours and their range")
        self.setAccessibleName("Colour scale")
        self.session = session
        self.panel: Panel | None = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(2 * self.fontMetrics().height() + 13)
        self.clicked.connect(self.edit)

    def show_panel(self, panel: Panel | None) -> None:
        self.panel = None if panel is None or panel.empty else panel
        self.setEnabled(self.panel is not None and not self.panel.binary)
        self.update()

    @property
    def tick_labels(self) -> list[str]:
        assert self.panel is not None
        labels = [true_minus(f"{tick:g}") for tick in self.panel.scale.ticks]
        below, above = self.panel.scale.passed_ends(self.panel.values)
        return [below + labels[0], *labels[1:-1], above + labels[-1]]

    def edit(self) -> "ScaleEditor":
        assert self.panel is not None
        editor = ScaleEditor(self, self.panel.scale)
        size = editor.sizeHint()
        editor.move(self.mapToGlobal(QPoint((self.width() - size.width()) // 2, -size.height())))
        editor.show()
        return editor

    def paintEvent(self, event: QPaintEvent) -> None:
        if (panel := self.panel) is None:
            return
        with QPainter(self) as painter:
            painter.setFont(smaller(self.font()))
            painter.setPen(QColor(theme.colours.text))
            metrics, width = painter.fontMetrics(), min(self.width() - 50, WIDEST)
            line, middle = metrics.height(), self.width() / 2
            title = "White is significant; black is not" if panel.binary else panel.label
            title = metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, self.width())
            draw_text(painter, QPointF(middle, line / 2), title)
            if panel.binary:
                return
            bar, ticks = QRectF(round(middle - width / 2), line + 3, width, 8), panel.scale.ticks
            painter.drawImage(bar, picture(panel.scale.table[None]))
            painter.setPen(QColor(theme.colours.muted))
            for text, along in zip(self.tick_labels, panel.scale.position(ticks), strict=True):
                at = QPointF(bar.left() + along * (width - 1), bar.bottom())
                painter.drawLine(at, at + QPointF(0, 2))
                draw_text(painter, at + QPointF(0, 4 + line / 2), text)


class ScaleEditor(QFrame):
    def __init__(self, bar: ColourBar, scale: Scale) -> None:
        super().__init__(bar, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.session, self.scale = bar.session, scale
        self.colours = Choice(
            {name: sentence(name) for name in (DIVERGING if scale.diverging else SEQUENTIAL)}
        )
        self.colours.value = scale.palette
        self.colours.chosen.connect(self._recolour)
        step = 10 ** np.floor(np.log10((scale.high - scale.low) / 10))
        self.low, self.high = QDoubleSpinBox(), QDoubleSpinBox()
        for box, value in ((self.low, scale.low), (self.high, scale.high)):
            box.setDecimals(4 if scale.log else int(max(1 - np.log10(step), 0)))
            box.setRange(-1e9, 1e9)
            box.setSingleStep(step)
            box.setValue(value)
            box.setKeyboardTracking(False)
            box.setFixedWidth(130)
            box.valueChanged.connect(self._rescale)
        self.automatic = button("Automatic range", self._release)
        limits = {"From": self.low, "To": self.high}
        if scale.diverging:
            limits = {"Up to" if scale.log else "Limit, ±": self.high}
        fields = form({"Colours": self.colours, **limits, "": self.automatic})
        styled(self, "card").setLayout(row(fields, margin=12))

    def _recolour(self, name: str) -> None:
        look = self.session.look
        self.session.choose(
            look=replace(look, diverging=name) if self.scale.diverging else replace(look, sequential=name)
        )

    def _rescale(self) -> None:
        high, look = self.high.value(), self.session.look
        low = -high if self.scale.diverging else self.low.value()
        if low < high:
            self.session.choose(look=replace(look, ranges=look.ranges | {self.scale.key: (low, high)}))

    def _release(self) -> None:
        look = self.session.look
        ranges = {key: limits for key, limits in look.ranges.items() if key != self.scale.key}
        self.session.choose(look=replace(look, ranges=ranges))
        self.close()
