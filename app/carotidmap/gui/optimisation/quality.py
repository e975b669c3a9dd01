"""The quality of the shape model, before and after optimisation."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten

from PySide6.QtGui import QShowEvent

from carotidmap.core.text import sentence
from carotidmap.correspondence.quality import Quality
from carotidmap.figures.graphs import Ink, quality_graph
from carotidmap.findings.runs import RunInk, RunLabel, run_labels
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import ElidedLabel, check_box, label
from carotidmap.gui.widgets.layouts import column, growing, row
from carotidmap.gui.widgets.plot import Plot
from carotidmap.gui.widgets.workspace import Workspace
from carotidmap.study.coupling import coupled, separate
from carotidmap.study.initial import arc_length
from carotidmap.study.model import MappedStudy
from carotidmap.study.runs import Run, models_both_surfaces, quality_of

CURVES = {
    "generalisation": "Error in fitting a person left out of the model",
    "compactness": "Variance that the modes hold between them",
    "specificity": "From a random shape to the nearest real one",
}
LONGEST_NAME = 36
COUPLING = "Score one model of both surfaces, with landmarks optimised together or on each surface alone."


def _qualities(mapped: MappedStudy, earlier: tuple[Run, ...], job: Job) -> list[Quality]:
    """Of the arc-length map, each earlier run and this one."""
    initial = quality_of(arc_length(mapped, job))
    job.check()
    return list(filter(None, [initial, *(run.quality for run in earlier), quality_of(mapped)]))


def _coupling(mapped: MappedStudy, job: Job) -> list[Quality]:
    methods = (coupled(arc_length(mapped, job)), separate(mapped, job), coupled(mapped))
    return [landmarks.quality()["both"] for landmarks in methods]


class QualityPage(Workspace):
    figure_layout = "quality"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.qualities: list[Quality] = []
        self.note = ElidedLabel(role="muted")
        self.coupling = check_box("Coupled against separate", about=COUPLING)
        self.coupling.clicked.connect(self._compute)
        self.plots = {name: Plot() for name in CURVES}
        self._scored: object = None
        charts = row(spacing=14)
        for name, plot in self.plots.items():
            words = label(name.capitalize(), "heading"), ElidedLabel(CURVES[name], "muted")
            plot.setMaximumHeight(620)
            charts.addLayout(growing(2, column(*words, plot, None, spacing=2)), 1)
        self.setLayout(column(row(self.note, None, self.coupling), 6, charts))

    def refresh(self, changes: Change) -> None:
        mapped = self.session.mapped
        assert mapped is not None
        layered = models_both_surfaces(mapped)
        self.coupling.setVisible(layered)
        self.coupling.setChecked(layered and self.coupling.isChecked())
        if self._scored is not (None if self.session.optimising else mapped.maps) or Change.OPENED in changes:
            self._compute()
        elif Change.THEME in changes:
            self._draw(self.qualities)
        elif self._scored and not self.qualities and "quality" not in self.session.background.jobs:
            self.note.setText("Scoring did not finish. It starts again when you come back to this page.")

    def showEvent(self, event: QShowEvent) -> None:
        if not self.qualities and "quality" not in self.session.background.jobs:
            self._scored = None
            self.invalidate(Change.OPENED)
        super().showEvent(event)

    def _compute(self) -> None:
        session, mapped = self.session, self.session.mapped
        assert mapped is not None
        self._scored = None if session.optimising else mapped.maps
        session.background.cancel("quality")
        self._draw([])
        if not session.optimising:
            work: Callable[[Job], list[Quality]] = partial(_qualities, mapped, session.trace.runs)
            work = partial(_coupling, mapped) if self.coupling.isChecked() else work
            session.background.start("quality", work, self._take, title="Scoring the shape model")

    def _take(self, qualities: list[Quality]) -> None:
        if self.session.mapped and self._scored is self.session.mapped.maps:
            self._draw(qualities)

    def _draw(self, qualities: list[Quality]) -> None:
        self.qualities, session = qualities, self.session
        assert session.mapped is not None
        waiting = "The curves follow once the optimiser stops." if session.optimising else "Scoring…"
        self.note.setText(
            "Lower is better. Bands are one standard error either way." if qualities else waiting
        )
        labels = run_labels(session.trace.runs, session.mapped.settings)
        if self.coupling.isChecked():
            labels = [
                RunLabel("Separate", RunInk(labels[-1].ink.place + 1)),
                RunLabel("Coupled", labels[-1].ink),
            ]
        named: list[tuple[str, Ink]] = [(sentence(session.mapped.kind.words.initial_map), "muted"), *labels]
        for curve, plot in self.plots.items():
            longest = LONGEST_NAME if curve == "generalisation" else 0  # one legend serves all three
            models = [
                (shorten(name, longest, placeholder=" …") if longest else "", ink, quality)
                for (name, ink), quality in zip(named, qualities, strict=False)
            ]
            plot.show_graph(quality_graph(curve, models))
