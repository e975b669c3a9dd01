"""Maps in columns, each in 3D above its flat template, with one point marked in all."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from carotidmap.core.arrays import Mask
from carotidmap.figures.geometry.camera import Camera, default_camera
from carotidmap.figures.geometry.components import COLOUR_NAMES, COLOURS, component_meshes
from carotidmap.figures.geometry.traced import branch_names, context_colours, context_mesh, inner_mesh
from carotidmap.figures.panels import Panel, grey_key
from carotidmap.findings.composition import components_of
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Title
from carotidmap.gui.widgets.colour_bar import ColourBar
from carotidmap.gui.widgets.controls import ElidedLabel, label
from carotidmap.gui.widgets.layouts import column, holding, row, splitter
from carotidmap.gui.widgets.map_view import MapView
from carotidmap.gui.widgets.painting import CLUSTER, REGION, smaller
from carotidmap.gui.widgets.scene_view import SceneView
from carotidmap.study.model import MappedStudy

INSIDE = "#b4b4b4"
"""Of the lumen. Any hue would tint the see-through wall, and read as a value."""
LUMEN = "#d9534f"
"""The colour of the lumen in Review."""
SEE_THROUGH, ROUND_COMPONENTS = 0.45, 0.22
"""The wall's opacity. Over components it is fainter, so that its colours are not taken for theirs."""
CONTEXT = ((213, 217, 223), (89, 99, 111))
"""The wall beyond the map, in the light theme and in the dark."""


