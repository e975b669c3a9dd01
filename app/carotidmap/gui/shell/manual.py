"""The manual, read in a window of its own with no network."""

import re
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QFont,
    QImage,
    QKeySequence,
    QResizeEvent,
    QShortcut,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextTable,
    QTextTableFormat,
)
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QTextBrowser, QWidget

from carotidmap.core.resources import manual_folder
from carotidmap.gui.theme import theme
from carotidmap.gui.widgets.controls import button
from carotidmap.gui.widgets.layouts import card, column, growing, row

FIRST_PAGES = ("first-patient.md", "first-study.md", "glossary.md")
WORKSPACE_PAGES = {
    "Subject": "window.md#subject",
    "Group": "window.md#group",
    "Trial": "window.md#trial",
    "Optimisation": "optimisation.md",
    "Review": "review.md",
}
SIZE, CONTENTS_WIDTH = (1080, 780), 230  # pixels
MARGIN, PARAGRAPH_GAP, CELL_PADDING = 18, 8, 5  # pixels


def anchor_of(heading: str) -> str:
    """As links in Markdown name a heading."""
    return re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")


def pages() -> dict[Path, str]:
    """Every page with its title: the first pages, and then the others by title."""
    paths = manual_folder().glob("*.md")
    titles = {
        path: path.read_text("utf-8").partition("\n")[0].lstrip("# ").replace("`", "") for path in paths
    }
    first = {path: titles.pop(path) for path in (manual_folder() / name for name in FIRST_PAGES)}
    return first | dict(sorted(titles.items(), key=lambda page: page[1]))


