"""The Trial workspace."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabBar

from carotidmap.findings.analysis import Analysis
from carotidmap.findings.contrasts import available_contrasts
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.trial.agreement import Agreement
from carotidmap.gui.trial.biomarkers import Biomarkers
from carotidmap.gui.trial.endpoints import Endpoints, SampleSizes
from carotidmap.gui.trial.learned import Learned
from carotidmap.gui.trial.plan_page import PlanPage
from carotidmap.gui.trial.visits import Visits
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import GAP, card, row
from carotidmap.gui.widgets.workspace import Workspace

Page = PlanPage | Endpoints | Visits | Biomarkers | Learned | SampleSizes | Agreement


class TrialWorkspace(Workspace):
    """The plan, and the tables that answer it. The Group workspace maps the same comparison."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.analysis: Analysis | None = None  # on show
        self.plan, self.visits = PlanPage(session), Visits(session)
        self.endpoints, self.biomarkers, self.learned = (
            Endpoints(session),
            Biomarkers(session),
            Learned(session),
        )
        self.sizes, self.agreement = SampleSizes(session), Agreement(session)
        self.tabs, self._pages = QTabBar(expanding=False, usesScrollButtons=False), QStackedWidget()
        self._named: dict[str, Page] = {
            "Plan": self.plan,
            "Endpoints": self.endpoints,
            "Visits": self.visits,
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
        self.region = Choice(about="The part of the map. Draw one of your own under Plan.")
        self.region.chosen.connect(self._show)
        self.tabs.currentChanged.connect(self._show)
        tools = row(self.tabs, None, self.contrast, self.region)
        tools.setStretch(2, 8)
        self.setLayout(row(card(tools, 2, self._pages), margin=GAP))
        self._new_study = True

    @property
    def figure_layout(self) -> str:
        return "visits" if self._page is self.visits else "endpoints"

    @property
    def _page(self) -> Page:
        return list(self._named.values())[self.tabs.currentIndex()]

    def refresh(self, changes: Change) -> None:
        session = self.session
        analysis = None if session.view.before and not session.before else session.concluded
        self._new_study |= Change.OPENED in changes
        if analysis is not None and analysis is not self.analysis:
            self._take(analysis)
        elif analysis is None or changes & (Change.THEME | Change.LOOK | Change.GROUP | Change.PLAN):
            self.analysis = analysis
            self._show()

    def _take(self, analysis: Analysis) -> None:
        before, self.analysis, contrast = self.analysis, analysis, analysis.findings.group.contrast
        adjusted = (
            replace(each, adjust=tuple(name for name in contrast.adjust if name != each.covariate))
            for each in available_contrasts(analysis)
        )
        self.contrast.offer({each: each.describe(analysis) for each in (*adjusted, contrast)})
        self.contrast.value = contrast
        self.region.offer(
            {None: "All regions", **{name: name for name in analysis.plan.region_names(analysis)}}
        )
        if self._new_study:
            self._new_study = False
            self.region.value = None
            tested = analysis.plan.primary or analysis.findings.endpoints["lower"].notna().any()
            self.tabs.setCurrentIndex(self._pages.indexOf(self.endpoints if tested else self.biomarkers))
        elif before and self._page is not self.plan and len(analysis.plan.regions) > len(before.plan.regions):
            self.region.value = analysis.plan.regions[-1].name
        self._show()

    def _show(self) -> None:
        session, page, why = self.session, self._page, ""
        if self.analysis is None or (session.planning and page is not self.plan):
            halted = session.analysis is None and session.job is None
            why = "Press Optimise to finish the analysis." if halted else "The statistics are on their way."
        self.waiting.setText(why)
        self._pages.setCurrentWidget(self.waiting if why else page)
        self.contrast.setVisible(not why and page not in (self.plan, self.biomarkers, self.agreement))
        self.region.setVisible(
            not why and page not in (self.plan, self.learned) and len(self.region.options) > 2
        )
        if self.analysis and not why:
            page.show_results(self.analysis, self.region.value)
