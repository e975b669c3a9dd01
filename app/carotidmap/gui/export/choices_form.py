"""The export dialog's controls for a figure's words and labels."""

from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from carotidmap.figures.choices import SUBJECT, FigureChoices
from carotidmap.figures.layouts import LAYOUTS
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.controls import check_box, label, set_available
from carotidmap.gui.widgets.layouts import column, form, growing, holding, row

FIXED = "The one-page report keeps its own words."
ROWS = {
    "endpoints": "Rows. With none ticked, all are shown.",
    "visits": "The first one ticked is drawn. With none, the primary endpoint.",
}
"""The layouts that take a choice of endpoints, and what it does in each."""


class ChoicesForm(QWidget):
    """Shows the controls that bear on one layout. `choices` keeps what was chosen for the others."""

    changed = Signal()

    def __init__(self, choices: FigureChoices, subject: str) -> None:
        """In the words of a subject's figure, the name `subject` is kept as a blank to fill in."""
        super().__init__()
        self.choices, self._subject, self._layout = choices, subject, next(iter(LAYOUTS))
        self.show_title, self.show_footnote = check_box("Title"), check_box("Footnote")
        self.title, self.footnote = (
            QLineEdit(placeholderText="Automatic", clearButtonEnabled=True) for _ in range(2)
        )
        self.letters = Segments({"lower": "a b c", "upper": "A B C", "none": "None"}, "The panels' letters")
        self.cluster_p = check_box("Label significant regions with their p")
        self.numbered = check_box("Number the subjects, and name none")
        self.endpoints, self._about_rows = QListWidget(), label(role="muted", wrap=True)
        self.endpoints.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._rows = holding(column(self._about_rows, self.endpoints))
        words = (row(self.show_title, None), self.title, 2, row(self.show_footnote, None), self.footnote, 2)
        parts = (
            *words,
            form({"Letters": row(self.letters, None)}),
            self.cluster_p,
            self.numbered,
            self._rows,
        )
        self.setLayout(growing(len(parts) - 1, column(*parts, None)))
        for box in (self.show_title, self.show_footnote, self.cluster_p, self.numbered):
            box.clicked.connect(self._read)
        for field in (self.title, self.footnote):
            field.textEdited.connect(self._read)
        self.letters.chosen.connect(self._read)
        self.endpoints.itemChanged.connect(self._read_rows)

    def offer_endpoints(self, names: dict[str, str]) -> None:
        """Each endpoint as `FigureChoices.endpoints` has it, and as people read it."""
        for name, text in names.items():
            item = QListWidgetItem(text)
            item.setData(Qt.ItemDataRole.UserRole, name)
            self.endpoints.addItem(item)
        self.show_layout(self._layout)

    def show_layout(self, name: str) -> None:
        self._layout, choices = name, self.choices
        for field, texts in ((self.title, choices.titles), (self.footnote, choices.footnotes)):
            text = texts.get(name, "")
            field.setText(text.replace(SUBJECT, self._subject) if LAYOUTS[name].per_subject else text)
        self.show_title.setChecked(choices.show_titles)
        self.show_footnote.setChecked(choices.show_footnotes)
        self.cluster_p.setChecked(choices.cluster_p)
        self.numbered.setChecked(choices.numbered)
        self.letters.value = choices.letters
        self.endpoints.blockSignals(True)
        for item in self._items():
            ticked = item.data(Qt.ItemDataRole.UserRole) in choices.endpoints
            item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
        self.endpoints.blockSignals(False)
        self.cluster_p.setVisible(name == "group")
        self.numbered.setVisible(name == "sheet")
        self._rows.setVisible(name in ROWS)
        self._about_rows.setText(ROWS.get(name, ""))
        self._enable()

    def _items(self) -> list[QListWidgetItem]:
        return [self.endpoints.item(place) for place in range(self.endpoints.count())]

    def _enable(self) -> None:
        fixed = FIXED if LAYOUTS[self._layout].paper else ""
        for control in (self.show_title, self.show_footnote, self.letters, self.title, self.footnote):
            set_available(control, fixed)

    def _with_text(self, texts: dict[str, str], field: QLineEdit) -> dict[str, str]:
        text = field.text().strip()
        if LAYOUTS[self._layout].per_subject:  # so that one subject's name never heads another's figure
            text = text.replace(self._subject, SUBJECT)
        return {name: each for name, each in (texts | {self._layout: text}).items() if each}

    def _read(self) -> None:
        self.choices = replace(
            self.choices,
            letters=self.letters.value,
            show_titles=self.show_title.isChecked(),
            show_footnotes=self.show_footnote.isChecked(),
            cluster_p=self.cluster_p.isChecked(),
            numbered=self.numbered.isChecked(),
            titles=self._with_text(self.choices.titles, self.title),
            footnotes=self._with_text(self.choices.footnotes, self.footnote),
        )
        self.changed.emit()

    def _read_rows(self) -> None:
        ticked = [item for item in self._items() if item.checkState() == Qt.CheckState.Checked]
        self.choices = replace(
            self.choices, endpoints=tuple(item.data(Qt.ItemDataRole.UserRole) for item in ticked)
        )
        self.changed.emit()
