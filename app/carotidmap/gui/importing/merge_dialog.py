"""Shows what merging a sheet would do, before it is done."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QScrollArea, QWidget

from carotidmap.core.text import counted, first_few
from carotidmap.gui.importing.entries import Entry
from carotidmap.gui.importing.merging import Merge, plan_merge, propose_uses
from carotidmap.gui.widgets.choices import Choice
from carotidmap.gui.widgets.controls import ElidedLabel, button, label, set_available
from carotidmap.gui.widgets.layouts import card, column, grid_of, holding, row
from carotidmap.readers.manifests.rows import Row

USES = {
    "subject": "Subject",
    "visit": "Visit",
    "side": "Side",
    "group": "Arm",
    "date": "Scan date",
    "covariate": "Covariate",
    "": "Leave out",
}
REPEATABLE = ("covariate", "")
MOST_NAMED = 200


def _findings(merge: Merge) -> dict[str, list[str]]:
    return {
        "In the study, but not in the sheet": merge.only_in_study,
        "In the sheet, but not in the study": merge.only_in_sheet,
        "Matched in spite of another spelling": [f"{code} as {to}" for code, to in merge.respelt.items()],
        "Rows with no such scan": merge.no_such_scan,
        "Given two values, so neither is taken": merge.contradictions,
        "Values that will be replaced": merge.replaced,
    }


def _scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(widget)
    return area


class MergeDialog(QDialog):
    def __init__(
        self, parent: QWidget, name: str, sheet: list[Row], entries: list[Entry], merged: Callable[[], object]
    ) -> None:
        """`merged` is called once the entries have been changed."""
        super().__init__(parent)
        self.setWindowTitle("Merge a sheet")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._sheet, self._entries, self._merged = sheet, entries, merged
        self.merge = Merge()
        self.uses: dict[str, Choice] = {}
        lines = []
        for heading, use in propose_uses(sheet, entries).items():
            choice = self.uses[heading] = Choice(USES, about=f"What the column {heading} holds")
            choice.value = use
            choice.chosen.connect(partial(self._choose, heading))
            examples = list(dict.fromkeys(filter(None, (cells[heading] for cells in sheet))))[:3]
            lines.append((ElidedLabel(heading), ElidedLabel(", ".join(examples), "muted"), choice))
        columns = grid_of(lines)
        columns.setColumnStretch(1, 1)
        self.summary = label(role="heading", wrap=True)
        self.findings = {title: label(wrap=True) for title in _findings(self.merge)}
        self._parts = {}
        for title, words in self.findings.items():
            words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            self._parts[title] = holding(column(label(title, "warning"), words, spacing=1))
        self.ok = button("Merge", self._apply, role="primary")
        cards = row(spacing=10)
        cards.addWidget(card(_scrolling(holding(column(columns, None))), title="Columns of the sheet"), 1)
        findings = _scrolling(holding(column(*self._parts.values(), None, spacing=10)))
        cards.addWidget(card(self.summary, findings), 1)
        answers = row(None, button("Cancel", self.reject), self.ok)
        self.setLayout(column(ElidedLabel(f"Merge {name}", "title"), cards, answers, margin=18, spacing=10))
        self._plan()
        self.resize(880, 460)
        self.open()

    def _choose(self, heading: str, use: str) -> None:
        for other, choice in self.uses.items():
            if other != heading and choice.value == use and use not in REPEATABLE:
                choice.value = ""
        self._plan()

    def _plan(self) -> None:
        uses = {heading: choice.value for heading, choice in self.uses.items()}
        keyed = "subject" in uses.values()
        merge = self.merge = plan_merge(self._sheet, uses, self._entries) if keyed else Merge()
        why_not = "Say which column holds the subject."
        if keyed:
            people = counted(len(merge.matched) + len(merge.only_in_study), "subject")
            self.summary.setText(f"Found {len(merge.matched)} of the study's {people}")
            why_not = "" if merge.cells else "The sheet has no value for any subject of the study."
        else:
            self.summary.setText(why_not)
        for title, names in _findings(merge).items():
            self.findings[title].setText(first_few(names, MOST_NAMED))
            self._parts[title].setVisible(bool(names))
        set_available(self.ok, why_not)

    def _apply(self) -> None:
        self.merge.apply()
        self.accept()
        self._merged()
