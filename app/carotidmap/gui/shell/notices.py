"""Every repair, exclusion and doubt."""

from PySide6.QtWidgets import QWidget

from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.dialogs import Message


def show_notices(window: QWidget, session: Session) -> None:
    if mapped := session.mapped:
        unread = [problem for problems in mapped.study.unread.values() for problem in problems]
        lines = [*(f"Not read: {problem}" for problem in unread), *mapped.notices_of_read]
        Message(window, "Notices", "\n\n".join(lines) or "Nothing was repaired, left out or in doubt.")
