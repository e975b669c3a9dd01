"""The plan's named regions, drawn on a map that shows no result."""

import pandas as pd
from PySide6.QtWidgets import QLineEdit, QWidget

from carotidmap.core.arrays import Mask
from carotidmap.core.errors import InputError
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.quantities import Quantity
from carotidmap.findings.regions import Region
from carotidmap.gui.model.session import Session
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import button, label, set_available
from carotidmap.gui.widgets.layouts import column, growing, holding, row
from carotidmap.gui.widgets.map_view import MapView
from carotidmap.gui.widgets.painting import REGION
from carotidmap.gui.widgets.table import Table

HOW = "Hold the button down and draw round the region on a flat map."
ABOUT = "A region keeps its place on the artery in another study, and at another landmark spacing."
LIST_WIDTH = 250
_COLUMNS = {"name": Quantity("Region"), "area": Quantity("Area", "mm²", 0)}


class RegionEditor(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._analysis: Analysis | None = None
        self._masks: dict[str, Mask] = {}
        self._chosen = ""
        self.map, self.list = MapView(), Table(sortable=False)
        self.map.drawn.connect(self._drawn)
        self.map.clicked.connect(self._choose_at)
        self.list.chosen.connect(lambda place: self._choose(list(self._masks)[place]))
        self.draw = button("Draw a region", glyph="draw", about=HOW)
        self.draw.setCheckable(True)
        self.draw.toggled.connect(self._set_drawing)
        self.name = QLineEdit(placeholderText="Name", maxLength=40)
        self.name.setAccessibleName("The region's name")
        self.name.editingFinished.connect(self._rename)
        self.remove = button("Remove", self._remove, about="Remove the region, and the endpoints in it")
        side = holding(column(self.list, growing(0, row(self.name, self.remove))))
        side.setFixedWidth(LIST_WIDTH)
        heading = row(label("Named regions", "heading"), None, self.draw)
        self.setLayout(
            growing(2, column(heading, label(ABOUT, "muted", wrap=True), growing(0, row(self.map, side))))
        )

    def show_plan(self, analysis: Analysis) -> None:
        masks = {region.name: region.mask(analysis.template) for region in self.session.plan.regions}
        newest = next((name for name in reversed(masks) if name not in self._masks), self._chosen)
        self._analysis, self._masks = analysis, masks
        areas = [float(analysis.maps.mean_areas[mask].sum()) for mask in masks.values()]
        self.list.show_frame(pd.DataFrame({"name": list(masks), "area": areas}), _COLUMNS.__getitem__)
        self.map.show_panel(analysis.template, None)
        self.map.show_outline("regions", self.session.view.region, theme.colours.muted, 1.4)
        self._choose(newest if newest in masks else next(iter(masks), ""))

    def _choose(self, name: str) -> None:
        if name != self._chosen or not self.name.isModified():  # results may arrive while a name is typed
            self.name.setText(name)
        self._chosen = name
        self.list.select(list(self._masks).index(name) if name else None)
        self.map.show_outline("chosen", self._masks.get(name), REGION)
        for control in (self.name, self.remove):
            set_available(control, "" if name else "Draw a region first.")

    def _choose_at(self, landmark: int) -> None:
        self._choose(next((name for name, mask in self._masks.items() if mask[landmark]), self._chosen))

    def _set_drawing(self, drawing: bool) -> None:
        self.map.drawing = drawing
        if drawing:
            self.session.said.emit(HOW)

    def _drawn(self, mask: Mask) -> None:
        assert self._analysis is not None
        self.draw.setChecked(False)
        plan = self.session.plan
        self.session.set_plan(
            plan.with_region(Region.from_mask(plan.free_name("Region"), mask, self._analysis.template))
        )

    def _rename(self) -> None:
        name, old = self.name.text().strip(), self._chosen
        self.name.setModified(False)
        if self._analysis is None or not old or name == old:
            return
        try:
            plan = self.session.plan.with_region_renamed(old, name)
            plan.region_names(self._analysis)
        except InputError as error:
            self.name.setText(old)
            self.session.said.emit(f"Not renamed: {error}.")
        else:
            self.session.set_plan(plan)

    def _remove(self) -> None:
        self.session.set_plan(self.session.plan.without_region(self._chosen))
