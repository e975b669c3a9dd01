"""One figure as it was asked for, drawn in a worker."""

from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage, QImageReader
from PySide6.QtWidgets import (
    QApplication,
)

from carotidmap.core.text import counted
from carotidmap.figures.drawing.marks import INCH
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.output import write_each_subject
from carotidmap.figures.request import Request
from carotidmap.figures.saving import LEAST_DPI, figure_bytes, save_figure
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.storage.filenames import check_export


@dataclass(frozen=True)
class Order:
    """One figure, as asked for. Its methods run in a worker."""

    layout: str
    request: Request
    width: float | None = None  # mm
    height: float | None = None
    dpi: float = 300

    def image(self, job: Job) -> QImage:
        """At `dpi`. It knows its printed size."""
        return self.preview(job)[0]

    def preview(self, job: Job, within: tuple[float, float] | None = None) -> tuple[QImage, str]:
        """The image, as large as fits `within` pixels, and the caption."""
        figure = make_drawing(self.layout, replace(self.request, monitor=job), self.width, self.height)
        job.check()
        dpi = (
            max(min(within[0] / figure.width, within[1] / figure.height) * INCH, LEAST_DPI)
            if within
            else self.dpi
        )
        png = QBuffer()
        png.setData(figure_bytes(figure, "png", dpi))
        return QImageReader(png).read(), figure.caption  # unlike `QImage.fromData`, it lets other threads run

    def write(self, path: Path, job: Job) -> str:
        check_export(self.request.mapped.study, path)
        figure = make_drawing(self.layout, replace(self.request, monitor=job), self.width, self.height)
        job.check()
        save_figure(figure, path, self.dpi)
        return f"Saved {path}"

    def write_each(self, folder: Path, kind: str, job: Job) -> str:
        request = replace(self.request, monitor=job)
        paths = write_each_subject(self.layout, request, folder, (kind,), self.width, self.height, self.dpi)
        return f"Saved {counted(len(paths), 'file')} in {folder}"


def copy_figure(session: Session, order: Order) -> None:
    def done(image: QImage) -> None:
        QApplication.clipboard().setImage(image)
        session.said.emit("The figure is on the clipboard.")

    session.background.start("copy", order.image, done, title="Copying the figure")
