"""The page of the study table on which arms and covariates are typed or merged in."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from carotidmap.gui.importing.entries import COVARIATE
from carotidmap.gui.importing.file_table import FileTable
from carotidmap.gui.importing.merge_dialog import MergeDialog
from carotidmap.gui.importing.merging import covariate_column, read_sheet
from carotidmap.gui.importing.people_table import PeopleTable
from carotidmap.gui.model.jobs import Runner
from carotidmap.gui.widgets.controls import button, check_box, set_available
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.gui.widgets.layouts import column, row
from carotidmap.readers.manifests.rows import Row


class PeoplePage(QWidget):
    def __init__(self, files: FileTable, runner: Runner) -> None:
        super().__init__()
        self.files, self._runner = files, runner
        self.table = PeopleTable()
        self.table.edited.connect(files.edited)
        about = "Take arms and covariates from a randomisation list or a clinical sheet"
        self.merge = button("Merge a sheet…", self._ask_sheet, glyph="open", about=about)
        self.add = button("Add a covariate…", self._ask_covariate, glyph="add")
        self.by_visit = check_box("A row for each visit", about="For dates, and covariates that change")
        self.by_visit.clicked.connect(self.refresh)
        self.fill = button(
            "Fill down", self.table.fill_down, about="Copy the top selected cell down (Ctrl+D)"
        )
        self.fill.setShortcut("Ctrl+D")
        self.drop = button("Remove the covariate", self._drop_covariate)
        tools = row(self.merge, self.add, 8, self.by_visit, None, self.fill, self.drop)
        self.setLayout(column(tools, self.table))
        self.table.selectionModel().selectionChanged.connect(self._offer)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        self.table.show_entries(self.files.entries, self.by_visit.isChecked())
        self._offer()

    @property
    def _chosen_covariates(self) -> set[str]:
        chosen = {self.table.columns[index.column()].name for index in self.table.selectedIndexes()}
        return {name for name in chosen if name.startswith(COVARIATE)}

    def _offer(self) -> None:
        set_available(self.fill, "" if len(self.table.selected_rows) > 1 else "Select two or more rows.")
        set_available(self.drop, "" if self._chosen_covariates else "Select a cell of a covariate.")

    def _changed(self) -> None:
        self.refresh()
        self.files.edited.emit()

    def _ask_covariate(self) -> None:
        name = QLineEdit(placeholderText="Such as age or LDL")

        def add() -> None:
            if name.text().strip():
                self.table.covariates.append(covariate_column(name.text(), self.files.entries))
                self.refresh()
                self.table.setCurrentIndex(self.table.model().index(0, len(self.table.columns) - 1))
                self.table.setFocus()

        Message(self, "Add a covariate", "Give its name.", {"Cancel": None, "Add": add}, [name])
        name.setFocus()

    def _drop_covariate(self) -> None:
        for name in self._chosen_covariates:
            self.table.covariates.remove(name)
            for entry in self.files.entries:
                entry.pop(name, None)
        self._changed()

    def _ask_sheet(self) -> None:
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx *.xls *.ods);;All files (*)"
        if name := QFileDialog.getOpenFileName(self, "Merge a sheet", str(self.files.root), kinds)[0]:
            self.merge_sheet(Path(name))

    def merge_sheet(self, path: Path) -> None:
        show, entries = partial(self._show_merge, path), [dict(entry) for entry in self.files.entries]
        self._runner.start("sheet", lambda job: read_sheet(path, entries), show, title="Reading the sheet")

    def _show_merge(self, path: Path, sheet: list[Row]) -> None:
        MergeDialog(self, path.name, sheet, self.files.entries, self._changed)
