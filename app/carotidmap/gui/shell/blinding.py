"""Asks before a study is made blind, and why it is unblinded."""

from PySide6.QtWidgets import QLineEdit, QWidget

from carotidmap.gui.model.session import Session
from carotidmap.gui.widgets.controls import set_available
from carotidmap.gui.widgets.dialogs import Message
from carotidmap.gui.widgets.layouts import form, holding

BLINDING = (
    "Only Review stays open, and nothing can be exported, until someone unblinds the study. "
    "That holds when it is reopened, and for carotidmap run. Both steps enter the log."
)
UNBLINDING = "Arms and change will be shown from now on. Your name, the time and the reason enter the log."


def ask_to_blind(window: QWidget, session: Session) -> None:
    Message(
        window, "Hide arms and change?", BLINDING, {"Cancel": None, "Make it blind": session.reviewer.blind}
    )


def ask_to_unblind(window: QWidget, session: Session) -> None:
    name, reason = (
        QLineEdit(session.reviewer.name),
        QLineEdit(placeholderText="Such as: the review is complete"),
    )
    reason.setObjectName("reason")

    def unblind() -> None:
        session.reviewer.name = name.text().strip()
        session.reviewer.unblind(reason.text().strip())

    def check() -> None:
        given = name.text().strip() and reason.text().strip()
        set_available(message.buttons["Unblind"], "" if given else "Give your name and a reason.")

    fields = holding(form({"Your name": name, "Reason": reason}))
    message = Message(
        window, "Unblind the study?", UNBLINDING, {"Cancel": None, "Unblind": unblind}, [fields]
    )
    for field in (name, reason):
        field.textChanged.connect(check)
    check()
    reason.setFocus()
