"""The choice of what to measure in each person, and how to compare people."""

from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QWidget

from carotidmap.findings.contrasts import Contrast, available_contrasts, covariates, default_contrast
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import set_available
from carotidmap.gui.widgets.layouts import form
from carotidmap.study.model import MappedStudy

ADJUST = (
    "Covariates to adjust for; choose again to add another. "
    "Comparisons of an endpoint's change are always adjusted for its baseline too."
)


def _comparison(contrast: Contrast) -> str:
    if contrast.covariate:
        return f"Association with {contrast.covariate}"
    if len(contrast.arms) == 1:
        return f"Only {contrast.arms[0]}"
    return " minus ".join(contrast.arms) or "Everyone together"


class ContrastForm(QWidget):
    """Sets the plan's comparison. A part that the user leaves alone goes on following the study."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.outcome = Choice(about="What is measured in each person", width=12)
        self.comparison = Choice(about="How people are compared", width=12)
        self.adjust = Choice(about=ADJUST, width=12)
        self.outcome.chosen.connect(lambda value: self._ask(outcome=value[0], visits=value[1]))
        self.comparison.chosen.connect(lambda value: self._ask(arms=value[0], covariate=value[1]))
        self.adjust.chosen.connect(lambda value: self._ask(adjust=value))
        self.setLayout(form({"Outcome": self.outcome, "People": self.comparison, "Covariates": self.adjust}))

    def offer(self, mapped: MappedStudy) -> None:
        contrast = self.session.contrast or default_contrast(mapped)
        menu = (*available_contrasts(mapped), contrast)  # a plan from a file may ask for any
        self.outcome.offer(
            {(c.outcome, c.visits): Contrast(c.outcome, c.visits).describe(mapped) for c in menu}
        )
        self.comparison.offer({(c.arms, c.covariate): _comparison(c) for c in menu})
        names, now = (
            [n for n in covariates(mapped, contrast.visits) if n != contrast.covariate],
            contrast.adjust,
        )
        options = [
            (),
            *((name,) for name in names),
            now,
            *((*now, name) for name in names if name not in now),
        ]
        self.adjust.offer({option: " + ".join(option) or "None" for option in options})
        self.outcome.value = contrast.outcome, contrast.visits
        self.comparison.value = contrast.arms, contrast.covariate
        self.adjust.value = now
        set_available(
            self.adjust, "" if names else "The manifest has no covariates: any extra column is one."
        )

    def _ask(self, **parts: Any) -> None:
        mapped, plan = self.session.shown, replace(self.session.plan, **parts)
        assert mapped is not None
        known = set(covariates(mapped, plan.contrast(mapped).visits)) - {plan.covariate}
        self.session.set_plan(replace(plan, adjust=tuple(name for name in plan.adjust if name in known)))
