"""The Group workspace."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QStackedWidget, QTabWidget

from carotidmap.core.arrays import extreme
from carotidmap.core.monitor import Monitor
from carotidmap.core.text import counted
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.group_panels import default_group_maps, group_maps, group_panels, outcome_scale
from carotidmap.figures.panels import GROUP_OVERLAYS, GroupView, Panel
from carotidmap.findings.contrasts import Contrast, covariates
from carotidmap.findings.groups import GroupResult, group_test
from carotidmap.findings.quantities import Quantity
from carotidmap.findings.regions import Region
from carotidmap.gui.group.contact_sheet import ContactSheet
from carotidmap.gui.group.contrast_form import ContrastForm
from carotidmap.gui.group.plots import Histogram, PeoplePlot
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.render_cache import prepare_group
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.colour_bar import ColourBar
from carotidmap.gui.widgets.controls import button, label, tip
from carotidmap.gui.widgets.layouts import GAP, card, column, holding, row, splitter
from carotidmap.gui.widgets.linked_maps import LinkedMaps
from carotidmap.gui.widgets.overlay import OverlayChoice
from carotidmap.gui.widgets.table import Table
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.model import MappedStudy

DRAWN = "Drawn"
"""How the name of a region that is drawn here begins, until it is renamed in the plan."""
PROVISIONAL = "Provisional: nothing is tested until the analysis has finished."
SKETCH_PERMUTATIONS = 99
"""The fewest allowed; the sketch throws its test away."""
SCALE_SAMPLE = 30
"""People whose maps set the colour range."""


def _sketch(mapped: MappedStudy, contrast: Contrast | None, monitor: Monitor) -> GroupResult:
    """The effect on unfinished maps, with no claim of significance."""
    found = group_test(
        replace(mapped, settings=replace(mapped.settings, permutations=SKETCH_PERMUTATIONS)),
        contrast,
        monitor,
    )
    prepare_group(mapped)
    unknown = np.full_like(found.p, np.nan)
    untested = {"clusters": found.clusters[:0], "cluster_map": 0 * found.cluster_map, "permutations": 0}
    return replace(found, p=unknown, p_published=unknown, notes=(PROVISIONAL,), **untested)


def _verdict(result: GroupResult) -> str:
    if not result.permutations:
        return ""
    found = (
        counted(len(result.clusters), "significant cluster")
        if len(result.clusters)
        else "Nothing is significant"
    )
    return f"{found} in {counted(len(result.subjects), 'person', 'people')}"


class GroupWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.result: GroupResult | None = None  # on show; it belongs to `self._mapped`
        self._mapped: MappedStudy | None = None
        self._peak: int | None = None
        self.question, self.maps = ContrastForm(session), LinkedMaps(session, "group")
        self.verdict, self.notes = label(role="heading"), label(role="muted", wrap=True)
        self.clusters = Table(lines=2)
        self.clusters.setMinimumHeight(1)
        self.clusters.narrowest = 70
        self.clusters.chosen.connect(self._choose_cluster)
        self.people, self.histogram, self.sheet = PeoplePlot(), Histogram(), ContactSheet()
        self.sheet_bar, self.overlay = ColourBar(session), OverlayChoice(session, GROUP_OVERLAYS)
        self.plots = QTabWidget()
        self.plots.addTab(self.people, "Each person at this point")
        self.plots.addTab(self.histogram, "Histogram")
        self.plots.currentChanged.connect(self._plot)
        self.page = Segments({0: "Mean shape", 1: "Every subject"})
        self._pages = QStackedWidget()
        self._pages.addWidget(self.maps)
        self._pages.addWidget(holding(column(self.sheet, self.sheet_bar)))
        self.page.chosen.connect(self._turn_page)
        about = "Draw round a region on a flat map; its biomarkers appear under Trial"
        self.draw = button("Draw a region", glyph="draw", about=about)
        self.draw.setCheckable(True)
        self.draw.toggled.connect(self._set_drawing)
        self.erase = button("", self._erase, glyph="close", about="Remove the region that was drawn last")
        for place, (title, flat) in enumerate(zip(self.maps.titles, self.maps.maps, strict=True)):
            title.chosen.connect(partial(self._choose_map, place))
            flat.drawn.connect(self._drawn)
        for view in (self.people, self.sheet):
            view.opened.connect(self._open_subject)
        findings = card(self.question, 4, self.verdict, self.notes, self.clusters, title="Comparison")
        self._side = side = splitter(
            "group side", {findings: 470, card(self.plots, margin=8): 530}, vertical=True
        )
        self._tools = tools = holding(row(self.page, None, self.overlay, self.draw, self.erase))
        self.setLayout(row(splitter("group", {side: 400, card(tools, self._pages): 940}), margin=GAP))

    @property
    def figure_layout(self) -> str:
        return "sheet" if self.page.value else "group"

    @property
    def camera(self) -> Camera:
        return self.maps.view.camera

    def refresh(self, changes: Change) -> None:
        session, mapped = self.session, self.session.shown
        assert mapped is not None
        if Change.OPENED in changes:
            self.result = self._mapped = None
        if changes & (Change.RESULTS | Change.PLAN):
            self.question.offer(mapped)
        if session.view.group is not None and session.concluded:
            session.previews.cancel("sketch")
            if session.view.group is not self.result:
                self._take(mapped, session.view.group)
                return
        elif self._mapped is not mapped or (session.concluded is None and Change.PLAN in changes):
            self._start_sketch(mapped, urgent=bool(changes & (Change.RESULTS | Change.PLAN | Change.BEFORE)))
        self._pages.setVisible(self.result is not None)
        if changes & (Change.LOOK | Change.GROUP_MAPS | Change.THEME):
            self._draw()
        elif changes & (Change.CLUSTER | Change.REGION | Change.LANDMARK | Change.PLAN):
            self._mark(face=True)

    def _start_sketch(self, mapped: MappedStudy, urgent: bool) -> None:
        """Live maps may come faster than they can be summarised, so they do not interrupt a sketch."""
        previews = self.session.previews
        if urgent or "sketch" not in previews.jobs:
            work = partial(_sketch, mapped, self.session.contrast)
            previews.start("sketch", work, partial(self._take, mapped), failed=self.notes.setText)

    def _take(self, mapped: MappedStudy, result: GroupResult) -> None:
        first = self._mapped is None or self._mapped.template != mapped.template
        tested = bool(result.permutations) and not (self.result and self.result.permutations)
        self._mapped, self.result = mapped, result
        self.verdict.setText(_verdict(result))
        self.verdict.setVisible(bool(result.permutations))
        self.verdict.setToolTip(
            tip(f"From {'all ' if result.exact else ''}{result.permutations:,} permutations.")
        )
        self.notes.setText(" ".join(result.notes))
        self.notes.setVisible(bool(result.notes))
        about = {
            "area": Quantity("Area\nmm²", "", 0),
            "peak": Quantity(f"Peak\n{result.unit.partition(' ')[0]}", "", 2),
            "mean": Quantity(f"Mean\n{result.unit.partition(' ')[0]}", "", 2),
            "corrected_p": Quantity("p-value", "", 3),
        }
        about = {"place": Quantity("Place"), **about} if len(result.clusters) else {}
        self.clusters.show_frame(result.clusters[list(about)], about.__getitem__)
        self._pages.show()
        self._draw()
        if first or tested:
            chosen = self.maps.chosen_camera
            self.maps.frame(self.maps.pinned)
            self.maps.turn_to(chosen if first else None)

    def _names(self) -> tuple[str, ...]:
        assert self._mapped is not None and self.result is not None
        chosen, default = self.session.view.group_maps, default_group_maps(self._mapped, self.result)
        return chosen if chosen and set(chosen) <= set(group_maps(self._mapped, self.result)) else default

    def _draw(self) -> None:
        mapped, result, look = self._mapped, self.result, self.session.look
        if mapped is None or result is None:
            return
        names, titles = self._names(), group_maps(mapped, result)
        panels = group_panels(mapped, result, GroupView(names, look))
        for title, name in zip(self.maps.titles, names, strict=False):
            title.offer(titles)
            title.value = name
        self.maps.show_panels(mapped, panels)
        self.maps.explain()
        self.overlay.refresh("" if result.contrast.tests_anything else "A mean at one visit is not tested.")
        if mapped.settings.measure is None:  # shape alone: there is nothing to compare or list
            self.page.value = 0
            self._turn_page(0)
        for part in (self._side, self._tools):
            part.setVisible(mapped.settings.measure is not None)
        self._peak = (
            int(result.clusters["landmark"].iloc[0]) if len(result.clusters) else extreme(result.effect)
        )
        scale, self._quantity = outcome_scale(
            mapped, result, result.values[:: len(result.values) // SCALE_SAMPLE + 1], look
        )
        panel = Panel("", np.zeros_like(result.effect), mapped.mean_shape, scale, self._quantity)
        self.sheet.show_result(mapped.template, result, panel)
        self.sheet_bar.show_panel(panel)
        self._mark()

    def _mark(self, face: bool = False) -> None:
        mapped, result, state = self._mapped, self.result, self.session.view
        if (
            mapped is None
            or result is None
            or not self.session.shown
            or mapped.template != self.session.shown.template
        ):
            return
        landmark = self._peak if state.landmark is None else state.landmark
        self.clusters.select(state.cluster - 1 if state.cluster and state.group is result else None)
        self.maps.show_selection()
        self.maps.pin(landmark)
        self.sheet.mark(landmark, state.cluster_mask)
        self.erase.setVisible(bool(self._drawn_names()))
        if face and landmark is not None:
            self.maps.face(landmark)
        self._plot()

    def _plot(self) -> None:
        mapped, result, landmark = self._mapped, self.result, self.maps.pinned
        if mapped is None or result is None:
            return
        if self.plots.currentWidget() is self.histogram:
            self.histogram.show_result(result, mapped.maps.mean_areas, self._quantity)
        elif landmark is None:
            self.people.clear()
        elif name := result.contrast.covariate:
            known = covariates(mapped, result.contrast.visits)[name]
            self.people.show_point(
                result, landmark, self._quantity, np.array([known[one] for one in result.subjects], float)
            )
        else:
            self.people.show_point(result, landmark, self._quantity)

    def _turn_page(self, page: int) -> None:
        self._pages.setCurrentIndex(page)
        self.overlay.setVisible(page == 0)
        self.draw.setVisible(page == 0)

    def _choose_cluster(self, place: int) -> None:
        assert self.result is not None
        cluster = self.result.clusters.iloc[place]
        self.session.choose(cluster=int(cluster["cluster"]), landmark=int(cluster["landmark"]))

    def _choose_map(self, place: int, name: str) -> None:
        names = self._names()
        self.session.choose(group_maps=(*names[:place], name, *names[place + 1 :]))

    def _set_drawing(self, drawing: bool) -> None:
        for flat in self.maps.maps:
            flat.drawing = drawing
        if drawing:
            self.session.said.emit("Hold the button down and draw round the region on a flat map.")

    def _drawn(self, region: np.ndarray) -> None:
        assert self._mapped is not None
        self.draw.setChecked(False)
        if not region.any():
            return
        plan = self.session.plan
        drawn = Region.from_mask(plan.free_name(DRAWN), region, self._mapped.template)
        self.session.set_plan(plan.with_region(drawn))
        area = self._mapped.maps.mean_areas[region].sum()
        self.session.said.emit(
            f"{drawn.name} covers {area:.0f} mm². Its biomarkers and its name are under Trial."
        )

    def _drawn_names(self) -> list[str]:
        return [region.name for region in self.session.plan.regions if region.name.startswith(DRAWN)]

    def _erase(self) -> None:
        for name in self._drawn_names()[-1:]:
            self.session.set_plan(self.session.plan.without_region(name))

    def _open_subject(self, subject: str) -> None:
        assert self.session.shown is not None
        if own := [artery for artery in self.session.shown.study.arteries if artery.subject == subject]:
            self.session.choose(artery=own[0])
            self.session.revealed.emit("Subject")
