"""The Trial workspace."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabBar

from carotidmap.findings.contrasts import available_contrasts
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.agreement import Agreement
from carotidmap.gui.trial.biomarkers import Biomarkers
from carotidmap.gui.trial.endpoints import Endpoints, SampleSizes
from carotidmap.gui.trial.learned import Learned
from carotidmap.gui.trial.results import DRAWN, Results, results_of
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import GAP, card, row
from carotidmap.gui.widgets.workspace import Workspace


class TrialWorkspace(Workspace):
    """The contrast and the drawn region are those of the Group workspace."""

    figure_layout = "endpoints"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.results: Results | None = None
        self.endpoints, self.biomarkers, self.learned = (
            Endpoints(session),
            Biomarkers(session),
            Learned(session),
        )
        self.sizes, self.agreement = SampleSizes(session), Agreement(session)
        self.tabs, self._pages = QTabBar(expanding=False, usesScrollButtons=False), QStackedWidget()
        self._named: dict[str, Endpoints | Biomarkers | Learned | SampleSizes | Agreement] = {
            "Endpoints": self.endpoints,
            "Biomarkers": self.biomarkers,
            "Learned region": self.learned,
            "Sample size": self.sizes,
            "Agreement": self.agreement,
        }
        for name, page in self._named.items():
            self.tabs.addTab(name)
            self._pages.addWidget(page)
        self.waiting = label(role="muted", wrap=True)
        self.waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages.addWidget(self.waiting)
        self.contrast = Choice(about="What is compared; the Group workspace tests the same", width=20)
        self.contrast.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.contrast.setMaximumWidth(560)
        self.contrast.chosen.connect(lambda contrast: session.set_plan(session.plan.with_contrast(contrast)))
        self.region = Choice(about="The part of the map. Draw one of your own in the Group workspace.")
        self.region.chosen.connect(self._show)
        self.tabs.currentChanged.connect(self._show)
        tools = row(self.tabs, None, self.contrast, self.region)
        tools.setStretch(2, 8)
        self.setLayout(row(card(tools, 2, self._pages), margin=GAP))
        self._new_study = True
        self._drawn: object = None

    def refresh(self, changes: Change) -> None:
        session = self.session
        waiting = session.planning or (session.view.before and not session.before)
        analysis = None if waiting else session.concluded
        self._new_study |= Change.OPENED in changes
        if analysis is None:
            self.results = None
            self._show()
        elif self.results is None or self.results.analysis is not analysis:
            drawn = next((region for region in analysis.plan.regions if region.name == DRAWN), None)
            newly_drawn, self._drawn = drawn not in (None, self._drawn), drawn
            self._take(results_of(analysis), newly_drawn)
        elif changes & (Change.THEME | Change.LOOK | Change.GROUP):
            self._show()

    def _take(self, results: Results, newly_drawn: bool) -> None:
        self.results, mapped = results, results.analysis
        offered = dict.fromkeys([*available_contrasts(mapped), results.contrast])
        self.contrast.offer({contrast: contrast.describe(mapped) for contrast in offered})
        self.contrast.value = results.contrast
        regions = list(dict.fromkeys(results.biomarkers["region"]))
        self.region.offer({None: "All regions", **{name: name for name in regions}})
        if self._new_study:
            self._new_study = False
            self.region.value = None
            tested = results.endpoints["lower"].notna().any()
            self.tabs.setCurrentIndex(self._pages.indexOf(self.endpoints if tested else self.biomarkers))
        if newly_drawn:
            self.region.value = DRAWN
        self._show()

    def _show(self) -> None:
        session, page = self.session, list(self._named.values())[self.tabs.currentIndex()]
        why = ""
        if self.results is None:
            halted = session.analysis is None and session.job is None
            why = "Press Optimise to finish the analysis." if halted else "The statistics are on their way."
        self.waiting.setText(why)
        self._pages.setCurrentWidget(self.waiting if why else page)
        self.contrast.setVisible(not why and page not in (self.biomarkers, self.agreement))
        self.region.setVisible(not why and page is not self.learned and len(self.region.options) > 2)
        if self.results:
            page.show_results(self.results, self.region.value)
