"""The commands of the File menu that write results."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from carotidmap.figures.choices import FigureChoices
from carotidmap.figures.image_view import ImageView
from carotidmap.figures.panels import GroupView
from carotidmap.figures.report import write_report
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import Analysis
from carotidmap.gui.export.figure_dialog import FigureDialog
from carotidmap.gui.export.film import ask_film
from carotidmap.gui.export.order import Order, copy_figure
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.files import Files
from carotidmap.gui.widgets.controls import check_box
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.storage.exports import write_results

EXTRA_FORMATS = {
    "xlsx": "The tables as one Excel workbook",
    "vtp": "Surfaces with all their fields, for ParaView and 3D Slicer (VTP)",
    "mat": "The maps for MATLAB (.mat)",
}


class Exports:
    """Each starts from what `page`, the workspace in front, shows."""

    def __init__(self, page: QWidget, session: Session, files: Files) -> None:
        self.page, self.session, self.files = page, session, files

    def _request(self) -> Request:
        session = self.session
        assert session.shown is not None
        images, subject = getattr(self.page, "image_view", ImageView()), session.subject_view
        if images.scans:  # in Review they may be another artery's
            subject = replace(subject, artery=session.shown.keys[images.scans[0]].artery)
        return Request(
            session.shown,
            subject,
            session.view.group,
            GroupView(session.view.group_maps, session.look),
            getattr(self.page, "camera", None),
            session.trace.runs if session.shown is session.current else (),
            choices=session.figure_choices,
            shape_modes=getattr(self.page, "shape_modes", (0, 1)),
            images=images,
        )

    @property
    def _layout(self) -> str:
        return getattr(self.page, "figure_layout", "subject")

    @property
    def _analysis(self) -> Analysis:
        assert self.session.analysis is not None
        return self.session.analysis

    def figure(self, layout: str = "") -> None:
        FigureDialog(
            self.page.window(), self.session, self.files, self._request(), layout or self._layout
        ).open()

    def film(self) -> None:
        ask_film(self.page.window(), self.session, self.files, self._request(), getattr(self.page, "film", 0))

    def copy(self) -> None:
        copy_figure(self.session, Order(self._layout, self._request()))

    def report(self) -> None:
        analysis, choices = (
            self._analysis,
            replace(self.session.figure_choices, width="double", dpi=FigureChoices.dpi),
        )

        def write(path: Path, job: Job) -> str:
            write_report(analysis, path, job, choices=choices)
            return f"Saved {path}"

        if path := self.files.ask_destination(
            "Export the report", f"{self.session.document.name} report", "HTML", ".html"
        ):
            self.session.export("Writing the report", partial(write, path))

    def pages(self) -> None:
        order = Order("subject-page", Request(self._analysis, self.session.subject_view))
        if folder := self.files.ask_new_folder("Export a page for every subject", "subject pages"):
            self.session.export("Writing the subjects' pages", partial(order.write_each, folder, "pdf"))

    def data(self) -> None:
        analysis, boxes = (
            self._analysis,
            {name: check_box(text, True) for name, text in EXTRA_FORMATS.items()},
        )

        runs = self.session.trace.runs

        def write(folder: Path, formats: list[str], job: Job) -> str:
            write_results(analysis, folder, job, formats=formats, runs=runs)
            return f"Saved the data in {folder}"

        def choose() -> None:
            formats = [name for name, box in boxes.items() if box.isChecked()]
            if folder := self.files.ask_new_folder("Export the data", "data"):
                self.session.export("Writing the data", partial(write, folder, formats))

        text = (
            "A new folder will hold the tables as CSV, the maps for NumPy, a summary and the project. Also:"
        )
        Message(
            self.page.window(), "Export the data", text, {"Cancel": None, "Export…": choose}, boxes.values()
        )
