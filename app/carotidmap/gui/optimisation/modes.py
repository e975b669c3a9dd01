"""The shape model's modes, each on a slider."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QSlider

from carotidmap.core.arrays import Floats
from carotidmap.core.text import true_minus
from carotidmap.correspondence.quality import ShapeModel, shape_model
from carotidmap.figures.geometry.camera import default_camera
from carotidmap.figures.geometry.surfaces import landmark_normals
from carotidmap.figures.geometry.traced import branch_names
from carotidmap.figures.panels import Panel
from carotidmap.findings.quantities import Quantity
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.colour_bar import ColourBar
from carotidmap.gui.widgets.controls import button, label
from carotidmap.gui.widgets.layouts import column, grid_of, holding, row, splitter
from carotidmap.gui.widgets.scene_view import SceneView
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.model import MappedStudy

MODES = 12
SDS, STEPS = 3, 10
"""How far a mode's slider goes either way, and its steps in each standard deviation."""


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

    def refresh(self, changes: Change) -> None:
        session = self.session
        mapped = session.before if session.view.before and session.before else session.mapped
        assert mapped is not None
        if self._modelled is None or mapped.maps is not self._modelled.maps:
            self._modelled, self.model = mapped, None
            session.background.start("modes", lambda job: shape_model(mapped.maps.shapes), self._take)
        elif changes & (Change.LOOK | Change.THEME):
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
                lambda value, reading=reading: reading.setText(true_minus(f"{value / STEPS:.1f}"))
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
        scene.names = branch_names(shape, None, template)
        self.bar.show_panel(panel)
        self.view.redraw()
