"""Using the window as a person does."""

import time

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from carotidmap.gui.ui_queue import ui_queue
from carotidmap.gui.widgets.dialogs import Message


def wait_until(condition, seconds=180):
    """Unlike `QTest.qWait`, this leaves the interpreter to the workers."""
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "timed out"
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.003)


def catch_up():
    """Let the views follow the last input, and be painted."""
    QApplication.processEvents()
    while ui_queue.waiting:
        QApplication.processEvents()
        QApplication.sendPostedEvents()


def settle(window, seconds=180):
    """Wait until no job is left and every view has caught up."""
    for _ in range(3):
        QApplication.processEvents()
        wait_until(lambda: window.session.idle and not ui_queue.waiting, seconds)
    catch_up()


def click(widget, at=None):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=at or widget.rect().center())


def point_at(widget, at, held=Qt.MouseButton.NoButton):
    """`QTest.mouseMove` would move the screen's own pointer, whose event comes later or to another window."""
    place, no_button = QPointF(at), Qt.MouseButton.NoButton
    event = QMouseEvent(
        QEvent.Type.MouseMove,
        place,
        widget.mapToGlobal(place),
        no_button,
        held,
        Qt.KeyboardModifier.NoModifier,
    )
    QApplication.sendEvent(widget, event)


def click_row(table, row):
    click(table.viewport(), table.visualRect(table.model().index(row, 0)).center())


def pick(choice, text):
    """Choose from a drop-down list by the start of an option's text."""
    assert choice.isVisible() and choice.isEnabled()
    index = choice.findText(text, Qt.MatchFlag.MatchStartsWith)
    assert index >= 0, list(choice.options.values())
    choice.setCurrentIndex(index)
    choice.activated.emit(index)
    catch_up()


def messages(window):
    return [message for message in window.findChildren(Message) if message.isVisible()]


def answer(window, text):
    (message,) = messages(window)
    click(message.buttons[text])


def export_dialog(window):
    """Press Export, and wait for the preview."""
    click(window.header.buttons["figure"])
    dialog = QApplication.activeModalWidget()
    wait_until(lambda: dialog.preview.message != "Drawing…")
    return dialog


def pause_at_first_step(window):
    """Catch the optimiser, which on a small study would be done before a test could press anything."""
    session = window.session

    def hold(changes):
        if session.optimising and session.job and not session.paused:
            session.changed.disconnect(hold)
            session.analyser.pause()

    session.changed.connect(hold)


def open_tab(window, bar, name):
    """Click one of a workspace's own tabs."""
    place = next(place for place in range(bar.count()) if bar.tabText(place) == name)
    click(bar, bar.tabRect(place).center())
    settle(window)


def idle(dialog):
    wait_until(lambda: not dialog.runner.jobs)
    catch_up()


def study_table(window, paths=(), adding=False):
    """The study table, once it has looked through some files. With none, it is that of the open study."""
    if paths:
        window.files.open(list(paths), adding)
    else:
        click(window.header.buttons["table"])
    return shown_table(window)


def shown_table(window):
    from carotidmap.gui.importing.dialog import StudyTable

    wait_until(lambda: any(one.isVisible() for one in window.findChildren(StudyTable)))
    (dialog,) = [one for one in window.findChildren(StudyTable) if one.isVisible()]
    idle(dialog)
    return dialog


def applied(dialog, *answers):
    """Apply the study table, answer its questions, and wait for the analysis."""
    window, runner = dialog.parent(), dialog.runner
    click(dialog.ok)
    for text in answers:
        answer(window, text)
    wait_until(lambda: not runner.jobs)
    assert not messages(window), messages(window)[0].text
    settle(window)


def click_cell(table, row, name, modifier=Qt.KeyboardModifier.NoModifier):
    at = table.visualRect(table.model().index(row, table.names.index(name))).center()
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, modifier, at)


def type_in(table, text):
    QTest.keyClick(table, text[0])
    editor = table.viewport().focusWidget()
    QTest.keyClicks(editor, text[1:])
    QTest.keyClick(editor, Qt.Key.Key_Return)
    QApplication.processEvents()


def draw_loop(flat, corners):
    """Drag round some (r, s) corners of a flat map."""
    first, *others = (flat.to_pixels.map(QPointF(*at)).toPoint() for at in corners)
    QTest.mousePress(flat, Qt.MouseButton.LeftButton, pos=first)
    for at in others:
        QTest.mouseMove(flat, at)
    QTest.mouseRelease(flat, Qt.MouseButton.LeftButton, pos=others[-1])
