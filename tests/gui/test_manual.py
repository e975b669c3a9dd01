"""Help, which opens the manual with no network."""

import re

from PySide6.QtCore import QPoint, Qt, QUrl
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from carotidmap.gui.shell.manual import WORKSPACE_PAGES, Manual, anchor_of, pages
from carotidmap.gui.shell.workspaces import WORKSPACES
from tests.gui.driving import catch_up, click, settle


def top_line(reader):
    block = reader.cursorForPosition(QPoint(20, 5)).block()
    return block.text()


def helped(window):
    window.commands.actions["manual"].trigger()
    catch_up()
    return window.findChild(Manual)


def test_every_link_and_picture_of_the_manual_leads_somewhere_inside_it():
    texts = {path: path.read_text("utf-8") for path in pages()}
    assert set(WORKSPACE_PAGES) == set(WORKSPACES)
    links = [(next(iter(texts)), place) for place in WORKSPACE_PAGES.values()]
    links += [
        (path, link) for path, text in texts.items() for link in re.findall(r"\]\((?!http)(\S+?)\)", text)
    ]
    for path, link in links:
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if target.suffix == ".png":
            assert not QImage(str(target)).isNull(), (path.name, link)
        else:
            assert target in texts, (path.name, link)
            headings = map(anchor_of, re.findall(r"^#+ (.+)", texts[target], re.MULTILINE))
            assert not anchor or anchor in headings, (path.name, link)


def test_help_opens_at_the_workspace_in_front_and_its_links_are_followed(window, opened, trial_file):
    manual = helped(window)
    assert manual.contents.currentRow() == 0
    opened(trial_file)
    for name in ("Trial", "Optimisation"):
        window.reveal(name)
        settle(window)
        assert helped(window) is manual
        reader = manual.reader
        assert top_line(reader).startswith(name), top_line(reader)
        assert reader.horizontalScrollBar().maximum() == 0  # its pictures fit

    link = reader.document().find("Methods")
    link.setPosition(link.position() - 2)
    click(reader.viewport(), reader.cursorRect(link).center())
    assert reader.source().fileName() == "methods.md" and manual.contents.currentItem().text() == "Methods"
    assert top_line(reader) == "Correspondence"
    QTest.keyClicks(manual.search, "procrustes")
    QTest.keyClick(manual.search, Qt.Key.Key_Return)
    assert reader.textCursor().selectedText() == "Procrustes"
    reader.anchorClicked.emit(QUrl("absent.md"))
    click(manual.back)
    assert reader.source().fileName() == "optimisation.md"
