"""The export dialog: a layout at its printed size, previewed by the code that writes the file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QFileDialog,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from carotidmap.figures.choices import (
    COLUMNS,
    RESOLUTIONS,
    SIZES,
    FigureChoices,
    read_figure_choices,
    write_figure_choices,
)
from carotidmap.figures.drawing.marks import INCH
from carotidmap.figures.layouts import A4, LAYOUTS
from carotidmap.figures.pages.trial import all_endpoints, endpoint_names
from carotidmap.figures.request import Request
from carotidmap.figures.saving import FORMATS
from carotidmap.findings.wording import endpoint_name
from carotidmap.gui.export.choices_form import ChoicesForm
from carotidmap.gui.export.order import Order, copy_figure
from carotidmap.gui.model.jobs import Job
from carotidmap.gui.model.session import Session
from carotidmap.gui.shell.files import Files
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.choices import Segments
from carotidmap.gui.widgets.controls import button, check_box, label, set_available, styled, tip
from carotidmap.gui.widgets.layouts import card, column, form, growing, row
from carotidmap.gui.widgets.painting import draw_message
from carotidmap.storage.filenames import check_not_input

SIDE_WIDTH = 300
"""Pixels."""
Offer = tuple[list[str], dict[str, str]]
"""Why each layout does not apply, and the names of the endpoints."""


def _millimetres() -> QSpinBox:
    box = QSpinBox(minimum=int(SIZES[0]), maximum=int(SIZES[1]), suffix=" mm", singleStep=5)
    box.setKeyboardTracking(False)
    return box


class Preview(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumWidth=420)
        self.image: QImage | None = None
        self.message = ""  # shown over a faded image

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.image:
                size = self.image.size().scaled(
                    self.size().shrunkBy(self.contentsMargins()), Qt.AspectRatioMode.KeepAspectRatio
                )
                page = QRectF(
                    QPointF((self.width() - size.width()) // 2, (self.height() - size.height()) // 2), size
                )
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.setOpacity(0.15 if self.message else 1)
                painter.fillRect(page.adjusted(-1, -1, 1, 1), QColor(theme.colours.faint))
                painter.drawImage(page, self.image)
                painter.setOpacity(1)
            draw_message(painter, QRectF(self.rect()), self.message)


class FigureDialog(QDialog):
    def __init__(
        self, parent: QWidget, session: Session, files: Files, request: Request, layout: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export a figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.session, self.files, self.request = session, files, request
        self.layouts = QListWidget()
        self.layouts.setWordWrap(True)
        self.layouts.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for known in LAYOUTS.values():
            QListWidgetItem(known.title, self.layouts).setToolTip(tip(known.title))
        self.mm_wide, self.mm_high = _millimetres(), _millimetres()
        self.choices = ChoicesForm(session.figure_choices, str(request.subject_view.artery))
        self.columns = {
            name: button(
                text, partial(self.mm_wide.setValue, int(COLUMNS[name])), about=f"{COLUMNS[name]:g} mm"
            )
            for name, text in (("single", "One column"), ("double", "Two columns"))
        }
        self.fit = check_box("Automatic", True, "The height that suits the width")
        self.dpi = QSpinBox(minimum=RESOLUTIONS[0], maximum=RESOLUTIONS[1], suffix=" dpi", singleStep=50)
        self.kind = Segments({name: name.upper() for name in FORMATS}, "PDF and SVG keep their text editable")
        self.angle = check_box("3D views as turned in the window", request.camera is not None)
        self.everyone = check_box("One file for every subject")
        set_available(self.angle, "" if request.camera else "This workspace has no 3D view to follow.")
        self.preview, self.size_note = Preview(), label(role="muted")
        self.preview.setContentsMargins(4, 4, 4, 4)
        self.copy, close, self.export = (
            QPushButton(text, autoDefault=False) for text in ("Copy", "Close", "Export…")
        )
        styled(self.export, "primary")
        height = row(self.mm_high, self.fit)
        height.setStretch(0, 1)
        sizes = form(
            {
                "Width": self.mm_wide,
                "": row(*self.columns.values(), None),
                "Height": height,
                "Resolution": self.dpi,
                "Format": row(self.kind, None),
            }
        )
        side = card(self.layouts, 4, sizes, 4, self.angle, self.everyone, title="Layout")
        side.setFixedWidth(SIDE_WIDTH)
        words = self._words_card()
        foot = row(self.size_note, None, self.copy, close, self.export)
        sheet = column(self.preview, foot, spacing=10)
        sheet.setStretch(0, 1)
        self.setLayout(row(side, sheet, words, margin=12, spacing=12))
        self.resize(min(parent.width() - 80, 1560), min(parent.height() - 70, 860))

        self._timer = QTimer(self, singleShot=True, interval=120)
        self._timer.timeout.connect(self._render)
        self.layouts.currentRowChanged.connect(self._choose_layout)
        self.mm_wide.valueChanged.connect(self._choose_size)
        self.dpi.valueChanged.connect(self._choose_size)
        self.choices.changed.connect(self._keep)
        for signal in (
            self.choices.changed,
            self.mm_wide.valueChanged,
            self.mm_high.valueChanged,
            self.fit.toggled,
            self.angle.toggled,
        ):
            signal.connect(self._outdate)
        self.dpi.valueChanged.connect(self._note_size)
        self.copy.clicked.connect(self._copy)
        close.clicked.connect(self.reject)
        self.export.clicked.connect(self._export)
        self.layouts.setCurrentRow(list(LAYOUTS).index(layout))
        session.previews.start("layouts", self._offer, self._take_offer)

    def _words_card(self) -> QWidget:
        self.caption = QPlainTextEdit(readOnly=True)
        self.caption.setMaximumHeight(150)
        self.copy_caption = button(
            "Copy", lambda: QApplication.clipboard().setText(self.caption.toPlainText())
        )
        about = "The project keeps these choices. A file carries them to carotidmap run, or to another study."
        self.save_choices = button("Save choices…", self._save_choices, about=about)
        self.load_choices = button("Load choices…", self._load_choices, about=about)
        caption = row(label("Caption", "heading"), None, self.copy_caption)
        parts = column(self.choices, caption, self.caption, row(self.save_choices, self.load_choices))
        words = card(growing(0, parts), title="Words and labels")
        words.setFixedWidth(SIDE_WIDTH)
        return words

    @property
    def _layout(self) -> str:
        return list(LAYOUTS)[self.layouts.currentRow()]

    @property
    def order(self) -> Order:
        request = self.request if self.angle.isChecked() else replace(self.request, camera=None)
        request = replace(request, choices=self.choices.choices)
        height = None if self.fit.isChecked() else self.mm_high.value()
        return Order(self._layout, request, self.mm_wide.value(), height, self.dpi.value())

    def _offer(self, job: Job) -> Offer:
        reasons, names = {name: layout.why_not(self.request) for name, layout in LAYOUTS.items()}, {}
        if not reasons["endpoints"]:
            table = all_endpoints(self.request)
            for name, each in zip(endpoint_names(table), table.itertuples(), strict=True):
                names[name] = endpoint_name(self.request.mapped, str(each.biomarker), str(each.region))
        return list(reasons.values()), names

    def _take_offer(self, offer: Offer) -> None:
        reasons, endpoints = offer
        self.choices.offer_endpoints(endpoints)
        for place, reason in enumerate(reasons):
            if reason:
                self.layouts.item(place).setFlags(Qt.ItemFlag.NoItemFlags)
                self.layouts.item(place).setToolTip(tip(reason))
        if reasons[self.layouts.currentRow()]:
            self.layouts.setCurrentRow(reasons.index(""))

    def _choose_layout(self) -> None:
        layout, choices = LAYOUTS[self._layout], self.choices.choices
        for box, value in (
            (self.mm_wide, A4[0] if layout.paper else choices.width_mm),
            (self.dpi, choices.dpi),
        ):
            with QSignalBlocker(box):
                box.setValue(round(value))
        for preset in self.columns.values():
            set_available(preset, "The one-page report is an A4 page." if layout.paper else "")
        self.choices.show_layout(layout.name)
        several = len(self.request.mapped.study.arteries) > 1
        set_available(
            self.everyone, "" if layout.per_subject and several else "This is one figure for the study."
        )
        self._outdate()

    def _choose_size(self) -> None:
        """The width of the A4 page is not that of the figures."""
        choices = replace(self.choices.choices, dpi=self.dpi.value())
        if not LAYOUTS[self._layout].paper:
            choices = replace(choices, width=self.mm_wide.value())
        self.choices.choices = choices
        self._keep()

    def _keep(self) -> None:
        self.session.set_figure_choices(self._with_look())

    def _with_look(self) -> FigureChoices:
        return replace(self.choices.choices, look=self.session.look)

    def _save_choices(self) -> None:
        study, choices = self.request.mapped.study, self._with_look()

        def write(path: Path, job: Job) -> str:
            check_not_input(study, path)
            write_figure_choices(choices, path)
            return f"Saved {path}"

        if path := self.files.ask_destination("Save the figure choices", "figure choices", "TOML", ".toml"):
            self.session.export("Saving the figure choices", partial(write, path))

    def _load_choices(self) -> None:
        def take(choices: FigureChoices) -> None:
            self.session.choose(look=choices.look)
            request, look = self.request, choices.look
            self.request = replace(
                request,
                subject=replace(request.subject_view, look=look),
                view=replace(request.view, look=look),
            )
            self.choices.choices = choices
            self._keep()
            self._choose_layout()

        if name := QFileDialog.getOpenFileName(self, "Load figure choices", "", "TOML (*.toml)")[0]:
            self.session.previews.start(
                "choices", lambda job: read_figure_choices(name), take, failed=self._say
            )

    def _say(self, message: str) -> None:
        self.preview.message = message
        self.preview.update()

    def _outdate(self) -> None:
        set_available(self.mm_high, "The height is automatic." if self.fit.isChecked() else "")
        self.session.previews.cancel("figure")
        self._say("Drawing…")
        self._timer.start()

    def _render(self) -> None:
        size = self.preview.size() * 1.5 * self.devicePixelRatioF()
        work = partial(self.order.preview, within=(size.width(), size.height()))
        self.session.previews.start("figure", work, self._show, failed=self._say)

    def _show(self, drawn: tuple[QImage, str]) -> None:
        image, caption = drawn
        self.preview.image = image
        self.caption.setPlainText(caption)
        self._say("")
        if self.fit.isChecked():
            self.mm_high.blockSignals(True)
            self.mm_high.setValue(round(self.mm_wide.value() * image.height() / image.width()))
            self.mm_high.blockSignals(False)
        self._note_size()

    def _note_size(self) -> None:
        wide, high = (round(box.value() / INCH * self.dpi.value()) for box in (self.mm_wide, self.mm_high))
        self.size_note.setText(f"About {wide} × {high} pixels")

    def _copy(self) -> None:
        copy_figure(self.session, self.order)
        self.accept()

    def _export(self) -> None:
        order, kind, title = self.order, self.kind.value, "Exporting the figure"
        if self.everyone.isEnabled() and self.everyone.isChecked():
            folder = self.files.ask_new_folder("Export every subject's figure", f"{order.layout} figures")
            work = folder and partial(order.write_each, folder, kind)
        else:
            whose = (
                order.request.subject_view.artery
                if LAYOUTS[order.layout].per_subject
                else self.session.document.name
            )
            path = self.files.ask_destination(
                "Export a figure", f"{whose} {order.layout}", kind.upper(), f".{kind}"
            )
            work = path and partial(order.write, path)
        if work:
            self.session.export(title, work)
            self.accept()

    def done(self, result: int) -> None:
        self._timer.stop()
        for key in ("figure", "layouts", "choices"):
            self.session.previews.cancel(key)
        super().done(result)
