"""The shape model's modes, each on a slider."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QScrollArea, QSlider

from carotidmap.core.arrays import Floats
from carotidmap.core.text import true_minus
from carotidmap.correspondence.quality import ShapeModel
from carotidmap.figures.geometry.camera import Camera, default_camera
from carotidmap.figures.geometry.traced import branch_names, map_ends
from carotidmap.figures.shape_panels import shape_panel
from carotidmap.findings.shape_scores import MODES, study_model
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.colour_bar import ColourBar
from carotidmap.gui.widgets.controls import button, label
from carotidmap.gui.widgets.layouts import column, grid_of, holding, row, splitter
from carotidmap.gui.widgets.scene_view import SceneView
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.model import MappedStudy

SDS, STEPS = 3, 10
"""How far a mode's slider goes either way, and its steps in each standard deviation."""
HOW = "Each slider moves the mean shape along one mode, in SDs. File > Export film animates one."


class ModelPage(Workspace):
    """A page that draws the shape model of the finished maps, which a worker builds."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.model: ShapeModel | None = None
        self.modelled: MappedStudy | None = None
        self.view, self.bar = SceneView(session), ColourBar(session)

    @property
    def camera(self) -> Camera | None:
        return self.view.camera if self.model else None

    def refresh(self, changes: Change) -> None:
        session = self.session
        mapped = session.before if session.view.before and session.before else session.mapped
        assert mapped is not None
        abandoned = self.model is None and self not in session.background.jobs
        if self.modelled is None or mapped.maps is not self.modelled.maps or abandoned:
            self.modelled, self.model = mapped, None
            session.background.start(self, lambda job: study_model(mapped), self._take)
        elif self.model and changes & (Change.LOOK | Change.THEME | Change.ARTERY | Change.STUDY):
            self.modelled = mapped  # its arms may have been edited
            self.draw()

    def _take(self, model: ShapeModel) -> None:
        assert self.modelled is not None
        self.model = model
        self.rebuild(model)
        self.draw()
        ends = np.concatenate([model.shape(0, sds) for sds in (-SDS, SDS)])
        self.view.frame(default_camera(self.modelled.template, model.mean), ends)

    def rebuild(self, model: ShapeModel) -> None:
        """Make the controls for a new model."""
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def show_shape(self, shape: Floats) -> None:
        """Coloured by its height above the mean shape."""
        assert self.modelled is not None
        scene, template = self.view.scenes[0], self.modelled.template
        panel = shape_panel(self.modelled, shape, self.session.look)
        scene.show_panel(template, panel)
        scene.names = branch_names(map_ends(self.modelled, panel.shape))
        self.bar.show_panel(panel)
        self.view.redraw()


class ModePage(ModelPage):
    figure_layout = "modes"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sliders: list[QSlider] = []
        self.last_moved = 0
        self._list = QScrollArea(widgetResizable=True)
        self.reset = button("Mean shape", self._reset, about="Put every slider back to zero")
        note = label(HOW, "muted", True)
        side = holding(column(row(label("Shape modes", "heading"), None, self.reset), note, self._list))
        self.setLayout(row(splitter("modes", {holding(column(self.view, self.bar)): 660, side: 340})))

    def rebuild(self, model: ShapeModel) -> None:
        self.sliders, self.last_moved, lines = [], 0, []
        for mode, share in enumerate(model.shares[:MODES]):
            slider = QSlider(Qt.Orientation.Horizontal)
            slider.setRange(-SDS * STEPS, SDS * STEPS)
            slider.setAccessibleName(f"Mode {mode + 1}")
            reading, held = label("0.0"), label(f"{100 * share:.0f} %", "muted")
            held.setToolTip("Its share of the variance")
            reading.setAlignment(Qt.AlignmentFlag.AlignRight)
            reading.setMinimumWidth(reading.fontMetrics().horizontalAdvance("−0.0") + 4)
            slider.valueChanged.connect(partial(self._moved, mode, reading))
            lines.append((label(f"Mode {mode + 1}"), held, slider, reading))
            self.sliders.append(slider)
        self._list.setWidget(holding(column(grid_of(lines, 10), None, margin=4)))

    def _moved(self, mode: int, reading: QLabel, value: int) -> None:
        reading.setText(true_minus(f"{value / STEPS:.1f}"))
        if value:
            self.last_moved = mode
        self.draw()

    def _reset(self) -> None:
        for slider in self.sliders:
            slider.setValue(0)

    def draw(self) -> None:
        if self.model:
            self.show_shape(self.model.combined(np.array([one.value() / STEPS for one in self.sliders])))
