"""One scan beside one of its slices: in 3D, or in the images with the other scans of its artery."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QSlider, QStackedWidget, QWidget

from carotidmap.carotid.scan import Sector
from carotidmap.core.arrays import Floats
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.reslice import landmark_near
from carotidmap.gui.images.display import Display, DisplayTools
from carotidmap.gui.images.viewer import ImageViewer
from carotidmap.gui.model.session import Session
from carotidmap.gui.review.anatomy import Anatomy
from carotidmap.gui.review.slice_view import UNREADABLE, SliceView
from carotidmap.gui.review.worklist import BlindNames
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.controls import ElidedLabel, label, set_available
from carotidmap.gui.widgets.layouts import column, holding, row
from carotidmap.gui.widgets.linked_maps import LUMEN
from carotidmap.gui.widgets.scene_view import SceneView

WALL = "#a9b4c2"


class ScanViews(QWidget):
    """The widget is the 3D view with its key; its owner places `slices`."""

    pointed = Signal(object)  # (3,) a click on the surface or in the slice

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.anatomy: Anatomy | None = None
        self._hidden: Floats | None = None
        self._corner: list[tuple[str, Floats]] = []
        display = Display(self)
        display.bind_keys(self)
        self.view, self.plane = SceneView(session), SliceView(session, display)
        self.images, self.slice_tools = ImageViewer(session, display, blind=True), DisplayTools(display)
        self.images.moved.connect(self.images.go_to)
        self.images.display_tools.hide()  # the slice has them
        self.page = Segments({False: "3D", True: "Images"}, "This scan, or all its artery's side by side (I)")
        self.page.chosen.connect(self.show_images)
        QShortcut(QKeySequence("I"), self, lambda: self.show_images(not self.page.value))
        self.plane.loaded.connect(self._draw_slice)
        self.plane.scrolled.connect(self._scroll)
        self.view.picked.connect(self._pick)
        self.plane.pointed.connect(lambda x, y: self.pointed.emit(np.array([x, y, self.height_shown])))
        self.level = QSlider(Qt.Orientation.Horizontal)
        self.level.setAccessibleName("Slice")
        self.level.setPageStep(1)
        self.level.valueChanged.connect(self._slide)
        self.where, self.trouble = ElidedLabel(role="muted"), ElidedLabel(role="warning")
        self.key = label(wrap=True)
        self.key.setTextFormat(Qt.TextFormat.RichText)
        self.key.setAlignment(Qt.AlignmentFlag.AlignCenter)
        heading = row(label("Slice", "heading"), None, self.where)
        self.slices = holding(
            column(heading, self.plane, self.trouble, self.level, row(self.slice_tools, None))
        )
        self._pages = QStackedWidget()
        for page in (holding(column(self.view, self.key)), self.images):
            self._pages.addWidget(page)
        self.images.tools.hide()
        self.setLayout(column(row(self.page, self.images.tools, None), self._pages))

    @property
    def height_shown(self) -> float:
        assert self.anatomy is not None
        return float(self.anatomy.heights[self.level.value()])

    def show_message(self, text: str) -> None:
        """In place of a scan."""
        self.anatomy, scene = None, self.view.scenes[0]
        scene.clear()
        scene.message = text
        self.view.redraw()
        self.plane.begin(None)
        self.images.grid.forget()
        if text:
            self.show_images(False)
        set_available(self.page, text and "This scan could not be read.")
        for words in (self.key, self.where):
            words.clear()
        for part in (self.level, self.trouble):
            part.hide()

    def show_anatomy(self, anatomy: Anatomy) -> None:
        """The camera and the slice stay while the scan is the same one."""
        new, self.anatomy = self.anatomy is None or self.anatomy.key != anatomy.key, anatomy
        scene, colours = self.view.scenes[0], theme.colours
        scene.message = ""
        self.plane.begin(anatomy)
        set_available(self.page, "This scan is not in the analysis." if self.plane.scan is None else "")
        scene.show_mesh("outer", anatomy.outer, WALL, 0.3 if anatomy.inner else 1)
        scene.show_mesh("inner", anatomy.inner, LUMEN, 0.35 if anatomy.carotid else 1)
        scene.show_lines("axis", anatomy.axis, colours.text, 2)
        scene.show_lines("cuts", anatomy.cuts, colours.series[2], 2.5)
        carotid = anatomy.carotid is not None
        key = [
            ("●", WALL, "Wall" if anatomy.is_artery else "Outer", anatomy.outer),
            ("●", LUMEN, "Lumen" if anatomy.is_artery else "Inner", anatomy.inner),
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
            self.plane.display.centres.clear()
        self.level.blockSignals(False)
        points = np.concatenate([anatomy.points, *(at[None] for _, at in anatomy.names)])
        self.view.frame(anatomy.camera, points, turn=new)
        self.propose(None)
        self.show_images(self.page.value)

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
        cut, scene = anatomy.slice_at(self.level.value()), self.view.scenes[0]
        outline = cut.outer if len(cut.outer) else cut.inner
        scene.show_lines(
            "slice", anatomy.in_space(np.insert(outline, 2, cut.height, axis=2)), theme.colours.accent, 3
        )
        fork = [("◆", np.array([0, 0, anatomy.fork]))] if anatomy.carotid else []
        scene.names = [*anatomy.names, *fork, *((mark, anatomy.in_space(at)) for mark, at in self._corner)]
        self.view.redraw()
        hidden = self._hidden
        hidden = None if hidden is None else hidden[np.isclose(hidden[:, 0, 2], cut.height), :, :2]
        self.plane.show_slice(anatomy, cut, hidden, self._corner)
        self.slice_tools.offer_contours(bool(self.plane.images.read))
        self.trouble.setText(self.plane.trouble)
        self.trouble.setVisible(bool(self.plane.trouble))
        offset = round(cut.height - anatomy.fork, 1)
        place = f"{abs(offset):.1f} mm {'above' if offset > 0 else 'below'}" if offset else "At"
        self.where.setText(f"{place} the bifurcation" if anatomy.carotid else f"z = {cut.height:z.1f} mm")

    def _scroll(self, notches: int) -> None:
        self.level.setValue(self.level.value() + notches)

    def _slide(self) -> None:
        self.plane.display.rulers.pop("slice", None)
        self._draw_slice()

    def show_images(self, images: bool) -> None:
        """All the scans of the artery, under their letters, from the slice's level; or else the 3D view."""
        mapped, scan, content = self.session.mapped, self.plane.scan, self.plane.content
        images = self.page.value = images and scan is not None
        self._pages.setCurrentIndex(images)
        self.images.tools.setVisible(images)
        if images and mapped and content and scan is not None:
            names, own = BlindNames(mapped.study), mapped.study.arteries[mapped.keys[scan].artery]
            letters = sorted((sentence(names[mapped.keys[each]].rpartition(", ")[2]), each) for each in own)
            titles = {each: letter if own[1:] else "" for letter, each in letters}
            outline = np.concatenate([content.cut.outer, content.cut.inner, np.zeros((1, 2, 2))])
            start = landmark_near(mapped, scan, content.cut.to_file, outline[0, 0].tolist())
            self.images.show_scans(mapped, titles, start)
