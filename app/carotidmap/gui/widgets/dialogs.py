"""Messages and questions. None of them blocks, so a running job goes on being shown."""

from collections.abc import Callable, Iterable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QPushButton, QWidget

from carotidmap.gui.widgets.controls import label, literal, styled
from carotidmap.gui.widgets.layouts import card, column, row

LONG = 600
"""Characters beyond which a message scrolls."""


class Message(QDialog):
    """A heading, plain text, and a button for each answer; the last answer is the default."""

    def __init__(
        self,
        parent: QWidget,
        heading: str,
        text: str,
        answers: Mapping[str, Callable[[], object] | None] | None = None,
        extras: Iterable[QWidget] = (),
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("CarotidMap")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.heading, self.text = heading, text
        self._answers = answers or {"Close": None}
        self.buttons = {name: QPushButton(literal(name), autoDefault=False) for name in self._answers}
        for one in self.buttons.values():
            one.clicked.connect(self._answered)
        styled(one, "primary").setDefault(True)
        if len(text) > LONG:
            body: QWidget = card(QPlainTextEdit(text, readOnly=True), margin=6)
            body.setMinimumSize(700, 320)
        else:
            body = words = label(text, wrap=True)
            words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            words.setFixedWidth(480)
        title = label(heading, "title", wrap=True)
        self.setLayout(
            column(title, body, *extras, 6, row(None, *self.buttons.values()), margin=20, spacing=10)
        )
        self.open()
        one.setFocus()

    def _answered(self) -> None:
        act = next(self._answers[name] for name, one in self.buttons.items() if one is self.sender())
        self.accept()
        if act:
            act()
