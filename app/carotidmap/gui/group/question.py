"""The choice of what to measure in each person, and how to compare people."""

from dataclasses import replace

from PySide6.QtWidgets import QFormLayout, QMenu, QPushButton, QWidget

from carotidmap.gui.session import Session
from carotidmap.gui.widgets.basics import Choice, label, literal, set_available
from carotidmap.study.contrasts import Contrast, available_contrasts, covariates, default_contrast
from carotidmap.study.model import MappedStudy


def _comparison(contrast: Contrast) -> str:
    if contrast.covariate:
        return f"Association with {contrast.covariate}"
    if len(contrast.arms) == 1:
        return f"Only {contrast.arms[0]}"
    return " minus ".join(contrast.arms) or "Everyone together"


class Question(QWidget):
    """Sets the session's contrast."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.outcome = Choice(about="What is measured in each person", width=12)
        self.comparison = Choice(about="How people are compared", width=12)
        self.adjust, self.covariates = QPushButton(), QMenu(self)
        self.adjust.setProperty("role", "choice")
        self.adjust.setMenu(self.covariates)
        self.adjust.setMinimumWidth(60)
        for signal in (self.outcome.chosen, self.comparison.chosen, self.covariates.triggered):
            signal.connect(self._ask)
        form = QFormLayout(self, verticalSpacing=5, horizontalSpacing=10)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name, control in (
            ("Outcome", self.outcome),
            ("People", self.comparison),
            ("Adjust for", self.adjust),
        ):
            form.addRow(label(name, "muted"), control)

    def offer(self, mapped: MappedStudy) -> None:
        menu = available_contrasts(mapped)
        self.outcome.offer(
            {(c.outcome, c.visits): Contrast(c.outcome, c.visits).describe(mapped) for c in menu}
        )
        self.comparison.offer({(c.arms, c.covariate): _comparison(c) for c in menu})
        contrast = self.session.view.contrast or self.session.contrast or default_contrast(mapped)
        self.outcome.value = contrast.outcome, contrast.visits
        self.comparison.value = contrast.arms, contrast.covariate
        self.covariates.clear()
        for name in covariates(mapped, contrast.visits):
            if name != contrast.covariate:
                action = self.covariates.addAction(literal(name))
                action.setData(name)
                action.setCheckable(True)
                action.setChecked(name in contrast.adjust)
        self.adjust.setText(literal(", ".join(contrast.adjust)) or "Nothing")
        set_available(
            self.adjust, "Any extra column of the manifest can be adjusted for." * self.covariates.isEmpty()
        )

    def _ask(self) -> None:
        assert self.session.shown is not None
        contrast = Contrast(*self.outcome.value, *self.comparison.value)
        known = set(covariates(self.session.shown, contrast.visits)) - {contrast.covariate}
        ticked = [action.data() for action in self.covariates.actions() if action.isChecked()]
        self.session.choose(
            contrast=replace(contrast, adjust=tuple(name for name in ticked if name in known))
        )
