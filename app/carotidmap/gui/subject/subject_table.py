"""The table of subjects."""

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QLineEdit

from carotidmap.core.manifest import Artery
from carotidmap.core.text import first_few, sentence
from carotidmap.findings.contrasts import arm_of
from carotidmap.findings.quantities import Quantity, quantity
from carotidmap.gui.model.changes import Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import label
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.gui.widgets.table import Table
from carotidmap.gui.widgets.workspace import Workspace

SHORT = {"largest_change": "Change", "wall_volume": "Wall\nvolume"}
SEARCHABLE = 20
"""Arteries above which the table can be filtered."""


class SubjectTable(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table()
        self.table.narrowest = 44
        self.table.chosen.connect(self._choose)
        self.search = QLineEdit(placeholderText="Find", clearButtonEnabled=True)
        self.search.setMaximumWidth(130)
        self.search.textChanged.connect(self._fill)
        self._arteries: list[Artery] = []
        self._span = label(role="muted")
        self._failed = label(role="warning", wrap=True)
        heading = row(label("Subjects", "heading"), self._span, None, self.search)
        self.setLayout(column(heading, self.table, self._failed))

    def refresh(self, changes: Change) -> None:
        if changes & (Change.RESULTS | Change.BEFORE):
            self._fill()
        elif Change.ARTERY in changes:
            self._highlight()

    def _fill(self) -> None:
        mapped, analysis = self.session.shown, self.session.concluded
        assert mapped is not None
        arteries, arms = list(mapped.study.arteries), arm_of(mapped)
        twice = len({artery.subject for artery in arteries}) < len(arteries)
        frame = pd.DataFrame({"subject": [str(a) if twice else a.subject for a in arteries]})
        followed = False
        if analysis:
            found = analysis.findings.subjects
            verdicts = [sentence(analysis.findings.arteries[artery].verdict) for artery in arteries]
            if followed := any(verdicts):
                frame["verdict"] = verdicts
            wanted = ["largest_change"] if followed else ["wall_volume", "max_value"]
            frame = frame.join(found[[name for name in wanted if found[name].notna().any()]])
            if "largest_change" in frame:  # what was not found has no size
                frame.loc[frame["verdict"] == "No change found", "largest_change"] = np.nan
        if arms:
            frame["group"] = [arms.get(artery.subject, "") for artery in arteries]
        if analysis and found["flags"].any():
            frame["subject"] += np.where(found["flags"] != "", " ⚠", "")
        self.search.setVisible(len(arteries) > SEARCHABLE)
        wanted_text = self.search.text().strip() if len(arteries) > SEARCHABLE else ""
        frame = frame[frame["subject"].str.contains(wanted_text, case=False, regex=False)]
        self._arteries = [arteries[at] for at in frame.index]

        def about(name: str) -> Quantity:
            known = quantity(mapped, name)
            text = SHORT.get(name, known.label.replace(" ", "\n", 1) if known.unit else known.label)
            return Quantity(f"{text}\n{known.unit}".strip(), "", known.digits)

        self.table.show_frame(frame, about)
        self._span.setText("first to last visit" if followed else "")
        failed = first_few(list(mapped.study.excluded), 4)
        self._failed.setText(f"Left out (see the notices): {failed}")
        self._failed.setVisible(bool(failed))
        self._highlight()

    def _highlight(self) -> None:
        artery = self.session.view.artery
        self.table.select(self._arteries.index(artery) if artery in self._arteries else None)

    def _choose(self, place: int) -> None:
        self.session.choose(artery=self._arteries[place])

    @property
    def neighbours(self) -> list[Artery]:
        """Where the arrow keys lead next."""
        order, artery = [self._arteries[at] for at in self.table.order], self.session.view.artery
        place = order.index(artery) if artery in order else 0
        return order[place + 1 : place + 3] + order[max(place - 1, 0) : place]

    def step(self, by: int) -> None:
        """Go to the next subject in the table's order, or the one before."""
        order, current = self.table.order, self.table.current
        if order and self.isVisible():
            self._choose(
                order[0 if current is None else int(np.clip(order.index(current) + by, 0, len(order) - 1))]
            )
            self._highlight()
