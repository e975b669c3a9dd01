"""One scan in 3D beside one of its slices."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QWidget

from carotidmap.carotid.scan import Sector
from carotidmap.core.arrays import Floats
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.anatomy import Anatomy, slice_image
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import ElidedLabel, label
from carotidmap.gui.widgets.layouts import column, holding, row
from carotidmap.gui.widgets.linked_maps import LUMEN
from carotidmap.gui.widgets.plane_view import PlaneView
from carotidmap.gui.widgets.scene_view import SceneView

WALL, UNREADABLE = "#a9b4c2", "#f2a900"


class ScanViews(QWidget):
    """The widget is the 3D view with its key; its owner places `slices`."""

    pointed = Signal(object)  # (3,) a click on the surface or in the slice

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.anatomy: Anatomy | None = None
        self._hidden: Floats | None = None
        self._corner: list[tuple[str, Floats]] = []
        self.view, self.plane = SceneView(session), PlaneView()
        self.plane.scale_bar = True
        self.view.picked.connect(self._pick)
        self.plane.pressed.connect(lambda x, y: self.pointed.emit(np.array([x, y, self.height_shown])))
        self.level = QSlider(Qt.Orientation.Horizontal)
        self.level.setAccessibleName("Slice")
        self.level.setPageStep(1)
        self.level.valueChanged.connect(self._draw_slice)
        self.where, self.trouble = ElidedLabel(role="muted"), ElidedLabel(role="warning")
        self.key = label(wrap=True)
        self.key.setTextFormat(Qt.TextFormat.RichText)
        self.key.setAlignment(Qt.AlignmentFlag.AlignCenter)
        heading = row(label("Slice", "heading"), None, self.where)
        self.slices = holding(column(heading, self.plane, self.trouble, self.level))
        self.setLayout(column(self.view, self.key))

    @property
    def height_shown(self) -> float:
        assert self.anatomy is not None
        return float(self.anatomy.heights[self.level.value()])

    def show_message(self, text: str) -> None:
        """In place of a scan."""
        self.anatomy, scene = None, self.view.scenes[0]
        self.session.previews.cancel("slice image")
        scene.clear()
        scene.message, self.plane.message = text, " "
        self.view.redraw()
        self.plane.redraw()
        for words in (self.key, self.where):
            words.clear()
        for part in (self.level, self.trouble):
            part.hide()

    def show_anatomy(self, anatomy: Anatomy) -> None:
        """The camera and the slice stay while the scan is the same one."""
        new, self.anatomy = self.anatomy is None or self.anatomy.key != anatomy.key, anatomy
        scene, colours = self.view.scenes[0], theme.colours
        scene.message = self.plane.message = ""
        scene.show_mesh("outer", anatomy.outer, WALL, 0.3 if anatomy.inner else 1)
        scene.show_mesh("inner", anatomy.inner, LUMEN, 0.35 if anatomy.carotid else 1)
        scene.show_lines("axis", anatomy.axis, colours.text, 2)
        scene.show_lines("cuts", anatomy.cuts, colours.series[2], 2.5)
        carotid = anatomy.carotid is not None
        key = [
            ("●", WALL, "Wall" if carotid else "Outer", anatomy.outer),
            ("●", LUMEN, "Lumen" if carotid else "Inner", anatomy.inner),
            ("◆", colours.text, "Bifurcation", carotid),
            ("━", colours.text, "Axis", carotid),
            ("━", colours.series[2], "Cut&nbsp;lines", carotid),
            ("━", colours.accent, "Slice", True),
            ("●", UNREADABLE, "Unreadable", anatomy.carotid and anatomy.carotid.unreadable),
        ]
        entries = (
            f'<span style="color: {ink}">{mark}</span>&nbsp;{name}' for mark, ink, name, has in key if has
        )
        self.key.setText(" &nbsp; ".join(entries))
        self.level.show()
        self.level.blockSignals(True)
        self.level.setRange(0, len(anatomy.heights) - 1)
        if new:
            self.go_to(anatomy.fork + 0.4)
            self.plane.look_at()
        self.level.blockSignals(False)
        points = np.concatenate([anatomy.points, *(at[None] for _, at in anatomy.names)])
        self.view.frame(anatomy.camera, points, turn=new)
        self.propose(None)

    def go_to(self, height: float) -> None:
        assert self.anatomy is not None
        self.level.setValue(int(np.abs(self.anatomy.heights - height).argmin()))

    def propose(self, sector: Sector | None, corner: Floats | None = None) -> None:
        """Show a sector as it would be marked, and a cross at its first corner or at a new bifurcation."""
        if self.anatomy:
            self._corner = [] if corner is None else [("✕", corner)]
            surface, self._hidden = self.anatomy.hidden(sector)
            self.view.scenes[0].show_mesh("unreadable", surface, UNREADABLE)
            self._draw_slice()

    def _pick(self, pane: int, name: str, point: Floats) -> None:
        if self.anatomy:
            point = self.anatomy.in_slices(point)
            self.go_to(point[2])
            self.pointed.emit(point)

    def _draw_slice(self) -> None:
        if (anatomy := self.anatomy) is None:
            return
        cut, scene, plane = anatomy.slice_at(self.level.value()), self.view.scenes[0], self.plane
        outline = cut.outer if len(cut.outer) else cut.inner
        scene.show_lines(
            "slice", anatomy.in_space(np.insert(outline, 2, cut.height, axis=2)), theme.colours.accent, 3
        )
        fork = [("◆", np.array([0, 0, anatomy.fork]))] if anatomy.carotid else []
        scene.names = [*anatomy.names, *fork, *((mark, anatomy.in_space(at)) for mark, at in self._corner)]
        self.view.redraw()
        plane.extent = anatomy.extent(cut.height)
        plane.show_lines("tracings", cut.tracings, theme.colours.muted, 1, 0.4)
        plane.show_lines("outer", cut.outer, theme.colours.accent, 2)
        plane.show_lines("inner", cut.inner, LUMEN, 2)
        hidden = self._hidden
        hidden = None if hidden is None else hidden[np.isclose(hidden[:, 0, 2], cut.height), :, :2]
        plane.show_lines("unreadable", hidden, UNREADABLE, 5)
        plane.names = [*cut.names, *((mark, (at[0], at[1])) for mark, at in self._corner)]
        offset = round(cut.height - anatomy.fork, 1)
        place = f"{abs(offset):.1f} mm {'above' if offset > 0 else 'below'}" if offset else "At"
        self.where.setText(f"{place} the bifurcation" if anatomy.carotid else f"z = {cut.height:z.1f} mm")
        self._load_image(anatomy, cut.height)

    def _load_image(self, anatomy: Anatomy, height: float) -> None:
        mapped = self.session.mapped
        assert mapped is not None
        self._show_image(None)
        self.session.previews.cancel("slice image")
        if mapped.study.records[anatomy.key].image:
            self.session.previews.start(
                "slice image",
                lambda job: slice_image(mapped, anatomy, height),
                self._show_image,
                failed=lambda why: self._show_image(None, why),
            )

    def _show_image(self, grey: Floats | None, trouble: str = "") -> None:
        self.plane.show_grey(grey)
        self.trouble.setText(trouble)
        self.trouble.setVisible(bool(trouble))
