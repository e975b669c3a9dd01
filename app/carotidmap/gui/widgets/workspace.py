"""What every workspace has in common: it hears of changes together, and only while it is on show."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from carotidmap.gui.model.session import Session
from carotidmap.gui.turns import turns


class _Everything(frozenset[str]):
    """The topics of a first refresh."""

    def __contains__(self, topic: object) -> bool:
        return True

    def __and__(self, other: object) -> frozenset[str]:
        return frozenset(other)  # type: ignore[call-overload]


class Workspace(QWidget):
    """A page of the window, or a tab of one, which redraws itself in `refresh`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._pending: frozenset[str] | None = None  # None is everything
        session.changed.connect(self._note)

    def refresh(self, topics: frozenset[str]) -> None:
        """Redraw what depends on `topics` (see `Session`); test them with `in` or `topics & {...}`.

        `session.shown` is never None here. The first call for each study has every topic.
        """
        raise NotImplementedError

    def _note(self, topics: frozenset[str]) -> None:
        self._pending = None if self._pending is None or "opened" in topics else self._pending | topics
        if self.isVisible():
            turns.take(self, self.catch_up)

    def catch_up(self) -> None:
        """Refresh now, if anything is waiting."""
        if self.session.shown is not None and self.isVisible() and self._pending != frozenset():
            topics, self._pending = self._pending or _Everything(), frozenset()
            self.refresh(topics)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        turns.take(self, self.catch_up, first=True)
