"""Every artery's place along two modes of shape, by arm, with its own shape and the table of scores."""

import html
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, Qt

from carotidmap.core.manifest import ScanKey
from carotidmap.correspondence.quality import ShapeModel
from carotidmap.figures.graphs import Series
from carotidmap.figures.shape_panels import DOTS, aligned_shape, artery_scores, mode_name, score_graph
from carotidmap.findings.quantities import Quantity, quantity
from carotidmap.findings.shape_scores import MODES, shape_scores
from carotidmap.gui.model.session import Session
from carotidmap.gui.optimisation.modes import ModelPage
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import ElidedLabel, button, label
from carotidmap.gui.widgets.layouts import column, growing, holding, row, splitter
from carotidmap.gui.widgets.plot import Plot, ink_colour, pen
from carotidmap.gui.widgets.table import Table

REACH = 14
"""Pixels within which a click chooses a dot."""
HOW = f"{DOTS} Click one."


def _key_entry(series: Series) -> str:
    name = html.escape(series.name).replace(" ", "&nbsp;")
    return f'<span style="color: {ink_colour(series.ink)}">{series.marker}</span>&nbsp;{name}'


class ScorePage(ModelPage):
    figure_layout = "shape-scores"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.across, self.up = Choice(about="The mode across"), Choice(about="The mode upward")
        self.plot, self.table, self.name = Plot(), Table(), ElidedLabel(role="heading")
        self.open = button("Open", self._open, about="Show its maps in the Subject workspace")
        self._key = label(wrap=True)  # a legend inside the plot would pass for dots
        self._key.setTextFormat(Qt.TextFormat.RichText)
        self._chosen: ScanKey | None = None
        self._tabled: object = None
        for choice in (self.across, self.up):
            choice.chosen.connect(self.draw)
        self.plot.scene().sigMouseClicked.connect(self._clicked)
        self.table.chosen.connect(self._choose)
        self._key.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        tools = growing(3, row(self.up, label("against", "muted"), self.across, self._key, 16))
        scatter = holding(growing(2, column(tools, ElidedLabel(HOW, "muted"), self.plot)))
        shape = holding(growing(1, column(growing(0, row(self.name, self.open)), self.view, self.bar)))
        above = splitter("score views", {scatter: 600, shape: 400})
        self.setLayout(row(splitter("scores", {above: 700, self.table: 300}, vertical=True)))

    @property
    def modes(self) -> tuple[int, int]:
        return self.across.value, self.up.value

    def rebuild(self, model: ShapeModel) -> None:
        first_time = not self.up.options
        for choice in (self.across, self.up):
            choice.offer({mode: mode_name(model, mode) for mode in range(len(model.shares[:MODES]))})
        if first_time or self.up.value == self.across.value:
            self.across.value, self.up.value = 0, 1

    def _about(self, name: str) -> Quantity:
        assert self.modelled is not None
        return quantity(self.modelled, name)

    def draw(self) -> None:
        mapped, model, artery = self.modelled, self.model, self.session.view.artery
        if mapped is None or model is None or len(model.shares) < 2 or artery not in mapped.study.arteries:
            return
        if self._tabled != (model, mapped.study):
            self._tabled, table = (model, mapped.study), shape_scores(mapped)
            self.table.show_frame(table.loc[:, (table != "").any()], self._about)
        scans = mapped.study.arteries[artery]
        scan = next((each for each in scans if mapped.keys[each] == self._chosen), scans[0])
        graph = score_graph(mapped, self.modes)
        self.plot.show_graph(replace(graph, series=tuple(replace(each, name="") for each in graph.series)))
        self._key.setText("&nbsp;&nbsp;&nbsp; ".join(_key_entry(each) for each in graph.series if each.name))
        x, y = model.scores[np.ix_(scans, self.modes)].mean(0)
        self.plot.plot([x], [y], symbolBrush=None, symbolPen=pen(theme.colours.text, 2), symbolSize=19)
        self.table.select(scan)
        self.name.setText(", ".join(filter(None, [str(artery), mapped.keys[scan].visit])))
        self.show_shape(aligned_shape(mapped, scan))

    def pixels(self) -> list[QPointF]:
        """Where each artery is drawn, in the plot's scene."""
        assert self.modelled is not None
        box = self.plot.getViewBox()
        return [box.mapViewToScene(QPointF(*place)) for place in artery_scores(self.modelled, self.modes)]

    def _clicked(self, event: Any) -> None:
        if self.modelled and self.model:
            distances = np.hypot(*np.transpose([(at - event.scenePos()).toTuple() for at in self.pixels()]))
            if distances.min() <= REACH:
                self._choose(list(self.modelled.study.arteries.values())[distances.argmin()][0])
                if event.double():
                    self._open()

    def _choose(self, scan: int) -> None:
        if self.modelled and self.model:
            self._chosen = self.modelled.keys[scan]
            self.session.choose(artery=self._chosen.artery)
            self.draw()

    def _open(self) -> None:
        self.session.revealed.emit("Subject")
