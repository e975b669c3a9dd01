"""Whether the study table is saved as a manifest, and where."""

import os
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from carotidmap.gui.importing.destination import new_manifest_path
from carotidmap.gui.widgets.controls import ElidedLabel, button, check_box
from carotidmap.gui.widgets.layouts import row


class DestinationBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._path: Path | None = None
        self._chosen = False  # else it follows the files
        self.keep, self._where = check_box("", True), ElidedLabel(role="muted")
        self.keep.toggled.connect(self._describe)
        self.setLayout(row(self.keep, self._where, button("Change…", self._ask, role="quiet"), None))
        self._describe()

    @property
    def path(self) -> Path | None:
        """None if nothing is to be written."""
        if self.isHidden() or not self.keep.isChecked() or self._path is None:
            return None
        return (
            self._path if self._chosen else new_manifest_path(self._path.parent)
        )  # its name may be taken now

    def choose(self, path: Path) -> None:
        self._path, self._chosen = path, True
        self.keep.setChecked(True)
        self._describe()

    def follow(self, folder: Path) -> None:
        """Propose a new manifest in the files' folder, unless one has been chosen."""
        if not self._chosen and (self._path is None or self._path.parent != folder):
            self._path = new_manifest_path(folder)
            self.keep.setChecked(os.access(folder, os.W_OK) and folder != folder.parent)
            self._describe()

    def _describe(self) -> None:
        path, kept = self._path, self.keep.isChecked()
        replaces = kept and path is not None and path.exists()
        self.keep.setText("Keep a .bak copy, and replace" if replaces else "Save the manifest")
        self._where.setText(
            str(path or "") if kept else "Without one, corrections last only in a saved project."
        )

    def _ask(self) -> None:
        chooser = QFileDialog(self, "Save the manifest", str(self._path or ""), "Tables (*.csv *.tsv *.xlsx)")
        chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        chooser.setDefaultSuffix("csv")
        if chooser.exec():
            self.choose(Path(chooser.selectedFiles()[0]))
