"""The interface thread's work, in pieces with a turn of the event loop between them.

Qt would take in a result, refresh the views, render in 3D and paint the window all in one go. With
software OpenGL, on cores that an analysis is using, the window would not answer for a fifth of a second.
"""

import time
from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

Piece = Callable[[], object]

TURN = 0.005
"""Seconds after which no further piece is begun in the same turn."""


class UiQueue:
    def __init__(self) -> None:
        self.waiting: deque[tuple[QObject, Piece]] = deque()
        self._timer: QTimer | None = None

    def add(self, owner: QObject, piece: Piece, first: bool = False) -> None:
        """Do `piece` soon, unless it is already waiting or `owner` is gone by then."""
        if (owner, piece) not in self.waiting:
            (self.waiting.appendleft if first else self.waiting.append)((owner, piece))
            self._arm()

    def _arm(self) -> None:
        if self._timer is None:
            self._timer = QTimer(singleShot=True, interval=0)
            self._timer.timeout.connect(self._work)
        if self.waiting:
            self._timer.start()

    def _work(self) -> None:
        end = time.perf_counter() + TURN
        while self.waiting and time.perf_counter() < end:
            owner, piece = self.waiting.popleft()
            self._arm()  # a piece may fail, or wait in a dialog
            if isValid(owner):
                piece()
        self._arm()  # behind every timer that has fallen due meanwhile


ui_queue = UiQueue()


class QueuedPainting(QObject):
    """Makes painting a window a piece like any other, so that it follows all that is waiting.

    Without it the longest stalls during an analysis are twice as long (docs/benchmarks.md).
    """

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if wanted := event.type() == QEvent.Type.UpdateRequest:
            ui_queue.add(self, self._paint)
        return wanted

    def _paint(self) -> None:
        self._window.event(QEvent(QEvent.Type.UpdateRequest))
