"""The quality of the shape model, before and after optimisation."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor, QShowEvent

from carotidmap.core.arrays import Floats
from carotidmap.correspondence.quality import Quality, model_quality
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.optimisation.convergence import run_colours, run_names
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import ElidedLabel, check_box, label
from carotidmap.gui.widgets.layouts import column, growing, row
from carotidmap.gui.widgets.plot import Plot, pen
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.coupling import coupled, separate
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy

CURVES = {
    "generalisation": ("Error in fitting a scan left out of the model", "Squared error (mm²)"),
    "compactness": ("Variance that the modes hold between them", "Cumulative variance (mm²)"),
    "specificity": ("From a random shape to the nearest real one", "Squared distance (mm²)"),
}
HEADROOM = 1.15
COUPLING = "Score one model of both surfaces, with landmarks optimised together or on each surface alone."


def _qualities(mapped: MappedStudy, earlier: list[Floats], job: Job) -> list[Quality]:
    """Of the arc-length map, each earlier run and this one."""
    found = []
    for shapes in (arc_length(mapped, job).maps.shapes, *earlier, mapped.maps.shapes):
        job.check()
        found.append(model_quality(shapes, people=[key.subject for key in mapped.keys]))
    return found


def _coupling(mapped: MappedStudy, job: Job) -> list[Quality]:
    methods = (coupled(arc_length(mapped, job)), separate(mapped, job), coupled(mapped))
    return [landmarks.quality()["both"] for landmarks in methods]


class QualityPage(Workspace):
    figure_layout = "quality"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.qualities: list[Quality] = []
        self.note = ElidedLabel(role="muted")
        self.coupling = check_box("Coupled against separate", about=COUPLING)
        self.coupling.clicked.connect(self._compute)
        self.plots = {name: Plot("Number of modes", axis) for name, (_, axis) in CURVES.items()}
        self._scored: object = None
        charts = row(spacing=14)
        for name, plot in self.plots.items():
            words = label(name.capitalize(), "heading"), ElidedLabel(CURVES[name][0], "muted")
            plot.setMaximumHeight(620)
            charts.addLayout(growing(2, column(*words, plot, None, spacing=2)), 1)
        self.setLayout(column(row(self.note, None, self.coupling), 6, charts))

    def refresh(self, changes: Change) -> None:
        mapped = self.session.mapped
        assert mapped is not None
        layered = mapped.kind.coupled_surfaces and bool(mapped.layout.thickness)
        self.coupling.setVisible(layered)
        self.coupling.setChecked(layered and self.coupling.isChecked())
        if self._scored is not (None if self.session.optimising else mapped.maps) or Change.OPENED in changes:
            self._compute()
        elif Change.THEME in changes:
            self._draw(self.qualities)
        elif self._scored and not self.qualities and "quality" not in self.session.background.jobs:
            self.note.setText("Scoring did not finish. It starts again when you come back to this page.")

    def showEvent(self, event: QShowEvent) -> None:
        if not self.qualities and "quality" not in self.session.background.jobs:
            self._scored = None
            self.invalidate(Change.OPENED)
        super().showEvent(event)

    def _compute(self) -> None:
        session, mapped = self.session, self.session.mapped
        assert mapped is not None
        self._scored = None if session.optimising else mapped.maps
        session.background.cancel("quality")
        self._draw([])
        if not session.optimising:
            work: Callable[[Job], list[Quality]] = partial(
                _qualities, mapped, [run.shapes for run in session.trace.runs]
            )
            work = partial(_coupling, mapped) if self.coupling.isChecked() else work
            session.background.start("quality", work, self._take, title="Scoring the shape model")

    def _take(self, qualities: list[Quality]) -> None:
        if self.session.mapped and self._scored is self.session.mapped.maps:
            self._draw(qualities)

    def _draw(self, qualities: list[Quality]) -> None:
        self.qualities, colours = qualities, theme.colours
        waiting = "The curves follow once the optimiser stops." if self.session.optimising else "Scoring…"
        self.note.setText(
            "Lower is better. Bands are one standard error either way." if qualities else waiting
        )
        names, inks = run_names(self.session), run_colours(self.session)
        if self.coupling.isChecked():
            names, inks = ["Separate", "Coupled"], list(colours.series[1::-1])
        for curve, plot in self.plots.items():
            plot.clear()
            for quality, name, ink in zip(
                qualities, ["Before", *names], [colours.muted, *inks], strict=False
            ):
                values, se = getattr(quality, curve), getattr(quality, f"{curve}_se")
                modes, shade = np.arange(len(values)) + 1, QColor(ink)
                shade.setAlpha(40)
                edges = (pg.PlotCurveItem(modes, values + side * se) for side in (-1, 1))
                plot.addItem(pg.FillBetweenItem(*edges, brush=shade))
                line = plot.plot(
                    modes, values, pen=pen(ink, 1.8), symbolBrush=ink, symbolPen=None, symbolSize=4
                )
                if curve == "generalisation":
                    plot.name(line, shorten(name, 36, placeholder=" …"))
                plot.getAxis("bottom").setTicks([[(m, str(m)) for m in modes[:: len(modes) // 7 + 1]]])
            tops = [(getattr(q, curve) + getattr(q, f"{curve}_se")).max() for q in qualities]
            if tops and np.isfinite(tops).all():  # with one person, nobody can be left out
                plot.setYRange(0, HEADROOM * max(tops), padding=0)