class LinkedMaps(QWidget):
    """A click sets the session's landmark. Each title is a menu for its owner to fill."""

    def __init__(self, session: Session, name: str, count: int = 3) -> None:
        """`name` remembers how the height is shared between 3D and 2D, and how the user turned the 3D."""
        super().__init__()
        self.session = session
        self.panels: Sequence[Panel] = ()
        self.pinned: int | None = None
        self.titles = [Title("Choose what this column shows") for _ in range(count)]
        self.readouts = [ElidedLabel(role="title") for _ in range(count)]
        self.view = SceneView(session, count)
        self.maps = [MapView() for _ in range(count)]
        self._views: list[SceneView | MapView] = [self.view, *self.maps]
        self.bars = [ColourBar(session) for _ in range(count)]
        self.place, self.caption = ElidedLabel(), label(role="muted", wrap=True)
        self.caption.setFont(smaller(self.font()))
        self._name = name
        self._mapped: MappedStudy | None = None
        self._notes: list[str] = []
        self._component_key: dict[str, None] = {}  # in order, each once
        self._heads, self._feet = [], []
        for title, readout, flat, bar in zip(self.titles, self.readouts, self.maps, self.bars, strict=True):
            readout.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self._heads.append(holding(column(row(None, title, None), readout, spacing=0)))
            self._feet.append(holding(column(flat, bar, spacing=6)))
            for other in self.maps:
                if other is not flat:
                    flat.moved.connect(other.look_at)
        for part in (*self._heads, *self._feet):
            part.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        for view in self._views:
            view.hovered.connect(self._show_point)
            view.clicked.connect(self._choose)
        self.view.turned.connect(lambda: self._keep(self.view.camera))
        self._rows = rows = splitter(
            f"{name} maps", {self.view: 1100, holding(row(*self._feet, spacing=0)): 1000}, True
        )
        rows.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.place.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.place.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(column(row(*self._heads, spacing=0), self.place, rows, self.caption, spacing=3))

    def show_panels(self, mapped: MappedStudy, panels: Sequence[Panel], lumen: bool = False) -> None:
        """Draw up to `count` panels; with `lumen`, the wall is see-through. The camera stays."""
        self._mapped, self.panels = mapped, panels
        opacity, self._component_key = 1.0, {}
        if lumen:
            opacity = ROUND_COMPONENTS if components_of(mapped) else SEE_THROUGH
        for place, parts in enumerate(zip(self._heads, self._feet, strict=True)):
            for part in parts:
                part.setVisible(place < len(panels))
            if place >= len(panels):
                self.view.scenes[place].clear()
        self.view.show_panes(len(panels))
        self._rows.setOrientation(Qt.Orientation.Vertical if len(panels) > 1 else Qt.Orientation.Horizontal)
        for panel, scene, flat, bar in zip(panels, self.view.scenes, self.maps, self.bars, strict=False):
            context = None if panel.empty else context_mesh(mapped, panel.scan)
            scene.show_panel(mapped.template, None if panel.empty else panel, opacity)
            grey = CONTEXT[theme.colours.dark]
            joined = context_colours(mapped.template, panel, context, grey) if context else "white"
            scene.show_mesh("context", context, joined, opacity)
            scene.show_mesh(
                "lumen",
                inner_mesh(mapped, panel.scan) if lumen and not panel.empty else None,
                INSIDE,
            )
            components = (
                component_meshes(mapped, panel.scan)
                if lumen and not panel.empty and panel.scan is not None
                else {}
            )
            self._component_key |= {
                f"{COLOUR_NAMES[name]}: {mapped.kind.measure(name).label}": None
                for name in components
                if name in COLOURS
            }
            for name, colour in COLOURS.items():
                scene.show_mesh(name, components.get(name), colour)
            scene.names = [] if panel.empty else branch_names(mapped.template.open_ends(panel.shape, context))
            scene.message = panel.caption or "No data" if panel.empty else ""
            flat.show_panel(mapped.template, panel)
            bar.show_panel(panel)
        self.view.redraw()
        self._show_point(None)

    def explain(self, *notes: str) -> None:
        """Write under the maps what their overlay marks, and any `notes`."""
        marks = []
        for panel in [panel for panel in self.panels if panel.significant is not None][:1]:
            how = {"outline": "Outlined", "fade": "In full colour", "black and white": "White"}[panel.style]
            what = panel.significance[:1].lower() + panel.significance[1:]
            marks.append(f"{how}: {what}" if np.any(panel.significant) else f"{panel.significance}: nowhere")
        context = self._mapped.kind.words.context if self._mapped else ""
        self._notes = [*self._component_key, *marks, grey_key(self.panels, context), *notes]
        self._write_caption()

    def _write_caption(self) -> None:
        state = self.session.view
        keys = [
            "Pink: the chosen cluster" if state.cluster else "",
            "Green: the drawn region" if state.region is not None else "",
        ]
        self.caption.setText("   ·   ".join(filter(None, [*self._notes, *keys])))
        self._fit_caption()

    def _fit_caption(self) -> None:
        """It keeps two lines at least, so that the maps seldom move when it changes."""
        metrics, wrapping = self.caption.fontMetrics(), Qt.TextFlag.TextWordWrap
        needed = metrics.boundingRect(0, 0, self.width(), 0, wrapping, self.caption.text()).height()
        self.caption.setFixedHeight(max(needed, 2 * metrics.lineSpacing()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_caption()

    def show_selection(self) -> None:
        """Outline the session's cluster and drawn region in every view; call it again after `show_panels`."""
        state = self.session.view
        for name, mask, colour in (
            ("cluster", state.cluster_mask, CLUSTER),
            ("region", state.region, REGION),
        ):
            if mask is not None and len(mask) != len(self.panels[0].values):
                mask = None  # of another template
            self.show_outline(name, mask, colour, len(self.panels))
        self._write_caption()

    def show_outline(
        self, name: str, mask: Mask | None, colour: str, columns: int, weight: float = 1
    ) -> None:
        """A line round some landmarks in the first `columns`, in 3D and flat; None removes it."""
        for place, (scene, flat, _) in enumerate(zip(self.view.scenes, self.maps, self.panels, strict=False)):
            own = mask if place < columns else None
            scene.show_outline(name, own, colour, 2.6 * weight)
            flat.show_outline(name, own, colour, 2.2 * weight)
        self.view.redraw()

    def frame(self, landmark: int | None = None, turn: bool = True) -> None:
        """Fit the surfaces to the 3D panes; with `turn`, from the side of `landmark`."""
        mapped = self._mapped
        assert mapped is not None
        shape = self.panels[-1].shape
        landmark = landmark if landmark is not None and np.isfinite(shape[landmark, 0]) else None
        contexts = [context_mesh(mapped, panel.scan) for panel in self.panels]
        points = [*(panel.shape for panel in self.panels), *(mesh.vertices for mesh in contexts if mesh)]
        camera = default_camera(mapped.template, shape, landmark) if turn else self.view.home[0]
        self.view.frame(camera, np.concatenate(points), turn)
        if turn:
            self._keep(None)

    @property
    def chosen_camera(self) -> Camera | None:
        """The side that the user turned the surfaces to. A project keeps it."""
        kept = (self.session.view.cameras or {}).get(self._name)
        return Camera(*kept) if kept else None

    def turn_to(self, camera: Camera | None) -> None:
        """Restore a `chosen_camera`, if there was one."""
        if camera:
            self.view.turn_to(camera)
            self._keep(camera)

    def _keep(self, camera: Camera | None) -> None:
        if camera != self.chosen_camera:
            kept = camera and (camera.direction, camera.up)
            self.session.choose(cameras=(self.session.view.cameras or {}) | {self._name: kept})

    def face(self, landmark: int) -> None:
        """Turn the surfaces, if that is needed to bring a landmark into sight."""
        point = self.panels[-1].shape[landmark]
        if np.isfinite(point[0]) and self.view.hides(len(self.panels) - 1, point):
            self.frame(landmark)

    def pin(self, landmark: int | None) -> None:
        """The point that is marked, and read out while the pointer is elsewhere."""
        self.pinned = landmark
        self._show_point(None)

    def _choose(self, landmark: int) -> None:
        self.session.choose(landmark=landmark)

    def _show_point(self, hovered: int | None) -> None:
        if self._mapped is None:
            return
        template = self._mapped.template
        if self.pinned is not None and self.pinned >= len(template.points):
            self.pinned = None
        for view in self._views:
            view.mark(self.pinned, hovered)
        landmark = self.pinned if hovered is None else hovered
        if landmark is None:
            self.place.setText("Point at a map to read it.")
        else:
            marked = [
                p.significance for p in self.panels if p.significant is not None and p.significant[landmark]
            ]
            verdicts = [
                text.partition(" (")[0].replace("Published test", "Flagged by the published test")
                for text in marked[:1]
            ]
            self.place.setText("   ·   ".join([template.describe(landmark), *verdicts]))
        for panel, readout in zip(self.panels, self.readouts, strict=False):
            readout.setText("" if landmark is None or panel.empty else panel.readout(landmark))
