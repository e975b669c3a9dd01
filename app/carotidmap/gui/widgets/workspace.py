"""What every workspace has in common: it hears of changes together, and only while it is on show."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from carotidmap.gui.model.changes import EVERYTHING, NOTHING, Change
from carotidmap.gui.model.session import Session
from carotidmap.gui.ui_queue import ui_queue


class Workspace(QWidget):
    """A page of the window, or a tab of one, which redraws itself in `refresh`."""

    safe_when_blind = False
    """Only a page that shows neither arms nor change, nor the order of visits, may set this."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._pending = EVERYTHING
        session.changed.connect(self.invalidate)

    def refresh(self, changes: Change) -> None:
        """Redraw what depends on `changes`.

        `session.shown` is never None here, unless the page is `safe_when_blind`.
        The first call for each study has every change.
        """
        raise NotImplementedError

    def invalidate(self, changes: Change) -> None:
        """Have `refresh` called soon, or when the page is next on show."""
        self._pending |= changes
        if self.isVisible():
            ui_queue.add(self, self.catch_up)

    def catch_up(self) -> None:
        """Refresh now, if anything is waiting."""
        has_maps = self.session.mapped if self.safe_when_blind else self.session.shown
        if has_maps is not None and self.isVisible() and self._pending:
            changes, self._pending = self._pending, NOTHING
            self.refresh(changes)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        ui_queue.add(self, self.catch_up, first=True)
