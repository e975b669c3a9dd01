"""The Optimisation workspace."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabWidget, QWidget

from carotidmap.core.manifest import ScanKey
from carotidmap.figures.geometry.camera import Camera
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.optimisation.convergence import ConvergencePage
from carotidmap.gui.optimisation.form import SettingsForm
from carotidmap.gui.optimisation.modes import ModePage
from carotidmap.gui.optimisation.quality import QualityPage
from carotidmap.gui.optimisation.scores import ScorePage
from carotidmap.gui.optimisation.warps import MatchPage, WarpPage
from carotidmap.gui.widgets.controls import tip
from carotidmap.gui.widgets.layouts import GAP, card, column, holding, row, splitter
from carotidmap.gui.widgets.workspace import Workspace

PAGES = {
    "Convergence": (ConvergencePage, 1),
    "Displacement": (WarpPage, 2),
    "Matched landmarks": (MatchPage, 2),
    "Model quality": (QualityPage, 3),
    "Shape modes": (ModePage, 2),
    "Shape scores": (ScorePage, 3),
}
"""Each page, and the fewest scans for which it has something to show."""


class OptimisationWorkspace(QWidget):
    """A page is built when it is first opened, since a 3D view takes a moment."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.form, self.tabs = SettingsForm(session), QTabWidget(usesScrollButtons=False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        self.pages: dict[str, Workspace] = {}
        self._places = {name: column(GAP, spacing=0) for name in PAGES}
        for name, place in self._places.items():
            self.tabs.addTab(holding(place), name)
        self.tabs.currentChanged.connect(self._build)
        self._build(0)
        self._offer()
        session.changed.connect(self._changed)
        side = card(self.form)
        side.setMaximumWidth(380)
        self.setLayout(row(splitter("optimisation", {side: 320, card(self.tabs): 1040}), margin=GAP))

    @property
    def page(self) -> Workspace:
        return self.pages[list(PAGES)[self.tabs.currentIndex()]]

    @property
    def figure_layout(self) -> str:
        return getattr(self.page, "figure_layout", "quality")

    @property
    def camera(self) -> Camera | None:
        return getattr(self.page, "camera", None)

    @property
    def shape_modes(self) -> tuple[int, int]:
        """Those that the scores are plotted along, counting from 0."""
        page = self.pages.get("Shape scores")
        return page.modes if isinstance(page, ScorePage) and page.model else (0, 1)

    @property
    def film(self) -> int | ScanKey:
        """What the page in front would animate: a mode, or the grid of a scan."""
        page = self.page
        if isinstance(page, ConvergencePage | WarpPage) and page.scan.value:
            return page.scan.value
        return page.last_moved if isinstance(page, ModePage) else self.shape_modes[0]

    def _build(self, place: int) -> None:
        name = list(PAGES)[place]
        if name not in self.pages:
            self.pages[name] = PAGES[name][0](self.session)
            self._places[name].addWidget(self.pages[name])

    def _offer(self) -> None:
        """Done at once, even out of sight, so that no page is ever shown a study too small for it."""
        if self.session.mapped:
            scans = len(self.session.mapped.keys)
            for place, (_, fewest) in enumerate(PAGES.values()):
                if scans < fewest and place == self.tabs.currentIndex():
                    self.tabs.setCurrentIndex(0)
                self.tabs.setTabEnabled(place, scans >= fewest)
                self.tabs.setTabToolTip(
                    place, tip(f"This takes at least {fewest} scans." if scans < fewest else "")
                )

    def _changed(self, changes: Change) -> None:
        if Change.RESULTS in changes:
            self._offer()
