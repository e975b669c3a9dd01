"""The shape model: its quality before and after optimisation, and its modes."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import QScrollArea, QSlider

from carotidmap.core.arrays import Floats, known_mean
from carotidmap.correspondence.quality import Quality, ShapeModel, model_quality, shape_model
from carotidmap.figures.camera import default_camera
from carotidmap.figures.meshes import branch_ends, landmark_normals
from carotidmap.figures.panels import Panel
from carotidmap.figures.request import arc_length
from carotidmap.gui.jobs import Job
from carotidmap.gui.optimisation.convergence import run_colours, run_names
from carotidmap.gui.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.basics import (
    ElidedLabel,
    button,
    check_box,
    column,
    grid_of,
    growing,
    holding,
    label,
    row,
    splitter,
)
from carotidmap.gui.widgets.colour_bar import ColourBar
from carotidmap.gui.widgets.plot import Plot, pen
from carotidmap.gui.widgets.scene_view import SceneView
from carotidmap.gui.workspace import Workspace
from carotidmap.study.coupling import coupled, separate
from carotidmap.study.model import MappedStudy
from carotidmap.study.quantities import Quantity

CURVES = {
    "generalisation": ("Error in fitting a scan left out of the model", "Squared error (mm²)"),
    "compactness": ("Variance that the modes hold between them", "Cumulative variance (mm²)"),
    "specificity": ("From a random shape to the nearest real one", "Squared distance (mm²)"),
}
COUPLING = "Score one model of both surfaces, with landmarks optimised together or on each surface alone."
MODES = 12
SDS, STEPS = 3, 10
"""How far a mode's slider goes either way, and its steps in each standard deviation."""


def _qualities(mapped: MappedStudy, earlier: list[Floats], job: Job) -> list[Quality]:
    """Of the arc-length map, each earlier run and this one."""
    found = []
    for shapes in (arc_length(mapped, job).maps.shapes, *earlier, mapped.maps.shapes):
        job.check()
        found.append(model_quality(shapes))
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

    def refresh(self, topics: frozenset[str]) -> None:
        mapped = self.session.mapped
        assert mapped is not None
        layered = mapped.study.manifest.kind == "layer" and bool(mapped.layout.thickness)
        self.coupling.setVisible(layered)
        self.coupling.setChecked(layered and self.coupling.isChecked())
        if self._scored is not (None if self.session.optimising else mapped.maps) or "opened" in topics:
            self._compute()
        elif "theme" in topics:
            self._draw(self.qualities)
        elif self._scored and not self.qualities and "quality" not in self.session.background.jobs:
            self.note.setText("Scoring did not finish. It starts again when you come back to this page.")

    def showEvent(self, event: QShowEvent) -> None:
        if not self.qualities and "quality" not in self.session.background.jobs:
            self._scored = self._pending = None
        super().showEvent(event)

    def _compute(self) -> None:
        session, mapped = self.session, self.session.mapped
        assert mapped is not None
        self._scored = None if session.optimising else mapped.maps
        session.background.cancel("quality")
        self._draw([])
        if not session.optimising:
            work: Callable[[Job], list[Quality]] = partial(
                _qualities, mapped, [run.shapes for run in session.runs]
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
            if qualities:
                top = max((getattr(q, curve) + getattr(q, f"{curve}_se")).max() for q in qualities)
                plot.setYRange(0, 1.15 * top, padding=0)


class ModePage(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.model: ShapeModel | None = None
        self.view, self.bar = SceneView(session), ColourBar(session)
        self.sliders: list[QSlider] = []
        self._list = QScrollArea(widgetResizable=True)
        self._modelled: MappedStudy | None = None
        self.reset = button("Mean shape", self._reset, about="Put every slider back to zero")
        note = label(
            "Each slider moves the mean shape along one mode, in standard deviations.", "muted", True
        )
        side = holding(column(row(label("Shape modes", "heading"), None, self.reset), note, self._list))
        self.setLayout(row(splitter("modes", {holding(column(self.view, self.bar)): 660, side: 340})))

    def refresh(self, topics: frozenset[str]) -> None:
        session = self.session
        mapped = session.before if session.view.before and session.before else session.mapped
        assert mapped is not None
        if self._modelled is None or mapped.maps is not self._modelled.maps:
            self._modelled, self.model = mapped, None
            session.background.start("modes", lambda job: shape_model(mapped.maps.shapes), self._take)
        elif topics & {"look", "theme"}:
            self._draw()

    def _take(self, model: ShapeModel) -> None:
        assert self._modelled is not None
        self.model, self.sliders, lines = model, [], []
        for mode, share in enumerate(model.eigenvalues[:MODES] / model.eigenvalues.sum()):
            slider = QSlider(Qt.Orientation.Horizontal)
            slider.setRange(-SDS * STEPS, SDS * STEPS)
            slider.setAccessibleName(f"Mode {mode + 1}")
            reading, held = label("0.0"), label(f"{100 * share:.0f} %", "muted")
            held.setToolTip(f"Its share of the variance in the first {len(model.modes)} modes")
            reading.setAlignment(Qt.AlignmentFlag.AlignRight)
            reading.setMinimumWidth(reading.fontMetrics().horizontalAdvance("−0.0") + 4)
            slider.valueChanged.connect(
                lambda value, reading=reading: reading.setText(f"{value / STEPS:.1f}".replace("-", "−"))
            )
            slider.valueChanged.connect(self._draw)
            lines.append((label(f"Mode {mode + 1}"), held, slider, reading))
            self.sliders.append(slider)
        self._list.setWidget(holding(column(grid_of(lines, 10), None, margin=4)))
        self._normals = landmark_normals(self._modelled.template, model.mean)
        ends = [model.shape(0, sds) for sds in (-SDS, SDS)]
        self._farthest = self._outward(ends[1])
        self._draw()
        self.view.frame(default_camera(self._modelled.template, model.mean), np.concatenate(ends))

    def _outward(self, shape: Floats) -> Floats:
        assert self.model is not None
        return np.einsum("ni,ni->n", shape - self.model.mean, self._normals)

    def _reset(self) -> None:
        for slider in self.sliders:
            slider.setValue(0)

    def _draw(self) -> None:
        if (model := self.model) is None or self._modelled is None:
            return
        moved = [
            model.shape(m, one.value() / STEPS) - model.mean
            for m, one in enumerate(self.sliders)
            if one.value()
        ]
        shape = sum(moved, model.mean)
        scale = self.session.look.signed("mode", self._farthest)
        panel = Panel(
            "", self._outward(shape), shape, scale, Quantity("Height above the mean shape", "mm", 2)
        )
        scene, template = self.view.scenes[0], self._modelled.template
        scene.show_panel(template, panel)
        ends = branch_ends(shape, None, template)
        scene.names = [(name, known_mean(points)) for name, points in ends.items()]
        self.bar.show_panel(panel)
        self.view.redraw()
