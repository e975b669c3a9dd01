import time
from functools import partial

import pytest
from PySide6.QtCore import QObject, Qt, QTimer
from shiboken6 import delete

from carotidmap.gui.ui_queue import TURN, ui_queue
from tests.gui.driving import catch_up


def test_pieces_run_once_in_order_unless_their_owner_has_gone(qapp):
    owner, gone, done = QObject(), QObject(), []
    a, b, c, d = (partial(done.append, name) for name in "abcd")
    for piece in (a, b, a):
        ui_queue.add(owner, piece)
    ui_queue.add(owner, c, first=True)
    ui_queue.add(gone, d)
    delete(gone)
    assert not done
    catch_up()
    assert done == ["c", "a", "b"]


def test_the_event_loop_turns_between_long_pieces(qapp):
    owner, seen = QObject(), []
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer, timeout=lambda: seen.append("."))
    timer.start()
    for _ in range(5):
        ui_queue.add(owner, lambda: (time.sleep(2 * TURN), seen.append("x")))
    catch_up()
    timer.stop()
    assert seen.count("x") == 5 and "xx" not in "".join(seen)


@pytest.mark.qt_no_exception_capture
def test_a_piece_that_fails_does_not_hold_up_the_rest(qapp, monkeypatch):
    owner, seen = QObject(), []
    monkeypatch.setattr("sys.excepthook", lambda kind, *_: seen.append(kind))
    ui_queue.add(owner, lambda: 1 / 0)
    ui_queue.add(owner, lambda: seen.append("next"))
    catch_up()
    assert seen == [ZeroDivisionError, "next"]
