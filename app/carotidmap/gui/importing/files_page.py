"""The page of the study table that lists the files."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QItemSelection, QItemSelectionModel
from PySide6.QtWidgets import QFileDialog, QWidget

from carotidmap.gui.importing.entries import HOLDS, Fault
from carotidmap.gui.importing.file_table import NAMES, RARE, FileTable
from carotidmap.gui.importing.label_checks import LabelChecks, is_labelled
from carotidmap.gui.widgets.controls import button, check_box, set_available
from carotidmap.gui.widgets.layouts import column, row


class FilesPage(QWidget):
    def __init__(self, table: FileTable, labels: LabelChecks, add: Callable[[list[Path]], None]) -> None:
        super().__init__()
        self.table, self._checks, self._add = table, labels, add
        self.labels = button("Choose labels…", labels.ask, about="Say which labels of a volume are which")
        self.fill = button("Fill down", table.fill_down, about="Copy the top selected cell down (Ctrl+D)")
        self.fill.setShortcut("Ctrl+D")
        self.twice = button("Duplicate", table.duplicate_selected, about="For a volume that holds both sides")
        self.remove = button(
            "Remove", table.remove_selected, about="Leave these files out; nothing is deleted"
        )
        self.more = check_box(
            "More columns", about="Plaque labels, the ICA, the bifurcation, the image's scale"
        )
        self.more.clicked.connect(self.refresh)
        tools = row(
            button("Add files…", self._ask_files, glyph="add"),
            button("Add a folder…", self._ask_folder, glyph="open"),
            *(8, self.more, None, self.labels, self.fill, self.twice, self.remove),
        )
        self.setLayout(column(tools, table))
        table.selectionModel().selectionChanged.connect(self._offer)

    def refresh(self) -> None:
        labelled = any(map(is_labelled, self.table.entries))
        for name in HOLDS["file"]:
            self.table.setColumnHidden(NAMES.index(name), not labelled)
        for rare in RARE:
            shown = self.more.isChecked() or any(entry.get(rare.name) for entry in self.table.entries)
            self.table.setColumnHidden(NAMES.index(rare.name), not shown)
        self.table.fit_names()
        self.labels.setVisible(labelled)
        self.table.viewport().update()
        self._offer()

    def _offer(self) -> None:
        selected = self.table.selected_rows
        set_available(self.fill, "" if len(selected) > 1 else "Select cells in two or more rows.")
        for one in (self.twice, self.remove):
            set_available(one, "" if selected else "Select some files.")
        set_available(self.labels, "Select a label volume." if self._checks.in_question() is None else "")

    def point_out(self, fault: Fault) -> None:
        """Select the entries that a problem is about, in the column that it names."""
        model, selection = self.table.model(), QItemSelection()
        at = next((at for at, name in enumerate(NAMES) if fault.cause.startswith(f"no {name} is")), 0)
        for index in (model.index(entry, at) for entry in fault.entries):
            selection.select(index, index)
        self.table.setCurrentIndex(model.index(fault.entries[0], at))
        self.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self.table.setFocus()

    def _ask_files(self) -> None:
        names = QFileDialog.getOpenFileNames(self, "Add segmentations or images", str(self.table.root))[0]
        if names:
            self._add([Path(name) for name in names])

    def _ask_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Add a folder", str(self.table.root)):
            self._add([Path(name)])