class Reader(QTextBrowser):
    """Qt reads the Markdown. This adds anchors to its headings, fits its pictures and spaces it out."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self._refit = QTimer(self, singleShot=True, interval=100)
        self._refit.timeout.connect(self._fit_pictures)
        self.anchorClicked.connect(self._follow)
        self.sourceChanged.connect(self._arrived)
        theme.changed.connect(self._dress)

    def _follow(self, link: QUrl) -> None:
        if link.scheme() in ("http", "https"):
            QDesktopServices.openUrl(link)
        elif Path((target := self.source().resolved(link)).toLocalFile()).is_file():
            self.setSource(target)

    def _blocks(self) -> list[QTextBlock]:
        document = self.document()
        return [document.findBlockByNumber(number) for number in range(document.blockCount())]

    def _runs(self) -> list[tuple[QTextCursor, QTextCharFormat]]:
        """Each stretch of the page that has one format, selected."""
        found = []
        for block in self._blocks():
            for each in block.begin():  # type: ignore[attr-defined]  # PySide's stubs lack __next__
                part, cursor = each.fragment(), QTextCursor(block)
                cursor.setPosition(part.position())
                cursor.setPosition(part.position() + part.length(), QTextCursor.MoveMode.KeepAnchor)
                found.append((cursor, part.charFormat()))
        return found

    def _dress(self) -> None:
        document, editor = self.document(), QTextCursor(self.document())
        editor.beginEditBlock()
        document.setDocumentMargin(MARGIN)
        for block in self._blocks():
            cursor, look = QTextCursor(block), block.blockFormat()
            if look.hasProperty(QTextFormat.Property.BlockCodeFence):
                look.setBackground(QColor(theme.colours.window))
                look.setNonBreakableLines(False)
            elif not cursor.currentTable():
                look.setTopMargin(PARAGRAPH_GAP * (2.5 if look.headingLevel() > 1 else 1))
                look.setBottomMargin(PARAGRAPH_GAP)
            cursor.setBlockFormat(look)
        for table in document.rootFrame().childFrames():
            if isinstance(table, QTextTable):
                table.setFormat(_ruled(table.format()))
                _mend_first_cell(table)
        for cursor, style in self._runs():
            if style.anchorHref():
                style.setForeground(QColor(theme.colours.series[0]))
            if cursor.blockFormat().headingLevel():
                style.setAnchor(True)
                style.setAnchorNames([anchor_of(cursor.block().text())])
            if style.fontFixedPitch():
                style.clearProperty(QTextFormat.Property.FontPointSize)
                style.clearProperty(QTextFormat.Property.FontPixelSize)
            cursor.setCharFormat(style)
        editor.endEditBlock()
        self._fit_pictures()

    def _arrived(self, source: QUrl) -> None:
        self._dress()
        self.scrollToAnchor(source.fragment())

    def _fit_pictures(self) -> None:
        """Scaled here, since Qt would scale them roughly as it paints."""
        document, ratio = self.document(), self.devicePixelRatioF()
        room = self.width() - 2 * MARGIN - self.verticalScrollBar().sizeHint().width() - 4
        for cursor, style in self._runs():
            if style.isImageFormat():
                style = style.toImageFormat()
                image = QImage(str(manual_folder() / style.name()))
                width = min(image.width(), room)
                image = image.scaledToWidth(round(width * ratio), Qt.TransformationMode.SmoothTransformation)
                name = document.baseUrl().resolved(QUrl(style.name()))
                document.addResource(QTextDocument.ResourceType.ImageResource, name, image)
                style.setWidth(width)
                style.setHeight(image.height() / ratio)
                cursor.setCharFormat(style)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._refit.start()


def _mend_first_cell(table: QTextTable) -> None:
    """After a block of code, Qt starts a table with an empty line and forgets that the cell is a heading."""
    cell = table.cellAt(0, 0)
    cursor, bold = cell.firstCursorPosition(), QTextCharFormat()
    if cursor.atBlockEnd() and cursor != cell.lastCursorPosition():
        cursor.deleteChar()
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        bold.setFontWeight(QFont.Weight.Bold)
        cursor.mergeCharFormat(bold)


def _ruled(look: QTextTableFormat) -> QTextTableFormat:
    look.setBorder(1)
    look.setBorderBrush(QColor(theme.colours.faint))
    look.setBorderStyle(QTextTableFormat.BorderStyle.BorderStyle_Solid)
    look.setBorderCollapse(True)
    look.setCellPadding(CELL_PADDING)
    look.setTopMargin(PARAGRAPH_GAP)
    look.setBottomMargin(PARAGRAPH_GAP)
    return look


class Manual(QDialog):
    """It does not block the study's window, so that the two can be read side by side."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("CarotidMap manual")
        self._pages = pages()
        self.contents, self.reader = QListWidget(), Reader()
        self.contents.setWordWrap(True)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.addItems(list(self._pages.values()))
        self.contents.currentRowChanged.connect(lambda at: self.turn_to(list(self._pages)[at].name))
        self.reader.sourceChanged.connect(self._mark_page)
        self.back = button("Back", self.reader.backward, about="To where you were before")
        self.reader.backwardAvailable.connect(self.back.setEnabled)
        self.search = QLineEdit(placeholderText="Find on this page", clearButtonEnabled=True)
        self.search.returnPressed.connect(self._find)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search.setFocus)
        side = card(self.contents, title="Contents")
        side.setFixedWidth(CONTENTS_WIDTH)
        page = growing(1, column(row(self.back, None, self.search), card(self.reader, margin=2)))
        self.setLayout(growing(1, row(side, page, margin=12, spacing=12)))
        self.resize(min(SIZE[0], parent.width()), min(SIZE[1], parent.height()))

    def turn_to(self, place: str) -> None:
        """Such as "window.md#group"."""
        self.reader.setSource(QUrl.fromLocalFile(f"{manual_folder()}/").resolved(QUrl(place)))

    def _mark_page(self, source: QUrl) -> None:
        names = [path.name for path in self._pages]
        with QSignalBlocker(self.contents):
            self.contents.setCurrentRow(names.index(source.fileName()) if source.fileName() in names else -1)

    def _find(self) -> None:
        """The next match, going round from the end to the start."""
        if not self.reader.find(self.search.text()):
            found = self.reader.document().find(self.search.text())
            if not found.isNull():
                self.reader.setTextCursor(found)


def show_manual(window: QWidget, workspace: str | None) -> Manual:
    """At the page for a workspace, or with none at the first page."""
    manual = window.findChild(Manual) or Manual(window)
    manual.show()
    manual.raise_()
    manual.activateWindow()
    manual.turn_to(WORKSPACE_PAGES.get(workspace or "", FIRST_PAGES[0]))
    manual.reader.setFocus()
    return manual
