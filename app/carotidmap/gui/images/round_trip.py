"""The way to 3D Slicer and ITK-SNAP, where contours are edited. `FileWatch` notices the way back."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QMenu, QToolButton

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import ScanRecord
from carotidmap.core.tracing import Space
from carotidmap.gui.images.grid import PaneGrid
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import literal, set_available, tip
from carotidmap.readers.parts import HALF_TURN
from carotidmap.readers.vocabulary import UNITS
from carotidmap.storage.filenames import check_not_input
from carotidmap.storage.slicer_point import write_point

ABOUT = (
    "Contours are edited in 3D Slicer or ITK-SNAP. This shows the files and takes this place there. "
    "When you save the file, CarotidMap offers to analyse its artery again."
)
SPACES: dict[Space, str] = {
    "RAS": "RAS, as Slicer and NIfTI give them",
    "LPS": "LPS, as ITK and DICOM give them",
}
HIDDEN = "The study is blind, and a file's name may tell its visit."


class RoundTrip(QToolButton):
    """A menu for the scans and the place that a grid shows."""

    def __init__(self, session: Session, grid: PaneGrid) -> None:
        super().__init__()
        self.setText("Edit in Slicer or ITK-SNAP ▾")
        self.setToolTip(tip(ABOUT))
        self.session, self.grid = session, grid
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setMenu(QMenu(self, toolTipsVisible=True))
        self.menu().aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        menu, place = self.menu(), self.grid.place
        assert place is not None
        menu.clear()
        for old in menu.findChildren(QMenu):
            old.deleteLater()
        scans = [scan for scan in place.shown if scan in self.grid.visits]
        for scan in scans:
            own = menu.addMenu(literal(place.titles[scan])) if scans[1:] else menu
            own.setToolTipsVisible(True)
            record, visit = place.mapped.study.records[place.mapped.keys[scan]], self.grid.visits[scan]
            point = visit.point / UNITS[record.sources[0].units if record.sources else "mm"]
            self._offer_files(own, record, named=not place.blind)
            own.addSeparator()
            for space, name in SPACES.items() if visit.space else ():
                turned = point if space == visit.space else point * HALF_TURN
                own.addAction(f"Copy this place's coordinates ({name})", partial(self._copy, turned))
            if not visit.space:
                own.addAction("Copy this place's coordinates (as in the file)", partial(self._copy, point))
            name = f"{record.key.artery} {place.titles[scan].partition(', ')[0]}"
            own.addAction("Save this place as a Slicer point…", partial(self._ask, name, point, visit.space))

    def _offer_files(self, menu: QMenu, record: ScanRecord, named: bool) -> None:
        """Unless they are `named`, only asking for a file tells its name, and with that its visit."""
        cells = (cell for source in record.sources for cell in (source.file, source.outer, source.inner))
        files = dict.fromkeys(filter(None, cells), "segmentation")
        if files and record.image:
            files.setdefault(record.image, "image")
        if self.session.blind or not files:
            why = HIDDEN if files else "This scan was simulated, and has no file."
            set_available(menu.addAction("Show the file"), why)
            return
        for number, (file, what) in enumerate(files.items(), 1):
            path = Path(file)
            text = f"Show the {what}, {path.name}" if named else f"Show file {number}, the {what}"
            action = menu.addAction(literal(text), partial(self._show, path))
            set_available(action, "" if path.exists() else "It is no longer where the study found it.")

    def _show(self, path: Path) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(path.parent)))
        self.session.said.emit(f"The file is {path}")

    def _copy(self, point: Floats) -> None:
        QApplication.clipboard().setText(text := ", ".join(f"{value:.6g}" for value in point.round(5)))
        self.session.said.emit(f"Copied {text}")

    def _ask(self, name: str, point: Floats, space: Space) -> None:
        session, study = self.session, self.session.study
        assert study is not None

        def write(path: Path, job: Job) -> str:
            check_not_input(study, path)
            write_point(path, point, space, name)
            return f"Saved {path}. Drop it on 3D Slicer, and click the point to go there."

        def save(path: Path) -> None:  # a place is no result, so it may be saved while the study is blind
            title = "Saving the point"
            session.background.start(
                object(), partial(write, path), session.said.emit, title=title, lasting=True
            )

        session.file_wanted.emit(("Save a Slicer point", name, "Slicer markups", ".mrk.json"), save)
